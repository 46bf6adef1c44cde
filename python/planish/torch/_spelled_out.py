"""Activations that a model spells out in a module of its own, as codecs do with snake.

The module's `forward` is recorded with stand-ins for its tensors. So a class's name only says
that it is worth a look, and what it computes decides.
"""

from __future__ import annotations

import types
from typing import TYPE_CHECKING, Any

import torch
from torch import fx, nn
from torch.utils.weak import WeakIdKeyDictionary

from planish.torch import _functional
from planish.torch._nodes import is_pure, name_of
from planish.torch._patterns import drop_unused, find_snake

if TYPE_CHECKING:
    from collections.abc import Callable

_NAMES = ("snake", "gelu")
_OF_EVERY_MODULE = vars(nn.Module()).keys() - {"training"}
# What is inside any other attribute could change unseen.
_SETTINGS = (bool, int, float, str, types.NoneType, types.BuiltinFunctionType)

# For each module, the settings that it was recorded with, and its function or None.
_recorded = WeakIdKeyDictionary()


def may_be_activation(kind: type) -> bool:
    return any(name in kind.__name__.lower() for name in _NAMES)


def _settings_of(module: nn.Module) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if name not in _OF_EVERY_MODULE}


def _record(kind: Any, settings: dict[str, Any], tensors: dict[str, Any]) -> fx.Graph | None:
    graph = fx.Graph()
    tracer = fx.proxy.GraphAppendingTracer(graph)
    x, *others = (fx.Proxy(graph.placeholder(f"x{i}"), tracer) for i in range(1 + len(tensors)))
    attributes = settings | {
        name: None if tensors[name] is None else proxy
        for name, proxy in zip(tensors, others, strict=True)
    }
    stand_in = object.__new__(kind)
    nn.Module.__init__(stand_in)
    vars(stand_in).update(attributes)
    try:
        graph.output(kind.forward(stand_in, x).node)
    except Exception:  # it branches on a tensor, or calls what takes no stand-in
        return None
    after = _settings_of(stand_in)
    is_unchanged = all(name in attributes and attributes[name] is after[name] for name in after)
    return graph if is_unchanged else None


def _with_our_functions(graph: fx.Graph) -> Callable[..., torch.Tensor] | None:
    for node in graph.nodes:
        if name_of(node) == "gelu":
            node.target = _functional.gelu
        elif name_of(node) == "add" and (operands := find_snake(node)):
            node.op, node.target, node.args = "call_function", _functional.snake, operands
    drop_unused(graph)
    ours = [node for node in graph.nodes if node.target in (_functional.gelu, _functional.snake)]
    others = [node for node in graph.nodes if node not in ours and node.op != "output"]
    has_no_effects = all(is_pure(node) or node.target is getattr for node in others)
    return fx.GraphModule({}, graph).forward if ours and has_no_effects else None


def _is_close(result: Any, expected: Any) -> bool:
    try:
        torch.testing.assert_close(result, expected, rtol=1e-4, atol=1e-4, equal_nan=True)
    except (AssertionError, TypeError):
        return False
    return True


def run(module: nn.Module, kind: Any, x: torch.Tensor) -> Any:
    """Return `kind.forward(module, x)`, with planish if it is an activation that we know."""
    settings = _settings_of(module)
    if module._modules or not all(isinstance(each, _SETTINGS) for each in settings.values()):
        return kind.forward(module, x)
    tensors = module._parameters | module._buffers
    key = settings, [(name, tensor is None) for name, tensor in tensors.items()]
    known, function = _recorded.get(module, (None, None))
    if key == known:
        return kind.forward(module, x) if function is None else function(x, *tensors.values())

    graph = _record(kind, settings, tensors)
    function = None if graph is None else _with_our_functions(graph)
    # A stand-in may take another branch than a tensor, as at `isinstance`, and takes `+=` for `+`.
    before = x.clone()
    result = None if function is None else function(x, *tensors.values())
    expected = kind.forward(module, x)
    agrees = function is not None and _is_close((result, before), (expected, x))
    _recorded[module] = key, function if agrees else None
    return result if agrees else expected
