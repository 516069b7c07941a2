"""Puts generated models through --rebatch, and compares several samples at once with single runs.

A refusal is counted, a wrong model fails, and so does too small a share of models done.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from . import interpreter
from .case import Case
from .flatbuffer import encode
from .generators import GENERATORS
from .generators.registry import Generator
from .interpreter import Refused
from .judge import Mismatch
from .model import F32, I32, Graph, Shape, Tensor
from .rebatch import SAMPLES, agrees
from .tool import EXPORTED, REPORT, Tool
from .trial import PLACEHOLDER

# How the batch enters: as the first size of the inputs, or merged into them by a RESHAPE.
STARTS = ("one", "two", "dynamic", "merged")
LOWEST_SHARE = 0.7


class Sample(Case):
    """The same model for each `number`, with other input data."""

    def __init__(self, seed: str, start: str, number: int) -> None:
        super().__init__(seed)
        self._steers_at_run_time = False
        self._start, self._number, self._has_drawn = start, number, False

    def size(self, low: int = 0, high: int = 5) -> int:
        size, is_first = super().size(max(low, 1), high), not self._has_drawn
        self._has_drawn = True
        batch = 2 if self._start == "two" else 1
        return batch if is_first and self._start != "merged" and low <= batch <= high else size

    def input(
        self, shape: Sequence[int], type: str = F32, low: float = -2, high: float = 2
    ) -> Tensor:
        return self.fed(self.random([SAMPLES, *shape], type, low, high)[self._number], type)

    def fed(self, values: Any, type: str = I32) -> Tensor:
        if self._start != "merged":
            return super().fed(values, type)
        shape = np.shape(values)
        operands = [super().fed([values], type), self.constant(shape)]
        return self.op("RESHAPE", operands, result=self.tensor(type, shape))


def holds_samples(got: np.ndarray, singles: Sequence[np.ndarray], anywhere: bool) -> bool:
    """A model that had a real batch keeps it where it was, or nowhere if it has no effect."""
    if not anywhere:
        return agrees(got, np.concatenate([np.atleast_1d(single) for single in singles]))
    size = singles[0].size
    if got.size != SAMPLES * size or size == 0:
        return all(agrees(got, single) for single in singles)
    return any(
        agrees(got.reshape(groups, -1), np.hstack([x.reshape(groups, -1) for x in singles]))
        for groups in range(1, size + 1)
        if size % groups == 0
    )


def overruns_lstm_scratch(case: Case) -> bool:
    """LiteRT sizes an LSTM's scratch buffer by its cells, and writes a wider projection into it."""
    widths = [tensor.shape[-1] for tensor in case.tensors if tensor.variable]
    is_lstm = any("LSTM" in name for name in case.operator_names())
    return is_lstm and any(a > b for a, b in zip(widths[::2], widths[1::2], strict=False))


def check(tool: Tool, generator: Generator, seed: str, start: str, named: bool) -> str:
    """Returns what became of the case."""
    samples = [Sample(seed, start, number) for number in range(SAMPLES)]
    for sample in samples:
        generator.recipe(sample, generator.name)
        sample.finish()
    case = samples[0]
    batch = next((tensor.shape[0] for tensor in case.inputs if tensor.shape), 0)
    if not batch or case.unstable_values or (start == "dynamic" and batch != 1):
        return "unfit"
    if overruns_lstm_scratch(case):
        return "unfit"
    batched = [tensor.shape[:1] == (batch,) for tensor in case.inputs]

    def annotate(_: Graph, tensor: Tensor) -> Shape | None:
        if start == "dynamic" and tensor in case.inputs and tensor.shape[:1] == (1,):
            return (~1, *tensor.shape[1:])
        return PLACEHOLDER if tensor.computed else tensor.shape

    file = encode(case, annotate)
    feeds = [
        [own if b else shared for own, shared, b in zip(s.feed, case.feed, batched, strict=True)]
        for s in samples
    ]
    columns = zip(zip(*feeds, strict=True), batched, strict=True)
    together = [np.concatenate(column) if b else column[0] for column, b in columns]
    try:
        singles = [interpreter.run(file, feed).outputs for feed in feeds]
    except Refused:
        return "unfit"
    if tool.refuses(file, "--rebatch", "n" if named else str(SAMPLES * batch)):
        return "refused"
    graph = json.loads((tool.folder / REPORT).read_text())["subgraphs"][0]
    for index, data, is_batched in zip(graph["inputs"], together, batched, strict=True):
        shape = graph["tensors"][index]["shape"]
        if start == "dynamic" and is_batched and shape[0] == 1 and index != graph["inputs"][0]:
            return "unfit"  # Its operator allows only this size, so all samples share it.
        if batch > 1 and not is_batched and shape != list(data.shape):
            return "unfit"  # It holds the batch in a later axis, and has followed.
    rebatched = (tool.folder / EXPORTED).read_bytes()
    for xnnpack in (False, True):
        try:
            outputs = interpreter.run(rebatched, together, xnnpack=xnnpack).outputs
            if all(
                holds_samples(got, column, anywhere=batch > 1)
                for got, *column in zip(outputs, *singles, strict=True)
            ):
                continue
            problem = "an output differs"
        except (Refused, ValueError) as refusal:
            problem = str(refusal)
        if not xnnpack or runs_alike_on_xnnpack(file, feeds, singles):
            raise Mismatch(problem + " on XNNPACK" * xnnpack)
    return "done"


def runs_alike_on_xnnpack(file: bytes, feeds: list[Any], singles: list[Any]) -> bool:
    try:
        runs = [interpreter.run(file, feed, xnnpack=True).outputs for feed in feeds]
    except Refused:
        return False
    return all(all(map(agrees, *pair)) for pair in zip(runs, singles, strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="*", metavar="GLOB")
    parser.add_argument("--rounds", type=int, default=2, help="cases for each generator")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save each failure's model here")
    parser.add_argument("-v", "--verbose", action="store_true")
    args = parser.parse_args()
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        tool = Tool(args.tool.resolve(), Path(folder))
        for index, (name, generator) in enumerate(GENERATORS.items()):
            for number in range(args.rounds if fnmatchcase(name, args.only) else 0):
                turn = args.seed + index + number
                start, named = STARTS[turn % len(STARTS)], turn % 3 == 0
                label = f"{name}#{number}-{start}{'-named' * named}"
                try:
                    outcome = check(tool, generator, f"{args.seed}/{label}", start, named)
                except Mismatch as mismatch:
                    outcome = "failed"
                    print(f"FAIL {label}: {mismatch}", flush=True)
                    if args.keep:
                        (args.keep / label).write_bytes((tool.folder / "in.tflite").read_bytes())
                counts[outcome] += 1
                if args.verbose:
                    print(outcome, label)
    print("rebatch:", ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())))
    too_few = counts["done"] < LOWEST_SHARE * (counts["done"] + counts["refused"])
    return 1 if counts["failed"] or (args.only == "*" and too_few) else 0


if __name__ == "__main__":
    sys.exit(main())
