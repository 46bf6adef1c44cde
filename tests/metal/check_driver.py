"""The metal driver copes with each thing that the stand-in runtime makes go wrong.

A device is started once and never recovers, so each test has an interpreter of its own.
"""

import os
import subprocess
import sys
import textwrap

import pytest

from support import run_python

PRELUDE = """
import os, warnings
import numpy as np
import pytest
import planish

rng = np.random.default_rng(0)
x = rng.standard_normal((64, 4096)).astype(np.float32)

def inject(settings):
    os.environ["METAL_STAND_IN"] = settings

def add_is_right():
    return np.array_equal(planish.math.add(x, x, device="metal"), 2 * x)

def device_buffers():
    return planish.cache_info()["metal memory"].entries
"""


def run(source, settings=""):
    run_python(PRELUDE + textwrap.dedent(source), os.environ | {"METAL_STAND_IN": settings})


def test_with_no_device_metal_is_absent_and_says_why():
    source = """
    assert "metal" not in planish.devices()
    with pytest.raises(planish.DeviceError, match="found no GPU"):
        add_is_right()
    """
    run(source, "no-device")


@pytest.mark.parametrize(
    "settings", ["os=14", "os=15", "os=26", "metallibs", "no-default-device", "nil-no-copy"]
)
def test_results_are_right_on_each_kind_of_mac(settings):
    run("assert add_is_right()", settings)


def test_a_failed_allocation_raises_and_the_next_call_works():
    run("""
    inject("nil-buffers")
    with pytest.raises(MemoryError, match="metal memory"):
        add_is_right()
    inject("")
    assert add_is_right()
    """)


def test_a_buffer_over_the_longest_raises():
    run("""
    huge = planish.asarray(np.float32([1]), "metal").broadcast_to((1 << 34,))
    with pytest.raises(MemoryError):
        planish.copy(huge)
    """)


def test_a_failed_command_buffer_loses_the_device_but_not_the_cpu():
    run("""
    resident = planish.asarray(x, "metal")
    inject("failed-commands")
    with pytest.raises(planish.DeviceError, match="lost.*timed out"):
        add_is_right()
    inject("")
    for use in (add_is_right, planish.synchronize, lambda: np.asarray(resident)):
        with pytest.raises(planish.DeviceError, match="lost"):
            use()
    assert np.array_equal(planish.math.add(x, x), 2 * x)
    """)


@pytest.mark.parametrize("wait", ["planish.synchronize()", "np.asarray(total)"])
def test_a_signal_ends_a_wait_and_the_work_goes_on(wait):
    run(f"""
    from support import interrupted
    total = planish.math.add(planish.asarray(x, "metal"), x)
    inject("stalled")
    with interrupted():
        {wait}
    inject("")
    assert np.array_equal(np.asarray(total), 2 * x)
    """)


def test_a_call_that_waits_works_in_the_callers_memory():
    run("""
    x = np.zeros((66, 4096), np.float32)[1:-1] + x
    guarded = np.full((66, 4096), 7, np.float32)
    planish.math.add(x, x, out=guarded[1:-1], device="metal")
    assert np.array_equal(guarded[1:-1], 2 * x) and (guarded[[0, -1]] == 7).all()
    planish.math.add(guarded, guarded, out=guarded, device="metal")
    assert np.array_equal(guarded[1:-1], 4 * x)
    assert add_is_right()
    assert device_buffers() == 0
    inject("nil-no-copy")
    assert add_is_right()
    assert device_buffers() > 0
    """)


def test_two_views_of_one_array_give_what_separate_arrays_would():
    run("""
    views = [np.s_[:32], np.s_[32:], np.s_[16:48], np.s_[::2], np.s_[:31:-1], np.s_[1:33]]
    for first in views:
        for second in views:
            for out in views:
                whole, expected = x.copy(), x.copy()
                expected[out] = x[first] - x[second]
                planish.math.subtract(whole[first], whole[second], out=whole[out], device="metal")
                assert np.array_equal(whole, expected), (first, second, out)
    """)


def test_queued_work_does_not_see_later_changes_to_host_memory():
    run("""
    host = x.copy()
    total = planish.math.add(planish.asarray(x, "metal"), host)
    host[...] = 0
    assert np.array_equal(np.asarray(total), 2 * x)
    """)


