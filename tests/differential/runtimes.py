"""The real runtimes. Their runners are those of `circle_shaper.compare`.

    runtimes.run("gpu", file, feed).outputs

`./dev differential` installs the Vulkan driver, TFLite 2.14 and Vela in the folder that
SHAPER_RUNTIMES names. A runtime that is missing raises `Unavailable`, which fails the test.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import _runtimes
from _runtimes import Crashed, Refused, Run, Runtime

__all__ = ["Crashed", "Refused", "Run", "compile_with_vela", "run"]

FOLDER = Path(os.environ.get("SHAPER_RUNTIMES", Path(__file__).parents[2] / "build-runtimes"))
SECONDS = 120

SOFTWARE_GPU = {
    "LD_LIBRARY_PATH": str(FOLDER / "vulkan/lib"),
    "VK_ICD_FILENAMES": str(
        FOLDER / f"vulkan/share/vulkan/icd.d/lvp_icd.{os.uname().machine}.json"
    ),
    "LP_NUM_THREADS": "1",
}

RUNTIMES = {
    "litert": Runtime("litert", seconds=SECONDS),  # the builtin kernels alone
    "xnnpack": Runtime("xnnpack", seconds=SECONDS),
    "gpu": Runtime("gpu", environment=SOFTWARE_GPU, seconds=SECONDS),
    "tflite-2.14": Runtime("tflite_runtime", FOLDER / "tflite-2.14/bin/python", seconds=SECONDS),
    "micro": Runtime("micro", seconds=SECONDS),
    "onert": Runtime("onert", seconds=SECONDS),
}
VELA = Runtime(
    "vela",
    FOLDER / "bin/python",
    Path(__file__).with_name("vela_runner.py"),
    {"PYTHONPATH": str(Path(_runtimes.__file__).parent)},
    SECONDS,
)


def run(runtime: str, file: bytes, feed, **options) -> Run:
    """Raises `Refused` if the model does not run to its end; `Crashed` is a kind of that."""
    return RUNTIMES[runtime].run(file, feed, **options)


@dataclass
class VelaOutput:
    file: bytes
    cpu_operators: int
    log: str


def compile_with_vela(file: bytes) -> VelaOutput:
    """Raises as `run` does."""
    answer = VELA.ask(file=file)
    left = re.search(r"CPU operators = (\d+)", answer["log"])
    assert left, f"Vela's summary has changed its form:\n{answer['log']}"
    return VelaOutput(answer["file"], int(left[1]), answer["log"])
