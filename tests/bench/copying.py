"""The command beside cp, and beside circle2circle."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from language_models import Network, write_bundle

from . import models
from .runner import Command, Runner, print_head, print_row

Model = Callable[[Runner], Path]

MAIN = "tf_lite_prefill_decode"

RIVAL_SECONDS = 120
TIMED_OUT = 124
# circle2circle runs once where that takes longer than this.
SECONDS_WORTH_REPEATING = 2


@dataclass
class Row:
    title: str
    model: Model
    limit: float  # on the time, as a multiple of cp's or of the base's
    most_mib: int | None = None
    flags: tuple[str, ...] = ()
    base: int | None = None  # the length of a chain on which the command, without flags, runs too
    copies_output: bool = False  # cp copies what the command writes, not what it reads


def layers(count: int, out_of_line: bool, **form: bool) -> Model:
    def write(runner: Runner) -> Path:
        models.write_layers(runner.folder / "in.circle", count, out_of_line, **form)
        return runner.folder / "in.circle"

    return write


def chain(count: int, batch: str = "1") -> Model:
    return lambda runner: runner.compile(models.chain(count, batch), "in.circle")


def language_bundle(runner: Runner) -> Path:
    """About as deep and wide as Qwen3-1.7B. Its model lies beside it, for --replace_model."""
    bundle = runner.folder / "in.litertlm"
    if not bundle.exists():
        network = Network(1280, (128,), layers=28, width=2048, hidden=4096, shares_layers=True)
        model = runner.compile(network.text().splitlines()[1:], "language.tflite")
        models.unshare_weights(model)
        write_bundle(bundle, network, {"PREFILL_DECODE": model})
    return bundle


def bundle_row(*flags: str) -> Row:
    option = " ".join(flags[:2]).replace(MAIN, "NAME").replace("language.tflite", "FILE")
    return Row(f"1 GiB bundle, `{option}`", language_bundle, 1.3, 100, flags)


def twins(runner: Runner) -> Path:
    """Its own copy lies beside it, as the part."""
    models.write_layers(runner.folder / "part.circle", 32, False)
    return layers(32, False)(runner)


WIDEN = ("--fold_dequantize",)
SET_OPTION = "--set_option=FULLY_CONNECTED:fused_activation_function=RELU"
SCALE = ("--fuse_mul_with_fullyconnected",)

ROWS = [
    Row("1 GiB of weights in 64 layers", layers(64, False), 1.3, 100),
    Row("3 GiB, behind the flatbuffer", layers(192, True), 1.3, 100),
    bundle_row("--context", "4096"),
    bundle_row("--prefill", "8,32,128"),
    bundle_row("--dynamic_context"),
    bundle_row("--model", MAIN, "--output_format", "tflite"),
    bundle_row("--replace_model", f"{MAIN}=language.tflite"),
    Row(
        "two models of 512 MiB, `--append`",
        twins,
        1.3,
        100,
        ("--append=part.circle",),
        copies_output=True,
    ),
    Row("two equal ones, `--add_signature`", twins, 2, 100, ("--add_signature=b=part.circle",)),
    Row("1 GiB of weights, `--set_option`", layers(64, False), 1.3, 100, (SET_OPTION,)),
    Row("ResNet-50", lambda runner: runner.compile(models.resnet50(), "in.circle"), 1.5),
    Row("one operator", chain(1), 2),
    Row("100,000 operators", chain(100_000), 12),
    Row("100,000 operators, symbolic batch", chain(100_000, "?"), 2, base=100_000),
    Row("1,000,000 operators", chain(1_000_000), 12, base=100_000),
    Row("10,000 operators, `-O1`", chain(10_000), 4, flags=("-O1",), base=10_000),
    Row("10,000 operators, `-O2`", chain(10_000), 4, flags=("-O2",), base=10_000),
    Row("1 GiB of weights, `-O2`", layers(64, False), 1.3, 100, ("-O2",)),
    Row(
        "1 GiB of new weights, from FLOAT16",
        layers(64, False, halves=True),
        2,
        150,
        WIDEN,
        copies_output=True,
    ),
    Row(
        "1 GiB of new weights, scaled",
        layers(64, False, scaled=True),
        2,
        150,
        SCALE,
        copies_output=True,
    ),
    Row(
        "1 GiB of new weights, both",
        layers(64, False, halves=True, scaled=True),
        2,
        150,
        WIDEN + SCALE,
        copies_output=True,
    ),
]


def rival_cell(runner: Runner, rival: Path, model: Path, copy: float) -> str:
    try:
        seconds, peak = runner.seconds_and_peak(["timeout", str(RIVAL_SECONDS), rival, model])
    except subprocess.CalledProcessError as error:
        (runner.folder / "out").unlink(missing_ok=True)
        return f"over {RIVAL_SECONDS} s" if error.returncode == TIMED_OUT else "fails"
    if seconds < SECONDS_WORTH_REPEATING:
        copy, seconds = runner.medians([["cp", model], [rival, model]])
    return f"{seconds / copy:,.1f} x `cp`, {peak:,.0f} MiB"


def cells(runner: Runner, row: Row) -> list[str]:
    model = row.model(runner)
    ours: Command = [runner.tool, *row.flags, model]
    copied = runner.folder / "result.circle" if row.copies_output else model
    if row.copies_output:
        subprocess.run([*ours, copied], check=True, capture_output=True, cwd=runner.folder)
    commands: list[Command] = [["cp", copied], ours]
    if row.base:
        commands.append([runner.tool, runner.compile(models.chain(row.base), "base.circle")])
    os.sync()
    copy, seconds, *base = runner.medians(commands)
    ratio = seconds / (base[0] if base else copy)
    _, peak = runner.seconds_and_peak(ours)
    is_met = ratio <= row.limit and peak <= (row.most_mib or peak)
    result = [
        row.title,
        f"{copied.stat().st_size / 1e6:,.1f} MB",
        f"{1e3 * copy:,.1f} ms",
        f"{1e3 * seconds:,.1f} ms",
        f"{ratio:.2f} x " + (f"plain {row.base:,}" if base else "`cp`"),
        f"{peak:.0f} MiB",
        f"{row.limit} x"
        + (f", {row.most_mib} MiB" if row.most_mib else "")
        + ("" if is_met else ": missed"),
    ]
    if runner.rival:
        result.append("" if row.flags else rival_cell(runner, runner.rival, model, copy))
    return result


def report(runner: Runner, rows: list[Row]) -> None:
    titles = ["Model", "Size", "`cp`", "Ours", "Ratio", "Peak", "Limit"]
    print_head([*titles, "circle2circle"] if runner.rival else titles)
    for row in rows:
        print_row(cells(runner, row))
