"""resample and its stream, against tones and against the sum in float64."""

import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
import scipy.special
from chunks import streamed

import planish
import realistic
from planish import signal

RATES = [
    (48_000, 16_000),
    (44_100, 16_000),
    (44_100, 48_000),
    (8000, 48_000),
    (47_999, 24_000),
    (16_000, 22_050.5),
    (1000, 23),
    (math.pi, 1),
]


def exact(x, orig, target):
    """The sum that the manual gives, for rows."""
    band = min(target / orig, 1)
    half = math.ceil(72 / band)
    count = math.ceil(x.shape[-1] * Fraction(target) / Fraction(orig))
    times = np.arange(x.shape[-1])[:, None] - np.arange(count) * orig / target
    window = scipy.special.i0(12.8 * np.sqrt(np.maximum(1 - (times / half) ** 2, 0)))
    window *= (abs(times) <= half) / scipy.special.i0(12.8)
    return x.astype(np.float64) @ (0.9425 * band * np.sinc(0.9425 * band * times) * window)


@pytest.mark.parametrize(("orig", "target"), RATES)
def test_each_line_is_the_sum(rng, device, orig, target):
    for length in (1, 5, int(600 * min(orig / target, 2))):
        x = realistic.lines(rng, 4, length)
        y = signal.resample(x, orig, target, axis=1, device=device)
        scale = x * math.sqrt(target / orig)
        assert y.dtype == np.float32
        assert realistic.line_errors(y, exact(x, orig, target), scale).max() < 2e-6


