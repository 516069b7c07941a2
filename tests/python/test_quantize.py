"""Model.quantize: what balancing and samples gain, and that other edits still work afterwards."""

import copy
import json

import numpy as np
import pytest

from circle_shaper import ModelError, UsageError, compare, load
from language_models import Network, export

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(0)
LOUDNESS = np.where(np.arange(64) % 20 == 3, 100.0, 1.0)


def constant(values) -> str:
    values = np.asarray(values, np.float32)
    return f'f32{list(values.shape)}{{x"{values.tobytes().hex()}"}}'


def dense(weights, rows="4") -> bytes:
    return f"""model tflite graph main(%x: f32[{rows},64]) {{
      %y = FULLY_CONNECTED(%x, {constant(weights)}, _) return %y }}""".encode()


def decibels(a, b, samples=None) -> float:
    return min(each.decibels for each in compare(a, b, on="xnnpack", samples=samples).outputs)


def quantized(model, mode):
    made = copy.copy(model)
    made.quantize(mode, target="litert" if mode == "static-int16" else None)
    return made


def test_loud_inputs_with_quiet_weights_need_no_samples():
    model = load(dense(RANDOM.standard_normal((128, 64)) / LOUDNESS))
    samples = RANDOM.standard_normal((8, 4, 64)) * LOUDNESS
    assert decibels(model, quantized(model, "int8"), samples) > 30  # about 12 unbalanced


@pytest.mark.parametrize("mode", ["int8", "int4"])
def test_samples_show_a_mean_that_the_weights_do_not(mode):
    weights = RANDOM.standard_normal((128, 64))
    mean = 30 * RANDOM.standard_normal(64)
    weights -= np.outer(weights @ mean, mean) / (mean @ mean)
    model = load(dense(weights))
    samples = mean + RANDOM.standard_normal((32, 4, 64))
    blind = decibels(model, quantized(model, mode), samples[16:])
    model.calibrate(samples[:16])
    informed = quantized(load(model.to_bytes()), mode)
    assert decibels(model, informed, samples[16:]) > blind + 15
    assert "circle_shaper_calibration" not in informed.to_text()


def test_rare_values_are_clipped_in_8_bits_only():
    model = load(b"""model tflite graph main(%x: f32[1,65536]) {
      %y = MEAN(%x, i32[1]) {keep_dims=true} return %y }""")
    samples = RANDOM.laplace(size=(4, 1, 65536)).astype(np.float32)
    model.calibrate(samples)

    def width(mode, steps):
        return quantized(model, mode).operators()[0].outputs[0].scales[0] * steps

    assert 0.5 < width("static-int8", 255) / np.ptp(samples) < 0.9
    assert width("static-int16", 32767) == pytest.approx(2 * np.abs(samples).max())


def test_ranges_are_stored_as_record_minmax_does():
    model = load(dense(np.ones((2, 64))))
    model.calibrate(np.linspace(-1, 3, 512).reshape(2, 4, 64))
    assert "{quantization={min=[-1], max=[3]}}" in load(model.to_bytes("circle")).to_text()


@pytest.mark.parametrize("mode", ["int8", "int4", "float16", "static-int8", "static-int16"])
def test_other_edits_keep_the_values(mode):
    model = load(dense(RANDOM.standard_normal((32, 64)) * np.sqrt(LOUDNESS)))
    samples = RANDOM.standard_normal((8, 4, 64))
    model.calibrate(samples)
    made = quantized(model, mode)
    edited = load(made.to_bytes("text"))
    edited.rebatch(8)
    edited.optimize(2)
    edited.strip()
    edited.rebatch(4)
    assert decibels(made, edited, samples) > 60
    assert len(edited.to_bytes()) <= len(made.to_bytes()) < len(model.to_bytes()) * 0.6


def test_the_report_has_each_layer():
    model = load(dense(RANDOM.uniform(-1, 1, (128, 64))))
    assert model.quantize("int8") == ["int8: constants 32.0 KiB -> 9.5 KiB; 1 layer in INT8"]
    (layer,) = json.loads(model.report("json"))["quantization"]
    assert (layer["type"], layer["bytes_before"], layer["bytes"]) == ("INT8", 32768, 9728)
    assert layer["decibels"] == pytest.approx(20 * np.log10(254), abs=0.5)


def test_a_refusal_changes_nothing():
    broken = np.ones((64, 64))
    broken[-1, -1] = np.nan
    model = load(
        f"""model tflite graph main(%x: f32[1,64]) {{
      %a = FULLY_CONNECTED(%x, f32[64,64]{{noise}}, _)
      %broken = {constant(broken)}
      %y = FULLY_CONNECTED(%a, %broken, _) return %y }}""".encode()
    )
    before = model.to_bytes()
    with pytest.raises(ModelError, match="not finite") as caught:
        model.quantize("int8")
    assert caught.value.tensor == "broken"
    with pytest.raises(UsageError, match="no mode"):
        model.quantize("int3")
    assert model.to_bytes() == before
    assert "1 layer in INT8, 1 in FLOAT32" in model.quantize("int8", skip="broken")[0]


def test_a_bundle_keeps_its_weights_shared_through_new_prefill_lengths(tool):
    model = load(export(tool, "model", Network()))
    before = model.report("json")
    (line, *_) = model.quantize("int8")
    assert "in INT8" in line
    after = json.loads(model.report("json"))["weight_bytes"]
    assert after < json.loads(before)["weight_bytes"] / 2
    model.set_prefill([4, 8, 16])
    assert json.loads(model.report("json"))["weight_bytes"] < after * 1.2
