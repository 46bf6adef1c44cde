"""Speaks a sentence to a WAV file with a Piper voice, and times it with and without planish.

Downloads the voice from rhasspy/piper-voices, and needs planish[onnx], piper-tts and
huggingface_hub.
"""

import argparse
import time
import wave
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import hf_hub_download
from piper import PiperVoice

import planish


def download(voice: str) -> str:
    """Return the path of a voice such as en_US-ljspeech-medium. Its settings lie beside it."""
    file = f"{voice.partition('_')[0]}/{voice.replace('-', '/')}/{voice}.onnx"
    hf_hub_download("rhasspy/piper-voices", f"{file}.json")
    return hf_hub_download("rhasspy/piper-voices", file)


def speak(voice: PiperVoice, text: str) -> tuple[bytes, float]:
    """Return 16-bit samples, and the seconds that they took after a call to warm up."""
    list(voice.synthesize(text))
    start = time.perf_counter()
    samples = b"".join(chunk.audio_int16_bytes for chunk in voice.synthesize(text))
    return samples, time.perf_counter() - start


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text")
    parser.add_argument("wav", type=Path)
    parser.add_argument("--voice", default="en_US-ljspeech-medium")
    parser.add_argument("--device")
    arguments = parser.parse_args(argv)
    try:
        path = download(arguments.voice)
        voice = PiperVoice.load(path)
        _, theirs = speak(voice, arguments.text)
        voice.session = planish.onnx.InferenceSession(path, device=arguments.device)
        samples, ours = speak(voice, arguments.text)
        with arguments.wav.open("wb") as raw, wave.open(raw, "wb") as file:
            file.setparams((1, 2, voice.config.sample_rate, 0, "NONE", ""))
            file.writeframes(samples)
    except (OSError, ValueError, planish.DeviceError) as error:
        parser.exit(2, f"{parser.prog}: {str(error).splitlines()[0]}\n")
    seconds = len(samples) / 2 / voice.config.sample_rate
    print(f"{seconds:.1f} s of speech: ONNX Runtime {theirs:.3f} s, planish {ours:.3f} s")


if __name__ == "__main__":
    main()
