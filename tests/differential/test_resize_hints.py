"""Asks each of --models for awkward sizes, and runs every hint that a refusal gives."""

import re

import numpy as np

from . import runtimes

HINT = re.compile(r"hint: --resize '(.*)' (works|fits, and has questions)")


def awkward_shapes(shape: list[int]) -> list[list[int]]:
    """Channels are tried too, for which no other size works."""
    return [
        [*shape[:axis], size, *shape[axis + 1 :]]
        for axis in range(1, len(shape))
        for size in (shape[axis] + 1, 2 * shape[axis] + 3)
    ] + [[shape[0], *(size if size <= 4 else size * 2 // 3 for size in shape[1:])]]


def test_every_hint_works(tool, model_file):
    file = model_file.read_bytes()
    first, *others = tool.compile(file).input_shapes
    for shape in awkward_shapes(first):
        shapes = [shape, *(shape if other == first else other for other in others)]
        done = tool.attempt(file, "--resize", ",".join(map(str, shapes)))
        assert done.refused or done.input_shapes[0] == shape
        for option, verdict in HINT.findall(done.stderr):
            hinted = tool.attempt(file, "--resize", option)
            assert bool(hinted.open_questions) == (verdict != "works"), hinted.stderr
            if hinted.open_questions:
                hinted = tool.compile(file, "--resize", option, "--choose", "likely")
            assert not hinted.refused, hinted.stderr
            assert hinted.input_shapes[0] not in (first, shape)
            graph = hinted.graph
            ports = [graph["tensors"][index] for index in graph["inputs"]]
            feed = [np.zeros(each["shape"], each["type"].lower()) for each in ports]
            found = [list(y.shape) for y in runtimes.run("litert", hinted.file, feed).outputs]
            assert found == [graph["tensors"][index]["shape"] for index in graph["outputs"]]
