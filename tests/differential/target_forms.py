"""Small models in the forms at which runtimes go astray, each written in one line.

A form is statements of the text form, joined by `;`. The last needs no `%y =`, and is returned
together with every `%out...`. Operands stand in place, and take the form's encoding:

    x[2,3]  an input        k[2,3]  a constant      x+[2,3], x-[2,3]  of one sign only
    w[4,3]  weights         b[4]    their bias      i32<2,3>          an input of 0s and 1s

`%a = x[2,3]` names an operand, and further graphs follow a `|`. An encoding such as
`f32/i4/blocks` names that of the data, one of WEIGHTS, and what has a scale of its own: the `tensor`,
its `channels` or its `blocks`.
"""

# ruff: noqa: E501 - a form is one line.

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

# The type, scale and zero point of data. "mixed" gives each tensor another scale.
ENCODINGS = {
    "f32": ("f32", None, 0),
    "i32": ("i32", None, 0),
    "bool": ("bool", None, 0),
    "i8": ("i8", 1 / 16, -3),
    "u8": ("u8", 1 / 16, 125),
    "i16": ("i16", 1 / 1024, 0),
    "mixed": ("i8", 1 / 16, -3),
    "inner16": ("i16", 1 / 1024, 0),  # between FLOAT32 inputs and outputs
    "hybrid": ("f32", None, 0),  # INT8 weights
    "channels": ("f32", None, 0),  # INT8 weights with a scale for each channel
    "half": ("f32", None, 0),  # constants are FLOAT16, behind a DEQUANTIZE
    "packed": ("f32", None, 0),  # constants are INT8, behind a DEQUANTIZE
}
DTYPES = {"f32": "f4", "i32": "i4", "i64": "i8", "bool": "?", "i8": "i1", "u8": "u1", "i16": "i2"}
WEIGHT_SCALE = 1 / 128
# The type, the least and the greatest integer, and the zero point.
WEIGHTS = {
    "i8": ("i8", -127, 127, 0),
    "i4": ("i4", -7, 7, 0),
    "i2": ("i2", -2, 1, 0),
    "u8": ("u8", 1, 254, 127),
    "skewed": ("u8", 20, 255, 100),  # Less their zero point, these do not fit INT8.
}
BLOCK = 32
# Kernels fix the scale and zero point of these INT8 results.
FIXED_RESULTS = {"LOGISTIC": (1 / 256, -128), "SOFTMAX": (1 / 256, -128), "TANH": (1 / 128, 0)}
OWN_TYPES = ("EQUAL", "LESS", "GREATER", "ARG_M", "CAST", "QUANTIZE")


@dataclass(frozen=True)
class Form:
    line: str
    encoding: str = "f32"

    def __str__(self) -> str:
        return f"{self.encoding}: {self.line}"

    @property
    def data(self) -> str:
        return self.encoding.partition("/")[0]

    def build(self) -> tuple[str, list[np.ndarray]]:
        """The text model and its inputs."""
        return Builder(self).build()


def quantization(scale: float | None, zero: int) -> str:
    return f" {{quantization={{scale=[{scale!r}], zero_point=[{zero}]}}}}" if scale else ""


def scaled(scales: list[float], zero: int = 0, axis: int = 0) -> str:
    lists = f"scale={listed(scales)}, zero_point={listed([zero] * len(scales))}"
    return f" {{quantization={{{lists}, quantized_dimension={axis * (len(scales) > 1)}}}}}"


