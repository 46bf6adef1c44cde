"""Audio as people hold it: frames first, integer PCM, and windows in scipy's spelling."""

import inspect
import warnings
from functools import partial

import numpy as np
import pytest
import scipy.signal
import signal_reference as reference

import planish
from planish import signal
from support import normal, relative_error

FEATURES = {
    "stft": partial(signal.stft, n_fft=400),
    "spectrogram": partial(signal.spectrogram, n_fft=400),
    "mel_spectrogram": partial(signal.mel_spectrogram, sr=16_000, n_fft=400, n_mels=40),
    "whisper_log_mel": signal.whisper_log_mel,
}


def test_time_is_the_last_axis_by_default():
    for name in set(signal.__all__) - {"mel_filters"}:
        assert inspect.signature(getattr(signal, name)).parameters["axis"].default == -1


@pytest.mark.parametrize("name", FEATURES)
@pytest.mark.parametrize("shape", [(16_412, 2), (900, 1), (4000, 16), (3, 900, 6)])
def test_frames_first_is_refused_until_the_axis_is_named(rng, name, shape):
    x, axis = normal(rng, shape), len(shape) - 2
    with pytest.raises(ValueError, match=rf"{name}: .* \(samples, channels\): pass axis={axis}"):
        FEATURES[name](x)
    assert np.array_equal(FEATURES[name](x, axis=axis), FEATURES[name](x.swapaxes(-1, -2).copy()))


@pytest.mark.parametrize(
    ("shape", "n_fft", "options"),
    [
        ((100, 2), 16, {}),
        ((20_000, 65), 400, {}),
        ((5000, 12), 16, {}),
        ((1000, 2), 16, {"axis": -1}),
        ((1000, 2), 16, {"axis": 1}),
    ],
)
def test_a_batch_of_short_clips_is_taken(rng, shape, n_fft, options):
    x = normal(rng, shape)
    exact = reference.stft(x[:50], n_fft, n_fft)
    assert relative_error(signal.stft(x, n_fft, n_fft, **options)[:50], exact) <= 1e-6


@pytest.mark.parametrize("name", ["convolve", "correlate"])
def test_a_filter_refuses_frames_first_until_the_axis_is_named(rng, name):
    ours, theirs = getattr(signal, name), getattr(scipy.signal, name)
    x, taps = normal(rng, (1000, 2)), normal(rng, 9, float)
    with pytest.raises(ValueError, match=rf"{name}: .* pass axis=0"):
        ours(x, taps)
    assert relative_error(ours(x, taps, axis=0), theirs(x.astype(float), taps[:, None])) <= 1e-6
    assert relative_error(ours(x, taps, axis=-1), theirs(x.astype(float), taps[None])) <= 1e-6


def test_pcm_and_a_list_of_taps_stay_on_the_device(rng, device):
    pcm, taps = rng.integers(-30_000, 30_000, 300, np.int16), [0.25, 0.5, 1]
    result = signal.convolve(planish.asarray(pcm, device), taps)
    assert (result.device, result.dtype) == (device, np.float32)
    assert relative_error(result, np.convolve(pcm, taps)) <= 1e-6


def test_a_stream_takes_short_chunks_of_many_clips(rng):
    x = normal(rng, (1000, 20))
    stream = signal.StftStream(16)
    pieces = [*map(stream, np.split(x, 10, -1)), stream.flush()]
    assert relative_error(np.concatenate(pieces, -1), reference.stft(x, 16)) <= 1e-6


@pytest.mark.parametrize(
    "call",
    [
        lambda: signal.stft(np.ones((2, 99)), 16, axis=2),
        lambda: signal.whisper_log_mel(np.ones(999), axis=-2),
        lambda: signal.istft(np.ones((9, 5), complex), axis=1),
        lambda: signal.StftStream(16, axis=1)(np.ones(99)),
    ],
)
def test_an_axis_out_of_range(call):
    with pytest.raises(np.exceptions.AxisError):
        call()


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", ">i2", "int32", "uint32"])
def test_whisper_scales_pcm_by_its_full_range(rng, device, dtype):
    limits = np.iinfo(dtype)
    half = (limits.max - limits.min + 1) // 2
    steps = np.round(rng.uniform(-0.5, 0.5, (1600, 2)) * half)
    pcm = (steps + (limits.min + half)).astype(dtype)
    exact = reference.whisper_log_mel(steps.T / half)
    for audio in (pcm, planish.asarray(pcm, device)):
        result = np.asarray(signal.whisper_log_mel(audio, axis=0, device=device))
        assert result.dtype == np.float32
        assert np.abs(result - exact).max() <= 1e-4
        assert np.array_equal(np.asarray(audio), steps + (limits.min + half))


@pytest.mark.parametrize("audio", [[0, 1] * 200, np.ones(400, bool)])
def test_whisper_refuses_integers_that_are_not_pcm(audio):
    with pytest.raises(TypeError, match="floats from -1 to 1, or PCM of up to 32 bits"):
        signal.whisper_log_mel(audio)


