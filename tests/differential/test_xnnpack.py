"""Holds what the report says of XNNPACK against what LiteRT delegates, in both directions."""

import zlib
from collections import Counter

import pytest

from . import runtimes, target_cases
from .generators import GENERATORS
from .target_forms import FAMILIES

ROUNDS = 4
# Whether these unpack a constant for the delegate or by themselves follows from their readers.
UNPACKING = ("DEQUANTIZE", "DENSIFY")
# The runner sees only what the outputs need, so a rewrite removes the rest, but for these.
SWEEP = "--fold_squeeze"
WITHOUT_RESULTS = ("ASSIGN_VARIABLE", "CALL_ONCE", "HASHTABLE_IMPORT", "VAR_HANDLE")


def assert_report_is_true(tool, model) -> None:
    fitted = tool.attempt(model, "--target", "litert", SWEEP)
    if fitted.refused:
        pytest.skip("LiteRT cannot run it")
    left = fitted.report["target"]["on_reference_kernels"]
    said = Counter(each["operator"].split()[0] for each in left if each["subgraph"] == 0)
    seen = Counter(runtimes.undelegated(fitted.file))
    for name in WITHOUT_RESULTS + UNPACKING * (len(fitted.graph["operators"]) > 1):
        del said[name], seen[name]
    assert said == seen, left


def pytest_generate_tests(metafunc):
    rounds = {number % ROUNDS for number in metafunc.config.getoption("seeds")}

    def some(rows):
        return [row for row in rows if zlib.crc32(repr(row).encode()) % ROUNDS in rounds]

    if "form" in metafunc.fixturenames:
        forms = dict.fromkeys(form for family in FAMILIES.values() for form in family)
        metafunc.parametrize("form", some(forms), ids=str)
    if "variant" in metafunc.fixturenames:
        cases = [(name, variant) for name in GENERATORS for variant in target_cases.VARIANTS]
        metafunc.parametrize(("name", "variant"), some(cases))


def test_form(tool, form):
    assert_report_is_true(tool, form.build()[0])


def test_generated(tool, seed, name, variant):
    drawn = target_cases.draw(seed, name, variant) or pytest.skip("LiteRT has no such model")
    assert_report_is_true(tool, drawn[0].file)
