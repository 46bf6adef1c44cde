"""A model as a list of parts that run one after another."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from planish.onnx._graph import Graph, Unsuited, shape_in
from planish.onnx._host import (
    HostPart,
    fold_constants,
    open_interface,
    replaces_weights,
    require_numpy_type,
    run_session,
    seed_noise,
)
from planish.onnx._partition import Saving, estimate_savings, partition, translate
from planish.onnx._region import Region

if TYPE_CHECKING:
    from collections.abc import Mapping

    import onnx

    from planish.onnx._partition import Step

# A cut takes as long as this many multiply-adds: two more calls from Python, and a plan for the
# new length.
_COST_OF_A_CUT = 3e6

# A model with no more constants than this may also be loaded whole, for calls too short to cut.
_SMALL_MODEL = 1 << 20


class RegionError(Exception):
    """planish refused a region's arguments."""


class Pipeline:
    """With a `device` it takes every region that it can, and else those that should pay."""

    def __init__(
        self, model: onnx.ModelProto, options: Any, providers: Any, device: str | None
    ) -> None:
        graph = Graph(model)
        for each in (*graph.inputs, *model.graph.output):
            require_numpy_type(each.name, each.type.tensor_type.elem_type)
        if replaces_weights(graph, options):
            raise Unsuited("the options replace a weight")
        fold_constants(graph)
        if not graph.inputs or not all(name in graph.makers for name in graph.outputs):
            raise Unsuited("an output is an input or a constant")
        seed_noise(graph)
        graph.infer_types()
        steps = translate(graph)
        savings, usual_frames = estimate_savings(graph, steps)
        size = sum(math.prod(tensor.dims) for tensor in graph.constants.values())
        may_decline = device is None and size <= _SMALL_MODEL

        def saving_of(steps: list[Step]) -> Saving:
            own = [savings[node.outputs[0]] for node, each in steps if each and each.saving]
            return Saving(sum(each.fixed for each in own), sum(each.per_frame for each in own))

        def pays(steps: list[Step]) -> bool:
            if device is not None:
                return any(step.is_layer for step in steps)
            saving = saving_of(steps)
            is_decided_by_call = may_decline and saving.per_frame > 0
            return is_decided_by_call or saving.at(usual_frames) >= _COST_OF_A_CUT

        parts = partition(graph, steps, pays)
        regions = [part for part in parts if part.is_region]
        if not regions:
            raise Unsuited("none of its convolutions would be faster")
        saving = saving_of([step for region in regions for step in region.steps])
        shortfall = len(regions) * _COST_OF_A_CUT - saving.fixed
        least_frames = shortfall / saving.per_frame if may_decline and shortfall > 0 else 0

        self._parts = [
            Region(graph, part, device)
            if part.is_region
            else HostPart(
                graph,
                [step.node for step in part.steps],
                part.inputs,
                part.outputs,
                options,
                providers,
            )
            for part in parts
        ]
        last_readers = {name: part for part in self._parts for name in part.inputs}
        self._last_uses = [
            [x for x in part.inputs if last_readers[x] is part and x not in graph.outputs]
            for part in self._parts
        ]
        self.output_names = graph.outputs
        self.entrance = open_interface(graph, graph.inputs)
        self.exit = open_interface(graph, list(map(graph.with_shape, model.graph.output)))
        self._input_names = [each.name for each in graph.inputs]
        self._overridable = {each.name for each in model.graph.input} - set(self._input_names)
        # An input's frames are the product of its free lengths.
        self._least_sizes = [
            (each.name, least_frames * math.prod(filter(None, shape_in(each) or ())))
            for each in graph.inputs
        ]

    def takes(self, output_names: Any, feed: Mapping[str, Any]) -> bool:
        """Whether a call is for the parts, and not for the whole model."""
        for name, least_size in self._least_sizes:
            value = feed.get(name)
            if (value.size if isinstance(value, np.ndarray) else 1) >= least_size:
                break
        else:
            return False
        if output_names and not set(output_names).issubset(self.output_names):
            return False
        return self._overridable.isdisjoint(feed)

    def run(
        self, feed: Mapping[str, Any], run_options: Any, lines: list[str] | None = None
    ) -> dict[str, np.ndarray]:
        """Return the outputs by name, and describe each part in `lines`."""
        checked = run_session(self.entrance, self._input_names, feed, run_options)
        values = dict(zip(self._input_names, checked, strict=True))
        for part, last_uses in zip(self._parts, self._last_uses, strict=True):
            arrays = [values[name] for name in part.inputs]
            try:
                values.update(zip(part.outputs, part.run(arrays, run_options), strict=True))
            except (ValueError, TypeError, IndexError) as error:
                raise RegionError(error) from error
            if lines is not None:
                lines.append(part.describe())
                if isinstance(part, Region):
                    lines.append(textwrap.indent(part.explain(arrays), "    "))
            for name in last_uses:
                del values[name]
        return values

    def describe(self) -> list[str]:
        return [part.describe() for part in self._parts]
