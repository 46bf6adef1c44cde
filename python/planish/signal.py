"""Short-time transforms, spectrograms and filters. Time is the last axis."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from planish import _core

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from planish._types import Data, DTypeLike, Out, Result

__all__ = [
    "IstftStream",
    "StftStream",
    "convolve",
    "correlate",
    "istft",
    "mel_filters",
    "mel_spectrogram",
    "spectrogram",
    "stft",
    "whisper_log_mel",
]

Mode = Literal["full", "same", "valid"]


def stft(
    x: Data,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: str | Data | None = "hann",
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    *,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """The short-time Fourier transform, as torch.stft: (..., n_fft // 2 + 1, frames)."""
    settings = (n_fft, hop_length, win_length, window, center, pad_mode, normalized)
    return _core.stft(x, settings, out, device)


def istft(
    spectrum: Data,
    n_fft: int | None = None,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: str | Data | None = "hann",
    center: bool = True,
    normalized: bool = False,
    length: int | None = None,
    *,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """The inverse of `stft`, as torch.istft. A sample at which every window is zero is zero."""
    settings = (n_fft, hop_length, win_length, window, center, "constant", normalized)
    return _core.istft(spectrum, settings, length, out, device)


def spectrogram(
    x: Data,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: str | Data | None = "hann",
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    *,
    power: float = 2.0,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """abs(stft(x, ...)) ** power."""
    settings = (n_fft, hop_length, win_length, window, center, pad_mode, normalized)
    return _core.spectrogram(x, settings, power, out, device)


def mel_filters(
    sr: float,
    n_fft: int,
    n_mels: int = 128,
    fmin: float = 0.0,
    fmax: float | None = None,
    htk: bool = False,
    norm: Literal["slaney"] | None = "slaney",
    dtype: DTypeLike = np.float32,
) -> NDArray[Any]:
    """Triangular mel filters, as librosa.filters.mel: (n_mels, n_fft // 2 + 1)."""
    filters = _core.mel_filters(n_fft, (sr, n_mels, fmin, fmax, htk, norm))
    return np.asarray(filters, dtype)


def mel_spectrogram(
    x: Data,
    sr: float,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: str | Data | None = "hann",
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
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """mel_filters(...) @ spectrogram(x, ...), or with `log`, the logarithm of max(that, floor)."""
    settings = (n_fft, hop_length, win_length, window, center, pad_mode, normalized)
    mel = (sr, n_mels, fmin, fmax, htk, norm)
    return _core.mel_spectrogram(x, settings, mel, power, log, floor, out, device)


def whisper_log_mel(
    audio: Data, n_mels: int = 80, *, out: Out | None = None, device: str | None = None
) -> Result:
    """Whisper's features of 16 kHz audio: (..., n_mels, samples // 160), not padded to 30 s."""
    return _core.whisper_log_mel(audio, n_mels, out, device)


def convolve(
    x: Data,
    taps: Data,
    mode: Mode = "full",
    axis: int = -1,
    *,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """scipy.signal.convolve along one axis, in the precision of `x`."""
    return _core.convolve(x, taps, mode, axis, out, device)


def correlate(
    x: Data,
    taps: Data,
    mode: Mode = "full",
    axis: int = -1,
    *,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """scipy.signal.correlate along one axis, in the precision of `x`."""
    return _core.correlate(x, taps, mode, axis, out, device)


class StftStream:
    """`stft` of a signal that arrives in chunks. The results, joined, equal one call."""

    def __init__(
        self,
        n_fft: int,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: str | Data | None = "hann",
        center: bool = True,
        pad_mode: str = "reflect",
        normalized: bool = False,
        *,
        device: str | None = None,
    ) -> None:
        settings = (n_fft, hop_length, win_length, window, center, pad_mode, normalized)
        self._stream = _core.StftStream(settings, device)

    def __call__(self, chunk: Data) -> Result:
        """Take any number of samples, and return every frame that is now complete."""
        return self._stream.call(chunk)

    def flush(self) -> Result:
        """Return the remaining frames. The stream is then ready for another signal."""
        return self._stream.flush()


class IstftStream:
    """`istft` of frames that arrive in chunks. The results, joined, equal one call."""

    def __init__(
        self,
        n_fft: int,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: str | Data | None = "hann",
        center: bool = True,
        normalized: bool = False,
        *,
        device: str | None = None,
    ) -> None:
        settings = (n_fft, hop_length, win_length, window, center, "constant", normalized)
        self._stream = _core.IstftStream(settings, device)

    def __call__(self, chunk: Data) -> Result:
        """Take any number of frames, and return every sample that later ones cannot change."""
        return self._stream.call(chunk)

    def flush(self, length: int | None = None) -> Result:
        """Return the remaining samples, up to `length` in all, and be ready for another signal."""
        return self._stream.flush(length)
