"""The picture, the folder and the vocoder under examples/."""

import subprocess
import sys

import hifigan
import matplotlib.image
import mel_picture
import numpy as np
import pytest
import signal_reference
import soundfile
import whisper_folder

import planish
from benchmarks import networks
from conv_reference import activate, exact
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
        (hifigan, ["--device", "cuda" if "metal" in planish.devices() else "metal"], "device '"),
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


class Float64(networks.Layers):
    def conv1d(self, x, weight, bias, padding, dilation):
        return exact(x, weight, bias, padding=padding, dilation=dilation)

    def conv_transpose1d(self, x, weight, bias, stride, padding):
        return exact(x, weight, bias, transposed=True, stride=stride, padding=padding)

    def activate(self, x, name, alpha=None):
        return activate((name, alpha, None), x)


def test_the_decoder_is_fused_and_stays_on_its_device(rng, device):
    weights = hifigan.random_weights(rng, channels=64)
    mels, fast = normal(rng, (1, hifigan.MELS, 2)), hifigan.decoder(weights)
    audio = fast(planish.asarray(mels, device))
    assert audio.device == device
    assert relative_error(audio, networks.hifigan(Float64(weights), mels, 64)) <= 1e-5
    if device == "cpu":
        assert fast.explain(mels, device=device).startswith("78 steps")


def test_a_folder_is_done_but_for_the_file_that_cannot_be_read(tmp_path):
    def sound(rate):
        times = np.arange(rate) / rate
        return 0.5 * np.sin(np.pi * times) ** 2 * np.sin(2 * np.pi * 440 * times)

    source, target = tmp_path / "in", tmp_path / "out"
    (source / "more").mkdir(parents=True)
    (source / "broken.wav").write_text("no sound")
    soundfile.write(source / "nan.wav", np.full(900, np.nan), 8000, "FLOAT")
    soundfile.write(source / "mono.wav", sound(8000), 8000, "FLOAT")
    soundfile.write(source / "more/left.flac", np.outer(sound(44_100), [2, 0]), 44_100, "PCM_24")
    command = [sys.executable, whisper_folder.__file__, source, target]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "broken.wav" in done.stderr
    assert "nan.wav" in done.stderr
    blocked = subprocess.run([*command[:3], source / "mono.wav"], capture_output=True, text=True)
    assert blocked.returncode == 2
    assert "Traceback" not in blocked.stderr
    exact_features = signal_reference.whisper_log_mel(sound(16_000))
    for name in ("mono.wav.npy", "more/left.flac.npy"):
        assert np.allclose(np.load(target / name), exact_features, atol=2e-3)
