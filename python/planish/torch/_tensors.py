"""Which tensors we may compute on, and their passage to arrays and back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.autograd import forward_ad
from torch.utils._device import DeviceContext

from planish import _core

if TYPE_CHECKING:
    from collections.abc import Sequence

FLOATS = (torch.float32, torch.float64)
_TYPES = (torch.Tensor, torch.nn.Parameter)
_DLPACK_CPU, _DLPACK_CUDA = (1, 0), (2, 0)


def is_transformed() -> bool:
    """Whether torch.func or forward-mode differentiation is at work. We have no rules for them."""
    return bool(torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0)


def is_watched() -> bool:
    """Whether anything records or changes what torch does, and so must see every operation."""
    if torch.compiler.is_compiling() or torch._C._get_tracing_state() or is_transformed():
        return True
    if torch._C._len_torch_function_stack():
        modes = torch.overrides._get_current_function_mode_stack()
        if not all(isinstance(mode, DeviceContext) for mode in modes):
            return True
    return bool(torch._C._len_torch_dispatch_stack())


def is_ordinary(x: Any) -> bool:
    return type(x) in _TYPES and x.layout is torch.strided and not x.is_nested


def are_plain(tensors: Sequence[Any]) -> bool:
    """Whether these are host tensors of one float dtype, and nothing records what torch does."""
    if is_watched() or torch.is_autocast_enabled("cpu"):
        return False
    for each in tensors:
        if not (is_ordinary(each) and each.is_cpu and each.numel()):
            return False
        if each.dtype is not tensors[0].dtype:
            return False
    return tensors[0].dtype in FLOATS


def needs_gradient(tensors: Sequence[torch.Tensor]) -> bool:
    return torch.is_grad_enabled() and any(each.requires_grad for each in tensors)


def are_for_inference(*values: Any) -> bool:
    """Whether those that are not None are plain tensors, and need no gradient."""
    tensors = [each for each in values if each is not None]
    return are_plain(tensors) and not needs_gradient(tensors)


class _Exported:
    """A tensor for planish's own stream. torch's `__dlpack__` would take 13 us to find that out."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._tensor = tensor.resolve_conj().resolve_neg()

    def __dlpack__(self, **_: Any) -> Any:
        return torch.to_dlpack(self._tensor)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CUDA if self._tensor.is_cuda else _DLPACK_CPU


def to_array(value: Any) -> Any:
    """Return a tensor's memory in a form that planish takes, and anything else as it is.

    For a tensor on `cuda`, here and in `to_tensor`, the current stream must be the default one.
    """
    if not isinstance(value, torch.Tensor):
        return value
    return value.numpy(force=True) if value.is_cpu else _core.asarray(_Exported(value), None)


def to_tensor(result: Any) -> torch.Tensor:
    if isinstance(result, np.ndarray):
        return torch.from_numpy(result)
    return torch.from_dlpack(result.__dlpack__())


def fingerprint(value: Any) -> Any:
    """Return something small that changes when a host tensor does. Anything else is its own.

    This reads every byte, since a tensor's version counter misses writes through `.data` or numpy.
    """
    if not isinstance(value, torch.Tensor):
        return value
    return value.shape, value.dtype, _core.fingerprint(to_array(value.contiguous()))
