"""Reads what sample_plans.cpp prints."""

import os
import subprocess
from typing import NamedTuple

from places import BUILD


class Build(NamedTuple):
    shader: str
    entry: str
    bounds: str  # threads/registers
    constants: tuple[int, ...]


class Call(NamedTuple):
    name: str
    builds: list[Build]
    dispatches: list[tuple[str, int]]  # an entry point and its threads


def sample_calls(machine, batch):
    printed = subprocess.check_output(
        [BUILD / "planish_sample_plans", str(batch)],
        env=os.environ | {"PLANISH_GPU_PROFILE": machine},
        text=True,
    )
    calls = []
    for kind, *words in map(str.split, printed.splitlines()):
        if kind == "call":
            calls.append(Call(" ".join(words), [], []))
        elif kind == "build":
            calls[-1].builds.append(Build(*words[:3], tuple(map(int, words[3:]))))
        else:
            calls[-1].dispatches.append((words[0], int(words[1])))
    return calls
