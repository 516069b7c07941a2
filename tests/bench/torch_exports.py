"""Networks in the forms that PyTorch's converters give them, as text models."""

import math
from dataclasses import dataclass

import numpy as np
from flatbuffers import flexbuffers

Shape = tuple[int, ...]


@dataclass
class Tensor:
    name: str
    shape: Shape

    def __str__(self) -> str:
        return self.name


def listed(items: Shape) -> str:
    return ",".join(map(str, items))


def ints(*numbers: int) -> str:
    return f"i32[{listed(numbers)}]"


def noise(*shape: int) -> Tensor:
    return Tensor(f"f32[{listed(shape)}]{{noise}}", shape)


def number(value: float) -> Tensor:
    return Tensor(f"f32({value:.8g})", ())


class Graph:
    def __init__(self, name: str = "main") -> None:
        self.name = name
        self.inputs: list[str] = []
        self.lines: list[str] = []

    def input(self, name: str, *shape: int, type: str = "f32") -> Tensor:
        self.inputs.append(f"%{name}: {type}[{listed(shape)}]")
        return Tensor(f"%{name}", shape)

    def text(self, *outputs: Tensor) -> list[str]:
        head = f"graph {self.name}({', '.join(self.inputs)}) {{"
        return [head, *self.lines, f"return {', '.join(map(str, outputs))} }}"]

    def op(self, code: str, shape: Shape, *operands: object, **options: object) -> Tensor:
        result = Tensor(f"%t{len(self.lines)}", shape)
        fields = ", ".join(f"{key}={value}" for key, value in options.items())
        line = f"{result} = {code}({', '.join(map(str, operands))})"
        line += f" {{{fields}}}" if fields else ""
        self.lines.append(line + (" with {version=2}" if code == "BROADCAST_TO" else ""))
        return result

    def each(self, code: str, *operands: Tensor, **options: object) -> Tensor:
        """An elementwise operator."""
        shape = np.broadcast_shapes(*(x.shape for x in operands))
        return self.op(code, shape, *operands, **options)

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return self.op("RESHAPE", shape, x, ints(*shape))

    def transpose(self, x: Tensor, *axes: int) -> Tensor:
        return self.op("TRANSPOSE", tuple(x.shape[axis] for axis in axes), x, ints(*axes))

    def last_axis_slice(self, x: Tensor, begin: int, size: int) -> Tensor:
        shape = (*x.shape[:-1], size)
        return self.op("SLICE", shape, x, ints(*[0] * (len(shape) - 1), begin), ints(*shape))

    def last_axis_join(self, a: Tensor, b: Tensor) -> Tensor:
        shape = (*a.shape[:-1], a.shape[-1] + b.shape[-1])
        return self.op("CONCATENATION", shape, a, b, axis=len(shape) - 1)

    def dense(self, x: Tensor, units: int, bias: bool = True) -> Tensor:
        operands = x, noise(units, x.shape[-1]), noise(units) if bias else "_"
        return self.op("FULLY_CONNECTED", (*x.shape[:-1], units), *operands, keep_num_dims="true")

    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        """Of operands with a batch of 1 and heads, which the converter merges."""
        a, b = self.reshape(a, *a.shape[-3:]), self.reshape(b, *b.shape[-3:])
        return self.op("BATCH_MATMUL", (*a.shape[:2], b.shape[2]), a, b)

    def conv(
        self, x: Tensor, filters: int | None, size: int = 1, stride: int = 1, **options: object
    ) -> Tensor:
        """On NHWC; depthwise without `filters`. PyTorch's padding is not SAME under a stride."""
        _, height, width, channels = x.shape
        if stride > 1:
            edge = size // 2
            x = self.op("PAD", (), x, f"i32[4,2]{{0,0,{edge},{edge},{edge},{edge},0,0}}")
        padding = "SAME" if stride == 1 and size > 1 else "VALID"
        options |= {"padding": padding, "stride_h": stride, "stride_w": stride}
        shape = (1, height // stride, width // stride, filters or channels)
        if filters:
            weights = noise(filters, size, size, channels)
            return self.op("CONV_2D", shape, x, weights, noise(filters), **options)
        operands = x, noise(1, size, size, channels), noise(channels)
        return self.op("DEPTHWISE_CONV_2D", shape, *operands, depth_multiplier=1, **options)


def grouped_attention(g: Graph, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
    """Of tensors with the heads before the positions."""
    _, heads, _, depth = q.shape
    _, groups, length, _ = k.shape

    def repeated(x: Tensor) -> Tensor:
        shape = (1, groups, heads // groups, length, depth)
        x = g.op("BROADCAST_TO", shape, g.reshape(x, 1, groups, 1, length, depth), ints(*shape))
        return g.reshape(x, 1, heads, length, depth)

    scale = number(depth**-0.25)
    keys = g.transpose(g.each("MUL", repeated(k), scale), 0, 1, 3, 2)
    scores = g.matmul(g.each("MUL", q, scale), keys)
    weights = g.each("SOFTMAX", g.each("ADD", scores, mask) if mask else scores, beta=1)
    return g.reshape(g.matmul(weights, repeated(v)), *q.shape)


def cached_attention(g: Graph, q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
    """Of tensors with the positions before the heads."""
    q, k, v = (g.transpose(x, 0, 2, 1, 3) for x in (q, k, v))
    return g.transpose(grouped_attention(g, q, k, v, mask), 0, 2, 1, 3)


def attention_step(heads: int = 16, groups: int = 4, length: int = 1024) -> list[str]:
    g = Graph()
    q = g.input("q", 1, heads, 1, 64)
    k, v = (g.input(name, 1, groups, length, 64) for name in "kv")
    return g.text(grouped_attention(g, q, k, v, None))


def decoder_step(composite: bool = False) -> list[str]:
    """One token of a Llama with caches of 1,024 positions. Its attention may be a composite."""
    layers, heads, groups = 4, 16, 4
    depth, length = 64, 1024
    width, shared = heads * depth, heads // groups * depth
    g = Graph()
    x, mask = g.input("x", 1, 1, width), g.input("mask", 1, 1, 1, length)
    cos, sin = (g.input(name, 1, 1, depth // 2) for name in ("cos", "sin"))
    position = g.reshape(g.input("position", 1, type="i32"))
    start = g.op("PACK", (4,), "i32(0)", position, "i32(0)", "i32(0)", values_count=4)

    def rms_norm(x: Tensor) -> Tensor:
        mean = g.op("MEAN", (1, 1), g.each("MUL", x, x), ints(2))
        root = g.each("RSQRT", g.reshape(g.each("ADD", mean, number(1e-5)), 1, 1, 1))
        return g.each("MUL", g.each("MUL", x, root), noise(width))

    def rotated(x: Tensor) -> Tensor:
        rows = g.reshape(x, 1, math.prod(x.shape) // depth, 1, depth)
        a, b = (g.last_axis_slice(rows, begin, depth // 2) for begin in (0, depth // 2))
        first = g.each("SUB", g.each("MUL", a, cos), g.each("MUL", b, sin))
        second = g.each("ADD", g.each("MUL", b, cos), g.each("MUL", a, sin))
        return g.reshape(g.last_axis_join(first, second), 1, 1, rows.shape[1], depth)

    caches, bodies = [], []
    for layer in range(layers):
        qkv = g.dense(rms_norm(x), groups * (shared + 2 * depth), bias=False)
        qkv = g.reshape(qkv, 1, 1, groups, shared + 2 * depth)
        q = rotated(g.last_axis_slice(qkv, 0, shared))
        rows = {
            "k": rotated(g.last_axis_slice(qkv, shared, depth)),
            "v": g.last_axis_slice(qkv, shared + depth, depth),
        }
        for name, row in rows.items():
            cache = g.input(f"cache_{name}{layer}", 1, length, groups, depth)
            caches.append(g.op("DYNAMIC_UPDATE_SLICE", cache.shape, cache, row, start))
        operands = q, *caches[-2:], mask
        if composite:
            body = Graph(f"attention{layer}")
            inputs = [body.input(f"x{i}", *each.shape) for i, each in enumerate(operands)]
            bodies += body.text(cached_attention(body, *inputs))
            mixed = g.op(
                "STABLEHLO_COMPOSITE",
                q.shape,
                *operands,
                name='"odml.scaled_dot_product_attention"',
                decomposition_subgraph_index=layer + 1,
                composite_attributes=f'x"{flexbuffers.Dumps({"scale": depth**-0.5}).hex()}"',
            )
        else:
            mixed = cached_attention(g, *operands)
        x = g.each("ADD", x, g.dense(g.reshape(mixed, 1, 1, width), width, bias=False))
        normed = rms_norm(x)
        gate, up = (g.dense(normed, 2816, bias=False) for _ in range(2))
        hidden = g.each("MUL", g.each("MUL", gate, g.each("LOGISTIC", gate)), up)
        x = g.each("ADD", x, g.dense(hidden, width, bias=False))
    return g.text(x, *caches) + bodies


def bert(layers: int = 6, width: int = 384, heads: int = 12, length: int = 128) -> list[str]:
    g = Graph()
    ids, present = (g.input(name, 1, length, type="i32") for name in ("ids", "mask"))

    def layer_norm(x: Tensor) -> Tensor:
        def column(x: Tensor) -> Tensor:
            return g.reshape(x, 1, length, 1)

        mean = g.op("MEAN", (length,), x, ints(0, 2))
        squares = g.each("SQUARED_DIFFERENCE", x, column(mean))
        variance = g.op("MEAN", (length,), squares, ints(0, 2))
        scale = g.each("RSQRT", g.each("ADD", variance, number(1e-12)))
        shift = g.each("SUB", number(0), g.each("MUL", scale, mean))
        x = g.each("ADD", g.each("MUL", x, column(scale)), column(shift))
        return g.each("ADD", g.each("MUL", x, noise(width)), noise(width))

    def by_heads(x: Tensor, *axes: int) -> Tensor:
        return g.transpose(g.reshape(g.dense(x, width), 1, length, heads, width // heads), *axes)

    x = g.op("EMBEDDING_LOOKUP", (length, width), g.reshape(ids, length), noise(30522, width))
    x = layer_norm(g.each("ADD", g.reshape(x, 1, length, width), noise(1, length, width)))
    is_present = g.each("NOT_EQUAL", present, Tensor("i32(0)", ()))
    everywhere = Tensor(f"bool[1,1,{length},1]{{{','.join(['true'] * length)}}}", (1, 1, length, 1))
    allowed = g.each("LOGICAL_AND", everywhere, g.reshape(is_present, 1, 1, 1, length))
    mask = g.each("SELECT_V2", allowed, number(0), number(-math.inf))
    for _ in range(layers):
        scores = g.matmul(by_heads(x, 0, 2, 1, 3), by_heads(x, 0, 2, 3, 1))
        weights = g.each("SOFTMAX", g.each("ADD", scores, mask), beta=1)
        mixed = g.matmul(weights, by_heads(x, 0, 2, 1, 3))
        mixed = g.reshape(g.transpose(g.reshape(mixed, 1, *mixed.shape), 0, 2, 1, 3), length, width)
        x = layer_norm(g.each("ADD", g.dense(mixed, width), x))
        x = layer_norm(g.each("ADD", g.dense(g.each("GELU", g.dense(x, 4 * width)), width), x))
    return g.text(x)


def shufflenet() -> list[str]:
    """Version 2, at a width of 1."""
    g = Graph()
    relu = {"fused_activation_function": "RELU"}

    def branch(x: Tensor, filters: int, stride: int) -> Tensor:
        return g.conv(g.conv(g.conv(x, filters, **relu), None, 3, stride), filters, **relu)

    def shuffled(x: Tensor) -> Tensor:
        _, height, width, channels = x.shape
        x = g.reshape(g.transpose(x, 0, 3, 1, 2), 1, 2, channels // 2, height, width)
        x = g.reshape(g.transpose(x, 0, 2, 1, 3, 4), 1, channels, height, width)
        return g.transpose(x, 0, 2, 3, 1)

    x = g.conv(g.transpose(g.input("image", 1, 3, 224, 224), 0, 2, 3, 1), 24, 3, 2, **relu)
    x = g.op("PADV2", (), x, "i32[4,2]{0,0,1,1,1,1,0,0}", number(-math.inf))
    window = {"stride_h": 2, "stride_w": 2, "filter_height": 3, "filter_width": 3}
    x = g.op("MAX_POOL_2D", (1, 56, 56, 24), x, padding="VALID", **window)
    for half, units in ((58, 4), (116, 8), (232, 4)):
        shortcut = g.conv(g.conv(x, None, 3, 2), half, **relu)
        x = shuffled(g.last_axis_join(shortcut, branch(x, half, 2)))
        for _ in range(units - 1):
            kept, changed = (g.last_axis_slice(x, begin, half) for begin in (0, half))
            x = shuffled(g.last_axis_join(kept, branch(changed, half, 1)))
    x = g.op("MEAN", (1, 1024), g.conv(x, 1024, **relu), ints(1, 2))
    return g.text(g.dense(x, 1000))


# Of MobileNetV3-Small: window, expanded channels, channels, squeezed channels and stride.
MOBILE_BLOCKS = (
    (3, 16, 16, 8, 2),
    (3, 72, 24, 0, 2),
    (3, 88, 24, 0, 1),
    (5, 96, 40, 24, 2),
    *[(5, 240, 40, 64, 1)] * 2,
    (5, 120, 48, 32, 1),
    (5, 144, 48, 40, 1),
    (5, 288, 96, 72, 2),
    *[(5, 576, 96, 144, 1)] * 2,
)


def mobilenet() -> list[str]:
    """As TICO writes it: NCHW, with a TRANSPOSE on each side of each convolution."""
    g = Graph()

    def conv(x: Tensor, filters: int | None, size: int = 1, stride: int = 1) -> Tensor:
        return g.transpose(g.conv(g.transpose(x, 0, 2, 3, 1), filters, size, stride), 0, 3, 1, 2)

    def normed(x: Tensor) -> Tensor:
        channels = (1, x.shape[1], 1, 1)
        return g.each("ADD", g.each("MUL", x, noise(*channels)), noise(*channels))

    def hard_swish(x: Tensor) -> Tensor:
        gate = g.each("ADD", x, number(3), fused_activation_function="RELU6")
        return g.each("DIV", g.each("MUL", x, gate), number(6))

    def pooled(x: Tensor) -> Tensor:
        return g.op("MEAN", (*x.shape[:2], 1, 1), x, ints(2, 3), keep_dims="true")

    x = hard_swish(normed(conv(g.input("image", 1, 3, 224, 224), 16, 3, 2)))
    for size, expanded, channels, squeezed, stride in MOBILE_BLOCKS:
        y = x if expanded == x.shape[1] else hard_swish(normed(conv(x, expanded)))
        y = hard_swish(normed(conv(y, None, size, stride)))
        if squeezed:
            gate = conv(g.each("RELU", conv(pooled(y), squeezed)), expanded)
            y = g.each("MUL", y, g.each("LOGISTIC", gate))
        y = normed(conv(y, channels))
        x = g.each("ADD", x, y) if x.shape == y.shape else y
    x = g.reshape(pooled(hard_swish(normed(conv(x, 576)))), 1, 576)
    return g.text(g.dense(hard_swish(g.dense(x, 1024)), 1000))
