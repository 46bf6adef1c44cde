"""Imitates, with Clang, the two stages in which Apple compiles a shader.

The first optimises an entry point while its function constants are unknown, and unrolls nothing.
The second is given their values, and optimises again. Neither is Apple's compiler.
"""

import os
import re
import subprocess

from places import BUILD, HERE, ROOT

COMPILE = f"""
    {os.environ["CLANG"]} -target spir64 -std=c++20 -nostdinc -fno-exceptions -fno-strict-aliasing
    -fno-math-errno -fno-vectorize -fno-slp-vectorize -fno-unroll-loops -w -I {ROOT}/csrc -I {HERE}
    -O2 -S -emit-llvm -o -
""".split()

START_OF_SHADER = "#define inline __forceinline__\n"
CONSTANT = re.compile(r"^const (uint|int|bool) (k\w+)\s+=\s+([^;]*);", re.MULTILINE)
READ_OF_CONSTANT = re.compile(r"(?:tail )?call [\w ]*@function_constant\(i32 \w+ (\d+)\).*")
# The adapter has weakened Metal's `unroll(full)` to NVRTC's `unroll`.
ADAPTED_UNROLL, UNROLL, UNROLL_LATER = (
    "llvm.loop.unroll.enable",
    "llvm.loop.unroll.full",
    "unroll.later",
)


def output_of(command, text=None):
    finished = subprocess.run(command, input=text, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def as_macro(declaration):
    """So that a function constant, or what is derived from one, is worked out where it is used."""
    kind, name, value = declaration.groups()
    return f"#define {name} ({kind}({' '.join(value.split())}))"


def first_stage(shader, entry):
    """The IR of an entry point, and of the functions that it still calls."""
    adapted = output_of([BUILD / "planish_shader", "cuda", shader, entry])
    program = CONSTANT.sub(as_macro, adapted.partition(START_OF_SHADER)[2])
    program = program.replace("static inline void", "static MSL_INLINE void")  # the kernel
    program = f'namespace planish_shader {{\n#include "stages.h"\n{program}'
    plain = output_of([*COMPILE, "-Xclang", "-disable-llvm-passes", "-x", "c++", "-"], program)
    held_back = plain.replace(ADAPTED_UNROLL, UNROLL_LATER)
    return output_of([*COMPILE, "-x", "ir", "-"], held_back).replace(UNROLL_LATER, UNROLL)


def second_stage(ir, constants):
    def value(read):
        index = int(read[1])
        return f"add i32 0, {constants[index] if index < len(constants) else 0}"

    return output_of([*COMPILE, "-funroll-loops", "-x", "ir", "-"], READ_OF_CONSTANT.sub(value, ir))


def instructions_in(ir):
    return len(re.findall(r"^  [%a-z]", ir, re.MULTILINE))


def arrays_in_memory(ir):
    """The types of a thread's variables that were not turned into registers."""
    return re.findall(r"= alloca (.*), align", ir)
