"""What the cases of cast, copy, math and quantize share."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import planish
from benchmarks import layouts
from benchmarks.layouts import permute
from planish._bench import peers
from planish._bench.harness import Call, Check, Planned, Setting
from planish._bench.operands import Operand, log_uniform, pick

Shape = tuple[int, ...]
Peers = dict[str, Call | Planned]

COMMON_DTYPES = ["float32", "float32", "float64", "float16", "bfloat16"]
DTYPES = ["float64", "float32", "float16", "bfloat16", "complex128", "complex64", "bool", "bit"]
DTYPES += ["float8_e4m3fn", "float8_e5m2", "float4_e2m1fn"]
DTYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (64, 32, 16, 8, 4)]
DOUBLE = {"float64", "complex128"}
NOT_IN_TORCH = {"float4_e2m1fn", "int4", "uint4"}

ONLY_IN_NUMPY = ["byte-swapped", "misaligned"]
ARRANGEMENTS = [*layouts.ARRANGEMENTS, "dense", "permuted", "reversed", "broadcast"]

CHECKED = 4096


def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype("bool" if name == "bit" else name)


def draw_dtype(setting: Setting, rng: np.random.Generator, choices: list[str]) -> str:
    on_device = [name for name in choices if setting.device == "cpu" or name not in DOUBLE]
    return pick(rng, on_device)


def draw_shape(setting: Setting, rng: np.random.Generator, *dtypes: str) -> Shape:
    """One to four axes. A third of those with several end in a short one, as pixels do."""
    count = log_uniform(
        rng, 1, setting.largest_bytes / max(numpy_dtype(n).itemsize for n in dtypes)
    )
    inner: list[int] = []
    for _ in range(pick(rng, [0, 1, 1, 2, 3])):
        is_short = not inner and rng.random() < 1 / 3
        inner.insert(0, log_uniform(rng, 2, 8 if is_short else count**0.7))
        count = max(count // inner[0], 1)
    return (count, *inner)


def draw_arrangement(setting: Setting, rng: np.random.Generator, dtype: str) -> str:
    is_numpys_own = numpy_dtype(dtype).isbuiltin == 1 and numpy_dtype(dtype).itemsize > 1
    may_be_untidy = setting.interface == "numpy" and is_numpys_own
    return pick(rng, ARRANGEMENTS + ONLY_IN_NUMPY if may_be_untidy else ARRANGEMENTS)


def broadcast(array: Any, shape: Shape) -> Any:
    if hasattr(array, "broadcast_to"):
        return array.broadcast_to(shape)
    return array.__array_namespace__().broadcast_to(array, shape)


def arrange(values: np.ndarray, arrangement: str, rng: np.random.Generator) -> Operand:
    """Like `layouts.arrange`, with more arrangements. A broadcast repeats some of the values."""
    axis = int(rng.integers(values.ndim))
    match arrangement:
        case "permuted":  # the last axis is stored elsewhere, as with channels first and last
            order = (*range(axis), values.ndim - 1, *range(axis, values.ndim - 1))
            back = tuple(order.index(each) for each in range(values.ndim))
            return Operand(values.transpose(order).copy(), lambda storage: permute(storage, back))
        case "reversed":
            backwards = (*[slice(None)] * axis, slice(None, None, -1))
            return Operand(values[backwards].copy(), lambda storage: storage[backwards])
        case "broadcast":
            shape = values.shape
            return Operand(values.take([0], axis), lambda storage: broadcast(storage, shape))
        case "byte-swapped":
            return Operand(values.astype(values.dtype.newbyteorder()))
        case "misaligned":  # as after a file's header of odd length
            return Operand(
                np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(
                    values.shape
                )
            )
    return layouts.arrange(values, arrangement)


def pattern(rng: np.random.Generator, shape: Shape, dtype: str, low: float, high: float) -> Any:
    """Uniform float16 values, converted. Long arrays repeat."""
    values = rng.uniform(low, high, min(math.prod(shape), 100_003)).astype(np.float16)
    return np.resize(values.astype(np.float32).astype(numpy_dtype(dtype)), shape)


def for_planish(setting: Setting, operand: Operand, dtype: str) -> Any:
    if dtype == "bit" and setting.interface == "array":
        return operand.view(planish.cast(planish.asarray(operand.storage, setting.device), "bit"))
    return operand.for_planish(setting)


@dataclass(frozen=True)
class Job:
    """Inputs and a result, and which of the other libraries can hold them."""

    setting: Setting
    inputs: list[Operand]
    result: np.ndarray  # blank
    has_out: bool

    @property
    def dtypes(self) -> set[str]:
        return {self.result.dtype.name, *(x.storage.dtype.name for x in self.inputs)}

    @property
    def strides(self) -> list[int]:
        views = [x.numpy for x in self.inputs]
        return [x.strides[axis] for x in views for axis in range(x.ndim) if x.shape[axis] > 1]

    @property
    def is_tidy(self) -> bool:
        return all(x.storage.dtype.isnative and x.storage.flags.aligned for x in self.inputs)

    def out(self, dtype: str) -> Any:
        """For planish: None, unless the job has one."""
        return (
            for_planish(self.setting, Operand(self.result.copy()), dtype) if self.has_out else None
        )

    def in_numpy(self, x: np.ndarray, fresh: Call) -> Peers:
        """`fresh`, or if the job has an `out`, the assignment of `x` to one."""
        out = self.result.copy()

        def assign() -> np.ndarray:
            out[...] = x
            return out

        can_run = self.setting.data_is_on_host and np.can_cast(x.dtype, out.dtype, "unsafe")
        return {"numpy": assign if self.has_out else fresh} if can_run else {}

    def in_torch(self, function: Callable[..., Any]) -> Peers:
        """`function` takes `out`, which may be None, and then the inputs."""
        is_forwards = all(stride >= 0 for x in self.inputs for stride in x.numpy.strides)
        can_hold = self.is_tidy and is_forwards and not self.dtypes & NOT_IN_TORCH
        if not (peers.torch_for(self.setting) and can_hold):
            return {}
        out = peers.to_torch(Operand(self.result), self.setting.device) if self.has_out else None
        return {
            "torch": peers.torch_call(self.setting, functools.partial(function, out), *self.inputs)
        }

    def in_mlx(self, function: Callable[..., Any]) -> Peers:
        """`function` takes the inputs, since MLX has no `out`.

        MLX narrows float64 on its way in, and leaves the result of a broadcast input unwritten.
        """
        mx = peers.mlx_for(self.setting)
        has_dtypes = all(hasattr(mx, name) for name in self.dtypes) and not self.dtypes & DOUBLE
        if not (has_dtypes and self.is_tidy) or 0 in self.strides:
            return {}
        return {"mlx": peers.mlx_call(self.setting, function, *self.inputs)}

    def floor(self) -> Call:
        read = sum(min(x.numpy.nbytes, x.storage.nbytes) for x in self.inputs)
        return peers.copy_floor(self.setting, read + self.result.nbytes)

    def check(self, exact: Callable[..., np.ndarray], tolerance: float = 0) -> Check:
        """Compares a sample of the result with `exact` of the same sample of each input."""
        shape = self.result.shape
        places = np.linspace(0, self.result.size - 1, min(self.result.size, CHECKED), dtype=int)
        expected = exact(*(np.broadcast_to(x.numpy, shape).flat[places] for x in self.inputs))

        def check(name: str, result: np.ndarray) -> None:
            assert (result.shape, result.dtype.name) == (shape, self.result.dtype.name), name
            np.testing.assert_allclose(
                result.flat[places].astype(expected.dtype),
                expected,
                tolerance,
                tolerance,
                err_msg=name,
            )

        return check
