"""Bytes cross to a GPU and back unchanged, however the driver cuts them into pieces."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import planish


def round_trip(host, gpu):
    resident = planish.asarray(host, gpu)
    sent = host.copy()
    host[...] = 0  # the upload must be done with it
    return np.array_equal(np.asarray(resident), sent)


@pytest.mark.parametrize("size", [1, 4097, 2**19, 2**19 + 1, 3_000_001, 2**24, 5 * 2**22 + 3])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_round_trip_of_any_size(rng, gpu, set_threads, size, threads):
    set_threads(threads)
    assert round_trip(np.frombuffer(bytearray(rng.bytes(size)), np.uint8), gpu)


def test_many_uploads_may_be_queued_before_one_is_read(rng, gpu):
    hosts = [rng.integers(0, 2**31, 300_000, np.int32) for _ in range(12)]
    residents = [planish.asarray(host, gpu) for host in hosts]
    assert all(map(np.array_equal, map(np.asarray, residents), hosts))


def test_threads_may_transfer_at_once(gpu):
    with ThreadPoolExecutor(6) as pool:
        hosts = (np.arange(1_000_000, dtype=np.int32) + seed for seed in range(24))
        assert all(pool.map(lambda host: round_trip(host, gpu), hosts))


def test_transposed_operands_cross_as_they_are_stored(rng, gpu):
    x = rng.integers(0, 1000, (5, 6, 7), np.int32).transpose(2, 0, 1)
    guarded = np.full((3, 6, 7, 5), -1, np.int32)
    planish.copy(x, out=guarded[1].transpose(1, 2, 0), device=gpu)
    assert np.array_equal(guarded[1].transpose(1, 2, 0), x)
    assert (guarded[::2] == -1).all()
