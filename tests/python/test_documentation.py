"""The package's docstrings, stub and manual."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
from samples import CHANNELS_FIRST, ROOT, tflite

import circle_shaper
from language_models import Network, export

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("in_folder")]


def test_everything_public_has_a_docstring():
    for name in circle_shaper.__all__:
        item = getattr(circle_shaper, name)
        members = vars(item).items() if inspect.isclass(item) else []
        for key, each in [(name, item), *members]:
            if not key.startswith("_") and (callable(each) or isinstance(each, property)):
                assert each.__doc__, key


def test_the_stub_is_current():
    stubgen = ["-m", "nanobind.stubgen", "-q", "-m", "circle_shaper._core", "-o", "_core.pyi"]
    subprocess.run([sys.executable, *stubgen], check=True)
    stub = ROOT / "compiler/python/circle_shaper/_core.pyi"
    assert stub.read_text() == Path("_core.pyi").read_text(), "run ./dev docs"


@pytest.mark.parametrize(
    "name", ["python.md", "comparing.md", "language-models.md", "quantizing.md"]
)
def test_the_manual_runs(tool, name):
    Path("m.tflite").write_bytes(tflite(CHANNELS_FIRST))
    export(tool, "model", Network())
    page = (ROOT / "docs" / name).read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})
