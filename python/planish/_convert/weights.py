"""A weight is an array of numbers, which a checkpoint stores in one tensor or in several."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import planish
from planish._convert.files import DTYPES, FLOATS, Stack, Tensor, Tile

# Tiles start at multiples of this many columns, and of `Weight.row_step` rows.
STEP = 128


class MlxFormat(NamedTuple):
    """The fields are named as in MLX's config."""

    group_size: int
    bits: int
    mode: str


MLX_FORMATS = {
    "mlx_affine4": MlxFormat(64, 4, "affine"),
    "mlx_affine8": MlxFormat(64, 8, "affine"),
    "mlx_mxfp4": MlxFormat(32, 4, "mxfp4"),
    "mlx_mxfp8": MlxFormat(32, 8, "mxfp8"),
    "mlx_nvfp4": MlxFormat(16, 4, "nvfp4"),
}


class Part(NamedTuple):
    """A tensor that has one element for each block of a weight's values."""

    stack: Stack
    block: tuple[int, int] = (1, 1)

    def within(self, tile: Tile) -> Tile:
        rows, columns = (
            range(span.start // length, -(-span.stop // length))
            for span, length in zip((tile.rows, tile.columns), self.block, strict=True)
        )
        return Tile(tile.matrix, rows, columns)


def as_matrices(shape: Sequence[int]) -> tuple[int, int, int]:
    *outer, rows, columns = (1, 1, *shape)
    return math.prod(outer), rows, columns


class Weight(ABC):
    """Tiles address it as a stack of matrices of the shape `grid`."""

    row_step = 1

    def __init__(
        self, shape: tuple[int, ...], grid: tuple[int, int, int], parts: list[Part]
    ) -> None:
        self.shape, self.grid, self.parts = shape, grid, parts
        self.tensors = [part.stack.tensor for part in parts]
        self.name = self.tensors[0].name

    def read(self, tile: Tile) -> list[np.ndarray]:
        return [part.stack.read(part.within(tile)) for part in self.parts]

    def write(self, tile: Tile, arrays: Sequence[np.ndarray]) -> None:
        for part, array in zip(self.parts, arrays, strict=True):
            part.stack.write(part.within(tile), array)

    @abstractmethod
    def encode(self, values: np.ndarray) -> Sequence[np.ndarray]: ...

    @abstractmethod
    def decode(self, arrays: Sequence[np.ndarray], tile: Tile) -> np.ndarray: ...


class Plain(Weight):
    """One number to an element. Anything but a float is seen as its bytes."""

    def __init__(self, tensor: Tensor, grid: tuple[int, int, int] | None = None) -> None:
        self.dtype = FLOATS.get(tensor.dtype, "uint8")
        grid = grid or (1, 1, tensor.bytes // np.dtype(self.dtype).itemsize)
        super().__init__(tensor.shape, grid, [Part(Stack(tensor, self.dtype, *grid[1:]))])

    def encode(self, values: np.ndarray) -> Sequence[np.ndarray]:
        return [values if values.dtype == self.dtype else planish.cast(values, self.dtype)]

    def decode(self, arrays: Sequence[np.ndarray], tile: Tile) -> np.ndarray:
        return arrays[0]


class Scaled(Weight):
    """Codes of a byte each, times one scale for each block."""

    row_step = STEP

    def __init__(
        self, codes: Tensor, scales: Tensor, grid: tuple[int, int, int], block: tuple[int, int]
    ) -> None:
        # Exponents are stored as plain bytes by those who lack the dtype.
        scale_dtype = DTYPES["F8_E8M0" if scales.dtype == "U8" else scales.dtype]
        across = (-(-length // side) for length, side in zip(grid[1:], block, strict=True))
        parts = [
            Part(Stack(codes, DTYPES[codes.dtype], *grid[1:])),
            Part(Stack(scales, scale_dtype, *across), block),
        ]
        super().__init__(codes.shape, grid, parts)
        self.block = block
        if block[0] == 1:
            self.row_step = 1

    def encode(self, values: np.ndarray) -> Sequence[np.ndarray]:
        return planish.quantize(values, self.parts[0].stack.dtype, self.block)

    def decode(self, arrays: Sequence[np.ndarray], tile: Tile) -> np.ndarray:
        codes, scales = arrays
        # A tile may cut a block, so blocks are split into pieces that no tile cuts.
        pieces = []
        for axis, (span, side) in enumerate(
            zip((tile.rows, tile.columns), self.block, strict=True)
        ):
            piece = side if side >= self.grid[1 + axis] else math.gcd(side, STEP)
            blocks = np.arange(span.start, span.stop, piece) // side
            scales = scales.take(blocks - blocks[0], axis)
            pieces.append(piece)
        values: np.ndarray = planish.dequantize(codes, scales, pieces, "float32")
        return values


class Packed(Weight):
    """One of MLX's formats: codes, scales, and perhaps biases."""

    def __init__(self, tensors: list[Tensor], format: str) -> None:
        group, bits, _ = MLX_FORMATS[format]
        shape = (*tensors[1].shape[:-1], tensors[1].shape[-1] * group)
        parts = [
            Part(Stack(tensor, DTYPES[tensor.dtype], *as_matrices(tensor.shape)[1:]), (1, length))
            for tensor, length in zip(tensors, (32 // bits, group, group), strict=False)
        ]
        super().__init__(shape, as_matrices(shape), parts)
        self.format = format

    def encode(self, values: np.ndarray) -> Sequence[np.ndarray]:
        return planish.formats.encode(values, self.format)

    def decode(self, arrays: Sequence[np.ndarray], tile: Tile) -> np.ndarray:
        values: np.ndarray = planish.formats.decode(arrays, self.format)
        return values
