"""Whisper's front end and convolutional stem: from speech to what its transformer takes.

Downloads the weights of openai/whisper-tiny, and needs huggingface_hub, safetensors and scipy.
"""

import argparse
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from mel_picture import load
from safetensors import safe_open
from scipy.signal import resample_poly

import planish

MODEL = "openai/whisper-tiny"
RATE = 16_000
CLIP_SAMPLES = 30 * RATE


class Stem:
    def __init__(self, device: str | None = None) -> None:
        self.device = device
        with safe_open(hf_hub_download(MODEL, "model.safetensors"), "numpy") as file:

            def tensor(name: str) -> np.ndarray:
                return file.get_tensor(f"model.encoder.{name}")

            options = {"padding": 1, "layout": "NLC", "post": "gelu"}
            self.first = planish.Conv1d(tensor("conv1.weight"), tensor("conv1.bias"), **options)
            self.second = planish.Conv1d(tensor("conv2.weight"), tensor("conv2.bias"), 2, **options)
            self.positions = planish.asarray(tensor("embed_positions.weight"), device)

    def __call__(self, audio: np.ndarray) -> planish.Array:
        """(1500, 384) from the first 30 seconds of 16 kHz audio."""
        clip = np.pad(audio[:CLIP_SAMPLES], (0, max(0, CLIP_SAMPLES - audio.size)))
        mels = planish.signal.whisper_log_mel(planish.asarray(clip, self.device))
        return self.second(self.first(mels.transpose()), residual=self.positions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wav", type=Path)
    parser.add_argument("--device")
    arguments = parser.parse_args()
    try:
        audio, rate = load(arguments.wav)
        planish.asarray(audio[:1], arguments.device)  # an absent device is named before a download
        states = np.asarray(Stem(arguments.device)(resample_poly(audio, RATE, rate)))
    except (OSError, ValueError, MemoryError, planish.DeviceError) as error:
        parser.exit(2, f"{parser.prog}: {str(error).splitlines()[0]}\n")
    print(f"{states.shape} states, mean {states.mean():.4f}, deviation {states.std():.4f}")


if __name__ == "__main__":
    main()
