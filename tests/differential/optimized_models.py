"""Compares each signature of each model by value, before and after -O2, with and without XNNPACK.

A model that the tool refuses without flags, or that LiteRT does not run, is skipped.
"""

import argparse
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from . import interpreter
from .interpreter import Refused
from .judge import Mismatch

Outputs = dict[str, np.ndarray]

SECONDS = 120
DYNAMIC_SIZE = 32
# Of an output's largest magnitude.
TOLERANCE = 1e-3
# Quantised and hybrid models magnify rounding. How far the two engines differ on the original
# shows by how much, and the rewrites may differ by this many times that.
ENGINE_GAPS = 2


def random_input(details: dict, rng: np.random.Generator, stretch: bool) -> np.ndarray:
    shape = [
        DYNAMIC_SIZE if stretch and axis and stated < 0 and size == 1 else size
        for axis, (size, stated) in enumerate(
            zip(details["shape"], details["shape_signature"], strict=False)
        )
    ]
    dtype = np.dtype(details["dtype"])
    if dtype.kind in "fc":
        return np.asarray(rng.uniform(-1, 1, shape), dtype)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape), dtype)
    # Wide integers are indices, positions or masks.
    return np.asarray(rng.integers(0, 2, shape), dtype)


def run_signatures(file: bytes, xnnpack: bool, stretch: bool) -> Outputs:
    """The inputs depend only on the model's interface."""
    rng = np.random.default_rng(0)
    model = interpreter.load(file, xnnpack)
    outputs = {}
    for key in sorted(model.get_signature_list()):
        runner = model.get_signature_runner(key)
        inputs = sorted(runner.get_input_details().items())
        feed = {name: random_input(details, rng, stretch) for name, details in inputs}
        outputs |= {f"{key}/{name}": value for name, value in runner(**feed).items()}
    if outputs:
        return outputs
    feed = {x["index"]: random_input(x, rng, stretch) for x in model.get_input_details()}
    for index, data in feed.items():
        model.resize_tensor_input(index, np.array(data.shape, np.int32))
    model.allocate_tensors()
    for index, data in feed.items():
        model.set_tensor(index, data)
    model.invoke()
    return {f"#{i}": model.get_tensor(x["index"]) for i, x in enumerate(model.get_output_details())}


def run(file: bytes, xnnpack: bool, stretch: bool) -> Outputs:
    return interpreter.in_child(lambda: run_signatures(file, xnnpack, stretch), SECONDS)


def distance(a: np.ndarray, b: np.ndarray) -> float:
    """The largest difference. Infinite where the shapes, the types or the NaNs differ."""
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return np.inf
    if a.dtype.kind not in "fciu":
        return 0 if np.array_equal(a, b) else np.inf
    differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
    gaps = np.abs(a[differs].astype(complex) - b[differs])
    return np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(initial=0)


def rounding(wanted: np.ndarray) -> float:
    if wanted.dtype.kind in "fc":
        return TOLERANCE * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    return 1 if wanted.dtype.kind in "iu" and wanted.dtype.itemsize <= 2 else 0


def compare(before: bytes, after: bytes, stretch: bool) -> bool:
    """False if LiteRT does not run the original."""
    originals = {}
    for xnnpack in (False, True):
        with suppress(Refused):
            originals[xnnpack] = run(before, xnnpack, stretch)
    for xnnpack, wanted in originals.items():
        engine = "with XNNPACK" if xnnpack else "without XNNPACK"
        try:
            got = run(after, xnnpack, stretch)
        except Refused as refusal:
            raise Mismatch(f"{engine}, LiteRT refuses it: {refusal}") from None
        if got.keys() != wanted.keys():
            raise Mismatch(f"the outputs {list(wanted)} became {list(got)}")
        for name, value in wanted.items():
            gap = distance(value, originals.get(not xnnpack, wanted)[name])
            allowed = max(rounding(value), ENGINE_GAPS * gap if np.isfinite(gap) else 0)
            if (error := distance(value, got[name])) > allowed:
                raise Mismatch(f"{engine}, {name} is off by {error:.3g}, beyond {allowed:.3g}")
    return bool(originals)


def compiled(tool: Path, model: Path, *flags: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "out.tflite"
        done = subprocess.run([tool, *flags, model, output], capture_output=True, errors="replace")
        if done.returncode != 0:
            raise Mismatch(f"the tool exited with {done.returncode}: {done.stderr.strip()}")
        return output.read_bytes()


def check(tool: Path, model: Path) -> str:
    try:
        before = compiled(tool, model)
    except Mismatch:
        return "skipped"
    after = compiled(tool, model, "-O2")
    if after == before:
        return "unchanged"
    # A dynamic size that is stored as 1 hides faults, but a model need not run at another.
    return "passed" if compare(before, after, True) or compare(before, after, False) else "skipped"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, required=True)
    parser.add_argument("-v", "--verbose", action="store_true", help="list every model")
    parser.add_argument("models", nargs="+", type=Path)
    args = parser.parse_args()
    counts = dict.fromkeys(("passed", "unchanged", "skipped", "failed"), 0)
    for model in args.models:
        try:
            outcome = check(args.tool.resolve(), model)
        except Mismatch as problem:
            outcome = "failed"
            print(f"FAIL {model}: {problem}", flush=True)
        counts[outcome] += 1
        if args.verbose:
            print(outcome, model, flush=True)
    print("optimized_models:", ", ".join(f"{count} {name}" for name, count in counts.items()))
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
