"""Takes random static graphs through each edit, and runs them where they would ship."""

from collections.abc import Iterator

import pytest

from command_line import Compiled

from . import batching, runtimes
from .generators.static_graphs import STATIC_GRAPH
from .trial import file_of
from .values import DEFAULT_RUNTIMES, OTHER_RUNTIME, Example, assert_still_right

ATTEMPTS = 40


def edits(tool, seed: str, format: str, *flags: str) -> Iterator[tuple[Example, Compiled]]:
    """Graphs, and what the command makes of them. A test takes the first that suits it."""
    for attempt in range(ATTEMPTS):
        case = STATIC_GRAPH.build(f"{seed}/{attempt}")
        file = file_of(case)
        # Keeping tensors stops LiteRT from overwriting in place one that a view still needs.
        wanted = runtimes.run("litert", file, case.feed, keep=[0]).outputs
        before = Example(tool.compile(file, format=format).file, case.feed, wanted)
        yield before, tool.attempt(before.file, *flags, format=format)
    pytest.fail(f"{' '.join(flags)} did its work on none of {ATTEMPTS} graphs")


@pytest.mark.parametrize("number", range(60))
@pytest.mark.parametrize("level", ["-O1", "-O2"])
@pytest.mark.parametrize("format", DEFAULT_RUNTIMES)
def test_optimising(tool, seed, format, level, number):
    for before, optimized in edits(tool, seed, format, level):
        assert not optimized.refused, optimized.stderr
        if optimized.rewrites:
            after = before.edited(optimized.file)
            after.assert_right()
            assert_still_right(before, after, requested_of=tool if level == "-O1" else None)
            break


@pytest.mark.parametrize("number", range(40))
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(("target", "format"), [("gpu", "tflite"), ("onert", "circle")])
def test_a_named_target(tool, seed, target, format, level, number):
    flags = ["--target", target] + ([level] if level != "-O0" else [])
    before, fitted = next(pair for pair in edits(tool, seed, format, *flags) if not pair[1].refused)
    after = before.edited(fitted.file)
    after.assert_right()
    after.assert_right(target, OTHER_RUNTIME)


@pytest.mark.parametrize("number", range(30))
@pytest.mark.parametrize("format", DEFAULT_RUNTIMES)
def test_input_shapes(tool, seed, format, number):
    """It changes no constant, so right is what the original gives for the new inputs."""
    for attempt in range(ATTEMPTS):
        case = STATIC_GRAPH.build(f"{seed}/{attempt}")
        (x,) = case.feed
        shape = list(x.shape)
        shape[case.pick(0, case.axis(x.ndim))] += case.between(1, 2)
        before = Example.of(tool.compile(file_of(case), format=format).file, [x])
        edited = tool.attempt(before.file, "--input_shapes", str(shape), format=format)
        if edited.refused:
            continue
        assert edited.input_shapes == [shape]
        feed = [case.random(shape, "FLOAT32", -2, 2)]
        after = Example.of(file_of(case), feed).edited(edited.file)
        after.assert_right()
        assert_still_right(before, after)
        return
    pytest.fail(f"--input_shapes refused all {ATTEMPTS} graphs")


@pytest.mark.parametrize("number", range(30))
@pytest.mark.parametrize("start", ["one", "merged"])
def test_rebatching(tool, seed, start, number):
    draws = (batching.draw(STATIC_GRAPH, f"{seed}/{n}", start) for n in range(ATTEMPTS))
    accepted = (b for b in draws if b and not tool.attempt(b.file, *b.flags(named=False)).refused)
    next(accepted).check(tool, named=False)
