"""Random graphs of the float operators that an optimiser fuses, moves or cancels.

All are continuous, so a rewrite that only changes rounding cannot change a result by much.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np

from ..case import Case
from ..model import F32, Options, Tensor, options
from .elementwise import ARITHMETIC, UNARY_OPTIONS
from .neural import SAME, Window
from .registry import generates

MAX_ELEMENTS = 4000


@dataclass
class Value:
    tensor: Tensor
    shape: list[int]


# Returns None if it does not apply to this value.
Step = Callable[[Case, Value], Value | None]


def activation_code(g: Case) -> int:
    return g.pick(0, 0, 0, 1, 2, 3)


def fused(g: Case, name: str) -> Options | None:
    if name not in ARITHMETIC:
        return None
    return options(name.title(), fusedActivationFunction=activation_code(g))


def activation(g: Case, x: Value) -> Value:
    name = g.pick(
        *["RELU", "RELU", "RELU6", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "TANH", "LOGISTIC"],
        *["HARD_SWISH", "LEAKY_RELU", "NEG", "ABS", "SOFTMAX"],
    )
    return Value(g.op(name, [x.tensor], UNARY_OPTIONS.get(name)), x.shape)


def with_constant(g: Case, x: Value) -> Value:
    name = g.pick("ADD", "ADD", "MUL", "MUL", "SUB", "DIV", "MAXIMUM", "MINIMUM")
    channels = x.shape[-1:]
    padded = [1] * (len(x.shape) - 1) + channels
    shape = g.pick([], [1], channels, channels, padded, [1, 1, 1, 1], g.broadcastable(x.shape))
    if g.chance(0.25):  # neutral elements and the bounds of RELU6
        constant = g.constant(np.full(shape, 1 if name == "DIV" else g.pick(0, 1, 6)), F32)
    else:
        constant = g.weights(shape, F32, 0.5 if name == "DIV" else -2, 2)
    operands = [x.tensor, constant][:: 1 if name == "DIV" else g.pick(1, 1, -1)]
    return Value(g.op(name, operands, fused(g, name)), list(np.broadcast_shapes(x.shape, shape)))


def window(g: Case, x: Value) -> Value | None:
    if len(x.shape) != 4:
        return None
    name = g.pick("CONV_2D", "CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D")
    batch, *spatial, channels = x.shape
    drawn, fields = Window.draw(g, dilated="CONV" in name), {}
    if min(drawn.output(spatial)) < 1:
        drawn.padding = SAME
    if name == "CONV_2D":
        table, filters = "Conv2D", g.between(1, 4)
        weights = [g.weights([filters, *drawn.kernel, channels]), g.weights([filters])]
    elif name == "DEPTHWISE_CONV_2D":
        table, fields = "DepthwiseConv2D", {"depthMultiplier": g.between(1, 2)}
        filters = channels * fields["depthMultiplier"]
        weights = [g.weights([1, *drawn.kernel, filters]), g.weights([filters])]
    else:
        table, filters, weights = "Pool2D", channels, []
    settings = drawn.options(table, fusedActivationFunction=activation_code(g), **fields)
    return Value(
        g.op(name, [x.tensor, *weights], settings), [batch, *drawn.output(spatial), filters]
    )


def dense(g: Case, x: Value) -> Value:
    (*batch, depth), units, keep = x.shape, g.between(1, 4), g.chance()
    if batch and g.chance(0.3):
        adjoint = g.chance()
        operands = [x.tensor, g.weights([units, depth] if adjoint else [depth, units])]
        product = g.op("BATCH_MATMUL", operands, options("BatchMatMul", adjY=adjoint))
        return Value(product, [*batch, units])
    operands = [x.tensor, g.weights([units, depth]), g.weights([units]) if g.chance() else None]
    settings = options(
        "FullyConnected", keepNumDims=keep, fusedActivationFunction=activation_code(g)
    )
    shape = [*batch, units] if keep else [prod(batch), units]
    return Value(g.op("FULLY_CONNECTED", operands, settings), shape)


def pad(g: Case, x: Value) -> Value:
    spatial_only = len(x.shape) == 4 and g.chance(0.8)
    pairs = [g.several(2, 0, 0 if spatial_only and i in (0, 3) else 1) for i in range(len(x.shape))]
    filler = [g.constant(g.pick(0, 1), F32)] if g.chance(0.2) else []
    padded = g.op("PADV2" if filler else "PAD", [x.tensor, g.constant(pairs), *filler])
    return Value(padded, [size + sum(pair) for size, pair in zip(x.shape, pairs, strict=True)])


def reshape(g: Case, x: Value) -> Value:
    shape, at = x.shape, g.between(0, len(x.shape) - 1)
    match g.pick("flatten", "merge", "same", "expand", "squeeze"):
        case "expand" if len(shape) < 4:
            expanded = g.op("EXPAND_DIMS", [x.tensor, g.constant(at)])
            return Value(expanded, [*shape[:at], 1, *shape[at:]])
        case "squeeze" if len(shape) > 1 and shape[at] == 1:
            squeezed = g.op("SQUEEZE", [x.tensor], options("Squeeze", squeezeDims=[at]))
            return Value(squeezed, shape[:at] + shape[at + 1 :])
        case "flatten":
            shape, at = [prod(shape[:-1]), shape[-1]], 0
        case "merge":
            shape = [*shape[:at], prod(shape[at : at + 2]), *shape[at + 2 :]]
    target = g.constant([*shape[:at], -1, *shape[at + 1 :]])
    return Value(g.op("RESHAPE", [x.tensor, target]), shape)


def permute(g: Case, x: Value, order: list[int]) -> Value:
    return Value(g.op("TRANSPOSE", [x.tensor, g.constant(order)]), [x.shape[i] for i in order])


def transpose(g: Case, x: Value) -> Value:
    return permute(g, x, g.permutation(len(x.shape)))


def transposed_and_back(g: Case, x: Value) -> Value:
    order = g.permutation(len(x.shape))
    inner = g.pick(activation, with_constant, pad, concatenate, cut)(g, permute(g, x, order))
    return (
        permute(g, inner, np.argsort(order).tolist()) if len(inner.shape) == len(order) else inner
    )


def concatenate(g: Case, x: Value) -> Value:
    axis, shape = g.axis(len(x.shape)), list(x.shape)
    parts = [x.tensor] + [activation(g, x).tensor for _ in range(g.between(0, 2))]
    shape[axis] *= len(parts)
    return Value(g.op("CONCATENATION", parts, options("Concatenation", axis=axis)), shape)


def cut(g: Case, x: Value) -> Value:
    rank = len(x.shape)
    begins = [min(g.pick(0, 0, 1), size - 1) for size in x.shape]
    if g.chance():
        strides = [1] * rank
        part = g.op("SLICE", [x.tensor, g.constant(begins), g.constant([-1] * rank)])
    else:
        strides = [g.pick(1, 1, 2) for _ in range(rank)]
        bounds = map(g.constant, (begins, [0] * rank, strides))
        part = g.op(
            "STRIDED_SLICE", [x.tensor, *bounds], options("StridedSlice", endMask=2**rank - 1)
        )
    axes = zip(begins, x.shape, strides, strict=True)
    return Value(part, [len(range(*axis)) for axis in axes])


def reduce(g: Case, x: Value) -> Value:
    axes = g.permutation(len(x.shape))[: g.between(1, 2)]
    keep = g.chance() or len(axes) == len(x.shape)
    name = g.pick("MEAN", "MEAN", "SUM", "REDUCE_MAX")
    reduced = g.op(name, [x.tensor, g.constant(axes)], options("Reducer", keepDims=keep))
    shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keep or i not in axes]
    return Value(reduced, shape)


def residual(g: Case, x: Value) -> Value:
    name, other = g.pick("ADD", "MUL", "SUB", "MAXIMUM"), g.pick(activation, with_constant)(g, x)
    return Value(g.op(name, [x.tensor, other.tensor], fused(g, name)), other.shape)


MOVING: list[Step] = [pad, reshape, transpose, transposed_and_back, concatenate, cut]
POINTWISE: list[Step] = [activation, with_constant, with_constant, residual]

MIXES: dict[str, list[Step]] = {
    "graph.convolution": [window, window, window, pad, *POINTWISE],
    "graph.dense": [dense, dense, dense, reshape, transpose, *POINTWISE],
    "graph.layout": [*MOVING, reshape, transpose, activation, reduce],
    "graph.mixed": [window, window, dense, reduce, *MOVING, *POINTWISE],
}


@generates(*MIXES, cases=30)
def float_graph(g: Case, name: str) -> None:
    rank = 4 if window in MIXES[name] else g.between(2, 4)
    shape = [g.size(1, 3), *g.sizes(rank - 2, 1, 9), g.between(1, 4)]
    values, wanted = [Value(g.input(shape), shape)], g.between(3, 9)
    while len(values) < wanted and prod(values[-1].shape) < MAX_ELEMENTS:
        source = g.pick(*values) if g.chance(0.15) else values[-1]
        if made := g.pick(*MIXES[name])(g, source):
            values.append(made)
    # A fusion must not swallow a value that is also an output.
    if g.chance(0.3):
        g.outputs.append(g.pick(*values[1:]).tensor)
