"""Operators that keep or broadcast their operands' shapes."""

from ..case import Case
from ..model import BOOL, F32, I32, I64, options
from .registry import generates

NUMBERS = (F32, I32, I64)

UNARY_TYPES = {
    "ABS": (F32, I32),
    "LOGICAL_NOT": (BOOL,),
    "NEG": NUMBERS,
    "RELU": (F32, "INT8"),
    "SIGN": (F32, I32, "FLOAT64"),
    "ZEROS_LIKE": NUMBERS,
}

UNARY_OPTIONS = {
    "FAKE_QUANT": options("FakeQuant", min=-1.0, max=1.0, numBits=8),
    "GELU": options("Gelu", approximate=True),
    "L2_NORMALIZATION": options("L2Norm"),
    "LEAKY_RELU": options("LeakyRelu", alpha=0.2),
    "SOFTMAX": options("Softmax", beta=1.0),
}

# Pairs of operand and result type.
CONVERSIONS = {
    "CAST": [(a, b) for a in (*NUMBERS, BOOL) for b in (*NUMBERS, BOOL, "COMPLEX64")],
    "COMPLEX_ABS": [("COMPLEX64", F32), ("COMPLEX128", "FLOAT64")],
    "DEQUANTIZE": [(type, F32) for type in ("INT8", "UINT8", "INT16", "FLOAT16")],
    "IMAG": [("COMPLEX64", F32), ("COMPLEX128", "FLOAT64")],
    "QUANTIZE": [(F32, "INT8"), (F32, "UINT8"), (F32, "INT16"), ("INT8", "UINT8")],
    "REAL": [("COMPLEX64", F32), ("COMPLEX128", "FLOAT64")],
}

BINARY_TYPES = {
    "ADD": NUMBERS,
    "BITWISE_XOR": (I32, "UINT32", "INT8"),
    "DIV": (F32, I32),
    "FLOOR_DIV": (F32, I32),
    "FLOOR_MOD": NUMBERS,
    "LOGICAL_AND": (BOOL,),
    "LOGICAL_OR": (BOOL,),
    "MAXIMUM": NUMBERS,
    "MINIMUM": NUMBERS,
    "MUL": NUMBERS,
    "POW": (F32, I32),
    "RIGHT_SHIFT": (I32, "UINT32"),
    "SQUARED_DIFFERENCE": (F32, I32),
    "SUB": NUMBERS,
}

ARITHMETIC = ("ADD", "SUB", "MUL", "DIV")
COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")


@generates(
    "CEIL COS ELU EXP FAKE_QUANT FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC RELU6",
    "RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIN SQRT SQUARE TANH",
    *UNARY_TYPES,
    cases=2,
)
def unary(g: Case, name: str) -> None:
    low = 0.1 if name in ("LOG", "RSQRT", "SQRT") else -2
    x = g.input(g.shape(), g.pick(*UNARY_TYPES.get(name, [F32])), low)
    g.op(name, [x], UNARY_OPTIONS.get(name))


@generates("L2_NORMALIZATION LOG_SOFTMAX SOFTMAX", cases=2)
def along_last_axis(g: Case, name: str) -> None:
    g.op(name, [g.input([*g.shape(0, 3), g.size(1)])], UNARY_OPTIONS.get(name))


@generates(*CONVERSIONS, cases=3)
def conversion(g: Case, name: str) -> None:
    source, target = g.pick(*CONVERSIONS[name])
    g.op(name, [g.input(g.shape(), source)], result=target)


@generates("BITCAST", cases=6)
def bitcast(g: Case, name: str) -> None:
    widths = {"UINT8": 1, "INT16": 2, I32: 4, F32: 4, I64: 8}
    source, target = g.pick(*widths), g.pick(*widths)
    pieces = [widths[target] // widths[source]] if widths[target] > widths[source] else []
    g.op(name, [g.input(g.shape(0, 3) + pieces, source)], result=target)


@generates("BUCKETIZE", cases=2)
def bucketize(g: Case, name: str) -> None:
    x = g.input(g.shape(), g.pick(*NUMBERS))
    g.op(name, [x], options("Bucketize", boundaries=[-1.0, 0.0, 1.5]), I32)


@generates(*BINARY_TYPES, *COMPARISONS)
def binary(g: Case, name: str) -> None:
    shape = g.shape(0, 6 if name in ARITHMETIC[:3] else 4)
    type = g.pick(*BINARY_TYPES.get(name, NUMBERS))
    left = g.input(g.broadcastable(shape), type, 1, 9)
    right = g.pick(g.input, g.operand)(g.broadcastable(shape), type, 1, 4)
    fused = options(name.title(), fusedActivationFunction=g.between(0, 3))
    result = BOOL if name in COMPARISONS else type
    g.op(name, [left, right], fused if name in ARITHMETIC else None, result)


@generates("ADD_N ATAN2")
def equal_shapes(g: Case, name: str) -> None:
    shape = g.shape()
    g.op(name, [g.input(shape) for _ in range(g.between(2, 4) if name == "ADD_N" else 2)])


@generates("PRELU")
def prelu(g: Case, name: str) -> None:
    shape = g.shape(1)
    g.op(name, [g.input(shape), g.operand(g.broadcastable(shape))])


@generates("SELECT", cases=6)
def select(g: Case, name: str) -> None:
    shape, type = g.shape(), g.pick(*NUMBERS)
    condition = g.input(g.pick(shape, shape[:1], []), BOOL)
    g.op(name, [condition, g.input(shape, type), g.input(shape, type)], result=type)


@generates("SELECT_V2", cases=6)
def select_v2(g: Case, name: str) -> None:
    shape, type = g.shape(), g.pick(*NUMBERS)
    g.op(name, [g.input(g.broadcastable(shape), t) for t in (BOOL, type, type)], result=type)
