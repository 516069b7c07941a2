"""Generates models, times the command beside cp, and prints ratios and peak memory."""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter, OpResolverType

from . import models

SECONDS_A_ROW = 3
LEAST_RUNS = 5


@dataclass
class Bench:
    build: Path
    folder: Path
    rival: Path | None

    @property
    def tool(self) -> Path:
        return self.build / "circle-shaper"

    def compile(self, lines: Iterable[str], name: str = "in.circle") -> Path:
        text = "\n".join(lines).encode()
        subprocess.run(
            [self.tool, "-", self.folder / name], input=text, check=True, capture_output=True
        )
        return self.folder / name

    def layers(self, count: int, out_of_line: bool) -> Path:
        models.write_layers(self.folder / "in.circle", count, out_of_line)
        return self.folder / "in.circle"

    def seconds(self, command: list[str | Path]) -> float:
        """Each run writes a new file, from a warm page cache."""
        start = time.perf_counter()
        subprocess.run(
            [*command, self.folder / "out.circle"], check=True, stdout=subprocess.DEVNULL
        )
        elapsed = time.perf_counter() - start
        (self.folder / "out.circle").unlink()
        return elapsed

    def peak(self, command: list[str | Path]) -> str:
        self.seconds(["/usr/bin/time", "-f%M", "-o", self.folder / "peak", *command])
        return f"{int((self.folder / 'peak').read_text()) / 1024:.0f} MiB"

    def row(self, title: str, model: Path, flags: list[str]) -> None:
        subprocess.run(["sync", model], check=True)
        commands: list[list[str | Path]] = [["cp", model], [self.tool, *flags, model]]
        if self.rival and not flags:
            commands.append([self.rival, model])
        runs: list[list[float]] = []
        while len(runs) < LEAST_RUNS or sum(map(sum, runs)) < SECONDS_A_ROW:
            runs.append([self.seconds(command) for command in commands])
        copy, *others = (statistics.median(column) for column in zip(*runs, strict=True))
        cells = [title, f"{model.stat().st_size / 1e6:.1f} MB", f"{1e3 * copy:.1f} ms"]
        for command, median in zip(commands[1:], others, strict=True):
            cells += [f"{1e3 * median:.1f} ms", f"{median / copy:.2f}", self.peak(command)]
        print(f"| {' | '.join(cells)} |", flush=True)

    def resizing(self) -> None:
        model = self.compile(models.transformer(), "in.tflite")
        resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = Interpreter(str(model), experimental_op_resolver_type=resolver)
        print("\n| Input resized | Operators visited | Ours | LiteRT resize and allocate |")
        print("|---|---|---|---|")
        for detail in interpreter.get_input_details():
            command = [
                self.build / "tests/bench_resize",
                model,
                detail["name"],
                "[1,64,256]",
                "[1,128,256]",
            ]
            ours, visits = subprocess.check_output(command, text=True).split()
            rounds, start = 200, time.perf_counter()
            for i in range(rounds):
                interpreter.resize_tensor_input(detail["index"], [1, 64 << i % 2, 256])
                interpreter.allocate_tensors()
            theirs = (time.perf_counter() - start) / rounds
            times = f"{1e6 * float(ours):.0f} µs | {1e6 * theirs:.0f} µs"
            print(f"| `{detail['name']}` | {visits} | {times} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--circle2circle", type=Path, help="also time this, on rows without flags")
    parser.add_argument("--only", default="", help="the rows whose title contains this")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.build.resolve(), Path(folder), args.circle2circle)
        rows: list[tuple[str, Callable[[], Path], list[str]]] = [
            ("1 GiB of weights in 64 layers", lambda: bench.layers(64, False), []),
            ("3 GiB, behind the flatbuffer", lambda: bench.layers(192, True), []),
            ("ResNet-50", lambda: bench.compile(models.resnet50()), []),
            ("one operator", lambda: bench.compile(models.chain(1)), []),
            ("10,000 operators", lambda: bench.compile(models.chain(10_000)), []),
            ("10,000 operators, `-O1`", lambda: bench.compile(models.chain(10_000)), ["-O1"]),
            ("100,000 operators", lambda: bench.compile(models.chain(100_000)), []),
            (
                "100,000 operators, symbolic batch",
                lambda: bench.compile(models.chain(100_000, "?")),
                [],
            ),
            ("100,000 operators, `-O1`", lambda: bench.compile(models.chain(100_000)), ["-O1"]),
            ("1,000,000 operators", lambda: bench.compile(models.chain(1_000_000)), []),
        ]
        titles = ["Model", "Size", "`cp`", "Ours", "x `cp`", "Peak"]
        titles += ["circle2circle", "x `cp`", "Peak"] if bench.rival else []
        print(f"| {' | '.join(titles)} |\n|{'---|' * len(titles)}")
        for title, make, flags in rows:
            if args.only in title:
                bench.row(title, make(), flags)
        if args.only in "resizing":
            bench.resizing()


if __name__ == "__main__":
    main()
