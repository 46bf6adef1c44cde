"""The CPU's profiles, the plans made from them, the matrix unit, and `planish tune`."""

import ctypes
import os
from pathlib import Path

import numpy as np
import pytest

import planish
from conv_reference import Problem, pick, random_problem
from planish import _core, _tune
from planish._tune import forced_plan, planned_for
from support import run_python

DENSE = {"per_tap": "per_tap", "toom_cook": "toom_cook"} | {f"fft{n}": "fft" for n in (16, 32, 64)}


def algorithms_of(call):
    with planish.trace() as trace:
        result = call()
    return result, set(trace.calls[0].algorithm.split("+"))


def dense_problem(rng, **fixed):
    sizes = (pick(rng, 3, 16, 32, 70), pick(rng, 5, 32, 64, 130), pick(rng, 9, 100, 700))
    fixed = {"stride": 1, "transposed": False, "dilation": pick(rng, 1, 1, 3, 20), **fixed}
    return random_problem(rng, *sizes, pick(rng, 2, 3, 7), **fixed)


@pytest.mark.parametrize("plan", DENSE)
def test_a_forced_plan_runs_and_is_right_with_any_caches(rng, plan):
    for _ in range(12):
        caches = {"l1_bytes": pick(rng, 4096, 1 << 17), "l2_bytes": pick(rng, 1 << 14, 1 << 22)}
        with planned_for(_core.cpu_profile() | caches), forced_plan(plan):
            assert dense_problem(rng).check_traced("cpu", pick(rng, False, True)) == {DENSE[plan]}


@pytest.mark.parametrize("plan", DENSE)
def test_narrow_layers_with_a_residual_and_outliers_however_they_are_cut(rng, set_threads, plan):
    for channels, taps, dilation in [(32, 3, 1), (64, 7, 5), (37, 5, 9), (16, 7, 2)]:
        pre = pick(rng, "leaky_relu", "snake")
        options = {"layout": "NLC", "padding": "same", "residual": True, "dilation": dilation}
        problem = Problem(rng, channels, channels, 2500, taps, pre=pre, **options)
        problem.x[0, 700] *= 1e4
        problem.x[0, 1500, 3] = np.nan
        results = []
        for threads, l1_bytes in [(1, 4096), (3, 49152), (8, 1 << 20)]:
            set_threads(threads)
            with planned_for(_core.cpu_profile() | {"l1_bytes": l1_bytes}), forced_plan(plan):
                results.append(problem.layer()(problem.x, problem.residual))
            assert np.array_equal(results[-1], results[0], equal_nan=True), problem.text
        expected = problem.exact()[0]
        assert np.array_equal(np.isnan(results[0][0]), np.isnan(expected))
        errors = np.linalg.norm(results[0][0] - expected, axis=1) / np.linalg.norm(expected, axis=1)
        assert np.nanmax(errors) < 5e-6, problem.text


def test_a_forced_plan_that_does_not_apply_leaves_the_choice_to_the_planner(rng):
    with forced_plan("depthwise"):
        assert Problem(rng, 4, 4, 50, 3).check_traced("cpu") != {"depthwise"}
    with pytest.raises(ValueError, match="no plan has the name 'fft17'"):
        _core.force_conv_plan("fft17")


def test_the_profile_decides(rng):
    problem = Problem(rng, 64, 64, 900, 3)
    profile = _core.known_cpu_profile("zen5")
    with planned_for(profile):
        assert problem.check_traced("cpu", prepared=True) == {"toom_cook"}
    with planned_for(profile | {"toom_cook_transform": 1e4}):
        assert problem.check_traced("cpu", prepared=True) != {"toom_cook"}


@pytest.mark.parametrize("machine", ["zen5", "zen5_avx2", "zen5_sse2", "apple_m"])
def test_every_known_machine_plans_on_any_other(rng, machine):
    with planned_for(machine):
        assert Problem(rng, 64, 64, 2000, 11).check_traced("cpu", prepared=True) == {"fft"}
        assert Problem(rng, 1, 1, 20000, 999).check_traced("cpu") == {"overlap_save"}


