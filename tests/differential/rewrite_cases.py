"""Runs each text case of a rewrite before and after, and compares the values.

A case fails if its rewrite did not fire, and the whole run if some rewrite has no case.
"""

import argparse
import json
import random
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np

from . import interpreter, reference
from .judge import Mismatch, check_outputs, evaluate

CASES = Path(__file__).parent.parent / "cases" / "rewrites"
SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16)
RUNS = 3
ATTEMPTS = 200
# Any other rewrite turns this one on, so a case of it may name one that does not fire.
IMPLIED = "sep_transposeconv_actfunc"


@dataclass
class Compiled:
    file: bytes
    report: Any
    fired: dict[str, str]  # how often, by rewrite
    lowered: set[str]


def all_rewrites(tool: Path) -> set[str]:
    table = subprocess.check_output([tool, "--list_rewrites"], text=True)
    names = set(re.findall(r"^\| `--(\w+)`", table, re.MULTILINE))
    assert names, "--list_rewrites has changed its form"
    return names


def compile_text(tool: Path, text: str, flags: list[str], output: str) -> Compiled:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in.txt").write_text(text)
        command = [tool, *flags, "--report", "report.json", "in.txt", output]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode != 0:
            raise Mismatch(done.stderr.strip())
        return Compiled(
            file=(folder / output).read_bytes(),
            report=json.loads((folder / "report.json").read_text()),
            fired=dict(re.findall(r"(\w+) (\d+)", done.stdout.partition("; rewrites:")[2])),
            lowered=set(re.findall(r"(\w+) \d+", done.stdout.partition("; lowerings:")[2])),
        )


def random_tensor(type_name: str, shape: list[int], rng: np.random.Generator) -> np.ndarray:
    dtype = np.dtype(type_name.lower())
    if dtype.kind == "f":
        return np.asarray(rng.uniform(-4, 4, shape), dtype)
    # Wide integers are indices or sizes, and narrow ones are quantised.
    return np.asarray(
        rng.integers(0, 2 if dtype.itemsize > 2 or dtype.kind == "b" else 100, shape), dtype
    )


def feeds(report: Any) -> Iterator[list[np.ndarray]]:
    """Random inputs of sizes that the model accepts."""
    draw, rng = random.Random(0), np.random.default_rng(0)
    graph = report["subgraphs"][0]
    inputs = [graph["tensors"][index] for index in graph["inputs"]]
    for _ in range(ATTEMPTS):
        sizes = {name: draw.choice(SIZES) for name in report["symbols"]}
        if any(evaluate(need["condition"], sizes) == 0 for need in report["requirements"]):
            continue
        shapes = [[evaluate(dim, sizes) or 0 for dim in tensor["shape"] or []] for tensor in inputs]
        yield [random_tensor(t["type"], s, rng) for t, s in zip(inputs, shapes, strict=True)]


def run_compiled(model: Compiled, feed: list[np.ndarray], xnnpack: bool = False) -> interpreter.Run:
    """Takes and gives NCHW, also where a flag has made the model's own tensors NHWC."""
    if "nchw_to_nhwc_input_shape" in model.fired:
        feed = [x.transpose(0, 2, 3, 1).copy() if x.ndim == 4 else x for x in feed]
    run = reference.run(model.file, feed, xnnpack=xnnpack)
    if "nchw_to_nhwc_output_shape" in model.fired:
        run = replace(
            run, outputs=[y.transpose(0, 3, 1, 2) if y.ndim == 4 else y for y in run.outputs]
        )
    return run


def compare_on_xnnpack(
    before: Compiled, after: Compiled, feed: list[np.ndarray], wanted: interpreter.Run
) -> None:
    try:
        check_outputs(wanted, run_compiled(after, feed, xnnpack=True), values=True, rounding=True)
    except (Mismatch, interpreter.Refused):
        # XNNPACK rounds in its own way, and has its own faults. The rewrite must add none.
        try:
            own = run_compiled(before, feed, xnnpack=True)
            check_outputs(own, run_compiled(after, feed, xnnpack=True), values=True, rounding=True)
        except (Mismatch, interpreter.Refused) as problem:
            raise Mismatch(f"with XNNPACK: {problem}") from None


def compare(before: Compiled, after: Compiled) -> None:
    compared = 0
    refusal = "no sizes meet its requirements"
    for feed in feeds((before if "nchw_to_nhwc_input_shape" in after.fired else after).report):
        try:
            wanted = run_compiled(before, feed)
        except interpreter.Refused as refused:
            refusal = str(refused)
            continue
        if "fuse_bcq" in after.fired:  # the header says how many outputs are the model's own
            wanted.outputs = wanted.outputs[1:][: wanted.outputs[0][2]]
        check_outputs(wanted, run_compiled(after, feed), values=True, rounding=True)
        compare_on_xnnpack(before, after, feed, wanted)
        if (compared := compared + 1) == RUNS:
            return
    if not compared:
        raise Mismatch(f"LiteRT does not run the original: {refusal}")


def check_case(tool: Path, text: str, rewrites: set[str]) -> set[str]:
    """The rewrites whose results were compared."""
    line = re.search(r"^# run (.*)", text, re.MULTILINE)
    words = shlex.split(line[1] if line else "")
    flags = [word for word in words if not word.startswith("out.")]
    output = "out.tflite" if "out.tflite" in words else "out.circle"
    after = compile_text(tool, text, flags, output)
    named = {flag.removeprefix("--") for flag in flags} & rewrites
    if not after.fired or (named - after.fired.keys() and after.fired.keys() != {IMPLIED}):
        raise Mismatch(f"of {shlex.join(flags)}, only {list(after.fired)} fired")

    before = compile_text(tool, text, [], output)
    results = [after]
    # LiteRT reads a TFLite file whole and untouched, which is the better witness.
    if output == "out.circle" and not reference.needs_circle(before.file):
        before = compile_text(tool, text, [], "out.tflite")
        as_tflite = compile_text(tool, text, flags, "out.tflite")
        results = [as_tflite] if as_tflite.fired == after.fired else [after, as_tflite]
    for result in results:
        compare(before, result)
    return set(after.fired)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, required=True)
    parser.add_argument("--only", default="*", help="a glob over FILE_CASE")
    args = parser.parse_args()
    tool = args.tool.resolve()
    rewrites, checked = all_rewrites(tool), set()
    passed = failed = 0
    for path in sorted(CASES.glob("*.txt")):
        for case in re.split(r"^# case ", path.read_text(), flags=re.MULTILINE)[1:]:
            title, text = case.split("\n", 1)
            name = f"{path.stem}_{title}"
            if not fnmatch(name, args.only) or re.search(
                "# (no values|expect error|expect unchanged)", text
            ):
                continue
            try:
                checked |= check_case(tool, text, rewrites)
                passed += 1
            except (Mismatch, interpreter.Refused) as problem:
                failed += 1
                print(f"FAIL {name}: {problem}")
    for rewrite in sorted(rewrites - checked) if args.only == "*" else ():
        failed += 1
        print(f"FAIL --{rewrite}: no case compares its values")
    print(f"rewrite_cases: {passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
