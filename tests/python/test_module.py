"""What the package's methods do."""

import copy
import html.parser
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from samples import (
    CHANNELS_FIRST,
    CLASSIFIER,
    HARD_SWISH,
    INSTANCE_NORM,
    POOLED,
    QUANTIZED,
    SPARSE,
    TWO_ENTRIES,
    UNET,
    tflite,
)

import circle_shaper
from bundles import CACHE, DECODER, VISION, files_of, task
from circle_shaper import ModelError, UsageError, load

pytestmark = [pytest.mark.filterwarnings("error"), pytest.mark.usefixtures("in_folder")]


def test_a_model_is_not_written_before_it_fits_its_target():
    model = load(tflite(CHANNELS_FIRST))
    model.resize({model.inputs[0].name: [1, 3, "h", "w"]})
    model.optimize(level=2, target="micro")
    shape = model.outputs[0].shape
    assert shape.evaluate(h=np.int64(5), w=224) == (1, 3, 112, 4)
    assert (shape[2].symbols, shape.is_static) == ({"w"}, False)
    with pytest.raises(ModelError, match="needs static shapes"):
        model.save("out.tflite")
    model.set_input_shapes([[1, 3, 6, 6]])
    assert model.target_fit.obstacles == []
    with pytest.raises(UsageError, match="reads only"):
        model.save("out.circle")
    assert os.listdir() == []
    assert load(model.to_bytes()).outputs[0].shape == (1, 3, 3, 4)


def test_what_cannot_run_on_the_target_is_not_written():
    model = load(b'graph main(%x: f32[?]) { %y: f32[?] = CUSTOM "Mine"(%x) return %y }')
    model.optimize(target="micro")
    with pytest.raises(ModelError) as caught:
        model.save("out.tflite")
    assert (caught.value.operator, os.listdir()) == ("CUSTOM", [])


EDITS = [
    (CLASSIFIER, "--resize [2,33,33,3]", lambda m: m.resize([np.array([2, 33, 33, 3])])),
    (CLASSIFIER, "--rebatch n", lambda m: m.rebatch("n")),
    (CLASSIFIER, "-O2", lambda m: m.optimize()),
    (CLASSIFIER, "-O1 --fuse_activation_function=false",
     lambda m: m.optimize(1, disable="fuse_activation_function")),
    (CLASSIFIER, "--fuse_mul_with_conv", lambda m: m.optimize(0, enable=["fuse_mul_with_conv"])),
    (CLASSIFIER, "--change_inputs relu --change_outputs flat",
     lambda m: m.cut(inputs=m.tensor("relu"), outputs=["flat"])),
    (CLASSIFIER, "--select_operators 1-3", lambda m: m.select_operators(m.operators()[1:4])),
    (CLASSIFIER, "--rename image=x", lambda m: m.rename({"image": "x"})),
    (CLASSIFIER, "--strip", lambda m: m.strip()),
    (CLASSIFIER, "--annotate", lambda m: m.annotate()),
    (CLASSIFIER, "--generate_profile_data", lambda m: m.generate_profile_data()),
    (CLASSIFIER, "--plan_memory", lambda m: m.plan_memory()),
    (CLASSIFIER, "--memory_budget 20000", lambda m: m.plan_memory(20000)),
    (CLASSIFIER, "--arena_budget 22000 --arena_for arm32",
     lambda m: m.fit_arena(22000, build="arm32")),
    (HARD_SWISH, "-O2 --target litert", lambda m: m.optimize(target="litert")),
    (SPARSE, "--sparsify_tensor w --sparsify_format d,s",
     lambda m: m.sparsify("w", dimensions="d,s")),
    (QUANTIZED, "--input_type float32", lambda m: m.set_input_type("float32")),
    (QUANTIZED, "--output_type y:uint8", lambda m: m.set_output_type({"y": "uint8"})),
    (TWO_ENTRIES, "--keep_signatures two", lambda m: m.keep_signatures("two")),
    (TWO_ENTRIES, "--signature two --input_shapes b:[3,4]",
     lambda m: m.set_input_shapes({"b": (3, 4)}, signatures="two")),
    (TWO_ENTRIES, "--freeze_input size=[-1,2]",
     lambda m: m.freeze_input("size", np.array([-1, 2]))),
    (TWO_ENTRIES, "--dynamic_batch_to_single_batch",
     lambda m: m.dynamic_batch_to_single_batch()),
]  # fmt: skip


@pytest.mark.parametrize(("text", "options", "edit"), EDITS, ids=[each[1] for each in EDITS])
def test_each_edit_writes_what_the_command_writes(tool, text, options, edit):
    Path("in.tflite").write_bytes(before := tflite(text))
    tool.run("in.tflite", "out.tflite", *options.split())
    edit(model := load(Path("in.tflite")))
    assert model.to_bytes() == Path("out.tflite").read_bytes()
    assert model.to_bytes() != before


def test_rewrites_are_for_the_format_that_is_given():
    for format, fused in [(None, True), ("circle", True), ("tflite", False)]:
        model = load(load(INSTANCE_NORM).to_bytes("circle"))
        assert ("fuse_instnorm" in model.optimize(1, format=format).rewrites) == fused


