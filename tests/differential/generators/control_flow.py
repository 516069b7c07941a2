"""WHILE, IF, CASE and COMPOSITE around small transformations of a matrix."""

from collections.abc import Callable

from flatbuffers import flexbuffers

from ..case import Case
from ..model import BOOL, F32, I32, Graph, Tensor, options, type_code
from .registry import generates

Transform = Callable[[Graph, Tensor], Tensor]

JOINED = "control flow joins different shapes"


def flatten(b: Graph, x: Tensor) -> Tensor:
    return b.op("RESHAPE", [x, b.constant([-1])])


def drop_row(b: Graph, x: Tensor) -> Tensor:
    bounds = [b.constant(values) for values in ([1, 0], [0, 0], [1, 1])]
    return b.op("STRIDED_SLICE", [x, *bounds], options("StridedSlice", endMask=3))


# Each takes any matrix to a matrix, so that even a branch that is not taken is valid.
KEEPING: list[Transform] = [
    lambda b, x: b.op("TANH", [x]),
    lambda b, x: b.op("MUL", [x, b.constant(0.5, F32)], options("Mul")),
    lambda b, x: b.op("RESHAPE", [b.op("NEG", [x]), shape_of(b, x)]),
]
CHANGING: list[Transform] = [
    lambda b, x: b.op("CONCATENATION", [x, x], options("Concatenation", axis=0)),
    lambda b, x: b.op("PAD", [x, b.constant([[0, 0], [0, 1]])]),
    lambda b, x: b.op("TRANSPOSE", [x, b.constant([1, 0])]),
    lambda b, x: b.op("SUM", [x, b.constant([1])], options("Reducer", keepDims=True)),
    drop_row,
]


def shape_of(b: Graph, x: Tensor) -> Tensor:
    return b.op("SHAPE", [x], options("Shape", outType=type_code(I32)), I32)


def rows(b: Graph, x: Tensor) -> Tensor:
    return b.op("GATHER", [shape_of(b, x), b.constant(0)], options("Gather"))


def less(b: Graph, left: Tensor, right: Tensor) -> Tensor:
    return b.op("LESS", [left, right], result=BOOL)


def matrix(g: Case) -> Tensor:
    return g.input(g.sizes(2, 1))


def branch(b: Graph, transform: Transform) -> int:
    return b.subgraph([F32], lambda inner, x: [transform(inner, x)])


def choose(b: Graph, condition: Tensor, x: Tensor, then: Transform, other: Transform) -> Tensor:
    settings = options("If", thenSubgraphIndex=branch(b, then), elseSubgraphIndex=branch(b, other))
    return b.op("IF", [condition, x], settings, F32)


def loop(
    b: Graph,
    state: list[Tensor],
    condition: Callable[..., Tensor],
    body: Callable[..., list[Tensor]],
) -> list[Tensor]:
    types = [tensor.type for tensor in state]
    test = b.subgraph(types, lambda inner, *slots: [condition(inner, *slots)])
    settings = options("While", condSubgraphIndex=test, bodySubgraphIndex=b.subgraph(types, body))
    return b.multi("WHILE", state, types, settings)


def repeat(
    b: Graph, trips: Tensor, state: list[Tensor], body: Callable[..., list[Tensor]]
) -> list[Tensor]:
    """A counted loop; the results are the counter, the trip count and the state."""

    def step(inner: Graph, counter: Tensor, limit: Tensor, *slots: Tensor) -> list[Tensor]:
        following = inner.op("ADD", [counter, inner.constant(1)], options("Add"))
        return [following, limit, *body(inner, *slots)]

    slots = [b.constant(0), trips, *state]
    return loop(b, slots, lambda inner, counter, limit, *_: less(inner, counter, limit), step)


def trip_count(g: Case, x: Tensor) -> Tensor:
    match g.pick("constant", "input", "shape"):
        case "constant":
            return g.constant(g.between(0, 3))
        case "input":
            return g.fed(g.size(1, 4) - 1)
        case _:
            return g.op("SUB", [rows(g, x), g.constant(2)], options("Sub"))


