"""Which tensors we may compute on, and their passage to arrays and back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch.autograd import forward_ad
from torch.utils._device import DeviceContext

from planish import _core

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

FLOATS = (torch.float32, torch.float64)
_TYPES = (torch.Tensor, torch.nn.Parameter)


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


def to_array(value: Any) -> Any:
    """Return a host tensor's memory as a numpy array, and anything else as it is."""
    return value.numpy(force=True) if isinstance(value, torch.Tensor) else value


def _view_on_cuda(tensor: torch.Tensor | None) -> Any:
    if tensor is None:
        return None
    return _core.view_on_cuda(tensor.data_ptr(), tensor.is_complex(), tensor.shape, tensor.stride())


def call_on_cuda(
    function: Callable[..., Any], tensors: Sequence[Any], settings: Sequence[Any]
) -> torch.Tensor:
    """Call `function` on torch's current stream, with torch's memory.

    `tensors` are float32 or complex64 on `cuda:0`, with no lazy conjugate or sign, or None.
    """
    block, is_complex, *layout = _core.call_on_stream(
        torch._C._cuda_getCurrentRawStream(0),
        lambda size: tensors[0].new_empty(size // 4, dtype=torch.float32),
        lambda: function(*map(_view_on_cuda, tensors), *settings),
    )
    return (block.view(torch.complex64) if is_complex else block).as_strided_(*layout)


def fingerprint(value: Any) -> Any:
    """Return something small that changes when a host tensor does. Anything else is its own.

    This reads every byte, since a tensor's version counter misses writes through `.data` or numpy.
    """
    if not isinstance(value, torch.Tensor):
        return value
    return value.shape, value.dtype, _core.fingerprint(to_array(value.contiguous()))
