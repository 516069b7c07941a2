"""The program in which a runtime runs: `python _runner.py RUNTIME`.

It loads the runtime once, and forks for each model, since kernels can crash, hang or damage the
heap. Jobs and answers are pickled dictionaries on standard input and output; `_runtimes.py` is the
other end. After a job that "stays", one that "continues" runs on the model that is still loaded.
It imports nothing of this package, so that it also runs beside an older LiteRT.
"""

import importlib
import math
import os
import pickle
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import numpy as np

Job = dict[str, Any]
Answer = dict[str, Any]
# The modules to load once for all jobs, and what runs a job with the last, in a folder of its own.
Runner = tuple[str, Callable[[ModuleType, Job], Answer]]

_MICRO_ARENA = 1 << 28
# The bin of a FLOAT32 is its other bits, which makes 16 bins for each power of two.
DROPPED_BITS = 19


class _Loaded(Protocol):
    """A model on a runtime. Only `invoke` counts towards its time."""

    def feed(self, job: Job) -> None: ...
    def invoke(self) -> None: ...
    def answer(self, job: Job) -> Answer: ...


class _Interpreter:
    def __init__(self, litert: ModuleType, job: Job, xnnpack: bool) -> None:
        resolver = "AUTO" if xnnpack else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
        self._interpreter = litert.Interpreter(
            model_content=job["file"],
            experimental_op_resolver_type=litert.OpResolverType[resolver],
            experimental_preserve_all_tensors=bool(job["keep"]) or job["observe"] is not None,
        )
        # The public methods reach only the first subgraph, and skip tensors that they cannot
        # describe.
        self._core = self._interpreter._interpreter
        self._input_shapes: dict[int, list[tuple[int, ...]]] = {}

    def feed(self, job: Job) -> None:
        self._graph = job["subgraph"]
        if self._input_shapes.get(self._graph) != [data.shape for data in job["feed"]]:
            self._resize(job)
        for index, data in zip(job["inputs"], job["feed"], strict=True):
            if data.size:
                self._core.SetTensor(index, data, self._graph)

    def invoke(self) -> None:
        self._core.Invoke(self._graph)

    def answer(self, job: Job) -> Answer:
        graph, kept, summaries = self._graph, {}, {}
        for index in job["keep"]:
            with suppress(ValueError):  # NumPy lacks its type.
                kept[index] = self._value(graph, index)
        if job["observe"] is not None:
            points, calls = job["observe"]
            readable = self._graphs_that_ran(calls)
            for at, index, channels in points:
                with suppress(ValueError):  # It has no storage.
                    if at in readable and (values := self._value(at, index)).size:
                        summaries[at, index] = _summary(values, channels)
        return {
            "outputs": [self._value(graph, index) for index in job["outputs"]],
            "kept": kept,
            "summaries": summaries,
            "shapes": [self._shape(graph, index) for index in job["describe"]],
            "dtypes": [np.dtype(self._core.TensorType(index, graph)) for index in job["describe"]],
        }

    def _resize(self, job: Job) -> None:
        core, graph = self._core, self._graph
        # Allocating sets variable tensors to zero.
        variables = job["variables"] if graph in self._input_shapes else []
        state = {index: self._value(graph, index) for index in variables}
        for index, data in zip(job["inputs"], job["feed"], strict=True):
            core.ResizeInputTensor(index, np.array(data.shape, np.int32), False, graph)
        core.AllocateTensors(graph)
        for index, values in state.items():
            if values.size and values.shape == self._shape(graph, index):
                core.SetTensor(index, values, graph)
        self._input_shapes[graph] = [data.shape for data in job["feed"]]

    def _graphs_that_ran(self, calls: Sequence[Mapping[str, Any]]) -> set[int]:
        """A branch may not be taken, and a delegate may have a kernel for a whole composite."""

        def has_run(call: Mapping[str, Any]) -> bool:
            caller, callee = call["caller"], call["callee"]
            if call["condition"] is not None:
                index, wanted = call["condition"]
                if bool(self._value(caller, index).all()) != wanted:
                    return False
            return all(
                self._value(caller, outer).tobytes() == self._value(callee, inner).tobytes()
                for outer, inner in call["results"]
            )

        ran = {self._graph}
        for call in calls:
            with suppress(ValueError):  # Its tensors have no storage.
                if call["caller"] in ran and has_run(call):
                    ran.add(call["callee"])
        return ran

    def _shape(self, graph: int, index: int) -> tuple[int, ...]:
        return tuple(self._core.TensorSize(index, graph).tolist())

    def _value(self, graph: int, index: int) -> Any:
        if 0 in (shape := self._shape(graph, index)):  # An empty tensor has no storage to read.
            return np.empty(shape, self._core.TensorType(index, graph))
        return np.asarray(self._core.GetTensor(index, graph))


