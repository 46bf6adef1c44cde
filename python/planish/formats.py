"""The quantized formats of GGUF and MLX, stored as those libraries store them.

`NAMES` lists them. gguf_q4_k, gguf_q5_k and gguf_q6_k can only be decoded.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from planish import _core

if TYPE_CHECKING:
    from collections.abc import Sequence

    from planish._types import Data, DTypeLike, Out, Result

__all__ = ["NAMES", "decode", "encode"]

NAMES: tuple[str, ...] = _core.format_names()


def encode(
    x: Data,
    format: str,
    *,
    out: Sequence[Out | None] | Out | None = None,
    device: str | None = None,
) -> tuple[Result, ...]:
    """Return the parts of `x` in `format`. The last axis must be a whole number of blocks.

    A GGUF format has one part, the uint8 rows that `gguf.quantize` returns. An MLX format has what
    `mx.quantize` returns: uint32 codes, scales, and for the affine ones biases. `out` has an array
    or None for each part.
    """
    return _core.encode(x, format, _as_tuple(out), device)


def decode(
    parts: Sequence[Data] | Data,
    format: str,
    dtype: DTypeLike = "float32",
    *,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """Return the values that `parts` hold, as float64, float32, float16 or bfloat16.

    `parts` is a tuple or list, as from `encode`. A format's only part may also be given by itself.
    """
    return _core.decode(_as_tuple(parts), format, dtype, out, device)


def _as_tuple(parts: object) -> tuple[object, ...]:
    return tuple(parts) if isinstance(parts, tuple | list) else (parts,)
