"""circle_shaper.compare on each runtime, with faults that the runtimes really have."""

import numpy as np
import pytest

from circle_shaper import compare

from . import runtimes

CHAIN = """graph main(%x: f32[2,4], %unread: f32[1]) {
  %a = TANH(%x)
  %b = MUL(%a, f32(2))
  %c = ADD(%b, %x)
  return %c
}"""
# The accelerator gives ones for a SOFTMAX of a vector.
WRONG_ON_GPU = """model tflite
graph first(%u: f32[2]) { %v = TANH(%u) return %v }
graph main(%x: f32[2,4]) {
  %a = TANH(%x)
  %side = EXP(%a)
  %flat = RESHAPE(%a, i32[8])
  %shares = SOFTMAX(%flat) {beta=1}
  %back = RESHAPE(%shares, i32[2,4])
  %y = ADD(%back, %side)
  return %y
}
signature one = first(u=%u) -> (v=%v)
signature two = main(x=%x) -> (y=%y)"""
# onert reuses the memory of an output once its last reader has run.
WRONG_ON_ONERT = """graph main(%x: f32[2,3]) {
  %y = NEG(%x)
  %b = TANH(%y)
  %c = ABS(%b)
  %s = EXP(%c)
  %t = NEG(%s)
  return %y, %t
}"""
ALL = pytest.mark.parametrize("on", ["xnnpack", "gpu", "micro", "onert"])


@pytest.fixture(autouse=True)
def software_gpu(monkeypatch):
    for name, value in runtimes.SOFTWARE_GPU.items():
        monkeypatch.setenv(name, value)


@ALL
def test_a_runtime_agrees_with_the_kernels(tool, on):
    result = compare(tool.compile(CHAIN).file, on=on)
    assert result, result


@ALL
def test_two_models_differ_from_their_first_other_operator(tool, on):
    files = (tool.compile(text).file for text in (CHAIN, CHAIN.replace("f32(2)", "f32(3)")))
    first = compare(*files, on=on).first_difference
    assert (first.name, first.operator) == ("b", "MUL #1")


@pytest.mark.parametrize("flags", [[], ["--strip"]], ids=["named", "stripped"])
def test_the_operator_that_the_accelerator_gets_wrong_is_named(tool, flags):
    result = compare(tool.compile(WRONG_ON_GPU, *flags).file, on="gpu")
    assert [output.ok for output in result.outputs] == [True, False]
    assert result.first_difference.operator == "SOFTMAX #3"


def test_a_circle_file_goes_to_onert_as_it_is(tool):
    result = compare(tool.compile(WRONG_ON_ONERT, format="circle").file, on="onert")
    assert result.first_difference.name == "y"
    assert str(result).endswith("onert differs from LiteRT's own kernels")


def test_what_the_accelerator_leaves_is_noted(tool):
    result = compare(tool.compile(CHAIN.replace("ADD(%b, %x)", "SUB(%b, %b)")).file, on="gpu")
    assert result.notes == ["the GPU accelerator leaves 1 of the 3 operators to the CPU"]


def test_a_port_is_compared_with_the_original_on_the_kernels(tool):
    original = tool.compile("graph main(%x: f32[2,4]) { %y = GELU(%x) return %y }").file
    result = compare(original, tool.compile(original, "--target", "micro").file, on="micro")
    assert result, result
    assert "TFLite Micro cannot run the first model" in result.notes[0]


@ALL
def test_dynamic_inputs(tool, on):
    result = compare(tool.compile(CHAIN.replace("f32[2,4]", "f32[n,4]")).file, on=on)
    assert result, result
    assert result.outputs[0].shapes[1] == ((1, 4) if on in ("gpu", "micro") else (2, 4))


@ALL
def test_samples_and_times(tool, on):
    x = np.random.default_rng(0).standard_normal((3, 2, 4))
    samples = {"x": x, "unread": np.zeros((3, 1))}
    result = compare(tool.compile(CHAIN).file, on=on, samples=samples, decibels=80, time=True)
    assert result, result
    assert all(0 < seconds < 1 for seconds in result.times[0].seconds)


@pytest.mark.parametrize("on", ["xnnpack", "onert"])
def test_samples_of_several_shapes(tool, on):
    random = np.random.default_rng(0)
    samples = [{"x": random.standard_normal((n, 4)), "unread": [0.0]} for n in (2, 2, 5, 1)]
    result = compare(
        tool.compile(CHAIN.replace("f32[2,4]", "f32[n,4]")).file, on=on, samples=samples
    )
    assert result, result
