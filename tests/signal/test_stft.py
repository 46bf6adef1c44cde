"""stft and istft, whole and streamed."""

import pickle

import numpy as np
import pytest
import scipy.signal
import signal_reference as reference
from hypothesis import given, settings
from hypothesis import strategies as st

import planish
import realistic
from planish import signal
from support import normal, relative_error, untidy_forms

PAD_MODES = ["reflect", "constant", "replicate", "circular"]

# Enough that a result one sample long does not have a tiny norm by chance.
CLIPS = 8


def examples_for(device):
    return settings(max_examples=300 if device == "cpu" else 25)


@st.composite
def framings(draw, invertible=False):
    n_fft = draw(st.sampled_from([2, 7, 20, 64, 127, 262, 400, 480]))
    win_length = draw(st.sampled_from([n_fft, n_fft, n_fft - n_fft // 3]))
    return {
        "n_fft": n_fft,
        "hop_length": draw(
            st.integers(max(1, n_fft // 16), max(1, n_fft // 3) if invertible else 2 * n_fft)
        ),
        "win_length": win_length,
        # Without centring, a window that ends in zero magnifies rounding errors there.
        "center": (center := draw(st.booleans())),
        "window": draw(
            st.sampled_from(
                ["boxcar"]
                if invertible and not center
                else ["hann", "hamming", "blackman", "bartlett"]
            )
        ),
        "normalized": draw(st.booleans()),
    }


def test_stft_with_any_options(rng, device):
    @examples_for(device)
    @given(framings(), st.sampled_from(PAD_MODES), st.sampled_from([(), (3,), (2, 2)]), st.data())
    def run(options, pad_mode, batch, data):
        shortest = 1 if options["center"] else options["n_fft"]
        samples = data.draw(st.integers(shortest, shortest + 5) | st.integers(shortest, 4000))
        x = normal(rng, (*batch, samples))
        result = signal.stft(x, pad_mode=pad_mode, device=device, **options)
        assert result.dtype == np.complex64
        assert relative_error(result, reference.stft(x, pad_mode=pad_mode, **options)) <= 1e-6

    run()


def test_istft_of_spectra_with_free_phase(rng, device):
    @examples_for(device)
    @given(
        framings(invertible=True),
        st.integers(1, 70),
        st.sampled_from([None, 1, 500]),
        st.booleans(),
    )
    def run(options, frames, length, frames_first):
        if length and options["window"] != "boxcar":
            length = min(length, options["hop_length"] * (frames - 1))
        spectrum = normal(rng, (CLIPS, options["n_fft"] // 2 + 1, frames), np.complex64)
        if frames_first:
            spectrum = spectrum.swapaxes(1, 2).copy().swapaxes(1, 2)
        result = signal.istft(planish.asarray(spectrum, device), length=length, **options)
        assert relative_error(result, reference.istft(spectrum, length=length, **options)) <= 2e-6

    run()


@pytest.mark.parametrize(
    ("n_fft", "hop", "passes"),
    [
        (20, 5, 1),
        (400, 160, 1),
        (480, 120, 1),
        (1024, 256, 1),
        (2048, 512, 2),
        (40000, 10000, None),
        (10007, 3000, None),
    ],
)
def test_there_and_back(rng, device, n_fft, hop, passes):
    x = normal(rng, (2, 9 * n_fft + 13))
    with planish.trace() as calls:
        spectrum = signal.stft(planish.asarray(x, device), n_fft, hop)
        rebuilt = signal.istft(spectrum, n_fft, hop, length=x.shape[1])
    assert relative_error(spectrum, reference.stft(x, n_fft, hop)) <= 1e-6
    assert relative_error(rebuilt, x) <= 2e-6
    if passes and device in ("sim", "cuda"):
        assert [len(call.dispatches) for call in calls] == [1, passes]


@pytest.mark.parametrize("samples", [1, 130, 700])
@pytest.mark.parametrize("n_fft", [15, 64, 4096])
def test_many_short_clips(rng, device, n_fft, samples):
    """On the CPU, frames of several clips share a vector."""
    x = normal(rng, (21, samples))
    exact = reference.stft(x, n_fft, 50)
    assert relative_error(signal.stft(x, n_fft, 50, device=device), exact) <= 1e-6
    assert relative_error(signal.spectrogram(x, n_fft, 50, device=device), abs(exact) ** 2) <= 2e-6


def test_float64_and_half_precision(rng, device):
    x = normal(rng, (2, 5000), np.float64)
    spectrum = signal.stft(x, 400)
    assert relative_error(spectrum, reference.stft(x, 400)) <= 3e-15
    assert relative_error(signal.istft(spectrum), x) <= 3e-15
    for dtype in ("float16", "bfloat16"):
        narrow = x.astype(dtype)
        assert (
            relative_error(signal.stft(narrow, 400, device=device), reference.stft(narrow, 400))
            <= 1e-6
        )


def test_without_centring_only_unweighted_samples_are_lost(rng, device):
    x = normal(rng, 64 * 10)
    rebuilt = signal.istft(signal.stft(x, 64, center=False), center=False, device=device)
    assert rebuilt[0] == 0
    assert np.abs(rebuilt - x)[1:].max() < 1e-3
    assert relative_error(rebuilt[16:-16], x[16:-16]) <= 2e-6


def test_untidy_input_and_out(rng, device):
    x = normal(rng, (2, 3, 900))
    window = rng.uniform(0.5, 1, 50)
    exact = reference.stft(x, 64, window=window)
    for form, untidy in untidy_forms(x).items():
        assert (
            relative_error(signal.stft(untidy, 64, window=window, device=device), exact) <= 1e-6
        ), form
    spectra = untidy_forms(exact.astype(np.complex64))
    for form, out in untidy_forms(np.zeros_like(x)).items():
        if form != "read-only":
            signal.stft(x, 64, window=window, out=spectra[form], device=device)
            signal.istft(spectra[form], window=window, length=900, out=out, device=device)
            assert relative_error(out, x) <= 2e-6, form


def test_one_channel_of_stereo_audio_on_the_device(rng, device):
    stereo = normal(rng, (3000, 2))
    result = signal.stft(planish.asarray(stereo, device)[::-1, 1], 400, 160)
    assert relative_error(result, reference.stft(stereo[::-1, 1], 400, 160)) <= 1e-6


def test_a_nan_reaches_only_its_own_frames(rng, device):
    x = normal(rng, (2, 2000))
    x[0, 1000] = np.nan
    spectrum = signal.stft(x, 64, window="hamming", device=device)
    assert np.argwhere(np.isnan(spectrum).any(1)).tolist() == [
        [0, frame] for frame in range(61, 65)
    ]
    rebuilt = signal.istft(spectrum, window="hamming", device=device)
    assert np.argwhere(np.isnan(rebuilt)).tolist() == [[0, sample] for sample in range(944, 1056)]


def test_the_thread_count_changes_no_bit(rng, set_threads):
    spectrum = normal(rng, (3, 257, 500), np.complex64)
    clips = normal(rng, (300, 700))
    for call in [lambda: signal.istft(spectrum, hop_length=20), lambda: signal.stft(clips, 64)]:
        set_threads(1)
        alone = call()
        set_threads(5)
        assert np.array_equal(call(), alone)


def test_an_empty_batch(device):
    spectrum = signal.stft(np.zeros((0, 100), np.float32), 20, device=device)
    assert spectrum.shape == (0, 11, 21)
    assert signal.istft(spectrum, device=device).shape == (0, 100)


def streamed(stream, whole, cuts, **flush_options):
    parts = [stream(chunk) for chunk in np.split(whole, sorted(cuts), -1)]
    return np.concatenate([*parts, stream.flush(**flush_options)], -1)


def test_streams_equal_one_call_for_any_chunking(rng, device):
    @examples_for(device)
    @given(framings(), framings(invertible=True), st.sampled_from(PAD_MODES[:3]), st.data())
    def run(forward, backward, pad_mode, data):
        x = normal(
            rng, (2, data.draw(st.integers(1 if forward["center"] else forward["n_fft"], 1500)))
        )
        stream = signal.StftStream(pad_mode=pad_mode, device=device, **forward)
        for _ in range(2):
            result = streamed(
                stream, x, data.draw(st.lists(st.integers(0, x.shape[1]), max_size=5))
            )
            assert relative_error(result, reference.stft(x, pad_mode=pad_mode, **forward)) <= 1e-6

        spectrum = normal(
            rng, (CLIPS, backward["n_fft"] // 2 + 1, data.draw(st.integers(1, 30))), np.complex64
        )
        cuts = data.draw(st.lists(st.integers(0, spectrum.shape[2]), max_size=5))
        result = streamed(signal.IstftStream(device=device, **backward), spectrum, cuts)
        assert relative_error(result, reference.istft(spectrum, **backward)) <= 2e-6

    run()


def test_streams_emit_as_soon_as_they_can(rng):
    x = normal(rng, 1000)
    forward, backward = signal.StftStream(400, 160), signal.IstftStream(400, 160)
    frames = [
        forward(x[:200]),
        forward(x[200:201]),
        forward(x[201:360]),
        forward(x[360:]),
        forward.flush(),
    ]
    assert [part.shape[1] for part in frames] == [0, 1, 1, 4, 1]
    samples = [*map(backward, frames), backward.flush(1000)]
    assert [len(part) for part in samples] == [0, 0, 120, 640, 160, 80]
    assert relative_error(np.concatenate(samples), x) <= 2e-6


@pytest.mark.parametrize(
    ("n_fft", "hop"), [(32, 16), (34, 17), (400, 160), (512, 511), (250, 23), (2048, 100)]
)
@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 1e-6), (np.float64, 1e-14)])
def test_many_overlapping_frames(rng, n_fft, hop, dtype, bound):
    x = realistic.lines(rng, 3, 101 * hop + n_fft, dtype)
    for options in [{}, {"center": False, "normalized": True, "window": "hamming"}]:
        exact = reference.stft(x, n_fft, hop, **options).reshape(3, -1)
        spectrum = signal.stft(x, n_fft, hop, **options, device="cpu").reshape(3, -1)
        assert realistic.line_errors(spectrum, exact).max() <= bound
        levels = signal.spectrogram(x.T, n_fft, hop, **options, power=1, axis=0, device="cpu")
        assert realistic.line_errors(levels.reshape(3, -1), abs(exact)).max() <= bound


def two_sided(x, n_fft, hop, pad_mode):
    padded = np.pad(x.astype(complex), [(0, 0), (n_fft // 2,) * 2], pad_mode)
    frames = np.lib.stride_tricks.sliding_window_view(padded, n_fft, 1)[:, ::hop]
    return np.fft.fft(frames * reference.full_window("hamming", n_fft, None)).swapaxes(1, 2)


@pytest.mark.parametrize(("n_fft", "hop"), [(1, 1), (2, 1), (15, 4), (64, 16), (600, 150)])
def test_complex_samples_have_all_bins_and_come_back(rng, device, n_fft, hop):
    x = realistic.lines(rng, 3, 700, np.complex64)
    options = {"n_fft": n_fft, "hop_length": hop, "window": "hamming"}
    for pad_mode, arranged, axis in [("reflect", x, 1), ("constant", x.T.copy(), 0)]:
        exact = two_sided(x, n_fft, hop, pad_mode)
        on_device = planish.asarray(arranged, device)
        spectrum = signal.stft(on_device, **options, pad_mode=pad_mode, axis=axis)
        errors = realistic.line_errors(np.asarray(spectrum).reshape(3, -1), exact.reshape(3, -1))
        assert errors.max() <= 1e-6
        rebuilt = signal.istft(spectrum, **options, length=700, return_complex=True, axis=axis)
        assert rebuilt.dtype == np.complex64
        assert realistic.line_errors(np.moveaxis(np.asarray(rebuilt), axis, 1), x).max() <= 2e-6


def there_and_back(x):
    return signal.istft(signal.stft(x, 32), return_complex=True)


def test_complex_samples_stream_compile_and_have_lengths(rng):
    x = rng.standard_normal((2, 400)) + 1j * rng.standard_normal((2, 400))
    exact = two_sided(x, 32, 8, "reflect")
    spectrum = streamed(signal.StftStream(32, window="hamming"), x, [3, 3, 90, 391])
    assert relative_error(spectrum, exact) <= 1e-14
    backward = signal.IstftStream(32, window="hamming", return_complex=True)
    assert relative_error(streamed(backward, spectrum, [1, 20]), x) <= 1e-14
    fast = planish.compile(there_and_back)
    fast(x)
    assert relative_error(pickle.loads(pickle.dumps(fast))(x), x) <= 1e-14
    ragged = signal.stft(x, 32, window="hamming", lengths=[400, 80])
    assert relative_error(ragged[1, :, :11], two_sided(x[1:, :80], 32, 8, "reflect")[0]) <= 1e-14
    assert not ragged[1, :, 11:].any()


def test_istft_leaves_a_window_on_its_device(rng, device):
    spectrum = reference.stft(rng.standard_normal(640), 64, center=False).astype(np.complex64)
    options = {"n_fft": 64, "hop_length": 16, "center": False}
    window = scipy.signal.get_window("blackman", 64).astype(np.float32)  # starts near -1e-17
    on_device = planish.asarray(spectrum, device)
    with planish.trace() as calls:
        rebuilt = np.asarray(
            signal.istft(on_device, window=planish.asarray(window, device), **options)
        )
    assert device == "cpu" or "check_window" in str(calls)
    assert rebuilt[0] == 0
    exact = reference.istft(spectrum, window=window, **options)
    assert relative_error(rebuilt[32:-32], exact[32:-32]) <= 2e-6

    gapped = planish.asarray(np.tile(np.float32([1, 0]), 32), device)
    with pytest.raises(ValueError, match="cannot be rebuilt"):
        signal.istft(spectrum, window=gapped, device="cpu", **options)
    if device != "cpu":
        assert np.isnan(signal.istft(on_device, window=gapped, **options)).all()


X = np.ones(100, np.float32)
SPECTRUM = np.ones((11, 5), np.complex64)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: signal.stft(X, 0), ValueError, "stft: n_fft must be from 1 .* got 0"),
        (lambda: signal.stft(X, 20, 0), ValueError, "hop_length must be .* got 0"),
        (lambda: signal.stft(X, 20, 5, 21), ValueError, "win_length must be from 1 to 20, got 21"),
        (lambda: signal.stft(X, 20, 5, 10, X[:9]), ValueError, "window has 9 values"),
        (lambda: signal.stft(X, 20, window="kaiser"), ValueError, "window must be .* 'kaiser'"),
        (lambda: signal.stft(X, 20, pad_mode="odd"), ValueError, "pad_mode must be .* 'odd'"),
        (lambda: signal.stft(X, 200, center=False), ValueError, "100 samples, too few"),
        (lambda: signal.stft(X[:0], 20), ValueError, "0 samples, too few"),
        (lambda: signal.stft(X[0], 20), ValueError, r"x must have an axis"),
        (lambda: signal.spectrogram(X + 1j, 20), TypeError, "x must be real"),
        (lambda: signal.istft(SPECTRUM, 11), ValueError, "pass return_complex=True"),
        (lambda: signal.istft(SPECTRUM, 30), ValueError, r"shape \(..., 16, frames\)"),
        (lambda: signal.istft(SPECTRUM, 20, 20), ValueError, "hop_length 20.* cannot be rebuilt"),
        (lambda: signal.istft(SPECTRUM, length=-1), ValueError, "length must be at least 0"),
        (lambda: signal.StftStream(20, pad_mode="circular"), ValueError, "cannot stream"),
        (lambda: signal.StftStream(20).flush(), ValueError, "no chunk"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
