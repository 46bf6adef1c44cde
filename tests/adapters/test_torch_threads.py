"""In a process with torch, our loops run on its OpenMP team."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two CPUs"
)

START = """
import os, numpy as np, torch
def threads():
    return len(os.listdir("/proc/self/task"))
def transform():
    import planish
    x = np.random.default_rng(0).standard_normal((256, 4096))
    assert np.allclose(planish.fft.rfft(x, device="cpu"), np.fft.rfft(x))
def in_child(function):
    if (child := os.fork()) == 0:
        import signal
        signal.alarm(60)
        function()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
torch.ones(1 << 20).exp()
"""

SHARES_THE_TEAM = """
in_child(transform)  # the child is the first to import planish, and its team is gone
import planish
before = threads()
transform()
assert threads() == before and planish.get_num_threads() == 2
in_child(transform)

tiny = np.full((256, 4096), 1e-40, np.float32)
torch.set_flush_denormal(True)
sums = planish.fft.rfft(tiny, device="cpu")[:, 0].real
torch.set_flush_denormal(False)
assert (sums > 4e-37).all()

class Counts(torch.utils.data.Dataset):
    def __len__(self): return 1
    def __getitem__(self, index):
        transform()
        return planish.get_num_threads()
assert [int(n) for n in torch.utils.data.DataLoader(Counts(), num_workers=1)] == [1]

torch.set_num_threads(1)
assert planish.get_num_threads() == 1
"""

OUTGROWS_THE_TEAM = """
import planish
planish.set_num_threads(3)
before = threads()
transform()
assert threads() >= before + 2 and planish.get_num_threads() == 3
"""


def run(program):
    """Only a process's first call is sure of the team: after a stall, our own workers serve."""
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", START + program], env=environment, check=True)


def test_the_team_is_shared_and_its_size_followed():
    run(SHARES_THE_TEAM)


def test_our_own_workers_serve_a_larger_count():
    run(OUTGROWS_THE_TEAM)
