"""Activations: alone, and where a convolution pads after them."""

import pickle

import numpy as np
import pytest

import planish
from conv_reference import ACTIVATIONS, DTYPES, Problem, activate, pick, random_activation
from planish import Activation
from support import normal, relative_error, untidy_forms

BOUNDS = {"float64": 2e-15, "float32": 6e-7, "float16": 6e-4, "bfloat16": 4e-3}


def by_channel(rng, channels):
    return rng.uniform(0.5, 2, channels).astype(np.float32)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_each_value_is_accurate(device, name):
    for dtype in [dtype for dtype in DTYPES if dtype != "float64" or device == "cpu"]:
        x = np.linspace(-12, 12, 1001).astype(DTYPES[dtype])
        y = np.asarray(planish.activate(x, name, device=device))
        exact = activate(name, x.astype(float), 0)
        assert y.dtype == x.dtype
        size = np.maximum(np.maximum(abs(x.astype(float)), abs(exact)), 1)
        assert np.all(abs(y - exact) <= BOUNDS[dtype] * size)


def test_nan_passes_and_tails_settle(device):
    x = np.float32([np.nan, -1e30, 1e30, -np.inf, np.inf])
    for name in ACTIVATIONS:
        assert np.isnan(planish.activate(x, name, device=device)[0].item())
    assert planish.activate(x[1:], "sigmoid", device=device).tolist() == [0, 1, 0, 1]
    assert planish.activate(x[1:3], "gelu_tanh", device=device).tolist() == [0, x[2]]


def test_random_shapes_orders_and_parameters(device, rng):
    for _ in range(60):
        shape = [pick(rng, 1, 2, 3, 8, 20) for _ in range(rng.integers(1, 5))]
        shape[rng.integers(len(shape))] = pick(rng, 4, 33, 300)
        x = normal(rng, shape, DTYPES[pick(rng, "float32", "float32", "float16")])
        x = x.transpose(rng.permutation(x.ndim))
        layout = pick(rng, "NCL", "NLC")
        axis = -1 if layout == "NLC" else int(x.ndim > 2)
        channels = x.shape[axis]
        snake = Activation("snake", by_channel(rng, channels), by_channel(rng, channels))
        activation = random_activation(rng, channels) or snake
        y = planish.activate(x, activation, layout=layout, device=device)
        assert relative_error(y, activate(activation, x.astype(float), axis)) < BOUNDS[x.dtype.name]
        assert device != "cpu" or y.strides == np.empty_like(x).strides or 1 in x.shape


def test_untidy_input_and_out(device, rng):
    x = normal(rng, (2, 20, 40))
    snake = Activation("snake", by_channel(rng, (1, 20, 1)), 0.7)
    exact = activate(snake, x.astype(float))
    for form in untidy_forms(x).values():
        assert relative_error(planish.activate(form, snake, device=device), exact) < 3e-7
    turned = planish.asarray(np.zeros((2, 40, 20), np.float32), device).transpose(0, 2, 1)
    data = planish.asarray(x, device)
    for out in (turned, data):
        planish.activate(data, snake, out=out)
        assert relative_error(out, exact) < 3e-7


def test_no_axes_no_values_and_integers(device):
    assert planish.activate(np.float32(-2), Activation("leaky_relu", 0.5), device=device) == -1
    empty = np.zeros((2, 0, 3), np.float32)
    assert planish.activate(empty, Activation("elu", []), device=device).shape == empty.shape
    y = planish.activate(np.int16([-3, 4]), "relu", device=device)
    assert (np.asarray(y).dtype, y.tolist()) == (np.float32, [0, 4])


@pytest.mark.parametrize("alphas", [1, 6])
def test_parameters_that_live_on_a_gpu(gpu, rng, alphas):
    alpha, beta = by_channel(rng, alphas), by_channel(rng, 6)
    problem = Problem(rng, 6, 6, 50, 3, pre=Activation("snake", alpha, beta))
    resident = Activation("snake", planish.asarray(alpha, gpu), beta)
    problem.check(problem.call(pre=resident, device=gpu))
    problem.check(problem.call(pre=resident, device="cpu"))
    exact = activate(problem.options["pre"], problem.x.astype(float))
    assert relative_error(planish.activate(problem.x, resident, device=gpu), exact) < 3e-7


@pytest.mark.parametrize("layout", ["NCL", "NLC"])
@pytest.mark.parametrize("algorithm", ["direct", "toom_cook", "fft"])
def test_padding_stays_zero_after_sigmoid(device, rng, layout, algorithm):
    options = {"pre": "sigmoid", "layout": layout, "algorithm": algorithm, "padding": (9, 4)}
    for inputs, outputs, taps, groups in [(16, 32, 7, 1), (3, 32, 7, 1), (1, 1, 40, 5)]:
        for transposed in (False, True):
            problem = Problem(
                rng, inputs, outputs, 70, taps, groups=groups, transposed=transposed, **options
            )
            problem.check(problem.call(device=device))


@pytest.mark.parametrize(
    ("activation", "error", "message"),
    [
        ("swish", ValueError, "activation must be one of .* got 'swish'"),
        (Activation("sigmoid", 1.0), ValueError, "activation has an alpha"),
        (Activation("elu", 1.0, 1.0), ValueError, "activation has a beta"),
        (Activation("snake", 1.0, np.ones(4)), ValueError, "one beta, or one for each of 3 chan"),
        (Activation("snake", np.ones(3, complex)), TypeError, "alpha of activation must be real"),
    ],
)
def test_a_bad_activation_is_named(activation, error, message):
    with pytest.raises(error, match=message):
        planish.activate(np.ones((2, 3, 4), np.float32), activation)


def test_a_layer_shows_its_settings(rng):
    weight, snake = normal(rng, (6, 2, 3)), Activation("snake", by_channel(rng, 4), 0.5)
    made = planish.Conv1d(weight, stride=[2], padding=(1, 0), groups=2, pre=snake, post="tanh")
    layer = pickle.loads(pickle.dumps(made))
    assert (layer.in_channels, layer.out_channels, layer.kernel_size) == (4, 6, 3)
    assert (layer.stride, layer.padding, layer.dilation, layer.layout) == (2, (1, 0), 1, "NCL")
    assert (layer.pre.beta, layer.pre.alpha.tolist()) == (0.5, snake.alpha.tolist())
    assert repr(layer) == (
        "Conv1d(4, 6, kernel_size=3, stride=2, padding=(1, 0), groups=2, "
        "pre=Activation('snake', <4 values>, 0.5), post='tanh', bias=False)"
    )
    with pytest.raises(AttributeError):
        layer.stride = 1
    transposed = planish.ConvTranspose1d(weight, np.ones(4, np.float32), groups=2)
    assert repr(transposed) == "ConvTranspose1d(6, 4, kernel_size=3, groups=2)"
