"""Short-time transforms, spectrograms and filters.

`axis` is that of the samples, and any others are a batch. A spectrum has the batch's axes first,
and then (bins, frames). With no `axis`, an array that looks like (samples, channels) is refused.

`window` is an array, a function of the length, or anything that scipy.signal.get_window takes.
With `lengths`, each clip gives the frames that it gives alone, followed by zeros.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from planish import _core
from planish._stream import Stream

if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeAlias

    from numpy.typing import NDArray

    from planish._types import Data, DTypeLike, Out, Result

    Window: TypeAlias = str | tuple[Any, ...] | Callable[[int], Data] | Data | None

__all__ = [
    "ConvolveStream",
    "IstftStream",
    "MelStream",
    "ResampleStream",
    "SosfiltStream",
    "StftStream",
    "convolve",
    "correlate",
    "istft",
    "kaldi_fbank",
    "mel_filters",
    "mel_spectrogram",
    "mfcc",
    "resample",
    "sosfilt",
    "spectrogram",
    "stft",
    "whisper_log_mel",
]

Mode = Literal["full", "same", "valid"]
Quality = Literal["high", "fast"]


class _DefaultAxis(int):
    """Lets the core tell an axis that was left out from one that was named."""

    is_default = True


_LAST = _DefaultAxis(-1)


def _make_window(function: str, recipe: Any, length: int) -> Any:
    """The core calls this for a window that it cannot make itself."""
    if callable(recipe):
        return recipe(length)
    try:
        from scipy.signal import get_window  # type: ignore[import-untyped, import-not-found, unused-ignore]

        return get_window(tuple(recipe) if isinstance(recipe, list) else recipe, length)
    except (ImportError, TypeError, ValueError) as error:
        raise ValueError(
            f"{function}: window must be an array, a function of the length or something that "
            f"scipy.signal.get_window takes, got {recipe!r}: {error}"
        ) from error


def stft(
    x: Data,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Window = "hann",
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    *,
    lengths: Data | None = None,
    axis: int = _LAST,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """The short-time Fourier transform, as torch.stft: (..., n_fft // 2 + 1, frames).

    Complex samples give all n_fft bins.
    """
    return _core.stft(locals())


def istft(
    spectrum: Data,
    n_fft: int | None = None,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Window = "hann",
    center: bool = True,
    normalized: bool = False,
    length: int | None = None,
    *,
    return_complex: bool = False,
    axis: int = -1,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """The inverse of `stft`, as torch.istft. A sample at which every window is zero is zero.

    `axis` is where the samples go in the result. With `return_complex` they are complex, and the
    spectrum has all n_fft bins.
    """
    return _core.istft(locals())


def spectrogram(
    x: Data,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Window = "hann",
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    *,
    power: float = 2.0,
    lengths: Data | None = None,
    axis: int = _LAST,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """abs(stft(x, ...)) ** power."""
    return _core.spectrogram(locals())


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
    return np.asarray(_core.cast(_core.mel_filters(locals()), dtype, device="cpu"))


def mel_spectrogram(
    x: Data,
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
    filters: Data | None = None,
    power: float = 2.0,
    log: bool | Literal["ln", "log10", "db"] | None = None,
    floor: float = 1e-10,
    top_db: float | None = None,
    lengths: Data | None = None,
    axis: int = _LAST,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """mel_filters(...) @ spectrogram(x, ...), or with `log`, the logarithm of max(that, floor).

    `filters`, of shape (mels, n_fft // 2 + 1), takes the place of mel_filters(...). With
    `log="db"`, `top_db` keeps only that many decibels under each clip's peak.
    """
    return _core.mel_spectrogram(locals())


def mfcc(
    x: Data,
    sr: float,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Window = "hann",
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    *,
    n_mfcc: int = 20,
    lifter: float = 0.0,
    n_mels: int = 128,
    fmin: float = 0.0,
    fmax: float | None = None,
    htk: bool = False,
    norm: Literal["slaney"] | None = "slaney",
    filters: Data | None = None,
    power: float = 2.0,
    log: bool | Literal["ln", "log10", "db"] | None = "db",
    floor: float = 1e-10,
    top_db: float | None = 80.0,
    lengths: Data | None = None,
    axis: int = _LAST,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """The first `n_mfcc` of the orthonormal DCT-II of `mel_spectrogram`, along the mels.

    With another `log` than "db", pass `top_db=None`.
    """
    return _core.mfcc(locals())


def kaldi_fbank(
    x: Data,
    sr: float = 16000,
    n_mels: int = 80,
    *,
    frame_length: float = 25.0,
    frame_shift: float = 10.0,
    preemphasis_coefficient: float = 0.97,
    remove_dc_offset: bool = True,
    window_type: Literal[
        "povey", "hanning", "hamming", "blackman", "sine", "rectangular"
    ] = "povey",
    blackman_coeff: float = 0.42,
    round_to_power_of_two: bool = True,
    snip_edges: bool = True,
    low_freq: float = 20.0,
    high_freq: float = 0.0,
    use_energy: bool = False,
    raw_energy: bool = True,
    energy_floor: float = 0.0,
    htk_compat: bool = False,
    use_log_fbank: bool = True,
    use_power: bool = True,
    dither: float = 0.0,
    lengths: Data | None = None,
    axis: int = _LAST,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """Kaldi's filter-bank features: (..., frames, n_mels). Times are in milliseconds.

    Samples keep their values, and Kaldi's models expect the range of int16. `dither` must be 0.
    """
    return _core.kaldi_fbank(locals())


def whisper_log_mel(
    audio: Data,
    n_mels: int = 80,
    *,
    lengths: Data | None = None,
    axis: int = _LAST,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """Whisper's features of 16 kHz audio: (..., n_mels, samples // 160), not padded to 30 s.

    Integers are PCM, whose full range is from -1 to 1.
    """
    return _core.whisper_log_mel(locals())


def convolve(
    x: Data,
    taps: Data,
    mode: Mode = "full",
    axis: int = _LAST,
    *,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """scipy.signal.convolve along one axis, in the precision of `x`.

    `taps` is one filter, or one for each channel: its axes are the last of `x`.
    """
    return _core.convolve(locals())


def correlate(
    x: Data,
    taps: Data,
    mode: Mode = "full",
    axis: int = _LAST,
    *,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """scipy.signal.correlate along one axis, in the precision of `x`."""
    return _core.correlate(locals())


def resample(
    x: Data,
    orig_sr: float,
    target_sr: float,
    *,
    quality: Quality = "high",
    axis: int = _LAST,
    out: Out | None = None,
    device: str | None = None,
) -> Result:
    """Change the rate, with no delay. Gives ceil(samples * target_sr / orig_sr) samples.

    "high" is flat within 0.02 dB to 0.9 of the lower Nyquist frequency, and 120 dB down above that
    frequency. "fast" is as far down, but flat only within 0.5 dB to 0.8.
    """
    return _core.resample(locals())


@overload
def sosfilt(
    sos: Data,
    x: Data,
    axis: int = ...,
    zi: None = None,
    *,
    out: Out | None = None,
    device: str | None = None,
) -> Result: ...
@overload
def sosfilt(
    sos: Data,
    x: Data,
    axis: int = ...,
    zi: Data = ...,
    *,
    out: Out | None = None,
    device: str | None = None,
) -> tuple[Result, NDArray[Any]]: ...
def sosfilt(
    sos: Data,
    x: Data,
    axis: int = _LAST,
    zi: Data | None = None,
    *,
    out: Out | None = None,
    device: str | None = None,
) -> Result | tuple[Result, NDArray[Any]]:
    """scipy.signal.sosfilt, with a result in the precision of `x`. With `zi`, gives (y, zf)."""
    return _core.sosfilt(locals())


class StftStream(Stream):
    """`stft` of a signal that arrives in chunks. The results, joined, equal one call."""

    def __init__(
        self,
        n_fft: int,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: Window = "hann",
        center: bool = True,
        pad_mode: str = "reflect",
        normalized: bool = False,
        *,
        axis: int = -1,
        device: str | None = None,
    ) -> None:
        super().__init__(_core.StftStream(locals()))


class MelStream(Stream):
    """`mel_spectrogram` of a signal that arrives in chunks. The results, joined, equal one call."""

    def __init__(
        self,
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
        filters: Data | None = None,
        power: float = 2.0,
        log: bool | Literal["ln", "log10", "db"] | None = None,
        floor: float = 1e-10,
        axis: int = -1,
        device: str | None = None,
    ) -> None:
        super().__init__(_core.MelStream(locals()))


class IstftStream(Stream):
    """`istft` of frames that arrive in chunks. The results, joined, equal one call."""

    def __init__(
        self,
        n_fft: int,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: Window = "hann",
        center: bool = True,
        normalized: bool = False,
        *,
        return_complex: bool = False,
        axis: int = -1,
        device: str | None = None,
    ) -> None:
        super().__init__(_core.IstftStream(locals()))

    def flush(self, length: int | None = None) -> Result:
        """End the signal, and return the remaining samples, up to `length` in all."""
        return self._advance(lambda state: state.flush(length))


class ResampleStream(Stream):
    """`resample` of a signal that arrives in chunks. The results, joined, equal one call."""

    def __init__(
        self,
        orig_sr: float,
        target_sr: float,
        *,
        quality: Quality = "high",
        axis: int = -1,
        device: str | None = None,
    ) -> None:
        super().__init__(_core.ResampleStream(locals()))


class SosfiltStream(Stream):
    """`sosfilt` of a signal that arrives in chunks. Each gives as many samples as it has."""

    def __init__(self, sos: Data, *, axis: int = -1, device: str | None = None) -> None:
        super().__init__(_core.SosfiltStream(locals()))


class ConvolveStream(Stream):
    """`convolve` of a signal that arrives in chunks. Each gives as many samples as it has.

    `flush()` gives the rest of the full convolution. `taps` may be one filter for each channel.
    """

    def __init__(self, taps: Data, *, axis: int = -1, device: str | None = None) -> None:
        super().__init__(_core.ConvolveStream(locals()))
