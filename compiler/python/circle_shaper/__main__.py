"""python -m circle_shaper compare A [B], and python -m circle_shaper calibrate MODEL SAMPLES OUT"""

import argparse
import os
import sys
import warnings
from typing import Any
from zipfile import BadZipFile

from . import Error, UsageError, compare, load

# As the circle-shaper command has them.
_DONE, _FAILED, _USAGE, _DIFFER = range(4)
_INTERRUPTED = 130

_SAMPLES = "an array for each input, by name, with one more axis in front"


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


def _compare_command(commands: Any) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = commands.add_parser(
        "compare",
        help="run two models, or one on two runtimes, on the same inputs",
        description="Runs two models with the same random inputs or with your samples, and prints "
        "the decibels and the largest error of each output, and the first tensor that differs. "
        "Given one model and --on, it compares that runtime with LiteRT's own kernels.",
        epilog="Exit status: 0 if they agree, 1 if one cannot run, 2 for a usage error, 3 if they "
        "differ.",
        argument_default=argparse.SUPPRESS,
    )
    add = command.add_argument
    add("a", help="the reference model")
    add("b", nargs="?", help="the model to check")
    add("--on", choices=("xnnpack", "gpu", "micro", "onert"), help="instead of LiteRT's kernels")
    add("--seed", type=int, help="for the inputs; the default is 0")
    add("--runs", type=int, help="how many sets of random inputs; the default is 2")
    add("--rtol", type=float, help="allowed error, relative to an output's largest value; 1e-4")
    add("--atol", type=float, help="allowed absolute error, on top of that; 1e-6")
    add("--signature", metavar="KEY", help="run only this signature")
    add("--shape", metavar="NAME=1,8", type=_shape, action="append", help="for a dynamic input")
    add("--inputs", metavar="FILE.npz", type=_arrays, help="arrays by name, not random ones")
    add("--samples", metavar="FILE.npz", help=f"run on each of these: {_SAMPLES}")
    add("--decibels", metavar="N", type=float, help="agree at N or more, not by --rtol and --atol")
    add("--time", action="store_true", help="give both models' times; by default on xnnpack")
    command.set_defaults(run=_compare)
    return command


def _compare(**options: Any) -> int:
    result = compare(shapes=dict(options.pop("shape", [])), **options)
    print(result)
    return _DONE if result else _DIFFER


def _calibrate_command(commands: Any) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = commands.add_parser(
        "calibrate",
        help="record what --quantize needs to know of your samples",
        description="Runs a model on LiteRT with your samples, and writes it with the range of "
        "each float tensor and the channel statistics that --quantize uses.",
        epilog="Exit status: 0 if it is written, 1 if the model cannot run, 2 for a usage error.",
    )
    add = command.add_argument
    add("model", metavar="MODEL", help="a float model, or a bundle")
    add("samples", metavar="SAMPLES.npz", help=_SAMPLES)
    add("out", metavar="OUT", help="the model to write, in the format of its extension")
    add("--signature", metavar="KEY", help="run only this one, not each that the samples fit")
    command.set_defaults(run=_calibrate)
    return command


def _calibrate(model: str, samples: str, out: str, signature: str | None) -> int:
    # Saving would say so too, but only after all the runs.
    if not os.path.isdir(folder := os.path.dirname(out) or "."):
        raise Error(f"cannot write {out}: there is no folder {folder}")
    loaded = load(model)
    lines = loaded.calibrate(samples, signature=signature)
    loaded.save(out)
    print("\n".join(lines))
    return _DONE


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m circle_shaper")
    subparsers = parser.add_subparsers(dest="command", required=True)
    commands = {
        "compare": _compare_command(subparsers),
        "calibrate": _calibrate_command(subparsers),
    }
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        parser.parse_args()  # Prints the help or the error, and exits.
    # Only this lets an option stand between two files, and it takes no subcommands.
    options = vars(commands[sys.argv[1]].parse_intermixed_args(sys.argv[2:]))
    warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
    try:
        return int(options.pop("run")(**options))
    except (Error, OSError, ModuleNotFoundError) as error:
        print(f"error: {error}", file=sys.stderr)
        return _USAGE if isinstance(error, UsageError) else _FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED


if __name__ == "__main__":
    sys.exit(main())
