"""Checks joined models, added signatures and new options by value."""

import itertools
import random

import numpy as np
import pytest

from . import runtimes
from .test_quantize import with_ranges
from .test_surgery import names, random_model
from .values import DEFAULT_RUNTIMES, EXACT, Example, Tolerance, assert_same, assert_still_right

ENCODINGS = {
    "f32": "",
    "i8": "{quantization={scale=[0.03], zero_point=[-7]}}",
    "u8": "{quantization={scale=[0.04], zero_point=[120]}}",
    "i16": "{quantization={scale=[0.0002], zero_point=[0]}}",
}


def save(tool, name, model):
    (tool.folder / name).write_bytes(model.encode() if isinstance(model, str) else model)
    return name


def noise(*shape):
    return np.random.default_rng(1).normal(size=shape).astype("f")


@pytest.mark.parametrize("side", ["--prepend", "--append"])
@pytest.mark.parametrize("rows", ["n", 3])
@pytest.mark.parametrize(
    "formats", list(itertools.product(DEFAULT_RUNTIMES, repeat=2)), ids="-".join
)
def test_a_cut_model_joined_again_is_the_whole(tool, seed, formats, rows, side):
    draw = random.Random(seed)
    text, count = random_model(draw, rows)
    # Both halves read the input.
    last = text.split("return ")[1].split(",")[0]
    ending = f"%again = CONCATENATION(%x, %x) %y = SUB({last}, %again) return %y }}"
    text = text.split("return ")[0] + ending
    whole = tool.compile(text, format=formats[0])
    middle = draw.randrange(1, count)
    halves = [f"0-{middle - 1}", f"{middle}-{count + 1}"][:: 1 if side == "--append" else -1]
    own, part = (
        tool.compile(whole.file, "--select_operators", half, format=format)
        for half, format in zip(halves, formats, strict=True)
    )
    joined = tool.compile(own.file, side, save(tool, "part.bin", part.file), format=formats[0])
    assert len(joined.graph["operators"]) == len(own.graph["operators"] + part.graph["operators"])
    assert names(joined.graph, "inputs") == ["x"]
    (result,) = names(whole.graph, "outputs")
    if names(joined.graph, "outputs") != [result]:  # A cut also returns what nothing reads.
        joined = tool.compile(joined.file, "--change_outputs", result, format=formats[0])
    before = Example.of(whole.file, [noise(3, 4)])
    before.edited(joined.file).assert_right(tolerance=EXACT)
    assert_still_right(before, before.edited(joined.file))


CACHED = """model tflite graph main(%x: f32[1,4], %s0: f32[1,4], %s1: f32[1,4]) {
  %n0 = ADD(%s0, %x) %apart = EXP(%x) %h = TANH(%n0) %n1 = ADD(%s1, %h) %old = MUL(%s0, %n1)
  %y = SUB(%old, %n0) return %y, %n0, %n1, %apart }
signature step = main(x=%x, k=%s0, v=%s1) -> (y=%y, k=%n0, v=%n1, apart=%apart)"""


@pytest.mark.parametrize("side", ["--prepend", "--append"])
@pytest.mark.parametrize(
    "cuts",
    [
        *([f"--select_operators 0-{n - 1}", f"--select_operators {n}-5"] for n in range(1, 6)),
        ["--select_operators 1", "--select_operators 0,2-5"],
        ["--change_outputs h,n0,apart", "--change_inputs h,n0 --change_outputs y,n1"],
    ],
    ids=lambda cuts: cuts[0],
)
def test_the_parts_of_a_model_with_caches_join_to_the_whole(tool, cuts, side):
    whole = tool.compile(CACHED)
    parts = [tool.compile(whole.file, *cut.split()).file for cut in cuts]
    own, part = parts if side == "--append" else parts[::-1]
    joined = tool.compile(own, side, save(tool, "part.bin", part))
    assert names(joined.graph, "outputs") == names(whole.graph, "outputs")
    assert b"circle_shaper_cut" not in joined.file
    feed = dict(zip(names(whole.graph, "inputs"), noise(3, 1, 4), strict=True))
    wanted = Example.of(whole.file, list(feed.values())).wanted
    assert sorted(names(joined.graph, "inputs")) == sorted(feed)
    given = [feed[name] for name in names(joined.graph, "inputs")]
    Example(joined.file, given, wanted).assert_right(tolerance=EXACT)


