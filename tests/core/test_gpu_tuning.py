"""A GPU's profile can be fitted, stored and read, and work is cut to its longest dispatch."""

import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

import planish
from planish import _core, _tune_gpu
from support import normal, relative_error, run_python


@contextmanager
def figures(device, **changed):
    before = _core.gpu_profile(device)
    _core.set_gpu_profile(device, before | changed)
    try:
        yield
    finally:
        _core.set_gpu_profile(device, before)


def test_the_fit_recovers_good_choices_from_a_wrong_profile():
    """The clock is the planner's own model of another GPU, with noise and a cost for each call."""
    rng = np.random.default_rng(0)
    start = _core.untuned_gpu_profile("sim")
    truth = {name: value * 5.0 ** rng.choice([-1, 1]) for name, value in start.items()}
    truth["longest_dispatch"] = start["longest_dispatch"]

    def clock(sizes, forced):
        shader, _ = _tune_gpu.plan("sim", sizes, forced)
        _, nanoseconds = _tune_gpu.plan("sim", sizes, truth | _tune_gpu.forcing(shader))
        return (nanoseconds + 4000) * rng.lognormal(0, 0.03)

    cases = list(_tune_gpu.measure("sim", start, clock))
    assert {shader for case in cases for shader in case.nanoseconds} == set(_tune_gpu.HOPELESS)
    fitted = _tune_gpu.fit("sim", cases[::3], start)
    assert _tune_gpu.regret("sim", cases, start) > 0.2
    assert _tune_gpu.regret("sim", cases, fitted) < 0.07


def test_a_stored_profile_is_read_and_a_damaged_or_foreign_one_is_ignored(tmp_path):
    env = os.environ | {"PLANISH_CONFIG_DIR": str(tmp_path)}
    store = """
    from planish import _core
    _core.set_gpu_profile("sim", _core.gpu_profile("sim") | {"tile_wait": 77})
    _core.store_gpu_profile("sim")
    """
    load = """
    import warnings
    from planish import _core
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        waits = [_core.gpu_profile("sim")["tile_wait"] for _ in range(2)]
    print(waits[0], len(caught), *(each.message for each in caught))
    """
    run_python(store, env)
    assert run_python(load, env).split() == ["77.0", "0"]
    path = tmp_path / "sim.profile"
    sound = path.read_text()
    for text, cause in [
        (sound.replace("simulator", "other"), "another GPU"),
        (sound.replace("tile_wait 77", "tile_wait -1"), "'tile_wait' must be from"),
    ]:
        path.write_text(text)
        printed = run_python(load, env)
        assert printed.startswith(f"2.0 1 planish: ignoring {path}")
        assert cause in printed


@pytest.mark.slow
def test_the_command_stores_a_profile_for_a_gpu(gpu, tmp_path):
    command = [sys.executable, "-m", "planish", "tune", "--device", gpu, "--seconds", "1"]
    env = os.environ | {"PLANISH_CONFIG_DIR": str(tmp_path)}
    assert "round_trip" in subprocess.check_output(command, env=env, text=True)
    assert "times_all_cores" in (tmp_path / f"{gpu}.profile").read_text()


def normalised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def through_int8(x, device):
    codes, scales = planish.quantize(x, "int8", (40,), device=device)
    return planish.dequantize(codes, scales, (40,), "float32", device=device)


CUT_CALLS = {
    "transforms": ((70, 1000), planish.fft.fft, np.fft.fft, 1e-6),
    "one transform": ((1, 72000), planish.fft.fft, np.fft.fft, 1e-6),
    "math": ((7, 10001), planish.math.exp, np.exp, 1e-6),
    "short norms": ((70, 1000), planish.layer_norm, normalised, 1e-6),
    "long norms": ((2, 40000), planish.layer_norm, normalised, 1e-6),
    "blocks": ((70, 1000), through_int8, lambda x: x, 1e-2),
}


@pytest.mark.parametrize(("shape", "call", "exact", "bound"), CUT_CALLS.values(), ids=CUT_CALLS)
def test_work_that_is_cut_into_short_dispatches_is_right(gpu, shape, call, exact, bound):
    x = normal(np.random.default_rng(0), shape)
    with planish.trace() as whole:
        call(-x, device=gpu)  # of other values, so that no pooled buffer holds the answer
    with figures(gpu, longest_dispatch=1e-3), planish.trace() as cut:
        y = call(x, device=gpu)
    assert relative_error(y, exact(x.astype(float))) <= bound
    assert len(cut[0].dispatches) >= 2 * len(whole[0].dispatches)
