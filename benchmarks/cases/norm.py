"""The norms and activate, beside torch."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import planish
from benchmarks import elementwise
from benchmarks.elementwise import COMMON_DTYPES, Job, Shape
from benchmarks.layouts import label, permute
from planish._bench import peers
from planish._bench.harness import Case, Race, Setting, check_relative_error
from planish._bench.operands import Operand, log_uniform, pick

BOUNDS = {"float64": 1e-14, "float32": 1e-6, "float16": 1e-3, "bfloat16": 8e-3}
ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "gelu_tanh": lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
}
EPS = 1e-5


@dataclass(frozen=True)
class Task:
    """The shape is (batch, channels, frames). Each norm but group_norm is over the channels."""

    function: str
    shape: Shape
    dtype: str = "float32"
    layout: str = "NLC"  # in memory
    groups: int = 0


def exact(task: Task, x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    if task.function in ACTIVATIONS:
        return np.asarray(ACTIVATIONS[task.function](x))
    axis = 2 if task.groups else 1
    lines = x.reshape(len(x), task.groups, -1) if task.groups else x
    if task.function != "rms_norm":
        lines = lines - lines.mean(axis, keepdims=True)
    scaled = (lines / np.sqrt((lines**2).mean(axis, keepdims=True) + EPS)).reshape(x.shape)
    return np.asarray(scaled * weight[:, None] + (task.function != "rms_norm") * bias[:, None])


def in_planish(task: Task, x: Any, weight: Any, bias: Any) -> Any:
    match task.function:
        case "layer_norm":
            return planish.layer_norm(x, weight, bias, EPS, 1)
        case "rms_norm":
            return planish.rms_norm(x, weight, EPS, 1)
        case "group_norm":
            return planish.group_norm(x, task.groups, weight, bias, EPS)
    return planish.activate(x, task.function)


def in_torch(functional: Any, task: Task, x: Any, weight: Any, bias: Any) -> Any:
    match task.function:
        case "layer_norm":
            return functional.layer_norm(x.mT, weight.shape, weight, bias, EPS).mT
        case "rms_norm":
            return functional.rms_norm(x.mT, weight.shape, weight, EPS).mT
        case "group_norm":  # which has a kernel for channels last only at rank 4
            return functional.group_norm(x[..., None], task.groups, weight, bias, EPS)[..., 0]
        case "gelu_tanh":
            return functional.gelu(x, approximate="tanh")
    return getattr(functional, task.function)(x)


def prepare(setting: Setting, task: Task, rng: np.random.Generator) -> Race:
    values = elementwise.pattern(rng, task.shape, task.dtype, -3, 4)
    x = Operand(values)
    if task.layout == "NLC":
        x = Operand(values.transpose(0, 2, 1).copy(), lambda storage: permute(storage, (0, 2, 1)))
    weights = [elementwise.pattern(rng, task.shape[1:2], task.dtype, 0.5, 2) for _ in range(2)]
    operands = [x, *map(Operand, weights)]
    job = Job(setting, operands, values, has_out=False)

    torch = peers.torch_for(setting)
    others = job.in_torch(lambda _, *inputs: in_torch(torch.nn.functional, task, *inputs))
    ours = functools.partial(in_planish, task, *(each.for_planish(setting) for each in operands))
    expected = exact(task, *(each.astype(float) for each in (values, *weights)))
    return Race(ours, others, check_relative_error(expected, BOUNDS[task.dtype]), job.floor())


def case(setting: Setting, task: Task) -> Case:
    notes = (task.dtype, task.layout, task.groups and f"{task.groups} groups")
    name = f"{task.function} {label(task.shape, *notes)}"
    return Case(name, functools.partial(prepare, setting, task))


def listed(setting: Setting) -> Iterator[Case]:
    batch = 1 if setting.device == "cpu" else 8
    tasks = [
        Task("layer_norm", (batch, 384, 1500)),  # Whisper tiny
        Task("layer_norm", (batch, 1280, 1500)),  # Whisper large
        Task("layer_norm", (batch, 1280, 1500), "float16"),
        Task("layer_norm", (batch, 64, 4096)),
        Task("layer_norm", (batch, 768, 1)),
        Task("layer_norm", (batch, 512, 3000), layout="NCL"),  # wav2vec 2.0
        Task("rms_norm", (batch, 4096, 512)),  # Llama
        Task("rms_norm", (batch, 4096, 512), "bfloat16"),
        Task("group_norm", (batch, 512, 3000), layout="NCL", groups=512),  # wav2vec 2.0
        Task("group_norm", (batch, 64, 48000), layout="NCL", groups=1),  # EnCodec
        Task("group_norm", (batch, 320, 4096), layout="NCL", groups=32),  # Stable Diffusion
        Task("group_norm", (batch, 320, 4096), groups=32),
        *(Task(name, (batch, 256, 4096)) for name in ACTIVATIONS),
    ]
    return (case(setting, task) for task in tasks)


def drawn(setting: Setting, rng: np.random.Generator) -> Case:
    name = pick(rng, ["layer_norm", "rms_norm", "group_norm", pick(rng, list(ACTIVATIONS))])
    dtype = elementwise.draw_dtype(setting, rng, COMMON_DTYPES)
    batch, channels = pick(rng, [1, 1, 2, 8]), 8 * log_uniform(rng, 1, 256)
    frames = log_uniform(rng, 1, max(setting.largest_bytes / (8 * batch * channels), 1))
    groups = math.gcd(channels, pick(rng, [1, 4, 32])) if name == "group_norm" else 0
    task = Task(name, (batch, channels, frames), dtype, pick(rng, ["NCL", "NLC"]), groups)
    return case(setting, task)
