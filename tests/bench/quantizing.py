"""--quantize beside cp, and beside ai-edge-quantizer."""

import os
from dataclasses import dataclass

from . import models
from .runner import Command, Runner, print_head, print_row

PEER = """
import sys
from ai_edge_quantizer import quantizer, recipe
job = quantizer.Quantizer(sys.argv[2])
job.load_quantization_recipe(getattr(recipe, sys.argv[1])())
job.quantize().export_model(sys.argv[3])
"""


@dataclass
class Row:
    mode: str
    limit: float | None = None  # on the time, as a multiple of cp's
    most_mib: int | None = None
    recipe: str | None = None  # the peer's

    @property
    def title(self) -> str:
        return f"`--quantize {self.mode}`"


ROWS = [
    Row("int8", 2, 64, "dynamic_wi8_afp32"),
    Row("int4", 4, recipe="dynamic_wi4b32_afp32"),
    Row("float16"),
]


def report(runner: Runner, rows: list[Row]) -> None:
    model = runner.folder / "in.tflite"
    models.write_layers(model, 64, False)
    os.sync()
    titles = ["1 GiB of weights", "`cp`", "Ours", "Ratio", "On one core", "Peak", "Limit"]
    print_head([*titles, "ai-edge-quantizer"] if runner.quantizer else titles)
    for row in rows:
        ours: Command = [runner.tool, "--quantize", row.mode, model]
        copy, seconds = runner.medians([["cp", model], ours])
        alone = runner.seconds(["taskset", "-c", str(min(os.sched_getaffinity(0))), *ours])
        _, peak = runner.seconds_and_peak(ours)
        is_met = seconds <= (row.limit or seconds) * copy and peak <= (row.most_mib or peak)
        limits = [f"{row.limit} x"] * bool(row.limit) + [f"{row.most_mib} MiB"] * bool(row.most_mib)
        cells = [
            row.title,
            f"{1e3 * copy:,.0f} ms",
            f"{1e3 * seconds:,.0f} ms",
            f"{seconds / copy:.2f} x `cp`",
            f"{alone / copy:.2f} x",
            f"{peak:.0f} MiB",
            ", ".join(limits) + ("" if is_met or not limits else ": missed"),
        ]
        if runner.quantizer and row.recipe:
            seconds, peak = runner.seconds_and_peak(
                [runner.quantizer, "-c", PEER, row.recipe, model]
            )
            cells.append(f"{seconds / copy:.1f} x `cp`, {peak:,.0f} MiB")
        elif runner.quantizer:
            cells.append("")
        print_row(cells)
