"""What counts as the same values, and that an edit keeps a model right where it ships."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from command_line import Tool

from . import flatbuffer, reference, runtimes
from .runtimes import Crashed, Refused

Arrays = Sequence[np.ndarray]

# Where a file runs unless --target says otherwise.
DEFAULT_RUNTIMES = {"tflite": ("xnnpack", "gpu"), "circle": ("onert",)}


@dataclass(frozen=True)
class Tolerance:
    # Of an output's largest magnitude, or of `floor` if that is more. Cancellation makes the error
    # follow the largest value around, not each element's own.
    share: float = 0
    floor: float = 1
    steps: int = 0  # of a quantised number
    absolute: float = 0  # on top of the share
    elementwise: bool = False  # the share is of each element's own magnitude


EXACT = Tolerance()
ROUNDING = Tolerance(1e-4)
# Another batch size or another kernel sums in another order.
REORDERED = Tolerance(2e-4, floor=1e-2, steps=1)
# Wider than what makes a model right on a runtime, so that one at the limit cannot tip over.
OTHER_RUNTIME = Tolerance(1e-3, steps=1)


def _are_close(got: np.ndarray, wanted: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    if wanted.dtype.kind in "fc" and tolerance.elementwise:
        return np.isclose(got, wanted, tolerance.share, tolerance.share, equal_nan=True)
    if wanted.dtype.kind in "fc":
        scale = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=tolerance.floor))
        allowed = tolerance.share * scale + tolerance.absolute
        return np.isclose(got, wanted, rtol=0, atol=allowed, equal_nan=True)
    if wanted.dtype.kind in "iu" and wanted.dtype.itemsize <= 2:
        return np.abs(got.astype(int) - wanted) <= tolerance.steps
    return got == wanted


def difference(got: Arrays, wanted: Arrays, tolerance: Tolerance | None) -> str | None:
    """The first one, in words. Without a tolerance, only shapes and types count."""
    if len(got) != len(wanted):
        return f"there are {len(got)} outputs, not {len(wanted)}"
    for position, (new, old) in enumerate(zip(got, wanted, strict=True)):
        if (new.dtype, new.shape) != (old.dtype, old.shape):
            return f"output {position} is {new.dtype}{new.shape}, not {old.dtype}{old.shape}"
        if tolerance and (wrong := ~np.asarray(_are_close(new, old, tolerance))).any():
            return f"output {position} has {new[wrong][:6]} in place of {old[wrong][:6]}"
    return None


def assert_same(got: Arrays, wanted: Arrays, tolerance: Tolerance | None = ROUNDING) -> None:
    found = difference(got, wanted, tolerance)
    assert not found, found


@dataclass
class Example:
    """A model file, inputs for it, and the outputs that are right."""

    file: bytes
    feed: Arrays
    wanted: Arrays
    subgraph: int = 0

    @staticmethod
    def of(file: bytes, feed: Arrays) -> "Example":
        """Right is what LiteRT's own kernels give."""
        return Example(file, feed, reference.run(file, feed))

    @property
    def format(self) -> str:
        return "tflite" if self.file[4:8] == b"TFL3" else "circle"

    def edited(self, file: bytes) -> "Example":
        return replace(self, file=file)

    def outputs_on(self, runtime: str) -> Arrays:
        if runtime in ("litert", "xnnpack"):
            return reference.run(self.file, self.feed, runtime, self.subgraph)
        outputs = runtimes.run(runtime, self.file, self.feed, subgraph=self.subgraph).outputs
        # onert's binding gives booleans as bytes.
        return [
            y.astype(bool) if like.dtype == bool else y
            for y, like in zip(outputs, self.wanted, strict=True)
        ]

    def fault_on(self, runtime: str, tolerance: Tolerance | None) -> str | Refused | None:
        try:
            return difference(self.outputs_on(runtime), self.wanted, tolerance)
        except Refused as refusal:
            return refusal

    def assert_right(self, runtime: str = "litert", tolerance: Tolerance | None = ROUNDING) -> None:
        fault = self.fault_on(runtime, tolerance)
        assert not fault, f"on {runtime}, at {[x.shape for x in self.feed]}: {fault}"


def assert_still_right(
    before: Example, after: Example, on: Sequence[str] = (), requested_of: Tool | None = None
) -> None:
    """On each default runtime, or those named, where `before` is right, `after` must be.

    With `requested_of`, the edit was asked for by name, and so may make an operator that onert
    merely lacks. Then onert must refuse it cleanly, and the tool's table must know that.
    """
    for runtime in on or DEFAULT_RUNTIMES[after.format]:
        if runtime == "gpu" and flatbuffer.has_dynamic_inputs(after.file):
            continue  # The accelerator takes no other shapes than the stored ones.
        fault = after.fault_on(runtime, OTHER_RUNTIME)
        if not fault or before.fault_on(runtime, REORDERED):
            continue
        if runtime == "onert" and requested_of and _is_known_lack(requested_of, after, fault):
            continue
        shapes = [x.shape for x in after.feed]
        raise AssertionError(f"it was right on {runtime}, but now, at {shapes}: {fault}")


def _is_known_lack(tool: Tool, model: Example, fault: str | Refused) -> bool:
    if not isinstance(fault, Refused) or isinstance(fault, Crashed):
        return False
    fitted = tool.attempt(model.file, "--target", "onert", format="circle")
    return fitted.refused or bool(fitted.lowerings)
