"""planish.librosa, against librosa."""

import numpy as np
import pytest

import planish.librosa as ours
import realistic

librosa = pytest.importorskip("librosa")
pytestmark = pytest.mark.slow  # librosa compiles its kernels at their first use

FRAMINGS = [
    {},
    {"n_fft": 512, "win_length": 400},
    {"n_fft": 255, "hop_length": 60, "window": "hamming", "center": False},
]


@pytest.fixture(params=["float32", "float64"])
def y(rng, request):
    return np.stack([realistic.speech(rng, 9000), 1e-3 * realistic.speech(rng, 9000)]).astype(
        request.param
    )


def assert_same(mine, theirs, bound=1e-5):
    assert (mine.shape, mine.dtype) == (theirs.shape, theirs.dtype)
    assert realistic.line_errors(mine.reshape(2, -1), theirs.reshape(2, -1)).max() < bound


@pytest.mark.parametrize("framing", FRAMINGS, ids=str)
def test_stft_and_its_inverse(y, framing):
    spectrum = librosa.stft(y, **framing)
    assert_same(ours.stft(y, **framing), spectrum)
    out = np.empty((*spectrum.shape[:2], 999), spectrum.dtype)
    assert_same(ours.stft(y, **framing, out=out), spectrum)
    for length in (None, 5000, 9000):
        assert_same(
            ours.istft(spectrum, **framing, length=length),
            librosa.istft(spectrum, **framing, length=length),
        )


@pytest.mark.parametrize("framing", FRAMINGS[:2], ids=str)
def test_mels_and_cepstra(y, framing):
    mels = librosa.feature.melspectrogram(y=y, **framing)
    assert_same(ours.melspectrogram(y=y, **framing), mels)
    powers = abs(librosa.stft(y, **framing)) ** 2
    assert_same(ours.melspectrogram(S=powers), librosa.feature.melspectrogram(S=powers))
    for options in ({}, {"ref": np.max, "top_db": None}):
        assert_same(ours.power_to_db(mels, **options), librosa.power_to_db(mels, **options))
    for options in (framing, {"lifter": 22, "n_mfcc": 13, "n_mels": 40, "htk": True}):
        assert_same(ours.mfcc(y=y, **options), librosa.feature.mfcc(y=y, **options))


def test_resample_agrees_under_the_cutoff(y):
    low = librosa.resample(y * np.hanning(9000).astype(y.dtype), orig_sr=1, target_sr=4)
    rates = {"orig_sr": 44_100, "target_sr": 16_000, "scale": True}
    assert_same(ours.resample(low, **rates), librosa.resample(low, **rates))


def test_what_is_not_supported_is_refused(y):
    with pytest.raises(ValueError, match="res_type"):
        ours.resample(y, orig_sr=2, target_sr=1, res_type="linear")
    with pytest.raises(ValueError, match="pad_mode"):
        ours.stft(y, pad_mode="linear_ramp")
    with pytest.raises(ValueError, match="dct_type"):
        ours.mfcc(y=y, dct_type=3)
    with pytest.raises(TypeError, match="float"):
        ours.stft(y.astype(np.int16))
