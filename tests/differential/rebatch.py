"""Checks on LiteRT that a rebatched model gives for N samples what the original gives for each.

Takes the text cases of --rebatch, and any models named. Each runs with and without XNNPACK.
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


def agrees(got: np.ndarray, wanted: np.ndarray) -> bool:
    """Floats and quantised numbers may round otherwise in a batch. Nothing else may differ."""
    if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
        return False
    if got.dtype.kind in "fc":
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        return np.allclose(got, wanted, rtol=1e-3, atol=1e-4 * largest, equal_nan=True)
    if got.dtype.kind in "iu" and got.dtype.itemsize <= 2:
        return np.allclose(got, wanted, rtol=0, atol=1)
    return np.array_equal(got, wanted)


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
    shapes = [
        [
            size if isinstance(size, int) else 32 if axis else 1
            for axis, size in enumerate(x["shape"])
        ]
        for x in inputs
    ]
    rng = np.random.default_rng(0)
    samples = [
        [random_tensor(x["type"], shape, rng) for x, shape in zip(inputs, shapes, strict=True)]
        for _ in range(SAMPLES)
    ]
    for sample in samples:  # All samples share a scalar input.
        sample[:] = [x if x.ndim else first for x, first in zip(sample, samples[0], strict=True)]
    together = [np.concatenate(x) if x[0].ndim else x[0] for x in zip(*samples, strict=True)]
    has_state = b"is_variable" in model
    is_detector = b"TFLite_Detection_PostProcess" in model
    batches = [str(SAMPLES * shapes[0][0])] + ([] if has_state or is_detector else ["batch"])
    rebatched = {batch: compiled("--rebatch", batch) for batch in batches}
    for engine, xnnpack in (("LiteRT's kernels", False), ("XNNPACK", True)):
        singles = [interpreter.run(original, sample, xnnpack=xnnpack).outputs for sample in samples]
        wanted = [np.concatenate(np.atleast_1d(*column)) for column in zip(*singles, strict=True)]
        for batch, file in rebatched.items():
            outputs = interpreter.run(file, together, xnnpack=xnnpack).outputs
            for position, pair in enumerate(zip(outputs, wanted, strict=True)):
                if not agrees(*pair):
                    raise Mismatch(f"--rebatch {batch}: output {position} differs on {engine}")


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