def test_a_cut_behind_a_growing_variable_takes_any_size(tool):
    text = COUNTER.replace("FIRST", "1").replace("ADD(%old, %x)", "CONCATENATION(%old, %x)")
    tail = tool.compile(text.replace("return %y", "%z = NEG(%y) return %z"), "--select_operators=z")
    assert not isinstance(tail.input_shapes[0][0], int)
    assert len(tail.graph["operators"]) == 1


@pytest.mark.parametrize(("given", "taken"), list(itertools.product(ENCODINGS, repeat=2)))
def test_any_two_encodings_meet(tool, given, taken):
    def model(source, result):
        first, last = (f"{t}[2,8] {ENCODINGS[t]}" for t in (source, result))
        step = "QUANTIZE" if result != "f32" else "DEQUANTIZE" if source != "f32" else "NEG"
        return f"model tflite graph main(%x: {first}) {{ %y: {last} = {step}(%x) return %y }}"

    part = save(tool, "part.txt", model(taken, "f32"))
    joined = tool.compile(model("f32", given), "--append", part)
    assert len(joined.graph["operators"]) >= (2 if given == taken else 3)
    x = noise(2, 8)
    wanted = x * (-1) ** [given, taken].count("f32")
    for runtime in ("litert", *DEFAULT_RUNTIMES["tflite"]):
        Example(joined.file, [x], [wanted]).assert_right(runtime, Tolerance(absolute=0.04))


COUNTER = """model tflite
graph main(%x: f32[2]) {
  CALL_ONCE() {init_subgraph_index=start}
  %h: resource[] = VAR_HANDLE() {shared_name="total"}
  %old: f32[2] = READ_VARIABLE(%h)
  %new = ADD(%old, %x)
  ASSIGN_VARIABLE(%h, %new)
  %y: f32[2] = READ_VARIABLE(%h)
  return %y
}
graph start() {
  %h: resource[] = VAR_HANDLE() {shared_name="total"}
  ASSIGN_VARIABLE(%h, f32[2]{FIRST})
  return
}"""
TABLE = """model tflite
graph main(%x: i64[2]) {
  CALL_ONCE() {init_subgraph_index=fill}
  %words: resource[1] = HASHTABLE() {table_id=0, key_dtype=INT64, value_dtype=STRING}
  %numbers: resource[1] = HASHTABLE() {table_id=1, key_dtype=STRING, value_dtype=INT64}
  %word: string = HASHTABLE_FIND(%words, %x, string[1]{x"010000000c0000000d0000003f"})
  %y: i64 = HASHTABLE_FIND(%numbers, %word, i64[-1])
  return %y
}
graph fill() {
  %words: resource[1] = HASHTABLE() {table_id=0, key_dtype=INT64, value_dtype=STRING}
  %numbers: resource[1] = HASHTABLE() {table_id=1, key_dtype=STRING, value_dtype=INT64}
  %a = string[1]{x"010000000c0000000d00000061"}
  HASHTABLE_IMPORT(%words, i64[KEY], %a)
  HASHTABLE_IMPORT(%numbers, %a, i64[VALUE])
  return
}"""


@pytest.mark.parametrize("side", ["--prepend", "--append"])
def test_variables_of_one_name_stay_apart_and_in_order(tool, side):
    part = save(tool, "part.txt", COUNTER.replace("FIRST", "100"))
    joined = tool.compile(COUNTER.replace("FIRST", "10"), side, part, side, part)
    x = np.array([1, 2], "f")
    Example(joined.file, [x], [x + 210]).assert_right(tolerance=EXACT)


