"""Takes each generator's models through inference, -O1 and -O2."""

from contextlib import suppress

import pytest

from . import coverage
from .generators import GENERATORS
from .runtimes import Refused
from .trial import Trial

CASES = [(name, number) for name, each in GENERATORS.items() for number in range(each.cases)]
# Kernels refuse some valid models, mostly empty ones. Such a case is drawn again.
ATTEMPTS = 12


def draw(name: str, seed: str) -> Trial:
    for attempt in range(1, ATTEMPTS):
        with suppress(Refused):
            return Trial(GENERATORS[name], f"{seed}/{attempt}")
    return Trial(GENERATORS[name], seed)


@pytest.mark.parametrize(("name", "number"), CASES)
def test_shapes_and_values(tool, seed, name, number):
    draw(name, seed).check(tool)


def test_every_operator_has_a_generator():
    cases = (GENERATORS[name].build(f"{name}-{number}") for name, number in CASES)
    assert coverage.gaps(set().union(*(case.operator_names() for case in cases))) == []
