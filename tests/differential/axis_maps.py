"""Checks axis maps on LiteRT: along a free factor, running the parts gives the result's parts."""

import argparse
import copy
import json
import math
import subprocess
import sys
import tempfile
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from . import interpreter
from .case import Case
from .flatbuffer import encode
from .generators import GENERATORS
from .interpreter import Refused
from .judge import Mismatch
from .rebatch import agrees
from .trial import PLACEHOLDER

FEWEST_OPERATORS = 120


def file_of(case: Case) -> bytes:
    return encode(case, lambda _, tensor: PLACEHOLDER if tensor.computed else tensor.shape)


class Part:
    """Some of the positions along one factor of a map."""

    def __init__(self, axis_map: dict[str, Any], factor: int, positions: range) -> None:
        self.map, self.factor, self.positions = axis_map, factor, positions

    def of(self, data: np.ndarray, axes: list[list[int]]) -> np.ndarray:
        for axis, factors in enumerate(axes):
            if self.factor in factors:
                sizes = [self.map["factors"][factor]["size"] for factor in factors]
                grid = np.arange(math.prod(sizes)).reshape(sizes)
                kept = grid.take(self.positions, factors.index(self.factor))
                data = data.take(kept.ravel(), axis)
        return data

    def model(self, whole: Case, result_shapes: list[tuple[int, ...]]) -> Case:
        case = copy.deepcopy(whole)
        node = case.nodes[0]
        for slot, axes in enumerate(self.map["operands"]):
            if node.operands[slot] < 0 or node.operands[slot] in node.operands[:slot]:
                continue
            tensor = case.tensors[node.operands[slot]]
            tensor.shape = self.of(np.empty(tensor.shape), axes).shape
            if tensor in case.inputs:
                position = case.inputs.index(tensor)
                case.feed[position] = self.of(case.feed[position], axes)
            elif tensor.data is not None:
                tensor.data = self.of(tensor.data, axes)
        for index, shape in zip(node.results, result_shapes, strict=True):
            case.tensors[index].shape = shape
        for holder in self.map["sizes"]:
            sizes = [result_shapes[0][axis] for axis in holder["axes"]]
            stated = case.constant(sizes)
            if node.name != "RESHAPE":
                old = case.tensors[node.operands[holder["slot"]]]
                stated = case.constant(np.reshape(sizes, old.shape), old.type)
            node.operands[holder["slot"] : holder["slot"] + 1] = [stated.index]
        return case


def check(printer: Path, case: Case, path: Path) -> int:
    """Returns how many factors were split. Raises `Refused` if the whole does not run."""
    path.write_bytes(file_of(case))
    whole = interpreter.run(path.read_bytes(), case.feed).outputs
    printed = subprocess.run([printer, path], capture_output=True, text=True)
    if printed.returncode != 0:
        raise Mismatch(f"no map: {printed.stderr or printed.returncode}")
    (axis_map,) = json.loads(printed.stdout)
    sizes = [factor["size"] for factor in axis_map["factors"]]
    if min(sizes, default=0) < 1:
        return 0
    used = {factor for axes in axis_map["operands"] for axis in axes for factor in axis}
    free = [f for f in sorted(used) if axis_map["factors"][f]["free"] and sizes[f] > 1]
    for factor in free:
        for positions in (range(sizes[factor] // 2), range(sizes[factor] // 2, sizes[factor])):
            part = Part(axis_map, factor, positions)
            wanted = [part.of(*pair) for pair in zip(whole, axis_map["results"], strict=True)]
            model = part.model(case, [result.shape for result in wanted])
            try:
                outputs = interpreter.run(file_of(model), model.feed).outputs
            except Refused as refusal:
                raise Mismatch(f"a part of factor {factor}: {refusal}\n  {axis_map}") from None
            if not all(map(agrees, outputs, wanted)):
                raise Mismatch(f"factor {factor} is not free\n  {axis_map}")
    return len(free)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--printer", type=Path, required=True, help="print_axis_maps")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="*", metavar="GLOB")
    args = parser.parse_args()
    split: Counter[str] = Counter()
    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, generator in GENERATORS.items():
            for number in range(generator.cases if fnmatchcase(name, args.only) else 0):
                case = generator.build(f"{args.seed}/{name}#{number}")
                is_sparse = any(tensor.sparse for tensor in case.tensors)
                if len(case.nodes) != 1 or case.unstable_values or is_sparse:
                    continue
                try:
                    split[case.nodes[0].name] += check(args.printer, case, Path(folder, "model"))
                except Refused:
                    continue
                except Mismatch as mismatch:
                    failed += 1
                    print(f"FAIL {name}#{number}: {mismatch}", flush=True)
    print(f"axis maps: {split.total()} factors of {len(+split)} operators passed, {failed} failed")
    return 1 if failed or (args.only == "*" and len(+split) < FEWEST_OPERATORS) else 0


if __name__ == "__main__":
    sys.exit(main())
