"""Lanes part at a branch and rejoin after it, wherever the call that they wait at is written."""

import numpy as np
import pytest

import planish
from kernel_support import run

HEADER = """
int total(int value) { return simd_sum(value); }
int if_odd(uint t) { if (t % 2 == 0) return 0; return total(1); }
#define EITHER(condition, y) if (condition) y = simd_sum(1); else y = -simd_sum(1)
struct Total { int operator()(int value) const { return total(value); } };
template <class Reduce> int apply(Reduce reduce, bool c) { return c ? reduce(1) : -reduce(1); }
void wait() { threadgroup_barrier(mem_flags::mem_threadgroup); }
"""
LANE = np.arange(32)
SPLIT = np.where(LANE < 8, 8, -24)
CASES = {
    "if (t < 8) y = total(1); else y = -total(1);": SPLIT,
    "y = t < 8 ? total(1) : -total(1);": SPLIT,
    "y = simd_max(t < 8 ? total(1) : -total(1));": 8,
    "EITHER(t < 8, y);": SPLIT,
    "y = apply(Total(), t < 8);": SPLIT,
    "if (t < 8) y = simd_sum(bfloat(1)) > 0 ? 8 : 0; else y = -int(simd_sum(bfloat(1)));": SPLIT,
    "y = t < 8 && total(1) == 8 || total(1) == 24;": 1,
    "y = if_odd(t);": LANE % 2 * 16,
    "int2 v(t < 8 ? total(1) : 0, t % 2 ? total(100) : 0); y = v.x + v.y;": (
        (LANE < 8) * 8 + LANE % 2 * 1600
    ),
    "switch (t % 4) { case 0: y = total(1); case 1: y += total(1); break; case 3: y = total(2);}": (
        np.tile([24, 16, 0, 16], 8)
    ),
    "for (uint k = 0; k < 2; ++k) if (t % 2 == k) y = total(1);": 16,
    "do y += total(1); while (y < 40 && t < 4);": np.where(LANE < 4, 40, 32),
}


@pytest.fixture(params=["sim", "cpu"])
def simulated(request):
    return request.param


def lanes_after(cases, device):
    """The value of `y` after each case, and how many lanes are together then."""
    source = "uint t = thread_position_in_grid.x;\n"
    for i, case in enumerate(cases):
        source += (
            f"{{ int y = 0;\n{case}\nout[{64 * i} + t] = y; out[{64 * i + 32} + t] = total(1); }}"
        )
    y = run(source, device, out=(len(cases), 2, 32), dtype=np.int32, grid=32, header=HEADER)
    return y[:, 0], y[:, 1]


def test_a_call_is_known_by_its_path(simulated):
    values, together = lanes_after(CASES, simulated)
    for (case, expected), actual in zip(CASES.items(), values, strict=True):
        np.testing.assert_array_equal(actual, expected, err_msg=case)
    assert (together == 32).all()


def test_a_call_inside_an_operator_is_followed_too(simulated):
    header = (
        HEADER
        + """
    struct Sum { int value; };
    void operator+=(thread Sum& sum, int term) { sum.value += total(term); }
    void add_if(thread Sum& sum, bool c) { if (c) sum += 1; }
    """
    )
    source = """
    uint t = thread_position_in_grid.x;
    Sum sum = {0};
    if (t < 8) sum += 1; else sum += -1;
    add_if(sum, t < 4);
    add_if(sum, t >= 2);
    sum += 100;
    out[t] = sum.value;
    """
    y = run(source, simulated, out=(32,), grid=32, header=header)
    np.testing.assert_array_equal(y, SPLIT + 4 * (LANE < 4) + 30 * (LANE >= 2) + 3200)


