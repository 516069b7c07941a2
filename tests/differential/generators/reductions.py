"""Reductions over axes, segments and windows."""

from ..case import Case
from ..model import BOOL, F32, I32, I64, options, type_code
from .registry import generates


@generates("MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL", cases=6)
def reduce(g: Case, name: str) -> None:
    shape = g.shape(1)
    x = g.input(shape, BOOL if name in ("REDUCE_ANY", "REDUCE_ALL") else g.pick(F32, I32, I64))
    axes = [g.axis(len(shape)) for _ in range(g.pick(0, 1, 1, 1, 2, 2, 3))]
    operand = g.steer(axes[0] if len(axes) == 1 and g.chance() else axes)
    g.op(name, [x, operand], options("Reducer", keepDims=g.chance()))


@generates("ARG_MAX ARG_MIN")
def arg_extreme(g: Case, name: str) -> None:
    shape, type = g.shape(1), g.index_type()
    axis = g.axis(len(shape))
    shape[axis] = g.size(1)
    operands = [g.input(shape), g.steer(g.pick(axis, [axis]), g.index_type())]
    g.op(name, operands, options(name.title().replace("_", ""), outputType=type_code(type)), type)


@generates("CUMSUM")
def cumsum(g: Case, name: str) -> None:
    shape = g.shape(1)
    operands = [g.input(shape), g.operand([], I32, -len(shape), len(shape))]
    g.op(name, operands, options("Cumsum", exclusive=g.chance(), reverse=g.chance()))


@generates("SEGMENT_SUM", cases=6)
def segment_sum(g: Case, name: str) -> None:
    shape, ids = g.shape(1, 3, low=1), [0]
    while len(ids) < shape[0]:
        ids.append(ids[-1] + g.size(1, 2) - 1)
    g.op(name, [g.input(shape), g.steer(ids)])


@generates("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM")
def unsorted_segment(g: Case, name: str) -> None:
    shape, count = g.shape(1, low=1), g.size(2)
    ids = g.operand(shape[: g.between(1, len(shape))], I32, -1, 2)
    g.op(name, [g.input(shape), ids, g.steer(g.pick(count, [count]))])


@generates("REDUCE_WINDOW", cases=6)
def reduce_window(g: Case, name: str) -> None:
    rank = g.between(1, 3)
    # Window sizes, strides and dilations.
    steering = [g.constant(g.several(rank, 1, high), I64) for high in (3, 3, 2)]
    operands = [g.input(g.sizes(rank, 1, 9)), g.operand([]), *steering]
    g.op(name, operands, options("ReduceWindow", reduceFunction=g.between(1, 4)))
