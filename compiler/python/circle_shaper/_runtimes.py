"""Running a model file on a real runtime, in another process, so that a crash is an exception.

It imports nothing of this package, so that the differential tests need no extension to use it.
"""

import os
import pickle
import re
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema  # type: ignore[import-untyped]
from numpy.typing import NDArray

Array = NDArray[Any]


class Unavailable(Exception):
    """The runtime is not installed, or has no device."""


class Refused(Exception):
    """The runtime did not run the model to its end."""


class Crashed(Refused):
    """It did not even say so: its process died, or hung."""


class Summary(NamedTuple):
    """A tensor's values in one run.

    Attributes:
        extremes: The least and the greatest; NaN if there is one.
        finite_extremes: Those of the finite values; inf and -inf without any.
        histogram: The bins that have values, and how many; see `_runner.DROPPED_BITS`.
        sums: Three rows with a number for each channel: how many values are finite, their sum,
            and the sum of their squares.
    """

    extremes: tuple[float, float]
    finite_extremes: tuple[float, float]
    histogram: tuple[Array, Array]
    sums: Array | None


class Watch(NamedTuple):
    """The tensors to summarise.

    Attributes:
        points: The subgraph and index of each, and its number of channels or 0.
        calls: Those through which other subgraphs are read, callers first; see `_calls.py`.
    """

    points: list[tuple[int, int, int]]
    calls: list[dict[str, Any]]


@dataclass
class Run:
    """What a runtime computed, what it printed meanwhile, and the seconds of its fastest run."""

    outputs: list[Array]
    log: str = ""
    time: float = 0.0
    summaries: dict[tuple[int, int], Summary] = field(default_factory=dict)
    kept: dict[int, Array] = field(default_factory=dict)
    shapes: list[tuple[int, ...]] = field(default_factory=list)
    dtypes: list[np.dtype[Any]] = field(default_factory=list)

    @property
    def cpu_operators(self) -> int:
        """How many operators the GPU accelerator left to the CPU."""
        return sum(map(int, re.findall(r"(\d+) operations will run on the CPU", self.log)))

    @property
    def arena(self) -> dict[str, int]:
        """The "head", "tail" and "total" bytes of TFLite Micro's arena."""
        return {part: int(n) for part, n in re.findall(r"Arena allocation (\w+) (\d+)", self.log)}


