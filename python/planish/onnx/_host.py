"""The parts of a model that ONNX Runtime runs, each as a session of its own."""

from __future__ import annotations

import functools
import math
from collections import Counter
from typing import TYPE_CHECKING, Any

import onnx
import onnxruntime
from onnx import helper
from onnx.external_data_helper import uses_external_data

from planish.onnx._graph import NUMPY_TYPES, Unsuited

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    import numpy as np

    from planish.onnx._graph import Graph, Node

# SessionOptions cannot be copied, so each part gets these from it.
_OPTIONS = (
    "enable_cpu_mem_arena",
    "enable_mem_reuse",
    "execution_mode",
    "execution_order",
    "graph_optimization_level",
    "inter_op_num_threads",
    "intra_op_num_threads",
    "log_severity_level",
    "log_verbosity_level",
    "logid",
    "use_deterministic_compute",
)

# What exporters compute weights and settings with. Dequantization is not among them: ONNX Runtime
# makes integer kernels of it.
_FOLDED = frozenset(
    """Abs Add Cast CastLike Clip Concat Constant ConstantOfShape Div Equal Exp Expand Flatten
    Gather Identity Mul Neg Pad Pow Range Reciprocal ReduceL2 ReduceSum Reshape Shape Size Slice
    Split Sqrt Squeeze Sub Tile Transpose Unsqueeze Where""".split()  # noqa: SIM905
)

_RANDOM = (
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
)

# Every session has its own threads, so a part that only has these, which mostly move data or do
# shape arithmetic, gets none.
_LIGHT = _FOLDED | {"And", "Not", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"}


# To wake a session's threads costs more than they save on fewer weights and inputs than these.
_FEW_WEIGHTS = 1 << 16
_FEW_INPUTS = 1 << 18
# These may do much with little.
_HEAVY = frozenset(("Conv", "ConvTranspose", "If", "Loop", "Scan", "LSTM", "GRU", "RNN"))


def require_numpy_type(name: str, element_type: int) -> None:
    if element_type not in NUMPY_TYPES:
        raise Unsuited(f"{name!r} is not known to be an array of numbers")


def _open(graph: Graph, model: onnx.ModelProto, options: Any, providers: Any = None) -> Any:
    """Start a session of one of the graph's submodels."""
    return _start(model.SerializeToString(), _large_weights(graph, model), options, providers)


def _large_weights(graph: Graph, model: onnx.ModelProto) -> dict[str, np.ndarray]:
    names = [each.name for each in model.graph.initializer if uses_external_data(each)]
    return {name: graph.weight(name) for name in names}


def _start(model: bytes, weights: dict[str, np.ndarray], options: Any, providers: Any) -> Any:
    """The session copies the weights."""
    values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, weights.values()))
    if weights:
        options.add_external_initializers(list(weights), values)
    session = onnxruntime.InferenceSession(model, options, providers or ["CPUExecutionProvider"])
    # It keeps the bytes only to start again with other providers.
    session.disable_fallback()
    session._model_bytes = None
    return session


def _plain_options() -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_cpu_mem_arena = False
    return options


def _untyped(names: Sequence[str]) -> list[onnx.ValueInfoProto]:
    return [onnx.ValueInfoProto(name=name) for name in names]


def fold_constants(graph: Graph) -> None:
    """Compute the nodes that read only constants, as those of weight norm do."""
    known = set(graph.constants)
    folded: list[Node] = []
    needed = set(graph.outputs)
    for node in graph.nodes:
        if node.kind in _FOLDED and known.issuperset(node.reads):
            known.update(node.outputs)
            folded.append(node)
        else:
            needed.update(node.reads)
    if names := [name for node in folded for name in node.outputs if name in needed]:
        session = _open(graph, graph.submodel(folded, [], _untyped(names)), _plain_options())
        graph.replace_by_constants(folded, dict(zip(names, session.run(names, {}), strict=True)))


