"""Checks what edits make of TFLITE_METADATA and attached files, and what the command says."""

import zipfile

import pytest

from descriptions import (
    CLASSIFIER,
    LABEL_FILE,
    SCORES,
    attached,
    content,
    described,
    detector,
    image,
    named_file,
    normalization,
    ports,
    task_file,
    unit,
)

TEXT = """model tflite
graph main(%x: f32[1,3,2,2], %m: f32[1]) {
  %q: i8 {quantization={scale=[0.5], zero_point=[0]}} = QUANTIZE(%x)
  %h: f32 = DEQUANTIZE(%q)
  %e = EXP(%h)
  %boxes = MUL(%e, %m)
  %scores = SUM(%e, i32[1])
  return %boxes, %scores
}
graph other(%u: f32[1]) { %v = EXP(%u) return %v }
signature first = main(z=%x, m=%m) -> (b=%boxes, a=%scores)
signature second = other(u=%u) -> (v=%v)
"""
STATS = {"stats": {"max": [1.0]}}
IMAGE = {"name": "image", "description": "RGB", "dimension_names": list("nchw")} | STATS
MASK, BOXES, SUMS = {"name": "mask"}, {"name": "location"}, {"name": "score"} | STATS
INPUTS, OUTPUTS = "input_tensor_metadata", "output_tensor_metadata"
UNITS, GROUPS = "input_process_units", "output_tensor_groups"
JOINT = {UNITS: [{}], GROUPS: [{"name": "all", "tensor_names": ["location", "score"]}]}
GRAPH = {INPUTS: [IMAGE, MASK], OUTPUTS: [BOXES, SUMS]} | JOINT


def without(table, *fields):
    return {field: value for field, value in table.items() if field not in fields}


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("--change_outputs scores,h", without(GRAPH, GROUPS) | {OUTPUTS: [SUMS, {"name": "h"}]}),
        ("--change_outputs h,scores,boxes", GRAPH | {OUTPUTS: [{"name": "h"}, SUMS, BOXES]}),
        ("--freeze_input m=2", without(GRAPH, UNITS) | {INPUTS: [IMAGE]}),
        ("--change_inputs e", without(GRAPH, UNITS) | {INPUTS: [{"name": "e"}, MASK]}),
        ("--sort_by_signature", GRAPH | {INPUTS: [MASK, IMAGE], OUTPUTS: [SUMS, BOXES]}),
        ("--input_type z:int8", GRAPH | {INPUTS: [without(IMAGE, "stats"), MASK]}),
        ("--nchw_to_nhwc_input_shape", GRAPH | {INPUTS: [without(IMAGE, "dimension_names"), MASK]}),
        ("--keep_signatures second", {INPUTS: [{"name": "u"}], OUTPUTS: [{"name": "v"}]}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_port_keeps_what_is_true(tool, flags, wanted):
    file = described(tool, TEXT, GRAPH[INPUTS], GRAPH[OUTPUTS], **JOINT)
    metadata = tool.compile(file, *flags.split()).report["metadata"]
    assert metadata == {"name": "sample", "subgraph_metadata": [wanted]}


@pytest.mark.parametrize("fault", ["count", "damage"])
def test_what_cannot_follow_is_refused_or_dropped_on_request(tool, fault):
    file = described(tool, TEXT, [IMAGE, MASK], [BOXES], LABEL_FILE)
    if fault == "damage":
        file = file.replace(b"\x06\0\0\0sample", b"\xff\xff\0\0sample")
    assert attached(tool.compile(file, "-O2").file) == LABEL_FILE
    refusal = tool.attempt(file, "--change_outputs", "h")
    assert refusal.refused
    assert "--drop_metadata" in refusal.stderr
    dropped = tool.compile(file, "--change_outputs", "h", "--drop_metadata")
    assert "metadata" not in dropped.report
    assert attached(dropped.file) == LABEL_FILE


def with_labels(tool, model, contents, option="names.txt"):
    (tool.folder / "names.txt").write_bytes(contents)
    return tool.attempt(model, "--labels", option)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffcat\r\ndog\r\nMöwe\r\n\r\n",
        "cat\rdog\rMöwe",
        "cat \n\tdog\nMöwe\n \n",
    ],
    ids=["windows", "mac", "blanks"],
)
def test_labels_as_people_save_them(tool, saved):
    clean = with_labels(tool, CLASSIFIER, LABEL_FILE["labels.txt"].encode()).file
    assert attached(clean) == LABEL_FILE
    assert with_labels(tool, CLASSIFIER, saved.encode()).file == clean


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("cat\ndog\nMöwe".encode("utf-16"), "line 1 is not plain UTF-8"),
        ("cat\ndog\nMöwe".encode("latin-1"), "line 3 is not plain UTF-8"),
        (b"cat\ndog\n\n", "2 labels are given, but output 'scores' has 3 classes"),
        (b"", "0 labels"),
    ],
)
def test_bad_labels(tool, contents, message):
    refusal = with_labels(tool, CLASSIFIER, contents)
    assert refusal.refused
    assert message in refusal.stderr


