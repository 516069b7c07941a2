"""python -m circle_shaper compare A [B] [--on RUNTIME]"""

import argparse
import sys
from zipfile import BadZipFile

from . import Error, UsageError, compare

# As the circle-shaper command has them.
_AGREE, _FAILED, _USAGE, _DIFFER = range(4)


def _shape(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    numbers = [each for each in sizes.strip("[] ").split(",") if each]
    if not name or not all(each.strip().isdecimal() for each in numbers):
        raise argparse.ArgumentTypeError(f"expected NAME=1,224,224,3, not {text!r}")
    return name, list(map(int, numbers))


def _arrays(path: str) -> dict[str, object]:
    try:
        import numpy

        return dict(numpy.load(path).items())
    except (ImportError, OSError, ValueError, EOFError, AttributeError, BadZipFile) as error:
        raise argparse.ArgumentTypeError(f"cannot read {path} as .npz: {error}") from error


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m circle_shaper")
    command = parser.add_subparsers(dest="command", required=True).add_parser(
        "compare",
        help="run two models, or one on two runtimes, on the same inputs",
        description="Runs two models with the same random inputs, and prints the largest error of "
        "each output and the first tensor that differs. Given one model and --on, it compares that "
        "runtime with LiteRT's own kernels.",
        epilog="Exit status: 0 if they agree, 1 if one cannot run, 2 for a usage error, 3 if they "
        "differ.",
        argument_default=argparse.SUPPRESS,
    )
    add = command.add_argument
    add("a", help="the reference model")
    add("b", nargs="?", help="the model to check")
    add("--on", choices=("xnnpack", "gpu", "micro", "onert"), help="instead of LiteRT's kernels")
    add("--seed", type=int, help="for the inputs; the default is 0")
    add("--runs", type=int, help="how many sets of inputs to try; the default is 2")
    add("--rtol", type=float, help="allowed error, relative to an output's largest value; 1e-4")
    add("--atol", type=float, help="allowed absolute error, on top of that; 1e-6")
    add("--signature", metavar="KEY", help="run only this signature")
    add("--shape", metavar="NAME=1,8", type=_shape, action="append", help="for a dynamic input")
    add("--inputs", metavar="FILE.npz", type=_arrays, help="arrays by name, not random ones")
    if sys.argv[1:2] != ["compare"]:
        parser.parse_args()  # Prints the help or the error, and exits.
    # Only this lets an option stand between the two models, and it takes no subcommands.
    options = vars(command.parse_intermixed_args(sys.argv[2:]))
    try:
        result = compare(shapes=dict(options.pop("shape", [])), **options)
    except (Error, OSError, ModuleNotFoundError) as error:
        print(f"error: {error}", file=sys.stderr)
        return _USAGE if isinstance(error, UsageError) else _FAILED
    print(result)
    return _AGREE if result else _DIFFER


if __name__ == "__main__":
    sys.exit(main())
