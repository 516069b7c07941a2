"""The options and fixtures of all Python tests; see tests/differential/README.md."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("command_line", "differential")

from command_line import Tool  # noqa: E402

ROOT = Path(__file__).parent.parent


def seed_range(text: str) -> range:
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def pytest_addoption(parser):
    add = parser.addoption
    add("--seeds", type=seed_range, default="0", help="rounds of random cases: 7, or 0-19")
    add("--models", type=Path, nargs="+", default=[], help="for the tests of model files")
    add("--update-docs", action="store_true", help="rewrite stale transcripts instead of failing")


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        seeds = metafunc.config.getoption("seeds")
        metafunc.parametrize("seed", seeds, ids="seed{}".format, indirect=True)
    if "model_file" in metafunc.fixturenames:
        paths = [path.resolve() for path in metafunc.config.getoption("models")]
        metafunc.parametrize("model_file", paths, ids=lambda path: path.stem)


@pytest.fixture
def seed(request) -> str:
    """Differs between tests, between their parameters, and between the rounds of --seeds."""
    return request.node.name


@pytest.fixture(scope="session")
def executable() -> Path:
    path = Path(os.environ.get("SHAPER_TOOL", ROOT / "build/circle-shaper")).resolve()
    assert os.access(path, os.X_OK), f"{path} is no program; build it, or set SHAPER_TOOL"
    return path


@pytest.fixture
def tool(executable, tmp_path) -> Tool:
    return Tool(executable, tmp_path)


@pytest.fixture
def in_folder(tmp_path, monkeypatch) -> None:
    """Runs the test where `tool` runs."""
    monkeypatch.chdir(tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (tool := getattr(item, "funcargs", {}).get("tool")):
        report.sections.append(("to reproduce", tool.transcript()))
    return report
