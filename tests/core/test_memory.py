"""Memory stays level and within its caps, and running out of it is an ordinary error."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

import operations
import planish
from support import run_python

SCALE = Path(__file__).parents[2] / "benchmarks/scale.py"
PROMISED_BYTES = 256e6

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@on_linux
def test_memory_stays_level_with_a_new_shape_on_every_call():
    sizes = run_python("""
        import operations, planish
        from support import process_bytes
        x = operations.signal(1, 60_000)
        calls = [call for call, _, _ in operations.OPERATIONS.values()]
        for count in range(10_500):
            calls[count % len(calls)](x[..., : 3000 + count * 7919 % 50_021])
            if count % 3500 == 3499 or count == 0:
                print(process_bytes("VmRSS"))
        planish.clear_cache()
        print(process_bytes("VmRSS"))
    """)
    start, _, full, end, cleared = map(int, sizes.split())
    assert end - start < PROMISED_BYTES
    assert end - full < 16e6
    assert cleared - start < 16e6


HOUR = 3600 * 16_000


@on_linux
@pytest.mark.parametrize(
    ("shape", "dtype", "call", "spare_bytes"),
    [
        ((HOUR,), "f4", "signal.whisper_log_mel(x)", 64e6),
        ((HOUR,), "f4", "signal.stft(x, 400, 160)", 64e6),
        ((201, HOUR // 160), "c8", "signal.istft(x, 400, 160)", 64e6),
        ((HOUR,), "f4", "signal.convolve(x, x[:3001])", 64e6),
        ((400, 48_000), "c8", "fft.fft(x)", 16e6),
        ((4096, 4096), "c8", "fft.fft2(x)", 16e6),
        ((1 << 24,), "c8", "fft.fft(x)", 16e6),
    ],
)
def test_large_jobs_need_little_beyond_their_input_and_output(shape, dtype, call, spare_bytes):
    extra = run_python(f"""
        import numpy as np, planish
        from planish import fft, signal
        from support import process_bytes
        planish.set_num_threads(2)
        planish.set_default_device("cpu")
        x = np.ones({shape}, "{dtype}")
        before = process_bytes("VmRSS")
        y = {call}
        print(process_bytes("VmHWM") - before - y.nbytes)
    """)
    assert int(extra) < spare_bytes


@on_linux
def test_at_ten_times_the_benchmarks_sizes_memory_grows_only_as_the_job_does():
    source = f"""
        import pathlib, runpy, planish
        from support import process_bytes
        planish.set_num_threads(2)
        planish.set_default_device("cpu")

        def bytes_beyond_result(call, x):
            planish.clear_cache()
            pathlib.Path("/proc/self/clear_refs").write_text("5")  # resets the peak
            before = process_bytes("VmRSS")
            result = call(x)
            return max(process_bytes("VmHWM") - before - result.nbytes, 0)

        for name, (make, call) in runpy.run_path({str(SCALE)!r})["JOBS"].items():
            small, large = (bytes_beyond_result(call, make(scale)) for scale in (1, 10))
            # Only a long prime transform needs more: it is a convolution of twice its length.
            assert large < (11 * small if name == "fft 1000003" else 16e6), (name, small, large)
    """
    # Otherwise glibc keeps freed blocks of up to 32 MB, which a later job then seems not to need.
    run_python(source, os.environ | {"MALLOC_MMAP_THRESHOLD_": "65536"})


def test_the_host_caches_share_one_limit(gpu):
    if gpu == "cuda":
        pytest.skip("cuda's pool is not host memory")
    planish.clear_cache()
    for n in range(100_001, 100_061, 2):
        planish.fft.fft(np.ones(n))
    block = np.broadcast_to(np.float32(1), 1 << 20)
    held = [planish.copy(block) for _ in range(24)]
    held += [planish.asarray(held[0], gpu) for _ in range(12)]
    del held
    caches = [cache for name, cache in planish.cache_info().items() if not name.startswith("cuda")]
    assert sum(cache.capacity for cache in caches) > 208e6 >= sum(cache.bytes for cache in caches)
    assert sum(cache.bytes for cache in caches) > 175e6


@on_linux
def test_under_a_memory_cap_calls_raise_and_the_next_ones_work():
    run_python("""
        import resource, numpy as np, pytest, operations, planish
        from support import process_bytes
        planish.set_num_threads(2)
        small = operations.signal(2, 4000)
        operations.check_all(small)
        cap = process_bytes("VmSize") + (400 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

        huge = np.broadcast_to(small[:1], (100_000, 8, 4000))
        for name, (call, _, _) in operations.OPERATIONS.items():
            with pytest.raises(MemoryError, match="cannot allocate"):
                call(huge)
            operations.check(name, small)

        # The result fits, but the plan's tables and the scratch do not.
        with pytest.raises(MemoryError):
            planish.fft.fft(small[0, 0], n=30_000_001)
        # Nor do these workers' stacks.
        planish.set_num_threads(1000)
        x = np.broadcast_to(np.float32(0), 1 << 22)
        assert planish.math.cos(x).min() == 1
    """)


def test_a_result_too_large_for_the_device_raises_and_the_next_call_works(device):
    small = operations.signal(1, 64)
    huge = planish.asarray(small, device).broadcast_to((1 << 38, *small.shape[1:]))
    for name, (call, _, _) in operations.OPERATIONS.items():
        with pytest.raises(MemoryError, match="cannot allocate"):
            call(huge)
        operations.check(name, small, device)


def test_the_limit_of_rank(device):
    x = np.ones((1,) * 31 + (4,), np.float32)
    assert planish.fft.fft(x, device=device).ravel().tolist() == [4, 0, 0, 0]
    assert planish.math.add(x, x, device=device).shape == x.shape
    for call, _, _ in operations.OPERATIONS.values():
        with pytest.raises(ValueError, match="33 axes; the limit is 32"):
            call(x[None])


@pytest.mark.parametrize("n", [2**50 + 55, 2**57 - 13, 2**61 - 1, 2**63 - 1, 2**70])
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_a_length_past_any_memory_raises(device, name, n):
    with pytest.raises((MemoryError, ValueError)):
        getattr(planish.fft, name)(np.ones(4, np.float32), n=n, device=device)


def test_the_longest_transform_on_a_gpu(gpu):
    with pytest.raises(planish.DeviceError, match="at most 268435456 points"):
        planish.fft.irfft(np.ones(4, np.complex64), n=2**28 + 2, device=gpu)
