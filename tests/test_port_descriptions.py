"""Checks that TFLITE_METADATA follows edits of a model's inputs and outputs."""

import re

import flatbuffers
import pytest
from flatbuffers.table import Table

# A table is a dict by field number. Of the schema, a list of one type stands for a vector.
TENSOR = {0: str, 1: str, 2: [str], 3: {}, 5: {}}
GROUP = {0: str, 1: [str]}
MODEL = {0: str, 3: [{2: [TENSOR], 3: [TENSOR], 5: [{}], 8: [GROUP]}], 4: str}

IMAGE = {0: "image", 1: "RGB", 2: ["n", "c", "h", "w"], 3: {}, 5: {}}
MASK, BOXES, SCORES = {0: "mask"}, {0: "location", 1: "corners"}, {0: "score", 5: {}}
GRAPH = {2: [IMAGE, MASK], 3: [BOXES, SCORES], 5: [{}], 8: [{0: "all", 1: ["location", "score"]}]}

TEXT = """model tflite
graph main(%x: f32[1,3,2,2], %m: f32[1]) {
  %q: i8 {quantization={scale=[0.5], zero_point=[0]}} = QUANTIZE(%x)
  %h: f32 = DEQUANTIZE(%q)
  %boxes = MUL(%h, %m)
  %scores = SUM(%h, i32[1])
  return %boxes, %scores
}
graph other(%u: f32[1]) { %v = EXP(%u) return %v }
signature first = main(z=%x, m=%m) -> (b=%boxes, a=%scores)
signature second = other(u=%u) -> (v=%v)
"""


def build(builder, value):
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, list):
        items = [build(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    fields = {field: build(builder, item) for field, item in value.items()}
    builder.StartObject(max(fields, default=0) + 1)
    for field, item in fields.items():
        builder.PrependUOffsetTRelativeSlot(field, item, 0)
    return builder.EndObject()


def read(data, reference, schema):
    table = Table(data, reference)
    if schema is str:
        return table.String(reference).decode()
    if isinstance(schema, list):
        return [read(data, table.Vector(0) + 4 * i, schema[0]) for i in range(table.VectorLen(0))]
    table = Table(data, table.Indirect(reference))
    places = {field: table.Offset(4 + 2 * field) for field in schema}
    return {field: read(data, table.Pos + at, schema[field]) for field, at in places.items() if at}


def edit(tool, *flags, graph=GRAPH):
    """The subgraph's metadata afterwards, if any, and the warnings."""
    builder = flatbuffers.Builder()
    builder.Finish(build(builder, {0: "detector", 3: [graph], 4: "author"}), b"M001")
    text = f'{TEXT} metadata TFLITE_METADATA = x"{builder.Output().hex()}"'
    done = tool.compile(text, "--print", *flags)
    if "TFLITE_METADATA" not in done.stdout:
        return None, done.stderr
    data = bytes.fromhex("".join(re.findall(r'"([0-9a-f]{8,})"', done.stdout)))
    model = read(data, 0, MODEL)
    assert (data[4:8], model[0], model[4]) == (b"M001", "detector", "author")
    return model[3][0], done.stderr


def without(table, *fields):
    return {field: value for field, value in table.items() if field not in fields}


def test_outputs_come_and_go(tool):
    wanted = without(GRAPH, 8) | {3: [SCORES, {0: "h"}]}
    assert edit(tool, "--change_outputs", "scores,h")[0] == wanted
    wanted = GRAPH | {3: [{0: "h"}, SCORES, BOXES]}
    assert edit(tool, "--change_outputs", "h,scores,boxes")[0] == wanted


def test_inputs_go_with_what_processed_them_all(tool):
    assert edit(tool, "--freeze_input", "m=2")[0] == without(GRAPH, 5) | {2: [IMAGE]}
    assert edit(tool, "--change_inputs", "h")[0] == without(GRAPH, 5) | {2: [{0: "h"}, MASK]}


def test_sorting(tool):
    wanted = GRAPH | {2: [MASK, IMAGE], 3: [SCORES, BOXES]}
    assert edit(tool, "--sort_by_signature")[0] == wanted


def test_another_type_has_other_statistics(tool):
    assert edit(tool, "--input_type", "z:int8")[0] == GRAPH | {2: [without(IMAGE, 5), MASK]}


def test_another_layout_has_other_axes(tool):
    wanted = GRAPH | {2: [without(IMAGE, 2, 3), MASK]}
    assert edit(tool, "--nchw_to_nhwc_input_shape")[0] == wanted


def test_another_first_subgraph(tool):
    assert edit(tool, "--keep_signatures", "second")[0] == {2: [{0: "u"}], 3: [{0: "v"}]}


@pytest.mark.parametrize("graph", [GRAPH | {3: [BOXES]}, GRAPH | {12: "from a later schema"}])
def test_what_cannot_follow_is_dropped(tool, graph):
    metadata, warnings = edit(tool, "--change_outputs", "h", graph=graph)
    assert metadata is None
    assert "dropped the metadata 'TFLITE_METADATA'" in warnings
