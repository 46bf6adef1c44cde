"""ConvolveStream, and a filter for each channel, against scipy in float64."""

import numpy as np
import pytest
import scipy.signal
from chunks import streamed

import planish
import realistic
from planish import signal

SHAPES = [
    ((2, 300), (2, 40), -1),
    ((3, 2, 300), (2, 40), -1),
    ((3, 2, 300), (3, 1, 40), 2),
    ((300, 2), (40, 2), 0),
    ((1, 300), (2, 270), 1),
]


def exact(x, taps, axis, mode="full"):
    taps = taps.reshape((1,) * (x.ndim - taps.ndim) + taps.shape)
    x = x + np.zeros_like(taps.sum(axis, keepdims=True))
    return scipy.signal.fftconvolve(x, taps, mode, axes=axis)


@pytest.mark.parametrize(("shape", "taps_shape", "axis"), SHAPES)
def test_a_filter_for_each_channel(rng, device, shape, taps_shape, axis):
    x, taps = rng.standard_normal(shape, np.float32), rng.standard_normal(taps_shape)
    for mode in ("full", "same", "valid"):
        y = signal.convolve(x, taps, mode, axis, device=device)
        assert realistic.line_errors(y.ravel(), exact(x, taps, axis, mode).ravel()) < 5e-6
    y = signal.correlate(x, np.flip(taps, axis), axis=axis, device=device)
    assert np.allclose(y, exact(x, taps, axis), atol=1e-4)
    y = streamed(rng, signal.ConvolveStream(taps, axis=axis, device=device), x, axis, cuts=2)
    assert np.allclose(y, exact(x, taps, axis), atol=1e-4)


@pytest.mark.parametrize("count", [1, 2, 256, 257, 2049, 16_385, 20_000, 120_000])
def test_partitions_add_up_to_the_convolution(rng, count):
    x = np.stack([1e4 * realistic.speech(rng, 50_000), realistic.noise(rng, 50_000)])
    taps = rng.standard_normal(count) * np.logspace(0, -1, count)
    stream = signal.ConvolveStream(taps)
    for dtype, bound, cuts in [(np.float32, 5e-6, 300), (np.float64, 1e-13, 2)]:
        y = streamed(rng, stream, x.astype(dtype), cuts=cuts)
        assert y.dtype == dtype
        assert realistic.line_errors(y, exact(x, taps, 1)).max() < bound


def test_each_chunk_is_answered_at_once_and_a_copy_goes_its_own_way(rng, device):
    x, taps = rng.standard_normal(512, np.float32), rng.standard_normal(700)
    stream = signal.ConvolveStream(taps, device=device)
    first = stream(x[:300])
    stream.copy()(-x[300:])
    with pytest.raises(ValueError, match="out"):
        stream(x, out=np.empty(3, np.float32))
    y = np.concatenate([first, stream(x[300:])])
    assert np.allclose(y, np.convolve(x, taps)[:512], atol=1e-4)


def test_a_nan_reaches_only_what_it_reaches_in_the_sum(rng):
    x, taps = rng.standard_normal(12_000, np.float32), rng.standard_normal(3000)
    x[4000] = np.nan
    y = streamed(rng, signal.ConvolveStream(taps), x, cuts=50)
    assert np.array_equal(np.flatnonzero(np.isnan(y)), np.arange(4000, 7000))


def test_a_filter_for_each_channel_streams_when_compiled(rng):
    x, taps = rng.standard_normal((2, 5000)), rng.standard_normal((2, 33))
    stream = planish.compile(lambda a: signal.convolve(a, taps, "same")).stream()
    assert np.allclose(streamed(rng, stream, x), exact(x, taps, 1, "same"))


def test_filters_that_fit_no_channels_are_refused():
    with pytest.raises(ValueError, match="a filter for each channel"):
        signal.convolve(np.ones((2, 50)), np.ones((3, 5)))
    with pytest.raises(ValueError, match="a filter for each channel"):
        signal.ConvolveStream(np.ones((2, 5)))(np.ones(50))


def test_lines_that_take_turns_keep_their_own_filters(rng):
    taps = rng.standard_normal((2, 17_000))
    stream = signal.ConvolveStream(taps)
    for shape in [(2, 19_000), (3, 2, 19_000), (1, 19_000), (9, 2, 19_000)]:
        x = rng.standard_normal(shape, np.float32)
        y = streamed(rng, stream, x, cuts=30)
        assert realistic.line_errors(y, exact(x, taps, x.ndim - 1)).max() < 5e-6
