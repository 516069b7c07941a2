"""Runs clang-tidy on a build's units, skipping each whose inputs have passed before.

Most of clang-tidy's time goes into headers, so it gets a folder's sources at once, as the compiler
does. They are joined as text, since some checks look only at the main file.
"""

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
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "circle-shaper" / "tidy"
TIDY, CLANG = "clang-tidy-22", "clang++-22"
INCLUDE_ROOTS = (ROOT, ROOT / "compiler" / "include")


@dataclass
class Job:
    sources: list[Path]
    flags: list[str]
    stamp: Path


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


def sources_of(unit: Path) -> list[Path]:
    if unit.parent.name == "Unity":
        return [Path(name) for name in re.findall(r'#include "(.*)"', unit.read_text())]
    return [unit] if unit.suffix == ".cpp" else []


def joined(sources: list[Path]) -> tuple[str, list[str]]:
    """The text of all sources, and where each of its lines is from."""
    text, origins = "", []
    includes: set[str] = set()
    for source in sources:
        lines = source.read_text().splitlines()
        for number, line in enumerate(lines, 1):
            # Only a repetition within one file is a finding.
            text += "\n" if line in includes and lines.count(line) == 1 else line + "\n"
            origins.append(f"{source}:{number}")
        includes |= {line for line in lines if line.startswith("#include")}
    return text, origins


def passes(job: Job) -> bool:
    text, origins = joined(job.sources)
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        Path(unit.name).write_text(text)
        command = [TIDY, "--quiet", f"--config-file={ROOT}/.clang-tidy", unit.name, "--"]
        done = subprocess.run([*command, *job.flags], capture_output=True, text=True)
    if done.returncode == 0:
        job.stamp.touch()
    else:
        place = re.compile(re.escape(unit.name) + r":(\d+)")
        print(place.sub(lambda at: origins[int(at[1]) - 1], done.stdout + done.stderr), flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders; all by default")
    args = parser.parse_args()
    wanted = [path.resolve() for path in args.paths] or [ROOT]
    units = [
        (sources, entry["command"])
        for entry in json.loads((args.build / "compile_commands.json").read_text())
        if (
            sources := [
                source
                for source in sources_of(Path(entry["file"]))
                if any(map(source.is_relative_to, wanted)) and "site-packages" not in source.parts
            ]
        )
    ]
    setup = subprocess.check_output([TIDY, "--version"])
    for path in [ROOT / ".clang-tidy", *sorted(ROOT.glob("res/schemas/*"))]:
        setup += path.read_bytes()
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = []
        for sources, command in units:
            flags = clang_flags(command)
            header = re.search(r"-include (\S*cmake_pch\S*)", command)
            inputs = [*sources, Path(header[1])] if header else sources
            if (stamp := stamp_of(setup, inputs, flags)).exists():
                continue
            if header:
                flags = precompiled(header[1], flags, Path(folder))
            jobs.append(Job(sources, flags, stamp))
        jobs.sort(key=lambda job: -sum(source.stat().st_size for source in job.sources))
        failed = list(pool.map(passes, jobs)).count(False)
    print(f"clang-tidy: {len(units)} units, {len(jobs)} checked anew, {failed} with findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
