"""Model.calibrate and its command, against statistics that NumPy computes."""

import math
import os
import pty
import subprocess
import sys
import termios

import numpy as np
import pytest
from samples import QUANTIZED, tflite

from bundles import task
from circle_shaper import Model, ModelError, ModelWarning, UsageError, compare, load

pytestmark = pytest.mark.filterwarnings("error")

DENSE = b"""graph main(%x: f32[n,64]) {
  %a = TANH(%x)
  %y = FULLY_CONNECTED(%a, f32[128,64]{noise}, _)
  return %y
}
signature run = main(features=%x) -> (y=%y)"""
LOOKUP = b"""graph main(%ids: i32[1,3], %mask: f32[1,3]) {
  %rows = GATHER(f32[1,2,3,4], %ids)
  %y = ADD(%rows, %mask)
  return %y
}"""
TWO_ENTRIES = b"""graph f(%a: f32[2]) { %x = ABS(%a) return %x }
graph g(%b: f32[3]) { %y = NEG(%b) return %y }
signature one = f(v=%a) -> (x=%x)
signature two = g(v=%b) -> (y=%y)"""
X = np.random.default_rng(0).standard_normal((5, 2, 64)).astype(np.float32)
IDS, MASK = np.array([[[0, 1, 2]], [[1, 2, 3]]]), np.zeros((2, 1, 3))


@pytest.fixture
def recorded(monkeypatch):
    """What the models are given to store, by tensor name: min, max, means and mean squares."""
    found, record = {}, Model._record

    def spy(model, observations):
        for subgraph, index, *values in observations:
            found[model.tensors(subgraph)[index].name] = values[:4]
        record(model, observations)

    monkeypatch.setattr(Model, "_record", spy)
    return found


def ranges(recorded):
    return {name: tuple(values[:2]) for name, values in recorded.items()}


def test_ranges_and_channel_statistics(recorded):
    load(DENSE).calibrate({"features": X})
    assert ranges(recorded)["x"] == (X.min(), X.max())
    rows = np.tanh(X).reshape(-1, 64)
    wanted = [rows.min(), rows.max(), rows.mean(0), np.square(rows).mean(0)]
    for found, each in zip(recorded["a"], wanted, strict=True):
        np.testing.assert_allclose(found, each, atol=1e-5)


def test_every_form_of_samples_gives_the_same_model(tmp_path):
    np.savez_compressed(tmp_path / "s.npz", x=X.astype(np.float64))
    np.save(tmp_path / "s.npy", X)
    forms = [{"features": X}, X, list(X), ({"x": x.tolist()} for x in X)]
    files = set()
    for samples in [*forms, tmp_path / "s.npz", str(tmp_path / "s.npy")]:
        model = load(DENSE)
        model.calibrate(samples)
        files.add(model.to_bytes("tflite"))
    assert len(files) == 1
    assert files != {tflite(DENSE)}


def test_the_ranges_serve_a_static_mode():
    model = load(DENSE)
    model.calibrate(X)
    model = load(model.to_bytes("tflite"))
    model.quantize("static-int8")
    [output] = compare(DENSE, model, samples=X, on="xnnpack").outputs
    assert 30 < output.decibels < 60


def test_dynamic_inputs_take_each_shape(recorded):
    samples = [X[0], X[1:].reshape(-1, 64), X[0, :1]]
    load(DENSE).calibrate(samples)
    np.testing.assert_allclose(
        recorded["a"][2], np.tanh(np.concatenate(samples)).mean(0), atol=1e-5
    )


def test_only_inputs_keep_their_infinities(recorded):
    mask = MASK.copy()
    mask[..., 2] = -np.inf
    load(LOOKUP).calibrate({"ids": IDS, "mask": mask})
    assert ranges(recorded) == {"mask": (-math.inf, 0), "rows": (1, 4), "y": (1, 3)}


def test_nan_names_its_tensor_and_sample():
    model = load(b"graph main(%x: f32[1]) { %root = SQRT(%x) %y = NEG(%root) return %y }")
    before = model.to_bytes("tflite")
    with pytest.raises(ModelError, match="'root' of the model has NaN on sample 1") as error:
        model.calibrate([[1.0], [-1.0]])
    assert (error.value.tensor, model.to_bytes("tflite")) == ("root", before)


def test_a_sample_that_cannot_run_is_named():
    with pytest.raises(ModelError, match="cannot run the model on sample 1.*out of bounds"):
        load(LOOKUP).calibrate({"ids": IDS + 1, "mask": MASK})


