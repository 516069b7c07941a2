"""`calibrate`: recording in a model what its tensors hold on the user's samples."""

import warnings
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass

from ._compare import Samples
from ._entry import by_name
from ._errors import ModelWarning, UsageError
from ._model import Model
from ._observer import Observer
from ._sample_sets import Port, SampleSet, input_names


@dataclass
class _EntryPoint:
    """A signature, or without a key the first subgraph, of the bundle's model of this name."""

    model: str
    key: str | None
    ports: list[Port]

    @property
    def label(self) -> str:
        return "/".join(filter(None, (self.model, self.key)))


def calibrate(model: Model, samples: Samples, *, signature: str | None = None) -> list[str]:
    """Runs the model on LiteRT, and records the ranges and channel statistics of its tensors.

    Each signature that the samples fit is run, and a ModelWarning names each other one. If it
    raises, the model is as it was. Returns the lines that the command prints.

    Args:
        samples: As for `compare`. An iterator is read once, and none of its samples is kept.
        signature: Run only this one.
    """
    given = SampleSet.of(samples)
    notes: list[str] = []
    with model._using(), ExitStack() as stack:
        entries = _covered_entries(model, given, signature)
        observers = {}
        for name in _each_selected(model):
            if keys := [entry.key for entry in entries if entry.model == name]:
                observers[name] = stack.enter_context(closing(Observer(model, name, keys, notes)))
        count = _observe(model, observers, entries, given)
        found = {name: observer.observations() for name, observer in observers.items()}

        def record(_: object) -> None:
            for name in _each_selected(model):
                if name in found:
                    model._record(found[name])

        model._as_one_edit(record)
    for name, observer in observers.items():
        labels = [repr(entry.label) for entry in entries if entry.model == name and entry.label]
        notes.append(
            f"recorded {len(found[name])} of {observer.point_count} tensors from {count} "
            f"sample{'s' * (count != 1)}{' on ' * bool(labels)}{', '.join(labels)}"
        )
    return notes


def _each_selected(model: Model) -> Generator[str, None, None]:
    """Selects each model of a bundle that edits apply to. A plain model has the name ""."""
    with model._using_each() as members:
        for _, name in zip(members, model.bundled_models or [""], strict=True):
            if not model._is_only_selected or name == model._selected:
                yield name


def _covered_entries(model: Model, samples: SampleSet, signature: str | None) -> list[_EntryPoint]:
    entries, known = [], set()
    for name in _each_selected(model):
        known |= input_names(model)
        inputs = {key: each.inputs for key, each in model.signatures.items()}
        for key, tensors in inputs.items() or [(None, by_name(model.inputs))]:
            ports = [Port([n, t.name], [(t, t.shape)]) for n, t in tensors.items()]
            entries.append(_EntryPoint(name, key, ports))
            known.update(tensors)
    if signature is not None:
        keys = list(dict.fromkeys(entry.key for entry in entries if entry.key is not None))
        if signature not in keys:
            raise UsageError(f"there is no signature {signature!r}; there are {keys or 'none'}")
        entries = [entry for entry in entries if entry.key == signature]
    left_out: list[str] = []
    chosen = samples.covered([(entry.label, entry.ports) for entry in entries], known, left_out)
    for line in left_out:
        warnings.warn(line, ModelWarning, stacklevel=4)  # At the caller of Model.calibrate.
    return [entries[at] for at in chosen]


def _observe(
    model: Model, observers: dict[str, Observer], entries: list[_EntryPoint], samples: SampleSet
) -> int:
    """Returns the number of samples."""
    count = 0
    with closing(samples.with_progress("calibrating")) as each_sample:
        for sample in each_sample:
            with closing(_each_selected(model)) as names:
                for entry in (entry for name in names for entry in entries if entry.model == name):
                    indices = [port.forms[0][0].index for port in entry.ports]
                    feed = dict(zip(indices, sample.values_for(entry.ports), strict=True))
                    observers[entry.model].observe(entry.key, feed, sample.index)
            count += 1
    return count
