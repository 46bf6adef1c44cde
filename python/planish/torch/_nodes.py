"""Questions about the nodes of a graph from torch.compile."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Node

from planish.torch._tensors import FLOATS

_MODULES = ("torch", "torch.nn.functional", "torch._C._nn", "_operator", "planish.torch._patterns")

# Functions and methods that change no tensor and no mode, unless given `out` or `inplace`.
_PURE = frozenset(
    """
    _weight_norm abs add alias chunk contiguous cos detach div exp expand flip float floordiv
    getitem item mod mul neg norm pad permute pow reciprocal reshape rsqrt sigmoid sin size split
    sqrt square squeeze sub sum sym_sum tanh to transpose truediv unsqueeze view
    """.split()  # noqa: SIM905
)

# These change what a tensor is, not its values.
_REDEFINING = frozenset(
    """
    as_strided_ detach_ requires_grad_ resize_ resize_as_ set_ squeeze_ swapaxes_ swapdims_ t_
    transpose_ unsqueeze_
    """.split()  # noqa: SIM905
)


def name_of(node: Any) -> str:
    """Return the name of a method, or of a function of torch's or Python's own. Else ""."""
    if not isinstance(node, Node):
        return ""
    if node.op == "call_method":
        return str(node.target)
    is_known = node.op == "call_function" and getattr(node.target, "__module__", "") in _MODULES
    return str(getattr(node.target, "__name__", "")) if is_known else ""


def value_of(node: Any) -> Any:
    """Return the fake tensor or symbol that a node stands for. A literal stands for itself."""
    return node.meta.get("example_value") if isinstance(node, Node) else node


def has_true_values(graph: torch.fx.Graph) -> bool:
    """Whether `value_of` can be trusted. It shows each tensor as it is at the graph's end."""
    names = (getattr(node.target, "__name__", str(node.target)) for node in graph.nodes)
    return _REDEFINING.isdisjoint(name.partition(".")[0] for name in names)


def is_pure(node: Node) -> bool:
    if node.op in ("placeholder", "get_attr"):
        return True
    return name_of(node) in _PURE and not {"out", "inplace"} & node.kwargs.keys()


def is_host_float(node: Any) -> bool:
    value = value_of(node)
    is_tensor = isinstance(value, torch.Tensor) and value.layout == torch.strided
    if not is_tensor or value.is_nested or value.device.type != "cpu" or value.dtype not in FLOATS:
        return False
    return None not in map(hint_of, (*value.shape, *value.stride()))


def hint_of(size: Any) -> Any:
    """Return a size as it was in the call that was traced, or None if it depends on data."""
    return size.node.hint if isinstance(size, torch.SymInt) else size


def made_from(graph: torch.fx.Graph, *, buffers: bool) -> set[Node]:
    """Return the nodes that depend only on parameters and settings, and on buffers if asked.

    They seldom change between calls. That is a guess, so only speed may depend on it.
    """
    found: set[Node] = set()
    for node in graph.nodes:
        if node.op == "placeholder":
            is_buffer = buffers and "_buffers_" in node.name
            is_setting = bool(node.users) and all(name_of(user) == "item" for user in node.users)
            is_steady = is_buffer or is_setting or isinstance(value_of(node), torch.nn.Parameter)
        else:
            is_steady = bool(node.all_input_nodes) and found.issuperset(node.all_input_nodes)
        if is_steady:
            found.add(node)
    return found
