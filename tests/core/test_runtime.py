"""Devices, caches and traces."""

import os
import sys

import numpy as np
import pytest

import planish
from support import normal, relative_error, run_python


def test_devices_lists_the_cpu_first_and_each_one_works():
    names = planish.devices()
    assert names[0] == "cpu"
    for name in names:
        assert planish.asarray(np.ones(2, np.float32), name).device == name


def test_an_absent_device_raises():
    absent = "cuda" if sys.platform == "darwin" else "metal"
    if absent in planish.devices():
        pytest.skip(f"{absent} is present")
    with pytest.raises(planish.DeviceError, match=absent):
        planish.fft.fft(np.ones((0, 4), np.complex64), device=absent)


def test_work_runs_where_its_data_lives(rng, device):
    x = normal(rng, (4, 64), np.complex64)
    with planish.trace() as calls:
        result = planish.fft.ifft(planish.fft.fft(planish.asarray(x, device)))
    assert result.device == device
    assert relative_error(result, x) <= 6e-7
    assert [(call.operation, call.device) for call in calls] == [("fft", device), ("ifft", device)]
    assert bool(calls[0].dispatches) == (device != "cpu")


def test_the_default_device_takes_host_data_but_not_float64(gpu):
    planish.set_default_device(gpu)
    try:
        with planish.trace() as calls:
            result = planish.fft.fft(np.ones(4, np.float32))
            planish.fft.fft(np.ones(4))
    finally:
        planish.set_default_device(None)
    assert result.tolist() == [4, 0, 0, 0]
    assert [call.device for call in calls] == [gpu, "cpu"]


def test_traces_nest_and_end():
    with planish.trace() as outer:
        planish.fft.fft([1.0])
        with planish.trace() as inner:
            planish.fft.rfft([1.0])
    planish.fft.ifft([1.0])
    assert [call.operation for call in outer] == ["fft", "rfft"]
    assert [call.operation for call in inner] == ["rfft"]


def test_caches_fill_stay_under_their_caps_and_clear():
    planish.clear_cache()
    for n in range(500_001, 500_025, 2):
        planish.fft.fft(np.ones(n))
    plans = planish.cache_info()["FFT plans"]
    assert 0 < plans.entries < 12
    assert all(cache.bytes <= cache.capacity for cache in planish.cache_info().values())
    planish.clear_cache()
    assert not any(cache.bytes for cache in planish.cache_info().values())


def test_a_lower_instruction_set_can_be_forced():
    source = "import planish; print(planish.instruction_set())"
    lowest = "neon" if planish.instruction_set() == "neon" else "baseline"
    assert run_python(source, os.environ | {"PLANISH_ISA": "baseline"}) == lowest
    with pytest.raises(AssertionError, match=r"PLANISH_ISA must be .* got 'sse9'"):
        run_python(source, os.environ | {"PLANISH_ISA": "sse9"})
