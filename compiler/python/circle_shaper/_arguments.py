"""Python's arguments as the library takes them."""

import json
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from typing import Any, Literal, SupportsIndex, TypeVar

from . import _core
from ._errors import UsageError
from ._info import Formula, Tensor

Path = str | os.PathLike[str]
Format = Literal["circle", "tflite", "text"]
Dimension = SupportsIndex | str | Formula | None
Shapes = Mapping[str, Sequence[Dimension]] | Sequence[Sequence[Dimension]]
Keys = str | Iterable[str]
Choices = Mapping[str, str] | Keys
Names = str | Tensor | Iterable[str | Tensor]

Member = TypeVar("Member", bound=Enum)


def member(choices: type[Member], name: str) -> Member:
    if name not in choices.__members__:
        raise UsageError(f"{name!r} is not one of {', '.join(choices.__members__)}")
    return choices[name]


def file_format(name: Format | None) -> _core.FileFormat | None:
    return None if name is None else member(_core.FileFormat, name)


def file_name(path: Path) -> bytes:
    name = os.fsencode(path)
    if b"\0" in name:
        raise UsageError("a path cannot hold a null byte")
    # To the library, "-" is a standard stream.
    return b"./-" if name == b"-" else name


def dimension(given: Dimension) -> int | str:
    if given is None:
        return -1
    return str(given) if isinstance(given, str | Formula) else operator.index(given)


def length(tokens: int) -> int:
    if not hasattr(tokens, "__index__") or not 0 < tokens < 2**31:
        raise UsageError(f"a length is a positive whole number of tokens, not {tokens!r}")
    return operator.index(tokens)


def lengths(given: int | Iterable[int]) -> list[int]:
    return list(map(length, given if isinstance(given, Iterable) else [given]))


def new_shapes(shapes: Shapes) -> list[_core.NewShape]:
    pairs = list(shapes.items()) if isinstance(shapes, Mapping) else [("", each) for each in shapes]
    if any(isinstance(shape, str) or not isinstance(shape, Iterable) for _, shape in pairs):
        raise UsageError("give shapes as {'name': [1, 'n']}, or one for each input as [[1, 'n']]")
    return [_core.NewShape(name, [dimension(each) for each in shape]) for name, shape in pairs]


def names(given: Keys) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def choices(given: Choices) -> list[str]:
    """As `--choose` takes them."""
    return [f"{q}={a}" for q, a in given.items()] if isinstance(given, Mapping) else names(given)


def typed_ports(types: str | Mapping[str, str]) -> list[str]:
    return [types] if isinstance(types, str) else [f"{n}:{t}" for n, t in types.items()]


def literal(values: Any) -> str:
    """A number, nested lists or a NumPy array, as the text form has it."""
    return json.dumps(values, default=lambda array: array.tolist())


def numbers(given: float | Iterable[float]) -> list[float]:
    return list(map(float, given)) if isinstance(given, Iterable) else [float(given)]


def part(source: Path | bytes, parameters: Mapping[str, Any]) -> _core.Part:
    """Bytes only give it a name. They go to the pipeline, by `set_part_contents`."""
    made = _core.Part(b"the joined model" if isinstance(source, bytes) else file_name(source))
    made.parameters += [_core.FrozenInput(name, literal(v)) for name, v in parameters.items()]
    return made
