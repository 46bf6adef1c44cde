"""Unchanged transformers models."""

import copy
import os
import sys

import pytest
import torch
from torch_support import error, traced

import realistic
from planish.torch import accelerate
from planish.torch._backend import backend

# transformers would take tests/kernels.py for the package of that name.
sys.modules.setdefault("kernels", None)
os.environ["USE_HUB_KERNELS"] = "NO"

import transformers  # noqa: E402

from benchmarks import torch_models  # noqa: E402


@pytest.fixture(autouse=True)
def inference():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.mark.parametrize("name", ["hifigan", pytest.param("dac", marks=pytest.mark.slow)])
def test_a_decoder_is_one_program(name):
    model, x = torch_models.MODELS[name](0.2)
    exact = copy.deepcopy(model).eval().double()(x.double())
    assert error(accelerate(model.eval())(x), exact) < 1e-4
    y, calls = traced(torch.compile(model, backend=backend, dynamic=True), x)
    assert calls.count("compile") == 1
    assert "conv1d" not in calls
    assert error(y, exact) < 1e-4


@pytest.mark.slow
def test_mimi_gives_the_same_codes(rng):
    model = transformers.MimiModel.from_pretrained("kyutai/mimi")
    audio = torch.tensor(realistic.speech(rng, 24_000)).float()[None, None]
    before = model(audio)
    after, calls = traced(accelerate(model), audio)
    assert "conv1d" in calls
    assert torch.equal(after.audio_codes, before.audio_codes)
    assert error(after.audio_values, before.audio_values) < 1e-4


@pytest.mark.slow
def test_wav2vec2_gives_the_same_letters(rng):
    model = transformers.Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    audio = torch.tensor(realistic.speech(rng, 16_000)).float()[None]
    before = model(audio).logits
    accelerated = accelerate(model)(audio).logits
    model.wav2vec2.feature_extractor.compile(backend=backend)
    for logits in (accelerated, model(audio).logits):
        assert torch.equal(logits.argmax(-1), before.argmax(-1))
        assert error(logits, before) < 1e-3
