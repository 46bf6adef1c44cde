"""Short-time transforms of tensors. Their gradients come from formulas over our FFT operators."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import torch
from torch.nn import functional

from planish import signal
from planish.torch import fft
from planish.torch._library import define

if TYPE_CHECKING:
    from collections.abc import Callable

    from planish.signal import Window

_WINDOWS = {
    "hann": torch.hann_window,
    "hamming": torch.hamming_window,
    "blackman": torch.blackman_window,
    "bartlett": torch.bartlett_window,
    "rectangular": torch.ones,
    "boxcar": torch.ones,
}


def _frames(
    x: torch.Tensor, window: torch.Tensor, hop: int, center: bool, pad_mode: str
) -> torch.Tensor:
    n_fft = window.shape[0]
    if center:
        clips = functional.pad(x.reshape(-1, 1, x.shape[-1]), [n_fft // 2] * 2, pad_mode)
        x = clips.reshape(*x.shape[:-1], clips.shape[-1])
    return x.unfold(-1, n_fft, hop) * window


def _stft_formula(x: torch.Tensor, *framing: Any) -> torch.Tensor:
    return (fft.fft if x.is_complex() else fft.rfft)(_frames(x, *framing)).mT


def _istft_formula(
    spectrum: torch.Tensor,
    window: torch.Tensor,
    hop: int,
    center: bool,
    length: int,
    is_complex: bool,
) -> torch.Tensor:
    n_fft, frames = window.shape[0], spectrum.shape[-1]
    start, total = n_fft // 2 if center else 0, n_fft + hop * (frames - 1)

    def overlap_add(pieces: torch.Tensor) -> torch.Tensor:
        shape = [*pieces.shape[:-2], total]
        whole = torch.ops.aten.unfold_backward(pieces, shape, pieces.ndim - 2, n_fft, hop)
        return functional.pad(whole, [-start, start + length - total])

    sums = overlap_add((fft.ifft if is_complex else fft.irfft)(spectrum.mT, n_fft) * window)
    weights = overlap_add(window.square().expand(frames, n_fft))
    return sums / torch.where(weights > 0, weights, torch.inf)


def _filtered(spectrum: torch.Tensor, filters: Any, power: float) -> torch.Tensor:
    powers = spectrum.abs() ** power
    with torch.autocast("cuda" if powers.is_cuda else "cpu", enabled=False):
        return torch.as_tensor(filters).to(powers.dtype).to(powers.device) @ powers


def _mel_formula(x: torch.Tensor, window: torch.Tensor, *settings: Any) -> torch.Tensor:
    hop, center, pad_mode, sr, n_mels, fmin, fmax, htk, norm, power = settings
    filters = signal.mel_filters(sr, int(window.shape[0]), n_mels, fmin, fmax, htk, norm, "float64")
    return _filtered(_stft_formula(x, window, hop, center, pad_mode), filters, power)


def _run_stft(x: Any, window: Any, hop: int, center: bool, pad_mode: str) -> Any:
    return signal.stft(x, len(window), hop, None, window, center, pad_mode, axis=-1)


def _run_istft(
    spectrum: Any, window: Any, hop: int, center: bool, length: int, is_complex: bool
) -> Any:
    framing = len(window), hop, None, window, center
    return signal.istft(spectrum, *framing, length=length, return_complex=is_complex)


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
    "istft(Tensor spectrum, Tensor window, SymInt hop, bool center, SymInt length,"
    " bool is_complex) -> Tensor",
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


def _clip_by_clip(
    function: Callable[[torch.Tensor], torch.Tensor], x: torch.Tensor, lengths: Any, frames: int
) -> torch.Tensor:
    if isinstance(lengths, int):
        result = function(x[..., :lengths])
        return functional.pad(result, (0, frames - result.shape[-1]))
    pairs = zip(x, lengths, strict=True)
    return torch.stack([_clip_by_clip(function, *pair, frames) for pair in pairs])


def _with_lengths(
    name: str,
    function: Callable[[torch.Tensor], torch.Tensor],
    x: torch.Tensor,
    lengths: Any,
    framing: Any,
) -> torch.Tensor:
    """Each clip gives the frames that it gives alone, and then zeros."""
    if lengths is None:
        return function(x)
    lengths, samples = torch.as_tensor(lengths), x.shape[-1]
    fits = lengths.ndim < x.ndim and lengths.shape == x.shape[: lengths.ndim]
    if not fits or lengths.is_floating_point() or (lengths < 1).any() or (lengths > samples).any():
        raise ValueError(f"{name}: lengths must hold an integer from 1 to {samples} for each clip")
    window, hop, center, _ = framing
    frames = 1 + (samples - (len(window) % 2 if center else len(window))) // hop
    return _clip_by_clip(function, x, lengths.tolist(), frames)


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
    *,
    lengths: Any = None,
) -> torch.Tensor:
    """`planish.signal.stft` along the last axis: `torch.stft`, with a Hann window by default."""
    if onesided and input.is_complex():
        raise ValueError("stft: complex samples have no one-sided spectrum")
    x = input if input.is_complex() else float_samples("stft", input)
    if onesided is False:
        x = x.to(torch.promote_types(x.dtype, torch.complex64))
    full = _full_window("stft", window, n_fft, win_length, x)
    full = full / n_fft**0.5 if normalized else full
    framing = full, _hop(hop_length, n_fft), center, pad_mode
    spectrum = _with_lengths("stft", lambda x: _stft(x, *framing), x, lengths, framing)
    return torch.view_as_real(spectrum) if return_complex is False else spectrum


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
    if not input.is_complex():
        raise TypeError(f"istft: input must be complex, got {input.dtype}")
    bins = input.shape[-2]
    if onesided is None:
        onesided = not return_complex and bins != n_fft
    if onesided and return_complex:
        raise ValueError("istft: a one-sided spectrum has no complex samples")
    if n_fft is None:
        n_fft = 2 * (bins - 1) if onesided else bins
    if bins != (needed := n_fft // 2 + 1 if onesided else n_fft):
        raise ValueError(f"istft: n_fft {n_fft} needs {needed} bins, got {bins}")
    spectrum = input if return_complex else input[..., : n_fft // 2 + 1, :]
    hop = _hop(hop_length, n_fft)
    if length is None:
        length = hop * (input.shape[-1] - 1) + (n_fft % 2 if center else n_fft)
    full = _full_window("istft", window, n_fft, win_length, input)
    return _istft(
        spectrum, full / n_fft**0.5 if normalized else full, hop, center, length, return_complex
    )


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
    filters: Any = None,
    power: float = 2.0,
    log: bool | Literal["ln", "log10", "db"] | None = None,
    floor: float = 1e-10,
    top_db: float | None = None,
    lengths: Any = None,
) -> torch.Tensor:
    """`planish.signal.mel_spectrogram` along the last axis."""
    if log not in (None, False, True, "ln", "log10", "db"):
        raise ValueError(f"mel_spectrogram: log must be 'ln', 'log10' or 'db', got {log!r}")
    if top_db is not None and (log != "db" or not top_db >= 0):
        raise ValueError(f"mel_spectrogram: top_db needs log='db' and a depth, got {top_db}")
    x = float_samples("mel_spectrogram", input)
    full = _full_window("mel_spectrogram", window, n_fft, win_length, x)
    full = full / n_fft**0.5 if normalized else full
    framing = full, _hop(hop_length, n_fft), center, pad_mode

    def levels_of(x: torch.Tensor) -> torch.Tensor:
        if filters is None:
            mels = _mel_spectrogram(x, *framing, sr, n_mels, fmin, fmax, htk, norm, power)
        else:
            mels = _filtered(_stft(x, *framing), filters, power)
        if not log:
            return mels
        mels = mels.clamp(min=floor)
        levels = mels.log() if log in (True, "ln") else mels.log10() * (10 if log == "db" else 1)
        return levels if top_db is None else levels.maximum(levels.amax((-2, -1), True) - top_db)

    return _with_lengths("mel_spectrogram", levels_of, x, lengths, framing)
