"""An entry point of a model file, on the runtime that runs it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ._compare import RUNTIME_NAMES
from ._errors import Error, ModelError
from ._info import Operator, Tensor
from ._model import Model
from ._prefix import prefix
from ._runtimes import Array, Crashed, Refused, Run, Runtime, Unavailable, ports, stored_shape
from ._sides import QuietModel, Side

Feed = Mapping[str, Array]

_INSTALL = {
    "gpu": "it needs ai-edge-litert 2.4 or later, and a Vulkan driver; without a GPU, Mesa's "
    "lavapipe serves",
    "micro": "pip install tflite-micro",
    "onert": "pip install onert",
}


class CannotRun(ModelError):
    """A runtime refused the model of `side`, or crashed on it."""

    side: Side


@dataclass
class Entry:
    """A signature, or without a key the first subgraph. State starts afresh in each run."""

    side: Side
    runtime: Runtime
    data: bytes
    model: Model
    subgraph: int
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]
    cpu_operators: int = 0  # that the GPU accelerator left in the latest run

    @staticmethod
    def of(side: Side, runtime: Runtime, data: bytes, key: str | None) -> "Entry":
        model = QuietModel(data)
        if key is None:
            inputs, outputs = _by_name(model.inputs), _by_name(model.outputs)
            return Entry(side, runtime, data, model, 0, inputs, outputs)
        model.select_signature(key)
        found = model.signatures[key]
        return Entry(side, runtime, data, model, found.subgraph, found.inputs, found.outputs)

    @property
    def label(self) -> str:
        return self.side.label

    @property
    def shows_inner_tensors(self) -> bool:
        return self.side.runtime == "litert"

    @cached_property
    def operators(self) -> list[Operator]:
        return self.model.operators(self.subgraph)

    @cached_property
    def makers(self) -> dict[int, Operator]:
        """The operator that makes each tensor, in the order in which they run."""
        return {tensor.index: op for op in self.operators for tensor in op.outputs if tensor}

    def accepted_shape(self, tensor: Tensor) -> Sequence[object] | None:
        """That of an input. Some runtimes take no other shape than the stored one."""
        if self.side.runtime in ("gpu", "micro"):
            return stored_shape(self.data, self.subgraph, tensor.index)
        return tensor.shape

    def run(self, feed: Feed) -> dict[int, Array]:
        """The outputs, by tensor."""
        run = self._run(self.data, self.subgraph, feed)
        self.cpu_operators = run.cpu_operators
        return dict(zip(ports(self.data, self.subgraph)[1], run.outputs, strict=True))

    def inner_values(self, feed: Feed, tensors: Sequence[int]) -> dict[int, Array]:
        """Those of these results that NumPy has a type for."""
        if self.shows_inner_tensors:
            return self._run(self.data, self.subgraph, feed, keep=tensors).kept
        count = max(self.makers[index].index for index in tensors) + 1
        # The accelerator's binding finds an output's shape by its name.
        names = {t.name for op in self.operators for t in op.outputs if t and t.index in tensors}
        values: dict[int, Array] = {}
        for group in [tensors] if len(names) == len(tensors) else [[index] for index in tensors]:
            run = self._run(prefix(self.data, self.subgraph, count, group), 0, feed)
            values.update(zip(group, run.outputs, strict=True))
        return values

    def ends_of_prefix(self, count: int) -> list[int]:
        """The results of the first operators that none of them reads, or that are outputs.

        Any other would become an output that is read again, on which runtimes have other faults.
        """
        first = self.operators[:count]
        read = {tensor.index for op in first for tensor in op.inputs if tensor}
        read -= {tensor.index for tensor in self.outputs.values()}
        return [t.index for op in first for t in op.outputs if t and t.index not in read]

    def _run(self, data: bytes, subgraph: int, feed: Feed, keep: Sequence[int] = ()) -> Run:
        by_tensor = {tensor.index: feed[name] for name, tensor in self.inputs.items()}
        arrays = [by_tensor[index] for index in ports(data, subgraph)[0]]
        name = RUNTIME_NAMES[self.side.runtime]
        try:
            return self.runtime.run(data, arrays, subgraph=subgraph, keep=keep)
        except Unavailable as error:
            hint = _INSTALL.get(self.side.runtime, "pip install 'circle-shaper[compare]'")
            raise Error(f"{name} is not available: {error}\n  hint: {hint}") from None
        except Refused as refusal:
            shapes = {name: list(array.shape) for name, array in feed.items()}
            message = f"{name} cannot run {self.label} on {shapes}: {refusal}"
            if not isinstance(refusal, Crashed):
                message += "\n  hint: if its inputs need particular shapes or values, give them"
            failure = CannotRun(message)
            failure.side = self.side
            raise failure from None


def _by_name(tensors: list[Tensor]) -> dict[str, Tensor]:
    names = [tensor.name for tensor in tensors]
    return {t.name if t.name and names.count(t.name) == 1 else f"#{t.index}": t for t in tensors}
