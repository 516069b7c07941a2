"""Runs what --avoid_slow_kernels and --hoist_slices make, at sizes at which they pay."""

# ruff: noqa: E501 - a form is one line.

import random
import re
from pathlib import Path

import numpy as np
import pytest

from .target_forms import Form
from .values import Example, Tolerance, assert_same

FORMS_FILE = Path(__file__).parents[2] / "passes/rewrite/speed/faster_forms.def"
FLAGS = ("-O2", "--target", "litert", "--verbose")
CLOSE = Tolerance(1e-4, steps=1)
HUGE = np.finfo("f4").max


def window(draw, most_dilation=1) -> str:
    options = f"padding={draw.choice(['SAME', 'VALID'])}, stride_h={draw.randint(1, 3)}, stride_w={draw.randint(1, 2)}"
    if most_dilation > 1:
        options += (
            f", dilation_h_factor={draw.randint(1, 2)}, dilation_w_factor={draw.randint(1, 2)}"
        )
    return f"{options}, fused_activation_function={draw.choice(['NONE', 'RELU', 'RELU6'])}"


def wide_depthwise(draw):
    height, width = draw.choice([(7, 7), (1, 31), (27, 1), (6, 9), (11, 11)])
    image = f"x[{draw.randint(1, 2)},{2 * height + draw.randint(9, 12)},{2 * width + draw.randint(9, 12)},32]"
    line = draw.choice(
        [
            f"DEPTHWISE_CONV_2D({image}, w[1,{height},{width},32], b[32]) {{depth_multiplier=1, {window(draw, 2)}}}",
            f"CONV_2D({image}, w[32,{height},{width},1], b[32]) {{{window(draw, 2)}}}",
        ]
    )
    return Form(line, draw.choice(["f32", "half", "packed"]))


def multiplier(draw):
    m = draw.randint(2, 3)
    line = f"DEPTHWISE_CONV_2D(x[1,40,33,32], w[1,5,5,{32 * m}], b[{32 * m}]) {{depth_multiplier={m}, padding=SAME, stride_h=1, stride_w=1}}"
    return Form(line, draw.choice(["f32", "i8", "u8"]))


def transposed(draw):
    stride, taps = draw.choice([(2, 2), (2, 4), (3, 3), (4, 8)])
    padding, more = draw.choice([("SAME", 0), ("VALID", taps - stride)])
    sizes = f"i32[2,{12 * stride + more},{9 * stride + more},8]"
    return Form(
        f"TRANSPOSE_CONV({sizes}, w[8,{taps},{taps},32], x[2,12,9,32], b[8]) {{padding={padding}, stride_h={stride}, stride_w={stride}}}"
    )


def pool(draw):
    name, encoding = draw.choice([("MAX", "f32"), ("MAX", "i8"), ("AVERAGE", "f32")])
    sizes = f"filter_height={draw.randint(9, 13)}, filter_width={draw.randint(9, 13)}"
    return Form(f"{name}_POOL_2D(x[1,41,38,16]) {{{sizes}, {window(draw)}}}", encoding)


def any_of(*lines, encodings=("f32",)):
    return lambda draw: Form(draw.choice(lines), draw.choice(encodings))