def test_a_variable_lasts_from_sample_to_sample(recorded):
    load(b"""graph main(%x: f32[1]) {
      CALL_ONCE() {init_subgraph_index=init}
      %handle: resource = VAR_HANDLE() {shared_name="v"}
      %old: f32[1] = READ_VARIABLE(%handle)
      %sum = ADD(%old, %x)
      ASSIGN_VARIABLE(%handle, %sum)
      return %sum
    }
    graph init() {
      %h: resource = VAR_HANDLE() {shared_name="v"}
      ASSIGN_VARIABLE(%h, f32[1]{0})
      return
    }""").calibrate(np.ones((4, 1)))
    assert ranges(recorded)["sum"] == (1, 4)


def test_state_outlasts_a_change_of_shape(recorded):
    load(b"""graph main(%x: f32[1,n,1]) {
      %h: f32[1,1] {is_variable=true}
      %y = UNIDIRECTIONAL_SEQUENCE_RNN(%x, f32[1,1]{1}, f32[1,1]{1}, f32[1]{0}, %h)
        {fused_activation_function=RELU}
      return %y
    }""").calibrate([np.ones((1, length, 1)) for length in (2, 3, 1)])
    assert ranges(recorded)["y"] == (1, 6)


def test_called_subgraphs_are_read_where_all_their_values_show(monkeypatch):
    model = load(b"""graph main(%x: f32[1], %c: bool[]) {
      %y = STABLEHLO_COMPOSITE(%x)
        {name="twice", decomposition_subgraph_index=body, composite_attributes=[0,0,1,0,0,36,1]}
      %i, %p = WHILE(i32(0), %y) {cond_subgraph_index=less, body_subgraph_index=step}
      %q = IF(%c, %x) {then_subgraph_index=yes, else_subgraph_index=no}
      return %p, %q
    }
    graph body(%a: f32[1]) { %twice = MUL(%a, f32(2)) %b = NEG(%twice) return %b }
    graph less(%i: i32[], %a: f32[1]) { %b = LESS(%i, i32(3)) return %b }
    graph step(%i: i32[], %a: f32[1]) {
      %j = ADD(%i, i32(1))
      %looped = MUL(%a, f32(2))
      return %j, %looped
    }
    graph yes(%a: f32[1]) { %taken = NEG(%a) %b = ABS(%taken) return %b }
    graph no(%a: f32[1]) { %untaken = NEG(%a) %b = ABS(%untaken) return %b }
    """)
    graphs = range(model.subgraph_count)
    floats = {(g, t.index): t.name for g in graphs for t in model.tensors(g) if t.type == "FLOAT32"}
    seen = []
    monkeypatch.setattr(model, "_record", seen.extend)
    model.calibrate({"x": [[1.0], [3.0]], "c": [True, True]})
    found = {floats[each[:2]]: each[2:4] for each in seen}
    assert (found["twice"], found["taken"]) == ((2, 6), (-3, -1))
    assert not {"looped", "untaken"} & found.keys()


def test_weights_that_xnnpack_unpacks_are_not_misread(recorded):
    load(b"""graph main(%x: f32[1,2]) {
      %w = DEQUANTIZE(f16[2,2]{x"003c004000420044"})
      %y = FULLY_CONNECTED(%x, %w, _)
      return %y
    }""").calibrate(np.ones((1, 1, 2)))
    assert (ranges(recorded).get("w", (1, 4)), ranges(recorded)["y"]) == ((1, 4), (3, 7))


def test_a_lowered_copy_is_matched_by_name(recorded):
    x = np.arange(8.0).reshape(1, 1, 2, 2, 2)
    load(b"""model circle graph main(%x: f32[1,2,2,2]) {
      %norm = INSTANCE_NORM(%x, f32[1,1], f32[5,5]) {epsilon=0.000001}
      %y = NEG(%norm)
      return %y
    }""").calibrate(x)
    spread = 3 / math.sqrt(5)
    assert ranges(recorded)["norm"] == pytest.approx((5 - spread, 5 + spread))
    assert ranges(recorded)["y"] == pytest.approx((-5 - spread, -5 + spread))


def test_a_custom_operator_of_xnnpack(recorded):
    load(b"""graph main(%x: f32[1,2,2,3]) {
      %y = CUSTOM "Convolution2DTransposeBias"(%x, f32[2,2,2,3]{1}, f32[1,2])
        with {custom_options=x"010000000200000002000000"}
      return %y }""").calibrate(np.ones((1, 1, 2, 2, 3)))
    assert ranges(recorded)["y"] == (4, 5)


def test_signatures_that_the_samples_do_not_fit_are_named(recorded):
    with pytest.warns(ModelWarning, match=r"'one' is left out: input 'v' takes \[2\]"):
        load(TWO_ENTRIES).calibrate({"v": np.ones((1, 3))})
    assert recorded.keys() == {"b", "y"}
    load(TWO_ENTRIES).calibrate({"a": np.ones((1, 2)), "b": np.ones((1, 3))}, signature="one")
    with pytest.raises(UsageError, match="fit no signature\n  'one'.*\n  'two'"):
        load(TWO_ENTRIES).calibrate({"v": np.ones((1, 4))})
    with pytest.raises(UsageError, match=r"no signature 'three'; there are \['one', 'two'\]"):
        load(TWO_ENTRIES).calibrate({"v": np.ones((1, 2))}, signature="three")


