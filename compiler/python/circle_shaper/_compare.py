"""`compare` and its result. What needs LiteRT and NumPy is imported only when it is called."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ._arguments import Path
from ._errors import UsageError, needing_litert
from ._model import Model, Source

# An .npz file, arrays by name with one more axis in front, or the samples one by one.
Samples = Path | Mapping[str, Any] | Iterable[Any]

RUNTIME_NAMES = {
    "litert": "LiteRT",
    "xnnpack": "XNNPACK",
    "gpu": "the GPU accelerator",
    "micro": "TFLite Micro",
    "onert": "onert",
}


@dataclass(frozen=True)
class Difference:
    """How far a tensor of the second model is from that of the first.

    Attributes:
        name: The output's or tensor's name in the first model.
        entry: The signature's key, after the model's name in a bundle; empty without either.
        error: The largest absolute difference, between real numbers if the tensor is quantised.
            It is infinite if the shapes differ, or where only one side is NaN.
        tolerance: The largest error that counts as equal.
        magnitude: The largest finite absolute value in the first model.
        shapes: As they were in the run.
        operator: What makes the tensor in the first model, such as "CONV_2D #3". For a first
            difference that was found by bisection, the operator of the second model with which it
            appears.
        decibels: 10 log10 of the first model's sum of squares over that of the errors; for an
            output, over all runs. It is inf if they are equal, -inf if `error` is infinite, and
            None for strings and booleans.
        least_decibels: If it is not None, this decides in place of `tolerance`.
    """

    name: str
    entry: str
    error: float
    tolerance: float
    magnitude: float
    shapes: tuple[tuple[int, ...], tuple[int, ...]]
    operator: str | None
    decibels: float | None = None
    least_decibels: float | None = None

    @property
    def ok(self) -> bool:
        """Whether the error is within the tolerance, or there are as many decibels as asked."""
        if self.least_decibels is not None and self.decibels is not None:
            return self.decibels >= self.least_decibels
        return self.error <= self.tolerance

    def __str__(self) -> str:
        name = f"{self.name!r} of {self.entry!r}" if self.entry else repr(self.name)
        if self.shapes[0] != self.shapes[1]:
            return f"{name}: the shapes are {list(self.shapes[0])} and {list(self.shapes[1])}"
        error = f"largest error {self.error:.3g}"
        ratio = "" if self.decibels is None else f"{self.decibels:.1f} decibels, "
        if self.least_decibels is None:
            error += f", {'within' if self.ok else 'above'} {self.tolerance:.3g}"
        else:
            ratio += f"{'at least' if self.ok else 'under'} {self.least_decibels:g}, "
        return f"{name}: {ratio}{error}, in values up to {self.magnitude:.3g}"


@dataclass(frozen=True)
class Timing:
    """How long a run takes.

    Attributes:
        entry: As for a Difference.
        seconds: The fastest run of the first model, and of the second.
    """

    entry: str
    seconds: tuple[float, float]

    @property
    def speedup(self) -> float:
        """The first model's time over the second's."""
        return self.seconds[0] / self.seconds[1]

    def __str__(self) -> str:
        first, second = (
            f"{each * 1000:.3g} ms" if each < 0.9995 else f"{each:.2f} s" for each in self.seconds
        )
        where = f" of {self.entry!r}" if self.entry else ""
        return f"time per run{where}: {first} and {second}, a speedup of {self.speedup:.2f}"


@dataclass
class Comparison:
    """What `compare` found. It is true if the models agree, and prints as a short report.

    Attributes:
        outputs: Each output, in the run in which it was worst, with the decibels of all runs.
        first_difference: If an output differs, the earliest tensor of the first model that differs
            from the one of its name in the second.
        unchecked: Signatures and outputs that only one model has, or that were always NaN.
        notes: What was chosen or changed to run the models.
        runtime: Where a single model was compared with LiteRT's own kernels.
        times: One for each signature, if they were asked for.
    """

    outputs: list[Difference] = field(default_factory=list)
    first_difference: Difference | None = None
    unchecked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    runtime: str | None = None
    times: list[Timing] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether all outputs were compared, and are within their tolerance."""
        return bool(self.outputs) and all(each.ok for each in self.outputs) and not self.unchecked

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        lines = [*self.notes, *(f"output {each}" for each in self.outputs)]
        lines += [f"not compared: {each}" for each in self.unchecked]
        if first := self.first_difference:
            maker = f", from {first.operator}," if first.operator else ""
            lines.append(f"the first tensor that differs{maker} is {first}")
        lines += map(str, self.times)
        verdict = "the models agree" if self else "the models differ"
        if self.runtime:
            relation = "agrees with" if self else "differs from"
            verdict = f"{RUNTIME_NAMES[self.runtime]} {relation} LiteRT's own kernels"
        return "\n".join([*lines, verdict])


