"""The cases of tests/cases, and random inputs for a model."""

import random
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .judge import Report, evaluate

FOLDER = Path(__file__).parent.parent / "cases"
SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 16)
ATTEMPTS = 200


@dataclass
class TextCase:
    file: str
    title: str
    text: str

    def __str__(self) -> str:
        return f"{self.file}_{self.title}"

    def says(self, *directives: str) -> bool:
        return any(f"# {each}" in self.text for each in directives)

    def directive(self, name: str) -> str:
        line = re.search(rf"^# {name} (.*)", self.text, re.MULTILINE)
        return line[1] if line else ""

    @property
    def flags(self) -> list[str]:
        return [word for word in shlex.split(self.directive("run")) if not word.startswith("out.")]

    @property
    def format(self) -> str:
        return "tflite" if "out.tflite" in self.directive("run") else "circle"


def load(pattern: str) -> list[TextCase]:
    cases = [
        TextCase(path.stem, *case.split("\n", 1))
        for path in sorted(FOLDER.glob(pattern))
        for case in re.split(r"^# case ", path.read_text(), flags=re.MULTILINE)[1:]
    ]
    assert cases, f"no case is in {pattern}"
    return cases


def random_tensor(type_name: str, shape: list[int], rng: np.random.Generator) -> np.ndarray:
    dtype = np.dtype(type_name.lower())
    if dtype.kind == "f":
        return np.asarray(rng.uniform(-4, 4, shape), dtype)
    # Wide integers are indices or sizes, and narrow ones are quantised.
    return np.asarray(
        rng.integers(0, 2 if dtype.itemsize > 2 or dtype.kind == "b" else 100, shape), dtype
    )


def feeds(report: Report) -> Iterator[list[np.ndarray]]:
    """Random inputs of sizes that the model accepts."""
    draw, rng = random.Random(0), np.random.default_rng(0)
    graph = report["subgraphs"][0]
    inputs = [graph["tensors"][index] for index in graph["inputs"]]
    for _ in range(ATTEMPTS):
        sizes = {name: draw.choice(SIZES) for name in report["symbols"]}
        if any(evaluate(need["condition"], sizes) == 0 for need in report["requirements"]):
            continue
        shapes = [[evaluate(dim, sizes) or 0 for dim in tensor["shape"] or []] for tensor in inputs]
        yield [random_tensor(t["type"], s, rng) for t, s in zip(inputs, shapes, strict=True)]
