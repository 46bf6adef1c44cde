"""What the tests of planish.torch share. The reference is always torch in float64."""

import copy

import torch

import planish


def error(result, exact):
    assert result.shape == exact.shape
    return ((result - exact).abs().max() / exact.abs().max()).item()


def in_float64(model, *inputs):
    """Runs a copy. Under a dispatch mode, even an accelerated model leaves all to torch."""
    with torch.no_grad(), _Watched():
        return copy.deepcopy(model).double()(*(x.double() for x in inputs))


class _Watched(torch.utils._python_dispatch.TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return function(*args, **(kwargs or {}))


def traced(function, *args):
    """Returns the result, and the operations of planish that made it."""
    with planish.trace() as calls:
        result = function(*args)
    return result, [call.operation.lower() for call in calls]
