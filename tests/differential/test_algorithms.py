"""Compares the lowerings of top-k, ONE_HOT, suppression and FFTs with LiteRT's kernels."""

import random

import numpy as np
import pytest

from . import runtimes
from .values import EXACT, Tolerance, assert_same

FORMATS = {"micro": "tflite", "onert": "circle"}
on_both_targets = pytest.mark.parametrize("target", FORMATS)
CLOSE = Tolerance(1e-5, elementwise=True)
RUNS = 3

LARGEST = np.finfo(np.float32).max
# Few values make ties. Among them are the neighbours that a key could fail to tell apart.
FLOATS = np.array(
    [-np.inf, -LARGEST, -1, -0.0, 0, 1e-30, 1, np.nextafter(np.float32(1), 2), LARGEST, np.inf],
    "f4",
)
SCALE = "{quantization={scale=[0.25], zero_point=[%d]}}"


def dtype_of(element: str) -> np.dtype:
    """Of a type as the text form names it."""
    return np.dtype(bool if element == "bool" else f"{element[0]}{int(element[1:]) // 8}")


def listed(numbers) -> str:
    return ",".join(map(str, np.ravel(numbers)))


def lowered(tool, text: str, target: str, lowering: str):
    """Functions that run the model on LiteRT, and its lowered form on the target."""
    original = tool.compile(text).file
    after = tool.compile(text, "--target", target, format=FORMATS[target])
    assert lowering in after.lowerings
    return (
        lambda *feed: runtimes.run("litert", original, feed).outputs,
        lambda *feed: runtimes.run(target, after.file, feed).outputs,
    )


