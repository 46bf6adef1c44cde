"""Rewrites what models spell out in several nodes as one, which torch can still run.

A region takes any length only if no size is among its inputs, so sizes are removed where they say
nothing.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.nn import functional

from planish.torch._nodes import is_host_float, is_pure, name_of, value_of

if TYPE_CHECKING:
    from collections.abc import Callable


def alias(x: torch.Tensor) -> torch.Tensor:
    return x.view_as(x)


def snake(x: torch.Tensor, alpha: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
    return x + scale * torch.sin(alpha * x) ** 2


def padded_conv1d(
    x: torch.Tensor, sides: tuple[int, int], mode: str, weight: torch.Tensor, *rest: Any
) -> torch.Tensor:
    return torch.conv1d(functional.pad(x, sides, mode), weight, *rest)


def _become(node: Node, function: Callable[..., Any], *args: Any) -> None:
    node.op, node.target, node.args, node.kwargs = "call_function", function, args, {}


def _nothing_changes_between(first: Node, last: Node) -> bool:
    node = first.next
    while node is not last and is_pure(node):
        node = node.next
    return node is last


def _operands(node: Any, name: str, count: int = 2) -> tuple[Any, ...]:
    """Return the arguments of a plain call of this name that only one node uses, or else ()."""
    is_match = name_of(node) == name and len(node.args) == count and not node.kwargs
    return tuple(node.args) if is_match and len(node.users) == 1 else ()


def _both_orders(operands: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    return [operands, operands[::-1]] if len(operands) == 2 else []


def _is_by_channel(node: Any, x: Node) -> bool:
    if not is_host_float(node) or not is_host_float(x) or value_of(x).ndim != 3:
        return False
    shape, channels = value_of(node).shape, value_of(x).shape[1]
    is_column = len(shape) in (2, 3) and statically_known_true(shape[-2] == channels)
    return bool(is_column and statically_known_true(shape.numel() == channels))


def _angle_of_squared_sine(node: Any) -> Any:
    power = _operands(node, "pow")
    square = power[:1] if power[1:] == (2,) else _operands(node, "square", 1)
    sine = _operands(square[0], "sin", 1) if square else ()
    return sine[0] if sine else None


def find_snake(node: Node) -> tuple[Any, ...]:
    """Return the arguments of `snake`, if that is the sum which `node` makes, and else ()."""
    for x, term in _both_orders(() if node.kwargs else node.args):
        for scale, squared in _both_orders(_operands(term, "mul")):
            angle = _angle_of_squared_sine(squared)
            for alpha, other in _both_orders(_operands(angle, "mul")):
                if other is x and _nothing_changes_between(angle, node):
                    return x, alpha, scale
    return ()


def _join_snake(node: Node) -> None:
    operands = find_snake(node)
    if operands and all(_is_by_channel(each, operands[0]) for each in operands[1:]):
        _become(node, snake, *operands)


def _find_padding(node: Node) -> None:
    pad: Any = node.args[0] if len(node.args) == 7 else None
    if name_of(pad) != "pad" or len(pad.users) != 1 or node.args[4] not in (0, (0,), [0], "valid"):
        return
    given = dict(zip(("input", "pad", "mode", "value"), pad.args, strict=False)) | pad.kwargs
    sides = given["pad"]
    if not isinstance(sides, tuple | list) or [type(side) for side in sides] != [int, int]:
        return
    if min(sides) >= 0 and not given.get("value") and _nothing_changes_between(pad, node):
        mode = given.get("mode", "constant")
        _become(node, padded_conv1d, given["input"], tuple(sides), mode, *node.args[1:])


def _drop_same_shape(node: Node) -> None:
    if not node.args or not is_host_float(node.args[0]):
        return
    before, after = value_of(node.args[0]), value_of(node)
    if before.dtype == after.dtype and before.ndim == after.ndim:
        pairs = zip(before.shape, after.shape, strict=True)
        if all(statically_known_true(first == second) for first, second in pairs):
            _become(node, alias, node.args[0])


def _count_slice_from_end(node: Node) -> None:
    """Turns x[..., a : x.shape[-1] - b] into x[..., a:-b]."""
    x, index = node.args
    if not is_host_float(x) or not isinstance(index, tuple) or len(index) != 2:
        return
    span = index[1]
    if (
        index[0] is ...
        and isinstance(span, slice)
        and isinstance(value_of(span.stop), torch.SymInt)
    ):
        stop = value_of(span.stop)
        cut = (value_of(x).shape[-1] - stop).node.maybe_as_int()
        if cut is not None and cut >= 0 and statically_known_true(stop >= 0):
            node.args = x, (..., slice(span.start, -cut or None, span.step))


_REWRITES = {
    "add": _join_snake,
    "conv1d": _find_padding,
    "getitem": _count_slice_from_end,
    "reshape": _drop_same_shape,
    "view": _drop_same_shape,
}


def simplify(graph: torch.fx.Graph) -> None:
    for node in graph.nodes:
        if name_of(node) in _REWRITES and is_host_float(node) and not value_of(node).requires_grad:
            _REWRITES[name_of(node)](node)
    drop_unused(graph)


def drop_unused(graph: torch.fx.Graph) -> None:
    for node in reversed(graph.nodes):
        if name_of(node) and is_pure(node) and not node.users:
            graph.erase_node(node)