def test_a_long_queue_that_reuses_buffers_stays_in_order():
    run("""
    total = planish.asarray(np.zeros(8, np.float32), "metal")
    one = planish.asarray(np.ones(8, np.float32), "metal")
    for step in range(2000):
        total = planish.math.add(total, one if step % 500 else np.ones(8, np.float32))
    assert (np.asarray(total) == 2000).all()
    planish.math.add(total, total)
    """)


def test_threads_may_start_it_together_and_share_an_input():
    run("""
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda _: add_is_right(), range(32)))
    """)


def test_a_forked_child_is_told_to_spawn_and_leaves_metal_alone():
    run("""
    resident = planish.math.add(planish.asarray(x, "metal"), x)
    if os.fork() == 0:
        with pytest.raises(planish.DeviceError, match="spawn"):
            add_is_right()
        del resident
        planish.clear_cache()
        os._exit(0)
    assert os.wait()[1] == 0
    assert np.array_equal(np.asarray(resident), 2 * x)
    """)


AUTOMATIC = """
planish.set_num_threads(1)
large = np.tile(x, (16, 1))

def device_of_fft(data):
    with planish.trace() as calls:
        spectrum = planish.fft.fft(data)
    exact = np.fft.fft(data[-1].astype(float))
    assert np.linalg.norm(spectrum[-1] - exact) < 6e-7 * np.linalg.norm(exact)
    (call,) = calls
    return call.device
"""


def run_automatic(source, settings=""):
    run(AUTOMATIC + textwrap.dedent(source), settings)


def test_only_large_single_precision_transforms_and_convolutions_move_to_metal():
    run_automatic("""
    assert device_of_fft(x[:2]) == "cpu"
    assert "metal memory" not in planish.cache_info()
    assert device_of_fft(large) == "metal"
    assert device_of_fft(large.astype(float)) == "cpu"
    with planish.trace() as calls:
        y = planish.conv1d(np.ones((64, 8192), np.float32), np.ones((64, 64, 2), np.float32))
        planish.cast(large, "float16")
    assert [call.device for call in calls] == ["metal", "cpu"] and (y == 128).all()
    planish.set_default_device("cpu")
    assert device_of_fft(large) == "cpu"
    """)


@pytest.mark.parametrize("settings", ["dropped-dispatches", "failed-commands", "nil-buffers"])
def test_a_device_that_fails_its_self_test_is_not_chosen_and_the_user_is_told_once(settings):
    source = """
    with pytest.warns(RuntimeWarning, match="self-test") as told:
        assert [device_of_fft(large), device_of_fft(large)] == ["cpu", "cpu"]
    assert len(told) == 1
    """
    run_automatic(source, settings)


def test_nothing_is_said_if_there_is_no_device():
    run_automatic(
        'warnings.simplefilter("error"); assert device_of_fft(large) == "cpu"', "no-device"
    )


@pytest.mark.parametrize("before", ["", "device_of_fft(large)"])
def test_a_forked_child_never_chooses_metal(before):
    run_automatic(f"""
    {before}
    if os.fork() == 0:
        os._exit(device_of_fft(large) != "cpu")
    assert os.wait()[1] == 0
    """)


def test_a_planner_plans_again_for_a_pipeline_that_allows_few_threads():
    source = """
    for n in (4096, 4093, 8192, 48000):
        data = x.ravel()[:n]
        exact = np.fft.fft(data.astype(float))
        error = np.linalg.norm(planish.fft.fft(data, device="metal") - exact)
        assert error < 6e-7 * np.linalg.norm(exact), n
    """
    run(source, "max-threads=256")


@pytest.mark.parametrize(
    ("settings", "passes"), [("", True), ("dropped-dispatches", False), ("no-device", False)]
)
def test_the_check_command_tells_a_good_device_from_a_bad_one(settings, passes):
    command = [sys.executable, "-m", "planish", "check", "metal"]
    environment = os.environ | {"METAL_STAND_IN": settings}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=600)
    assert (result.returncode == 0, "All passed" in result.stdout) == (passes, passes), result
    assert "Traceback" not in result.stderr
