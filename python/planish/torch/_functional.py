"""Single operations for inference: planish runs each where it is faster, and torch elsewhere.

They keep nothing between calls, and read the weights where those lie.
"""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING, Any

import torch
from torch.nn import functional

import planish
from planish.torch import _patterns
from planish.torch._steps import snake_activation
from planish.torch._tensors import are_for_inference, to_array

if TYPE_CHECKING:
    import numpy as np

# With less to do, our call costs more than it saves. Measured on a Zen 5.
LEAST_VALUES = 16_384
_LEAST_VALUES_OF_A_NORM = 1 << 18
_LEAST_VALUES_OF_A_GELU = 1 << 20  # which gains only from our pool of memory
_LEAST_WEIGHTS = 1 << 17
_LEAST_PRODUCTS = 1 << 20

# Fewer rows than this do not fill a vector.
_LEAST_PACKED_ROWS = 16


def _takes(least: int, x: torch.Tensor, *others: torch.Tensor | None) -> bool:
    """Only contiguous input and its slices, for which torch's result has the strides of ours."""
    if not are_for_inference(x, *others) or x.numel() < least:
        return False
    return bool(x.is_contiguous()) or all(a > b > 0 for a, b in itertools.pairwise(x.stride()))


def elu(input: torch.Tensor, alpha: float) -> torch.Tensor:
    if not _takes(LEAST_VALUES, input):
        return functional.elu(input, alpha)
    return torch.from_numpy(planish.activate(to_array(input), planish.Activation("elu", alpha)))


def gelu(input: torch.Tensor, approximate: str = "none") -> torch.Tensor:
    name = {"none": "gelu", "tanh": "gelu_tanh"}.get(approximate)
    if name is None or not _takes(_LEAST_VALUES_OF_A_GELU, input):
        return functional.gelu(input, approximate=approximate)
    return torch.from_numpy(planish.activate(to_array(input), name))


def snake(x: torch.Tensor, alpha: Any, scale: Any) -> torch.Tensor:
    if _takes(LEAST_VALUES, x, alpha, scale) and x.ndim == 3:
        columns = (1, x.shape[1], 1), (x.shape[1], 1)
        if alpha.shape in columns and scale.shape in columns:
            activation = snake_activation(to_array(alpha), to_array(scale))
            return torch.from_numpy(planish.activate(to_array(x), activation))
    return _patterns.snake(x, alpha, scale)


def group_norm(
    input: torch.Tensor,
    groups: int,
    weight: torch.Tensor | None,
    bias: torch.Tensor | None,
    eps: float,
) -> torch.Tensor:
    if not _takes(_LEAST_VALUES_OF_A_NORM, input, weight, bias) or input.ndim != 3:
        return functional.group_norm(input, groups, weight, bias, eps)
    arrays = to_array(weight), to_array(bias)
    return torch.from_numpy(planish.group_norm(to_array(input), groups, *arrays, eps))


@functools.cache
def has_slow_products() -> bool:
    """Whether torch multiplies matrices with MKL on AMD, where that leaves AVX-512 unused."""
    capabilities = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    has_amd_instructions = capabilities.get("sse4a", False)
    has_avx512 = planish.instruction_set() == "avx512"
    return bool(has_amd_instructions and has_avx512 and torch.backends.mkl.is_available())


def _product(rows: np.ndarray, weight: np.ndarray, bias: np.ndarray | None) -> Any:
    """A convolution of one tap packs its filter, so the smaller operand takes that role."""
    if not _LEAST_PACKED_ROWS <= len(rows) < len(weight):
        return planish.conv1d(rows, weight[..., None], bias, layout="NLC")
    shape = len(rows), len(weight)
    biases = None if bias is None else planish.asarray(bias).broadcast_to(shape)
    return planish.conv1d(weight.T, rows[..., None], residual=biases)


def linear(
    input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    is_ours = (
        are_for_inference(input, weight, bias)
        and weight.numel() >= _LEAST_WEIGHTS
        and weight.dtype == torch.float32
        and weight.is_contiguous()
        and input.shape[-1:] == weight.shape[1:]
        and input.numel() * len(weight) >= _LEAST_PRODUCTS
        and (bias is None or bias.shape == weight.shape[:1])
        and has_slow_products()
    )
    if not is_ours:
        return functional.linear(input, weight, bias)
    outputs, inputs = weight.shape
    product = _product(to_array(input).reshape(-1, inputs), to_array(weight), to_array(bias))
    return torch.from_numpy(product.reshape(*input.shape[:-1], outputs))
