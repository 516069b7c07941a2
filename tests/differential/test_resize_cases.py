"""Runs each resized text case beside the same text written for the new sizes."""

import re
from itertools import islice

import pytest

from . import text_cases
from .values import Example, assert_still_right

CASES = [case for case in text_cases.load("*.txt") if case.says("same as:")]
RUNS = 6


def with_new_numbers(case) -> str:
    changes = dict(word.split("=") for word in case.directive("same as:").split())
    token = r'x"\w+"|(?<![\w.])\d+(\.\d+)?'
    return re.sub(token, lambda found: changes.get(found[0], found[0]), case.text)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_it_equals_the_model_of_the_new_size(tool, case):
    original, resized = tool.compile(case.text), tool.compile(case.text, *case.flags)
    assert resized.input_shapes != original.input_shapes

    twin = tool.compile(with_new_numbers(case))
    examples = [Example.of(twin.file, x) for x in islice(text_cases.feeds(twin.report), RUNS)]
    for example in examples:
        example.edited(resized.file).assert_right()
    before = Example.of(original.file, next(text_cases.feeds(original.report)))
    assert_still_right(before, examples[0].edited(resized.file))
