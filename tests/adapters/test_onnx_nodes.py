"""What exporters write gives ONNX Runtime's results, whether we take it or leave it."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_graphs import END, Builder, check, is_all_ours, is_left_whole

pytestmark = pytest.mark.filterwarnings("error")


def start(opset=17, seed=0):
    g = Builder(opset, seed)
    return g, g.input("x", "n", 8, "t")


@pytest.mark.parametrize("seed", range(40))
def test_convolutions_with_any_settings(seed):
    g, x = start(seed=seed)
    taps, stride, dilation = (int(each) for each in g.rng.integers(1, 4, 3))
    groups = int(g.rng.choice([1, 2, 8]))
    settings = {"strides": [stride], "dilations": [dilation], "group": groups}
    settings["pads"] = g.rng.integers(0, 4, 2).tolist()
    bias = [g.noise(16)] * (seed % 3 > 0)
    if seed % 2:
        y = g.Conv(x, g.weight(16, 8 // groups, taps), *bias, **settings)
    else:
        settings["output_padding"] = [int(g.rng.integers(stride))]
        y = g.ConvTranspose(x, g.weight(8, 16 // groups, taps), *bias, **settings)
    assert is_all_ours(check(g.model(y)))


@pytest.mark.parametrize("kind", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER", "VALID"])
@pytest.mark.parametrize(("taps", "stride"), [(4, 1), (3, 1), (5, 2), (4, 3), (2, 3)])
@pytest.mark.parametrize("length", ["t", 20, 21])
def test_auto_pad(kind, mode, taps, stride, length):
    g = Builder()
    x = g.input("x", "n", 8, length)
    y = getattr(g, kind)(x, g.weight(8, 8, taps), auto_pad=mode, strides=[stride])
    lines = check(g.model(y))
    if stride == 1 or (length != "t" and taps > stride):
        assert is_all_ours(lines)


def test_an_output_shape_is_respected():
    g = Builder()
    y = g.ConvTranspose(g.input("x", 1, 8, 10), g.weight(8, 8, 4), strides=[2], output_shape=[19])
    assert is_left_whole(check(g.model(y)))


@pytest.mark.parametrize("opset", [11, 13, 21])
@pytest.mark.parametrize("unit", [2, 3])
@pytest.mark.parametrize("kind", ["Conv", "ConvTranspose"])
def test_two_axes_of_which_one_is_a_unit(opset, unit, kind):
    g, x = start(opset)
    order = 1 if unit == 2 else -1
    y = g.with_list("Unsqueeze", x, "axes", [unit], 13)
    for _ in range(2):
        weight = np.expand_dims(g.weight(8, 8, 3), unit)
        pads = [0, 2][::order] + [0, 1][::order]
        y = g.Relu(getattr(g, kind)(y, weight, strides=[1, 2][::order], pads=pads))
    assert is_all_ours(check(g.model(g.with_list("Squeeze", y, "axes", [unit], 13))))


@pytest.mark.parametrize(("rows", "pads"), [(3, [0] * 4), ("n", [0] * 4), (1, [1, 0, 0, 0])])
def test_a_flat_kernel_over_several_rows_is_left(rows, pads):
    g = Builder()
    y = g.Conv(g.input("x", 1, 8, rows, "t"), g.weight(8, 8, 1, 3), pads=pads)
    assert is_left_whole(check(g.model(y)))


@pytest.mark.parametrize("own", [0, 1])
@pytest.mark.parametrize(
    ("mode", "pads", "value", "is_plain"),
    [
        ("constant", [0, 0, 3, 0, 0, 1], [], True),
        ("constant", [0, 0, 3, 0, 0, 1], [0.0], True),
        ("reflect", [0, 0, 3, 0, 0, 1], [], True),
        ("edge", [0, 0, 0, 0, 0, 2], [], True),
        ("constant", [0, 0, 3, 0, 0, 1], [0.5], False),
        ("constant", [0, 0, -1, 0, 0, 1], [], False),
        ("constant", [1, 0, 1, 0, 0, 1], [], False),
    ],
)
def test_explicit_pads(mode, pads, value, is_plain, own):
    g, x = start()
    padded = g.Pad(x, g.Concat(pads[:3], pads[3:], axis=0), *value, mode=mode)
    lines = check(g.model(g.Conv(padded, g.weight(8, 8, 3), pads=[own, own])))
    assert is_all_ours(lines) == (is_plain and (mode == "constant" or not own))


def test_weight_norm_is_computed_once():
    g, x = start()
    v = g.constant(g.weight(8, 8, 3))
    weight = g.Mul(g.Div(v, g.ReduceL2(v, axes=[1, 2])), g.noise(8, 1, 1))
    assert check(g.model(g.Conv(x, weight))) == ["planish: 1 Conv"]


def test_weights_that_are_inputs_or_not_float32_are_left():
    g, x = start()
    assert is_left_whole(check(g.model(g.Conv(x, g.input("w", 8, 8, 3)))))
    g = Builder()
    y = g.Conv(g.input("x", "n", 8, "t", dtype=np.float16), g.weight(8, 8, 3).astype(np.float16))
    assert is_left_whole(check(g.model(y, element=onnx.TensorProto.FLOAT16)))


def snake(g, x, alpha, scale):
    return g.Add(x, scale(g.Pow(g.Sin(g.Mul(alpha, x)), 2.0)))


def dac_snake(g, x, order=(0, 1)):
    lengths = [g.Unsqueeze(g.Gather(g.Shape(x), axis), [0]) for axis in (*order, 2)]
    flat = g.Reshape(x, g.Concat(*lengths[:2], [-1], axis=0))
    y = snake(g, flat, g.noise(1, 8, 1), lambda s: g.Mul(g.noise(1, 8, 1), s))
    return g.Reshape(y, g.Concat(*lengths, axis=0))


def erf_plus_one(g, x):
    return g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)


def torch_group_norm(g, x):
    ones = np.ones(2, np.float32)
    normal = g.InstanceNormalization(g.Reshape(x, [0, 2, -1]), ones, 0 * ones, epsilon=0.01)
    return g.Add(g.Mul(g.Reshape(normal, g.Shape(x)), g.noise(8, 1)), g.noise(8, 1))


def channels_last(g, x, function):
    return g.Transpose(function(g.Transpose(x, perm=[0, 2, 1])), perm=[0, 2, 1])


def full_like(g, x, value):
    return g.ConstantOfShape(g.Shape(x), value=numpy_helper.from_array(np.float32([value])))


def affine(g, x, *shape):
    return g.Add(g.Mul(x, g.noise(*shape)), g.noise(*shape))


TAKEN = [
    ("Relu", lambda g, x: g.Relu(x)),
    ("LeakyRelu", lambda g, x: g.LeakyRelu(x)),
    ("LeakyRelu", lambda g, x: g.LeakyRelu(x, alpha=-1.5)),
    ("LeakyRelu", lambda g, x: g.LeakyRelu(x, alpha=0.0)),
    ("Elu", lambda g, x: g.Elu(x, alpha=0.7)),
    ("PRelu", lambda g, x: g.PRelu(x, g.noise(8, 1))),
    ("PRelu", lambda g, x: g.PRelu(x, g.noise(1))),
    ("Gelu", lambda g, x: g.Gelu(x)),
    ("Gelu", lambda g, x: g.Gelu(x, approximate="tanh")),
    ("gelu", lambda g, x: g.Mul(g.Mul(x, erf_plus_one(g, x)), 0.5)),
    ("gelu", lambda g, x: g.Mul(erf_plus_one(g, x), g.Mul(0.5, x))),
    ("Erf", lambda g, x: g.Mul(g.Mul(x, erf_plus_one(g, x)), 0.501)),
    ("silu", lambda g, x: g.Mul(g.Sigmoid(x), x)),
    ("Sigmoid", lambda g, x: g.Mul(g.Sigmoid(x), g.Tanh(x))),
    ("Cos", lambda g, x: g.Div(g.Cos(x), g.Exp(g.Neg(g.Sin(x))))),
    ("Sub", lambda g, x: g.Sub(1.0, g.Identity(x))),
    ("snake", lambda g, x: snake(g, x, g.noise(1, 8, 1), lambda s: g.Mul(g.noise(8, 1), s))),
    ("snake", lambda g, x: snake(g, x, 0.7, lambda s: g.Div(s, g.Add(g.noise(8, 1), 4.0)))),
    ("snake", lambda g, x: snake(g, x, 0.0, lambda s: g.Div(s, 1e-9))),
    ("snake", dac_snake),
    ("Sin", lambda g, x: snake(g, x, 0.7, lambda s: g.Mul(s, 0.0))),
    ("instance norm", lambda g, x: g.normalized(x, 2, by_pow=False)),
    ("instance norm", lambda g, x: affine(g, g.normalized(x, -1), 1, 8, 1)),
    ("instance norm", lambda g, x: affine(g, g.normalized(x, -1), 1)),
    ("instance norm", lambda g, x: g.Add(g.Mul(g.normalized(x, -1), x), x)),
    ("layer norm", lambda g, x: affine(g, g.normalized(x, 1), 8, 1)),
    ("layer norm", lambda g, x: channels_last(g, x, lambda y: affine(g, g.normalized(y, -1), 8))),
    ("group norm", torch_group_norm),
    ("InstanceNormalization", lambda g, x: g.InstanceNormalization(x, g.noise(8), g.noise(8))),
    (
        "LayerNormalization",
        lambda g, x: channels_last(g, x, lambda y: g.LayerNormalization(y, g.noise(8))),
    ),
    (
        "BatchNormalization",
        lambda g, x: g.BatchNormalization(x, *g.noise(3, 8), g.noise(8) ** 2, epsilon=0.1),
    ),
    ("Slice", lambda g, x: g.Slice(x, [1, -END], [-2, END], [-1, 0])),
    ("Slice", lambda g, x: g.Slice(x, [-30], [50], [2], [2])),
    ("Split", lambda g, x: g.Sub(*g.Split(g.conv(x, 8, 16), axis=1, outputs=2, num_outputs=2))),
    ("Split", lambda g, x: g.Split(g.conv(x, 8, 11), [3, 8], axis=-2, outputs=2)[1]),
    ("Add", lambda g, x: g.Add(x, g.ConstantOfShape(g.Shape(x)))),
    ("ConstantOfShape", lambda g, x: g.Add(x, full_like(g, x, 2))),
    ("ConstantOfShape", lambda g, x: g.Mul(g.conv(x), g.Exp(g.Neg(full_like(g, x, 0))))),
]


@pytest.mark.parametrize(("kind", "function"), TAKEN, ids=[kind for kind, _ in TAKEN])
def test_what_lies_between_two_layers_is_taken(kind, function, device):
    g, x = start(20)
    lines = check(g.model(g.conv(function(g, g.conv(x)))), device=device)
    assert is_all_ours(lines)
    assert f" {kind}" in lines[0]


def unlike_axes(g, x):
    centered = g.Sub(x, g.mean(x, 1))
    return g.Div(centered, g.Sqrt(g.Add(g.mean(g.Pow(centered, 2.0), 2), 1e-3)))


def unlike_means(g, x):
    square = g.Pow(g.Sub(x, g.mean(x, 1)), 2.0)
    return g.Div(g.Sub(x, g.mean(x, 2)), g.Sqrt(g.Add(g.mean(square, 2), 1e-3)))


@pytest.mark.parametrize(
    "function",
    [
        unlike_axes,
        unlike_means,
        lambda g, x: dac_snake(g, x, (2, 1)),
        lambda g, x: snake(g, x, g.noise(8), lambda s: g.Mul(g.noise(8), s)),
        lambda g, x: snake(g, x, g.noise(8, 1, 1), lambda s: g.Mul(2.0, s)),
        lambda g, x: g.PRelu(x, g.noise(8)),
        lambda g, x: g.Add(g.Mul(g.normalized(x, 2), g.Tanh(g.noise(8, 1, 1))), 1.0),
        lambda g, x: g.Add(x, g.conv(g.noise(1, 8, 8))),
        lambda g, x: affine(g, g.normalized(x, 2), 8),
        lambda g, x: affine(g, g.normalized(x, 1), 8),
        lambda g, x: affine(g, g.normalized(x, 0), 8, 1),
        lambda g, x: g.Add(g.Mul(g.normalized(x, 2), g.mean(x, 1)), g.mean(x, 1)),
        lambda g, x: g.LayerNormalization(x, g.noise(8, 8), axis=1),
        lambda g, x: g.Slice(x, [-20], [-END], [2], [-1]),
        lambda g, x: g.Add(x, g.ConstantOfShape(g.Shape(x, start=1))),
        lambda g, x: g.Pow(x, np.full((1, 1, 1, 1), 2, np.float32)),
        lambda g, x: g.Mul(x, g.noise(2, 1, 1, 1)),
    ],
)
def test_look_alikes_where_all_axes_have_one_length(function):
    g, x = start(20)
    check(g.model(function(g, g.conv(x))), [{"n": 8, "t": 8}])


def test_a_norm_whose_weights_come_from_a_style(device):
    g, x = start(13)
    style = g.Unsqueeze(g.MatMul(g.input("style", "n", 4), g.weight(4, 16)), [2])
    gain, bias = g.Split(style, axis=1, outputs=2)
    y = g.Add(g.Mul(g.Add(1.0, gain), g.normalized(g.conv(x), 2)), bias)
    host, region = check(g.model(g.conv(y)), device=device)
    assert host == "ONNX Runtime: 1 MatMul"
    assert "instance norm" in region


def test_subgraphs_read_a_regions_values():
    g, x = start()
    hidden = g.conv(x)

    def branch(kind):
        result = helper.make_tensor_value_info(kind, onnx.TensorProto.FLOAT, None)
        node = helper.make_node(kind, [hidden, g.constant(g.noise(8, 1))], [kind])
        return helper.make_graph([node], kind, [], [result])

    is_long = g.Greater(g.Size(x), 200)
    y = g.If(is_long, then_branch=branch("Add"), else_branch=branch("Mul"))
    lines = check(g.model(g.conv(g.Add(y, g.Relu(hidden)))))
    assert sum(line.startswith("planish") for line in lines) == 2


def test_quantized_layers_stay_with_onnx_runtime():
    g, x = start()
    weight = g.DequantizeLinear(g.rng.integers(-99, 99, (8, 8, 3), np.int8), 0.01)
    assert is_left_whole(check(g.model(g.Conv(x, weight))))


def test_a_sequence_cannot_cross_a_cut():
    g, x = start()
    sequence = g.SequenceInsert(g.SequenceConstruct(x), g.conv(x))
    assert is_left_whole(check(g.model(g.ConcatFromSequence(sequence, axis=1))))


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs(seed):
    g, x = start([11, 13, 18, 21][seed % 4], seed)
    mask = g.input("mask", "n", 1, "t")
    values = [g.conv(x), x]
    makers = [
        lambda a, b: g.conv(a, taps=int(g.rng.choice([1, 3, 7]))),
        lambda a, b: g.conv(g.LeakyRelu(a, alpha=0.1)),
        lambda a, b: g.Add(a, b),
        lambda a, b: g.Sub(a, g.noise(8, 1)),
        lambda a, b: g.Mul(a, mask),
        lambda a, b: g.Div(a, 3.0),
        lambda a, b: g.Mul(g.Tanh(a), g.Sigmoid(b)),
        lambda a, b: g.Softsign(a),
        lambda a, b: g.Add(a, g.mean(b, 2)),
        lambda a, b: g.Identity(a),
        lambda a, b: g.Add(a, g.ConstantOfShape(g.Shape(b))),
        lambda a, b: g.Slice(g.Concat(a, b, axis=1), [4], [12], [1]),
        lambda a, b: affine(g, g.normalized(a, 1), 8, 1),
    ]
    for _ in range(16):
        a, b = map(str, g.rng.choice(values[-5:], 2))
        values.append(makers[g.rng.integers(len(makers))](a, b))
    sizes = [{"n": 1, "t": 1}, {"n": 2, "t": 8}, {"n": 1, "t": 300}][:: 1 if seed % 2 else -1]
    assert not is_left_whole(check(g.model(values[-1], values[9], values[0]), sizes))


@pytest.mark.parametrize("shape", [("n", "t"), ("n", "t", 1)])
@pytest.mark.parametrize(("has_window", "has_length"), [(1, 1), (1, 0), (0, 1)])
@pytest.mark.parametrize("n_fft", [7, 8])
def test_stft(shape, has_window, has_length, n_fft):
    g = Builder()
    window, length = g.noise(n_fft) if has_window else "", np.int64(n_fft) if has_length else ""
    y = g.STFT(g.input("x", *shape), np.int64(3), window, length, onesided=1)
    # The standard asks for rank 3, so at rank 2 only a window tells the result's type.
    assert is_all_ours(check(g.model(y))) or (len(shape) == 2 and not has_window)


def test_an_stft_of_both_sides_is_left():
    g = Builder()
    y = g.STFT(g.input("x", "n", "t", 1), np.int64(3), "", np.int64(8), onesided=0)
    assert is_left_whole(check(g.model(y)))


def test_an_stft_whose_phase_is_taken_is_left():
    g = Builder()
    y = g.STFT(g.input("x", "n", "t", 1), np.int64(3), "", np.int64(8), onesided=1)
    phase = g.Atan(g.Div(g.Gather(y, np.int64(1), axis=3), g.Gather(y, np.int64(0), axis=3)))
    assert is_left_whole(check(g.model(phase)))


@pytest.mark.parametrize(
    ("batch", "target", "is_taken"),
    [
        (1, [1, 8, -1], True),
        (1, [8, 1, -1], True),
        ("n", [0, 8, -1], True),
        ("n", [0, 0, 1, -1], True),
        ("n", [1, 8, -1], False),
        ("n", [0, -1, 8], False),
        (1, [1, 4, -1], False),
    ],
)
def test_a_reshape_is_taken_if_it_moves_nothing(batch, target, is_taken):
    g = Builder()
    y = g.Reshape(g.conv(g.input("x", batch, 8, "t")), target)
    assert is_all_ours(check(g.model(g.Tanh(y)))) == is_taken


def test_a_reshape_to_lengths_that_are_read_from_the_input():
    g, x = start(18)
    target = g.Concat(g.Shape(x, start=0, end=1), [8], [-1], axis=0)
    assert is_all_ours(check(g.model(g.conv(g.Reshape(g.conv(x), target, allowzero=1)))))
