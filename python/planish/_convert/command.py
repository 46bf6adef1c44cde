"""The command line, and the table that it ends with."""

import argparse
import re
import signal
import sys
from collections import defaultdict
from pathlib import Path

import planish
from planish._convert.files import ConversionError, read_checkpoint
from planish._convert.output import check_target, write_checkpoint
from planish._convert.plan import Job, Plan
from planish._convert.to_floats import FLOAT_FORMATS, plan_floats
from planish._convert.to_quantized import QUANTIZED_FORMATS, plan_quantized

FORMATS = QUANTIZED_FORMATS + FLOAT_FORMATS
WORST_SHOWN = 5


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, help="a model's folder, or one safetensors file")
    add("target", type=Path, help="the folder or file to make, which must not exist")
    add("--to", required=True, choices=FORMATS, metavar="FORMAT", help=", ".join(FORMATS))
    add(
        "--keep",
        type=pattern,
        metavar="REGEX",
        help="leave the floats whose names match as they are",
    )


def print_table(plan: Plan, format: str, errors: dict[str, float]) -> None:
    groups: dict[str, list[Job]] = defaultdict(list, {f"converted to {format}": []})
    for job in plan.jobs:
        groups[
            f"kept: {job.kept_because}" if job.kept_because else f"converted to {format}"
        ].append(job)
    rows = [
        (
            label,
            len(jobs),
            sum(tensor.bytes for job in jobs for tensor in job.source.tensors),
            sum(tensor.bytes for job in jobs for tensor in job.target.tensors),
        )
        for label, jobs in groups.items()
    ]
    if plan.dropped:
        size = sum(tensor.bytes for tensor in plan.dropped)
        rows.append(("dropped: scales of activations", len(plan.dropped), size, 0))
    rows.append(
        (
            "total",
            sum(row[1] for row in rows),
            sum(row[2] for row in rows),
            sum(row[3] for row in rows),
        )
    )
    print(f"{'':38} {'tensors':>8} {'bytes before':>18} {'bytes after':>18}")
    for label, count, before, after in rows:
        print(f"{label:38} {count:8} {before:18,} {after:18,}")

    converted = [job.source.name for job in groups[f"converted to {format}"]]
    if converted:
        print("\nworst errors, as |converted - source| / |source|")
    for name in sorted(converted, key=lambda name: -errors[name])[:WORST_SHOWN]:
        print(f"{errors[name]:8.5f}  {name}")


def convert(arguments: argparse.Namespace) -> int:
    """Returns the exit status."""
    source, target = arguments.source, arguments.target
    # Threads take whole tiles, which overlaps their reads and writes too.
    threads = planish.get_num_threads()
    planish.set_num_threads(1)
    planish.set_default_device("cpu")
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) == signal.SIG_DFL:  # nohup ignores the second
            signal.signal(stop, signal.default_int_handler)
    try:
        check_target(source, target)
        planner = plan_floats if arguments.to in FLOAT_FORMATS else plan_quantized
        plan = planner(read_checkpoint(source), arguments.to, arguments.keep)
        errors = write_checkpoint(plan, source, target, threads)
    except (ConversionError, OSError) as error:
        print(f"planish convert: {error}; {target} was not written", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("planish convert: interrupted", file=sys.stderr)
        return 130
    print_table(plan, arguments.to, errors)
    return 0
