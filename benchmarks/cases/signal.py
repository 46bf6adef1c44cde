"""Short-time transforms and spectrograms, beside asrfront, specux, torch and others."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import planish
from benchmarks.layouts import ARRANGEMENTS, arrange, label
from planish._bench import peers
from planish._bench.harness import Call, Case, Planned, Race, Setting, check_relative_error
from planish._bench.operands import Operand, log_uniform, noise, pick

RATE = 16_000
CLIP = 30 * RATE
USUAL_N_FFT = [16, 20, 64, 128, 256, 320, 400, 480, 512, 512, 800, 960, 1024, 1024, 2048, 4096]


@dataclass(frozen=True)
class Job:
    function: str  # "stft", "istft", "spectrogram", "mel_spectrogram" or "whisper_log_mel"
    shape: tuple[int, int]  # of the audio, for istft too
    n_fft: int = 400
    hop: int = 160
    n_mels: int = 80
    dtype: str = "float32"  # of the audio
    arrangement: str = "dense"  # for istft, "transposed" is torch's: each frame's bins together

    @property
    def name(self) -> str:
        framing = self.function != "whisper_log_mel" and f"n_fft {self.n_fft} hop {self.hop}"
        mels = "mel" in self.function and f"{self.n_mels} mels"
        return f"{self.function} {label(self.shape, framing, mels, self.dtype, self.arrangement)}"

    @property
    def precision(self) -> str:
        return "float64" if self.dtype == "float64" else "float32"

    def window(self, dtype: str) -> np.ndarray:
        return np.hanning(self.n_fft + 1)[:-1].astype(dtype)

    def filters(self, dtype: str) -> np.ndarray:
        return planish.signal.mel_filters(RATE, self.n_fft, self.n_mels, dtype=dtype)


def listed(setting: Setting) -> Iterator[Case]:
    shape = (1 if setting.device == "cpu" else 64, CLIP)
    yield case_of(Job("whisper_log_mel", shape), setting)
    for function in ("stft", "istft"):
        for n_fft, hop in [(256, 64), (400, 160), (1024, 256), (2048, 512), (4096, 1024), (20, 5)]:
            yield case_of(Job(function, shape, n_fft, hop), setting)
    yield Case(f"mfcc {label(shape)}", partial(prepare_mfcc, shape, setting))
    yield Case(f"kaldi_fbank {label(shape)}", partial(prepare_kaldi, shape, setting))


def drawn(setting: Setting, rng: np.random.Generator) -> Case:
    function = pick(
        rng, [*["stft", "istft", "mel_spectrogram"] * 2, "spectrogram", "whisper_log_mel"]
    )
    dtypes = ["float32"] * 4 + ["float16"] + ["float64"] * 2 * (setting.device == "cpu")
    dtype = pick(rng, [each for each in dtypes if each != "float16" or function != "istft"])
    n_fft = pick(rng, USUAL_N_FFT) if rng.random() < 0.7 else log_uniform(rng, 8, 1 << 15)
    hop = max(n_fft // pick(rng, [2, 3, 4, 4, 4, 8, 16]), 1)
    if function == "whisper_log_mel":
        n_fft, hop = 400, 160

    # The bound is on the spectrum, which is larger than the audio.
    most = setting.largest_bytes // np.dtype(dtype).itemsize * hop // n_fft
    total = log_uniform(rng, n_fft, most)
    clips = pick(rng, [1, 2, log_uniform(rng, 1, total // n_fft)])
    shape = (clips, max(total // clips, n_fft))
    n_mels = min(pick(rng, [40, 64, 80, 128]), n_fft // 2)
    return case_of(
        Job(function, shape, n_fft, hop, n_mels, dtype, pick(rng, ARRANGEMENTS)), setting
    )


def our_call(job: Job, x: Any) -> Call:
    function = getattr(planish.signal, job.function)
    if job.function == "whisper_log_mel":
        return partial(function, x, job.n_mels)
    if job.function == "mel_spectrogram":
        return partial(function, x, RATE, job.n_fft, job.hop, n_mels=job.n_mels)
    return partial(function, x, job.n_fft, job.hop)


def features_of(job: Job, library: Any, filters: Any, spectrum: Any) -> Any:
    """What the job makes of a spectrum, in numpy, torch or MLX."""
    if job.function == "stft":
        return spectrum
    powers = library.abs(spectrum) ** 2
    if job.function != "whisper_log_mel":
        return powers if job.function == "spectrogram" else filters @ powers
    levels = library.log10(library.clip(filters @ powers[..., :-1], 1e-10, None))
    peaks = (library.max if library.__name__ == "mlx.core" else library.amax)(levels, (1, 2))
    return (library.maximum(levels, peaks[:, None, None] - 8) + 4) / 4


def numpy_stft(job: Job, window: np.ndarray, x: np.ndarray) -> np.ndarray:
    padded = np.pad(x, [(0, 0), (job.n_fft // 2,) * 2], "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, job.n_fft, 1)[:, :: job.hop]
    spectrum: np.ndarray = (peers.installed("scipy.fft") or np.fft).rfft(frames * window)
    return spectrum.swapaxes(1, 2)


def mlx_stft(job: Job, window: Any, x: Any) -> Any:
    mx, pad = peers.installed("mlx.core"), job.n_fft // 2
    padded = mx.concatenate([x[:, pad:0:-1], x, x[:, -2 : -pad - 2 : -1]], 1)
    clips, samples = padded.shape
    shape = (clips, (samples - job.n_fft) // job.hop + 1, job.n_fft)
    return mx.fft.rfft(mx.as_strided(padded, shape, (samples, job.hop, 1)) * window).swapaxes(1, 2)


def specux_for(job: Job, setting: Setting) -> Any:
    """specux on the CPU, or None."""
    if setting.device != "cpu" or job.dtype != "float32" or job.n_fft not in USUAL_N_FFT:
        return None
    if specux := peers.installed("specux"):
        specux.set_num_threads(setting.threads)
    return specux


def audio_peers(job: Job, x: np.ndarray, setting: Setting) -> dict[str, Call | Planned]:
    """Libraries that are made for this work."""
    if job.function == "whisper_log_mel":
        whisper = setting.device == "cpu" and peers.installed("asrfront.whisper")
        if not whisper or job.dtype != "float32" or job.n_mels not in (80, 128) or len(x) > 1:
            return {}
        return {"asrfront": lambda: whisper.log_mel(x[0], job.n_mels, pad_or_trim=False)[None]}
    if not (specux := specux_for(job, setting)):
        return {}
    framing = {"n_fft": job.n_fft, "hop_length": job.hop}
    if job.function == "mel_spectrogram":
        return {"specux": partial(specux.melspectrogram, x, sr=RATE, n_mels=job.n_mels, **framing)}
    output = "complex" if job.function == "stft" else "power"
    return {"specux": partial(specux.stft, x, output=output, **framing)}


def analysing_peers(job: Job, x: Operand, setting: Setting) -> dict[str, Call | Planned]:
    window, filters = job.window(job.precision), job.filters(job.precision)
    found = audio_peers(job, x.numpy, setting)
    if setting.data_is_on_host:
        found["numpy"] = lambda: features_of(job, np, filters, numpy_stft(job, window, x.numpy))
    if torch := peers.torch_for(setting):
        weights, matrix = (peers.to_torch(Operand(a), setting.device) for a in (window, filters))
        stft = partial(torch.stft, window=weights, return_complex=True)

        def in_torch(a: Any) -> Any:
            return features_of(job, torch, matrix, stft(a.to(weights.dtype), job.n_fft, job.hop))

        found["torch"] = peers.torch_call(setting, in_torch, x)
    if (mx := peers.mlx_for(setting)) and job.precision == "float32":
        taper, bank = mx.array(window), mx.array(filters)
        found["MLX"] = peers.mlx_call(
            setting, lambda a: features_of(job, mx, bank, mlx_stft(job, taper, a)), x
        )
    return found


def inverting_peers(job: Job, x: Operand, setting: Setting) -> dict[str, Call | Planned]:
    window = job.window(job.precision)
    found: dict[str, Call | Planned] = {}
    if specux := specux_for(job, setting):
        found["specux"] = partial(specux.istft, x.numpy, job.n_fft, job.hop)
    if setting.data_is_on_host and (librosa := peers.installed("librosa")):
        found["librosa"] = partial(librosa.istft, x.numpy, n_fft=job.n_fft, hop_length=job.hop)
    if torch := peers.torch_for(setting):
        weights = peers.to_torch(Operand(window), setting.device)
        istft = partial(torch.istft, n_fft=job.n_fft, hop_length=job.hop, window=weights)
        found["torch"] = peers.torch_call(setting, istft, x)
    return found


def prepare(job: Job, setting: Setting, rng: np.random.Generator) -> Race:
    """Results are checked on the last clip."""
    audio = noise(rng, job.shape, job.dtype)
    last = audio[-1:].astype(np.float64)
    if job.function == "istft":
        spectrum = planish.signal.stft(audio, job.n_fft, job.hop, device="cpu")
        x = arrange(np.asarray(spectrum), job.arrangement)
        if job.arrangement == "transposed":
            by_frames = np.asarray(spectrum).swapaxes(1, 2).copy()
            x = Operand(by_frames, lambda a: a.mT if hasattr(a, "mT") else a.transpose((0, 2, 1)))
        exact = last[:, : (x.numpy.shape[2] - 1) * job.hop + job.n_fft % 2]
        theirs = inverting_peers(job, x, setting)
    else:
        x = arrange(audio, job.arrangement)
        reference = numpy_stft(job, job.window("float64"), last)
        exact = features_of(job, np, job.filters("float64"), reference)
        theirs = analysing_peers(job, x, setting)

    check = check_relative_error(exact, 1e-14 if job.precision == "float64" else 2e-6)
    result_bytes = exact.nbytes * job.shape[0] // (1 if job.precision == "float64" else 2)
    floor = peers.copy_floor(setting, x.numpy.nbytes + result_bytes)
    ours = our_call(job, x.for_planish(setting))
    return Race(ours, theirs, lambda name, result: check(name, result[-1:]), floor)


def prepare_mfcc(shape: tuple[int, int], setting: Setting, rng: np.random.Generator) -> Race:
    job, x = Job("mel_spectrogram", shape), noise(rng, shape, "float32")
    spectrum = numpy_stft(job, job.window("float64"), x[-1:].astype(np.float64))
    levels = 10 * np.log10(features_of(job, np, job.filters("float64"), spectrum))
    basis = np.cos(np.pi * np.outer(np.arange(20), np.arange(0.5, 80)) / 80)
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    check = check_relative_error(basis @ levels, 2e-6)
    options: dict[str, Any] = {"sr": RATE, "n_fft": 400, "hop_length": 160, "n_mels": 80}
    theirs: dict[str, Call | Planned] = {}
    if specux := specux_for(job, setting):
        theirs["specux"] = partial(specux.mfcc, x, n_mfcc=20, **options)
    ours = partial(planish.signal.mfcc, Operand(x).for_planish(setting), **options)
    return Race(ours, theirs, lambda name, result: check(name, result[-1:]))


def prepare_kaldi(shape: tuple[int, int], setting: Setting, rng: np.random.Generator) -> Race:
    """As SenseVoice takes them, which is what asrfront makes. The tests hold ours to Kaldi's."""
    x = noise(rng, shape, "float32")
    fbank = partial(planish.signal.kaldi_fbank, window_type="hamming")
    check = check_relative_error(np.asarray(fbank(x[-1] * np.float64(32768), device="cpu")), 5e-6)
    theirs: dict[str, Call | Planned] = {}
    if setting.device == "cpu" and (sensevoice := peers.installed("asrfront.sensevoice")):
        theirs["asrfront"] = lambda: sensevoice.fbank_raw(x[0])[None]
    ours = partial(fbank, Operand(x * 32768).for_planish(setting))
    return Race(ours, theirs, lambda name, result: check(name, result[-1]))


def case_of(job: Job, setting: Setting) -> Case:
    return Case(job.name, partial(prepare, job, setting))
