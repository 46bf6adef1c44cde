"""The STFT node as a planish call."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import planish
from planish.onnx._operations import Operation, without_axes

if TYPE_CHECKING:
    from planish.onnx._graph import Graph, Node

# The multiply-adds' worth of time that ONNX Runtime spends on each point of a frame, on a Zen 5.
# Where the length is no power of two, it takes Bluestein's algorithm.
_SAVED_PER_POINT = 1000
_SAVED_PER_POINT_OF_BLUESTEIN = 5000


def translate_stft(graph: Graph, node: Node) -> Operation | None:
    x, step, window_name, length_name = (node.input(index) for index in range(4))
    shape, hop, window = graph.shape(x), graph.number(step), graph.constant(window_name)
    length = graph.number(length_name) if length_name or window is None else window.size
    is_real = shape is not None and len(shape) >= 2 and shape[2:] in ((), (1,))
    if not is_real or not hop or not length or min(hop, length) < 1:
        return None
    n_fft = int(length)
    if window_name and (window is None or window.shape != (n_fft,)):
        return None
    # A phase is exported as atan(imaginary / real). In an empty bin, that is NaN unless both are
    # rounding errors, as ONNX Runtime's are.
    if not node.attribute("onesided", 1) or node.outputs[0] in graph.values_reaching("Atan"):
        return None

    def transform(x: Any) -> Any:
        samples = x if x.ndim == 2 else without_axes(x, [2])
        spectrum: Any = planish.signal.stft(
            samples, n_fft, int(hop), window=window, center=False, axis=-1
        )
        return spectrum.transpose(0, 2, 1)[..., None].view(np.float32)

    is_power_of_two = n_fft.bit_count() == 1
    per_point = _SAVED_PER_POINT if is_power_of_two else _SAVED_PER_POINT_OF_BLUESTEIN
    return Operation(node.kind, [x], transform, n_fft * per_point)
