"""The judges themselves: each runtime computes, and reports what it leaves or refuses."""

import numpy as np
import pytest

from . import runtimes

SIGNED = """graph main(%z: f32[2,3], %a: f32[3]) {
  %y = SUB(%z, %a) %t = TANH(%z) %n = NEG(%t) return %y, %n }
signature s = main(m=%z, c=%a) -> (q=%n, p=%y)"""
FEED = [np.arange(6, dtype="f").reshape(2, 3), np.array([3, 1, 2], "f")]


@pytest.mark.parametrize("runtime", runtimes.RUNTIMES)
def test_inputs_and_outputs_are_in_the_order_of_the_subgraph(tool, runtime):
    y, n = runtimes.run(runtime, tool.compile(SIGNED).file, FEED).outputs
    np.testing.assert_array_equal(y, FEED[0] - FEED[1])
    np.testing.assert_allclose(n, -np.tanh(FEED[0]), atol=1e-5)


@pytest.mark.parametrize(("second", "left"), [("f32(1)", 0), ("%x", 1)])
def test_the_accelerator_counts_what_it_leaves(tool, second, left):
    file = tool.compile(f"graph main(%x: f32[2,3]) {{ %y = SUB(%x, {second}) return %y }}").file
    assert runtimes.run("gpu", file, FEED[:1]).cpu_operators == left


@pytest.mark.parametrize(("operator", "left"), [("RELU(%x)", 0), ("REVERSE_V2(%x, i32[1,2])", 1)])
def test_vela_counts_what_it_leaves(tool, operator, left):
    typed = "i8[1,4,4,2] {quantization={scale=[0.5], zero_point=[0]}}"
    file = tool.compile(f"graph main(%x: {typed}) {{ %y: {typed} = {operator} return %y }}").file
    assert runtimes.compile_with_vela(file).cpu_operators == left


def test_a_hang_is_a_result_and_the_next_run_works(tool):
    endless = """graph main(%x: f32[1]) {
      %y = WHILE(%x) {cond_subgraph_index=again, body_subgraph_index=step} return %y }
    graph again(%v: f32[1]) { %go = EQUAL(%v, %v) return %go }
    graph step(%v: f32[1]) { %w = NEG(%v) return %w }"""
    with pytest.raises(runtimes.Crashed, match="no end in 1 s"):
        runtimes.run("litert", tool.compile(endless).file, [np.ones(1, "f")], seconds=1)
    assert len(runtimes.run("litert", tool.compile(SIGNED).file, FEED).outputs) == 2
