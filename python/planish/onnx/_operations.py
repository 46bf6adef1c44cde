"""Single ONNX nodes as planish calls. A translator returns None to leave its node alone."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import planish
from planish import Activation

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from planish.onnx._graph import Graph, Node

    Translator = Callable[[Graph, Node], "Operation | None"]

# Exporters write "to the end" as the largest int32 or int64.
_END = 2**31 - 1


class Operation(NamedTuple):
    """Makes a node's outputs, as one array or a list. It may read from further up than the node."""

    kind: str
    inputs: Sequence[str]
    function: Callable[..., Any]
    saving: float = 0  # in multiply-adds, for each frame that a layer makes, or else each value
    fill: np.ndarray | None = None  # a last argument: only placeholders broadcast to free lengths


def activation(kind: str, x: str, setting: str | Activation) -> Operation:
    return Operation(kind, [x], lambda x: planish.activate(x, setting))


def by_channel(graph: Graph, name: str, x: str) -> float | np.ndarray | None:
    """Return a constant as a number, or as one for each channel of `x`, if it broadcasts so."""
    value, shape = graph.constant(name), graph.shape(x)
    if value is None or shape is None or value.ndim > len(shape):
        return None
    if value.size == 1:
        return float(value.item())
    aligned = (1,) * (len(shape) - value.ndim) + value.shape
    is_by_channel = len(shape) >= 3 and aligned[1] == value.size == shape[1]
    return value.ravel() if is_by_channel else None


def integers(graph: Graph, node: Node, name: str, index: int, default: Any = None) -> Any:
    """Return a list that is an attribute or, in later opsets, an input; None if not constant."""
    if not node.input(index):
        return node.attribute(name, default)
    value = graph.constant(node.inputs[index])
    return None if value is None else value.ravel().tolist()


def _calls(function: Callable[..., Any]) -> Translator:
    return lambda graph, node: Operation(node.kind, node.inputs, function)


def _activates(name: str, default_alpha: float | None = None) -> Translator:
    return lambda graph, node: activation(
        node.kind, node.inputs[0], Activation(name, node.attribute("alpha", default_alpha))
    )


def _gelu(graph: Graph, node: Node) -> Operation:
    is_tanh = node.attribute("approximate") == "tanh"
    return activation(node.kind, node.inputs[0], "gelu_tanh" if is_tanh else "gelu")


def _prelu(graph: Graph, node: Node) -> Operation | None:
    x, slope = node.inputs
    alpha = by_channel(graph, slope, x)
    return None if alpha is None else activation(node.kind, x, Activation("leaky_relu", alpha))


def _pow(graph: Graph, node: Node) -> Operation | None:
    x, exponent = node.inputs
    is_square = graph.number(exponent) == 2 and graph.shape(exponent) == ()
    return Operation(node.kind, [x], lambda x: x * x) if is_square else None


def _batch_norm(graph: Graph, node: Node) -> Operation | None:
    x, *names = node.inputs
    shape = graph.shape(x)
    is_training = len(node.outputs) > 1 or node.attribute("training_mode")
    if is_training or shape is None or not all(name in graph.constants for name in names):
        return None
    weight, bias, mean, variance = (
        graph.weight(name).astype(np.float64).reshape(-1, *[1] * (len(shape) - 2)) for name in names
    )
    factor = weight / np.sqrt(variance + node.attribute("epsilon", 1e-5))
    scale, shift = factor.astype(np.float32), (bias - mean * factor).astype(np.float32)
    return Operation(node.kind, [x], lambda x: x * scale + shift)


def _instance_norm(graph: Graph, node: Node) -> Operation | None:
    shape, eps = graph.shape(node.inputs[1]), node.attribute("epsilon", 1e-5)
    if not shape or (channels := shape[0]) is None:
        return None
    return Operation(
        node.kind,
        node.inputs,
        lambda x, weight, bias: planish.group_norm(x, channels, weight, bias, eps),
    )


def _layer_norm(graph: Graph, node: Node) -> Operation | None:
    x, *affine = (name for name in node.inputs if name)
    shape, eps = graph.shape(x), node.attribute("epsilon", 1e-5)
    if not shape or len(node.outputs) > 1 or node.attribute("axis", -1) not in (-1, len(shape) - 1):
        return None
    if shape[-1] is None or any(graph.shape(name) != shape[-1:] for name in affine):
        return None
    return Operation(
        node.kind,
        [x, *affine],
        lambda x, weight, bias=None: planish.layer_norm(x, weight, bias, eps),
    )


def _sliced(x: Any, slices: dict[int, slice]) -> Any:
    index = [slice(None)] * x.ndim
    for axis, part in slices.items():
        index[axis] = part
    return x[tuple(index)] if slices else x


