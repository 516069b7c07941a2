"""Checks the tables of onert, TFLite Micro and LiteRT on those runtimes, in both directions.

What --target writes must run and give LiteRT's values. What it refuses must fail there when it is
written without --target, unless STRICTER says why the table refuses more.
"""

import argparse
import json
import multiprocessing
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import numpy as np
from onert import infer
from onert.native.libnnfw_api_pybind import prepare_config
from tflite_micro import runtime

from . import interpreter
from .case import Case
from .flatbuffer import QUANTISED, encode
from .generators import GENERATORS
from .interpreter import Refused
from .model import F32, I32, I64, STRING, dtype_of
from .target_models import MODELS
from .trial import PLACEHOLDER

# Parts of reasons for refusing a model that may run, and why.
STRICTER = {
    "takes rank": "higher ranks work where no operand is broadcast, or axes can be merged",
    "static shapes": "the stored sizes may happen to be the real ones",
    "constant sizes": "the stored sizes may happen to be the real ones",
    "one range for each axis": "an ignored mask or offset may happen to change nothing",
    "ignores ": "the option may happen to change nothing",
    "INT32 sizes": "half of an INT64 may happen to be its value",
    "no signature but": "only the first subgraph is run here",
    "shapes of the first branch": "the outputs may not depend on those shapes",
    "nothing calls": "it loads one that has static shapes and needs no scratch memory",
    "as INT32": "half of an INT64 may happen to be its value",
}

# The scale and zero point that stand in for FLOAT32.
ENCODINGS = {"INT8": (1 / 16, -3), "UINT8": (1 / 16, 125), "INT16": (1 / 1024, 0)}
ENCODINGS |= {I32: (1 / 4, 0), I64: (1 / 4, 0)}
BIAS_SLOTS = {"CONV_2D": 2, "DEPTHWISE_CONV_2D": 2, "FULLY_CONNECTED": 2, "TRANSPOSE_CONV": 3}
# Kernels fix these results' real range.
RESULT_RANGES = {
    "L2_NORMALIZATION": (-1, 1),
    "LOGISTIC": (0, 1),
    "SOFTMAX": (0, 1),
    "TANH": (-1, 1),
}

TALL = "TALL"  # in place of a type, for a TallCase
TEXT = "TEXT"  # likewise for one of MODELS
ATTEMPTS = 3

Arrays = Sequence[np.ndarray]


def run_on_onert(path: Path, feed: Arrays, outputs: int) -> Arrays:
    # `infer` would state the inputs' shapes and types again, which fails for scalars and UINT8.
    onert = infer.session(str(path))
    onert.set_prepare_config(prepare_config.ENABLE_INTERNAL_OUTPUT_ALLOC)
    onert.prepare()
    onert.set_inputs(len(feed), list(feed))
    onert.run()
    return [np.array(onert.get_output(index)) for index in range(outputs)]


def run_on_xnnpack(path: Path, feed: Arrays, outputs: int) -> Arrays:
    return interpreter.run(path.read_bytes(), feed, xnnpack=True).outputs[:outputs]


def run_on_micro(path: Path, feed: Arrays, outputs: int) -> Arrays:
    micro = runtime.Interpreter.from_bytes(path.read_bytes(), arena_size=1 << 22)
    for index, data in enumerate(feed):
        micro.set_input(data, index)
    micro.invoke()
    return [micro.get_output(index) for index in range(outputs)]


RUNTIMES = {
    "onert": (run_on_onert, "out.circle"),
    "micro": (run_on_micro, "out.tflite"),
    "litert": (run_on_xnnpack, "out.tflite"),
}


