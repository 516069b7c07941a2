"""Takes one generated case through every check."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from command_line import Tool

from . import judge, runtimes
from .case import Case
from .flatbuffer import encode, signatures
from .generators.registry import Generator
from .model import Graph, Shape, Tensor
from .runtimes import Refused, Run
from .values import EXACT, ROUNDING, Example, Tolerance, assert_still_right

VARIANTS_WANTED = 2
VARIANTS_TRIED = 12

# Stored for results in the reference run. SLICE would keep a static shape, and SELECT one that has
# a single element.
PLACEHOLDER = (~2,)

Axes = set[tuple[int, int]]  # (tensor, axis)


def file_of(case: Case) -> bytes:
    return encode(case, lambda _, tensor: PLACEHOLDER if tensor.computed else tensor.shape)


@dataclass
class Sample:
    case: Case
    run: Run

    def input_shapes(self) -> str:
        return ",".join(str(list(data.shape)).replace(" ", "") for data in self.case.feed)

    def example(self, file: bytes) -> Example:
        return Example(file, self.case.feed, self.run.outputs)


class Trial:
    """Construction runs the case on LiteRT, and raises `Refused` if it will not."""

    def __init__(self, generator: Generator, seed: str) -> None:
        self._random = Random(f"{seed}/trial")
        self.case = generator.build(seed)
        file, tensors = file_of(self.case), range(len(self.case.tensors))

        def sample(case: Case) -> Sample:
            return Sample(case, runtimes.run("litert", file, case.feed, describe=tensors))

        self.samples = [sample(self.case)]
        structure, seen = self.case.structure(), {_fingerprint(self.case)}
        for number in range(1, VARIANTS_TRIED + 1):
            variant = generator.build(seed, number)
            if variant.structure() == structure and _fingerprint(variant) not in seen:
                seen.add(_fingerprint(variant))
                with suppress(Refused):
                    self.samples.append(sample(variant))
            if len(self.samples) > VARIANTS_WANTED:
                break

    def check(self, tool: Tool) -> None:
        case, dynamic = self.case, self._dynamic_axes()
        first, last = self.samples[:1], self.samples[-1:]

        plain = self._check_inference(tool, self._file(set()), first, case.data_dependent)
        self._check_rewrites(tool, plain, first)
        if dynamic:
            file = self._file(dynamic)
            lost_rank = "a dynamic size decides a rank" if dynamic & case.rank_deciders else None
            reason = case.data_dependent or case.no_formula or lost_rank
            plain = self._check_inference(tool, file, self.samples, reason, static=False)
            self._check_rewrites(tool, plain, self.samples)
            flags = "--input_shapes", last[0].input_shapes()
            # Not every empty tensor can be kept from the accelerator, so such sizes may be refused.
            if "crashes on an empty tensor" not in tool.attempt(file, *flags).stderr:
                self._check_inference(tool, file, last, case.data_dependent, *flags)

    def _check_inference(
        self,
        tool: Tool,
        file: bytes,
        samples: Sequence[Sample],
        why_vague: str | None,
        *flags: str,
        static: bool = True,
    ) -> bytes:
        exported = tool.compile(file, *flags)
        lowered = bool(exported.lowerings)
        assert flags or not lowered
        for sample in samples:
            vague = judge.check_report(exported.report, self.case, sample.run, static, lowered)
            assert why_vague or not vague
        judge.check_signatures(exported.report, signatures(exported.file))
        self._check_values(exported.file, samples, ROUNDING if lowered else EXACT)
        return exported.file

    def _check_rewrites(self, tool: Tool, plain: bytes, samples: Sequence[Sample]) -> None:
        # Circle lacks some of TFLite's operators and types.
        files = {"tflite": plain, "circle": tool.attempt(plain, format="circle").file}
        for format, before in files.items():
            checked = {before}
            for level in ("-O2", "-O1") if before else ():
                after = tool.compile(before, level, format=format).file
                if after in checked:
                    continue
                checked.add(after)
                if format == "tflite":
                    self._check_values(after, samples, ROUNDING)
                for sample in () if self.case.unstable_values else samples:
                    pair = sample.example(before), sample.example(after)
                    assert_still_right(*pair, requested_of=tool if level == "-O1" else None)

    def _check_values(self, file: bytes, samples: Sequence[Sample], tolerance: Tolerance) -> None:
        for sample in samples:
            sample.example(file).assert_right(
                "litert", None if self.case.unstable_values else tolerance
            )

    def _dynamic_axes(self) -> Axes:
        """The input dimensions that differ between samples, and some of the others."""
        rate = self._random.choice([0.2, 0.5, 1])
        return {
            (tensor.index, axis)
            for tensor in self.case.inputs
            for axis, size in enumerate(tensor.shape)
            if any(sample.run.shapes[tensor.index][axis] != size for sample in self.samples)
            or self._random.random()
            < (0.1 if (tensor.index, axis) in self.case.rank_deciders else rate)
        }

    def _file(self, dynamic: Axes) -> bytes:
        """The model, with what it stores for computed shapes erased, stale or just wrong."""
        random, observed = self._random, self.samples[0].run.shapes
        style = random.choice(["erased", "erased", "observed", "stale", "arbitrary"])

        def annotate(graph: Graph, tensor: Tensor) -> Shape | None:
            if tensor in self.case.inputs:
                sizes = enumerate(tensor.shape)
                return tuple(~n if (tensor.index, axis) in dynamic else n for axis, n in sizes)
            if not tensor.computed:
                return tensor.shape
            if style == "erased":
                return None
            if style == "arbitrary" or graph is not self.case:
                return tuple(random.choice([2, 3, ~2]) for _ in range(random.randint(1, 3)))
            if style == "stale":
                return tuple(random.choice([n, n + 1, ~1]) for n in observed[tensor.index])
            return observed[tensor.index]

        return encode(self.case, annotate)


def _fingerprint(case: Case) -> tuple[tuple[Shape, bytes], ...]:
    return tuple((data.shape, data.tobytes()) for data in case.feed)
