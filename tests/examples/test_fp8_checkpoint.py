import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy

from support import normal, relative_error, run_python

EXAMPLE = Path(__file__).parents[2] / "examples" / "fp8_checkpoint.py"


def run_example(*arguments):
    return subprocess.run([sys.executable, EXAMPLE, *arguments], capture_output=True, text=True)


def read(path):
    return dict(safetensors.deserialize(path.read_bytes()))


@pytest.fixture
def checkpoint(rng, tmp_path):
    tensors = {
        "wide": normal(rng, (300, 33000), "bfloat16"),  # several bands
        "ragged": normal(rng, (129, 7), "float16"),
        "bias": normal(rng, (5,)),
        "steps": np.array(3),
        "empty": np.zeros((0, 4), np.float32),
    }
    safetensors.numpy.save_file(tensors, tmp_path / "model", {"format": "pt"})
    return tmp_path / "model"


def test_a_checkpoint_goes_to_fp8_and_back(checkpoint, tmp_path):
    there = run_example("quantize", checkpoint, tmp_path / "fp8")
    assert "100%" in there.stderr
    quantized = read(tmp_path / "fp8")
    assert (quantized["wide"]["dtype"], quantized["wide_scale_inv"]["shape"]) == (
        "F8_E4M3",
        [3, 258],
    )

    assert run_example("dequantize", tmp_path / "fp8", tmp_path / "back").returncode == 0
    before, after = read(checkpoint), read(tmp_path / "back")
    for name, dtype in (("wide", "bfloat16"), ("ragged", "float16")):
        values = [np.frombuffer(model[name].pop("data"), dtype)[::37] for model in (after, before)]
        assert 0 < relative_error(*(part.astype(np.float32) for part in values)) < 0.04
    assert after == before
    with safetensors.safe_open(tmp_path / "back", "np") as restored:
        assert restored.metadata() == {"format": "pt"}


def test_the_input_is_never_overwritten(tmp_path):
    safetensors.numpy.save_file({"w": np.ones((2, 2), np.float32)}, tmp_path / "model")
    before = (tmp_path / "model").read_bytes()
    (tmp_path / "link").symlink_to(tmp_path / "model")
    for target in ("model", "link"):
        result = run_example("quantize", tmp_path / "model", tmp_path / target)
        assert (result.returncode, "exists" in result.stderr) == (1, True)
    assert (tmp_path / "model").read_bytes() == before


@pytest.mark.parametrize(
    ("value", "kept", "message"),
    [
        (1, slice(-3), "cut short"),
        (1, slice(3, None), "not a safetensors"),
        (np.inf, slice(None), "infinity"),
    ],
)
def test_bad_input_is_named_and_leaves_no_output(tmp_path, value, kept, message):
    data = safetensors.numpy.save({"w": np.full((2, 2), value, np.float32)})
    (tmp_path / "model").write_bytes(data[kept])
    assert message in run_example("quantize", tmp_path / "model", tmp_path / "fp8").stderr
    assert not (tmp_path / "fp8").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_grow_with_the_checkpoint(tmp_path):
    size = 256 << 20
    header = json.dumps(
        {"w": {"dtype": "F32", "shape": [size >> 14, 4096], "data_offsets": [0, size]}}
    )
    with (tmp_path / "model").open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header.encode())
        file.truncate(file.tell() + size)
    peak_kib = run_python(f"""
        import re, runpy, pathlib
        folder = pathlib.Path({str(tmp_path)!r})
        runpy.run_path({str(EXAMPLE)!r})["convert"]("quantize", folder / "model", folder / "fp8")
        print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    """)
    assert int(peak_kib) << 10 < size // 2
