"""Checks on LiteRT that a rebatched model gives for N samples what the original gives for each.

Takes the text cases of --rebatch, and any models named.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from . import interpreter
from .judge import Mismatch
from .rewrite_cases import random_tensor

CASES = Path(__file__).parent.parent / "cases" / "rebatch.txt"
SAMPLES = 3


def check(tool: Path, model: bytes, folder: Path) -> None:
    def compiled(*flags: str) -> bytes:
        command = [tool, *flags, "--report", "report.json", "-", "out.tflite"]
        done = subprocess.run(command, input=model, cwd=folder, capture_output=True)
        if done.returncode != 0:
            raise Mismatch(done.stderr.decode(errors="replace"))
        return (folder / "out.tflite").read_bytes()

    original = compiled()
    graph = json.loads((folder / "report.json").read_text())["subgraphs"][0]
    inputs = [graph["tensors"][index] for index in graph["inputs"]]
    shapes = [[size if isinstance(size, int) else 5 for size in x["shape"]] for x in inputs]
    rng = np.random.default_rng(0)
    samples = [
        [random_tensor(x["type"], shape, rng) for x, shape in zip(inputs, shapes, strict=True)]
        for _ in range(SAMPLES)
    ]
    singles = [interpreter.run(original, sample).outputs for sample in samples]
    together = [np.concatenate(column) for column in zip(*samples, strict=True)]
    has_state = b"is_variable" in model
    for batch in [str(SAMPLES * shapes[0][0])] + ([] if has_state else ["batch"]):
        outputs = interpreter.run(compiled("--rebatch", batch), together).outputs
        for position, got in enumerate(outputs):
            wanted = np.concatenate([single[position] for single in singles]).astype(float)
            slack = 1e-4 * np.abs(wanted).max() if got.dtype.kind == "f" else 1
            if got.shape != wanted.shape or not np.allclose(got, wanted, rtol=1e-3, atol=slack):
                raise Mismatch(f"--rebatch {batch}: output {position} differs")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, required=True)
    parser.add_argument("models", nargs="*", type=Path)
    args = parser.parse_args()
    cases = [
        case.split("\n", 1) for case in re.split("^# case ", CASES.read_text(), flags=re.M)[1:]
    ]
    models = {name: text.encode() for name, text in cases if "# expect error" not in text}
    models |= {path.name: path.read_bytes() for path in args.models}
    failed = 0
    for name, model in models.items():
        with tempfile.TemporaryDirectory() as folder:
            try:
                check(args.tool.resolve(), model, Path(folder))
            except (Mismatch, interpreter.Refused) as problem:
                failed += 1
                print(f"FAIL {name}: {problem}")
    print(f"rebatch: {len(models) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
