"""Type-checks a shader as Metal 3.1, with the nearest thing that Linux has: C++ for OpenCL.

Clang finds the type errors. What only Metal forbids is found in the text and in the syntax tree.
"""

import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from places import HERE, ROOT
from strict_tree import faults_in_tree

CLANG = os.environ["CLANG"]
OPENCL = f"""
    -x clcpp -cl-std=clc++2021 -cl-no-stdinc -target spir64 -cl-single-precision-constant
    -Xclang -cl-ext=-cl_khr_fp64,-__opencl_c_fp64 -fsyntax-only -fno-caret-diagnostics
    -ferror-limit=50 -Wno-everything -Werror=pre-c++17-compat -Werror=c++20-extensions
    -Werror=long-long -Werror=c++11-narrowing -Werror=return-type -Werror=vla -Werror=c99-designator
    -Werror=gnu-statement-expression -isystem {HERE}/strict
""".split()

POSITIONS = [
    "thread_position_in_grid",
    "threads_per_grid",
    "thread_position_in_threadgroup",
    "threads_per_threadgroup",
    "dispatch_threads_per_threadgroup",
    "threadgroup_position_in_grid",
    "threadgroups_per_grid",
]
COUNTS = [
    "thread_index_in_threadgroup",
    "thread_index_in_simdgroup",
    "simdgroup_index_in_threadgroup",
    "simdgroups_per_threadgroup",
    "threads_per_simdgroup",
]
SAME_TYPE = [POSITIONS[:2], POSITIONS[2:5]]
OTHERS = [
    "buffer",
    "threadgroup",
    "function_constant",
    "host_name",
    "max_total_threads_per_threadgroup",
]

ATTRIBUTE = re.compile(r"\[\[\s*(\w+)\s*(?:\(([^)]*)\))?\s*\]\]")
KERNEL = re.compile(r"\bkernel\s+void\s+(\w+)\s*\(([^{]*)\)\s*\{")
VARIABLE = re.compile(r"(?:alignas\(\w+\) )?\bthreadgroup ([\w:<>, ]+) (\w+)((?:\[[^;]*\])?);")
CHOICE = re.compile(
    r"((?:\{[\d:-]+\}){2}): error: incompatible operand types .*__(?:private|global|local)"
)
MOST_REPAIRS = 30


def repeated(values):
    return [value for value, count in Counter(values).items() if count > 1]


def arguments_of(text, attribute):
    return [argument for name, argument in ATTRIBUTE.findall(text) if name == attribute]


def faults_in_parameters(parameters):
    indices = [int(index) for index in arguments_of(parameters, "buffer")]
    yield from (f"buffer index {index} is used twice" for index in repeated(indices))
    yield from (f"buffer index {index} is over 30" for index in indices if index > 30)
    for declaration in re.findall(r"([^,]*)\[\[buffer", parameters):
        if re.search(r"\b(thread|threadgroup)\b", declaration):
            yield "a buffer must be in the device or constant address space"

    types = {name: kind for kind, name in re.findall(r"(\w+)\s+\w+\s*\[\[(\w+)\]\]", parameters)}
    for name, kind in types.items():
        if not re.fullmatch("(uint|ushort)" + ("[23]?" if name in POSITIONS else ""), kind):
            yield f"{name} cannot have the type {kind}"
    if len({types[name].lstrip("uintshor") for name in POSITIONS if name in types}) > 1:
        yield "positions and sizes must all have the same number of components"
    for names in SAME_TYPE:
        if len({types[name] for name in names if name in types}) > 1:
            yield f"{' and '.join(names)} must have the same type"
    is_wide = types.get("thread_position_in_threadgroup", "").startswith("uint")
    if is_wide and types.get("thread_index_in_threadgroup", "uint") != "uint":
        yield "thread_index_in_threadgroup must be a uint if the position is"


def faults_in_text(text):
    for name, _ in ATTRIBUTE.findall(text):
        if name not in POSITIONS + COUNTS + OTHERS:
            yield f"unknown attribute {name}"
    for attribute in ("function_constant", "host_name"):
        for argument in repeated(arguments_of(text, attribute)):
            yield f"{attribute}({argument}) is used twice"
    for name, parameters in KERNEL.findall(text):
        yield from (f"{name}: {fault}" for fault in faults_in_parameters(parameters))


def to_opencl(text):
    def swizzle(match):
        return f".template swizzle<{', '.join(str('xyzw'.index(c)) for c in match[1])}>()"

    text = re.sub(r"\[\[function_constant\(\d+\)\]\]", "= ::strict::function_constant()", text)
    text = ATTRIBUTE.sub("", text)
    # A member function can be qualified only by OpenCL's own keywords.
    for space, keyword in (("device", "__global"), ("constant", "__constant")):
        text = re.sub(rf"(\) (?:const )?){space} (?=[{{:])", rf"\1{keyword} ", text)
    # OpenCL allows such a variable only in its own kernels, which cannot be templates.
    text = VARIABLE.sub(
        r"typedef threadgroup \1 \2_in_threadgroup\3; "
        r"threadgroup \2_in_threadgroup& \2 = ::strict::variable<\2_in_threadgroup>();",
        text,
    )
    text = re.sub(r"\.([xyzw]{2,4})\b", swizzle, text)
    return f"#include <library.h>\nstruct shader_starts_here;\n{text}"


def run_clang(source, *options):
    command = [CLANG, *OPENCL, *options, "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True)


def allow_choices_of_structs(source):
    """OpenCL refuses `c ? variable : temporary` for structs, as only one has an address space."""
    options = [
        "-fdiagnostics-print-source-range-info",
        "-Xclang",
        "-fno-diagnostics-use-presumed-location",
    ]
    for _ in range(MOST_REPAIRS):
        match = CHOICE.search(run_clang(source, *options).stderr)
        if not match:
            break
        lines = source.split("\n")
        places = re.findall(r"(\d+):(\d+)", match[1])
        for (line, column), text in reversed(
            list(zip(places, ["::strict::value(", ")"] * 2, strict=True))
        ):
            old = lines[int(line) - 1]
            lines[int(line) - 1] = old[: int(column) - 1] + text + old[int(column) - 1 :]
        source = "\n".join(lines)
    return source


def faults_in(shader):
    """What Apple's compiler would refuse in a file, as a list of messages."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "metal_stdlib").touch()
        command = [CLANG, "-E", "-x", "c++", "-nostdinc", "-I", folder, "-I", ROOT / "metal"]
        command += ["-D__METAL_VERSION__=310", "-D__METAL__", "-fuse-line-directives", shader]
        expanded = subprocess.run(command, capture_output=True, text=True)
    if expanded.returncode != 0:
        return [expanded.stderr]
    checked = run_clang(
        allow_choices_of_structs(to_opencl(expanded.stdout)), "-Xclang", "-ast-dump"
    )
    faults = [*faults_in_text(expanded.stdout), *faults_in_tree(checked.stdout)]
    return sorted(set(faults)) + ([checked.stderr] if checked.returncode != 0 else [])
