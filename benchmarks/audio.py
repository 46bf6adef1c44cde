"""Two programs of the audio front end.

`python -m benchmarks.audio folder` times examples/whisper_folder.py, decoding aside, on recordings
of several rates, lengths and channel counts, beside soxr with librosa and with transformers.
`python -m benchmarks.audio reverb` times each block of a stream with a long response.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import planish
from examples.whisper_folder import RATE, features_of, mono_of
from planish._bench import harness, peers

MELS = 80
RATES = [8000, 16_000, 22_050, 24_000, 32_000, 44_100, 44_100, 48_000, 48_000, 96_000]
BLOCK = 128
REVERB_RATE = 48_000

Recording = tuple[np.ndarray, int]


def recording(rng: np.random.Generator, rate: int) -> Recording:
    """Noise in syllables, under 3 kHz, where the resamplers' filters agree."""
    frames, channels = int(rate * rng.uniform(3, 30)), int(rng.integers(1, 3))
    noise = rng.standard_normal((channels, frames), np.float32)
    times = np.arange(-200, 201)
    muffled = planish.signal.convolve(
        noise, np.sinc(times * 5000 / rate) * np.kaiser(len(times), 10) / 100, "same"
    )
    syllables = np.sin(np.arange(frames) * (4 * np.pi / rate)) ** 2 + 0.01
    return np.ascontiguousarray((np.asarray(muffled) * syllables).T, np.float32), rate


def librosa_features(librosa: Any, filters: np.ndarray, audio: np.ndarray) -> np.ndarray:
    spectrum = librosa.stft(audio, n_fft=400, hop_length=160, pad_mode="reflect")[:, :-1]
    levels = np.log10(np.maximum(filters @ abs(spectrum) ** 2, 1e-10))
    return np.asarray((np.maximum(levels, levels.max() - 8) + 4) / 4)


def feature_makers() -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    found: dict[str, Callable[[np.ndarray], np.ndarray]] = {}
    if librosa := peers.installed("librosa"):
        filters = librosa.filters.mel(sr=RATE, n_fft=400, n_mels=MELS)
        found["librosa"] = partial(librosa_features, librosa, filters)
    if transformers := peers.installed("transformers"):
        extract = partial(transformers.WhisperFeatureExtractor(MELS), sampling_rate=RATE)
        found["transformers"] = lambda audio: extract(audio, padding=False).input_features[0]
    return found


def folder(setting: harness.Setting, rng: np.random.Generator) -> None:
    """Peers mix the channels as the example does, and do not pad to 30 s."""
    recordings = [recording(rng, rate) for rate in RATES]
    soxr = peers.installed("soxr")

    def ours() -> list[np.ndarray]:
        return [features_of(samples, rate, MELS) for samples, rate in recordings]

    def theirs(make: Callable[[np.ndarray], np.ndarray]) -> list[np.ndarray]:
        monos = ((mono_of(samples), rate) for samples, rate in recordings)
        return [
            make(x if rate == RATE else soxr.resample(x, rate, RATE, "HQ")) for x, rate in monos
        ]

    expected = ours()

    def check(name: str, results: Any) -> float:
        # The ends differ, since the filters do, and so may the count of frames by one.
        error = max(
            float(abs(mine[:, 3:-3] - other[:, 3 : mine.shape[1] - 3]).mean())
            for mine, other in zip(expected, results, strict=True)
        )
        assert error < 0.01, f"{name} is off by {error}"
        return error

    others: dict[str, harness.Call | harness.Planned] = {
        f"soxr and {name}": partial(theirs, make) for name, make in feature_makers().items()
    }
    times = harness.run(harness.Race(ours, others, check), setting, 0.3).typical
    print(f"{sum(len(x) / rate for x, rate in recordings):.0f} s in {len(recordings)} recordings")
    for name, seconds in times.items():
        print(f"{name}: {seconds * 1e3:.2f} ms, {seconds / times['planish']:.2f} times ours")


def reverb(_: harness.Setting, rng: np.random.Generator) -> None:
    """A block's own cost is its least over three runs, which leaves out the system's stalls."""
    print(f"A block of {BLOCK} lasts {BLOCK / REVERB_RATE * 1e6:.0f} us. Times are in us.")
    for channels, seconds in [(1, 2), (2, 8)]:
        response = rng.standard_normal((channels, seconds * REVERB_RATE), np.float32)
        blocks = rng.standard_normal((10 * REVERB_RATE // BLOCK, channels, BLOCK), np.float32)
        layer = planish.Conv1d(response[:, None, ::-1], padding="causal", groups=channels)
        makers = {
            "ConvolveStream": partial(planish.signal.ConvolveStream, response),
            "Conv1d": layer.stream,
        }
        for name, make in makers.items():
            times = np.empty((3, len(blocks)))
            for run in times:
                stream = make()
                for index, block in enumerate(blocks):
                    began = time.perf_counter()
                    stream(block)
                    run[index] = (time.perf_counter() - began) * 1e6
            print(
                f"{name}, {channels} x {seconds} s: mean {times.mean():.1f}, the dearest block "
                f"{times.min(0).max():.0f}, the longest seen {times.max():.0f}"
            )


def main() -> None:
    programs = {"folder": folder, "reverb": reverb}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=programs)
    parser.add_argument("--threads", type=int, default=planish.get_num_threads())
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    setting = harness.Setting(threads=arguments.threads)
    peers.configure(setting)
    programs[arguments.program](setting, np.random.default_rng(arguments.seed))


if __name__ == "__main__":
    main()
