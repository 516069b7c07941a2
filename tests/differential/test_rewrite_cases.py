"""Runs each text case of a rewrite before and after, and compares the values."""

import re
from collections.abc import Iterator
from itertools import islice

import pytest

from command_line import Compiled

from . import reference, text_cases
from .runtimes import Refused
from .values import DEFAULT_RUNTIMES, Arrays, Example, assert_still_right

CASES = [
    case
    for case in text_cases.load("rewrites/*.txt")
    if not case.says("no values", "expect error", "expect unchanged")
]
RUNS = 3
# Any other rewrite turns this one on, so a case of it may name one that does not fire.
IMPLIED = "sep_transposeconv_actfunc"


def all_rewrites(tool) -> set[str]:
    return set(re.findall(r"^\| `--(\w+)`", tool.run("--list_rewrites").stdout, re.MULTILINE))


def channels_last(arrays: Arrays) -> Arrays:
    return [x.transpose(0, 2, 3, 1).copy() if x.ndim == 4 else x for x in arrays]


def examples(before: Compiled, after: Compiled) -> Iterator[tuple[Example, Example]]:
    """At sizes and values at which LiteRT runs the original."""
    moves_inputs = "nchw_to_nhwc_input_shape" in after.rewrites
    for feed in text_cases.feeds((before if moves_inputs else after).report):
        try:
            old = Example.of(before.file, feed)
        except Refused as refusal:
            print(f"the original does not run at {[x.shape for x in feed]}: {refusal}")
            continue
        new = old.edited(after.file)
        if moves_inputs:
            new.feed = channels_last(feed)
        if "nchw_to_nhwc_output_shape" in after.rewrites:
            new.wanted = channels_last(old.wanted)
        if "fuse_bcq" in after.rewrites:  # The header says how many outputs are the model's own.
            new.wanted = old.wanted[1:][: old.wanted[0][2]]
        yield old, new


def compare(tool, case, before: Compiled, after: Compiled, format: str) -> None:
    pairs = list(islice(examples(before, after), RUNS))
    assert pairs, "LiteRT does not run the original"
    is_requested = any(flag != "-O2" for flag in case.flags)
    for _, new in pairs:
        new.assert_right()
    # Where the sizes are fixed, more runs would take the same paths through the runtime.
    for old, new in pairs if after.report["symbols"] else pairs[:1]:
        on = DEFAULT_RUNTIMES[format] if "--target" not in case.flags else ("xnnpack",)
        assert_still_right(old, new, on, requested_of=tool if is_requested else None)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_values_stay(tool, case):
    after = tool.compile(case.text, *case.flags, format=case.format)
    named = {flag.removeprefix("--") for flag in case.flags} & all_rewrites(tool)
    assert after.rewrites
    assert named <= after.rewrites or after.rewrites == {IMPLIED}

    before = tool.compile(case.text, format=case.format)
    compare(tool, case, before, after, case.format)
    if case.format == "circle" and not reference.needs_circle(before.file):
        before, after = tool.compile(case.text), tool.compile(case.text, *case.flags)
        if after.file != before.file:
            compare(tool, case, before, after, "tflite")


def test_every_rewrite_has_a_case(tool):
    fired = (tool.compile(case.text, *case.flags, format=case.format).rewrites for case in CASES)
    assert set().union(*fired) == all_rewrites(tool)
