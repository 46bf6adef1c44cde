"""The shaders suit a compiler that works in two stages, as Apple's does; and the check can tell."""

import re

import pytest
from places import BUILD
from sample_plans import sample_calls
from two_stages import arrays_in_memory, first_stage, instructions_in, output_of, second_stage

MOST_INSTRUCTIONS = 15_000

ENTRY_POINTS = [line.split() for line in output_of([BUILD / "planish_shader", "list"]).splitlines()]

KERNEL = """
#include <metal_stdlib>
constant uint kCount [[function_constant(0)]];
template <int N>
inline __attribute__((always_inline)) void spread(device float* y) {
  if (kCount != N) y[y[N] > 0 ? 1 : 2] += y[N] * y[N + 1];
  spread<N / 2>(y + 1);
  spread<(N - 1) / 2>(y + 2);
}
template <>
inline __attribute__((always_inline)) void spread<0>(device float*) {}

kernel void k(device float* y [[buffer(0)]], uint t [[thread_position_in_grid]]) {
  float held[8];
#pragma clang loop unroll(full)
  for (uint i = 0; i < kCount; ++i) held[i] = y[i];
  BODY
}
"""


def h100_builds():
    calls = sample_calls("h100", 4096)
    return sorted({build for call in calls for build in call.builds if "conv" in build.shader})


@pytest.fixture(scope="module")
def builds():
    """For each entry point, its constants in plans for an M1, or if there are none, for an H100."""
    found = {}
    for machine in ("h100", "m1"):
        own = {}
        for batch in (1, 4096):
            for call in sample_calls(machine, batch):
                for build in call.builds:
                    own.setdefault(build.entry, set()).add(build.constants)
        found |= own
    return found


@pytest.mark.parametrize(("shader", "entry"), ENTRY_POINTS)
def test_an_entry_point_is_small_and_ends_with_its_arrays_in_registers(shader, entry, builds):
    ir = first_stage(shader, entry)
    assert instructions_in(ir) <= MOST_INSTRUCTIONS

    # The dtypes of a kernel have the same constants.
    kernel = entry.removesuffix("_bfloat16").removesuffix("_float16").removesuffix("_float32")
    sample = builds.get(entry) or builds.get(f"{kernel}_float32")
    assert sample, "sample_plans.cpp needs a call that builds this"
    for constants in sorted(sample):
        assert arrays_in_memory(second_stage(ir, constants)) == [], constants


@pytest.mark.parametrize("build", h100_builds(), ids=lambda build: build.entry)
def test_nvrtc_keeps_arrays_in_registers_too(build):
    """Its stack may hold what is spilled, and the 32 bytes of its sine of a huge angle."""
    *names, constants = build
    report = output_of([BUILD / "planish_shader", "cuda", *names, *map(str, constants)])
    stack, spilled = re.search(r"(\d+) bytes stack frame, (\d+) bytes spill", report).groups()
    assert int(stack) <= int(spilled) + 32, build


def planted(folder, body):
    path = folder / "kernel.metal"
    path.write_text(KERNEL.replace("BODY", body))
    return first_stage(path, "k")


def test_an_array_reaches_registers_only_once_its_indices_are_known(tmp_path):
    ir = planted(tmp_path, "y[t] = held[kCount / 2];")
    assert arrays_in_memory(ir) == ["[8 x float]"]
    assert arrays_in_memory(second_stage(ir, [8])) == []


def test_an_array_that_stays_in_memory_is_caught(tmp_path):
    ir = planted(tmp_path, "y[t] = held[t % kCount];")
    assert arrays_in_memory(second_stage(ir, [8])) == ["[8 x float]"]


def test_a_large_entry_point_is_caught(tmp_path):
    assert instructions_in(planted(tmp_path, "spread<1500>(y);")) > MOST_INSTRUCTIONS
