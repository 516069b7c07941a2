"""Layers that hide their input's size: as NumPy computes them, and as converters write them.

An input is an image `%x` of the shape [1,h,w,2], and the result is `%y`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Size = tuple[int, int]
RANDOM = np.random.default_rng(0)
FILTER, GRID = RANDOM.normal(size=(2, 3, 3, 2)), RANDOM.normal(size=(1, 4, 4, 2))
BY_DISTANCE, WINDOW_BIAS = RANDOM.normal(size=7), RANDOM.normal(size=(16, 2))


@dataclass
class Layer:
    name: str
    compute: Callable[[np.ndarray], np.ndarray]
    export: Callable[[int, int], str]
    changes: list[tuple[Size, Size]]
    asks: bool = False  # If so, the likely answers are the right ones.

    def text(self, h: int, w: int) -> str:
        body = self.export(h, w)
        return f"model tflite\ngraph main(%x: f32[1,{h},{w},2]) {{\n{body}\nreturn %y\n}}"


def literal(values, dtype="float32") -> str:
    array = np.asarray(values, dtype)
    kind = {"float32": "f32", "int32": "i32", "bool": "bool"}[dtype]
    return f'{kind}[{",".join(map(str, array.shape))}]{{x"{array.tobytes().hex()}"}}'


def ints(*values) -> str:
    return literal(values, "int32")


def places(h, w):
    return np.stack(np.meshgrid(np.arange(w), np.arange(h)), -1)


def unit_boxes(h, w):
    return f"%at = ADD(%x, {literal(places(h, w))})\n%y = MUL(%at, {literal([1 / w, 1 / h])})"


def unit_flow(h, w):
    return f"""%at = ADD(%x, {literal(places(h, w))})
        %u = SLICE(%at, i32[0,0,0,0], i32[1,{h},{w},1])
        %v = SLICE(%at, i32[0,0,0,1], i32[1,{h},{w},1])
        %a = MUL(%u, {literal(2 / (w - 1))})
        %b = MUL(%v, {literal(2 / (h - 1))})
        %y = CONCATENATION(%a, %b) {{axis=3}}"""


def scaled_sum(factor):
    return lambda h, w: f"%s = SUM(%x, i32[1,2])\n%y = MUL(%s, {literal(factor(h * w))})"


def heads(x):
    levels = [x[0], x[0, ::2, ::2]]
    sizes = [np.array(level.shape[1::-1]) for level in levels]
    boxes = [(a + places(*a.shape[:2]) + 0.5) / n for a, n in zip(levels, sizes, strict=True)]
    return np.concatenate([level.reshape(-1, 2) for level in boxes])


def export_heads(h, w):
    zeros = np.zeros((1, h, w, 2))
    small = math.ceil(h / 2) * math.ceil(w / 2)
    return f"""%half = STRIDED_SLICE(%x, i32[0,0,0,0], i32[1,{h},{w},2], i32[1,2,2,1])
        %a = RESHAPE(%x, i32[{h * w},2])
        %b = RESHAPE(%half, i32[{small},2])
        %all = CONCATENATION(%a, %b) {{axis=0}}
        %scaled = MUL(%all, {literal(heads(zeros + 1) - heads(zeros))})
        %y = ADD(%scaled, {literal(heads(zeros))})"""


def adaptive_pool(x):
    for axis, count in ((1, 3), (2, 2)):
        n = x.shape[axis]
        cells = [range(i * n // count, math.ceil((i + 1) * n / count)) for i in range(count)]
        x = np.stack([x.take(cell, axis).mean(axis) for cell in cells], axis)
    return x


def pool(kind, name, taps, strides):
    window = f"filter_height={taps[0]}, filter_width={taps[1]}"
    steps = f"stride_h={strides[0]}, stride_w={strides[1]}"
    return f'%p "{name}" = {kind}_POOL_2D(%x) {{padding=VALID, {window}, {steps}}}\n%y = NEG(%p)'


def windows_of(x, rows, columns, fill=0.0, step=2):
    padded = np.pad(x, [(0, 0), rows, columns, (0, 0)], constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))[:, ::step, ::step]


def convolve(x, rows, columns, step=2):
    return np.einsum("nhwcij,oijc->nhwo", windows_of(x, rows, columns, step=step), FILTER)


def convolution(source, name, padding, step=2):
    options = f"padding={padding}, stride_h={step}, stride_w={step}"
    return f'%y "{name}" = CONV_2D({source}, {literal(FILTER)}, f32[2]{{0}}) {{{options}}}'


def same(size):
    return (size % 2, 1)


def same_convolution(h, w):
    name = "torch.nn/timm.layers.conv2d_same.Conv2dSame_stem;"
    amounts = ints((0, 0), same(h), same(w), (0, 0))
    return f'%p "{name}1" = PAD(%x, {amounts})\n' + convolution("%p", name + "2", "VALID")


def circular(h, w):
    """Writes the last two columns in front, and the first two behind."""
    mask = np.broadcast_to(np.arange(w + 4)[:, None], (1, h, w + 4, 2))
    return f"""%p = PAD(%x, i32[4,2]{{0,0,0,0,2,2,0,0}})
        %last = SLICE(%p, i32[0,0,{w},0], i32[1,{h},2,2])
        %front = PAD(%last, i32[4,2]{{0,0,0,0,0,{w + 2},0,0}})
        %q = SELECT({literal(mask >= 2, "bool")}, %p, %front)
        %first = SLICE(%q, i32[0,0,2,0], i32[1,{h},2,2])
        %back = PAD(%first, i32[4,2]{{0,0,0,0,{w + 2},0,0,0}})
        %y = SELECT({literal(mask < w + 2, "bool")}, %q, %back)"""


def roll(h, w):
    return f"""%a = SLICE(%x, i32[0,{h - 2},0,0], i32[1,2,{w},2])
        %b = SLICE(%x, i32[0,0,0,0], i32[1,{h - 2},{w},2])
        %y = CONCATENATION(%a, %b) {{axis=1}}"""


def window_bias(rows, columns, is_masked):
    bias = np.tile(WINDOW_BIAS, (rows, columns, 1, 1))
    if is_masked:
        bias[-1, :, 8:] -= 100
        bias[:, -1, 2::4] -= 100
    return bias.reshape(-1, 16, 2) if is_masked else WINDOW_BIAS


def in_windows(x, is_masked):
    _, h, w, _ = x.shape
    rows, columns = math.ceil(h / 4), math.ceil(w / 4)
    padded = np.pad(x, [(0, 0), (0, -h % 4), (0, -w % 4), (0, 0)])
    windows = padded.reshape(rows, 4, columns, 4, 2).swapaxes(1, 2).reshape(-1, 16, 2)
    mixed = (windows + window_bias(rows, columns, is_masked)).cumsum(1)
    return mixed.reshape(rows, columns, 4, 4, 2).swapaxes(1, 2).reshape(padded.shape)[:, :h, :w]


def export_windows(h, w, is_masked):
    rows, columns = math.ceil(h / 4), math.ceil(w / 4)
    return f"""%p = PAD(%x, i32[4,2]{{0,0,0,{-h % 4},0,{-w % 4},0,0}})
        %split = RESHAPE(%p, i32[{rows},4,{columns},4,2])
        %moved = TRANSPOSE(%split, i32[0,2,1,3,4])
        %windows = RESHAPE(%moved, i32[{rows * columns},16,2])
        %biased = ADD(%windows, {literal(window_bias(rows, columns, is_masked))})
        %mixed = CUMSUM(%biased, i32(1))
        %apart = RESHAPE(%mixed, i32[{rows},{columns},4,4,2])
        %back = TRANSPOSE(%apart, i32[0,2,1,3,4])
        %whole = RESHAPE(%back, i32[1,{4 * rows},{4 * columns},2])
        %y = SLICE(%whole, i32[0,0,0,0], i32[1,{h},{w},2])"""


def taps(kind, size, count):
    """The indices and weights of PyTorch's interpolation without aligned corners."""
    if kind == "nearest":
        return [(np.arange(count) * size // count, np.ones(count))]
    at = (np.arange(count) + 0.5) * size / count - 0.5
    at = at.clip(0) if kind == "linear" else at
    found = []
    for offset in (0, 1) if kind == "linear" else (-1, 0, 1, 2):
        d = abs(np.floor(at) + offset - at)
        cubic = np.where(d <= 1, 1.25 * d**3 - 2.25 * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2)
        index = (np.floor(at) + offset).clip(0, size - 1).astype(int)
        found.append((index, 1 - d if kind == "linear" else cubic))
    return found


def resample(x, kind, axis, count):
    shape = [-1 if each == axis else 1 for each in range(4)]
    return sum(x.take(i, axis) * k.reshape(shape) for i, k in taps(kind, x.shape[axis], count))


def resampling(kind, factor=3, changes=None):
    def export(h, w):
        identity = literal(np.eye(2)[:, None, None])
        lines = [f"%t0 = CONV_2D(%x, {identity}, f32[2]{{0}}) {{stride_h=1, stride_w=1}}"]
        for at, (index, weight) in enumerate(taps(kind, w, int(factor * w)), 1):
            lines += [f"%g{at} = GATHER(%t0, {literal(index, 'int32')}) {{axis=2}}"]
            lines += [f"%m{at} = MUL(%g{at}, {literal(weight[:, None])})"]
            lines += [f"%s{at} = ADD(%m{at}, {f'%s{at - 1}' if at > 1 else 'f32(0)'})"]
        return "\n".join([*lines, f"%y = NEG(%s{at})"])

    def compute(x):
        return -resample(x, kind, 2, int(factor * x.shape[2]))

    return Layer(f"{kind}_{factor}", compute, export, changes or USUAL, asks=factor < 1)


def gathered(table):
    """Along the width."""
    return lambda x: x[:, :, table(x.shape[2])], (
        lambda h, w: f"%y = GATHER(%x, {literal(table(w), 'int32')}) {{axis=2}}"
    )


def in_frames(x):
    """As `Tensor.unfold` with a size of 3 and a step of 2."""
    return np.lib.stride_tricks.sliding_window_view(x[0], 3, 1)[:, ::2]


def export_frames(h, w):
    starts = np.arange(0, w - 2, 2)
    sizes = (h, len(starts), 2)
    lists = {"rows": np.arange(h)[:, None, None], "starts": starts[:, None], "depths": np.arange(2)}
    columns = "".join(
        f"""%all_{name} = BROADCAST_TO({literal(values, "int32")}, {ints(*sizes)})
        %{name} = RESHAPE(%all_{name}, {ints(*sizes, 1)})\n"""
        for name, values in lists.items()
    )
    return f"""{columns}%joined = CONCATENATION(%rows, %starts, %depths) {{axis=3}}
        %firsts = RESHAPE(%joined, {ints(*sizes, 1, 3)})
        %window = PAD(i32[1,1,1,3,1]{{0,1,2}}, i32[5,2]{{0,0,0,0,0,0,0,0,1,1}})
        %places = ADD(%firsts, %window)
        %image = RESHAPE(%x, i32[{h},{w},2])
        %y = GATHER_ND(%image, %places)"""


def export_signal_frames(h, w):
    """The converter has folded the starts and the batch's zeros into one constant."""
    starts = [[[[0, start]] for start in range(0, w - 2, 2)]]
    return f"""%sums = SUM(%x, i32[1,3])
        %window = PAD(i32[1,1,3,1]{{0,1,2}}, i32[4,2]{{0,0,0,0,0,0,1,0}})
        %places = ADD(%window, {literal(starts, "int32")})
        %y = GATHER_ND(%sums, %places)"""


def relative_bias(n):
    return BY_DISTANCE[(np.arange(n) - np.arange(n)[:, None]).clip(-3, 3) + 3]


def with_scores(bias):
    return f"""%s = BATCH_MATMUL(%x, %x) {{adjoint_rhs=true}}
        %y = ADD(%s, {literal(bias)})"""


def distance_waves(n):
    angles = np.arange(n - 1, -n, -1) * 0.3
    return np.stack([np.sin(angles), np.cos(angles)])


def shifted_scores(x):
    n = x.shape[2]
    places = n - 1 - np.arange(n)[:, None] + np.arange(n)
    return np.take_along_axis(x @ distance_waves(n), places[None, None], 3)


def export_shifted_scores(h, n):
    return f"""%s = BATCH_MATMUL(%x, {literal(distance_waves(n))})
        %p = PAD(%s, i32[4,2]{{0,0,0,0,0,0,1,0}})
        %turned = RESHAPE(%p, i32[1,{h},{2 * n},{n}])
        %cut = SLICE(%turned, i32[0,0,1,0], i32[1,{h},{2 * n - 1},{n}])
        %back = RESHAPE(%cut, i32[1,{h},{n},{2 * n - 1}])
        %near = SLICE(%back, i32[0,0,0,0], i32[1,{h},{n},{n}])
        %own = BATCH_MATMUL(%x, %x) {{adjoint_rhs=true}}
        %y = ADD(%near, %own)"""


def with_grid(x):
    return x + resample(resample(GRID, "cubic", 1, x.shape[1]), "cubic", 2, x.shape[2])


def filled(x, front_share):
    """Pads the width to a multiple of 4, and sums each 4 columns."""
    total = -x.shape[2] % 4
    front = int(total * front_share)
    return sums_of_four(np.pad(x, [(0, 0), (0, 0), (front, total - front), (0, 0)]))


def sums_of_four(x):
    return x.reshape(1, x.shape[1], -1, 4, 2).sum(3) + FILTER[0, 0, 0]


def export_sums_of_four():
    ones = np.eye(2)[:, None, None].repeat(4, 2)
    options = "padding=VALID, stride_h=1, stride_w=4"
    return f"%y = CONV_2D(%p, {literal(ones)}, {literal(FILTER[0, 0, 0])}) {{{options}}}"


def filling(name, front_share):
    def export(h, w):
        front = int(-w % 4 * front_share)
        amounts = ints((0, 0), (0, 0), (front, -w % 4 - front), (0, 0))
        return f"%p = PAD(%x, {amounts})\n{export_sums_of_four()}"

    return Layer(name, lambda x: filled(x, front_share), export, PARTIAL, asks=True)


def chunk_mask(n):
    chunks = np.arange(n) // 2
    return np.where(chunks <= chunks[:, None], 0, -100)


# To odd and oblong sizes, from a square, to smaller ones, and with the sides swapped.
USUAL = [((8, 12), (11, 17)), ((9, 9), (14, 7)), ((12, 14), (5, 6)), ((7, 12), (12, 7))]
EVEN = [((8, 12), (6, 18)), ((8, 8), (14, 6)), ((12, 14), (14, 12))]
ODD = [((9, 13), (12, 8)), ((9, 9), (10, 7)), ((13, 11), (6, 6))]
PARTIAL = [((10, 19), (13, 8)), ((14, 14), (9, 22)), ((19, 10), (10, 19))]
FIXED_CONVOLUTION = "torch.nn.modules.conv.Conv2d_0;"
CEIL_POOL = "torchvision.models.squeezenet.SqueezeNet/torch.nn.modules.pooling.MaxPool2d_2;"

LAYERS = [
    Layer(
        "unit_boxes",
        lambda x: (x + places(*x.shape[1:3])) / x.shape[2:0:-1],
        unit_boxes,
        USUAL,
        asks=True,
    ),
    Layer(
        "unit_flow",
        lambda x: (x + places(*x.shape[1:3])) * 2 / (np.array(x.shape[2:0:-1]) - 1),
        unit_flow,
        [((8, 12), (11, 17)), ((12, 12), (14, 7)), ((12, 14), (5, 6))],
        asks=True,
    ),
    Layer("heads", heads, export_heads, EVEN, asks=True),
    Layer(
        "variance",
        lambda x: x.sum((1, 2)) / (x[0, ..., 0].size - 1),
        scaled_sum(lambda n: 1 / (n - 1)),
        USUAL,
    ),
    Layer(
        "root",
        lambda x: x.sum((1, 2)) / math.sqrt(x[0, ..., 0].size),
        scaled_sum(lambda n: n**-0.5),
        USUAL,
        asks=True,
    ),
    Layer(
        "mean_of_all",
        lambda x: x.sum((1, 2)) / x.size,
        scaled_sum(lambda n: 0.5 / n),
        USUAL,
        asks=True,
    ),
    Layer(
        "log_count",
        lambda x: x - math.log(x.shape[2]),
        lambda h, w: f"%y = SUB(%x, {literal(math.log(w))})",
        USUAL,
        asks=True,
    ),
    Layer(
        "linspace",
        lambda x: x + np.linspace(-2, 3, x.shape[2])[:, None],
        lambda h, w: f"%y = ADD(%x, {literal(np.linspace(-2, 3, w)[:, None])})",
        USUAL,
        asks=True,
    ),
    Layer(
        "running_mean",
        lambda x: x.cumsum(2) / np.arange(1, x.shape[2] + 1)[:, None],
        lambda h, w: (
            f"%s = CUMSUM(%x, i32(2))\n%y = MUL(%s, {literal(1 / np.arange(1, w + 1)[:, None])})"
        ),
        USUAL,
    ),
    Layer(
        "hard_gate",
        lambda x: x.clip(0, 6) / 6,
        lambda h, w: f"%r = RELU6(%x)\n%y = MUL(%r, {literal(1 / 6)})",
        [((6, 6), (9, 11)), ((7, 6), (6, 7))],
    ),
    Layer(
        "adaptive_pool",
        lambda x: -adaptive_pool(x),
        lambda h, w: pool("AVERAGE", "torch.nn.AdaptiveAvgPool2d_1;", *[(h // 3, w // 2)] * 2),
        [((12, 12), (15, 8)), ((12, 8), (13, 11)), ((6, 6), (2, 3)), ((9, 12), (12, 9))],
    ),
    Layer(
        "ceil_pool",
        lambda x: -windows_of(x, *[(0, 1 - n % 2) for n in x.shape[1:3]], -np.inf).max((4, 5)),
        lambda h, w: pool("MAX", CEIL_POOL, (3, 3), (2, 2)),
        ODD,
        asks=True,
    ),
    Layer(
        "same_by_parity",
        lambda x: convolve(x, *map(same, x.shape[1:3])),
        same_convolution,
        USUAL,
    ),
    Layer(
        "same_for_fixed",
        lambda x: convolve(x, (1, 1), (1, 1)),
        lambda h, w: convolution("%x", FIXED_CONVOLUTION, "SAME"),
        ODD,
    ),
    Layer(
        "circular", lambda x: np.pad(x, [(0, 0), (0, 0), (2, 2), (0, 0)], "wrap"), circular, USUAL
    ),
    filling("centred_filling", 0.5),
    filling("front_filling", 1),
    Layer(
        "whole_blocks",
        lambda x: sums_of_four(x[:, :, : x.shape[2] // 4 * 4]),
        lambda h, w: (
            f"%p = SLICE(%x, i32[0,0,0,0], i32[1,{h},{w // 4 * 4},2])\n" + export_sums_of_four()
        ),
        ODD,
        asks=True,
    ),
    Layer(
        "half_mask",
        lambda x: x * (np.arange(x.shape[2]) < x.shape[2] // 2)[:, None],
        lambda h, w: f"%y = MUL(%x, {literal((np.arange(w) < w // 2)[:, None])})",
        USUAL,
        asks=True,
    ),
    Layer("roll", lambda x: np.roll(x, 2, 1), roll, USUAL, asks=True),
    Layer(
        "padded_windows",
        lambda x: in_windows(x, False),
        lambda h, w: export_windows(h, w, False),
        PARTIAL,
        asks=True,
    ),
    Layer(
        "masked_windows",
        lambda x: in_windows(x, True),
        lambda h, w: export_windows(h, w, True),
        [((10, 19), (13, 8)), ((7, 14), (21, 9))],
        asks=True,
    ),
    *map(resampling, ["nearest", "linear", "cubic"]),
    resampling("cubic", 0.5, EVEN),
    Layer("replicate", *gathered(lambda n: (np.arange(n + 3) - 2).clip(0, n - 1)), USUAL),
    Layer("reflect", *gathered(lambda n: np.pad(np.arange(n), 2, "reflect")), USUAL),
    Layer(
        "unfold",
        *gathered(lambda n: np.arange(3)[:, None] + np.arange(0, n - 2, 2)),
        USUAL,
        asks=True,
    ),
    Layer("frames", in_frames, export_frames, USUAL, asks=True),
    Layer(
        "signal_frames",
        lambda x: in_frames(x.sum((1, 3))[None]),
        export_signal_frames,
        USUAL,
        asks=True,
    ),
    Layer(
        "relative_bias",
        lambda x: x @ x.swapaxes(2, 3) + relative_bias(x.shape[2]),
        lambda h, w: with_scores(relative_bias(w)),
        USUAL,
        asks=True,
    ),
    Layer(
        "chunk_mask",
        lambda x: x @ x.swapaxes(2, 3) + chunk_mask(x.shape[2]),
        lambda h, w: with_scores(chunk_mask(w)),
        USUAL,
        asks=True,
    ),
    Layer(
        "relative_shift",
        lambda x: x @ x.swapaxes(2, 3) + shifted_scores(x),
        export_shifted_scores,
        USUAL,
        asks=True,
    ),
    Layer(
        "learned_grid",
        with_grid,
        lambda h, w: f"%y = ADD(%x, {literal(GRID)})",
        [((4, 4), (7, 5)), ((4, 4), (3, 3)), ((4, 4), (4, 9))],
        asks=True,
    ),
]
