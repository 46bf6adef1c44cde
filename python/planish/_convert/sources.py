"""Finds the weights among a checkpoint's tensors, and each one's scales."""

import math
import re
from typing import Any

from planish._convert.files import FLOATS, Checkpoint, ConversionError, Tensor, setting
from planish._convert.weights import (
    MLX_FORMATS,
    MlxFormat,
    Packed,
    Plain,
    Scaled,
    Weight,
    as_matrices,
)

# Keys of a file's metadata.
MLX_FORMAT = "planish_format"
ORIGINAL_DTYPES = "fp8_original_dtypes"

# Keys of a config: MLX reads the first, and transformers the second.
QUANTIZATION_KEYS = ("quantization", "quantization_config")

SCALE_DTYPES = {*FLOATS, "F8_E8M0", "U8"}

# Only a quantized checkpoint has these, so one that is left over is of a kind that we cannot read.
QUANTIZATION_STATE = re.compile(
    r"(weight_(global_)?scale\w*|_scale_inv|weight_zero_point|weight_packed|weight_g_idx|qweight"
    r"|qzeros|\.absmax|\.SCB|_blocks|\.global_scale)$"
)
# These serve only to quantize activations for a quantized weight.
ACTIVATION_SCALES = ("input_scale", "input_scale_ub", "activation_scale", "scale_input")


def sibling(name: str, leaf: str) -> str:
    """The tensor `leaf` of the module that has the weight `name`."""
    if name == "weight" or name.endswith(".weight"):
        return name.removesuffix("weight") + leaf
    return f"{name}.{leaf}"


def quantization_of(config: dict[str, Any]) -> dict[str, Any]:
    sections = (setting(config, key) for key in QUANTIZATION_KEYS)
    return next((section for section in sections if isinstance(section, dict)), {})


def block_side(length: int, count: int, declared: int | None) -> int | None:
    """The length of each of `count` blocks along an axis, of which the last may be short."""
    if count <= 1:
        return max(length, 1) if count == min(length, 1) else None
    even = -(-length // count)
    # No two powers of two give the same count.
    sides = [declared, 1 << (even - 1).bit_length(), even if length % count == 0 else None]
    return next((side for side in sides if side and -(-length // side) == count), None)


def scaled_weight(codes: Tensor, scales: Tensor, quantization: dict[str, Any]) -> Scaled:
    shape, count = codes.shape, math.prod(scales.shape)
    if count == 1 or (scales.shape[:1] == shape[:1] and count == shape[0]):
        # One for the tensor, or one for each row, expert or output channel.
        grid = (1, math.prod(shape[:1]), math.prod(shape[1:]))
        counts = (min(count, grid[1]), min(1, grid[2]))
    else:
        padded = scales.shape + (1,) * (scales.shape == shape[:-1])
        grid, counts = as_matrices(shape), as_matrices(padded)[1:]
        if len(padded) != len(shape) or padded[:-2] != shape[:-2]:
            counts = (-1, -1)
    match quantization.get("weight_block_size"):
        case [int(), int()] as sides:
            declared = sides
        case _:
            declared = [None, None]
    rows, columns = map(block_side, grid[1:], counts, declared)
    if rows is None or columns is None:
        raise ConversionError(
            f"{scales.name} has shape {scales.shape}, which fits no blocks of {codes.name}, {shape}"
        )
    return Scaled(codes, scales, grid, (rows, columns))


def packed_weight(
    tensors: list[Tensor], quantization: dict[str, Any], recorded: str | None
) -> Packed:
    codes, scales, *biases = tensors
    options = quantization.get(codes.name.removesuffix(".weight"))
    options = options if isinstance(options, dict) else quantization
    if "bits" in options:
        declared = MlxFormat(
            options.get("group_size", 64), options["bits"], options.get("mode", "affine")
        )
        names = [name for name, format in MLX_FORMATS.items() if format == declared]
        if not names:
            raise ConversionError(
                f"{codes.name} is in a format that cannot be read: {declared._asdict()}"
            )
    elif recorded in MLX_FORMATS:
        names = [recorded]
    elif biases:  # 4 bits in groups of 64 have the shapes of 8 bits in groups of 32
        raise ConversionError(
            f"only a config.json can say how {codes.name} is packed: convert its folder"
        )
    else:
        names = list(MLX_FORMATS)

    for name in names:
        group, bits, mode = MLX_FORMATS[name]
        dtypes = ("F32", "F16", "BF16") if mode == "affine" else ("U8",)
        if (
            len(biases) == (mode == "affine")
            and all(part.dtype in dtypes and part.shape == scales.shape for part in tensors[1:])
            and scales.shape
            and codes.shape == (*scales.shape[:-1], scales.shape[-1] * group * bits // 32)
        ):
            return Packed(tensors, name)
    raise ConversionError(f"the scales or the biases of {codes.name} do not fit its format")


def is_codes(tensor: Tensor) -> bool:
    if tensor.dtype.startswith(("F8_", "F6_", "F4")):
        return tensor.dtype != "F8_E8M0"
    is_matrix = tensor.name.endswith("weight") and len(tensor.shape) >= 2
    return is_matrix and tensor.dtype in ("I8", "U8", "U32")


def quantized_weight(
    codes: Tensor, checkpoint: Checkpoint, metadata: dict[str, str]
) -> Weight | None:
    def present(*names: str) -> list[Tensor]:
        return [checkpoint.tensors[name] for name in names if name in checkpoint.tensors]

    name, quantization = codes.name, quantization_of(checkpoint.config)
    if codes.dtype == "U32" and (scales := present(sibling(name, "scales"))):
        tensors = [codes, *scales, *present(sibling(name, "biases"))]
        return packed_weight(tensors, quantization, metadata.get(MLX_FORMAT))
    if codes.dtype in ("F8_E4M3", "F8_E5M2", "I8"):
        leaves = ("scale", "scale_weight", "qscale_weight")
        scales = present(
            f"{name}_scale_inv", f"{name}_scale", *(sibling(name, leaf) for leaf in leaves)
        )
        # With exponents for scales, int8 holds pairs of 4-bit codes.
        if scales and scales[0].dtype in (FLOATS if codes.dtype == "I8" else SCALE_DTYPES):
            return scaled_weight(codes, scales[0], quantization)
    return None


def find_weights(checkpoint: Checkpoint) -> tuple[dict[str, Weight], list[Tensor]]:
    """Every weight by name, and the tensors that mean nothing once those are dequantized."""
    weights: dict[str, Weight] = {}
    for shard in checkpoint.shards:
        for tensor in shard.tensors:
            if weight := quantized_weight(tensor, checkpoint, shard.metadata):
                weights[tensor.name] = weight
    used = {tensor.name for weight in weights.values() for tensor in weight.tensors}
    spent = {sibling(name, leaf) for name in weights for leaf in ACTIVATION_SCALES}
    rest = [tensor for name, tensor in checkpoint.tensors.items() if name not in used]

    for tensor in filter(is_codes, rest):
        raise ConversionError(
            f"{tensor.name} is quantized, as {tensor.dtype}, and has no scale that can be read"
        )
    for tensor in rest:
        if QUANTIZATION_STATE.search(tensor.name):
            raise ConversionError(
                f"{tensor.name} shows that this is quantized already, in a way that cannot be read"
            )
    weights |= {tensor.name: Plain(tensor) for tensor in rest if tensor.name not in spent}
    return weights, [tensor for tensor in rest if tensor.name in spent]
