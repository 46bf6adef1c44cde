"""Small ONNX models, and their comparison with plain ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from planish.onnx import InferenceSession

END = 2**63 - 1


class Builder:
    """`g.Relu(x)` adds a node and returns its result's name. Other inputs become constants."""

    def __init__(self, opset=17, seed=0):
        self.opset = opset
        self.rng = np.random.default_rng(seed)
        self.nodes, self.inputs, self.constants = [], [], []

    def input(self, name, *shape, dtype=np.float32):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def noise(self, *shape):
        return self.rng.standard_normal(shape).astype(np.float32)

    def weight(self, *shape):
        return self.noise(*shape) / np.float32(np.prod(shape[1:]) ** 0.5)

    def constant(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, kind):
        def add(*inputs, outputs=1, **attributes):
            names = [f"v{len(self.nodes)}_{index}" for index in range(outputs)]
            inputs = list(map(self.constant, inputs))
            self.nodes.append(helper.make_node(kind, inputs, names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def with_list(self, kind, x, name, values, since, **attributes):
        """For a list that is an attribute before opset `since`, and then an input."""
        if self.opset < since:
            return getattr(self, kind)(x, **{name: values}, **attributes)
        return getattr(self, kind)(x, values, **attributes)

    def mean(self, x, axis):
        return self.with_list("ReduceMean", x, "axes", [axis], 18)

    def conv(self, x, inputs=8, outputs=8, taps=3):
        weight = self.weight(outputs, inputs, taps)
        return self.Conv(x, weight, self.noise(outputs), pads=[taps // 2] * 2)

    def normalized(self, x, axis, by_pow=True):
        centered = self.Sub(x, self.mean(x, axis))
        square = self.Pow(centered, 2.0) if by_pow else self.Mul(centered, centered)
        return self.Div(centered, self.Sqrt(self.Add(self.mean(square, axis), 1e-3)))

    def model(self, *outputs, element=onnx.TensorProto.FLOAT):
        declared = [helper.make_tensor_value_info(name, element, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, declared, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def plain_session(source):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(source, options)


def assert_close(results, expected, tolerance=2e-5):
    for result, reference in zip(results, expected, strict=True):
        assert type(result) is np.ndarray
        assert (result.shape, result.dtype) == (reference.shape, reference.dtype)
        assert result.flags.writeable
        assert result.flags.c_contiguous
        scale = max(1, np.abs(reference).max(initial=0))
        np.testing.assert_allclose(result, reference, rtol=0, atol=tolerance * scale)


def check(model, sizes=({"n": 1, "t": 40}, {"n": 2, "t": 8}, {"n": 3, "t": 71}), device="cpu"):
    """Compare at several sizes, and return the lines of `explain()`."""
    source = model.SerializeToString()
    ours, theirs = InferenceSession(source, device=device), plain_session(source)
    rng = np.random.default_rng(1)
    for size in sizes:
        feed = {
            x.name: rng.standard_normal([size.get(each, each) for each in x.shape]).astype(
                np.float16 if x.type == "tensor(float16)" else np.float32
            )
            for x in theirs.get_inputs()
        }
        assert_close(ours.run(None, feed), theirs.run(None, feed))
    assert "could not be cut" not in ours.explain()
    return ours.explain().splitlines()


def is_all_ours(lines):
    return len(lines) == 1 and lines[0].startswith("planish")


def is_left_whole(lines):
    return lines[0].startswith("ONNX Runtime runs the whole model")
