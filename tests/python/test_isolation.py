"""A model is safe from its file, failed edits, its copies, signals and other threads."""

import copy
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from samples import (
    CLASSIFIER,
    HARD_SWISH,
    QUANTIZED,
    TWO_ENTRIES,
    UNET,
    tflite,
)

import circle_shaper
from bundles import DECODER, VISION, task
from circle_shaper import ModelError, ModelWarning, UsageError, load

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("in_folder")]


def bundle():
    members = {"TF_LITE_PREFILL_DECODE": DECODER, "TF_LITE_VISION": VISION}
    return task({name: tflite(text.encode()) for name, text in members.items()})


def test_a_model_outlives_its_file():
    Path("m.tflite").write_bytes(data := tflite(CLASSIFIER))
    model = load("m.tflite")
    with open("m.tflite", "wb") as file:
        file.write(model.to_bytes())
    assert Path("m.tflite").read_bytes() == data


def test_a_mapped_file_must_stay_as_it_is():
    Path("m.tflite").write_bytes(data := tflite(CLASSIFIER))
    model = load("m.tflite", map_file=True)
    assert copy.copy(model).to_bytes() == data
    Path("m.tflite").write_bytes(b"")
    with pytest.raises(ModelError, match="the file changed"):
        model.to_bytes()


def test_no_plain_model_replaces_a_bundle():
    Path("b.bin").write_bytes(data := task({"m.tflite": tflite(CLASSIFIER)}))
    with pytest.raises(UsageError, match="the whole bundle"):
        load("b.bin").save("b.bin", "tflite")
    with pytest.raises(UsageError, match="extension of a bundle"):
        load(CLASSIFIER).save("b.task")
    assert (os.listdir(), Path("b.bin").read_bytes()) == (["b.bin"], data)


REFUSED_EDITS = {
    "one bad name": (QUANTIZED, lambda m: m.set_input_type({"x": "float32", "none": "float32"})),
    "second signature": (
        TWO_ENTRIES,
        lambda m: m.freeze_input("size", [2, 2], signatures=["one", "two"]),
    ),
    "budget": (CLASSIFIER, lambda m: m.plan_memory(100)),
    "dynamic batch": (
        b"graph main(%x: f32[?,64]) { %y = RELU(%x) return %y }",
        lambda m: m.plan_memory(16),
    ),
    "target": (CLASSIFIER, lambda m: m.optimize(target="micro", enable="no_such_rewrite")),
    "resize": (CLASSIFIER, lambda m: m.resize([[2, 48, 48, 3]])),
    "rename": (CLASSIFIER, lambda m: m.rename({"image": "x", "none": "y"})),
    "assumption": (UNET, lambda m: m.assume("image_1 == 7")),
}


@pytest.mark.parametrize("name", REFUSED_EDITS)
def test_a_refused_edit_changes_nothing(name):
    warnings.simplefilter("ignore")
    source, edit = REFUSED_EDITS[name]
    model, untouched = load(source), load(source)
    with pytest.raises(circle_shaper.Error):
        edit(model)
    assert (model.check(), model.report("json")) == (untouched.check(), untouched.report("json"))
    assert model.to_bytes() == untouched.to_bytes()


def test_a_warning_that_is_raised_undoes_its_edit():
    model = load(b"graph main(%x: f32[?,4]) { %y = RELU(%x) return %y }")
    for _ in range(2):
        with pytest.raises(ModelWarning, match="batch becomes 1"):
            model.plan_memory()
    assert not model.inputs[0].shape.is_static


