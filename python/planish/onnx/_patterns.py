"""Activations and norms that exporters spell out in elementary nodes.

A pattern is a tuple of an operator and the patterns of its inputs, a name that stands for the same
value wherever it appears, or a number that a constant must equal. "Sub:centered" also names the
node's result. Add and Mul match in either order.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx.numpy_helper import to_array

import planish
from planish.onnx._operations import Operation, activation, by_channel, integers

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from planish.onnx._graph import Graph, Node

    Pattern = tuple[Any, ...] | str | float
    Names = dict[str, str]

# ONNX Runtime passes over the data five times or more for a norm or a snake. In multiply-adds.
_SAVED_PER_VALUE = 32


def _match(graph: Graph, pattern: Pattern, value: str, names: Names) -> Iterator[Names]:
    """Yield each way to extend `names` so that `pattern` describes `value`."""
    if isinstance(pattern, str):
        if names.get(pattern, value) == value:
            yield names | {pattern: value}
    elif isinstance(pattern, tuple):
        kind, _, name = pattern[0].partition(":")
        node = graph.makers.get(value)
        if node is None or node.kind != kind or len(node.inputs) < len(pattern) - 1:
            return
        if kind == "Shape" and (node.attribute("start") or node.attribute("end") is not None):
            return
        if name:
            if names.get(name, value) != value:
                return
            names = names | {name: value}
        yield from _match_all(graph, pattern[1:], node.inputs, names)
        if kind in ("Add", "Mul") and node.inputs[0] != node.inputs[1]:
            yield from _match_all(graph, pattern[1:], node.inputs[::-1], names)
    elif (number := _scalar(graph, value)) is not None and math.isclose(
        number, pattern, rel_tol=2e-7
    ):
        yield names


def _match_all(
    graph: Graph, patterns: tuple[Pattern, ...], values: tuple[str, ...], names: Names
) -> Iterator[Names]:
    if not patterns:
        yield names
        return
    for extended in _match(graph, patterns[0], values[0], names):
        yield from _match_all(graph, patterns[1:], values[1:], extended)


def _scalar(graph: Graph, name: str) -> float | None:
    """With more axes, a constant could raise the rank of the result."""
    return graph.number(name) if name in graph.constants and graph.shape(name) == () else None


def _squares(kind: str, *inputs: Pattern) -> list[Pattern]:
    first = (f"{kind}:squared", *inputs)
    return [("Pow", first, 2.0), ("Mul", first, "squared")]


def _named(name: str) -> Callable[[Graph, Names], Operation]:
    return lambda graph, names: activation(name, names["x"], name)


def _snake(graph: Graph, names: Names) -> Operation | None:
    x = names["x"]
    alpha = by_channel(graph, names["alpha"], x)
    beta = by_channel(graph, names.get("beta") or names["gain"], x)
    if alpha is None or beta is None or not np.all((np.abs(beta) > 1e-30) & (np.abs(beta) < 1e30)):
        return None
    return activation(
        "snake", x, planish.Activation("snake", alpha, beta if "beta" in names else 1 / beta)
    )


def _mean_axis(graph: Graph, name: str, rank: int) -> int | None:
    node = graph.makers[name]
    axes = integers(graph, node, "axes", 1)
    return axes[0] % rank if axes and len(axes) == 1 and node.attribute("keepdims", 1) else None


def _group_norm(kind: str, inputs: list[str], groups: int, channels: int, eps: float) -> Operation:
    """`inputs` are x, of rank 3, and perhaps a weight and a bias of any shape that broadcasts."""

    def for_each_channel(x: Any, operand: Any) -> Any:
        if isinstance(operand, np.ndarray):
            return np.broadcast_to(operand, (1, channels, 1)).ravel()
        return operand.broadcast_to((x.shape[0], channels, 1))

    def normalize(x: Any, weight: Any = None, bias: Any = None) -> Any:
        if weight is None:
            return planish.group_norm(x, groups, eps=eps)
        try:
            weight, bias = for_each_channel(x, weight), for_each_channel(x, bias)
        except ValueError:
            return planish.group_norm(x, groups, eps=eps) * weight + bias
        return planish.group_norm(x, groups, weight, bias, eps)

    return Operation(kind, inputs, normalize)


def _may_be_by_channel(graph: Graph, name: str, x: str) -> bool:
    if name in graph.constants:
        return isinstance(by_channel(graph, name, x), np.ndarray)
    shape = graph.shape(name)
    return shape is None or shape[-1:] in ((None,), (1,))


def _norm(graph: Graph, names: Names) -> Operation | None:
    x, eps = names["x"], _scalar(graph, names["eps"])
    shape = graph.shape(x)
    if not shape or eps is None or eps <= 0:
        return None
    axis = _mean_axis(graph, names["mean"], len(shape))
    if axis is None or axis != _mean_axis(graph, names["variance"], len(shape)):
        return None
    affine = [names[name] for name in ("weight", "bias") if name in names]
    length = shape[axis]
    along_axis = (length, *[1] * (len(shape) - 1 - axis))
    fits = [along_axis, (1,) * axis + along_axis]

    is_over_time = len(shape) == 3 and axis == 2
    if is_over_time and shape[1] and all(_may_be_by_channel(graph, each, x) for each in affine):
        return _group_norm("instance norm", [x, *affine], shape[1], shape[1], eps)
    if not all(each in graph.constants and graph.shape(each) in fits for each in affine):
        return None
    weight, bias = [graph.weight(each).ravel() for each in affine] or (None, None)
    return Operation("layer norm", [x], lambda x: planish.layer_norm(x, weight, bias, eps, axis))


def _torch_group_norm(graph: Graph, names: Names) -> Operation | None:
    x = names["x"]
    shape = graph.shape(x)
    grouped, ones, zeros = (graph.constant(names[name]) for name in ("grouped", "ones", "zeros"))
    if shape is None or len(shape) != 3 or grouped is None or ones is None or zeros is None:
        return None
    groups, channels = ones.size, shape[1]
    affine = [names["weight"], names["bias"]]
    if (
        not channels
        or channels % groups
        or grouped.tolist() != [0, groups, -1]
        or np.any(ones != 1)
        or np.any(zeros)
        or not all(_may_be_by_channel(graph, each, x) for each in affine)
    ):
        return None
    eps = graph.makers[names["normal"]].attribute("epsilon", 1e-5)
    return _group_norm("group norm", [x, *affine], groups, channels, eps)


def _fill_value(graph: Graph, names: Names) -> Any:
    value = graph.makers[names["filled"]].attribute("value")
    return np.zeros((), np.float32) if value is None else to_array(value).reshape(())


def _plus_zeros(graph: Graph, names: Names) -> Operation | None:
    return Operation("Add", [names["x"]], lambda x: x) if _fill_value(graph, names) == 0 else None


def _full_like(graph: Graph, names: Names) -> Operation | None:
    value = _fill_value(graph, names)
    return Operation(
        "ConstantOfShape", [names["x"]], lambda x, fill: fill.broadcast_to(x.shape), fill=value
    )


def _affine(normal: Pattern) -> Pattern:
    return "Add", ("Mul", normal, "weight"), "bias"


_ERF_PLUS_ONE = [
    ("Add", ("Erf", scaled), 1.0)
    for scaled in (("Div", "x", math.sqrt(2)), ("Mul", "x", math.sqrt(0.5)))
]
_GELUS = [
    pattern
    for term in _ERF_PLUS_ONE
    for pattern in (
        ("Mul", ("Mul", "x", term), 0.5),
        ("Mul", ("Mul", "x", 0.5), term),
        ("Mul", ("Mul", term, 0.5), "x"),
    )
]
_SNAKES = [
    ("Add", "x", term)
    for square in _squares("Sin", ("Mul", "x", "alpha"))
    for term in (("Mul", square, "gain"), ("Div", square, "beta"))
]
_CENTERED = "x", ("ReduceMean:mean", "x")
_NORMS = [
    ("Div", ("Sub", *_CENTERED), ("Sqrt", ("Add", ("ReduceMean:variance", square), "eps")))
    for square in _squares("Sub", *_CENTERED)
]
_TORCH_GROUP_NORM = (
    "Reshape",
    ("InstanceNormalization:normal", ("Reshape", "x", "grouped"), "ones", "zeros"),
    ("Shape", "x"),
)
_FULL_LIKE = "ConstantOfShape:filled", ("Shape", "x")

_RULES: list[tuple[list[Any], Callable[[Graph, Names], Operation | None]]] = [
    (_GELUS, _named("gelu")),
    ([("Mul", "x", ("Sigmoid", "x"))], _named("silu")),
    (_SNAKES, _snake),
    ([*map(_affine, _NORMS), *_NORMS], _norm),
    ([_affine(_TORCH_GROUP_NORM)], _torch_group_norm),
    ([("Add", "x", _FULL_LIKE)], _plus_zeros),
    ([_FULL_LIKE], _full_like),
]


def translate_pattern(graph: Graph, node: Node) -> Operation | None:
    """Return the operation that ends in `node`, if it is one of those above."""
    for patterns, translate in _RULES:
        for pattern in patterns:
            if not pattern[0].startswith(node.kind):
                continue
            for names in _match(graph, pattern, node.outputs[0], {}):
                if operation := translate(graph, names):
                    is_long = operation.kind.endswith(("norm", "snake"))
                    return operation._replace(saving=_SAVED_PER_VALUE if is_long else 0)
    return None
