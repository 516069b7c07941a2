"""Times single operators on LiteRT beside the estimates that -O2 goes by.

Each row of passes/target/tables/litert_speeds.cpp has probes here. Where -O2 changes a probe, the
table also has what that gains.
"""

# ruff: noqa: E501 - a probe is one line.

import json
import re
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from .interpreters import NO_SLOWER, least_seconds, loaded
from .runner import Runner, print_head, print_row

ELEMENTS = 1 << 16
MOST_ERROR = 3
SECONDS = 0.1


@dataclass
class Row:
    """Operators in the text form, with `x[...]` for an input and `w[...]` for a constant."""

    title: str

    def lines(self) -> list[str]:
        inputs: list[str] = []

        def declare(match: re.Match[str]) -> str:
            inputs.append(f"%x{len(inputs)}: {'bool' if match[1] == 'mask' else 'f32'}{match[2]}")
            return f"%x{len(inputs) - 1}"

        body = re.sub(r"\b(x|mask)(\[[\d,]*\])", declare, self.title)
        body = re.sub(r"\bw(\[[\d,]*\])", r"f32\1{noise}", body).replace(";", " ")
        body = body if "%y" in body else f"%y = {body}"
        results = "%y, %z" if "%z" in body else "%y"
        return [f"graph main({', '.join(inputs)}) {{", body, f"return {results} }}"]


def of_elements() -> Iterator[str]:
    x = f"x[{ELEMENTS}]"
    for name in ("ABS", "SQRT", "EXP", "GELU", "SIGN", "SQUEEZE"):
        yield f"{name}({x})"
    for name in ("ADD", "LESS", "POW", "FLOOR_DIV", "FLOOR_MOD", "ADD_N"):
        yield f"{name}({x}, {x})"
    for exponent in (1.5, 3, -1):
        yield f"POW({x}, f32({exponent}))"
    yield f"%m = ABS({x}); %y = POW(%m, f32(0.3))"
    yield f"POW(f32(10), {x})"
    yield f"SELECT_V2(mask[{ELEMENTS}], {x}, {x})"
    yield f"PACK({x}, {x}) {{axis=1, values_count=2}}"
    yield f"%y, %z = UNPACK(x[{ELEMENTS},2]) {{axis=1, num=2}}"
    yield "GATHER(x[4096,16], i32[3,1,2,0,7,5,6,4,11,9,10,8,15,13,14,12]) {axis=1}"
    yield "GATHER(x[4096,16], i32[8,9,10,11,12,13,14,15,0,1,2,3,4,5,6,7]) {axis=1}"
    yield "STRIDED_SLICE(x[1024,128], i32[0,0], i32[1024,128], i32[1,2])"
    for rows, length in ((1024, 4096), (1 << 21, 2), (87381, 48)):
        yield f"TRANSPOSE(x[{rows},{length}], i32[1,0])"
        yield f"STRIDED_SLICE(x[{rows},{length}], i32[0,0], i32[0,0], i32[1,2]) {{end_mask=3}}"
    yield f"ABS(x[{1 << 22}])"
    yield "MIRROR_PAD(x[1,480000], i32[2,2]{0,0,200,200})"
    yield "LOCAL_RESPONSE_NORMALIZATION(x[1,32,32,64]) {radius=2, bias=1, alpha=0.1, beta=0.75}"


def of_rows(length: int) -> Iterator[str]:
    rows = ELEMENTS // length
    x, image = f"x[{rows},{length}]", f"x[1,16,{rows // 16},{length}]"
    yield f"ADD({x}, x[{length}])"
    yield f"MEAN({x}, i32[1])"
    yield f"MEAN({x}, i32[0])"
    yield f"REDUCE_PROD({x}, i32[1])"
    for beta in (1, 0.5, 2):
        yield f"SOFTMAX({x}) {{beta={beta}}}"
    yield f"LOG_SOFTMAX({x})"
    yield f"L2_NORMALIZATION({x})"
    yield f"SLICE(x[{rows},{2 * length}], i32[0,1], i32[{rows},{length}])"
    yield f"STRIDED_SLICE(x[{rows // 4},8,{length}], i32[0,0,0], i32[0,0,0], i32[1,2,1]) {{end_mask=7}}"
    yield f"CONCATENATION({x}, {x}) {{axis=1}}"
    yield f"%y, %z = SPLIT(i32(1), x[{rows},{2 * length}]) {{num_splits=2}}"
    yield f"PACK({x}, {x}) {{axis=1, values_count=2}}"
    yield f"GATHER(x[{rows // 4},4,{length}], i32[3,1,2,0]) {{axis=1}}"
    yield f"TRANSPOSE({x}, i32[1,0])"
    yield f"TRANSPOSE({image}, i32[0,2,1,3])"
    yield f"TILE({x}, i32[1,2])"
    yield f"BROADCAST_TO(x[1,{length}], i32[{rows},{length}])"
    yield f"BROADCAST_TO(x[{rows},1], i32[{rows},{length}])"
    for call in ("PAD({})", "PADV2({}, f32(1))", "MIRROR_PAD({})"):
        yield call.format(f"{image}, i32[4,2]{{0,0,1,1,1,1,0,0}}")
    for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
        yield f"{name}({image}, i32[32,{rows // 8}])"


