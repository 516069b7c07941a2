"""Holds the figure `host64` against TFLite Micro, in both directions, and --arena_budget too."""

import re

import pytest

from . import runtimes
from .arena_models import LINES, MODELS, repeated
from .runtimes import Refused
from .test_memory import CONTROL_FLOW, Graph, random_feed
from .values import EXACT, assert_same

# The figure may be so much above the least arena that works.
SHARE, BYTES = 0.1, 1024


def check(compiled) -> int:
    file, figure = compiled.file, compiled.report["target"]["arena_bytes"]["host64"]
    feed = random_feed(file, 0)
    wanted = runtimes.run("micro", file, feed).outputs
    assert_same(runtimes.run("micro", file, feed, arena=figure).outputs, wanted, EXACT)
    with pytest.raises(Refused):
        runtimes.run("micro", file, feed, arena=max(int((figure - BYTES) / (1 + SHARE)), 1))
    return figure


def check_with_and_without_a_plan(tool, model):
    check(tool.compile(model, "--target", "micro"))
    check(tool.compile(model, "--target", "micro", "--plan_memory"))


@pytest.mark.parametrize(
    ("line", "encoding"), [(line, each) for line in LINES for each in LINES[line].split()]
)
def test_an_operator(tool, line, encoding):
    check(tool.compile(repeated(line, encoding), "--target", "micro"))


@pytest.mark.parametrize("name", [*MODELS, "control_flow"])
def test_a_model(tool, name):
    check_with_and_without_a_plan(tool, MODELS.get(name, CONTROL_FLOW))


@pytest.mark.parametrize("number", range(5))
@pytest.mark.parametrize("type", ["f32", "i8"])
def test_the_least_budget_is_met_and_no_smaller_one(tool, seed, type, number):
    text = Graph(seed, type == "i8").text()

    def within(budget: int):
        return tool.attempt(text, "--arena_budget", str(budget), "--arena_for", "host64")

    least = int(re.search(r"the least that can be is (\d+)", within(1).stderr)[1])
    assert check(within(least)) <= least
    assert f"the least that can be is {least}" in within(least - 1).stderr


def test_model_file(tool, model_file):
    check_with_and_without_a_plan(tool, model_file.read_bytes())
