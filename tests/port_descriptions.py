"""Checks that TFLITE_METADATA follows edits of a model's inputs and outputs."""

import re
import subprocess
import sys
import unittest

import flatbuffers
from flatbuffers.table import Table

TOOL = ""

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


def edit(*flags, graph=GRAPH):
    """The subgraph's metadata afterwards, if any, and the warnings."""
    builder = flatbuffers.Builder()
    builder.Finish(build(builder, {0: "detector", 3: [graph], 4: "author"}), b"M001")
    text = f'{TEXT} metadata TFLITE_METADATA = x"{builder.Output().hex()}"'
    done = subprocess.run(
        [TOOL, "-", "--print", *flags], input=text, capture_output=True, text=True, check=True
    )
    if "TFLITE_METADATA" not in done.stdout:
        return None, done.stderr
    data = bytes.fromhex("".join(re.findall(r'"([0-9a-f]{8,})"', done.stdout)))
    model = read(data, 0, MODEL)
    assert (data[4:8], model[0], model[4]) == (b"M001", "detector", "author")
    return model[3][0], done.stderr


def without(table, *fields):
    return {field: value for field, value in table.items() if field not in fields}


class PortDescriptions(unittest.TestCase):
    def test_outputs_come_and_go(self):
        wanted = without(GRAPH, 8) | {3: [SCORES, {0: "h"}]}
        self.assertEqual(edit("--change_outputs", "scores,h")[0], wanted)
        wanted = GRAPH | {3: [{0: "h"}, SCORES, BOXES]}
        self.assertEqual(edit("--change_outputs", "h,scores,boxes")[0], wanted)

    def test_inputs_go_with_what_processed_them_all(self):
        self.assertEqual(edit("--freeze_input", "m=2")[0], without(GRAPH, 5) | {2: [IMAGE]})
        self.assertEqual(edit("--change_inputs", "h")[0], without(GRAPH, 5) | {2: [{0: "h"}, MASK]})

    def test_sorting(self):
        wanted = GRAPH | {2: [MASK, IMAGE], 3: [SCORES, BOXES]}
        self.assertEqual(edit("--sort_by_signature")[0], wanted)

    def test_another_type_has_other_statistics(self):
        self.assertEqual(edit("--input_type", "z:int8")[0], GRAPH | {2: [without(IMAGE, 5), MASK]})

    def test_another_layout_has_other_axes(self):
        wanted = GRAPH | {2: [without(IMAGE, 2, 3), MASK]}
        self.assertEqual(edit("--nchw_to_nhwc_input_shape")[0], wanted)

    def test_another_first_subgraph(self):
        self.assertEqual(edit("--keep_signatures", "second")[0], {2: [{0: "u"}], 3: [{0: "v"}]})

    def test_what_cannot_follow_is_dropped(self):
        for graph in (GRAPH | {3: [BOXES]}, GRAPH | {12: "from a later schema"}):
            metadata, warnings = edit("--change_outputs", "h", graph=graph)
            self.assertIsNone(metadata)
            self.assertIn("dropped the metadata 'TFLITE_METADATA'", warnings)


if __name__ == "__main__":
    TOOL = sys.argv.pop(1)
    unittest.main()
