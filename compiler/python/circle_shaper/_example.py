"""Answering the questions of a resize with one run of the original network.

The model is resized to the example's sizes with one set of answers after another, and run on
LiteRT. An answer is taken only if the example tells it from all others that would give another
model at the sizes that are wanted.
"""

import copy
import hashlib
import heapq
import math
import re
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from . import _distances
from ._encodings import encoded, real_values
from ._entry import CannotRun, Entry
from ._errors import ModelError, OpenQuestions, UsageError
from ._info import Question, Tensor
from ._model import Model
from ._runtimes import Array, Runtime
from ._sides import Side

Answers = dict[str, str]
Resize = Callable[[Model, list[str]], None]

_MOST_TRIALS = 200
# Errors below this are rounding. One that is many times the least belongs to a wrong answer.
_ROUNDING, _MANY_TIMES = 1e-5, 10


def _in_order(ports: Mapping[str, Tensor]) -> list[str]:
    """Converters number a network's arguments and results, and list them in any order."""
    numbered = [re.fullmatch(r"(args|output)_(\d+)", name) for name in ports]
    numbers = {match[0]: int(match[2]) for match in numbered if match}
    return sorted(ports, key=numbers.__getitem__) if all(numbered) else list(ports)


def _arrays(given: Any, ports: Mapping[str, Tensor], side: str) -> dict[str, Array]:
    """By their names in `ports`."""
    if not isinstance(given, Mapping):
        listed = given if isinstance(given, list | tuple) else [given]
        if len(listed) != len(ports):
            raise UsageError(f"the example has {len(listed)} {side}, and the model {len(ports)}")
        given = dict(zip(_in_order(ports), listed, strict=True))
    names = {tensor.name: name for name, tensor in ports.items()} | {name: name for name in ports}
    if unknown := [name for name in given if name not in names]:
        raise UsageError(f"{unknown[0]!r} is none of the model's {side}: {', '.join(ports)}")
    # PyTorch's tensors do not turn into arrays while they have gradients.
    return {
        names[n]: np.asarray(x.detach() if hasattr(x, "detach") else x) for n, x in given.items()
    }


def _as_choices(answers: Answers) -> list[str]:
    return [f"{question}={answer}" for question, answer in answers.items()]


def _quiet_copy(model: Model) -> Model:
    twin = copy.copy(model)
    twin._is_quiet = True
    return twin


@dataclass
class _Trial:
    """`error` is the largest among the outputs, each as a share of its largest value."""

    answers: Answers
    error: float = math.inf
    failure: str = ""
    questions: list[Question] = field(default_factory=list)


class _Example:
    def __init__(
        self, model: Model, example: tuple[Any, Any], keys: list[str], chosen: list[str]
    ) -> None:
        self._model, self.chosen = model, chosen
        self._runtime = Runtime("litert")
        self._errors: dict[bytes, tuple[float, str]] = {}
        signatures = model.signatures
        if not isinstance(example, tuple | list) or len(example) != 2:
            raise UsageError("give an example as (inputs, outputs)")
        if len(keys) > 1 or (keys and keys[0] not in signatures):
            raise UsageError(f"an example is a run of one signature of {', '.join(signatures)}")
        selected = (
            key for key, each in signatures.items() if each.subgraph == model.inputs[0].subgraph
        )
        self._key = keys[0] if keys else next(selected, None)
        entry = self._entry(model)
        self._inputs = _arrays(example[0], entry.inputs, "inputs")
        self._outputs = _arrays(example[1], entry.outputs, "outputs")
        if len(self._inputs) < len(entry.inputs) or not self._outputs:
            raise UsageError("an example needs all inputs, and at least one output")
        if all(x.shape == entry.inputs[name].shape for name, x in self._inputs.items()):
            raise UsageError("the example has the model's own sizes, at which all answers agree")

    def close(self) -> None:
        self._runtime.close()

    def best_trial(self, rtol: float) -> _Trial:
        """Changes one answer at a time, from the likely ones and then from the best so far."""
        best = self.trial({})
        queue, seen = [(best.error, 0, best)], {frozenset[tuple[str, str]]()}
        while queue and best.error > rtol:
            parent = heapq.heappop(queue)[-1]
            for question in (each for each in parent.questions if each.is_assumed):
                for answer in list(question.answers)[1:]:
                    answers = parent.answers | {question.id: answer}
                    if frozenset(answers.items()) in seen or len(seen) > _MOST_TRIALS:
                        continue
                    seen.add(frozenset(answers.items()))
                    trial = self.trial(answers)
                    heapq.heappush(queue, (trial.error, len(seen), trial))
                    best = min(best, trial, key=lambda each: each.error)
        if best.error <= rtol:
            return best
        taken = ", ".join(f"{each.id}={each.answer}" for each in best.questions)
        least = f"the least error is {best.error:.3g} of the largest value, and rtol is {rtol:g}"
        raise ModelError(
            f"the resized model does not reproduce the example: {best.failure or least}"
            + (
                f"\n  note: {len(seen)} sets of answers were tried; the best is {taken}"
                if taken
                else ""
            )
        )

    def trial(self, answers: Answers) -> _Trial:
        model = _quiet_copy(self._model)
        shapes = {name: x.shape for name, x in self._inputs.items()}
        choose = [*self.chosen, *_as_choices(answers), "likely"]
        try:
            model.resize(shapes, signatures=self._key or (), choose=choose)
            entry = self._entry(model)
        except (ModelError, UsageError) as error:
            return _Trial(answers, failure=str(error))
        digest = hashlib.sha256(entry.data).digest()
        if digest not in self._errors:
            self._errors[digest] = self._error_of(entry)
        return _Trial(answers, *self._errors[digest], model.questions)

    def _entry(self, model: Model) -> Entry:
        side = Side("the resized model", model, "litert")
        name = model._selected or next(iter(model.bundled_models), "")
        return Entry.of(side, self._runtime, side.files([])[name], self._key)

    def _error_of(self, entry: Entry) -> tuple[float, str]:
        try:
            results = entry.run({n: encoded(x, entry.inputs[n]) for n, x in self._inputs.items()})
        except CannotRun as error:
            return math.inf, str(error)
        worst = 0.0
        for name, wanted in self._outputs.items():
            found = results[entry.outputs[name].index]
            if found.shape != wanted.shape:
                return math.inf, f"{name!r} is {list(found.shape)}, not {list(wanted.shape)}"
            if wanted.dtype.kind == "f":
                found = real_values(found, entry.outputs[name])
            worst = max(
                worst, _distances.largest_error(wanted, found) / (_distances.magnitude(wanted) or 1)
            )
        return worst, ""


