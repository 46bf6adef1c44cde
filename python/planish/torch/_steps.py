"""What each of torch's functions is in planish.

A rule has the signature of its torch namesake, less the options that we lack, and gets a node's
arguments. A call that does not fit that signature stays with torch.
"""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch.fx import Node

import planish
from planish import Activation, activate, math
from planish.torch._nodes import is_host_float, name_of, value_of

if TYPE_CHECKING:
    from collections.abc import Callable

    Rule = Callable[..., "Step | None"]


class Step(NamedTuple):
    """`function(*data, *fixed)`, where each of those is a node or a literal."""

    function: Callable[..., Any]
    data: tuple[Any, ...]
    fixed: tuple[Any, ...] = ()  # known when the region is traced: weights and settings
    is_view: bool = False
    is_in_place: bool = False  # on the first of `data`
    gains: bool = False  # enough to be worth a region


def _conv1d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: Any = 1,
) -> Step:
    fixed = weight, bias, stride, padding, dilation, groups
    return Step(lambda x, *rest: planish.Conv1d(*rest)(x), (input,), fixed, gains=True)


def _padded_conv1d(x: Any, sides: Any, mode: Any, *args: Any) -> Step:
    weight, bias, stride, _, dilation, groups = args
    mode = "zeros" if mode == "constant" else mode
    return _conv1d(x, weight, bias, stride, sides, dilation, groups)._replace(
        function=lambda x, *rest: planish.Conv1d(*rest, padding_mode=mode)(x)
    )


def _conv_transpose1d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: Any = 1,
    dilation: Any = 1,
) -> Step:
    fixed = weight, bias, stride, padding, output_padding, groups, dilation
    return Step(lambda x, *rest: planish.ConvTranspose1d(*rest)(x), (input,), fixed, gains=True)


def _activation(name: str, x: Any, inplace: Any, *alpha: Any) -> Step | None:
    if not isinstance(inplace, bool):  # `elu_` has a scale in that place
        return None
    return Step(
        lambda x, *alpha: activate(x, Activation(name, *alpha)), (x,), alpha, is_in_place=inplace
    )


def _plain_activation(name: str) -> Rule:
    return lambda input, inplace=False: _activation(name, input, inplace)


def _gelu(input: Any, approximate: str = "none") -> Step | None:
    return _activation("gelu_tanh" if approximate == "tanh" else "gelu", input, False)


def snake_activation(alpha: np.ndarray, scale: np.ndarray) -> Activation:
    with np.errstate(divide="ignore", over="ignore"):
        return Activation("snake", alpha.ravel(), 1 / scale.ravel())


def _snake(x: Any, alpha: Any, scale: Any) -> Step:
    return Step(
        lambda x, *fixed: activate(x, snake_activation(*fixed)), (x,), (alpha, scale), gains=True
    )


def _arithmetic(function: Callable[..., Any]) -> Rule:
    return lambda input, other: Step(function, (input, other))


def _in_place(rule: Rule) -> Rule:
    def changed(*args: Any, **kwargs: Any) -> Step | None:
        step = rule(*args, **kwargs)
        return step and step._replace(is_in_place=True)

    changed.__signature__ = inspect.signature(rule)  # type: ignore[attr-defined]
    return changed


def _alias(x: Any) -> Step:
    return Step(lambda x: x, (x,), is_view=True)


def _dropout(input: Any, p: Any = 0.5, training: Any = True, inplace: Any = False) -> Step | None:
    return _alias(input) if training is False and not isinstance(p, Node) else None


def _transpose(input: Any, dim0: Any, dim1: Any) -> Step:
    def run(x: Any, first: int, second: int) -> Any:
        order = list(range(x.ndim))
        order[first], order[second] = order[second], order[first]
        return x.transpose(order)

    return Step(run, (input,), (dim0, dim1), is_view=True)


def _slice(x: Any, index: Any) -> Step | None:
    spans = index if isinstance(index, tuple) else (index,)
    if not all(span is ... or isinstance(span, slice) for span in spans):
        return None
    return Step(lambda x, index: x[index], (x,), (index,), is_view=True)


def _group_norm(
    input: Any, num_groups: Any, weight: Any = None, bias: Any = None, eps: Any = 1e-5
) -> Step:
    return Step(planish.group_norm, (input,), (num_groups, weight, bias, eps))


def _layer_norm(
    input: Any, normalized_shape: Any, weight: Any = None, bias: Any = None, eps: Any = 1e-5
) -> Step | None:
    is_last_axis = isinstance(normalized_shape, tuple | list) and len(normalized_shape) == 1
    return Step(planish.layer_norm, (input,), (weight, bias, eps)) if is_last_axis else None


_POINTWISE: dict[str, Rule] = {
    "add": _arithmetic(math.add),
    "sub": _arithmetic(math.subtract),
    "mul": _arithmetic(math.multiply),
    "div": _arithmetic(math.divide),
    "truediv": _arithmetic(math.divide),
    "elu": lambda input, alpha=1.0, inplace=False: _activation("elu", input, inplace, alpha),
    "leaky_relu": lambda input, negative_slope=0.01, inplace=False: _activation(
        "leaky_relu", input, inplace, negative_slope
    ),
    **{name: _plain_activation(name) for name in ("relu", "sigmoid", "silu", "tanh")},
}
_RULES: dict[str, Rule] = {
    **_POINTWISE,
    **{f"{name}_": _in_place(rule) for name, rule in _POINTWISE.items()},
    **{f"i{name}": _in_place(_POINTWISE[name]) for name in ("add", "sub", "mul", "truediv")},
    "alias": _alias,
    "conv1d": _conv1d,
    "conv_transpose1d": _conv_transpose1d,
    "dropout": _dropout,
    "gelu": _gelu,
    "getitem": _slice,
    "group_norm": _group_norm,
    "layer_norm": _layer_norm,
    "padded_conv1d": _padded_conv1d,
    "snake": _snake,
    "transpose": _transpose,
}


def nodes_in(values: Any) -> list[Node]:
    found: list[Node] = []
    torch.fx.map_arg(values, found.append)
    return found


def step_for(node: Node, steady: set[Node]) -> Step | None:
    """Return the node in planish's terms, if we can compute it. `steady` nodes may be fixed."""
    rule = _RULES.get(name_of(node))
    if rule is None or node in steady or not is_host_float(node) or value_of(node).requires_grad:
        return None
    try:
        inspect.signature(rule).bind(*node.args, **node.kwargs)
    except TypeError:
        return None
    step = rule(*node.args, **node.kwargs)
    if step is None or not steady.issuperset(nodes_in(step.fixed)):
        return None

    def is_operand(each: Node) -> bool:
        if isinstance(value_of(each), float | torch.SymFloat):
            return each in steady
        return is_host_float(each) and value_of(each).dtype == value_of(node).dtype

    has_plain_data = all(isinstance(each, Node) or type(each) in (int, float) for each in step.data)
    return step if has_plain_data and all(map(is_operand, node.all_input_nodes)) else None
