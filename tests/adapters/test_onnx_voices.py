"""Real voices, from Hugging Face."""

import wave

import kokoro_onnx
import numpy as np
import onnx
import onnxruntime
import piper_speak
import pytest
from onnx_graphs import assert_close

from benchmarks import onnx_voices
from planish.onnx import InferenceSession
from planish.onnx._region import Region

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(
    "name",
    [
        "en_US-ljspeech-medium",
        pytest.param("en_US-john-medium", marks=pytest.mark.slow),
        pytest.param("en_GB-cori-high", marks=pytest.mark.slow),
    ],
)
def test_piper_says_the_same(name):
    path, feeds = onnx_voices.piper(name, ["Hello.", "The rain has stopped, so we can go."])
    ours, theirs = InferenceSession(path), onnxruntime.InferenceSession(path)
    assert "ONNX Runtime runs the whole" not in ours.explain()
    for feed in feeds:
        assert_close(ours.run(None, feed), theirs.run(None, feed), 1e-4)


def test_the_example_writes_speech(tmp_path, capsys):
    piper_speak.main(["Good morning.", str(tmp_path / "speech.wav")])
    with wave.open(str(tmp_path / "speech.wav")) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
        assert 0.4 < samples.size / file.getframerate() < 3
    assert samples.std() > 1000
    assert "planish" in capsys.readouterr().out


@pytest.mark.slow
def test_each_region_of_kokoro_is_close():
    """Its phases amplify rounding, so each region starts from ONNX Runtime's own values."""
    path, (feed,) = onnx_voices.kokoro(["Good morning."])
    regions = [part for part in InferenceSession(path)._pipeline._parts if isinstance(part, Region)]
    names = list({name for region in regions for name in (*region.inputs, *region.outputs)})
    model = onnx.load(path)
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    results = onnxruntime.InferenceSession(model.SerializeToString()).run(names, feed)
    values = dict(zip(names, results, strict=True))
    assert len(regions) > 5
    for region in regions:
        results = region.run([values[name] for name in region.inputs], None)
        assert_close(results, [values[name] for name in region.outputs], 1e-4)


@pytest.mark.slow
def test_kokoro_onnx_takes_the_session(tmp_path):
    path, (feed,) = onnx_voices.kokoro(["Hello."])
    np.savez(tmp_path / "voices.npz", flat=np.broadcast_to(feed["style"], (510, 1, 256)))
    kokoro = kokoro_onnx.Kokoro.from_session(InferenceSession(path), str(tmp_path / "voices.npz"))
    samples, rate = kokoro.create("həlˈoʊ", "flat", is_phonemes=True, trim=False)  # noqa: RUF001
    assert 0.3 < samples.size / rate < 5
    assert np.isfinite(samples).all()
