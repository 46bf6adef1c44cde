"""An accelerated model computes on planish, and is in every other way the model that it was."""

import copy
import io
import pickle

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.nn import functional as F
from torch.nn.utils import parametrizations, parametrize
from torch_support import error, in_float64, traced

from planish.torch import _functional, accelerate


class Causal(nn.Conv1d):
    def forward(self, x):
        return super().forward(F.pad(x, (2, 0))) * 2


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def model():
    layers = nn.Conv1d(4, 6, 3), nn.ELU(), nn.ConvTranspose1d(6, 4, 4, 2), Causal(4, 2, 3)
    return accelerate(nn.Sequential(*layers))


@pytest.fixture
def x():
    return torch.randn(2, 4, 40)


def check(model, x, convolutions=3):
    with torch.no_grad():
        y, calls = traced(model, x)
    assert sum("conv" in call for call in calls) == convolutions
    assert y.dtype == x.dtype
    assert error(y, in_float64(model, x)) < 1e-5


@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_layers_of_any_settings(rng):
    for _ in range(60):
        groups, stride, dilation, taps = map(int, rng.integers(1, 5, 4))
        channels = groups * int(rng.integers(1, 9)), groups * int(rng.integers(1, 9))
        options = {"dilation": dilation, "groups": groups, "bias": bool(rng.integers(2))}
        padding = int(rng.integers(4))
        if rng.integers(2):
            extra = int(rng.integers(max(stride, dilation)))
            layer = nn.ConvTranspose1d(*channels, taps, stride, padding, extra, **options)
        else:
            mode = str(rng.choice(["zeros", "reflect", "replicate", "circular"]))
            padding = "same" if stride == 1 else padding
            layer = nn.Conv1d(*channels, taps, stride, padding, padding_mode=mode, **options)
        x = torch.randn(2, int(rng.integers(20, 90)), channels[0]).transpose(1, 2)
        check(accelerate(layer), x[0] if rng.integers(2) else x, 1)


def test_a_large_elu(model):
    x = torch.randn(1, 4, 4000)
    with torch.no_grad():
        assert "activate" in traced(model, x)[1]
    check(model, x)


@pytest.mark.parametrize(
    ("layer", "operation"),
    [(nn.GELU(), "activate"), (nn.GELU("tanh"), "activate"), (nn.GroupNorm(4, 8), "group_norm")],
)
def test_other_large_layers(layer, operation):
    for each in layer.parameters():
        nn.init.normal_(each)
    x = torch.randn(2, 8, 66_000)
    with torch.no_grad():
        y, calls = traced(accelerate(layer), x)
        assert traced(layer, x[..., :9].contiguous())[1] == []
        trimmed, trimmed_calls = traced(layer, x[..., :-4])
    assert calls == trimmed_calls == [operation]
    assert error(y, in_float64(layer, x)) < 1e-5
    assert error(trimmed, in_float64(layer, x[..., :-4])) < 1e-5
    assert trimmed.is_contiguous()


@pytest.mark.parametrize("bias", [True, False])
def test_a_linear_layer_reads_its_weight_in_place(monkeypatch, bias):
    monkeypatch.setattr(_functional, "has_slow_products", lambda: True)
    layer = accelerate(nn.Linear(700, 200, bias))
    for x in (torch.randn(9, 700), torch.randn(2, 700, 25).mT, torch.randn(300, 700)):
        layer.weight.data.neg_()
        check(layer, x, 1)
        with torch.no_grad():
            assert layer(x).is_contiguous()
    assert traced(layer, x)[1] == []  # for the gradient
    with torch.no_grad(), pytest.raises(RuntimeError, match="cannot be multiplied"):
        layer(x[:, 1:])


