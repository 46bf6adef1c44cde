"""What calls of any size ask of a driver: no new pipelines for a layer, and no endless dispatch."""

from collections import defaultdict

import pytest
from sample_plans import sample_calls


@pytest.mark.parametrize("machine", ["h100", "m1", "m3"])
def test_a_layer_builds_pipelines_only_at_its_first_call(machine):
    calls = sample_calls(machine, 1)
    assert all(call.builds for call in calls if call.name.startswith("layer"))
    later = [call for call in calls if call.name.startswith("other sizes")]
    assert len(later) == 7
    assert [(call.name, call.builds) for call in later if call.builds] == []


def largest_dispatches(machine, batch):
    threads = defaultdict(int)
    for call in sample_calls(machine, batch):
        for entry, count in call.dispatches:
            threads[call.name, entry] = max(threads[call.name, entry], count)
    return threads


def growing(machine):
    """Of the entry points of each call, those whose dispatches follow a batch of gigabytes."""
    before, after = (largest_dispatches(machine, batch) for batch in (1 << 15, 1 << 17))
    return {key for key, threads in before.items() if after[key] > 1.5 * threads}


def test_on_an_m1_every_family_cuts_a_large_batch_into_more_dispatches():
    assert growing("m1") <= {("group_norm", "norm_merge")}  # which reads one value in thousands


def test_a_gpu_with_no_watchdog_does_not():
    assert ("layer_norm", "norm_lines") in growing("h100")


def test_one_long_transform_is_cut_up():
    points_in_thread = 32
    assert largest_dispatches("m1", 1)["one long fft", "fft"] * points_in_thread <= 1 << 27