def test_a_plan_is_made_again_for_the_format_that_is_written():
    model = load(tflite(CLASSIFIER))
    model.plan_memory()
    circle = model.to_bytes("circle")
    assert b"ONE_execution_plan_table" in circle
    assert b"OfflineMemoryAllocation" not in circle
    assert load(model.to_bytes("tflite")).memory_plan.bytes == 20480


def test_a_budget_holds_for_later_edits():
    model = load(tflite(CLASSIFIER))
    model.plan_memory(21000)
    with pytest.raises(ModelError, match="21000 cannot be met"):
        model.rebatch(2)
    model.plan_memory()
    with pytest.raises(ModelError, match="keeps the budget"):
        model.rebatch(2)
    model.drop_budget()
    model.rebatch(2)
    assert model.memory_plan.bytes > 21000


def test_input_shapes_that_change_the_meaning_are_not_written():
    model = load(POOLED)
    model.set_input_shapes([[1, 8, 8, 2]])
    assert model.outputs[0].shape == (1, 2, 2, 2)
    assert "AVERAGE_POOL_2D" in model.changed_meanings[0]
    with pytest.raises(ModelError, match=r"(?s)--resize.*--keep_constants"):
        model.to_bytes()
    edited, resized = copy.copy(model), copy.copy(model)
    edited.rename({"x": "image"})
    with pytest.raises(ModelError, match="--keep_constants"):
        edited.to_bytes()
    resized.resize([[1, 8, 8, 2]])
    assert load(resized.to_bytes()).outputs[0].shape == (1, 1, 1, 2)
    model.set_input_shapes([[1, 8, 8, 2]], keep_constants=True)
    assert load(model.to_bytes()).outputs[0].shape == (1, 2, 2, 2)


def test_queries():
    assert "'conv': stored no shape" in load(CLASSIFIER).check()[0]
    model = load(tflite(CLASSIFIER))
    dense = model.operators()[5]
    assert (dense.kind, dense.inputs[0].name) == ("FULLY_CONNECTED", "flat")
    assert (dense.inputs[2], dense.cost.macs) == (None, 5120)
    assert model.summary.resolved == len(model.tensors())
    assert json.loads(model.report("json"))["version"] == 1
    assert (model.check(), model.memory_plan) == ([], None)
    assert model.diff(model.to_text(weights=True).encode()) == []
    model.require_static()
    model.plan_memory(20000)
    plan = model.memory_plan
    assert max(block.offset + block.bytes for block in plan.blocks) == plan.bytes
    assert model.diff(CLASSIFIER)
    assert load(QUANTIZED).inputs[0].scales == (0.5,)


def test_dynamic_queries():
    model = load(UNET)
    model.set_input_shapes({"image": ["n", "h", "w", 3]})
    holds = [all(r.holds(n=1, h=h, w=8) for r in model.requirements) for h in (7, 8)]
    assert holds == [False, True]
    assert "h" in model.explain("down1")
    with pytest.raises(ModelError, match="image"):
        model.require_static()
    macs, peak = model.cost().macs, model.cost().peak_bytes
    model.set_input_shapes({"image": [2, 8, 12, 3]})
    assert macs.evaluate(n=2, h=8, w=12) == model.cost().macs
    assert peak.evaluate(n=2, h=8, w=12) == model.cost().peak_bytes


def test_signatures_of_one_edit_do_not_stay_selected():
    model = load(TWO_ENTRIES)
    model.set_input_shapes({"b": [3, 4]}, signatures=["two"])
    assert model.inputs[0].name == "a"
    assert model.signatures["two"].outputs["z"].shape == (3, 4)
    model.set_input_values("size", [2, 6])
    assert model.outputs[0].shape == (2, 6)
    model.set_input_values("size", None)
    model.select_signature("two")
    model.rename({"a": "c"}, signatures="one")
    assert model.inputs[0].name == "b"


def test_a_tensor_stands_for_itself_whatever_its_name():
    model = load(b"""
        graph first(%x: f32[2]) {
          %a "twin" = NEG(%x) %b "twin" = TILE(%a, i32[2]) %y = ABS(%b) return %y
        }
        graph second(%x: f32[7]) { %a "" = NEG(%x) %y = ABS(%a) return %y }
        signature one = first(x=%x) -> (y=%y)
        signature two = second(x=%x) -> (y=%y)""")
    for tensor in (*model.tensors(0), *model.tensors(1)):
        assert model.tensor(tensor) == tensor
    unnamed, last = model.tensors(1)[1:]
    with pytest.raises(UsageError, match="is not in subgraph 0"):
        model.cut(outputs=unnamed)
    with pytest.raises(UsageError, match="selected signature's subgraph"):
        model.select_operators(model.operators(1))
    model.cut(outputs=model.operators()[1].outputs)
    assert model.outputs[0].shape == (4,)
    model.cut(outputs=unnamed, signatures="two")
    with pytest.raises(UsageError, match="ask for it again"):
        model.tensor(last)


