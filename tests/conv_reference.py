"""Convolution as the plain sum in float64, and random problems to compare with it."""

import math

import ml_dtypes
import numpy as np

import planish
from support import normal, relative_error

# Half types round the result once. On a GPU they also round pre(x), which is then multiplied.
BOUNDS = {"float64": 1e-14, "float32": 5e-6, "float16": 6e-4, "bfloat16": 5e-3}
DTYPES = {name: np.dtype(name) for name in ("float64", "float32", "float16")}
DTYPES["bfloat16"] = np.dtype(ml_dtypes.bfloat16)

DIRECT = {"per_tap", "sliding", "depthwise", "across_items", "dots", "overlap_add"}
ALGORITHMS = DIRECT | {"toom_cook", "fft", "overlap_save"}
NUMPY_MODES = {"zeros": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
ACTIVATIONS = {
    "relu": lambda x, *_: np.maximum(x, 0),
    "leaky_relu": lambda x, alpha, _: np.where(x < 0, alpha * x, x),
    "elu": lambda x, alpha, _: np.where(x < 0, alpha * np.expm1(np.minimum(x, 0)), x),
    "gelu": lambda x, *_: x * (1 + np.vectorize(math.erf, otypes="d")(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x, *_: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    "sigmoid": lambda x, *_: (1 + np.tanh(x / 2)) / 2,
    "silu": lambda x, *_: x * (1 + np.tanh(x / 2)) / 2,
    "tanh": lambda x, *_: np.tanh(x),
    "snake": lambda x, alpha, beta: x + np.sin(alpha * x) ** 2 / beta,
}


def activate(activation, x, axis=-2):
    """`axis` has the channels."""
    if activation is None:
        return x
    name, alpha, beta = (activation, None, None) if isinstance(activation, str) else activation
    if alpha is None:
        alpha = 0.01 if name == "leaky_relu" else 1.0
    shape = (-1,) + (1,) * (x.ndim - 1 - axis % x.ndim)
    parameters = (alpha, alpha if beta is None else beta)
    return ACTIVATIONS[name](x, *(np.asarray(p, np.float64).reshape(shape) for p in parameters))


def padding_of(padding, span, stride, transposed):
    total = span + 1 - stride if transposed else span
    named = {
        "valid": (0, 0),
        "same": (total // 2, total - total // 2),
        "causal": (0, total) if transposed else (total, 0),
    }
    return (padding, padding) if isinstance(padding, int) else named.get(padding, padding)


def forward(x, weight, stride, dilation, groups):
    batch, _, frames = x.shape
    outputs, inputs, taps = weight.shape
    count = (frames - (taps - 1) * dilation - 1) // stride + 1
    x = x.reshape(batch, groups, inputs, frames)
    weight = weight.reshape(groups, outputs // groups, inputs, taps)
    y = np.zeros((batch, groups, outputs // groups, count))
    for tap in range(taps):
        y += weight[..., tap] @ x[..., tap * dilation :: stride][..., :count]
    return y.reshape(batch, outputs, count)


def backward(x, weight, stride, dilation, groups, output_padding):
    batch, _, frames = x.shape
    inputs, outputs, taps = weight.shape
    count = (frames - 1) * stride + (taps - 1) * dilation + 1 + output_padding
    x = x.reshape(batch, groups, inputs // groups, frames)
    weight = weight.reshape(groups, inputs // groups, outputs, taps).swapaxes(1, 2)
    y = np.zeros((batch, groups, outputs, count))
    for tap in range(taps):
        y[..., tap * dilation :: stride][..., :frames] += weight[..., tap] @ x
    return y.reshape(batch, groups * outputs, count)


def exact(x, weight, bias=None, *, transposed=False, residual=None, **options):
    stride, dilation, groups = (options.get(name, 1) for name in ("stride", "dilation", "groups"))
    channels_last = options.get("layout") == "NLC"
    x, weight = np.asarray(x).astype(np.float64), np.asarray(weight).astype(np.float64)
    signal = x if x.ndim == 3 else x[None]
    span = (weight.shape[2] - 1) * dilation
    left, right = padding_of(options.get("padding", 0), span, stride, transposed)

    with np.errstate(invalid="ignore"):
        signal = activate(options.get("pre"), signal.swapaxes(1, 2) if channels_last else signal)
        if transposed:
            y = backward(signal, weight, stride, dilation, groups, options.get("output_padding", 0))
            y = y[..., left : y.shape[2] - right]
        else:
            mode = NUMPY_MODES[options.get("padding_mode", "zeros")]
            padded = np.pad(signal, [(0, 0), (0, 0), (left, right)], mode)
            y = forward(padded, weight, stride, dilation, groups)
        if bias is not None:
            y = y + np.asarray(bias).astype(np.float64)[:, None]
        y = activate(options.get("post"), y)

    y = y.swapaxes(1, 2) if channels_last else y
    y = y if x.ndim == 3 else y[0]
    return y if residual is None else y + np.asarray(residual).astype(np.float64)


class Problem:
    """Random data of the given sizes. `inputs` and `outputs` count the channels of one group."""

    def __init__(self, rng, inputs, outputs, frames, taps, **options):
        self.transposed = options.pop("transposed", False)
        self.dtype = options.pop("dtype", "float32")
        batch, has_bias = options.pop("batch", (1,)), options.pop("bias", True)
        has_residual = options.pop("residual", False)
        self.options = options
        self.text = f"{inputs}>{outputs} x {frames}, K {taps}, {batch}, {vars(self)}"

        dtype, groups = DTYPES[self.dtype], options.get("groups", 1)
        axes = (groups * inputs, frames)
        self.frame_axis = -2 if options.get("layout") == "NLC" else -1
        self.x = normal(rng, batch + (axes if self.frame_axis == -1 else axes[::-1]), dtype)
        channels = (groups * inputs, outputs) if self.transposed else (groups * outputs, inputs)
        self.weight = (normal(rng, (*channels, taps), float) / (inputs * taps) ** 0.5).astype(dtype)
        self.bias = normal(rng, groups * outputs, dtype) if has_bias else None
        self.residual = None
        if has_residual:
            self.residual = normal(rng, self.exact().shape, dtype)

    def exact(self):
        extras = {"transposed": self.transposed, "residual": self.residual}
        return exact(self.x, self.weight, self.bias, **extras, **self.options)

    def call(self, **keywords):
        function = planish.conv_transpose1d if self.transposed else planish.conv1d
        keywords = {"residual": self.residual, **self.options, **keywords}
        return function(self.x, self.weight, self.bias, **keywords)

    def layer(self, **keywords):
        kind = planish.ConvTranspose1d if self.transposed else planish.Conv1d
        return kind(self.weight, self.bias, **self.options, **keywords)

    def check(self, result):
        assert np.asarray(result).dtype == DTYPES[self.dtype], self.text
        assert relative_error(result, self.exact()) <= BOUNDS[self.dtype], self.text

    def check_traced(self, device, prepared=False, **keywords):
        """Runs and checks the problem, and returns the set of algorithms that ran."""
        with planish.trace() as trace:
            if prepared:
                self.check(self.layer(**keywords)(self.x, self.residual, device=device))
            else:
                self.check(self.call(device=device, **keywords))
        (call,) = trace.calls
        assert call.device == device
        return set(call.algorithm.split("+")) & ALGORITHMS  # staging an operand adds its own


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def random_activation(rng, channels):
    name = pick(rng, *[None] * 7, *ACTIVATIONS)
    if name not in ("leaky_relu", "elu", "snake"):
        return name
    alpha, beta = (
        pick(rng, None, 0.3, rng.uniform(0.5, 2, channels).astype(np.float32)) for _ in range(2)
    )
    return planish.Activation(name, alpha, beta if name == "snake" else None)


def random_problem(rng, inputs, outputs, frames, taps, **fixed):
    """Every option that is not `fixed` is random. `frames` grows if the kernel needs it."""
    options = {
        "transposed": pick(rng, False, False, True),
        "stride": pick(rng, 1, 1, 1, 2, 3, 5, 8),
        "dilation": pick(rng, 1, 1, 1, 2, 3, 9, 70),
        "groups": pick(rng, 1, 1, 2, 3),
        "layout": pick(rng, "NCL", "NLC"),
        "batch": pick(rng, (), (1,), (2,), (3,)),
        "bias": pick(rng, True, False),
        "residual": pick(rng, True, False),
        **fixed,
    }
    stride, dilation, groups = options["stride"], options["dilation"], options["groups"]
    span = (taps - 1) * dilation
    paddings = ["valid", int(rng.integers(span + 2)), tuple(rng.integers(0, 12, 2).tolist())]
    if options["transposed"]:
        paddings += ["same", "causal"] if span + 1 >= stride else []
        options.setdefault("output_padding", int(rng.integers(max(stride, dilation))))
    else:
        paddings += ["same", "causal"] if stride == 1 else ["causal"]
        options.setdefault("padding_mode", pick(rng, "zeros", *NUMPY_MODES))
    options.setdefault("padding", pick(rng, *paddings))
    options.setdefault("pre", random_activation(rng, groups * inputs))
    options.setdefault("post", random_activation(rng, groups * outputs))

    left, right = padding_of(options["padding"], span, stride, options["transposed"])
    if options["transposed"]:
        least = (left + right - span) // stride + 2
    elif options["padding_mode"] == "zeros":
        least = span + 1 - left - right
    else:
        least = max(span + 1 - left - right, left + 1, right + 1)
    return Problem(rng, inputs, outputs, max(frames, least), taps, **options)
