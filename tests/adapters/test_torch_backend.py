"""torch.compile(model, backend="planish"), and plain planish under torch.compile."""

import gc
import tomllib
import weakref
from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch_support import error, in_float64, traced

import planish
import planish.torch

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
TARGET = PROJECT["entry-points"]["torch_dynamo_backends"]["planish"]
backend = EntryPoint("planish", TARGET, "torch_dynamo_backends").load()


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield


class Net(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.a, self.b = nn.Conv1d(4, 4, 3, padding=1), nn.Conv1d(4, 4, 3, padding="same")
        self.bare = nn.Conv1d(4, 4, 3, bias=False)
        self.up = nn.utils.parametrizations.weight_norm(nn.ConvTranspose1d(4, 4, 4, 2))
        self.groups, self.layer = nn.GroupNorm(2, 4), nn.LayerNorm(4)
        self.alpha = nn.Parameter(torch.rand(1, 4, 1) + 0.5)
        self.register_buffer("mean", torch.rand(4, 1))
        self.slope = 0.2
        self.function = function

    def forward(self, x):
        return self.function(self, x)


def vocoder(m, x):
    x = m.up(F.leaky_relu(m.a(x - m.mean), m.slope))
    total = m.a(F.leaky_relu(x, m.slope)) + x
    total += m.b(F.relu(m.a(x), inplace=True)) + x
    return torch.tanh(total / 2)


def codec(m, x):
    y = m.a(x)
    shape = y.shape
    y = y.reshape(shape[0], shape[1], -1)
    y = y + (m.alpha + 1e-9).reciprocal() * torch.sin(m.alpha * y).pow(2)
    y = m.up(m.bare(F.pad(y.reshape(shape), (2, 0), "reflect")))
    return m.b(F.elu(y[..., 0 : y.shape[-1] - 2]))


def encoder(m, x):
    y = m.b(F.gelu(m.groups(m.a(x))))
    y = m.layer(F.dropout(y, 0.1, False).transpose(1, 2)).transpose(1, 2)
    return m.a(y.sigmoid() * F.silu(y) - F.gelu(y, approximate="tanh"))


@pytest.mark.parametrize("function", [vocoder, codec, encoder])
def test_a_model_is_one_program_at_any_length(function, monkeypatch):
    traces = []
    tracer = planish._core.Tracer
    monkeypatch.setattr(planish._core, "Tracer", lambda: traces.append(1) or tracer())
    model = Net(function)
    fast = torch.compile(model, backend=backend, dynamic=True, fullgraph=True)
    for batch, length in [(2, 50), (3, 37), (2, 3001)]:
        x = torch.randn(batch, 4, length)
        y, calls = traced(fast, x)
        assert calls.count("compile") == 1
        assert y.dtype == torch.float32
        assert error(y, in_float64(model, x)) < 1e-5
    assert len(traces) == 1


def changes_its_input(m, x):
    y = m.a(x)
    x.mul_(2)
    return y + m.b(F.relu(x, inplace=True)), x


def changes_a_value_with_two_names(m, x):
    y = m.a(x)
    y.add_(1)
    return m.b(y), y


def changes_the_base_of_a_view(m, x):
    y = m.a(x)
    part = y[..., 1:]
    y += 3
    return m.b(part), y


def changes_a_view(m, x):
    y = m.a(x)
    part = y[..., 2:]
    part *= 3
    return m.b(y), part


def changes_a_view_later(m, x):
    y = m.a(x)
    turned = y.transpose(1, 2)
    z = m.b(y)
    turned.clamp_(min=0)
    return y, z


def changes_a_weight_between_calls(m, x):
    y = m.a(x)
    m.a.weight.mul_(-1)
    z = m.a(y)
    m.a.weight.mul_(-1)
    return (z,)


def changes_x_inside_a_snake(m, x):
    y = m.a(x)
    angle = m.alpha * y
    y.clamp_(min=0)
    return (y + m.alpha * torch.sin(angle) ** 2,)


def changes_x_after_its_pad(m, x):
    padded = F.pad(x, (1, 1))
    x.zero_()
    return (m.bare(padded),)


def views_a_transposed_result(m, x):
    return (F.relu(m.a(x).transpose(1, 2)).transpose(1, 2).view(-1),)


def uses_options_that_we_lack(m, x):
    y = torch.add(m.a(x), x, alpha=3)
    y = m.bare(F.pad(y, (1, 1), value=2.0))
    return 2 - m.b(y) * x.shape[-1], F.conv1d(y, x[:, :, :3]), m.a(y) * (x > 0), m.b(x)[0]


@pytest.mark.parametrize(
    "function",
    [
        changes_its_input,
        changes_a_value_with_two_names,
        changes_the_base_of_a_view,
        changes_a_view,
        changes_a_view_later,
        changes_a_weight_between_calls,
        changes_x_inside_a_snake,
        changes_x_after_its_pad,
        views_a_transposed_result,
        uses_options_that_we_lack,
    ],
)
def test_effects_keep_their_order(function):
    model, x = Net(function), torch.randn(2, 4, 20)
    exact = in_float64(model, x)
    results, calls = traced(torch.compile(model, backend=backend, fullgraph=True), x)
    assert "compile" in calls
    for result, wanted in zip(results, exact, strict=True):
        assert error(result, wanted) < 1e-5
        assert result.stride() == wanted.stride()


STEPS = [
    lambda m, x, y: m.a(x),
    lambda m, x, y: m.b(x),
    lambda m, x, y: m.bare(F.pad(x, (0, 2), "replicate")),
    lambda m, x, y: m.up(x)[..., 1:-1:2],
    lambda m, x, y: x + y,
    lambda m, x, y: x * m.alpha - y / 3,
    lambda m, x, y: 1 - x / (m.mean + 1),
    lambda m, x, y: x.add_(y.tanh()),
    lambda m, x, y: x.mul_(-0.5),
    lambda m, x, y: x.clamp_(max=0.3),
    lambda m, x, y: F.leaky_relu(x, -1.5, inplace=True),
    lambda m, x, y: F.elu_(x, 0.5, 2.0),
    lambda m, x, y: F.dropout(x, training=False),
    lambda m, x, y: x.reshape(x.shape),
    lambda m, x, y: x[:, :, :],
    lambda m, x, y: (x.transpose(1, 2) * 2).transpose(1, 2),
    lambda m, x, y: x + (m.alpha - m.alpha[:, :1]) * torch.sin(x * m.alpha) ** 2,
    lambda m, x, y: m.groups(x),
]


@pytest.mark.parametrize("seed", range(12))
def test_random_programs(seed):
    rng = np.random.default_rng(seed)
    recent = lambda count: max(count - int(rng.geometric(0.6)), 0)  # noqa: E731
    program = [(int(rng.integers(len(STEPS))), recent(n), recent(n)) for n in range(2, 22)]
    kept = [*map(int, rng.integers(22, size=3)), -1]

    def function(m, x):
        values = [x, m.a(x)]
        for step, first, second in program:
            values.append(STEPS[step](m, values[first], values[second]))
        return [values[index] for index in kept]

    model, x = Net(function), torch.randn(2, 4, 20)
    exact = in_float64(model, x)
    results = torch.compile(model, backend=backend, fullgraph=True, dynamic=seed % 4 == 0)(x)
    for result, wanted in zip(results, exact, strict=True):
        assert error(result, wanted) < 1e-4


def test_a_shape_changed_in_place():
    def function(m, x):
        y = m.a(x)
        z = y.reshape(2, 20, 4) * 2
        y.transpose_(1, 2)
        return y + z

    model, x = Net(function), torch.randn(2, 4, 20)
    assert error(torch.compile(model, backend=backend)(x), in_float64(model, x)) < 1e-5


def test_a_later_detach_loses_no_gradient():
    def function(m, x):
        y = m.a(x)
        total = y.sum()
        y.detach_()
        return total

    model = Net(function)
    with torch.enable_grad():
        torch.compile(model, backend=backend)(torch.randn(2, 4, 20)).backward()
    assert model.a.bias.grad.tolist() == [40] * 4


def test_changed_weights_and_settings_are_noticed():
    model, other, x = Net(vocoder), Net(vocoder), torch.randn(1, 4, 30)
    fast, fast_other = (torch.compile(each, backend=backend) for each in (model, other))
    for change in [
        lambda: None,
        lambda: model.a.weight.data.neg_(),
        lambda: model.up.parametrizations.weight.original0.mul_(2),
        lambda: model.mean.add_(1),
        lambda: setattr(model, "slope", 0.5),
        lambda: setattr(model, "slope", 0.7),
        lambda: model.load_state_dict(Net(vocoder).state_dict(), assign=True),
    ]:
        change()
        assert error(fast(x), in_float64(model, x)) < 1e-5
        assert error(fast_other(x), in_float64(other, x)) < 1e-5


def test_a_program_does_not_keep_its_model_alive():
    model = Net(codec)
    torch.compile(model, backend=backend)(torch.randn(1, 4, 30))
    weight = weakref.ref(model.a.weight)
    del model
    gc.collect()
    assert weight() is None


def test_autocast_stays_with_torch():
    model, x = Net(vocoder), torch.randn(1, 4, 30)
    with torch.autocast("cpu"):
        y, calls = traced(torch.compile(model, backend=backend), x)
        assert (y.dtype, calls) == (torch.bfloat16, [])
        assert torch.equal(y, model(x))


def test_training_gets_gradients():
    model = planish.torch.accelerate(nn.Sequential(nn.Conv1d(32, 32, 5), nn.Tanh()))
    x = torch.randn(1, 32, 9000)
    with torch.enable_grad():
        y, calls = traced(torch.compile(model, backend=backend, fullgraph=True), x)
        y.square().sum().backward()
        weight = model[0].weight.detach().double().requires_grad_()
        F.conv1d(
            x.double(), weight, model[0].bias.detach().double()
        ).tanh().square().sum().backward()
    assert calls == ["conv1d"]
    assert error(model[0].weight.grad, weight.grad) < 1e-5


@pytest.mark.filterwarnings("ignore:Dynamo does not know")
@pytest.mark.parametrize("kind", ["layer", "stream", "compiled"])
def test_plain_planish_runs_inside_a_compiled_function(kind):
    weight, x = torch.randn(2, 2, 3), torch.randn(1, 2, 9)
    layer = planish.Conv1d(weight.numpy())
    call = {
        "layer": layer,
        "stream": layer.stream(),
        "compiled": planish.compile(lambda x: layer(x) * np.ones(1, np.float32)),
    }[kind]
    y = torch.compile(
        lambda x: torch.from_numpy(call(x + 1)) * layer.out_channels, backend="eager"
    )(x)
    assert error(y, F.conv1d(x.double() + 1, weight.double()) * 2) < 1e-5


@pytest.mark.filterwarnings("ignore:Dynamo does not know how to trace")
def test_methods_of_an_array_run_inside_a_compiled_function():
    x = torch.randn(2, 3)
    array = planish.asarray(x)

    def function(x):
        view = array.transpose().reshape(-1).window(0, 2, step=2).to("cpu")[: len(array) + 1]
        return x.T + torch.from_dlpack(view * array[0, 0].item())

    assert error(torch.compile(function, backend="eager")(x), x.T.double() * (1 + x[0, 0])) < 1e-6


def test_a_linear_layer_goes_to_planish_where_torchs_is_slow(monkeypatch):
    monkeypatch.setattr("planish.torch._functional.has_slow_products", lambda: True)
    layer, x = nn.Linear(700, 200), torch.randn(30, 700)
    with torch.no_grad():
        y, calls = traced(torch.compile(lambda x: layer(x) * 2, backend=backend, mode="any"), x)
    assert calls == ["conv1d"]
    assert error(y, in_float64(layer, x) * 2) < 1e-5
