"""conv1d and conv_transpose1d against the float64 sum, on every path of every device."""

import numpy as np
import pytest

import planish
from conv_reference import ACTIVATIONS, DIRECT, Problem, exact, pick, random_problem
from planish._tune import forced_plan, planned_for
from support import normal, relative_error, run_python, untidy_forms

# How many random problems a test draws. sim is slow, and the other GPUs compile for each.
DRAWS = {"cpu": 120, "sim": 14, "cuda": 8, "metal": 14}


def dense(rng, **fixed):
    inputs, outputs = pick(rng, 1, 3, 8, 17, 32, 40), pick(rng, 7, 16, 33, 50, 100)
    frames, taps = pick(rng, 1, 2, 9, 33, 70, 150), pick(rng, 1, 2, 3, 4, 5, 7, 11, 16)
    return random_problem(rng, inputs, outputs, frames, taps, **fixed)


def thin(rng, **fixed):
    fixed = {"groups": pick(rng, 1, 2, 5, 19, 70), **fixed}
    inputs, outputs = pick(rng, 1, 1, 1, 2, 5), pick(rng, 1, 1, 1, 2, 3)
    frames, taps = pick(rng, 1, 5, 40, 130, 300, 700), pick(rng, 1, 2, 3, 4, 7, 31, 40, 70)
    return random_problem(rng, inputs, outputs, frames, taps, **fixed)


def test_a_small_case_worked_by_hand(device):
    x = np.array([[1, 2, 3, 4]], np.float32)
    weight = np.array([[[1, 10]]], np.float32)
    assert planish.conv1d(x, weight, device=device).tolist() == [[21, 32, 43]]
    assert planish.conv1d(x, weight, padding="causal", device=device).tolist() == [[10, 21, 32, 43]]
    upsampled = planish.conv_transpose1d(x, weight, stride=3, device=device)
    assert upsampled.tolist() == [[1, 10, 0, 2, 20, 0, 3, 30, 0, 4, 40]]


@pytest.mark.parametrize("layout", ["NCL", "NLC"])
@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ((8, 4, 64, 3), {}),
        ((16, 12, 33, 5), {}),
        ((32, 32, 17, 7), {}),
        ((24, 8, 40, 5), {"dilation": 2}),
        ((96, 96, 25, 3), {}),
        ((12, 6, 7, 7), {}),
        ((16, 8, 32, 3), {"stride": 2}),
        ((16, 8, 32, 3), {"padding": 1}),
    ],
)
def test_small_layers(device, rng, sizes, options, layout):
    for bias in (False, True):
        problem = Problem(rng, *sizes, bias=bias, layout=layout, **options)
        problem.check_traced(device)
        problem.check_traced(device, prepared=True)


