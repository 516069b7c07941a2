"""Times models on one thread of LiteRT, with XNNPACK."""

import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from .runner import LEAST_RUNS

# With room for noise.
NO_SLOWER = 0.93


def loaded(model: Path) -> Interpreter:
    """After a first run, which packs the weights."""
    interpreter = Interpreter(model_content=model.read_bytes(), num_threads=1)
    interpreter.allocate_tensors()
    rng = np.random.default_rng(0)
    for x in interpreter.get_input_details():
        is_float = x["dtype"] == np.float32
        data = rng.uniform(0.1, 1, x["shape"]) if is_float else np.ones(x["shape"])
        interpreter.set_tensor(x["index"], data.astype(x["dtype"]))
    interpreter.invoke()
    return interpreter


def least_seconds(interpreters: list[Interpreter], seconds: float) -> list[float]:
    """They take turns for so long, and the fastest run of each counts."""
    turns: list[list[float]] = []
    end = time.perf_counter() + seconds
    while len(turns) < LEAST_RUNS or time.perf_counter() < end:
        turns.append([])
        for interpreter in interpreters:
            start = time.perf_counter()
            # The public method's checks take as long as a small operator.
            interpreter._interpreter.Invoke()
            turns[-1].append(time.perf_counter() - start)
    return [min(column) for column in zip(*turns, strict=True)]
