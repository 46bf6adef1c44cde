"""kaldi_fbank, against kaldi-native-fbank."""

import numpy as np
import pytest
from chunks import streamed

import planish
import realistic
from planish import signal

knf = pytest.importorskip("kaldi_native_fbank")

THEIR_NAMES = {
    "sr": "samp_freq",
    "n_mels": "num_bins",
    "frame_length": "frame_length_ms",
    "frame_shift": "frame_shift_ms",
    "preemphasis_coefficient": "preemph_coeff",
}


def reference(x, **given):
    options = knf.FbankOptions()
    for name, value in {"dither": 0, "n_mels": 80, **given}.items():
        theirs = THEIR_NAMES.get(name, name)
        parts = (options, options.frame_opts, options.mel_opts)
        setattr(next(part for part in parts if hasattr(part, theirs)), theirs, value)
    bank = knf.OnlineFbank(options)
    bank.accept_waveform(options.frame_opts.samp_freq, x.tolist())
    bank.input_finished()
    return np.array([bank.get_frame(frame) for frame in range(bank.num_frames_ready)])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"snip_edges": False, "high_freq": -400},
        {"window_type": "hamming", "use_energy": True},
        {"window_type": "blackman", "use_energy": True, "raw_energy": False, "htk_compat": True},
        {"window_type": "rectangular", "remove_dc_offset": False, "preemphasis_coefficient": 0},
        {"window_type": "sine", "use_power": False, "use_log_fbank": False},
        {"window_type": "hanning", "round_to_power_of_two": False, "n_mels": 23},
        {
            "sr": 44_100,
            "frame_length": 20,
            "frame_shift": 30,
            "use_energy": True,
            "energy_floor": 1e9,
        },
        {"sr": 8000, "n_mels": 40, "low_freq": 100, "high_freq": 3000},
    ],
    ids=str,
)
def test_options_mean_what_they_mean_to_kaldi(rng, device, options):
    length = 12_345 if device == "cpu" else 3000
    pcm = np.stack([8000 * realistic.speech(rng, length) + 99, np.zeros(length)]).astype(np.int16)
    exact = np.stack([reference(clip, **options) for clip in pcm])
    y = signal.kaldi_fbank(pcm.T, axis=0, device=device, **options)
    assert y.shape == exact.shape
    assert np.allclose(y, exact, atol=3e-3, rtol=3e-4)
    assert np.allclose(
        signal.kaldi_fbank(pcm.astype(float), **options), exact, atol=3e-3, rtol=3e-4
    )


def test_short_clips(rng, device):
    x = rng.standard_normal((3, 130), np.float32)
    assert signal.kaldi_fbank(x, device=device).shape == (3, 0, 80)
    exact = [reference(clip, snip_edges=False) for clip in x]
    assert np.allclose(signal.kaldi_fbank(x, snip_edges=False, device=device), exact, atol=3e-3)


@pytest.mark.parametrize("snips", [True, False])
def test_it_streams_when_compiled(rng, snips):
    x = rng.standard_normal(5000, np.float32)
    fast = planish.compile(lambda a: signal.kaldi_fbank(a, snip_edges=snips))
    assert np.allclose(
        streamed(rng, fast.stream(), x, 0), reference(x, snip_edges=snips), atol=3e-3
    )


@pytest.mark.parametrize("name", ["dither", "frame_length", "low_freq", "preemphasis_coefficient"])
def test_bad_arguments_are_named(name):
    with pytest.raises(ValueError, match=name):
        signal.kaldi_fbank(np.ones(999), **{name: -1})
