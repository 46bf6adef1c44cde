"""The safetensors files of a checkpoint, read and written a piece at a time."""

import json
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors

FLOATS = {"F64": "float64", "F32": "float32", "F16": "float16", "BF16": "bfloat16"}
DTYPES = {
    **FLOATS,
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
    "I8": "int8",
    "U8": "uint8",
    "U32": "uint32",
}
CONFIG = "config.json"


class ConversionError(Exception):
    """Its message names the file or the tensor at fault."""


class Tile(NamedTuple):
    """A rectangle of one matrix in a stack."""

    matrix: int
    rows: range
    columns: range


@dataclass
class Tensor:
    name: str
    dtype: str  # as safetensors spells it
    shape: tuple[int, ...]
    bytes: int
    path: Path = Path()
    start: int = 0

    @classmethod
    def planned(cls, name: str, dtype: str, shape: Iterable[int]) -> "Tensor":
        """One that `create` has yet to give a place."""
        shape = tuple(shape)
        return cls(name, dtype, shape, math.prod(shape) * np.dtype(DTYPES[dtype]).itemsize)


@dataclass
class Stack:
    """A tensor's bytes, seen as matrices of `dtype`."""

    tensor: Tensor
    dtype: str
    rows: int
    columns: int

    def read(self, tile: Tile) -> np.ndarray:
        array = np.empty((len(tile.rows), len(tile.columns)), self.dtype)
        with self.tensor.path.open("rb") as file:
            for position, piece in self._pieces(tile, array):
                file.seek(position)
                if file.readinto(piece.data) < piece.size:
                    raise ConversionError(f"{self.tensor.path} ends inside {self.tensor.name}")
        return array

    def write(self, tile: Tile, array: np.ndarray) -> None:
        with self.tensor.path.open("r+b") as file:
            for position, piece in self._pieces(tile, np.ascontiguousarray(array)):
                file.seek(position)
                file.write(piece.data)

    def _pieces(self, tile: Tile, array: np.ndarray) -> Iterable[tuple[int, np.ndarray]]:
        """Each run of the array's bytes that is one run in the file too, and where."""
        first = (tile.matrix * self.rows + tile.rows.start) * self.columns + tile.columns.start
        pieces = array.reshape(1, -1) if len(tile.columns) == self.columns else array
        for row, piece in enumerate(pieces.view(np.uint8)):
            yield self.tensor.start + (first + row * self.columns) * array.itemsize, piece


@dataclass
class Shard:
    path: Path
    metadata: dict[str, str]
    tensors: list[Tensor]


@dataclass
class Checkpoint:
    shards: list[Shard]
    config: dict[str, Any]  # empty if there is none
    index: Path | None = None

    def __post_init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}
        for tensor in (tensor for shard in self.shards for tensor in shard.tensors):
            if (other := self.tensors.setdefault(tensor.name, tensor)) is not tensor:
                raise ConversionError(f"{tensor.name} is in both {other.path} and {tensor.path}")


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except ValueError as error:
        raise ConversionError(f"{path} is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise ConversionError(f"{path} is not a JSON object")
    return value


def setting(config: dict[str, Any], key: str) -> Any:
    """A model that takes more than text has most of its settings in a section."""
    section = config.get("text_config")
    return config.get(key, section.get(key) if isinstance(section, dict) else None)


def read_shard(path: Path) -> Shard:
    with path.open("rb") as file:
        try:
            # This checks the whole header. It cannot give offsets, nor fp8 as numpy.
            safetensors.safe_open(path, "numpy")
        except safetensors.SafetensorError as error:
            message = f"{path} is truncated, or is not a safetensors file ({error})"
            raise ConversionError(message) from None
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = file.tell()
    metadata = header.pop("__metadata__", None) or {}
    tensors = []
    for name, entry in header.items():
        begin, end = entry["data_offsets"]
        shape = tuple(entry["shape"])
        tensors.append(Tensor(name, entry["dtype"], shape, end - begin, path, data + begin))
    return Shard(path, metadata, sorted(tensors, key=lambda tensor: tensor.start))


def read_indexed(index: Path, config: dict[str, Any]) -> Checkpoint:
    places = read_json(index).get("weight_map")
    if not isinstance(places, dict) or not places:
        raise ConversionError(f"{index} has no weight_map")
    for name, file in places.items():
        if not isinstance(file, str) or Path(file).name != file:
            raise ConversionError(f"{index} puts {name} in {file!r}, which is not a file beside it")
    shards = [read_shard(index.parent / file) for file in sorted(set(places.values()))]
    checkpoint = Checkpoint(shards, config, index)
    if missing := places.keys() - checkpoint.tensors.keys():
        raise ConversionError(f"{index} lists {min(missing)}, which is in no shard")
    return checkpoint


def read_checkpoint(source: Path) -> Checkpoint:
    if not source.is_dir():
        return Checkpoint([read_shard(source)], {})
    config = read_json(source / CONFIG) if (source / CONFIG).exists() else {}
    # A folder may also hold an adapter, or the same weights under other names.
    for prefix in ("model", ""):
        if indexes := sorted(source.glob(f"{prefix}*.safetensors.index.json")):
            return read_indexed(indexes[0], config)
        if paths := sorted(source.glob(f"{prefix}*.safetensors")):
            return Checkpoint([read_shard(path) for path in paths], config)
    raise ConversionError(f"{source} has no .safetensors file")


def create(path: Path, tensors: list[Tensor], metadata: dict[str, str]) -> None:
    """Writes a header, and gives each tensor its place."""
    header: dict[str, object] = {"__metadata__": metadata} if metadata else {}
    end = 0
    # Sizes with the most factors of 2 go first, which aligns every tensor.
    for tensor in sorted(tensors, key=lambda tensor: -math.gcd(tensor.bytes, 8)):
        tensor.path, tensor.start, end = path, end, end + tensor.bytes
        offsets = [tensor.start, end]
        header[tensor.name] = {
            "dtype": tensor.dtype,
            "shape": tensor.shape,
            "data_offsets": offsets,
        }
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text)
    for tensor in tensors:
        tensor.start += 8 + len(text)


def write_json(path: Path, value: dict[str, Any]) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n")


def sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
