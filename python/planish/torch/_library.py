"""Makes a planish function an operator of `torch.ops.planish`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

import planish
from planish.torch._tensors import (
    call_on_cuda,
    is_ordinary,
    is_transformed,
    is_watched,
    needs_gradient,
    to_array,
)

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    Function = Callable[..., torch.Tensor]

_library = torch.library.Library("planish", "DEF")

_DTYPES = {
    torch.device("cpu"): (torch.float32, torch.float64, torch.complex64, torch.complex128),
    torch.device("cuda:0"): (torch.float32, torch.complex64),
}


def _are_ours(tensors: Sequence[torch.Tensor]) -> bool:
    device = tensors[0].device
    dtypes = _DTYPES.get(device, ())
    for each in tensors:
        if each.dtype not in dtypes or each.device != device or not each.numel():
            return False
    return bool(tensors[0].is_cpu or torch.version.hip is None)


def _needs_dispatch(tensors: Sequence[torch.Tensor]) -> bool:
    """Whether torch has more to do than call our kernel, which takes it longer than a small one."""
    for each in tensors:
        if not is_ordinary(each) or each.is_conj() or each.is_neg():
            return True
    return needs_gradient(tensors) or bool(torch.autograd._profiler_enabled())


def _differentiate(formula: Function) -> Callable[..., Any]:
    """Return a backward function that computes `formula` again, with autograd watching."""

    def backward(needs: Sequence[bool], grad: torch.Tensor, *args: Any) -> list[Any]:
        with torch.enable_grad():
            own = [arg.view_as(arg) if need else arg for arg, need in zip(args, needs, strict=True)]
            result = formula(*own)
        wanted = [arg for arg, need in zip(own, needs, strict=True) if need]
        grads = list(
            torch.autograd.grad(result, wanted, grad, create_graph=torch.is_grad_enabled())
        )
        return [grads.pop(0) if need else None for need in needs]

    return backward


def define(
    schema: str,
    run: Callable[..., Any],
    formula: Function,
    backward: Callable[..., Any] | None = None,
    *,
    is_linear: bool = False,
) -> Function:
    """Register an operator, and return a function that calls it.

    Its tensors come first.
    `run` computes it on arrays. `formula` says the same in other operators: it gives the shape,
    and serves the tensors that we do not. `backward(needs, grad, *args)` returns the gradients of
    the leading arguments, and is by default the formula's. If `is_linear`, it gets no tensors.
    """
    name = schema.partition("(")[0]
    leading = schema.partition("->")[0].count("Tensor")
    gradients = backward or _differentiate(formula)

    def dense_formula(*args: Any) -> torch.Tensor:
        return formula(*args).contiguous()

    def compute(tensors: list[torch.Tensor], args: Sequence[Any]) -> torch.Tensor:
        if not _are_ours(tensors):
            return dense_formula(*args)
        if tensors[0].is_cpu:
            return torch.from_numpy(
                run(*map(to_array, args[:leading]), *args[leading:])
            ).contiguous()
        try:
            return call_on_cuda(run, args[:leading], args[leading:]).contiguous()
        except planish.DeviceError:
            # A CUDA graph cannot capture a check that reads a value.
            if not torch.cuda.is_current_stream_capturing():
                raise
        return dense_formula(*args)

    def kernel(*args: Any) -> torch.Tensor:
        return compute([arg for arg in args[:leading] if arg is not None], args)

    def save(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.settings = [None if isinstance(arg, torch.Tensor) else arg for arg in inputs]
        ctx.save_for_backward(
            *(arg if isinstance(arg, torch.Tensor) and not is_linear else None for arg in inputs)
        )

    def step_back(ctx: Any, grad: torch.Tensor) -> tuple[Any, ...]:
        saved = zip(ctx.saved_tensors, ctx.settings, strict=True)
        args = [setting if tensor is None else tensor for tensor, setting in saved]
        grads = gradients([need is True for need in ctx.needs_input_grad], grad, *args)
        return *grads, *[None] * (len(args) - len(grads))

    _library.define(schema, tags=[torch.Tag.pt2_compliant_tag])
    _library.impl(name, kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(f"planish::{name}", dense_formula, lib=_library)
    torch.library.register_autograd(f"planish::{name}", step_back, setup_context=save, lib=_library)
    operator = getattr(torch.ops.planish, name).default

    def call(*args: Any) -> torch.Tensor:
        if is_watched():
            return formula(*args) if is_transformed() else operator(*args)
        tensors = [arg for arg in args[:leading] if arg is not None]
        return operator(*args) if _needs_dispatch(tensors) else compute(tensors, args)

    return call
