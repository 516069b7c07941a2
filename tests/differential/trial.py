"""Takes one generated case through every check."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from . import interpreter, judge
from .case import Case
from .flatbuffer import encode, signatures
from .generators.registry import Generator
from .interpreter import Refused, Run
from .judge import Mismatch
from .model import Graph, Shape, Tensor
from .tool import Tool

VARIANTS_WANTED = 2
VARIANTS_TRIED = 12

# Stored for results in the reference run. SLICE would keep a static shape, and SELECT one that has
# a single element.
PLACEHOLDER = (~2,)

Axes = set[tuple[int, int]]  # (tensor, axis)


@dataclass
class Sample:
    case: Case
    run: Run

    def input_shapes(self) -> str:
        return ",".join(str(list(data.shape)).replace(" ", "") for data in self.case.feed)


class Trial:
    """Construction runs the case on LiteRT, and raises `Refused` if it will not."""

    def __init__(self, generator: Generator, seed: str) -> None:
        self._random = Random(f"{seed}/trial")
        self.case = generator.build(seed)
        self.step = ""
        self.vague: Counter[str] = Counter()  # excused shapes, by their excuse

        file = encode(self.case, lambda _, t: PLACEHOLDER if t.computed else t.shape)

        def sample(case: Case) -> Sample:
            return Sample(case, interpreter.run(file, case.feed, len(case.tensors)))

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

    def check(self, tool: Tool, optimize: bool) -> None:
        """Raises `Mismatch` at the first thing the tool gets wrong."""
        case, dynamic = self.case, self._dynamic_axes()
        static_file, dynamic_file = self._file(set()), self._file(dynamic)
        first, last = self.samples[:1], self.samples[-1:]

        self._check_inference("static", tool, static_file, first, case.data_dependent)
        if dynamic:
            lost_rank = "a dynamic size decides a rank" if dynamic & case.rank_deciders else None
            excuse = case.data_dependent or case.no_formula or lost_rank
            self._check_inference("dynamic", tool, dynamic_file, self.samples, excuse)
            self._check_inference("resized", tool, dynamic_file, last, case.data_dependent)
        for level in ("-O1", "-O2") if optimize else ():
            self._check_rewrites("static", level, tool, static_file, first)
            if dynamic:
                self._check_rewrites("dynamic", level, tool, dynamic_file, self.samples)

    def _check_inference(
        self, mode: str, tool: Tool, file: bytes, samples: Sequence[Sample], excuse: str | None
    ) -> None:
        self.step = mode
        flags = ["--input_shapes", samples[0].input_shapes()] if mode == "resized" else []
        exported, report = tool.compile(file, *flags)
        for sample in samples:
            self.step = f"{mode}, inputs {sample.input_shapes()}"
            vague = judge.check_report(report, self.case, sample.run, static=mode != "dynamic")
            if vague and not excuse:
                raise Mismatch(f"vague: {vague[0]}")
            if vague and sample is samples[0]:
                self.vague[excuse] += len(vague)
        judge.check_signatures(report, signatures(exported))
        self._check_runs(mode, exported, samples, rounding=False)

    def _check_rewrites(
        self, mode: str, level: str, tool: Tool, file: bytes, samples: Sequence[Sample]
    ) -> None:
        self.step = mode = f"{mode} {level}"
        plain = tool.compile(file)[0]
        rewritten = tool.compile(file, level)[0]
        self._check_runs(mode, rewritten, samples, rounding=True)
        if rewritten == plain or self.case.unstable_values:
            return
        for sample in samples:
            self.step = f"{mode}, with XNNPACK, inputs {sample.input_shapes()}"
            self._check_on_xnnpack(plain, rewritten, sample)

    @staticmethod
    def _check_on_xnnpack(plain: bytes, rewritten: bytes, sample: Sample) -> None:
        try:
            own = interpreter.run(plain, sample.case.feed, xnnpack=True)
        except Refused:
            return
        try:
            run = interpreter.run(rewritten, sample.case.feed, xnnpack=True)
        except Refused as refusal:
            raise Mismatch(f"LiteRT refuses it: {refusal}") from None
        # XNNPACK rounds in its own way, and a rewrite may move an operator onto it or off it.
        try:
            judge.check_outputs(own, run, values=True, rounding=True)
        except Mismatch:
            judge.check_outputs(sample.run, run, values=True, rounding=True)

    def _check_runs(
        self, mode: str, exported: bytes, samples: Sequence[Sample], rounding: bool
    ) -> None:
        for sample in samples:
            self.step = f"{mode}, exported file, inputs {sample.input_shapes()}"
            try:
                run = interpreter.run(exported, sample.case.feed)
            except Refused as refusal:
                raise Mismatch(f"LiteRT refuses it: {refusal}") from None
            judge.check_outputs(sample.run, run, not self.case.unstable_values, rounding)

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
