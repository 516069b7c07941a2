"""Checks with MediaPipe's Tasks that metadata is accepted, and stays true."""

import itertools
import re
import zipfile

import numpy as np
import pytest

from descriptions import (
    BOXES,
    CLASSIFIER,
    LABEL_FILE,
    LABELS,
    SCHEMA,
    SCORES,
    content,
    custom,
    described,
    detector,
    image,
    named_file,
    normalization,
    unit,
    weights,
)

from . import runtimes
from .runtimes import Refused, look

IMAGENET = [123.7, 116.3, 103.5], [58.4, 57.1, 57.4]
QUANTISED = CLASSIFIER.replace(
    "%image: f32[1,8,8,3]) {",
    """%bytes: i8[1,8,8,3] {quantization={scale=[0.02], zero_point=[-11]}}) {
    %image: f32 = DEQUANTIZE(%bytes)""",
)
CHANNELS_FIRST = CLASSIFIER.replace(
    "%image: f32[1,8,8,3]) {", "%planes: f32[1,3,8,8]) { %image = TRANSPOSE(%planes, i32[0,2,3,1])"
)
SEGMENTER = """model tflite graph main(%image: f32[1,8,8,3]) {
  %scores = CONV_2D(%image, f32[3,1,1,3]{noise}, f32[3]{noise}) {stride_h=1, stride_w=1}
  return %scores }"""


def picture(height=8, width=8):
    tints = np.array([60, 0, 120])
    return (np.random.default_rng(0).integers(0, 130, (height, width, 3)) + tints).astype(np.uint8)


def scores_for(tool, mean, std):
    """What the plain classifier gives on LiteRT."""
    feed = ((picture() - np.array(mean)) / np.array(std))[None].astype("f")
    return runtimes.run("litert", tool.compile(CLASSIFIER).file, [feed]).outputs[0][0]


def assert_classifies(tool, file, mean, std, within=1e-4):
    labels, scores = look("classify", file, picture())
    assert labels == LABELS
    np.testing.assert_allclose(scores, scores_for(tool, mean, std), atol=within)


@pytest.fixture
def labels(tool):
    (tool.folder / "names.txt").write_text(LABEL_FILE["labels.txt"])
    return "--labels", "names.txt"


def test_our_schema_is_mediapipes():
    def fields(text):
        text = re.sub(r"//.*", "", text).replace("sentence_piece", "sentencePiece")
        for ours, theirs in {"int8": "byte", "uint8": "ubyte", "32": ""}.items():
            text = re.sub(rf"\b{ours}\b" if theirs else ours, theirs, text)
        found = re.findall(r"(?:table|enum|union) (\w+)[^{]*\{([^}]*)\}", text)
        return {name: re.sub(r"\s", "", body).rstrip(",") for name, body in found}

    files = runtimes.FOLDER.glob("lib/*/site-packages/mediapipe/tasks/metadata/*.fbs")
    assert fields(SCHEMA.read_text()) == fields("".join(each.read_text() for each in files))


@pytest.mark.parametrize(
    ("text", "flags", "numbers", "within"),
    [
        (CLASSIFIER, [], ([100], [50]), 1e-4),
        (CLASSIFIER, [], IMAGENET, 1e-4),
        (CHANNELS_FIRST, ["--nchw_to_nhwc_input_shape", "-O2"], IMAGENET, 1e-4),
        (QUANTISED, ["--input_type", "float32"], IMAGENET, 1e-4),
        (QUANTISED, ["--input_type", "uint8"], ([100], [70]), 0.01),
        (QUANTISED, ["--input_type", "uint8"], IMAGENET, 0.01),
    ],
)
def test_a_bare_model_gets_there_in_one_command(tool, labels, text, flags, numbers, within):
    stated = "/".join(",".join(map(str, each)) for each in numbers)
    made = tool.compile(text, *flags, *labels, "--normalize", stated, "--target", "mediapipe")
    assert_classifies(tool, made.file, *numbers, within)


def test_a_composite_does_not_count_as_a_subgraph(tool, labels):
    text = CLASSIFIER.replace(
        "SOFTMAX(%logits) {beta=1}",
        'STABLEHLO_COMPOSITE(%logits) {name="my.softmax", decomposition_subgraph_index=soft}',
    )
    text += " graph soft(%x: f32[1,3]) { %y = SOFTMAX(%x) {beta=1} return %y }"
    made = tool.compile(text, *labels, "--normalize", "100/50", "--target", "mediapipe")
    assert_classifies(tool, made.file, [100], [50])


