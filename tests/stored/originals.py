"""What each folder here holds. Run with a release installed, this writes that release's folder."""

import pickle
from pathlib import Path

import numpy as np

import planish

# Every dtype holds these exactly. Their count is odd, so packed types end inside a byte.
PATTERN = np.array([[1, 0, 1, 1, 0], [0, 0, 1, 0, 1], [1, 1, 0, 0, 1]])
FLOATS = np.array([[1, -2, 0.5, 6, -0.0], [3, 1.5, -4, 0, -6], [-1, 2, 4, -0.5, -3]])
UNSIGNED = np.arange(15).reshape(3, 5)
ARRAYS = {
    **dict.fromkeys(["bit", "bool"], PATTERN),
    **dict.fromkeys(["uint4", "uint8", "uint16", "uint32", "uint64"], UNSIGNED),
    **dict.fromkeys(["int4", "int8", "int16", "int32", "int64"], UNSIGNED - 8),
    **dict.fromkeys(["float4_e2m1fn", "float8_e4m3fn", "float8_e5m2"], FLOATS),
    **dict.fromkeys(["bfloat16", "float16", "float32", "float64"], FLOATS),
    **dict.fromkeys(["complex64", "complex128"], FLOATS + 1j * UNSIGNED),
    "float8_e8m0fnu": 2.0 ** (UNSIGNED - 8),
}
PACKED = ["bit", "uint4", "int4", "float4_e2m1fn"]

WEIGHT = (np.arange(24, dtype=np.float32).reshape(4, 2, 3) - 11) / 16
BIAS = np.float32([0.5, -1, 2, 0.25])
ALPHAS = np.float32([0.5, 1, 1.5, 2])

# Each block of 2 x 4 is a power of two times values that every kind of code holds, 6 among them.
BLOCK = (2, 4)
UNSCALED = np.tile(np.float32([[6, -1.5, 0, 3], [0.5, -6, 4, -2]]), (2, 2))[:3, :7]
QUANTIZED = UNSCALED * np.kron([[1, 2.0**-20], [2.0**9, 0.5]], np.ones(BLOCK))[:3, :7]
CODE_DTYPES = ["float8_e4m3fn", "float8_e5m2", "float4_e2m1fn"]
SCALE_DTYPES = ["float32", "float8_e8m0fnu"]


def array_of(dtype):
    if dtype == "float8_e8m0fnu":  # which cast does not make
        return planish.asarray(ARRAYS[dtype].astype(dtype))
    return planish.cast(planish.asarray(ARRAYS[dtype]), dtype)


def objects():
    return {
        "arrays": {dtype: array_of(dtype) for dtype in ARRAYS},
        "view": array_of("int4").T[::-1, 1:],
        "on_sim": array_of("float16").to("sim"),
        "conv": planish.Conv1d(
            WEIGHT,
            BIAS,
            stride=2,
            padding=[3, 1],
            dilation=2,
            groups=2,
            padding_mode="reflect",
            pre=planish.Activation("snake", ALPHAS),
            post=planish.Activation("leaky_relu", 0.25),
        ),
        "transposed": planish.ConvTranspose1d(
            WEIGHT.astype(np.float16),
            stride=2,
            padding=1,
            output_padding=1,
            layout="NLC",
            post="relu",
            algorithm="direct",
            device="cpu",
        ),
        "activation": planish.Activation("elu", 0.5),
        "kernel": planish.metal_kernel(
            "triple",
            ["x"],
            ["y"],
            "uint i = thread_position_in_grid.x; y[i] = tripled(x[i]);",
            header="inline float tripled(float value) { return 3 * value; }",
            ensure_row_contiguous=False,
            compile_options={"math_mode": "fast"},
        ),
        "functions": [planish.cast, planish.math.exp, planish.fft.rfft, planish.signal.stft],
    }


def write(folder):
    folder.mkdir(exist_ok=True)
    for name, value in objects().items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value))
    raw = {dtype: array_of(dtype).tobytes() for dtype in PACKED}
    for dtype in CODE_DTYPES:
        for scale_dtype in SCALE_DTYPES:
            x = planish.asarray(QUANTIZED.astype(np.float32))
            codes, scales = planish.quantize(x, dtype, BLOCK, scale_dtype=scale_dtype)
            raw[f"{dtype} by {scale_dtype}: codes"] = codes.tobytes()
            raw[f"{dtype} by {scale_dtype}: scales"] = scales.tobytes()
    lines = [f"{name} = {data.hex()}\n" for name, data in raw.items()]
    (folder / "bytes.txt").write_text("".join(lines))


if __name__ == "__main__":
    write(Path(__file__).parent / planish.__version__)
