"""How the time of --resize and --rebatch grows with the number of operators."""

from dataclasses import dataclass

from . import models
from .runner import Runner, print_head, print_row

COUNTS = (10_000, 100_000)
# Linear time shows as 10 x, and quadratic time would as 100 x.
LIMIT = 15


@dataclass
class Row:
    title: str
    flags: tuple[str, ...]


ROWS = [
    Row("`--resize` to another length", ("--resize", "[1,10,8]")),
    Row("`--resize` to a dynamic length", ("--resize", "[1,seq,8]")),
    Row("`--rebatch` to 3", ("--rebatch", "3")),
    Row("`--rebatch` to a dynamic batch", ("--rebatch", "n")),
]


def report(runner: Runner, rows: list[Row]) -> None:
    print_head(["Change", *(f"{count:,} operators" for count in COUNTS), "Ratio", "Peak", "Limit"])
    pair = [runner.compile(models.baked_chain(count), f"{count}.circle") for count in COUNTS]
    for row in rows:
        commands = [[runner.tool, *row.flags, model] for model in pair]
        small, large = runner.medians(commands, 0)
        _, peak = runner.seconds_and_peak(commands[1])
        times = [f"{1e3 * seconds:,.0f} ms" for seconds in (small, large)]
        limit = f"{LIMIT} x" + ("" if large / small <= LIMIT else ": missed")
        print_row([row.title, *times, f"{large / small:.1f} x", f"{peak:.0f} MiB", limit])