def test_types_there_and_back(tool):
    file = described(tool, QUANTISED, [image([100], [70])], [SCORES], LABEL_FILE)
    for type in ["uint8", "float32", "uint8", "int8", "float32"]:
        file = tool.compile(file, "--input_type", type).file
        if type != "int8":
            assert_classifies(tool, file, [100], [70], 0.01)


def test_bytes_take_a_new_normalisation(tool, labels):
    bytes_in = tool.compile(QUANTISED, "--input_type", "uint8").file
    made = tool.compile(bytes_in, *labels, "--normalize", "100/70")
    assert_classifies(tool, made.file, [100], [70], 0.01)
    assert "cannot hold 0/0.5" in tool.attempt(bytes_in, "--normalize", "0/0.5").stderr


@pytest.mark.parametrize(
    ("part", "stated"),
    [
        ("camera", ([0], [1])),
        ("normalize", ([0], [1])),
        ("normalize:mean=[1,1,1],std=2", None),
        ("resize", None),
    ],
)
def test_a_prepended_part_leaves_the_scores(tool, part, stated):
    numbers = IMAGENET if stated else ([100], [50])
    file = described(tool, CLASSIFIER, [image(*numbers)], [SCORES], LABEL_FILE)
    made = tool.compile(file, "--prepend", part)
    assert made.graph["operators"][0]["kind"] != "CONV_2D"
    assert not stated or normalization(made) == stated
    assert_classifies(tool, made.file, *numbers)


def test_a_cut_and_a_join_give_the_metadata_back(tool):
    whole = described(tool, CLASSIFIER, [image([100], [50])], [SCORES], LABEL_FILE)
    (tool.folder / "head").write_bytes(tool.compile(whole, "--change_outputs", "mean").file)
    (tool.folder / "tail").write_bytes(tool.compile(whole, "--change_inputs", "mean").file)
    for own, flags in [("head", ["--append", "./tail"]), ("tail", ["--prepend", "./head"])]:
        made = tool.compile((tool.folder / own).read_bytes(), *flags)
        assert_classifies(tool, made.file, [100], [50])


def test_cutting_off_the_normalisation_states_it(tool):
    file = described(tool, CLASSIFIER, [image([100], [50])], [SCORES], LABEL_FILE)
    inside = tool.compile(file, "--prepend", "normalize").file
    made = tool.compile(inside, "--change_inputs", "normalized")
    assert normalization(made) == ([100], [50])
    assert_classifies(tool, made.file, [100], [50])


def test_a_calibration_goes_with_its_scores(tool):
    calibrated = {
        "name": "scores",
        "process_units": [unit("ScoreCalibrationOptions", default_score=0.5)],
        "associated_files": [named_file(), named_file("c.csv", "TENSOR_AXIS_SCORE_CALIBRATION")],
    }
    files = LABEL_FILE | {"c.csv": "\n".join(["0.9,1,0"] * 3)}
    file = described(tool, CLASSIFIER, [image()], [calibrated], files)
    before = look("classify", file, picture())
    assert look("classify", tool.compile(file, "--prepend", "resize").file, picture()) == before
    cut = tool.compile(file, "--change_outputs", "logits", "--append", "softmax")
    assert "'c.csv' fits no input or output any more" in cut.stderr
    assert_classifies(tool, cut.file, [127.5], [127.5])


def test_compressed_labels_are_unpacked(tool):
    file = described(tool, CLASSIFIER, [image()], [SCORES], LABEL_FILE, zipfile.ZIP_DEFLATED)
    with pytest.raises(Refused):
        look("classify", file, picture())
    assert_classifies(tool, tool.compile(file, "--target", "mediapipe").file, [127.5], [127.5])


def test_a_segmenter_is_not_activated_twice(tool):
    entries = [custom(tool, "SEGMENTER_METADATA", {"activation": "SOFTMAX"})]
    file = described(tool, SEGMENTER, [image()], [SCORES], LABEL_FILE, custom_metadata=entries)
    labels, masks = look("segment", tool.compile(file, "--append", "softmax").file, picture())
    assert labels == LABELS
    np.testing.assert_allclose(masks, look("segment", file, picture())[1], atol=1e-5)


def test_a_segmenter_keeps_its_activation_through_a_resize(tool):
    entries = [custom(tool, "SEGMENTER_METADATA", {"activation": "SOFTMAX"})]
    file = described(tool, SEGMENTER, [image()], [SCORES], LABEL_FILE, custom_metadata=entries)
    larger = tool.compile(file, "--append", "resize:size=[16,16]").file
    np.testing.assert_allclose(np.sum(look("segment", larger, picture())[1], 0), 1, atol=1e-5)


