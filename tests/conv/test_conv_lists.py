"""Lists and Python numbers beside the data take its dtype, and leave it where it is."""

import pickle

import numpy as np
import pytest

import conv_reference
import planish
from support import normal, relative_error

BOUNDS = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 5e-6, "float64": 1e-14}


@pytest.mark.parametrize("dtype", BOUNDS)
@pytest.mark.parametrize("listed", ["weight", "bias", "residual", "weight bias residual"])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_list_takes_the_dtype_of_the_data(rng, device, transposed, listed, dtype):
    if dtype == "float64" and device != "cpu":
        dtype = "float32"
    x = normal(rng, (2, 30), dtype)
    shapes = {"weight": (2, 2, 3), "bias": 2, "residual": (2, 30)}
    given = {
        name: normal(rng, shape, float).tolist() if name in listed else normal(rng, shape, dtype)
        for name, shape in shapes.items()
    }
    weight, bias, residual = (np.asarray(value, float) for value in given.values())
    exact = conv_reference.exact(x[None], weight, bias, padding=1, transposed=transposed)[0]

    function = planish.conv_transpose1d if transposed else planish.conv1d
    kind = planish.ConvTranspose1d if transposed else planish.Conv1d
    layer = kind(given["weight"], given["bias"], padding=1)
    data = planish.asarray(x, device)
    for result, expected in [
        (function(data, padding=1, **given), exact + residual),
        (layer(data, given["residual"]), exact + residual),
        (pickle.loads(pickle.dumps(layer))(data), exact),
        (layer.stream()(data), exact[:, :-1]),
    ]:
        assert (result.device, result.dtype) == (device, x.dtype)
        assert relative_error(result, expected) <= BOUNDS[dtype]


def test_a_list_is_rounded_only_to_the_dtype_of_the_result():
    y = planish.conv1d(np.zeros((1, 1), np.float16), np.ones((1, 1, 1)), [0.1])
    assert (y.dtype, y.item()) == (np.float64, 0.1)


@pytest.mark.parametrize("alpha", [[0.5, 0.25], [2, 3], np.array([0.5, 0.25]), 2, 0.5])
def test_alphas_of_any_type_stay_with_the_data(device, alpha):
    x = planish.asarray(-np.ones((2, 4), np.float32), device)
    weight, post = np.ones((2, 1, 1), np.float32), planish.Activation("leaky_relu", alpha)
    options = {"groups": 2, "post": post}
    for y in (planish.conv1d(x, weight, **options), planish.Conv1d(weight, **options)(x)):
        assert (y.device, y.dtype) == (device, np.float32)
        assert np.array_equal(y, np.broadcast_to(-np.reshape(alpha, (-1, 1)), (2, 4)))
