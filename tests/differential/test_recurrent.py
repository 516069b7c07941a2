"""Recurrent layers of every kind: lowered for a target, and with their state exposed."""

from collections.abc import Sequence

import numpy as np
import pytest

from . import flatbuffer, runtimes
from .case import Case
from .generators import GENERATORS
from .model import F32, Tensor
from .trial import file_of
from .values import ROUNDING, Example, Tolerance, assert_same

SEQUENCES = [name for name in GENERATORS if "DIRECTIONAL_SEQUENCE" in name]
SINGLE_STEPS = ["LSTM", "RNN", "SVDF"]
CALLS = 4
NONE, RELU, RELU6, TANH = 0, 1, 3, 4
# A dynamic-range kernel rounds each activation to 8 bits, and its replacement does so otherwise.
DYNAMIC_RANGE = Tolerance(0.04)


class Layer(Case):
    """Has steps enough for a loop, and may have matrices of INT8."""

    def __init__(self, seed: str, is_hybrid: bool) -> None:
        super().__init__(seed)
        self.is_hybrid = is_hybrid

    def size(self, low: int = 0, high: int = 5) -> int:
        return self.pick(2, 3, 7)

    def weights(self, shape: Sequence[int], type=F32, low=-1, high=1) -> Tensor:
        if not self.is_hybrid or len(shape) < 2:
            return super().weights(shape, type, low / 2, high / 2)
        return self.quantized(super().weights(shape))

    def quantized(self, weights: Tensor) -> Tensor:
        weights.type, weights.encoding = "INT8", (1 / 256, 0)
        weights.data = (weights.data * 127).astype(np.int8)
        return weights


def add_second_input(g: Layer) -> None:
    """With weights it feeds both directions, and without them only the backward one."""
    node, x = g.nodes[0], g.inputs[0]
    weights = [1, 5] if "RNN" in node.name else [1, 2, 3, 4, 18, 19, 20, 21]
    first = len(node.operands) - len(weights)
    node.operands[first - 1] = g.input(x.shape).index
    if g.chance() or g.is_hybrid or ("RNN" in node.name and not node.options.fields["timeMajor"]):
        for slot, like in enumerate((node.operands[each] for each in weights), first):
            node.operands[slot] = like if like < 0 else g.weights(g.tensors[like].shape).index


def layer(name: str, seed: str, is_hybrid: bool) -> Layer:
    """None of those that LiteRT gets wrong, which are refused."""
    g = Layer(seed, is_hybrid)
    GENERATORS[name].recipe(g, name)
    node = g.nodes[0]
    settings = node.options.fields
    settings["fusedActivationFunction"] = g.pick(
        TANH, RELU, RELU6, TANH if "LSTM" in name else NONE
    )
    settings["asymmetricQuantizeInputs"] = is_hybrid and g.chance()
    if "LSTM" in name:
        settings |= {"cellClip": g.pick(0, 0.3), "projClip": g.pick(0, 0.2)}
        peepholes = [9, 10, 11, 26, 27, 28] if name.startswith("BI") else [9, 10, 11]
        for index in map(node.operands.__getitem__, peepholes):
            if is_hybrid and index >= 0:
                g.quantized(g.tensors[index])
    if name.startswith("BI") and g.chance():
        add_second_input(g)
    g.finish()
    repeats_itself = name == "BIDIRECTIONAL_SEQUENCE_RNN" and is_hybrid and settings["timeMajor"]
    if g.unstable_values or repeats_itself:
        return layer(name, f"{seed}+", is_hybrid)
    return g


def tolerance_of(g: Layer) -> Tolerance:
    return DYNAMIC_RANGE if g.is_hybrid else ROUNDING


