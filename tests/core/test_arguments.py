"""Arguments of the wrong kind, which every function refuses alike."""

import numpy as np
import pytest

import planish
from planish import fft, math, signal

X = np.ones((2, 64), np.float32)
WEIGHT = np.ones((2, 2, 3), np.float32)

FLAGS = {
    "inverse": lambda flag: fft.fft_split(X, np.float32([range(64)] * 2), inverse=flag)[1],
    "real": lambda flag: fft.next_fast_len(77, flag),
    "saturate": lambda flag: planish.cast(1e3 * X, "float8_e4m3fn", saturate=flag).view(np.uint8),
    "center": lambda flag: signal.stft(X, 16, center=flag),
    "htk": lambda flag: signal.mel_filters(8000, 64, 4, htk=flag),
}


@pytest.mark.parametrize("name", FLAGS)
def test_a_flag_is_a_bool(name):
    call = FLAGS[name]
    assert not np.array_equal(call(False), call(True))
    for flag in (np.True_, np.False_, 1, 0):
        assert np.array_equal(call(flag), call(bool(flag)))
    for other in ("False", b"0", None, 2, -1, 0.5, [False], np.zeros(2)):
        with pytest.raises(TypeError, match=f"{name} must be True or False"):
            call(other)


NUMBERS = {
    "n": lambda value: fft.fft(X, value),
    "axis": lambda value: fft.rfft(X, axis=value),
    "s": lambda value: fft.fftn(X, (4, value), (0, 1)),
    "axes": lambda value: fft.fftshift(X, value),
    "target": fft.next_fast_len,
    "stride": lambda value: planish.conv1d(X, WEIGHT, stride=value),
    "padding": lambda value: planish.Conv1d(WEIGHT, padding=(0, value)),
    "block": lambda value: planish.quantize(X, "float8_e4m3fn", value),
    "shape": lambda value: planish.frombuffer(b"0000", "uint8", value),
    "step": lambda value: planish.asarray(X).window(1, 4, value),
    "hop_length": lambda value: signal.stft(X, 16, value),
    "length": lambda value: signal.istft(np.ones((9, 5), np.complex64), 16, length=value),
    "power": lambda value: signal.spectrogram(X, 16, power=value),
}


@pytest.mark.parametrize("name", NUMBERS)
def test_a_number_is_no_bool_or_string(name):
    NUMBERS[name](np.int16(1))
    for other in (True, np.True_, "1", np.complex64(1), np.ma.array(1, mask=True)):
        with pytest.raises(TypeError, match=f": {name} "):
            NUMBERS[name](other)


ARRAYS = {
    "asarray": planish.asarray,
    "frombuffer": lambda x: planish.frombuffer(x, "float32", 4),
    "cast": lambda x: planish.cast(x, "float16"),
    "copy": planish.copy,
    "out": lambda x: planish.copy(X, out=x),
    "setitem": lambda x: planish.asarray(X.copy()).__setitem__(..., x),
    "exp": math.exp,
    "second operand": lambda x: math.add(X, x),
    "rfft": fft.rfft,
    "imaginary plane": lambda x: fft.fft_split(X, x),
    "list of rows": lambda x: fft.fft2([[x[0], x[1]]]),
    "quantize": lambda x: planish.quantize(x, "float8_e4m3fn", 32),
    "weight": lambda x: planish.Conv1d(x[None]),
    "bias": lambda x: planish.conv1d(X, WEIGHT, x[:, 0]),
    "alpha": lambda x: planish.conv1d(X, WEIGHT, pre=planish.Activation("snake", x[:, 0])),
    "chunk": lambda x: planish.Conv1d(WEIGHT).stream()(x),
    "window": lambda x: signal.stft(X, 64, window=x[0]),
    "taps": lambda x: signal.convolve(X, x[0]),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_a_mask_is_never_dropped(name):
    x = np.ma.array(X.copy(), mask=False)
    ARRAYS[name](x)
    x[0, 0] = np.ma.masked
    with pytest.raises(TypeError, match=r"has masked values.*filled\(\)"):
        ARRAYS[name](x)


def test_a_flag_that_may_be_none_is_otherwise_a_bool():
    array = planish.asarray(X)
    with pytest.raises(TypeError, match="copy must be True or False"):
        array.__dlpack__(copy="False")
    with pytest.raises(BufferError, match="copy is False"):
        array.to("sim").__dlpack__(dl_device=(1, 0), copy=np.False_)


def test_a_mask_behind_another_object_is_seen():
    class Variable:
        def __array__(self, dtype=None, copy=None):
            return np.ma.array([1.0, 9.97e36], mask=[False, True])

    for x in (Variable(), [1.0, np.ma.masked]):
        with pytest.raises(TypeError, match="x has masked values"):
            math.exp(x)
