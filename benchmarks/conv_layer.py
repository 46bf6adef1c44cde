"""A convolution to be timed: its description, its float64 result, and its form in each peer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from benchmarks.layouts import label
from planish._bench import peers
from planish._bench.harness import Call, Setting
from planish._bench.operands import Operand

NUMPY_MODES = {"zeros": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}

# Each takes numpy, torch or MLX, and an array of that library.
ACTIVATIONS: dict[str | None, Callable[[Any, Any], Any]] = {
    None: lambda _, x: x,
    "relu": lambda library, x: library.clip(x, 0, None),
    "tanh": lambda library, x: library.tanh(x),
    "snake": lambda library, x: x + library.sin(x) ** 2,
}


@dataclass(frozen=True)
class Layer:
    inputs: int
    outputs: int
    frames: int
    taps: int
    stride: int = 1
    dilation: int = 1
    groups: int = 1
    batch: int = 1
    padding: int = 0
    transposed: bool = False
    padding_mode: str = "zeros"
    pre: str | None = None
    post: str | None = None
    dtype: str = "float32"
    layout: str = "NCL"
    arrangement: str = "dense"  # of x
    has_out: bool = False
    use: str = "layer"  # or "function", which packs its weights on every call, or "stream"
    model: str = ""

    @property
    def name(self) -> str:
        sizes = f"{self.batch} x {self.inputs} > {self.outputs} x {self.frames}, K {self.taps}"
        steps = (f"{name} {value}" for name, value in self.steps.items() if value > 1)
        words = (self.padding_mode, self.pre, self.post, self.dtype, self.layout, self.arrangement)
        unusual = (word for word in words if word not in ("zeros", "float32", "NCL"))
        kind = (self.model, self.transposed and "transposed", self.use)
        return label((), *kind, sizes, *steps, *unusual, self.has_out and "out").strip()

    @property
    def steps(self) -> dict[str, int]:
        return {"stride": self.stride, "dilation": self.dilation, "groups": self.groups}

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation

    @property
    def output_frames(self) -> int:
        if self.transposed:
            return (self.frames - 1) * self.stride + self.span + 1 - 2 * self.padding
        return (self.frames + 2 * self.padding - self.span - 1) // self.stride + 1

    def relaid(self, array: Any) -> Any:
        """Channels first if `array` is in the layer's layout, and the other way round."""
        return array.swapaxes(-1, -2) if self.layout == "NLC" else array

    def by_outputs(self, weight: np.ndarray) -> np.ndarray:
        """As (group, output, input, tap)."""
        grouped = weight.reshape(self.groups, -1, *weight.shape[1:])
        return grouped.swapaxes(1, 2) if self.transposed else grouped


def exact_frames(
    layer: Layer, item: np.ndarray, weight: np.ndarray, bias: np.ndarray, frames: np.ndarray
) -> np.ndarray:
    """Those frames of one item's result, channels first."""
    x = ACTIVATIONS[layer.pre](np, layer.relaid(item).astype(float))
    reach = np.arange(layer.taps) * layer.dilation
    if layer.transposed:
        sources, rest = np.divmod(frames[:, None] + layer.padding - reach, layer.stride)
        is_source = (rest == 0) & (sources >= 0) & (sources < layer.frames)
        windows = x.take(sources, 1, mode="clip") * is_source
    else:
        mode: Any = NUMPY_MODES[layer.padding_mode]
        padded = np.pad(x, [(0, 0), (layer.padding,) * 2], mode)
        windows = padded[:, frames[:, None] * layer.stride + reach]
    windows = windows.reshape(layer.groups, -1, *windows.shape[1:])
    sums = np.einsum("goik,gifk->gof", layer.by_outputs(weight.astype(float)), windows)
    return np.asarray(ACTIVATIONS[layer.post](np, sums.reshape(bias.size, -1) + bias[:, None]))


def torch_peer(
    layer: Layer, x: Operand, weight: np.ndarray, bias: np.ndarray, setting: Setting
) -> Call:
    torch = peers.torch_for(setting)
    pre, post = ACTIVATIONS[layer.pre], ACTIVATIONS[layer.post]
    pads_first = layer.padding_mode != "zeros"
    function = torch.conv_transpose1d if layer.transposed else torch.conv1d
    convolve = partial(function, padding=0 if pads_first else layer.padding, **layer.steps)
    parameters = [peers.to_torch(Operand(each), setting.device) for each in (weight, bias)]

    def call(data: Any) -> Any:
        data = pre(torch, layer.relaid(data.clone() if layer.use == "stream" else data))
        if pads_first:
            data = torch.nn.functional.pad(data, (layer.padding,) * 2, layer.padding_mode)
        return layer.relaid(post(torch, convolve(data, *parameters)))

    return peers.torch_call(setting, call, x)