def test_masks_need_their_classes_last(tool, labels):
    text = SEGMENTER.replace("return %scores", "%m = TRANSPOSE(%scores, i32[0,3,1,2]) return %m")
    flags = "--normalize", "0/255", "--target", "mediapipe"
    for more in ([], labels):
        assert "--nchw_to_nhwc_output_shape" in tool.attempt(text, *flags, *more).stderr
    made = tool.compile(text, *flags, *labels, "--nchw_to_nhwc_output_shape")
    assert len(look("segment", made.file, picture())[1]) == len(LABELS)
    assert "there would be 8" in tool.attempt(made.file, "--nchw_to_nhwc_output_shape").stderr


@pytest.mark.parametrize(
    ("inputs", "outputs", "files"),
    [
        ([image()], [{"associated_files": [named_file()]}], LABEL_FILE),
        ([image()], [SCORES], {"labels.txt": LABEL_FILE["labels.txt"] + "\n"}),
        (
            [image() | {"associated_files": [named_file("no", "DESCRIPTIONS")]}],
            [SCORES],
            LABEL_FILE,
        ),
    ],
    ids=["no name", "empty last line", "no description"],
)
def test_what_the_target_takes_mediapipe_takes(tool, inputs, outputs, files):
    file = described(tool, CLASSIFIER, inputs, outputs, files)
    assert_classifies(tool, tool.compile(file, "--target", "mediapipe").file, [127.5], [127.5])


def spotted(height, width):
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[16, 32] = pixels[24, 8] = 255
    return pixels


@pytest.mark.parametrize(
    ("old", "new", "spread"),
    [
        ((32, 48), (48, 64), True),
        ((48, 64), (64, 48), True),
        ((36, 44), (50, 70), True),
        ((36, 44), (50, 70), False),
    ],
)
def test_anchors_follow_the_image(tool, old, new, spread):
    made = tool.compile(detector(tool, *old, spread=spread), "--resize", f"[1,{new[0]},{new[1]},3]")
    wanted = look("detect", detector(tool, *new, spread=spread), spotted(*new))[1]
    assert len(wanted) >= 3
    np.testing.assert_allclose(
        sorted(look("detect", made.file, spotted(*new))[1]), sorted(wanted), atol=1
    )


def test_anchors_stay_behind_a_resize_in_the_model(tool):
    file = detector(tool, 32, 48)
    framed = tool.compile(file, "--prepend", "resize", "--input_shapes", "[1,64,96,3]").file
    again = tool.compile(framed, "--input_shapes", "[1,32,48,3]", "--keep_constants").file
    assert look("detect", again, spotted(32, 48)) == look("detect", file, spotted(32, 48))


def ssd():
    anchors = [
        n for y in range(4) for x in range(4) for n in (y / 4 + 0.125, x / 4 + 0.125, 0.2, 0.2)
    ]
    return f"""model tflite graph main(%image: f32[1,8,8,3]) {{
      %b = CONV_2D(%image, f32[4,1,1,3]{{0}}, f32[4]{{0}}) {{stride_h=2, stride_w=2}}
      %s = CONV_2D(%image, f32[3,1,1,3]{{0}}, f32[3]{{0.1,0.9,0.2}}) {{stride_h=2, stride_w=2}}
      %boxes = RESHAPE(%b, i32[1,16,4])
      %scores = RESHAPE(%s, i32[1,16,3])
      %where, %what, %sure, %many = CUSTOM "TFLite_Detection_PostProcess"(%boxes, %scores,
          f32[16,4]{{{",".join(map(str, anchors))}}}) {{max_detections=10, num_classes=3,
          max_classes_per_detection=1, nms_score_threshold=0.1, nms_iou_threshold=0.5,
          y_scale=10.0, x_scale=10.0, h_scale=5.0, w_scale=5.0}}
      return %sure, %where, %many, %what }}"""


def test_a_detector_gets_labels_and_more_detections(tool, labels):
    made = tool.compile(ssd(), *labels, "--normalize", "0/255", "--target", "mediapipe")
    found, boxes = look("detect", made.file, picture(40, 80))
    assert found == ["dog"] * 10
    assert {tuple(box[2:]) for box in boxes} <= {(w, h) for w in (15, 16) for h in (7, 8)}
    more = tool.compile(made.file, "--set_option", "TFLite_Detection_PostProcess:max_detections=25")
    assert look("detect", more.file, picture())[0] == ["dog"] * 16


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--set_option TFLite_Detection_PostProcess:num_classes=2", "there would be 2"),
        ("--set_option TFLite_Detection_PostProcess:nms_iou_threshold=2", "at most 1"),
        ("--change_outputs where,what,sure --target mediapipe", "four outputs"),
    ],
)
def test_a_detector_stays_one(tool, labels, flags, message):
    (tool.folder / "m").write_bytes(tool.compile(ssd(), *labels, "--normalize", "0/255").file)
    assert message in tool.run("m", *flags.split(), status=[1, 2]).stderr


