"""An ONNX model as plain nodes and constants, with what is known of each value."""

from __future__ import annotations

import math
import mmap
import os
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, external_data_helper, helper, numpy_helper

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    Shape = tuple[int | None, ...]  # None for a length that is free or unknown

OLDEST_OPSET = 11
CONVOLUTIONS = ("Conv", "ConvTranspose")
LAYERS = (*CONVOLUTIONS, "STFT")  # a region has at least one of these

# Shape inference reads the values of constants up to this size, such as axes and pads.
_LARGEST_SETTING = 64
_LARGEST_EMBEDDED = 4096

NUMPY_TYPES = frozenset(helper.np_dtype_to_tensor_dtype(np.dtype(code)) for code in "?bBhHiIlLefd")


class Unsuited(Exception):
    """The model is better left whole. The message says why."""


def load(source: str | bytes) -> onnx.ModelProto:
    """Read a model with its external data, if it has any layer for us."""
    model = onnx.ModelProto()
    if isinstance(source, bytes):
        model.ParseFromString(source)
    else:
        with open(source, "rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        model.ParseFromString(memoryview(mapped))
    if not any(node.op_type in LAYERS for node in model.graph.node):
        raise Unsuited("it has no convolution")
    if isinstance(source, str):
        onnx.load_external_data_for_model(model, os.path.dirname(source))
    elif any(map(external_data_helper.uses_external_data, model.graph.initializer)):
        raise Unsuited("it has external data, and no path to find that by")
    return model


class Node(NamedTuple):
    kind: str  # the operator, with its domain in front unless that is the standard one
    inputs: tuple[str, ...]  # "" for one that is left out
    outputs: tuple[str, ...]
    reads: tuple[str, ...]  # the inputs, and the outer values that its subgraphs use
    proto: onnx.NodeProto

    def attribute(self, name: str, default: Any = None) -> Any:
        for each in self.proto.attribute:
            if each.name == name:
                value = helper.get_attribute_value(each)
                return value.decode() if isinstance(value, bytes) else value
        return default

    def input(self, index: int) -> str:
        return self.inputs[index] if index < len(self.inputs) else ""


def _names_in_subgraphs(node: onnx.NodeProto) -> Iterator[str]:
    for attribute in node.attribute:
        if attribute.type == onnx.AttributeProto.GRAPH:
            yield from (output.name for output in attribute.g.output)
            for inner in attribute.g.node:
                yield from inner.input
                yield from _names_in_subgraphs(inner)


def shape_in(value: onnx.ValueInfoProto) -> Shape | None:
    tensor = value.type.tensor_type
    if not tensor.HasField("shape"):
        return None
    return tuple(dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim)


def _with_own_names(value: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
    """Nothing checks that a model's lengths of one name are equal, so each gets its own."""
    shape = shape_in(value)
    named = shape and [length or f"{value.name}:{axis}" for axis, length in enumerate(shape)]
    return helper.make_tensor_value_info(value.name, value.type.tensor_type.elem_type, named)


class Graph:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        versions = [each.version for each in model.opset_import if each.domain in ("", "ai.onnx")]
        if min(versions, default=0) < OLDEST_OPSET:
            raise Unsuited(f"its opset is older than {OLDEST_OPSET}")
        self.constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self.inputs = [each for each in model.graph.input if each.name not in self.constants]
        self.outputs = [each.name for each in model.graph.output]
        self.nodes: list[Node] = []
        self.makers: dict[str, Node] = {}
        self._types: dict[str, onnx.ValueInfoProto] = {}

        defined = {"", *self.constants, *(each.name for each in self.inputs)}
        for proto in model.graph.node:
            kind = proto.op_type
            if proto.domain not in ("", "ai.onnx"):
                kind = f"{proto.domain}.{kind}"
            inputs, outputs = tuple(proto.input), tuple(proto.output)
            if not defined.issuperset(inputs):
                raise Unsuited("a node reads a value that no earlier node makes")
            if kind == "Constant" and proto.attribute[0].name == "value":
                self.constants[outputs[0]] = proto.attribute[0].t
            else:
                outer = [name for name in _names_in_subgraphs(proto) if name in defined]
                reads = tuple(dict.fromkeys(name for name in (*inputs, *outer) if name))
                self.nodes.append(Node(kind, inputs, outputs, reads, proto))
            defined.update(outputs)
        self._find_makers()

    def _find_makers(self) -> None:
        self.makers = {name: node for node in self.nodes for name in node.outputs if name}

    def replace_by_constants(self, nodes: list[Node], values: dict[str, np.ndarray]) -> None:
        self.constants |= {name: numpy_helper.from_array(value) for name, value in values.items()}
        gone = {id(node) for node in nodes}
        self.nodes = [node for node in self.nodes if id(node) not in gone]
        self._find_makers()

    def values_reaching(self, *kinds: str) -> set[str]:
        """Return those whose elements bear on a node of one of these kinds."""
        found: set[str] = set()
        for node in reversed(self.nodes):
            passes_on = node.kind != "Shape" and not found.isdisjoint(node.outputs)
            if passes_on or node.kind in kinds:
                found.update(node.reads)
        return found

    def constant(self, name: str) -> np.ndarray | None:
        return self.weight(name) if name in self.constants else None

    def weight(self, name: str) -> np.ndarray:
        """Return the value of what is known to be a constant."""
        return np.asarray(numpy_helper.to_array(self.constants[name]))

    def number(self, name: str) -> float | None:
        """Return the value of a constant that has only one."""
        if name not in self.constants or math.prod(self.constants[name].dims) != 1:
            return None
        return float(self.weight(name).item())

    def element_type(self, name: str) -> int:
        """Return a TensorProto.DataType, which is UNDEFINED for what is not a known tensor."""
        if name in self.constants:
            return int(self.constants[name].data_type)
        return self._types[name].type.tensor_type.elem_type if name in self._types else 0

    def is_float32(self, name: str) -> bool:
        return bool(self.element_type(name) == TensorProto.FLOAT)

    def shape(self, name: str) -> Shape | None:
        if name in self.constants:
            return tuple(self.constants[name].dims)
        return shape_in(self._types[name]) if name in self._types else None

    def named_shape(self, name: str) -> list[int | str] | None:
        """Return a shape in which free lengths that are known to be equal have one name."""
        if name not in self._types or self.shape(name) is None:
            return None
        dims = self._types[name].type.tensor_type.shape.dim
        return [dim.dim_value or dim.dim_param or f"{name}:{i}" for i, dim in enumerate(dims)]

    def with_shape(self, value: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
        """Return `value` as it is declared, or else with the shape that was inferred."""
        if shape_in(value) is not None:
            return value
        element_type = value.type.tensor_type.elem_type
        return helper.make_tensor_value_info(value.name, element_type, self.shape(value.name))

    def submodel(
        self,
        nodes: Iterable[Node],
        inputs: Iterable[onnx.ValueInfoProto],
        outputs: Iterable[onnx.ValueInfoProto],
    ) -> onnx.ModelProto:
        """Return a model of these nodes, with the constants that they read and are not inputs."""
        model = onnx.ModelProto(
            ir_version=max(self.model.ir_version, 4),  # before 4, initializers had to be inputs
            opset_import=self.model.opset_import,
            functions=self.model.functions,
        )
        graph = model.graph
        graph.name = self.model.graph.name
        graph.input.extend(inputs)
        graph.output.extend(outputs)
        present = {each.name for each in graph.input}
        for node in nodes:
            graph.node.append(node.proto)
            for name in node.reads:
                if name in self.constants and name not in present:
                    present.add(name)
                    self._declare(name, graph.initializer.add())
        return model

    def _declare(self, name: str, tensor: TensorProto) -> None:
        """A large constant is marked as external, since to serialize it would take three copies."""
        constant = self.constants[name]
        if math.prod(constant.dims) > _LARGEST_EMBEDDED and constant.data_type in NUMPY_TYPES:
            tensor.data_type = constant.data_type
            tensor.dims.extend(constant.dims)
            tensor.data_location = TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value="memory")
        else:
            tensor.CopyFrom(constant)
        tensor.name = name

    def _result_by_weight(self, node: Node) -> onnx.ValueInfoProto | None:
        """A layer's weight says much about its result, even after a reshape that says nothing."""
        weight = self.constants.get(node.input(2 if node.kind == "STFT" else 1))
        if node.kind not in LAYERS or weight is None:
            return None
        shape = [None, None, None, 2]
        if node.kind in CONVOLUTIONS:
            first, second, *taps = weight.dims
            channels = first if node.kind == "Conv" else second * node.attribute("group", 1)
            shape = [None, channels, *(None for _ in taps)]
        return helper.make_tensor_value_info(node.outputs[0], weight.data_type, shape)

    def infer_types(self) -> None:
        """Start from the inputs alone: the shapes stored in a file are often of one example."""
        weights = [
            helper.make_tensor_value_info(name, tensor.data_type, tensor.dims)
            for name, tensor in self.constants.items()
            if math.prod(tensor.dims) > _LARGEST_SETTING
        ]
        inputs = list(map(_with_own_names, self.inputs))
        model = self.submodel(self.nodes, [*inputs, *weights], [])
        model.graph.value_info.extend(filter(None, map(self._result_by_weight, self.nodes)))
        inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
        self._types = {each.name: each for each in (*inferred.value_info, *inputs)}
