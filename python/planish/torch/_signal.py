"""Short-time transforms of tensors. Their gradients come from formulas over our FFT operators."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import torch
from torch.nn import functional

from planish import signal
from planish.torch import fft
from planish.torch._library import define

if TYPE_CHECKING:
    from planish.signal import Window

_WINDOWS = {
    "hann": torch.hann_window,
    "hamming": torch.hamming_window,
    "blackman": torch.blackman_window,
    "bartlett": torch.bartlett_window,
    "rectangular": torch.ones,
    "boxcar": torch.ones,
}


def _stft_formula(
    x: torch.Tensor, window: torch.Tensor, hop: int, center: bool, pad_mode: str
) -> torch.Tensor:
    n_fft = window.shape[0]
    if center:
        clips = functional.pad(x.reshape(-1, 1, x.shape[-1]), [n_fft // 2] * 2, pad_mode)
        x = clips.reshape(*x.shape[:-1], clips.shape[-1])
    return fft.rfft(x.unfold(-1, n_fft, hop) * window).mT


def _istft_formula(
    spectrum: torch.Tensor, window: torch.Tensor, hop: int, center: bool, length: int
) -> torch.Tensor:
    n_fft, frames = window.shape[0], spectrum.shape[-1]
    start, total = n_fft // 2 if center else 0, n_fft + hop * (frames - 1)

    def overlap_add(pieces: torch.Tensor) -> torch.Tensor:
        shape = [*pieces.shape[:-2], total]
        whole = torch.ops.aten.unfold_backward(pieces, shape, pieces.ndim - 2, n_fft, hop)
        return functional.pad(whole, [-start, start + length - total])

    sums = overlap_add(fft.irfft(spectrum.mT, n_fft) * window)
    weights = overlap_add(window.square().expand(frames, n_fft))
    return sums / torch.where(weights > 0, weights, torch.inf)


def _mel_formula(x: torch.Tensor, window: torch.Tensor, *settings: Any) -> torch.Tensor:
    hop, center, pad_mode, sr, n_mels, fmin, fmax, htk, norm, power = settings
    filters = signal.mel_filters(sr, int(window.shape[0]), n_mels, fmin, fmax, htk, norm, "float64")
    powers = _stft_formula(x, window, hop, center, pad_mode).abs() ** power
    with torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False):
        return torch.from_numpy(filters).to(powers.dtype).to(powers.device) @ powers


def _run_stft(x: Any, window: Any, hop: int, center: bool, pad_mode: str) -> Any:
    return signal.stft(x, len(window), hop, None, window, center, pad_mode, axis=-1)


def _run_istft(spectrum: Any, window: Any, hop: int, center: bool, length: int) -> Any:
    return signal.istft(spectrum, len(window), hop, None, window, center, length=length)


def _run_mel(
    x: Any, window: Any, hop: int, center: bool, pad_mode: str, sr: float, *mels: Any
) -> Any:
    options = dict(zip(("n_mels", "fmin", "fmax", "htk", "norm", "power"), mels, strict=True))
    framing = len(window), hop, None, window, center, pad_mode
    return signal.mel_spectrogram(x, sr, *framing, axis=-1, **options)


# Each takes a window of n_fft values, in the precision of the data.
_stft = define(
    "stft(Tensor x, Tensor window, SymInt hop, bool center, str pad_mode) -> Tensor",
    _run_stft,
    _stft_formula,
)
_istft = define(
    "istft(Tensor spectrum, Tensor window, SymInt hop, bool center, SymInt length) -> Tensor",
    _run_istft,
    _istft_formula,
)
_mel_spectrogram = define(
    "mel_spectrogram(Tensor x, Tensor window, SymInt hop, bool center, str pad_mode, float sr,"
    " int n_mels, float fmin, float? fmax, bool htk, str? norm, float power) -> Tensor",
    _run_mel,
    _mel_formula,
)


def float_samples(function: str, x: torch.Tensor) -> torch.Tensor:
    if not x.is_floating_point():
        raise TypeError(f"{function}: input must be of a real float dtype, got {x.dtype}")
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _full_window(
    function: str, window: Any, n_fft: int, win_length: int | None, data: torch.Tensor
) -> torch.Tensor:
    length = n_fft if win_length is None else win_length
    if not 0 < length <= n_fft:
        raise ValueError(f"{function}: win_length must be from 1 to n_fft, {n_fft}, got {length}")
    like = {"dtype": data.real.dtype, "device": data.device}
    if window is None or (isinstance(window, str) and window in _WINDOWS):
        window = _WINDOWS[window or "rectangular"](length, **like)
    elif isinstance(window, str | tuple) or callable(window):
        window = signal._make_window(function, window, length)
    window = torch.as_tensor(window, **like)
    if window.shape != (length,):
        raise ValueError(f"{function}: window must have shape ({length},), got {window.shape}")
    spare = n_fft - length
    return functional.pad(window, [spare // 2, spare - spare // 2]) if spare else window


def _hop(hop_length: int | None, n_fft: int) -> int:
    return n_fft // 4 if hop_length is None else hop_length


def _check_form(function: str, is_supported: bool) -> None:
    if not is_supported:
        raise ValueError(f"{function}: only real samples and one-sided complex spectra are taken")


def stft(
    input: torch.Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Window = "hann",
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> torch.Tensor:
    """`planish.signal.stft` along the last axis: `torch.stft`, with a Hann window by default."""
    _check_form("stft", onesided is not False and return_complex is not False)
    x = float_samples("stft", input)
    full = _full_window("stft", window, n_fft, win_length, x)
    full = full / n_fft**0.5 if normalized else full
    return _stft(x, full, _hop(hop_length, n_fft), center, pad_mode)


def istft(
    input: torch.Tensor,
    n_fft: int | None = None,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Window = "hann",
    center: bool = True,
    normalized: bool = False,
    *,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> torch.Tensor:
    """The inverse of `stft`."""
    _check_form("istft", onesided is not False and not return_complex and input.is_complex())
    n_fft = 2 * (input.shape[-2] - 1) if n_fft is None else n_fft
    if input.shape[-2] != n_fft // 2 + 1:
        raise ValueError(f"istft: n_fft {n_fft} needs {n_fft // 2 + 1} bins, got {input.shape[-2]}")
    hop = _hop(hop_length, n_fft)
    if length is None:
        length = hop * (input.shape[-1] - 1) + (n_fft % 2 if center else n_fft)
    full = _full_window("istft", window, n_fft, win_length, input)
    return _istft(input, full / n_fft**0.5 if normalized else full, hop, center, length)


def mel_spectrogram(
    input: torch.Tensor,
    sr: float,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Window = "hann",
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    *,
    n_mels: int = 128,
    fmin: float = 0.0,
    fmax: float | None = None,
    htk: bool = False,
    norm: Literal["slaney"] | None = "slaney",
    power: float = 2.0,
    log: bool | Literal["ln", "log10", "db"] | None = None,
    floor: float = 1e-10,
) -> torch.Tensor:
    """`planish.signal.mel_spectrogram` along the last axis."""
    if log not in (None, False, True, "ln", "log10", "db"):
        raise ValueError(f"mel_spectrogram: log must be 'ln', 'log10' or 'db', got {log!r}")
    x = float_samples("mel_spectrogram", input)
    full = _full_window("mel_spectrogram", window, n_fft, win_length, x)
    full = full / n_fft**0.5 if normalized else full
    framing = full, _hop(hop_length, n_fft), center, pad_mode
    mels = _mel_spectrogram(x, *framing, sr, n_mels, fmin, fmax, htk, norm, power)
    if not log:
        return mels
    mels = mels.clamp(min=floor)
    return mels.log() if log in (True, "ln") else mels.log10() * (10 if log == "db" else 1)
