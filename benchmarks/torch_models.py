"""Times unchanged transformers models in eager torch, after `accelerate`, and under the backend.

    python -m benchmarks.torch_models [--threads N] [--seconds S] [hifigan dac mimi wav2vec2 turns]

The first two have seeded random weights. `turns` is a layer and a torch operation by turns.
"""

import argparse
import copy
import time

import numpy as np
import torch
import transformers

import planish
import planish.torch
from planish.torch._backend import backend


def hifigan(seconds):
    model = transformers.SpeechT5HifiGan(transformers.SpeechT5HifiGanConfig(initializer_range=0.03))
    return model, torch.randn(1, round(seconds * 62.5), 80)


def dac(seconds):
    model = transformers.models.dac.modeling_dac.DacDecoder(transformers.DacConfig())
    return model, torch.randn(1, 1024, round(seconds * 31.25))


def mimi(seconds):
    model = transformers.MimiModel.from_pretrained("kyutai/mimi")
    return model, torch.randn(1, 1, round(seconds * 24_000)) * 0.1


def wav2vec2(seconds):
    model = transformers.Wav2Vec2Model.from_pretrained("facebook/wav2vec2-base-960h")
    return model.feature_extractor, torch.randn(1, round(seconds * 16_000))


MODELS = {make.__name__: make for make in (hifigan, dac, mimi, wav2vec2)}


def seconds_of(function, *args):
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def samples_of(result):
    return getattr(result, "audio_values", result)


def prepare(name, seconds):
    """Returns the input, and each form of the model with its error, after a first call."""
    torch.manual_seed(0)
    model, x = MODELS[name](seconds)
    accelerated = planish.torch.accelerate(copy.deepcopy(model.eval()))
    compiled = torch.compile(model, backend=backend, dynamic=True)
    forms = {"eager": model, "accelerate": accelerated, "backend": compiled}
    results = {form: samples_of(function(x)) for form, function in forms.items()}
    eager = results["eager"]
    errors = {form: ((y - eager).abs().max() / eager.abs().max()) for form, y in results.items()}
    return x, forms, errors


def compare(name, x, forms, errors, rounds):
    times = np.min(
        [[seconds_of(each, x) for each in forms.values()] for _ in range(rounds)], axis=0
    )
    for form, best in zip(forms, times, strict=True):
        gain = times[0] / best
        print(f"{name:9} {form:11} {best * 1e3:8.1f} ms {gain:5.2f}x  error {errors[form]:.0e}")


def turns():
    layer = planish.Conv1d(torch.randn(128, 128, 7).numpy())
    x, values = torch.randn(1, 128, 4000).numpy(), torch.randn(1 << 20)
    results = torch.empty_like(values)
    steps = [lambda: layer(x), lambda: torch.erf(values, out=results)]

    def median(*functions):
        time.sleep(0.1)  # until idle threads sleep
        return np.median([sum(map(seconds_of, functions)) for _ in range(100)])

    apart, together = sum(map(median, steps)), median(*steps)
    print(f"by turns {together * 1e3:.2f} ms, apart {apart * 1e3:.2f}: {together / apart:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*MODELS, "turns"])
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--seconds", type=float, default=4, help="of audio")
    parser.add_argument("--rounds", type=int, default=5, help="the best is shown")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    planish.set_num_threads(options.threads)
    with torch.no_grad():
        for name in options.cases:
            if name == "turns":
                turns()
            else:
                compare(name, *prepare(name, options.seconds), options.rounds)


if __name__ == "__main__":
    main()
