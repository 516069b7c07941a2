"""Checks axis maps on LiteRT: along a free factor, running the parts gives the result's parts."""

import copy
import json
import math
import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pytest

from .case import Case
from .generators import GENERATORS
from .runtimes import Refused
from .trial import file_of
from .values import REORDERED, Example

FEWEST_OPERATORS = 120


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


@pytest.fixture
def map_of(executable, tmp_path):
    printer = os.environ.get("SHAPER_AXIS_MAPS", executable.parent / "tests/print_axis_maps")

    def printed(case: Case) -> dict[str, Any]:
        (tmp_path / "model").write_bytes(file_of(case))
        (axis_map,) = json.loads(subprocess.check_output([printer, tmp_path / "model"]))
        return axis_map

    return printed


def single_operators(name: str, seed: str) -> Iterator[tuple[Case, Example]]:
    """Those of a generator's cases that LiteRT runs."""
    for number in range(GENERATORS[name].cases):
        case = GENERATORS[name].build(f"{seed}/{name}/{number}")
        is_sparse = any(tensor.sparse for tensor in case.tensors)
        if len(case.nodes) == 1 and not case.unstable_values and not is_sparse:
            with suppress(Refused):
                yield case, Example.of(file_of(case), case.feed)


def free_factors(axis_map: dict[str, Any]) -> list[int]:
    factors = axis_map["factors"]
    if any(factor["size"] < 1 for factor in factors):
        return []
    used = {factor for axes in axis_map["operands"] for axis in axes for factor in axis}
    return [f for f in sorted(used) if factors[f]["free"] and factors[f]["size"] > 1]


@pytest.mark.parametrize("name", GENERATORS)
def test_parts_along_a_free_factor(map_of, seed, name):
    parts = 0
    for case, whole in single_operators(name, seed):
        axis_map = map_of(case)
        for factor in free_factors(axis_map):
            print(f"factor {factor} of {axis_map}")
            size = axis_map["factors"][factor]["size"]
            for positions in (range(size // 2), range(size // 2, size)):
                if name == "SQUEEZE" and len(positions) == 1:
                    continue  # An edit that leaves one position also names the axes that go.
                part = Part(axis_map, factor, positions)
                pairs = zip(whole.wanted, axis_map["results"], strict=True)
                wanted = [part.of(*pair) for pair in pairs]
                model = part.model(case, [result.shape for result in wanted])
                Example(file_of(model), model.feed, wanted).assert_right("litert", REORDERED)
                parts += 1
    if not parts:
        pytest.skip("no single operator with a free factor")


def test_most_operators_have_a_free_factor(map_of):
    found = (
        next((c.nodes[0].name for c, _ in single_operators(n, "") if free_factors(map_of(c))), None)
        for n in GENERATORS
    )
    assert len(set(found) - {None}) >= FEWEST_OPERATORS
