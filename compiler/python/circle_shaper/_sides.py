"""One side of a comparison: a model, as the files that its runtime reads."""

from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

from ._errors import ModelError
from ._model import Model, Source


class QuietModel(Model):
    """For asking about shapes. Its warnings would be about trials that the caller never made."""

    _is_quiet = True


@dataclass(frozen=True)
class Side:
    """`lowers_custom` turns the custom operators that only delegates have into builtin ones."""

    label: str
    source: Model | Source
    runtime: str
    lowers_custom: bool = False

    def files(self, notes: list[str]) -> dict[str, bytes]:
        """By name in a bundle, or else under "". A file that the runtime reads is not rewritten."""
        source = self.source
        model = source if isinstance(source, Model) else QuietModel(source)
        if not isinstance(source, Model) and not model.bundled_models and not self.lowers_custom:
            data = (
                Path(source).read_bytes() if isinstance(source, str | PathLike) else bytes(source)
            )
            if data[4:8] == b"TFL3" or (data[4:8] == b"CIR0" and self.runtime == "onert"):
                return {"": data}
        with model._using_each() as members:
            names = model.bundled_models or [""]
            return {name: self.file(model, notes) for _, name in zip(members, names, strict=True)}

    def file(self, model: Model, notes: list[str]) -> bytes:
        """That of the selected model."""
        if self.runtime == "onert" and model.format == "circle":
            return model.to_bytes("circle")
        if self.lowers_custom:
            # Neither target has them. The first keeps more of the rest, but needs static shapes.
            with suppress(ModelError):
                return _lowered(model, "micro", "tflite", notes)
            model = QuietModel(_lowered(model, "onert", "circle", notes))
        try:
            return model.to_bytes("tflite")
        except ModelError:
            if model.format != "circle":
                raise
        return _lowered(model, "litert", "tflite", notes)


def _lowered(
    model: Model, target: str, format: Literal["circle", "tflite"], notes: list[str]
) -> bytes:
    copy = QuietModel(model.to_bytes("circle" if model.format == "circle" else "tflite"))
    lowerings = copy.optimize(0, target=target).lowerings
    data = copy.to_bytes(format)
    if lowerings:
        notes.append(f"lowered to run on LiteRT: {', '.join(lowerings)}")
    return data
