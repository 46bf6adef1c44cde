"""A few usual calls from each family of operations, and the same work in other libraries.

Each function here makes the race for about `count` input values.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import planish
from planish._bench import peers
from planish._bench.harness import Case, Family, Planned, Race, Setting, check_relative_error
from planish._bench.operands import Operand, log_uniform, noise, pick

Generator = np.random.Generator

HOST_VALUES = 1 << 20
GPU_VALUES = 1 << 25
WIDEST_VALUE = 8  # bytes
# Past this many taps, a peer that sums directly has no chance, and would take minutes.
MOST_DIRECT_TAPS = 512


def race(
    setting: Setting,
    x: Operand,
    functions: dict[str, Callable[[Any], Any]],
    first_row: np.ndarray,
    bound: float,
    result_itemsize: int = 4,
) -> Race:
    """Calls each library's function of `x`, if it can run here. Results begin with `first_row`."""
    ours = partial(functions.pop("planish"), x.for_planish(setting))
    theirs: dict[str, Any] = {}
    for name, function in functions.items():
        if name == "torch" and peers.torch_for(setting):
            theirs[name] = peers.torch_call(setting, function, x)
        elif name == "MLX" and peers.mlx_for(setting):
            theirs[name] = peers.mlx_call(setting, function, x)
        elif name in ("numpy", "scipy") and setting.data_is_on_host and peers.installed(name):
            theirs[name] = partial(function, x.numpy)
    check = check_relative_error(first_row, bound)
    moved = x.storage.nbytes + len(x.numpy) * first_row.size * result_itemsize
    floor = peers.copy_floor(setting, moved)
    return Race(ours, theirs, lambda name, result: check(name, result[0]), floor)


