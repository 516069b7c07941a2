"""Runs a model on LiteRT, in a child process since kernels can abort or hang."""

import os
import pickle
import signal
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from .model import STRING, Shape

TIME_LIMIT_SECONDS = 10

Answer = TypeVar("Answer")


class Refused(Exception):
    """LiteRT did not run the model to its end."""


@dataclass
class Run:
    shapes: list[Shape]  # of each tensor in the main subgraph
    types: list[str | None]  # None where numpy has no counterpart
    outputs: list[np.ndarray]


def _type_name(scalar: type) -> str | None:
    dtype = np.dtype(scalar)
    return {"S": STRING, "O": None}.get(dtype.kind, dtype.name.upper())


def load(file: bytes, xnnpack: bool) -> Interpreter:
    return Interpreter(
        model_content=file,
        experimental_op_resolver_type=(
            OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        ),
    )


def _invoke(file: bytes, feed: Sequence[np.ndarray], tensor_count: int, xnnpack: bool) -> Run:
    interpreter = load(file, xnnpack)
    inputs = [(d["index"], x) for d, x in zip(interpreter.get_input_details(), feed, strict=True)]
    for index, data in inputs:
        interpreter.resize_tensor_input(index, np.array(data.shape, np.int32))
    interpreter.allocate_tensors()
    for index, data in inputs:
        if data.size:
            interpreter.set_tensor(index, data)
    interpreter.invoke()

    # The public get_tensor_details() skips tensors it cannot describe, and is much slower.
    core = interpreter._interpreter

    def shape(index: int) -> Shape:
        return tuple(core.TensorSize(index, 0).tolist())

    def value(index: int) -> np.ndarray:
        if 0 in shape(index):  # an empty tensor has no storage to read
            return np.empty(shape(index), core.TensorType(index, 0))
        return np.asarray(interpreter.get_tensor(index))

    return Run(
        shapes=[shape(index) for index in range(tensor_count)],
        types=[_type_name(core.TensorType(index, 0)) for index in range(tensor_count)],
        outputs=[value(index) for index in core.OutputIndices().tolist()],
    )


def run(
    file: bytes, feed: Sequence[np.ndarray], tensor_count: int = 0, xnnpack: bool = False
) -> Run:
    """The outputs, and the shapes and types of the first `tensor_count` tensors."""
    return in_child(lambda: _invoke(file, feed, tensor_count, xnnpack))


def in_child(work: Callable[[], Answer], seconds: int = TIME_LIMIT_SECONDS) -> Answer:
    """What `work` returns, which must not be a string. Raises `Refused` if it fails or hangs."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            signal.alarm(seconds)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            try:
                answer: Answer | str = work()
            except Exception as error:
                answer = " ".join(str(error).split()) or "a kernel failed without a message"
            with open(writing, "wb") as pipe:
                pickle.dump(answer, pipe)
        finally:
            os._exit(0)

    os.close(writing)
    with open(reading, "rb") as pipe:
        message = pipe.read()
    status = os.waitpid(child, 0)[1]
    if os.WIFSIGNALED(status):
        raise Refused(f"the interpreter died: {signal.strsignal(os.WTERMSIG(status))}")
    if not message:
        raise Refused("a kernel ended the process")
    answer = pickle.loads(message)
    if isinstance(answer, str):
        raise Refused(answer)
    return answer
