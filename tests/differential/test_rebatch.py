"""A rebatched model must give for several samples what the original gives for each."""

from collections import Counter

import numpy as np
import pytest

from . import batching, text_cases
from .batching import SAMPLES, STARTS
from .generators import GENERATORS
from .values import DEFAULT_RUNTIMES, REORDERED, Example, assert_still_right

TEXTS = [case for case in text_cases.load("rebatch.txt") if not case.says("expect error")]
# A generator, how the batch enters its model, and whether the new batch is dynamic.
GENERATED = [
    (name, STARTS[turn % len(STARTS)], turn % 3 == 0)
    for index, name in enumerate(GENERATORS)
    for turn in (index, index + 1)
]
LOWEST_SHARE = 0.7


def check(tool, model: bytes, format: str, on: tuple[str, ...]) -> None:
    original = tool.compile(model, format=format)
    types = [original.graph["tensors"][index]["type"] for index in original.graph["inputs"]]
    shapes = [
        [size if isinstance(size, int) else 32 if axis else 1 for axis, size in enumerate(shape)]
        for shape in original.input_shapes
    ]
    rng = np.random.default_rng(0)
    samples = [
        [text_cases.random_tensor(*each, rng) for each in zip(types, shapes, strict=True)]
        for _ in range(SAMPLES)
    ]
    for sample in samples:  # All samples share a scalar input.
        sample[:] = [x if x.ndim else first for x, first in zip(sample, samples[0], strict=True)]
    together = [np.concatenate(x) if x[0].ndim else x[0] for x in zip(*samples, strict=True)]
    singles = [Example.of(original.file, sample) for sample in samples]
    wanted = batching.joined([single.wanted for single in singles])

    has_fixed_batch = b"is_variable" in model or b"TFLite_Detection_PostProcess" in model
    for batch in [SAMPLES * shapes[0][0]] + ([] if has_fixed_batch else ["batch"]):
        rebatched = tool.attempt(model, "--rebatch", str(batch), format=format)
        # Some lowerings need what onert cannot compute at a dynamic size.
        if batch == "batch" and format == "circle" and "no lowering helps" in rebatched.stderr:
            continue
        assert not rebatched.refused, rebatched.stderr
        assert rebatched.input_shapes[0][0] == batch
        after = Example(rebatched.file, together, wanted)
        after.assert_right("litert", REORDERED)
        for runtime in set(on) - {"xnnpack"}:
            assert_still_right(singles[0], after, [runtime], requested_of=tool)
        if "xnnpack" in on:  # It rounds quantised models in its own way, but each sample alike.
            after.wanted = batching.joined([single.outputs_on("xnnpack") for single in singles])
            after.assert_right("xnnpack", REORDERED)


@pytest.mark.parametrize("format", DEFAULT_RUNTIMES)
@pytest.mark.parametrize("case", TEXTS, ids=str)
def test_text_case(tool, case, format):
    check(tool, case.text.encode(), format, DEFAULT_RUNTIMES[format])


def test_model_file(tool, model_file):
    check(tool, model_file.read_bytes(), "tflite", ("xnnpack",))


@pytest.mark.parametrize(("name", "start", "named"), GENERATED)
def test_generated(tool, seed, name, start, named):
    if not (batch := batching.draw(GENERATORS[name], seed, start)):
        pytest.skip("the generator makes no model with such a batch")
    batch.check(tool, named)


def test_few_generated_models_are_refused(tool, seed):
    draws = (batching.draw(GENERATORS[name], f"{seed}/{name}", "one") for name in GENERATORS)
    refused = Counter(tool.attempt(b.file, *b.flags(named=False)).refused for b in draws if b)
    assert refused[False] >= LOWEST_SHARE * refused.total() > 0
