"""Streams of layers with long filters, which run in partitions, against scipy in float64."""

import numpy as np
import pytest
import scipy.signal

import planish
import realistic

NUMPY_MODES = {"zeros": "constant", "reflect": "reflect", "replicate": "edge"}


def exact(x, weight, bias, padding, mode, dilation):
    """Of (channels, frames), between a relu and a tanh."""
    x = np.pad(np.maximum(x.astype(float), 0), [(0, 0), padding], NUMPY_MODES[mode])
    spread = np.zeros((*weight.shape[:2], (weight.shape[2] - 1) * dilation + 1))
    spread[..., ::dilation] = weight
    products = scipy.signal.fftconvolve(x[None], spread[..., ::-1], "valid", axes=2)
    return np.tanh(products.sum(1) + bias[:, None])


def in_chunks(rng, stream, x, axis):
    """Most are short, and a few long enough for the whole filter."""
    sizes = rng.choice([0, 1, 128, 500, 900, 17_000], 400, p=[0.05, 0.05, 0.3, 0.3, 0.29, 0.01])
    places = np.cumsum(sizes)
    parts = [stream(chunk) for chunk in np.split(x, places[places < x.shape[axis]], axis)]
    return np.concatenate([*parts, stream.flush()], axis)


@pytest.mark.parametrize(
    ("taps", "padding", "mode", "dilation", "layout"),
    [
        (2048, (0, 0), "zeros", 1, "NCL"),
        (3000, (2999, 0), "zeros", 1, "NLC"),
        (3000, (4000, 700), "reflect", 2, "NCL"),
        (2500, (900, 300), "replicate", 1, "NLC"),
        (70_000, (69_999, 500), "zeros", 1, "NCL"),
    ],
)
@pytest.mark.parametrize("is_compiled", [False, True])
def test_the_pieces_are_the_convolution(rng, taps, padding, mode, dilation, layout, is_compiled):
    x = rng.standard_normal((2, max(taps + 20_000, 25_000)), np.float32)
    weight = rng.standard_normal((3, 2, taps), np.float32) / np.float32(taps**0.5 * 4)
    bias = rng.standard_normal(3, np.float32)
    options = {"padding": padding, "padding_mode": mode, "dilation": dilation, "layout": layout}
    layer = planish.Conv1d(weight, bias, pre="relu", post="tanh", **options)
    axis = layout.index("L") - 1
    stream = planish.compile(layer).stream(axis=axis) if is_compiled else layer.stream()
    y = in_chunks(rng, stream, x if axis else x.T, axis)
    expected = exact(x, weight, bias, padding, mode, dilation)
    assert realistic.line_errors(y if axis else y.T, expected).max() < 5e-6


@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 5e-6), (np.float16, 5e-4)])
def test_a_copy_goes_its_own_way_and_a_failed_call_leaves_no_mark(rng, device, dtype, bound):
    x, taps = (rng.standard_normal(count).astype(dtype) for count in (600, 2100))
    stream = planish.Conv1d(taps[None, None, ::-1], padding="causal", device=device).stream()
    first = stream(x[None, :300])
    stream.copy()(-x[None, 300:])
    with pytest.raises(ValueError, match="out"):
        stream(x[None], out=np.empty((1, 3), dtype))
    y = np.concatenate([first, stream(x[None, 300:])], 1)
    assert y.dtype == dtype
    assert realistic.line_errors(y[0], np.convolve(x.astype(float), taps)[:600]) < bound
