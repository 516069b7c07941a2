"""Pairing the entry points and tensors of two models, and measuring how they differ."""

import math
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from . import _distances, _random_inputs
from ._compare import RUNTIME_NAMES, Comparison, Difference, Timing
from ._distances import Energies, energies
from ._encodings import encoded, is_quantized, real_values
from ._entry import CannotRun, Entry, Feed
from ._errors import UsageError
from ._info import Operator, Tensor
from ._model import Model, Source
from ._random_inputs import Input
from ._runtimes import Array, Runtime
from ._sample_sets import Port, SampleSet, input_names
from ._sides import QuietModel, Side

Feeds = list[dict[str, Array]]
Reader = Callable[[Entry, Feed, Sequence[int]], dict[int, Array]]

_TIMING_SECONDS = 1.0
# The models take short turns, so that a busy moment of the machine slows both.
_TURN_SECONDS, _LEAST_TURNS = 0.05, 3


def _paired(first: Collection[str], second: Collection[str]) -> dict[str, str]:
    """Equal names go together, and the others in order if as many are left on each side."""
    pairs = {name: name for name in first if name in second}
    rest = [[name for name in names if name not in pairs] for names in (first, second)]
    if len(rest[0]) == len(rest[1]):
        pairs.update(zip(rest[0], rest[1], strict=True))
    return {name: pairs[name] for name in first if name in pairs}


def _named_tensors(entry: Entry) -> dict[str, Tensor]:
    """Those that an operator makes, and that their name alone tells apart."""
    tensors = entry.model.tensors(entry.subgraph)
    counts = Counter(tensor.name for tensor in tensors)
    made = (tensors[index] for index in entry.makers)
    return {t.name: t for t in made if t.name and counts[t.name] == 1 and t.type != "RESOURCE"}


def _twins(a: Entry, b: Entry) -> list[tuple[Tensor, Tensor]]:
    """The results that stand for the same values, in the order of the first model."""
    if a.data == b.data:
        results = (t for op in a.operators for t in op.outputs if t and t.type != "RESOURCE")
        return [(tensor, tensor) for tensor in results]
    named = _named_tensors(b)
    return [(x, named[name]) for name, x in _named_tensors(a).items() if name in named]


def _described(op: Operator | None) -> str | None:
    return f"{op.custom_name or op.kind} #{op.index}" if op else None


def _ports(inputs: list[Input]) -> list[Port]:
    return [
        Port(
            each.names, [(tensor, entry.accepted_shape(tensor)) for entry, _, tensor in each.ports]
        )
        for each in inputs
    ]


def _least_times(a: Entry, b: Entry, feeds: Feeds, seconds: float) -> tuple[float, float]:
    def turn(length: float) -> tuple[float, float]:
        return a.least_time(feeds[0], length), b.least_time(feeds[1], length)

    turn(0)  # Loads them, and warms the caches.
    least, turns, end = (math.inf, math.inf), 0, time.monotonic() + seconds
    while turns < _LEAST_TURNS or time.monotonic() < end:
        first, second = turn(min(_TURN_SECONDS, seconds / (2 * _LEAST_TURNS)))
        least, turns = (min(least[0], first), min(least[1], second)), turns + 1
    return least


def _substitute(failure: CannotRun, sides: list[Side], is_single: bool) -> tuple[Side, str] | None:
    """Another way to run the side that failed, if one is as good a witness, and a note of it."""
    side = failure.side
    if side.runtime == "litert" and "unresolved custom op" in str(failure):
        why = f"LiteRT's own kernels lack a custom operator of {side.label}"
        if not is_single:
            return replace(side, runtime="xnnpack"), f"{why}, so it runs with XNNPACK"
        if not side.lowers_custom:
            return replace(side, lowers_custom=True), f"{why}, so they run a lowered copy"
    if side is sides[0] and side.runtime == sides[1].runtime != "litert":
        why = f"{RUNTIME_NAMES[side.runtime]} cannot run {side.label}"
        return replace(side, runtime="litert"), f"{why}, so it runs on LiteRT's own kernels"
    return None


