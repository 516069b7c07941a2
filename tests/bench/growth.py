"""How the time grows when a model does, in each of the directions that it can."""

from collections.abc import Callable
from dataclasses import dataclass

from . import extremes
from .runner import Runner, print_head, print_row

FACTOR = 4
NHWC = ("--convert_nchw_to_nhwc", "--nchw_to_nhwc_input_shape", "--nchw_to_nhwc_output_shape")


@dataclass
class Row:
    title: str
    text: Callable[[int], str]
    count: int
    flags: tuple[str, ...] = ()


ROWS = [
    Row("operators stored in reverse", extremes.reversed_chain, 20_000),
    Row("readers of one tensor", extremes.many_readers, 20_000),
    Row("operands of one operator", extremes.many_operands, 10_000),
    Row("results of one operator", extremes.many_results, 10_000),
    Row("dynamic inputs in a signature", extremes.many_ports, 10_000),
    Row("sizes that each fix the next", extremes.chained_sizes, 2_000),
    Row("subgraphs under IF", extremes.many_branches, 4_000),
    Row("signatures", extremes.many_signatures, 4_000),
    Row("signatures, `--plan_memory`", extremes.static_signatures, 1_000, ("--plan_memory",)),
    Row("TRANSPOSEs with two readers", extremes.transposes_read_twice, 2_000),
    Row("inputs and outputs made NHWC", extremes.many_images, 1_000, NHWC),
    Row("levels of loops", extremes.nested_loops, 60),
    Row("levels of IF", extremes.nested_branches, 60),
]


def report(runner: Runner, rows: list[Row]) -> None:
    print_head(
        ["What grows", "From", "Time", f"With {FACTOR} times as many", "Likewise, `-O1`", "`-O2`"]
    )
    for row in rows:
        pair = [runner.compile([row.text(row.count * n)], f"{n}.circle") for n in (1, FACTOR)]
        command = [runner.tool, *row.flags]
        times = runner.medians(
            [[*command, *level, model] for level in ([], ["-O1"], ["-O2"]) for model in pair], 0
        )
        ratios = [
            f"{large / small:.1f} x" for small, large in zip(times[::2], times[1::2], strict=True)
        ]
        print_row([row.title, f"{row.count:,}", f"{1e3 * times[0]:.0f} ms", *ratios])
