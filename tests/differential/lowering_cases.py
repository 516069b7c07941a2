"""Runs each text case of --target before and after, and compares the values.

What it writes runs on LiteRT, and on the target itself if that is onert or TFLite Micro. The whole
run fails if some lowering has no case.
"""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np

from . import interpreter, reference
from .judge import Mismatch
from .rewrite_cases import CASES, RUNS, Compiled, compile_text, feeds
from .targets import RUNTIMES

Arrays = Sequence[np.ndarray]


def all_lowerings(tool: Path) -> set[str]:
    page = subprocess.check_output([tool, "--list_targets"], text=True)
    table = page.partition("## Lowerings")[2].partition("\n## ")[0]
    names = set(re.findall(r"^\| ([a-z]\w+) \|", table, re.MULTILINE))
    assert names, "--list_targets has changed its form"
    return names


def directive(text: str, name: str) -> str:
    line = re.search(rf"^# {name} (.*)", text, re.MULTILINE)
    return line[1] if line else ""


def case_feeds(model: Compiled, text: str) -> Iterator[Arrays]:
    floats = np.array(directive(text, "floats from:").split(), np.float32)
    rng = np.random.default_rng(0)
    for feed in feeds(model.report):
        yield [rng.choice(floats, x.shape) if floats.size and x.dtype == "f4" else x for x in feed]


def run_everywhere(model: Compiled, target: str, feed: Arrays) -> dict[str, Arrays]:
    """The outputs, by runtime."""
    runs = {"LiteRT": reference.run(model.file, feed).outputs}
    graph = model.report["subgraphs"][0]
    # The runtimes' bindings are given no sizes. XNNPACK rounds integers in its own way.
    if target in RUNTIMES.keys() - {"litert"} and not model.report["symbols"]:
        run, name = RUNTIMES[target]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name).with_suffix(".tflite" if is_tflite(model) else ".circle")
            path.write_bytes(model.file)
            outputs = interpreter.in_child(partial(run, path, feed, len(graph["outputs"])))
        # Neither binding keeps a scalar apart from a list of one.
        pairs = zip(outputs, runs["LiteRT"], strict=True)
        runs[target] = [got if like.ndim else got.reshape(()) for got, like in pairs]
    return runs


def is_tflite(model: Compiled) -> bool:
    return model.file[4:8] == b"TFL3"


def compare(wanted: Arrays, runs: dict[str, Arrays]) -> None:
    for runtime, outputs in runs.items():
        for old, new in zip(wanted, outputs, strict=True):
            if old.shape != new.shape or (runtime == "LiteRT" and old.dtype != new.dtype):
                raise Mismatch(f"on {runtime}, {old.dtype}{old.shape} is {new.dtype}{new.shape}")
            close = np.isclose(new.astype(float), old.astype(float), 1e-5, 1e-5, equal_nan=True)
            if not close.all():
                raise Mismatch(f"on {runtime}, {old[~close][:6]} became {new[~close][:6]}")


def check_case(tool: Path, text: str, original: str) -> set[str]:
    """The lowerings whose results were compared."""
    words = shlex.split(directive(text, "run"))
    flags = [word for word in words if not word.startswith("out.")]
    after = compile_text(tool, text, flags, "out.tflite" if "out.tflite" in words else "out.circle")
    before = compile_text(tool, original, [], "out.circle")
    if not reference.needs_circle(before.file):
        before = compile_text(tool, original, [], "out.tflite")

    compared = 0
    refusal = "no sizes meet its requirements"
    run = partial(interpreter.run, xnnpack=True) if "# on XNNPACK" in text else reference.run
    for feed in case_feeds(before, text):
        try:
            wanted = run(before.file, feed).outputs
        except interpreter.Refused as refused:
            refusal = str(refused)
            if before.report["symbols"]:
                continue
            break
        runs = run_everywhere(after, flags[flags.index("--target") + 1], feed)
        compare(wanted, runs)
        if (compared := compared + 1) == RUNS:
            break
    if not compared:
        raise Mismatch(f"LiteRT does not run the original: {refusal}")
    return after.lowered


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, required=True)
    parser.add_argument("--only", default="*", help="a glob over FILE_CASE")
    args = parser.parse_args()
    tool = args.tool.resolve()
    checked: set[str] = set()
    passed = failed = 0
    for path in sorted(CASES.with_name("targets").glob("*.txt")):
        parts = re.split(r"^# case ", path.read_text(), flags=re.MULTILINE)[1:]
        cases = dict(part.split("\n", 1) for part in parts)
        for title, text in cases.items():
            name = f"{path.stem}_{title}"
            if not fnmatch(name, args.only) or re.search("# (no values|expect error)", text):
                continue
            try:
                checked |= check_case(tool, text, cases[directive(text, "values of:") or title])
                passed += 1
            except (Mismatch, interpreter.Refused) as problem:
                failed += 1
                print(f"FAIL {name}: {problem}")
    for lowering in sorted(all_lowerings(tool) - checked) if args.only == "*" else ():
        failed += 1
        print(f"FAIL {lowering}: no case compares its values")
    print(f"lowering_cases: {passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
