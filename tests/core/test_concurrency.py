"""Threads, forks and exits. Most tests start an interpreter, to see the first use."""

import os
import sys

import numpy as np
import pytest
import threadpoolctl

import operations
import planish
from support import relative_error, run_python

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc or sets the affinity")


def test_eight_threads_call_everything_from_its_first_use(device):
    run_python(f"""
        import threading, operations, planish
        from concurrent.futures import ThreadPoolExecutor
        planish.set_num_threads(3)
        start = threading.Barrier(8)

        def work(index):
            x = operations.signal(2, 64 if {device == "sim"} else 4000 + index % 3, index)
            start.wait()
            for round in range(3):
                operations.check_all(x, {device!r}, first=index // 2)
                if round == index == 1:
                    planish.clear_cache()

        list(ThreadPoolExecutor(8).map(work, range(8)))
    """)


@pytest.mark.parametrize("warm", [False, True], ids=["at first use", "later"])
def test_a_child_forked_during_another_threads_calls_works(warm):
    run_python(f"""
        import os, signal, threading, operations, planish
        planish.set_num_threads(3)
        x = operations.signal(2, 4000)
        if {warm}:
            operations.check_all(x)
        stop = threading.Event()

        def keep_busy():
            while not stop.is_set():
                for call, _, _ in operations.OPERATIONS.values():
                    call(x)
                planish.clear_cache()

        busy = threading.Thread(target=keep_busy)
        busy.start()
        for _ in range(12):
            if os.fork() == 0:
                signal.alarm(60)
                try:
                    operations.check_all(x)
                    os._exit(0)
                finally:
                    os._exit(1)
        statuses = [os.wait()[1] for _ in range(12)]
        stop.set()
        busy.join()
        assert not any(statuses), statuses
    """)


def test_a_forked_child_is_refused_the_parents_gpu_and_exits_cleanly(gpu):
    message = run_python(f"""
        import os, sys, operations, planish
        x = operations.signal(1, 64)
        resident = planish.asarray(x, {gpu!r})
        if os.fork() == 0:
            operations.check("fft", x)
            try:
                planish.fft.rfft(resident)
            except planish.DeviceError as error:
                print(error)
            del resident
            planish.clear_cache()
            sys.exit()
        assert os.wait()[1] == 0
        operations.check("fft", x, {gpu!r})
    """)
    assert "'spawn'" in message


def test_a_fork_while_a_driver_starts_leaves_no_lock_held(tmp_path):
    """Starting `sim` asks the compiler for its version, and this one takes its time."""
    compiler = tmp_path / "slow-compiler"
    compiler.write_text('#!/bin/sh\ntouch "$0.started"; sleep 0.5; echo 1.0\n')
    compiler.chmod(0o755)
    source = f"""
        import os, signal, threading, planish
        threading.Thread(target=planish.asarray, args=([True], "sim")).start()
        while not os.path.exists("{compiler}.started"):
            pass
        if os.fork() == 0:
            signal.alarm(30)
            os._exit("sim" in planish.devices())
        assert os.wait()[1] == 0
    """
    run_python(source, os.environ | {"PLANISH_CXX": str(compiler)})


def test_a_tiny_call_on_a_default_gpu_lets_other_threads_run(tmp_path):
    """This compiler goes on only once the main thread has seen it start."""
    compiler = tmp_path / "waiting-compiler"
    compiler.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && exit\n'
        'touch "$0.started"; for i in $(seq 600); do\n'
        '[ -e "$0.seen" ] && echo seen && exit 1; sleep 0.1; done\n'
    )
    compiler.chmod(0o755)
    source = f"""
        import os, planish
        from concurrent.futures import ThreadPoolExecutor
        planish.set_default_device("sim")
        call = ThreadPoolExecutor().submit(planish.cast, [True], "float32")
        while not os.path.exists("{compiler}.started"):
            pass
        open("{compiler}.seen", "w")
        print(call.exception())
    """
    assert run_python(source, os.environ | {"PLANISH_CXX": str(compiler)}).endswith("seen")


