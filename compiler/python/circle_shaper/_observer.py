"""Running one model on samples, and gathering the ranges and channel statistics of its tensors."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ._calls import single_calls
from ._encodings import encoded
from ._entry import not_available, unpacked_constants
from ._errors import ModelError
from ._info import Tensor
from ._model import Model
from ._runtimes import Array, Refused, Runtime, Summary, Unavailable, Watch, ports
from ._sides import QuietModel, Side
from ._statistics import Statistics

# A tensor's subgraph and index.
Place = tuple[int, int]
Observation = tuple[int, int, float, float, list[float], list[float], float, float]


@dataclass
class _Plan:
    """How an entry point is run on the copy.

    Attributes:
        inputs: The original's tensors, in the order of the copy's inputs.
        originals: The tensor that each watched place stands for, in the order in which they run.
    """

    subgraph: int
    inputs: list[Tensor]
    watch: Watch
    originals: dict[Place, Tensor]


class Observer:
    """For a model, or the one of this `name` in a bundle, which is selected whenever it is used.

    XNNPACK is tried first, as it is some three times as fast even with all tensors preserved.
    """

    def __init__(self, model: Model, name: str, keys: Sequence[str | None], notes: list[str]):
        self._model, self._name, self._keys, self._notes = model, name, keys, notes
        self._channels = {(graph, at): n for graph, at, n in model._calibration_points()}
        self._statistics: dict[Place, Statistics] = {}
        self._side = Side(f"the model {name!r}" if name else "the model", model, "xnnpack")
        self._prepare()
        self._runtime = Runtime(self._side.runtime)

    @property
    def point_count(self) -> int:
        return len(self._channels)

    def observe(self, key: str | None, feed: Mapping[int, Array], sample: int) -> None:
        """`feed` is by the index of the input's tensor."""
        summaries = self._run(key, feed, sample)
        plan = self._plans[key]
        for place, tensor in plan.originals.items():
            if (summary := summaries.get(place)) is None:
                continue
            if math.isnan(summary.extremes[0]):
                name = repr(tensor.name) if tensor.name else f"#{tensor.subgraph}:{tensor.index}"
                raise ModelError(
                    f"tensor {name} of {self._side.label} has NaN on sample {sample}",
                    model=self._name,
                    subgraph=tensor.subgraph,
                    tensor_index=tensor.index,
                    tensor=tensor.name,
                )
            is_input = place[0] == plan.subgraph and tensor.index in feed
            statistics = self._statistics.setdefault((tensor.subgraph, tensor.index), Statistics())
            statistics.add(summary, is_input)

    def observations(self) -> list[Observation]:
        return [
            (*place, each.low, each.high, *each.moments(), *each.least_error_range())
            for place, each in sorted(self._statistics.items())
            if each.low <= each.high
        ]

    def close(self) -> None:
        self._runtime.close()

    def _run(self, key: str | None, feed: Mapping[int, Array], sample: int) -> dict[Place, Summary]:
        while True:
            plan = self._plans[key]
            arrays = [encoded(feed[tensor.index], tensor) for tensor in plan.inputs]
            try:
                return self._runtime.run(
                    self._file, arrays, subgraph=plan.subgraph, stays=True, observe=plan.watch
                ).summaries
            except Unavailable as error:
                raise not_available("litert", error) from None
            except Refused as refusal:
                if not self._find_another_way(refusal, sample):
                    message = f"LiteRT cannot run {self._side.label} on sample {sample}: {refusal}"
                    raise ModelError(message, model=self._name) from None

    def _find_another_way(self, refusal: Refused, sample: int) -> bool:
        if self._side.runtime == "xnnpack":
            self._side = replace(self._side, runtime="litert")
            self._runtime.close()
            self._runtime = Runtime("litert")
            if sample:
                self._notes.append(
                    f"XNNPACK cannot run sample {sample}, so {self._side.label} goes on with "
                    "LiteRT's own kernels, from a fresh state"
                )
            return True
        if "unresolved custom op" in str(refusal) and not self._side.lowers_custom:
            self._side = replace(self._side, lowers_custom=True)
            self._prepare()
            return True
        return False

    def _prepare(self) -> None:
        self._file = self._side.file(self._model, self._notes)
        copy = QuietModel(self._file)
        self._plans = {key: self._plan(copy, key) for key in self._keys}

    def _plan(self, copy: Model, key: str | None) -> _Plan:
        model = self._model
        entry, subgraph = (0 if key is None else m.signatures[key].subgraph for m in (model, copy))
        calls = single_calls(copy, subgraph) if copy.subgraph_count == model.subgraph_count else []
        inputs = _inputs(model, copy, key)
        twins = {(subgraph, index): tensor for index, tensor in inputs.items()}
        for old, new in [(entry, subgraph), *((call["callee"],) * 2 for call in calls)]:
            twins.update(((new, at), tensor) for at, tensor in _twins(model, old, copy, new))
        originals = {at: t for at, t in twins.items() if (t.subgraph, t.index) in self._channels}
        for graph in {graph for graph, _ in originals}:
            tensors = copy.tensors(graph)
            given = [tensors[index] for index in ports(self._file, graph)[0]]
            if any(
                (graph, at) in originals for at in unpacked_constants(copy.operators(graph), given)
            ):
                self._side = replace(self._side, runtime="litert")
        points = [(*at, self._channels[t.subgraph, t.index]) for at, t in originals.items()]
        ordered = [inputs[index] for index in ports(self._file, subgraph)[0]]
        return _Plan(subgraph, ordered, Watch(points, calls), originals)


def _inputs(model: Model, copy: Model, key: str | None) -> dict[int, Tensor]:
    """The original of each input, by its index in the copy."""
    if key is None:
        return {new.index: old for old, new in zip(model.inputs, copy.inputs, strict=True)}
    originals = model.signatures[key].inputs
    return {new.index: originals[name] for name, new in copy.signatures[key].inputs.items()}


def _twins(model: Model, old: int, copy: Model, new: int) -> Iterator[tuple[int, Tensor]]:
    """Indices in a subgraph of the copy with their originals, in the order in which they are made.

    Lowering renumbers tensors, and may keep a name for the same values in another layout.
    """
    originals, copies = model.tensors(old), copy.tensors(new)
    made = {t.index: op.index for op in copy.operators(new) for t in op.outputs if t}
    is_same = list(map(_form, originals)) == list(map(_form, copies))
    counts = Counter(t.name for t in originals), Counter(t.name for t in copies)
    named = {t.name: t for t in originals if t.name and counts[0][t.name] == counts[1][t.name] == 1}
    for tensor in sorted(copies, key=lambda tensor: made.get(tensor.index, -1)):
        original = originals[tensor.index] if is_same else named.get(tensor.name)
        if original and _form(original) == _form(tensor):
            yield tensor.index, original


def _form(tensor: Tensor) -> tuple[str, str, list[int | None]]:
    """Without the names of dynamic dimensions, which a file does not keep."""
    sizes = [size if isinstance(size, int) else None for size in tensor.shape or ()]
    return tensor.name, tensor.type, sizes