class _Settler:
    """Collects the answers that an example leaves no doubt of."""

    def __init__(self, model: Model, resize: Resize, example: _Example, rtol: float) -> None:
        self._model, self._resize, self._example, self._rtol = model, resize, example, rtol
        self._best = example.best_trial(rtol)
        self.choices = list(example.chosen)
        self.likeliest_kept: Answers = {}

    def settle(self, question: Question) -> None:
        trials = {
            answer: self._example.trial(self._best.answers | {question.id: answer})
            for answer in question.answers
        }
        least = min(self._best.error, *(trial.error for trial in trials.values()))
        limit = min(self._rtol, max(_MANY_TIMES * least, _ROUNDING))
        kept = [answer for answer, trial in trials.items() if trial.error <= limit]
        if not kept:
            raise ModelError(
                f"no answer to {question.id} both fits these sizes and reproduces the example"
            )
        self._best = trials[kept[0]]
        choices = [f"{question.id}={answer}" for answer in kept]
        is_tested = len(trials) > 1 or any(each.id == question.id for each in self._best.questions)
        if is_tested and (len(kept) == 1 or self._give_one_model(choices)):
            self.choices.append(choices[0])
        elif kept[0] != next(iter(trials)):
            self.likeliest_kept[question.id] = kept[0]

    def _give_one_model(self, choices: list[str]) -> bool:
        digests = set()
        for choice in choices:
            twin = _quiet_copy(self._model)
            try:
                self._resize(twin, [*self.choices, choice, "likely"])
            except ModelError:
                return False
            files = Side("the model", twin, "litert").files([])
            digests.add(hashlib.sha256(b"".join(files.values())).digest())
        return len(digests) == 1


def resize_by_example(
    model: Model,
    resize: Resize,
    chosen: list[str],
    given: tuple[Any, Any],
    keys: list[str],
    rtol: float,
) -> None:
    """`resize` does to a model what the caller wants, with the choices that it is given."""
    explicit = [each for each in chosen if each.strip() != "likely"]
    with closing(_Example(model, given, keys, explicit)) as example:
        settler = _Settler(model, resize, example, rtol)
        while True:
            try:
                return resize(model, settler.choices)
            except OpenQuestions as error:
                known = len(settler.choices)
                settler.likeliest_kept.clear()
                for question in error.questions:
                    settler.settle(question)
                if len(settler.choices) > known:
                    continue
                if explicit == chosen:
                    error.add_note("the example does not tell the answers apart; try other sizes")
                    raise
            return resize(model, [*settler.choices, *_as_choices(settler.likeliest_kept), "likely"])