def mlx_peer(
    layer: Layer, x: Operand, weight: np.ndarray, bias: np.ndarray, setting: Setting
) -> Call:
    """For zero padding. MLX has channels last, in the weights too."""
    mx = peers.mlx_for(setting)
    pre, post = ACTIVATIONS[layer.pre], ACTIVATIONS[layer.post]
    function = mx.conv_transpose1d if layer.transposed else mx.conv1d
    convolve = partial(function, padding=layer.padding, **layer.steps)
    filters = layer.by_outputs(weight).reshape(layer.outputs, -1, layer.taps).swapaxes(1, 2)
    factors, added = (peers.to_mlx(Operand(each.copy())) for each in (filters, bias))

    def call(data: Any) -> Any:
        sums = convolve(pre(mx, layer.relaid(data).swapaxes(1, 2)), factors) + added
        return layer.relaid(post(mx, sums).swapaxes(1, 2))

    return peers.mlx_call(setting, call, x)


def product_peer(
    layer: Layer, x: Operand, weight: np.ndarray, bias: np.ndarray, setting: Setting
) -> Call:
    """A layer that is one matrix product, by torch's BLAS: MKL on x86."""
    torch = peers.torch_for(setting)
    matrix, added = (
        peers.to_torch(Operand(each), setting.device) for each in (weight[..., 0].copy(), bias)
    )
    if layer.layout == "NLC":
        return peers.torch_call(
            setting, lambda data: torch.addmm(added, data[0], matrix.T)[None], x
        )
    return peers.torch_call(
        setting, lambda data: torch.addmm(added[:, None], matrix, data[0])[None], x
    )


def onnx_model(layer: Layer, x: Operand, weight: np.ndarray, bias: np.ndarray) -> bytes:
    """For float32 and zero padding."""
    onnx = peers.installed("onnx")
    nodes: list[Any] = []

    def apply(operator: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(onnx.helper.make_node(operator, inputs, [str(len(nodes))], **attributes))
        return str(len(nodes) - 1)

    def relaid(value: str) -> str:
        return apply("Transpose", value, perm=[0, 2, 1]) if layer.layout == "NLC" else value

    def activate(name: str | None, value: str) -> str:
        if name == "snake":
            sine = apply("Sin", value)
            return apply("Add", value, apply("Mul", sine, sine))
        return apply(name.capitalize(), value) if name else value

    operator = "ConvTranspose" if layer.transposed else "Conv"
    steps = {"strides": [layer.stride], "dilations": [layer.dilation], "group": layer.groups}
    data = activate(layer.pre, relaid("x"))
    sums = apply(operator, data, "weight", "bias", pads=[layer.padding] * 2, **steps)
    result = relaid(activate(layer.post, sums))

    describe = onnx.helper.make_tensor_value_info
    graph = onnx.helper.make_graph(
        nodes,
        "layer",
        [describe("x", onnx.TensorProto.FLOAT, x.numpy.shape)],
        [describe(result, onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(*each) for each in ((weight, "weight"), (bias, "bias"))],
    )
    opsets = [onnx.helper.make_opsetid("", 17)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def onnx_peer(
    layer: Layer, x: Operand, weight: np.ndarray, bias: np.ndarray, setting: Setting
) -> Call:
    runtime, array = peers.installed("onnxruntime"), x.numpy
    options = runtime.SessionOptions()
    options.intra_op_num_threads = setting.threads
    options.log_severity_level = 3
    # Its workers would otherwise spin through the other contenders' turns.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = runtime.InferenceSession(onnx_model(layer, x, weight, bias), options)
    return lambda: session.run(None, {"x": array.copy() if layer.use == "stream" else array})[0]


def openvino_peer(
    layer: Layer, x: Operand, weight: np.ndarray, bias: np.ndarray, setting: Setting
) -> Call:
    core, array = peers.installed("openvino").Core(), x.numpy
    # It would otherwise compute in bfloat16 where the CPU has that, and pin the caller's thread.
    options = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": setting.threads,
        "ENABLE_CPU_PINNING": False,
    }
    model = core.read_model(onnx_model(layer, x, weight, bias))
    request = core.compile_model(model, "CPU", options).create_infer_request()
    infer = partial(request.infer, share_inputs=True, share_outputs=True)
    return lambda: infer([array.copy() if layer.use == "stream" else array])[0]
