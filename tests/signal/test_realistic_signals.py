"""Short-time transforms of real-looking data. Each frame of each clip is held to its own bound."""

import numpy as np
import pytest
import signal_reference as reference
from numpy.lib.stride_tricks import sliding_window_view

import realistic
from planish import signal

CLIPS = 6
MELS = 12

# Even, odd, prime, and with a large prime factor. Alone, the last is too long for the lanes.
FRAMINGS = [(16, 4), (63, 20), (400, 160), (127, 50), (422, 100), (2048, 512), (16_384, 8000)]

# Sums of subnormals are rounded to a fixed step, and a GPU may flush them.
TINY = np.finfo(np.float32).tiny

framings = pytest.mark.parametrize(("n_fft", "hop"), FRAMINGS)
pytestmark = pytest.mark.filterwarnings("ignore:.*filters are empty")


def clips_for(rng, device, n_fft, hop):
    frames = 21 if n_fft < 1000 or (device == "cpu" and n_fft < 10_000) else 3
    return realistic.lines(rng, CLIPS, n_fft + frames * hop + 3)


def check_frames(actual, exact, bound, slack, wanted=True):
    """For arrays of (clips, bins, frames). `slack` is an absolute error that any bin may have."""
    actual, exact = (np.moveaxis(array, 1, 0) for array in (actual, exact))
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.linalg.norm(actual - exact, axis=0)
        allowed = bound * np.linalg.norm(exact, axis=0) + slack * len(exact) ** 0.5
    assert (errors <= allowed)[wanted].all()


def features(n_fft, hop, device):
    """Pairs of a function of (x, axis) and of the exact spectrum."""
    options = {"n_fft": n_fft, "hop_length": hop, "device": device}
    filters = reference.mel_filters(16_000, n_fft, MELS, norm=None)
    mel = {"sr": 16_000, "n_mels": MELS, "norm": None, "power": 1}
    return [
        (lambda x, axis: signal.stft(x, axis=axis, **options), lambda z: z),
        (lambda x, axis: signal.spectrogram(x, axis=axis, power=1, **options), abs),
        (lambda x, axis: signal.spectrogram(x, axis=axis, **options), lambda z: abs(z) ** 2),
        (
            lambda x, axis: signal.mel_spectrogram(x, axis=axis, **mel, **options),
            lambda z: filters @ abs(z),
        ),
    ]


def as_clips(result):
    return result.reshape(CLIPS, *result.shape[-2:])


@framings
def test_each_frame_is_as_accurate_as_if_alone(rng, device, n_fft, hop):
    clips = clips_for(rng, device, n_fft, hop)
    spectrum = reference.stft(clips, n_fft, hop)
    *direct, (mels, exact_mels) = features(n_fft, hop, device)
    for call, exact in direct:
        check_frames(call(clips, -1), exact(spectrum), 1e-6, n_fft * TINY)
    # A filter may miss the loud bins of its frame, but not their rounding errors.
    errors = np.linalg.norm(mels(clips, -1) - exact_mels(spectrum), axis=1)
    assert (errors <= n_fft**0.5 * (1e-6 * np.linalg.norm(spectrum, axis=1) + n_fft * TINY)).all()


def test_any_layout_and_axis(rng, device):
    clips = clips_for(rng, device, 64, 20)
    spectrum = reference.stft(clips, 64, 20)
    for x, axis, restore in realistic.arrangements(clips):
        for call, exact in features(64, 20, device):
            check_frames(as_clips(call(x, axis)), exact(spectrum), 5e-5, 64 * TINY)
        found = signal.stft(x, 64, 20, axis=axis, device=device)
        check_frames(as_clips(found), spectrum, 1e-6, 64 * TINY)

        options = {"length": clips.shape[1], "axis": axis, "device": device}
        for out in (None, np.empty_like(x)):
            rebuilt = signal.istft(found, 64, 20, out=out, **options)
            assert rebuilt.shape == x.shape
            assert realistic.line_errors(restore(rebuilt), clips).max() <= 2e-6