def test_labels_replace_their_own_file_and_no_other(tool):
    others = {"labels.txt": "not named", "notes.txt": "x" * 99}
    file = described(tool, CLASSIFIER, [image()], [{"name": "s"}], others, zipfile.ZIP_DEFLATED)
    once = with_labels(tool, file, b"a\nb\nc").file
    assert attached(with_labels(tool, once, b"d\n\nf").file) == others | {
        "labels_2.txt": "d\n\nf\n"
    }


def test_labels_for_one_of_two_heads(tool):
    text = CLASSIFIER.replace("return %scores", "return %scores, %logits")
    (tool.folder / "m.txt").write_text(text)
    first = with_labels(tool, text, b"a\nb\nc", "logits=names.txt")
    assert "OUTPUT=FILE" in tool.run("m.txt", "--labels", "names.txt", status=[2]).stderr
    both = with_labels(tool, first.file, b"d\ne\nf", "scores=names.txt")
    files = [port["associated_files"][0]["name"] for port in ports(both, "output")]
    assert [attached(both.file)[name] for name in files] == ["d\ne\nf\n", "a\nb\nc\n"]


def test_labels_follow_the_classes_to_their_numbers_and_back(tool):
    file = described(tool, CLASSIFIER, [image()], [SCORES], LABEL_FILE)
    best = tool.compile(file, "--append", "top_k:k=3")
    by_value = [named_file(type="TENSOR_VALUE_LABELS")]
    assert [port.get("associated_files") for port in ports(best, "output")] == [None, by_value]
    back = tool.compile(best.file, "--change_outputs", "logits")
    assert ports(back, "output")[0]["associated_files"] == [named_file()]


@pytest.mark.parametrize(
    "step", ["REVERSE_V2(%x, i32[1])", "GATHER(%x, i32[2,0,1]) {axis=1}", "CUMSUM(%x, i32(1))"]
)
def test_labels_do_not_follow_into_another_order(tool, step):
    file = described(tool, CLASSIFIER, [image()], [SCORES], LABEL_FILE)
    (tool.folder / "p.txt").write_text(f"graph p(%x: f32[1,3]) {{ %y = {step} return %y }}")
    made = tool.compile(file, "--append", "p.txt")
    assert ports(made, "output") == [{"name": "y"}]
    assert "'labels.txt' fits no input or output any more" in made.stderr


def test_a_normalisation_does_not_follow_through_other_arithmetic(tool):
    file = described(tool, CLASSIFIER, [image()], [SCORES], LABEL_FILE)
    (tool.folder / "p.txt").write_text("graph p(%x: f32[1,8,8,3]) { %y = TANH(%x) return %y }")
    made = tool.compile(file, "--prepend", "p.txt")
    assert ports(made, "input") == [{"name": "x"}]
    assert "loses its normalisation" in made.stderr
    assert "may crop" in tool.attempt(detector(tool, 8, 8), "--prepend", "p.txt").stderr


def test_a_new_normalisation_replaces_the_old(tool):
    threshold = unit("ScoreThresholdingOptions", global_score_threshold=0.5)
    old = image() | STATS
    old["process_units"].append(threshold)
    made = tool.compile(described(tool, CLASSIFIER, [old], [SCORES]), "--normalize", "1,2,3/4")
    assert normalization(made) == ([1, 2, 3], [4, 4, 4])
    assert len(ports(made, "input")[0]["process_units"]) == 2
    assert "stats" not in ports(made, "input")[0]


def test_pixels_are_not_normalised_twice(tool):
    flags = "--prepend", "camera:mean=127.5,std=127.5", "--normalize"
    refusal = tool.attempt(CLASSIFIER, *flags, "127.5/127.5")
    assert refusal.refused
    assert "the graph normalises input 'frame' itself, as 127.5/127.5" in refusal.stderr
    tool.compile(CLASSIFIER, *flags, "0/1")
    tool.compile(CLASSIFIER, "--prepend", "normalize:mean=0.45,std=0.22", "--normalize", "0/255")


def test_only_the_first_signature_is_described(tool):
    (tool.folder / "m.txt").write_text(TEXT)
    tool.run("m.txt", "--signature", "first", "--normalize", "0/255")
    refusal = tool.run("m.txt", "--signature", "second", "--normalize", "0/255", status=[2])
    assert "only the first signature" in refusal.stderr


@pytest.mark.parametrize("value", ["1", "1/", "a/b", "1/0", "1,2/3,4,5", "nan/1", "1/2/3"])
def test_a_bad_normalisation_is_a_usage_error(tool, value):
    (tool.folder / "m.txt").write_text(CLASSIFIER)
    assert "normali" in tool.run("m.txt", "--normalize", value, status=[2]).stderr