def _summary(values: Any, channels: int) -> tuple[Any, ...]:
    """The fields of `_runtimes.Summary`."""
    extremes = finite_extremes = float(values.min()), float(values.max())
    finite = None
    if not all(map(math.isfinite, extremes)):
        finite = np.isfinite(values)
        numbers = values[finite]
        finite_extremes = float(numbers.min(initial=np.inf)), float(numbers.max(initial=-np.inf))
        values = np.where(finite, values, 0)
    counts = np.bincount(values.ravel().view(np.uint32) >> DROPPED_BITS)
    histogram = (bins := counts.nonzero()[0]), counts[bins]
    if not channels or values.size % channels:
        return extremes, finite_extremes, histogram, None
    rows = values.reshape(-1, channels).astype(np.float64)
    counts = np.full(channels, len(rows)) if finite is None else finite.reshape(rows.shape).sum(0)
    sums = np.stack([counts, rows.sum(0), np.einsum("ij,ij->j", rows, rows)])
    return extremes, finite_extremes, histogram, sums


class _Accelerator:
    """In FLOAT32, with the CPU for the operators that the accelerator leaves."""

    def __init__(self, settings: ModuleType, job: Job) -> None:
        litert = importlib.import_module("ai_edge_litert.compiled_model")
        hardware = settings.HardwareAccelerator
        options = settings.Options(
            hardware_accelerators=hardware.GPU | hardware.CPU,
            gpu_options=settings.GpuOptions(enforce_f32=True),
        )
        Path("model.tflite").write_bytes(job["file"])
        self._model = model = litert.CompiledModel.from_file("model.tflite", options=options)
        self._at, self._inputs, self._outputs = 0, job["inputs"], job["outputs"]
        if signature := job["signature"]:
            self._at = model.get_signature_index(signature["key"])
            names = model.get_signature_by_index(self._at)
            self._inputs, self._outputs = (
                [signature[side][name] for name in names[side]] for side in ("inputs", "outputs")
            )
        self._given = model.create_input_buffers(self._at)
        self._made = model.create_output_buffers(self._at)
        self._results: dict[int, Any] = {}

    def feed(self, job: Job) -> None:
        feed = dict(zip(job["inputs"], job["feed"], strict=True))
        for index, buffer in zip(self._inputs, self._given, strict=True):
            if tuple(buffer.get_tensor_details()["shape"]) != feed[index].shape:
                raise ValueError("the accelerator takes only the input shapes that the file stores")
            buffer.write(feed[index])

    def invoke(self) -> None:
        """Reads the results too, as only that is sure to wait for the device."""
        self._model.run_by_index(self._at, self._given, self._made)
        for index, buffer in zip(self._outputs, self._made, strict=True):
            details = buffer.get_tensor_details()
            shape = details["shape"]
            self._results[index] = buffer.read(math.prod(shape), details["dtype"]).reshape(shape)

    def answer(self, job: Job) -> Answer:
        return {"outputs": [self._results[index] for index in job["outputs"]]}


class _Micro:
    def __init__(self, micro: ModuleType, job: Job) -> None:
        arena = job["arena"] or _MICRO_ARENA
        self._micro = micro.runtime.Interpreter.from_bytes(job["file"], arena_size=arena)

    def feed(self, job: Job) -> None:
        for position, data in enumerate(job["feed"]):
            self._micro.set_input(data, position)

    def invoke(self) -> None:
        self._micro.invoke()

    def answer(self, job: Job) -> Answer:
        if not job["continues"]:
            self._micro.print_allocations()
        return {"outputs": [self._micro.get_output(at) for at in range(len(job["outputs"]))]}


class _Onert:
    def __init__(self, infer: ModuleType, job: Job) -> None:
        self._infer = infer
        self._path = Path("model.circle" if job["file"][4:8] == b"CIR0" else "model.tflite")
        self._path.write_bytes(job["file"])
        self._input_shapes: list[tuple[int, ...]] | None = None

    def feed(self, job: Job) -> None:
        if self._input_shapes != [data.shape for data in job["feed"]]:
            self._prepare(job["feed"])
        self._session.set_inputs(len(job["feed"]), list(job["feed"]))

    def invoke(self) -> None:
        self._session.run()

    def answer(self, job: Job) -> Answer:
        count = len(job["outputs"])
        return {"outputs": [np.array(self._session.get_output(at)) for at in range(count)]}

    def _prepare(self, feed: Sequence[Any]) -> None:
        # Its `infer` method states every input's shape and type again, which fails for scalars.
        self._session = session = self._infer.session(str(self._path.resolve()))
        for position, data in enumerate(feed):
            info = session.input_tensorinfo(position)
            if data.ndim and tuple(info.dims) != data.shape:
                info.rank, info.dims = data.ndim, list(data.shape)
                session.set_input_tensorinfo(position, info)
        native = importlib.import_module("onert.native.libnnfw_api_pybind")
        session.set_prepare_config(native.prepare_config.ENABLE_INTERNAL_OUTPUT_ALLOC)
        session.prepare()
        self._input_shapes = [data.shape for data in feed]


