"""Changes one size in each generated case. What LiteRT then refuses, the tool must refuse too."""

import re
from random import Random

import numpy as np
import pytest

from . import runtimes
from .case import Case
from .generators import GENERATORS
from .runtimes import Refused
from .trial import file_of

ATTEMPTS = 4
# Refusals for a tensor's values, which the tool may not know, or for a kernel's own arithmetic.
NOT_FOR_SIZES = re.compile(r"out of bounds|Non-contiguous|overflowed|Division by 0")


def refusal(case: Case, file: bytes | None = None) -> Refused | None:
    try:
        runtimes.run("litert", file or file_of(case), case.feed)
    except Refused as refused:
        return refused
    return None


def perturb(case: Case, random: Random) -> str | None:
    """Changes a size of an input, a constant or a state, and says which."""
    results = {index for node in case.nodes for index in node.results}
    given = [t for t in case.tensors if t.shape and t.index not in results and not t.sparse]
    if not given:
        return None
    tensor = random.choice(given)
    before, shape = tensor.shape, list(tensor.shape)
    axis = random.randrange(len(shape))
    shape[axis] = random.choice([n for n in range(shape[axis] + 3) if n != shape[axis]][-4:])
    tensor.shape = tuple(shape)
    if tensor.data is not None:
        tensor.data = np.resize(tensor.data, shape)
    if tensor in case.inputs:
        slot = case.inputs.index(tensor)
        case.feed[slot] = np.resize(case.feed[slot], shape)
    return f"t{tensor.index} {list(before)} -> {shape}"


@pytest.mark.parametrize("name", GENERATORS)
def test_what_litert_refuses_the_tool_refuses(tool, seed, name):
    compared = 0
    for each in (f"{seed}/{attempt}" for attempt in range(ATTEMPTS)):
        case = GENERATORS[name].build(each)
        change = None if case.data_dependent else perturb(case, Random(each))
        reason = change and refusal(case)
        if not reason or NOT_FOR_SIZES.search(str(reason)) or refusal(GENERATORS[name].build(each)):
            continue
        compared += 1
        # The refusal may have been for a stored shape, which the tool corrects.
        written = tool.attempt(file_of(case), "--strict").file
        assert not (written and refusal(case, written)), (
            f"it accepts {change}, but LiteRT: {reason}"
        )
    if not compared:
        pytest.skip("LiteRT takes each changed size")