def test_outputs_that_went_by_their_order_get_names(tool):
    text = ssd().replace("%sure, %where, %many, %what }", "%where, %what, %sure, %many }")
    classes = {"name": "b", "associated_files": [named_file(type="TENSOR_VALUE_LABELS")]}
    outputs = [BOXES | {"name": "a"}, classes, {"name": "c"}, {"name": "d"}]
    file = described(tool, text, [image()], outputs, LABEL_FILE)
    made = tool.compile(file, "--change_outputs", "where,sure,what,many")
    assert look("detect", made.file, picture()) == look("detect", file, picture())


def test_yolo_becomes_a_detector(tool, labels):
    columns = [[0.25, 0.5, 0.25, 0.5, 0.9, 0, 0], [0.26, 0.5, 0.25, 0.5, 0.8, 0, 0]]
    columns += [[0.3, 0.5, 0.25, 0.5, 0, 0, 0.7], [0.75, 0.75, 0.1, 0.1, 0, 0.1, 0]]
    head = ",".join(map(str, np.transpose(columns).ravel()))
    text = f"""model tflite graph main(%image: f32[1,8,8,3]) {{
      %mean = MEAN(%image, i32[0,1,2,3]) %none = MUL(%mean, f32(0))
      %head = ADD(f32[1,7,4]{{{head}}}, %none) return %head }}"""
    flags = "--append", "yolo", "--normalize", "0/255", "--target", "mediapipe"
    found, boxes = look("detect", tool.compile(text, *flags, *labels).file, picture(80, 160))
    assert found == ["cat", "Möwe"]
    np.testing.assert_allclose(boxes, [[20, 20, 40, 40], [28, 20, 40, 40]], atol=1)


TWO_SIGNATURES = f"""{CLASSIFIER} graph other(%x: f32[1]) {{ %y = EXP(%x) return %y }}
signature a = main(image=%image) -> (s=%scores) signature b = other(x=%x) -> (y=%y)"""
FOUR_CHANNELS = CLASSIFIER.replace("8,3]", "8,4]").replace(weights(4, 3, 3, 3), weights(4, 3, 3, 4))
INT8_SCORES = CLASSIFIER.replace(
    "return %scores",
    "%q: i8 {quantization={scale=[0.004], zero_point=[-128]}} = QUANTIZE(%scores) return %q",
)


@pytest.mark.parametrize(
    ("text", "inputs", "outputs", "advice"),
    [
        (CLASSIFIER, [{"name": "image"}], [SCORES], "--normalize"),
        (CLASSIFIER, [image([0], [0])], [SCORES], "--normalize"),
        (CLASSIFIER, [image()], [SCORES, SCORES], "--drop_metadata"),
        (CLASSIFIER, [image()], [SCORES | {"associated_files": [named_file("no")]}], "--labels"),
        (CLASSIFIER.replace(weights(3, 4), weights(4, 4)), [image()], [SCORES], "4 classes"),
        (CLASSIFIER.replace("[1,8,8,3]", "[2,8,8,3]"), [image()], [SCORES], "--rebatch 1"),
        (TWO_SIGNATURES, [image()], [SCORES], "--keep_signatures"),
        (CHANNELS_FIRST, [image()], [SCORES], "--nchw_to_nhwc_input_shape"),
        (QUANTISED, [image()], [SCORES], "--input_type"),
        (INT8_SCORES, [image()], [SCORES], "--output_type"),
        (FOUR_CHANNELS, [image()], [SCORES], "[1,height,width,3]"),
        (CLASSIFIER, [image() | {"content": content("FeatureProperties")}], [SCORES], "RGB image"),
        (CLASSIFIER, [image() | {"process_units": image()["process_units"] * 2}], [SCORES], "one"),
    ],
    ids=itertools.count(),
)
def test_what_the_target_refuses_mediapipe_refuses(tool, text, inputs, outputs, advice):
    file = described(tool, text, inputs, outputs, LABEL_FILE)
    refusal = tool.attempt(file, "--target", "mediapipe")
    assert refusal.refused
    assert advice in refusal.stderr
    with pytest.raises(Refused):
        look("classify", file, picture())
