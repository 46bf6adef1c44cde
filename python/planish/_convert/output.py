"""Writes a planned checkpoint, which appears whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from planish._convert import files
from planish._convert.files import CONFIG, ConversionError
from planish._convert.plan import Plan
from planish._convert.tiles import run_jobs

# Git's history and the hub client's records describe the source. The last would make a loader take
# the target for NVIDIA's format.
NOT_COPIED = {".git", ".cache", "hf_quant_config.json"}


def check_target(source: Path, target: Path) -> None:
    if os.path.lexists(target):
        raise ConversionError(f"{target} exists already")
    if not target.parent.is_dir():
        raise ConversionError(f"the folder {target.parent} does not exist")
    if target.resolve().is_relative_to(source.resolve()):
        raise ConversionError(f"{target} is inside the source, which is never written")


@contextlib.contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yields a path beside `target`, which takes that name once all of it is on the disk."""
    with tempfile.TemporaryDirectory(".partial", ".planish-", target.parent) as folder:
        path = Path(folder, target.name)
        yield path
        for file in filter(Path.is_file, Path(folder).rglob("*")):
            files.sync(file)
        if os.path.lexists(target):
            raise ConversionError(f"{target} exists already")
        path.rename(target)


def copy_entry(source: Path, target: Path) -> None:
    """Follows links, as the hub's cache needs, and leaves out modes, which may be read-only."""
    if source.is_dir():
        target.mkdir()
        for entry in source.iterdir():
            copy_entry(entry, target / entry.name)
    else:
        shutil.copyfile(source, target)


def fill_folder(plan: Plan, source: Path, folder: Path) -> None:
    """Writes all that lies beside the shards."""
    checkpoint = plan.checkpoint
    if plan.config != checkpoint.config:
        files.write_json(folder / CONFIG, plan.config)
    if checkpoint.index:
        tensors = [tensor for job in plan.jobs for tensor in job.target.tensors]
        index = files.read_json(checkpoint.index)
        index["metadata"] = (index.get("metadata") or {}) | {
            "total_size": sum(tensor.bytes for tensor in tensors)
        }
        index["weight_map"] = dict(sorted((tensor.name, tensor.path.name) for tensor in tensors))
        files.write_json(folder / checkpoint.index.name, index)
    written = {shard.path.name for shard in checkpoint.shards} | set(os.listdir(folder))
    for entry in source.iterdir():
        if entry.name not in written | NOT_COPIED:
            copy_entry(entry, folder / entry.name)


def write_checkpoint(plan: Plan, source: Path, target: Path, threads: int) -> dict[str, float]:
    """Returns each weight's relative error."""
    is_folder = source.is_dir()
    with staged(target) as path:
        if is_folder:
            path.mkdir()
        for shard in plan.checkpoint.shards:
            tensors, metadata = plan.contents(shard)
            if tensors or not is_folder:  # a shard of scales alone has no more use
                files.create(path / shard.path.name if is_folder else path, tensors, metadata)
        if is_folder:
            fill_folder(plan, source, path)
        total = sum(tensor.bytes for job in plan.jobs for tensor in job.source.tensors)
        with tqdm(total=total, unit="B", unit_scale=True, leave=False, disable=None) as progress:
            return run_jobs(plan.jobs, threads, lambda read: progress.update(int(read)))
