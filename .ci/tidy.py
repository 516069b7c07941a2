"""Runs clang-tidy on a build's sources, skipping each whose inputs have passed before."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "circle-shaper" / "tidy"
TIDY, CLANG = "clang-tidy-22", "clang++-22"
INCLUDE_ROOTS = (ROOT, ROOT / "compiler" / "include")
# Checks of the preprocessor do not see into a precompiled header, so one source reads it as text.
READS_HEADERS_AS_TEXT = ROOT / "ir" / "module.cpp"


@cache
def included(path: Path) -> frozenset[Path]:
    """A file, and the project's files that it includes."""
    names = re.findall(r'^#include ["<](.*)[">]', path.read_text(), re.MULTILINE)
    headers = [root / name for name in names for root in INCLUDE_ROOTS if (root / name).is_file()]
    return frozenset({path}).union(*map(included, headers))


def precompiled(header: str, flags: list[str], folder: Path) -> list[str]:
    """Flags that use a header of the GCC build, precompiled anew for clang."""
    output = folder / hashlib.sha256(repr((header, flags)).encode()).hexdigest()
    if not output.exists():
        options = ["-x", "c++-header", "-w", "-fpch-instantiate-templates", "-o", str(output)]
        subprocess.run([CLANG, *flags, *options, header], check=True)
    return [*flags, "-include-pch", str(output)]


def clang_flags(command: str) -> list[str]:
    words = shlex.split(command)
    kept = ("-D", "-I", "-std", "-isystem")
    pairs = zip(["", *words], words, strict=False)
    return [word for before, word in pairs if word.startswith(kept) or before == "-isystem"]


def stamp_of(setup: bytes, inputs: list[Path], flags: list[str]) -> Path:
    """A file that exists once these inputs have passed."""
    digest = hashlib.sha256(setup + " ".join(flags).replace(str(ROOT), "").encode())
    for path in (path for each in inputs for path in sorted(included(each))):
        digest.update(path.read_bytes())
    return CACHE / digest.hexdigest()


def passes(job: tuple[Path, list[str], Path]) -> bool:
    source, flags, stamp = job
    done = subprocess.run([TIDY, "--quiet", source, "--", *flags], capture_output=True, text=True)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders; all by default")
    args = parser.parse_args()
    wanted = [path.resolve() for path in args.paths] or [ROOT]
    commands = {
        source: entry["command"]
        for entry in json.loads((args.build / "compile_commands.json").read_text())
        if (source := Path(entry["file"])).suffix == ".cpp"
        and any(source.is_relative_to(path) for path in wanted)
    }
    setup = subprocess.check_output([TIDY, "--version"])
    for path in [ROOT / ".clang-tidy", *sorted(ROOT.glob("res/schemas/*"))]:
        setup += path.read_bytes()
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = []
        for source, command in commands.items():
            flags = clang_flags(command)
            header = re.search(r"-include (\S*cmake_pch\S*)", command)
            inputs = [source, Path(header[1])] if header else [source]
            if (stamp := stamp_of(setup, inputs, flags)).exists():
                continue
            if header and source != READS_HEADERS_AS_TEXT:
                flags = precompiled(header[1], flags, Path(folder))
            jobs.append((source, flags, stamp))
        failed = list(pool.map(passes, jobs)).count(False)
    print(f"clang-tidy: {len(commands)} files, {len(jobs)} checked anew, {failed} with findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
