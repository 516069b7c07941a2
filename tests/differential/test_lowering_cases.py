"""Runs each text case of --target before and after, on LiteRT and on the target itself."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pytest

from command_line import Compiled

from . import reference, runtimes, text_cases
from .runtimes import Refused
from .values import Example, Tolerance

ALL_CASES = {str(case): case for case in text_cases.load("targets/*.txt")}
CASES = [case for case in ALL_CASES.values() if not case.says("no values", "expect error")]
RUNS = 3
# A case may draw infinities and huge numbers beside small ones.
ELEMENTWISE = Tolerance(1e-5, elementwise=True)


def tolerance_on(runtime: str, case) -> Tolerance:
    """Delegates round in their own way, by up to a step where the model is quantised."""
    if case.says("within:"):
        share, steps = case.directive("within:").split()
        return Tolerance(float(share), steps=int(steps))
    if runtime not in ("gpu", "xnnpack"):
        return ELEMENTWISE
    scales = map(float, re.findall(r"scale=\[([\d.e-]+)", case.text))
    return Tolerance(1e-4, steps=1, absolute=max(scales, default=0))


def examples(case, original: Compiled) -> Iterator[Example]:
    """At sizes at which LiteRT runs the original."""
    floats = np.array(case.directive("floats from:").split(), np.float32)
    rng = np.random.default_rng(0)
    for feed in text_cases.feeds(original.report):
        feed = [rng.choice(floats, x.shape) if floats.size and x.dtype == "f4" else x for x in feed]
        try:
            if case.says("on XNNPACK"):
                yield Example(
                    original.file, feed, runtimes.run("xnnpack", original.file, feed).outputs
                )
            else:
                yield Example.of(original.file, feed)
        except Refused:
            if not original.report["symbols"]:
                raise


@pytest.mark.parametrize("case", CASES, ids=str)
def test_values_stay(tool, case):
    after = tool.compile(case.text, *case.flags, format=case.format)
    text = ALL_CASES[f"{case.file}_{case.directive('values of:') or case.title}"].text
    original = tool.compile(text, format="circle")
    if not reference.needs_circle(original.file):
        original = tool.compile(text)

    edited = [each.edited(after.file) for each in islice(examples(case, original), RUNS)]
    assert edited, "LiteRT does not run the original"
    runtime = runtimes.OF_TARGET.get(case.flags[case.flags.index("--target") + 1])
    for example in edited:
        example.assert_right("litert", tolerance_on("litert", case))
        # The accelerator takes no other shapes than the stored ones.
        if runtime and not (runtime == "gpu" and after.report["symbols"]):
            example.assert_right(runtime, tolerance_on(runtime, case))


def test_every_lowering_has_a_case(tool):
    table = tool.run("--list_targets").stdout.partition("## Lowerings")[2].partition("\n## ")[0]
    fired = (tool.compile(case.text, *case.flags, format=case.format).lowerings for case in CASES)
    assert set().union(*fired) == set(re.findall(r"^\| ([a-z]\w+) \|", table, re.MULTILINE))