class Snake(nn.Module):
    def __init__(self):
        super().__init__()
        self.alpha = nn.Parameter(torch.rand(4) + 0.5)
        self.is_logarithmic = False

    def forward(self, x):
        alpha = self.alpha.unsqueeze(0).unsqueeze(-1)
        alpha = torch.exp(alpha) if self.is_logarithmic else alpha
        return (x + (1 / (alpha + 1e-9)) * torch.sin(alpha * x).pow(2)).reshape(x.shape)


def test_a_snake_of_the_models_own():
    snake, x = accelerate(Snake()), torch.randn(2, 4, 4000)
    for change in [
        lambda: None,
        lambda: snake.alpha.data.mul_(2),
        lambda: setattr(snake, "alpha", nn.Parameter(torch.rand(4) + 1)),
        lambda: setattr(snake, "is_logarithmic", True),
    ]:
        change()
        for each in (snake, snake, pickle.loads(pickle.dumps(snake))):
            with torch.no_grad():
                y, calls = traced(each, x)
            assert calls == ["activate"]
            assert error(y, in_float64(snake, x)) < 1e-5
    assert snake(x).grad_fn is not None


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
def test_torchs_tracers_see_through_the_other_layers(monkeypatch):
    monkeypatch.setattr(_functional, "has_slow_products", lambda: True)
    model = nn.Sequential(Snake(), nn.GroupNorm(2, 4), nn.GELU(), nn.ELU(), nn.Linear(4096, 32))
    x = torch.randn(1, 4, 4096)
    exact = in_float64(model, x)
    accelerate(model)
    with torch.no_grad():
        for each in (
            model,
            copy.deepcopy(model),
            torch.jit.script(model),
            torch.jit.trace(model, x),
            torch.fx.symbolic_trace(model),
            torch.export.export(model, (x,)).module(),
            torch.compile(model, backend="eager", fullgraph=True),
        ):
            assert error(each(x), exact) < 1e-5
        with torch.autocast("cpu"):
            assert model(x).dtype == torch.bfloat16


class SnakeThatCounts(Snake):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(x) * self.calls


class SnakeThatLooks(Snake):
    def forward(self, x):
        return super().forward(x) * (2 if isinstance(x, torch.Tensor) else 1)


class SnakeThatBranches(Snake):
    def forward(self, x):
        return super().forward(x) if x.sum() > 0 else x


class SnakeInPlace(Snake):
    def forward(self, x):
        x *= 0.5
        return super().forward(x)


class SnakeInName(Snake):
    def forward(self, x):
        return x + torch.cos(x) ** 2


@pytest.mark.parametrize(
    "kind", [SnakeThatCounts, SnakeThatLooks, SnakeThatBranches, SnakeInPlace, SnakeInName]
)
def test_what_only_looks_like_a_snake_is_left_alone(kind):
    plain, x = kind(), torch.rand(2, 4, 4000)
    ours = accelerate(copy.deepcopy(plain))
    with torch.no_grad():
        for each in (x, -x, x):
            first, second = each.clone(), each.clone()
            assert torch.equal(ours(first), plain(second))
            assert torch.equal(first, second)


def test_every_change_of_a_weight_is_noticed(model, x):
    first = model[0]
    shared = first.weight.detach().numpy()
    for change in [
        lambda: None,
        lambda: first.weight.data.neg_(),
        lambda: first.weight.data.copy_(first.weight.data.flip(2)),
        lambda: shared.__setitem__((5, 3, 2), 4),
        lambda: first.bias.detach().add_(1),
        lambda: setattr(first, "bias", None),
        lambda: setattr(first, "dilation", (2,)),
        lambda: setattr(model[2], "weight", nn.Parameter(torch.randn(6, 4, 5))),
    ]:
        change()
        check(model, x)
    check(model.double(), x.double())


def test_weights_made_in_inference_mode(x):
    with torch.inference_mode():
        layer = accelerate(nn.Conv1d(4, 4, 3))
        check(layer, x, 1)
        layer.weight.mul_(3)
        check(layer, x, 1)


