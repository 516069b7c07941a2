"""The questions of a resize: through Python, the command's report and a config file."""

import io
import json
import pickle
import zipfile

import numpy as np
import pytest

import circle_shaper
from circle_shaper import ModelError, OpenQuestions, UsageError

# It is `x[:, 2:9] * 12` at 12 elements.
TEXT = """model tflite
graph main(%x: f32[1,12]) {
  %cut = SLICE(%x, i32[0,2], i32[1,7])
  %y = MUL(%cut, f32(12))
  return %y
}"""
IMAGE = "model tflite\ngraph main(%x: f32[1,64,48,3]) { %y = NEG(%x) return %y }"


@pytest.fixture
def model():
    return circle_shaper.load(TEXT.encode())


def run_of(network, length):
    x = np.random.default_rng(0).normal(size=(1, length)).astype(np.float32)
    return x, network(x)


def test_questions_leave_the_model_as_it_was(model):
    with pytest.raises(OpenQuestions) as raised:
        model.resize([[1, 20]])
    bounds, number = raised.value.questions
    assert (raised.value.operator, list(number.answers)) == ("SLICE", ["axis1", "keep"])
    assert pickle.loads(pickle.dumps(raised.value)).questions == [bounds, number]
    assert (model.inputs[0].shape, model.questions) == ((1, 12), [])

    model.resize([[1, 20]], choose=[f"{bounds.id}=start", "likely"])
    assert model.outputs[0].shape == (1, 7)
    taken = [(each.answer, each.is_assumed) for each in model.questions]
    assert taken == [("start", False), ("axis1", True)]


@pytest.mark.parametrize("choice", ["start", "=start", "slice-351b=", "slice-351b=sideways"])
def test_a_bad_answer_is_a_usage_error(model, choice):
    with pytest.raises(UsageError, match=r"ID=ANSWER|it has nearer, start"):
        model.resize([[1, 20]], choose=choice)


@pytest.mark.parametrize(
    ("network", "answers"),
    [
        (lambda x: x[:, 2:-3] * x.shape[1], ["nearer", "axis1"]),
        (lambda x: x[:, -10:-3] * 12, ["end", "keep"]),
    ],
)
def test_an_example_settles_them(model, network, answers):
    model.resize([[1, "n"]], example=run_of(network, 17))
    assert [each.answer for each in model.questions] == answers


def test_an_example_that_nothing_reproduces_gives_the_least_error(model):
    with pytest.raises(ModelError, match=r"the least error is 0\.0769"):
        model.resize([[1, 20]], example=run_of(lambda x: x[:, 2:9] * 13, 17))
    assert model.inputs[0].shape == (1, 12)


def test_an_example_settles_only_what_it_tells_apart():
    # At 13 elements, the centre starts where the slice did.
    centred = circle_shaper.load(TEXT.replace("i32[1,7]", "i32[1,8]").encode())
    with pytest.raises(OpenQuestions) as raised:
        centred.resize([[1, 20]], example=run_of(lambda x: x[:, 2:10] * 12, 13))
    assert [each.id.split("-")[0] for each in raised.value.questions] == ["slice"]


def test_an_example_needs_other_sizes(model):
    with pytest.raises(UsageError, match="own sizes"):
        model.resize([[1, 20]], example=run_of(lambda x: x[:, 2:9] * 12, 12))


def test_the_report_lists_them_and_a_config_file_answers(tool):
    refused = tool.attempt(TEXT, "--resize", "[1,20]")
    assert refused.refused
    lines = [f"choose = {q['id']}={q['answers'][1]['name']}" for q in refused.open_questions]
    (tool.folder / "answers.cfg").write_text("\n".join(lines))
    done = tool.compile(TEXT, "--resize", "[1,20]", "--config", "answers.cfg")
    assert [question["answer"] for question in done.report["questions"]] == ["start", "keep"]


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize(
    ("name", "write"),
    [("temp_meta.txt", repr), ("metadata.json", lambda x: json.dumps(x, indent=2))],
)
def test_the_sizes_in_an_attached_file_follow(tool, compression, name, write):
    file = io.BytesIO(tool.compile(IMAGE).file)
    with zipfile.ZipFile(file, "a", compression) as archive:
        archive.writestr("before.txt", "64")
        archive.writestr(name, write({"stride": 64, "batch": 1, "imgsz": [64, 48]}))
        archive.writestr("labels.txt", "cat")
    resized = tool.compile(file.getvalue(), "--resize", "[2,128,1024,3]").file
    with zipfile.ZipFile(io.BytesIO(resized)) as archive:
        found = {each: archive.read(each).decode() for each in archive.namelist()}
    sizes = write({"stride": 64, "batch": 2, "imgsz": [128, 1024]})
    assert found == {"before.txt": "64", name: sizes, "labels.txt": "cat"}
