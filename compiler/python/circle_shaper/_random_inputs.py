"""Shapes and random values that a model's inputs are likely to accept."""

import itertools
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._encodings import dtype_of, is_quantized, real_values
from ._entry import Entry
from ._errors import Error, UsageError
from ._info import Tensor
from ._runtimes import Array

# More than 1, so that a rewrite which mixes up samples or positions shows.
_BATCHES = (2, 1)
_SIZES = (8, 16, 32, 64, 128, 224, 256, 512, 4, 3, 2, 1)
_KEEP_VALUES = {"RESHAPE", "SQUEEZE", "EXPAND_DIMS", "CAST", "TRANSPOSE", "SLICE", "STRIDED_SLICE"}


@dataclass
class Input:
    """One input, with its name and tensor in each of the models that have it."""

    ports: list[tuple[Entry, str, Tensor]]

    @property
    def names(self) -> list[str]:
        return [each for _, name, tensor in self.ports for each in (name, tensor.name)]

    def pick(self, given: Mapping[str, Any]) -> Any:
        return next((given[name] for name in self.names if name in given), None)

    def fixed_sizes(self, given: Sequence[int] | None) -> list[int | None]:
        """None for each dimension that both the models and the caller leave open."""
        accepted = (entry.accepted_shape(tensor) for entry, _, tensor in self.ports)
        shapes = [shape for shape in accepted if shape is not None]
        shapes += [] if given is None else [tuple(map(int, given))]
        axes = [{n for n in axis if isinstance(n, int)} for axis in zip(*shapes, strict=False)]
        if len({len(shape) for shape in shapes}) > 1 or any(len(axis) > 1 for axis in axes):
            raise UsageError(
                f"no shape of input {self.names[0]!r} fits {' and '.join(map(str, shapes))}"
            )
        return [min(axis, default=None) for axis in axes]


def choose_shapes(inputs: list[Input], fixed: list[list[int | None]]) -> list[tuple[int, ...]]:
    """Fills the open dimensions with the first numbers at which both models infer."""
    known = sorted({n for sizes in fixed for n in sizes if n})
    sizes = dict.fromkeys([*_SIZES, *known])
    pairs = [*itertools.product(_BATCHES, sizes), *itertools.product(sizes, sizes)]
    candidates = dict.fromkeys(
        tuple(_filled(each, batch, size) for each in fixed) for batch, size in pairs
    )
    for shapes in candidates:
        if len(candidates) == 1 or _are_accepted(inputs, shapes):
            return list(shapes)
    raise UsageError("found no shapes for the dynamic inputs that both models accept; give them")


def _filled(fixed: list[int | None], batch: int, size: int) -> tuple[int, ...]:
    defaults = [batch if len(fixed) > 1 else size, *[size] * len(fixed)]
    return tuple(default if n is None else n for n, default in zip(fixed, defaults, strict=False))


def _are_accepted(inputs: list[Input], shapes: Sequence[tuple[int, ...]]) -> bool:
    try:
        for each, shape in zip(inputs, shapes, strict=True):
            for entry, _, tensor in each.ports:
                entry.model.set_input_shapes({f"#{tensor.index}": shape})
        outputs = [t for each in inputs for entry, _, _ in each.ports for t in entry.model.outputs]
    except Error:
        return False
    return not any(0 in (tensor.shape or ()) for tensor in outputs)


def index_limits(entry: Entry) -> dict[int, int]:
    """For each tensor that ends up as indices, the length of the shortest table that it indexes."""
    graph = json.loads(entry.model.report("json"))["subgraphs"][entry.subgraph]
    lengths: dict[int, list[object]] = defaultdict(list)
    for op in reversed(graph["operators"]):
        kind, operands = op["kind"], op["inputs"]
        if kind in _KEEP_VALUES:
            lengths[operands[0]] += lengths[op["outputs"][0]]
        elif kind == "GATHER" and (shape := graph["tensors"][operands[0]]["shape"]):
            lengths[operands[1]].append(shape[op["options"].get("axis", 0)])
        elif kind == "EMBEDDING_LOOKUP" and (shape := graph["tensors"][operands[1]]["shape"]):
            lengths[operands[0]].append(shape[0])
    numbers = {index: [n for n in each if isinstance(n, int)] for index, each in lengths.items()}
    return {index: max(min(each), 1) for index, each in numbers.items() if each}


def sample(
    each: Input, shape: tuple[int, ...], limit: int | None, run: int, random: np.random.Generator
) -> Array:
    """Real numbers for a quantised input. They lie on its grid, so a float twin gets the same."""
    tensor = max((tensor for _, _, tensor in each.ports), key=is_quantized)
    dtype = dtype_of(tensor)
    if dtype.kind in "iu":
        if is_quantized(tensor):
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max + 1
        elif limit is not None:
            low, high = 0, min(limit, np.iinfo(dtype).max + 1)
        elif dtype.itemsize <= 2:
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max + 1
        else:
            # A few numbers are more often sizes or positions, and many a mask.
            low, high = (1, 3) if len(shape) < 2 else (0, 2)
        return real_values(np.asarray(random.integers(low, high, shape, dtype)), tensor)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    if dtype.kind == "S":
        return np.asarray(random.integers(0, 100, shape)).astype("S")
    # Every other run is positive, for models that take roots or logarithms.
    values = np.asarray(random.random(shape) if run % 2 else random.standard_normal(shape))
    return values + 1j * random.standard_normal(shape) if dtype.kind == "c" else values
