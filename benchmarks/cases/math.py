"""planish.math beside numpy, scipy.special, torch and MLX."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import planish
from benchmarks import elementwise
from benchmarks.elementwise import COMMON_DTYPES, Job, Peers, Shape
from benchmarks.layouts import label
from planish._bench import peers
from planish._bench.harness import Call, Case, Race, Setting
from planish._bench.operands import pick

ARITHMETIC = ["add", "subtract", "multiply", "divide"]
BINARY = [*ARITHMETIC, "pow", "atan2"]
DOMAINS = dict.fromkeys(["asin", "acos", "tan"], (-1.0, 1.0))
DOMAINS |= dict.fromkeys(["log", "log2", "log1p", "pow"], (0.1, 4.0))
MLX_NAMES = {"pow": "power", "atan2": "arctan2"} | {
    f"a{f}": f"arc{f}" for f in ("sin", "cos", "tan")
}
TOLERANCES = {"float64": 1e-14, "float32": 1e-5, "float16": 4e-3, "bfloat16": 3e-2}
NUMBERS = [2, 0.5, 3, -1, 1.5, 0.3125]


@dataclass(frozen=True)
class Task:
    function: str
    shape: Shape
    dtype: str
    arrangement: str = "dense"
    has_out: bool = True
    second: Shape | float | None = None  # the shape of a second array, or a Python number


def bind(function: Callable[..., Any], inputs: list[Any], out: Any) -> Call:
    """Without what `functools.partial` adds to a call with keywords."""
    x, y = inputs[0], inputs[-1]
    if len(inputs) == 1:
        return (lambda: function(x)) if out is None else lambda: function(x, out=out)
    return (lambda: function(x, y)) if out is None else lambda: function(x, y, out=out)


def in_numpy(job: Job, name: str, numbers: list[float]) -> Peers:
    dtype = job.result.dtype
    library = peers.installed("scipy.special") if name == "erf" else np
    widens = name == "erf" and dtype.itemsize == 2
    if widens or not (library and job.setting.data_is_on_host):
        return {}
    # Beside a Python number, bfloat16 would be widened too.
    typed = [dtype.type(number) if dtype.name == "bfloat16" else number for number in numbers]
    arguments = [*(x.numpy for x in job.inputs), *typed]
    out = job.result.copy() if job.has_out else None
    return {library.__name__: bind(getattr(library, name), arguments, out)}


def prepare(setting: Setting, task: Task, rng: np.random.Generator) -> Race:
    name = task.function
    first = elementwise.pattern(rng, task.shape, task.dtype, *DOMAINS.get(name, (-4, 4)))
    inputs = [elementwise.arrange(first, task.arrangement, rng)]
    if isinstance(task.second, tuple):
        second = elementwise.pattern(rng, task.second, task.dtype, 0.5, 4)
        is_alike = task.second == task.shape and rng.random() < 0.5
        inputs.append(elementwise.arrange(second, task.arrangement if is_alike else "dense", rng))
    numbers = [task.second] if isinstance(task.second, int | float) else []
    job = Job(setting, inputs, np.zeros(task.shape, task.dtype), task.has_out)

    others = in_numpy(job, name, numbers)
    for_torch: Any = getattr(peers.torch_for(setting), name, None)
    if name != "atan2" or not numbers:  # which torch does not take there
        others |= job.in_torch(lambda out, *xs: for_torch(*xs, *numbers, out=out))
    if for_mlx := getattr(peers.mlx_for(setting), MLX_NAMES.get(name, name), None):
        others |= job.in_mlx(lambda *xs: for_mlx(*xs, *numbers))

    def exact(*xs: np.ndarray) -> Any:
        function = np.vectorize(math.erf) if name == "erf" else getattr(np, name)
        return function(*(x.astype(float) for x in xs), *numbers)

    arguments = [x.for_planish(setting) for x in inputs] + numbers
    ours = bind(getattr(planish.math, name), arguments, job.out(task.dtype))
    return Race(ours, others, job.check(exact, TOLERANCES[task.dtype]), job.floor())


def case(setting: Setting, task: Task) -> Case:
    second = (
        label(task.second)
        if isinstance(task.second, tuple)
        else task.second and f"{task.second:.2f}"
    )
    notes = (task.dtype, task.arrangement, second and f"by {second}", task.has_out and "out")
    return Case(
        f"{task.function} {label(task.shape, *notes)}", functools.partial(prepare, setting, task)
    )


def listed(setting: Setting) -> Iterator[Case]:
    shape = (2**20 if setting.device == "cpu" else 2**26,)
    for dtype in ("float32", "float64" if setting.device == "cpu" else "float16"):
        for name in planish.math.__all__:
            yield case(setting, Task(name, shape, dtype, second=shape if name in BINARY else None))


def drawn(setting: Setting, rng: np.random.Generator) -> Case:
    """Arithmetic is drawn three times as often as another function."""
    name = pick(rng, planish.math.__all__ + 2 * ARITHMETIC)
    dtype = elementwise.draw_dtype(setting, rng, COMMON_DTYPES)
    shape = elementwise.draw_shape(setting, rng, dtype)
    some_axes = tuple(length if rng.random() < 0.5 else 1 for length in shape)
    seconds: list[Shape | float] = [shape, shape, shape[-1:], some_axes, pick(rng, NUMBERS)]
    second = pick(rng, seconds) if name in BINARY else None
    arrangement = elementwise.draw_arrangement(setting, rng, dtype)
    return case(setting, Task(name, shape, dtype, arrangement, rng.random() < 0.4, second))
