"""What a conversion will do, worked out from headers before anything is written."""

import json
from dataclasses import dataclass, field
from typing import Any

from planish._convert.files import Checkpoint, ConversionError, Shard, Tensor
from planish._convert.sources import MLX_FORMAT, ORIGINAL_DTYPES, QUANTIZATION_KEYS
from planish._convert.weights import Plain, Scaled, Weight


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

    def __post_init__(self) -> None:
        names: set[str] = set()
        for tensor in (tensor for job in self.jobs for tensor in job.target.tensors):
            if tensor.name in names:
                raise ConversionError(f"the target needs the name {tensor.name}, which is taken")
            names.add(tensor.name)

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


def without_quantization(config: dict[str, Any], dtype: str | None = None) -> dict[str, Any]:
    """`config` and the sections in it, with `dtype` wherever they name one."""
    result = {key: value for key, value in config.items() if key not in QUANTIZATION_KEYS}
    for key, value in result.items():
        if key.endswith("_config") and isinstance(value, dict):
            result[key] = without_quantization(value, dtype)
        elif dtype and key in ("dtype", "torch_dtype"):
            result[key] = dtype
    return result
