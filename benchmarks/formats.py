"""Times planish.formats beside gguf, MLX, and a copy of the values on the same device.

python -m benchmarks.formats [--device cuda] [--threads 1] [--no-peers]
"""

import argparse
import importlib.util
import re
import statistics
import time
from collections.abc import Callable

import gguf
import numpy as np

import planish
from planish import formats

MLX_OPTIONS = {
    "mlx_affine4": {"bits": 4},
    "mlx_affine8": {"bits": 8},
    "mlx_mxfp4": {"mode": "mxfp4"},
    "mlx_mxfp8": {"mode": "mxfp8"},
    "mlx_nvfp4": {"mode": "nvfp4"},
}
Call = Callable[[], object]


def seconds(call: Call, device: str, rounds: int = 7) -> float:
    """The median, after a first call. A GPU gets a queue of calls, which hides their launches."""
    queued = 1 if device == "cpu" else 10
    times = []
    for _ in range(1 + rounds):
        start = time.perf_counter()
        for _ in range(queued):
            call()
        planish.synchronize()
        times.append((time.perf_counter() - start) / queued)
    return statistics.median(times[1:])


def gguf_type(name: str) -> gguf.GGMLQuantizationType:
    return gguf.GGMLQuantizationType[name.removeprefix("gguf_").upper()]


def peer_calls(name: str, x: np.ndarray, parts: list[np.ndarray]) -> dict[str, Call]:
    if name.startswith("gguf"):
        return {
            "encode": lambda: gguf.quantize(x, gguf_type(name)),
            "decode": lambda: gguf.dequantize(parts[0], gguf_type(name)),
        }
    if importlib.util.find_spec("mlx") is None:
        return {}
    import mlx.core as mx

    values = mx.array(np.float32(x)).astype(getattr(mx, x.dtype.name))
    theirs = mx.quantize(values, **MLX_OPTIONS[name])
    mx.eval(theirs)
    return {
        "encode": lambda: mx.eval(mx.quantize(values, **MLX_OPTIONS[name])),
        "decode": lambda: mx.eval(mx.dequantize(*theirs, **MLX_OPTIONS[name], dtype=values.dtype)),
    }


def stored_parts(name: str, x: np.ndarray) -> list[np.ndarray]:
    if not name.endswith("_k"):
        return list(formats.encode(x, name))
    shape = gguf.quant_shape_to_byte_shape(x.shape, gguf_type(name))
    return [np.random.default_rng(0).integers(16, 48, shape, np.uint8)]


def time_format(name: str, x: np.ndarray, device: str, with_peers: bool) -> None:
    stored = stored_parts(name, x)
    peers = peer_calls(name, x, stored) if with_peers else {}
    values, *parts = (
        part if device == "cpu" else planish.asarray(part, device) for part in (x, *stored)
    )
    target = planish.copy(values)
    calls: dict[str, Call] = {
        "encode": lambda: formats.encode(values, name),
        "decode": lambda: formats.decode(parts, name, x.dtype),
    }
    if name.endswith("_k"):
        del calls["encode"]
    for function, call in calls.items():
        ours = seconds(call, device)
        copy = seconds(lambda: planish.copy(values, out=target), device)
        peer = f"{seconds(peers[function], 'cpu', 1) / ours:.0f}" if peers else ""
        print(f"| {function} {name} | {x.dtype} | {ours * 1e6:.0f} | {ours / copy:.2f} | {peer} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=planish.get_num_threads())
    parser.add_argument("--rows", type=int, default=4096, help="of 4096 values")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("-k", default="", metavar="PATTERN", help="only the formats that match")
    arguments = parser.parse_args()
    planish.set_num_threads(arguments.threads)
    planish.set_default_device(arguments.device if arguments.device == "cpu" else None)

    weights = 0.02 * np.random.default_rng(0).standard_normal((arguments.rows, 4096), np.float32)
    print("| call | values | us | time / copy | speed-up |\n|---|---|---|---|---|")
    for dtype in arguments.dtypes:
        for name in filter(re.compile(arguments.k).search, formats.NAMES):
            time_format(
                name, planish.cast(weights, dtype), arguments.device, not arguments.no_peers
            )


if __name__ == "__main__":
    main()
