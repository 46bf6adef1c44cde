"""What each weight becomes in a format, and what that format's loader must be told."""

import json
import math
import re
from dataclasses import dataclass, field
from typing import Any

from planish._convert.files import FLOATS, Checkpoint, ConversionError, Shard, Tensor
from planish._convert.sources import MLX_FORMAT, ORIGINAL_DTYPES, find_weights, sibling
from planish._convert.weights import MLX_FORMATS, Packed, Plain, Scaled, Weight, as_matrices

SPELLINGS = {name: spelling for spelling, name in FLOATS.items()}
FORMATS = ["fp8", *MLX_FORMATS, *SPELLINGS, "original"]

# Loaders quantize only linear layers, and a checkpoint tells those from the rest only by name.
EMBEDDING = re.compile(
    r"emb(ed\w*|s)?(\.weight)?$|(^|\.)(wte|wpe|shared|relative_attention_bias)\.weight$|embedding",
    re.I,
)
NORM = re.compile(r"(norm\w*|(^|\.)ln(_?\w)?)(\.weight)?$", re.I)
ROUTER = re.compile(r"(^|[._])(gate|router(\.\w+)?)\.weight$")
STACK_OF_LAYERS = re.compile(r"\.(experts|switch_mlp)\.(\w+\.)?weight$")
EXPERT_COUNTS = ("num_experts", "num_local_experts", "n_routed_experts")
HEADS = (
    "lm_head",
    "embed_out",
    "proj_out",
    "output_layer",
    "vocab_projector",
    "predictions.decoder",
)

# These models keep their linear layers as Conv1D, whose weights are (inputs, outputs).
CONV1D_MODELS = ("gpt2", "openai-gpt", "imagegpt", "decision_transformer")

# transformers needs whole blocks of one size. Its fastest kernels need the first of these.
FP8_SIDES = (128, 64, 32)


@dataclass
class Job:
    source: Weight
    target: Weight
    kept_because: str = ""
    transposes: bool = False


@dataclass
class Plan:
    checkpoint: Checkpoint
    config: dict[str, Any]
    jobs: list[Job]
    dropped: list[Tensor] = field(default_factory=list)
    mlx_format: str | None = None

    def contents(self, shard: Shard) -> tuple[list[Tensor], dict[str, str]]:
        """The tensors and the metadata that take a shard's place."""
        jobs = [job for job in self.jobs if job.source.tensors[0].path == shard.path]
        metadata = {
            key: text
            for key, text in shard.metadata.items()
            if key not in (MLX_FORMAT, ORIGINAL_DTYPES)
        }
        originals = {
            job.target.name: job.source.tensors[0].dtype
            for job in jobs
            if isinstance(job.target, Scaled)
        }
        if originals:
            metadata[ORIGINAL_DTYPES] = json.dumps(originals)
        if self.mlx_format:
            metadata[MLX_FORMAT] = self.mlx_format
        return [tensor for job in jobs for tensor in job.target.tensors], metadata


def kept(weight: Weight, reason: str) -> Job:
    tensor = weight.tensors[0]
    return Job(weight, Plain(Tensor(tensor.name, tensor.dtype, tensor.shape, tensor.bytes)), reason)


def setting(config: dict[str, Any], key: str) -> Any:
    return config.get(key, (config.get("text_config") or {}).get(key))


def reason_to_keep(
    tensor: Tensor, config: dict[str, Any], format: str, keep: re.Pattern[str] | None
) -> str:
    """Empty for the weight of a linear layer, or a stack of them."""
    name, shape = tensor.name, tensor.shape
    module = name.removesuffix(".weight")
    if tensor.dtype not in FLOATS:
        return "not floats"
    if keep and keep.search(name):
        return "--keep"
    if len(shape) < 2 or tensor.bytes == 0 or NORM.search(name) or name.endswith("bias"):
        return "norms, biases and vectors"
    if EMBEDDING.search(name):
        return "embeddings"
    if module.endswith(HEADS):
        # mlx_lm quantizes an output layer of its own, and discards a tied one.
        is_untied = setting(config, "tie_word_embeddings") is False
        return "" if is_untied and format != "fp8" and len(shape) == 2 else "output layer"
    if ROUTER.search(name):
        return "routers"
    is_experts = len(shape) == 3 and "conv" not in name
    if is_experts and any(setting(config, key) for key in EXPERT_COUNTS):
        # Loaders rearrange any other stack as they read it, and leave its scales behind.
        return "" if STACK_OF_LAYERS.search(name) else "fused experts, which loaders misread"
    if len(shape) > 2 and not is_experts:
        return "not linear layers"
    return "not linear layers" if config and module == name and "expert" not in name else ""


