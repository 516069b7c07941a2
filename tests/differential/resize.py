"""Builds one random network at two sizes, resizes the first to the second's, and compares values.

Sizes collide on purpose: with a width, with each other and with 1. A refusal is counted, a wrong
model fails, and so does too small a share of models done.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from . import interpreter
from .flatbuffer import encode
from .interpreter import Refused
from .judge import Mismatch
from .networks import WIDTH, Network, image_network, sequence_network
from .rebatch import agrees
from .tool import EXPORTED, Tool

LOWEST_SHARE = 0.65
SIZES = (1, 2, WIDTH, WIDTH, 6, 7, 2 * WIDTH, 2 * WIDTH, 9, 12, WIDTH * WIDTH)


def file_of(network: Network) -> bytes:
    return encode(network, lambda _, tensor: tensor.shape)


def resized(tool: Tool, file: bytes, sizes: list[int | str]) -> bytes | None:
    shape = ",".join(map(str, [1, *sizes, WIDTH]))
    refused = tool.refuses(file, "--resize", f"[{shape}]")
    return None if refused else (tool.folder / EXPORTED).read_bytes()


def compare(file: bytes, twin: Network) -> None:
    wanted = interpreter.run(file_of(twin), twin.feed).outputs
    try:
        outputs = interpreter.run(file, twin.feed).outputs
    except Refused as refusal:
        raise Mismatch(f"LiteRT refuses it: {refusal}") from None
    if not all(agrees(*pair) for pair in zip(outputs, wanted, strict=True)):
        raise Mismatch(f"its values differ at {twin.feed[0].shape}")


def check(tool: Tool, way: str, old: Network, new: Network) -> bool:
    """False if the tool refuses."""
    old_sizes, new_sizes = (list(network.feed[0].shape[1:-1]) for network in (old, new))
    names = ["h", "w"][: len(new_sizes)]
    file = resized(tool, file_of(old), names if way == "named" else new_sizes)
    if file and way == "named":
        compare(file, old)
        # The formulas may hold for only some sizes, and the model says for which.
        if tool.refuses(file, "--input_shapes", str([1, *new_sizes, WIDTH])):
            return False
    if file:
        compare(file, new)
    if file and way == "back" and not new.undecidable:
        file = resized(tool, file, old_sizes)
        if file:
            compare(file, old)
    return file is not None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=150)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save each failure's model here")
    parser.add_argument("-v", "--verbose", action="store_true")
    args = parser.parse_args()
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        tool = Tool(args.tool.resolve(), Path(folder))
        for number in range(args.cases):
            seed, way = f"{args.seed}-{number}", ("there", "named", "back")[number % 3]
            build, rank = (image_network, 2) if number % 2 else (sequence_network, 1)
            random = Random(seed)
            sizes = [random.choices(SIZES, k=rank) for _ in range(2)]
            old, new = (build(seed, *each) for each in sizes)
            label = f"{seed} {way} {sizes[0]} to {sizes[1]} ({' '.join(old.layers)})"
            try:
                outcome = "done" if check(tool, way, old, new) else "refused"
            except Mismatch as mismatch:
                is_excused = old.undecidable and "the tool" not in str(mismatch)
                outcome = "undecidable" if is_excused else "failed"
                if not is_excused:
                    print(f"FAIL {label}: {mismatch}", flush=True)
                if not is_excused and args.keep:
                    (args.keep / f"{seed}.tflite").write_bytes(file_of(old))
            counts[outcome] += 1
            if args.verbose:
                print(outcome, label, old.undecidable or "", flush=True)
    print("resize:", ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())))
    return 1 if counts["failed"] or counts["done"] < LOWEST_SHARE * args.cases else 0


if __name__ == "__main__":
    sys.exit(main())
