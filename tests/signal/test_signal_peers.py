"""planish.signal beside the libraries whose meanings it follows. These need the `peers` group."""

import os
from pathlib import Path

import numpy as np
import pytest

from planish import signal
from support import normal, relative_error

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("pad_mode", ["reflect", "constant", "replicate", "circular"])
@pytest.mark.parametrize(("n_fft", "hop", "win_length"), [(400, 160, 400), (511, 100, 300)])
def test_stft_and_istft_follow_torch(rng, device, n_fft, hop, win_length, pad_mode):
    torch = pytest.importorskip("torch")
    x = normal(rng, (2, 5000))
    framing = (n_fft, hop, win_length, torch.hann_window(win_length, dtype=torch.float64))
    theirs = torch.stft(
        torch.from_numpy(x).double(), *framing, True, pad_mode, True, return_complex=True
    )
    ours = signal.stft(x, n_fft, hop, win_length, "hann", True, pad_mode, True, device=device)
    assert relative_error(ours, theirs.numpy()) <= 1e-6

    spectrum = normal(rng, ours.shape, np.complex64)
    for length in (None, 4900):
        theirs = torch.istft(
            torch.from_numpy(spectrum).cdouble(), *framing, True, True, length=length
        )
        ours = signal.istft(spectrum, *framing, True, True, length, device=device)
        assert relative_error(ours, theirs.numpy()) <= 2e-6


@pytest.mark.parametrize("options", [{}, {"htk": True, "norm": None, "fmin": 30, "fmax": 8000}])
def test_mels_follow_librosa(rng, device, options):
    librosa = pytest.importorskip("librosa")
    options = {"sr": 22050, "n_fft": 2048, **options}
    assert relative_error(signal.mel_filters(**options), librosa.filters.mel(**options)) <= 1e-7
    x = normal(rng, 20_000)
    theirs = librosa.feature.melspectrogram(y=x.astype(float), pad_mode="reflect", **options)
    assert relative_error(signal.mel_spectrogram(x, device=device, **options), theirs) <= 1e-6


def test_whisper_on_speech_follows_transformers(device):
    torch, transformers = map(pytest.importorskip, ("torch", "transformers"))
    if "PLANISH_SPEECH" not in os.environ:
        pytest.skip("set PLANISH_SPEECH to a recording; this test downloads openai/whisper-tiny")
    import whisper_stem

    audio, rate = whisper_stem.load(Path(os.environ["PLANISH_SPEECH"]))
    audio = whisper_stem.resample_poly(audio, 16_000, rate)[:480_000]
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(whisper_stem.MODEL)
    features = extractor(audio, sampling_rate=16_000, return_tensors="pt").input_features
    ours = signal.whisper_log_mel(np.pad(audio, (0, 480_000 - audio.size)), device=device)
    assert np.abs(ours - features[0].numpy()).max() <= 1e-4

    encoder = transformers.WhisperModel.from_pretrained(whisper_stem.MODEL).encoder
    with torch.no_grad():
        states = encoder(features, output_hidden_states=True).hidden_states[0][0]
    assert relative_error(whisper_stem.Stem(device)(audio), states.numpy()) <= 1e-5
