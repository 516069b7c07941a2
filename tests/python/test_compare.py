"""circle_shaper.compare, on models that agree and on models with a planted fault."""

import math
import re
import subprocess
import sys

import numpy as np
import pytest
from samples import CLASSIFIER, EXAMPLES, QUANTIZED, UNET, tflite

from bundles import DECODER, VISION, task
from circle_shaper import Error, ModelError, UsageError, compare, load

INSTANCE_NORM = b"""model circle graph main(%x: f32[1,4,4,2]) {
  %y = INSTANCE_NORM(%x, f32[2,3], f32[5,5]) {epsilon=0.001}
  return %y
}"""
CHAIN = b"""graph main(%x: f32[2,4]) {
  %a = TANH(%x)
  %b = MUL(%a, f32(2))
  %c = ADD(%b, f32(1))
  return %a, %c
}"""
WRONG = CHAIN.replace(b"f32(2)", b"f32(2.5)")


def test_a_rewrite_agrees():
    model = load(CLASSIFIER)
    model.optimize()
    result = compare(CLASSIFIER, model)
    assert result, result
    assert ([o.name for o in result.outputs], result.first_difference) == (["scores"], None)


def test_the_largest_error_and_the_first_tensor():
    x = np.linspace(-1, 2, 8).reshape(2, 4)
    result = compare(CHAIN, WRONG, inputs={"x": x})
    assert not result
    assert result.outputs[0].error == 0
    assert result.outputs[1].error == pytest.approx(0.5 * math.tanh(2), abs=1e-5)
    first = result.first_difference
    assert (first.name, first.operator) == ("b", "MUL #1")
    assert compare(CHAIN, WRONG, atol=0.5)


def test_without_inner_names_the_output_is_first():
    model = load(WRONG)
    model.strip()
    model.rename({"x": "input", "c": "result"})
    assert compare(CHAIN, model).first_difference.name == "c"


def test_the_seed_decides():
    errors = [compare(CHAIN, WRONG, seed=seed).outputs[1].error for seed in (1, 1, 2)]
    assert (errors[0] == errors[1], errors[1] == errors[2]) == (True, False)


def test_dynamic_inputs_get_shapes_that_run():
    assert compare(UNET, UNET).outputs[0].shapes[0] == (2, 8, 8, 6)
    fixed = load(UNET)
    fixed.set_input_shapes([[1, 12, 20, 3]])
    assert compare(UNET, fixed).outputs[0].shapes[0] == (1, 12, 20, 6)
    given = compare(UNET, UNET, shapes={"image": [3, 4, 4, 3]})
    assert given.outputs[0].shapes[0] == (3, 4, 4, 6)
    with pytest.raises(UsageError):
        compare(UNET, fixed, shapes={"image": [3, 4, 4, 3]})
    with pytest.raises(UsageError):
        compare(UNET, UNET, shapes={"picture": [1]})
    with pytest.raises(ModelError):
        compare(UNET, UNET, shapes={"image": [1, 5, 5, 3]})


def test_ids_cover_their_table_and_stay_in_it():
    text = "graph main(%ids: i32[1,64]) {{ %flat = RESHAPE(%ids, i32[64]) %y = GATHER(f32[5]{{0,1,2,3,{}}}, %flat) return %y }}"  # noqa: E501
    result = compare(text.format(4).encode(), text.format(7).encode())
    assert result.outputs[0].error == 3
    assert compare(EXAMPLES / "decoder.txt", EXAMPLES / "decoder.txt")


def test_quantised_and_float_edges_get_the_same_numbers():
    model = load(QUANTIZED)
    model.set_input_type("float32")
    model.set_output_type("uint8")
    [output] = compare(QUANTIZED, model).outputs
    assert (output.error, output.magnitude > 1) == (0, True)


def test_large_integers_must_be_equal():
    text = "graph main(%x: i64[2]) {{ %y = ADD(%x, i64({})) return %y }}"
    result = compare(text.format(2**60).encode(), text.format(2**60 + 1).encode())
    assert (result.ok, result.outputs[0].error) == (False, 1)


def test_nan_proves_nothing():
    root = b"graph main(%x: f32[8]) { %n = NEG(%x) %y = SQRT(%n) return %y }"
    assert compare(root, root)
    assert compare(root, root.replace(b"NEG", b"ABS")).outputs[0].error == math.inf
    assert not compare(root, root, inputs={"x": np.ones(8)})


