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


def test_host_weights_do_not_wait_for_the_call_before():
    run("""
    resident = planish.asarray(x[:8, :100], "metal")
    weights = rng.standard_normal((4, 8, 8, 1)).astype(np.float32)
    planish.conv1d(resident, weights[0])
    inject("stalled")
    results = [planish.conv1d(resident, weight) for weight in weights]
    inject("")
    for result, weight in zip(results, weights):
        assert np.allclose(result, weight[..., 0].astype(float) @ x[:8, :100], atol=1e-5)
    """)


def test_a_large_buffer_is_kept_for_reuse():
    run("""
    planish.asarray(np.zeros(100 << 20, np.uint8), "metal")
    assert planish.cache_info()["metal memory"].bytes >= 100 << 20
    """)


def test_a_pipeline_is_told_the_size_of_its_groups():
    run("assert add_is_right()", "needs-group-size")


@pytest.mark.parametrize("settings", ["os=14", "os=15", "os=26"])
def test_a_users_kernel_gets_the_systems_newest_language(settings):
    source = """
    twice = planish.metal_kernel(
        "twice", ["x"], ["y"], "y[thread_position_in_grid.x] = 2 * x[thread_position_in_grid.x];"
    )
    (y,) = twice(
        inputs=[x[0]], output_shapes=[(4096,)], output_dtypes=["float32"],
        grid=(4096, 1, 1), threadgroup=(256, 1, 1), device="metal",
    )
    assert np.array_equal(y, 2 * x[0])
    """
    run(source, settings)


@pytest.mark.parametrize("settings", ["family=5", "family=7", "family=9"])
def test_each_family_of_gpu_gets_apples_plans(settings):
    source = """
    with planish.trace() as calls:
        planish.fft.fft(x.reshape(-1, 16384)[0], device="metal")
    assert len(calls[0].dispatches) == 2
    """
    run(source, settings)


# The layer is about twice as long as it takes to move, on any number of cores.
AUTOMATIC = """
import time
channels, frames = 256 * os.cpu_count(), 2560 // os.cpu_count()
signal = rng.integers(-3, 4, (channels, frames)).astype(np.float32)
weight = rng.integers(-3, 4, (channels, channels, 1)).astype(np.float32)
exact = weight[..., 0] @ signal
layer = planish.Conv1d(weight)
compiled = planish.compile(lambda x: planish.conv1d(x, weight))

def devices_of(function):
    with planish.trace() as calls:
        assert np.array_equal(function(signal), exact)
    return [call.device for call in calls]

def wait_for(condition):
    deadline = time.monotonic() + 280
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)

def wait_until_it_moves(function):
    wait_for(lambda: devices_of(function) == ["metal"])
"""


def run_automatic(source, settings=""):
    run(AUTOMATIC + textwrap.dedent(source), settings)


def test_only_heavy_single_precision_work_moves_whatever_the_thread_count():
    run_automatic("""
    layer(signal[:, :10])
    planish.signal.convolve(np.resize(x, 500_000), x[0, :1025])
    planish.conv1d(np.resize(x, (1, 500_000)), x[None, :1, :1025])  # heavy only as a direct sum
    planish.fft.fft(x)
    time.sleep(0.5)
    assert "metal memory" not in planish.cache_info()
    wait_until_it_moves(layer)
    for threads in (1, 64):
        planish.set_num_threads(threads)
        assert devices_of(layer) == ["metal"]
    assert devices_of(lambda x: layer(x.astype(float))) == ["cpu"]
    planish.set_default_device("cpu")
    assert devices_of(layer) == ["cpu"]
    """)


def test_no_call_waits_for_the_self_test_and_nor_does_the_exit():
    source = """
    for _ in range(10):
        assert devices_of(layer) == ["cpu"]
        time.sleep(0.05)
    inject("")
    """
    run_automatic(source, "stalled")


@pytest.mark.parametrize("settings", ["dropped-dispatches", "failed-commands", "nil-buffers"])
def test_a_device_that_fails_its_self_test_is_not_chosen_and_the_user_is_told_once(settings):
    source = """
    with pytest.warns(RuntimeWarning, match="self-test") as told:
        wait_for(lambda: devices_of(layer) == ["cpu"] and len(told) > 0)
        assert devices_of(layer) == ["cpu"]
    assert len(told) == 1
    """
    run_automatic(source, settings)


def test_a_family_is_tested_by_itself():
    source = """
    with pytest.warns(RuntimeWarning, match="self-test .conv1d by FFT gave a wrong") as told:
        wait_for(lambda: devices_of(layer) == ["cpu"] and len(told) > 0)
    """
    run_automatic(source, "idle-fft")


@pytest.mark.parametrize("function", ["layer", "compiled"])
@pytest.mark.parametrize("fault", ["failed-commands", "nil-pipelines"])
def test_moved_work_that_fails_runs_on_the_cpu_and_then_stays_there(function, fault):
    run_automatic(f"""
    wait_until_it_moves({function})
    planish.clear_cache()
    inject("{fault}")
    with pytest.warns(RuntimeWarning, match="stay on 'cpu'") as told:
        assert devices_of({function}) == ["metal", "cpu"]
        assert devices_of({function}) == ["cpu"]
    assert len(told) == 1
    """)


def test_moved_work_that_finds_no_memory_runs_on_the_cpu_only_that_once():
    run_automatic("""
    warnings.simplefilter("error")
    wait_until_it_moves(layer)
    planish.clear_cache()
    inject("nil-buffers")
    assert devices_of(planish.Conv1d(weight)) == ["metal", "cpu"]
    inject("")
    assert devices_of(layer) == ["metal"]
    """)


def test_moved_work_that_is_killed_has_not_touched_an_input_that_is_out():
    run_automatic("""
    wait_until_it_moves(layer)
    total = np.ones(exact.shape, np.float32)
    inject("killed-commands")
    with pytest.warns(RuntimeWarning, match="lost"):
        layer(signal, residual=total, out=total)
    assert np.array_equal(total, exact + 1)
    """)


def test_nothing_is_said_if_there_is_no_device():
    source = """
    warnings.simplefilter("error")
    for _ in range(3):
        assert devices_of(layer) == ["cpu"]
        time.sleep(0.1)
    """
    run_automatic(source, "no-device")


@pytest.mark.parametrize("before", ["", "layer(signal)", "wait_until_it_moves(layer)"])
def test_a_forked_child_never_chooses_metal(before):
    run_automatic(f"""
    {before}
    if os.fork() == 0:
        os._exit(devices_of(layer) != ["cpu"])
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
