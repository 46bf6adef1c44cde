"""The picture and the vocoder under examples/."""

import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import hifigan
import matplotlib.image
import mel_picture
import numpy as np
import pytest
import soundfile

import conv_reference
import planish
from benchmarks import hifigan_reference
from support import normal, relative_error


def test_a_tone_is_drawn_at_its_height(tmp_path):
    def brightest_row(hertz):
        tone = 0.5 * np.sin(2 * np.pi * hertz * np.arange(44_100) / 44_100)
        soundfile.write(tmp_path / "a.wav", np.c_[tone, tone], 44_100, "PCM_24")
        command = [sys.executable, mel_picture.__file__, tmp_path / "a.wav", tmp_path / "a.png"]
        subprocess.run(command, check=True)
        pixels = matplotlib.image.imread(tmp_path / "a.png")
        return pixels[20:215, 300, :3].sum(axis=1).argmax()

    assert brightest_row(8000) + 60 < brightest_row(1000)


def test_silence_is_drawn_darkest(tmp_path):
    mel_picture.draw(np.zeros(8000, np.float32), 8000, tmp_path / "a.png")
    assert matplotlib.image.imread(tmp_path / "a.png")[20:215, 300, :3].max() < 0.02


@pytest.mark.parametrize(
    ("example", "arguments", "cause"),
    [
        (mel_picture, ["a.wav", "absent/a.png"], "No such file or directory: 'absent/a.png'"),
        (hifigan, ["--device", "cuda" if sys.platform == "darwin" else "metal"], "device '"),
        (hifigan, ["--device", "gpu"], "device must be"),
        (hifigan, ["--frames", "0"], "--frames must be at least 1"),
    ],
)
def test_an_error_is_one_line(example, arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", *arguments])
    soundfile.write("a.wav", np.zeros(1000), 8000)
    with pytest.raises(SystemExit, match="2"):
        example.main()
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def exact_conv(x, weight, bias, stride, padding, dilation=1, transposed=False):
    options = {"stride": stride, "padding": padding, "dilation": dilation}
    return conv_reference.exact(x, weight, bias, transposed=transposed, **options)


FLOAT64 = SimpleNamespace(
    conv1d=exact_conv,
    conv_transpose1d=partial(exact_conv, transposed=True),
    leaky_relu=lambda x, slope: np.maximum(x, slope * x),
    tanh=np.tanh,
)


def test_the_decoder_stays_on_its_device(rng, device):
    weights = hifigan.random_weights(rng, channels=64)
    mels = normal(rng, (1, 2, hifigan.MELS))
    with planish.trace() as calls:
        audio = hifigan.Decoder(weights)(planish.asarray(mels, device))
    assert audio.device == device
    assert [call.device for call in calls if call.operation != "add"] == [device] * 78
    exact = hifigan_reference.decode(FLOAT64, weights, mels.swapaxes(1, 2).astype(float))
    assert relative_error(audio, exact.swapaxes(1, 2)) <= 1e-5
