"""The method: check every contender's result, then time them in turn, round after round."""

import gc
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

import planish

Call = Callable[[], Any]
# Raises AssertionError unless a contender's result, as a numpy array, is right. It gets the
# contender's name too, since a peer may promise less accuracy.
Check = Callable[[str, Any], object]

ROUNDS = 7
# A peer that takes this many times as long as the quickest contender is timed only once.
HOPELESS = 10


@dataclass(frozen=True)
class Setting:
    """What the command line asked for."""

    device: str = "cpu"
    threads: int = 1
    interface: str = "numpy"  # or "array", for data that is resident on the device
    largest_bytes: int = 1 << 28  # of a drawn case's input
    planning_seconds: float = 2  # that a peer may spend on measuring plans

    @property
    def data_is_on_host(self) -> bool:
        """Whether libraries for the CPU are an alternative."""
        return self.device == "cpu" or self.interface == "numpy"


@dataclass(frozen=True)
class Planned:
    """A contender that prepares first. Only its first call is charged for that."""

    make: Callable[[], Call]


@dataclass(frozen=True)
class Race:
    """Calls that do one job on the same data. Each returns its result."""

    ours: Call | Planned
    peers: dict[str, Call | Planned]
    check: Check
    floor: Call | None = None  # a copy of the same bytes


@dataclass(frozen=True)
class Case:
    name: str
    prepare: Callable[[np.random.Generator], Race]  # late, so that one case's data is in memory


class Family(Protocol):
    def listed(self, setting: Setting) -> Iterable[Case]:
        """The fixed cases."""

    def drawn(self, setting: Setting, rng: np.random.Generator) -> Case:
        """One at random."""


@dataclass(frozen=True)
class Times:
    """Seconds, by contender."""

    first: dict[str, float]
    typical: dict[str, float]


def to_numpy(result: Any) -> Any:
    if isinstance(result, tuple | list):
        return tuple(map(to_numpy, result))
    if type(result).__module__.startswith("torch"):
        result = result.detach().cpu().resolve_conj()
    # numpy cannot take bfloat16 or float8 from another library.
    return np.asarray(result if isinstance(result, np.ndarray) else planish.asarray(result))


def check_relative_error(exact: np.ndarray, bound: float) -> Callable[[str, Any], float]:
    """Holds planish to `bound`, and peers to ten times that. The check returns the error."""

    def check(name: str, result: np.ndarray) -> float:
        assert result.shape == exact.shape, f"{name} gave shape {result.shape}"
        error = float(np.linalg.norm(result.astype(exact.dtype) - exact) / np.linalg.norm(exact))
        assert error <= (bound if name == "planish" else 10 * bound), f"{name} is off by {error}"
        return error

    return check


def seconds_per_call(call: Call, repeats: int, wait: Call) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    wait()
    return (time.perf_counter() - start) / repeats


def start(name: str, contender: Call | Planned, check: Check, wait: Call) -> tuple[Call, float]:
    """Makes and checks a contender's first call. Returns the call, and how long that one took."""
    began = time.perf_counter()
    call = contender.make() if isinstance(contender, Planned) else contender
    result = call()
    wait()
    seconds = time.perf_counter() - began
    check(name, to_numpy(result))
    return call, seconds


def run(race: Race, setting: Setting, seconds: float, wait: Call = planish.synchronize) -> Times:
    """Times each contender for about `seconds` in all. `wait` finishes everyone's queued work."""
    calls, first = {}, {}
    calls["planish"], first["planish"] = start("planish", race.ours, race.check, wait)
    for name, peer in race.peers.items():
        try:
            calls[name], first[name] = start(name, peer, race.check, wait)
        except (AssertionError, BufferError, RuntimeError, TypeError, ValueError) as error:
            print(f"{name} is left out of the next case: {error}", file=sys.stderr)
    once = {name: seconds_per_call(call, 1, wait) for name, call in calls.items()}
    hopeless = max(HOPELESS * min(once.values()), seconds)
    samples = {name: [once[name]] for name in once if once[name] > hopeless and name != "planish"}
    calls = {name: call for name, call in calls.items() if name not in samples}
    if race.floor:
        calls["floor"] = race.floor

    gc.disable()
    try:
        for _ in range(ROUNDS):
            for name, call in calls.items():
                if setting.threads > 1:
                    let_workers_sleep()
                samples.setdefault(name, []).append(take_turn(call, seconds / ROUNDS, wait))
    finally:
        gc.enable()
    return Times(first, {name: statistics.median(times) for name, times in samples.items()})


def let_workers_sleep() -> None:
    """A library's idle threads spin for some time, on cores that the next contender needs."""
    pause = 0.005  # longer than a scheduler's tick, at which other threads' time is counted
    for _ in range(50):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 10:
            return


def take_turn(call: Call, seconds: float, wait: Call) -> float:
    """Seconds a call, over a run of at least `seconds`. The shorter runs before it warm up."""
    repeats = 1
    while True:
        each = seconds_per_call(call, repeats, wait)
        if each * repeats >= seconds and (repeats > 1 or each > 0.02):
            return each
        repeats = max(repeats + 1, round(1.2 * seconds / each))
