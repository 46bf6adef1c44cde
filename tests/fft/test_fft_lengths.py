"""Accuracy at every length, and on every kind of plan."""

import numpy as np
import pytest
from fft_support import ONE_AXIS, check, check_length, signal_for

import planish
from support import relative_error


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("first", range(1, 4201, 700))
def test_every_length_on_the_cpu(rng, first, precision):
    for n in range(first, first + 700):
        names = ("fft", "rfft", "irfft") if n % 3 else ("ifft", "ihfft", "hfft")
        for name in names:
            check_length(name, rng, 1 if n > 64 else 8, n, precision)


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("name", ONE_AXIS)
def test_every_short_length_in_a_batch(rng, name, precision):
    assert "lanes" in {check_length(name, rng, 37, n, precision).algorithm for n in range(1, 300)}


@pytest.mark.parametrize(
    ("rows", "n", "algorithm"),
    [(32, 1009, "lanes"), (1, 457 * 32, "grid"), (1, 65537, "rader"), (1, 2 * 14887, "bluestein")],
)
def test_each_way_with_a_large_prime(rng, rows, n, algorithm):
    assert check_length("fft", rng, rows, n).algorithm == algorithm


@pytest.mark.parametrize("n", [6144, 46349, 49999, 65537, 3**9, 2 * 3 * 5 * 7 * 11 * 13, 97 * 512])
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_long_lengths(rng, device, name, n):
    check_length(name, rng, 1, n, device=device)


@pytest.mark.parametrize("n", [65537, 49999, 48000, 1 << 17])
@pytest.mark.parametrize("name", ["ifft", "ihfft", "hfft"])
def test_long_lengths_in_double(rng, name, n):
    check_length(name, rng, 3, n, "double")


@pytest.mark.parametrize(("name", "n"), [("fft", 1 << 21), ("rfft", 1 << 23), ("ifft", 1000003)])
def test_millions_of_points(rng, request, device, name, n):
    if device in ("sim", "metal") and not request.config.getoption("--slow"):
        pytest.skip("slow when simulated: pass --slow")
    check_length(name, rng, 1, n, device=device)


@pytest.mark.slow
@pytest.mark.parametrize("n", [1 << 27, 3**16, 10**7 + 19])
def test_the_longest_lengths(rng, device, n):
    if device == "sim":
        pytest.skip("too long to simulate")
    check_length("fft", rng, 1, n, device=device)


@pytest.mark.parametrize("n", [20000, 4099])
def test_long_strided_lines(rng, device, n):
    for name in ("fft", "rfft", "irfft"):
        check(name, signal_for(name, rng, (n, 5)), n, 0, device=device)


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("shape", [(1, 3000, 2), (70, 300, 3), (2, 5, 3000, 2), (2, 20000, 3)])
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_a_few_interleaved_channels_go_through_rows(rng, name, shape, precision):
    x = signal_for(name, rng, shape, precision)
    for view in (x, x[::-1, ::-1], x[..., 0:1], np.asfortranarray(x)):
        for n in (None, 501):
            check(name, view, n, -2)
    if x.size // shape[-2] < 4 and planish.instruction_set() == "avx512":  # too few for the lanes
        assert check(name, x, None, -2).algorithm == "slabs"


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize("shape", [(1, 1, 64), (3, 4, 65), (4, 5, 150), (2, 1, 70000)])
def test_the_whole_spectrum_of_real_data(rng, shape, precision):
    x = signal_for("rfft", rng, shape, precision)
    for name in ("fftn", "ifftn"):
        for axes in [(2,), (1, 2), (0, 2), (0, 1, 2), (2, 1), (1, 1, 2), (2, 2)]:
            check(name, x, None, axes)
        check(name, x, (3, 99), (1, 2))
    check("irfftn", x, (shape[2], 6), (2, 1))  # real data taken as half of a spectrum


@pytest.mark.parametrize("n", [509 * 509, 83 * 107 * 167, 32 * 509 + 1, 40 * 509 + 1, 73297])
def test_several_large_primes_and_primes_within_primes(rng, n):
    for name in ("fft", "irfft"):
        check_length(name, rng, 1, n)


def test_the_definition_itself(rng, device):
    """The other tests trust numpy's FFT. This one sums the series."""
    x = signal_for("fft", rng, (20, 360))
    matrix = np.exp(-2j * np.pi * (np.outer(range(360), range(360)) % 360) / 360)
    assert relative_error(planish.fft.fft(x, device=device), x @ matrix) <= 6e-7


@pytest.mark.parametrize("n", [127 * 32, 1009, 4099, 65537])
def test_a_large_mean_costs_no_accuracy(rng, device, n):
    check("fft", signal_for("fft", rng, (2, n)) + np.float32(1000), device=device)
