"""Integer arithmetic on SHAPE results that ends up steering another operator."""

from collections.abc import Callable

from ..case import Case
from ..model import BOOL, F32, I32, I64, Tensor, options, type_code
from .elementwise import ARITHMETIC, COMPARISONS
from .registry import generates


class Calculator:
    """Grows a pool of scalars. No step looks at a value, so the model suits inputs of any size."""

    def __init__(self, g: Case) -> None:
        self.g = g
        self.inputs = [g.input(g.sizes(g.between(1, 3), 0, 7)) for _ in range(g.between(1, 2))]
        self.pool = [self.dimension() for _ in range(g.between(1, 3))]

    def apply(self, name: str, *operands: Tensor | int, result: str | None = None) -> Tensor:
        tensors = [self.g.constant(o) if isinstance(o, int) else o for o in operands]
        return self.g.op(
            name, tensors, options(name.title()) if name in ARITHMETIC else None, result
        )

    def cast(self, x: Tensor, type: str) -> Tensor:
        return self.g.op("CAST", [x], result=type)

    def shape(self, x: Tensor) -> Tensor:
        type = self.g.index_type()
        shape = self.g.op("SHAPE", [x], options("Shape", outType=type_code(type)), type)
        return shape if type == I32 else self.cast(shape, I32)

    def element(self, vector: Tensor, length: int) -> Tensor:
        g = self.g
        at = g.between(0, length - 1)
        match g.pick("GATHER", "STRIDED_SLICE", "SLICE", "UNPACK"):
            case "GATHER":
                return g.op("GATHER", [vector, g.constant(at, g.index_type())], options("Gather"))
            case "STRIDED_SLICE":
                at -= length * g.chance()
                bounds = [g.constant([value]) for value in (at, at + 1, 1)]
                settings = options("StridedSlice", shrinkAxisMask=1)
                return g.op("STRIDED_SLICE", [vector, *bounds], settings)
            case "SLICE":
                one = g.op("SLICE", [vector, g.constant([at]), g.constant([1])])
                return g.op("SQUEEZE", [one], options("Squeeze", squeezeDims=[0]))
            case _:
                return g.multi("UNPACK", [vector], [I32] * length, options("Unpack", num=length))[
                    at
                ]

    def vector(self, scalars: list[Tensor]) -> Tensor:
        if self.g.chance():
            return self.g.op("PACK", scalars, options("Pack", valuesCount=len(scalars)))
        parts = [self.apply("EXPAND_DIMS", scalar, 0) for scalar in scalars]
        return self.g.op("CONCATENATION", parts, options("Concatenation"))

    def any(self) -> Tensor:
        return self.g.pick(self.pool[-1], self.g.pick(*self.pool))

    def any_or_constant(self) -> Tensor | int:
        return self.g.pick(self.any(), self.g.between(-4, 6))

    def size(self, low: int = 0) -> Tensor:
        """Some scalar, brought into a small range that starts at `low`."""
        if self.g.chance():
            return self.apply("MINIMUM", self.apply("MAXIMUM", self.any(), low), 9)
        remainder = self.apply("FLOOR_MOD", self.any(), self.g.between(2, 7))
        return self.apply("ADD", remainder, low) if low else remainder

    def divisor(self) -> Tensor | int:
        if self.g.chance(0.7):
            return self.g.pick(2, 3, 4, -2, -3)
        # Divisors made from earlier results would nest past the budget for a formula's size.
        return self.apply("ADD", self.pool[0], self.g.between(1, 3))

    # Steps: each returns a new scalar.

    def dimension(self) -> Tensor:
        x = self.g.pick(*self.inputs)
        if self.g.chance(0.2):
            return self.g.op(
                "REDUCE_PROD", [self.shape(x), self.g.constant([0])], options("Reducer")
            )
        return self.element(self.shape(x), len(x.shape))

    def combine(self) -> Tensor:
        name = self.g.pick("ADD", "SUB", "SUB", "MUL", "MINIMUM", "MAXIMUM")
        # A small factor keeps a chain of products within 32 bits.
        other = self.g.pick(-3, -1, 2, 5, self.pool[0]) if name == "MUL" else self.any_or_constant()
        return self.apply(name, *[self.any(), other][:: self.g.pick(1, -1)])

    def floor_divide(self) -> Tensor:
        return self.apply(self.g.pick("FLOOR_DIV", "FLOOR_MOD"), self.any(), self.divisor())

    def through_vector(self) -> Tensor:
        g, length = self.g, self.g.between(1, 3)
        vector = self.vector([self.any() for _ in range(length)])
        vector = self.apply(g.pick("ADD", "SUB", "MUL"), vector, g.weights([length], I32, -2, 4))
        if g.chance(0.3):
            name = g.pick("SUM", "REDUCE_MAX", "REDUCE_MIN")
            return g.op(name, [vector, g.constant(0)], options("Reducer"))
        return self.element(vector, length)

    def truncate(self) -> Tensor:
        self.g.no_formula = "DIV rounds towards zero, and the sign is unknown"
        return self.apply("DIV", self.any(), self.divisor())

    def select(self) -> Tensor:
        g = self.g
        g.no_formula = "a comparison of dynamic sizes selects the size"
        test = self.apply(g.pick(*COMPARISONS), self.any(), self.any_or_constant(), result=BOOL)
        if g.chance(0.2):
            return self.cast(test, I32)
        name = g.pick("SELECT", "SELECT_V2")
        return self.apply(name, test, self.any(), self.any_or_constant(), result=I32)

    def through_float(self) -> Tensor:
        g = self.g
        g.no_formula = "float arithmetic rounds"
        factor = g.constant(g.pick(0.5, 2, 1.5, 3, 0.1, 0.7), F32)
        scaled = self.apply(g.pick("MUL", "DIV", "ADD"), self.cast(self.any(), F32), factor)
        rounding = g.pick(None, "FLOOR", "CEIL", "ROUND")
        return self.cast(self.apply(rounding, scaled) if rounding else scaled, I32)

    def overflow(self) -> Tensor:
        g = self.g
        g.data_dependent = "int32 arithmetic overflows"
        huge = g.pick(2**30 + 1, 2**31 - 2, -(2**31) + 3)
        if g.chance(0.3):
            wide = self.apply("MUL", self.cast(self.any(), I64), g.constant(huge, I64))
            return self.cast(wide, I32)
        return self.apply(g.pick("ADD", "MUL"), self.any(), huge)

    def consume(self) -> None:
        g, x = self.g, self.g.pick(*self.inputs)
        rank = len(x.shape)

        def sizes(count: int, low: int = 0) -> Tensor:
            return self.vector([self.size(low) for _ in range(count)])

        match g.pick("FILL", "FILL", "RANGE", "RESHAPE", "TILE", "PAD", "SLICE", "STRIDED_SLICE"):
            case "FILL":
                g.op("FILL", [sizes(g.between(1, 3)), g.constant(1, F32)], result=F32)
            case "RANGE":
                start, step = self.size(), g.pick(1, 2, 3, -1, -2)
                limit = self.apply("ADD" if step > 0 else "SUB", start, self.size())
                self.apply("RANGE", start, limit, step)
            case "RESHAPE":
                a, b = self.size(1), self.size()
                filled = g.op("FILL", [self.vector([b, a]), g.constant(1, F32)], result=F32)
                target = g.pick([a, b], [a, None], [None, a])
                g.op("RESHAPE", [filled, self.vector([t or g.constant(-1) for t in target])])
            case "TILE":
                g.op("TILE", [x, sizes(rank, 1)])
            case "PAD":
                pairs = g.op(
                    "PACK", [sizes(rank), sizes(rank)], options("Pack", valuesCount=2, axis=1)
                )
                g.op("PAD", [x, pairs])
            case "SLICE":
                within = self.apply("MINIMUM", sizes(rank), self.shape(x))
                rest = [g.constant([0] * rank), within], [within, g.constant([-1] * rank)]
                g.op("SLICE", [x, *g.pick(*rest)])
            case _:
                bounds = [sizes(rank), sizes(rank), g.constant(g.several(rank, 1, 2))]
                settings = options("StridedSlice", beginMask=g.between(0, 2**rank - 1))
                g.op("STRIDED_SLICE", [x, *bounds], settings)


Step = Callable[[Calculator], Tensor]

EXACT: list[Step] = [
    Calculator.dimension,
    Calculator.combine,
    Calculator.combine,
    Calculator.floor_divide,
    Calculator.through_vector,
]

FLAVOURS: dict[str, list[Step]] = {
    "shape.select": [Calculator.select, Calculator.truncate],
    "shape.float": [Calculator.through_float],
    "shape.overflow": [Calculator.overflow],
}


@generates("shape.exact", cases=50)
@generates(*FLAVOURS, cases=16)
def shape_arithmetic(g: Case, name: str) -> None:
    calculator = Calculator(g)
    steps = [g.pick(*EXACT) for _ in range(g.between(1, 4))]
    if name in FLAVOURS:
        steps.insert(g.between(1, len(steps)), g.pick(*FLAVOURS[name]))
    for step in steps:
        calculator.pool.append(step(calculator))
    for _ in range(g.between(1, 2)):
        calculator.consume()
