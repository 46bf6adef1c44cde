"""Fast FFT, conv1d and dtype conversion for numpy, on SIMD and Metal."""

import copyreg as _copyreg

from planish import _dynamo, _operators, _threadpoolctl, fft, formats, math, mlx, signal
from planish._array import asarray, frombuffer
from planish._compile import Compiled, CompiledStream, compile
from planish._conv import Activation, activate, conv1d, conv_transpose1d
from planish._conv_layers import Conv1d, ConvStream, ConvTranspose1d
from planish._conversion import dequantize, quantize
from planish._core import Array, cast, copy
from planish._core import version as _version
from planish._errors import DeviceError, KernelError
from planish._metal_kernel import MetalKernel, metal_kernel
from planish._norms import group_norm, layer_norm, rms_norm
from planish._runtime import (
    CacheInfo,
    Trace,
    TracedCall,
    cache_info,
    clear_cache,
    devices,
    get_num_threads,
    instruction_set,
    set_default_device,
    set_num_threads,
    synchronize,
    trace,
)

__version__: str = _version()

_threadpoolctl.register()
_operators.install()
_dynamo.install()

# Lets the extension's functions pickle by name, as Dask needs. No other extension shares the type.
_copyreg.pickle(type(cast), lambda function: function.__name__)

__all__ = [
    "Activation",
    "Array",
    "CacheInfo",
    "Compiled",
    "CompiledStream",
    "Conv1d",
    "ConvStream",
    "ConvTranspose1d",
    "DeviceError",
    "KernelError",
    "MetalKernel",
    "Trace",
    "TracedCall",
    "activate",
    "asarray",
    "cache_info",
    "cast",
    "clear_cache",
    "compile",
    "conv1d",
    "conv_transpose1d",
    "copy",
    "dequantize",
    "devices",
    "fft",
    "formats",
    "frombuffer",
    "get_num_threads",
    "group_norm",
    "instruction_set",
    "layer_norm",
    "math",
    "metal_kernel",
    "mlx",
    "quantize",
    "rms_norm",
    "set_default_device",
    "set_num_threads",
    "signal",
    "synchronize",
    "trace",
]


def __getattr__(name: str) -> object:
    """Import an adapter, and its host with it, at first use."""
    if name in ("onnx", "torch"):
        import importlib

        return importlib.import_module(f"planish.{name}")
    raise AttributeError(f"module 'planish' has no attribute {name!r}")
