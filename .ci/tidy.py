"""Runs clang-tidy on a build's sources, skipping each whose inputs have passed before."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "circle-shaper" / "tidy"
TIDY = "clang-tidy-22"
INCLUDE_ROOTS = (ROOT, ROOT / "compiler" / "include")


@cache
def included(path: Path) -> frozenset[Path]:
    """A file, and the project's files that it includes."""
    names = re.findall(r'^#include ["<](.*)[">]', path.read_text(), re.MULTILINE)
    headers = [root / name for name in names for root in INCLUDE_ROOTS if (root / name).is_file()]
    return frozenset({path}).union(*map(included, headers))


def clang_flags(command: str) -> list[str]:
    """A GCC command's flags, without the precompiled header that clang cannot read."""
    words = shlex.split(re.sub(r"-include \S*cmake_pch\S*", "", command))
    kept = ("-D", "-I", "-std", "-isystem")
    pairs = zip(["", *words], words, strict=False)
    return [word for before, word in pairs if word.startswith(kept) or before == "-isystem"]


def check(setup: bytes, source: Path, flags: list[str]) -> str:
    """The findings, if any."""
    digest = hashlib.sha256(setup + " ".join(flags).replace(str(ROOT), "").encode())
    for path in sorted(included(source)):
        digest.update(path.read_bytes())
    stamp = CACHE / digest.hexdigest()
    if stamp.exists():
        return ""
    done = subprocess.run([TIDY, "--quiet", source, "--", *flags], capture_output=True, text=True)
    if done.returncode != 0:
        return done.stdout + done.stderr
    stamp.touch()
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders; all by default")
    args = parser.parse_args()
    wanted = [path.resolve() for path in args.paths] or [ROOT]
    commands = {
        source: clang_flags(entry["command"])
        for entry in json.loads((args.build / "compile_commands.json").read_text())
        if (source := Path(entry["file"])).suffix == ".cpp"
        and any(source.is_relative_to(path) for path in wanted)
    }
    setup = subprocess.check_output([TIDY, "--version"])
    for path in [ROOT / ".clang-tidy", *sorted(ROOT.glob("res/schemas/*"))]:
        setup += path.read_bytes()
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        findings = [
            text for text in pool.map(partial(check, setup), commands, commands.values()) if text
        ]
    print(*findings, f"clang-tidy: {len(commands)} files, {len(findings)} with findings", sep="\n")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
