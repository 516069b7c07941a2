"""The user's samples: reading them, and checking them against a model's inputs."""

import itertools
import os
from collections.abc import Collection, Generator, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from typing import Any
from zipfile import BadZipFile
from zlib import error as BadCompression

import numpy as np
from tqdm import tqdm  # type: ignore[import-untyped]

from ._compare import Samples
from ._encodings import dtype_of, is_quantized, real_values
from ._errors import UsageError
from ._info import Tensor
from ._model import Model
from ._runtimes import Array

# The key of an array that came without a name.
_BARE = ""
_FORM = "an array for each input, by name, with one more axis in front that counts the samples"


@dataclass(frozen=True)
class Port:
    """An input: the names that it goes by, and its tensor and accepted shape in each model."""

    names: list[str]
    forms: list[tuple[Tensor, Sequence[object] | None]]

    def __str__(self) -> str:
        return f"input {self.names[0]!r}"


def input_names(model: Model) -> set[str]:
    """All that samples may use, in any signature."""
    names = {tensor.name for tensor in model.inputs}
    for signature in model.signatures.values():
        names.update(signature.inputs, (tensor.name for tensor in signature.inputs.values()))
    return names - {""}


@dataclass(frozen=True)
class Sample:
    """One array for each input. `stacked` is the length of the arrays that they were cut from."""

    index: int
    arrays: dict[str, Array]
    stacked: int | None

    def values_for(self, ports: Sequence[Port]) -> list[Array]:
        """Checked, for `_encodings.encoded`. Those of a quantised input are real numbers."""
        if _BARE in self.arrays and len(ports) != 1:
            names = [port.names[0] for port in ports]
            raise UsageError(
                f"sample {self.index} is one unnamed array, but the inputs are {names}"
            )
        return [self._values_for(port) for port in ports]

    def _values_for(self, port: Port) -> Array:
        first = port.forms[0][0]
        name = next((name for name in (*port.names, _BARE) if name in self.arrays), None)
        if name is None:
            lacks = f"sample {self.index} has" if self.stacked is None else "the samples have"
            takes = f"{first.type} {_shape_text(port.forms[0][1])}"
            raise UsageError(f"{lacks} no array for {port}, which takes {takes}")
        values = self.arrays[name]
        for _, shape in port.forms:
            if shape is not None and not _fits(values.shape, shape):
                raise UsageError(self._misfit(port, values.shape, shape))
        if values.dtype.kind in "fc" and np.isnan(values).any():
            raise UsageError(f"sample {self.index} has NaN for {port}")
        if is_quantized(first) and values.dtype.kind in "iu":
            self._check_type(port, values, first)
            values = np.asarray(real_values(values, first))
        for tensor, _ in port.forms:
            self._check_type(port, values, tensor)
        return np.char.encode(values) if values.dtype.kind == "U" else values

    def _misfit(self, port: Port, given: tuple[int, ...], shape: Sequence[object]) -> str:
        message = f"{port} takes {_shape_text(shape)}, "
        if self.stacked is None:
            message += f"but sample {self.index} is {list(given)}"
        else:
            whole = [self.stacked, *given]
            message += f"so N samples are {_shape_text(['N', *shape])}, not {whole}"
            if _fits(whole, shape):
                return f"{message}\n  hint: even one sample needs the axis in front: array[None]"
        if _fits([1, *given], shape):
            cure = "array[None]" if self.stacked is None else "array[:, None]"
            message += f"\n  hint: each sample keeps the input's batch axis: {cure}"
        return message

    def _check_type(self, port: Port, values: Array, tensor: Tensor) -> None:
        wanted, given = dtype_of(tensor), values.dtype
        kinds = {"f": "f", "c": "fc", "i": "iub", "u": "iub", "b": "iub", "S": "SU"}[wanted.kind]
        if is_quantized(tensor):
            kinds = "iuf"
        # Python's whole numbers become int64. Narrower ones are more likely raw pixels, or ids.
        if given.kind not in kinds and not (wanted.kind in "fc" and given == np.int64):
            raise UsageError(f"{port} takes {tensor.type}, but sample {self.index} is {given}")
        if (lost := _out_of_range(values, wanted)) is not None:
            raise UsageError(
                f"{port} takes {tensor.type}, which cannot hold the {lost} in sample {self.index}"
            )


def _out_of_range(values: Array, wanted: np.dtype[Any]) -> object:
    """A value that converting would change by more than rounding, if there is one."""
    if values.dtype == wanted or not values.size:
        return None
    if wanted.kind in "fc":
        with np.errstate(over="ignore"):
            lost = values[np.isinf(values.astype(wanted)) & np.isfinite(values)]
        return lost[0] if lost.size else None
    if values.dtype.kind in "iu":
        low, high = (0, 1) if wanted.kind == "b" else (np.iinfo(wanted).min, np.iinfo(wanted).max)
        return next(
            (n for n in (int(values.min()), int(values.max())) if not low <= n <= high), None
        )
    return None