@pytest.mark.parametrize("number", range(3))
@pytest.mark.parametrize("is_hybrid", [False, True])
@pytest.mark.parametrize("target", ["micro", "onert"])
@pytest.mark.parametrize("name", SEQUENCES)
def test_a_lowered_sequence_starts_each_call_from_zero(tool, seed, name, target, is_hybrid, number):
    g = layer(name, seed, is_hybrid)
    original = Example.of(file_of(g), g.feed)
    after = tool.compile(original.file, "--target", target)
    original.edited(after.file).assert_right(target, tolerance_of(g))

    if "recurrent_steps" in after.lowerings:
        assert "from a zero state" in after.stdout
        again = runtimes.run(target, after.file, g.feed, earlier=[g.feed])
        assert_same(again.outputs, original.wanted, tolerance_of(g))


def assert_state_is_carried(before: bytes, after: bytes, runtime, feeds, tolerance) -> None:
    """Each call gets the states that the one before has returned."""
    states = [np.zeros(shape, dtype) for dtype, shape in flatbuffer.inputs(after)[len(feeds[0]) :]]
    assert states
    for call, feed in enumerate(feeds):
        wanted = runtimes.run("litert", before, feed, earlier=feeds[:call]).outputs
        outputs = runtimes.run(runtime, after, [*feed, *states]).outputs
        assert_same(outputs[: len(wanted)], wanted, tolerance)
        states = outputs[len(wanted) :]


@pytest.mark.parametrize("is_hybrid", [False, True])
@pytest.mark.parametrize("target", ["litert", "micro", "onert"])
@pytest.mark.parametrize("name", SEQUENCES + SINGLE_STEPS)
def test_exposed_state_carries_over(tool, seed, name, target, is_hybrid):
    g = layer(name, seed, is_hybrid)
    before = file_of(g)
    after = tool.compile(before, "--expose_state", "--target", target)
    feeds = [[np.roll(x, call) * (-1) ** call for x in g.feed] for call in range(CALLS)]
    assert_state_is_carried(before, after.file, target, feeds, tolerance_of(g))


@pytest.mark.parametrize("target", ["micro", "onert"])
@pytest.mark.parametrize("name", SINGLE_STEPS)
def test_a_single_step_keeps_its_state_or_is_refused(tool, seed, name, target):
    g = layer(name, seed, is_hybrid=False)
    before = file_of(g)
    after = tool.attempt(before, "--target", target)
    if after.refused:
        assert "--expose_state" in after.stderr
        return
    wanted = runtimes.run("litert", before, g.feed, earlier=[g.feed]).outputs
    assert_same(runtimes.run(target, after.file, g.feed, earlier=[g.feed]).outputs, wanted)


STREAMING = """
graph main(%x: f32[1,2]) {
  CALL_ONCE() {init_subgraph_index=1}
  %window = VAR_HANDLE() {shared_name="window"}
  %gain = VAR_HANDLE() {shared_name="gain"}
  %old: f32[1,4] = READ_VARIABLE(%window)
  %all = CONCATENATION(%old, %x) {axis=1}
  %new = SLICE(%all, i32[2]{0,2}, i32[2]{1,4})
  ASSIGN_VARIABLE(%window, %new)
  %again: f32[1,4] = READ_VARIABLE(%window)
  %factor: f32[1,4] = READ_VARIABLE(%gain)
  %scaled = MUL(%again, %factor)
  %y = ADD(%scaled, %old)
  return %y
}
graph setup() {
  %window = VAR_HANDLE() {shared_name="window"}
  %gain = VAR_HANDLE() {shared_name="gain"}
  ASSIGN_VARIABLE(%window, f32[1,4]{0,0,0,0})
  ASSIGN_VARIABLE(%gain, f32[1,4]{1,2,3,4})
  return
}
"""


@pytest.mark.parametrize("target", ["litert", "micro", "onert"])
def test_exposed_variables_carry_over(tool, target):
    after = tool.compile(STREAMING, "--expose_state", "--target", target)
    feeds = [[np.float32([[call, 10 - call]])] for call in range(CALLS)]
    assert_state_is_carried(tool.compile(STREAMING).file, after.file, target, feeds, ROUNDING)
