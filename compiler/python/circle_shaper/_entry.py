"""An entry point of a model file, on the runtime that runs it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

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
    """A signature, or without a key the first subgraph."""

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
            inputs, outputs = by_name(model.inputs), by_name(model.outputs)
            return Entry(side, runtime, data, model, 0, inputs, outputs)
        model.select_signature(key)
        found = model.signatures[key]
        return Entry(side, runtime, data, model, found.subgraph, found.inputs, found.outputs)

    @property
    def label(self) -> str:
        return self.side.label

    @property
    def can_preserve_tensors(self) -> bool:
        return self.side.runtime in ("litert", "xnnpack")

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

    def run(self, feed: Feed, *, stays: bool = False) -> dict[int, Array]:
        """The outputs, by tensor. State starts afresh, but lasts through runs that stay."""
        run = self._run(self.data, self.subgraph, feed, stays=stays)
        self.cpu_operators = run.cpu_operators
        return dict(zip(ports(self.data, self.subgraph)[1], run.outputs, strict=True))

    def least_time(self, feed: Feed, seconds: float) -> float:
        """That of the fastest among the runs that fill these seconds. The model stays loaded."""
        return self._run(self.data, self.subgraph, feed, stays=True, repeat_for=seconds).time

    def preserved_values(self, feed: Feed, tensors: Sequence[int]) -> dict[int, Array]:
        """Those of these results that NumPy has a type for, from one run of the interpreter."""
        if self.side.runtime == "xnnpack":
            hidden = unpacked_constants(self.operators, self.inputs.values())
            tensors = [index for index in tensors if index not in hidden]
        return self._run(self.data, self.subgraph, feed, keep=tensors).kept

    def inner_values(self, feed: Feed, tensors: Sequence[int]) -> dict[int, Array]:
        """Likewise on any runtime. A delegate keeps its partitions, up to the last of them."""
        if self.side.runtime == "litert":
            return self.preserved_values(feed, tensors)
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

    def _run(self, data: bytes, subgraph: int, feed: Feed, **options: Any) -> Run:
        by_tensor = {tensor.index: feed[name] for name, tensor in self.inputs.items()}
        arrays = [by_tensor[index] for index in ports(data, subgraph)[0]]
        name = RUNTIME_NAMES[self.side.runtime]
        try:
            return self.runtime.run(data, arrays, subgraph=subgraph, **options)
        except Unavailable as error:
            raise not_available(self.side.runtime, error) from None
        except Refused as refusal:
            shapes = {name: list(array.shape) for name, array in feed.items()}
            message = f"{name} cannot run {self.label} on {shapes}: {refusal}"
            if not isinstance(refusal, Crashed):
                message += "\n  hint: if its inputs need particular shapes or values, give them"
            failure = CannotRun(message)
            failure.side = self.side
            raise failure from None


def not_available(runtime: str, error: Unavailable) -> Error:
    hint = _INSTALL.get(runtime, "pip install 'circle-shaper[compare]'")
    return Error(f"{RUNTIME_NAMES[runtime]} is not available: {error}\n  hint: {hint}")


def unpacked_constants(operators: Sequence[Operator], inputs: Iterable[Tensor]) -> set[int]:
    """The results that XNNPACK computes on loading, and never writes to their tensors."""
    varying, unpacked = {tensor.index for tensor in inputs}, set()
    for op in operators:
        is_constant = not any(tensor and tensor.index in varying for tensor in op.inputs)
        results = {tensor.index for tensor in op.outputs if tensor}
        if is_constant and op.kind in ("DEQUANTIZE", "DENSIFY"):
            unpacked |= results
        else:
            varying |= results
    return unpacked


def by_name(tensors: list[Tensor]) -> dict[str, Tensor]:
    names = [tensor.name for tensor in tensors]
    return {t.name if t.name and names.count(t.name) == 1 else f"#{t.index}": t for t in tensors}