@pytest.mark.parametrize("frames", [16, 48])
def test_weights_that_leave_the_cache_are_packed_for_a_stream_s_few_frames(rng, frames):
    options = {"transposed": True, "stride": 6, "padding": "causal", "layout": "NLC"}
    problem = Problem(rng, 256, 128, frames, 12, **options)
    with planned_for(_core.known_cpu_profile("zen5") | {"last_cache_bytes": 1 << 20}):
        assert problem.check_traced("cpu", prepared=True) <= {"per_tap", "toom_cook"}


def test_a_layer_plans_once_for_each_size_class_whatever_came_before(rng):
    problem = Problem(rng, 24, 24, 2048, 7, padding="same")
    lengths = range(1025, 2049, 3)

    def results(order):
        planish.clear_cache()
        layer = problem.layer(device="cpu")
        return {n: layer(problem.x[..., :n]).tobytes() for n in order}

    assert results(lengths) == results(reversed(lengths))
    assert planish.cache_info()["convolution plans"].entries == 16


@pytest.mark.parametrize("sizes", [(192, 384, 5), (128, 128, 11), (32, 32, 7)])
def test_a_layer_packs_its_weights_once_for_all_but_few_frames(rng, sizes):
    inputs, outputs, taps = sizes
    problem = Problem(rng, inputs, outputs, 3000, taps, dilation=3, padding="same")
    layer = problem.layer(device="cpu")
    planish.clear_cache()
    for frames in (70, 100, 150, 248, 330, 900, 3000):
        layer(problem.x[..., :frames])
    spare = planish.cache_info().get("spare packed weights")
    assert spare is None or spare.entries == 0  # the layer itself holds two forms


@pytest.mark.parametrize(
    ("change", "message"),
    [({"copy": -1}, "'copy' must be"), ({"l2_bytes": np.nan}, "l2_bytes"), ({"x": 1}, "unknown")],
)
def test_a_bad_profile_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        _core.set_cpu_profile(_core.cpu_profile() | change)