@pytest.mark.parametrize("prepared", [False, True])
@pytest.mark.parametrize("draw", [dense, thin])
@planned_for("zen5")
def test_the_direct_sum_with_any_arguments(device, rng, draw, prepared):
    seen = set()
    for _ in range(DRAWS[device]):
        seen |= draw(rng).check_traced(device, prepared, algorithm="direct")
    assert seen <= DIRECT
    assert seen >= ({"per_tap"} if draw is dense else {"sliding", "depthwise"})


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("draw", [dense, thin])
def test_half_types_with_any_arguments(device, rng, draw, dtype):
    for _ in range(DRAWS[device] // 2):
        draw(rng, dtype=dtype).check_traced(device)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("algorithm", ["toom_cook", "fft", "auto"])
def test_cpu_tiles_with_any_arguments(rng, algorithm, dtype):
    for _ in range(DRAWS["cpu"]):
        stride = pick(rng, 1, 1, 1, 2, 3)
        taps = pick(rng, 2, 3, 4, 5, 6, 7, *([] if algorithm == "toom_cook" else [11, 31, 40, 100]))
        dilation = 1 if stride > 1 else pick(rng, 1, 1, 2, 3, 9 if taps > 7 else 70)
        steps = {"stride": stride, "dilation": dilation}
        taps = taps * stride - int(rng.integers(stride))
        sizes = (pick(rng, 1, 5, 16, 40), pick(rng, 1, 16, 37, 100), pick(rng, 1, 30, 200, 500))
        problem = random_problem(rng, *sizes, taps, dtype=dtype, **steps)
        seen = problem.check_traced("cpu", pick(rng, False, True), algorithm=algorithm)
        assert algorithm == "auto" or problem.transposed or seen <= {algorithm, "overlap_save"}, (
            problem.text
        )


@planned_for("zen5")
def test_overlap_save_with_any_arguments(device, rng):
    on_cpu = device == "cpu"
    for index in range(20 if on_cpu else 6):
        outputs = pick(rng, 1, 2, 11 if on_cpu else 1)
        sizes = (pick(rng, 1, 2), outputs, pick(rng, 5000, 9000), pick(rng, 700, 1000, 1300))
        dtype = pick(rng, "float32", "float64" if on_cpu else "float32") if index else "float16"
        fixed = {"stride": 1, "padding": "same", "groups": pick(rng, 1, 2), "batch": (1,)}
        dilation = 1 if outputs > 2 else pick(rng, 1, 5)
        problem = random_problem(rng, *sizes, dtype=dtype, dilation=dilation, **fixed)
        algorithm = "auto" if on_cpu else "fft"  # which on the CPU would ask for tiles
        seen = problem.check_traced(device, pick(rng, False, True), algorithm=algorithm)
        assert seen == {"overlap_save"}, problem.text


@pytest.mark.parametrize(
    ("sizes", "options", "on_cpu", "on_gpu"),
    [
        ((64, 64, 900, 3), {}, "toom_cook", "per_tap"),
        ((48, 48, 900, 11), {"dilation": 5}, "fft", "per_tap"),
        ((300, 64, 24, 1), {}, "per_tap", "per_tap"),
        ((200, 1, 600, 7), {}, "sliding", "per_tap"),
        ((300, 1, 3, 3), {}, "dots", "per_tap"),
        ((1, 1, 600, 4), {"groups": 32}, "sliding", "sliding"),
        ((1, 1, 600, 4), {"groups": 32, "layout": "NLC"}, "depthwise", "depthwise"),
        ((1, 1, 4, 4), {"groups": 600, "transposed": True, "stride": 2}, "depthwise", "depthwise"),
    ],
)
@planned_for("zen5")
def test_the_planner_picks_the_expected_path(device, rng, sizes, options, on_cpu, on_gpu):
    seen = Problem(rng, *sizes, **options).check_traced(device, prepared=True)
    assert seen == {on_cpu if device == "cpu" else on_gpu}


@pytest.mark.parametrize("transposed", [False, True])
@planned_for("zen5")
def test_a_function_does_not_pack_weights_for_a_few_frames(rng, transposed):
    seen = []
    for _ in range(60):
        sizes = (
            pick(rng, 64, 100, 333),
            pick(rng, 30, 64, 75),
            pick(rng, 1, 3),
            pick(rng, 1, 3, 8),
        )
        fixed = {
            "transposed": transposed,
            "dilation": pick(rng, 1, 2),
            "stride": pick(rng, 1, 2, 3),
        }
        seen += random_problem(rng, *sizes, **fixed).check_traced("cpu")
    assert seen.count("overlap_add" if transposed else "dots") > 30


@planned_for("zen5")
def test_a_large_batch_of_few_frames(device, rng):
    seen = []
    for _ in range(DRAWS[device]):
        sizes = (pick(rng, 1, 3, 17), pick(rng, 1, 2, 11), pick(rng, 1, 4, 19), pick(rng, 1, 3, 8))
        fixed = {"batch": (pick(rng, 37, 150),), "dilation": pick(rng, 1, 1, 2, 9)}
        dtype = pick(rng, "float32", "float16", "float64" if device == "cpu" else "bfloat16")
        seen += random_problem(rng, *sizes, dtype=dtype, **fixed).check_traced(device)
    assert seen.count("across_items") > 30 or device != "cpu"


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_many_frames_take_the_large_tile(gpu, rng, dtype):
    problem = Problem(rng, 3, 6, 120, 1, groups=20, batch=(159,), dtype=dtype)
    with planish.trace() as trace:
        problem.check(problem.call(device=gpu))
    assert trace.calls[0].dispatches[-1] == f"conv_per_tap_{32 if gpu == 'metal' else 64}_{dtype}"


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_over_a_wide_range(device, name):
    x = np.linspace(-30, 30, 1001, dtype=np.float32)[None]
    one = np.ones((1, 1, 1), np.float32)
    for side in ("pre", "post"):
        result = planish.conv1d(x, one, device=device, **{side: name})
        np.testing.assert_allclose(result, exact(x, one, **{side: name}), rtol=2e-6, atol=5e-7)
        assert np.isnan(planish.conv1d(x * np.nan, one, device=device, **{side: name})).all()


def test_snake_with_an_alpha_of_zero_is_the_identity(device, rng):
    x, one = normal(rng, (2, 9)), np.ones((2, 1, 1), np.float32)
    snake = planish.Activation("snake", np.zeros((1, 2, 1), np.float32))
    assert np.array_equal(planish.conv1d(x, one, groups=2, pre=snake, device=device), x)


@pytest.mark.parametrize("algorithm", ["direct", "toom_cook", "fft"])
def test_long_sums_keep_their_accuracy(rng, algorithm):
    Problem(rng, 4096, 16, 40, 3).check_traced("cpu", prepared=True, algorithm=algorithm)


@pytest.mark.parametrize(
    ("dtypes", "expected"),
    [
        (("float16", "float32"), "float32"),
        (("float16", "bfloat16"), "float32"),
        (("float32", "float64"), "float64"),
        (("int16", "float32"), "float32"),
        (("int32", "float32"), "float64"),
    ],
)
def test_mixed_dtypes_meet_in_one_that_holds_both(rng, dtypes, expected):
    x, weight = (100 * normal(rng, (3, 20))).astype(dtypes[0]), normal(rng, (2, 3, 4), dtypes[1])
    result = planish.conv1d(x, weight)
    assert result.dtype == expected
    assert relative_error(result, exact(x, weight)) < (5e-6 if expected == "float32" else 1e-14)


def test_lists_and_torch_style_settings_are_taken():
    result = planish.conv1d([[1, 2, 3]], [[[1, 1]]], [0.5], stride=(2,), padding=[1], dilation=(1,))
    assert result.tolist() == [[1.5, 5.5]]


@pytest.mark.parametrize("sizes", [(20, 18, 50, 3), (1, 1, 70, 5)])
def test_untidy_operands_give_the_same_result(device, rng, sizes):
    problem = Problem(rng, *sizes, groups=2, batch=(2,), residual=True, padding=2)
    for name in ("x", "weight", "bias", "residual"):
        tidy = getattr(problem, name)
        for form in untidy_forms(tidy).values():
            setattr(problem, name, form)
            problem.check(problem.call(device=device))
        setattr(problem, name, tidy)


@pytest.mark.parametrize("layout", ["NCL", "NLC"])
@pytest.mark.parametrize("sizes", [(20, 18, 50, 3), (1, 1, 70, 5)])
def test_views_on_a_device_are_read_and_written_in_place(device, rng, sizes, layout):
    problem = Problem(rng, *sizes, groups=16, batch=(2,), layout=layout)
    shape = problem.exact().shape
    inner = (slice(1, None), slice(1, None, 2), slice(-2, 0, -1))
    whole = planish.asarray(np.full((3, 2 * shape[1], shape[2] + 2), 7, np.float32), device)
    x = planish.asarray(np.pad(problem.x, 1), device)[1:-1, 1:-1, 1:-1]
    problem.layer()(x, out=whole[inner])
    written = np.array(whole)
    problem.check(written[inner])
    written[inner] = 7
    assert (written == 7).all()


@pytest.mark.parametrize("sizes", [(24, 24, 300, 5), (1, 1, 300, 5)])
@pytest.mark.parametrize("layout", ["NCL", "NLC"])
def test_out_may_be_the_input_or_the_residual(device, rng, sizes, layout):
    problem = Problem(rng, *sizes, groups=2, padding="same", layout=layout, residual=True)
    for name in ("x", "residual"):
        operands = {key: getattr(problem, key).copy() for key in ("x", "residual")}
        operands = {key: planish.asarray(value, device) for key, value in operands.items()}
        problem.layer()(**operands, out=operands[name])
        problem.check(operands[name])


def test_an_empty_batch_gives_an_empty_result(device, rng):
    x, weight = np.zeros((0, 3, 9), np.float32), normal(rng, (3, 3, 2))
    assert planish.conv1d(x, weight, device=device).shape == (0, 3, 8)
    assert planish.conv_transpose1d(x, weight, device=device).shape == (0, 3, 10)


def test_a_chain_of_layers_stays_on_its_device(device, rng):
    first, second = Problem(rng, 8, 12, 40, 3, layout="NLC"), normal(rng, (5, 12, 3))
    result = planish.Conv1d(second, layout="NLC")(first.layer()(planish.asarray(first.x, device)))
    assert isinstance(result, planish.Array)
    assert result.device == device
    assert relative_error(result, exact(first.exact(), second, layout="NLC")) < 5e-6


@pytest.mark.parametrize("algorithm", ["direct", "toom_cook", "fft"])
def test_the_thread_count_changes_no_bit(rng, set_threads, algorithm):
    for sizes in [
        (64, 200, 40, 5),
        (40, 40, 3000, 3),
        (2, 3, 30000, 7),
        (5, 19, 6000, 78),
        (9, 20, 7, 3),
    ]:
        problem = Problem(rng, *sizes, batch=(130 if sizes[2] < 10 else 1,), algorithm=algorithm)
        set_threads(1)
        alone = problem.call()
        for threads in (2, 7):
            set_threads(threads)
            assert np.array_equal(problem.call(), alone)
        problem.check(alone)


@pytest.mark.parametrize("plan", ["per_tap", "toom_cook", "fft16"])
def test_long_channels_last_signals_are_read_and_written_in_place(rng, set_threads, plan):
    """Inner blocks then take another path than those at the ends, and threads move the cuts."""
    for draw in range(16):
        plain = {"pre": None, "groups": 1} if draw % 4 else {}
        sizes = pick(rng, 5, 16, 24), pick(rng, 16, 21, 40), rng.integers(1500, 3000)
        problem = random_problem(
            rng, *sizes, pick(rng, 1, 2, 3, 4, 8), layout="NLC", batch=(1,), **plain
        )
        with forced_plan(plan):
            set_threads(1)
            alone = problem.call()
            set_threads(5)
            assert np.array_equal(problem.call(), alone)
        problem.check(alone)


@pytest.mark.parametrize("isa", ["baseline", "avx2"])
def test_lower_instruction_sets(monkeypatch, request, isa):
    if planish.instruction_set() not in ("avx2", "avx512"):
        pytest.skip(f"this CPU has nothing above {isa}")
    monkeypatch.setenv("PLANISH_ISA", isa)
    monkeypatch.chdir(request.path.parent)
    source = """
        import numpy as np, planish, test_conv
        from conv_reference import DTYPES, pick
        rng = np.random.default_rng(0)
        for _ in range(300):
            problem = pick(rng, test_conv.dense, test_conv.thin)(rng, dtype=pick(rng, *DTYPES))
            algorithm = pick(rng, "direct", "toom_cook", "fft")
            problem.check_traced("cpu", pick(rng, False, True), algorithm=algorithm)
        print(planish.instruction_set())
    """
    assert run_python(source) == isa
