"""Random static graphs of rank 1 to 4, rich in the forms that delegates misread or leave out.

Rewrites turn one such form into another, and move the borders of a delegate's partitions.
"""

from math import prod

import numpy as np

from ..case import Case
from ..model import F32, options
from . import float_graphs as steps
from .float_graphs import MAX_ELEMENTS, Value
from .neural import SAME, VALID, Window
from .registry import Generator


def reshaped(g: Case, x: Value, shape: list[int]) -> Value:
    return Value(g.op("RESHAPE", [x.tensor, g.constant(shape)]), shape)


def with_table(g: Case, x: Value) -> Value:
    """A constant of several elements, at any rank that broadcasts."""
    shape = g.pick(x.shape, g.broadcastable(x.shape), [1] * (4 - len(x.shape)) + x.shape)
    name = g.pick("ADD", "SUB", "MUL", "MAXIMUM", "SQUARED_DIFFERENCE")
    operands = [x.tensor, g.weights(shape, F32, -2, 2)][:: g.pick(1, -1)]
    result = g.op(name, operands, steps.fused(g, name))
    return Value(result, list(np.broadcast_shapes(x.shape, shape)))


def softmax(g: Case, x: Value) -> Value:
    return Value(g.op("SOFTMAX", [x.tensor], options("Softmax", beta=1.0)), x.shape)


def at_another_rank(g: Case, x: Value) -> Value | None:
    """One step between two RESHAPEs, which an optimiser would like to cancel."""
    sizes = [size for size in x.shape if size != 1] or [1]
    rank = g.between(len(sizes), 4)
    while len(sizes) < rank:
        sizes.insert(g.pick(0, 0, g.between(0, len(sizes))), 1)
    step = g.pick(softmax, with_table, steps.with_constant, steps.activation, steps.pad)
    inner = step(g, reshaped(g, x, sizes))
    same_size = prod(inner.shape) == prod(x.shape)
    return reshaped(g, inner, x.shape if same_size else [prod(inner.shape[:-1]), inner.shape[-1]])


def padded_window(g: Case, x: Value) -> Value | None:
    return steps.window(g, steps.pad(g, x)) if len(x.shape) == 4 else None


def border(g: Case, x: Value) -> Value:
    """A padding written as a CONCATENATION."""
    axis, shape = g.between(0, len(x.shape) - 1), list(x.shape)
    edge = g.constant(np.full([*shape[:axis], 1, *shape[axis + 1 :]], g.pick(0, 0, 1)), F32)
    shape[axis] += 1
    parts = [x.tensor, edge][:: g.pick(1, -1)]
    return Value(g.op("CONCATENATION", parts, options("Concatenation", axis=axis)), shape)


def mirror(g: Case, x: Value) -> Value:
    pairs = [g.several(2, 0, min(size - 1, 1)) for size in x.shape]
    padded = g.op(
        "MIRROR_PAD", [x.tensor, g.constant(pairs)], options("MirrorPad", mode=g.pick(0, 1))
    )
    return Value(padded, [size + sum(pair) for size, pair in zip(x.shape, pairs, strict=True)])


def along_an_axis(g: Case, x: Value) -> Value:
    axis, shape = g.axis(len(x.shape)), list(x.shape)
    match g.pick("CUMSUM", "REVERSE_V2", "GATHER"):
        case "CUMSUM":
            settings = options("Cumsum", exclusive=g.chance(0.3), reverse=g.chance(0.3))
            return Value(g.op("CUMSUM", [x.tensor, g.constant(axis)], settings), shape)
        case "REVERSE_V2":
            return Value(g.op("REVERSE_V2", [x.tensor, g.constant([axis % len(shape)])]), shape)
    rows = g.pick(list(range(shape[axis])), g.several(g.between(1, 3), 0, shape[axis] - 1))
    shape[axis] = len(rows)
    return Value(g.op("GATHER", [x.tensor, g.constant(rows)], options("Gather", axis=axis)), shape)


def curve(g: Case, x: Value) -> Value:
    bounded = g.op("TANH", [x.tensor])
    match g.pick("power", "slope", "root"):
        case "power":
            result = g.op("POW", [g.constant(2, F32), bounded])
        case "slope":
            settings = options("LeakyRelu", alpha=g.pick(0.25, 1.5, -0.5))
            result = g.op("LEAKY_RELU", [bounded], settings)
        case _:
            root = g.op("SQRT", [g.op("EXP", [bounded])])
            result = g.op("DIV", [x.tensor, root], options("Div"))
    return Value(result, x.shape)


def twice(g: Case, x: Value) -> Value:
    """Merging the two gives an operator equal operands, or an output a reader."""
    name, join = g.pick("TANH", "ABS"), g.pick("ADD", "SUB", "MUL", "MAXIMUM")
    first, second = g.op(name, [x.tensor]), g.op(name, [x.tensor])
    operands = [g.pick(first, x.tensor), second]
    return Value(g.op(join, operands, steps.fused(g, join)), x.shape)


def upsample(g: Case, x: Value) -> Value | None:
    if len(x.shape) != 4:
        return None
    batch, *spatial, channels = x.shape
    padding, filters = g.pick(SAME, VALID), g.between(1, 4)
    sizes = [2 * size - g.pick(0, 1) if padding == SAME else 2 * size + 1 for size in spatial]
    shape = [batch, *sizes, filters]
    operands = [g.constant(shape), g.weights([filters, 3, 3, channels]), x.tensor]
    settings = Window(padding, [3, 3], [2, 2], [1, 1]).options("TransposeConv")
    return Value(g.op("TRANSPOSE_CONV", operands, settings, F32), shape)


STEPS = [
    *[steps.window, steps.dense, steps.reduce, *steps.MOVING, *steps.POINTWISE],
    *[with_table, with_table, softmax, at_another_rank, at_another_rank, at_another_rank],
    *[padded_window, border, mirror, along_an_axis, curve, twice, upsample],
]


def static_graph(g: Case, _: str) -> None:
    shape = [g.size(1, 3), *g.sizes(g.pick(0, 1, 2, 2, 3, 3), 1, 6)]
    values, wanted = [Value(g.input(shape), shape)], g.between(3, 6)
    while len(values) < wanted and prod(values[-1].shape) < MAX_ELEMENTS:
        source = g.pick(*values) if g.chance(0.15) else values[-1]
        if made := g.pick(*STEPS)(g, source):
            values.append(made)
    if g.chance(0.2):
        g.outputs.append(g.pick(*values[1:]).tensor)


STATIC_GRAPH = Generator("graph.static", static_graph, cases=0)
