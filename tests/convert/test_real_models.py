"""transformers and mlx_lm load what `planish convert` writes. These need the `models` group."""

import math
import subprocess
import sys
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import pytest

from support import relative_error

pytestmark = pytest.mark.slow

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
MLX_FORMATS = {
    "mlx_affine4": (64, 4, "affine"),
    "mlx_affine8": (64, 8, "affine"),
    "mlx_mxfp4": (32, 4, "mxfp4"),
    "mlx_mxfp8": (32, 8, "mxfp8"),
    "mlx_nvfp4": (16, 4, "nvfp4"),
}
WINDOWS, WINDOW = 4, 512


def convert(source, target, format):
    command = [sys.executable, "-m", "planish", "convert", source, target, "--to", format]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return target


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    """Its folder, and some of Python's own manual as its tokens."""
    transformers = pytest.importorskip("transformers")
    from huggingface_hub import snapshot_download

    files = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.json", "merges.txt"]
    folder = Path(snapshot_download(request.param, allow_patterns=files))
    text = " ".join(
        topics["execmodel"].split() + topics["objects"].split() + topics["naming"].split()
    )
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(text)["input_ids"]
    return folder, np.reshape(tokens[: WINDOWS * WINDOW], (WINDOWS, 1, WINDOW))


def load_in_transformers(folder):
    from transformers import AutoModelForCausalLM

    network, report = AutoModelForCausalLM.from_pretrained(
        folder, dtype="float32", output_loading_info=True
    )
    assert not any(report.values()), report
    return network.requires_grad_(False)


def perplexity(network, windows):
    import torch

    losses = [float(network(ids, labels=ids).loss) for ids in torch.tensor(windows)]
    return math.exp(np.mean(losses))


def in_torch(mlx_network, folder):
    """The weights as MLX unpacks them, in torch, whose products are far quicker on a CPU."""
    import mlx.core as mx
    import torch
    from mlx.utils import tree_flatten
    from mlx_lm.utils import dequantize_model

    network = load_in_transformers(folder)
    weights = {}
    for name, array in tree_flatten(dequantize_model(mlx_network).parameters()):
        array = array.T if ".c_" in name else array  # GPT-2's Conv1D
        weights[name.removeprefix("model.")] = torch.tensor(np.array(array.astype(mx.float32)))
    network.base_model.load_state_dict(weights)
    return network


def test_fp8_scores_near_the_original(model, tmp_path):
    folder, windows = model
    original = perplexity(load_in_transformers(folder), windows)
    ours = perplexity(load_in_transformers(convert(folder, tmp_path / "fp8", "fp8")), windows)
    print(f"perplexity {ours:.3f}; the original has {original:.3f}")
    assert ours != original
    assert ours == pytest.approx(original, rel=0.05)


@pytest.mark.parametrize("format", MLX_FORMATS)
def test_mlx_scores_as_with_its_own_quantizer(model, tmp_path, format):
    utils = pytest.importorskip("mlx_lm.utils")
    folder, windows = model
    loaded, _ = utils.load(convert(folder, tmp_path / "mlx", format))
    ours = perplexity(in_torch(loaded, folder), windows)
    # By default it quantizes embeddings too, which scores worse.
    own, _ = utils.quantize_model(
        *utils.load_model(folder),
        *MLX_FORMATS[format],
        quant_predicate=lambda _, layer: type(layer).__name__ != "Embedding",
    )
    theirs = perplexity(in_torch(own, folder), windows)
    print(f"perplexity {ours:.3f}; mlx_lm's own has {theirs:.3f}")
    assert ours == pytest.approx(theirs, rel=0.02)


@pytest.mark.parametrize("model", MODELS[1:], indirect=True)
def test_gpt2_comes_back_from_mlx_in_its_own_layout(model, tmp_path):
    folder, windows = model
    back = convert(convert(folder, tmp_path / "mlx", "mlx_affine8"), tmp_path / "back", "float32")
    original = perplexity(load_in_transformers(folder), windows[:1])
    assert perplexity(load_in_transformers(back), windows[:1]) == pytest.approx(original, rel=0.01)


@pytest.mark.parametrize(
    ("kind", "is_fused"),
    [*((kind, False) for kind in ("qwen2_moe", "mixtral", "gemma2", "mamba")), ("mixtral", True)],
)
def test_small_models_of_other_kinds(tmp_path, kind, is_fused):
    transformers = pytest.importorskip("transformers")
    utils = pytest.importorskip("mlx_lm.utils")
    import mlx.core as mx
    import torch

    sizes = {
        **dict.fromkeys(
            ("hidden_size", "moe_intermediate_size", "shared_expert_intermediate_size"), 128
        ),
        **dict.fromkeys(("num_hidden_layers", "num_attention_heads", "num_key_value_heads"), 2),
        **dict.fromkeys(("num_experts", "num_local_experts", "num_experts_per_tok"), 2),
        **{"intermediate_size": 256, "vocab_size": 384, "head_dim": 64},
    }
    usual = transformers.AutoConfig.for_model(kind)
    config = transformers.AutoConfig.for_model(
        kind, **{key: size for key, size in sizes.items() if hasattr(usual, key)}
    )
    torch.manual_seed(0)
    network = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    network.save_pretrained(
        tmp_path / "model", max_shard_size="1MB", save_original_format=not is_fused
    )

    ids = np.arange(3, 19)[None]
    fp8 = load_in_transformers(convert(tmp_path / "model", tmp_path / "fp8", "fp8"))
    assert 0 < relative_error(*(each(torch.tensor(ids)).logits for each in (fp8, network))) < 0.1
    if not is_fused:  # which mlx_lm cannot load
        folders = convert(tmp_path / "model", tmp_path / "mlx", "mlx_affine8"), tmp_path / "model"
        assert (
            0
            < relative_error(*(utils.load_model(each)[0](mx.array(ids)) for each in folders))
            < 0.03
        )
