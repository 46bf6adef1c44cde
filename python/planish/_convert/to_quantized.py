"""Plans for fp8 and for MLX's formats, with the config that each one's loader needs."""

import math
import re
from typing import Any

from planish._convert.files import Checkpoint, ConversionError, Tensor
from planish._convert.layers import HEADS, is_gpt2_layer, reason_to_keep
from planish._convert.plan import Job, Plan, kept, without_quantization
from planish._convert.sources import QUANTIZATION_KEYS, find_weights, sibling
from planish._convert.weights import MLX_FORMATS, Packed, Plain, Scaled, Weight, as_matrices

QUANTIZED_FORMATS = ["fp8", *MLX_FORMATS]

# These models keep their linear layers as Conv1D, whose weights are (inputs, outputs).
CONV1D_MODELS = ("gpt2", "openai-gpt", "imagegpt", "decision_transformer")

# transformers needs whole blocks of one size. Its fastest kernels need the first of these.
FP8_SIDES = (128, 64, 32)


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
    config |= dict.fromkeys(QUANTIZATION_KEYS, MLX_FORMATS[format]._asdict())
    return Plan(checkpoint, config, jobs, mlx_format=format)
