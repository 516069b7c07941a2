"""Random networks as a converter exports them, with every size baked into a constant.

One seed gives the same layers and weights at any size. Each layer keeps the last axis at `WIDTH`.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from .case import Case
from .generators.neural import SAME, VALID, Window
from .model import F32, I32, Options, Tensor, options

WIDTH = 4


class Network(Case):
    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self.layers: list[str] = []
        # Why another program gives the same graph at this size, and differs at others. The file
        # then does not determine its resizing.
        self.undecidable: str | None = None

    def add(
        self,
        name: str,
        operands: Sequence[Tensor | None],
        shape: Sequence[int],
        fields: Options | None = None,
        type: str = F32,
    ) -> Tensor:
        return self.op(name, operands, fields, self.tensor(type, shape))

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return self.add("RESHAPE", [x, self.constant(shape)], shape)

    def transpose(self, x: Tensor, *order: int) -> Tensor:
        return self.add("TRANSPOSE", [x, self.constant(order)], [x.shape[axis] for axis in order])

    def combine(self, name: str, x: Tensor, y: Tensor) -> Tensor:
        return self.add(name, [x, y], np.broadcast_shapes(x.shape, y.shape))

    def dense(self, x: Tensor) -> Tensor:
        operands = [x, self.weights([WIDTH, x.shape[-1]]), None]
        shape = [*x.shape[:-1], WIDTH]
        return self.add(
            "FULLY_CONNECTED", operands, shape, options("FullyConnected", keepNumDims=True)
        )

    def pad(self, x: Tensor, amounts: Sequence[tuple[int, int]]) -> Tensor:
        rows = [(0, 0), *amounts, (0, 0)]
        shape = [size + sum(row) for size, row in zip(x.shape, rows, strict=True)]
        return self.add("PAD", [x, self.constant(rows)], shape)

    def convolve(self, x: Tensor, padding: int, stride: int) -> Tensor:
        if stride == 2 and any(size % 2 for size in x.shape[1:3]):
            self.undecidable = "at an odd size, SAME is also a padding of 1 on each side"
        window = Window(padding, [3, 3], [stride] * 2, [1, 1])
        operands = [x, self.weights([WIDTH, 3, 3, x.shape[-1]], F32, -0.3, 0.3)]
        shape = [1, *window.output(list(x.shape[1:3])), WIDTH]
        return self.add(
            "CONV_2D", [*operands, self.weights([WIDTH])], shape, window.options("Conv2D")
        )

    def resample(self, x: Tensor, *sizes: int) -> Tensor:
        name, table = self.pick(
            ("RESIZE_BILINEAR", "ResizeBilinear"),
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
        )
        return self.add(name, [x, self.constant(sizes)], [1, *sizes, WIDTH], options(table))

    def join(self, x: Tensor, y: Tensor) -> Tensor:
        shape = [*x.shape[:-1], 2 * WIDTH]
        return self.dense(
            self.add("CONCATENATION", [x, y], shape, options("Concatenation", axis=-1))
        )


Layer = Callable[[Network, Tensor], Tensor]


def convolution(g: Network, x: Tensor) -> Tensor:
    return g.convolve(x, SAME, g.pick(1, 2))


def padded_convolution(g: Network, x: Tensor) -> Tensor:
    return g.convolve(g.pad(x, [(1, 1)] * 2), VALID, g.pick(1, 2))


def skip_join(g: Network, x: Tensor) -> Tensor:
    return g.join(x, g.resample(g.convolve(x, SAME, 2), *x.shape[1:3]))


def transposed_skip(g: Network, x: Tensor) -> Tensor:
    operands = [g.constant(x.shape), g.weights([WIDTH, 3, 3, WIDTH]), g.convolve(x, SAME, 2)]
    fields = Window(SAME, [3, 3], [2, 2], [1, 1]).options("TransposeConv")
    return g.combine("ADD", x, g.add("TRANSPOSE_CONV", operands, x.shape, fields))


def upsampling(g: Network, x: Tensor) -> Tensor:
    return g.resample(x, *(2 * size for size in x.shape[1:3]))


def average(g: Network, x: Tensor) -> Tensor:
    sizes, way = x.shape[1:-1], g.pick("mean", "sum", "pool")
    shape, axes = [1, *[1] * len(sizes), WIDTH], g.constant(range(1, len(sizes) + 1))
    g.layers.append(way)
    if way == "pool" and len(sizes) == 2:
        window = Window(VALID, list(sizes), list(sizes), [1, 1])
        return g.add("AVERAGE_POOL_2D", [x], shape, window.options("Pool2D"))
    keeping = options("Reducer", keepDims=True)
    if way != "sum":
        return g.add("MEAN", [x, axes], shape, keeping)
    total = g.add("SUM", [x, axes], shape, keeping)
    return g.combine("MUL", total, g.constant(1 / math.prod(sizes), F32))


def excitation(g: Network, x: Tensor) -> Tensor:
    gate, way = g.dense(average(g, x)), g.pick("implicit", "BROADCAST_TO", "TILE")
    g.layers.append(way)
    if way == "implicit":
        return g.combine("ADD", x, gate)
    sizes = x.shape if way == "BROADCAST_TO" else [*x.shape[:-1], 1]
    return g.join(x, g.add(way, [gate, g.constant(sizes)], x.shape))


def positions(g: Network, x: Tensor) -> Tensor:
    axis = g.between(1, len(x.shape) - 2)
    size = x.shape[axis]
    counted = g.add("RANGE", [g.constant(n) for n in (0, size, 1)], [size], type=I32)
    column = g.reshape(g.add("CAST", [counted], [size]), size, *[1] * (len(x.shape) - axis - 1))
    return g.combine("ADD", x, g.combine("MUL", column, g.constant(0.07, F32)))


def shift(g: Network, x: Tensor) -> Tensor:
    padded = g.pad(x, [(1, 0)] * (len(x.shape) - 2))
    begin, end = g.constant([0] * len(x.shape)), g.constant(x.shape)
    strides = g.constant([1] * len(x.shape))
    if g.chance():
        return g.combine("SUB", x, g.add("SLICE", [padded, begin, end], x.shape))
    cut = g.add("STRIDED_SLICE", [padded, begin, end, strides], x.shape, options("StridedSlice"))
    return g.combine("SUB", x, cut)


def flat_dense(g: Network, x: Tensor) -> Tensor:
    return g.reshape(g.dense(g.reshape(x, math.prod(x.shape[:-1]), WIDTH)), *x.shape)


def attention(g: Network, x: Tensor, causal: bool = False) -> Tensor:
    count = x.shape[1]
    query, key, value = (
        g.transpose(g.reshape(g.dense(x), 1, count, 2, WIDTH // 2), 0, 2, 1, 3) for _ in range(3)
    )
    square = [1, 2, count, count]
    scores = g.add("BATCH_MATMUL", [query, key], square, options("BatchMatMul", adjY=True))
    if causal:
        mask = np.triu(np.full([count, count], -1e9), 1)
        if count <= 2:
            g.undecidable = "so small a mask fits many patterns"
        scores = g.combine("ADD", scores, g.constant(mask[None, None], F32))
    shares = g.add("SOFTMAX", [scores], square, options("Softmax", beta=0.1))
    mixed = g.add("BATCH_MATMUL", [shares, value], value.shape, options("BatchMatMul"))
    return g.combine("ADD", x, g.reshape(g.transpose(mixed, 0, 2, 1, 3), *x.shape))


def causal_attention(g: Network, x: Tensor) -> Tensor:
    return attention(g, x, causal=True)


def image_attention(g: Network, x: Tensor) -> Tensor:
    return g.reshape(attention(g, g.reshape(x, 1, x.shape[1] * x.shape[2], WIDTH)), *x.shape)


def last_token(g: Network, x: Tensor) -> Tensor:
    shape = [1, 1, WIDTH]
    operands = [x, g.constant([0, x.shape[1] - 1, 0]), g.constant(shape)]
    return g.combine("ADD", x, g.add("SLICE", operands, shape))


def stack(seed: str, sizes: Sequence[int], layers: Sequence[Layer]) -> Network:
    g = Network(seed)
    x = g.input([1, *sizes, WIDTH])
    for _ in range(g.between(1, 4)):
        if 1 in x.shape[1:-1]:
            g.undecidable = "an axis of size 1 may be a broadcast, a first, a last or a whole"
        layer = g.pick(*layers)
        g.layers.append(layer.__name__)
        x = layer(g, x)
    g.outputs = [x]
    return g


def image_network(seed: str, height: int, width: int) -> Network:
    spatial = [convolution, padded_convolution, skip_join, transposed_skip, upsampling]
    shared = [excitation, positions, shift, flat_dense]
    return stack(seed, [height, width], [*spatial, *shared, image_attention])


def sequence_network(seed: str, length: int) -> Network:
    shared = [excitation, positions, shift, flat_dense]
    return stack(seed, [length], [*shared, attention, causal_attention, last_token])
