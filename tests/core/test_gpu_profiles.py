"""The plans that Apple's GPUs get are right on the GPUs that are here."""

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

weight = normal(rng, (40, 40, 3))
layer, counts = planish.Conv1d(weight, dilation=2), set()
for batch, frames in [(1, 3000), (1, 9), (1, 333), (37, 7), (3, 1000), (200, 6)]:
    x = normal(rng, (batch, 40, frames))
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(float), 5, axis=2)[..., ::2]
    exact = np.einsum("bctk,ock->bot", windows, weight)
    assert relative_error(layer(x, device=device), exact) <= 5e-6
    counts.add(planish.cache_info()[f"{device} pipelines"].entries)
assert len(counts) == 1
"""


@pytest.mark.parametrize("machine", ["m1", pytest.param("m3", marks=pytest.mark.slow)])
def test_apples_plans_are_right_and_a_layer_builds_only_at_its_first_call(gpu, machine):
    run_python(f"device = {gpu!r}" + CHECKS, os.environ | {"PLANISH_GPU_PROFILE": machine})


def test_an_unknown_machine_is_refused():
    source = """
    import numpy, planish, pytest
    with pytest.raises(ValueError, match="must be 'h100', 'm1' or 'm3', got 'm0'"):
        planish.asarray(numpy.float32([1]), "sim")
    """
    run_python(source, os.environ | {"PLANISH_GPU_PROFILE": "m0"})
