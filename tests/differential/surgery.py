"""Checks cuts, edge types, stripping and sparsity by value, on LiteRT, TFLite Micro and onert."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from functools import partial
from itertools import pairwise, product
from pathlib import Path

import numpy as np

from . import interpreter
from .targets import run_on_micro, run_on_onert

OPERATORS = 14
STEPS = ("TANH(%{})", "ADD(%{}, %{})", "MUL(%{}, f32[4]{{noise}})", "MAXIMUM(%{}, %{})")
SCALE, ZERO = 0.03125, -7


class Tool:
    def __init__(self, path, folder):
        self.path, self.folder = path, folder

    def __call__(self, source, *flags, output="out.tflite"):
        """The written model, what the command said, and the first subgraph of its report."""
        model, report = self.folder / output, self.folder / "report.json"
        (self.folder / "in").write_bytes(source if isinstance(source, bytes) else source.encode())
        command = [self.path, self.folder / "in", model, "--report", report, *flags]
        said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return model.read_bytes(), said, json.loads(report.read_text())["subgraphs"][0]


def names(graph, side):
    return [graph["tensors"][index]["name"] for index in graph[side]]


def random_model(draw):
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
    return f"model tflite graph main(%x: f32[n,4]) {{ {body} return %{live[-1]}, %t0 }}", len(lines)


def run_part(part, values):
    file, _, graph = part
    outputs = interpreter.run(file, [values[name] for name in names(graph, "inputs")]).outputs
    return dict(zip(names(graph, "outputs"), outputs, strict=True))


def check_parts(tool, seed):
    draw = random.Random(seed)
    text, count = random_model(draw)
    values = {"x": np.random.default_rng(seed).normal(size=(draw.randint(1, 5), 4)).astype("f")}
    whole = run_part(tool(text), values)
    for first, end in pairwise([0, *sorted(draw.sample(range(1, count), 2)), count]):
        selected = tool(text, "--select_operators", f"{first}-{end - 1}")
        assert len(selected[2]["tensors"]) < len(tool(text)[2]["tensors"])
        results = run_part(selected, values)
        inputs, outputs = (",".join(names(selected[2], side)) for side in ("inputs", "outputs"))
        same = run_part(tool(text, "--change_inputs", inputs, "--change_outputs", outputs), values)
        np.testing.assert_equal(same, results)
        values |= results
    np.testing.assert_equal({name: values[name] for name in whole}, whole)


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


def check_edge_types(tool, core, via, wanted):
    """A caller that goes by the printed scales gets the model's real numbers."""
    start, *_ = tool(quantised_model(core), "--input_type", via, "--output_type", via)
    file, said, graph = tool(start, "--input_type", wanted, "--output_type", wanted)
    assert {graph["tensors"][i]["type"] for i in graph["inputs"] + graph["outputs"]} == {
        wanted.upper()
    }
    assert (names(graph, "inputs"), names(graph, "outputs")) == (["x"], ["y"])
    # Whole steps of the coarsest encoding, which each of the others holds exactly.
    real = np.arange(-8, 8, dtype="f").reshape(2, 8) * SCALE * (256 if core == "i16" else 1)
    into, back = map(printed_encoding, said.splitlines()[:2])
    feed = [(real / into[0] + into[1]).astype(wanted) if into else real]
    results = [interpreter.run(file, feed, xnnpack=on).outputs for on in (False, True)]
    if core != "u8":  # TFLite Micro lacks most of its conversions
        results.append(
            interpreter.in_child(partial(run_on_micro, tool.folder / "out.tflite", feed, 1))
        )
    for (result,) in results:
        decoded = (result.astype("f") - back[1]) * back[0] if back else result
        np.testing.assert_array_equal(decoded, real.ravel())


def check_strip(tool):
    text = random_model(random.Random(0))[0].replace("f32[n,4]", "f32[3,4]")
    feed = [np.linspace(-1, 1, 12, dtype="f").reshape(3, 4)]
    plain, *_ = tool(text)
    wanted = interpreter.run(plain, feed).outputs
    for output, run in (("out.tflite", run_on_micro), ("out.circle", run_on_onert)):
        target = "micro" if run is run_on_micro else "onert"
        _, _, graph = tool(text, "--strip", "--target", target, output=output)
        assert "t1" not in [tensor["name"] for tensor in graph["tensors"]]
        got = interpreter.in_child(partial(run, tool.folder / output, feed, 2))
        for each, expected in zip(got, wanted, strict=True):
            np.testing.assert_allclose(each, expected, atol=1e-5)
    # luci needs a name of its own for each tensor.
    tensors = tool((tool.folder / "out.circle").read_bytes(), output="out.circle")[2]["tensors"]
    assert len({tensor["name"] for tensor in tensors} - {""}) == len(tensors)


def check_sparsity(tool):
    """LiteRT's DENSIFY must give back the weights, and onert's sparse layer the same product."""
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 9, (32, 6)) * rng.integers(0, 2, (2, 6)).repeat(16, 0)
    weights[3] = 0
    text = f"""graph main(%x: f32[2,6]) {{
      %w = f32[32,6]{{{",".join(map(str, weights.flat))}}}
      %y = FULLY_CONNECTED(%x, %w, f32[32]{{0}}) return %y }}"""
    x = rng.integers(-4, 4, (2, 6)).astype("f")
    for format, order, blocks, map_ in (
        ("d,s", "0,1", "", ""),
        ("s,d", "0,1", "", ""),
        ("s,s", "1,0", "", ""),
        ("d,s", "0,1,2,3", "16,1", "0,1"),
        ("s,d", "1,0,2,3", "4,3", "0,1"),
        ("s,s", "0,1,2", "2", "1"),
    ):
        flags = ["--sparsify_tensor", "w", "--sparsify_format", format]
        flags += ["--sparsify_traversal_order", order]
        if blocks:
            flags += ["--sparsify_block_size", blocks, "--sparsify_block_map", map_]
        model, _, graph = tool(text, *flags)
        assert graph["operators"][0]["kind"] == "DENSIFY"
        np.testing.assert_array_equal(interpreter.run(model, [x]).outputs[0], x @ weights.T)
        if blocks == "16,1":
            # onert's kernel reads past the weights for a second row, so a batch is refused.
            with np.testing.assert_raises(subprocess.CalledProcessError):
                tool(text, *flags, output="out.circle")
            graph = tool(text, *flags, "--input_shapes", "[1,6]", output="out.circle")[2]
            assert len(graph["operators"]) == 1
            run = partial(run_on_onert, tool.folder / "out.circle", [x[:1]], 1)
            np.testing.assert_array_equal(interpreter.in_child(run)[0], x[:1] @ weights.T)
        circle, *_ = tool(text.replace("f32[2,6]", "f32[1,6]"), *flags, output="out.circle")
        model, *_ = tool(circle, "--target", "litert")
        np.testing.assert_array_equal(interpreter.run(model, [x[:1]]).outputs[0], x[:1] @ weights.T)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, required=True)
    parser.add_argument("--models", type=int, default=20, metavar="N")
    args = parser.parse_args()
    types = ("float32", "int8", "uint8", "int16")
    with tempfile.TemporaryDirectory() as folder:
        tool = Tool(args.tool.resolve(), Path(folder))
        for seed in range(args.models):
            check_parts(tool, seed)
        for case in product(("i8", "u8", "i16"), types, types):
            check_edge_types(tool, *case)
        check_strip(tool)
        check_sparsity(tool)
    print("surgery: passed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
