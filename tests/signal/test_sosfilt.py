"""sosfilt and its stream, against scipy in float64."""

import numpy as np
import pytest
import scipy.signal
from chunks import streamed

import planish
import realistic
from planish import signal

FILTERS = {
    "low 30 Hz": scipy.signal.butter(8, 30, fs=48_000, output="sos"),
    "high 30 Hz": scipy.signal.butter(4, 30, "high", fs=48_000, output="sos"),
    "tiny gain": scipy.signal.butter(18, 60, fs=48_000, output="sos"),
    "band": scipy.signal.ellip(7, 0.5, 80, [300, 3400], "band", fs=16_000, output="sos"),
    "integrator": np.array([[1.0, 0, 0, 1, -1, 0]]),
    "unstable": np.array([[1.0, 0, 0, 1, -1.001, 0]]),
}


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("length", [2003, 12_480, 13_001])
def test_each_line_is_scipys(rng, device, name, length):
    x = realistic.lines(rng, 11 if device == "cpu" else 5, length)
    y = signal.sosfilt(FILTERS[name], x, device=device)
    assert y.dtype == np.float32
    assert (
        realistic.line_errors(y, scipy.signal.sosfilt(FILTERS[name], x.astype(float))).max() < 1e-6
    )


@pytest.mark.parametrize("length", [1, 37, 7000])
def test_states_along_any_axis(rng, device, length):
    sos = FILTERS["band"]
    for x, axis, _ in realistic.arrangements(rng.standard_normal((6, length), np.float32)):
        zi = rng.standard_normal((len(sos), *x.shape[:axis], 2, *x.shape[axis + 1 :]))
        kept = zi.copy()
        ours = signal.sosfilt(sos, x, axis, zi, device=device)
        for mine, exact in zip(ours, scipy.signal.sosfilt(sos, x, axis, zi), strict=True):
            assert realistic.line_errors(mine.ravel(), exact.ravel()) < 1e-6
            assert mine.shape == exact.shape
        assert np.array_equal(zi, kept)


@pytest.mark.parametrize("name", FILTERS)
def test_float64_stays_so(rng, name):
    x = rng.standard_normal(30_000)
    y = signal.sosfilt(FILTERS[name], x)
    assert realistic.line_errors(y, scipy.signal.sosfilt(FILTERS[name], x)) < 1e-9


def test_a_nan_spoils_only_what_follows_it_in_its_line(rng, device):
    x = rng.standard_normal((2, 9000), np.float32)
    x[0, 5000] = np.nan
    y = signal.sosfilt(FILTERS["band"], x, device=device)
    assert np.array_equal(np.isnan(y), np.isnan(scipy.signal.sosfilt(FILTERS["band"], x)))


def test_a_stream_equals_one_call(rng, device):
    sos, x = FILTERS["low 30 Hz"], realistic.lines(rng, 2, 20_000)
    stream = signal.SosfiltStream(sos, axis=0, device=device)
    for _ in range(2):
        y = streamed(rng, stream, x.T, 0, cuts=3)
        assert realistic.line_errors(y.T, scipy.signal.sosfilt(sos, x)).max() < 1e-6


def test_a_refused_chunk_changes_nothing(rng):
    sos, x = FILTERS["band"], rng.standard_normal((2, 100))
    stream = signal.SosfiltStream(sos)
    first = stream(x[:, :50])
    with pytest.raises(ValueError, match="batch"):
        stream(x[:1])
    with pytest.raises(ValueError, match="out"):
        stream(x, out=np.empty(3))
    assert np.allclose(np.hstack([first, stream(x[:, 50:])]), scipy.signal.sosfilt(sos, x))


def between_other_steps(x):
    return signal.convolve(signal.sosfilt(FILTERS["band"], signal.convolve(x, [1, -1])) * 2, [1, 1])


def test_it_compiles_and_streams_with_other_steps(rng):
    x = rng.standard_normal((2, 200_000))  # long enough for blocks
    padded = np.pad(x, [(0, 0), (1, 1)])
    filtered = scipy.signal.sosfilt(FILTERS["band"], np.diff(padded))
    exact = scipy.signal.convolve(2 * filtered, [[1, 1]])
    fast = planish.compile(between_other_steps)
    assert np.allclose(fast(x), exact)
    stream = fast.stream()
    for _ in range(2):
        assert np.allclose(streamed(rng, stream, x), exact)


def test_complex_samples_and_states(rng, device):
    sos, x = FILTERS["band"], realistic.lines(rng, 3, 300, np.complex64).T
    zi = rng.standard_normal((len(sos), 2, 3)) + 1j * rng.standard_normal((len(sos), 2, 3))
    ours = signal.sosfilt(sos, x, 0, zi, device=device)
    assert ours[0].dtype == np.complex64
    for mine, exact in zip(ours, scipy.signal.sosfilt(sos, x, 0, zi), strict=True):
        assert realistic.line_errors(mine.reshape(-1, 3).T, exact.reshape(-1, 3).T).max() < 1e-6
    y = streamed(rng, signal.SosfiltStream(sos, axis=0, device=device), x, 0, cuts=2)
    assert realistic.line_errors(y.T, scipy.signal.sosfilt(sos, x.T)).max() < 1e-6


def test_many_long_lines(rng):
    x = rng.standard_normal((67, 7000), np.float32)
    exact = scipy.signal.sosfilt(FILTERS["low 30 Hz"], x.astype(float))
    assert realistic.line_errors(signal.sosfilt(FILTERS["low 30 Hz"], x), exact).max() < 1e-6


@pytest.mark.parametrize(
    ("sos", "zi", "message"),
    [
        (np.ones((2, 5)), None, r"shape \(sections, 6\)"),
        ([[1, 0, 0, 2, 0, 0]], None, r"sos\[0, 3\] is 2"),
        (np.ones((2, 6)), np.ones((2, 3)), r"zi must have the shape \(2, 2\)"),
    ],
)
def test_bad_arguments_are_named(sos, zi, message):
    with pytest.raises(ValueError, match=message):
        signal.sosfilt(sos, np.ones(9), zi=zi)