def loop_step(g: Case, depth: int) -> Transform:
    """A loop body, which may hold loops and branches of its own."""
    match g.pick("keep", "change", *["loop", "if"] * (depth > 0)):
        case "keep":
            return g.pick(*KEEPING)
        case "change":
            g.data_dependent = JOINED
            return g.pick(*CHANGING)
        case "loop":
            trips, step = g.between(0, 2), loop_step(g, depth - 1)
            return lambda b, x: repeat(b, b.constant(trips), [x], lambda c, y: [step(c, y)])[2]
        case _:
            then, other = loop_step(g, depth - 1), loop_step(g, depth - 1)
            return lambda b, x: choose(b, less(b, rows(b, x), b.constant(3)), x, then, other)


@generates("control.while", cases=30)
def counted_loop(g: Case, _: str) -> None:
    x, first, second = matrix(g), loop_step(g, 2), loop_step(g, 0)
    y, swap = x if g.chance() else matrix(g), g.chance(0.2)
    if swap and y is not x:
        g.data_dependent = JOINED

    def body(b: Graph, p: Tensor, q: Tensor) -> list[Tensor]:
        return [first(b, p), second(b, q)][:: -1 if swap else 1]

    results = repeat(g, trip_count(g, x), [x, g.op("NEG", [y])], body)
    g.pick(*KEEPING, *CHANGING)(g, results[2])


@generates("control.while_counter", cases=8)
def counter_as_size(g: Case, _: str) -> None:
    g.data_dependent = "a size is counted by a loop"
    x = matrix(g)
    counter = repeat(g, trip_count(g, x), [x], lambda b, y: [b.op("TANH", [y])])[0]
    g.op("RANGE", [g.constant(0), counter, g.constant(1)])


@generates("control.while_on_shape", cases=8)
def loop_until_size(g: Case, _: str) -> None:
    g.data_dependent = JOINED
    bound, grows = g.between(1, 6), g.chance()
    step = CHANGING[0] if grows else drop_row

    def unfinished(b: Graph, x: Tensor) -> Tensor:
        return b.op("LESS" if grows else "GREATER", [rows(b, x), b.constant(bound)], result=BOOL)

    loop(g, [matrix(g)], unfinished, lambda b, x: [step(b, x)])


def branches(g: Case, count: int) -> tuple[list[Transform], bool]:
    """Also tells whether their results may differ in shape."""
    pool = g.pick(KEEPING, [g.pick(*CHANGING)], KEEPING + CHANGING, [*CHANGING, flatten])
    chosen = [g.pick(*pool) for _ in range(count)]
    return chosen, len(set(chosen)) > 1 and not set(chosen) <= set(KEEPING)


@generates("control.if", cases=24)
def conditional(g: Case, _: str) -> None:
    x, (transforms, differ) = matrix(g), branches(g, 2)
    match g.pick("constant", "shape", "data"):
        case "constant":
            condition = g.constant(g.pick(g.chance(), [g.chance()]), BOOL)
        case "shape":
            condition = less(g, rows(g, x), g.constant(3))
            g.no_formula = JOINED if differ else None
        case _:
            condition = g.fed(g.size(1, 2) == 1, BOOL)
            g.data_dependent = JOINED if differ else None
    g.op("ABS", [choose(g, condition, x, *transforms)])


@generates("STABLEHLO_CASE", cases=8)
def case(g: Case, name: str) -> None:
    transforms, differ = branches(g, g.between(1, 3))
    # An index out of range selects the last branch.
    index = g.size(1, 5) - 2
    if g.chance():
        selector = g.constant(index)
    else:
        selector, g.data_dependent = g.fed(index), JOINED if differ else None
    settings = options("StablehloCase", branchSubgraphIndices=[branch(g, t) for t in transforms])
    g.op(name, [selector, matrix(g)], settings, F32)


@generates("STABLEHLO_COMPOSITE", cases=6)
def composite(g: Case, name: str) -> None:
    callee = branch(g, g.pick(*KEEPING, *CHANGING))
    settings = options(
        "StableHLOComposite",
        name="test.transform",
        decompositionSubgraphIndex=callee,
        compositeAttributes=list(flexbuffers.Dumps({})),
    )
    g.op(name, [matrix(g)], settings)