def of_layers() -> Iterator[str]:
    same = "padding=SAME, stride_h=1, stride_w=1"
    for side, channels in ((56, 3), (28, 96), (7, 320)):
        x = f"x[1,{side},{side},{channels}]"
        for height, width, times in (
            (3, 3, 1),
            (2, 5, 1),
            (7, 7, 1),
            (1, 31, 1),
            (13, 13, 1),
            (3, 3, 2),
            (3, 3, 8),
            (7, 7, 2),
        ):
            filters = channels * times
            yield f"DEPTHWISE_CONV_2D({x}, w[1,{height},{width},{filters}], w[{filters}]) {{{same}, depth_multiplier={times}}}"
        for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
            for size in (2, 5, 13):
                yield f"{name}({x}) {{{same}, filter_height={size}, filter_width={size}}}"
    for filters, size, depth in ((3, 3, 64), (64, 1, 64), (64, 3, 64), (64, 3, 32), (64, 3, 2)):
        yield f"CONV_2D(x[1,28,28,64], w[{filters},{size},{size},{depth}], w[{filters}]) {{{same}}}"
    for filters, size, stride in ((32, 3, 1), (32, 2, 2), (32, 4, 2), (3, 4, 2), (3, 8, 8)):
        side = 28 * stride
        yield f"TRANSPOSE_CONV(i32[1,{side},{side},{filters}], w[{filters},{size},{size},64], x[1,28,28,64]) {{padding=SAME, stride_h={stride}, stride_w={stride}}}"
    for side, depth, filters in ((28, 3, 32), (28, 16, 16), (8, 128, 128)):
        yield f"CONV_3D(x[1,8,{side},{side},{depth}], w[3,3,3,{depth},{filters}], w[{filters}]) {{{same}, stride_d=1}}"
    for rows, depth, units in ((1, 448, 448), (64, 256, 256), (4096, 8, 8)):
        for weights in ("w", "x"):
            yield f"FULLY_CONNECTED(x[{rows},{depth}], {weights}[{units},{depth}], _)"
    for batch, rows, depth, columns in ((6, 256, 32, 256), (16, 1, 64, 512), (256, 4, 4, 4)):
        yield f"BATCH_MATMUL(x[{batch},{rows},{depth}], x[{batch},{depth},{columns}])"


ROWS = [
    Row(line)
    for lines in (of_elements(), *map(of_rows, (2, 16, 256)), of_layers())
    for line in lines
]


@dataclass
class Timing:
    is_delegated: bool
    microseconds: float
    estimate: float
    speedup: float | None  # if -O2 changes it


def timing(runner: Runner, row: Row) -> Timing:
    model, faster = runner.compile(row.lines(), "in.tflite"), runner.folder / "out.tflite"
    report = runner.folder / "report.json"
    command = [runner.tool, model, faster, "--target", "litert"]
    subprocess.run([*command, "--report", report], check=True, capture_output=True)
    target = json.loads(report.read_text())["target"]
    said = subprocess.run([*command, "-O2"], check=True, capture_output=True, text=True).stdout
    before, after = least_seconds([loaded(model), loaded(faster)], SECONDS)
    speedup = before / after if "rewrites:" in said else None
    is_delegated = not target["on_reference_kernels"]
    return Timing(is_delegated, 1e6 * before, target["estimated_microseconds"], speedup)


def report(runner: Runner, rows: list[Row]) -> None:
    timings = [timing(runner, row) for row in rows]
    # Only the ratios between kernels matter, so another machine may be faster or slower as a whole.
    machine = statistics.median(each.microseconds / each.estimate for each in timings)
    print_head(["Probe", "Kernel", "Time", "Estimate", "Error", "`-O2`"])
    for row, each in zip(rows, timings, strict=True):
        error = each.microseconds / each.estimate / machine
        is_close = 1 / MOST_ERROR <= error <= MOST_ERROR
        gain = "" if each.speedup is None else f"{each.speedup:.2f} x"
        print_row(
            [
                f"`{row.title}`",
                "XNNPACK" if each.is_delegated else "reference",
                f"{each.microseconds:.1f} µs",
                f"{each.estimate:.1f} µs",
                f"{error:.2f} x" + ("" if is_close else ": missed"),
                gain + (": missed" if (each.speedup or 1) < NO_SLOWER else ""),
            ]
        )
    print(f"\nThis machine takes {machine:.2f} times the estimates, which the errors leave out.")
