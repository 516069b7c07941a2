"""Generated models with a batch, and the check of several samples at once against single runs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

from command_line import Compiled, Tool

from .case import Case
from .flatbuffer import encode
from .generators.registry import Generator
from .model import F32, I32, Graph, Shape, Tensor
from .runtimes import Refused
from .trial import PLACEHOLDER
from .values import REORDERED, Arrays, Example, assert_still_right, difference

SAMPLES = 3
# How the batch enters: as the first size of the inputs, or merged into them by a RESHAPE.
STARTS = ("one", "two", "dynamic", "merged")
ATTEMPTS = 4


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


def joined(singles: Sequence[Arrays]) -> Arrays:
    """The outputs of several runs, as those of one batch."""
    return [np.concatenate([np.atleast_1d(y) for y in each]) for each in zip(*singles, strict=True)]


def holds_samples(got: np.ndarray, singles: Arrays) -> bool:
    """A model that had a real batch keeps it where it was, or nowhere if it has no effect."""
    size = singles[0].size
    if got.size != SAMPLES * size or size == 0:
        return not difference([got] * SAMPLES, singles, REORDERED)
    groupings = (groups for groups in range(1, size + 1) if size % groups == 0)
    return any(
        not difference(
            [got.reshape(n, -1)], [np.hstack([y.reshape(n, -1) for y in singles])], REORDERED
        )
        for n in groupings
    )


def overruns_lstm_scratch(case: Case) -> bool:
    """LiteRT sizes an LSTM's scratch buffer by its cells, and writes a wider projection into it."""
    widths = [tensor.shape[-1] for tensor in case.tensors if tensor.variable]
    is_lstm = any("LSTM" in name for name in case.operator_names())
    return is_lstm and any(a > b for a, b in zip(widths[::2], widths[1::2], strict=False))


@dataclass
class Batch:
    start: str
    size: int
    is_batched: list[bool]  # for each input; all samples share the others
    singles: list[Example]

    @property
    def file(self) -> bytes:
        return self.singles[0].file

    def flags(self, named: bool) -> list[str]:
        return ["--rebatch", "n" if named else str(SAMPLES * self.size)]

    def check(self, tool: Tool, named: bool) -> None:
        rebatched = tool.attempt(self.file, *self.flags(named))
        if rebatched.refused:
            pytest.skip("the command refuses")
        columns = zip(*(single.feed for single in self.singles), strict=True)
        feed = [
            np.concatenate(column) if is_batched else column[0]
            for column, is_batched in zip(columns, self.is_batched, strict=True)
        ]
        self._check_inputs(rebatched, feed, named)

        wanted = [single.wanted for single in self.singles]
        after = Example.of(rebatched.file, feed)
        if self.size == 1:
            assert not (found := difference(after.wanted, joined(wanted), REORDERED)), found
        else:
            assert all(holds_samples(y, ys) for y, *ys in zip(after.wanted, *wanted, strict=True))

        assert_still_right(self.singles[0].edited(tool.compile(self.file).file), after)
        if circle := tool.attempt(self.file, format="circle").file:
            edited = tool.attempt(circle, *self.flags(named), format="circle")
            if not edited.refused:
                pair = self.singles[0].edited(circle), after.edited(edited.file)
                assert_still_right(*pair, requested_of=tool if named else None)

    def _check_inputs(self, rebatched: Compiled, feed: Arrays, named: bool) -> None:
        shapes = rebatched.input_shapes
        first = self.is_batched.index(True)
        assert shapes[first][0] == ("n" if named else SAMPLES * self.size)
        for shape, data, is_batched in zip(shapes, feed, self.is_batched, strict=True):
            if self.start == "dynamic" and is_batched and shape[0] == 1:
                pytest.skip(
                    "an operator allows only this size of an input, so all samples share it"
                )
            if self.size > 1 and not is_batched and shape != list(data.shape):
                pytest.skip("an input holds the batch in a later axis")


def draw(generator: Generator, seed: str, start: str) -> Batch | None:
    """One that LiteRT runs, if the generator has such."""
    for attempt in range(ATTEMPTS):
        with suppress(Refused):
            if batch := _build(generator, f"{seed}/{attempt}", start):
                return batch
    return None


def _build(generator: Generator, seed: str, start: str) -> Batch | None:
    samples = [Sample(seed, start, number) for number in range(SAMPLES)]
    for sample in samples:
        generator.recipe(sample, generator.name)
        sample.finish()
    case = samples[0]
    size = next((tensor.shape[0] for tensor in case.inputs if tensor.shape), 0)
    if not size or (start == "dynamic" and size != 1):
        return None
    if case.unstable_values or overruns_lstm_scratch(case):
        return None
    if size > 1 and "SHAPE" in case.operator_names():
        return None  # An output may be a function of the batch size, and so hold no samples.

    def annotate(_: Graph, tensor: Tensor) -> Shape | None:
        if start == "dynamic" and tensor in case.inputs and tensor.shape[:1] == (1,):
            return (~1, *tensor.shape[1:])
        return PLACEHOLDER if tensor.computed else tensor.shape

    file = encode(case, annotate)
    batched = [tensor.shape[:1] == (size,) for tensor in case.inputs]
    feeds = (
        [own if b else shared for own, shared, b in zip(s.feed, case.feed, batched, strict=True)]
        for s in samples
    )
    return Batch(start, size, batched, [Example.of(file, feed) for feed in feeds])
