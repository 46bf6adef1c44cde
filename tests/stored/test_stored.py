"""What users stored with each release opens whole. originals.py says what the folders hold."""

import pickle
from pathlib import Path

import numpy as np
import originals
import pytest

import planish
from support import normal, relative_error

pytestmark = pytest.mark.parametrize(
    "release", sorted(Path(__file__).parent.glob("*.*.*/")), ids=lambda folder: folder.name
)


def unpickled(release, name):
    return pickle.loads((release / f"{name}.pickle").read_bytes())


def stored_bytes(release, name):
    lines = (release / "bytes.txt").read_text().splitlines()
    return bytes.fromhex(dict(line.split(" = ") for line in lines)[name])


def assert_holds(array, dtype, values):
    assert (array.dtype, array.shape) == (dtype, values.shape)
    np.testing.assert_array_equal(np.asarray(array).astype(values.dtype), values)


def test_arrays_of_every_dtype(release):
    arrays = unpickled(release, "arrays")
    for dtype, values in originals.ARRAYS.items():
        assert_holds(arrays[dtype], dtype, values)
    assert_holds(unpickled(release, "view"), "int4", originals.ARRAYS["int4"].T[::-1, 1:])


def test_an_array_returns_to_its_device(release):
    array = unpickled(release, "on_sim")
    assert array.device == "sim"
    assert_holds(array, "float16", originals.FLOATS)


@pytest.mark.parametrize("dtype", originals.PACKED)
def test_packed_bytes(release, dtype):
    data, values = stored_bytes(release, dtype), originals.ARRAYS[dtype]
    assert_holds(planish.frombuffer(data, dtype, values.shape), dtype, values)
    assert originals.array_of(dtype).tobytes() == data


@pytest.mark.parametrize("scale_dtype", originals.SCALE_DTYPES)
@pytest.mark.parametrize("dtype", originals.CODE_DTYPES)
def test_codes_and_scales(release, dtype, scale_dtype):
    name, exact = f"{dtype} by {scale_dtype}", originals.QUANTIZED
    codes = planish.frombuffer(stored_bytes(release, f"{name}: codes"), dtype, exact.shape)
    scales = planish.frombuffer(stored_bytes(release, f"{name}: scales"), scale_dtype, (2, 2))
    values = np.asarray(planish.dequantize(codes, scales, originals.BLOCK, "float32"))

    each_scale = np.kron(np.asarray(scales).astype(np.float32), np.ones(originals.BLOCK, "f4"))
    np.testing.assert_array_equal(values, np.asarray(codes).astype("f4") * each_scale[:3, :7])
    # Only an 8-bit code under a scale that is no power of two has rounded, by up to half a step.
    rounds = scale_dtype == "float32" and dtype != "float4_e2m1fn"
    np.testing.assert_allclose(values, exact, rtol=0.125 if rounds else 0)


def test_a_layer(release, rng):
    layer, x = unpickled(release, "conv"), normal(rng, (4, 20))
    alphas = originals.ALPHAS[:, None].astype(float)
    padded = np.pad(x + np.sin(alphas * x) ** 2 / alphas, [(0, 0), (3, 1)], "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, 5, axis=-1)[:, ::2, ::2]
    grouped = originals.WEIGHT.reshape(2, 2, 2, 3), windows.reshape(2, 2, -1, 3)
    sums = np.einsum("goik,gifk->gof", *grouped).reshape(4, -1) + originals.BIAS[:, None]
    assert relative_error(layer(x), np.where(sums > 0, sums, sums / 4)) < 5e-6
    assert np.array_equal(layer.weight, originals.WEIGHT)


def test_a_transposed_layer(release):
    layer, x = unpickled(release, "transposed"), np.arange(-6, 6, dtype=np.float16).reshape(3, 4)
    sums = np.zeros((7, 2))
    for frame, values in enumerate(x):
        sums[2 * frame : 2 * frame + 3] += np.einsum("i,iok->ko", values, originals.WEIGHT)
    with planish.trace() as calls:
        assert np.array_equal(layer(x), np.maximum(sums[1:], 0))
    assert (calls[0].device, layer.weight.dtype, layer.bias) == ("cpu", np.float16, None)


def test_a_kernel(release):
    (y,) = unpickled(release, "kernel")(
        inputs=[np.float32([1, -2])],
        output_shapes=[(2,)],
        output_dtypes=["float32"],
        grid=(2, 1, 1),
        threadgroup=(2, 1, 1),
    )
    assert y.tolist() == [3, -6]


def test_an_activation_and_functions(release):
    assert unpickled(release, "activation") == planish.Activation("elu", 0.5)
    functions = [planish.cast, planish.math.exp, planish.fft.rfft, planish.signal.stft]
    assert unpickled(release, "functions") == functions