def test_the_caches_are_the_systems():
    sizes = sorted(Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"))
    if len(sizes) < 3:
        pytest.skip("the system lists no caches")
    first, _, second = (int(path.read_text()[:-2]) << 10 for path in sizes[:3])
    profile = _core.known_cpu_profile("this")
    assert (profile["l1_bytes"], profile["l2_bytes"]) == (first, second)


@pytest.fixture
def matrix_unit():
    """An OpenBLAS in place of Accelerate, which a Mac has already."""
    if os.uname().sysname == "Darwin":
        yield
        return
    scipy = pytest.importorskip("scipy")
    paths = list(Path(scipy.__file__).parents[1].glob("scipy.libs/libscipy_openblas-*"))
    if not paths:
        pytest.skip("this scipy has no OpenBLAS of its own")
    library = ctypes.CDLL(str(paths[0]))
    library.scipy_openblas_set_num_threads(1)
    _core.set_sgemm(ctypes.cast(library.scipy_cblas_sgemm, ctypes.c_void_p).value)
    with planned_for("apple_m"):
        yield
    _core.set_sgemm(0)


@pytest.mark.usefixtures("matrix_unit")
@pytest.mark.parametrize("plan", DENSE)
def test_products_through_sgemm_with_any_arguments(rng, plan):
    for index in range(20):
        steps = {"stride": pick(rng, 2, 3), "transposed": pick(rng, False, True), "dilation": 1}
        problem = dense_problem(rng, **steps if index % 2 else {})
        with forced_plan(f"{plan}_matrix"):
            result, seen = algorithms_of(lambda: problem.call(device="cpu"))  # noqa: B023
        problem.check(result)
        assert {DENSE[plan], "matrix_unit"} <= seen or index % 2, problem.text


@pytest.mark.usefixtures("matrix_unit")
def test_wide_layers_take_the_matrix_unit_and_the_thread_count_changes_no_bit(rng, set_threads):
    for sizes in [(300, 300, 150, 1), (256, 100, 777, 3), (512, 512, 90, 3)]:
        problem = Problem(rng, *sizes, layout="NLC")
        problem.x[0, 40, 3] = np.nan
        layer = problem.layer()
        set_threads(1)
        alone, seen = algorithms_of(lambda: layer(problem.x))  # noqa: B023
        assert "matrix_unit" in seen
        np.testing.assert_allclose(alone, problem.exact(), atol=1e-4)
        for threads in (2, 7):
            set_threads(threads)
            assert layer(problem.x).tobytes() == alone.tobytes()


@pytest.mark.usefixtures("matrix_unit")
def test_float64_and_few_frames_stay_on_the_vector_kernels(rng):
    for problem in Problem(rng, 128, 128, 500, 3, dtype="float64"), Problem(rng, 128, 128, 4, 3):
        assert "matrix_unit" not in algorithms_of(problem.call)[1]


@pytest.fixture
def amx(rng):
    with forced_plan("per_tap_amx"):
        if "amx" not in algorithms_of(Problem(rng, 32, 32, 64, 1, dtype="bfloat16").call)[1]:
            pytest.skip("this CPU has no AMX")


@pytest.mark.usefixtures("amx")
def test_bfloat16_on_amx_with_any_arguments(rng):
    for index in range(120):
        steps = {"stride": pick(rng, 2, 3), "transposed": pick(rng, False, True), "dilation": 1}
        problem = dense_problem(rng, dtype="bfloat16", **steps if index % 2 else {})
        with forced_plan("per_tap_amx"):
            result, seen = algorithms_of(problem.call)
        problem.check(result)
        assert "amx" in seen, problem.text


@pytest.mark.usefixtures("amx")
def test_amx_sums_exactly_on_any_threads_and_only_for_bfloat16(rng, set_threads):
    problem = Problem(rng, 75, 100, 900, 3, batch=(2,), dtype="bfloat16", bias=False)
    problem.x, problem.weight = (np.sign(each) for each in (problem.x, problem.weight))
    problem.x[1, 74, 40] = np.nan
    layer = problem.layer()
    for threads in (1, 2, 7):
        set_threads(threads)
        result, seen = algorithms_of(lambda: layer(problem.x))
        assert "amx" in seen
        np.testing.assert_array_equal(result.astype(float), problem.exact())
    assert "amx" not in algorithms_of(lambda: layer(problem.x.astype(np.float32)))[1]


def test_the_fit_finds_a_machine_from_a_wrong_profile(rng):
    true = _core.known_cpu_profile("zen5_avx2")
    with planned_for(true):
        drawn = [_tune.steps_of(_tune.draw_sizes(rng)) for _ in range(300)]
    cases = []
    for plans in drawn:
        times = {name: 900 + _tune.estimate(steps, true) for name, steps in plans.items()}
        noisy = {name: time * rng.lognormal(0, 0.03) for name, time in times.items()}
        cases.append(_tune.Case({}, plans, noisy))
    wrong = true | {name: true[name] * pick(rng, 0.1, 10) for name in drawn[0]["sliding"]}
    assert _tune.regret(cases[200:], wrong) > 0.2
    assert _tune.regret(cases[200:], _tune.fit(cases[:200], wrong)) < 0.02


def test_a_stored_profile_is_used_and_a_damaged_or_foreign_one_warns_once(tmp_path):
    env = os.environ | {"PLANISH_CONFIG_DIR": str(tmp_path / "new")}
    store = """
        from planish import _core
        _core.set_cpu_profile(_core.cpu_profile() | {"call": 123.5})
        print(_core.store_cpu_profile())
    """
    load = """
        import warnings, planish
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            for _ in range(2):
                assert planish.conv1d([[1, 2]], [[[3]]]).tolist() == [[3, 6]]
        print(planish._core.cpu_profile()["call"] == 123.5, len(seen), *(w.message for w in seen))
    """
    path = Path(run_python(store, env))
    sound = path.read_text()
    assert run_python(load, env) == "True 0"
    for text, cause in [
        (sound[:-6], "damaged"),
        (sound.replace("123.5", "-1"), "'call' must be"),
        (sound.replace(" on ", " on another "), "another CPU or version"),
    ]:
        path.write_text(text)
        printed = run_python(load, env)
        assert printed.startswith(f"False 1 planish: ignoring {path}")
        assert cause in printed


def test_the_command_replaces_a_wrong_profile(tmp_path):
    source = """
        from argparse import Namespace
        from planish import _core, _tune
        _core.set_cpu_profile(_core.cpu_profile() | {"sliding_product": 0, "l2_bytes": 20000})
        _tune.tune(Namespace(seconds=0.5, dry_run=False))
    """
    printed = run_python(source, os.environ | {"PLANISH_CONFIG_DIR": str(tmp_path)})
    assert "l2_bytes" in printed
    assert ("Stored in" in printed) == any(tmp_path.iterdir())
