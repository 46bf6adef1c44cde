"""Runs the shell blocks of each page, as a newcomer would: in a clone of the last commit."""

import os
import sys

import numpy as np
import pytest
import safetensors.numpy
import soundfile

from embedding import output_of
from pages import ROOT, blocks, name_of, pages_with, path_named_by


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """With a virtual environment beside it, and the files that the pages speak of."""
    folder = tmp_path_factory.mktemp("docs")
    output_of("git", "clone", ROOT, folder / "clone")
    output_of(sys.executable, "-m", "venv", folder / "venv")
    noise = np.random.default_rng(0).uniform(-1, 1, (128, 128)).astype(np.float32)
    soundfile.write(folder / "clone/speech.wav", noise.ravel(), 16_000)
    safetensors.numpy.save_file({"weight": noise}, folder / "clone/model.safetensors")
    return folder / "clone"


# The README comes first, and installs what the others use.
@pytest.mark.parametrize("page", pages_with("sh"), ids=name_of)
def test_the_commands_run(page, clone):
    for code in blocks(page, "cpp"):
        if path := path_named_by(code):
            (clone / path).parent.mkdir(exist_ok=True)
            (clone / path).write_text(code)
    ours = ("PYTHONPATH", "MAKEFLAGS", "VENV", "BUILD")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    environment["PATH"] = f"{clone.parent}/venv/bin:{os.environ['PATH']}"
    environment["PYTEST_ADDOPTS"] = "-k test_runtime"  # a sample, since the whole has its own check
    for code in blocks(page, "sh"):
        output_of("bash", "-euo", "pipefail", "-c", code, cwd=clone, env=environment)