@dataclass
class Comparer:
    seed: int
    runs: int
    rtol: float
    atol: float
    shapes: Mapping[str, Sequence[int]]
    inputs: Mapping[str, Any]
    samples: SampleSet | None
    decibels: float | None
    is_timed: bool
    result: Comparison = field(default_factory=Comparison)
    # Each side has its own, so that both models can stay loaded.
    runtimes: list[dict[str, Runtime]] = field(
        default_factory=lambda: [{name: Runtime(name) for name in RUNTIME_NAMES} for _ in range(2)]
    )

    def run(
        self,
        a: Model | Source,
        b: Model | Source | None,
        on: str | None,
        signature: str | None,
        notes: list[str],
    ) -> Comparison:
        runtime = on or "litert"
        sides = [Side("the model", a, "litert"), Side("the model", a, runtime)]
        if b is not None:
            sides = [Side("the first model", a, runtime), Side("the second model", b, runtime)]
        try:
            while True:
                self.result = Comparison(notes=list(notes), runtime=on if b is None else None)
                try:
                    return self._compare_sides(sides, signature)
                except CannotRun as failure:
                    found = _substitute(failure, sides, is_single=b is None)
                    if not found or found[1] in notes:
                        raise
                    sides[failure.side is sides[1]] = found[0]
                    notes.append(found[1])
        finally:
            for each in (*self.runtimes[0].values(), *self.runtimes[1].values()):
                each.close()

    def _compare_sides(self, sides: list[Side], signature: str | None) -> Comparison:
        files = [side.files(self.result.notes) for side in sides]
        pairs = [
            pair
            for name, twin in self._match("model", files[0], files[1]).items()
            for pair in self._entries(sides, name, files[0][name], files[1][twin], signature)
        ]
        if signature is not None and not pairs:
            raise UsageError(f"the models do not both have a signature {signature!r}")
        inputs = [self._inputs(first, second) for _, first, second in pairs]
        known = {name for some in inputs for each in some for name in each.names}
        if unknown := [name for name in (*self.shapes, *self.inputs) if name not in known]:
            raise UsageError(f"no input is named {unknown[0]!r}; there are {sorted(known)}")
        chosen = list(range(len(pairs)))
        if self.samples is not None:
            known.update(*(input_names(entry.model) for _, a, b in pairs for entry in (a, b)))
            entries = [(pair[0], _ports(some)) for pair, some in zip(pairs, inputs, strict=True)]
            chosen = self.samples.covered(entries, known, self.result.notes)
        for at in chosen:
            self._compare(*pairs[at], inputs[at], _TIMING_SECONDS / len(chosen))
        return self.result

    def _match(self, what: str, first: Collection[str], second: Collection[str]) -> dict[str, str]:
        pairs = _paired(first, second)
        sides = ("first", first, pairs.keys()), ("second", second, pairs.values())
        for side, names, matched in sides:
            lone = [name for name in names if name not in matched]
            self.result.unchecked += [f"only the {side} has the {what} {n!r}" for n in lone]
        return pairs

    def _entries(
        self, sides: list[Side], name: str, a: bytes, b: bytes, signature: str | None
    ) -> list[tuple[str, Entry, Entry]]:
        first, second = (list(QuietModel(data).signatures) for data in (a, b))
        keys: list[tuple[str | None, str | None]]
        if signature is not None:
            keys = [(signature, signature)] if signature in first and signature in second else []
        elif len(first) + len(second) <= 1:
            keys = [(None, None)]
        else:
            keys = list(self._match("signature", first, second).items())
        return [
            (
                "/".join(filter(None, (name, key))),
                Entry.of(sides[0], self.runtimes[0][sides[0].runtime], a, key),
                Entry.of(sides[1], self.runtimes[1][sides[1].runtime], b, twin),
            )
            for key, twin in keys
        ]

    def _inputs(self, a: Entry, b: Entry) -> list[Input]:
        pairs = _paired(a.inputs, b.inputs)
        groups = [[(a, name), (b, twin)] for name, twin in pairs.items()]
        groups += [[(a, name)] for name in a.inputs if name not in pairs]
        groups += [[(b, name)] for name in b.inputs if name not in pairs.values()]
        for entry, name in (group[0] for group in groups if len(group) == 1):
            self.result.notes.append(f"only {entry.label} has the input {name!r}")
        return [Input([(e, name, e.inputs[name]) for e, name in g]) for g in groups]

    def _choose_shapes(self, inputs: list[Input]) -> list[tuple[int, ...]]:
        fixed = []
        for each in inputs:
            array = each.pick(self.inputs)
            fixed.append(
                each.fixed_sizes(each.pick(self.shapes) if array is None else np.shape(array))
            )
        shapes = _random_inputs.choose_shapes(inputs, fixed)
        for each, sizes, shape in zip(inputs, fixed, shapes, strict=True):
            if None in sizes:
                self.result.notes.append(f"input {each.names[0]!r} is run as {list(shape)}")
        return shapes

    def _feeds(self, a: Entry, b: Entry, inputs: list[Input]) -> list[Feeds]:
        shapes = self._choose_shapes(inputs)
        limits = [_random_inputs.index_limits(entry) for entry in (a, b)]
        random = np.random.default_rng(self.seed)
        runs: list[Feeds] = [[{}, {}] for _ in range(self.runs)]
        for each, shape in zip(inputs, shapes, strict=True):
            found = (limits[entry is b].get(tensor.index) for entry, _, tensor in each.ports)
            limit = min(filter(None, found), default=None)
            for run, feeds in enumerate(runs):
                values = each.pick(self.inputs)
                if values is None:
                    values = _random_inputs.sample(each, shape, limit, run, random)
                for entry, name, tensor in each.ports:
                    feeds[entry is b][name] = encoded(np.asarray(values), tensor)
        return runs

    def _sample_feeds(
        self, samples: SampleSet, label: str, b: Entry, inputs: list[Input]
    ) -> Iterator[Feeds]:
        ports = _ports(inputs)
        for sample in samples.with_progress(label or "comparing"):
            feeds: Feeds = [{}, {}]
            for each, values in zip(inputs, sample.values_for(ports), strict=True):
                for entry, name, tensor in each.ports:
                    feeds[entry is b][name] = encoded(values, tensor)
            yield feeds

    def _compare(self, label: str, a: Entry, b: Entry, inputs: list[Input], seconds: float) -> None:
        pairs = self._match("output", a.outputs, b.outputs)
        tallies = {name: _Tally() for name in pairs}
        runs: Iterable[Feeds]
        if self.samples is None:
            runs = self._feeds(a, b, inputs)
        else:
            runs = self._sample_feeds(self.samples, label, b, inputs)
        stays, first_feeds = self.samples is not None, None
        for run, feeds in enumerate(runs):
            first_feeds = first_feeds or feeds
            outputs = a.run(feeds[0], stays=stays), b.run(feeds[1], stays=stays)
            for name, twin in pairs.items():
                x, y = a.outputs[name], b.outputs[twin]
                values = outputs[0][x.index]
                measured = self._measure(label, name, a, (x, values), (y, outputs[1][y.index]))
                tallies[name].add(run, feeds, values, *measured)
        if self.is_timed and first_feeds:
            self.result.times.append(Timing(label, _least_times(a, b, first_feeds, seconds)))
        for entry in (a, b):
            entry.runtime.unload()
        self.result.outputs += [tally.overall for tally in tallies.values()]
        self.result.unchecked += [
            f"output {name!r} is all NaN" for name in pairs if not tallies[name].has_numbers
        ]
        failures = [
            t.first_failure for t in tallies.values() if t.first_failure and not t.overall.ok
        ]
        if failures and self.result.first_difference is None:
            _, feeds, output = min(failures, key=lambda failure: failure[0])
            self.result.first_difference = self._trace(label, a, b, feeds) or output
        if b.cpu_operators:
            where = f" of {label!r}" if label else ""
            left = f"{b.cpu_operators} of the {len(b.operators)} operators{where}"
            self.result.notes.append(f"the GPU accelerator leaves {left} to the CPU")

    def _trace(self, label: str, a: Entry, b: Entry, feeds: Feeds) -> Difference | None:
        twins = _twins(a, b)
        # To preserve tensors, XNNPACK runs each operator alone. That shows where two models
        # differ, but may hide a fault of its own.
        is_plain = a.side.runtime == b.side.runtime == "litert"
        if is_plain or (a.can_preserve_tensors and b.can_preserve_tensors and a.data != b.data):
            found = self._first_of(twins, label, a, b, feeds, Entry.preserved_values)
            if found or is_plain:
                return found

        @cache
        def after(count: int) -> Difference | None:
            ends = set(b.ends_of_prefix(count))
            last = [(x, y) for x, y in twins if y.index in ends]
            return self._first_of(last, label, a, b, feeds, Entry.inner_values)

        # Each step costs a run of a shortened model, so this bisects.
        counts = sorted({b.makers[y.index].index + 1 for _, y in twins})
        with suppress(CannotRun):  # The outputs still differ, so the comparison has its answer.
            at = bisect_left(counts, True, key=lambda count: after(count) is not None)
            if at < len(counts) and (found := after(counts[at])):
                return replace(found, operator=_described(b.operators[counts[at] - 1]))
        return None

    def _first_of(
        self,
        twins: list[tuple[Tensor, Tensor]],
        label: str,
        a: Entry,
        b: Entry,
        feeds: Feeds,
        read: Reader,
    ) -> Difference | None:
        if not twins:
            return None
        first = read(a, feeds[0], [x.index for x, _ in twins])
        second = read(b, feeds[1], [y.index for _, y in twins])
        for x, y in twins:
            old, new = first.get(x.index), second.get(y.index)
            # A rewrite may keep a name for the same values in another layout.
            if old is not None and new is not None and old.shape == new.shape:
                found, _ = self._measure(label, x.name or f"#{x.index}", a, (x, old), (y, new))
                if not found.ok:
                    return found
        return None

    def _measure(
        self, label: str, name: str, a: Entry, *sides: tuple[Tensor, Array]
    ) -> tuple[Difference, Energies | None]:
        x, y = (np.asarray(real_values(values, tensor)) for tensor, values in sides)
        is_real = x.dtype.kind in "fc"
        magnitude = _distances.magnitude(x)
        step = max((t.scales[0] for t, _ in sides if is_quantized(t)), default=0.0)
        tolerance = self.atol + self.rtol * magnitude + step if is_real else 0.0
        error, maker = _distances.largest_error(x, y), _described(a.makers.get(sides[0][0].index))
        found = Difference(name, label, error, tolerance, magnitude, (x.shape, y.shape), maker)
        if sums := energies(x, y, error):
            least = self.decibels if is_real else None
            found = replace(found, decibels=sums.decibels, least_decibels=least)
        return found, sums


@dataclass
class _Tally:
    """An output over the runs so far."""

    worst: Difference | None = None
    energies: Energies = Energies()
    has_numbers: bool = False
    first_failure: tuple[int, Feeds, Difference] | None = None

    def add(
        self, run: int, feeds: Feeds, reference: Array, found: Difference, sums: Energies | None
    ) -> None:
        self.worst = max(self.worst or found, found, key=_badness)
        self.energies += sums or Energies()
        if not self.has_numbers:
            self.has_numbers = reference.size == 0 or bool(np.any(reference == reference))
        if not found.ok and self.first_failure is None:
            self.first_failure = run, feeds, found

    @property
    def overall(self) -> Difference:
        assert self.worst
        if self.worst.decibels is None:
            return self.worst
        return replace(self.worst, decibels=self.energies.decibels)


def _badness(difference: Difference) -> tuple[bool, float]:
    return difference.least_decibels is None and not difference.ok, difference.error
