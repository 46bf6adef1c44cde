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


def is_transformed() -> bool:
    """Whether torch.func or forward-mode differentiation is at work. We have no rules for them."""
    return bool(torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0)


def are_plain(tensors: Sequence[Any]) -> bool:
    """Whether these are host tensors of one float dtype, and nothing records what torch does."""
    if torch.compiler.is_compiling() or torch._C._get_tracing_state() or is_transformed():
        return False
    if torch.is_autocast_enabled("cpu") or torch._C._len_torch_dispatch_stack():
        return False
    if torch._C._len_torch_function_stack():
        modes = torch.overrides._get_current_function_mode_stack()
        if not all(isinstance(mode, DeviceContext) for mode in modes):
            return False
    for each in tensors:
        if type(each) not in (torch.Tensor, torch.nn.Parameter) or each.dtype != tensors[0].dtype:
            return False
        if not each.is_cpu or each.layout != torch.strided or each.is_nested or not each.numel():
            return False
    return tensors[0].dtype in FLOATS


def needs_gradient(tensors: Sequence[torch.Tensor]) -> bool:
    return torch.is_grad_enabled() and any(each.requires_grad for each in tensors)


def to_array(value: Any) -> Any:
    """Return a tensor's memory in a form that planish takes, and anything else as it is."""
    if not isinstance(value, torch.Tensor):
        return value
    return value.numpy(force=True) if value.is_cpu else value.detach()


def to_tensor(result: Any) -> torch.Tensor:
    return torch.from_numpy(result) if isinstance(result, np.ndarray) else torch.from_dlpack(result)


def fingerprint(value: Any) -> Any:
    """Return something small that changes when a host tensor does. Anything else is its own.

    This reads every byte, since a tensor's version counter misses writes through `.data` or numpy.
    """
    if not isinstance(value, torch.Tensor):
        return value
    return value.shape, value.dtype, _core.fingerprint(to_array(value.contiguous()))
