"""Inputs that have broken other FFT libraries, and bad arguments."""

import numpy as np
import pytest
from fft_support import ONE_AXIS, reference, signal_for
from numpy.exceptions import AxisError

import planish
from planish import fft
from support import relative_error


@pytest.mark.parametrize("junk", [100, 1e30, np.nan])
@pytest.mark.parametrize("n", [1, 2, 16, 15, 400, 2062, 1009, 8192, 40000])
def test_imaginary_dc_and_nyquist_are_ignored(device, n, junk):
    spectrum = np.zeros((17 if n < 1000 else 1, n // 2 + 1), np.complex64)
    spectrum[:, 0] = complex(n, junk)
    if n % 2 == 0:
        spectrum.imag[:, -1] = junk
    assert (
        relative_error(fft.irfft(spectrum, n, device=device), np.ones((len(spectrum), n))) <= 6e-7
    )


def test_the_last_bin_of_an_odd_length_is_complex(device):
    result = fft.irfft(np.array([0, 3j], np.complex64), 3, device=device)
    assert relative_error(result, [0, -(3**0.5), 3**0.5]) <= 6e-7


@pytest.mark.parametrize("n", [16, 400, 2062, 40000])
def test_dc_and_nyquist_of_real_data_are_exactly_real(rng, device, n):
    spectrum = fft.rfft(signal_for("rfft", rng, (17 if n < 1000 else 1, n)), device=device)
    assert not spectrum.imag[:, [0, -1]].any()


@pytest.mark.parametrize("name", ONE_AXIS)
def test_empty_batches_and_empty_lines(rng, device, name):
    x = signal_for(name, rng, (0, 3, 7))
    assert getattr(fft, name)(x, device=device).shape == reference(name, x).shape
    padded = getattr(fft, name)(signal_for(name, rng, (3, 0)), 8, device=device)
    assert padded.shape == (3, 5 if name in ("rfft", "ihfft") else 8)
    assert not padded.any()


@pytest.mark.parametrize("poison", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("n", [7, 64, 400, 1009, 1031])
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_a_bad_row_changes_no_other(rng, device, name, n, poison):
    x = signal_for(name, rng, (19, n))
    clean = getattr(fft, name)(x, n, device=device)
    x[5, 1] = poison
    result = getattr(fft, name)(x, n, device=device)
    assert np.array_equal(np.delete(result, 5, 0), np.delete(clean, 5, 0))
    assert not np.array_equal(result[5], clean[5])


@pytest.mark.parametrize("shape", [(1000, 64), (50, 1009), (3, 100000), (1, 65537), (1, 49999)])
def test_the_thread_count_changes_no_bit(rng, set_threads, shape):
    for name in ("fft", "rfft", "irfft"):
        x = signal_for(name, rng, shape)
        set_threads(1)
        alone = getattr(fft, name)(x)
        set_threads(5)
        assert np.array_equal(getattr(fft, name)(x), alone)


@pytest.mark.parametrize("n", [64, 6336, 40000])
def test_a_real_half_spectrum_may_be_its_own_out(rng, device, n):
    x = signal_for("rfft", rng, (n,))
    exact = reference("irfft", x, n)
    placed = planish.asarray(x, device)
    assert relative_error(np.asarray(fft.irfft(placed, n, out=placed)), exact) <= 6e-7


def test_s_without_axes_and_with_none(rng):
    x = signal_for("fft", rng, (3, 4, 5))
    exact = reference("irfftn", x, (6, 8), (1, 2))
    assert relative_error(fft.irfftn(x, (6, None)), exact) <= 6e-7


def test_no_axes_gives_a_copy():
    x = np.arange(3, dtype=np.float32)
    assert fft.fftn(x, axes=()).tolist() == [0, 1, 2]


X = np.ones((2, 8), np.complex64)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: fft.fft(X, 0), ValueError, "fft: n must be at least 1, got 0"),
        (lambda: fft.fft(X, 2.5), TypeError, "fft: n must be an integer, got 2.5"),
        (lambda: fft.irfft(X[:, :1]), ValueError, "irfft: n must be at least 1, but axis -1"),
        (lambda: fft.fft(X, axis=2), AxisError, "fft: axis 2 is out of bounds"),
        (lambda: fft.fft(np.float32(1)), AxisError, "dimension 0"),
        (lambda: fft.fftn(np.float32(1)), AxisError, "dimension 0"),
        (lambda: fft.fft2(X[0]), AxisError, "fft2: axis -2"),
        (lambda: fft.fftn(X, (2, 2), (0,)), ValueError, r"s \(2, 2\) and axes \(0,\) differ"),
        (lambda: fft.fft(X, norm="unit"), ValueError, "norm must be .* got 'unit'"),
        (lambda: fft.fft(X, device="tpu"), ValueError, "device must be .* got 'tpu'"),
        (lambda: fft.rfft(X), TypeError, "rfft: a must be real, but has dtype complex64"),
        (lambda: fft.fft(["a", "b"]), TypeError, "fft: a has .*dtype"),
        (lambda: fft.fft(X, 1 << 50), MemoryError, "cannot allocate"),
        (lambda: fft.fft_split(X), TypeError, "re must be float32, .* got complex64"),
        (lambda: fft.fft_split(X.real, X.imag[:1]), ValueError, r"im has shape \(1, 8\)"),
        (lambda: fft.fft_split(X.real, np.ones((2, 8))), TypeError, "im has dtype float64"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_bad_out_is_refused_before_any_write(device):
    memory = np.zeros((2, 8), np.complex64)
    read_only = memory.view()
    read_only.flags.writeable = False
    repeating = np.lib.stride_tricks.as_strided(memory, strides=(8, 8))
    for out, error, message in [
        (memory[:, :7], ValueError, "shape"),
        (memory.view(np.float64), TypeError, "dtype float64"),
        (read_only, ValueError, "read-only"),
        (repeating, ValueError, "overlaps itself"),
        ([0] * 8, TypeError, "must be a numpy array"),
    ]:
        with pytest.raises(error, match=f"fft: out .*{message}"):
            fft.fft(X, out=out, device=device)
    assert not memory.any()


def test_float64_is_never_narrowed_for_a_gpu(gpu):
    with pytest.raises(planish.DeviceError, match="float64 runs only on 'cpu'"):
        fft.fft(np.ones(4), device=gpu)
