"""Times `planish convert` on a synthetic checkpoint, beside `cp`, and reports its peak memory.

python -m benchmarks.convert FOLDER [--gigabytes 10]

FOLDER needs room for twice the checkpoint. Nothing is left in it.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

WIDTH, HIDDEN = 4096, 14336
LAYER = {
    **{f"self_attn.{name}_proj.weight": (WIDTH, WIDTH) for name in "qkvo"},
    **{f"mlp.{name}_proj.weight": (HIDDEN, WIDTH) for name in ("gate", "up")},
    "mlp.down_proj.weight": (WIDTH, HIDDEN),
    "input_layernorm.weight": (WIDTH,),
}


def write_model(folder: Path, gigabytes: float) -> int:
    """A shard for each layer, in bfloat16. Returns its bytes."""
    import numpy as np
    import safetensors.numpy

    import planish

    noise = np.random.default_rng(0).standard_normal(WIDTH * HIDDEN, np.float32)
    values = planish.cast(0.02 * noise, "bfloat16")
    layer = {name: values[: np.prod(shape)].reshape(shape) for name, shape in LAYER.items()}
    layer_bytes = sum(tensor.nbytes for tensor in layer.values())
    layers = -int(-gigabytes * 1e9 // layer_bytes)
    places = {}
    for number in range(layers):
        tensors = {f"model.layers.{number}.{name}": tensor for name, tensor in layer.items()}
        places |= dict.fromkeys(tensors, file := f"model-{number:05}.safetensors")
        safetensors.numpy.save_file(tensors, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    (folder / "config.json").write_text(json.dumps({"model_type": "llama"}))
    return layers * layer_bytes


def report(label: str, command: list[str | Path], target: Path) -> None:
    os.sync()
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    returned = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{label} failed")
    os.sync()
    on_disk = time.perf_counter() - start
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    print(f"| {label} | {returned:.1f} | {on_disk:.1f} | {megabytes:.0f} |", flush=True)
    shutil.rmtree(target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gigabytes", type=float, default=10)
    parser.add_argument("--formats", nargs="+", default=["fp8", "mlx_affine4", "float16"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        source, target = Path(folder, "source"), Path(folder, "target")
        source.mkdir()
        # In a process of its own, since a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as pool:
            size = pool.submit(write_model, source, arguments.gigabytes).result()
        print(f"| {size / 1e9:.1f} GB | seconds | until it is on the disk | peak MB |")
        print("|---|---|---|---|")
        report("cp -R", ["cp", "-R", source, target], target)
        for format in arguments.formats:
            command = [sys.executable, "-m", "planish", "convert", source, target, "--to", format]
            report(format, command, target)


if __name__ == "__main__":
    main()
