"""Inferring again through the library, beside LiteRT's resize and allocate."""

import statistics
import subprocess
import time
from dataclasses import dataclass

from ai_edge_litert.interpreter import Interpreter, OpResolverType

from . import models
from .runner import LEAST_RUNS, Runner, print_head, print_row

ROUNDS = 200
SHAPES = [[1, 64, 256], [1, 128, 256]]


@dataclass
class Row:
    title: str  # the input's name


ROWS = [Row("x0"), Row("extra")]


def litert_seconds(interpreter: Interpreter, name: str) -> float:
    index = next(x["index"] for x in interpreter.get_input_details() if x["name"] == name)
    start = time.perf_counter()
    for i in range(ROUNDS):
        interpreter.resize_tensor_input(index, SHAPES[i % 2])
        interpreter.allocate_tensors()
    return (time.perf_counter() - start) / ROUNDS


def report(runner: Runner, rows: list[Row]) -> None:
    model = runner.compile(models.transformer(), "in.tflite")
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(model), experimental_op_resolver_type=resolver)
    print_head(
        ["Input resized", "Operators visited", "Ours", "LiteRT resize and allocate", "Speed-up"]
    )
    for row in rows:
        command = [runner.build / "tests/bench_resize", model, row.title, *map(str, SHAPES)]
        ours, theirs = [], []
        for _ in range(LEAST_RUNS):
            seconds, visits = subprocess.check_output(command, text=True).split()
            ours.append(float(seconds))
            theirs.append(litert_seconds(interpreter, row.title))
        times = [f"{1e6 * statistics.median(runs):.0f} µs" for runs in (ours, theirs)]
        speed_up = statistics.median(theirs) / statistics.median(ours)
        print_row([f"`{row.title}`", visits, *times, f"{speed_up:.1f} x"])
