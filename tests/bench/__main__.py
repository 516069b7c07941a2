"""Generates models, times the command beside cp, and prints ratios and peak memory."""

import argparse
import tempfile
from pathlib import Path

from . import baked_sizes, copying, growth, kernels, large_graphs, quantizing, resizing, speed
from .runner import Runner


def main() -> None:
    tables = {
        "copying": copying,
        "large_graphs": large_graphs,
        "quantizing": quantizing,
        "growth": growth,
        "baked_sizes": baked_sizes,
        "resizing": resizing,
        "kernels": kernels,
        "speed": speed,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--circle2circle", type=Path, help="also time this, on rows without flags")
    parser.add_argument(
        "--quantizer", type=Path, help="a Python with ai-edge-quantizer, to time it"
    )
    parser.add_argument(
        "--only", default="", help=f"one of {', '.join(tables)}, or a part of a row's title"
    )
    parser.add_argument(
        "--models", type=Path, nargs="+", default=[], help="the models of the table speed"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(args.build.resolve(), Path(folder), args.circle2circle, args.quantizer)
        for name, table in tables.items():
            wanted = "" if args.only == name else args.only
            known = map(speed.Row, args.models) if table is speed else table.ROWS
            rows = [row for row in known if wanted in row.title]
            if rows and (args.only == name or args.only not in tables):
                table.report(runner, rows)
                print()


if __name__ == "__main__":
    main()
