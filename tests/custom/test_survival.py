"""No kernel on `sim` or `cpu` kills the interpreter, or keeps it from hearing Ctrl-C."""

import signal
import subprocess
import sys

import numpy as np
import pytest

import planish
from kernel_support import run
from support import run_python

START = """
import faulthandler, numpy as np, planish, pytest
from kernel_support import run
from support import interrupted
faulthandler.enable()
"""


@pytest.mark.parametrize("where", ["sim", "cpu"])
def test_a_crash_is_an_error_and_the_next_kernel_runs(where):
    run_python(f"""{START}
header = "int deep(device float* p, int n) {{ return n ? deep(p, n - 1) ^ deep(p, n / 2) : *p; }}"
source = '''
if (which == 0) out[0] = deep(out, far);
if (which == 1) out[long(far) << 20] = 1;
if (which == 2) {{
  float one = 0;
  for (int k = 0; k < far; ++k) (&one)[k * which / 2] = k;
  out[0] = one;
}}
if (which == 3) out[thread_position_in_grid.x] = 1;
'''
def launch(which):
    inputs = {{"which": which, "far": 1 << 30}}
    return run(source, {where!r}, inputs, out=(9999,), grid=9999, header=header)

for which in [0, 1, 0] + [2] * ({where!r} == "sim"):
    with pytest.raises(planish.KernelError):
        launch(which)
    assert (launch(3) == 1).all()
""")


@pytest.mark.parametrize(
    "source", ["out[0] = (1;", "}", "if (out[0])", "case", "do; for (;", "a[,"]
)
def test_broken_syntax_is_a_compile_error(source):
    with pytest.raises(planish.KernelError, match="does not compile:\nsource"):
        run(source, "sim")


def test_a_crash_that_is_no_kernels_still_ends_the_process():
    program = """
import ctypes, threading, time, planish
kernel = planish.metal_kernel("k", ["n"], ["y"], "while (n) {}")
def launch(n):
    kernel(inputs=[n], output_shapes=[1], output_dtypes=["int8"], grid=(1, 1, 1),
           threadgroup=(1, 1, 1), device="cpu")
launch(0)
threading.Thread(target=launch, args=[1]).start()
time.sleep(0.1)
ctypes.string_at(0)
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == -signal.SIGSEGV


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint8])
def test_integer_division_never_traps(dtype):
    source = "uint i = thread_position_in_grid.x; out[i] = a[i] / b[i]; out[3 + i] = a[i] % b[i];"
    lowest = np.iinfo(dtype).min
    a, b = np.array([[lowest, 7, 5], [-1, 2, 0]]).astype(dtype)
    y = run(source, "cpu", {"a": a, "b": b}, out=(2, 3), dtype=dtype, grid=3)
    assert y[:, :2].tolist() == [[lowest, 3], [0, 1]]
    y = run(source, "sim", {"a": a, "b": b}, out=(2, 3), dtype=dtype, grid=2, init_value=0)
    assert y[:, :2].tolist() == [[lowest, 3], [0, 1]]


@pytest.mark.parametrize("where", ["sim", "cpu"])
def test_ctrl_c_stops_an_endless_loop_on_any_thread(where):
    run_python(f"""{START}
source = '''
uint i = thread_position_in_grid.x;
if (i == stuck) for (uint j = 10; j >= 0; j--) {{}}
while (stuck == -1) threadgroup_barrier(mem_flags::mem_none);
out[i] = 1;
'''
def launch(stuck):
    return run(source, {where!r}, {{"stuck": stuck}}, out=(9999,), grid=9999)

planish.set_num_threads(2)
launch(-2)
for stuck in (0, 9998, -1):
    with interrupted():
        launch(stuck)
    assert (launch(-2) == 1).all()
""")


def test_on_sim_an_endless_loop_is_a_fault_in_the_end(monkeypatch):
    monkeypatch.setenv("PLANISH_SIM_SECONDS", "0.05")
    with pytest.raises(planish.KernelError, match=r"endless loop.* line 2 of source"):
        run("out[0] = 0;\nfor (uint j = 10; j >= 0; j--) {}", "sim")
