"""Resizes layers that hide their input's size, and compares them with NumPy at the new one."""

import numpy as np
import pytest

from .sized_layers import LAYERS
from .values import REORDERED, Example, assert_still_right

pytestmark = pytest.mark.parametrize(
    ("layer", "old", "new"),
    [
        pytest.param(layer, old, new, id=f"{layer.name}-{old[0]}x{old[1]}-{new[0]}x{new[1]}")
        for layer in LAYERS
        for old, new in layer.changes
    ],
)


def example(layer, file, size) -> Example:
    x = np.random.default_rng(1).normal(size=(1, *size, 2)).astype(np.float32)
    return Example(file, [x], [layer.compute(x).astype(np.float32)])


def resized(tool, layer, file, size) -> bytes:
    flags = ["--resize", "[1,{},{},2]".format(*size)]
    done = tool.attempt(file, *flags)
    if layer.asks and done.open_questions:
        done = tool.attempt(file, *flags, "--choose", "likely")
    assert not done.refused, done.stderr
    return done.file


def test_to_numbers(tool, layer, old, new):
    before = example(layer, tool.compile(layer.text(*old)).file, old)
    before.assert_right("litert", REORDERED)
    after = example(layer, resized(tool, layer, before.file, new), new)
    after.assert_right("litert", REORDERED)
    assert_still_right(before, after)


def test_to_names(tool, layer, old, new):
    before = example(layer, tool.compile(layer.text(*old)).file, old)
    file = resized(tool, layer, before.file, "hw")
    before.edited(file).assert_right("litert", REORDERED)
    after = example(layer, file, new)
    after.assert_right("litert", REORDERED)
    assert_still_right(before, after)
