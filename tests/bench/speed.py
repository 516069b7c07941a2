"""How long a model takes on LiteRT, before and after -O2."""

import re
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from . import torch_exports
from .runner import LEAST_RUNS, LEAST_SECONDS, Runner, print_head, print_row

NO_SLOWER = 1 / 1.03
# A turn is long enough that the caches are warm for most of it.
TURN_SECONDS = 0.05
# The rewrites of -O1 for which circle2circle has no flag.
ONLY_OURS = {"--fold_shape_arithmetic", "--inline_known_if", "--narrow_paddings"}


@dataclass
class Row:
    title: str
    text: Callable[[], list[str]]
    least_speedup: float = NO_SLOWER


ROWS = [
    Row("decoder step, cache of 1,024", torch_exports.decoder_step, 3),
    Row("the same, attention as a composite", lambda: torch_exports.decoder_step(composite=True)),
    Row("attention step alone", torch_exports.attention_step, 50),
    Row("BERT of MiniLM's size", torch_exports.bert),
    Row("ShuffleNetV2", torch_exports.shufflenet),
    Row("MobileNetV3 in NCHW", torch_exports.mobilenet),
]


def loaded(model: Path) -> Interpreter:
    """After a first run, which packs the weights."""
    interpreter = Interpreter(model_path=str(model), num_threads=1)
    interpreter.allocate_tensors()
    rng = np.random.default_rng(0)
    for x in interpreter.get_input_details():
        is_float = x["dtype"] == np.float32
        data = rng.uniform(-1, 1, x["shape"]) if is_float else np.ones(x["shape"])
        interpreter.set_tensor(x["index"], data.astype(x["dtype"]))
    interpreter.invoke()
    return interpreter


def cpu_seconds(interpreter: Interpreter) -> float:
    start, runs = time.process_time(), 0
    while (elapsed := time.process_time() - start) < TURN_SECONDS:
        interpreter.invoke()
        runs += 1
    return elapsed / runs


def median_seconds(interpreters: list[Interpreter]) -> list[float]:
    turns: list[list[float]] = []
    end = time.process_time() + LEAST_SECONDS
    while len(turns) < LEAST_RUNS or time.process_time() < end:
        turns.append([cpu_seconds(interpreter) for interpreter in interpreters])
    return [statistics.median(column) for column in zip(*turns, strict=True)]


def rival_flags(runner: Runner) -> list[str]:
    """circle2circle has no levels, so it gets the flags of -O1, and its own change of layout."""
    table = subprocess.check_output([runner.tool, "--list_rewrites"], text=True)
    flags = set(re.findall(r"^\| `(--\w+)` \| 1", table, re.MULTILINE))
    return [*sorted(flags - ONLY_OURS), "--convert_nchw_to_nhwc"]


def by_rival(runner: Runner, rival: Path, model: Path) -> Interpreter | None:
    """circle2circle reads and writes only Circle, so our tool converts both ways."""
    source, result, converted = (runner.folder / x for x in ("a.circle", "b.circle", "b.tflite"))
    try:
        for command in (
            [runner.tool, model, source],
            [rival, *rival_flags(runner), source, result],
            [runner.tool, result, converted],
        ):
            subprocess.run(command, check=True, capture_output=True)
        return loaded(converted)
    except (subprocess.CalledProcessError, RuntimeError, ValueError):
        return None


def cells(runner: Runner, row: Row) -> list[str]:
    model, optimized = runner.compile(row.text(), "in.tflite"), runner.folder / "out.tflite"
    subprocess.run([runner.tool, "-O2", model, optimized], check=True, capture_output=True)
    interpreters = [loaded(model), loaded(optimized)]
    if runner.rival and (theirs := by_rival(runner, runner.rival, model)):
        interpreters.append(theirs)
    before, after, *rival = median_seconds(interpreters)
    result = [
        row.title,
        f"{1e3 * before:.2f} ms",
        f"{1e3 * after:.2f} ms",
        f"{before / after:.2f} x",
        f"{row.least_speedup:.2g} x" + ("" if before / after >= row.least_speedup else ": missed"),
    ]
    if runner.rival:
        result.append(f"{1e3 * rival[0]:.2f} ms" if rival else "fails")
    return result


def report(runner: Runner, rows: list[Row]) -> None:
    titles = ["Model", "Before", "After `-O2`", "Speed-up", "At least"]
    print_head([*titles, "circle2circle"] if runner.rival else titles)
    for row in rows:
        print_row(cells(runner, row))
