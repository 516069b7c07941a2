"""How long the models of --models take on LiteRT, after -O2 and after --quantize."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from .interpreters import NO_SLOWER, least_seconds, loaded
from .runner import LEAST_SECONDS, Runner, print_head, print_row

OPTIMIZED = "-O2 --target litert"
FLAGS = [OPTIMIZED, "--quantize int8", "--quantize int4", f"{OPTIMIZED} --quantize int8"]


@dataclass
class Row:
    model: Path

    @property
    def title(self) -> str:
        return self.model.stem


def cells(runner: Runner, model: Path) -> list[str]:
    output = runner.folder / "out.tflite"
    interpreters, sizes = [loaded(model)], []
    for flags in FLAGS:
        subprocess.run(
            [runner.tool, model, output, *flags.split()], check=True, capture_output=True
        )
        interpreters.append(loaded(output))
        sizes.append(output.stat().st_size / model.stat().st_size)
    before, *after = least_seconds(interpreters, LEAST_SECONDS)
    gains = [f"{before / time:.2f} x, {size:.0%}" for time, size in zip(after, sizes, strict=True)]
    gains[0] += "" if before / after[0] >= NO_SLOWER else ": missed"
    return [f"{model.stat().st_size / 1e6:.1f} MB", f"{1e3 * before:.2f} ms", *gains]


def report(runner: Runner, rows: list[Row]) -> None:
    print_head(["Model", "Size", "Time", *(f"`{flags}`" for flags in FLAGS)])
    for row in rows:
        print_row([row.title, *cells(runner, row.model)])