@pytest.mark.parametrize("dtype", ["int16", "uint8"])
def test_the_other_transforms_take_narrow_integers_as_float32(rng, device, dtype):
    pcm = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (2, 1000), dtype)
    exact = reference.stft(pcm, 400)
    mels = reference.mel_filters(16_000, 400, 40) @ abs(exact) ** 2
    for call, expected, result_dtype in [
        (FEATURES["stft"], exact, np.complex64),
        (FEATURES["spectrogram"], abs(exact) ** 2, np.float32),
        (FEATURES["mel_spectrogram"], mels, np.float32),
        (signal.StftStream(400), exact[..., :9], np.complex64),
    ]:
        result = call(planish.asarray(pcm, device))
        assert (result.device, result.dtype) == (device, result_dtype)
        assert relative_error(result, expected) <= 1e-6
    assert signal.stft(pcm, 400, device=device).dtype == np.complex64


@pytest.mark.parametrize(
    ("n_fft", "options", "message"),
    [
        (256, {"n_mels": 128}, r"\d+ of the 128 mel filters are empty at n_fft 256"),
        (1024, {"n_mels": 40, "fmax": 11_025}, "fmax is 11025, above .* 8000, and 2 of the 40"),
        (1024, {"n_mels": 40, "fmax": 8100}, "fmax is 8100, above the Nyquist frequency of 8000$"),
    ],
)
def test_empty_filters_give_a_warning_every_time(rng, device, n_fft, options, message):
    x = normal(rng, 3000)
    exact = reference.mel_filters(16_000, n_fft, **options)
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match=f"mel_filters: {message}"):
            assert relative_error(signal.mel_filters(16_000, n_fft, **options), exact) <= 1e-7
        with pytest.warns(RuntimeWarning, match=f"mel_spectrogram: {message}") as caught:
            mels = signal.mel_spectrogram(x, 16_000, n_fft, device=device, **options)
        assert caught[0].filename == __file__
        assert relative_error(mels, exact @ abs(reference.stft(x, n_fft)) ** 2) <= 1e-6


def test_the_usual_filters_give_no_warning():
    with warnings.catch_warnings(action="error"):
        assert signal.mel_filters(22_050, 2048).any(axis=1).all()
        assert signal.whisper_log_mel(np.ones(400), 128).shape == (128, 2)


def test_torchs_onesided_is_no_length():
    with pytest.raises(TypeError, match="length must be an integer, got True"):
        signal.istft(np.ones((201, 5), complex), 400, 160, 400, "hann", True, False, True)


@pytest.mark.parametrize("shape", [(201, 50, 2), (3, 201, 50, 2), (201, 201, 2)])
def test_real_and_imaginary_pairs_are_refused(shape):
    for call in (signal.istft, partial(signal.istft, n_fft=400), signal.IstftStream(400)):
        with pytest.raises(ValueError, match="real and imaginary pairs; make it complex"):
            call(np.ones(shape, np.float32))


def test_two_frames_of_magnitudes_are_not_pairs(rng):
    magnitudes = abs(normal(rng, (3, 9, 2)))
    assert relative_error(signal.istft(magnitudes, 16), reference.istft(magnitudes, 16)) <= 2e-6


@pytest.mark.parametrize("win_length", [None, 50])
@pytest.mark.parametrize(
    "window",
    [("kaiser", 4.0), ["tukey", 0.3], ("hann",), "blackmanharris", 4.0, np.hamming, np.ones],
)
def test_windows_as_scipy_and_librosa_take_them(rng, window, win_length):
    length = win_length or 64
    recipe = tuple(window) if isinstance(window, list) else window
    values = window(length) if callable(window) else scipy.signal.get_window(recipe, length)
    x = normal(rng, 1024)
    options = {"win_length": win_length, "window": window}
    spectrum = signal.stft(x, 64, **options)
    assert relative_error(spectrum, reference.stft(x, 64, window=values)) <= 1e-6
    assert relative_error(signal.istft(spectrum, **options), x) <= 2e-6
    assert relative_error(signal.StftStream(64, **options)(x), spectrum[:, :-2]) <= 1e-6
    assert relative_error(signal.IstftStream(64, **options)(spectrum), x[:-16]) <= 2e-6


@pytest.mark.parametrize(
    ("window", "message"),
    [
        (("kaisr", 4.0), r"stft: window must be .* got \('kaisr', 4.0\)"),
        (lambda length: np.ones(length - 1), "window has 63 values, but win_length is 64"),
    ],
)
def test_a_window_that_cannot_be_made(window, message):
    with pytest.raises(ValueError, match=message):
        signal.stft(np.ones(100), 64, window=window)


@pytest.mark.parametrize("length", [64, 41])
def test_a_window_as_a_list_or_on_the_device(rng, device, length):
    x, values = normal(rng, 500), rng.uniform(0.5, 1, length).astype(np.float16)
    resident = planish.asarray(np.repeat(values, 2), device)[1::2]
    for window in (values.tolist(), resident):
        spectrum = signal.stft(planish.asarray(x, device), 64, window=window)
        assert (spectrum.device, spectrum.dtype) == (device, np.complex64)
        assert relative_error(spectrum, reference.stft(x, 64, window=values)) <= 1e-6
        assert relative_error(signal.istft(spectrum, window=window, length=500), x) <= 2e-6
