"""Compares each signature of each of --models by value, before and after -O2."""

import numpy as np
import pytest

from . import flatbuffer
from .runtimes import Crashed, Refused
from .values import Example, Tolerance

DYNAMIC_SIZE = 32
TOLERANCE = Tolerance(1e-3, floor=0, steps=1)


def random_input(dtype: np.dtype, shape: list[int], rng: np.random.Generator) -> np.ndarray:
    if dtype.kind in "fc":
        return np.asarray(rng.uniform(-1, 1, shape), dtype)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape), dtype)
    # Wide integers are indices, positions or masks.
    return np.asarray(rng.integers(0, 2, shape), dtype)


def example(file: bytes, subgraph: int, runtime: str) -> Example | None:
    """Nothing if the runtime says that it cannot run the model."""
    rng = np.random.default_rng(0)
    # A dynamic size that is stored as 1 hides faults, but a model need not run at another.
    for stretched in (DYNAMIC_SIZE, 1):
        feed = [
            random_input(
                dtype,
                [stretched if axis and n == ~1 else max(n, ~n) for axis, n in enumerate(shape)],
                rng,
            )
            for dtype, shape in flatbuffer.inputs(file, subgraph)
        ]
        found = Example(file, feed, [], subgraph)
        try:
            found.wanted = found.outputs_on(runtime)
            return found
        except Crashed:
            raise
        except Refused as refusal:
            print(f"{runtime} does not run subgraph {subgraph}: {refusal}")
    return None


@pytest.mark.parametrize("runtime", ["litert", "xnnpack"])
@pytest.mark.parametrize("flags", ["-O2", "-O2 --target litert"])
def test_values_stay(tool, model_file, flags, runtime):
    original = model_file.read_bytes()
    optimized = tool.attempt(original, *flags.split())
    if not optimized.refused and not optimized.rewrites:
        pytest.skip("-O2 finds nothing to do")
    entries = flatbuffer.entries(original)
    examples = {key: example(original, subgraph, runtime) for key, subgraph in entries.items()}
    if not any(examples.values()):
        pytest.skip(f"{runtime} refuses the original")

    assert not optimized.refused, optimized.stderr
    new_entries = flatbuffer.entries(optimized.file)
    assert new_entries.keys() == entries.keys()
    for key, before in examples.items():
        if before:
            after = Example(optimized.file, before.feed, before.wanted, new_entries[key])
            after.assert_right(runtime, TOLERANCE)
