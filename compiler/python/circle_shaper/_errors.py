"""The exceptions and the warning. The extension raises them by name."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ._info import question_of


class Error(Exception):
    """A call has failed. Attributes that are not known, or do not apply, are None.

    Attributes:
        model: The name of the model in a bundle.
        subgraph: The index of the subgraph.
        operator: The kind of the operator, such as "RESHAPE".
        operator_index: Its index in the subgraph.
        tensor: The name of the tensor; for an operator, of its first output.
        tensor_index: Its index in the subgraph.
    """

    def __init__(
        self,
        message: str,
        model: str | None = None,
        subgraph: int | None = None,
        operator_index: int | None = None,
        operator: str | None = None,
        tensor_index: int | None = None,
        tensor: str | None = None,
    ) -> None:
        super().__init__(message)
        self.model = model or None
        self.subgraph = subgraph
        self.operator_index = operator_index
        self.operator = operator or None
        self.tensor_index = tensor_index
        self.tensor = None if tensor_index is None else tensor


class ModelError(Error):
    """The model or a file is at fault, or the model cannot do what is asked."""


class OpenQuestions(ModelError):
    """A resize needs answers.

    Attributes:
        questions: All of them. `Model.resize` takes answers as `choose`.
    """

    def __init__(self, message: str, *location: Any) -> None:
        super().__init__(message, *location[:-1])
        self.questions = [question_of(each) for each in location[-1]] if location else []


class UsageError(Error, ValueError):
    """An argument is malformed, or names what the model does not have."""


class CompilerBug(RuntimeError):
    """circle-shaper itself is at fault. The model that raised it refuses all further calls."""


class ModelWarning(UserWarning):
    """What the command would print as a warning."""


@contextmanager
def needing_litert(what: str) -> Iterator[None]:
    """For an import of what runs models."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"{what} needs LiteRT: pip install 'circle-shaper[compare]' ({error})"
        raise ModuleNotFoundError(message, name=error.name) from error