def compare(
    a: Model | Source,
    b: Model | Source | None = None,
    *,
    on: Literal["xnnpack", "gpu", "micro", "onert"] | None = None,
    seed: int = 0,
    runs: int = 2,
    rtol: float = 1e-4,
    atol: float = 1e-6,
    signature: str | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    inputs: Mapping[str, Any] | None = None,
    samples: Samples | None = None,
    decibels: float | None = None,
    time: bool = False,
) -> Comparison:
    """Runs two models with the same inputs. Needs circle-shaper[compare].

    Args:
        a: The reference: a Model, a path or bytes.
        b: The model to check. Without it, `a` runs on LiteRT's own kernels and `on` a runtime.
        on: Where the models run, instead of on LiteRT's own kernels.
        seed: The same seed gives the same inputs.
        runs: How many sets of random inputs to try.
        rtol: An output may be off by `atol` plus `rtol` times its largest value, and a quantised
            one by one step more. Other integers must be equal.
        atol: See `rtol`.
        signature: Run only this one, instead of all.
        shapes: For dynamic inputs, by name. Others get a small shape that both models accept.
        inputs: Arrays by name, in place of random ones. Floats for a quantised input are
            quantised.
        samples: Run on each of these, in place of random inputs: an .npz file or a dictionary
            with an array for each input, by name, with one more axis in front; or any iterable of
            dictionaries, or of arrays if there is one input. State lasts from sample to sample.
        decibels: A float or quantised output agrees if it has at least so many, over all runs.
            This replaces `rtol` and `atol`.
        time: Measure how long a run of each model takes. Without `on`, they then run on XNNPACK.

    Raises:
        Error: The runtime is not installed, or has no device.
        ModelError: It cannot run one of the models, or crashes.
        UsageError: The models take no common input shapes, or the samples do not fit them.
    """
    if runs < 1 or seed < 0 or not (rtol >= 0 and atol >= 0):
        raise UsageError("runs must be positive, and the seed and the tolerances not negative")
    if on is not None and on not in RUNTIME_NAMES.keys() - {"litert"}:
        raise UsageError(f"there is no runtime {on!r}; there are xnnpack, gpu, micro and onert")
    if decibels is not None and math.isnan(decibels):
        raise UsageError("the decibels must be a number")
    if samples is not None and (shapes or inputs):
        raise UsageError("samples give all inputs and their shapes, so give no others")
    notes = []
    if time and on is None:
        on = "xnnpack"
        notes.append("times are taken with XNNPACK, on one thread, so the comparison runs there")
    if b is None and on is None:
        raise UsageError("give a second model, or a runtime to compare with LiteRT's own kernels")
    with needing_litert("compare"):
        from ._comparer import Comparer
        from ._sample_sets import SampleSet
    given = None if samples is None else SampleSet.of(samples).repeatable()
    comparer = Comparer(seed, runs, rtol, atol, shapes or {}, inputs or {}, given, decibels, time)
    return comparer.run(a, b, on, signature, notes)
