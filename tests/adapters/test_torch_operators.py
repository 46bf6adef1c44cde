"""The functions of planish.torch against their namesakes, and as operators."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.nn import functional as F
from torch_support import error, traced

import planish
import planish.torch as pt

ops = torch.ops.planish
KINDS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def leaf(*shape, dtype=torch.float64):
    return torch.randn(*shape, dtype=dtype, requires_grad=True)


def spectrum(*shape):
    return leaf(*shape, dtype=torch.complex128)


def window(n):
    return (torch.rand(n, dtype=torch.float64) + 0.5).requires_grad_()


def check(ours, theirs, *inputs):
    """Values in both precisions, and the first two derivatives."""
    exact = theirs(*inputs)
    result, calls = traced(ours, *inputs)
    assert calls
    assert result.dtype == exact.dtype
    assert error(result, exact) < 1e-12
    single = ours(*(x.to(torch.complex64 if x.is_complex() else torch.float32) for x in inputs))
    assert single.dtype.itemsize * 2 == exact.dtype.itemsize
    assert error(single, exact) < 1e-5
    assert gradcheck(ours, inputs, fast_mode=True, check_forward_ad=True)
    assert gradgradcheck(ours, inputs, fast_mode=True)


@pytest.mark.parametrize("settings", [(1, 0, 1, 1), (3, 2, 2, 2), (2, 7, 1, 2), (1, "same", 3, 1)])
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_conv1d(settings):
    inputs = leaf(2, 4, 18), leaf(6, 4 // settings[3], 4), leaf(6)
    check(lambda *a: pt.conv1d(*a, *settings), lambda *a: F.conv1d(*a, *settings), *inputs)


def test_causal_conv1d_of_one_clip():
    check(
        lambda x, w: pt.conv1d(x, w, padding="causal", padding_mode="replicate"),
        lambda x, w: F.conv1d(F.pad(x, (2, 0), "replicate"), w),
        leaf(3, 9),
        leaf(2, 3, 3),
    )


@pytest.mark.parametrize("settings", [(1, 0, 0, 1, 1), (3, 2, 2, 2, 1), (2, 1, 2, 1, 3)])
def test_conv_transpose1d(settings):
    inputs = leaf(2, 4, 9), leaf(4, 6 // settings[3], 4), leaf(6)
    ours, theirs = pt.conv_transpose1d, F.conv_transpose1d
    check(lambda *a: ours(*a, *settings), lambda *a: theirs(*a, *settings), *inputs)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("suffix", "args"),
    [
        ("", ()),
        ("", (7, 1, "ortho")),
        ("", (2, 0, "forward")),
        ("2", ()),
        ("n", ((3, 8), (2, 0), "forward")),
        ("n", ((-1, 5),)),
    ],
)
def test_transforms(kind, suffix, args):
    ours, theirs = getattr(pt.fft, kind + suffix), getattr(torch.fft, kind + suffix)
    check(lambda x: ours(x, *args), lambda x: theirs(x, *args), leaf(3, 4, 6))
    if kind not in ("rfft", "ihfft"):
        check(lambda x: ours(x.conj(), *args), lambda x: theirs(x.conj(), *args), spectrum(3, 4, 5))


@pytest.mark.parametrize(
    ("n_fft", "taps", "options"),
    [
        (16, 16, {}),
        (15, 10, {"normalized": True}),
        (16, 16, {"center": False}),
    ],
)
def test_stft_and_its_inverse(n_fft, taps, options):
    check(
        lambda x, w: pt.stft(x, n_fft, 4, taps, w, **options),
        lambda x, w: torch.stft(x, n_fft, 4, taps, w, **options, return_complex=True),
        leaf(2, 50),
        window(taps),
    )
    for length in (None, 30):
        check(
            lambda z, w, n=length: pt.istft(z, n_fft, 4, taps, w, **options, length=n),
            lambda z, w, n=length: torch.istft(z, n_fft, 4, taps, w, **options, length=n),
            spectrum(2, n_fft // 2 + 1, 10),
            window(taps),
        )


def test_stft_of_both_sides():
    w = window(16).detach()
    for x, options in ((leaf(2, 50), {"onesided": False}), (spectrum(2, 50), {})):
        check(
            lambda x, o=options: pt.stft(x, 16, 4, 16, w, **o),
            lambda x, o=options: torch.stft(x, 16, 4, 16, w, **o, return_complex=True),
            x,
        )
    for options in ({}, {"return_complex": True}):
        check(
            lambda z, o=options: pt.istft(z, 16, 4, 16, w, **o),
            lambda z, o=options: torch.istft(z, 16, 4, 16, w, **o),
            spectrum(2, 16, 10),
        )
    assert torch.equal(pt.stft(w, 8, return_complex=False), torch.view_as_real(pt.stft(w, 8)))


@pytest.mark.parametrize(("n_fft", "center"), [(32, True), (31, True), (32, False)])
def test_mels_of_clips_of_two_lengths_with_own_filters(n_fft, center):
    def ours(x, filters):
        options = {"filters": filters, "log": "db", "top_db": 6, "lengths": [96, 50]}
        return pt.mel_spectrogram(x, 8000, n_fft, 8, center=center, **options)

    def theirs(x, filters):
        hann = torch.hann_window(n_fft, dtype=torch.float64)
        clips = []
        for clip in (x[0], x[1, :50]):
            powers = torch.stft(clip, n_fft, 8, None, hann, center, return_complex=True).abs() ** 2
            levels = 10 * (filters @ powers).log10()
            clips.append(levels.clamp(min=levels.max() - 6).T)
        return torch.nn.utils.rnn.pad_sequence(clips, batch_first=True).mT

    check(ours, theirs, leaf(2, 96), torch.rand(3, n_fft // 2 + 1).double().requires_grad_())


@pytest.mark.parametrize("power", [1.0, 2.0])
def test_mel_spectrogram(power):
    filters = torch.from_numpy(planish.signal.mel_filters(8000, 64, 6, dtype="float64"))
    hann = torch.hann_window(64, dtype=torch.float64)

    def theirs(x):
        powers = torch.stft(x, 64, window=hann, return_complex=True).abs() ** power
        return 10 * (filters @ powers).clamp(min=1e-10).log10()

    def ours(x):
        return pt.mel_spectrogram(x, 8000, 64, n_mels=6, power=power, log="db")

    check(ours, theirs, leaf(2, 200))


@pytest.mark.parametrize("quality", ["high", "fast"])
@pytest.mark.parametrize("rates", [(48_000, 16_000), (44_100, 16_000), (8000, 22_050), (3, 3)])
def test_resample(rates, quality):
    """The matrix is made of what planish.signal answers to impulses, which its own tests check."""
    answers = planish.signal.resample(torch.eye(500).double().numpy(), *rates, quality=quality)
    matrix = torch.from_numpy(answers)
    check(lambda x: pt.resample(x, *rates, quality=quality), lambda x: x @ matrix, leaf(2, 500))
    x, grad = leaf(500), torch.randn(matrix.shape[1], dtype=torch.float64)
    pt.resample(x, *rates, quality=quality).backward(grad)
    assert error(x.grad, matrix @ grad) < 1e-12


@pytest.mark.parametrize("rates", [(44_100, 44_101), (16_000, 16_000 / 2 ** (1 / 12))])
def test_resample_between_rates_with_no_short_period(rates):
    answers = planish.signal.resample(torch.eye(300).double().numpy(), *rates)
    x, grad = leaf(300), torch.randn(answers.shape[1], dtype=torch.float64)
    y = pt.resample(x, *rates)
    y.backward(grad)
    assert error(y, x @ torch.from_numpy(answers)) < 1e-6
    assert error(x.grad, torch.from_numpy(answers) @ grad) < 1e-6


def test_silence_has_a_finite_gradient():
    x = torch.zeros(400, requires_grad=True)
    pt.mel_spectrogram(x, 8000, 64, n_mels=6, power=1.0, log=True).sum().backward()
    assert x.grad.isfinite().all()


MELS = 8000.0, 4, 0.0, None, False, "slaney", 2.0
SAMPLES = {
    "conv1d": lambda: (leaf(2, 4, 18), leaf(6, 2, 3), leaf(6), 2, 1, 1, 2),
    "conv_transpose1d": lambda: (leaf(2, 4, 9), leaf(4, 3, 4), None, 2, 1, 1, 1, 1),
    "fftn": lambda: (spectrum(3, 8), [0], True, "ortho"),
    "rfftn": lambda: (leaf(3, 8), [0, 1], 8, "backward"),
    "irfftn": lambda: (spectrum(3, 5), [1], 9, "backward"),
    "stft": lambda: (leaf(2, 50), window(16), 4, True, "reflect"),
    "istft": lambda: (spectrum(2, 9, 10), window(16), 4, True, 36, False),
    "mel_spectrogram": lambda: (leaf(2, 99), window(32), 8, True, "reflect", *MELS),
    "resample": lambda: (leaf(2, 99), 3.0, 2.0, "fast"),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_opcheck(name):
    torch.library.opcheck(getattr(ops, name).default, SAMPLES[name]())


def test_the_functions_compile_as_one_graph():
    def function(x, weight):
        y = pt.istft(pt.stft(pt.conv1d(x, weight, padding="same"), 16), 16)
        y = pt.resample(y, 44_100, 48_000)
        return pt.fft.irfft(pt.fft.rfft(y)), pt.mel_spectrogram(y, 8000, 32, n_mels=4, log=True)

    inputs = leaf(1, 2, 64), leaf(3, 2, 3)
    results = torch.compile(function, backend="aot_eager", fullgraph=True)(*inputs)
    for result, eager in zip(results, function(*inputs), strict=True):
        assert error(result, eager) < 1e-12


def test_a_call_with_no_gradient_gives_the_same_and_shows_in_a_profile():
    z = spectrum(3, 8)
    with torch.no_grad():
        for x in (z, z.conj(), z.conj().imag):
            assert error(pt.fft.fft(x), torch.fft.fft(x)) < 1e-12
        with torch.profiler.profile() as profile:
            pt.fft.fft(z)
    assert "planish::fftn" in [event.name for event in profile.events()]


def test_other_tensors_go_to_torch():
    x, weight = torch.randn(1, 2, 32), torch.randn(3, 2, 3)
    with torch.autocast("cpu"):
        assert pt.conv1d(x, weight).dtype == torch.bfloat16
    assert pt.conv1d(x.bfloat16(), weight.bfloat16()).dtype == torch.bfloat16
    assert pt.conv1d(x[:0], weight).shape == (0, 3, 30)
    assert pt.stft(x.to("meta"), 16).shape == (1, 2, 9, 9)
    assert pt.resample(x.to("meta"), 3, 2).shape == (1, 2, 22)
    assert pt.resample(x[..., :0], 3, 2).shape == (1, 2, 0)
    assert error(torch.vmap(pt.fft.rfft)(x), torch.fft.rfft(x.double())) < 1e-5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: pt.fft.rfft(x + 0j), "must be real"),
        (lambda x: pt.fft.fft(x, 0), "at least 1"),
        (lambda x: pt.fft.fft(x, dim=3), "out of range"),
        (lambda x: pt.fft.fftn(x, dim=(0, -2)), "distinct"),
        (lambda x: pt.stft(x, 16, window=torch.ones(8)), "window must have shape"),
        (lambda x: pt.stft(x + 0j, 16, onesided=True), "one-sided"),
        (lambda x: pt.stft(x, 16, lengths=[32, 33]), "from 1 to 32"),
        (lambda x: pt.mel_spectrogram(x, 8000, 16, top_db=80), "needs log"),
        (lambda x: pt.resample(x, 0, 1), "must be positive"),
        (lambda x: pt.resample(x, 2, 1, quality="best"), "quality must be"),
        (lambda x: pt.conv1d(x, torch.ones(1, 2, 3), None, 2, "same"), "stride of 1"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        call(torch.ones(2, 32))


@pytest.fixture
def cuda():
    if not torch.cuda.is_available():
        pytest.skip("torch has no cuda device")


def chain(x, weight, n_fft, hop):
    filtered = pt.conv1d(x * 2, weight)
    return pt.istft(pt.stft(filtered, n_fft, hop), n_fft, hop, length=filtered.shape[-1]) + 1


def exact_chain(x, weight):
    return F.conv1d(x.double() * 2, weight.double()) + 1


def operands():
    return torch.randn(2, 8, 8194, device="cuda"), torch.randn(8, 8, 3, device="cuda")


@pytest.mark.usefixtures("cuda")
def test_on_cuda_work_follows_its_own_stream_and_nothing_waits():
    (x, weight), ours, other = operands(), torch.cuda.Stream(), torch.cuda.default_stream()
    exact = 2 - exact_chain(x, weight)
    torch.cuda.synchronize()
    with torch.cuda.stream(ours):
        chain(x.neg_(), weight, 512, 128), x.neg_(), torch.cuda._sleep(1)  # loads the kernels
    torch.cuda.synchronize()
    torch.cuda._sleep(2 * 10**9)
    with torch.cuda.stream(ours):
        torch.cuda._sleep(10**8)
        y, calls = traced(chain, x.neg_(), weight, 512, 128)
        assert not ours.query()
    ours.synchronize()
    assert not other.query()
    assert {"conv1d", "stft", "istft"} <= set(calls)
    assert error(y, exact) < 1e-5


@pytest.mark.usefixtures("cuda")
@pytest.mark.parametrize(("n_fft", "hop"), [(384, 96), (320, 200)])
def test_on_cuda_a_graph_captures_a_first_call_and_outlives_the_caches(n_fft, hop):
    (x, weight), graph = operands(), torch.cuda.CUDAGraph()
    planish.clear_cache()
    with torch.cuda.graph(graph):
        y, calls = traced(chain, x, weight, n_fft, hop)
        slower = pt.resample(x, 3, 2)
    assert {"conv1d", "stft"} <= set(calls)
    assert error(pt.resample(x, 3, 2).cpu(), pt.resample(x.cpu().double(), 3, 2)) < 1e-5
    for _ in range(2):
        planish.clear_cache()
        chain(x, weight, 256, 64)
        x.normal_()
        graph.replay()
        assert error(y[..., :8000], exact_chain(x, weight)[..., :8000]) < 1e-5
        assert error(slower.cpu(), pt.resample(x.cpu().double(), 3, 2)) < 1e-5


@pytest.mark.usefixtures("cuda")
def test_on_cuda_operators_pass_opcheck_and_have_torchs_gradients():
    x, weight = (each.requires_grad_() for each in operands())
    torch.library.opcheck(ops.conv1d.default, (x, weight, None, 1, 1, 1, 1))
    torch.library.opcheck(ops.rfftn.default, (x, [2], 8194, "backward"))
    ours = torch.autograd.grad(pt.fft.rfft(pt.conv1d(x, weight)).abs().sum(), x)
    exact = torch.autograd.grad(
        torch.fft.rfft(F.conv1d(x.double(), weight.double())).abs().sum(), x
    )
    assert error(ours[0], exact[0]) < 1e-4
