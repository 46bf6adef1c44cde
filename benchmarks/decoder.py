"""examples/hifigan.py's decoder beside torch: python -m benchmarks.decoder [bench's options]."""

import argparse

import numpy as np
import torch

import planish
from benchmarks import hifigan_reference
from examples import hifigan
from planish._bench import command, harness, peers
from planish._bench.operands import Operand, noise


def race_of(batch: int, frames: int, setting: harness.Setting) -> harness.Race:
    def tensor(array: np.ndarray) -> torch.Tensor:
        return peers.to_torch(Operand(array), setting.device)

    def decode(weights: dict[str, list[torch.Tensor]], x: torch.Tensor) -> torch.Tensor:
        return hifigan_reference.decode(torch.nn.functional, weights, x).transpose(1, 2)

    rng = np.random.default_rng(0)
    weights = hifigan.random_weights(rng)
    mels = noise(rng, (batch, frames, hifigan.MELS))
    tensors = {name: list(map(tensor, pair)) for name, pair in weights.items()}
    x = tensor(mels).transpose(1, 2).contiguous()
    wide = {name: [each.double() for each in pair] for name, pair in tensors.items()}
    check = harness.check_relative_error(harness.to_numpy(decode(wide, x[:1].double())), 2e-5)
    ours, resident = hifigan.Decoder(weights), planish.asarray(mels, setting.device)
    return harness.Race(
        lambda: ours(resident),
        {"torch": lambda: decode(tensors, x)},
        lambda name, result: check(name, result[:1]),
    )


def main() -> None:
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    arguments = parser.parse_args()
    setting = command.setting_of(arguments, arguments.device or "cpu")
    peers.configure(setting)
    for batch, frames in [(1, 86)] if setting.device == "cpu" else [(1, 861), (8, 861)]:
        race = race_of(batch, frames, setting)
        times = harness.run(race, setting, arguments.seconds, peers.waiter(setting))
        command.print_row(f"decoder {batch}x{frames} frames", times.typical)


if __name__ == "__main__":
    main()
