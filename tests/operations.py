"""One call from each family of operations, for tests of what they all must withstand."""

import ml_dtypes
import numpy as np

import planish
from support import relative_error

CHANNELS = 8
WEIGHT = np.random.default_rng(0).standard_normal((CHANNELS, CHANNELS, 3)).astype(np.float32)
LAYER = planish.Conv1d(WEIGHT, padding=1)


def convolved(x):
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, 3, axis=-1)
    return np.einsum("oik,bifk->bof", WEIGHT, windows)


def group_normed(x):
    groups = x.astype(float).reshape(len(x), 2, -1)
    centred = groups - groups.mean(-1, keepdims=True)
    return (centred / np.sqrt(groups.var(-1, keepdims=True) + 1e-5)).reshape(x.shape)


def through_fp8(x):
    codes, scales = planish.quantize(x, "float8_e4m3fn", (32,))
    return planish.dequantize(codes, scales, (32,), "float32")


def through_stft(x):
    return planish.signal.istft(planish.signal.stft(x, 32, 16), 32, 16, length=x.shape[-1])


# Each name has a call, its reference, and the error allowed, for x of (batch, CHANNELS, frames).
OPERATIONS = {
    "fft": (planish.fft.rfft, lambda x: np.fft.rfft(x.astype(float)), 6e-7),
    "conv1d": (lambda x: planish.conv1d(x, WEIGHT, padding=1), convolved, 5e-6),
    "layer": (LAYER, convolved, 5e-6),
    "stft": (through_stft, np.asarray, 2e-6),
    "cast": (lambda x: planish.cast(x, "bfloat16"), lambda x: x.astype(ml_dtypes.bfloat16), 0),
    "quantize": (through_fp8, np.asarray, 0.04),
    "copy": (lambda x: planish.copy(x[..., ::-1]), lambda x: x[..., ::-1], 0),
    "math": (planish.math.exp, lambda x: np.exp(x.astype(float)), 1e-6),
    "activate": (lambda x: planish.activate(x, "tanh"), lambda x: np.tanh(x.astype(float)), 1e-6),
    "norm": (lambda x: planish.group_norm(x, 2), group_normed, 1e-6),
}


def signal(batch, frames, seed=0):
    return np.random.default_rng(seed).standard_normal((batch, CHANNELS, frames), np.float32)


def check(name, x, device="cpu"):
    call, reference, tolerance = OPERATIONS[name]
    error = relative_error(call(planish.asarray(x, device)), reference(x))
    assert error <= tolerance, (name, error)


def check_all(x, device="cpu", first=0):
    names = list(OPERATIONS)
    for name in names[first:] + names[:first]:
        check(name, x, device)
