"""Block-scaled formats."""

from __future__ import annotations

from typing import TYPE_CHECKING

from planish import _core

if TYPE_CHECKING:
    from collections.abc import Sequence

    from planish._types import Data, DTypeLike, Out, Result


def quantize(
    x: Data,
    dtype: DTypeLike,
    block: int | Sequence[int],
    *,
    scale_dtype: DTypeLike = "float32",
    out: tuple[Out | None, Out | None] | None = None,
    device: str | None = None,
) -> tuple[Result, Result]:
    """Return `(codes, scales)`, with one scale for each block and `x` close to code * scale.

    `dtype` is float8_e4m3fn, float8_e5m2, float4_e2m1fn, int8 or int4. `block` spans the last
    axes, as `(32,)` or `(128, 128)`; blocks at the edges may be ragged. `scale_dtype` is any float
    of 8 bits or more; float8_e8m0fnu gives OCP MX. A block with a NaN or an infinity gets a NaN
    scale.
    """
    return _core.quantize(x, dtype, block, scale_dtype, out, device)


def dequantize(
    codes: Data,
    scales: Data,
    block: int | Sequence[int],
    dtype: DTypeLike,
    *,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """Return each code times its block's scale, as float64, float32, float16 or bfloat16.

    `scales` may leave out axes of length 1. With no axes at all, it is one scale for every block.
    """
    return _core.dequantize(codes, scales, block, dtype, out, device)
