"""The command line: chooses cases, runs them in parallel and sums up."""

import argparse
import multiprocessing
import os
import shlex
import shutil
import sys
import tempfile
import textwrap
from collections import Counter
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from . import coverage
from .generators import GENERATORS
from .interpreter import Refused
from .judge import Mismatch
from .tool import Tool
from .trial import Trial

LONG_FACTOR = 20

# Kernels refuse some valid models, mostly empty ones. Such a case is drawn again.
ATTEMPTS = 12


@dataclass
class Outcome:
    label: str
    failure: str | None = None
    refusals: list[str] = field(default_factory=list)
    operators: set[str] = field(default_factory=set)
    samples: int = 0
    vague: Counter[str] = field(default_factory=Counter)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m differential", description=__doc__)
    add = parser.add_argument
    add("--tool", type=Path, required=True, help="the circle-shaper executable")
    add("--long", action="store_true", help=f"run {LONG_FACTOR} times as many cases")
    add("--seed", type=int, default=0, metavar="N")
    add("--only", metavar="GLOB", help="generators ('CONV*', 'graph.*') or one case ('PAD#3')")
    add("--keep", type=Path, metavar="DIR", help="save each failure's files here")
    add("--optimize", action="store_true", help="also check that -O1 and -O2 keep values")
    add("--jobs", type=int, default=os.cpu_count(), metavar="N", help="parallel processes")
    add("-v", "--verbose", action="store_true", help="list every case and LiteRT's refusals")
    arguments = parser.parse_args()
    if not (arguments.tool.is_file() and os.access(arguments.tool, os.X_OK)):
        parser.error(f"{arguments.tool} is not an executable")
    if not labels(arguments):
        parser.error(f"no case matches '{arguments.only}'")
    return arguments


def labels(arguments: argparse.Namespace) -> list[str]:
    pattern, _, number = (arguments.only or "*").partition("#")
    factor = LONG_FACTOR if arguments.long else 1
    return [
        f"{name}#{index}"
        for name, generator in GENERATORS.items()
        if fnmatchcase(name, pattern)
        for index in ([number] if number else range(generator.cases * factor))
    ]


def run_case(arguments: argparse.Namespace, label: str) -> Outcome:
    outcome, generator = Outcome(label), GENERATORS[label.partition("#")[0]]
    for attempt in range(ATTEMPTS):
        try:
            trial = Trial(generator, f"{arguments.seed}/{label}/{attempt}")
            break
        except Refused as refusal:
            outcome.refusals.append(str(refusal))
    else:
        outcome.failure = f"LiteRT refused every attempt: {outcome.refusals[-1]}"
        return outcome

    with tempfile.TemporaryDirectory(prefix="differential-") as folder:
        try:
            trial.check(Tool(arguments.tool.resolve(), Path(folder)), arguments.optimize)
        except Mismatch as mismatch:
            outcome.failure = f"{trial.step}: {mismatch}"
            if arguments.keep:
                kept = arguments.keep / f"{label.replace('#', '-')}-seed{arguments.seed}"
                shutil.copytree(folder, kept, dirs_exist_ok=True)
                outcome.failure += f"\nkept in {kept}"
    outcome.operators = trial.case.operator_names()
    outcome.samples, outcome.vague = len(trial.samples), trial.vague
    return outcome


def show(arguments: argparse.Namespace, outcome: Outcome) -> None:
    if arguments.verbose:
        for refusal in outcome.refusals:
            print(f"redrawn {outcome.label}: {refusal}")
    if outcome.failure:
        flags = ["--tool", str(arguments.tool), "--seed", str(arguments.seed)]
        flags += ["--only", outcome.label, *["--optimize"] * arguments.optimize]
        print(f"FAIL {outcome.label}, seed {arguments.seed}")
        print(textwrap.indent(outcome.failure, "  "))
        print(f"  reproduce: python -m differential {shlex.join(flags)}", flush=True)
    elif arguments.verbose:
        print(f"ok {outcome.label} on {outcome.samples} sets of inputs")


def summarise(outcomes: list[Outcome], complete: bool) -> int:
    """Returns the number of failures."""
    reached = set().union(*(outcome.operators for outcome in outcomes))
    gaps = coverage.gaps(reached) if complete else []
    for gap in gaps:
        print(f"FAIL coverage: {gap}")
    for excuse, count in sum((outcome.vague for outcome in outcomes), Counter()).most_common():
        print(f"{count:6} vague shapes, expected because {excuse}")
    print(
        f"{len(reached & coverage.BUILTINS)} builtins and {len(reached - coverage.BUILTINS)} custom"
        f" operators ran on {sum(outcome.samples for outcome in outcomes)} sets of inputs;"
        f" LiteRT refused {sum(len(outcome.refusals) for outcome in outcomes)} models"
    )
    failed = sum(outcome.failure is not None for outcome in outcomes)
    print(f"differential: {len(outcomes) - failed} passed, {failed + len(gaps)} failed")
    return failed + len(gaps)


def main() -> int:
    arguments, outcomes = parse_arguments(), []
    with multiprocessing.get_context("fork").Pool(arguments.jobs) as pool:
        for outcome in pool.imap(partial(run_case, arguments), labels(arguments), chunksize=4):
            show(arguments, outcome)
            outcomes.append(outcome)
    return 1 if summarise(outcomes, complete=arguments.only is None) else 0


if __name__ == "__main__":
    sys.exit(main())
