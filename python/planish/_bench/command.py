"""The command line, and the tables that it prints."""

import argparse
import json
import re
import statistics
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

import planish
from planish._bench import crossover, harness, peers
from planish._bench.cases import FAMILIES
from planish._bench.harness import Case, Family, Setting

SLOWEST_SHOWN = 10

Row = dict[str, float]  # seconds, by contender


def add_arguments(parser: argparse.ArgumentParser, families: Iterable[str] = FAMILIES) -> None:
    add, names = parser.add_argument, ", ".join([*families, "crossover"])
    add("families", nargs="*", metavar="family", help=f"of {names}; by default, all")
    add("--device", help="default: each one but sim")
    add("--threads", type=int, default=planish.get_num_threads())
    add("--interface", choices=["numpy", "array"], help="default: numpy on cpu, else array")
    add(
        "--random", type=int, metavar="N", help="draw N cases a family, in place of the listed ones"
    )
    add("--seed", type=int, default=0)
    add("--largest", type=float, default=256, metavar="MB", help="bounds a drawn case's input")
    add("-k", default="", metavar="PATTERN", help="only cases whose name matches this expression")
    add("--seconds", type=float, default=0.05, help="for each contender in a case")
    add("--planning", type=float, default=2, metavar="SECONDS", help="for each of FFTW's plans")
    add("--first-call", action="store_true", help="time the first call, planning included")
    add("--json", type=Path, metavar="FILE", help="also write the times here, in seconds")


def setting_of(arguments: argparse.Namespace, device: str) -> Setting:
    return Setting(
        device=device,
        threads=arguments.threads,
        interface=arguments.interface or ("numpy" if device == "cpu" else "array"),
        largest_bytes=int(arguments.largest * 2**20),
        planning_seconds=arguments.planning,
    )


def peers_in(row: Row) -> list[tuple[float, str]]:
    """Each peer's seconds and name, fastest first."""
    return sorted((row[name], name) for name in row if name not in ("planish", "floor"))


def speedup(row: Row) -> float | None:
    """How many times as fast as the fastest peer we are."""
    theirs = peers_in(row)
    return theirs[0][0] / row["planish"] if theirs else None


def print_row(name: str, row: Row) -> None:
    theirs = peers_in(row)
    cells = [
        name,
        f"{row['planish'] * 1e6:.2f}",
        ", ".join(f"{peer} {seconds * 1e6:.2f}" for seconds, peer in theirs),
        f"{speedup(row):.2f}" if theirs else "",
        f"{row['planish'] / row['floor']:.2f}" if "floor" in row else "",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def print_summary(rows: dict[str, Row]) -> None:
    ratios = sorted((ratio, name) for name, row in rows.items() if (ratio := speedup(row)))
    if ratios:
        mean = statistics.geometric_mean(ratio for ratio, _ in ratios)
        print(f"\nSpeed-up over {len(ratios)} cases: geometric mean {mean:.2f}. The lowest:\n")
        for ratio, name in ratios[:SLOWEST_SHOWN]:
            print(f"- {ratio:.2f}: {name}")


def cases_of(family: Family, setting: Setting, arguments: argparse.Namespace) -> list[Case]:
    if arguments.random is None:
        return list(family.listed(setting))
    rng = np.random.default_rng(arguments.seed)
    return [family.drawn(setting, rng) for _ in range(arguments.random)]


def time_cases(
    chosen: Iterable[Case], setting: Setting, arguments: argparse.Namespace
) -> Iterator[tuple[str, Row]]:
    """Prints a table as it goes."""
    print("| case | planish, us | peers, us | speed-up | time / floor |\n|---|---|---|---|---|")
    rows = {}
    for case in chosen:
        if re.search(arguments.k, case.name):
            race = case.prepare(np.random.default_rng(arguments.seed))
            times = harness.run(race, setting, arguments.seconds, peers.waiter(setting))
            rows[case.name] = times.first if arguments.first_call else times.typical
            print_row(case.name, rows[case.name])
            yield case.name, rows[case.name]
    print_summary(rows)


def bench(arguments: argparse.Namespace, families: Mapping[str, Family] = FAMILIES) -> None:
    names = [*families, "crossover"]
    if unknown := set(arguments.families) - set(names):
        raise ValueError(f"no family is called {min(unknown)!r}; choose from {', '.join(names)}")
    real_devices = [device for device in planish.devices() if device != "sim"]
    if arguments.families == ["crossover"] and (arguments.device or real_devices[-1]) == "cpu":
        raise ValueError("crossover compares a GPU with cpu, and has none to use")
    results: dict[str, dict[str, Row]] = {}
    for device in [arguments.device] if arguments.device else real_devices:
        setting = setting_of(arguments, device)
        for family in arguments.families or names:
            peers.configure(setting)
            if family == "crossover":
                if device != "cpu":
                    crossover.report(setting, arguments.seconds)
                continue
            title = f"{family}: {device}, {setting.threads} thread(s), {setting.interface}"
            print(f"\n## {title}\n")
            chosen = cases_of(families[family], setting, arguments)
            for name, row in time_cases(chosen, setting, arguments):
                results.setdefault(title, {})[name] = row
                if arguments.json:
                    arguments.json.write_text(json.dumps(results, indent=1))
