"""conv1d, conv_transpose1d, their layers and streams, beside the inference libraries."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import planish
from benchmarks.conv_layer import (
    Layer,
    exact_frames,
    mlx_peer,
    onnx_peer,
    openvino_peer,
    product_peer,
    torch_peer,
)
from benchmarks.layouts import ARRANGEMENTS, arrange
from planish._bench import peers
from planish._bench.harness import Call, Case, Planned, Race, Setting, check_relative_error
from planish._bench.operands import Operand, log_uniform, noise, pick

BOUNDS = {"float64": 1e-14, "float32": 5e-6, "float16": 1e-3, "bfloat16": 8e-3}
CHECKED_FRAMES = 8

# So that the peers finish: multiply-adds for each byte that a drawn input may have.
CPU_PRODUCTS, GPU_PRODUCTS = 16, 400
LONGEST_SIGNAL = 480_000

CPU_LAYERS = [
    Layer(96, 96, 4096, 5, padding=2, model="codec"),
    Layer(96, 96, 16384, 5, padding=2, model="codec"),
    Layer(80, 384, 3000, 3, padding=1, model="Whisper"),
    Layer(384, 384, 3000, 3, stride=2, padding=1, model="Whisper"),
    Layer(128, 128, 8192, 11, dilation=5, padding=25, model="HiFi-GAN"),
    Layer(2048, 2048, 2048, 4, groups=2048, padding=3, model="Mamba"),
    Layer(512, 512, 1000, 31, groups=512, padding=15, model="Conformer"),
    Layer(8, 4, 64, 3),
    Layer(512, 512, 1500, 1),
    Layer(512, 512, 1500, 1, layout="NLC"),
    Layer(192, 768, 300, 1),
    Layer(64, 64, 16000, 1),
    Layer(32, 32, 20000, 3, padding=1),
    Layer(32, 32, 20000, 7, padding=3),
    Layer(256, 256, 3000, 7, groups=256, padding=3),
]

GPU_LAYERS = [
    CPU_LAYERS[1],
    replace(CPU_LAYERS[1], batch=16),
    replace(CPU_LAYERS[3], batch=16),
    replace(CPU_LAYERS[4], batch=8, frames=32768),
    replace(CPU_LAYERS[5], batch=8),
    replace(CPU_LAYERS[6], batch=32),
    Layer(1, 1, 480000, 1025, batch=16, padding=512),
    Layer(32, 32, 880000, 3),
    Layer(64, 64, 110000, 7, dilation=3),
    Layer(128, 128, 220000, 3),
    Layer(256, 256, 27000, 11),
    Layer(512, 512, 48000, 3),
    Layer(768, 768, 24000, 7),
    Layer(512, 512, 48000, 1),
]

LAYERS_EVERYWHERE = [
    Layer(256, 128, 1024, 16, stride=8, padding=4, transposed=True, model="HiFi-GAN"),
    Layer(1, 512, 80000, 10, stride=5, model="wav2vec2"),
    Layer(768, 768, 500, 128, groups=16, padding=64, model="wav2vec2"),
    Layer(96, 96, 16384, 7, dilation=9, padding=27, pre="snake", model="DAC"),
    Layer(512, 1024, 8, 7, use="stream"),
]


def draw_channels(rng: np.random.Generator) -> int:
    usual = pick(rng, [8, 16, 24, 32, 48, 64, 80, 96, 128, 192, 256, 384, 512, 768, 1024])
    return pick(rng, [usual, usual, log_uniform(rng, 1, 600)])


def draw_filter(rng: np.random.Generator) -> Layer:
    """Dense, thin at either end or both, depthwise or grouped; plain, dilated or resampling."""
    inputs, few, groups = draw_channels(rng), pick(rng, [1, 1, 2, 3, 4]), pick(rng, [2, 4, 8, 16])
    outputs = pick(rng, [inputs, inputs, 2 * inputs, max(inputs // 2, 1), draw_channels(rng)])
    taps = pick(rng, [1, 1, 2, 3, 3, 3, 4, 5, 7, 7, 9, 11, 15, log_uniform(rng, 16, 128)])
    layer = Layer(inputs, outputs, 0, taps)
    kinds = [
        *[layer] * 3,
        replace(layer, inputs=few),
        replace(layer, outputs=few),
        Layer(few, pick(rng, [1, 2, 4, 8]), 0, log_uniform(rng, 2, 2048)),
        *(replace(layer, outputs=pick(rng, [1, most]) * inputs, groups=inputs) for most in (1, 2)),
        Layer(inputs + -inputs % groups, outputs + -outputs % groups, 0, taps, groups=groups),
    ]
    layer, stride = pick(rng, kinds), pick(rng, [2, 2, 2, 3, 4, 5, 8])
    taps = pick(rng, [stride, 2 * stride, 2 * stride, 2 * stride + 1, max(layer.taps, stride)])
    strided = replace(layer, stride=stride, taps=taps)
    dilated = replace(layer, dilation=pick(rng, [2, 3, 4, 9, 27, 128]))
    return pick(rng, [layer, layer, layer, dilated, strided, replace(strided, transposed=True)])


def draw_call(layer: Layer, setting: Setting, rng: np.random.Generator) -> Layer:
    """Adds the data, and the way in which the filter is used."""
    dtypes = [*["float32"] * 9, "float16", "bfloat16"]
    dtypes += ["float64"] if setting.device == "cpu" else ["float16", "bfloat16"] * 2
    layer = replace(
        layer,
        batch=pick(rng, [1, 1, 1, *(log_uniform(rng, 2, most) for most in (32, 32, 2048))]),
        frames=log_uniform(rng, 1, LONGEST_SIGNAL),
        dtype=pick(rng, dtypes),
        layout=pick(rng, ["NCL", "NCL", "NLC"]),
        pre=pick(rng, [*[None] * 10, "relu", "snake"]),
        post=pick(rng, [*[None] * 10, "relu", "tanh"]),
    )
    if not layer.transposed and rng.random() < 0.1:
        chunk = log_uniform(rng, 1, 512) * layer.stride
        return replace(layer, use="stream", frames=layer.span + 1 - layer.stride + chunk)
    padding = pick(rng, [0, 1, 1]) * (layer.span + 2 - layer.stride) // 2
    may_mirror = not layer.transposed and 0 < padding < layer.frames
    modes = ["reflect", "replicate", "circular"] if may_mirror else []
    return replace(
        layer,
        use=pick(rng, ["function", "layer"]),
        padding=padding,
        padding_mode=pick(rng, [*["zeros"] * 12, *modes]),
        arrangement=pick(rng, ["dense"] * 4 + ARRANGEMENTS),
        has_out=rng.random() < 0.25,
    )


def is_affordable(layer: Layer, setting: Setting) -> bool:
    weights = layer.inputs * layer.outputs * layer.taps // layer.groups
    products = weights * layer.batch * min(layer.frames, layer.output_frames)
    values = layer.batch * max(layer.inputs * layer.frames, layer.outputs * layer.output_frames)
    allowed = setting.largest_bytes * (CPU_PRODUCTS if setting.device == "cpu" else GPU_PRODUCTS)
    fits = max(values, 4 * weights) * np.dtype(layer.dtype).itemsize <= setting.largest_bytes
    return fits and 0 < products <= allowed


def our_call(
    layer: Layer, x: Operand, parameters: list[np.ndarray], blank: np.ndarray, setting: Setting
) -> Call:
    data, *weights = (each.for_planish(setting) for each in (x, *map(Operand, parameters)))
    out = Operand(blank).for_planish(setting) if layer.has_out else None
    names = ("padding", "padding_mode", "layout", "pre", "post", *layer.steps)
    options = {name: getattr(layer, name) for name in names}
    if layer.use == "function":
        function = planish.conv_transpose1d if layer.transposed else planish.conv1d
        return partial(function, data, *weights, out=out, **options)
    kind: Any = planish.ConvTranspose1d if layer.transposed else planish.Conv1d
    prepared = kind(*weights, **options)
    if layer.use == "layer":
        return partial(prepared, data, out=out)

    # The peers get the history and the chunk together, and pay only a copy for joining them.
    history, stream = layer.span + 1 - layer.stride, prepared.stream()
    pieces = np.split(x.numpy, [history], 1 if layer.layout == "NLC" else 2)
    earlier, chunk = (arrange(piece).for_planish(setting) for piece in pieces)
    stream(earlier)
    return partial(stream, chunk)


def peer_calls(
    layer: Layer, x: Operand, parameters: list[np.ndarray], setting: Setting
) -> dict[str, Call | Planned]:
    """ONNX Runtime and OpenVINO prepare a model, so they race only layers and streams."""
    arguments = (layer, x, parameters[0], parameters[1], setting)
    found: dict[str, Call | Planned] = {}
    if peers.torch_for(setting):
        found["torch"] = torch_peer(*arguments)
        product = Layer(layer.inputs, layer.outputs, layer.frames, 1, layout=layer.layout)
        if replace(layer, use=product.use, dtype=product.dtype, model=product.model) == product:
            found["matrix product"] = product_peer(*arguments)
    if layer.padding_mode == "zeros" and layer.dtype != "float64" and peers.mlx_for(setting):
        found["MLX"] = mlx_peer(*arguments)
    is_plain = (layer.padding_mode, layer.dtype) == ("zeros", "float32")
    if setting.data_is_on_host and peers.installed("onnx") and is_plain and layer.use != "function":
        if peers.installed("onnxruntime"):
            found["ONNX Runtime"] = Planned(partial(onnx_peer, *arguments))
        if peers.installed("openvino"):
            found["OpenVINO"] = Planned(partial(openvino_peer, *arguments))
    return found


def prepare(layer: Layer, setting: Setting, rng: np.random.Generator) -> Race:
    def shape(channels: int, frames: int) -> tuple[int, ...]:
        return (layer.batch, *(channels, frames)[:: -1 if layer.layout == "NLC" else 1])

    first, second = (layer.outputs, layer.inputs)[:: -1 if layer.transposed else 1]
    weight = noise(rng, (first, second // layer.groups, layer.taps))
    weight /= np.sqrt(weight.size / layer.outputs)
    bias = noise(rng, (layer.outputs,)) + 4  # so that a lone result is not a sum that cancels
    parameters = [weight.astype(layer.dtype), bias.astype(layer.dtype)]
    x = arrange(noise(rng, shape(layer.inputs, layer.frames), layer.dtype), layer.arrangement)
    blank = np.zeros(shape(layer.outputs, layer.output_frames), layer.dtype)

    frames = np.linspace(0, layer.output_frames - 1, CHECKED_FRAMES).astype(int)
    exact = exact_frames(layer, x.numpy[-1], parameters[0], parameters[1], frames)
    check = check_relative_error(exact, BOUNDS[layer.dtype])
    return Race(
        Planned(partial(our_call, layer, x, parameters, blank, setting)),
        peer_calls(layer, x, parameters, setting),
        lambda name, result: check(name, layer.relaid(result[-1])[:, frames]),
        peers.copy_floor(setting, x.numpy.nbytes + blank.nbytes),
    )


def case_of(layer: Layer, setting: Setting) -> Case:
    return Case(layer.name, partial(prepare, layer, setting))


def listed(setting: Setting) -> Iterator[Case]:
    on_cpu = setting.device == "cpu"
    layers = [*(CPU_LAYERS if on_cpu else GPU_LAYERS), *LAYERS_EVERYWHERE]
    other: dict[str, Any] = {"use": "function"} if on_cpu else {"dtype": "float16"}
    layers += [replace(one, **other) for one in layers]
    if on_cpu:  # for AMX
        layers += [replace(CPU_LAYERS[index], dtype="bfloat16") for index in (1, 2, 4, 8, 12)]
    return (case_of(each, setting) for each in layers)


def drawn(setting: Setting, rng: np.random.Generator) -> Case:
    while not is_affordable(layer := draw_call(draw_filter(rng), setting, rng), setting):
        pass
    return case_of(layer, setting)
