"""`accelerate`, which gives a model's layers subclasses that compute with planish.

A layer keeps its parameters, hooks and attributes, and gains none. So torch goes on saving, moving
and copying it, and every call can fall back on the class that it had.
"""

from __future__ import annotations

import contextlib
import functools
from typing import TYPE_CHECKING, Any

import torch
from torch import nn
from torch.nn.utils import parametrize
from torch.utils.weak import WeakIdKeyDictionary

import planish
from planish.torch import _conv, _functional, _spelled_out
from planish.torch._tensors import (
    are_for_inference,
    are_plain,
    fingerprint,
    needs_gradient,
    to_array,
)

if TYPE_CHECKING:
    from collections.abc import Callable

# For each module, a planish layer and what it was made from.
_layers = WeakIdKeyDictionary()


def _present(*tensors: torch.Tensor | None) -> list[torch.Tensor]:
    return [each for each in tensors if each is not None]


def _run_layer(
    module: nn.Module, make: Callable[..., Any], x: torch.Tensor, *args: Any, **options: Any
) -> torch.Tensor:
    key = [*map(fingerprint, args), options]
    known, layer = _layers.get(module, (None, None))
    if key != known:
        layer = make(*map(to_array, args), **options)
        _layers[module] = key, layer
    return torch.from_numpy(layer(to_array(x)))


def _restore(original: type) -> Any:
    """Pickles name this function, so it must stay here."""
    return object.__new__(_accelerated(original))


class _Accelerated(nn.Module):  # type: ignore[misc]
    _class_before: type

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _restore, (self._class_before,), self.__getstate__()

    def __prepare_scriptable__(self) -> nn.Module:
        plain: nn.Module = object.__new__(_with_parametrizations(self, self._class_before))
        vars(plain).update(vars(self))
        return plain

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        result = super()._apply(*args, **kwargs)
        if not all(are_plain([each]) for each in self.parameters()):
            _layers.pop(self, None)  # `.to()` has taken the weights where we do not follow
        return result


# Where planish refuses the arguments, torch is left to take them or to raise its own error.
_refusal = contextlib.suppress(ValueError, TypeError)


class _Conv1d(nn.Conv1d):  # type: ignore[misc]
    def _has_few_frames(self, x: torch.Tensor, weight: torch.Tensor) -> bool:
        """Then torch reads large weights once, and we twice. The limits are from a Zen 5."""
        if x.ndim < 2 or self.groups > 1 or weight.numel() < 50_000:
            return False
        taps = weight.shape[-1]
        return bool(x.numel() // x.shape[-2] < (32 if taps == 1 else taps + 2 * self.stride[0]))

    def _conv_forward(
        self, input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None
    ) -> torch.Tensor:
        tensors = _present(input, weight, bias)
        if are_plain(tensors) and not self._has_few_frames(input, weight):
            mode = self.padding_mode
            padding = (
                self.padding if mode == "zeros" else tuple(self._reversed_padding_repeated_twice)
            )
            args = weight, bias, self.stride, padding, self.dilation, self.groups
            with _refusal:
                if not needs_gradient(tensors):
                    return _run_layer(self, planish.Conv1d, input, *args, padding_mode=mode)
                if _conv.is_worth_an_operator(input, weight, self.stride[0]):
                    return _conv.conv1d(input, *args, padding_mode=mode)
        return super()._conv_forward(input, weight, bias)


class _ConvTranspose1d(nn.ConvTranspose1d):  # type: ignore[misc]
    def forward(self, input: torch.Tensor, output_size: list[int] | None = None) -> torch.Tensor:
        if output_size is not None or self.padding_mode != "zeros":
            return super().forward(input, output_size)
        # A parametrization runs each time that its tensor is read, so each is read once.
        weight, bias = self.weight, self.bias
        settings = self.stride, self.padding, self.output_padding, self.groups, self.dilation
        if are_plain(tensors := _present(input, weight, bias)):
            with _refusal:
                if not needs_gradient(tensors):
                    return _run_layer(self, planish.ConvTranspose1d, input, weight, bias, *settings)
                if _conv.is_worth_an_operator(input, weight):
                    return _conv.conv_transpose1d(input, weight, bias, *settings)
        return torch.conv_transpose1d(input, weight, bias, *settings)


class _Linear(nn.Linear):  # type: ignore[misc]
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return _functional.linear(input, self.weight, self.bias)


class _GroupNorm(nn.GroupNorm):  # type: ignore[misc]
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return _functional.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class _ELU(nn.ELU):  # type: ignore[misc]
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward(input) if self.inplace else _functional.elu(input, self.alpha)


class _GELU(nn.GELU):  # type: ignore[misc]
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return _functional.gelu(input, self.approximate)


class _SpelledOut(_Accelerated):
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        is_ours = len(args) == 1 and not kwargs and are_for_inference(*args, *self.parameters())
        if is_ours and args[0].numel() >= _functional.LEAST_VALUES:
            return _spelled_out.run(self, self._class_before, *args)
        return super().forward(*args, **kwargs)


_FASTER = {
    nn.Conv1d: _Conv1d,
    nn.ConvTranspose1d: _ConvTranspose1d,
    nn.Linear: _Linear,
    nn.GroupNorm: _GroupNorm,
    nn.ELU: _ELU,
    nn.GELU: _GELU,
}


@functools.cache
def _accelerated(original: type) -> type:
    """Ours goes between a user's subclass and torch's class, where `super()` finds it."""
    faster = [ours for theirs, ours in _FASTER.items() if issubclass(original, theirs)]
    bases: tuple[Any, ...]
    if original in _FASTER:
        bases = _Accelerated, *faster
    else:
        bases = (_Accelerated, original, *faster) if faster else (_SpelledOut, original)
    return type(original.__name__, bases, {"_class_before": original})


def _may_gain(module: nn.Module) -> bool:
    if isinstance(module, _Accelerated | nn.modules.lazy.LazyModuleMixin | torch.jit.ScriptModule):
        return False
    if isinstance(module, nn.Linear):
        return _functional.has_slow_products()
    if isinstance(module, tuple(_FASTER)):
        return True
    return _spelled_out.may_be_activation(type(module)) and not module._modules


def _with_parametrizations(module: nn.Module, base: type) -> type:
    """A parametrized module has a class of its own, which must stay directly above `base`."""
    if not parametrize.is_parametrized(module):
        return base
    return type(type(module).__name__, (base,), dict(vars(type(module))))


def accelerate(model: nn.Module) -> nn.Module:
    """Make the 1-D convolutions of `model`, and layers around them, run on planish. Return it.

    A call that we cannot serve, or would serve more slowly, goes to torch as before.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"accelerate: model must be a torch.nn.Module, got {type(model).__name__}")
    for module in model.modules():
        if _may_gain(module):
            original = parametrize.type_before_parametrizations(module)
            # torch's quantization tells its own subclasses apart by their exact type.
            if not original.__module__.startswith("torch.ao."):
                module.__class__ = _with_parametrizations(module, _accelerated(original))
    return model
