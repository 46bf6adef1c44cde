"""Whole voices beside ONNX Runtime: python -m benchmarks.onnx_voices [kokoro | a Piper voice].

Each timed call has a length that the session has not seen. The two sessions take turns, with a
pause in which the other's threads go to sleep.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from piper import PiperConfig, PiperVoice

import planish
from examples.piper_speak import download

WARM_UP = "This first sentence is only here to warm things up."
SENTENCES = [
    "The rain has stopped, so we can go.",
    "A letter came for you this morning, and I left it on the kitchen table.",
    "Please close the door.",
    "Nobody in the village could remember a winter as long as that one.",
    "We will meet at the station at a quarter past nine.",
    "When the last boat had left the harbour, she walked slowly back up the hill to her house.",
    "How much does the blue one cost?",
    "It takes three days to cross the mountains on foot, if the weather holds.",
]
PAUSE = 0.1


def phoneme_ids(path: str, sentences: list[str]) -> list[list[int]]:
    config = PiperConfig.from_dict(json.loads(Path(f"{path}.json").read_bytes()))
    voice = PiperVoice(session=None, config=config)
    return [voice.phonemes_to_ids(voice.phonemize(text)[0]) for text in sentences]


def piper(name: str, sentences: list[str]) -> tuple[str, list[dict]]:
    """Return the model's path and its inputs, with the noise off."""
    path = download(name)
    scales = np.float32([0, 1, 0])
    return path, [
        {"input": np.int64([ids]), "input_lengths": np.int64([len(ids)]), "scales": scales}
        for ids in phoneme_ids(path, sentences)
    ]


def kokoro(sentences: list[str]) -> tuple[str, list[dict]]:
    """Letters stand in for phonemes, and noise for a voice's style: the work is alike."""
    path = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    space, letter_a = 16, 43  # in its vocabulary
    ids = [
        [0, *(letter_a + ord(c) - ord("a") if c.isalpha() else space for c in text.lower()), 0]
        for text in sentences
    ]
    return path, [
        {"input_ids": np.int64([each]), "style": style, "speed": np.float32([1])} for each in ids
    ]


def timed(function, *arguments, **keywords):
    time.sleep(PAUSE)
    start = time.perf_counter()
    result = function(*arguments, **keywords)
    return result, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voice", nargs="?", default="en_US-ljspeech-medium")
    parser.add_argument("--threads", type=int, default=planish.get_num_threads())
    parser.add_argument("--sentences", type=int, default=len(SENTENCES))
    parser.add_argument("--device")
    arguments = parser.parse_args()
    sentences = [WARM_UP, *SENTENCES[: arguments.sentences]]
    is_kokoro = arguments.voice == "kokoro"
    path, feeds = kokoro(sentences) if is_kokoro else piper(arguments.voice, sentences)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads

    def show(label: str, theirs: float, ours: float) -> None:
        print(f"{label:>16} {theirs * 1e3:9.1f} ms {ours * 1e3:9.1f} ms {theirs / ours:6.2f}")

    make = planish.onnx.InferenceSession
    print(f"{arguments.threads:8} threads {'ONNX Runtime':>12} {'planish':>12}  ratio")
    plain, theirs = timed(onnxruntime.InferenceSession, path, options)
    session, ours = timed(make, path, options, device=arguments.device)
    show("loading", theirs, ours)
    times = []
    for index, feed in enumerate(feeds):
        (audio, *_), theirs = timed(plain.run, None, feed)
        _, ours = timed(session.run, None, feed)
        show(f"{audio.size} samples" if index else "first call", theirs, ours)
        times.append((theirs, ours))
    show("all but first", *np.sum(times[1:], axis=0))


if __name__ == "__main__":
    main()
