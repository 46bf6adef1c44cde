"""Filter banks, top_db, mfcc, MelStream and lengths, against float64."""

import pickle
from functools import partial

import numpy as np
import pytest
import scipy.fft
import signal_reference
from chunks import streamed

import planish
import realistic
from planish import signal

FRAMING = {"sr": 16_000, "n_fft": 256, "hop_length": 100}


@pytest.fixture
def clips(rng):
    return np.stack([level * realistic.speech(rng, 2000) for level in (1, 1e-2, 300)]).astype("f4")


def powers(x):
    return abs(signal_reference.stft(x.astype(float), 256, 100)) ** 2


def decibels(x, top_db):
    levels = 10 * np.log10(
        np.maximum(signal_reference.mel_filters(16_000, 256, 24) @ powers(x), 1e-10)
    )
    return np.maximum(levels, levels.max((1, 2), keepdims=True) - top_db)


def test_the_callers_own_filters(rng, device, clips):
    filters = rng.random((5, 129)) * (rng.random((5, 129)) < 0.3)
    filters[2] = 0
    for _ in range(2):
        y = signal.mel_spectrogram(clips, **FRAMING, filters=filters, device=device)
        assert realistic.line_errors(y, filters @ powers(clips)).max() < 1e-5
        filters[0, 3] += 1
    none = signal.mel_spectrogram(clips, **FRAMING, filters=0 * filters, device=device)
    assert not none.any()


def test_top_db_counts_from_each_clips_peak(device, clips):
    out = np.empty((3, 21, 24), np.float32).swapaxes(1, 2)
    signal.mel_spectrogram(clips, **FRAMING, n_mels=24, log="db", top_db=30, out=out, device=device)
    assert np.allclose(out, decibels(clips, 30), atol=1e-3)


@pytest.mark.parametrize("lifter", [0, 22])
def test_mfcc_is_the_dct_of_the_levels(device, clips, lifter):
    exact = scipy.fft.dct(decibels(clips, 80), axis=1, norm="ortho")[:, :13]
    exact *= 1 + lifter / 2 * np.sin(np.pi * np.arange(1, 14)[:, None] / 22)
    y = signal.mfcc(clips, **FRAMING, n_mels=24, n_mfcc=13, lifter=lifter, device=device)
    assert realistic.line_errors(y.swapaxes(1, 2), exact.swapaxes(1, 2)).max() < 1e-4


def test_a_mel_stream_equals_one_call(rng, device, clips):
    filters = signal.mel_filters(16_000, 256, 24)
    stream = signal.MelStream(**FRAMING, filters=filters, log="db", device=device)
    filters[:] = 0
    assert np.allclose(streamed(rng, stream, clips), decibels(clips, np.inf), atol=1e-2)


FEATURES = {
    "stft": partial(signal.stft, n_fft=256),
    "spectrogram": partial(signal.spectrogram, n_fft=64, pad_mode="circular"),
    "mel": partial(signal.mel_spectrogram, **FRAMING, n_mels=24, log="db", top_db=40),
    "mfcc": partial(signal.mfcc, **FRAMING, n_mels=24),
    "whisper": signal.whisper_log_mel,
    "kaldi": lambda x, **rest: signal.kaldi_fbank(x, snip_edges=False, **rest).swapaxes(-1, -2),
}


@pytest.mark.parametrize("name", FEATURES)
def test_a_ragged_clip_is_as_if_alone(rng, device, name):
    lengths = [1500, 0, 90, 777]
    x = rng.standard_normal((4, 2, 1500), np.float32)
    for clip, length in zip(x, lengths, strict=True):
        clip[:, length:] = np.nan
    y = FEATURES[name](x, lengths=lengths, device=device)
    for clip, length, features in zip(x, lengths, y, strict=True):
        alone = FEATURES[name](clip[:, :length], device=device) if length else features[..., :0]
        assert np.allclose(features[..., : alone.shape[-1]], alone, rtol=1e-5, atol=1e-4)
        assert not features[..., alone.shape[-1] :].any()


def test_features_compile_and_pickle(clips):
    filters, lengths = signal.mel_filters(16_000, 256, 24), np.array([2000, 500, 900])
    function = partial(signal.mfcc, **FRAMING, filters=filters, lifter=3)
    fast = planish.compile(lambda x, n: (function(x, lengths=n), signal.kaldi_fbank(x, lengths=n)))
    fast(clips, lengths)
    cepstra, banks = pickle.loads(pickle.dumps(fast))(clips, lengths[::-1])
    assert np.allclose(cepstra, function(clips, lengths=lengths[::-1]))
    assert np.allclose(banks, signal.kaldi_fbank(clips, lengths=lengths[::-1]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lengths": [1, 2]}, "shape of the batch"),
        ({"lengths": [1, 2, 2001]}, "from 0 to 2000, got 2001"),
        ({"lengths": [1.0, 0.5, 0.2]}, "must be integers"),
        ({"filters": np.ones((24, 128))}, r"shape \(mels, 129\)"),
        ({"filters": np.ones((24, 129)), "htk": True}, "takes the place"),
        ({"log": "ln"}, "top_db"),
        ({"n_mfcc": 25}, "n_mfcc must be"),
    ],
)
def test_bad_arguments_are_named(clips, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        signal.mfcc(clips, **FRAMING, n_mels=24, **options)