def test_each_model_of_a_bundle(recorded):
    files = {
        "dense": tflite(DENSE),
        "lookup": tflite(LOOKUP),
        "other": tflite(QUANTIZED.replace(b"%x", b"%q")),
    }
    model = load(task(files))
    with pytest.warns(ModelWarning, match="'other' is left out"):
        model.calibrate({"features": X[:2], "ids": IDS, "mask": MASK})
    assert {"a", "rows"} <= recorded.keys()
    for name, data in files.items():
        model.select_model(name)
        assert (model.to_bytes("tflite") == data) == (name == "other")


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ({"id": IDS, "mask": MASK}, r"have 'id', but no input.*\['ids', 'mask'\]"),
        ({"ids": IDS}, r"no array for input 'mask', which takes FLOAT32 \[1, 3\]"),
        ({"ids": IDS[0], "mask": MASK[0]}, r"are \[N, 1, 3\], not \[1, 3\]\n.*array\[None\]"),
        ({"ids": IDS[:, 0], "mask": MASK}, r"'ids' takes.*not \[2, 3\]\n.*array\[:, None\]"),
        ({"ids": IDS, "mask": MASK[:1]}, "differ: 2 for 'ids', 1 for 'mask'"),
        ({"ids": IDS[:0], "mask": MASK[:0]}, "there are no samples"),
        ({"ids": 1, "mask": MASK}, "'ids' has no axis of samples"),
        ({"ids": IDS * 1.0, "mask": MASK}, "'ids' takes INT32, but sample 0 is float64"),
        ({"ids": IDS, "mask": MASK.astype(np.uint8)}, "'mask' takes FLOAT32, but.*uint8"),
        ({"ids": IDS << 31, "mask": MASK}, "'ids' takes INT32, which cannot hold the 4294967296"),
        ({"ids": IDS, "mask": MASK + 1e300}, "'mask' takes FLOAT32, which cannot hold"),
        ({"ids": IDS, "mask": MASK * np.nan}, "sample 0 has NaN for input 'mask'"),
        ([{"ids": IDS[0], "mask": MASK[0]}, {"ids": IDS[0]}], "sample 1 has no array for"),
        ([{"ids": [[1, 2], [3]], "mask": MASK[0]}], "cannot make an array of 'ids' of sample 0"),
        (IDS, "one unnamed array, but the inputs are"),
        ([], "there are no samples"),
        (3, "not int"),
        (__file__, "no .npz file"),
        ("missing.npz", "missing.npz: No such file"),
    ],
)
def test_wrong_samples(samples, message):
    with pytest.raises(UsageError, match=message):
        load(LOOKUP).calibrate(samples)


@pytest.fixture
def command(tmp_path):
    load(TWO_ENTRIES).save(tmp_path / "m.tflite")
    np.savez(tmp_path / "s.npz", v=np.ones((4, 2)))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "s.npz").read_bytes()[:100])

    def run(arguments, stderr=subprocess.PIPE):
        words = [sys.executable, "-m", "circle_shaper", "calibrate", *arguments.split()]
        return subprocess.run(words, cwd=tmp_path, stdout=subprocess.PIPE, stderr=stderr, text=True)

    return run


def test_the_command_writes_the_format_of_the_extension(command, tmp_path):
    done = command("m.tflite s.npz out.circle")
    assert (done.returncode, done.stdout) == (
        0,
        "recorded 2 of 4 tensors from 4 samples on 'one'\n",
    )
    assert done.stderr.startswith("warning: 'two' is left out")
    assert done.stderr.count("\n") == 1
    assert load(tmp_path / "out.circle").format == "circle"


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        ("m.tflite s.npz --signature two out.tflite", 2, "input 'v' takes [3]"),
        ("m.tflite cut.npz out.tflite", 2, "cannot read the samples in cut.npz"),
        ("missing s.npz out.tflite", 1, "error: missing"),
        ("m.tflite s.npz nowhere/out.tflite", 1, "there is no folder nowhere"),
    ],
)
def test_the_command_fails_without_a_file(command, tmp_path, arguments, status, text):
    done = command(arguments)
    assert (done.returncode, text in done.stderr) == (status, True), done.stderr
    assert not (tmp_path / "out.tflite").exists()


def test_a_terminal_shows_progress(command):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command("m.tflite s.npz out.tflite --signature one", stderr=terminal)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert b"0/4" in shown.read(4096)
