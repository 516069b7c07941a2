"""Running a model on LiteRT."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Interpreter, OpResolverType  # type: ignore[import-untyped]
from numpy.typing import NDArray

from ._errors import ModelError
from ._info import Tensor
from ._model import Model, Source

Array = NDArray[Any]


class QuietModel(Model):
    """For asking about shapes. Its warnings would be about trials that the caller never made."""

    _is_quiet = True


def tflite_files(source: Model | Source, notes: list[str]) -> dict[str, bytes]:
    """By name in a bundle, or else under "". A TFLite file is taken as it is, not written anew."""
    model = source if isinstance(source, Model) else QuietModel(source)
    if not isinstance(source, Model) and not model.bundled_models:
        data = Path(source).read_bytes() if isinstance(source, str | PathLike) else bytes(source)
        if data[4:8] == b"TFL3":
            return {"": data}
    with model._using_each() as members:
        names = model.bundled_models or [""]
        return {name: _as_tflite(model, notes) for _, name in zip(members, names, strict=True)}


def _as_tflite(model: Model, notes: list[str]) -> bytes:
    try:
        return model.to_bytes("tflite")
    except ModelError:
        if model.format != "circle":
            raise
    copy = QuietModel(model.to_bytes("circle"))
    lowerings = copy.optimize(0, target="litert").lowerings
    notes.append(f"lowered to run on LiteRT: {', '.join(lowerings)}")
    return copy.to_bytes("tflite")


@dataclass
class Entry:
    """A signature of a TFLite file, or without a key its first subgraph."""

    label: str
    data: bytes
    model: Model
    key: str | None
    subgraph: int
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]

    @staticmethod
    def of(label: str, data: bytes, key: str | None) -> "Entry":
        model = QuietModel(data)
        if key is None:
            return Entry(
                label, data, model, None, 0, _by_name(model.inputs), _by_name(model.outputs)
            )
        model.select_signature(key)
        found = model.signatures[key]
        return Entry(label, data, model, key, found.subgraph, found.inputs, found.outputs)

    @cached_property
    def makers(self) -> dict[int, str]:
        """The operator that makes each tensor, in the order in which they run."""
        return {
            tensor.index: f"{op.custom_name or op.kind} #{op.index}"
            for op in self.model.operators(self.subgraph)
            for tensor in op.outputs
            if tensor
        }

    def run(self, feed: Mapping[str, Array], keep_all: bool = False) -> Callable[[Tensor], Array]:
        """Returns what reads an output, or with `keep_all` any tensor. State starts afresh."""
        try:
            # A delegate would hide the tensors inside its partitions.
            interpreter = Interpreter(
                model_content=self.data,
                experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
                experimental_preserve_all_tensors=keep_all,
            )
            if self.key:
                interpreter.get_signature_runner(self.key)(**feed)
            else:
                for name, tensor in self.inputs.items():
                    interpreter.resize_tensor_input(tensor.index, feed[name].shape)
                interpreter.allocate_tensors()
                for name, tensor in self.inputs.items():
                    interpreter.set_tensor(tensor.index, feed[name])
                interpreter.invoke()
        except (RuntimeError, ValueError) as error:
            shapes = {name: list(array.shape) for name, array in feed.items()}
            raise ModelError(
                f"LiteRT cannot run {self.label} on {shapes}: {error}\n"
                "  hint: if its inputs need particular shapes or values, give them"
            ) from error
        return lambda tensor: interpreter.get_tensor(tensor.index, self.subgraph)


def _by_name(tensors: list[Tensor]) -> dict[str, Tensor]:
    names = [tensor.name for tensor in tensors]
    return {t.name if t.name and names.count(t.name) == 1 else f"#{t.index}": t for t in tensors}
