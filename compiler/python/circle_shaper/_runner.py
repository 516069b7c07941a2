"""The program in which a runtime runs: `python _runner.py RUNTIME`.

It loads the runtime once, and forks for each job, since kernels can crash, hang or damage the heap.
Jobs and answers are pickled dictionaries on standard input and output; `_runtimes.py` is the other
end. It imports nothing of this package, so that it also runs beside an older LiteRT.
"""

import importlib
import os
import pickle
import signal
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

Job = dict[str, Any]
Answer = dict[str, Any]
# The modules to load once for all jobs, and what runs a job with the last, in a folder of its own.
Runner = tuple[str, Callable[[ModuleType, Job], Answer]]

_MICRO_ARENA = 1 << 28


def _interpret(litert: ModuleType, job: Job, xnnpack: bool) -> Answer:
    import numpy as np

    resolver = "AUTO" if xnnpack else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    interpreter = litert.Interpreter(
        model_content=job["file"],
        experimental_op_resolver_type=litert.OpResolverType[resolver],
        experimental_preserve_all_tensors=bool(job["keep"]),
    )
    # The public methods reach only the first subgraph, and skip tensors that they cannot describe.
    core, graph = interpreter._interpreter, job["subgraph"]
    feed = list(zip(job["inputs"], job["feed"], strict=True))
    for index, data in feed:
        core.ResizeInputTensor(index, np.array(data.shape, np.int32), False, graph)
    core.AllocateTensors(graph)
    for index, data in feed:
        if data.size:
            core.SetTensor(index, data, graph)
    core.Invoke(graph)

    def shape(index: int) -> tuple[int, ...]:
        return tuple(core.TensorSize(index, graph).tolist())

    def value(index: int) -> Any:
        if 0 in shape(index):  # An empty tensor has no storage to read.
            return np.empty(shape(index), core.TensorType(index, graph))
        return np.asarray(core.GetTensor(index, graph))

    kept = {}
    for index in job["keep"]:
        with suppress(ValueError):  # NumPy lacks its type.
            kept[index] = value(index)
    return {
        "outputs": [value(index) for index in job["outputs"]],
        "kept": kept,
        "shapes": [shape(index) for index in job["describe"]],
        "dtypes": [np.dtype(core.TensorType(index, graph)) for index in job["describe"]],
    }


def _accelerate(settings: ModuleType, job: Job) -> Answer:
    """In FLOAT32, with the CPU for the operators that the accelerator leaves."""
    import numpy as np

    litert = importlib.import_module("ai_edge_litert.compiled_model")
    options = settings.Options(
        hardware_accelerators=settings.HardwareAccelerator.GPU | settings.HardwareAccelerator.CPU,
        gpu_options=settings.GpuOptions(enforce_f32=True),
    )
    Path("model.tflite").write_bytes(job["file"])
    model = litert.CompiledModel.from_file("model.tflite", options=options)
    at, inputs, outputs = 0, job["inputs"], job["outputs"]
    if signature := job["signature"]:
        at = model.get_signature_index(signature["key"])
        names = model.get_signature_by_index(at)
        inputs, outputs = ([signature[s][name] for name in names[s]] for s in ("inputs", "outputs"))
    feed = dict(zip(job["inputs"], job["feed"], strict=True))
    given, made = model.create_input_buffers(at), model.create_output_buffers(at)
    for index, buffer in zip(inputs, given, strict=True):
        if tuple(buffer.get_tensor_details()["shape"]) != feed[index].shape:
            raise ValueError("the accelerator takes only the input shapes that the file stores")
        buffer.write(feed[index])
    model.run_by_index(at, given, made)
    results = {}
    for index, buffer in zip(outputs, made, strict=True):
        details = buffer.get_tensor_details()
        shape = details["shape"]
        results[index] = buffer.read(int(np.prod(shape)), details["dtype"]).reshape(shape)
    return {"outputs": [results[index] for index in job["outputs"]]}


def _run_micro(micro: ModuleType, job: Job) -> Answer:
    interpreter = micro.runtime.Interpreter.from_bytes(job["file"], arena_size=_MICRO_ARENA)
    for feed in (*job["earlier"], job["feed"]):
        for position, data in enumerate(feed):
            interpreter.set_input(data, position)
        interpreter.invoke()
    interpreter.print_allocations()
    return {"outputs": [interpreter.get_output(at) for at in range(len(job["outputs"]))]}


def _run_onert(infer: ModuleType, job: Job) -> Answer:
    import numpy as np

    path = Path("model.circle" if job["file"][4:8] == b"CIR0" else "model.tflite").resolve()
    path.write_bytes(job["file"])
    # Its `infer` method states every input's shape and type again, which fails for scalars.
    session = infer.session(str(path))
    for position, data in enumerate(job["feed"]):
        info = session.input_tensorinfo(position)
        if data.ndim and tuple(info.dims) != data.shape:
            info.rank, info.dims = data.ndim, list(data.shape)
            session.set_input_tensorinfo(position, info)
    native = importlib.import_module("onert.native.libnnfw_api_pybind")
    session.set_prepare_config(native.prepare_config.ENABLE_INTERNAL_OUTPUT_ALLOC)
    session.prepare()
    session.set_inputs(len(job["feed"]), list(job["feed"]))
    session.run()
    return {"outputs": [np.array(session.get_output(at)) for at in range(len(job["outputs"]))]}


RUNNERS: dict[str, Runner] = {
    "litert": ("ai_edge_litert.interpreter", partial(_interpret, xnnpack=False)),
    "xnnpack": ("ai_edge_litert.interpreter", partial(_interpret, xnnpack=True)),
    "tflite_runtime": ("tflite_runtime.interpreter", partial(_interpret, xnnpack=True)),
    "gpu": ("ai_edge_litert.compiled_model ai_edge_litert.options", _accelerate),
    "micro": ("tflite_micro", _run_micro),
    "onert": ("onert.infer", _run_onert),
}


def _in_child(work: Callable[[], Answer], seconds: int) -> Answer:
    """What `work` returns, or its "error", or how it "crashed"; and all it printed, as "log"."""
    with tempfile.TemporaryDirectory() as folder:
        answer_file, log_file = Path(folder, "answer"), Path(folder, "log")
        log = os.open(log_file, os.O_WRONLY | os.O_CREAT)
        if (child := os.fork()) == 0:
            try:
                os.chdir(folder)
                os.dup2(log, 1)
                os.dup2(log, 2)
                signal.alarm(seconds)
                try:
                    answer = work()
                except Exception as error:  # Each runtime has kinds of its own.
                    answer = {"error": " ".join(str(error).split()) or type(error).__name__}
                sys.stdout.flush()
                answer_file.write_bytes(pickle.dumps(answer))
            finally:
                os._exit(0)
        os.close(log)
        status = os.waitpid(child, 0)[1]
        if os.WIFSIGNALED(status):
            number = os.WTERMSIG(status)
            is_late = number == signal.SIGALRM
            answer = {"crashed": f"no end in {seconds} s" if is_late else signal.strsignal(number)}
        elif answer_file.exists():
            answer = pickle.loads(answer_file.read_bytes())
        else:
            answer = {"crashed": "it ended its process"}
        return answer | {"log": log_file.read_text(errors="replace")}


def serve(runners: Mapping[str, Runner]) -> None:
    """Says what is "missing", if anything, and then answers each job until the input ends."""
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
    with suppress(EOFError):
        while True:
            job = pickle.load(sys.stdin.buffer)
            send(_in_child(partial(run, module, job), job["seconds"]))


if __name__ == "__main__":
    serve(RUNNERS)