def test_decibels_are_pooled_over_the_samples():
    x = np.random.default_rng(0).standard_normal((6, 2, 4)) * np.arange(6)[:, None, None]
    result = compare(CHAIN, WRONG, samples={"x": x})
    wanted = 10 * math.log10(np.sum((2 * np.tanh(x) + 1) ** 2) / np.sum((0.5 * np.tanh(x)) ** 2))
    assert [output.decibels for output in result.outputs] == pytest.approx([math.inf, wanted])
    assert f"'c': {wanted:.1f} decibels" in str(result)
    assert (result.ok, result.first_difference.name) == (False, "b")
    # Some samples alone have fewer.
    enough = compare(CHAIN, WRONG, samples=iter(x), decibels=wanted - 0.01)
    assert (enough.ok, enough.first_difference) == (True, None)
    short = compare(CHAIN, WRONG, samples=x, decibels=wanted + 0.01)
    assert (short.ok, short.first_difference.name) == (False, "b")


def test_decibels_of_infinities_booleans_and_integers():
    text = b"""graph main(%x: f32[2]) {
      %log = LOG(%x)
      %less = LESS(%log, f32(0))
      %whole: i32[2] = CAST(%x)
      return %log, %less, %whole }"""
    same = compare(text, text, samples=[[0.0, 2.0]])
    assert [output.decibels for output in same.outputs] == [math.inf, None, math.inf]
    other = compare(text, text.replace(b"LOG", b"ABS"), samples=[[0.0, 2.0]])
    assert other.outputs[0].decibels == -math.inf
    shifted = b"graph main(%x: i32[1]) { %y = ADD(%x, i32(1000)) return %y }"
    assert not compare(shifted, shifted.replace(b"1000", b"1001"), decibels=20)


def test_samples_of_a_quantised_input_are_real_numbers_or_its_own():
    model = load(QUANTIZED)
    model.set_input_type("uint8")
    for x in (np.full((1, 1, 4), 3.0), np.full((1, 1, 4), 7, np.int8)):
        [output] = compare(QUANTIZED, model, samples=x).outputs
        assert (output.error, output.magnitude) == (0, 3)


def test_state_lasts_through_samples_only():
    text = b"""graph main(%x: f32[1,1,1]) {
      %h: f32[1,1] {is_variable=true}
      %y = UNIDIRECTIONAL_SEQUENCE_RNN(%x, f32[1,1]{1}, f32[1,1]{1}, f32[1]{0}, %h)
        {fused_activation_function=RELU}
      return %y }"""
    forgetful = text.replace(b"f32[1,1]{1}, f32[1]", b"f32[1,1]{0}, f32[1]")
    assert compare(text, forgetful, samples=np.ones((4, 1, 1, 1))).outputs[0].error == 3
    assert compare(text, forgetful, inputs={"x": np.ones((1, 1, 1))})


def test_samples_pick_their_signatures():
    text = b"""graph f(%a: f32[2]) { %x = TANH(%a) return %x }
        graph g(%b: f32[2]) { %y = NEG(%b) return %y }
        signature one = f(a=%a) -> (x=%x)
        signature two = g(b=%b) -> (y=%y)"""
    result = compare(text, text, samples={"b": np.ones((1, 2))})
    assert (result.ok, [output.entry for output in result.outputs]) == (True, ["two"])
    assert result.notes[0].startswith("'one' is left out")
    with pytest.raises(UsageError, match="give no others"):
        compare(text, text, samples={"b": np.ones((1, 2))}, inputs={"a": np.ones(2)})


def test_the_slower_model_shows():
    text = "graph main(%x: f32[64,256]) {{ %h = FULLY_CONNECTED(%x, f32[{0},256]{{noise}}, _) %y = FULLY_CONNECTED(%h, f32[8,{0}]{{0}}, _) return %y }}"  # noqa: E501
    result = compare(text.format(2048).encode(), text.format(16).encode(), time=True)
    [timing] = result.times
    assert (result.ok, timing.speedup > 5, "XNNPACK" in result.notes[0]) == (True, True, True)


def test_weights_that_xnnpack_unpacks_are_no_difference():
    text = b"""graph main(%x: f32[1,2]) {
      %w = DEQUANTIZE(f16[2,2]{x"003c004000420044"})
      %h = FULLY_CONNECTED(%x, %w, _)
      %y = NEG(%h)
      return %y }"""
    plain = re.sub(rb"DEQUANTIZE.*", b"ABS(f32[2,2]{1,2,3,4})", text).replace(b"NEG", b"EXP")
    assert compare(text, plain, on="xnnpack").first_difference.name == "y"


