"""Checks cuts, edge types, stripping and sparsity by value."""

import random
from itertools import pairwise

import numpy as np
import pytest

from .values import DEFAULT_RUNTIMES, EXACT, Example, assert_still_right

OPERATORS = 14
STEPS = ("TANH(%{})", "ADD(%{}, %{})", "MUL(%{}, f32[4]{{noise}})", "MAXIMUM(%{}, %{})")
EDGE_TYPES = ("float32", "int8", "uint8", "int16")
SCALE, ZERO = 0.03125, -7


def names(graph, side):
    return [graph["tensors"][index]["name"] for index in graph[side]]


def random_model(draw, rows="n"):
    """Skip connections, results that come in pairs, and a dynamic size that a join changes."""
    lines, live = ["%t0 = CONCATENATION(%x, %x)"], ["t0"]
    while len(lines) < OPERATORS:
        name = f"t{len(lines)}"
        if draw.random() < 0.2:
            source = draw.choice(live)
            lines.append(f"%{name}a, %{name}b = SPLIT(i32(1), %{source}) {{num_splits=2}}")
            lines.append(f"%{name} = CONCATENATION(%{name}b, %{name}a) {{axis=1}}")
        else:
            lines.append(f"%{name} = " + draw.choice(STEPS).format(live[-1], draw.choice(live)))
        live.append(name)
    body = "\n".join(lines)
    return f"model tflite graph main(%x: f32[{rows},4]) {{ {body} return %{live[-1]}, %t0 }}", len(
        lines
    )


def part_example(part, values):
    return Example.of(part.file, [values[name] for name in names(part.graph, "inputs")])


def run_part(part, values):
    return dict(zip(names(part.graph, "outputs"), part_example(part, values).wanted, strict=True))


@pytest.mark.parametrize("number", range(6))
@pytest.mark.parametrize("rows", ["n", 3])
@pytest.mark.parametrize("format", DEFAULT_RUNTIMES)
def test_the_parts_give_the_whole(tool, seed, format, rows, number):
    draw = random.Random(seed)
    text, count = random_model(draw, rows)
    shape = (draw.randint(1, 5) if rows == "n" else rows, 4)
    values = {"x": np.random.default_rng(number).normal(size=shape).astype("f")}
    whole = tool.compile(text, format=format)
    wanted = run_part(whole, values)
    for first, end in pairwise([0, *sorted(draw.sample(range(1, count), 2)), count]):
        part = tool.compile(whole.file, "--select_operators", f"{first}-{end - 1}", format=format)
        assert len(part.graph["tensors"]) < len(whole.graph["tensors"])
        results = run_part(part, values)
        assert_still_right(part_example(whole, values), part_example(part, values))

        inputs, outputs = (",".join(names(part.graph, side)) for side in ("inputs", "outputs"))
        flags = "--change_inputs", inputs, "--change_outputs", outputs
        cut = tool.compile(whole.file, *flags, format=format)
        np.testing.assert_equal(run_part(cut, values), results)
        values |= results
    np.testing.assert_equal({name: values[name] for name in wanted}, wanted)


def quantised_model(core):
    zero = {"i8": ZERO, "u8": ZERO + 128, "i16": 0}[core]
    encoding = f"{core} {{quantization={{scale=[{SCALE}], zero_point=[{zero}]}}}}"
    return f"""model tflite graph main(%x: f32[2,8]) {{
      %q: {encoding} = QUANTIZE(%x)
      %r: {encoding} = RESHAPE(%q, i32[16])
      %y: f32 = DEQUANTIZE(%r)
      return %y }}"""


def printed_encoding(line):
    if "scale" not in line:
        return None
    *_, scale, zero = line.split(", ")
    return float(scale.removeprefix("scale ")), int(zero.removeprefix("zero point "))


def retyped_example(compiled, real):
    """As a caller would go about it, by the printed scales."""
    ports = (compiled.graph["tensors"][compiled.graph[side][0]] for side in ("inputs", "outputs"))
    encodings = map(printed_encoding, compiled.stdout.splitlines()[:2])
    feed, wanted = (
        (real / encoding[0] + encoding[1] if encoding else real).astype(port["type"].lower())
        for port, encoding in zip(ports, encodings, strict=True)
    )
    return Example(compiled.file, [feed], [wanted.ravel()])


