"""Takes a folder of sound files, of any rate and channel count, to Whisper's features.

    python examples/whisper_folder.py recordings features

recordings/a/b.flac becomes features/a/b.flac.npy, of shape (mels, frames).
Needs soundfile and tqdm.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import soundfile
from tqdm import tqdm

from planish import signal

RATE = 16_000


def mono_of(samples: np.ndarray) -> np.ndarray:
    """`samples` is (frames, channels), as soundfile gives. numpy's mean is slow along channels."""
    channels = samples.shape[1]
    return samples @ np.full(channels, 1 / channels, np.float32) if channels > 1 else samples[:, 0]


def features_of(samples: np.ndarray, rate: int, n_mels: int) -> np.ndarray:
    audio = signal.resample(mono_of(samples), rate, RATE)
    return np.asarray(signal.whisper_log_mel(audio, n_mels))


def read(path: Path) -> tuple[np.ndarray, int]:
    with soundfile.SoundFile(path) as sound:
        if sound.frames == sys.maxsize:
            raise ValueError("its header gives no length; encode it again")
        samples = sound.read(dtype="float32", always_2d=True)
    if not np.isfinite(samples).all():
        raise ValueError("it has samples that are NaN or infinite")
    return samples, sound.samplerate


def convert(source: Path, target: Path, n_mels: int) -> int:
    """Returns how many files could not be read."""
    paths = [path for path in source.rglob("*") if path.is_file() and path.suffix != ".npy"]
    failures = 0
    for path in tqdm(sorted(paths), unit="file"):
        try:
            samples, rate = read(path)
        # A file with no header gives the TypeError.
        except (soundfile.SoundFileError, TypeError, ValueError) as error:
            tqdm.write(f"cannot read {path}: {error}", sys.stderr)
            failures += 1
            continue
        result = target / f"{path.relative_to(source)}.npy"
        result.parent.mkdir(parents=True, exist_ok=True)
        np.save(result, features_of(samples, rate, n_mels))
    print(f"{len(paths) - failures} of {len(paths)} files are in {target}")
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--mels", type=int, default=80, help="128 for large-v3")
    arguments = parser.parse_args()
    if not arguments.source.is_dir():
        parser.error(f"{arguments.source} is not a folder")
    try:
        return 1 if convert(arguments.source, arguments.target, arguments.mels) else 0
    except (OSError, ValueError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    sys.exit(main())
