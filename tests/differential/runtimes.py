"""The real runtimes. Their runners are those of `circle_shaper.compare`.

    runtimes.run("gpu", file, feed).outputs

`./dev differential` installs the Vulkan driver, TFLite 2.14, Vela and MediaPipe in the folder that
SHAPER_RUNTIMES names. A runtime that is missing raises `Unavailable`, which fails the test.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import _runtimes
from _runtimes import Crashed, Refused, Run, Runtime

__all__ = ["Crashed", "Refused", "Run", "chat", "compile_with_vela", "look", "run", "undelegated"]

FOLDER = Path(os.environ.get("SHAPER_RUNTIMES", Path(__file__).parents[2] / "build-runtimes"))
# After these a run counts as hung. Some kernels do hang on a model that is invalid on purpose.
SECONDS, SECONDS_FOR_SMALL_MODELS = 120, 10
SMALL_MODEL_BYTES = 20_000

SOFTWARE_GPU = {
    "LD_LIBRARY_PATH": str(FOLDER / "vulkan/lib"),
    "VK_ICD_FILENAMES": str(
        FOLDER / f"vulkan/share/vulkan/icd.d/lvp_icd.{os.uname().machine}.json"
    ),
    "LP_NUM_THREADS": "1",
}

RUNTIMES = {
    "litert": Runtime("litert"),  # the builtin kernels alone
    "xnnpack": Runtime("xnnpack"),
    "gpu": Runtime("gpu", environment=SOFTWARE_GPU),
    "tflite-2.14": Runtime("tflite_runtime", FOLDER / "tflite-2.14/bin/python"),
    "micro": Runtime("micro"),
    "onert": Runtime("onert"),
}
# The other targets have no runtime here that computes values.
OF_TARGET = {
    "litert": "xnnpack",
    "litert:2.14": "tflite-2.14",
    "gpu": "gpu",
    "micro": "micro",
    "onert": "onert",
}
VELA = Runtime(
    "vela",
    FOLDER / "bin/python",
    Path(__file__).with_name("vela_runner.py"),
    {"PYTHONPATH": str(Path(_runtimes.__file__).parent)},
)
MEDIAPIPE = Runtime(
    "mediapipe", VELA.python, Path(__file__).with_name("mediapipe_runner.py"), VELA.environment
)
LITERT_LM = Runtime(
    "litert-lm",
    program=Path(__file__).with_name("litert_lm_runner.py"),
    environment=VELA.environment,
)
UNDELEGATED = Runtime(
    "undelegated",
    program=Path(__file__).with_name("xnnpack_runner.py"),
    environment=VELA.environment,
)


def run(runtime: str, file: bytes, feed, **options) -> Run:
    """Raises `Refused` if the model does not run to its end; `Crashed` is a kind of that."""
    is_quick = len(file) < SMALL_MODEL_BYTES and runtime != "gpu"
    options.setdefault("seconds", SECONDS_FOR_SMALL_MODELS if is_quick else SECONDS)
    return RUNTIMES[runtime].run(file, feed, **options)


def undelegated(file: bytes) -> list[str]:
    """The operators that XNNPACK leaves, of those that the first subgraph's outputs need."""
    return UNDELEGATED.ask(file=file, seconds=SECONDS)["names"]


@dataclass
class VelaOutput:
    file: bytes
    cpu_operators: int
    log: str


def compile_with_vela(file: bytes) -> VelaOutput:
    """Raises as `run` does."""
    answer = VELA.ask(file=file, seconds=SECONDS)
    left = re.search(r"CPU operators = (\d+)", answer["log"])
    assert left, f"Vela's summary has changed its form:\n{answer['log']}"
    return VelaOutput(answer["file"], int(left[1]), answer["log"])


@dataclass
class Chat:
    texts: list[str]  # the answers to all prompts but the last
    score: float  # of a fixed answer to the last
    longest_prompt: int


def chat(bundle: Path, *lengths: int) -> Chat:
    """With LiteRT-LM on the CPU, in prompts of these lengths. Raises as `run` does."""
    prompts = [" ".join(f"w{4 + (i * i + n) % 53}" for i in range(n)) for n in lengths]
    answer = LITERT_LM.ask(file=bundle.read_bytes(), prompts=prompts, seconds=SECONDS)
    return Chat(answer["texts"], answer["score"], answer["longest_prompt"])


def look(task: str, file: bytes, pixels) -> tuple[list[str], list]:
    """The labels and the numbers that MediaPipe gives to "classify", "segment" or "detect"."""
    answer = MEDIAPIPE.ask(task=task, file=file, pixels=pixels, seconds=SECONDS)
    return answer["labels"], answer["numbers"]