def test_an_edit_that_the_second_model_refuses_leaves_the_first():
    dense = b"graph main(%x: f32[1,4]) { %y = FULLY_CONNECTED(%x, f32[2,4]{noise}, _) return %y }"
    data = task({"a.tflite": tflite(HARD_SWISH), "b.tflite": tflite(dense)})
    model = load(data)
    with pytest.raises(ModelError) as caught:
        model.resize({"x": [1, 5]})
    assert caught.value.model == "b.tflite"
    assert model.to_bytes() == data


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copies_are_independent(duplicate):
    model = load(tflite(UNET))
    model.set_input_shapes([[1, "h", "w", 3]])
    model.assume("h == 8")
    before = model.to_bytes()
    twin = duplicate(model)
    model.set_input_shapes([[2, "h", 4, 3]])
    model.strip()
    del model
    assert (twin.assumptions, twin.to_bytes()) == (["h == 8"], before)

    whole = load(data := bundle())
    whole.select_model("TF_LITE_VISION")
    twin = duplicate(whole)
    twin.resize({"kv_cache_0": [1, 200, 8]})
    assert (twin.inputs[0].name, whole.to_bytes()) == ("image", data)
    assert twin.to_bytes() != data


def test_a_copy_has_the_weights_that_are_computed_on_demand():
    model = load(b"""graph main(%x: f32[1,256]) {
      %q {quantization={scale=[0.5], zero_point=[0]}} = i8[256,256]{3}
      %w: f32[256,256] = DEQUANTIZE(%q)
      %y = FULLY_CONNECTED(%x, %w, _) return %y }""")
    with pytest.warns(ModelWarning, match="larger"):
        model.optimize(0, enable="fold_dequantize")
    assert copy.copy(model).to_bytes() == model.to_bytes()


@pytest.fixture
def interrupt_after():
    """Raises KeyboardInterrupt after so many seconds, as Ctrl-C does."""
    old = signal.signal(signal.SIGALRM, signal.default_int_handler)
    yield lambda seconds: signal.setitimer(signal.ITIMER_REAL, seconds)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, old)


def test_ctrl_c_leaves_the_model_as_it_was(interrupt_after):
    layers = (f"%a{i} = ADD(%r{i}, %r{i}) %r{i + 1} = RELU(%a{i})" for i in range(1000))
    data = tflite(f"graph main(%r0: f32[4]) {{ {' '.join(layers)} return %r1000 }}".encode())
    model, other = load(data), load(data)
    start = time.thread_time()
    other.optimize()
    # The interrupted call gets at most a tenth of the processor time that it needs.
    with pytest.raises(KeyboardInterrupt):
        interrupt_after((time.thread_time() - start) / 10)
        model.optimize()
    assert model.to_bytes() == data


def test_ctrl_c_ends_a_call_that_would_never_end(interrupt_after):
    os.mkfifo("pipe")
    with open("pipe", "r+b", buffering=0):
        interrupt_after(0.2)
        with pytest.raises(KeyboardInterrupt):
            load("pipe")


def test_python_runs_during_a_call():
    # Loading waits for this thread to write, which it can only while the GIL is free.
    os.mkfifo("pipe")
    models = []
    reader = threading.Thread(target=lambda: models.append(load("pipe")))
    reader.start()
    Path("pipe").write_bytes(CLASSIFIER.read_bytes())
    reader.join()
    assert models[0].outputs[0].shape == (1, 10)


def test_threads_share_models():
    models = [load(CLASSIFIER), load(CLASSIFIER)]

    def work(step):
        model, other = models[step % 2], models[1 - step % 2]
        model.resize([[1 + step % 5, 32, 32, 3]])
        model.diff(other)
        saved = load(model.to_bytes())
        return saved.inputs[0].shape[0] == saved.outputs[0].shape[0]

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(60)))


def test_no_signal_is_caught():
    code = (
        "caught = lambda: [l for l in open('/proc/self/status') if l.startswith('SigCgt')]\n"
        "before = caught(); import circle_shaper, sys\n"
        "circle_shaper.load(sys.argv[1]).save('out.tflite'); assert caught() == before"
    )
    assert subprocess.run([sys.executable, "-c", code, CLASSIFIER]).returncode == 0