@pytest.mark.parametrize(("orig", "target"), RATES)
@pytest.mark.parametrize(
    ("quality", "edge", "ripple", "down"), [("high", 0.9, 0.02, 120), ("fast", 0.8, 0.5, 120)]
)
def test_a_sweep_keeps_its_level_and_leaves_no_alias(orig, target, quality, edge, ripple, down):
    nyquist = min(orig, target) / 2
    passed = np.linspace(0.01, edge, 25)
    near = np.minimum(1 + np.linspace(0, 0.05, 25), orig / 2 / nyquist)
    tones = np.concatenate([passed, near, np.linspace(1, orig / 2 / nyquist, 25)]) * nyquist
    x = np.cos(2 * np.pi * tones[:, None] * np.arange(int(300 * orig / nyquist)) / orig)
    y = signal.resample(x.astype(np.float32), orig, target, quality=quality, device="cpu")
    middle = slice(y.shape[1] // 5, -y.shape[1] // 5)
    ideal = np.cos(2 * np.pi * tones[:25, None] * np.arange(y.shape[1]) / target)[:, middle]
    y = y[:, middle].astype(np.float64)
    gains = (y[:25] * ideal).sum(1) / (ideal**2).sum(1)
    y[:25] -= gains[:, None] * ideal
    assert abs(20 * np.log10(gains)).max() <= ripple
    # A tone at the Nyquist frequency itself has twice the power of the others.
    assert 10 * np.log10(2 * (y**2).mean(1).max()) <= -down + 3.02
    assert 10 * np.log10(2 * (y[:25] ** 2).mean(1).max()) <= -down


@pytest.mark.parametrize(("orig", "target"), RATES)
def test_a_stream_equals_one_call(rng, device, orig, target):
    x = realistic.lines(rng, 2, 9000 if device == "cpu" else 700).T
    whole = signal.resample(x, orig, target, axis=0, device=device)
    joined = streamed(rng, signal.ResampleStream(orig, target, axis=0, device=device), x, 0)
    assert realistic.line_errors(joined.T, whole.T).max() < 1e-6


@pytest.mark.parametrize(("orig", "target"), RATES)
@pytest.mark.parametrize("quality", ["high", "fast"])
def test_long_lines_equal_the_sum_in_float64(rng, orig, target, quality):
    for lines, length in [(1, 60_013), (5, 12_000), (21, 3001)]:
        x = realistic.lines(rng, lines, int(length * min(orig / target, 1)))
        y = signal.resample(x, orig, target, quality=quality, device="cpu")
        summed = signal.resample(x.astype(np.float64), orig, target, quality=quality)
        assert realistic.line_errors(y, summed, x * math.sqrt(target / orig)).max() < 5e-7


@pytest.mark.parametrize(("orig", "target"), [(3, 1), (147, 160), (47_999, 24_000)])
@pytest.mark.parametrize(
    ("value", "count"), [(np.nan, 1), (np.inf, 1), (realistic.FILL_VALUE, 1), (1e4, 1), (1e9, 700)]
)
def test_outliers_in_a_long_line_spoil_only_what_they_reach(rng, orig, target, value, count):
    x = rng.standard_normal(100_000).astype(np.float32)
    clean = signal.resample(x, orig, target, device="cpu")
    start = int(rng.integers(len(x) - count))
    x[start : start + count] = value
    with planish.trace() as calls:
        y = signal.resample(x, orig, target, device="cpu")
    assert calls[0].algorithm.startswith("overlap_save")
    times, half = np.arange(len(y)) * orig / target, math.ceil(72 * max(orig / target, 1))
    is_beyond = (times < start - half) | (times >= start + count - 1 + half)
    assert abs(y - clean)[is_beyond].max() < 5e-6
    assert np.isfinite(y[~is_beyond]).any() == np.isfinite(value)


def test_any_axis_and_precision(rng):
    rows = realistic.lines(rng, 6, 500, np.float64)
    for x, axis, restore in realistic.arrangements(rows):
        y = restore(signal.resample(x, 3, 2, axis=axis))
        assert realistic.line_errors(y, exact(rows, 3, 2), rows).max() < 2e-7
    pcm = rng.integers(-30_000, 30_000, 500).astype(np.int16)
    assert realistic.same_bits(signal.resample(pcm, 8, 8), pcm.astype(np.float32))
    assert signal.resample(np.zeros((2, 0), np.float32), 2, 3).shape == (2, 0)
    assert signal.resample(np.ones(10), 0.1, 0.3).shape == (30,)


@pytest.mark.parametrize(("orig", "target"), [(44_100, 16_000), (44_100, 48_000)])
def test_many_periods_whole_and_in_chunks(rng, gpu, orig, target):
    x = realistic.lines(rng, 3, 2900)
    expected, scale = exact(x, orig, target), x * math.sqrt(target / orig)
    with planish.trace() as calls:
        whole = signal.resample(x, orig, target, device=gpu)
    assert "per_tap" in calls[0].algorithm
    stream = signal.ResampleStream(orig, target, device=gpu)
    pieces = [*map(stream, np.split(x, [1300, 1307], -1)), stream.flush()]
    for y in whole, np.concatenate(pieces, -1):
        assert realistic.line_errors(y, expected, scale).max() < 2e-6


def test_equal_rates_give_a_copy(rng, device):
    x = realistic.lines(rng, 3, 700).T
    assert np.array_equal(signal.resample(x, 8000, 8000, axis=0, device=device), x)
    stream = signal.ResampleStream(8000, 8000, axis=0, device=device)
    assert np.array_equal(streamed(rng, stream, x, 0), x)


def test_complex_samples(rng, device):
    x = realistic.lines(rng, 2, 300, np.complex64)
    expected = exact(x.real, 3, 2) + 1j * exact(x.imag, 3, 2)
    stream = signal.ResampleStream(3, 2, device=device)
    for y in signal.resample(x.T, 3, 2, axis=0, device=device).T, streamed(rng, stream, x, cuts=2):
        assert y.dtype == np.complex64
        assert realistic.line_errors(y, expected, x).max() < 2e-6


@pytest.mark.parametrize(("orig", "target"), [(3, 1), (30, 29)])
def test_a_nan_reaches_only_the_outputs_whose_taps_cover_it(rng, device, orig, target):
    x = rng.standard_normal(3000).astype(np.float32)
    clean = signal.resample(x, orig, target, device=device)
    x[1500] = np.nan
    y = signal.resample(x, orig, target, device=device)
    half, after = math.ceil(72 * orig / target), 1500 - np.arange(y.size) * orig // target
    assert np.array_equal(np.isnan(y), (after > -half) & (after <= half))
    assert np.allclose(y[~np.isnan(y)], clean[~np.isnan(y)], atol=1e-6)


@pytest.mark.parametrize(("orig", "target"), [(44_100, 16_000), (47_999, 24_000), (96_000, 8000)])
@pytest.mark.parametrize("size", [480, 50_021])
def test_short_and_long_chunks_equal_one_long_call(rng, orig, target, size):
    x = realistic.lines(rng, 5, 120_000)
    stream = signal.ResampleStream(orig, target, device="cpu")
    parts = [stream(x[:, first : first + size]) for first in range(0, x.shape[1], size)]
    whole = signal.resample(x, orig, target, device="cpu")
    assert realistic.line_errors(np.concatenate([*parts, stream.flush()], 1), whole).max() < 1e-6


def to_features(x):
    return signal.mel_spectrogram(signal.resample(x, 44_100, 16_000), 16_000, 400, n_mels=40)


def test_it_compiles_and_streams_with_other_steps(rng):
    x = rng.standard_normal((2, 20_000)).astype(np.float32)
    fast = planish.compile(to_features)
    assert np.allclose(fast(x), to_features(x), rtol=1e-5)
    assert np.allclose(pickle.loads(pickle.dumps(fast))(x), to_features(x), rtol=1e-5)
    assert np.allclose(streamed(rng, fast.stream(), x), to_features(x), rtol=1e-4)


@pytest.mark.parametrize(
    ("x", "rates", "message"),
    [
        (np.ones(9), (0, 1), "orig_sr must be a positive number"),
        (np.ones(9), (1, np.nan), "target_sr must be a positive number"),
        (np.ones(9), (1, 1e9), "resample in two steps"),
        (np.ones((999, 2)), (2, 1), "looks like"),
    ],
)
def test_bad_arguments_are_named(x, rates, message):
    with pytest.raises(ValueError, match=message):
        signal.resample(x, *rates)