def test_a_tensor_takes_back_values_that_fail():
    model = load(TWO_ENTRIES)
    model.set_input_shapes({"a": [2, 4]})
    size = model.inputs[1]
    model.set_input_values(size, [3, 3])
    with pytest.raises(ModelError):
        model.tensors()
    model.set_input_values(size, None)
    assert len(model.outputs[0].shape) == 2


def test_a_budget_is_a_whole_number():
    model = load(CLASSIFIER)
    for budget in ("256K", 1e6, 0):
        with pytest.raises(UsageError, match="whole number of bytes"):
            model.plan_memory(budget)
    model.plan_memory(np.int64(1 << 20))
    assert model.memory_plan is not None


def test_assumptions():
    model = load(UNET)
    model.set_input_shapes([[1, "h", "w", 3]])
    model.assume("h == 8")
    for bad in ("w == 7", "nothing < 3", "w <"):
        with pytest.raises(circle_shaper.Error):
            model.assume(bad)
    assert (model.assumptions, model.outputs[0].shape[1]) == (["h == 8"], 8)
    with pytest.raises(UsageError):
        model.retract("w == 7")
    model.retract("h == 8")
    assert str(model.outputs[0].shape) == "(1, h, w, 6)"


def test_errors_carry_their_place():
    model = load(CLASSIFIER)
    model.set_input_shapes([[2, 32, 32, 3]])
    with pytest.raises(ModelError) as caught:
        model.save("out.tflite")
    error = pickle.loads(pickle.dumps(caught.value))
    place = error.subgraph, error.operator, error.operator_index, error.tensor
    assert place == (0, "RESHAPE", 4, "flat")
    assert "RESHAPE" in repr(model)


def test_bad_arguments():
    model = load(CLASSIFIER)
    for call in [
        lambda: model.resize({"nothing": [1]}),
        lambda: model.resize([1, 32, 32, 3]),
        lambda: model.resize({}),
        lambda: model.resize({"image": [1, 2**40, 32, 3]}),
        lambda: model.optimize(3),
        lambda: model.optimize(target="toaster"),
        lambda: model.to_bytes("onnx"),
        lambda: model.plan_memory(0),
        lambda: model.cut(),
        lambda: model.save("a\0b"),
        lambda: circle_shaper.Formula("h").evaluate(w=1),
    ]:
        with pytest.raises(UsageError):
            call()
    with pytest.raises(TypeError):
        model.resize([[1.5, 32, 32, 3]])
    with pytest.raises(ModelError):
        load("missing.tflite")
    with pytest.raises(ModelError):
        load(tflite(CLASSIFIER)[:200])
    assert model.diff(CLASSIFIER) == []


def test_names_and_paths_that_are_no_utf8():
    data = tflite(CLASSIFIER).replace(b"image", b"\xff:[1]")
    Path(path := os.fsdecode(b"\xfe.tflite")).write_bytes(data)
    model = load(path)
    model.resize({model.inputs[0].name: [3, 32, 32, 3]})
    model.save(path)
    assert load(path).outputs[0].shape == (3, 10)


def test_bundles(tool):
    members = {"TF_LITE_PREFILL_DECODE": DECODER, "TF_LITE_VISION": VISION}
    data = task({name: tflite(text.encode()) for name, text in members.items()})
    Path("in.task").write_bytes(data)
    tool.run("in.task", "out.task", *CACHE)
    bundle = load(data)
    assert bundle.bundled_models == list(members)
    bundle.select_model("TF_LITE_VISION")
    bundle.resize({"kv_cache_0": [1, 200, 8]})
    bundle.require_static()
    assert bundle.inputs[0].name == "image"
    assert bundle.to_bytes() == Path("out.task").read_bytes()
    assert bundle.to_bytes("tflite") == files_of(bundle.to_bytes())["TF_LITE_VISION"]
    with pytest.raises(ModelError) as caught:
        bundle.set_input_shapes({"image": [1, 9, 9, 3]})
        bundle.to_bytes()
    assert caught.value.model == "TF_LITE_VISION"


def test_the_report_stays_inside_its_frame():
    model = load(CLASSIFIER)
    model.rename({"image": '"></iframe><b>'})
    tags = []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(model._repr_html_())
    [(tag, attributes)] = tags
    assert (tag, attributes["sandbox"]) == ("iframe", "allow-scripts")
    assert attributes["srcdoc"] == model.report("html")


def test_traces_are_logged(caplog):
    with caplog.at_level("DEBUG", "circle_shaper"):
        load(CLASSIFIER, trace=True).check()
    assert "CONV_2D" in caplog.messages[0]


def test_a_lowering_for_the_default_target_is_in_the_file_only():
    model = load(
        b"""model tflite graph main(%x: f32[n,3,4]) {
            %y = PAD(%x, i32[3,2]{0,0,1,2,0,0}) return %y }"""
    )
    model.set_input_shapes([[2, 3, 4]])
    assert "RESHAPE" in load(model.to_bytes()).to_text()
    assert "RESHAPE" not in model.to_text()