def retype(case: Case, type: str) -> None:
    """Turns the FLOAT32 tensors of a case with one operator into `type`."""
    (node,) = case.nodes
    scale, zero = ENCODINGS[type]
    forms = {t.index: (type, scale, zero) for t in case.tensors if t.type == F32}
    if type in QUANTISED and (slot := BIAS_SLOTS.get(node.name)):
        forms[node.operands[1]] = (type, scale, zero) if type == "UINT8" else ("INT8", 1 / 64, 0)
        for bias in node.operands[slot:]:
            forms[bias] = (I64 if type == "INT16" else I32, scale * forms[node.operands[1]][1], 0)
    if type == "INT16" and node.name == "PRELU":
        forms[node.operands[1]] = ("INT8", 1 / 64, 0)  # LiteRT reads it as such in any case
    if type == "INT16" and node.name == "RSQRT":
        # LiteRT interpolates between entries 128 steps apart, which is far off for small inputs.
        forms[node.operands[0]] = (type, scale / 8, zero)
    if type in QUANTISED and node.name in RESULT_RANGES:
        low, high = RESULT_RANGES[node.name]
        step = (high - low) / 256
        narrow = step, np.iinfo(dtype_of(type)).min - round(low / step)
        forms[node.results[0]] = (type, *((1 / 32768, 0) if type == "INT16" else narrow))

    for tensor in case.tensors:
        if tensor.index not in forms or tensor.type != F32:
            continue
        tensor.type, scale, zero = forms[tensor.index]
        tensor.encoding = None if type in (I32, I64) else (scale, zero)
        if tensor.data is not None:
            tensor.data = encoded(tensor.data, tensor.type, scale, zero)
        if tensor in case.inputs:
            at = case.inputs.index(tensor)
            case.feed[at] = encoded(case.feed[at], tensor.type, scale, zero)


def encoded(values: np.ndarray, type: str, scale: float, zero: int) -> np.ndarray:
    bounds = np.iinfo(dtype_of(type))
    return np.array(np.clip(np.round(values / scale) + zero, bounds.min, bounds.max), bounds.dtype)


@dataclass
class Sample:
    file: bytes
    feed: Arrays
    outputs: Arrays
    unstable_values: bool = False

    def fault_on(self, target: str, path: Path) -> str | None:
        work = partial(RUNTIMES[target][0], path, self.feed, len(self.outputs))
        try:
            outputs = interpreter.in_child(work)
        except Refused as refusal:
            return str(refusal)[:200]
        for got, wanted in zip(outputs, self.outputs, strict=True):
            # Neither runtime's Python binding keeps a scalar apart from a list of one.
            if np.atleast_1d(got).shape != np.atleast_1d(wanted).shape:
                return f"the shape is {got.shape}, not {wanted.shape}"
            steps = {"int8": 1, "uint8": 1, "int16": 16}.get(wanted.dtype.name, 1e-4)
            if not self.unstable_values and not np.allclose(
                got.astype(complex), wanted.astype(complex), 1e-4, steps, equal_nan=True
            ):
                return f"the values are {got.ravel()[:6]}, not {wanted.ravel()[:6]}"
        return None


class TallCase(Case):
    """Has rank 5 or 6 wherever the generator leaves the rank open."""

    def shape(self, min_rank: int = 0, max_rank: int = 4, low: int = 0) -> list[int]:
        return self.sizes(self.between(5, 6) - max(4 - max_rank, 0), 2, 3)


def draw(seed: str, name: str, type: str) -> Sample | None:
    """Nothing if LiteRT refuses the case, or the runtimes' bindings cannot pass its data."""
    case = TallCase(seed) if type == TALL else Case(seed)
    GENERATORS[name].recipe(case, name)
    case.finish()
    if type in ENCODINGS:
        is_simple = len(case.nodes) == len(case.module) == 1
        if not is_simple or all(tensor.type != F32 for tensor in case.inputs):
            return None
        retype(case, type)
    if any(tensor.type == STRING for tensor in case.tensors):
        return None
    file = encode(case, lambda _, tensor: PLACEHOLDER if tensor.computed else tensor.shape)
    try:
        outputs = interpreter.run(file, case.feed).outputs
    except Refused:
        return None
    sample = Sample(file, case.feed, outputs, case.unstable_values)
    return sample if all(x.size for x in [*case.feed, *outputs]) else None


