"""Plans for a float dtype, or for the ones that quantized weights had."""

import json
import re

from planish._convert.files import FLOATS, Checkpoint, Tensor, setting
from planish._convert.layers import is_gpt2_layer
from planish._convert.plan import Job, Plan, kept, without_quantization
from planish._convert.sources import ORIGINAL_DTYPES, find_weights
from planish._convert.weights import Packed, Plain, Weight, as_matrices

SPELLINGS = {name: spelling for spelling, name in FLOATS.items()}
FLOAT_FORMATS = [*SPELLINGS, "original"]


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
