"""What --quantize writes must run on its target, and stay near the original's values.

The forms of target_forms.py have each operator on its own. A round takes a part of them.
"""

import zlib

import numpy as np
import pytest

import circle_shaper
from command_line import Compiled

from . import runtimes
from .quantize_models import MODELS
from .runtimes import Refused
from .target_forms import FAMILIES
from .values import Example

ROUNDS = 16
LEAST_DECIBELS = {"float16": 55, "int8": 25, "int4": 12, "static-int8": 18, "static-int16": 30}
# Without a target, a model must go on running on all of these.
DEFAULT = ("litert", "xnnpack", "gpu")
JOBS = [
    ("int8", None),
    ("int8", "gpu"),
    ("int8", "litert:2.14"),
    ("int8", "onert"),
    ("int4", None),
    ("int4", "gpu"),
    ("int4", "litert:2.14"),
    ("float16", None),
    ("float16", "gpu"),
    ("static-int8", None),
    ("static-int8", "gpu"),
    ("static-int8", "litert:2.14"),
    ("static-int8", "micro"),
    ("static-int8", "ethos-u"),
    ("static-int8", "onert"),
    ("static-int16", None),
    ("static-int16", "micro"),
    ("static-int16", "ethos-u"),
]
# After another operator, these turn the least rounding into any error.
ILL_CONDITIONED = ("; DIV(", "; ROUND(", "; FLOOR")
WEIGHTED = ("CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL", "LOOKUP", "GATHER(k")


def pytest_generate_tests(metafunc):
    if "form" not in metafunc.fixturenames:
        return
    rounds = {number % ROUNDS for number in metafunc.config.getoption("seeds")}
    forms = dict.fromkeys(form for family in FAMILIES.values() for form in family)
    rows = [
        (form, mode, target)
        for form in forms
        for mode, target in JOBS
        if form.encoding == "f32" or (form.encoding == "half" and target is None)
        if not any(map(form.line.count, ILL_CONDITIONED))
        if mode.startswith("static") or (mode != "int4" and any(map(form.line.count, WEIGHTED)))
    ]
    some = [row for row in rows if zlib.crc32(repr(row).encode()) % ROUNDS in rounds]
    metafunc.parametrize(("form", "mode", "target"), some, ids=str)


def with_ranges(example: Example) -> bytes:
    """As `calibrate` with one sample, in the runtime's process that is there already."""
    model = circle_shaper.load(example.file)
    indices = [index for graph, index, _ in model._calibration_points() if graph == 0]
    kept = runtimes.run("litert", example.file, example.feed, keep=indices).kept
    finite = {index: values[np.isfinite(values)] for index, values in kept.items()}
    ranges = {at: (x.min(), x.max()) for at, x in finite.items() if x.size}
    model._record((0, at, *ends, [], [], *ends) for at, ends in ranges.items())
    return model.to_bytes("tflite")


def decibels(got: np.ndarray, wanted: np.ndarray) -> float:
    """An output near zero is measured against numbers of the inputs' size."""
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    finite = np.isfinite(wanted) & (np.abs(wanted) < 1e8)
    assert np.array_equal(got[~finite], wanted[~finite], equal_nan=True)
    if wanted.dtype.kind != "f":
        return np.inf if np.mean(got != wanted) < 0.2 or wanted.size < 10 else -np.inf
    signal = max(np.square(wanted[finite], dtype=float).sum(), 0.1 * finite.sum(), 1e-30)
    return 10 * np.log10(signal / max(np.square(got[finite] - wanted[finite]).sum(), 1e-30))


def runs(example: Example, runtime: str) -> bool:
    return not isinstance(example.fault_on(runtime, None), Refused)


def worst_decibels(example: Example, runtime: str) -> float:
    if runtime == "vela":  # It computes nothing, so another runtime vouches for the values.
        runtimes.compile_with_vela(example.file)
        runtime = next((each for each in ("litert", "micro") if runs(example, each)), None)
        if runtime is None:
            pytest.skip("Vela takes it, but only the NPU has such a kernel")
    return min(map(decibels, example.outputs_on(runtime), example.wanted))


def runs_right(example: Example, runtime: str) -> bool:
    try:
        return worst_decibels(example, runtime) > 60
    except (Refused, AssertionError):
        return False


def check(tool, example: Example, mode: str, target: str | None) -> Compiled:
    flags = ("--target", target) if target else ()
    format = "circle" if target == "onert" else "tflite"
    source = with_ranges(example) if mode.startswith("static") else example.file
    before = tool.attempt(source, *flags, format=format)
    if before.refused:
        pytest.skip("the target does not run the original")
    after = tool.compile(source, "--quantize", mode, *flags, format=format)
    for runtime in [runtimes.OF_TARGET.get(target, "vela")] if target else DEFAULT:
        if after.file != before.file and runs_right(example.edited(before.file), runtime):
            found = worst_decibels(example.edited(after.file), runtime)
            assert found >= LEAST_DECIBELS[mode], f"on {runtime}"
    return after


def test_form(tool, form, mode, target):
    text, feed = form.build()
    try:
        example = Example.of(tool.compile(text).file, feed)
    except Refused:
        pytest.skip("LiteRT does not run the original")
    check(tool, example, mode, target)


@pytest.mark.parametrize(("mode", "target"), JOBS)
@pytest.mark.parametrize("name", MODELS)
def test_model(tool, name, mode, target):
    original = tool.compile(MODELS[name])
    random = np.random.default_rng(0)
    inputs = [original.graph["tensors"][index] for index in original.graph["inputs"]]
    feed = [
        random.uniform(-1, 1, each["shape"]).astype(np.float32)
        if each["type"] == "FLOAT32"
        else random.integers(0, 30, each["shape"], np.int32)
        for each in inputs
    ]
    after = check(tool, Example.of(original.file, feed), mode, target)
    types = {layer["type"] for layer in after.report["quantization"]}
    # onert has integer kernels for only a few layers, and the accelerator takes no FLOAT16 table.
    is_lacking = target == "onert" or (name, mode, target) == ("tied_table", "float16", "gpu")
    assert types != {"FLOAT32"} or is_lacking, after.report["quantization"]
    if mode == "int4" and target is None and "CONV" not in MODELS[name]:
        assert "INT4" in types
