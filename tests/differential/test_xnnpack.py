"""Holds what the report says of XNNPACK against what LiteRT delegates, in both directions."""

from collections import Counter

import pytest

from . import runtimes, target_cases
from .target_rounds import CASES, FORMS, in_rounds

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
    if "form" in metafunc.fixturenames:
        metafunc.parametrize("form", in_rounds(metafunc, FORMS), ids=str)
    if "variant" in metafunc.fixturenames:
        metafunc.parametrize(("name", "variant"), in_rounds(metafunc, CASES))


def test_form(tool, form):
    assert_report_is_true(tool, form.build()[0])


def test_generated(tool, seed, name, variant):
    drawn = target_cases.draw(seed, name, variant) or pytest.skip("LiteRT has no such model")
    assert_report_is_true(tool, drawn[0].file)
