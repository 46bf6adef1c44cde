"""Cuts a graph into regions for planish, and parts for ONNX Runtime between them.

Each node gets the earliest turn that its inputs allow: even for ONNX Runtime, odd for us. A region
is a connected set of nodes in one turn, so no path leaves it and comes back. Regions that would not
pay for the cut are handed back, and the turns are dealt again.
"""

from __future__ import annotations

import math
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

from planish.onnx._convolutions import translate_convolution
from planish.onnx._graph import CONVOLUTIONS, LAYERS
from planish.onnx._operations import TRANSLATORS
from planish.onnx._patterns import translate_pattern
from planish.onnx._transforms import translate_stft

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from planish.onnx._graph import Graph, Node
    from planish.onnx._operations import Operation

_TRANSLATORS = TRANSLATORS | {"STFT": translate_stft}

# The length at which a region must pay if lengths are free: a sentence's phonemes, or two seconds
# of mel frames. A model that downsamples by more than the second is taken to read samples, and to
# end at that length.
_USUAL_FRAMES = 150
_RATE_AFTER_SAMPLES = 1 / 16


class Step(NamedTuple):
    node: Node
    operation: Operation | None  # None for ONNX Runtime

    @property
    def reads(self) -> Sequence[str]:
        return self.operation.inputs if self.operation else self.node.reads

    @property
    def is_layer(self) -> bool:
        return self.operation is not None and self.node.kind in LAYERS


class Part(NamedTuple):
    steps: list[Step]
    inputs: list[str]
    outputs: list[str]

    @property
    def is_region(self) -> bool:
        return self.steps[0].operation is not None


class Saving(NamedTuple):
    """The time that a region should save, in multiply-adds."""

    fixed: float
    per_frame: float  # of the model's input

    def at(self, frames: float) -> float:
        return self.fixed + self.per_frame * frames


def translate(graph: Graph) -> list[Step]:
    # Layers that reach a rounding, as a text encoder's reach the durations, take the direct sum,
    # which has the least error: a rounding that falls the other way changes the result's length.
    rounded = graph.values_reaching("Ceil", "Floor", "Round")
    return [Step(node, _translate_node(graph, node, rounded)) for node in graph.nodes]


def _translate_node(graph: Graph, node: Node, rounded: set[str]) -> Operation | None:
    if all(name in graph.constants for name in node.reads):
        return None
    if node.kind in CONVOLUTIONS:
        return translate_convolution(
            graph, node, "direct" if node.outputs[0] in rounded else "auto"
        )
    if not all(map(graph.is_float32, node.outputs)):
        return None
    operation = translate_pattern(graph, node)
    if operation is None and node.kind in _TRANSLATORS:
        operation = _TRANSLATORS[node.kind](graph, node)
    return operation if operation and all(map(graph.is_float32, operation.inputs)) else None


def _change_of_rate(graph: Graph, node: Node) -> float:
    if node.kind == "STFT":
        return 1 / (graph.number(node.inputs[1]) or 1)
    stride: int = math.prod(node.attribute("strides", [])) if node.kind in CONVOLUTIONS else 1
    return 1 / stride if node.kind == "Conv" else stride


def _saving_of(graph: Graph, node: Node, each: float, rate: float) -> Saving:
    """`each` is for a frame of a layer's result, and for a value of any other."""
    batch, *lengths = graph.shape(node.outputs[0]) or (None, None, None)
    if node.kind in LAYERS:
        lengths = lengths[:1] if node.kind == "STFT" else lengths[1:]
    saving = each * (batch or 1) * math.prod(length or 1 for length in lengths)
    return Saving(0, saving * rate) if None in lengths else Saving(saving, 0)


def estimate_savings(graph: Graph, steps: list[Step]) -> tuple[dict[str, Saving], float]:
    """Return the saving of each operation by its result's name, and a usual input's length."""
    rates: dict[str, float] = {}  # a value's frames for each frame of the model's input
    savings = {}
    for node, operation in steps:
        rate = max((rates[name] for name in node.reads if name in rates), default=1)
        rate *= _change_of_rate(graph, node)
        rates.update(dict.fromkeys(node.outputs, rate))
        if operation and operation.saving:
            savings[node.outputs[0]] = _saving_of(graph, node, operation.saving, rate)
    lowest = min(rates.values())
    return savings, _USUAL_FRAMES / (lowest if lowest < _RATE_AFTER_SAMPLES else 1)


def _live(graph: Graph, steps: list[Step]) -> list[Step]:
    needed = set(graph.outputs)
    live = []
    for step in reversed(steps):
        if not needed.isdisjoint(step.node.outputs):
            needed.update(step.reads)
            live.append(step)
    return live[::-1]


def _near_layers(steps: list[Step]) -> set[int]:
    """Return the ids of the operations that lead to a layer, or from one, with no cut."""
    near = set()
    for order, is_forward in ((steps, True), (steps[::-1], False)):
        reached: set[str] = set()
        for step in order:
            ends = step.reads, step.node.outputs
            behind, ahead = ends if is_forward else ends[::-1]
            if step.operation and (step.is_layer or not reached.isdisjoint(behind)):
                reached.update(ahead)
                near.add(id(step.operation))
    return near


def _connected(steps: list[Step]) -> list[list[Step]]:
    """Group the steps that share a value."""
    leaders: dict[str, str] = {}

    def leader(name: str) -> str:
        while leaders.setdefault(name, name) != name:
            leaders[name] = leaders[leaders[name]]
            name = leaders[name]
        return name

    made = {name for step in steps for name in step.node.outputs}
    for step in steps:
        # Layers that read the same input make one call, as a query, a key and a value do.
        for name in (*step.node.outputs, *(x for x in step.reads if step.is_layer or x in made)):
            leaders[leader(name)] = leader(step.node.outputs[0])
    groups = defaultdict(list)
    for step in steps:
        groups[leader(step.node.outputs[0])].append(step)
    return list(groups.values())


def _deal(steps: list[Step]) -> list[list[Step]]:
    """Return the steps of each part, in an order in which the parts can run."""
    made_in: dict[str, int] = {}
    turns = defaultdict(list)
    for step in steps:
        turn = max((made_in.get(name, 0) for name in step.reads), default=0)
        turn += turn % 2 != (step.operation is not None)
        made_in.update(dict.fromkeys(step.node.outputs, turn))
        turns[turn].append(step)
    return [
        group
        for turn in sorted(turns)
        for group in (_connected(turns[turn]) if turn % 2 else [turns[turn]])
    ]


def partition(graph: Graph, steps: list[Step], pays: Callable[[list[Step]], bool]) -> list[Part]:
    kept = _near_layers(steps)
    while True:
        steps = [each if id(each.operation) in kept else Step(each.node, None) for each in steps]
        groups = _deal(_live(graph, steps))
        regions = [group for group in groups if group[0].operation]
        refused = {id(step.operation) for group in regions if not pays(group) for step in group}
        if not refused:
            break
        kept -= refused

    parts = []
    needed = set(graph.outputs)
    for group in reversed(groups):
        made = dict.fromkeys(name for step in group for name in step.node.outputs)
        reads = dict.fromkeys(name for step in group for name in step.reads)
        inputs = [name for name in reads if name not in made and name not in graph.constants]
        parts.append(Part(group, inputs, [name for name in made if name in needed]))
        needed.update(inputs)
    return parts[::-1]
