"""The backend of `torch.compile(model, backend="planish")`.

It takes the graph as Dynamo records it, so what we leave runs exactly as in eager torch. That
graph still has in-place operations and views. A region is therefore a run of nodes with nothing
between them that could change a tensor, and has no effect but its new results.
"""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import torch

from planish.torch import _conv, _functional
from planish.torch._nodes import has_true_values, is_host_float, is_pure, made_from, name_of
from planish.torch._patterns import simplify
from planish.torch._regions import Region
from planish.torch._steps import step_for
from planish.torch._tensors import are_plain

if TYPE_CHECKING:
    from collections.abc import Callable

    from torch.fx import Node

    from planish.torch._steps import Step

    Run = dict[Node, Step]


def _split(graph: torch.fx.Graph, steps: Run) -> list[Run]:
    runs: list[Run] = [{}]
    for node in graph.nodes:
        reads_run = any(each in runs[-1] for each in node.all_input_nodes)
        if node in steps and (reads_run or not steps[node].is_view):
            runs[-1][node] = steps[node]
        elif runs[-1] and (reads_run or not (is_pure(node) or node in steps)):
            runs.append({})
    return runs


def _shows_outside(node: Node, run: Run) -> bool:
    """Whether anybody could tell that a region gives this view, or this change, as a new value."""
    step = run[node]
    if step.is_view:
        return not run.keys() >= node.users.keys()
    if not step.is_in_place:
        return False
    target = step.data[0]
    if target not in run or run[target].is_view:
        return True
    others = [user for user in target.users if user is not node]
    return not all(user in run and user < node and not run[user].is_view for user in others)


def _find_runs(graph: torch.fx.Graph) -> list[Run]:
    steady = made_from(graph, buffers=True)
    steps = {node: step for node in graph.nodes if (step := step_for(node, steady))}
    while True:
        runs = _split(graph, steps)
        unsafe = [node for run in runs for node in run if _shows_outside(node, run)]
        if not unsafe:
            return [run for run in runs if any(step.gains for step in run.values())]
        for node in unsafe:
            del steps[node]


def _replace(module: torch.fx.GraphModule, run: Run, region: Region, name: str) -> None:
    graph = module.graph
    module.add_submodule(name, region)
    with graph.inserting_before(next(reversed(run))):
        results = graph.call_module(name, tuple(region.inputs))
        for index, node in enumerate(region.outputs):
            node.replace_all_uses_with(graph.call_function(operator.getitem, (results, index)))
    for node in reversed(run):
        graph.erase_node(node)


def _through_operator(name: str) -> Callable[..., torch.Tensor]:
    """For a convolution that needs a gradient, or whose weights are not a module's."""

    def convolve(x: torch.Tensor, weight: torch.Tensor, *rest: Any, **named: Any) -> torch.Tensor:
        is_ours = are_plain([x, weight]) and _conv.is_worth_an_operator(x, weight)
        return getattr(_conv if is_ours else torch, name)(x, weight, *rest, **named)

    return convolve


def backend(
    module: torch.fx.GraphModule, example_inputs: list[Any], **_settings: Any
) -> Callable[..., Any]:
    """Return `module`, with regions in place of its convolutions and what lies around them.

    The `mode` and `options` of `torch.compile` are for its own compiler, and are ignored.
    """
    graph = module.graph
    if not has_true_values(graph):
        return module.forward  # type: ignore[no-any-return]
    simplify(graph)
    parameters = made_from(graph, buffers=False)
    # From the last, so that a region's inputs are still the nodes that its steps name.
    for index, run in reversed(list(enumerate(_find_runs(graph)))):
        _replace(module, run, Region(run, parameters), f"planish_region_{index}")
    for node in graph.nodes:
        is_convolution = name_of(node) in ("conv1d", "conv_transpose1d") and len(node.args) > 1
        if is_convolution and is_host_float(node):
            node.target = _through_operator(name_of(node))
        elif name_of(node) == "linear" and is_host_float(node) and _functional.has_slow_products():
            node.target = _functional.linear
    module.recompile()
    return module.forward  # type: ignore[no-any-return]