@pytest.mark.parametrize("is_first", [False, True])
def test_weight_norm_comes_and_goes(x, is_first):
    layer = nn.ConvTranspose1d(4, 4, 3)
    if is_first:
        twin = copy.deepcopy(parametrizations.weight_norm(layer))
        accelerate(layer)
        check(twin, x, 0)
    else:
        parametrizations.weight_norm(accelerate(layer))
    check(layer, x, 1)
    layer.parametrizations.weight.original0.data.mul_(2)
    check(copy.deepcopy(layer), x, 1)
    parametrize.remove_parametrizations(layer, "weight")
    check(layer, x, 1)


def test_state_hooks_and_copies(model, x):
    plain = nn.Sequential(
        nn.Conv1d(4, 6, 3), nn.ELU(), nn.ConvTranspose1d(6, 4, 4, 2), Causal(4, 2, 3)
    )
    plain.load_state_dict(model.state_dict())
    assert repr(plain) == repr(model)
    assert accelerate(model) is model
    check(model, x)
    file = io.BytesIO()
    torch.save(model, file)
    file.seek(0)
    for twin in (copy.deepcopy(model), torch.load(file, weights_only=False)):
        twin[0].weight.data.mul_(2)
        check(twin, x)
    assert error(model(x), in_float64(plain, x)) < 1e-5
    model[0].register_forward_hook(lambda module, args, y: y + 1)
    check(model, x)


def test_gradients():
    fast = nn.Sequential(
        nn.Conv1d(32, 48, 5, 2, 3, padding_mode="reflect"), nn.ConvTranspose1d(48, 32, 4, 2)
    )
    exact = copy.deepcopy(fast).double()
    x = torch.randn(2, 32, 8001, requires_grad=True)
    wide = x.detach().double().requires_grad_()
    _, calls = traced(lambda: accelerate(fast)(x).sin().sum().backward())
    exact(wide).sin().sum().backward()
    assert len(calls) == 4
    for ours, theirs in zip([x, *fast.parameters()], [wide, *exact.parameters()], strict=True):
        assert error(ours.grad, theirs.grad) < 1e-5


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("tool", ["trace", "script", "fx", "export", "vmap"])
def test_torchs_tools_see_the_convolutions(tool, x):
    model = accelerate(nn.Sequential(nn.Conv1d(4, 6, 3), nn.ELU(), nn.ConvTranspose1d(6, 4, 4)))
    other = torch.randn_like(x)
    exact = in_float64(model, other)
    with torch.no_grad():
        made = {
            "trace": lambda: torch.jit.trace(model, x),
            "script": lambda: torch.jit.script(model),
            "fx": lambda: torch.fx.symbolic_trace(model),
            "export": lambda: torch.export.export(model, (x,)).module(),
            "vmap": lambda: torch.vmap(model),
        }[tool]()
        assert error(made(other), exact) < 1e-5


def test_forward_mode_gradients(x):
    layer = accelerate(nn.Conv1d(4, 4, 3, bias=False)).requires_grad_(False)
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(layer(forward_ad.make_dual(x, x * 2))).tangent
    assert error(tangent, in_float64(layer, x * 2)) < 1e-5


def test_a_default_device_changes_nothing(model, x):
    with torch.device("cpu"):
        check(model, x)


@torch.no_grad()
def test_the_rest_stays_with_torch(model, x):
    with torch.autocast("cpu"):
        assert model(x).dtype == torch.bfloat16
    with torch.overrides.BaseTorchFunctionMode():
        assert traced(model, x)[1] == []
    assert model(x[:0]).shape == (0, 2, 78)
    assert model[2](torch.randn(1, 6, 5), output_size=[13]).shape == (1, 4, 13)
    for bad in (x[:, :3], x[..., :2], x.double()):
        with pytest.raises(RuntimeError):
            model[0](bad)
    assert model.bfloat16()(x.bfloat16()).dtype == torch.bfloat16
    assert model.to("meta")(x.bfloat16().to("meta")).is_meta
