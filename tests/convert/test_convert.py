"""`planish convert`, on small checkpoints. test_real_models.py has the loaders read its results."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors
from checkpoints import INDEX, config_of, load, save, save_folder, sparse_file

import planish
from exact import assert_same, decode, exact_cast, from_codes
from planish.__main__ import main
from planish._convert import tiles
from support import normal, relative_error, run_python

COMMAND = [sys.executable, "-m", "planish", "convert"]
CONFIG = {"model_type": "llama", "torch_dtype": "bfloat16", "tie_word_embeddings": True}
FP8 = "float8_e4m3fn"
LINEAR = {
    "layers.0.q_proj.weight": (256, 384),
    "layers.0.mlp.gate_proj.weight": (384, 128),
    "layers.1.mlp.experts.up_proj.weight": (3, 128, 256),
}
OTHERS = {
    "embed_tokens.weight": (128, 128),
    "lm_head.weight": (128, 128),
    "layers.0.norm.weight": (128,),
    "layers.0.mlp.gate.weight": (128, 128),
    "layers.0.mixer.A_log": (128, 128),
    "layers.1.conv.weight": (2, 128, 128),
    "layers.1.odd.weight": (128, 72),
    "layers.1.empty.weight": (0, 128),
}


@pytest.fixture
def convert(monkeypatch, capsys, set_threads):
    """Runs the command in this process, with small tiles. Returns what it printed."""
    monkeypatch.setattr(tiles, "USUAL_TILE", 1 << 12)
    monkeypatch.setattr(tiles, "LARGEST_TILE", 1 << 15)
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(source, target, format, *options, status=0):
        set_threads(3)
        monkeypatch.setattr(
            sys, "argv", ["", "convert", str(source), str(target), "--to", format, *options]
        )
        assert main() == status, capsys.readouterr()
        return capsys.readouterr()[status]

    return run


@pytest.fixture
def refusal(convert, tmp_path):
    """The one line that a failed conversion prints. It must leave nothing behind."""

    def run(source, format):
        before = sorted(tmp_path.rglob("*"))
        message = convert(source, tmp_path / "target", format, status=1)
        assert sorted(tmp_path.rglob("*")) == before
        assert message.count("\n") == 1
        return message

    return run


@pytest.fixture
def model(rng, tmp_path):
    tensors = {name: normal(rng, shape, "bfloat16") for name, shape in (LINEAR | OTHERS).items()}
    tensors |= {"steps": np.array(3), "mask": np.array([True, False, True])}
    shards = [dict(list(tensors.items())[start::2]) for start in (0, 1)]
    folder = save_folder(tmp_path / "model", shards, CONFIG)
    (tmp_path / "blob").write_text("words")
    (folder / "extra").mkdir()
    (folder / "extra/vocab.txt").symlink_to("../../blob")
    return folder


def assert_the_rest_is_kept(model, target):
    before, after = load(model), load(target)
    for name in before.keys() - LINEAR.keys():
        assert_same(after[name], before[name])
    index = json.loads((target / INDEX).read_text())
    assert index["weight_map"] == {
        name: file.name for file in target.glob("*.safetensors") for name in load(file)
    }
    assert index["metadata"]["total_size"] == sum(tensor.nbytes for tensor in after.values())
    assert (target / "extra/vocab.txt").read_text() == "words"
    assert not (target / "extra/vocab.txt").is_symlink()


def expanded(scales, block, shape):
    for axis, side in zip((-2, -1), block, strict=True):
        scales = scales.take(np.arange(shape[axis]) // side, axis)
    return scales


def test_a_folder_goes_to_fp8_and_back(convert, model, tmp_path):
    table = convert(model, tmp_path / "fp8", "fp8")
    before, after = load(model), load(tmp_path / "fp8")
    assert after.keys() == before.keys() | {f"{name}_scale_inv" for name in LINEAR}
    assert_the_rest_is_kept(model, tmp_path / "fp8")
    quantization = config_of(tmp_path / "fp8")["quantization_config"]
    assert (quantization["quant_method"], quantization["weight_block_size"]) == ("fp8", [128, 128])
    assert {"lm_head", "layers.1.odd"} <= set(quantization["modules_to_not_convert"])
    assert "converted to fp8 3 491,520 245,820" in " ".join(table.split())

    convert(tmp_path / "fp8", tmp_path / "back", "bfloat16")
    back = load(tmp_path / "back")
    assert (back.keys(), config_of(tmp_path / "back")) == (before.keys(), CONFIG)
    assert_the_rest_is_kept(model, tmp_path / "back")
    for name, shape in LINEAR.items():
        values = decode(after[name]) * expanded(after[f"{name}_scale_inv"], (128, 128), shape)
        error = relative_error(values, decode(before[name]))
        assert error < 0.03
        assert f"{error:8.5f}  {name}" in table
        assert_same(back[name], exact_cast(np.float32(values), "bfloat16"))


@pytest.mark.parametrize("format", [name for name in planish.formats.NAMES if "mlx" in name])
def test_a_folder_goes_to_mlx_and_back(convert, model, tmp_path, format):
    convert(model, tmp_path / "mlx", format)
    convert(tmp_path / "mlx", tmp_path / "back", "original")
    before, after, back = load(model), load(tmp_path / "mlx"), load(tmp_path / "back")
    assert_the_rest_is_kept(model, tmp_path / "mlx")
    assert config_of(tmp_path / "mlx")["quantization"]["mode"] in format
    assert (back.keys(), config_of(tmp_path / "back")) == (before.keys(), CONFIG)
    for name in LINEAR:
        parts = planish.formats.encode(before[name], format)
        for leaf, part in zip(("weight", "scales", "biases"), parts, strict=False):
            assert_same(after[name.replace("weight", leaf)], part)
        assert_same(back[name], planish.formats.decode(parts, format, "bfloat16"))


@pytest.mark.parametrize("format", ["fp8", "mlx_affine8", "mlx_nvfp4"])
def test_one_file_goes_there_and_back(convert, rng, tmp_path, format):
    tensors = {"w": normal(rng, (128, 4224), "float16"), "skipped": normal(rng, (128, 128))}
    save(tmp_path / "model", tensors, {"format": "pt"})
    convert(tmp_path / "model", tmp_path / "there", format, "--keep", "^skip")
    convert(tmp_path / "there", tmp_path / "back", "float32")
    back = load(tmp_path / "back")
    assert back.keys() == tensors.keys()
    assert 0 < relative_error(back["w"], tensors["w"]) < 0.1
    assert_same(back["skipped"], tensors["skipped"])
    assert safetensors.safe_open(tmp_path / "back", "np").metadata() == {"format": "pt"}


def test_one_shard_with_an_index_beside_an_adapter(convert, rng, tmp_path):
    source = save_folder(tmp_path / "model", [{"k.weight": normal(rng, (128, 128))}], CONFIG)
    adapter = save(source / "adapter.safetensors", {"lora.weight": normal(rng, (128, 128))})
    convert(source, tmp_path / "plain", "fp8")
    (source / INDEX).write_text(json.dumps({"weight_map": {"k.weight": "model.safetensors"}}))
    convert(source, tmp_path / "indexed", "fp8")
    assert "k.weight_scale_inv" in (tmp_path / "indexed" / INDEX).read_text()
    for target in ("plain", "indexed"):
        assert (tmp_path / target / adapter.name).read_bytes() == adapter.read_bytes()


def test_fp8_blocks_shrink_to_fit_the_model(convert, rng, tmp_path):
    source = save_folder(tmp_path / "model", [{"k.weight": normal(rng, (192, 576))}], CONFIG)
    convert(source, tmp_path / "fp8", "fp8")
    assert load(tmp_path / "fp8")["k.weight_scale_inv"].shape == (3, 9)
    assert config_of(tmp_path / "fp8")["quantization_config"]["weight_block_size"] == [64, 64]


def test_floats_change_type_and_masks_stay_infinite(convert, rng, tmp_path):
    tensors = {
        "w": normal(rng, (70, 99), np.float64),
        "mask": np.float32([0, -np.inf]),
        "n": np.array(3),
    }
    convert(save_folder(tmp_path / "model", [tensors], CONFIG), tmp_path / "half", "float16")
    for name, tensor in load(tmp_path / "half").items():
        assert_same(tensor, tensors[name] if name == "n" else exact_cast(tensors[name], "float16"))
    assert config_of(tmp_path / "half") == CONFIG | {"torch_dtype": "float16"}


@pytest.mark.parametrize("suffix", ["_scale_inv", "_scale"])
@pytest.mark.parametrize(
    ("shape", "stored", "block", "declared", "dtypes"),
    [
        ((300, 400), (3, 4), (128, 128), None, (FP8, "float32")),
        ((192, 576), (2, 5), (128, 128), None, (FP8, "bfloat16")),
        ((300, 400), (4, 5), (96, 96), [96, 96], (FP8, "float32")),
        ((600, 1000), (2, 2), (512, 512), None, (FP8, "float32")),
        ((300, 400), (), (300, 400), [128, 128], (FP8, "bfloat16")),
        ((300, 400), (1,), (300, 400), None, ("float8_e5m2", "float16")),
        ((300, 300), (300,), (1, 300), None, (FP8, "float32")),
        ((30, 5000), (30, 1), (1, 5000), None, ("int8", "bfloat16")),
        ((300, 400), (1, 400), (300, 1), None, (FP8, "float32")),
        ((30, 400), (30, 13), (1, 32), None, (FP8, "uint8")),
        ((3, 200, 300), (3, 2, 3), (128, 128), None, (FP8, "float32")),
        ((3, 200, 300), (3,), (200, 300), None, (FP8, "float32")),
        ((3, 200, 300), (3, 200), (1, 300), None, (FP8, "float32")),
        ((3, 200, 300), (), (200, 300), None, (FP8, "float32")),
    ],
    ids=str,
)
def test_scales_of_each_kind_in_another_shard(
    convert, rng, tmp_path, suffix, shape, stored, block, declared, dtypes
):
    codes = exact_cast(9 * normal(rng, shape), dtypes[0])
    if dtypes[1] == "uint8":
        scales = rng.integers(120, 130, stored, np.uint8)
        factors = 2.0 ** (scales - 127.0)
    else:
        scales = exact_cast(rng.uniform(0.1, 2, stored), dtypes[1])
        factors = decode(scales.reshape(-1)).reshape(stored + (1,) * (len(shape) - len(stored)))
    shards = [{"a.weight": codes}, {f"a.weight{suffix}": scales, "a.input_scale": np.float32([1])}]
    config = {"quantization_config": {"quant_method": "fp8", "weight_block_size": declared}}
    convert(save_folder(tmp_path / "fp8", shards, config), tmp_path / "back", "float32")
    back = load(tmp_path / "back")
    assert (list(back), config_of(tmp_path / "back")) == (["a.weight"], {})
    assert_same(back["a.weight"], np.float32(decode(codes) * expanded(factors, block, shape)))


def test_a_file_from_the_example_of_0_1_0_converts_back(convert, tmp_path):
    """It has ragged blocks, an embedding among them, and matrices of three dtypes."""
    stored = Path(__file__).parents[1] / "stored/0.1.0/fp8_checkpoint.safetensors"
    convert(stored, tmp_path / "back", "original")
    before, back = load(stored), load(tmp_path / "back")
    assert_same(back.pop("bias"), before["bias"])
    dtypes = {"embed.weight": "bfloat16", "tall": "float16", "wide": "float32"}
    assert back.keys() == dtypes.keys()
    for name, dtype in dtypes.items():
        scales = expanded(before[f"{name}_scale_inv"], (128, 128), before[name].shape)
        assert_same(back[name], exact_cast(np.float32(decode(before[name]) * scales), dtype))


CODES = from_codes(np.full((128, 128), 56), FP8)
ONES = np.ones((128, 128), np.float32)
WORDS = np.ones((128, 16), np.uint32)


def spoiled(value, shape=(128, 128)):
    tensor = np.ones(shape, np.float32)
    tensor.flat[-1] = value
    return tensor


@pytest.mark.parametrize(
    ("tensors", "format", "message"),
    [
        ({"w": CODES}, "bfloat16", "w is quantized, as F8_E4M3, and has no scale"),
        ({"w": CODES}, "fp8", "w is quantized"),
        ({"w": CODES, "w_scale": ONES[:1, :1]}, "fp8", "w is quantized already"),
        ({"a.weight": ONES, "a.weight_scale": ONES}, "fp8", "a.weight_scale shows"),
        ({"a.qweight": np.int32(ONES)}, "float16", "a.qweight shows"),
        ({"w": CODES, "w_scale": ONES[0, :7]}, "float32", "w_scale has shape (7,)"),
        ({"w": CODES, "w_scale": spoiled(np.nan, ())}, "float32", "w has a NaN"),
        (
            {"w": WORDS, "w.scales": ONES[:, :2], "w.biases": ONES[:, :2]},
            "float32",
            "how w is packed",
        ),
        ({"w": ONES, "w.scales": ONES[0]}, "mlx_mxfp4", "the name w.scales, which is taken"),
        ({"a": ONES, "w": spoiled(np.nan)}, "fp8", "w has a NaN"),
        ({"a": ONES, "norm": spoiled(np.nan, 9)}, "mlx_affine4", "norm has a NaN"),
        ({"w": spoiled(np.nan)}, "bfloat16", "w has a NaN"),
        ({"w": spoiled(np.inf)}, "mlx_mxfp8", "w has an infinity"),
        ({"w": spoiled(1e5)}, "float16", "w has a value too large"),
    ],
)
def test_bad_tensors_are_refused_by_name(refusal, tmp_path, tensors, format, message):
    tensors = {name: tensor.copy() for name, tensor in tensors.items()}
    assert message in refusal(save(tmp_path / "model", tensors), format)


def test_bad_files_are_refused_by_name(refusal, model, tmp_path):
    assert "absent" in refusal(tmp_path / "absent", "fp8")
    assert "has no .safetensors file" in refusal(model / "extra", "fp8")
    assert "blob is truncated, or is not" in refusal(tmp_path / "blob", "fp8")
    shard = model / "model-1.safetensors"
    os.truncate(shard, shard.stat().st_size - 1)
    assert f"{shard} is truncated" in refusal(model, "fp8")
    shard.unlink()
    assert str(shard) in refusal(model, "fp8")
    for place, message in [("model-0.safetensors", "lists w"), ("../blob", "not a file beside it")]:
        (model / INDEX).write_text(json.dumps({"weight_map": {"w": place}}))
        assert message in refusal(model, "fp8")
    (model / "config.json").write_text("{")
    assert "config.json is not JSON" in refusal(model, "fp8")


def test_nothing_is_overwritten(convert, model, tmp_path):
    (tmp_path / "link").symlink_to("nowhere")
    (tmp_path / "empty").mkdir()
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    for target in ("model", "blob", "link", "empty"):
        assert f"{target} exists" in convert(model, tmp_path / target, "fp8", status=1)
    assert "inside the source" in convert(model, model / "fp8", "fp8", status=1)
    assert "does not exist" in convert(model, tmp_path / "no/fp8", "fp8", status=1)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_a_write_that_fails_leaves_nothing(tmp_path):
    source = sparse_file(tmp_path / "model", {"w": [1024, 1024]})
    result = subprocess.run(
        [*COMMAND, source, tmp_path / "fp8", "--to", "fp8"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, 700_000)),
    )
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "fp8 was not written" in result.stderr
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_nothing(tmp_path, stop):
    source = sparse_file(tmp_path / "model", {"w": [1 << 18, 4096]})
    with subprocess.Popen(
        [*COMMAND, source, tmp_path / "fp8", "--to", "fp8"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not any(
            file.stat().st_size > 1e6 for file in tmp_path.glob(".*/fp8")
        ):
            time.sleep(0.005)
        process.send_signal(stop)
        assert (process.wait(), process.stderr.read()) == (130, b"planish convert: interrupted\n")
    assert list(tmp_path.iterdir()) == [source]


def test_an_interrupt_is_not_raised_inside_the_thread_pool(tmp_path):
    source = sparse_file(tmp_path / "model", {"w": [1024, 1024]})
    printed = run_python(f"""
        import signal, sys, planish.__main__
        from concurrent.futures import ThreadPoolExecutor

        def submit(*arguments, original=ThreadPoolExecutor.submit):
            signal.raise_signal(signal.SIGINT)
            print("submitted")
            return original(*arguments)

        ThreadPoolExecutor.submit = submit
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.argv[1:] = ["convert", {str(source)!r}, {str(tmp_path / "fp8")!r}, "--to", "fp8"]
        print(planish.__main__.main())
    """)
    assert printed.split() == ["submitted", "130"]
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_grow_with_a_tensor_or_the_threads(tmp_path):
    source = sparse_file(tmp_path / "model", {"wide": [128, 1 << 19], "vector": [1 << 26]})
    peak = run_python(f"""
        import sys, planish, planish.__main__, support
        planish.set_num_threads(32)
        sys.argv[1:] = ["convert", {str(source)!r}, {str(tmp_path / "fp8")!r}, "--to", "fp8"]
        assert planish.__main__.main() == 0
        print(support.process_bytes("VmHWM"))
    """)
    assert int(peak.split()[-1]) < 250e6
