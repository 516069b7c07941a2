"""Runs the ```console blocks of the docs in a copy of res/examples, and checks generated pages."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from language_models import Network, export

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES += [ROOT / "res/circle-shaper.1", ROOT / "res/completion.bash"]
GENERATED = {
    "circle-shaper.1": "--print_man_page",
    "completion.bash": "--print_completion",
    "operators.md": "--list_operators",
    "rewrite-flags.md": "--list_rewrites",
    "target-tables.md": "--list_targets",
}


def replayed(page: str, tool, models: list[Path]) -> str:
    """The page with what its commands print now. They share one folder, and run in order.

    A `shell-session` block is about published models, and is run only if those are given.
    """
    kinds = "console|shell-session" if models else "console"
    folder = tool.folder / "examples"
    (tool.folder / "circle-shaper").symlink_to(tool.executable)
    shutil.copytree(ROOT / "res/examples", folder)
    if "$ circle-shaper model.litertlm" in page:
        shutil.copy(export(tool, "model", Network(context=1024, prefill=(128,))), folder)
    for model in models:
        shutil.copy(model, folder)
    environment = {**os.environ, "PATH": f"{tool.folder}:{os.environ['PATH']}"}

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


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_page_is_current(tool, pytestconfig, path):
    if flag := GENERATED.get(path.name):
        current = tool.run(flag).stdout
    else:
        current = replayed(path.read_text(), tool, pytestconfig.getoption("models"))
    if pytestconfig.getoption("update_docs"):
        path.write_text(current)
    assert path.read_text() == current, "./dev docs renews it"


def prose(path: Path) -> str:
    return re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)


@pytest.mark.parametrize("path", [*PAGES[:-2], ROOT / "CHANGELOG.md"], ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!https:)([^#)]*)#?([^)]*)\)", prose(path)):
        target = path.parent / file if file else path
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