def seed_noise(graph: Graph) -> None:
    """ONNX Runtime seeds a node by its index, which nodes of two parts may share."""
    nodes = [
        node for node in graph.nodes if node.kind in _RANDOM and node.attribute("seed") is None
    ]
    if not nodes:
        return
    # Drawn by ONNX Runtime, so that its set_seed() still decides.
    model = graph.submodel([], [], _untyped(["seeds"]))
    draw = helper.make_node("RandomUniform", [], ["seeds"], shape=[len(nodes)], high=2.0**24)
    model.graph.node.append(draw)
    (seeds,) = _open(graph, model, _plain_options()).run(None, {})
    for node, seed in zip(nodes, seeds, strict=True):
        node.proto.attribute.append(helper.make_attribute("seed", float(seed)))


def replaces_weights(graph: Graph, options: Any) -> bool:
    """Options do not list their initializers, so see whether one replaces its empty namesake."""
    names = [tensor.name for tensor in graph.model.graph.initializer]
    if not names:
        return False
    model = graph.submodel([], [], _untyped(names))
    for name in names:
        model.graph.initializer.append(helper.make_tensor(name, onnx.TensorProto.FLOAT, [0], []))
    return any(each.size for each in _open(graph, model, options).run(None, {}))


def open_interface(graph: Graph, values: Sequence[onnx.ValueInfoProto]) -> Any:
    """Return a session that checks these values and hands them back, with the model's metadata."""
    model = graph.submodel([], values, values)
    for field in ("producer_name", "producer_version", "domain", "model_version", "doc_string"):
        if graph.model.HasField(field):
            setattr(model, field, getattr(graph.model, field))
    model.metadata_props.extend(graph.model.metadata_props)
    model.graph.doc_string = graph.model.graph.doc_string
    return _open(graph, model, _plain_options())


def run_session(session: Any, names: Sequence[str], feed: Any, run_options: Any) -> list[Any]:
    """`session.run`, without the checks in Python that take a third of a tiny model's time."""
    try:
        results: list[Any] = session._sess.run(names, feed, run_options)
    except Exception:
        results = session.run(names, feed, run_options)  # for its own error
    return results


def _options_of_part(given: Any, is_fixed: bool) -> Any:
    options = onnxruntime.SessionOptions()
    for name in _OPTIONS:
        setattr(options, name, getattr(given, name))
    # A pattern is for one set of shapes, and costs a block of fresh memory for each.
    options.enable_mem_pattern = given.enable_mem_pattern and is_fixed
    # Else its threads go on spinning, on the cores that the next part needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


class HostPart:
    """One with few weights runs on the calling thread. Large inputs start a second session."""

    def __init__(
        self,
        graph: Graph,
        nodes: list[Node],
        inputs: list[str],
        outputs: list[str],
        given_options: Any,
        providers: Any,
    ) -> None:
        self.inputs = inputs
        self.outputs = outputs
        self._kinds = Counter(node.kind for node in nodes)

        declared = []
        for name in inputs:
            require_numpy_type(name, graph.element_type(name))
            shape = graph.shape(name)
            free = None if shape is None else [None] * len(shape)
            declared.append(helper.make_tensor_value_info(name, graph.element_type(name), free))
        model = graph.submodel(nodes, declared, _untyped(outputs))
        source = model.SerializeToString(), _large_weights(graph, model)
        is_fixed = all(None not in (graph.shape(name) or (None,)) for name in inputs)
        options = _options_of_part(given_options, is_fixed)

        self._threaded: Callable[[], Any] | None = None
        has_few_weights = sum(math.prod(x.dims) for x in model.graph.initializer) < _FEW_WEIGHTS
        if _LIGHT.issuperset(self._kinds):
            options.intra_op_num_threads = 1
        elif (
            has_few_weights and _HEAVY.isdisjoint(self._kinds) and options.intra_op_num_threads != 1
        ):
            threaded = _options_of_part(given_options, is_fixed)
            self._threaded = functools.cache(
                lambda: _start(*source, _options_of_part(threaded, is_fixed), providers)
            )
            options.intra_op_num_threads = 1
        self._session = _start(*source, options, providers)

    def run(self, arrays: list[np.ndarray], run_options: Any) -> list[np.ndarray]:
        feed = dict(zip(self.inputs, arrays, strict=True))
        session = self._session
        if self._threaded and sum(each.size for each in arrays) >= _FEW_INPUTS:
            session = self._threaded()
        return run_session(session, self.outputs, feed, run_options)

    def describe(self) -> str:
        return f"ONNX Runtime: {list_kinds(self._kinds)}"


def list_kinds(kinds: Counter[str]) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
