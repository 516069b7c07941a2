"""Convolutions, pools, matrix products and resampling."""

from dataclasses import dataclass

from ..case import Case
from ..model import F32, Options, Tensor, options
from .registry import generates

SAME, VALID = 0, 1


@dataclass
class Window:
    """A sliding window; each list has an entry for each spatial axis."""

    padding: int
    kernel: list[int]
    strides: list[int]
    dilations: list[int]

    @staticmethod
    def draw(g: Case, rank: int = 2, dilated: bool = True) -> "Window":
        dilations = g.several(rank, 1, g.pick(1, 3) if dilated else 1)
        return Window(g.pick(SAME, VALID), g.several(rank, 1, 3), g.several(rank, 1, 3), dilations)

    def least_input(self) -> list[int]:
        pairs = zip(self.kernel, self.dilations, strict=True)
        return [1 if self.padding == SAME else (k - 1) * d + 1 for k, d in pairs]

    def draw_input(self, g: Case) -> list[int]:
        """Rarely one short of the window, which gives an empty result."""
        return [least - 1 + g.size(0, 8) for least in self.least_input()]

    def output(self, sizes: list[int]) -> list[int]:
        axes = zip(sizes, self.least_input(), self.strides, strict=True)
        return [(size - least) // stride + 1 for size, least, stride in axes]

    def options(self, table: str, **fields: int) -> Options:
        axes = "DHW"[-len(self.kernel) :]
        for axis, stride, dilation in zip(axes, self.strides, self.dilations, strict=True):
            fields[f"stride{axis}"] = stride
            if table not in ("Pool2D", "TransposeConv"):
                fields[f"dilation{axis}Factor"] = dilation
        if table == "Pool2D":
            fields["filterHeight"], fields["filterWidth"] = self.kernel
        return options(table, padding=self.padding, **fields)


def optional_bias(g: Case, size: int) -> list[Tensor | None]:
    """Given, marked as omitted, or left off the end."""
    return [g.operand([size])] if g.chance() else g.pick([None], [])


@generates("CONV_2D", cases=12)
def conv_2d(g: Case, name: str) -> None:
    window, groups, channels = Window.draw(g), g.pick(1, 1, 2, 3), g.size(1, 3)
    filters = groups * g.size(1, 3)
    x = g.input([g.size(), *window.draw_input(g), groups * channels])
    operands = [x, g.operand([filters, *window.kernel, channels]), g.operand([filters])]
    g.op(name, operands, window.options("Conv2D", fusedActivationFunction=g.between(0, 3)))


@generates("DEPTHWISE_CONV_2D", cases=8)
def depthwise_conv_2d(g: Case, name: str) -> None:
    window, channels, multiplier = Window.draw(g), g.size(1, 3), g.between(1, 3)
    x, filters = g.input([g.size(), *window.draw_input(g), channels]), channels * multiplier
    operands = [x, g.operand([1, *window.kernel, filters]), g.operand([filters])]
    g.op(name, operands, window.options("DepthwiseConv2D", depthMultiplier=multiplier))


@generates("CONV_3D", cases=6)
def conv_3d(g: Case, name: str) -> None:
    window, (channels, filters) = Window.draw(g, 3), g.sizes(2, 1, 3)
    x = g.input([g.size(0, 2), *window.draw_input(g), channels])
    operands = [x, g.operand([*window.kernel, channels, filters]), *optional_bias(g, filters)]
    g.op(name, operands, window.options("Conv3D"))


@generates("TRANSPOSE_CONV CONV_3D_TRANSPOSE", cases=6)
def transposed_conv(g: Case, name: str) -> None:
    flat = name == "TRANSPOSE_CONV"
    window = Window.draw(g, 2 if flat else 3, dilated=not flat)
    batch, channels, filters = g.sizes(3, 1, 3)
    spatial = [least + g.between(0, 5) for least in window.least_input()]
    kernel = [filters, *window.kernel, channels] if flat else [*window.kernel, filters, channels]
    operands = [g.steer([batch, *spatial, filters]), g.operand(kernel)]
    operands += [g.input([batch, *window.output(spatial), channels]), *optional_bias(g, filters)]
    g.op(name, operands, window.options("TransposeConv" if flat else "Conv3D"), F32)


@generates("AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D", cases=6)
def pool(g: Case, name: str) -> None:
    window = Window.draw(g, dilated=False)
    g.op(name, [g.input([g.size(), *window.draw_input(g), g.size()])], window.options("Pool2D"))


@generates("FULLY_CONNECTED", cases=12)
def fully_connected(g: Case, name: str) -> None:
    keep, units, features = g.chance(), g.size(1), g.sizes(2, 1, 3)
    depth = features[0] * features[1]
    x = g.input(g.shape(0, 3) + (features if not keep and g.chance() else [depth]))
    weights = (
        g.weights([units, depth], "INT8", -9, 9) if g.chance(0.2) else g.operand([units, depth])
    )
    settings = options("FullyConnected", keepNumDims=keep, fusedActivationFunction=g.between(0, 3))
    g.op(name, [x, weights, *optional_bias(g, units)], settings)


@generates("BATCH_MATMUL", cases=10)
def batch_matmul(g: Case, name: str) -> None:
    batch, (rows, depth, columns) = g.shape(0, 3), g.sizes(3, 1)
    adjoint_x, adjoint_y = g.chance(), g.chance()
    x = g.input(g.broadcastable(batch) + ([depth, rows] if adjoint_x else [rows, depth]))
    y = g.operand(g.broadcastable(batch) + ([columns, depth] if adjoint_y else [depth, columns]))
    g.op(name, [x, y], options("BatchMatMul", adjX=adjoint_x, adjY=adjoint_y))


@generates("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR")
def resize(g: Case, name: str) -> None:
    mode = g.pick({}, {"alignCorners": True}, {"halfPixelCenters": True})
    operands = [g.input([g.size(), *g.sizes(3, 1)]), g.steer(g.sizes(2, 1, 9))]
    g.op(name, operands, options(name.title().replace("_", ""), **mode))


@generates("LOCAL_RESPONSE_NORMALIZATION", cases=2)
def local_response_normalization(g: Case, name: str) -> None:
    settings = options("LocalResponseNormalization", radius=2, bias=1.0, alpha=1.0, beta=0.5)
    g.op(name, [g.input(g.sizes(4, 1))], settings)


@generates("RFFT2D")
def rfft_2d(g: Case, name: str) -> None:
    lengths = g.steer([2 ** g.size(1, 3), 2 ** g.size(1, 3)])
    g.op(name, [g.input(g.shape(2, low=1)), lengths], result="COMPLEX64")