@pytest.mark.parametrize("wanted", EDGE_TYPES)
@pytest.mark.parametrize("via", EDGE_TYPES)
@pytest.mark.parametrize("core", ["i8", "u8", "i16"])
def test_other_edge_types_keep_the_real_numbers(tool, core, via, wanted):
    start = tool.compile(quantised_model(core), "--input_type", via, "--output_type", via)
    end = tool.compile(start.file, "--input_type", wanted, "--output_type", wanted)
    ports = [end.graph["tensors"][index] for index in end.graph["inputs"] + end.graph["outputs"]]
    assert [(t["name"], t["type"].lower()) for t in ports] == [("x", wanted), ("y", wanted)]

    # Whole steps of the coarsest encoding, which each of the others holds exactly.
    real = np.arange(-8, 8, dtype="f").reshape(2, 8) * SCALE * (256 if core == "i16" else 1)
    after = retyped_example(end, real)
    # TFLite Micro lacks most conversions of UINT8.
    for runtime in ("litert", "xnnpack") + (() if core == "u8" else ("micro",)):
        after.assert_right(runtime, EXACT)
    if "int16" not in (via, wanted):  # The accelerator's binding cannot pass it.
        assert_still_right(retyped_example(start, real), after, on=["gpu"])


@pytest.mark.parametrize(("target", "format"), [("micro", "tflite"), ("onert", "circle")])
def test_stripping_keeps_the_values(tool, target, format):
    text, _ = random_model(random.Random(0), 3)
    plain = Example.of(tool.compile(text).file, [np.linspace(-1, 1, 12, dtype="f").reshape(3, 4)])
    stripped = tool.compile(text, "--strip", "--target", target, format=format)
    assert "t1" not in [tensor["name"] for tensor in stripped.graph["tensors"]]
    plain.edited(stripped.file).assert_right(target)
    # luci needs a name of its own for each tensor.
    tensors = tool.compile(stripped.file, format="circle").graph["tensors"]
    assert format != "circle" or len({t["name"] for t in tensors} - {""}) == len(tensors)


def sparse_layer(rows):
    """Its text, inputs and outputs."""
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 9, (32, 6)) * rng.integers(0, 2, (2, 6)).repeat(16, 0)
    weights[3] = 0
    text = f"""graph main(%x: f32[{rows},6]) {{
      %w = f32[32,6]{{{",".join(map(str, weights.flat))}}}
      %y = FULLY_CONNECTED(%x, %w, f32[32]{{0}}) return %y }}"""
    x = rng.integers(-4, 4, (rows, 6)).astype("f")
    return text, [x], [(x @ weights.T).astype("f")]


def sparsify(format, order, blocks=None, block_map=None):
    flags = ["--sparsify_tensor", "w", "--sparsify_format", format]
    flags += ["--sparsify_traversal_order", order]
    return flags + (
        ["--sparsify_block_size", blocks, "--sparsify_block_map", block_map] if blocks else []
    )


ONERT_BLOCKS = ("d,s", "0,1,2,3", "16,1", "0,1")
LAYOUTS = [
    ("d,s", "0,1"),
    ("s,d", "0,1"),
    ("s,s", "1,0"),
    ONERT_BLOCKS,
    ("s,d", "1,0,2,3", "4,3", "0,1"),
    ("s,s", "0,1,2", "2", "1"),
]


@pytest.mark.parametrize("layout", LAYOUTS, ids="/".join)
def test_densify_gives_the_weights_back(tool, layout):
    text, feed, wanted = sparse_layer(rows=2)
    sparse = tool.compile(text, *sparsify(*layout))
    assert sparse.graph["operators"][0]["kind"] == "DENSIFY"
    after = Example(sparse.file, feed, wanted)
    after.assert_right("litert", EXACT)
    assert_still_right(after.edited(tool.compile(text).file), after)


@pytest.mark.parametrize("layout", LAYOUTS, ids="/".join)
def test_sparse_circle_weights_convert_to_tflite(tool, layout):
    text, feed, wanted = sparse_layer(rows=1)
    circle = tool.compile(text, *sparsify(*layout), format="circle").file
    Example(tool.compile(circle, "--target", "litert").file, feed, wanted).assert_right(
        "litert", EXACT
    )


def test_onert_multiplies_one_row_by_sparse_blocks(tool):
    text, feed, wanted = sparse_layer(rows=1)
    sparse = tool.compile(text, *sparsify(*ONERT_BLOCKS), format="circle")
    assert len(sparse.graph["operators"]) == 1
    Example(sparse.file, feed, wanted).assert_right("onert", EXACT)
    # Its kernel reads past the weights for a second row.
    (tool.folder / "two.txt").write_text(sparse_layer(rows=2)[0])
    refusal = tool.run("two.txt", "two.circle", *sparsify(*ONERT_BLOCKS), status=[2])
    assert "only the first row" in refusal.stderr