def test_exit_with_work_queued(gpu):
    run_python(f"""
        import operations, planish
        x = planish.asarray(operations.signal(*(1, 64) if {gpu == "sim"} else (64, 65536)), {gpu!r})
        kept = [operations.LAYER(x) for _ in range(10)]
    """)


@pytest.mark.parametrize("dtype", ["=f4", ">f4"])
def test_exit_while_daemon_threads_are_in_calls(dtype):
    run_python(f"""
        import threading, time, operations
        x = operations.signal(4, 4096).astype({dtype!r})

        def keep_busy(call):
            while True:
                call(x)

        for call, _, _ in operations.OPERATIONS.values():
            threading.Thread(target=keep_busy, args=(call,), daemon=True).start()
        time.sleep(0.05)

        class SlowToExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)

        time.last = SlowToExit()
    """)


def test_an_array_may_be_freed_while_queued_work_reads_it(gpu):
    x = operations.signal(*(1, 64) if gpu == "sim" else (8, 32768))
    results = []
    for round in range(6):
        host = x.copy()
        results.append(planish.Conv1d(operations.WEIGHT, padding=1)(planish.asarray(host, gpu)))
        host[...] = np.nan
        if round % 2:
            planish.clear_cache()
        planish.asarray(host, gpu)  # takes the memory that has just been freed
    exact = operations.convolved(x)
    assert all(relative_error(result, exact) <= 5e-6 for result in results)


def test_the_thread_count(set_threads):
    set_threads(3)
    assert planish.get_num_threads() == 3
    with pytest.raises(ValueError, match=r"n must be from 1 to .* got 0"):
        set_threads(0)
    source = "import planish; print(planish.get_num_threads())"
    assert run_python(source, os.environ | {"OMP_NUM_THREADS": "5,2"}) == "5"


@on_linux
def test_the_default_thread_count_follows_the_affinity():
    source = """
        import os, planish
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(planish.get_num_threads())
    """
    assert run_python(source, os.environ | {"OMP_NUM_THREADS": ""}) == "1"


def test_threadpoolctl_limits_the_threads(set_threads):
    set_threads(3)
    (info,) = [row for row in threadpoolctl.threadpool_info() if row["user_api"] == "planish"]
    assert (info["num_threads"], info["version"]) == (3, planish.__version__)
    with threadpoolctl.threadpool_limits(1):
        assert planish.get_num_threads() == 1
    assert planish.get_num_threads() == 3


@on_linux
def test_import_starts_nothing_and_idle_workers_sleep():
    run_python("""
        import os, pathlib, time, ml_dtypes, numpy as np
        others = set(os.listdir("/proc/self/task"))
        import planish

        def states():
            ours = set(os.listdir("/proc/self/task")) - others
            return [open(f"/proc/self/task/{task}/stat").read().split()[2] for task in ours]

        assert states() == [] and planish.cache_info() == {}
        assert "libcuda" not in pathlib.Path("/proc/self/maps").read_text()
        planish.set_num_threads(3)
        planish.fft.fft(np.ones((2000, 256), np.complex64))
        deadline = time.monotonic() + 60
        while states() != ["S", "S"]:
            assert time.monotonic() < deadline, states()
    """)


@on_linux
def test_the_users_affinity_stands():
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("one CPU")
    run_python("""
        import itertools, os, time, numpy as np, planish
        first, second = sorted(os.sched_getaffinity(0))[:2]
        others = set(os.listdir("/proc/self/task"))
        planish.set_num_threads(2)
        x = np.ones((200, 256), np.complex64)
        planish.fft.fft(x, device="cpu")
        (worker,) = map(int, set(os.listdir("/proc/self/task")) - others)
        assert os.sched_getaffinity(worker) == os.sched_getaffinity(0)

        choices = [{first}, {second}, {first, second}]
        for callers, workers in 3 * list(itertools.product(choices, choices)):
            os.sched_setaffinity(0, callers)
            os.sched_setaffinity(worker, workers)
            while open(f"/proc/self/task/{worker}/stat").read().split()[2] != "S":
                time.sleep(0.001)
            planish.fft.fft(x, device="cpu")
            assert (os.sched_getaffinity(0), os.sched_getaffinity(worker)) == (callers, workers)
    """)
