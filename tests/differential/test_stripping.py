"""Checks --strip for microcontrollers on TFLite Micro, LiteRT and Vela."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from . import flatbuffer, runtimes
from .values import EXACT, Example, assert_same

STRIP = ("--target", "micro", "--strip")
ACTIVATION = "{quantization={min=[-6], max=[6], scale=[0.05], zero_point=[-3]}}"


def convolutions(layers, channels, batch="1"):
    """Each has its own copy of the same weights and scales."""
    scales = ",".join(f"0.00{1 + channel % 7}" for channel in range(channels))
    bias_scales = ",".join(f"{5 + channel % 7 * 5}e-5" for channel in range(channels))
    zeros = ",".join("0" * channels)
    weights = ",".join(str(at * 37 % 101 - 50) for at in range(channels))
    lines = [
        f"%w{i} {{quantization={{scale=[{scales}], zero_point=[{zeros}], quantized_dimension=3}}}}"
        f" = i8[1,1,1,{channels}]{{{weights}}}\n"
        f"%b{i} {{quantization={{scale=[{bias_scales}], zero_point=[{zeros}]}}}}"
        f" = i32[{channels}]{{{zeros}}}\n"
        f"%t{i + 1}: i8 {ACTIVATION} = DEPTHWISE_CONV_2D(%t{i}, %w{i}, %b{i})"
        " {stride_w=1, stride_h=1, depth_multiplier=1}\n"
        for i in range(layers)
    ]
    return f"""model tflite
    graph main(%t0: i8[{batch},4,4,{channels}] {ACTIVATION}) {{
    {"".join(lines)} return %t{layers} }}
    metadata notes = x"01020304"
    """


# The kernels of its first three operators change their results' dimensions, which are now shared.
STATEFUL = """model tflite
graph main(%x: f32[2,2]) {
  CALL_ONCE() {init_subgraph_index=setup}
  %g = GATHER(%x, i32[1,0])
  %m = BATCH_MATMUL(%g, %x)
  %r = RESHAPE(%m, i32[-1,2])
  %a: resource = VAR_HANDLE() {shared_name="a"}
  %b: resource = VAR_HANDLE() {shared_name="b"}
  %old: f32[2,2] = READ_VARIABLE(%a)
  %sum = ADD(%old, %r)
  ASSIGN_VARIABLE(%a, %sum)
  %other: f32[2,2] = READ_VARIABLE(%b)
  %y = MUL(%sum, %other)
  return %y
}
graph setup() {
  %a: resource = VAR_HANDLE() {shared_name="a"}
  %b: resource = VAR_HANDLE() {shared_name="b"}
  ASSIGN_VARIABLE(%a, f32[2,2]{1,2,3,4})
  ASSIGN_VARIABLE(%b, f32[2,2]{1,2,3,4})
  return
}
"""


def feed_for(file):
    rng = np.random.default_rng(0)
    return [rng.integers(-99, 99, shape).astype(dtype) for dtype, shape in flatbuffer.inputs(file)]


def metadata_in(file):
    model = schema.Model.GetRootAs(file)
    return {model.Metadata(index).Name() for index in range(model.MetadataLength())}


def arrays_in(file):
    model = schema.Model.GetRootAs(file)
    buffers = (model.Buffers(index) for index in range(model.BuffersLength()))
    return [buffer.DataAsNumpy() for buffer in buffers if buffer.DataLength()]


@pytest.mark.parametrize("text", [convolutions(3, 8), STATEFUL], ids=["layers", "stateful"])
@pytest.mark.parametrize("flags", [(), ("--plan_memory",)], ids=["unplanned", "planned"])
def test_values_and_arena_stay(tool, text, flags):
    plain = tool.compile(text, "--target", "micro", *flags)
    stripped = tool.compile(text, *STRIP, *flags).file
    assert len(stripped) < 0.75 * len(plain.file)
    feed = feed_for(plain.file)
    runs = [runtimes.run("micro", file, feed) for file in (plain.file, stripped)]
    assert_same(runs[1].outputs, runs[0].outputs, EXACT)
    Example.of(plain.file, feed).edited(stripped).assert_right("litert", EXACT)

    again = tool.compile(stripped, *STRIP)
    assert again.report["target"]["arena_bytes"] == plain.report["target"]["arena_bytes"]
    assert again.file == stripped


def test_only_what_is_read_stays(tool):
    stripped = tool.compile(convolutions(3, 8), *STRIP, "--arena_budget", "9000").file
    assert metadata_in(stripped) == {b"OfflineMemoryAllocation", b"circle_shaper_budget"}
    assert b"t0" not in stripped
    assert np.float32(-6).tobytes() not in stripped
    assert stripped.count(np.float32([0.001, 0.002]).tobytes()) == 1
    start = np.frombuffer(stripped, np.uint8).ctypes.data
    assert [(array.ctypes.data - start) % 16 for array in arrays_in(stripped)] == [0, 0, 0, 0]


def test_compression_finds_its_table(tool):
    # It gives tensor 2 the table in buffer 4.
    listed = (
        "0c00000008000800000004000800000004000000010000000c000000000006000800040006000000"
        "04000000010000001000000000000a0010000c00080007000a000000000000070400000002000000"
    )
    text = f"""model tflite graph main(%0: f32[2]) {{
      %1 = f32[1,2]
      %2 = f32[1,2]
      %3 = ADD(%1, %2)
      %4 = ADD(%0, %3)
      return %4
    }}
    buffer @unused = x"e1"
    buffer @table = x"f1f2f3f4"
    metadata COMPRESSION_METADATA = x"{listed}"
    """
    plain, indices, table, metadata = arrays_in(tool.compile(text, *STRIP).file)
    assert plain.tobytes() == indices.tobytes()
    assert table.tobytes().hex() == "f1f2f3f4"
    assert metadata[-8:].view(np.int32).tolist() == [3, 2]  # The buffer, and the tensor.


def test_scalar_of_a_custom_operator_stays_one(tool):
    text = """model tflite graph main(%x: i16[8]) {
      %scaled: i16[8], %bits: i32[] = CUSTOM "SignalFftAutoScale"(%x)
      return %scaled, %bits
    }"""
    stripped = tool.compile(text, *STRIP).file
    assert tool.compile(stripped, *STRIP).file == stripped


def test_sharing_stays_within_what_can_be_read_back(tool):
    stripped = tool.compile(convolutions(300, 512), *STRIP).file
    assert len(stripped) < 300 * 512 * 12 / 4
    assert tool.compile(stripped, *STRIP).file == stripped


def test_vela_compiles_the_same_and_its_output_becomes_an_array(tool):
    text = convolutions(2, 8, batch="?")
    plain, stripped = (
        runtimes.compile_with_vela(file).file
        for file in (
            tool.compile(text).file,
            tool.compile(text, "--target", "ethos-u", "--strip").file,
        )
    )
    commands = [array.tobytes() for array in arrays_in(plain)[:2]]
    assert [array.tobytes() for array in arrays_in(stripped)[:2]] == commands

    source = tool.compile(plain, "--target", "ethos-u", "--strip", format="h").file.decode()
    assert "AddEthosU()" in source
    array = bytes.fromhex("".join(x[:2] for x in source.partition("};")[0].split(" 0x")[1:]))
    assert metadata_in(array) == {b"OfflineMemoryAllocation"}
    assert [each.tobytes() for each in arrays_in(array)[:2]] == commands
