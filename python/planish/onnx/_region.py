"""A region of a model as one compiled function."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

import planish
from planish.onnx._host import list_kinds

if TYPE_CHECKING:
    from planish.onnx._graph import Graph
    from planish.onnx._partition import Part


class Region:
    def __init__(self, graph: Graph, part: Part, device: str | None) -> None:
        # Nothing here may refer to the graph or a node: each holds all of the file's weights.
        steps = [(operation, node.outputs) for node, operation in part.steps if operation]
        names = {name for operation, _ in steps for name in operation.inputs}
        constants = {name: graph.constant(name) for name in names if name in graph.constants}
        self.inputs = inputs = part.inputs
        self.outputs = outputs = part.outputs
        self._kinds = Counter(operation.kind for operation, _ in steps)
        self._fills = [operation.fill for operation, _ in steps if operation.fill is not None]

        def function(*arrays: Any) -> list[Any]:
            given = iter(arrays)
            values: dict[str, Any] = constants | {name: next(given) for name in inputs}
            for operation, made in steps:
                fill = [] if operation.fill is None else [next(given)]
                results = operation.function(*(values[name] for name in operation.inputs), *fill)
                results = results if isinstance(results, list) else [results]
                values.update(zip(made, results, strict=True))
            return [values[name] for name in outputs]

        self._compiled = planish.compile(function, device=device)

    def run(self, arrays: list[np.ndarray], run_options: Any) -> list[np.ndarray]:
        results = self._compiled(*arrays, *self._fills)
        return [
            each if isinstance(each, np.ndarray) else np.asarray(each.to("cpu")) for each in results
        ]

    def explain(self, arrays: list[np.ndarray]) -> str:
        return self._compiled.explain(*arrays, *self._fills)

    def describe(self) -> str:
        return f"planish: {list_kinds(self._kinds)}"
