"""Holds each target's table against its runtime, in both directions.

What --target writes must run and give LiteRT's values, and a delegate must leave to the CPU what
the report says. What it lowers, leaves or refuses must go wrong or be left there as it stands,
unless STRICTER says why the table objects to more. A round takes every fourth model, so four rounds
in a row take all.
"""

import re

import numpy as np
import pytest

from command_line import Compiled, Tool

from . import runtimes, target_cases
from .runtimes import Refused
from .target_forms import Form
from .target_models import MODELS
from .target_rounds import CASES, FORMS, in_rounds
from .values import Example, Tolerance, difference

RUNTIMES = runtimes.OF_TARGET | {"ethos-u": "vela"}
GPU_TYPES = {"float32", "float16", "int8", "uint8", "int32", "int64", "bool"}
ATTEMPTS = 3

# Parts of reasons, and names of lowerings, for objecting to a model that may run; and why.
STRICTER = {
    "takes rank": "higher ranks work where no operand is broadcast, or axes can be merged",
    "at this rank": "likewise",
    "above rank 4": "likewise",
    "static shapes": "the stored sizes may happen to be the real ones",
    "constant sizes": "likewise",
    "one range for each axis": "an ignored mask or offset may happen to change nothing",
    "ignores ": "the option may happen to change nothing",
    "INT32 sizes": "half of an INT64 may happen to be its value",
    "as INT32": "likewise",
    "no signature but": "only the first subgraph is run here",
    "shapes of the first branch": "the outputs may not depend on those shapes",
    "unused tensor": "it loads one that is a constant",
    "data-dependent shape": "a few kernels keep to the shape that the file stores",
    "nothing calls": "it loads one that has static shapes and needs no scratch memory",
    "gives NaN": "that takes a 0, a negative number or an infinity among the inputs",
    "no multiple of 4": "the spare channels may happen not to win",
    "another border": "the border may happen not to win",
    "single tensor": "it is lost only where it comes from outside the partition",
    "scale of INT16": "a sum in one scale is right until it overflows",
    "overwrites an output": "that depends on the order in which memory is reused",
    "mixes up operands": "likewise",
    "saturates a CAST": "that takes a number which the bytes cannot hold",
    "casts the real numbers": "a cast to BOOL may come to the same",
    "reinterprets only": "the elements may happen to be 0",
    "one slope": "it reads past the slope, and the memory there may happen to do no harm",
    "has versions up to": "a release may run a feature before it has a version for it",
    "needs FLOAT32 weights": "onert runs some such convolutions, and crashes on others",
    "one scale only": "the rows that are read may happen to have that scale",
    "2.14 needs one scale": "its XNNPACK leaves some of these to a kernel that ignores the scales",
    "error at a batch above 1": "Vela does resize images of one pixel",
    "unless XNNPACK runs": "the target's runtime here has XNNPACK",
    "rows of a matrix": "it reads some quantised tables of a higher rank rightly",
    "unless each row has a scale": "it reads some tables with one scale rightly",
    "rightly only to UINT8": "only negative results go wrong",
    "with CMSIS-NN": "the target's runtime here has the reference kernels",
    "not between 0 and 1": "some kernels of the newest release take a larger factor",
}

# Parts of forms of which the accelerator's table is known to be untrue, and how.
UNTRUE_ON_GPU = {
    r"i4/blocks: .*EMBEDDING_LOOKUP|i4 .* = GATHER": "it does take a GATHER of INT4",
}

# Kernels round quantised numbers in their own ways.
STEPS = {"int8": 2, "uint8": 2, "int16": 40}
# LiteRT's own kernels round the input of a layer with INT8 weights, and others do not.
SHARES = {"hybrid": 0.04, "channels": 0.04, "inner16": 0.02}


def tolerance_for(example: Example, share: float = 1e-3) -> Tolerance:
    return Tolerance(share, steps=max(STEPS.get(y.dtype.name, 0) for y in example.wanted))


def outcome(example: Example, runtime: str, tolerance: Tolerance | None) -> tuple[object, int]:
    """What goes wrong, if anything, and how many operators a delegate leaves to the CPU."""
    if runtime not in ("gpu", "vela"):
        return example.fault_on(runtime, tolerance), 0
    try:
        if runtime == "vela":  # It computes nothing, so LiteRT vouches for the values.
            left = runtimes.compile_with_vela(example.file).cpu_operators
            return example.fault_on("litert", tolerance), left
        run = runtimes.run(runtime, example.file, example.feed)
        return difference(run.outputs, example.wanted, tolerance), run.cpu_operators
    except Refused as refusal:
        return refusal, 0


