"""Results do not depend on the floating-point mode that another library left a thread in."""

import contextlib
import ctypes
import ctypes.util
import platform

import numpy as np
import pytest

import operations
import planish
from support import run_python

# For each system, the bits to flip in words of its fenv_t.
X86 = {
    "flush": {7: 0x8040},
    "down": {0: 0x400, 7: 0x2000},
    "up": {0: 0x800, 7: 0x4000},
    "short long doubles": {0: 0x300},
}
ARM = {"flush": 1 << 24, "down": 2 << 22, "up": 1 << 22}
MODES = {
    ("Linux", "x86_64"): X86,
    ("Linux", "aarch64"): {name: {0: bits} for name, bits in ARM.items()},
    ("Darwin", "arm64"): {name: {2: bits} for name, bits in ARM.items()},
}.get((platform.system(), platform.machine()), {})

Environment = ctypes.c_uint32 * 8
LIBM = ctypes.CDLL(ctypes.util.find_library("m"))


@contextlib.contextmanager
def float_mode(name):
    saved, after = Environment(), Environment()
    LIBM.fegetenv(saved)
    changed = Environment(*saved)
    for word, bits in MODES[name].items():
        changed[word] ^= bits
    LIBM.fesetenv(changed)
    try:
        yield
        LIBM.fegetenv(after)
    finally:
        LIBM.fesetenv(saved)
    assert all((after[word] ^ saved[word]) & bits == bits for word, bits in MODES[name].items())


def results(x, doubles):
    """Small calls, which keep the GIL, and large ones, which wake the workers."""
    signal = planish.signal
    for data in (x[:1, :, :101], x):
        yield from (call(data) for call, _, _ in operations.OPERATIONS.values())
        yield planish.fft.ifft(data, norm="ortho")
        yield planish.math.multiply(data, 0.1)
        yield planish.Conv1d(x[:8, :, :9], post=planish.Activation("snake", 0.3))(data)
        yield signal.convolve(data, x[0, 0, :300])
        yield signal.mel_spectrogram(data, 16_000, 64, n_mels=5, power=1, log="db", floor=1e-40)
    yield signal.mel_filters(22_050, 512, 40)
    yield planish.fft.fft(doubles)
    yield from (planish.cast(doubles, dtype) for dtype in ("float32", "bfloat16"))


def bits_of_results(mode=None):
    x = operations.signal(16, 1009)
    x[::2] *= np.float32(1e-39)
    doubles = x.astype(float) / 3
    planish.set_default_device("cpu")
    planish.clear_cache()
    with float_mode(mode) if mode else contextlib.nullcontext():
        return [result.tobytes() for result in results(x, doubles)]


@pytest.mark.parametrize("mode", MODES)
def test_the_callers_mode_changes_no_bit(mode, set_threads):
    expected = bits_of_results()
    for threads in (1, 3):
        set_threads(threads)
        actual = bits_of_results(mode)
        assert [index for index, bits in enumerate(actual) if bits != expected[index]] == []


@pytest.mark.parametrize("mode", MODES)
def test_workers_do_not_keep_the_mode_that_they_started_in(mode):
    run_python(f"""
        import planish
        from core.test_float_mode import bits_of_results
        planish.set_num_threads(1)
        expected = bits_of_results()
        planish.set_num_threads(3)
        assert bits_of_results({mode!r}) == bits_of_results() == expected
    """)


@pytest.mark.skipif(not MODES, reason="the layout of fenv_t is not known")
def test_subnormals_survive_a_flushing_caller():
    x = np.float32([1e-40, 2e-40])
    with float_mode("flush"):
        flushed, spectrum = x * np.float32(1), planish.fft.rfft(x, device="cpu")
    assert not flushed.any()
    assert spectrum.tolist() == [x[0] + x[1], x[0] - x[1]]