def _slice(graph: Graph, node: Node) -> Operation | None:
    starts, ends = integers(graph, node, "starts", 1), integers(graph, node, "ends", 2)
    if starts is None or ends is None:
        return None
    axes = integers(graph, node, "axes", 3, range(len(starts)))
    steps = integers(graph, node, "steps", 4, [1] * len(starts))
    # Backwards, ONNX clamps otherwise than Python.
    if axes is None or steps is None or any(step < 1 for step in steps):
        return None
    slices = {
        axis: slice(start, None if end >= _END else end, step)
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True)
        if (start, min(end, _END), step) != (0, _END, 1)
    }
    return Operation(node.kind, node.inputs[:1], lambda x: _sliced(x, slices))


def _split(graph: Graph, node: Node) -> Operation | None:
    shape, axis, count = graph.shape(node.inputs[0]), node.attribute("axis", 0), len(node.outputs)
    if shape is None or (length := shape[axis]) is None:
        return None
    sizes = integers(graph, node, "split", 1, [length // count] * count)
    if sizes is None or sum(sizes) != length:
        return None
    bounds = list(itertools.pairwise(itertools.accumulate(sizes, initial=0)))
    return Operation(
        node.kind, node.inputs[:1], lambda x: [_sliced(x, {axis: slice(*each)}) for each in bounds]
    )


def _transpose(graph: Graph, node: Node) -> Operation:
    order = node.attribute("perm", ())
    return Operation(node.kind, node.inputs, lambda x: x.transpose(*order))


def without_axes(x: Any, axes: Sequence[int]) -> Any:
    """Drop axes of length 1. Unlike an index, this raises if they are longer."""
    dropped = np.lib.array_utils.normalize_axis_tuple(axes, x.ndim)
    return x.reshape([length for axis, length in enumerate(x.shape) if axis not in dropped])


def with_axes(x: Any, axes: Sequence[int]) -> Any:
    rank = x.ndim + len(axes)
    added = np.lib.array_utils.normalize_axis_tuple(axes, rank)
    return x[tuple(None if axis in added else slice(None) for axis in range(rank))]


def _changes_axes(function: Callable[[Any, Sequence[int]], Any]) -> Translator:
    def translate(graph: Graph, node: Node) -> Operation | None:
        axes = integers(graph, node, "axes", 1)
        return Operation(node.kind, node.inputs[:1], lambda x: function(x, axes)) if axes else None

    return translate


def _reshape(graph: Graph, node: Node) -> Operation | None:
    """Takes one that only adds or drops axes of length 1, if it does anything."""
    before, after = graph.named_shape(node.inputs[0]), graph.named_shape(node.outputs[0])
    if before is None or after is None:
        return None
    first, second = ([length for length in shape if length != 1] for shape in (before, after))
    # The size stays, so where all lengths but a free one are equal, that one is too.
    changed = [new for old, new in zip(first, second, strict=False) if old != new]
    if len(first) != len(second) or list(map(type, changed)) not in ([], [str]):
        return None
    dropped, added = ([i for i, n in enumerate(shape) if n == 1] for shape in (before, after))
    if dropped == added:
        return Operation(node.kind, node.inputs[:1], lambda x: x)
    return Operation(
        node.kind, node.inputs[:1], lambda x: with_axes(without_axes(x, dropped), added)
    )


TRANSLATORS: dict[str, Translator] = {
    "Add": _calls(planish.math.add),
    "Sub": _calls(planish.math.subtract),
    "Mul": _calls(planish.math.multiply),
    "Div": _calls(planish.math.divide),
    "Neg": _calls(lambda x: -x),
    "Pow": _pow,
    "Cos": _calls(planish.math.cos),
    "Erf": _calls(planish.math.erf),
    "Exp": _calls(planish.math.exp),
    "Sin": _calls(planish.math.sin),
    "Elu": _activates("elu", 1.0),
    "Gelu": _gelu,
    "LeakyRelu": _activates("leaky_relu", 0.01),
    "PRelu": _prelu,
    "Relu": _activates("relu"),
    "Sigmoid": _activates("sigmoid"),
    "Tanh": _activates("tanh"),
    "BatchNormalization": _batch_norm,
    "InstanceNormalization": _instance_norm,
    "LayerNormalization": _layer_norm,
    "Identity": _calls(lambda x: x),
    "Reshape": _reshape,
    "Slice": _slice,
    "Split": _split,
    "Squeeze": _changes_axes(without_axes),
    "Transpose": _transpose,
    "Unsqueeze": _changes_axes(with_axes),
}
