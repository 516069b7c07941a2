"""Runs each resized text case on LiteRT beside the same text written for the new sizes."""

import argparse
import re
import shlex
import sys
from itertools import islice
from pathlib import Path

from . import interpreter
from .judge import Mismatch, check_outputs
from .rewrite_cases import CASES, compile_text, feeds

RUNS = 6


def with_numbers(text: str, changes: dict[str, str]) -> str:
    token = r'x"\w+"|(?<![\w.])\d+(\.\d+)?'
    return re.sub(token, lambda found: changes.get(found[0], found[0]), text)


def check_case(tool: Path, text: str, changes: dict[str, str]) -> None:
    line = re.search(r"^# run (.*)", text, re.MULTILINE)
    assert line, "a case must say how it is resized"
    resized = compile_text(tool, text, shlex.split(line[1]), "out.tflite")
    wanted = compile_text(tool, with_numbers(text, changes), [], "out.tflite")
    for feed in islice(feeds(wanted.report), RUNS):
        expected = interpreter.run(wanted.file, feed)
        check_outputs(expected, interpreter.run(resized.file, feed), values=True, rounding=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, required=True)
    tool = parser.parse_args().tool.resolve()
    passed = failed = 0
    for path in sorted(CASES.parent.glob("*.txt")):
        for case in re.split(r"^# case ", path.read_text(), flags=re.MULTILINE)[1:]:
            title, text = case.split("\n", 1)
            if not (line := re.search(r"^# same as: (.*)", text, re.MULTILINE)):
                continue
            try:
                check_case(tool, text, dict(word.split("=") for word in line[1].split()))
                passed += 1
            except (Mismatch, interpreter.Refused) as problem:
                failed += 1
                print(f"FAIL {path.stem}_{title}: {problem}")
    print(f"resize_cases: {passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