MOVED = ("f32", "i8", "i32")
DRAWS = {
    "depthwise_in_pieces": wide_depthwise,
    "repeated_channels": multiplier,
    "conv_3d": lambda draw: Form(
        f"CONV_3D(x[{draw.randint(1, 2)},6,20,21,16], w[3,3,3,16,16], b[16]) {{stride_d={draw.randint(1, 2)}, padding=SAME, stride_h=1, stride_w=1}}"
    ),
    "transpose_conv_in_phases": transposed,
    "separable_pool": pool,
    "softmax_of_scaled": any_of("SOFTMAX(x[64,100]) {beta=0.3}"),
    "softmax": any_of("SOFTMAX(x[64,100]) {beta=3}"),
    "log_softmax": any_of("LOG_SOFTMAX(x[2,32,100])"),
    "l2_normalization": any_of("L2_NORMALIZATION(x[64,200])"),
    "constant_exponent": any_of(
        *(f"%a = ABS(x+[64,64]); POW(%a, f32({y}))" for y in (0.5, 1.5, -2.5, 4, -1, 0.3, -1.2))
    ),
    "constant_base": any_of("POW(f32(10), x[64,64])", "POW(k+[64], x[64,64])"),
    "add_n": any_of("ADD_N(x[128,128], x[128,128], x[128,128])"),
    "broadcast_as_tile": any_of(
        "BROADCAST_TO(x[3,1,32], i32[2,3,10,32])",
        "BROADCAST_TO(x[9,10,1], i32[9,10,32])",
        encodings=("f32", "i32", "bool"),
    ),
    "mirror_pad_as_gather": any_of(
        *(
            f"MIRROR_PAD(x[2,20,21,8], i32[4,2]{{{amounts}}}) {{mode={mode}}}"
            for amounts in ("0,0,1,2,3,1,0,0", "0,0,0,0,1,1,2,2")
            for mode in ("REFLECT", "SYMMETRIC")
        ),
        encodings=MOVED,
    ),
    "resize_nearest": any_of(
        *(
            f"RESIZE_NEAREST_NEIGHBOR(x[2,13,10,3], i32[40,23]) {{{mode}}}"
            for mode in ("", "align_corners=true", "half_pixel_centers=true")
        ),
        encodings=("f32", "u8"),
    ),
    "gather_as_slices": any_of(
        f"GATHER(x[300,96], i32{[*range(48, 96), *range(48)]}) {{axis=1}}", encodings=MOVED
    ),
    "pack_as_concatenation": any_of(
        "PACK(x[40,50], x[40,50], x[40,50]) {values_count=3, axis=-1}", encodings=("f32", "i8")
    ),
    "last_axis_first": any_of(
        "CONCATENATION(x[40,50,1], x[40,50,2]) {axis=2}",
        "%a, %b, %c = SPLIT(i32(-1), x[40,50,3]) {num_splits=3}",
        "%a, %b = SPLIT_V(x[40,50,3], i32[1,-1], i32(2)) {num_splits=2}",
        "%a, %b = UNPACK(x[40,50,2]) {num=2, axis=-1}",
        "STRIDED_SLICE(x[4,500,8], i32[0,1,7], i32[4,500,0], i32[1,1,-2])",
        f"GATHER(x[300,48], i32{[i % 3 * 16 + i // 3 for i in range(48)]}) {{axis=-1}}",
        encodings=("f32", "i8"),
    ),
}


def with_dynamic_axis(text: str, axis: int) -> str:
    """Of the first input."""
    return re.sub(rf"(graph main\(%\w+: \w+\[(\d+,){{{axis}}})\d+", r"\1n", text, count=1)


def sped_up(tool, name: str, text: str) -> bytes:
    faster = tool.compile(text, *FLAGS)
    assert re.search(rf"\b{name}\b.* sped up ", faster.stderr), "it did not fire"
    return faster.file


def assert_sped_up(tool, name: str, text: str, example: Example) -> None:
    after = example.edited(sped_up(tool, name, text))
    for runtime in ("litert", "xnnpack"):
        after.assert_right(runtime, CLOSE)


def test_every_form_is_drawn():
    assert set(re.findall(r"^FORM\((\w+)", FORMS_FILE.read_text(), re.MULTILINE)) == set(DRAWS)


@pytest.mark.parametrize("number", range(6))
@pytest.mark.parametrize("name", DRAWS)
def test_values_stay(tool, seed, name, number):
    text, feed = DRAWS[name](random.Random(seed)).build()
    assert_sped_up(tool, name, text, Example.of(tool.compile(text).file, feed))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_depthwise_pieces_at_a_dynamic_size(tool, axis):
    line = "DEPTHWISE_CONV_2D(x[2,9,12,32], w[1,7,7,32], b[32]) {depth_multiplier=1, padding=SAME, stride_h=1, stride_w=1}"
    text, (x,) = Form(line).build()
    text = with_dynamic_axis(text, axis)
    for feed in ([x], [x.take([0], axis)]):
        assert_sped_up(tool, "depthwise_in_pieces", text, Example.of(tool.compile(text).file, feed))


@pytest.mark.parametrize(
    ("name", "line", "floats"),
    [
        ("softmax_of_scaled", "SOFTMAX(x[64,100]) {beta=0.3}", [-np.inf, -HUGE, -1e9, 0, 1]),
        ("softmax_of_scaled", "SOFTMAX(x[64,100]) {beta=0.3}", [-HUGE]),
        ("softmax", "SOFTMAX(x[64,100]) {beta=3}", [-np.inf, -HUGE, 0, 1]),
        ("softmax", "SOFTMAX(x[64,100]) {beta=3}", [-HUGE]),
        ("log_softmax", "LOG_SOFTMAX(x[64,100])", [-np.inf, -HUGE, -200, 0, 300]),
        ("l2_normalization", "L2_NORMALIZATION(x[64,200])", [0]),
        ("l2_normalization", "L2_NORMALIZATION(x[64,200])", [0, 1e-20, 1e-9]),
        *(
            ("constant_exponent", f"POW(x[64,64], f32({y}))", [0, -1, 1e-20, 1, 1e20, np.inf])
            for y in (0.5, 1.5, 4, 5, -1, -0.5)
        ),
        *(
            (
                "constant_exponent",
                f"%a = ABS(x[64,64]); POW(%a, f32({y}))",
                [0, 1e-20, -1, 1e20, np.inf],
            )
            for y in (0.3, -1.2)
        ),
        ("constant_base", "POW(f32(10), x[64,64])", [-np.inf, -50, 0, 30, 50, np.inf]),
    ],
)
def test_extreme_values_stay(tool, name, line, floats):
    text, (x,) = Form(line).build()
    feed = [np.random.default_rng(0).choice(np.float32(floats), x.shape)]
    wanted = Example.of(tool.compile(text).file, feed).wanted
    for runtime in ("litert", "xnnpack"):
        got = Example(sped_up(tool, name, text), feed, wanted).outputs_on(runtime)
        # The reference kernels' arithmetic gives the largest float in place of an infinity.
        got, finite = ([np.clip(y, -HUGE, HUGE) for y in each] for each in (got, wanted))
        assert_same(got, finite, Tolerance(1e-5, elementwise=True))