def test_tables_of_one_number_stay_apart(tool):
    part = save(tool, "part.txt", TABLE.replace("KEY", "5").replace("VALUE", "9"))
    joined = tool.compile(TABLE.replace("KEY", "1").replace("VALUE", "5"), "--append", part)
    Example(joined.file, [np.array([1, 2])], [np.array([9, -1])]).assert_right(tolerance=EXACT)


DENSE = """model tflite graph main(%x: f32[ROWS,64]) {
  %y = FULLY_CONNECTED(%x, f32[64,64]{noise}, f32[64]{noise}) return %y }"""


def test_blockwise_weights_keep_their_scales(tool):
    part = tool.compile(DENSE.replace("ROWS", "2"), "--quantize", "int4", "--target", "litert").file
    assert "BlockwiseQuantization" in tool.compile(part, "--print").stdout
    joined = tool.compile(part, "--append", save(tool, "part.bin", part), "--target", "litert")
    once = runtimes.run("xnnpack", part, [noise(2, 64)]).outputs
    wanted = runtimes.run("xnnpack", part, once).outputs
    Example(joined.file, [noise(2, 64)], wanted).assert_right("xnnpack")


def test_a_signature_shares_equal_weights_and_no_others(tool):
    one, three = (tool.compile(DENSE.replace("ROWS", rows)).file for rows in "13")
    middle = len(three) // 8 * 4  # among its weights
    other = three[:middle] + np.float32(9).tobytes() + three[middle + 4 :]
    flags = [f"--add_signature={k}={save(tool, k, m)}" for k, m in {"a": three, "b": other}.items()]
    joined = tool.compile(one, *flags).file
    assert 2 * 64 * 64 * 4 < len(joined) < 2.3 * 64 * 64 * 4
    for subgraph, (model, rows) in enumerate([(one, 1), (three, 3), (other, 3)]):
        wanted = Example.of(model, [noise(rows, 64)])
        Example(joined, wanted.feed, wanted.wanted, subgraph).assert_right("xnnpack")


IMAGE = "model tflite graph main(%x: f32[SHAPE]) { %y = NEG(%x) return %y }"


def test_the_camera_resizes_normalises_and_transposes(tool):
    flags = "--prepend", "channels_first", "--prepend", "camera:mean=[10,20,30],std=[2,4,8]"
    joined = tool.compile(IMAGE.replace("SHAPE", "1,3,5,6"), *flags)
    assert joined.input_shapes == [[1, "height", "width", 3]]
    frame = np.random.default_rng(0).integers(0, 256, (1, 10, 12, 3), np.uint8)
    halved = frame.reshape(1, 5, 2, 6, 2, 3).mean((2, 4))
    wanted = -((halved - [10, 20, 30]) / [2, 4, 8]).transpose(0, 3, 1, 2).astype("f")
    for runtime in ("litert", "xnnpack"):
        Example(joined.file, [frame], [wanted]).assert_right(runtime)


@pytest.mark.parametrize("shape", [(7,), (2, 7), (1, 3, 2, 7)], ids=str)
def test_the_heads_take_any_rank(tool, shape):
    model, x = IMAGE.replace("SHAPE", ",".join(map(str, shape))), noise(*shape)
    order = np.argsort(x, -1).astype(np.int32)
    heads = {
        "softmax": [np.exp(-x) / np.exp(-x).sum(-1, keepdims=True)],
        "argmax": [order[..., 0]],
        "top_k:k=2": [-np.sort(x, -1)[..., :2], order[..., :2]],
    }
    for part, wanted in heads.items():
        example = Example(tool.compile(model, "--append", part).file, [x], wanted)
        for runtime in ("litert", *DEFAULT_RUNTIMES["tflite"]):
            example.assert_right(runtime)


