"""Bad arguments to a convolution are named, and nothing is written."""

import numpy as np
import pytest

import planish
from planish import Activation


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


EITHER = [
    ({"x": ones(9)}, ValueError, r"x must have the shape .* got \(9,\)"),
    ({"x": ones(1, 5, 9)}, ValueError, "x has 5 channels, but weight and groups need 4"),
    ({"x": ones(1, 4, 9, dtype=np.complex64)}, TypeError, "x must be real, got complex64"),
    ({"weight": ones(4, 4)}, ValueError, r"weight must have the shape .* got \(4, 4\)"),
    ({"weight": ones(4, 4, 0)}, ValueError, r"each axis of weight .* \(4, 4, 0\)"),
    ({"bias": ones(3)}, ValueError, r"bias must have the shape \(4,\), got \(3,\)"),
    ({"residual": ones(1, 4, 2)}, ValueError, r"residual has the shape \(1, 4, 2\)"),
    ({"stride": 0}, ValueError, "stride must be at least 1, got 0"),
    ({"stride": 1.5}, TypeError, "stride must be an integer, got 1.5"),
    ({"dilation": 2**62}, ValueError, "dilation must be at most"),
    ({"groups": 3}, ValueError, "groups is 3, which does not divide"),
    ({"padding": -1}, ValueError, "padding must be at least 0, got -1"),
    ({"padding": (1, 2, 3)}, ValueError, r"padding must be .* got \(1, 2, 3\)"),
    ({"padding": "full"}, ValueError, "padding must be one of .* got 'full'"),
    ({"padding_mode": "edge"}, ValueError, "padding_mode must be one of .* got 'edge'"),
    ({"layout": "NHWC"}, ValueError, "layout must be one of .* got 'NHWC'"),
    ({"algorithm": "best"}, ValueError, "algorithm must be one of .* got 'best'"),
    ({"pre": "swish"}, ValueError, "pre must be one of .* got 'swish'"),
    ({"post": np.tanh}, TypeError, "post must be a string"),
    ({"pre": Activation("relu", 0.1)}, ValueError, "pre has an alpha"),
    ({"post": Activation("snake", ones(3))}, ValueError, "post needs .* each of 4 channels"),
    ({"device": "tpu"}, ValueError, "device must be .* got 'tpu'"),
    ({"x": ones(2, 4, 9)}, ValueError, "out has the wrong shape"),
    ({"x": ones(1, 4, 9, dtype=np.float64)}, TypeError, "out has dtype float32"),
]

FORWARD = [
    ({"x": ones(1, 4, 2)}, ValueError, "covers 3 frames, but x has only 2"),
    ({"padding": "same", "stride": 2}, ValueError, "'same' needs a stride of 1, got 2"),
    ({"padding": 9, "padding_mode": "reflect"}, ValueError, "needs 10 frames, but x has 9"),
    ({"padding": 10, "padding_mode": "circular"}, ValueError, "needs 10 frames, but x has 9"),
]

TRANSPOSED = [
    ({"x": ones(1, 4, 0)}, ValueError, "x has 0 frames"),
    ({"output_padding": 1}, ValueError, "output_padding must be less than stride or dilation"),
    ({"padding": 6}, ValueError, "cuts all 11 frames"),
    ({"padding": "same", "stride": 4}, ValueError, "covers the stride of 4"),
    ({"padding_mode": "reflect"}, ValueError, "padding_mode must be 'zeros'"),
]


@pytest.mark.parametrize(
    ("name", "changes", "error", "message"),
    [("conv1d", *row) for row in EITHER + FORWARD]
    + [("conv_transpose1d", *row) for row in EITHER + TRANSPOSED],
)
def test_bad_arguments(name, changes, error, message):
    out = np.full((1, 4, 7 if name == "conv1d" else 11), 7, np.float32)
    arguments = {"x": ones(1, 4, 9), "weight": ones(4, 4, 3), "out": out, **changes}
    with pytest.raises(error, match=f"^{name}: .*{message}"):
        getattr(planish, name)(**arguments)
    assert (out == 7).all()


def test_a_layer_is_checked_when_it_is_made():
    with pytest.raises(ValueError, match=r"^Conv1d: bias must have the shape"):
        planish.Conv1d(ones(4, 4, 3), ones(5))


def test_float64_is_never_narrowed_for_a_gpu(gpu):
    with pytest.raises(planish.DeviceError, match="float64"):
        planish.conv1d(ones(1, 9), ones(1, 1, 3, dtype=np.float64), device=gpu)


def test_a_result_too_large_for_memory_raises():
    with pytest.raises(MemoryError):
        planish.conv_transpose1d(ones(1, 1 << 20), ones(1, 1, 1), stride=1 << 30)
