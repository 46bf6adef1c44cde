"""Compiled decoders beside torch: python -m benchmarks.decoder [bench's options].

`--lengths` are seconds of audio. `--stream` times steps of that many frames instead, beside their
floor: the larger of the direct sum at this core's peak, and one read of the weights.
"""

import argparse
import functools
import re
import statistics
import time
import timeit

import numpy as np
import torch

import planish
from benchmarks import networks
from planish._bench import command, harness, peers
from planish._bench.operands import Operand, noise


def as_cuda_graph(call):
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call()
    return lambda: graph.replay() or result


def race_of(network, weights, fast, x, setting, with_inductor) -> harness.Race:
    def tensors(dtype):
        to_torch = functools.partial(peers.to_torch, device=setting.device)
        return networks.TorchLayers(
            {
                name: [to_torch(Operand(each)).to(dtype) for each in pair]
                for name, pair in weights.items()
            }
        )

    resident = x if setting.data_is_on_host else planish.asarray(x, setting.device)
    fast(resident)  # which makes the weights
    tensor = peers.to_torch(Operand(x), setting.device)
    exact = harness.to_numpy(network(tensors(torch.float64), tensor.double()))
    eager = functools.partial(network, tensors(torch.float32), tensor)
    rivals = {"torch": eager}
    if setting.device == "cuda":
        rivals["CUDA graph"] = as_cuda_graph(eager)
    if with_inductor:
        rivals["torch.compile"] = torch.compile(eager)
    if network is networks.hifigan:
        by_hand = networks.FusedByHand(weights)
        last = planish.asarray(x.swapaxes(1, 2).copy(), setting.device)
        rivals["fused by hand"] = lambda: by_hand(last).reshape(exact.shape)
    return harness.Race(lambda: fast(resident), rivals, harness.check_relative_error(exact, 2e-5))


class Counter(networks.Layers):
    """Counts the multiplications of the direct sums."""

    products = 0

    def conv1d(self, x, weight, *others):
        self.products += weight.size * x.shape[-1]
        return super().conv1d(x, weight, *others)

    def conv_transpose1d(self, x, weight, *others):
        self.products += weight.size * x.shape[-1]
        return super().conv_transpose1d(x, weight, *others)


def floor_of(network, weights, chunk) -> float:
    counter = Counter(weights)
    network(counter, chunk)
    square = torch.ones(768, 768)
    product = min(timeit.repeat(lambda: square @ square, number=1, repeat=9)) / 768**3
    layer = planish.Conv1d(np.ones((192, 192, 3), np.float32), layout="NLC", algorithm="direct")
    frames = np.ones((1026, 192), np.float32)
    product = min(
        product,
        min(timeit.repeat(lambda: layer(frames), number=1, repeat=9)) / (192 * 192 * 3 * 1024),
    )
    everything = torch.ones(sum(each.size for pair in weights.values() for each in pair))
    return max(counter.products * product, min(timeit.repeat(everything.sum, number=1, repeat=5)))


def time_stream(name, network, weights, fast, chunk) -> None:
    stream, times = fast.stream(), []
    for _ in range(220):
        start = time.perf_counter()
        stream(chunk)
        times.append(time.perf_counter() - start)
    median, late = statistics.median(times[20:]), np.quantile(times[20:], 0.99)
    floor = floor_of(network, weights, chunk)
    print(
        f"{name}, steps of {chunk.shape[-1]} frames: {1e6 * median:.0f} us, "
        f"{median / floor:.2f} times the floor; 99th percentile {late / median:.2f} medians"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    command.add_arguments(parser)
    parser.add_argument("--lengths", type=float, nargs="+", default=[1.37], metavar="SECONDS")
    parser.add_argument("--stream", type=int, nargs="+", metavar="FRAMES")
    parser.add_argument("--inductor", action="store_true", help="race torch.compile too")
    arguments = parser.parse_args()
    setting = command.setting_of(arguments, arguments.device or "cpu")
    peers.configure(setting)
    torch.set_grad_enabled(False)
    rng = np.random.default_rng(arguments.seed)
    for name, (network, channels, rate) in networks.DECODERS.items():
        if not re.search(arguments.k, name):
            continue
        weights = {}
        fast = planish.compile(functools.partial(network, networks.Layers(weights)))
        for frames in arguments.stream or []:
            time_stream(name, network, weights, fast, noise(rng, (1, channels, frames)))
        for seconds in [] if arguments.stream else arguments.lengths:
            x = noise(rng, (1, channels, round(seconds * rate)))
            race = race_of(network, weights, fast, x, setting, arguments.inductor)
            times = harness.run(race, setting, arguments.seconds, peers.waiter(setting))
            command.print_row(f"{name}, {x.shape[-1]} frames", times.typical)


if __name__ == "__main__":
    main()