class Builder:
    def __init__(self, form: Form):
        self.form = form
        self.random = np.random.default_rng(zlib.crc32(str(form).encode()))
        self.inputs: list[str] = []
        self.feed: list[np.ndarray] = []
        self.body: list[str] = []
        self.aliases: dict[str, str] = {}
        self.input_scale: float | None = None
        self.weight_scales = [WEIGHT_SCALE]
        self.tensors = 0

    def build(self) -> tuple[str, list[np.ndarray]]:
        line, _, graphs = self.form.line.partition(" | ")
        *first, last = line.split("; ")
        for statement in [*first, last if last.startswith("%") else f"%y = {last}"]:
            self.state(statement)
        names = re.findall(r"%\w+", self.body[-1].partition(" = ")[0])
        names += dict.fromkeys(re.findall(r"%out\w*", line))
        if self.form.encoding == "inner16" and ": i16" in self.body[-1]:
            self.body += [f"{name}f: f32 = DEQUANTIZE({name})" for name in names]
            names = [f"{name}f" for name in names]
        body = "\n  ".join([*self.body, f"return {', '.join(names)}"])
        head = f"model tflite\ngraph main({', '.join(self.inputs)})"
        return f"{head} {{\n  {body}\n}}\n{graphs}", self.feed

    def state(self, statement: str) -> None:
        results, _, call = statement.partition(" = ")
        call = re.sub(r"\b([xkwb])([+-]?)\[([\d,]*)\]", self.operand, call)
        call = re.sub(r"\b(\w+)<([\d,]*)>", self.typed_input, call)
        if call.startswith("%"):
            self.aliases[results] = call
            return
        for alias, name in self.aliases.items():
            call = re.sub(rf"{alias}\b", name, call)
        name = call.partition("(")[0]
        type, scale, zero = self.encoding()
        if scale and ":" not in results and not any(part in name for part in OWN_TYPES):
            if name in FIXED_RESULTS:
                scale, zero = FIXED_RESULTS[name]
                scale, zero = (2**-15, 0) if type == "i16" else (scale, zero + 128 * (type == "u8"))
            results = re.sub(r"%\w+", rf"\g<0>: {type}{quantization(scale, zero)}", results)
        self.body.append(f"{results} = {call}")

    def encoding(self) -> tuple[str, float | None, int]:
        type, scale, zero = ENCODINGS[self.form.data]
        self.tensors += 1
        if scale and self.form.encoding == "mixed":
            return type, scale * (1, 0.75, 1.5)[self.tensors % 3], zero + 4 * (self.tensors % 3)
        return type, scale, zero

    def draw(self, dims: str, sign: str, type: str, scale: float | None, zero: int):
        shape = [int(size) for size in dims.split(",") if size]
        values = self.random.uniform(*{"": (-2, 2), "+": (0.5, 2), "-": (-2, -0.5)}[sign], shape)
        if type == "bool":
            return np.asarray(values > 0)
        if type != "f32":
            bounds = np.iinfo(DTYPES[type])
            values = np.clip(np.round(values / (scale or 0.25)) + zero, bounds.min + 1, bounds.max)
        return np.asarray(values, DTYPES[type])

    def operand(self, match: re.Match[str]) -> str:
        kind, sign, dims = match.groups()
        encoding = self.form.encoding
        type, scale, zero = self.encoding()
        if kind == "x":
            self.input_scale = self.input_scale or scale
            if encoding == "inner16":
                real = self.input(f"f32[{dims}]", self.draw(dims, sign, "f32", None, 0))
                self.body.append(f"{real}q: i16{quantization(scale, zero)} = QUANTIZE({real})")
                return f"{real}q"
            values = self.draw(dims, sign, type, scale, zero)
            return self.input(f"{type}[{dims}]{quantization(scale, zero)}", values)
        if "/" in encoding and (kind == "w" or (kind == "b" and scale)):
            shape = [int(size) for size in dims.split(",")]
            return self.weights(shape, match.string) if kind == "w" else self.bias(shape[0], type)
        if kind == "w" and (scale or encoding in ("hybrid", "channels")):
            type, scale, zero = (
                ("u8", WEIGHT_SCALE, 120) if type == "u8" else ("i8", WEIGHT_SCALE, 0)
            )
        elif kind == "b" and scale:
            type, scale, zero = (
                "i64" if type == "i16" else "i32",
                self.input_scale * WEIGHT_SCALE,
                0,
            )
        elif encoding == "packed" and kind != "b":
            type, scale = "i8", 1 / 64
        values = self.draw(dims, sign, type, scale and scale * (4 if kind == "w" else 1), zero)
        if encoding == "half":
            data = f'f16[{dims}]{{x"{values.astype("<f2").tobytes().hex()}"}}'
        else:
            data = f"{type}[{dims}]{{{','.join(map(str, values.ravel() * 1))}}}"
        name = f"%k{len(self.body)}"
        encoded = quantization(scale, zero)
        if encoding == "channels" and scale:
            axis = 3 if "DEPTHWISE" in match.string else 0
            scales = [scale * (1 + at % 3) for at in range(values.shape[axis])]
            encoded = scaled(scales, axis=axis)
        self.body.append(f"{name}{encoded} = {data}")
        if encoding == "half" or (encoding == "packed" and kind != "b"):
            self.body.append(f"{name}f: f32 = DEQUANTIZE({name})")
            return f"{name}f"
        return name

    def weights(self, shape: list[int], call: str) -> str:
        _, kind, grain = self.form.encoding.split("/")
        type, low, high, zero = WEIGHTS[kind]
        integers = self.random.integers(low, high + 1, shape).ravel()
        is_last = "DEPTHWISE" in call or ("MATMUL" in call and "adjoint_rhs" not in call)
        axis = len(shape) - 1 if is_last else len(shape) - 2 if "MATMUL" in call else 0
        count = {"tensor": 1, "channels": shape[axis], "blocks": integers.size // BLOCK}[grain]
        # The results then have about the range of the data.
        scale = 2 / high / np.sqrt(integers.size / shape[axis])
        self.weight_scales = (scale * self.random.uniform(0.3, 1, count)).astype("f4").tolist()
        encoded = scaled(self.weight_scales, zero, axis)
        if grain == "blocks":
            halves = np.array(self.weight_scales, "<f2").tobytes().hex()
            self.body.append(f'%0 "scales" = f16[{shape[0]},{count // shape[0]}]{{x"{halves}"}}')
            details = f"BlockwiseQuantization{{scales=0, zero_points=-1, block_size={BLOCK}}}"
            encoded = f" {{quantization={{details={details}}}}}"
        bits = (integers[:, None] >> np.arange(int(type[1:]))) & 1
        data = np.packbits(bits, bitorder="little").tobytes().hex()
        name = f"%k{len(self.body)}"
        self.body.append(f'{name}{encoded} = {type}{listed(shape)}{{x"{data}"}}')
        return name

    def bias(self, count: int, data: str) -> str:
        scales = [self.input_scale * scale for scale in self.weight_scales]
        sums = np.round(self.random.uniform(-1, 1, count) / scales).astype(int)
        type = "i64" if data == "i16" and "=INT32" not in self.form.line else "i32"
        name = f"%k{len(self.body)}"
        self.body.append(f"{name}{scaled(scales)} = {type}[{count}]{{{','.join(map(str, sums))}}}")
        return name

    def typed_input(self, match: re.Match[str]) -> str:
        type, dims = match.groups()
        values = self.draw(dims, "", type, None, 0)
        if values.dtype.kind in "iu":  # These serve as indices.
            values = np.asarray(values % 2, values.dtype)
        return self.input(f"{type}[{dims}]", values)

    def input(self, declared: str, values: np.ndarray) -> str:
        self.inputs.append(f"%x{len(self.feed)}: {declared}")
        self.feed.append(values)
        return f"%x{len(self.feed) - 1}"


def listed(items) -> str:
    return f"[{','.join(map(str, items))}]"


def ints(items) -> str:
    return f"i32{listed(items)}"


def forms(lines, encodings: str = "f32") -> Iterator[Form]:
    lines = [lines] if isinstance(lines, str) else lines
    for line, encoding in product(lines, encodings.split()):
        # LiteRT reads a scale for each channel there, even if the file has only one.
        yield Form(line, "channels" if encoding == "hybrid" and "DEPTHWISE" in line else encoding)


# One of each rank, with and without a batch, and with channels that do and do not fill a vector.
SHAPES = [
    [],
    [6],
    [1, 5],
    [3, 6],
    [1, 3, 5],
    [2, 3, 8],
    [1, 3, 4, 8],
    [2, 3, 2, 5],
    [2, 1, 3, 2, 3],
]
FILLED = SHAPES[1:]
IMAGES = [[1, 5, 6, 4], [2, 4, 5, 3]]
QUANTISED = "i8 u8 i16 mixed"
ACTIVATIONS = [f"fused_activation_function={a}" for a in ("RELU", "RELU6", "RELU_N1_TO_1")]
UNIT_STRIDES = "stride_h=1, stride_w=1"
POOL = "filter_height=3, filter_width=3"
CONV = f"w[4,3,3,4], b[4]) {{padding=VALID, {UNIT_STRIDES}}}"


def unary() -> Iterator[Form]:
    names = """ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LOG LOGISTIC NEG RELU RELU6 RELU_0_TO_1
        RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH"""
    for name in names.split():
        x = "x+" if name in ("LOG", "RSQRT", "SQRT") else "x"
        yield from forms(f"{name}({x}[2,3,5])", "f32 i32 i8 u8 i16 mixed")
    for shape in map(listed, SHAPES):
        yield from forms([f"TANH(x{shape})", f"RELU(x{shape})", f"HARD_SWISH(x{shape})"])
        yield from forms(f"LOGICAL_NOT(x{shape})", "bool")
        yield from forms(f"%y: f32 = DEQUANTIZE(x{shape})", "i8")
        yield from forms(f"%y: i8{quantization(0.05, 3)} = QUANTIZE(x{shape})")
    for shape in map(listed, FILLED):
        yield from forms(f"SOFTMAX(x{shape}) {{beta=1}}", "f32 i8")
        yield from forms([f"LOG_SOFTMAX(x{shape})", f"L2_NORMALIZATION(x{shape})"])
    yield from forms(["GELU(x[2,5]) {approximate=true}", "SOFTMAX(x[2,5]) {beta=0.5}"])
    yield from forms("SOFTMAX(x[2,5]) {beta=1}", "u8 i16")
    for slope in (-0.5, 0, 0.2, 1, 1.5):
        yield from forms(f"LEAKY_RELU(x[2,5]) {{alpha={slope}}}", "f32 i8")
    yield from forms("%y: f32 = DEQUANTIZE(x[2,5])", "u8 i16")
    for type in ("i8", "u8", "i16"):
        zero = 0 if type == "i16" else 3
        yield from forms(
            f"%y: {type}{quantization(0.05, zero)} = QUANTIZE(x[2,5])", "f32 i8 u8 i16"
        )
    for a, b in product(["f32", "i32", "bool", "i64", "u8", "i8", "i16"], repeat=2):
        if a != "f32" or b != "u8":  # A negative float has no unsigned value.
            yield from forms(f"%y: {b} = CAST({a}<2,3,5>)")
    for mask in ("-inf,-inf,-inf,-inf,-inf,0,0,0", "0,0,0,-inf,-inf,-inf,-inf,-inf"):
        yield from forms(f"%m = ADD(x[1,2,8], f32[8]{{{mask}}}); SOFTMAX(%m) {{beta=1}}")
    yield from forms(
        "%m = SELECT_V2(bool[1,1,1,8]{0,0,0,0,0,1,1,1}, x[1,1,2,8], f32(-inf)); SOFTMAX(%m) {beta=1}"
    )


def broadcasts() -> Iterator[tuple[str, str]]:
    """A shape, and one that stretches to it or the other way round."""
    for shape in ([6], [1, 6], [3, 6], [1, 3, 6], [2, 3, 6], [2, 1, 6], [1, 2, 3, 6], [2, 2, 3, 6]):
        others = {
            (),
            (1,),
            (1, 1, 1, 1),
            (*shape[:-1], 1),
            (1, *shape[1:]),
            (*[1] * (4 - len(shape)), *shape),
        }
        others |= {tuple(shape[first:]) for first in range(len(shape))}
        others |= {(shape[0], *[1] * (len(shape) - 2), 6)} if len(shape) > 2 else {(2, *shape)}
        for other in sorted(others):
            yield listed(shape), listed(other)
    yield from [("[3,1]", "[1,6]"), ("[3,1]", "[6]"), ("[1,1,3,1]", "[1,2,1,6]"), ("[]", "[]")]
    yield from [("[2,1,3,1]", "[1,2,1,6]"), ("[1]", "[6]"), ("[1,3,1]", "[1,3,6]"), ("[]", "[6]")]
    yield from [("[1,2,3,6]", "[2,2,3,6]"), ("[1,2,3,1]", "[6]"), ("[1,1,1,6]", "[1,2,3,6]")]
    yield from [("[2,2,3,2,2]", "[2,2,3,1,2]"), ("[2,1,2,3,2,2]", "[2,2,1,1,2]")]


def binary() -> Iterator[Form]:
    for a, b in broadcasts():
        yield from forms([f"SUB(x{a}, k{b})", f"SUB(x{a}, x{b})", f"MUL(x{b}, x{a})"])
        yield from forms(f"ADD(k{b}, x{a})", "f32 i32")
    names = """ADD SUB MUL DIV MAXIMUM MINIMUM POW SQUARED_DIFFERENCE FLOOR_DIV FLOOR_MOD ATAN2
        EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"""
    for name in names.split():
        left = "+" if name == "POW" else ""
        right = "+" if name in ("DIV", "FLOOR_DIV", "FLOOR_MOD", "POW") else ""
        shape = "[1,2,3,5]"
        if name == "ATAN2":  # It does not broadcast.
            yield from forms(
                [f"ATAN2(x{shape}, x{shape})", f"ATAN2(k{shape}, x{shape})"], "f32 i32"
            )
            continue
        pairs = [("x", shape, "x", shape), ("x", shape, "k", "[]"), ("k", "[]", "x", shape)]
        for p, a, q, b in pairs:
            yield from forms(f"{name}({p}{left}{a}, {q}{right}{b})", "f32 i32 i8")
        pairs = [("k", "[5]", "x", shape), ("k", shape, "x", shape), ("x", "[5]", "x", shape)]
        pairs += [("x", "[1,1,3,1]", "x", shape), ("x", "[2,2,3,2,2]", "x", "[2,2,3,1,2]")]
        for p, a, q, b in pairs:
            yield from forms(f"{name}({p}{left}{a}, {q}{right}{b})", "f32 i32")
        yield from forms(f"{name}(x{left}[2,5], x{right}[2,5])", "u8 i16 mixed")
        yield from forms(f"%a = x+[2,5]; {name}(%a, %a)")
    for name, (a, b) in product(["LOGICAL_AND", "LOGICAL_OR", "EQUAL"], [
        ("x[2,5]", "x[2,5]"), ("x[2,5]", "x[5]"), ("x[2,5]", "k[5]"), ("x[2,5]", "k[2,5]"),
        ("x[2,5]", "k[]"), ("k[1,1,2,5]", "x[1,3,1,5]"), ("x[2,2,3,2,2]", "x[2,2,3,1,2]"),
    ]):  # fmt: skip
        yield from forms(f"{name}({a}, {b})", "bool")
    for name, activation in product(["ADD", "SUB", "MUL", "DIV"], ACTIVATIONS):
        yield from forms(f"{name}(x[2,5], x+[5]) {{{activation}}}", "f32 i32 i8")
    for a, b in [("[2,5]", "[]"), ("[2,5]", "[5]"), ("[2,5]", "[2,5]"), ("[1,2,3,5]", "[2,3,5]")]:
        yield from forms(f"MUL(x{a}, k{b})", "half packed i8 u8")
    yield from forms(["MUL(x[2,3,5], k[2,3,5])", "MUL(x[1,3,5], k[1,3,5])"], "half packed i8")
    yield from forms("MUL(x[1,2,3,5], k[1,2,3,5])", "half packed i8")
    yield from forms([f"{n}(x[2,5], i32(16777217))" for n in ("ADD", "MUL", "MAXIMUM")], "i32")
    yield from forms("ADD(x[1,1,1,2], i32[1,1,1,2]{16777217,3})", "i32")
    yield from forms([f"POW(x[2,5], f32({e}))" for e in (2, 3, -1, 0, 1, 4)])
    yield from forms("POW(x[2,5], f32[5]{1,2,3,4,2})")
    yield from forms([f"{n}(x[2,5], i32(-3))" for n in ("DIV", "FLOOR_DIV", "FLOOR_MOD")], "i32")
    yield from forms([f"{n}(x[2,5], f32(-0.7))" for n in ("FLOOR_DIV", "FLOOR_MOD")])
    yield from forms(["ADD_N(x[2,5], x[2,5])", "ADD_N(x[2,5], x[2,5], x[2,5])"], "f32 i32")
    yield from forms("ADD_N(x[2,5], k[2,5])")
    yield from forms(["BITWISE_XOR(x[2,5], x[2,5])", "RIGHT_SHIFT(x[2,5], i32<2,5>)"], "i32")
    for a, b in [
        ("[1,2,3,5]", "[5]"), ("[2,2,3,5]", "[1,1,5]"), ("[1,2,3,5]", "[1]"), ("[2,2,3,5]", "[2,3,5]"),
        ("[1,2,3,5]", "[3,1]"), ("[3,5]", "[5]"), ("[3,5]", "[3,5]"), ("[5]", "[5]"), ("[2,3,5]", "[5]"),
        ("[1,3,5]", "[1,3,5]"), ("[2,3,5]", "[1,3,5]"), ("[2,3,5]", "[2,3,5]"), ("[1,2,3,5]", "[]"),
        ("[2,2,3,2,2]", "[2]"), ("[2,2,3,2,2]", "[3,1,2]"), ("[1,2,3,5]", "[1,2,3,5]"),
    ]:  # fmt: skip
        yield from forms(f"PRELU(x{a}, k{b})")
    yield from forms("PRELU(x[1,2,3,5], k[5])", "i8 u8 half packed")
    yield from forms("PRELU(x[1,2,3,5], x[5])")


def selections() -> Iterator[Form]:
    for shape in map(listed, SHAPES):
        flags = f"bool<{shape[1:-1]}>"
        for a, b in [(f"x{shape}", f"x{shape}"), (f"k{shape}", f"x{shape}"), (f"x{shape}", "k[]")]:
            yield from forms(f"SELECT_V2({flags}, {a}, {b})")
        yield from forms([f"SELECT({flags}, x{shape}, x{shape})", f"SELECT_V2({flags}, k[], k[1])"])
    for condition, shape in [
        ("5", "[3,5]"), ("3,1", "[3,5]"), ("1,5", "[3,5]"), ("3,5", "[2,3,5]"), ("1,3,5", "[2,3,5]"),
        ("3,5", "[1,2,3,5]"), ("1,1,3,5", "[1,2,3,5]"), ("1,2,3,1", "[1,2,3,5]"), ("", "[1,2,3,5]"),
        ("1,1,1,5", "[2,2,3,5]"), ("2,1,1,5", "[2,2,3,5]"), ("1", "[2,2,3,5]"), ("1,5", "[1,2,3,5]"),
        ("1,3,5", "[1,2,3,5]"), ("2,1,5", "[2,3,5]"), ("1,1,1,1", "[1,2,3,5]"), ("2,3,1", "[2,3,5]"),
        ("2,1,2,3,1,2", "[2,1,2,3,2,2]"),
    ]:  # fmt: skip
        yield from forms(f"SELECT_V2(bool<{condition}>, x{shape}, x{shape})")
        count = int(np.prod([int(size) for size in condition.split(",") if size]))
        flags = ",".join(str(int(at % 3 != 1)) for at in range(count))
        yield from forms(f"SELECT_V2(bool[{condition}]{{{flags}}}, x{shape}, k[])")
    yield from forms(["SELECT(bool<3>, x[3,5], x[3,5])", "SELECT(bool<2>, x[2,2,3,5], x[2,2,3,5])"])
    yield from forms(["SELECT_V2(bool<2,5>, x[2,5], x[5])", "SELECT_V2(bool<2,5>, x[1], x[2,5])"])
    yield from forms("SELECT_V2(bool<1,2,3,5>, x[1,2,3,5], k[1,1,1,1])")
    for other in ("x[2,3,5]", "k[]"):
        yield from forms(f"SELECT_V2(bool<2,3,5>, x[2,3,5], {other})", "i32 bool i8 half")
    yield from forms("SELECT_V2(bool<2,3,5>, x[2,3,5], x[2,3,5])", "mixed")
    yield from forms("%a = x[1,2,3,5]; %c = LESS(%a, k[]); SELECT_V2(%c, %a, x[1,2,3,5])")
    yield from forms("%a = x[1,2,3,5]; SELECT_V2(bool<1,2,3,5>, %a, %a)")


def reductions() -> Iterator[Form]:
    for shape in FILLED:
        x, rank = f"x{listed(shape)}", len(shape)
        for axis in range(-1, rank):
            yield from forms(f"CUMSUM({x}, i32({axis}))")
            yield from forms(f"ARG_MAX({x}, i32({axis})) {{output_type=INT32}}")
            yield from forms(f"MEAN({x}, i32[{axis}]) {{keep_dims={str(axis % 2 == 0).lower()}}}")
        yield from forms(f"SUM({x}, {ints(range(rank))})")
        yield from forms(f"REDUCE_MAX({x}, {ints([0, rank - 1])}) {{keep_dims=true}}")
        yield from forms(f"%v, %i = TOPK_V2({x}, i32(2))")
    for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"):
        for axes in ("i32[1,2]", "i32(3)"):
            yield from forms(f"{name}(x[2,2,3,5], {axes})", "f32 i32 i8 mixed")
        yield from forms(f"{name}(x[1,2,3,5], i32[1,2]) {{keep_dims=true}}", "f32 u8 i16")
    for name, axes in product(["REDUCE_ANY", "REDUCE_ALL"], ["[0]", "[1]", "[2]", "[0,1,2]"]):
        yield from forms(f"{name}(x[2,2,3], i32{axes})", "bool")
    yield from forms("SUM(x[2,5], i32[0]{})")
    for option in ("exclusive", "reverse"):
        yield from forms(f"CUMSUM(x[1,2,3,5], i32(2)) {{{option}=true}}")
    yield from forms("CUMSUM(x[1,2,3,5], i32(2))", "i32")
    yield from forms("ARG_MAX(x[2,5], i32(1)) {output_type=INT32}", "i32 i8 u8")
    yield from forms(["ARG_MAX(x[2,5], i32(1)) {output_type=INT64}"])
    yield from forms(["ARG_MIN(x[2,5], i32(1)) {output_type=INT32}"])
    yield from forms(["ARG_MAX(x[2,5], i64(1)) {output_type=INT32}"])
    yield from forms("%r = ROUND(x[4,24]); ARG_MAX(%r, i32(1)) {output_type=INT32}")
    yield from forms("%r = ROUND(x[4,24]); %v, %i = TOPK_V2(%r, i32(5))")
    yield from forms(
        [f"%v, %i = TOPK_V2(x[{s}], i32({k}))" for s in ("1,40", "2,40") for k in (1, 9, 40)]
    )


def paddings(amounts, type: str = "i32") -> str:
    return f"{type}[{len(amounts) // 2},2]{{{','.join(map(str, amounts))}}}"


def pads() -> Iterator[Form]:
    for shape in FILLED:
        x = f"x{listed(shape)}"
        for axis, size in enumerate(shape):
            amounts = paddings([n * (at == axis) for at in range(len(shape)) for n in (1, 2)])
            yield from forms([f"PAD({x}, {amounts})", f"PADV2({x}, {amounts}, k[])"])
            if size > 2:
                yield from forms(f"MIRROR_PAD({x}, {amounts}) {{mode=REFLECT}}")
    around, channels = paddings([0, 0, 1, 1, 1, 1, 0, 0]), paddings([0, 0, 0, 0, 0, 0, 0, 4])
    yield from forms(f"PAD(x[1,3,4,5], {around})", f"i32 bool {QUANTISED}")
    yield from forms(f"PADV2(x[1,3,4,5], {around}, k[])", "i32 i8 half")
    yield from forms(f"MIRROR_PAD(x[1,3,4,5], {around}) {{mode=REFLECT}}", "i32 i8")
    yield from forms(f"MIRROR_PAD(x[1,3,4,5], {around}) {{mode=SYMMETRIC}}")
    yield from forms(
        f"MIRROR_PAD(x[3,3,4,5], {paddings([1, 2, 0, 0, 0, 0, 0, 0])}) {{mode=REFLECT}}"
    )
    yield from forms(f"PAD(x[1,3,4,5], {paddings([0, 0, 1, 1, 1, 1, 0, 0], 'i64')})")
    yield from forms(f"PAD(x[1,3,4,5], {paddings([0, 1, 0, 0, 0, 0, 0, 0])})")
    yield from forms(
        f"PADV2(x[1,3,4,5], {around}, {fill})"
        for fill in ("f32(-inf)", "f32(inf)", "x[]", "f32(-3.4e38)")
    )
    windows = [f"CONV_2D(%p, {CONV}", f"CONV_2D(%p, {CONV}".replace("VALID", "SAME")]
    windows += [
        f"DEPTHWISE_CONV_2D(%p, w[1,3,3,4], b[4]) {{padding=VALID, {UNIT_STRIDES}, depth_multiplier=1}}"
    ]
    for pool, padding in product(["MAX_POOL_2D", "AVERAGE_POOL_2D"], ["VALID", "SAME"]):
        windows.append(f"{pool}(%p) {{padding={padding}, {UNIT_STRIDES}, {POOL}}}")
    for window in windows:
        yield from forms(f"%p = PAD(x[1,4,4,4], {around}); {window}", "f32 i8")
        yield from forms(f"%p = PADV2(x[1,4,4,4], {around}, f32(3)); {window}")
        yield from forms(f"%p = MIRROR_PAD(x[1,4,4,4], {around}) {{mode=REFLECT}}; {window}")
        yield from forms(f"%p = PAD(x[1,4,4,4], {around}); {window}".replace("%p", "%out"))
        yield from forms(f"%p = PAD(x[1,4,4,4], {around}); %out = NEG(%p); {window}")
        yield from forms(f"%p = PAD(x[1,4,4,2], {paddings([0, 0, 1, 1, 1, 1, 1, 1])}); {window}")
        yield from forms(
            f"%p = PAD(x[1,4,4,4], {around}); %r = RESHAPE(%p, i32[1,6,6,4]); {window.replace('%p', '%r')}"
        )
        yield from forms(f"%t = TANH(x[1,4,4,4]); %p = PAD(%t, {around}); {window}")
    for pad, add in product(
        [f"PAD(x[1,2,3,4], {channels})", f"PADV2(x[1,2,3,4], {channels}, f32(3))",
         f"PAD(x[1,2,3,3], {paddings([0] * 7 + [5])})", f"PAD(x[1,2,3,4], {paddings([0] * 6 + [4, 0])})",
         f"PAD(x[1,2,3,1], {paddings([0] * 7 + [7])})"],
        ["ADD(%p, x[1,2,3,8])", "ADD(x[1,2,3,8], %p)", "ADD(%p, k[8])", "ADD(%p, k[])", "ADD(%p, x[1,1,1,8])",
         "ADD(%p, x[1,2,3,1])", "ADD(%p, %p)"],
    ):  # fmt: skip
        yield from forms(f"%p = {pad}; {add}")


def movement() -> Iterator[Form]:
    for shape in FILLED:
        x, rank = f"x{listed(shape)}", len(shape)
        for axis in range(rank):
            size, back = shape[axis], axis - rank

            def changed(value, others, axis=axis):
                return [value if at == axis else other for at, other in enumerate(others)]

            zeros, ones = [0] * rank, [1] * rank
            yield from forms([
                f"CONCATENATION({x}, x{listed(changed(3, shape))}) {{axis={axis}}}",
                f"CONCATENATION(k{listed(shape)}, {x}) {{axis={back}}}",
                f"REVERSE_V2({x}, i32[{axis}])",
                f"TILE({x}, {ints(changed(2, ones))})",
                f"PACK({x}, {x}) {{values_count=2, axis={back}}}",
                f"{', '.join(f'%y{n}' for n in range(size))} = UNPACK({x}) {{num={size}, axis={axis}}}",
            ])  # fmt: skip
            if size == 1:
                continue
            yield from forms([
                f"SLICE({x}, {ints(changed(1, zeros))}, {ints(changed(size - 1, [-1] * rank))})",
                f"STRIDED_SLICE({x}, {ints(changed(1, zeros))}, {ints(shape)}, {ints(changed(2, ones))})",
                f"GATHER({x}, i32[1,0,1]) {{axis={axis}}}",
                f"GATHER({x}, i32<5>) {{axis={back}}}",
                f"%a, %b = SPLIT_V({x}, i32[1,-1], i32({back})) {{num_splits=2}}",
                f"DYNAMIC_UPDATE_SLICE({x}, x{listed(changed(size - 1, shape))}, i32<{rank}>)",
            ])  # fmt: skip
        yield from forms([
            f"TRANSPOSE({x}, {ints(range(rank)[::-1])})",
            f"TRANSPOSE({x}, {ints([*range(1, rank), 0])})",
            f"TRANSPOSE({x}, {ints([-1, *range(rank - 1)])})",
            f"RESHAPE({x}, i32[-1])",
            f"RESHAPE({x}, {ints(shape[::-1])})",
            f"GATHER(k{listed(shape)}, i32<3>) {{axis={rank - 1}}}",
            f"PACK({x}, k{listed(shape)}) {{values_count=2, axis=0}}",
            f"EXPAND_DIMS({x}, i32(0))",
            f"BROADCAST_TO({x}, {ints([2, *shape])})",
            f"EMBEDDING_LOOKUP(i32<3>, k{listed([4, *shape])})",
        ])  # fmt: skip
    whole = "i32[0,0,0], i32[2,3,5], i32[1,1,1]"
    for line in [
        "CONCATENATION(x[2,3,5], x[2,3,2]) {axis=2}", "CONCATENATION(x[2,3,5], k[2,1,5]) {axis=1}",
        "PACK(x[2,5], x[2,5]) {values_count=2, axis=1}", "%a, %b = UNPACK(x[2,3,5]) {num=2}",
        "%a, %b = SPLIT(i32(2), x[2,3,6]) {num_splits=2}", "RESHAPE(x[2,3,5], i32[5,6])",
        "TRANSPOSE(x[2,3,5], i32[2,0,1])", "SLICE(x[2,3,5], i32[0,1,1], i32[2,2,3])",
        "STRIDED_SLICE(x[2,3,5], i32[0,0,1], i32[2,3,5], i32[1,2,2])", "TILE(x[2,3,5], i32[1,2,2])",
        "GATHER(x[2,3,5], i32[2,0]) {axis=1}", "GATHER(k[4,5], i32<3>)", "REVERSE_V2(x[2,3,4], i32[1])",
        "DYNAMIC_UPDATE_SLICE(x[1,4,3,4], x[1,2,3,4], i32<4>)", "SPACE_TO_DEPTH(x[2,4,4,3]) {block_size=2}",
        "DEPTH_TO_SPACE(x[2,2,3,12]) {block_size=2}",
    ]:  # fmt: skip
        yield from forms(line, f"f32 i32 bool {QUANTISED}")
    yield from forms([
        "REVERSE_V2(x[2,3,4,4], i32[1,2])", "REVERSE_V2(x[2,3,4,4], i32[0,2])", "REVERSE_V2(x[2,3,4], i32[-2])",
        "REVERSE_V2(x[2,3], i32[1])", "REVERSE_V2(x[2,2], i32[1])", "REVERSE_V2(x[2,1], i32[1])",
        "GATHER(x[2,3,5], i32<2,2>) {axis=1, batch_dims=1}", "GATHER(x[2,3,5], i32<2>) {axis=1, batch_dims=1}",
        "GATHER(x[2,3,5], i32<2,2>) {axis=1}", "GATHER(x[2,3,5], i32(1)) {axis=1}", "GATHER(x[2,3,5], i64<2>)",
        "GATHER(x[2,3,5], i32[1]) {axis=1}", "GATHER(x[2,3,5], i32<1>) {axis=1}", "GATHER(k[4,5], i32<6>)",
        "GATHER_ND(x[2,3,5], i32<4,2>)", "SQUEEZE(x[2,1,5]) {squeeze_dims=[1]}",
        "SLICE(x[2,3,5], i64[0,1,1], i64[2,2,3])", "SLICE(x[2,3,5], i32<3>, i32[1,2,3])",
        "SLICE(x[2,1,2,3,2,2], i32[1,0,0,1,0,0], i32[1,1,2,2,2,1])",
        "STRIDED_SLICE(x[2,1,2,3,2,2], i32[1,0,0,1,0,0], i32[2,1,2,3,2,1], i32[1,1,1,1,1,1])",
        "STRIDED_SLICE(x[2,3,5], i32[0,0,0], i32[2,3,9], i32[1,1,1])",
        "STRIDED_SLICE(x[2,3,5], i32[0,0,0], i32[2,3,6], i32[1,1,2])",
        "STRIDED_SLICE(x[2,3,5], i32[0,-2,-4], i32[2,3,-1], i32[1,1,1])",
        "STRIDED_SLICE(x[2,3,5], i32[0,0,-6], i32[2,3,5], i32[1,1,2])",
        "STRIDED_SLICE(x[2,3,5], i32[1,1], i32[2,3], i32[1,1])",
        "STRIDED_SLICE(x[3,3,3], i32[0,1], i32[3,3], i32[1,1]) {begin_mask=1}",
        "STRIDED_SLICE(x[2,3,5], i32[1,1,1], i32[0,0,0], i32[1,1,1]) {begin_mask=2, end_mask=7}",
        "STRIDED_SLICE(x[2,3,5], i32[0,0,4], i32[2,3,0], i32[1,1,-1])",
        *(f"STRIDED_SLICE(x[2,3,5], {whole}) {{{mask}_mask=2}}" for mask in ("shrink_axis", "new_axis", "ellipsis")),
        "STRIDED_SLICE(x[2,3,5], i32[0,1,1], i32[2,2,3], i32[1,1,1]) {{offset=true}}",
        "DYNAMIC_UPDATE_SLICE(x[1,4,3,4], x[1,2,3,4], i32[0,1,0,0])",
        "DYNAMIC_UPDATE_SLICE(k[1,4,3,4], x[1,2,3,4], i32<4>)", "DYNAMIC_UPDATE_SLICE(x[1,4,3,4], k[1,2,3,4], i32<4>)",
        "%at = MUL(i32<4>, i32[4]{0,1,0,0}); DYNAMIC_UPDATE_SLICE(x[1,4,3,4], x[1,2,3,4], %at)",
        "%at = ADD(i32<4>, i32(5)); DYNAMIC_UPDATE_SLICE(x[1,4,3,4], x[1,2,3,4], %at)",
        "%a = x[2,5]; CONCATENATION(%a, %a, %a) {axis=1}", "%a = x[2,5]; PACK(%a, %a) {values_count=2, axis=0}",
        "%a = x[2,5]; PACK(%a, %a) {values_count=2, axis=1}",
        "CONCATENATION(x[2,5]) {axis=1}", "PACK(x[2,5]) {values_count=1, axis=1}", "PACK(x[], x[]) {values_count=2}",
        f"CONCATENATION({', '.join(['x[2,3]'] * 12)}) {{axis=1}}", f"CONCATENATION({', '.join(['x[2,3]'] * 40)}) {{axis=0}}",
        "%a = SPLIT(i32(1), x[2,6]) {num_splits=1}", "%a = SPLIT_V(x[2,6], i32[6], i32(1)) {num_splits=1}",
        "RESHAPE(x[1], i32[0]{})", "RESHAPE(x[], i32[1,1])", "RESHAPE(x[2,6]) {new_shape=[3,4]}",
        "SPACE_TO_DEPTH(x[1,6,3,4]) {block_size=3}", "SPACE_TO_DEPTH(x[1,2,3,4]) {block_size=1}",
        "DEPTH_TO_SPACE(x[1,2,2,16]) {block_size=2}", "DEPTH_TO_SPACE(x[1,2,2,9]) {block_size=3}",
        "TILE(x[2,3], i64[2,2])", "TILE(x[1,2,1,1], i32[2,1,3,5])", "%y: i32 = BITCAST(x[2,5])",
        "EMBEDDING_LOOKUP(i32<3>, x[4,5])", "EMBEDDING_LOOKUP(i32[1,0], k[4,5])", "EMBEDDING_LOOKUP(i32<1>, k[4,8])",
        *(f"ONE_HOT(i32<{s}>, i32(5), f32(2), f32(-1)) {{axis=-1}}" for s in ("", "1", "3", "1,3", "2,3", "3,1", "1,1,3", "2,3,1")),
        "ONE_HOT(i32<3>, i32(5), f32(2), f32(-1)) {axis=0}", "ONE_HOT(i32<3>, i32(5), f32(2), f32(-1)) {axis=1}",
        "ONE_HOT(i32<3>, i32(5), i32(2), i32(-1)) {axis=-1}", "ONE_HOT(i32<3>, i32(5), f32<>, f32(-1)) {axis=-1}",
    ])  # fmt: skip
    yield from forms("%y: f32 = EMBEDDING_LOOKUP(i32<3>, w[4,8])", "hybrid half packed")
    yield from forms(
        ["GATHER(k[4,5], i32<3>)", "CONCATENATION(x[2,5], k[2,5]) {axis=1}"], "half packed"
    )


def layers() -> Iterator[Form]:
    everything = f"f32 hybrid channels inner16 half packed {QUANTISED}"
    for (n, h, w, c), padding in product(IMAGES, ["SAME", "VALID"]):
        x = f"x{listed([n, h, w, c])}"
        for size, stride in [(1, 1), (1, 2), (2, 1), (3, 1), (3, 2), (2, 3), (4, 2)]:
            steps = f"padding={padding}, stride_h={stride}, stride_w={stride}"
            window = f"filter_height={size}, filter_width={size}"
            yield from forms(f"CONV_2D({x}, w[5,{size},{size},{c}], b[5]) {{{steps}}}", "f32 i8")
            yield from forms(
                f"{pool}({x}) {{{steps}, {window}}}" for pool in ("MAX_POOL_2D", "AVERAGE_POOL_2D")
            )
            yield from forms(
                f"DEPTHWISE_CONV_2D({x}, w[1,{size},{size},{2 * c}], b[{2 * c}]) {{{steps}, depth_multiplier=2}}"
            )
        dilated = f"padding={padding}, {UNIT_STRIDES}, dilation_h_factor=2, dilation_w_factor=3"
        yield from forms(f"CONV_2D({x}, w[4,2,2,{c}], b[4]) {{{dilated}}}")
        yield from forms(
            f"DEPTHWISE_CONV_2D({x}, w[1,2,2,{c}], b[{c}]) {{{dilated}, depth_multiplier=1}}"
        )
    steps = f"padding=SAME, {UNIT_STRIDES}"
    calls = {
        "CONV_2D(x[1,4,4,4], w[4,3,3,4], b[4])": f"{steps}, ",
        "CONV_2D(x[2,4,4,3], w[5,1,1,3], b[5])": f"{steps}, ",
        "DEPTHWISE_CONV_2D(x[1,4,4,4], w[1,3,3,4], b[4])": f"{steps}, depth_multiplier=1, ",
        "DEPTHWISE_CONV_2D(x[1,4,4,3], w[1,3,3,6], b[6])": f"{steps}, depth_multiplier=2, ",
        "TRANSPOSE_CONV(i32[1,8,8,4], w[4,3,3,4], x[1,4,4,4], b[4])": "padding=SAME, stride_h=2, stride_w=2, ",
        "FULLY_CONNECTED(x[3,6], w[5,6], b[5])": "",
        "FULLY_CONNECTED(x[2,3,8], w[4,8], b[4])": "keep_num_dims=true, ",
        "FULLY_CONNECTED(x[2,3,8], w[4,8], b[4])  ": "",
    }
    for call, options in calls.items():
        plain = f"{call.strip()} {{{options[:-2]}}}"
        yield from forms(plain, everything)
        yield from forms((f"{call.strip()} {{{options}{each}}}" for each in ACTIVATIONS), "f32")
        yield from forms(f"{call.strip()} {{{options}{ACTIVATIONS[0]}}}", "i8 hybrid")
        unbiased = re.sub(r"b\[\d\]", "_", plain)
        yield from forms([unbiased, unbiased.replace(", _", "")], "f32 i8")
        for line in (plain, unbiased):
            yield from forms(line.replace("w[", "x["))
        yield from forms([plain.replace("b[", "x["), plain.replace("b[", "x[").replace("w[", "x[")])
    for filters in (
        "w[4,3,3,2], b[4]",
        "w[8,1,1,4], b[8]",
        "w[8,3,3,1], b[8]",
        "w[16,3,3,1], b[16]",
    ):
        yield from forms(f"CONV_2D(x[1,4,4,8], {filters}) {{{steps}}}", "f32 i8 hybrid")
    yield from forms(f"CONV_2D(x[1,4,4,8], x[8,3,3,4], b[8]) {{{steps}}}")
    yield from forms(f"CONV_2D(x[1,4,4,1], w[1,3,3,1], b[1]) {{{steps}}}", "f32 i8 hybrid")
    for padding, size, stride in product(["SAME", "VALID"], [1, 2, 3, 4], [1, 2, 3]):
        least = 3 * stride + (1 if padding == "SAME" else size)
        for out in range(least, least + stride):
            yield from forms(
                f"TRANSPOSE_CONV(i32[1,{out},{out},3], w[3,{size},{size},4], x[1,4,4,4], b[3]) "
                f"{{padding={padding}, stride_h={stride}, stride_w={stride}}}",
                "f32 i8" if stride < 3 else "f32",
            )
    yield from forms(
        "TRANSPOSE_CONV(i32[2,8,4,5], w[5,3,2,3], x[2,4,4,3]) {padding=SAME, stride_h=2, stride_w=1}"
    )
    for pool in ("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D"):
        yield from forms(f"{pool}(x[1,4,4,3]) {{{steps}, {POOL}}}", f"f32 {QUANTISED}")
        yield from forms(f"{pool}(x[1,4,4,3]) {{{steps}, {POOL}, {ACTIVATIONS[2]}}}")
        yield from forms(f"{pool}(x[1,3,3,3]) {{padding=VALID, {UNIT_STRIDES}, {POOL}}}")
    for shape, keeps in product(
        ["[8]", "[1,8]", "[1,1,8]", "[1,3,8]", "[1,1,1,8]", "[2,2,3,8]", "[2,1,2,2,8]"],
        ["true", "false"],
    ):
        yield from forms(
            f"FULLY_CONNECTED(x{shape}, w[5,8], b[5]) {{keep_num_dims={keeps}}}", "f32 hybrid i8"
        )
        yield from forms(f"FULLY_CONNECTED(x{shape}, x[5,8], _) {{keep_num_dims={keeps}}}")
    for shape in ("[1,2,2,2]", "[2,4]", "[16]", "[1,16]", "[2,2,4]", "[8,1]"):
        yield from forms(f"FULLY_CONNECTED(x{shape}, w[5,8], b[5])", "f32 i8")
    for a, b in [
        ("[3,4]", "[4,5]"), ("[1,4]", "[4,5]"), ("[3,1]", "[1,5]"), ("[1,3,4]", "[1,4,5]"), ("[2,3,4]", "[2,4,5]"),
        ("[2,3,4]", "[4,5]"), ("[1,3,4]", "[4,5]"), ("[3,4]", "[2,4,5]"), ("[2,3,4]", "[1,4,5]"), ("[1,3,4]", "[2,4,5]"),
        ("[1,2,3,4]", "[1,2,4,5]"), ("[2,2,3,4]", "[2,2,4,5]"), ("[1,2,3,4]", "[1,1,4,5]"), ("[1,2,3,4]", "[2,4,5]"),
        ("[2,2,3,4]", "[1,2,4,5]"), ("[2,1,3,4]", "[1,2,4,5]"), ("[1,2,3,4]", "[4,5]"), ("[1,1,3,4]", "[4,5]"),
        ("[2,1,3,4]", "[2,4,5]"), ("[2,1,2,3,4]", "[2,1,2,4,5]"),
    ]:  # fmt: skip
        yield from forms([f"BATCH_MATMUL(x{a}, x{b})", f"BATCH_MATMUL(x{a}, k{b})"])
    for shape, option in product(["[4,4]", "[2,4,4]", "[1,2,4,4]"], ["adjoint_lhs", "adjoint_rhs"]):
        for right in (f"x{shape}", f"k{shape}"):
            yield from forms(f"BATCH_MATMUL(x{shape}, {right}) {{{option}=true}}")
    yield from forms(
        [
            "BATCH_MATMUL(k[2,3,4], x[2,4,5])",
            "%a = x[2,4,4]; BATCH_MATMUL(%a, %a) {adjoint_rhs=true}",
        ]
    )
    yield from forms("%a = x[1,4,4]; BATCH_MATMUL(%a, %a) {adjoint_rhs=true}")
    yield from forms(
        ["BATCH_MATMUL(x[2,3,4], w[4,5])", "BATCH_MATMUL(x[2,3,4], w[2,4,5])"],
        "hybrid half packed i8",
    )
    yield from forms("BATCH_MATMUL(x[2,3,4], x[2,4,5])", "i8 i16 mixed")
    yield from forms("BATCH_MATMUL(x[2,4,3], x[1,4,5]) {adjoint_lhs=true}", "f32 i8")
    yield from forms("%y: i32 = BATCH_MATMUL(x[2,3,6], w[6,5])", "i8")
    yield from forms("FULLY_CONNECTED(x[3,8], k[4,8], _)", "i16")
    for name, image, size, option in product(
        ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"], ["[1,4,4,4]", "[2,3,5,3]"], ["[8,8]", "[7,3]", "[1,1]"],
        ["", "align_corners=true", "half_pixel_centers=true"],
    ):  # fmt: skip
        yield from forms(
            f"{name}(x{image}, i32{size}) {{{option}}}", "f32 i8" if size == "[8,8]" else "f32"
        )


def neighbours() -> Iterator[Form]:
    """Pairs that a delegate merges, and results that are both returned and read."""
    steps = f"padding=SAME, {UNIT_STRIDES}"
    layers = [
        f"CONV_2D(x[1,3,3,4], w[4,3,3,4], b[4]) {{{steps}}}",
        f"CONV_2D(x[1,3,3,4], w[1,3,3,4], b[1]) {{{steps}}}",
        f"CONV_2D(x[1,3,3,4], x[4,3,3,4], b[4]) {{{steps}}}",
        f"DEPTHWISE_CONV_2D(x[1,3,3,2], w[1,3,3,4], b[4]) {{{steps}, depth_multiplier=2}}",
        f"TRANSPOSE_CONV(i32[1,3,3,4], w[4,3,3,4], x[1,3,3,4], b[4]) {{{steps}}}",
        "FULLY_CONNECTED(x[3,6], w[4,6], b[4])",
        "FULLY_CONNECTED(x[3,6], w[1,6], b[1])",
        "FULLY_CONNECTED(x[3,6], x[4,6], _)",
        "FULLY_CONNECTED(x[1,3,6], w[4,6], _) {keep_num_dims=true}",
        "BATCH_MATMUL(x[3,6], k[6,4])",
    ]
    for layer, name, constant in product(layers, ["MUL", "ADD"], ["k[4]", "k[]"]):
        yield from forms(f"%a = {layer}; {name}(%a, {constant})")
        yield from forms(f"%out = {layer}; {name}(%out, {constant})")
        if constant == "k[4]":
            yield from forms(
                f"%a = {layer}; {name}({constant}, %a)", "hybrid" if "w[" in layer else "f32"
            )
            yield from forms(f"%a = {layer}; %out = TANH(%a); {name}(%a, {constant})")
    for layer in layers:
        yield from forms([f"%out = {layer}; ADD(%out, %out)", f"%out = {layer}; RELU(%out)"])
        yield from forms(f"%a = {layer}; ADD(%a, %a)")
        first = re.search(r"x\[([\d,]*),(\d)\]", layer)
        assert first
        for name, start in product(["MUL", "ADD"], ["%a", "%out"]):
            rest = layer.replace(first[0], start, 1)
            yield from forms(f"{start} = {name}({first[0]}, k[{first[2]}]); {rest}")
        rest = layer.replace(first[0], "%a", 1)
        yield from forms(f"%a = MUL(x[{first[1]},1], k[{first[2]}]); {rest}")
    makers = [
        "TANH(x[1,2,3,4])", "ADD(x[1,2,3,4], x[1,2,3,4])", "RESHAPE(x[6,4], i32[1,2,3,4])",
        "RESHAPE(x[1,2,3,4], i32[1,2,3,4])", "TRANSPOSE(x[1,3,2,4], i32[0,2,1,3])",
        "SLICE(x[1,2,3,4], i32[0,0,0,0], i32[1,2,3,4])", "CONCATENATION(x[1,2,3,4]) {axis=3}",
    ]  # fmt: skip
    readers = [
        "EXP(%a)", "MUL(%a, x[4])", "RESHAPE(%a, i32[4,6])", "RESHAPE(%a, i32[1,2,3,4])",
        "TRANSPOSE(%a, i32[0,2,1,3])", "%e = EXP(%a); SUB(%a, %e)", "%e = RELU(%a); %f = NEG(%a); DIV(%e, %f)",
    ]  # fmt: skip
    for maker, reader in product(makers, readers):
        yield from forms(f"%a = {maker}; {reader}")
        yield from forms(f"%a = {maker}; {reader}".replace("%a", "%out"))
    for norm in ("rms_norm", "other"):
        for shape in ("[1,3,8]", "[2,8]", "[1,2,3,8]"):
            yield from forms(
                f'STABLEHLO_COMPOSITE(x{shape}, k[8]) {{name="odml.{norm}", decomposition_subgraph_index=norm, '
                'composite_attributes=x"657073696c6f6e000109000400000001000000010000006f12833a0e052601"} | '
                f"graph norm(%v: f32{shape}, %g: f32[8]) {{ %s = MUL(%v, %v) %m = MEAN(%s, i32[-1]) {{keep_dims=true}} "
                "%e = ADD(%m, f32(0.001)) %r = RSQRT(%e) %n = MUL(%v, %r) %z = MUL(%n, %g) return %z }"
            )


def channels() -> Iterator[Form]:
    """The accelerator rounds the last axis up to a multiple of 4, and the rest must not count."""
    for size in (1, 2, 3, 4, 5, 7, 8, 9, 18):
        yield from forms(f"ARG_MAX(x-[2,3,{size}], i32(2)) {{output_type=INT32}}")
        yield from forms(
            f"%v, %i = TOPK_V2(x{sign}[3,{size}], i32({min(size, 3)}))" for sign in "+-"
        )
        yield from forms(f"REVERSE_V2(x[2,3,{size}], i32[2])")
    yield from forms(
        [f"%v, %i = TOPK_V2(x-[{s}], i32(3))" for s in ("8", "1,6", "1,1000", "2,3,4,8")]
    )
    yield from forms([f"ARG_MAX(x-[{s}], i32(0)) {{output_type=INT32}}" for s in ("5", "5,3")])
    for name, sign in [("REDUCE_MAX", "-"), ("REDUCE_MIN", "+"), ("REDUCE_PROD", "+")]:
        for size in (2, 5, 301):
            yield from forms(
                f"{name}(x{sign}[2,{size % 100 if name == 'REDUCE_PROD' else size}], i32[1])",
                "f32 i32",
            )
    yield from forms(
        [
            "%a = LESS(x-[2,5], f32(-0.1)); REDUCE_ALL(%a, i32[1])",
            "%a = GREATER(x-[2,5], f32(-0.1)); REDUCE_ANY(%a, i32[1])",
        ]
    )
    steps = f"padding=SAME, {UNIT_STRIDES}"
    makers = [
        "LOG(x+[1,2,3,5])",
        "RSQRT(x+[1,2,3,5])",
        "DIV(x[1,2,3,5], x+[1,2,3,5])",
        "EXP(x[1,2,3,5])",
    ]
    makers += ["DIV(x[1,2,3,5], k+[5])"]
    readers = [
        "FULLY_CONNECTED(%a, w[4,5], _)", f"CONV_2D(%a, w[4,3,3,5], b[4]) {{{steps}}}", "SUM(%a, i32[3])",
        "MEAN(%a, i32[3])", "REDUCE_MAX(%a, i32[3])", "SOFTMAX(%a) {beta=1}", "BATCH_MATMUL(%a, x[1,2,5,4])",
        "BATCH_MATMUL(x[1,2,4,5], %a) {adjoint_rhs=true}", f"PAD(%a, {paddings([0] * 7 + [3])})",
        "CUMSUM(%a, i32(3))", "CONCATENATION(%a, x[1,2,3,3]) {axis=3}", "FULLY_CONNECTED(x[4,5], %r, _)",
        "TRANSPOSE_CONV(i32[1,4,6,4], w[4,2,2,5], %a) {padding=VALID, stride_h=2, stride_w=2}",
    ]  # fmt: skip
    for maker, reader in product(makers, readers):
        between = "%r = RESHAPE(%a, i32[6,5]); " if "%r" in reader else ""
        yield from forms(f"%a = {maker}; {between}{reader}")


def extremes() -> Iterator[Form]:
    """Special numbers, stated versions, and INT16."""
    for number in (0.5, 1, 2, 3, 4):
        yield from forms([f"POW(f32({number}), x[3,4])", f"DIV(f32({number}), x+[3,4])"])
    yield from forms(
        [
            "POW(f32[4]{2}, x[3,4])",
            "%z = RELU(x[3,4]); POW(%z, f32(1.5))",
            "POW(f32[1,1]{2}, x[3,4])",
        ]
    )
    yield from forms("%z = RELU(x[3,4]); POW(%z, f32(0))")
    yield from forms(f"%z = RELU(x[3,4]); {name}(%z)" for name in ("SQRT", "LOG", "SIGN"))
    for name, number in product(
        ["MAXIMUM", "MINIMUM", "EQUAL"], ["f32(-inf)", "f32(-3.4028235e38)"]
    ):
        yield from forms(f"{name}(x[3,4], {number})")
    for name in ("TANH", "LOGISTIC", "GELU", "ELU", "HARD_SWISH"):
        yield from forms(f"%a = MUL(x[3,4], f32(200)); {name}(%a)")
    yield from forms(
        f"%a = MUL(x[3,4], f32(200)); {last}"
        for last in ("SOFTMAX(%a) {beta=1}", "GELU(%a) {approximate=true}")
    )
    yield from forms("%a = ROUND(x[3,8]); %h = ADD(%a, f32(0.5)); ROUND(%h)")
    yield from forms(
        "%m = ADD(x[2,8], f32[8]{-3.4028235e38,-3.4028235e38,-3.4028235e38,-3.4028235e38,0,0,0,0}); SOFTMAX(%m) {beta=1}"
    )
    yield from forms(
        "%m = ADD(x[2,8], f32[8]{-inf,-inf,-inf,0,-inf,-inf,-inf,-inf}); SOFTMAX(%m) {beta=1}"
    )
    large = "%a = MUL(x[1,1,3,4], i32[1,1,1,4]{100000001,3,33554433,7})"
    for last in ("ADD(%a, i32(1))", "MUL(%a, i32(1))", "DIV(%a, i32(3))", "FLOOR_DIV(%a, i32(3))", "FLOOR_MOD(%a, i32(3))",
        "FLOOR_DIV(%a, x+[1,1,3,4])", "FLOOR_MOD(%a, x+[1,1,3,4])", "DIV(%a, x+[1,1,3,4])", "SUM(%a, i32[3])", "MAXIMUM(%a, i32(0))",
        "RESHAPE(%a, i32[12])", "GATHER(%a, i32[1,0]) {axis=3}", "ABS(%a)", "REDUCE_MAX(%a, i32[3])", "TRANSPOSE(%a, i32[0,1,3,2])"):  # fmt: skip
        yield from forms(f"{large}; {last}", "i32")
    for name in ("ADD", "MUL"):
        yield from forms(
            [
                f"{name}(x[2,5], {other}) {{{ACTIVATIONS[0]}}}"
                for other in ("x[2,5]", "x[1,5]", "k[5]", "k[]")
            ],
            "f32 i32 i8",
        )
        yield from forms(
            [f"{name}(x[2,5], x[5])", f"{name}(x[1,2,3,5], x[5])", f"{name}(x[2,3,5], x[3,5])"],
            "i8 i32",
        )
        yield from forms(
            [f"{name}(x[1,2,3,5], x[5]) {{{ACTIVATIONS[0]}}}", f"%a = x[2,5]; {name}(%a, %a)"],
            "f32 i8 i32",
        )
    yield from forms(
        ["%a = x[1,2,3,5]; ADD_N(%a, %a)", "%a = x[1,2,3,4]; DYNAMIC_UPDATE_SLICE(%a, %a, i32<4>)"]
    )
    yield from forms(
        ["%a = x[2,5]; SELECT_V2(%a, %a, x[2,5])", "%a = x[2,5]; LOGICAL_AND(%a, %a)"], "bool"
    )
    yield from forms(
        ["%a = x[4,4]; FULLY_CONNECTED(%a, %a, _)", "%a = x[4,4]; BATCH_MATMUL(%a, %a)"]
    )
    yield from forms("%a = x[4]; GATHER(%a, i32<4>)", "i32")
    for line in [
        "ADD(x[2,5], x[2,5])", "SUB(x[2,5], x[2,5])", "MUL(x[2,5], x[2,5])", "MUL(x[2,5], k[5])", "MAXIMUM(x[2,5], x[2,5])",
        "ABS(x[2,5])", "NEG(x[2,5])", "SUM(x[2,5], i32[1])", "REDUCE_MAX(x[2,5], i32[1])", "RESHAPE(x[2,5], i32[10])",
        "TRANSPOSE(x[2,5], i32[1,0])", "CONCATENATION(x[2,5], x[2,5]) {axis=1}", "SLICE(x[2,5], i32[0,1], i32[2,3])",
        f"PAD(x[1,2,3,4], {paddings([0, 0, 1, 1, 1, 1, 0, 0])})", "LESS(x[2,5], x[2,5])", "TILE(x[2,5], i32[2,1])",
        "GATHER(x[2,5], i32[1,0])", "CONCATENATION(x[2,5], k[2,5]) {axis=1}", "TANH(x[2,5])", "REDUCE_PROD(x[2,3], i32[1])",
    ]:  # fmt: skip
        yield from forms(line, "inner16")
    for line in ["TANH(%h)", "MAXIMUM(%h, %g)", "MINIMUM(%h, %g)", "GATHER(%h, i32[1,0])", "LOGISTIC(%h)", "NEG(%h)",
        "STRIDED_SLICE(%h, i32[0,1], i32[2,5], i32[1,2])", "TRANSPOSE(%h, i32[1,0])", "SLICE(%h, i32[0,1], i32[2,3])",
        "CONCATENATION(%h, %g) {axis=1}", "FLOOR(%h)", "RESHAPE(%h, i32[10])", "REVERSE_V2(%h, i32[0])"]:  # fmt: skip
        yield from forms(
            f"%h: f16 = CAST(x[2,5]); %g: f16 = CAST(x[2,5]); %r = {line}; %y: f32 = CAST(%r)"
        )
    image, steps = "x[1,4,4,4]", f"padding=SAME, {UNIT_STRIDES}"
    for line, versions in {
        "ADD(x[2,5], x[2,5])": [6], "SUB(x[2,5], x[2,5])": [2, 3], "MUL(x[2,5], x[2,5])": [8], "DIV(x[2,5], x+[2,5])": [2],
        "MAXIMUM(x[2,5], x[2,5])": [4], "ABS(x[2,5])": [5], "GELU(x[2,5])": [3], "TANH(x[2,5])": [2, 3], "RELU(x[2,5])": [2, 3],
        "EQUAL(x[2,5], x[2,5])": [2, 3], "FLOOR_DIV(x[2,5], x+[2,5])": [3], "SOFTMAX(x[2,5]) {beta=1}": [4],
        "CONCATENATION(x[2,5], x[2,5]) {axis=1}": [6, 7], f"CONV_2D({image}, {CONV}": [6, 7],
        f"DEPTHWISE_CONV_2D({image}, w[1,3,3,4], b[4]) {{{steps}, depth_multiplier=1}}": [6, 7],
        f"TRANSPOSE_CONV(i32[1,4,4,4], w[4,3,3,4], {image}) {{{steps}}}": [3, 4], "FULLY_CONNECTED(x[2,4], w[3,4], _)": [14],
        f"MAX_POOL_2D({image}) {{{steps}, {POOL}}}": [2, 3], f"PAD({image}, {paddings([0, 0, 1, 1, 1, 1, 0, 0])})": [5, 6],
        "SLICE(x[2,5], i32[0,1], i32[2,3])": [8], "STRIDED_SLICE(x[2,5], i32[0,1], i32[2,3], i32[1,1])": [2, 3, 4],
        "TRANSPOSE(x[2,5], i32[1,0])": [9], "SELECT_V2(bool<2,5>, x[2,5], x[2,5])": [2], "SELECT(bool<2,5>, x[2,5], x[2,5])": [2],
        "%v, %i = TOPK_V2(x[2,8], i32(2))": [2], f"RESIZE_BILINEAR({image}, i32[8,8])": [3, 4], "GATHER(x[2,5], i32[1,0])": [7],
        "MEAN(x[2,5], i32[1])": [3], "%y: i32 = CAST(x[2,5])": [5], "BATCH_MATMUL(x[3,4], x[4,5])": [4],
        f"%y: i8{quantization(0.05, 3)} = QUANTIZE(x[2,5])": [2, 3],
    }.items():  # fmt: skip
        yield from forms(f"{line} with {{version={version}}}" for version in versions)
    yield from forms((f"%y: f32 = DEQUANTIZE(x[2,5]) with {{version={v}}}" for v in (3, 4)), "i8")


def placements() -> Iterator[Form]:
    """More shapes for the operators whose faults depend on sizes."""
    for size, kernel, stride in product([3, 5], [2, 3, 4, 5], [2]):
        for out in (2 * size - 1, 2 * size):
            yield from forms(
                f"TRANSPOSE_CONV(i32[1,{out},8,3], w[3,{kernel},2,4], x[1,{size},4,4], b[3]) "
                f"{{padding=SAME, stride_h={stride}, stride_w=2}}"
            )
    for name, image in product(
        ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"], ["[2,4,4,4]", "[3,1,1,4]"]
    ):
        yield from forms(f"{name}(x{image}, i32[8,8])", "i8")
    for shape in ("[6]", "[2,3,5]", "[2,3,2,5]", "[2,1,3,2,3]"):
        yield from forms(
            [f"ARG_MAX(x{shape}, i32(-1)) {{output_type=INT32}}", f"MEAN(x{shape}, i32[-1])"], "i8"
        )
    for shape in ([4], [3, 6], [1, 6], [3, 4, 6], [1, 4, 6], [3, 3, 4, 6], [1, 3, 4, 6]):
        for axis in range(len(shape)):
            update = listed(
                max(size - 2, 1) if at == axis else size for at, size in enumerate(shape)
            )
            yield from forms(
                f"%at = MAXIMUM(i32<{len(shape)}>, i32(1)); DYNAMIC_UPDATE_SLICE(x{listed(shape)}, x{update}, %at)"
            )
    for shape in (
        "1",
        "6",
        "1,6",
        "6,1",
        "4,3",
        "1,1,6",
        "1,6,1",
        "6,1,1",
        "2,3,4",
        "4,3,1",
        "2,1,3",
    ):
        yield from forms(
            f"%a = ADD(i32<{shape}>, i32<{shape}>); ONE_HOT(%a, i32(6), f32(2), f32(-1)) {{axis=-1}}"
        )
    yield from forms(
        [
            "ONE_HOT(i32<1>, i32(5), f32(2), f32(-1)) {axis=1}",
            "ONE_HOT(i32<3,1>, i32(5), f32(2), f32(-1)) {axis=1}",
        ]
    )
    for left in ("[3,4]", "[2,3,4]", "[1,2,3,4]"):
        yield from forms(f"BATCH_MATMUL(x{left}, k[5,4]) {{adjoint_rhs=true}}", "f32 half")
        yield from forms(f"BATCH_MATMUL(x{left}, k[3,5]) {{adjoint_lhs=true}}")
        yield from forms(f"BATCH_MATMUL(x{left}, w[4,5])", "i8 hybrid")
    yield from forms(
        [
            "BATCH_MATMUL(x[1,4], x[1,5]) {adjoint_lhs=true}",
            "BATCH_MATMUL(x[3,4], x[1,4]) {adjoint_rhs=true}",
        ]
    )
    yield from forms(
        [
            "BATCH_MATMUL(x[3,4], x[1,4,5])",
            "BATCH_MATMUL(x[3,4], k[1,1,4,5])",
            "BATCH_MATMUL(x[2,3,4], x[1,2,4,5])",
        ]
    )
    yield from forms("%y: f32 = EMBEDDING_LOOKUP(i32<3>, w[4,8])", "channels")
    yield from forms(
        [
            "%y: f32 = EMBEDDING_LOOKUP(i32<3>, w[4,5])",
            "%w: f32 = DEQUANTIZE(w[4,3,3,4]); CONV_2D(x[1,4,4,4], %w, b[4]) {padding=SAME, stride_h=1, stride_w=1}",
        ],
        "channels",
    )
    yield from forms("EMBEDDING_LOOKUP(i32<3>, k[4,8])", "i8 i32")
    yield from forms(
        [
            "MUL(x[1,5], k[1,5])",
            "MUL(x[3,5], k[1,5])",
            "MUL(x[2,3,5], k[1,3,5])",
            "MUL(x[2,2,3,5], k[2,2,3,5])",
        ],
        "packed",
    )
    yield from forms(
        [
            "SELECT_V2(bool<2,3,5>, x[2,3,5], k[2,3,5])",
            "PACK(x[2,5], k[2,5]) {values_count=2}",
            "BATCH_MATMUL(x[1,2,3,4], k[1,2,4,5])",
        ],
        "half",
    )
    yield from forms(
        [
            "SUB(x[1,2,3,6], x[2,2,3,6])",
            "SUB(x[1,6], k[2,1,1,6])",
            "SUB(x[1,1,3,1], k[1,2,3,6])",
            "SUB(x[1,2,3,1], k[1,2,3,6])",
        ]
    )
    yield from forms(
        [
            "GATHER(k[3,4,5], i32<6>) {axis=1}",
            "GATHER(k[5], i32<6>)",
            "GATHER(k[2,3,4,5], i32<6>)",
            "GATHER(x[2,3,5], i32[2,0]) {axis=1, batch_dims=1}",
        ]
    )
    yield from forms(
        [
            "STRIDED_SLICE(x[3,3,3], i32[0,0], i32[3,3], i32[1,1])",
            "STRIDED_SLICE(x[3,4], i32[0], i32[3], i32[1])",
            "STRIDED_SLICE(x[2,3,5], i32[1], i32[2], i32[1])",
        ]
    )
    for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
        yield from forms(f"{name}(x-[1,5,5,3]) {{padding=SAME, stride_h=2, stride_w=2, {POOL}}}")
        yield from forms(
            f"{name}(x[2,4,4,3]) {{padding=VALID, stride_h=4, stride_w=4, filter_height=4, filter_width=4}}"
        )
    yield from forms(
        f"DEPTHWISE_CONV_2D(x[1,3,3,1], w[1,1,1,4], b[4]) {{padding=SAME, {UNIT_STRIDES}, depth_multiplier=4}}"
    )
    for stride, padding in product([1, 2], ["SAME", "VALID"]):
        yield from forms(
            f"CONV_2D(x[2,4,4,3], x[5,3,3,3], b[5]) {{padding={padding}, stride_h={stride}, stride_w={stride}}}"
        )
    yield from forms(
        "CONV_2D(x[1,1,1,4], w[5,1,1,4], b[5]) {padding=SAME, stride_h=2, stride_w=2}", "i8"
    )
    yield from forms(
        "CONV_2D(x[1,4,4,4], w[5,1,1,4], b[5]) {padding=SAME, stride_h=2, stride_w=2}",
        "hybrid channels u8",
    )
    yield from forms(
        "CONV_2D(x[1,32,32,32], w[32,3,3,32], b[32]) {padding=SAME, stride_h=1, stride_w=1}"
    )
    yield from forms(
        [
            f"PAD(x[1,3,5], {paddings([0, 0, 1, 2, 0, 0])})",
            f"PAD(x[2,1,3,5], {paddings([0, 0, 1, 2, 0, 0, 1, 0])})",
        ],
        "i32 i8",
    )
    yield from forms(f"PADV2(x[1,1,3,5], {paddings([0, 0, 1, 2, 0, 0, 1, 0])}, k[])", "bool")


def chains() -> Iterator[Form]:
    """Merges that reach through other operators, or take a tensor that the CPU reads."""
    steps = f"padding=VALID, {UNIT_STRIDES}"
    around = paddings([0, 0, 1, 1, 1, 1, 0, 0])
    conv = f"CONV_2D(x[1,5,5,4], {CONV}"
    pool = f"AVERAGE_POOL_2D(%p) {{{steps}, {POOL}}}"
    yield from forms([
        f"%a = {conv}; %out = MUL(%a, k[4]); ADD(%out, k[4])", f"%a = {conv}; %out = ADD(%a, k[4]); MUL(%out, k[4])",
        f"%a = {conv}; %out = MUL(%a, k[4]); MUL(%out, k[4])", f"%a = {conv}; %out = ADD(%a, k[4]); ADD(%out, k[4])",
        f"%out = {conv}; %r = RESHAPE(%out, i32[1,3,3,4]); MUL(%r, k[4])",
        f"%a = {conv}; %out = RESHAPE(%a, i32[1,3,3,4]); MUL(%out, k[4])",
        "%out = FULLY_CONNECTED(x[3,6], w[4,6], b[4]); %r = RESHAPE(%out, i32[3,1,4]); MUL(%r, k[4])",
        "%out = FULLY_CONNECTED(x[2,3,6], w[4,6], b[4]); MUL(%out, k[4])",
        f"%out = {conv}; SUB(%out, k[4])", f"%out = {conv}; DIV(%out, k+[4])", f"%out = {conv}; MUL(%out, k[1,3,3,4])",
        f"%out = {conv}; ADD(%out, k[4]) {{{ACTIVATIONS[0]}}}", f"%out = {conv}; MUL(k[1,1,1,4], %out)",
        f"%out = {conv[:-1]}, {ACTIVATIONS[0]}}}; MUL(%out, k[4])",
        f"%a = {conv}; %out = SUB(%a, f32(0)); MUL(%out, k[4])",
        f"%out = MUL(x[1,5,5,4], k[4]); %m = MUL(%out, k[4]); CONV_2D(%m, {CONV}",
        f"%out = MUL(x[1,5,5,4], k[4]); %m = ADD(%out, k[4]); CONV_2D(%m, {CONV}",
        f"%out = ADD(x[1,5,5,4], k[4]); %m = MUL(%out, k[4]); CONV_2D(%m, {CONV}",
        f"%out = MUL(x[1,5,5,4], k[4]); %m = PAD(%out, {around}); CONV_2D(%m, {CONV}",
        f"%a = ADD(x[1,5,5,4], k[4]); %m = PAD(%a, {around}); CONV_2D(%m, {CONV}",
        f"%out = ADD(x[1,5,5,4], k[4]); CONV_2D(%out, {CONV}", f"%a = ADD(x[1,5,5,1], k[4]); CONV_2D(%a, {CONV}",
        f"%out = MUL(x[1,5,5,4], k[]); CONV_2D(%out, {CONV}", f"%out = ADD(x[1,5,5,4], k[]); CONV_2D(%out, {CONV}",
        f"%out = MUL(x[1,5,5,4], k[4]) {{{ACTIVATIONS[0]}}}; CONV_2D(%out, {CONV}",
        f"%out = ADD(x[1,5,5,4], k[4]); DEPTHWISE_CONV_2D(%out, w[1,3,3,4], b[4]) {{{steps}, depth_multiplier=1}}",
        f"%a = MUL(x[1,5,5,8], k[8]); CONV_2D(%a, w[8,3,3,4], b[8]) {{{steps}}}",
        f"%a = ADD(x[1,5,5,8], k[8]); CONV_2D(%a, w[8,3,3,4], b[8]) {{{steps}}}",
        f"%a = MUL(x[1,5,5,8], k[8]); CONV_2D(%a, w[8,3,3,1], b[8]) {{{steps}}}",
        f"%a = {conv}; %out = LOG_SOFTMAX(%a); MUL(%a, k[4])",
        f"%a = {conv}; %l = LOG_SOFTMAX(%a); %m = MUL(%a, k[4]); ADD(%m, %l)",
        f"%a = {conv}; %m = MUL(%a, k[4]); %l = LOG_SOFTMAX(%m); ADD(%a, %l)",
        f"%a = {conv}; %m = MUL(%a, k[4]); %out = ADD(%a, k[4]); TANH(%m)",
        f"%a = PAD(x[1,4,4,4], {around}); %p = PAD(%a, {around}); {pool}",
        f"%a = PADV2(x[1,4,4,4], {around}, f32(2)); %p = PAD(%a, {around}); CONV_2D(%p, {CONV}",
        f"%a = PAD(x[1,4,4,4], {around}); %p = SUB(%a, f32(0)); {pool}",
        f"%a = PAD(x[1,4,4,4], {around}); %p = SLICE(%a, i32[0,0,0,0], i32[1,6,6,4]); {pool}",
        f"%a = PAD(x[1,4,6], {paddings([0, 0, 1, 1, 0, 0])}); %p = RESHAPE(%a, i32[1,1,6,6]); AVERAGE_POOL_2D(%p) {{{steps}, filter_height=1, filter_width=3}}",
        f"%r = RELU(x[1,4,4,4]); %p = PAD(%r, {around}); MAX_POOL_2D(%p) {{{steps}, {POOL}}}",
        f"%p = PADV2(x[1,4,4,4], {around}, f32(-inf)); MAX_POOL_2D(%p) {{{steps}, {POOL}}}",
        f"%p = PADV2(x[1,4,4,4], {around}, f32(-3.4028235e38)); MAX_POOL_2D(%p) {{{steps}, {POOL}}}",
        f"%p = PAD(x[1,4,4,4], {around}); AVERAGE_POOL_2D(%p) {{{steps}, filter_height=6, filter_width=6}}",
        f"%p = PAD(x[1,4,4,4], {around}); CONV_2D(%p, x[4,3,3,4], b[4]) {{{steps}}}",
        f"%p = PAD(x[1,1,1,4], {around}); CONV_2D(x[1,4,4,4], %p, b[1]) {{{steps}}}",
        f"%p = PAD(x[1,4,4,4], {around}); FULLY_CONNECTED(%p, w[3,4], b[3]) {{keep_num_dims=true}}",
        f"%p = PADV2(x[1,4,4,4], {around}, f32(2)); FULLY_CONNECTED(%p, w[3,4], b[3]) {{keep_num_dims=true}}",
        f"%p = PAD(x[1,4,4,4], {around}); CONV_2D(%p, w[4,1,1,4], b[4]) {{{steps}}}",
        f"%out = PAD(x[1,2,3,4], {paddings([0] * 7 + [4])}); ADD(%out, x[1,2,3,8])",
        f"%p = PAD(x[1,2,3,4], {paddings([0] * 7 + [4])}); %q = PAD(x[1,2,3,4], {paddings([0] * 7 + [4])}); ADD(%p, %q)",
        f"%a = x[1,2,3,4]; %p = PAD(%a, {paddings([0] * 7 + [4])}); ADD(%p, x[8])",
        f"%p = PAD(x[1,1,1,4], {paddings([0] * 7 + [4])}); ADD(%p, x[1,2,3,8])",
        f"%p = PAD(x[1,2,3,4], {paddings([0] * 7 + [2])}); ADD(x[1,2,3,6], %p)",
        "%t = TANH(x[2,5]); %a = CONCATENATION(%t) {axis=1}; EXP(%a)",
        "%t = TANH(x[2,5]); %out = RESHAPE(%t, i32[2,5]); %out2 = RESHAPE(%t, i32[2,1,5]); EXP(%t)",
        "%out = TANH(x[2,5]); RESHAPE(%out, i32[2,1,5])", "%t = TANH(x[2,5]); %r = RESHAPE(%t, i32[2,1,5]); %s = RESHAPE(%t, i32[2,1,5]); SUB(%r, %s)",
        "%t = TANH(x[2,5]); %r = RESHAPE(%t, i32[2,5]); SUB(%r, %t)", "%t = TANH(x[2,5]); %r = RESHAPE(%t, i32[2,5]); MUL(%t, %r)",
        "%t = TANH(x[2,5]); %r = RESHAPE(%t, i32[2,5]); CONCATENATION(%r, %t) {axis=1}",
        "%t = TANH(x[1,5]); %r = RESHAPE(%t, i32[1,1,5]); ADD(%r, %t)",
        "%a = x[1,4,4,4]; %r = RESIZE_BILINEAR(%a, i32[4,4]); EXP(%r)",
        "%out = TRANSPOSE(x[2,3,4], i32[0,2,1]); BATCH_MATMUL(x[2,5,4], %out)",
    ])  # fmt: skip
    for line in [
        f"%out = {conv}; MUL(%out, k[4])", f"%out = MUL(x[1,5,5,4], k[4]); CONV_2D(%out, {CONV}",
        "%out = FULLY_CONNECTED(x[3,6], w[4,6], b[4]); ADD(%out, k[4])", f"%a = {conv}; MUL(%a, k[4])",
        f"%out = PAD(x[1,4,4,4], {around}); CONV_2D(%out, {CONV}", f"%a = {conv}; ADD(%a, k[4])",
        f"%a = MUL(x[1,5,5,4], k[4]); CONV_2D(%a, {CONV}", f"%a = ADD(x[1,5,5,4], k[4]); CONV_2D(%a, {CONV}",
        f"%out = CONV_2D(x[1,3,3,4], w[4,1,1,4], b[4]) {{{steps}}}; ADD(%out, k[4])",
        f"%out = DEPTHWISE_CONV_2D(x[1,3,3,4], w[1,3,3,4], b[4]) {{{steps}, depth_multiplier=1}}; ADD(%out, k[4])",
    ]:  # fmt: skip
        yield from forms(line, "channels half i8")


HYBRID = "f32/i8/tensor f32/i8/channels f32/i4/tensor f32/i4/channels"
INTEGER = """i8/i8/tensor i8/i8/channels i8/i4/tensor i8/i4/channels u8/u8/tensor u8/skewed/tensor
    i16/i8/tensor i16/i8/channels"""


def weights() -> Iterator[Form]:
    """Layers that are too large for their weights to become floats unnoticed."""
    same = f"padding=SAME, {UNIT_STRIDES}"
    dense = "FULLY_CONNECTED(x[3,64], w[17,64], b[17])"
    conv = "CONV_2D(x[2,5,4,15], w[7,3,3,15], b[7]) {padding=SAME, stride_h=2, stride_w=1"
    depthwise = f"DEPTHWISE_CONV_2D(x[2,4,5,3], w[1,3,3,6], b[6]) {{{same}, depth_multiplier=2}}"
    transposed = "TRANSPOSE_CONV(i32[2,6,8,7], w[7,3,3,15], x[2,3,4,15], b[7]) {padding=SAME, stride_h=2, stride_w=2"
    yield from forms([dense, f"{conv}}}", f"{transposed}}}"], f"{HYBRID} {INTEGER} i16/i4/channels")
    yield from forms(depthwise, f"f32/i8/channels f32/i4/channels {INTEGER}")
    yield from forms(dense, "f32/i4/blocks f32/i2/channels i8/i2/channels")
    yield from forms([
        f"{dense} {{{ACTIVATIONS[2]}}}", f"{conv}, {ACTIVATIONS[1]}}}",
        "FULLY_CONNECTED(x[2,1,3,33], w[31,33], _) {keep_num_dims=true}",
        f"FULLY_CONNECTED(x[2,3,11], w[31,33]) {{{ACTIVATIONS[0]}}}", "FULLY_CONNECTED(x[1000], w[1,1000], b[1])",
        f"CONV_2D(x[1,4,4,32], w[6,3,3,16], b[6]) {{{same}, dilation_h_factor=2, dilation_w_factor=2}}",
    ], "f32/i8/tensor f32/i8/channels f32/i4/channels i8/i8/channels u8/skewed/tensor")  # fmt: skip
    yield from forms([
        "FULLY_CONNECTED(x+[3,64], w[17,64], b[17]) {asymmetric_quantize_inputs=true}",
        f"FULLY_CONNECTED(x[2,2,320], w[5,320], x[5]) {{asymmetric_quantize_inputs=true, keep_num_dims=true, {ACTIVATIONS[0]}}}",
        "FULLY_CONNECTED(x[2,32], w[4,32], b[4])", "%y: f32 = EMBEDDING_LOOKUP(i32<3>, w[20,64])",
        "%w = w[20,64]; %e: f32 = EMBEDDING_LOOKUP(i32<3>, %w); FULLY_CONNECTED(%e, %w, _)",
    ], f"{HYBRID} f32/i4/blocks")  # fmt: skip
    yield from forms(
        ["%y: f32 = EMBEDDING_LOOKUP(i32<1>, w[5,3,2])", "FULLY_CONNECTED(x[2,16], w[3,16], _)"],
        HYBRID,
    )
    yield from forms(
        f"{conv.replace('x[2', 'x[1')}, dilation_h_factor=2}}", f"{HYBRID} i8/i8/channels"
    )
    yield from forms(f"CONV_2D(x[2,5,4,12], w[80,1,1,3], b[80]) {{{same}}}", "f32/i8/channels")
    yield from forms("%w: f32 = DEQUANTIZE(w[4,6]); MUL(x[4,6], %w)", f"{HYBRID} f32/u8/channels")
    yield from forms([
        "BATCH_MATMUL(x[2,3,40], w[40,24])", "BATCH_MATMUL(x[2,40,3], w[1,24,40]) {adjoint_lhs=true, adjoint_rhs=true}",
        "BATCH_MATMUL(x[2,3,40], w[2,40,24]) {asymmetric_quantize_inputs=true}",
        "BATCH_MATMUL(x[2,40,3], w[40,24]) {adjoint_lhs=true}", "BATCH_MATMUL(x[2,3,40], w[24,40]) {adjoint_rhs=true}",
    ], "f32/i8/tensor f32/i8/channels f32/i4/tensor i8/i8/tensor i16/i8/tensor")  # fmt: skip
    for type in ("INT32", "INT64"):
        option = f"quantized_bias_type={type}}}"
        lines = [f"{dense} {{{option}", f"{conv}, {option}", f"{transposed}, {option}"]
        yield from forms([*lines, lines[0].replace("b[17]", "_")], "i16/i8/tensor i16/i8/channels")


def unsigned() -> Iterator[Form]:
    image, pool = "x[2,4,6,3]", f"padding=SAME, stride_h=2, stride_w=1, {POOL}"
    other = quantization(0.011, 37)
    yield from forms([
        f"%a = AVERAGE_POOL_2D({image}) {{{pool}}}; %out = RESHAPE(%a, i32[4,18]); SOFTMAX(%out) {{beta=0.7}}",
        f"%a = MAX_POOL_2D({image}) {{{pool}, {ACTIVATIONS[1]}}}; %r = RESHAPE(%a, i32[12,6]); SUB(k[6], %r)",
        f"RESIZE_BILINEAR({image}, i32[7,5]) {{half_pixel_centers=true}}", f"RESIZE_NEAREST_NEIGHBOR({image}, i32[7,5])",
        f"%y: u8{other} = CONCATENATION({image}, k[2,4,6,1]) {{axis=3}}", f"%y: u8{other} = MEAN({image}, i32[1,2])",
        f"%y: u8{other} = QUANTIZE(x[2,5])", f"%y: u8{other} = RELU6(x[2,5])", f"%y: u8{other} = TANH(x[2,5])",
        f"%y: u8{other} = LEAKY_RELU(x[2,5]) {{alpha=0.3}}", f"%y: u8{quantization(0.011, 0)} = SOFTMAX(x[2,5]) {{beta=1}}",
        f"%y: u8{quantization(2**-7, 128)} = L2_NORMALIZATION(x[2,5])", f"%y: u8{quantization(2**-4, 255)} = LOG_SOFTMAX(x[2,5])",
        f"PADV2({image}, {paddings([0, 0, 1, 2, 0, 1, 0, 0])}, k[])", f"SPACE_TO_BATCH_ND({image}, i32[2,2], {paddings([1, 1, 0, 2])})",
        "%y: f32 = CAST(x[2,5])", "%y: i8 = CAST(x[2,5])",
    ], "u8")  # fmt: skip
    yield from forms([
        "%b: u8 = CAST(x+[2,4,3]); %t = TRANSPOSE(%b, i32[2,0,1]); %y: f32 = CAST(%t)",
        f"%p = PAD(u8<2,3>, {paddings([1, 0, 0, 2])}); %out = CONCATENATION(%p, %p); %y: i32 = CAST(%p)",
        "%n = MUL(i32<2,5>, i32[5]{-1,127,128,255,300}); %out: i8 = CAST(%n); %y: u8 = CAST(%n)",
    ])  # fmt: skip
    yield from forms(f"%y: i8{quantization(0.011, 37)} = QUANTIZE(x[2,5])", "i8")
    yield from forms(f"%y: i8{quantization(0.011, 37)} = TANH(x[2,5])", "i8")


def newer_versions() -> Iterator[Form]:
    """What came after TensorFlow Lite 2.14, beside the layers of `weights`."""
    halves = [
        "ADD(%h, %h)", "MUL(%h, %h)", "SOFTMAX(%h) {beta=1}", "GELU(%h)", "SIN(%h)", "COS(%h)",
        "SLICE(%h, i32[0,1], i32[2,3])", "TRANSPOSE(%h, i32[1,0])", "CONCATENATION(%h, %h)",
        "DYNAMIC_UPDATE_SLICE(%h, f16[1,1]{x\"003c\"}, i32<2>)",
    ]  # fmt: skip
    yield from forms(f"%h: f16 = CAST(x[2,5]); %s = {each}; %y: f32 = CAST(%s)" for each in halves)
    step = quantization(0.05, 0)
    rows = f'%t{step} = i4[3,2]{{x"f7083a"}}; %rows: i4{step} = GATHER(%t, i32<3>)'
    yield from forms(f"{rows}; %y: f32 = DEQUANTIZE(%rows)")
    edges = "edge_padding_low=[1,-1,0], edge_padding_high=[-2,3,0], interior_padding=[2,1,0]"
    yield from forms([
        '%w: f32 = CAST(i4[3]{x"f708"}); MUL(x[2,3], %w)', '%w: f32 = CAST(i2[4]{x"e4"}); MUL(x[2,4], %w)',
        "EQUAL(i16<2,5>, i16<5>)", "DYNAMIC_UPDATE_SLICE(x[3,5], x[1,2], i64<2>)",
        "DILATE(x[2,3], i32[2,3], f32[]{0.5})", f"STABLEHLO_PAD(x[3,4,2], x[]) {{{edges}}}",
        "STABLEHLO_AND(bool<2,3>, bool<2,3>)",
    ])  # fmt: skip
    names = ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")
    yield from forms([f"STABLEHLO_{name}(x[2,3], x[2,3])" for name in names], "f32 i32")
    yield from forms(
        [f"PAD(x[2,3], {paddings([1, 0, 0, 2])})", "GATHER_ND(x[2,3], i32<4,1>)"], "bool"
    )


FAMILIES = {
    family.__name__: list(dict.fromkeys(family()))
    for family in (
        unary,
        binary,
        selections,
        reductions,
        pads,
        movement,
        layers,
        weights,
        unsigned,
        newer_versions,
        neighbours,
        channels,
        extremes,
        placements,
        chains,
    )
}
