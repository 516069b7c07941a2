"""Instructions, time and memory on 100,000 operators, beside the run without flags."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from math import inf

from . import models
from .runner import Command, Runner, print_head, print_row

COUNT = 100_000


@dataclass(frozen=True)
class Model:
    name: str
    lines: Callable[[int], Iterator[str]]
    format: str


CHAIN = Model("chain", models.chain, "circle")
CONVOLUTIONS = Model("convolutions", models.convolutional, "tflite")


@dataclass
class Row:
    model: Model
    flags: tuple[str, ...] = ()
    most_instructions: float = inf  # for each operator
    most_times_plain: float = inf  # in time
    most_mib: float = inf

    @property
    def title(self) -> str:
        return self.model.name + (f", `{' '.join(self.flags)}`" if self.flags else "")


ROWS = [
    Row(CHAIN, most_instructions=4_900, most_mib=50),
    Row(CHAIN, ("-O1",), most_instructions=11_900, most_times_plain=4),
    Row(CHAIN, ("-O2",), most_instructions=12_100, most_times_plain=4),
    Row(CONVOLUTIONS),
    Row(CONVOLUTIONS, ("--resize", "[1,32,32,8]"), most_times_plain=5.8, most_mib=129),
    Row(CONVOLUTIONS, ("--target", "micro", "--plan_memory"), most_times_plain=5, most_mib=62),
]


def limit_cell(row: Row, instructions: float, times_plain: float, peak: float) -> str:
    checks = (
        (instructions, row.most_instructions, "{:,} instructions"),
        (times_plain, row.most_times_plain, "{} x"),
        (peak, row.most_mib, "{} MiB"),
    )
    return ", ".join(
        form.format(most) + (": missed" if found > most else "")
        for found, most, form in checks
        if most < inf
    )


def report(runner: Runner, rows: list[Row]) -> None:
    print_head(["Run", "Instructions an operator", "Ratio", "Time", "Ratio", "Peak", "Limit"])
    for model, its_rows in groupby(rows, lambda row: row.model):
        path = runner.compile(model.lines(COUNT), f"in.{model.format}")
        plain: Command = [runner.tool, path]
        plain_instructions = runner.instructions(plain) / COUNT
        for row in its_rows:
            ours: Command = [runner.tool, *row.flags, path]
            instructions = runner.instructions(ours) / COUNT if row.flags else plain_instructions
            plain_seconds, seconds = runner.medians([plain, ours])
            _, peak = runner.seconds_and_peak(ours)
            ratios = (instructions / plain_instructions, seconds / plain_seconds)
            by_instructions, by_time = (f"{ratio:.2f} x" if row.flags else "" for ratio in ratios)
            print_row(
                [
                    row.title,
                    f"{instructions:,.0f}",
                    by_instructions,
                    f"{1e3 * seconds:,.0f} ms",
                    by_time,
                    f"{peak:.0f} MiB",
                    limit_cell(row, instructions, seconds / plain_seconds, peak),
                ]
            )
