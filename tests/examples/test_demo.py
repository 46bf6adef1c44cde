"""examples/demo.py, as `make demo` runs it."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

DEMO = Path(__file__).parents[2] / "examples" / "demo.py"


def run_demo(*arguments):
    return subprocess.run([sys.executable, DEMO, *arguments], capture_output=True, text=True)


def check_errors(result):
    assert result.returncode == 0, result.stderr
    fft, conv, cast = map(float, re.findall(r"\d\.\de[-+]\d\d", result.stdout))
    assert 0 < fft <= 6e-7
    assert 0 < conv <= 5e-6
    assert cast == 0


def test_a_synthesised_signal(tmp_path):
    check_errors(run_demo("--picture", tmp_path / "mel.png"))
    assert (tmp_path / "mel.png").read_bytes().startswith(b"\x89PNG")


def test_a_stereo_24_bit_file(rng, tmp_path):
    path = tmp_path / "two channels.wav"
    soundfile.write(path, rng.uniform(-1, 1, (22_050, 2)), 44_100, "PCM_24")
    result = run_demo(path)
    check_errors(result)
    assert "0.5 s at 44100 Hz" in result.stdout


def write_flac_of_unknown_length(path):
    """As an encoder leaves it that writes to a pipe."""
    soundfile.write(path, np.zeros(5000), 8000, format="FLAC")
    data = path.read_bytes()
    path.write_bytes(data[:22] + bytes(4) + data[26:])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.write_text("words"), "Format not recognised"),
        (lambda path: soundfile.write(path, np.zeros(10), 8000), "has 10 samples"),
        (lambda path: soundfile.write(path, np.full(10, np.nan), 8000, "FLOAT"), "NaN"),
        (write_flac_of_unknown_length, "its header gives no length"),
    ],
)
def test_an_unusable_file_is_explained(tmp_path, make, message):
    make(tmp_path / "a.wav")
    result = run_demo(tmp_path / "a.wav")
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert message in line