class RandomProgram:
    """Nested branches and loops, as source and as a function that runs all lanes in lockstep.

    The function takes a mask of the active lanes, and returns those that reach its end.
    """

    def __init__(self, rng):
        self.rng = rng
        self.y = np.zeros(32, np.int64)
        self.loops = []  # for each that is running, the lanes that have left it

    def condition(self):
        modulus, shift = self.rng.integers(2, 5), self.rng.integers(3)
        text = f"((t >> {shift}) + y) % {modulus} == 0"
        return text, lambda: ((LANE >> shift) + self.y) % modulus == 0

    def block(self, depth, in_loop):
        makers = [self.call, self.branch, self.loop][: 3 if depth else 1] + [self.jump] * in_loop
        parts = [self.rng.choice(makers)(depth - 1, in_loop) for _ in range(2 + depth // 2)]

        def execute(active):
            for _, part in parts:
                active = part(active)
            return active

        return "{" + " ".join(text for text, _ in parts) + "}", execute

    def call(self, *_):
        def execute(active):
            self.y[active] = (3 * self.y[active] + (LANE + 1)[active].sum()) % 1009
            return active

        name = self.rng.choice(["total", "simd_sum"])
        return f"y = (3 * y + {name}(t + 1)) % 1009;", execute

    def branch(self, depth, in_loop):
        condition, holds = self.condition()
        (first, run_first), (second, run_second) = (self.block(depth, in_loop) for _ in range(2))

        def execute(active):
            taken = holds()
            return run_first(active & taken) | run_second(active & ~taken)

        return f"if ({condition}) {first} else {second}", execute

    def loop(self, depth, _):
        body, run_body = self.block(depth, True)

        def execute(active):
            self.loops.append(np.zeros(32, bool))
            for turn in range(3):
                run_body(active & ~self.loops[-1] & (turn <= LANE % 3))
            self.loops.pop()
            return active

        return f"for (uint k = 0; k <= t % 3; ++k) {body}", execute

    def jump(self, *_):
        condition, holds = self.condition()
        word = self.rng.choice(["break", "continue"])

        def execute(active):
            self.loops[-1] |= active & holds() & (word == "break")
            return active & ~holds()

        return f"if ({condition}) {word};", execute


def test_random_programs_give_what_lockstep_does(simulated, rng):
    programs = [RandomProgram(rng) for _ in range(6)]
    texts, functions = zip(*(program.block(3, False) for program in programs), strict=True)
    values, together = lanes_after(texts, simulated)
    for program, execute, actual in zip(programs, functions, values, strict=True):
        execute(np.ones(32, bool))
        np.testing.assert_array_equal(actual, program.y)
    assert (together == 32).all()


@pytest.mark.parametrize(
    "source",
    [
        "if (t < 32) wait(); else wait();",
        "if (t < 32) threadgroup_barrier(mem_flags::mem_none); else "
        "threadgroup_barrier(mem_flags::mem_none);",
        "for (uint k = 0; k < 2; ++k) if (t / 32 == k) wait();",
    ],
)
def test_a_barrier_is_known_by_its_path(simulated, source):
    with pytest.raises(planish.KernelError, match="only some threads reach the barrier"):
        run(f"uint t = thread_position_in_grid.x; {source}", simulated, grid=64, header=HEADER)


def test_simdgroups_that_have_diverged_meet_at_one_barrier(simulated):
    source = """
    uint t = thread_position_in_grid.x;
    int y = t < 32 ? 0 : if_odd(t);
    for (uint k = 0; k < t / 32; ++k) y += total(1);
    wait();
    out[t] = y;
    """
    y = run(source, simulated, out=(96,), grid=96, header=HEADER)
    np.testing.assert_array_equal(y, [*LANE * 0, *LANE % 2 * 16 + 32, *LANE % 2 * 16 + 64])


def test_a_thread_may_spin_until_another_sets_a_flag(simulated):
    source = """
    if (thread_position_in_grid.x == 63) atomic_store_explicit(out, 1, memory_order_relaxed);
    while (atomic_load_explicit(out, memory_order_relaxed) == 0) {}
    atomic_fetch_add_explicit(out + 1, simd_sum(1), memory_order_relaxed);
    """
    options = {"dtype": np.int32, "atomic_outputs": True, "init_value": 0}
    assert run(source, simulated, out=(2,), grid=64, **options).tolist() == [1, 64 * 32]
