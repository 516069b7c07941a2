"""Runs whole processes, and prints Markdown tables."""

import statistics
import subprocess
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

Command = list[str | Path]

LEAST_RUNS = 7
LEAST_SECONDS = 4


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_head(titles: list[str]) -> None:
    print_row(titles)
    print(f"|{'---|' * len(titles)}")


@dataclass
class Runner:
    build: Path
    folder: Path
    rival: Path | None
    quantizer: Path | None  # a Python that has ai-edge-quantizer

    @property
    def tool(self) -> Path:
        return self.build / "circle-shaper"

    def compile(self, lines: Iterable[str], name: str) -> Path:
        # A conversion would lower some operators.
        text = "\n".join([f"model {Path(name).suffix[1:]}", *lines]).encode()
        subprocess.run(
            [self.tool, "-", self.folder / name], input=text, check=True, capture_output=True
        )
        return self.folder / name

    def seconds(self, command: Command) -> float:
        """The command gets a new file to write as its last argument."""
        output = self.folder / "out"
        start = time.perf_counter()
        subprocess.run([*command, output], check=True, capture_output=True, cwd=self.folder)
        elapsed = time.perf_counter() - start
        output.unlink()
        return elapsed

    def medians(self, commands: list[Command], least_seconds: float = LEAST_SECONDS) -> list[float]:
        """The commands take turns, so that a busy moment of the machine slows them alike."""
        runs: list[list[float]] = []
        while len(runs) < LEAST_RUNS or sum(map(sum, runs)) < least_seconds:
            runs.append([self.seconds(command) for command in commands])
        return [statistics.median(column) for column in zip(*runs, strict=True)]

    def instructions(self, command: Command) -> int:
        """As Callgrind counts them, which does not depend on how busy the machine is."""
        profile = self.folder / "profile"
        self.seconds(["valgrind", "--tool=callgrind", f"--callgrind-out-file={profile}", *command])
        return int(profile.read_text().rpartition("totals:")[2])

    def seconds_and_peak(self, command: Command) -> tuple[float, float]:
        """The peak of resident memory is in MiB."""
        seconds = self.seconds(["/usr/bin/time", "-f%M", "-o", self.folder / "peak", *command])
        return seconds, int((self.folder / "peak").read_text()) / 1024
