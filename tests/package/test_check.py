"""`python -m planish check` passes right results and fails wrong ones."""

import planish
from planish._check import CASES, check


def test_a_working_device_passes_each_case(device, capsys):
    assert check([device])
    assert capsys.readouterr().out.count(" ok ") == len(CASES)


def test_a_slightly_wrong_result_is_named(monkeypatch, capsys):
    rfft = planish.fft.rfft
    monkeypatch.setattr(planish.fft, "rfft", lambda x, device: rfft(x, device=device) * 1.000002)
    assert not check(["cpu"])
    assert capsys.readouterr().out.endswith("\ncpu: rfft 400 is wrong\n")