# Each step takes %t, of the shape [B,T,32], to another of that shape.
STEPS = [
    "%u = FULLY_CONNECTED(%t, w[32,32], b[32]) {keep_num_dims=true}",
    "%r = RESHAPE(%t, i32[-1,32]); %f = FULLY_CONNECTED(%r, w[32,32], b[32]); %u = RESHAPE(%f, i32[B,-1,32])",
    "%m = MEAN(%t, i32[-1]) {keep_dims=true}; %u = SUB(%t, %m)",
    "%s = TANH(%t); %u = ADD(%s, %t)",
    "%u = MUL(%t, k[32])",
    "%u = SOFTMAX(%t) {beta=1}",
    "%a = STRIDED_SLICE(%t, i32[0,0,16], i32[0,0,32], i32[1,1,1]) {end_mask=3}; %b = SLICE(%t, i32[0,0,0], i32[-1,-1,16]); %u = CONCATENATION(%a, %b) {axis=2}",
    "%s = BATCH_MATMUL(%t, %t) {adjoint_rhs=true}; %p = SOFTMAX(%s) {beta=0.1}; %u = BATCH_MATMUL(%p, %t)",
    "%h = RESHAPE(%t, i32[B,-1,4,8]); %p = TRANSPOSE(%h, i32[0,2,1,3]); %q = SOFTMAX(%p) {beta=1}; %r = TRANSPOSE(%q, i32[0,2,1,3]); %u = RESHAPE(%r, i32[B,-1,32])",
    "%u = CUMSUM(%t, i32(1))",
    "%u = REVERSE_V2(%t, i32[1])",
]
STATIC_STEPS = ["%u = ADD(%t, k[40,32])", "%u = MUL(%t, k[40,1])"]
LAST_TOKEN = (
    "STRIDED_SLICE(%z, i32[0,-1,0], i32[0,0,0], i32[1,1,1]) {end_mask=7, shrink_axis_mask=2}"
)
ENDS = [
    LAST_TOKEN,
    "STRIDED_SLICE(%z, i32[0,-3,0], i32[0,0,0], i32[1,1,1]) {end_mask=7}",
    "SLICE(%z, i32[0,0,0], i32[-1,1,-1])",
    "%out = SLICE(%z, i32[0,3,0], i32[-1,4,-1]); SLICE(%z, i32[0,9,5], i32[1,2,7])",
]


@pytest.mark.parametrize("number", range(60))
def test_hoisted_slices(tool, seed, number):
    draw = random.Random(seed)
    is_dynamic = draw.random() < 0.3
    encoding = draw.choice(["f32", "f32", "half", "hybrid"])
    by_channel = ["SLICE(%z, i32[0,0,8], i32[-1,-1,16])"] * (encoding != "hybrid")
    lines = ["%u0 = x[B,40,32]"]
    for at in range(1, draw.randint(2, 6)):
        step = draw.choice(STEPS + STATIC_STEPS * (not is_dynamic))
        lines.append(re.sub(r"%(\w)\b", rf"%\g<1>{at}", step).replace(f"%t{at}", f"%u{at - 1}"))
    lines.append(f"%z = FULLY_CONNECTED(%u{at}, w[96,32], b[96]) {{keep_num_dims=true}}")
    line = "; ".join([*lines, draw.choice(ENDS + by_channel)])
    text, feed = Form(re.sub(r"\bB\b", str(draw.randint(1, 3)), line), encoding).build()
    text = with_dynamic_axis(text, 1) if is_dynamic else text

    hoisted = tool.compile(text, "--hoist_slices", "--target", "litert")
    assert "hoist_slices" in hoisted.rewrites
    for runtime in ("litert", "xnnpack"):
        before = Example(tool.compile(text).file, feed, [])
        before.wanted = before.outputs_on(runtime)
        # Rounding may tip a number to the next step where a layer quantises its input.
        tolerance = Tolerance(0.02) if encoding == "hybrid" else CLOSE
        before.edited(hoisted.file).assert_right(runtime, tolerance)
