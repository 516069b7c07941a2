"""Operators that rearrange, repeat or pad elements."""

from math import prod

from ..case import Case
from ..model import F32, I32, I64, options
from .registry import generates


@generates("RESHAPE", cases=20)
def reshape(g: Case, name: str) -> None:
    shape = g.shape()
    x, rank = g.input(shape), g.between(1 if shape else 0, 4)
    homes = g.several(len(shape), 0, rank - 1)
    target = [prod(n for n, h in zip(shape, homes, strict=True) if h == i) for i in range(rank)]
    wildcard = g.between(0, rank)
    if wildcard < rank and 0 not in target[:wildcard] + target[wildcard + 1 :]:
        target[wildcard] = -1
    option = options("Reshape", newShape=target)
    match g.pick("operand", "operand", "option", "both", "ignored operand"):
        case "operand":
            g.op(name, [x, g.steer(target)])
        case "option":
            g.op(name, [x], option)
        case "both":
            g.op(name, [x, g.constant(target)], option)
        case _:
            g.op(name, [x, g.constant(target, I64)], option)


@generates("SQUEEZE", cases=8)
def squeeze(g: Case, name: str) -> None:
    rank = g.between(1, 4)
    axes = [g.axis(rank) for _ in range(g.between(0, 2))]
    x = g.input([1 if {i, i - rank} & set(axes) else g.size(0, 3) for i in range(rank)])
    if not axes:
        g.decides_rank(x, *range(rank))
    g.op(name, [x], options("Squeeze", squeezeDims=axes))


@generates("EXPAND_DIMS", cases=6)
def expand_dims(g: Case, name: str) -> None:
    shape = g.shape()
    axis = g.axis(len(shape) + 1)
    g.op(name, [g.input(shape), g.steer(g.pick(axis, [axis]), g.index_type())])


@generates("TRANSPOSE", cases=6)
def transpose(g: Case, name: str) -> None:
    shape = g.shape(1, 5)
    order = [axis - len(shape) * g.chance(0.2) for axis in g.permutation(len(shape))]
    g.op(name, [g.input(shape, g.pick(F32, I64)), g.steer(order)])


@generates("CONCATENATION", cases=8)
def concatenation(g: Case, name: str) -> None:
    shape, type, parts = g.shape(1), g.pick(F32, I32, "INT8"), []
    axis = g.axis(len(shape))
    for _ in range(g.between(1, 4)):
        shape[axis] = g.size()
        parts.append(g.pick(g.input, g.input, g.operand)(shape, type))
    g.op(name, parts, options("Concatenation", axis=axis))


@generates("PACK", cases=6)
def pack(g: Case, name: str) -> None:
    shape, count, type = g.shape(0, 3), g.between(1, 3), g.pick(F32, I64)
    parts = [g.input(shape, type) for _ in range(count)]
    g.op(name, parts, options("Pack", valuesCount=count, axis=g.axis(len(shape) + 1)))


@generates("TILE", cases=6)
def tile(g: Case, name: str) -> None:
    shape = g.shape(1)
    g.op(name, [g.input(shape), g.steer(g.sizes(len(shape), 0, 3), g.index_type())])


@generates("BROADCAST_TO", cases=6)
def broadcast_to(g: Case, name: str) -> None:
    shape = g.shape(1, 5)
    g.op(name, [g.input(g.broadcastable(shape)), g.steer(shape, g.index_type())])


@generates("PAD PADV2", cases=6)
def pad(g: Case, name: str) -> None:
    shape = g.shape(1, 5)
    operands = [g.input(shape), g.steer([g.several(2, 0, 2) for _ in shape], g.index_type())]
    g.op(name, operands + ([g.operand([])] if name == "PADV2" else []))


@generates("MIRROR_PAD", cases=6)
def mirror_pad(g: Case, name: str) -> None:
    paddings = [g.several(2, 0, 2) for _ in range(g.between(1, 4))]
    symmetric = g.between(0, 1)
    x = g.input([max(pair) + g.size(1) - symmetric for pair in paddings])
    g.op(name, [x, g.steer(paddings, g.index_type())], options("MirrorPad", mode=symmetric))


@generates("DILATE")
def dilate(g: Case, name: str) -> None:
    shape = g.shape(1, low=1)  # the kernel crashes on an empty input
    g.op(name, [g.input(shape), g.steer(g.several(len(shape), 1, 3)), g.operand([])])


@generates("REVERSE_V2")
def reverse(g: Case, name: str) -> None:
    shape = g.shape(1)
    g.op(name, [g.input(shape), g.operand([1], I32, -len(shape), len(shape))])


@generates("REVERSE_SEQUENCE")
def reverse_sequence(g: Case, name: str) -> None:
    shape = g.shape(2, low=1)
    batch, time = g.permutation(len(shape))[:2]
    lengths = g.input([shape[batch]], g.index_type(), 0, shape[time] + 1)
    g.op(name, [g.input(shape), lengths], options("ReverseSequence", seqDim=time, batchDim=batch))


@generates("SPACE_TO_DEPTH DEPTH_TO_SPACE")
def depth_and_space(g: Case, name: str) -> None:
    block, (n, h, w, c) = g.between(1, 3), g.sizes(4)
    shape = [n, h * block, w * block, c] if name == "SPACE_TO_DEPTH" else [n, h, w, c * block**2]
    g.op(name, [g.input(shape)], options(name.title().replace("_", ""), blockSize=block))


@generates("SPACE_TO_BATCH_ND", cases=6)
def space_to_batch(g: Case, name: str) -> None:
    blocks = g.several(g.between(1, 2), 1, 3)
    paddings = [g.several(2, 0, 2) for _ in blocks]
    spatial = [b * g.size(1) + -sum(pair) % b for b, pair in zip(blocks, paddings, strict=True)]
    g.op(name, [g.input([g.size(), *spatial, g.size()]), g.steer(blocks), g.steer(paddings)])


@generates("BATCH_TO_SPACE_ND", cases=6)
def batch_to_space(g: Case, name: str) -> None:
    blocks = g.several(g.between(1, 2), 1, 3)
    crops = [g.several(2, 0, 2) for _ in blocks]
    spatial = [g.size() - -sum(pair) // b for b, pair in zip(blocks, crops, strict=True)]
    x = g.input([g.size(0, 3) * prod(blocks), *spatial, g.size()])
    g.op(name, [x, g.steer(blocks), g.steer(crops)])


@generates("MATRIX_DIAG")
def matrix_diag(g: Case, name: str) -> None:
    g.op(name, [g.input(g.shape(1, 3))])


@generates("MATRIX_SET_DIAG")
def matrix_set_diag(g: Case, name: str) -> None:
    shape = g.shape(2)
    g.op(name, [g.input(shape), g.input([*shape[:-2], min(shape[-2:])])])