def _fits(given: Sequence[int], shape: Sequence[object]) -> bool:
    return len(given) == len(shape) and all(
        n == size for n, size in zip(given, shape, strict=True) if isinstance(size, int)
    )


def _shape_text(shape: Sequence[object] | None) -> str:
    return "of any shape" if shape is None else f"[{', '.join(map(str, shape))}]"


@dataclass(frozen=True)
class SampleSet:
    """At least one sample. Those of an iterator are read as they are needed, and only once."""

    first: Sample
    rest: Iterable[Sample]
    count: int | None

    @staticmethod
    def of(source: Samples) -> "SampleSet":
        if isinstance(source, str | os.PathLike):
            source = _read(os.fspath(source))
        count: int | None
        if isinstance(source, Mapping | np.ndarray):
            arrays = _arrays(source, "the samples")
            count = _common_length(arrays)
            samples = (
                Sample(at, {name: array[at, ...] for name, array in arrays.items()}, count)
                for at in range(count)
            )
        elif isinstance(source, Iterable) and not isinstance(source, bytes):
            count = len(source) if isinstance(source, Sized) else None
            samples = (
                Sample(at, _arrays(each, f"sample {at}"), None) for at, each in enumerate(source)
            )
        else:
            kind = type(source).__name__
            raise UsageError(f"samples are a path, a dictionary or an iterable, not {kind}")
        if (first := next(samples, None)) is None:
            raise UsageError(f"there are no samples; give {_FORM}")
        return SampleSet(first, samples, count)

    def repeatable(self) -> "SampleSet":
        """For several passes. They are copied, as a generator may reuse its arrays."""
        samples = [
            each
            if each.stacked
            else replace(each, arrays={name: x.copy() for name, x in each.arrays.items()})
            for each in itertools.chain([self.first], self.rest)
        ]
        return SampleSet(samples[0], samples[1:], len(samples))

    def with_progress(self, label: str) -> Generator[Sample, None, None]:
        """The bar is on standard error, and only if that is a terminal."""
        samples = itertools.chain([self.first], self.rest)
        with tqdm(samples, label, self.count, leave=False, unit="sample", disable=None) as bar:
            yield from bar

    def covered(
        self, entries: Sequence[tuple[str, list[Port]]], known: Collection[str], notes: list[str]
    ) -> list[int]:
        """The positions of the entry points that the first sample fits, with a note on each other.

        Shapes count too, as the signatures of a language model share their inputs' names.
        """
        if unknown := [name for name in self.first.arrays if name not in (*known, _BARE)]:
            names = dict.fromkeys(port.names[0] for _, ports in entries for port in ports)
            raise UsageError(
                f"the samples have {unknown[0]!r}, but no input has that name; "
                f"the inputs are {list(names)}"
            )
        reasons = {}
        for at, (_, ports) in enumerate(entries):
            try:
                self.first.values_for(ports)
                if not ports:
                    raise UsageError("it has no input for the samples")
            except UsageError as error:
                if len(entries) == 1 and ports:
                    raise
                reasons[at] = str(error)
        if entries and len(reasons) == len(entries):
            lines = [f"{entries[at][0] or 'the model'!r}: {why}" for at, why in reasons.items()]
            raise UsageError("\n  ".join(["the samples fit no signature", *lines]))
        notes += [
            f"{entries[at][0]!r} is left out: {why.splitlines()[0]}" for at, why in reasons.items()
        ]
        return [at for at in range(len(entries)) if at not in reasons]


def _read(path: str) -> Mapping[str, Array] | Array:
    try:
        with open(path, "rb") as file:
            # NumPy takes any other file for a pickle, and advises to load it unsafely.
            if not file.read(6).startswith((b"PK", b"\x93NUMPY")):
                raise ValueError("it is no .npz file, as numpy.savez writes them")
            file.seek(0)
            loaded = np.load(file)
            return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except (OSError, ValueError, EOFError, BadZipFile, BadCompression) as error:
        why = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot read the samples in {path}: {why}") from None


def _arrays(given: Any, where: str) -> dict[str, Array]:
    arrays = {}
    for name, values in (given if isinstance(given, Mapping) else {_BARE: given}).items():
        try:
            arrays[name] = np.asarray(values)
        except (ValueError, TypeError, RuntimeError) as error:
            what = f"{name!r} of {where}" if name else where
            raise UsageError(f"cannot make an array of {what}: {error}") from None
    return arrays


def _common_length(arrays: Mapping[str, Array]) -> int:
    hint = f"\n  hint: give {_FORM}"
    for name, array in arrays.items():
        if array.ndim == 0:
            raise UsageError(f"{repr(name) if name else 'the array'} has no axis of samples{hint}")
    if len({len(array) for array in arrays.values()}) > 1:
        counts = ", ".join(f"{len(array)} for {name!r}" for name, array in arrays.items())
        raise UsageError(f"the numbers of samples differ: {counts}{hint}")
    return min(map(len, arrays.values()), default=0)
