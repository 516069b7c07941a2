"""Changes one size in each generated case. What LiteRT then refuses, the tool must refuse too."""

import argparse
import re
import sys
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path
from random import Random

import numpy as np

from . import interpreter
from .case import Case
from .flatbuffer import encode
from .generators import GENERATORS
from .generators.registry import Generator
from .interpreter import Refused
from .judge import Mismatch
from .tool import Tool
from .trial import PLACEHOLDER

# Refusals for the values in a tensor, which the tool may not know. A kernel that crashes, or
# whose own arithmetic overflows, has not checked anything.
NOT_FOR_SIZES = re.compile(r"out of bounds|interpreter died|overflowed|Division by 0")


def file_of(case: Case) -> bytes:
    return encode(case, lambda _, tensor: PLACEHOLDER if tensor.computed else tensor.shape)


def refusal(case: Case, file: bytes | None = None) -> str | None:
    try:
        interpreter.run(file or file_of(case), case.feed)
    except Refused as refused:
        return str(refused)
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


def check(generator: Generator, seed: str, tool: Tool) -> bool:
    """Whether there was a refusal to compare. Raises `Mismatch` if the tool does not share it."""
    case = generator.build(seed)
    change = None if case.data_dependent else perturb(case, Random(seed))
    reason = change and refusal(case)
    if not reason or NOT_FOR_SIZES.search(reason):
        return False
    if tool.refuses(file_of(case), "--strict"):
        return True
    if refusal(generator.build(seed)):  # not for the change
        return False
    if not refusal(case, tool.compile(file_of(case))[0]):  # for a stored shape, now corrected
        return False
    raise Mismatch(f"the tool accepts {change}, but LiteRT says: {reason}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m differential.refusals", description=__doc__)
    add = parser.add_argument
    add("--tool", type=Path, required=True, help="the circle-shaper executable")
    add("--cases", type=int, default=4, metavar="N", help="for each generator")
    add("--seed", type=int, default=0, metavar="N")
    add("--only", default="*", metavar="GLOB", help="generators, such as 'CONV*'")
    arguments = parser.parse_args()

    shared = missed = 0
    with tempfile.TemporaryDirectory(prefix="refusals-") as folder:
        tool = Tool(arguments.tool.resolve(), Path(folder))
        for name, generator in GENERATORS.items():
            for index in range(arguments.cases if fnmatchcase(name, arguments.only) else 0):
                try:
                    shared += check(generator, f"{arguments.seed}/{name}#{index}", tool)
                except Mismatch as mismatch:
                    missed += 1
                    print(f"FAIL {name}#{index}: {mismatch}", flush=True)
    print(f"refusals: {shared} shared, {missed} missed")
    return 1 if missed or not shared else 0


if __name__ == "__main__":
    sys.exit(main())
