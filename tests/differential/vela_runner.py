"""The program in which Vela compiles a model for an Ethos-U55. No NPU runs the result here."""

from pathlib import Path

from _runner import serve


def compile_model(vela, job):
    Path("model.tflite").write_bytes(job["file"])
    if vela.main(["model.tflite", "--accelerator-config", "ethos-u55-128", "--output-dir", "."]):
        raise RuntimeError("Vela stopped with an error")
    return {"file": Path("model_vela.tflite").read_bytes()}


serve({"vela": ("ethosu.vela.vela", compile_model)})