def format_for(target: str) -> str:
    return "circle" if target == "onert" else "tflite"


def objections(fitted: Compiled) -> list[str]:
    lowered = [line for line in fitted.stderr.splitlines() if " lowered " in line]
    return lowered + [each["reason"] for each in fitted.report["target"]["obstacles"]]


def check(tool: Tool, example: Example, target: str, tolerance: Tolerance | None) -> None:
    runtime = RUNTIMES[target]
    types = {each.dtype.name for each in [*example.feed, *example.wanted]}
    if runtime == "gpu" and not types <= GPU_TYPES:
        pytest.skip("the accelerator's binding cannot pass these tensors")
    fitted = tool.attempt(example.file, "--target", target, "--verbose", format=format_for(target))
    if not fitted.refused:
        fault, left = outcome(example.edited(fitted.file), runtime, tolerance)
        assert not fault, f"on {runtime}: {fault}"
        assert bool(left) == bool(fitted.report["target"]["obstacles"]), f"{left} on the CPU"
        if not fitted.lowerings:
            return
    unexplained = [each for each in objections(fitted) if not any(map(each.count, STRICTER))]
    if len(unexplained) == len(objections(fitted)):
        plain = tool.attempt(example.file, format=format_for(target))
        if plain.refused:  # Circle lacks some types, such as INT2.
            assert "Circle has no type" in plain.stderr
            return
        as_it_stands = example.edited(plain.file) if target == "onert" else example
        assert any(outcome(as_it_stands, runtime, tolerance)), f"it runs, though {unexplained}"


def takes(target: str, encoding: str) -> bool:
    if target == "ethos-u":
        return encoding.lower() in ("i8", "u8", "i16", "mixed", "int8", "uint8", "int16")
    return target != "gpu" or encoding.lower() not in ("i16", "int16")  # Its binding lacks INT16.


def pytest_generate_tests(metafunc):
    if "form" in metafunc.fixturenames:
        rows = [(form, each) for form in FORMS for each in RUNTIMES if takes(each, form.data)]
        metafunc.parametrize(("form", "target"), in_rounds(metafunc, rows), ids=str)
    if "variant" in metafunc.fixturenames:
        rows = [(*case, each) for case in CASES for each in RUNTIMES if takes(each, case[1])]
        metafunc.parametrize(("name", "variant", "target"), in_rounds(metafunc, rows))


def test_form(request, tool, form: Form, target):
    for pattern, reason in UNTRUE_ON_GPU.items():
        if target == "gpu" and re.search(pattern, str(form)):
            request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    text, feed = form.build()
    file = tool.compile(text).file
    try:
        example = Example.of(file, feed)
    except Refused:
        # LiteRT's tables must know what its own kernels refuse. Text cases check the values.
        fitted = tool.attempt(file, "--target", "litert")
        assert fitted.refused or runtimes.run("litert", fitted.file, feed).outputs
        return
    encoding = "hybrid" if form.encoding.startswith("f32/") else form.encoding
    share = SHARES.get(encoding, 2e-3 if "f16" in form.line else 1e-3)
    check(tool, example, target, tolerance_for(example, share))


def test_generated(tool, seed, name, variant, target):
    draws = (target_cases.draw(f"{seed}/{n}", name, variant) for n in range(ATTEMPTS))
    example, case = next(filter(None, draws), None) or pytest.skip("LiteRT has no such model")
    example = example.edited(tool.compile(example.file).file)  # with its true shapes
    types = {tensor.type for tensor in case.tensors}
    share = SHARES["hybrid"] if {"FLOAT32", "INT8"} <= types else 1e-3
    check(tool, example, target, None if case.unstable_values else tolerance_for(example, share))


@pytest.mark.parametrize("target", [each for each in RUNTIMES if takes(each, "f32")])
@pytest.mark.parametrize("name", MODELS)
def test_model(tool, name, target):
    compiled = tool.compile(MODELS[name])
    inputs = [compiled.graph["tensors"][index] for index in compiled.graph["inputs"]]
    random = np.random.default_rng(0)
    feed = [random.uniform(-3, 3, each["shape"]).astype(each["type"].lower()) for each in inputs]
    example = Example.of(compiled.file, feed)
    check(tool, example, target, tolerance_for(example, 0.04 if "hybrid" in name else 1e-3))