def from_text(tool: Path, text: str, folder: Path) -> Sample:
    source, written = folder / "model.txt", folder / "model.tflite"
    source.write_text(text)
    subprocess.run([tool, source, written], capture_output=True, check=True)
    file = written.read_bytes()
    random = np.random.default_rng(0)
    inputs = interpreter.load(file, xnnpack=False).get_input_details()
    feed = [random.uniform(-3, 3, each["shape"]).astype(each["dtype"]) for each in inputs]
    return Sample(file, feed, interpreter.run(file, feed).outputs)


def check(tool: Path, sample: Sample, target: str, folder: Path) -> tuple[str, str | None]:
    """What the tool did with the sample, and what is wrong with that."""
    source, written, report = folder / "in.tflite", folder / RUNTIMES[target][1], folder / "r.json"
    source.write_bytes(sample.file)
    report.unlink(missing_ok=True)
    command = [tool, source, written]
    done = subprocess.run(
        [*command, "--target", target, "--report", report], capture_output=True, text=True
    )
    if done.returncode == 0:
        return "accepted", sample.fault_on(target, written)
    found = json.loads(report.read_text()).get("target") if report.exists() else None
    if done.returncode != 1 or not found:
        return "failed", done.stderr.strip()

    subprocess.run(command, capture_output=True, check=True)
    if sample.fault_on(target, written):
        return "refused", None
    reasons = [obstacle["reason"] for obstacle in found["obstacles"]]
    unexplained = [reason for reason in reasons if not any(part in reason for part in STRICTER)]
    return "refused on purpose", f"it runs, though {unexplained[0]}" if unexplained else None


def run_case(arguments: argparse.Namespace, label: str) -> list[tuple[str, str, str | None]]:
    name, type, _ = label.split("/")
    draws = (draw(f"{arguments.seed}/{label}/{n}", name, type) for n in range(ATTEMPTS))
    with tempfile.TemporaryDirectory(prefix="targets-") as folder:
        if type == TEXT:
            sample: Sample | None = from_text(arguments.tool, MODELS[name], Path(folder))
        else:
            sample = next(filter(None, draws), None)
        if sample is None:
            return []
        # Retyped cases include some that LiteRT runs on memory that it misreads.
        # XNNPACK quantises the input of a hybrid layer in its own way.
        skips_litert = type in ENCODINGS or name.startswith("hybrid")
        targets = [each for each in RUNTIMES if each != "litert" or not skips_litert]
        return [(each, *check(arguments.tool, sample, each, Path(folder))) for each in targets]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m differential.targets", description=__doc__)
    parser.add_argument("--tool", type=Path, required=True, help="the circle-shaper executable")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--only", default="*", metavar="GLOB", help="cases, such as 'PAD/INT8/*'")
    parser.add_argument("--cases", type=int, default=1, metavar="N", help="of each kind and type")
    parser.add_argument("--jobs", type=int, metavar="N", help="parallel processes")
    arguments = parser.parse_args()

    labels = [
        label
        for name in GENERATORS
        for type in (F32, TALL, *ENCODINGS)
        for index in range(arguments.cases * (2 if type == F32 else 1))
        if fnmatchcase(label := f"{name}/{type}/{index}", arguments.only)
    ]
    labels += [label for name in MODELS if fnmatchcase(label := f"{name}/{TEXT}/0", arguments.only)]
    counts: Counter[str] = Counter()
    failures = 0
    with multiprocessing.get_context("fork").Pool(arguments.jobs) as pool:
        outcomes = pool.imap(partial(run_case, arguments), labels, chunksize=4)
        for label, verdicts in zip(labels, outcomes, strict=True):
            for target, verdict, failure in verdicts:
                counts[f"{target} {verdict}"] += 1
                if failure:
                    failures += 1
                    print(f"FAIL {label} on {target}: {failure}", flush=True)
    print(", ".join(f"{verdict}: {count}" for verdict, count in sorted(counts.items())))
    print(f"targets: {counts.total() - failures} passed, {failures} failed")
    return 1 if failures or not counts else 0


if __name__ == "__main__":
    sys.exit(main())
