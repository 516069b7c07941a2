"""Runs each text case of a rewrite on LiteRT, before and after, and compares the values."""

import argparse
import json
import random
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np

from . import interpreter
from .judge import Mismatch, check_outputs, evaluate

CASES = Path(__file__).parent.parent / "cases" / "rewrites"
SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16)
RUNS = 3
ATTEMPTS = 200


def compile_text(tool: Path, text: str, flags: list[str], output: str) -> tuple[bytes, Any]:
    """The exported file and the report."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in.txt").write_text(text)
        command = [tool, *flags, "--report", "report.json", "in.txt", output]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode != 0:
            raise Mismatch(done.stderr.strip())
        return (folder / output).read_bytes(), json.loads((folder / "report.json").read_text())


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


def compare(tool: Path, text: str) -> None:
    line = re.search(r"^# run (.*)", text, re.MULTILINE)
    flags = [flag for flag in shlex.split(line[1] if line else "") if not flag.startswith("out.")]
    after, report = compile_text(tool, text, flags, "out.tflite")
    before, _ = compile_text(tool, text, [], "out.tflite")
    compared = 0
    refusal = "no sizes meet its requirements"
    for feed in feeds(report):
        try:
            wanted = interpreter.run(before, feed)
        except interpreter.Refused as refused:
            refusal = str(refused)
            continue
        check_outputs(wanted, interpreter.run(after, feed), values=True, rounding=True)
        if (compared := compared + 1) == RUNS:
            return
    if not compared:
        raise Mismatch(f"LiteRT does not run the original: {refusal}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, required=True)
    parser.add_argument("--only", default="*", help="a glob over FILE_CASE")
    args = parser.parse_args()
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
                compare(args.tool.resolve(), text)
                passed += 1
            except (Mismatch, interpreter.Refused) as problem:
                failed += 1
                print(f"FAIL {name}: {problem}")
    print(f"rewrite_cases: {passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
