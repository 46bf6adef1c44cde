"""Power and mel spectrograms, and Whisper's features."""

import numpy as np
import pytest
import signal_reference as reference

import planish
from planish import signal
from support import normal, relative_error


@pytest.mark.parametrize("power", [2, 1, 0.3])
@pytest.mark.parametrize("n_fft", [20, 401, 512, 40000])
def test_spectrogram(rng, device, n_fft, power):
    x = normal(rng, (2, 5 * n_fft))
    result = signal.spectrogram(x, n_fft, power=power, device=device)
    assert result.dtype == np.float32
    assert relative_error(result, abs(reference.stft(x, n_fft)) ** power) <= 1e-6


@pytest.mark.parametrize("power", [1, 0.3, 1.25])
def test_only_the_result_need_be_in_range(rng, device, power):
    """The squares of these bins underflow or overflow."""
    cases = [(np.float32, [1e-25, 1e-19, 1, 1e18, 1e20, 1e28], 1e-6)]
    if device == "cpu":
        cases.append((np.float64, [1e-200, 1e-150, 1, 1e153, 1e200], 1e-13))
    for dtype, levels, bound in cases:
        x = (normal(rng, (len(levels), 1000), float) * np.c_[levels]).astype(dtype)
        exact = abs(reference.stft(x, 400)) ** power
        powers = signal.spectrogram(x, 400, power=power, device=device)
        mels = signal.mel_spectrogram(x, 16_000, 400, n_mels=40, power=power, device=device)
        for clip, level in enumerate(np.power(levels, power)):
            assert relative_error(powers[clip] / level, exact[clip] / level) <= bound
            exact_mels = reference.mel_filters(16_000, 400, 40) @ exact[clip]
            assert relative_error(mels[clip] / level, exact_mels / level) <= bound


@pytest.mark.filterwarnings("ignore:.*Nyquist")
@pytest.mark.parametrize(
    "options", [{}, {"htk": True, "norm": None}, {"fmin": 55, "fmax": 7600}, {"fmax": 20000}]
)
def test_mel_filters(options):
    exact = reference.mel_filters(22050, 1023, 80, **options)
    assert signal.mel_filters(22050, 1023, 80, **options).dtype == np.float32
    assert (
        relative_error(signal.mel_filters(22050, 1023, 80, dtype=float, **options), exact) <= 1e-13
    )


@pytest.mark.filterwarnings("ignore:.*filters are empty")
@pytest.mark.parametrize(
    ("n_fft", "passes"), [(20, 1), (400, 1), (480, 1), (401, 1), (2048, 1), (2062, 1), (60000, 3)]
)
@pytest.mark.parametrize(("log", "scale"), [(None, None), (True, 1), ("db", 10 / np.log(10))])
def test_mel_spectrogram(rng, device, n_fft, passes, log, scale):
    x = normal(rng, (3, 5 * n_fft))
    with planish.trace() as calls:
        result = signal.mel_spectrogram(
            x, 22050, n_fft, n_mels=40, power=1, log=log, floor=1e-3, device=device
        )
    exact = reference.mel_filters(22050, n_fft, 40) @ abs(reference.stft(x, n_fft))
    if log:
        assert np.abs(result - scale * np.log(np.maximum(exact, 1e-3))).max() <= 1e-4
    else:
        assert relative_error(result, exact) <= 1e-6
    if device in ("sim", "cuda"):
        assert len(calls[0].dispatches) == passes


def test_mels_in_float64_into_a_transposed_out(rng):
    x = normal(rng, 8000, np.float64)
    exact = reference.mel_filters(16000, 400, 64) @ abs(reference.stft(x, 400)) ** 2
    out = np.empty(exact.shape[::-1]).T
    assert relative_error(signal.mel_spectrogram(x, 16000, 400, n_mels=64, out=out), exact) <= 1e-13


@pytest.mark.parametrize("samples", [160, 190, 16_001])
@pytest.mark.parametrize("n_mels", [80, 128])
def test_whisper_takes_its_floor_from_each_clip(rng, device, samples, n_mels):
    audio = normal(rng, (3, samples)) * np.float32([[1], [1e-3], [0]])
    audio[0, samples // 2 :] = 0
    result = signal.whisper_log_mel(audio, n_mels, device=device)
    assert np.abs(result - reference.whisper_log_mel(audio, n_mels)).max() <= 1e-4


def test_whisper_ignores_the_frame_that_it_drops(rng, device):
    audio = normal(rng, 1750) * np.float32(1e-3)
    audio[1700:] = 1e4
    exact = reference.whisper_log_mel(audio)
    assert np.abs(signal.whisper_log_mel(audio, device=device) - exact).max() <= 1e-4
    assert signal.whisper_log_mel(audio[:159], device=device).shape == (80, 0)


def test_a_nan_stays_in_its_clip(rng, device):
    audio = normal(rng, (2, 4000))
    audio[0, 7] = np.nan
    result = signal.whisper_log_mel(audio, device=device)
    assert np.isnan(result[0]).all()
    assert np.abs(result[1] - reference.whisper_log_mel(audio[1])).max() <= 1e-4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sr": 0}, "sr must be a positive number, got 0"),
        ({"n_mels": 0}, "n_mels must be .* got 0"),
        ({"fmin": 9000}, "fmin must be from 0 to under fmax, got 9000 and 8000"),
        ({"norm": 1}, "norm must be 'slaney' or None, got 1"),
        ({"power": -1}, "power must be a positive number, got -1"),
        ({"log": "log2"}, "log must be one of .* 'log2'"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=f"mel_spectrogram: {message}"):
        signal.mel_spectrogram(np.ones(500), **{"sr": 16000, "n_fft": 400} | options)