def _run(load: Callable[[ModuleType, Job], _Loaded], module: ModuleType, job: Job) -> Answer:
    model = job["loaded"] if job["continues"] else load(module, job)
    if job["stays"]:
        job["loaded"] = model
    for feed in job["earlier"]:
        model.feed(job | {"feed": feed})
        model.invoke()
    least, end = math.inf, time.perf_counter() + job["repeat_for"]
    while True:
        model.feed(job)  # A run may overwrite its inputs.
        start = time.perf_counter()
        model.invoke()
        least = min(least, time.perf_counter() - start)
        if time.perf_counter() >= end:
            return model.answer(job) | {"time": least}


_with_xnnpack = partial(_run, partial(_Interpreter, xnnpack=True))
RUNNERS: dict[str, Runner] = {
    "litert": ("ai_edge_litert.interpreter", partial(_run, partial(_Interpreter, xnnpack=False))),
    "xnnpack": ("ai_edge_litert.interpreter", _with_xnnpack),
    "tflite_runtime": ("tflite_runtime.interpreter", _with_xnnpack),
    "gpu": ("ai_edge_litert.compiled_model ai_edge_litert.options", partial(_run, _Accelerator)),
    "micro": ("tflite_micro", partial(_run, _Micro)),
    "onert": ("onert.infer", partial(_run, _Onert)),
}


class _Child:
    """A process for a job, and for those that continue it."""

    def __init__(self, work: Callable[[Job], Answer], job: Job) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        self._pipe, other_end = Pipe()
        with self._log.open("w") as log, other_end:
            self._pid = os.fork()
            if self._pid == 0:
                try:
                    self._pipe.close()
                    os.chdir(self._folder.name)
                    os.dup2(log.fileno(), 1)
                    os.dup2(log.fileno(), 2)
                    _answer_jobs(work, job, other_end)
                finally:
                    os._exit(0)

    def answer(self, job: Job) -> Answer:
        """What the work returns, its "error", or how it "crashed"; and all it printed, as "log"."""
        try:
            if job.get("continues"):
                self._pipe.send(job)
            answer: Answer = self._pipe.recv()
        except (EOFError, OSError):
            answer = {"crashed": "it ended its process"}
            if os.WIFSIGNALED(status := self._wait()):
                number = os.WTERMSIG(status)
                late = f"no end in {job['seconds']} s"
                answer = {"crashed": late if number == signal.SIGALRM else signal.strsignal(number)}
        return answer | {"log": self._log.read_text(errors="replace")}

    def end(self) -> None:
        self._pipe.close()
        if self._pid:
            self._wait()
        self._folder.cleanup()

    def _wait(self) -> int:
        pid, self._pid = self._pid, 0
        return os.waitpid(pid, 0)[1]


def _answer_jobs(work: Callable[[Job], Answer], job: Job, pipe: Connection) -> None:
    """Until the pipe closes. What the work leaves in a job is there for the next."""
    while True:
        signal.alarm(job["seconds"])
        try:
            answer = work(job)
        except Exception as error:  # Each runtime has kinds of its own.
            answer = {"error": " ".join(str(error).split()) or type(error).__name__}
        signal.alarm(0)
        sys.stdout.flush()
        pipe.send(answer)
        job.update(pipe.recv())


def serve(runners: Mapping[str, Runner]) -> None:
    """Says what is "missing", if anything, and then answers each job until the input ends.

    An empty job only ends the one that stayed.
    """
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(answer: Answer) -> None:
        pickle.dump(answer, answers)
        answers.flush()

    names, run = runners[sys.argv[1]]
    try:
        *_, module = map(importlib.import_module, names.split())
    except (ImportError, OSError) as error:
        send({"missing": str(error)})
        return
    send({})
    child = None
    with suppress(EOFError, BrokenPipeError):
        while True:
            job = pickle.load(sys.stdin.buffer)
            if not job.get("continues"):
                if child:
                    child.end()
                child = _Child(partial(run, module), job) if job else None
            answer = child.answer(job) if child else {}
            if child and not (job.get("stays") and "outputs" in answer):
                child.end()
                child = None
            send(answer)
    if child:
        child.end()


if __name__ == "__main__":
    serve(RUNNERS)