def rows(rng: Generator, count: int, length: int, dtype: str = "float32") -> Operand:
    return Operand(noise(rng, (max(count // length, 1), length), dtype))


def fft(setting: Setting, rng: Generator, count: int, name: str, n: int) -> Race:
    x = rows(rng, count, n, "float32" if name == "rfft" else "complex64")
    functions = {
        "planish": getattr(planish.fft, name),
        "numpy": getattr(np.fft, name),
        "scipy": lambda x: getattr(peers.installed("scipy.fft"), name)(x, workers=setting.threads),
        "torch": lambda x: getattr(peers.installed("torch").fft, name)(x),
        "MLX": lambda x: getattr(peers.installed("mlx.core").fft, name)(x),
    }
    exact = functions["numpy"](x.numpy[0].astype(np.result_type(x.numpy, float)))
    contest = race(setting, x, functions, exact, 6e-7, result_itemsize=8)

    def plan_in_fftw() -> Any:
        plan = peers.fftw_plan(setting, x, np.zeros((len(x.numpy), len(exact)), "c8"))
        return lambda: plan.execute() or plan.output_array

    if setting.data_is_on_host and peers.installed("pyfftw"):
        contest.peers["FFTW"] = Planned(plan_in_fftw)
    return contest


def conv(setting: Setting, rng: Generator, count: int, width: int, taps: int, groups: int) -> Race:
    x = Operand(noise(rng, (1, width, max(count // width, taps))))
    weight = noise(rng, (width, width // groups, taps))
    functions: dict[str, Callable[[Any], Any]] = {"planish": planish.Conv1d(weight, groups=groups)}
    if torch := peers.torch_for(setting):
        tensor = peers.to_torch(Operand(weight), setting.device)
        functions["torch"] = lambda x: torch.conv1d(x, tensor, groups=groups)
    if mx := peers.mlx_for(setting):  # which has channels last
        array = mx.array(weight.swapaxes(1, 2).copy())
        functions["MLX"] = lambda x: mx.conv1d(x.swapaxes(1, 2), array, groups=groups).swapaxes(
            1, 2
        )

    inputs = x.numpy.reshape(groups, width // groups, -1).astype(float)
    filters, frames = weight.reshape(groups, -1, *weight.shape[1:]), inputs.shape[-1] - taps + 1
    exact = sum(filters[..., k].astype(float) @ inputs[..., k : k + frames] for k in range(taps))
    return race(setting, x, functions, np.reshape(exact, (width, frames)), 5e-6)


def convolve(setting: Setting, rng: Generator, count: int, length: int) -> Race:
    x, taps = rows(rng, count, min(count, HOST_VALUES)), noise(rng, (length,))
    our_taps, points = Operand(taps).for_planish(setting), x.numpy.shape[1] + length - 1
    padded = planish.fft.next_fast_len(points, real=True)

    def by_fft(library: Any, taps: Any, x: Any) -> Any:
        product = library.fft.rfft(x, padded) * library.fft.rfft(taps, padded)
        return library.fft.irfft(product, padded)[..., :points]

    functions: dict[str, Callable[[Any], Any]] = {
        "planish": lambda x: planish.signal.convolve(x, our_taps),
        "scipy": lambda x: peers.installed("scipy.signal").oaconvolve(x, taps[None], axes=1),
    }
    if length <= MOST_DIRECT_TAPS:
        functions["numpy"] = lambda x: [np.convolve(row, taps) for row in x]
    if torch := peers.torch_for(setting):
        functions["torch"] = partial(by_fft, torch, peers.to_torch(Operand(taps), setting.device))
    if mx := peers.mlx_for(setting):
        functions["MLX"] = partial(by_fft, mx, mx.array(taps))
    return race(
        setting, x, functions, by_fft(np, taps.astype(float), x.numpy[0].astype(float)), 5e-6
    )


def stft(setting: Setting, rng: Generator, count: int, n_fft: int, hop: int) -> Race:
    x, window = rows(rng, count, min(max(count, n_fft), HOST_VALUES)), np.hanning(n_fft + 1)[:-1]

    def in_numpy(window: np.ndarray, x: np.ndarray) -> np.ndarray:
        frames = sliding_window_view(x, n_fft, -1)[..., ::hop, :]
        return np.fft.rfft(frames * window).swapaxes(-1, -2)

    functions: dict[str, Callable[[Any], Any]] = {
        "planish": lambda x: planish.signal.stft(x, n_fft, hop, center=False),
        "numpy": partial(in_numpy, window.astype(np.float32)),
    }
    if torch := peers.torch_for(setting):
        tensor = peers.to_torch(Operand(window.astype(np.float32)), setting.device)
        options = {"window": tensor, "center": False, "return_complex": True}
        functions["torch"] = partial(torch.stft, n_fft=n_fft, hop_length=hop, **options)
    return race(setting, x, functions, in_numpy(window, x.numpy[0]), 1e-6, result_itemsize=8)


def cast(setting: Setting, rng: Generator, count: int, source: str, target: str) -> Race:
    x = rows(rng, count, min(count, 1024), source)
    functions: dict[str, Callable[[Any], Any]] = {
        "planish": lambda x: planish.cast(x, target),
        "numpy": lambda x: x.astype(target),
        "torch": lambda x: x.to(getattr(peers.installed("torch"), target)),
    }
    if (mx := peers.mlx_for(setting)) and hasattr(mx, source) and hasattr(mx, target):
        functions["MLX"] = lambda x: x.astype(getattr(mx, target))
    exact = x.numpy[0].astype(target)
    return race(setting, x, functions, exact.astype(float), 0, exact.itemsize)


def transpose(setting: Setting, rng: Generator, count: int, dtype: str) -> Race:
    x = Operand(rows(rng, count, round(count**0.5), dtype).storage, lambda storage: storage.T)
    functions: dict[str, Callable[[Any], Any]] = {
        "planish": planish.copy,
        "numpy": np.ascontiguousarray,
        "torch": lambda x: x.contiguous(),
        "MLX": lambda x: peers.installed("mlx.core").contiguous(x),
    }
    return race(setting, x, functions, x.numpy[0].astype(float), 0, x.numpy.itemsize)


def math(setting: Setting, rng: Generator, count: int, name: str) -> Race:
    x = Operand(np.abs(rows(rng, count, min(count, 1024)).storage))
    libraries = {"torch": peers.torch_for(setting), "MLX": peers.mlx_for(setting), "numpy": np}
    functions = {key: getattr(library, name) for key, library in libraries.items() if library}
    functions["planish"] = getattr(planish.math, name)
    return race(setting, x, functions, getattr(np, name)(x.numpy[0].astype(float)), 2e-6)


def quantize(setting: Setting, rng: Generator, count: int, block: int) -> Race:
    """To float8_e4m3fn. The codes alone are checked, since they depend on the scales."""
    x = rows(rng, count, block)

    def scaled(library: Any, x: Any) -> Any:
        return x / (library.amax(abs(x), 1)[:, None] / 448)

    functions: dict[str, Callable[[Any], Any]] = {
        "planish": lambda x: planish.quantize(x, "float8_e4m3fn", block)[0],
        "numpy": lambda x: scaled(np, x).astype("float8_e4m3fn"),
    }
    if torch := peers.torch_for(setting):
        functions["torch"] = lambda x: scaled(torch, x).to(torch.float8_e4m3fn)
    return race(setting, x, functions, scaled(np, x.numpy[:1].astype(float))[0], 2**-4, 1)


@dataclass(frozen=True)
class Table:
    """A family whose cases are one function's, with each of some arguments."""

    make: Callable[..., Race]
    title: str
    arguments: list[tuple[Any, ...]]

    def case(self, setting: Setting, count: int, arguments: tuple[Any, ...]) -> Case:
        name = f"{self.title.format(*arguments)}, {count} values"
        return Case(name, lambda rng: self.make(setting, rng, count, *arguments))

    def listed(self, setting: Setting) -> Iterator[Case]:
        count = HOST_VALUES if setting.device == "cpu" else GPU_VALUES
        return (self.case(setting, count, arguments) for arguments in self.arguments)

    def drawn(self, setting: Setting, rng: Generator) -> Case:
        count = log_uniform(rng, 1, setting.largest_bytes / WIDEST_VALUE)
        return self.case(setting, count, pick(rng, self.arguments))


FFTS = [("fft", n) for n in (64, 400, 1009, 1024, 48_000, 1 << 20)] + [
    ("rfft", 400),
    ("rfft", 2048),
]
LAYERS = [(96, 5, 1), (384, 3, 1), (128, 11, 1), (512, 31, 512)]
CASTS = [("float32", narrow) for narrow in ("float16", "bfloat16", "float8_e4m3fn")]

FAMILIES: dict[str, Family] = {
    "cast": Table(cast, "{} > {}", CASTS + [pair[::-1] for pair in CASTS]),
    "conv": Table(conv, "{0} > {0}, K {1}, groups {2}", LAYERS),
    "convolve": Table(convolve, "convolve by {} taps", [(3,), (64,), (1025,), (192_000,)]),
    "copy": Table(transpose, "{} transposed", [("float32",), ("float16",)]),
    "fft": Table(fft, "{} of {}", FFTS),
    "math": Table(math, "{}", [("exp",), ("log",), ("sin",), ("tanh",)]),
    "quantize": Table(quantize, "fp8 in blocks of {}", [(32,), (128,)]),
    "signal": Table(stft, "stft n_fft {} hop {}", [(400, 160), (1024, 256), (2048, 512)]),
}
