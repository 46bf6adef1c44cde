"""A stretch of a graph that runs as one `planish.compile` program."""

from __future__ import annotations

import logging
import threading
from typing import TYPE_CHECKING, Any

import torch
from torch.fx import Node
from torch.utils.weak import WeakIdKeyDictionary

import planish
from planish.torch._nodes import hint_of, is_host_float, value_of
from planish.torch._steps import nodes_in
from planish.torch._tensors import are_for_inference, fingerprint, to_array

if TYPE_CHECKING:
    from planish.torch._steps import Step

_log = logging.getLogger("planish.torch")

# A program may be traced at any call. It finds its constants here, so as not to keep them alive.
_calling = threading.local()


def _memory_order(node: Node) -> list[int]:
    strides = [hint_of(stride) for stride in value_of(node).stride()]
    return sorted(range(len(strides)), key=lambda axis: -strides[axis])


def _laid_out(tensor: torch.Tensor, order: list[int]) -> torch.Tensor:
    """A later `view` may count on the strides that torch would have given."""
    if order == sorted(order):
        return tensor.contiguous()
    result = torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype, device="cpu")
    return result.copy_(tensor)


def _origin(node: Node) -> Node:
    """Return a parameter or buffer that a tensor is made from."""
    while tensors := [each for each in node.all_input_nodes if is_host_float(each)]:
        node = tensors[0]
    return node


class Region(torch.nn.Module):  # type: ignore[misc]
    """Called with the values of `inputs`, it returns those of `outputs`.

    The program holds copies of its constants, and is made again when any of them changes.
    """

    def __init__(self, steps: dict[Node, Step], parameters: set[Node]) -> None:
        super().__init__()
        fixed = nodes_in([step.fixed for step in steps.values()])
        used = dict.fromkeys(each for node in steps for each in node.all_input_nodes)
        outside = [node for node in used if node not in steps]
        self._constants = [node for node in outside if node in fixed or node in parameters]
        self._data = [node for node in outside if node not in self._constants]
        self._steps = steps
        # Models of one class share a graph. A weight tells them apart, and ends a program's life.
        owner = _origin(next(step.fixed[0] for step in steps.values() if step.gains))
        self._programs = WeakIdKeyDictionary()

        self.inputs = [owner, *self._data, *self._constants]
        self.outputs = [node for node in steps if not steps.keys() >= node.users.keys()]
        self._orders = list(map(_memory_order, self.outputs))
        self._in_torch = self._copy_nodes()

    def _copy_nodes(self) -> torch.fx.GraphModule:
        graph = torch.fx.Graph()
        copies = {node: graph.placeholder(node.name) for node in self.inputs[1:]}
        for node in self._steps:
            copies[node] = graph.node_copy(node, copies.__getitem__)
        graph.output([copies[node] for node in self.outputs])
        return torch.fx.GraphModule({}, graph)

    def _run(self, *data: Any) -> list[Any]:
        values = dict(
            zip(self.inputs[1:], (*data, *map(to_array, _calling.constants)), strict=True)
        )
        for node, step in self._steps.items():
            args = torch.fx.map_arg((*step.data, *step.fixed), values.__getitem__)
            values[node] = step.function(*args)
        return [values[node] for node in self.outputs]

    def forward(self, owner: torch.Tensor, *args: Any) -> Any:
        tensors = [arg for arg in args if isinstance(arg, torch.Tensor)]
        if not are_for_inference(*tensors):
            return self._in_torch(*args)
        data, constants = args[: len(self._data)], args[len(self._data) :]
        key = list(map(fingerprint, constants))
        known, program = self._programs.get(owner, (None, None))
        if key != known:
            program = planish.compile(self._run)
            self._programs[owner] = key, program
        _calling.constants = constants
        try:
            results = program(*map(to_array, data))
        except (ValueError, TypeError, IndexError) as error:
            _log.debug("torch runs a region that planish refused: %s", error)
            return self._in_torch(*args)
        finally:
            _calling.constants = None
        return list(map(_laid_out, map(torch.from_numpy, results), self._orders))
