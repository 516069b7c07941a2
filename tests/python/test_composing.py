"""Joining, options and metadata through the Python module."""

import copy

import pytest

import circle_shaper
from descriptions import CLASSIFIER, LABEL_FILE, LABELS

pytestmark = pytest.mark.usefixtures("in_folder")


@pytest.fixture
def model():
    return circle_shaper.load(CLASSIFIER.encode())


def test_it_writes_what_the_command_does(tool, model):
    (tool.folder / "names.txt").write_text(LABEL_FILE["labels.txt"])
    lines = model.prepend("camera", mean=[1, 2, 3], std=4)
    assert lines == ["input 'frame': u8[1,height,width,3], scale 1, zero point 0"]
    model.append("top_k", k=2, connect={"scores": "scores"})
    model.set_option("conv", padding="VALID", stride_h=1)
    model.set_labels(LABELS)
    flags = ["--prepend=camera:mean=[1,2,3],std=4", "--append=top_k:k=2", "--labels=names.txt"]
    flags += ["--set_option=conv:padding=VALID", "--set_option=conv:stride_h=1"]
    other = circle_shaper.load(tool.compile(CLASSIFIER, *flags).file)
    assert other.diff(model.to_bytes()) == []
    assert model.metadata == other.metadata
    assert model.attached_files == {"labels.txt": LABEL_FILE["labels.txt"].encode()}


def test_metadata_comes_and_goes(tmp_path, model):
    assert model.metadata is None
    (tmp_path / "names.txt").write_text("a\nb\nc")
    model.set_labels(tmp_path / "names.txt", output="scores")
    model.normalize([1, 2, 3], 4)
    model.optimize(0, target="mediapipe")
    (image,) = model.metadata["subgraph_metadata"][0]["input_tensor_metadata"]
    assert image["process_units"][0]["options"] == {"mean": [0], "std": [1]}
    model.drop_metadata()
    with pytest.raises(circle_shaper.ModelError, match="--normalize"):
        model.to_bytes()
    assert model.extract_files("out") == ["out/labels.txt"]


def test_a_joined_model_outlives_its_parts(tmp_path, model):
    model.save("other.tflite")
    model.add_signature("file", tmp_path / "other.tflite")
    part = copy.copy(model)
    part.keep_signatures("file")
    model.add_signature("model", part)
    twin = copy.copy(model)
    wanted = model.to_bytes()
    del model, part
    (tmp_path / "other.tflite").write_bytes(b"")
    assert twin.to_bytes() == wanted
    assert list(twin.signatures) == ["serving_default", "file", "model"]


def test_a_failed_join_leaves_no_trace(tmp_path):
    (tmp_path / "m.txt").write_text(CLASSIFIER)
    model = circle_shaper.load("m.txt", map_file=True)
    before = model.to_bytes()
    model.save("part.tflite")
    with pytest.raises(circle_shaper.UsageError, match="a key of its own"):
        model.add_signature("serving_default", "part.tflite")
    with pytest.raises(circle_shaper.ModelError, match="does not fit"):
        model.append("part.tflite")
    (tmp_path / "part.tflite").write_bytes(b"")
    assert model.to_bytes() == before


def test_a_mapped_part_that_changes_is_noticed(tmp_path):
    (tmp_path / "m.txt").write_text(CLASSIFIER)
    model = circle_shaper.load("m.txt", map_file=True)
    model.save("part.tflite")
    model.add_signature("other", "part.tflite")
    with (tmp_path / "part.tflite").open("ab") as part:
        part.write(b"more")
    with pytest.raises(circle_shaper.ModelError, match="a model that was joined to it"):
        model.to_bytes()


def test_every_shipped_part_loads():
    parts = circle_shaper.shipped_parts()
    assert {"argmax", "camera", "softmax", "top_k", "yolo"} <= parts.keys()
    assert all(circle_shaper.load(text.encode()).outputs for text in parts.values())
