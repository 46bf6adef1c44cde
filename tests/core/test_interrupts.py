"""Ctrl-C. Each test shows that the work was left unfinished, and that the next call is right."""

import os

import pytest

from support import run_python


@pytest.mark.parametrize("name", ["fft", "conv1d", "cast", "quantize", "copy", "math"])
def test_a_signal_stops_a_long_call_and_the_next_call_works(name):
    run_python(f"""
        import numpy as np, operations, planish
        from support import interrupted
        x = np.broadcast_to(operations.signal(1, 4099), (4000, 8, 4099))
        if {name == "quantize"}:
            x = np.ones((1000, 8, 4099), np.float16)
        call, dtype = {{
            "fft": (planish.fft.fft, "complex64"),
            "conv1d": (lambda x, out: operations.LAYER(x, out=out), "float32"),
            "cast": (lambda x, out: planish.cast(x, "float64", out=out), "float64"),
            "quantize": (
                lambda x, out: planish.quantize(x, out.dtype, (32,), out=(out, None)), "float8_e5m2"
            ),
            "copy": (planish.copy, "float32"),
            "math": (planish.math.exp, "float32"),
        }}[{name!r}]
        out = np.zeros(x.shape, dtype)
        planish.set_default_device("cpu")  # a Mac would choose metal, and wait for it
        planish.set_num_threads(1)
        with interrupted(after=0.003):
            call(x, out=out)
        assert not out[-1].view(np.uint8).any()
        operations.check({name!r}, x[:1])
    """)


# Each thread takes `steps` steps that depend on each other.
SLOW_KERNEL = """
import numpy as np, planish
from support import interrupted

kernel = planish.metal_kernel("slow", ["steps"], ["out"], '''
    uint value = 0;
    for (uint step = 0; step < steps[0]; ++step) value = (value ^ (value >> 7)) * 3 + 1;
    out[thread_position_in_grid.x] = value;
''')

def run(steps, threads, device):
    return kernel(
        inputs=[planish.asarray(np.uint32([steps]), device)], output_shapes=[(threads,)],
        output_dtypes=["uint32"], grid=(threads, 1, 1), threadgroup=(1, 1, 1), device=device,
    )[0]
"""


@pytest.mark.parametrize("where", ["cpu", "sim"])
def test_a_signal_stops_a_simulated_kernel_that_would_take_hours(where):
    run_python(f"""{SLOW_KERNEL}
assert run(2, 1, {where!r})[0] == 4
with interrupted():
    run(10**{7 if where == "cpu" else 6}, 10**6, {where!r})
assert run(3, 1, {where!r})[0] == 13
""")


def test_a_signal_ends_a_wait_for_cuda_and_the_work_goes_on(gpu):
    if gpu != "cuda":
        pytest.skip("sim never waits, and tests/metal/check_driver.py has metal's test")
    run_python(f"""{SLOW_KERNEL}
out = np.zeros(1, np.uint32)
planish.copy(run(2, 1, "cuda"), out=out)
queued = run(3 * 10**8, 1, "cuda")
with interrupted():
    planish.synchronize()
with interrupted():
    planish.copy(queued, out=out)
assert out[0] == 4 != queued[0]
""")


def test_a_signal_stops_a_shader_compiler(gpu, tmp_path):
    if gpu == "metal":
        pytest.skip("Metal's compiler cannot be stopped")
    source = f"""
        import os, numpy as np, planish
        from support import interrupted
        x = planish.asarray(np.ones(1009, np.complex64), {gpu!r})
        with interrupted():
            planish.fft.fft(x)
        assert os.listdir({str(tmp_path)!r}) == []
        assert planish.cast(x, "float32")[0] == 1
    """
    run_python(source, os.environ | {"PLANISH_CACHE_DIR": str(tmp_path)})