def fp8_side(tensors: list[Tensor]) -> int:
    """The largest side of a block that leaves out under a tenth of what the smallest would take."""

    def taken(side: int) -> int:
        return sum(tensor.bytes for tensor in tensors if math.gcd(*tensor.shape[-2:]) % side == 0)

    return next(side for side in FP8_SIDES if taken(side) >= 0.9 * taken(FP8_SIDES[-1]))


def fp8_job(weight: Weight, side: int) -> Job:
    *outer, rows, columns = weight.shape
    if rows % side or columns % side:
        return kept(weight, f"not whole blocks of {side} x {side}")
    codes = Tensor.planned(weight.name, "F8_E4M3", weight.shape)
    scales = Tensor.planned(
        f"{weight.name}_scale_inv", "F32", (*outer, rows // side, columns // side)
    )
    grid = as_matrices(weight.shape)
    return Job(Plain(weight.tensors[0], grid), Scaled(codes, scales, grid, (side, side)))


def expert_modules(names: list[str]) -> set[str]:
    """transformers has all of a layer's experts in one module."""
    return {found[0] for name in names if (found := re.match(r".*\.experts(?=\.|$)", name))}


def fp8_config(jobs: list[Job], side: int, config: dict[str, Any]) -> dict[str, Any]:
    converted = [job.target.name.removesuffix(".weight") for job in jobs if not job.kept_because]
    # A tied output layer may have no tensor.
    skipped = {head for head in HEADS if not any(name.endswith(head) for name in converted)}
    matrices = [job.source.name for job in jobs if job.kept_because and len(job.source.shape) >= 2]
    skipped |= {name.removesuffix(".weight") for name in matrices if name.endswith(".weight")}
    skipped |= expert_modules(matrices) - expert_modules(converted)
    quantization: dict[str, Any] = {
        "quant_method": "fp8",
        "fmt": "e4m3",
        "activation_scheme": "dynamic",
        "weight_block_size": [side, side],
        "modules_to_not_convert": sorted(skipped),
    }
    if config.get("model_type") in CONV1D_MODELS:
        quantization["dequantize"] = True  # it has no fp8 Conv1D, and would ignore the scales
    return {"quantization_config": quantization}


def is_gpt2_layer(name: str, config: dict[str, Any]) -> bool:
    """mlx_lm has these as (outputs, inputs), and names them model.h.N once they are."""
    return config.get("model_type") == "gpt2" and bool(
        re.search(r"\.c_(attn|proj|fc)\.weight$", name)
    )


def mlx_job(weight: Weight, format: str, config: dict[str, Any]) -> Job:
    group, bits, mode = MLX_FORMATS[format]
    name, shape, dtype = weight.name, weight.shape, weight.tensors[0].dtype
    transposes = is_gpt2_layer(name, config) and name.startswith("h.")
    if transposes:
        name, shape = f"model.{name}", shape[::-1]
    *outer, columns = shape
    if columns % group:
        return kept(weight, f"not whole groups of {group}")
    tensors = [Tensor.planned(name, "U32", (*outer, columns * bits // 32))]
    leaves = {"scales": "U8"}
    if mode == "affine":
        leaves = dict.fromkeys(("scales", "biases"), "F32" if dtype == "F64" else dtype)
    for leaf, leaf_dtype in leaves.items():
        tensors.append(Tensor.planned(sibling(name, leaf), leaf_dtype, (*outer, columns // group)))
    source = Plain(weight.tensors[0], as_matrices(weight.shape))
    return Job(source, Packed(tensors, format), transposes=transposes)


def plan_quantized(checkpoint: Checkpoint, format: str, keep: re.Pattern[str] | None) -> Plan:
    weights, _ = find_weights(checkpoint)
    for weight in weights.values():
        if not isinstance(weight, Plain):
            raise ConversionError(
                f"{weight.name} is quantized already: convert to a float dtype first"
            )
    config = without_quantization(checkpoint.config)
    reasons = {
        name: reason_to_keep(weight.tensors[0], config, format, keep)
        for name, weight in weights.items()
    }
    side = fp8_side([checkpoint.tensors[name] for name, reason in reasons.items() if not reason])

    def job_of(weight: Weight) -> Job:
        if reasons[weight.name]:
            return kept(weight, reasons[weight.name])
        return fp8_job(weight, side) if format == "fp8" else mlx_job(weight, format, config)

    jobs = [job_of(weight) for weight in weights.values()]
    if all(job.kept_because for job in jobs):
        return Plan(checkpoint, config, jobs)
    if format == "fp8":
        return Plan(checkpoint, config | fp8_config(jobs, side, config), jobs)
    options = MLX_FORMATS[format]._asdict()
    return Plan(
        checkpoint,
        config | {"quantization": options, "quantization_config": options},
        jobs,
        mlx_format=format,
    )


def without_quantization(config: dict[str, Any], dtype: str | None = None) -> dict[str, Any]:
    """`config` and the sections in it, with `dtype` wherever they name one."""
    return {
        key: without_quantization(value, dtype)
        if key.endswith("_config") and isinstance(value, dict)
        else dtype
        if dtype and key in ("dtype", "torch_dtype")
        else value
        for key, value in config.items()
        if key not in ("quantization", "quantization_config")
    }


def original_dtypes(checkpoint: Checkpoint) -> dict[str, str]:
    recorded: dict[str, str] = {}
    for shard in checkpoint.shards:
        recorded |= json.loads(shard.metadata.get(ORIGINAL_DTYPES, "{}"))
    return recorded


def plan_floats(checkpoint: Checkpoint, format: str, keep: re.Pattern[str] | None) -> Plan:
    weights, spent = find_weights(checkpoint)
    config = without_quantization(checkpoint.config, None if format == "original" else format)
    recorded = original_dtypes(checkpoint)
    usual = SPELLINGS.get(setting(config, "dtype") or setting(config, "torch_dtype"), "BF16")

    def dtype_of(weight: Weight) -> str:
        if format != "original":
            return SPELLINGS[format]
        is_typed = isinstance(weight, Plain) or len(weight.tensors) == 3  # by its biases
        return weight.tensors[-1].dtype if is_typed else recorded.get(weight.name, usual)

    def job_of(weight: Weight) -> Job:
        name, shape, grid, dtype = weight.name, weight.shape, weight.grid, dtype_of(weight)
        if isinstance(weight, Plain):
            if weight.tensors[0].dtype not in FLOATS:
                return kept(weight, "not floats")
            if weight.tensors[0].dtype == dtype:
                return kept(weight, f"{FLOATS[dtype]} already")
            if keep and keep.search(name):
                return kept(weight, "--keep")
        transposes = (
            isinstance(weight, Packed)
            and is_gpt2_layer(name, config)
            and name.startswith("model.h.")
        )
        if transposes:
            name, shape, grid = name.removeprefix("model."), shape[::-1], as_matrices(shape[::-1])
        return Job(weight, Plain(Tensor.planned(name, dtype, shape), grid), transposes=transposes)

    return Plan(checkpoint, config, [job_of(weight) for weight in weights.values()], spent)


def plan_conversion(checkpoint: Checkpoint, format: str, keep: re.Pattern[str] | None) -> Plan:
    quantizes = format == "fp8" or format in MLX_FORMATS
    plan = (plan_quantized if quantizes else plan_floats)(checkpoint, format, keep)
    names: set[str] = set()
    for tensor in (tensor for job in plan.jobs for tensor in job.target.tensors):
        if tensor.name in names:
            raise ConversionError(f"{format} needs the name {tensor.name}, which is taken")
        names.add(tensor.name)
    return plan
