"""The plans of each known machine are right on the GPUs that are here."""

import os

import pytest

from support import run_python

CHECKS = """
import numpy as np
import planish
from conv_reference import Problem
from support import normal, relative_error

rng = np.random.default_rng(0)
for n in (1024, 16384):
    x = normal(rng, (2, n))
    with planish.trace() as calls:
        spectrum = planish.fft.fft(x, device=device)
    assert relative_error(spectrum, np.fft.fft(x.astype(float))) <= 6e-7
assert len(calls[0].dispatches) == 2  # one pass would not fit in the registers

problem = Problem(rng, 40, 40, 3000, 11, dilation=5, padding=25)
problem.check(problem.call(device=device))

x = normal(rng, (3, 8, 5000))
exact = (x - x.mean(-1, float, keepdims=True)) / np.sqrt(x.var(-1, float, keepdims=True) + 1e-5)
assert relative_error(planish.layer_norm(x, device=device), exact) <= 1e-6
"""

LAYERS = """
import numpy as np
import planish
from support import normal, relative_error

rng = np.random.default_rng(0)
for channels, groups, taps, methods in [
    (40, 1, 3, {"per_tap"}),
    (3, 3, 5, {"sliding", "depthwise"}),
    (1, 1, 900, {"overlap_save", "per_tap"}),
]:
    weight = normal(rng, (channels, channels // groups, taps))
    layer, counts, used = planish.Conv1d(weight, dilation=2, groups=groups), set(), set()
    for batch, frames in [(1, 9), (1, 1), (1, 333), (37, 3), (3, 1000), (400, 1), (2, 9000)]:
        x = normal(rng, (batch, channels, frames + 2 * taps - 2))
        if batch * frames * weight.size > 2e7:
            continue
        windows = np.lib.stride_tricks.sliding_window_view(x.astype(float), 2 * taps - 1, axis=2)
        windows = windows[..., ::2].reshape(batch, groups, -1, frames, taps)
        exact = np.einsum("bgctk,gock->bgot", windows, np.stack(np.split(weight, groups)))
        with planish.trace() as calls:
            y = layer(x, device=device)
        assert relative_error(y, exact.reshape(batch, channels, frames)) <= 5e-6
        used.add(calls[0].algorithm)
        counts.add(planish.cache_info()[f"{device} pipelines"].entries)
    assert len(counts) == 1 and used >= methods, (taps, counts, used)
"""


def run_as(machine, gpu, source):
    run_python(f"device = {gpu!r}" + source, os.environ | {"PLANISH_GPU_PROFILE": machine})


@pytest.mark.parametrize("machine", ["m1", "m3"])
def test_apples_plans_are_right(gpu, machine):
    run_as(machine, gpu, CHECKS)


@pytest.mark.parametrize("machine", ["h100", "m1", pytest.param("m3", marks=pytest.mark.slow)])
def test_a_layer_is_right_at_any_size_and_builds_only_at_its_first_call(gpu, machine):
    run_as(machine, gpu, LAYERS)


def test_an_unknown_machine_is_refused():
    source = """
    import numpy, planish, pytest
    with pytest.raises(ValueError, match="must be 'h100', 'm1' or 'm3', got 'm0'"):
        planish.asarray(numpy.float32([1]), "sim")
    """
    run_python(source, os.environ | {"PLANISH_GPU_PROFILE": "m0"})
