"""An unchanged MLX program, or test suite, runs its kernels through planish."""

import importlib.util
import os
import re
import subprocess
import sys
import tarfile

import pytest

from support import run_python

pytestmark = pytest.mark.skipif(importlib.util.find_spec("mlx") is None, reason="needs mlx")

KERNELS = """
import mlx.core as mx

def launch(name, source, *inputs, **options):
    kernel = mx.fast.metal_kernel(name, list("xz")[: len(inputs)], ["y"],
                                  "uint i = thread_position_in_grid.x;\\n" + source, **options)
    x = inputs[0]
    return kernel(inputs=inputs, output_shapes=[x.shape], output_dtypes=[x.dtype],
                  template=[("T", x.dtype)], grid=(x.size, 1, 1), threadgroup=(32, 1, 1),
                  stream=mx.gpu)[0]
"""


def test_arrays_dtypes_and_gradients(device):
    run_python(f"""
import numpy as np, planish.mlx, pytest
planish.mlx.install({device!r})
{KERNELS}
x = mx.arange(24).reshape(4, 6)
for dtype in (mx.bfloat16, mx.complex64, mx.bool_):
    view = x.astype(dtype).T[::-1, ::2]
    y = launch("copy", "y[i] = x[elem_to_loc(i, x_shape, x_strides, x_ndim)];", view,
               ensure_row_contiguous=False)
    assert (type(y), y.dtype, y.tolist()) == (mx.array, dtype, view.tolist())

def scale(x, z):
    return launch("scale", "y[i] = x[i] * z;", x, z)

@mx.custom_function
def triple(x):
    return scale(x, 3.0)

triple.vjp(lambda x, cotangent, y: scale(cotangent, np.float64(3)))
x = x.astype(mx.float32)
gradient = mx.compile(mx.grad(lambda x: (triple(x + 1) ** 2).sum()))(x)
assert gradient.tolist() == (18 * (x + 1)).tolist()
with pytest.raises(ValueError, match="scale: a custom kernel has no derivative"):
    mx.grad(lambda x: scale(x, 3.0).sum())(x)
""")


def test_mlx_reports_a_gpu_and_keeps_track_of_the_default_device():
    run_python("""
    import mlx.core as mx, planish.mlx
    planish.mlx.install("sim")
    planish.mlx.install("cpu")

    def on_gpu():
        device = mx.default_device()
        answers = {device == mx.gpu, not device != mx.gpu, device.type == mx.gpu, device != mx.cpu,
                   device.type == mx.DeviceType.gpu, not mx.cpu == device}
        assert len(answers) == 1 and isinstance(device, mx.Device)
        return answers.pop()

    assert on_gpu() and mx.metal.is_available() and mx.is_available(mx.gpu)
    assert mx.device_info()["max_recommended_working_set_size"] > 0
    with mx.stream(mx.cpu):
        assert not on_gpu()
        for stream in (mx.new_stream(mx.gpu), mx.default_stream(mx.gpu), mx.Device(mx.gpu)):
            with mx.stream(stream):
                assert on_gpu() and mx.add(mx.ones(1), 1, stream=stream).item() == 2
    assert on_gpu()
    mx.set_default_device(mx.cpu)
    assert not on_gpu()
    """)


def run_pytest(folder, *arguments, **variables):
    """With our plugin and no other, whether or not planish is installed."""
    plugins = ["-p", "pytest_check_metal", "-p", "xdist.plugin", "-p", "no:cacheprovider"]
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-rA", *plugins, *arguments],
        cwd=folder,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables},
        capture_output=True,
        text=True,
    )


def names_of(outcome, result):
    return sorted(re.findall(rf"^{outcome} \S+::(\w+)", result.stdout, re.MULTILINE))


SUITE = """
from conftest import launch, mx, HAS_METAL

def test_sound():
    assert HAS_METAL and launch("sound", "y[i] = 2 * x[i];", mx.ones(8)).sum() == 16

def test_stray():
    launch("stray", "y[i] = x[i + 1];", mx.ones(8))

def test_falls_back():
    try:
        launch("stray", "y[i] = x[i + 1];", mx.ones(8))
    except Exception:
        pass
"""


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "conftest.py").write_text(KERNELS + "HAS_METAL = mx.metal.is_available()")
    (tmp_path / "test_suite.py").write_text(SUITE)
    return tmp_path


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_fault_fails_the_test_that_launched_it(suite, workers):
    result = run_pytest(suite, "--check-metal", "-n", workers)
    assert names_of("PASSED", result) == ["test_sound"], result.stdout
    assert names_of("FAILED", result) == ["test_falls_back", "test_stray"]
    assert "    2 | y[i] = x[i + 1];" in result.stdout
    assert re.search(
        r"^sound +1  none\nstray +2  out-of-bounds-read:x at source:2$", result.stdout, re.MULTILINE
    )


def test_an_allowed_fault_is_listed_and_fails_nothing(suite):
    result = run_pytest(suite, "--check-metal", PLANISH_ALLOW="stray:out-of-bounds-read")
    assert result.returncode == 0
    assert "out-of-bounds-read:x at source:2 (allowed)" in result.stdout


def test_a_fault_that_is_caught_on_import_fails_the_run(suite):
    (suite / "test_suite.py").write_text(SUITE + "test_falls_back()")
    result = run_pytest(suite, "--check-metal", "-k", "sound")
    assert (result.returncode, names_of("PASSED", result)) == (1, ["test_sound"])
    assert "Outside any test, stray: out of bounds" in result.stdout


def test_without_its_flag_the_plugin_imports_nothing(tmp_path):
    test = "import sys\ndef test(): assert not {'planish', 'mlx', 'numpy'} & set(sys.modules)"
    (tmp_path / "test_modules.py").write_text(test)
    result = run_pytest(tmp_path)
    assert result.returncode == 0
    assert "Metal kernels" not in result.stdout


@pytest.mark.slow
def test_mlx_lms_own_tests_run_and_the_races_in_its_losses_are_reported(tmp_path):
    if importlib.util.find_spec("transformers") is None:
        pytest.skip("mlx-lm needs the `models` dependency group")
    download = ["download", "--quiet", "--no-deps", "--no-binary=mlx-lm", "mlx-lm==0.31.3"]
    subprocess.run([sys.executable, "-m", "pip", *download], cwd=tmp_path, check=True)
    (archive,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="data")
    folder = tmp_path / archive.name.removesuffix(".tar.gz")
    arguments = ["--check-metal", "tests/test_losses.py", "tests/test_models.py"]
    arguments += ["-k", "loss or ssm or gated_delta or bitnet"]

    result = run_pytest(folder, *arguments)
    losses = [
        "test_js_div_loss",
        "test_js_div_loss_vjp",
        "test_kl_div_loss",
        "test_kl_div_loss_vjp",
    ]
    assert names_of("FAILED", result) == losses, result.stdout
    assert len(names_of("PASSED", result)) == 7
    for kernel in ("kl_forward", "js_forward"):
        assert re.search(rf"^{kernel} +\d+  race:shared", result.stdout, re.MULTILINE)
    for kernel in ("ssm_kernel", "gated_delta_step"):
        assert re.search(rf"^{kernel} +\d+  none", result.stdout, re.MULTILINE)

    result = run_pytest(folder, *arguments, PLANISH_ALLOW="kl_*:race js_*:race")
    assert (result.returncode, len(names_of("PASSED", result))) == (0, 11), result.stdout
    for kernel in ("kl_backward", "js_backward"):
        assert re.search(rf"^{kernel} +\d+  race:shared.*allowed", result.stdout, re.MULTILINE)
