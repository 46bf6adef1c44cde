"""What Dask needs: everything pickles, and the transforms wrap."""

import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import soundfile

import planish
from support import normal, relative_error

EXAMPLE = Path(__file__).parents[2] / "examples/dask_filter.py"
# Dask wraps those that numpy has.
TRANSFORMS = [name for name in np.fft.__all__ if name.endswith(("fft", "fft2", "fftn"))]


@pytest.mark.parametrize("module", [planish, planish.fft, planish.math, planish.signal])
def test_functions_and_classes_pickle_by_name(module):
    for value in filter(callable, (getattr(module, name) for name in module.__all__)):
        assert pickle.loads(pickle.dumps(value)) is value


@pytest.mark.parametrize("kind", [planish.DeviceError, planish.KernelError])
def test_errors_pickle(kind):
    error = pickle.loads(pickle.dumps(kind("why")))
    assert (type(error), str(error)) == (kind, "why")


@pytest.mark.parametrize("name", TRANSFORMS)
def test_fft_wrap_takes_the_transforms(rng, name):
    x = normal(rng, (6, 10, 12))
    axes = {"axes": (1, 2)} if name[-1] in "2n" else {}
    lazy = da.fft.fft_wrap(getattr(planish.fft, name))(da.from_array(x, (2, -1, -1)), **axes)
    result = lazy.compute()
    assert (result.shape, result.dtype) == (lazy.shape, lazy.dtype)
    assert relative_error(result, getattr(np.fft, name)(x.astype(float), **axes)) <= 6e-7


def test_the_example_on_a_cluster_equals_one_process(rng, tmp_path):
    x = normal(rng, (2, 100_003))
    np.save(tmp_path / "in.npy", x)
    command = [sys.executable, EXAMPLE, "in.npy", "out.npy", "--chunk-frames=20000", "--workers=2"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=300)
    whole = runpy.run_path(str(EXAMPLE))["low_pass"](2)(x)
    assert relative_error(np.load(tmp_path / "out.npy"), whole) <= 5e-6


def test_a_compiled_function_is_mapped_over_files(rng, tmp_path):
    example = EXAMPLE.with_name("dask_features.py")
    clips = {"mono": normal(rng, (5000, 1)) / 9, "stereo": normal(rng, (12_345, 2)) / 9}
    for name, clip in clips.items():
        soundfile.write(tmp_path / f"{name}.wav", clip, 16_000, "FLOAT")
    command = [
        sys.executable,
        example,
        "out",
        "mono.wav",
        "absent.wav",
        "stereo.wav",
        "--workers=1",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (done.returncode, "absent.wav" in done.stderr) == (1, True)
    plain = runpy.run_path(str(example))["encoder"]().__wrapped__
    for name, clip in clips.items():
        assert (
            relative_error(np.load(tmp_path / "out" / f"{name}.npy"), plain(clip.T.astype(float)))
            <= 5e-6
        )
