"""librosa's functions, with its signatures, defaults and numbers. Results are numpy arrays.

An argument that is not supported is refused. Errors are ValueError or TypeError.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from planish import _core, math, signal

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import ArrayLike, DTypeLike, NDArray

    from planish.signal import Window

__all__ = ["istft", "melspectrogram", "mfcc", "power_to_db", "resample", "stft"]

_PAD_MODES = ("constant", "reflect", "edge")


def _require(function: str, name: str, value: object, allowed: tuple[object, ...]) -> None:
    if value not in allowed:
        raise ValueError(f"{function}: {name} must be one of {allowed}, got {value!r}")


def _audio(function: str, y: ArrayLike | None) -> NDArray[Any]:
    audio = np.asanyarray(y)
    if audio.dtype.kind != "f":
        raise TypeError(f"{function}: y must be of a float dtype, got {audio.dtype}")
    return audio


def _hop(hop_length: int | None, win_length: int | None, n_fft: int) -> int:
    """A quarter of the window, where planish.signal takes a quarter of the frame."""
    return (win_length or n_fft) // 4 if hop_length is None else hop_length


def stft(
    y: ArrayLike,
    *,
    n_fft: int = 2048,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Window = "hann",
    center: bool = True,
    dtype: DTypeLike | None = None,
    pad_mode: str = "constant",
    out: NDArray[Any] | None = None,
) -> NDArray[Any]:
    """librosa.stft. `out` must have the result's dtype, and at least its frames."""
    _require("stft", "pad_mode", pad_mode, _PAD_MODES)
    audio, hop = _audio("stft", y), _hop(hop_length, win_length, n_fft)
    if dtype is not None and np.dtype(dtype).kind != "c":
        raise TypeError(f"stft: dtype must be complex, got {np.dtype(dtype)}")
    if out is not None and hop > 0:
        out = out[..., : (audio.shape[-1] + (n_fft // 2 * 2 if center else 0) - n_fft) // hop + 1]
    framing = n_fft, hop, win_length or n_fft, window, center, pad_mode
    return np.asarray(
        signal.stft(audio, *framing, axis=-1, out=out), dtype if out is None else None
    )


def istft(
    stft_matrix: ArrayLike,
    *,
    hop_length: int | None = None,
    win_length: int | None = None,
    n_fft: int | None = None,
    window: Window = "hann",
    center: bool = True,
    dtype: DTypeLike | None = None,
    length: int | None = None,
    out: NDArray[Any] | None = None,
) -> NDArray[Any]:
    """librosa.istft. `out` must have the result's shape and dtype."""
    spectrum = np.asanyarray(stft_matrix)
    n_fft = 2 * (spectrum.shape[-2] - 1) if n_fft is None else n_fft
    hop = _hop(hop_length, win_length, n_fft)
    framing = n_fft, hop, win_length or n_fft, window, center
    samples = signal.istft(spectrum, *framing, length=length or None, out=out)
    return np.asarray(samples, dtype if out is None else None)


def melspectrogram(
    *,
    y: ArrayLike | None = None,
    sr: float = 22050,
    S: ArrayLike | None = None,
    n_fft: int = 2048,
    hop_length: int | None = 512,
    win_length: int | None = None,
    window: Window = "hann",
    center: bool = True,
    pad_mode: str = "constant",
    power: float = 2.0,
    n_mels: int = 128,
    fmin: float = 0.0,
    fmax: float | None = None,
    htk: bool = False,
    norm: Any = "slaney",
) -> NDArray[Any]:
    """librosa.feature.melspectrogram. `norm` is "slaney" or None."""
    bank: dict[str, Any] = {"n_mels": n_mels, "fmin": fmin, "fmax": fmax, "htk": htk, "norm": norm}
    if S is not None:
        bins = np.shape(S)[-2]
        n_fft = n_fft if n_fft // 2 + 1 == bins else 2 * (bins - 1)
        return np.asarray(signal.mel_filters(sr, n_fft, **bank) @ np.asarray(S))
    _require("melspectrogram", "pad_mode", pad_mode, _PAD_MODES)
    audio, hop = _audio("melspectrogram", y), _hop(hop_length, win_length, n_fft)
    framing = n_fft, hop, win_length or n_fft, window, center, pad_mode
    return np.asarray(signal.mel_spectrogram(audio, sr, *framing, power=power, axis=-1, **bank))


def power_to_db(
    S: ArrayLike,
    *,
    ref: float | Callable[[NDArray[Any]], Any] = 1.0,
    amin: float = 1e-10,
    top_db: float | None = 80.0,
) -> NDArray[Any]:
    """librosa.power_to_db, of real powers. `top_db` counts from the peak of the whole array."""
    powers = np.asarray(S)
    if powers.dtype.kind == "c":
        raise TypeError("power_to_db: S must be real: pass abs(S) ** 2")
    if not amin > 0 or (top_db is not None and not top_db >= 0):
        raise ValueError(
            f"power_to_db: amin must be over 0, and top_db at least 0, got {amin} and {top_db}"
        )
    reference = ref(powers) if callable(ref) else np.abs(ref)
    levels = np.asarray(math.log(np.maximum(powers, amin)))
    levels *= 10 / np.log(10).item()
    levels -= 10 * np.log10(np.maximum(reference, amin))
    return levels if top_db is None else np.maximum(levels, levels.max() - top_db, out=levels)


def mfcc(
    *,
    y: ArrayLike | None = None,
    sr: float = 22050,
    S: ArrayLike | None = None,
    n_mfcc: int = 20,
    dct_type: int = 2,
    norm: str | None = "ortho",
    lifter: float = 0,
    mel_norm: str | None = "slaney",
    **kwargs: Any,
) -> NDArray[Any]:
    """librosa.feature.mfcc, with its default DCT. `kwargs` are those of `melspectrogram`."""
    _require("mfcc", "dct_type", dct_type, (2,))
    _require("mfcc", "norm", norm, ("ortho",))
    if S is None:
        S = power_to_db(melspectrogram(y=y, sr=sr, norm=mel_norm, **kwargs))
    levels = np.asarray(S)
    n_mels = levels.shape[-2]
    basis = _core.cepstral_basis(
        {"n_mels": n_mels, "n_mfcc": min(n_mfcc, n_mels), "lifter": lifter}
    )
    return np.asarray(np.asarray(basis, np.result_type(levels, np.float32)) @ levels)


def resample(
    y: ArrayLike,
    *,
    orig_sr: float,
    target_sr: float,
    res_type: str = "soxr_hq",
    fix: bool = True,
    scale: bool = False,
    axis: int = -1,
) -> NDArray[Any]:
    """librosa.resample. The filter is our own, which differs from soxr's near the cutoff."""
    _require("resample", "res_type", res_type, ("soxr_hq",))
    _require("resample", "fix", fix, (True,))
    audio = _audio("resample", y)
    result = np.asarray(signal.resample(audio, orig_sr, target_sr, axis=axis), audio.dtype)
    if scale:
        result *= (orig_sr / target_sr) ** 0.5
    return result
