"""Runs the ```console blocks of the docs in a copy of res/examples, and checks generated pages."""

import argparse
import difflib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GENERATED = {
    "circle-shaper.1": "--print_man_page",
    "completion.bash": "--print_completion",
    "operators.md": "--list_operators",
    "rewrite-flags.md": "--list_rewrites",
    "target-tables.md": "--list_targets",
}


def replayed(page: str, tool: Path, models: list[Path]) -> str:
    """The page with what its commands print now. They share one folder, and run in order.

    A `shell-session` block is about published models, and is run only if those are given.
    """
    kinds = "console|shell-session" if models else "console"
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "res/examples", folder, dirs_exist_ok=True)
        for model in models:
            shutil.copy(model, folder)
        environment = {**os.environ, "PATH": f"{tool.parent}:{os.environ['PATH']}"}

        def run(command: str) -> str:
            done = subprocess.run(
                ["bash", "-c", command], cwd=folder, env=environment, text=True,
                stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            )  # fmt: skip
            status = f"[exit status {done.returncode}]\n" if done.returncode else ""
            return f"$ {command}\n{done.stdout}{status}"

        def block(match: re.Match[str]) -> str:
            commands = re.findall(r"^\$ (.*)$", match[0], re.MULTILINE)
            return f"```{match[1]}\n{''.join(map(run, commands))}```"

        return re.sub(rf"```({kinds})\n.*?```", block, page, flags=re.DOTALL)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    parser.add_argument("--update", action="store_true", help="rewrite the pages instead")
    parser.add_argument("--models", type=Path, nargs="+", default=[], help="for the README")
    args = parser.parse_args()
    tool = args.tool.resolve()
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    pages += [ROOT / "res/circle-shaper.1", ROOT / "res/completion.bash"]
    stale = 0
    for path in pages:
        old = path.read_text()
        flag = GENERATED.get(path.name)
        if flag:
            new = subprocess.check_output([tool, flag], text=True)
        else:
            new = replayed(old, tool, args.models)
        if args.update:
            path.write_text(new)
        elif new != old:
            stale += 1
            sys.stdout.writelines(
                difflib.unified_diff(old.splitlines(True), new.splitlines(True), path.name)
            )
    print(f"transcripts: {len(pages) - stale} passed, {stale} failed")
    return 1 if stale else 0


if __name__ == "__main__":
    sys.exit(main())
