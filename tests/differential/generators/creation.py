"""Operators that make a tensor from a description, or describe a tensor."""

from ..case import Case
from ..model import BOOL, F32, I32, I64, options, type_code
from .registry import generates

# With both seeds zero LiteRT would seed from the system, and no two runs would agree.
SEEDED = options("Random", seed=1, seed2=2)


@generates("SHAPE")
def shape(g: Case, name: str) -> None:
    type = g.index_type()
    g.op(name, [g.input(g.shape())], options("Shape", outType=type_code(type)), type)


@generates("RANK", cases=2)
def rank(g: Case, name: str) -> None:
    g.op(name, [g.input(g.shape())], result=I32)


@generates("FILL", cases=6)
def fill(g: Case, name: str) -> None:
    type = g.pick(F32, I32, I64, BOOL)
    g.op(name, [g.steer(g.shape(), g.index_type()), g.operand([], type)], result=type)


@generates("RANGE", cases=10)
def range_(g: Case, name: str) -> None:
    type = g.pick(I32, I64, F32)
    unit = g.pick(0.1, 0.25, 1) if type == F32 else 1
    start, step = g.between(-5, 5), g.pick(1, 2, 3, -1, -3)
    limit = start + g.size(0, 9) * step // abs(step)
    g.op(name, [g.steer(value * unit, type) for value in (start, limit, step)])


@generates("BROADCAST_ARGS", cases=6)
def broadcast_args(g: Case, name: str) -> None:
    shape, type = g.shape(1), g.index_type()
    merged = g.op(name, [g.steer(g.broadcastable(shape, 1), type) for _ in range(2)])
    g.op("FILL", [merged, g.input([])], result=F32)


@generates("RANDOM_UNIFORM RANDOM_STANDARD_NORMAL")
def random(g: Case, name: str) -> None:
    g.op(name, [g.steer(g.shape(1))], SEEDED, F32)


@generates("MULTINOMIAL")
def multinomial(g: Case, name: str) -> None:
    g.op(name, [g.input([g.size(), g.size(1)]), g.steer(g.size())], SEEDED, g.index_type())


@generates("DENSIFY", cases=2)
def densify(g: Case, name: str) -> None:
    matrix = g.random(g.sizes(2, 1), I32, 0, 2)
    matrix[0, 0] = 1
    weights = g.constant(matrix, F32)
    weights.sparse = True
    g.op(name, [weights])