def test_a_lost_output_is_no_agreement():
    assert not compare(CHAIN, CHAIN.replace(b"%a, %c", b"%c"))


def test_every_signature_runs():
    text = b"""graph f(%a: f32[2]) { %x = TANH(%a) return %x }
        graph g(%b: f32[2]) { %t = EXP(%b) %y = NEG(%t) return %y }
        signature one = f(a=%a) -> (x=%x)
        signature two = g(b=%b) -> (y=%y)"""
    wrong = text.replace(b"EXP", b"ABS")
    first = compare(text, wrong).first_difference
    assert (first.entry, first.name) == ("two", "t")
    assert compare(text, wrong, signature="one")
    with pytest.raises(UsageError):
        compare(text, wrong, signature="three")


def test_circle_operators_are_lowered():
    result = compare(INSTANCE_NORM, INSTANCE_NORM)
    assert result, result
    assert len(result.outputs) == 1


def test_bundles():
    def bundle(decoder):
        return task({"text": tflite(decoder.encode()), "vision": tflite(VISION.encode())})

    result = compare(bundle(DECODER), load(bundle(DECODER.replace("RELU", "ABS"))))
    wrong = [(o.entry, o.name) for o in result.outputs if not o.ok]
    assert (wrong, len(result.outputs)) == ([("text/decode", "z")], 3)


def test_a_custom_operator_of_xnnpack_is_lowered():
    text = b"""graph main(%x: f32[1,2,2,3]) {
      %y = CUSTOM "Convolution2DTransposeBias"(%x, f32[2,2,2,3]{noise}, f32[2]{noise})
        with {custom_options=x"010000000200000002000000"}
      return %y }"""
    result = compare(tflite(text), on="xnnpack")
    assert result, result
    assert "mediapipe_transpose_conv" in result.notes[1]
    assert compare(tflite(text), text)


def test_a_crash_of_the_runtime_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "tflite_micro.py").write_text("import os\ndef __getattr__(name): os.abort()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(ModelError, match="TFLite Micro cannot run the model.*crashed: Aborted"):
        compare(CHAIN, on="micro")


def test_a_missing_runtime_names_its_package(tmp_path, monkeypatch):
    (tmp_path / "onert.py").write_text("raise ImportError('not here')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(Error, match="not here.*\n.*pip install onert"):
        compare(CHAIN, on="onert")


def test_without_a_driver_the_cpu_does_not_pass_for_the_gpu(tmp_path, monkeypatch):
    for variable in ("VK_ICD_FILENAMES", "VK_DRIVER_FILES"):
        monkeypatch.setenv(variable, str(tmp_path / "none.json"))
    with pytest.raises(Error, match="Vulkan driver"):
        compare(CHAIN, on="gpu")


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        ("a.tflite", 0, "the models agree"),
        ("b.circle", 3, "from MUL #1, is 'b'"),
        ("b.circle --inputs zeros.npz", 0, "largest error 0"),
        ("b.circle --samples samples.npz", 3, "'c': 15.6 decibels, largest error"),
        ("b.circle --samples samples.npz --decibels 15", 0, "15.6 decibels, at least 15"),
        ("b.circle --samples samples.npz --decibels 16", 3, "15.6 decibels, under 16"),
        ("b.circle --samples zeros.npz", 2, "even one sample needs the axis in front"),
        ("a.tflite --time", 0, "time per run: "),
        ("missing", 1, "error: missing"),
        ("a.tflite --shape x=3,4", 2, "no shape of input 'x'"),
        ("--on xnnpack", 0, "XNNPACK agrees with LiteRT's own kernels"),
        ("--on xnnpack b.circle", 3, "from MUL #1, is 'b'"),
        ("", 2, "a second model, or a runtime"),
        ("--on npu", 2, "xnnpack"),
    ],
)
def test_exit_statuses(tmp_path, arguments, status, text):
    load(CHAIN).save(tmp_path / "a.tflite")
    load(WRONG).save(tmp_path / "b.circle")
    np.savez(tmp_path / "zeros.npz", x=np.zeros((2, 4)))
    np.savez(tmp_path / "samples.npz", x=np.full((3, 2, 4), 20.0))
    command = [sys.executable, "-m", "circle_shaper", "compare", "a.tflite", *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == status
    assert text in done.stdout + done.stderr