def test_a_mask_of_bytes_is_right_on_the_gpu(tool):
    cast = "model tflite graph main(%x: i32) { %y: u8 = CAST(%x) return %y }"
    flags = "--append", "argmax", "--append", save(tool, "cast.txt", cast), "--target", "gpu"
    x = noise(1, 4, 4, 256)
    file = tool.compile(IMAGE.replace("SHAPE", "1,4,4,256"), *flags).file
    Example(file, [x], [x.argmin(-1).astype(np.uint8)]).assert_right("gpu", EXACT)
    assert tool.attempt(IMAGE.replace("SHAPE", "1,4,4,257"), *flags).refused


def test_yolo_keeps_the_best_boxes_of_each_class(tool):
    draw = np.random.default_rng(0)
    head = np.concatenate([draw.uniform(100, 300, (4, 60)), draw.uniform(0, 1, (3, 60))]).astype(
        "f"
    )
    x, y, w, h = head[:4]
    boxes = np.stack([y - h / 2, x - w / 2, y + h / 2, x + w / 2], 1) / 512
    best, kinds = head[4:].max(0), head[4:].argmax(0)

    def overlap(a, b):
        common = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
        return common / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - common)

    kept = []
    for i in np.argsort(-best)[: (best > 0.6).sum()]:
        if all(kinds[i] != kinds[k] or overlap(boxes[i], boxes[k]) <= 0.3 for k in kept):
            kept.append(i)
    part = f"yolo:iou=0.3,threshold=0.6,max_detections=40,unit={1 / 512}"
    file = tool.compile(IMAGE.replace("SHAPE", "1,7,60"), "--append", part, "-O2").file
    *found, count = runtimes.run("xnnpack", file, [-head[None]]).outputs
    assert 3 < len(kept) == count[0] < 40
    wanted = [boxes[kept], kinds[kept].astype("f"), best[kept]]
    assert_same([each[0, : len(kept)] for each in found], wanted)


def test_yolo_finds_the_same_once_it_is_quantised(tool):
    head = np.zeros((1, 84, 5), "f")
    head[0, :4] = [[0.1, 0.3, 0.5, 0.505, 0.9], [0.5] * 5, [0.1] * 5, [0.1] * 5]
    head[0, [11, 11, 11, 11, 83], range(5)] = 0.9, 0.8, 0.7, 0.6, 0.5
    file = tool.compile(IMAGE.replace("SHAPE", "1,84,5"), "--append", "yolo:max_detections=4").file
    before = Example.of(file, [-head])
    made = tool.compile(with_ranges(before), "--quantize", "static-int8")
    assert "QUANTIZE" in tool.compile(made.file, "--print").stdout
    assert before.wanted[1].tolist() == [[7, 7, 7, 79]]
    before.edited(made.file).assert_right(tolerance=Tolerance(absolute=0.01))


WINDOWS = """model tflite graph main(%x: f32[1,9,9,2]) {
  %conv = CONV_2D(%x, f32[3,3,3,2]{noise}, f32[3]{noise})
      {padding=SAME, stride_h=2, stride_w=1, dilation_w_factor=1, fused_activation_function=NONE}
  %pool = MAX_POOL_2D(%conv) {stride_h=1, stride_w=1, filter_height=2, filter_width=2}
  %y = CUMSUM(%pool, i32(2)) {reverse=false}
  return %y }"""


@pytest.mark.parametrize(
    ("setting", "old"),
    [
        ("conv:stride_h=3", "stride_h=2"),
        ("CONV_2D:padding=VALID", "padding=SAME"),
        ("c*:dilation_w_factor=2", "dilation_w_factor=1"),
        ("conv:fused_activation_function=RELU6", "fused_activation_function=NONE"),
        ("MAX_POOL_2D:filter_height=3", "filter_height=2"),
        ("y:reverse=true", "reverse=false"),
    ],
)
def test_an_option_is_as_if_it_had_been_written(tool, setting, old):
    wanted = tool.compile(WINDOWS.replace(old, setting.split(":")[1])).file
    before = Example.of(wanted, [noise(1, 9, 9, 2)])
    after = before.edited(tool.compile(WINDOWS, "--set_option", setting).file)
    after.assert_right()
    assert_still_right(before, after, ("xnnpack", "gpu", "micro"))
