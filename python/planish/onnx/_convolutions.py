"""Conv and ConvTranspose nodes as layers, with a Pad in front of them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import planish
from planish.onnx._operations import Operation, integers, with_axes, without_axes

if TYPE_CHECKING:
    from collections.abc import Sequence

    from planish.onnx._graph import Graph, Node

_PADDING_MODES = {"constant": "zeros", "reflect": "reflect", "edge": "replicate"}

# What a layer saves, in multiply-adds: a part of its own, and some for each value that it makes.
# With one tap it saves nothing, since ONNX Runtime then has a plain matrix product.
_SAVED_PER_PRODUCT = 0.5
_SAVED_PER_VALUE = 32


def _time_axis(graph: Graph, node: Node, weight: Sequence[int]) -> int | None:
    """Return which of the axes after the channels is time, if the other does nothing."""
    if len(weight) == 3:
        return 0
    shape = graph.shape(node.inputs[0])
    if len(weight) != 4 or shape is None or len(shape) != 4:
        return None
    for unit in (0, 1):
        if (
            shape[2 + unit] == weight[2 + unit] == 1
            and node.attribute("strides", [1, 1])[unit] == 1
            and node.attribute("output_padding", [0, 0])[unit] == 0
            and not any(node.attribute("pads", [])[unit::2])
        ):
            return 1 - unit
    return None


def _automatic_padding(
    node: Node, taps: int, stride: int, length: int | None
) -> tuple[int, int] | None:
    if node.kind == "ConvTranspose":
        total = taps - stride
        if total < 0 or any(node.attribute("output_padding", [])):
            return None
    elif stride == 1:
        total = taps - 1
    elif length is not None and taps >= stride:
        total = taps - 1 - (length - 1) % stride
    else:
        return None
    less, more = total // 2, total - total // 2
    return (less, more) if node.attribute("auto_pad") == "SAME_UPPER" else (more, less)


def _pad_before(graph: Graph, x: str, rank: int, axis: int) -> tuple[str, list[int], str] | None:
    """If a Pad along `axis` alone makes `x`, return its input, its two widths and its mode."""
    pad = graph.makers.get(x)
    if pad is None or pad.kind != "Pad" or pad.input(3):
        return None
    widths = integers(graph, pad, "pads", 1)
    mode = _PADDING_MODES.get(pad.attribute("mode", "constant"))
    if widths is None or mode is None or (pad.input(2) and graph.number(pad.inputs[2]) != 0):
        return None
    if len(widths) != 2 * rank or min(widths) < 0 or sum(widths) != sum(widths[axis::rank]):
        return None
    return pad.inputs[0], widths[axis::rank], mode


def translate_convolution(graph: Graph, node: Node, algorithm: str) -> Operation | None:
    x, weight_name, bias_name = (node.input(index) for index in range(3))
    if not graph.is_float32(weight_name) or node.attribute("output_shape"):
        return None
    if not all(name in graph.constants for name in node.inputs[1:] if name):
        return None
    if (axis := _time_axis(graph, node, graph.constants[weight_name].dims)) is None:
        return None
    weight, bias = graph.weight(weight_name), graph.constant(bias_name)
    rank, taps = weight.ndim, weight.shape[2 + axis]
    stride, dilation = (node.attribute(name, [1, 1])[axis] for name in ("strides", "dilations"))

    padding: Any = node.attribute("pads", [0] * 2 * (rank - 2))[axis :: rank - 2]
    automatic = node.attribute("auto_pad", "NOTSET")
    if automatic != "NOTSET" and any(padding):
        return None
    if automatic in ("SAME_UPPER", "SAME_LOWER"):
        shape = graph.shape(x)
        padding = _automatic_padding(node, taps, stride, shape[2 + axis] if shape else None)
        if padding is None or dilation != 1:
            return None

    settings = {"stride": stride, "dilation": dilation, "groups": node.attribute("group", 1)}
    settings["algorithm"] = algorithm
    if node.kind == "ConvTranspose":
        settings["output_padding"] = node.attribute("output_padding", [0, 0])[axis]
    elif pad := _pad_before(graph, x, rank, 2 + axis):
        source, (left, right), mode = pad
        if mode == "zeros" or not any(padding):
            x, padding = source, (padding[0] + left, padding[1] + right)
            settings["padding_mode"] = mode

    make = planish.Conv1d if node.kind == "Conv" else planish.ConvTranspose1d
    try:
        layer = make(
            weight.reshape(*weight.shape[:2], taps), bias, padding=tuple(padding), **settings
        )
    except ValueError:
        return None

    products = weight.size / (stride if layer.transposed else 1)
    saving = (
        products * _SAVED_PER_PRODUCT + layer.out_channels * _SAVED_PER_VALUE if taps > 1 else 0
    )
    if rank == 3:
        return Operation(node.kind, [x], layer, saving)
    unit = [3 - axis]
    return Operation(
        node.kind, [x], lambda x: with_axes(layer(without_axes(x, unit)), unit), saving
    )
