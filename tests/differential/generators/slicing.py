"""Operators that cut a tensor at given positions."""

from ..case import Case
from ..model import F32, I32, options
from .registry import generates

STRIDES = (1, 1, 1, 2, 3, -1, -2)


@generates("SLICE", cases=10)
def slice_(g: Case, name: str) -> None:
    rank, type = g.between(1, 5), g.index_type()
    begins, sizes = g.several(rank, 0, 2), [g.pick(-1, -1, 0, 1, 1, 2, 3) for _ in range(rank)]
    shape = [b + max(n, 0) + g.size(0, 3) for b, n in zip(begins, sizes, strict=True)]
    g.op(name, [g.input(shape), g.steer(begins, type), g.steer(sizes, type)])


@generates("STRIDED_SLICE", cases=50)
def strided_slice(g: Case, name: str) -> None:
    count = g.between(1, 4)
    kinds = [g.pick("range", "range", "range", "shrinkAxis", "newAxis") for _ in range(count)]
    if g.chance(0.3):
        kinds[g.between(0, count - 1)] = "ellipsis"
    # Unlike TensorFlow, the kernel lets an ellipsis swallow an axis even when none is left for it.
    spare_needed = "ellipsis" in kinds[:-1] or set(kinds) <= {"newAxis", "ellipsis"}
    unnamed = g.shape(int(spare_needed), min(2, 5 - count))
    masks = {f"{mask}Mask": 0 for mask in ("begin", "end", "ellipsis", "newAxis", "shrinkAxis")}
    shape, entries = [], []
    for position, kind in enumerate(kinds):
        begin, end, stride = g.between(-4, 4), g.between(-6, 6), 1
        if kind == "range":
            shape.append(g.size(0, 7))
            stride = g.pick(*STRIDES)
            # Random ends alone would leave most slices empty.
            end = g.pick(end, 7 * stride, 2**31 - 1 if stride > 0 else -(2**31))
            masks["beginMask"] |= g.chance(0.4) << position
            masks["endMask"] |= g.chance(0.4) << position
        else:
            masks[f"{kind}Mask"] |= 1 << position
        if kind == "shrinkAxis":
            shape.append(max(begin, ~begin) + g.size(1, 3))
            end = begin + 1
        if kind == "ellipsis":
            shape, unnamed = shape + unnamed, []
        entries.append((begin, end, stride))
    x = g.input(shape + unnamed, g.pick(F32, I32))
    steering = [g.steer(column) for column in zip(*entries, strict=True)]
    g.op(name, [x, *steering], options("StridedSlice", **masks))


@generates("STRIDED_SLICE.offset", cases=12)
def strided_slice_by_length(g: Case, _: str) -> None:
    """The kernel takes each length on trust, so all axes are named and every slice fits."""
    rank = g.between(1, 4)
    masks = {
        mask: g.between(0, 2**rank - 1) * g.chance() for mask in ("beginMask", "shrinkAxisMask")
    }
    shape, entries = [], []
    for axis in range(rank):
        shrunk = masks["shrinkAxisMask"] >> axis & 1
        margin = g.between(0, 2)
        length, stride = (1, 1) if shrunk else (g.between(0, 4), g.pick(*STRIDES))
        shape.append(margin + length + g.size(1, 3))
        entries.append((margin, length, stride) if stride > 0 else (~margin, -length, stride))
    steering = [g.steer(column) for column in zip(*entries, strict=True)]
    g.op(
        "STRIDED_SLICE", [g.input(shape), *steering], options("StridedSlice", offset=True, **masks)
    )


@generates("SPLIT", cases=6)
def split(g: Case, name: str) -> None:
    shape, count = g.shape(1), g.between(1, 3)
    axis = g.axis(len(shape))
    shape[axis] *= count
    operands = [g.steer(g.pick(axis, [axis])), g.input(shape)]
    g.multi(name, operands, [F32] * count, options("Split", numSplits=count))


@generates("SPLIT_V", cases=8)
def split_v(g: Case, name: str) -> None:
    shape, sizes = g.shape(1), g.shape(1, 3)
    axis = g.axis(len(shape))
    shape[axis] = sum(sizes)
    if g.chance():
        sizes[g.between(0, len(sizes) - 1)] = -1
    operands = [g.input(shape), g.steer(sizes, g.index_type()), g.steer(axis)]
    g.multi(name, operands, [F32] * len(sizes), options("SplitV", numSplits=len(sizes)))


@generates("UNPACK", cases=6)
def unpack(g: Case, name: str) -> None:
    shape = g.shape(1, low=1)
    axis = g.axis(len(shape))
    count = shape[axis] = g.between(1, 3)
    g.multi(name, [g.input(shape)], [F32] * count, options("Unpack", num=count, axis=axis))


@generates("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(g: Case, name: str) -> None:
    update = g.shape(1)
    x = g.input([size + g.size(0, 3) for size in update])
    g.op(name, [x, g.input(update), g.operand([len(update)], g.index_type(), 0, 3)])