@framings
def test_a_bad_value_stays_in_the_frames_that_hold_it(rng, device, n_fft, hop):
    clips = clips_for(rng, device, n_fft, hop)
    spoiled, is_bad = clips.copy(), np.zeros(clips.shape, bool)
    for clip, value in zip((0, 2, 3), (np.nan, -np.inf, realistic.FILL_VALUE), strict=True):
        spoiled[clip], places = realistic.spoiled(rng, clips[clip], [value])
        is_bad[clip, places] = True
    padded = np.pad(is_bad, [(0, 0), (n_fft // 2,) * 2], "reflect")
    is_clean = ~sliding_window_view(padded, n_fft, -1)[:, ::hop].any(-1)
    for call, _ in features(n_fft, hop, device):
        before, after = (call(x, -1).swapaxes(1, 2) for x in (clips, spoiled))
        assert realistic.same_bits(after[is_clean], before[is_clean])
        assert not np.isfinite(after[0, ~is_clean[0]]).all(axis=-1).any()


@framings
def test_istft_keeps_clips_and_frames_apart(rng, device, n_fft, hop):
    clips = clips_for(rng, device, n_fft, hop)
    spectrum = reference.stft(clips, n_fft, hop, window="hamming").astype(np.complex64)
    options = {"n_fft": n_fft, "hop_length": hop, "window": "hamming"}
    rebuilt = signal.istft(spectrum, device=device, **options)
    exact = reference.istft(spectrum, **options)
    assert realistic.line_errors(rebuilt, exact).max() <= 2e-6

    # A sample's error follows the level of the frames that hold it.
    nearby = np.pad(abs(exact), [(0, 0), (n_fft, n_fft)])
    for sample in range(0, exact.shape[1], hop):
        errors = abs(rebuilt - exact)[:, sample : sample + hop].max(axis=1)
        level = np.maximum(nearby[:, sample:][:, : 2 * n_fft + hop].max(axis=1), n_fft * TINY * 1e5)
        assert (errors <= 1e-5 * level).all() or sample + hop + n_fft > exact.shape[1]

    is_clean = np.ones(rebuilt.shape, bool)
    for clip, value in zip((0, 2, 3), (np.nan, np.inf, realistic.FILL_VALUE), strict=True):
        frame = int(rng.integers(spectrum.shape[2]))
        spectrum[clip, 3, frame] = value
        start = frame * hop - n_fft // 2
        is_clean[clip, max(start, 0) : start + n_fft] = False
    spoiled = signal.istft(spectrum, device=device, **options)
    assert realistic.same_bits(spoiled[is_clean], rebuilt[is_clean])


def test_whisper_holds_each_clip_to_its_own_level(rng, device):
    clips = realistic.lines(rng, CLIPS, 2000)
    exact = reference.whisper_log_mel(clips)
    # Eight decades under the peak, float32's rounding of a frame is a thousandth of a bin.
    for x, axis, _ in realistic.arrangements(clips):
        found = as_clips(signal.whisper_log_mel(x, axis=axis, device=device))
        assert np.abs(found - exact).max() <= 2e-2
        assert np.abs(found - exact)[exact > exact.max((1, 2), keepdims=True) - 0.25].max() <= 1e-4

    before = signal.whisper_log_mel(clips, device=device)
    clips[1], _ = realistic.spoiled(rng, clips[1])
    after = signal.whisper_log_mel(clips, device=device)
    assert realistic.same_bits(np.delete(after, 1, 0), np.delete(before, 1, 0))


@pytest.mark.parametrize(("n_fft", "hop"), FRAMINGS[:3])
def test_streams_along_any_axis(rng, device, n_fft, hop):
    clips = clips_for(rng, device, n_fft, hop)
    clips[2], _ = realistic.spoiled(rng, clips[2])
    others = np.arange(CLIPS) != 2
    spectrum = reference.stft(clips[others], n_fft, hop)
    layouts = list(realistic.arrangements(clips))
    for x, axis, restore in layouts if device == "cpu" else layouts[::5]:
        options = {"axis": axis, "device": device}
        forward = signal.StftStream(n_fft, hop, **options)
        backward = signal.IstftStream(n_fft, hop, **options)
        chunks = np.split(x, np.sort(rng.integers(clips.shape[1], size=4)), axis)
        frames = [*map(forward, chunks), forward.flush()]
        check_frames(as_clips(np.concatenate(frames, -1))[others], spectrum, 1e-6, n_fft * TINY)
        rebuilt = np.concatenate([*map(backward, frames), backward.flush(clips.shape[1])], axis)
        assert realistic.line_errors(restore(rebuilt)[others], clips[others]).max() <= 2e-6