@dataclass
class Runtime:
    """A runner of `program`. Its process starts with the first job, and lasts until `close`."""

    name: str
    python: str | Path = sys.executable
    program: Path = Path(__file__).with_name("_runner.py")
    environment: Mapping[str, str] = field(default_factory=dict)
    _process: subprocess.Popen[bytes] | None = field(default=None, init=False)
    _loaded: bytes | None = field(default=None, init=False, repr=False)
    _variables: dict[int, list[int]] = field(default_factory=dict, init=False)  # by subgraph

    def run(
        self,
        file: bytes,
        feed: Sequence[Array],
        *,
        subgraph: int = 0,
        keep: Sequence[int] = (),
        describe: Sequence[int] = (),
        earlier: Sequence[Sequence[Array]] = (),
        arena: int = 0,
        seconds: int = 0,
        stays: bool = False,
        repeat_for: float = 0.0,
        observe: Watch | None = None,
    ) -> Run:
        """Runs a subgraph. Inputs and outputs are in the subgraph's order.

        Args:
            subgraph: Only LiteRT runs another than the first, and its GPU needs a signature for it.
            keep: Inner tensors to read. Only LiteRT's interpreter can.
            describe: Tensors whose shapes and types are wanted. Likewise.
            earlier: Inputs that TFLite Micro runs on first.
            arena: The bytes of TFLite Micro's arena; 0 for plenty.
            seconds: After these the run counts as hung; 0 for no limit.
            stays: Keep the model loaded, with its state, for the next such run of this `file`
                object. Any other run starts from a fresh state.
            repeat_for: Run again until these seconds are over.
            observe: Return summaries in place of the outputs. Only LiteRT's interpreter can.
        """
        if subgraph and self.name in ("micro", "onert"):
            raise Refused("it runs only a model's first subgraph")
        inputs, outputs = ports(file, subgraph)
        continues = stays and file is self._loaded
        self._loaded = None  # A failure ends the model's process.
        if not continues:
            self._variables = {}
        elif subgraph not in self._variables:
            self._variables[subgraph] = _variables(file, subgraph)
        answer = self.ask(
            **({} if continues else {"file": file}),
            continues=continues,
            stays=stays,
            feed=list(feed),
            subgraph=subgraph,
            inputs=inputs,
            outputs=outputs if observe is None else [],
            variables=self._variables.get(subgraph, []),
            signature=_signature(file, subgraph),
            keep=list(keep),
            describe=list(describe),
            earlier=earlier,
            arena=arena,
            seconds=seconds,
            repeat_for=repeat_for,
            observe=None if observe is None else tuple(observe),
        )
        self._loaded = file if stays else None
        answer["summaries"] = {at: Summary(*s) for at, s in answer.get("summaries", {}).items()}
        if self.name in ("micro", "onert"):
            # Their bindings give a scalar as a list of one.
            answer["outputs"] = [
                y.reshape(()) if y.shape == (1,) and not stored_shape(file, 0, index) else y
                for y, index in zip(answer["outputs"], outputs, strict=True)
            ]
        return Run(**answer)

    def ask(self, **job: Any) -> dict[str, Any]:
        """The runner's answer to a job."""
        if self._process is None:
            self._start()
        answer = self._exchange(job)
        if self.name == "gpu":
            _require_gpu(answer)
        if "crashed" in answer:
            raise Crashed(f"it crashed: {answer['crashed']}{_complaints(answer['log'])}")
        if "error" in answer:
            raise Refused(answer["error"] + _complaints(answer["log"]))
        return answer

    def unload(self) -> None:
        """Drops the model that stayed, and its state."""
        if self._loaded is not None:
            self._loaded = None
            self._exchange({})

    def close(self) -> None:
        with suppress(Unavailable):
            self.unload()  # Lets the runner remove its folder.
        if process := self._process:
            self._process = None
            with suppress(ProcessLookupError, BrokenPipeError), process:
                os.killpg(process.pid, signal.SIGKILL)

    def _start(self) -> None:
        try:
            self._process = subprocess.Popen(
                [self.python, "-P", self.program, self.name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                # Threads do not survive a fork.
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **self.environment},
                start_new_session=True,
            )
        except OSError as error:
            raise Unavailable(str(error)) from error
        if missing := self._exchange(None).get("missing"):
            self.close()
            raise Unavailable(missing)

    def _exchange(self, job: Mapping[str, Any] | None) -> dict[str, Any]:
        assert self._process and self._process.stdin and self._process.stdout
        try:
            if job is not None:
                pickle.dump(job, self._process.stdin)
                self._process.stdin.flush()
            return dict(pickle.load(self._process.stdout))
        except BaseException as error:
            self.close()  # After Ctrl-C, the late answer must not pass for the next job's.
            if isinstance(error, EOFError | BrokenPipeError):
                raise Unavailable("its process ended outside a run") from error
            raise


def ports(file: bytes, subgraph: int) -> tuple[list[int], list[int]]:
    """The tensors that are its inputs, and its outputs."""
    graph = schema.Model.GetRootAs(file).Subgraphs(subgraph)
    return _items(graph, "Inputs"), _items(graph, "Outputs")


def stored_shape(file: bytes, subgraph: int, tensor: int) -> tuple[int, ...]:
    return tuple(_items(schema.Model.GetRootAs(file).Subgraphs(subgraph).Tensors(tensor), "Shape"))


def _variables(file: bytes, subgraph: int) -> list[int]:
    tensors = _items(schema.Model.GetRootAs(file).Subgraphs(subgraph), "Tensors")
    return [index for index, tensor in enumerate(tensors) if tensor.IsVariable()]


def _items(table: Any, vector: str) -> list[Any]:
    return list(map(getattr(table, vector), range(getattr(table, f"{vector}Length")())))


def _signature(file: bytes, subgraph: int) -> dict[str, Any] | None:
    """The key of the subgraph's signature, and its tensors by name."""
    for each in _items(schema.Model.GetRootAs(file), "SignatureDefs"):
        if each.SubgraphIndex() == subgraph:
            return {"key": each.SignatureKey().decode()} | {
                side.lower(): {p.Name().decode(): p.TensorIndex() for p in _items(each, side)}
                for side in ("Inputs", "Outputs")
            }
    return None


def _require_gpu(answer: Mapping[str, Any]) -> None:
    """Without its accelerator LiteRT runs all on the CPU, which must not pass for the GPU."""
    if "Failed to initialize WebGPU environment" in answer["log"]:
        raise Unavailable("it finds no device")
    if "outputs" in answer and "Created LiteRT GpuEnvironment" not in answer["log"]:
        raise Unavailable("this build of LiteRT did not start it")


def _complaints(log: str) -> str:
    lines = [line for line in log.splitlines() if re.match(r"ERROR|Error|[EF]\d{4} ", line)]
    return f" ({' '.join(' '.join(lines[:3]).split())[:400]})" if lines else ""
