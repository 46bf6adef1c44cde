"""The size from which a GPU beats `cpu` on numpy arrays, and from which it is chosen."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import planish
from planish._bench import harness
from planish._bench.harness import Race, Setting, check_relative_error
from planish._bench.operands import noise

SMALLEST_BYTES = 1 << 12

# Given a count of float32 values, returns a call on about that many which takes `device=`.
Maker = Callable[[np.random.Generator, int], Callable[..., Any]]


def fft(rng: np.random.Generator, count: int) -> Callable[..., Any]:
    return partial(planish.fft.rfft, noise(rng, (count // 1024, 1024)))


def conv(rng: np.random.Generator, count: int) -> Callable[..., Any]:
    return partial(planish.conv1d, noise(rng, (96, count // 96)), noise(rng, (96, 96, 5)))


def log_mel(rng: np.random.Generator, count: int) -> Callable[..., Any]:
    return partial(planish.signal.whisper_log_mel, noise(rng, (count,)))


OPERATIONS: dict[str, Maker] = {
    "rfft, rows of 1024": fft,
    "conv1d, 96 > 96, K 5": conv,
    "whisper_log_mel": log_mel,
}


def sizes(setting: Setting) -> Iterator[int]:
    size = SMALLEST_BYTES
    while size <= setting.largest_bytes:
        yield size
        size *= 4


def race_devices(call: Callable[..., Any], setting: Setting, seconds: float) -> tuple[float, float]:
    """Seconds on `cpu`, and on the GPU."""
    on_cpu = partial(call, device="cpu")
    agrees = check_relative_error(on_cpu(), 1e-5)
    race = Race(partial(call, device=setting.device), {"cpu": on_cpu}, agrees)
    times = harness.run(race, setting, seconds).typical
    return times["cpu"], times["planish"]


def report(setting: Setting, seconds: float) -> None:
    gpu = setting.device
    planish.set_default_device(None)
    print(f"\n## Where {gpu} overtakes cpu: numpy in and out, {setting.threads} thread(s)\n")
    print(f"| operation | input, KiB | cpu, us | {gpu}, us | faster | chosen when none is named |")
    print("|---|---|---|---|---|---|")
    verdicts = []
    for name, make in OPERATIONS.items():
        wins_from = None
        for size in sizes(setting):
            call = make(np.random.default_rng(0), size // 4)
            on_cpu, on_gpu = race_devices(call, setting, seconds)
            with planish.trace() as calls:
                call()
            wins_from = (wins_from or size) if on_gpu < on_cpu else None
            times = f"{on_cpu * 1e6:.1f} | {on_gpu * 1e6:.1f}"
            faster = gpu if wins_from else "cpu"
            print(f"| {name} | {size >> 10} | {times} | {faster} | {calls[0].device} |", flush=True)
        verdicts.append(f"- {name}: " + (f"from {wins_from >> 10} KiB" if wins_from else "never"))
    print("", *verdicts, sep="\n")