def tying_values(dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "f":
        return FLOATS
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    near = [low, low + 1, 0, 1, high // 3, high // 3 + 1, high - 1, high]
    return np.array(near, dtype)


# The target, the elements, their quantisation, and the indices.
TOP_K_TYPES = [
    *((target, "f32", "", "i32") for target in FORMATS for _ in range(3)),
    *((target, "i8", SCALE % -3, "i32") for target in FORMATS),
    *((target, "i32", "", "i32") for target in FORMATS),
    ("micro", "i8", "", "i32"),
    ("micro", "i16", SCALE % 0, "i16"),
    ("onert", "u8", SCALE % 9, "i32"),
    ("onert", "u8", "", "i32"),
    ("onert", "i64", "", "i32"),
]


@pytest.mark.parametrize("number", range(len(TOP_K_TYPES)))
def test_top_k(tool, seed, number):
    target, element, scale, index = TOP_K_TYPES[number]
    draw = random.Random(seed)
    shape = [draw.randint(1, 3) for _ in range(draw.randint(0, 4))] + [draw.randint(1, 24)]
    k = draw.choice([1, shape[-1], draw.randint(1, shape[-1])])
    text = f"""graph main(%x: {element}[{listed(shape)}] {scale}) {{
      %values: {element} {scale}, %places: {index} = TOPK_V2(%x, i32({k}))
      return %values, %places
    }}"""
    before, after = lowered(tool, text, target, "top_k")
    rng = np.random.default_rng(draw.getrandbits(32))
    for _ in range(RUNS):
        x = rng.choice(tying_values(dtype_of(element)), shape)
        assert_same(after(x), before(x), EXACT)


ONE_HOT_TYPES = [
    *(("micro", element, "i32") for element in ("f32", "f32", "i8", "i32", "bool")),
    *(("onert", element, "i32") for element in ("u8", "i32", "i64")),
    *((target, "f32", "i64") for target in FORMATS),
]


@pytest.mark.parametrize("number", range(len(ONE_HOT_TYPES)))
def test_one_hot(tool, seed, number):
    target, element, index = ONE_HOT_TYPES[number]
    draw = random.Random(seed)
    shape = [draw.randint(1, 3) for _ in range(draw.randint(0, 4))]
    depth, axis = draw.randint(1, 5), draw.randint(-1, len(shape))
    text = f"""graph main(%ids: {index}[{listed(shape)}], %on: {element}[], %off: {element}[]) {{
      %y = ONE_HOT(%ids, i32({depth}), %on, %off) {{axis={axis}}}
      return %y
    }}"""
    before, after = lowered(tool, text, target, "one_hot")
    rng = np.random.default_rng(draw.getrandbits(32))
    values = np.array([True, False]) if element == "bool" else tying_values(dtype_of(element))
    for _ in range(RUNS):
        ids = np.array(rng.integers(-2, depth + 2, shape), dtype_of(index))
        on, off = map(np.array, rng.choice(values, 2, replace=False))
        assert_same(after(ids, on, off), before(ids, on, off), EXACT)


@on_both_targets
@pytest.mark.parametrize("sigma", [None, 0, 0.1, 0.5])
@pytest.mark.parametrize("number", range(2))
def test_non_max_suppression(tool, seed, target, sigma, number):
    """Corners on a grid come in any order, enclose no area, and overlap by just the threshold."""
    draw = random.Random(seed)
    count, most = draw.randint(1, 30), draw.randint(1, 14)
    operands = f"%boxes, %scores, i32({most}), %overlap, %least"
    call = (
        f"NON_MAX_SUPPRESSION_V4({operands})"
        if sigma is None
        else f"NON_MAX_SUPPRESSION_V5({operands}, {'%sigma' if number else f'f32({sigma})'})"
    )
    results = "%places, %count" if sigma is None else "%places, %kept, %count"
    has_sigma = "%sigma" in call
    text = f"""graph main(%boxes: f32[{count},4], %scores: f32[{count}], %overlap: f32[],
                          %least: f32[]{", %sigma: f32[]" * has_sigma}) {{
      {results} = {call}
      return {results}
    }}"""
    before, after = lowered(tool, text, target, "non_max_suppression")
    rng = np.random.default_rng(draw.getrandbits(32))
    for run in range(2 * RUNS):
        low = rng.integers(0, 4, (count, 2))
        sides = rng.integers(0 if run == 0 else 1, 4, (count, 2)) * rng.choice([-1, 1], (count, 2))
        # LiteRT takes equal scores in the order that its heap happens to have.
        feed = [np.hstack([low, low + sides]), rng.uniform(-0.5, 1, count)]
        feed += [draw.choice([0, 0.25, 0.5, 0.5, 1]), draw.choice([-np.inf, -0.2, 0, 0.4, 2])]
        feed = [np.array(each, "f4") for each in feed + [sigma] * has_sigma]
        assert_same(after(*feed), before(*feed), CLOSE)


@on_both_targets
def test_equal_scores_are_selected_in_order(tool, target):
    text = """graph main(%boxes: f32[5,4], %scores: f32[5]) {
      %places, %count = NON_MAX_SUPPRESSION_V4(%boxes, %scores, i32(5), f32(0.5), f32(0))
      return %places, %count
    }"""
    _, after = lowered(tool, text, target, "non_max_suppression")
    boxes = np.array([[0, x, 1, x + 1] for x in (0, 2, 2, 4, 6)], "f4")
    places, count = after(boxes, np.array([1, 2, 2, 1, 2], "f4"))
    assert (places.tolist(), count) == ([1, 4, 0, 3, 0], 4)


@pytest.mark.parametrize("is_regular", [False, True])
@pytest.mark.parametrize("element", ["f32", "u8"])
@pytest.mark.parametrize("number", range(5))
def test_detection(tool, seed, is_regular, element, number):
    draw = random.Random(seed)
    rng = np.random.default_rng(draw.getrandbits(32))
    anchors, classes, most = draw.randint(1, 40), draw.randint(1, 4), draw.randint(1, 12)
    width, columns = draw.choice([4, 4, 6]), classes + draw.randint(0, 1)
    labels = draw.choice([1, 1, 2, 3])
    scale = SCALE % 8 if element == "u8" else ""
    table = rng.integers(10, 24, (anchors, 4))
    text = f"""graph main(%offsets: {element}[1,{anchors},{width}] {scale},
                          %scores: {element}[1,{anchors},{columns}] {scale}) {{
      %anchors {scale} = {element}[{anchors},4]{{{listed(table)}}}
      %b, %c, %s, %n = CUSTOM "TFLite_Detection_PostProcess"(%offsets, %scores, %anchors) {{
          max_detections={most}, max_classes_per_detection={labels}, num_classes={classes},
          detections_per_class={draw.randint(1, 6)}, use_regular_nms={str(is_regular).lower()},
          nms_score_threshold={draw.choice([-9.0, 0.0, 1.0, 1.5])},
          nms_iou_threshold={draw.choice([0.13, 0.37, 0.61, 1.0])},
          y_scale=10.0, x_scale=8.0, h_scale=5.0, w_scale=4.0}}
      return %b, %c, %s, %n
    }}"""
    before, after = lowered(tool, text, "onert", "detection_postprocess")
    for _ in range(RUNS):
        offsets, scores = (rng.integers(0, 16, (1, anchors, size)) for size in (width, columns))
        if labels > 1 and not is_regular:
            # LiteRT's partial sort leaves equal scores of one anchor in any order.
            scores = rng.random((1, anchors, 16)).argsort()[..., :columns]
        feed = [x.astype("u1") if scale else (x.astype("f4") - 8) / 4 for x in (offsets, scores)]
        *wanted, count = before(*feed)
        # LiteRT leaves the other rows as it finds them.
        pick, label = np.divmod(np.arange(most * labels), 1 if is_regular else labels)
        is_written = (pick < count[0]) & (label < classes)
        wanted = [np.where(is_written.reshape(-1, *[1] * (x.ndim - 2)), x, 0) for x in wanted]
        assert_same(after(*feed), [*wanted, count], CLOSE)


FFT_LENGTHS = [(1, 2), (1, 64), (1, 128), (1, 512), (1, 4096), (2, 256), (8, 16), (64, 4), (128, 8)]


@on_both_targets
@pytest.mark.parametrize("lengths", FFT_LENGTHS, ids=str)
def test_fft(tool, seed, target, lengths):
    draw = random.Random(seed)
    shape = [draw.randint(1, 3) for _ in range(draw.randint(0, 2))]
    shape += [draw.choice([n, n + 3, draw.randint(n // 2 + 1, n)]) for n in lengths]
    text = f"""graph main(%x: f32[{listed(shape)}]) {{
      %z = RFFT2D(%x, i32[{listed(lengths)}])
      %flat = RESHAPE(%z, i32[-1])
      %odd = STRIDED_SLICE(%flat, i32[1], i32[0], i32[2]) {{end_mask=1}}
      %real = REAL(%z)
      %imaginary = IMAG(%flat)
      %size = COMPLEX_ABS(%odd)
      return %real, %imaginary, %size
    }}"""
    _, after = lowered(tool, text, target, "real_fft")
    x = np.random.default_rng(draw.getrandbits(32)).normal(size=shape).astype("f4")
    # LiteRT slices no complex numbers.
    whole = f"""graph main(%x: f32[{listed(shape)}]) {{
      %z = RFFT2D(%x, i32[{listed(lengths)}])
      return %z
    }}"""
    (z,) = runtimes.run("litert", tool.compile(whole).file, [x]).outputs
    assert_same(after(x), [z.real, z.imag.ravel(), abs(z.ravel()[1::2])], Tolerance(1e-5))