@pytest.mark.parametrize("flag", ["--resize", "--input_shapes"])
def test_image_sizes_follow(tool, flag):
    sized = image(default_size={"height": 8, "width": 8})
    files = {"metadata.json": '{"imgsz": [8, 8]}'}
    made = tool.compile(described(tool, CLASSIFIER, [sized], [SCORES], files), flag, "[1,12,16,3]")
    assert attached(made.file) == {"metadata.json": '{"imgsz": [12, 16]}'}
    properties = ports(tool.compile(made.file), "input")[0]["content"]["content_properties"]
    assert properties["default_size"] == {"height": 12, "width": 16}


@pytest.mark.parametrize("flag", ["--resize", "--input_shapes"])
def test_the_number_of_labelled_classes_stays(tool, flag):
    text = "model tflite graph main(%x: f32[1,3]) { %y = EXP(%x) return %y }"
    file = described(tool, text, [{"name": "x"}], [SCORES], LABEL_FILE)
    assert "each of 3 classes, and there would be 4" in tool.attempt(file, flag, "[1,4]").stderr
    assert not tool.attempt(file, flag, "[2,3]").refused


@pytest.mark.parametrize(
    ("options", "flags", "message"),
    [
        ({}, ["--resize", "[1,40,56,3]"], "multiples of 16"),
        ({}, ["--resize", "[1,h,w,3]"], "an image of static size"),
        ({"shuffled": True}, ["--resize", "[1,64,64,3]"], "do not lie on regular grids"),
    ],
)
def test_anchors_that_cannot_follow(tool, options, flags, message):
    refusal = tool.attempt(detector(tool, 32, 48, **options), *flags)
    assert refusal.refused
    assert message in refusal.stderr


def test_anchors_stay_in_a_batch_and_go_with_their_outputs(tool):
    def entries(*flags):
        made = tool.compile(detector(tool, 32, 48), *flags)
        return made.report["metadata"]["subgraph_metadata"][0].get("custom_metadata")

    assert entries("--rebatch", "2") == entries("--change_outputs", "score,location") == entries()
    assert entries()[0]["options"]["num_boxes"] == 60
    assert entries("--change_outputs", "b0,s0") is None


def test_a_task_file_keeps_to_mediapipe(tool):
    good = described(tool, CLASSIFIER, [image()], [SCORES], LABEL_FILE)
    bundle = task_file(good=good, bare=tool.compile(CLASSIFIER).file)
    assert "bare.tflite: MediaPipe needs a norm" in tool.compile(bundle, format="task").stderr
    refusal = tool.attempt(bundle, "--rebatch", "2", format="task")
    assert refusal.refused
    assert "good.tflite: it would no longer run on MediaPipe" in refusal.stderr
    tool.compile(bundle, "--rebatch", "2", "--target", "litert", format="task")
    tool.compile(bundle, "--rebatch", "2", "--model", "good.tflite")
    flags = "--model", "bare.tflite", "--normalize", "1,2,3/4,5,6"
    mended = tool.compile(bundle, *flags, format="task")
    assert mended.stderr == ""
    extracted = tool.compile(mended.file, "--model", "bare.tflite").file
    assert normalization(tool.compile(extracted)) == ([0], [1])


def test_a_task_file_keeps_the_size_of_anchors_that_are_in_code(tool):
    plain = tool.compile(detector(tool, 32, 48), "--drop_metadata", "--normalize", "0/255").file
    refusal = tool.attempt(task_file(faces=plain), "--resize", "[1,48,32,3]", format="task")
    assert refusal.refused
    assert "anchors in code" in refusal.stderr
    assert tool.attempt(task_file(faces=plain), "--change_outputs", "score", format="task").refused


def test_audio_needs_no_image(tool):
    text = "model tflite graph main(%x: f32[3]) { %y = EXP(%x) return %y }"
    sound = {"name": "x", "content": content("AudioProperties", sample_rate=16000)}
    tool.compile(described(tool, text, [sound], [SCORES], LABEL_FILE), "--target", "mediapipe")
    assert "takes an image" in tool.attempt(text, "--target", "mediapipe").stderr


def test_extracting_replaces_nothing(tool):
    files = LABEL_FILE | {"more/notes.txt": "x"}
    (tool.folder / "m").write_bytes(
        described(tool, CLASSIFIER, [], [], files, zipfile.ZIP_DEFLATED)
    )
    for _ in range(2):
        tool.run("m", "--extract_files", "out")
    assert {name: (tool.folder / "out" / name).read_text() for name in files} == files
    (tool.folder / "out/labels.txt").write_text("mine")
    assert "would overwrite" in tool.run("m", "--extract_files", "out", status=[2]).stderr
    assert (tool.folder / "out/labels.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "esc\x1b[0m"])
def test_extracting_stays_in_its_folder(tool, name):
    (tool.folder / "m").write_bytes(described(tool, CLASSIFIER, [], [], {"a.txt": "", name: "x"}))
    assert "no path within" in tool.run("m", "--extract_files", "out", status=[1]).stderr
    assert not (tool.folder / "out").exists()
    assert not (tool.folder / "escaped").exists()
