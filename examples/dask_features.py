"""Maps one compiled function over many sound files, on a local Dask cluster.

    pip install 'dask[distributed]' soundfile
    python examples/dask_features.py features/ recordings/*.wav

Each file gives a .npy of (channels, 64, frames). The function is traced here, once, and each worker
loads its pickle, which holds the weights.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
from dask.distributed import Client, LocalCluster

import planish

RATE, MELS, FEATURES = 16_000, 40, 64


def encoder() -> planish.Compiled:
    """Log-mels and two layers, with random weights."""
    rng = np.random.default_rng(0)
    first = rng.standard_normal((FEATURES, MELS, 3), np.float32) / 100
    second = rng.standard_normal((FEATURES, FEATURES, 3), np.float32) / 14

    @planish.compile
    def encode(audio: planish.Array) -> planish.Array:
        mels = planish.signal.mel_spectrogram(audio, RATE, 400, 160, n_mels=MELS, log=True, axis=1)
        x = planish.conv1d(mels, first, stride=2, padding=1)
        return x + planish.conv1d(planish.activate(x, "gelu"), second, padding=1)

    encode(np.zeros((1, RATE), np.float32))
    return encode


def encode_file(source: Path, encode: planish.Compiled, folder: Path) -> str | None:
    """Returns what went wrong, if anything did."""
    try:
        audio, rate = soundfile.read(source, dtype="float32", always_2d=True)
        if rate != RATE:
            return f"{source}: its rate is {rate} Hz, not {RATE}"
        features = encode(audio.T)
        with (folder / f"{source.stem}.npy").open("xb") as target:
            np.save(target, features)
    except (OSError, ValueError, soundfile.SoundFileError) as error:
        return f"{source}: {error}"
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="for the results; no file in it is replaced")
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--workers", type=int, default=planish.get_num_threads())
    given = parser.parse_args()
    if given.workers < 1:
        parser.error("--workers must be at least 1")
    try:
        given.folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.exit(1, f"{error}\n")

    cluster = LocalCluster(
        n_workers=given.workers, threads_per_worker=1, dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client:
        shared = client.scatter(encoder(), broadcast=True, hash=False)
        tasks = client.map(
            encode_file, given.sources, encode=shared, folder=given.folder, pure=False
        )
        failures = [f"{message}\n" for message in client.gather(tasks) if message]
    parser.exit(1 if failures else 0, "".join(failures))


if __name__ == "__main__":
    main()
