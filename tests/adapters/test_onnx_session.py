"""planish.onnx.InferenceSession as a stand-in for ONNX Runtime's."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnx_graphs import Builder, assert_close, plain_session

import planish
from planish.onnx import InferenceSession

pytestmark = pytest.mark.filterwarnings("error")


def two_regions():
    g = Builder()
    hidden = g.conv(g.input("x", "n", 8, "t"), 8, 64)
    return g.model(g.conv(g.Softsign(hidden), 64, 8), hidden)


MODEL = two_regions().SerializeToString()


def feed_of(frames):
    return {"x": np.random.default_rng(frames).standard_normal((1, 8, frames), np.float32)}


def calls_in(session, feed):
    with planish.trace() as calls:
        session.run(None, feed)
    return [call for call in calls if call.operation == "compile"]


def test_it_is_imported_only_when_used():
    code = (
        "import sys, planish; assert not {'onnx', 'onnxruntime'} & set(sys.modules);"
        "planish.onnx.InferenceSession"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_it_describes_the_model_as_onnx_runtime_does():
    model = two_regions()
    model.producer_name, model.model_version, model.graph.doc_string = "maker", 3, "a graph"
    helper.set_model_props(model, {"voice": "low"})
    ours, theirs = (make(model.SerializeToString()) for make in (InferenceSession, plain_session))
    assert ours.explain().count("planish") == 2
    assert [(x.name, x.type, x.shape) for x in ours.get_inputs()] == [
        ("x", "tensor(float)", ["n", 8, "t"])
    ]
    assert [(x.name, x.type, x.shape[1]) for x in ours.get_outputs()] == [
        (x.name, x.type, x.shape[1]) for x in theirs.get_outputs()
    ]
    for field in ("producer_name", "version", "graph_name", "graph_description", "description"):
        assert getattr(ours.get_modelmeta(), field) == getattr(theirs.get_modelmeta(), field)
    assert ours.get_modelmeta().custom_metadata_map == {"voice": "low"}
    assert ours.get_providers() == ["CPUExecutionProvider"]


def test_outputs_come_in_the_order_asked_for():
    ours, theirs = InferenceSession(MODEL, device="cpu"), plain_session(MODEL)
    names = [x.name for x in ours.get_outputs()]
    for asked in (names[::-1], names[1:], []):
        assert_close(ours.run(asked, feed_of(9)), theirs.run(asked, feed_of(9)))


def test_results_outlive_later_calls_and_the_session():
    session = InferenceSession(MODEL, device="cpu")
    results = session.run(None, feed_of(50))
    session.run(None, {"x": -feed_of(50)["x"]})
    del session
    gc.collect()
    assert_close(results, plain_session(MODEL).run(None, feed_of(50)))


def test_onnx_runtime_has_its_own_copy_of_a_large_constant(monkeypatch):
    g = Builder()
    model = g.model(g.Max(g.conv(g.input("x", "n", 8, "t")), g.noise(8, 9000))).SerializeToString()
    lent = []
    wrap = onnxruntime.OrtValue.ortvalue_from_numpy
    monkeypatch.setattr(
        onnxruntime.OrtValue,
        "ortvalue_from_numpy",
        lambda array: lent.append(array.copy()) or wrap(lent[-1]),
    )
    session = InferenceSession(model, device="cpu")
    (constant,) = lent
    constant.fill(99)
    assert_close(session.run(None, feed_of(9000)), plain_session(model).run(None, feed_of(9000)))


def test_inputs_may_be_lists_views_or_ort_values():
    session, x = InferenceSession(MODEL, device="cpu"), feed_of(12)["x"]
    expected = plain_session(MODEL).run(None, {"x": x})
    for given in (x.tolist(), np.asfortranarray(x), onnxruntime.OrtValue.ortvalue_from_numpy(x)):
        assert_close(session.run(None, {"x": given}), expected)


@pytest.mark.parametrize(
    ("names", "feed"),
    [
        (None, {}),
        (None, {"x": np.zeros((1, 8, 9))}),
        (None, {"x": np.zeros((8, 9), np.float32)}),
        (None, {"x": np.zeros((1, 7, 9), np.float32)}),
        (None, {"x": np.zeros((1, 8, 0), np.float32)}),
        (None, feed_of(9) | {"y": np.zeros(1)}),
        (["absent"], feed_of(9)),
    ],
)
def test_bad_input_raises_what_onnx_runtime_raises(names, feed):
    session = InferenceSession(MODEL, device="cpu")
    with pytest.raises(Exception, match=r"INVALID_ARGUMENT|missing") as expected:
        plain_session(MODEL).run(names, feed)
    with pytest.raises(expected.type):
        session.run(names, feed)
    assert_close(session.run(None, feed_of(9)), plain_session(MODEL).run(None, feed_of(9)))


def test_a_missing_file_a_broken_one_and_an_absent_device_are_named(tmp_path):
    with pytest.raises(Exception, match="NO_SUCHFILE"):
        InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(Exception, match="INVALID_PROTOBUF"):
        InferenceSession(MODEL[:-9])
    with pytest.raises(ValueError, match="abacus"):
        InferenceSession(MODEL, device="abacus")


def test_what_a_region_refuses_goes_to_the_whole_model():
    g = Builder()
    x = g.Pad(g.input("x", "n", 8, "t"), [0, 0, 2, 0, 0, 2], mode="edge")
    model = g.model(g.Conv(x, g.weight(8, 8, 3))).SerializeToString()
    session = InferenceSession(model, device="cpu")

    def refuse(*arguments):
        raise ValueError("not this length")

    session._pipeline._parts[0].run = refuse
    with pytest.warns(RuntimeWarning, match="whole model.*not this length"):
        results = session.run(None, feed_of(9))
    assert_close(results, plain_session(model).run(None, feed_of(9)))


def test_external_data_is_found_beside_the_file(tmp_path, monkeypatch):
    (tmp_path / "voice").mkdir()
    onnx.save(
        two_regions(), tmp_path / "voice/m.onnx", save_as_external_data=True, size_threshold=0
    )
    monkeypatch.chdir(tmp_path)
    session = InferenceSession("voice/m.onnx")
    monkeypatch.chdir("voice")
    assert session.explain().count("planish") == 2
    for feed in (feed_of(9), feed_of(9000)):
        assert_close(session.run(None, feed), plain_session(MODEL).run(None, feed))


def test_a_weight_that_is_also_an_input_can_be_replaced():
    model = two_regions()
    weight = model.graph.initializer[0]
    model.graph.input.append(helper.make_tensor_value_info(weight.name, 1, weight.dims))
    source = model.SerializeToString()
    ours, theirs = InferenceSession(source, device="cpu"), plain_session(source)
    assert [x.name for x in ours.get_inputs()] == ["x"]
    for feed in (feed_of(9), feed_of(9) | {weight.name: np.ones(weight.dims, np.float32)}):
        assert_close(ours.run(None, feed), theirs.run(None, feed))


@pytest.mark.parametrize("is_external", [False, True])
def test_a_weight_that_the_options_replace_is_replaced(is_external):
    model = two_regions()
    weight = model.graph.initializer[0]
    ones = np.ones(weight.dims, np.float32)
    value = onnxruntime.OrtValue.ortvalue_from_numpy(ones)
    options = onnxruntime.SessionOptions()
    if is_external:
        onnx.external_data_helper.set_external_data(weight, "absent")
        weight.ClearField("raw_data")
        options.add_external_initializers([weight.name], [value])
    else:
        options.add_initializer(weight.name, value)
    session = InferenceSession(model.SerializeToString(), options, device="cpu")
    weight.CopyFrom(onnx.numpy_helper.from_array(ones, weight.name))
    expected = plain_session(model.SerializeToString()).run(None, feed_of(9))
    assert_close(session.run(None, feed_of(9)), expected)


def test_a_small_model_is_cut_only_for_calls_that_pay():
    session = InferenceSession(MODEL)
    assert len(calls_in(session, feed_of(9000))) == 2
    assert not calls_in(session, feed_of(9))
    assert "whole model" in session.explain(feed_of(9))
    assert "Conv1d -> (1, 64, 9000)" in session.explain(feed_of(9000))


@pytest.mark.parametrize(("frames", "is_taken"), [(10, False), (100_000, True)])
def test_a_region_of_a_fixed_length_must_pay(frames, is_taken):
    g = Builder()
    model = g.model(g.conv(g.input("x", 1, 8, frames)))
    assert InferenceSession(model.SerializeToString()).explain().startswith("planish") == is_taken


@pytest.mark.parametrize("kind", ["Ceil", "Softsign"])
def test_a_layer_whose_result_is_rounded_takes_the_direct_sum(kind):
    g = Builder()
    model = g.model(getattr(g, kind)(g.conv(g.conv(g.input("x", "n", 8, "t"), 8, 64), 64, 64, 7)))
    steps = InferenceSession(model.SerializeToString()).explain(feed_of(9000))
    assert ("by fft" in steps or "by toom_cook" in steps) == (kind != "Ceil")


def test_the_noise_of_two_parts_differs_and_follows_set_seed():
    g = Builder()
    x = g.input("x", "n", 8, "t")
    first = g.RandomNormalLike(g.conv(x))
    model = g.model(first, g.RandomNormalLike(g.conv(first))).SerializeToString()

    def noise(seed):
        onnxruntime.set_seed(seed)
        return np.reshape(InferenceSession(model, device="cpu").run(None, feed_of(500)), (2, -1))

    assert abs(np.corrcoef(noise(1))[0, 1]) < 0.1
    assert np.array_equal(noise(1), noise(1))
    assert not np.array_equal(noise(1), noise(2))


def test_layers_of_one_tap_alone_are_left():
    g = Builder()
    model = g.model(g.conv(g.Relu(g.conv(g.input("x", "n", 256, "t"), 256, 256, 1)), 256, 8, 1))
    assert "none of its convolutions" in InferenceSession(model.SerializeToString()).explain()


def test_a_model_with_nothing_for_us_simply_runs():
    g = Builder()
    model = g.model(g.Softsign(g.input("x", "n", 8, "t"))).SerializeToString()
    session = InferenceSession(model)
    assert session.explain() == "ONNX Runtime runs the whole model: it has no convolution"
    assert_close(session.run(None, feed_of(9)), plain_session(model).run(None, feed_of(9)), 0)


def test_the_other_methods_are_those_of_the_whole_model():
    session, feed = InferenceSession(MODEL, device="cpu"), feed_of(9)
    binding = session.io_binding()
    binding.bind_cpu_input("x", feed["x"])
    for output in session.get_outputs():
        binding.bind_output(output.name)
    session.run_with_iobinding(binding)
    session.set_providers(["CPUExecutionProvider"])
    assert len(calls_in(session, feed)) == 2
    assert_close(session.run(None, feed), binding.copy_outputs_to_cpu())
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}
    assert not hasattr(session, "fly")


def test_a_part_gets_threads_only_for_large_inputs():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    session = InferenceSession(MODEL, options, device="cpu")
    started = session._pipeline._parts[1]._threaded.cache_info
    for frames, sessions in ((9, 0), (9000, 1)):
        feed = feed_of(frames)
        assert_close(session.run(None, feed), plain_session(MODEL).run(None, feed))
        assert started().currsize == sessions


def test_regions_run_on_the_named_device(device):
    calls = calls_in(InferenceSession(MODEL, device=device), feed_of(9))
    assert [call.device for call in calls] == [device] * 2


def test_threads_share_a_session_and_its_thread_limit_ends_with_them():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = (before := planish.get_num_threads()) + 1
    ours, theirs = InferenceSession(MODEL, options, device="cpu"), plain_session(MODEL)
    feeds = [feed_of(frames) for frames in range(1, 2000, 50)]
    with ThreadPoolExecutor(4) as pool:
        for feed, results in zip(feeds, pool.map(lambda x: ours.run(None, x), feeds), strict=True):
            assert_close(results, theirs.run(None, feed))
    assert planish.get_num_threads() == before


def test_the_files_own_copy_of_the_weights_is_dropped():
    def models():
        gc.collect()
        return sum(type(each).__module__ == "planish.onnx._graph" for each in gc.get_objects())

    before = models()
    session = InferenceSession(MODEL, device="cpu")
    assert models() == before
    assert session.run(None, feed_of(9))
