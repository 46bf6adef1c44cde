"""planish for torch: faster models with one line, and differentiable functions of tensors."""

from planish.torch import fft
from planish.torch._conv import conv1d, conv_transpose1d
from planish.torch._modules import accelerate
from planish.torch._resample import resample
from planish.torch._signal import istft, mel_spectrogram, stft

__all__ = [
    "accelerate",
    "conv1d",
    "conv_transpose1d",
    "fft",
    "istft",
    "mel_spectrogram",
    "resample",
    "stft",
]
