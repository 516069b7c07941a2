"""The package circle_shaper. It must be on PYTHONPATH, and SHAPER_TOOL must name the command."""

import html.parser
import inspect
import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
import threading
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import circle_shaper
from bundles import CACHE, DECODER, VISION, files_of, task
from circle_shaper import ModelError, ModelWarning, UsageError, load

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "res/examples"
CLASSIFIER, UNET = EXAMPLES / "classifier.txt", EXAMPLES / "unet.txt"
CHANNELS_FIRST = b"""graph main(%image: f32[1,3,8,8]) {
  %last = TRANSPOSE(%image, i32[0,2,3,1])
  %conv = CONV_2D(%last, f32[4,3,3,3]{noise}, f32[4]{0}) {padding=SAME, stride_h=2, stride_w=2}
  %relu = RELU(%conv)
  return %relu
}"""
TWO_ENTRIES = b"""
graph first(%a: f32[?,4], %size: i32[2]) { %x = RESHAPE(%a, %size) return %x }
graph second(%b: f32[?,4]) { %y = TANH(%b) return %y }
signature one = first(a=%a, size=%size) -> (x=%x)
signature two = second(b=%b) -> (z=%y, y=%y)"""
QUANTIZED = b"""graph main(%x: i8[1,4] {quantization={scale=[0.5], zero_point=[1]}}) {
  %y: i8[1,4] {quantization={scale=[0.5], zero_point=[1]}} = RELU(%x)
  return %y
}"""
SPARSE = b"graph main(%x: f32[1,4]) { %w = f32[2,4]{1,0,0,0,0,0,2,0} %y = FULLY_CONNECTED(%x, %w, _) return %y }"  # noqa: E501
HARD_SWISH = b"""graph main(%x: f32[1,4]) {
  %a = ADD(%x, f32(3))
  %b = RELU6(%a)
  %c = MUL(%x, %b)
  %y = MUL(%c, f32(0.16666667))
  return %y
}"""
INSTANCE_NORM = b"""graph main(%x: f32[1,4,4,2]) {
  %m = MEAN(%x, i32[1,2]) {keep_dims=true}
  %d = SQUARED_DIFFERENCE(%m, %x)
  %v = MEAN(%d, i32[1,2]) {keep_dims=true}
  %e = ADD(f32(0.001), %v)
  %r = RSQRT(%e)
  %s = MUL(f32[2,3], %r)
  %a = MUL(%s, %x)
  %b = MUL(%s, %m)
  %c = SUB(f32[5,5], %b)
  %y = ADD(%c, %a)
  return %y
}"""


def tflite(source):
    return load(source).to_bytes("tflite")


class InFolder(unittest.TestCase):
    def setUp(self):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("error")


class Module(InFolder):
    def test_a_draft_for_a_target_is_written_with_warnings(self):
        Path("m.tflite").write_bytes(tflite(CHANNELS_FIRST))
        model = circle_shaper.load("m.tflite")
        model.resize({model.inputs[0].name: [1, 3, "h", "w"]})
        done = model.optimize(level=2, target="micro")
        self.assertEqual((done.rewrites.get("fuse_activation_function"), done.lowerings), (1, {}))
        shape = model.outputs[0].shape
        self.assertEqual((shape[0], shape[1].evaluate(h=224, w=224)), (1, 112))
        self.assertEqual(shape.evaluate(h=np.int64(5), w=224), (1, 3, 112, 4))
        self.assertEqual((shape[2].symbols, shape.is_static), ({"w"}, False))
        with self.assertWarnsRegex(ModelWarning, "micro does not read Circle") as caught:
            model.save("out.circle")
        self.assertIn("needs static shapes", str(caught.warnings[0].message))
        self.assertEqual(caught.filename, __file__)
        self.assertEqual(load("out.circle").format, "circle")
        self.assertEqual(load(model.to_bytes("tflite")).format, "tflite")
        model.set_input_shapes([[1, 3, 6, 6]])
        self.assertEqual(model.target_fit.obstacles, [])

    def test_a_draft_runs_once_it_is_static(self):
        model = load(b"""graph main(%x: f32[1,4,4,3]) {
          %up = RESIZE_BILINEAR(%x, i32[8,8]) %y = TANH(%up) return %y }""")
        model.resize([[1, "h", "w", 3]])
        model.optimize(target="micro")
        with self.assertWarnsRegex(ModelWarning, "also in the way:\n  RESIZE_BILINEAR"):
            model.to_bytes()
        model.set_input_shapes([[1, 5, 6, 3]])
        model.optimize()
        self.assertEqual(load(model.to_bytes()).outputs[0].shape, (1, 10, 12, 3))

    def test_what_cannot_run_on_the_target_is_not_written(self):
        model = load(b'graph main(%x: f32[?]) { %y: f32[?] = CUSTOM "Mine"(%x) return %y }')
        warnings.simplefilter("ignore")
        model.optimize(target="micro")
        with self.assertRaises(ModelError) as caught:
            model.save("out.tflite")
        self.assertEqual((caught.exception.operator, os.listdir()), ("CUSTOM", []))

    def test_each_edit_writes_what_the_command_writes(self):
        warnings.simplefilter("ignore")
        plain = CLASSIFIER.read_bytes()
        cases = [
            (plain, "--resize [2,33,33,3]", lambda m: m.resize([np.array([2, 33, 33, 3])])),
            (plain, "--rebatch n", lambda m: m.rebatch("n")),
            (plain, "-O2", lambda m: m.optimize()),
            (plain, "-O1 --fuse_activation_function=false",
             lambda m: m.optimize(1, disable="fuse_activation_function")),
            (plain, "--fuse_mul_with_conv", lambda m: m.optimize(0, enable=["fuse_mul_with_conv"])),
            (plain, "--change_inputs relu --change_outputs flat",
             lambda m: m.cut(inputs=m.tensor("relu"), outputs=["flat"])),
            (plain, "--select_operators 1-3", lambda m: m.select_operators(m.operators()[1:4])),
            (plain, "--rename image=x", lambda m: m.rename({"image": "x"})),
            (plain, "--strip", lambda m: m.strip()),
            (plain, "--annotate", lambda m: m.annotate()),
            (plain, "--generate_profile_data", lambda m: m.generate_profile_data()),
            (plain, "--plan_memory", lambda m: m.plan_memory()),
            (plain, "--memory_budget 20000", lambda m: m.plan_memory(20000)),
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
        for text, options, edit in cases:
            with self.subTest(options):
                Path("in.tflite").write_bytes(before := tflite(text))
                command = [os.environ["SHAPER_TOOL"], "in.tflite", "out.tflite", *options.split()]
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                edit(model := load(Path("in.tflite")))
                self.assertEqual(model.to_bytes(), Path("out.tflite").read_bytes())
                self.assertNotEqual(model.to_bytes(), before)

    def test_the_other_format_is_no_surprise(self):
        for format, fused in [(None, False), ("circle", True)]:
            model = load(load(INSTANCE_NORM).to_bytes("circle"))
            self.assertEqual("fuse_instnorm" in model.optimize(1, format=format).rewrites, fused)
            if not fused:
                self.assertEqual(load(model.to_bytes("tflite")).format, "tflite")
        model = load(tflite(HARD_SWISH))
        model.optimize()
        with self.assertWarnsRegex(ModelWarning, "chosen for TFLite.*HARD_SWISH"):
            model.save("out.circle")
        model = load(tflite(HARD_SWISH))
        model.optimize(format="circle")
        model.save("out.circle")
        model.plan_memory()
        with self.assertWarnsRegex(ModelWarning, "ignores the plan"):
            model.save("out.circle")

    def test_queries(self):
        self.assertIn("'conv': stored no shape", load(CLASSIFIER).check()[0])
        model = load(tflite(CLASSIFIER))
        dense = model.operators()[5]
        self.assertEqual((dense.kind, dense.inputs[0].name), ("FULLY_CONNECTED", "flat"))
        self.assertEqual((dense.inputs[2], dense.cost.macs), (None, 5120))
        self.assertEqual(model.summary.resolved, len(model.tensors()))
        self.assertEqual(json.loads(model.report("json"))["version"], 1)
        self.assertEqual((model.check(), model.memory_plan), ([], None))
        self.assertEqual(model.diff(model.to_text(weights=True).encode()), [])
        model.require_static()
        model.plan_memory(20000)
        plan = model.memory_plan
        self.assertEqual(max(block.offset + block.bytes for block in plan.blocks), plan.bytes)
        self.assertTrue(model.diff(CLASSIFIER))
        self.assertEqual(load(QUANTIZED).inputs[0].scales, (0.5,))

    def test_dynamic_queries(self):
        model = load(UNET)
        model.set_input_shapes({"image": ["n", "h", "w", 3]})
        holds = [all(r.holds(n=1, h=h, w=8) for r in model.requirements) for h in (7, 8)]
        self.assertEqual(holds, [False, True])
        self.assertIn("h", model.explain("down1"))
        with self.assertRaisesRegex(ModelError, "image"):
            model.require_static()
        macs, peak = model.cost().macs, model.cost().peak_bytes
        model.set_input_shapes({"image": [2, 8, 12, 3]})
        self.assertEqual(macs.evaluate(n=2, h=8, w=12), model.cost().macs)
        self.assertEqual(peak.evaluate(n=2, h=8, w=12), model.cost().peak_bytes)

    def test_signatures_of_one_edit_do_not_stay_selected(self):
        model = load(TWO_ENTRIES)
        model.set_input_shapes({"b": [3, 4]}, signatures=["two"])
        self.assertEqual(model.inputs[0].name, "a")
        self.assertEqual(model.signatures["two"].outputs["z"].shape, (3, 4))
        model.set_input_values("size", [2, 6])
        self.assertEqual(model.outputs[0].shape, (2, 6))
        model.set_input_values("size", None)
        model.select_signature("two")
        model.rename({"a": "c"}, signatures="one")
        self.assertEqual(model.inputs[0].name, "b")

    def test_a_tensor_stands_for_itself_whatever_its_name(self):
        model = load(b"""
            graph first(%x: f32[2]) {
              %a "twin" = NEG(%x) %b "twin" = TILE(%a, i32[2]) %y = ABS(%b) return %y
            }
            graph second(%x: f32[7]) { %a "" = NEG(%x) %y = ABS(%a) return %y }
            signature one = first(x=%x) -> (y=%y)
            signature two = second(x=%x) -> (y=%y)""")
        for tensor in (*model.tensors(0), *model.tensors(1)):
            self.assertEqual(model.tensor(tensor), tensor)
        unnamed, last = model.tensors(1)[1:]
        with self.assertRaisesRegex(UsageError, "is not in subgraph 0"):
            model.cut(outputs=unnamed)
        with self.assertRaisesRegex(UsageError, "selected signature's subgraph"):
            model.select_operators(model.operators(1))
        model.cut(outputs=model.operators()[1].outputs)
        self.assertEqual(model.outputs[0].shape, (4,))
        model.cut(outputs=unnamed, signatures="two")
        with self.assertRaisesRegex(UsageError, "ask for it again"):
            model.tensor(last)

    def test_a_tensor_takes_back_values_that_fail(self):
        model = load(TWO_ENTRIES)
        model.set_input_shapes({"a": [2, 4]})
        size = model.inputs[1]
        model.set_input_values(size, [3, 3])
        self.assertRaises(ModelError, model.tensors)
        model.set_input_values(size, None)
        self.assertEqual(len(model.outputs[0].shape), 2)

    def test_a_budget_is_a_whole_number(self):
        model = load(CLASSIFIER)
        for budget in ("256K", 1e6, 0):
            with self.assertRaisesRegex(UsageError, "whole number of bytes"):
                model.plan_memory(budget)
        model.plan_memory(np.int64(1 << 20))
        self.assertIsNotNone(model.memory_plan)

    def test_assumptions(self):
        model = load(UNET)
        model.set_input_shapes([[1, "h", "w", 3]])
        model.assume("h == 8")
        for bad in ("w == 7", "nothing < 3", "w <"):
            self.assertRaises(circle_shaper.Error, model.assume, bad)
        self.assertEqual((model.assumptions, model.outputs[0].shape[1]), (["h == 8"], 8))
        self.assertRaises(UsageError, model.retract, "w == 7")
        model.retract("h == 8")
        self.assertEqual(str(model.outputs[0].shape), "(1, h, w, 6)")

    def test_errors_carry_their_place(self):
        model = load(CLASSIFIER)
        model.set_input_shapes([[2, 32, 32, 3]])
        with self.assertRaises(ModelError) as caught:
            model.save("out.tflite")
        error = pickle.loads(pickle.dumps(caught.exception))
        place = error.subgraph, error.operator, error.operator_index, error.tensor
        self.assertEqual(place, (0, "RESHAPE", 4, "flat"))
        self.assertIn("RESHAPE", repr(model))

    def test_bad_arguments(self):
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
            self.assertRaises(UsageError, call)
        self.assertRaises(TypeError, model.resize, [[1.5, 32, 32, 3]])
        self.assertRaises(ModelError, load, "missing.tflite")
        self.assertRaises(ModelError, load, tflite(CLASSIFIER)[:200])
        self.assertEqual(model.diff(CLASSIFIER), [])

    def test_names_and_paths_that_are_no_utf8(self):
        data = tflite(CLASSIFIER).replace(b"image", b"\xff:[1]")
        Path(path := os.fsdecode(b"\xfe.tflite")).write_bytes(data)
        model = load(path)
        model.resize({model.inputs[0].name: [3, 32, 32, 3]})
        model.save(path)
        self.assertEqual(load(path).outputs[0].shape, (3, 10))

    def test_bundles(self):
        members = {"TF_LITE_PREFILL_DECODE": DECODER, "TF_LITE_VISION": VISION}
        data = task({name: tflite(text.encode()) for name, text in members.items()})
        Path("in.task").write_bytes(data)
        subprocess.run([os.environ["SHAPER_TOOL"], "in.task", "out.task", *CACHE], check=True)
        bundle = load(data)
        self.assertEqual(bundle.bundled_models, list(members))
        bundle.select_model("TF_LITE_VISION")
        bundle.resize({"kv_cache_0": [1, 200, 8]})
        bundle.require_static()
        self.assertEqual(bundle.inputs[0].name, "image")
        self.assertEqual(bundle.to_bytes(), Path("out.task").read_bytes())
        self.assertEqual(bundle.to_bytes("tflite"), files_of(bundle.to_bytes())["TF_LITE_VISION"])
        with self.assertRaises(ModelError) as caught:
            bundle.set_input_shapes({"image": [1, 9, 9, 3]})
            bundle.to_bytes()
        self.assertEqual(caught.exception.model, "TF_LITE_VISION")

    def test_the_report_stays_inside_its_frame(self):
        model = load(CLASSIFIER)
        model.rename({"image": '"></iframe><b>'})
        tags = []
        parser = html.parser.HTMLParser()
        parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
        parser.feed(model._repr_html_())
        [(tag, attributes)] = tags
        self.assertEqual((tag, attributes["sandbox"]), ("iframe", "allow-scripts"))
        self.assertEqual(attributes["srcdoc"], model.report("html"))

    def test_traces_are_logged(self):
        with self.assertLogs("circle_shaper", "DEBUG") as logs:
            load(CLASSIFIER, trace=True).check()
        self.assertIn("CONV_2D", logs.output[0])

    def test_python_runs_during_a_call(self):
        # Loading waits for this thread to write, which it can only while the GIL is free.
        os.mkfifo("pipe")
        models = []
        reader = threading.Thread(target=lambda: models.append(load("pipe")))
        reader.start()
        Path("pipe").write_bytes(CLASSIFIER.read_bytes())
        reader.join()
        self.assertEqual(models[0].outputs[0].shape, (1, 10))

    def test_threads_share_models(self):
        models = [load(CLASSIFIER), load(CLASSIFIER)]

        def work(step):
            model, other = models[step % 2], models[1 - step % 2]
            model.resize([[1 + step % 5, 32, 32, 3]])
            model.diff(other)
            saved = load(model.to_bytes())
            return saved.inputs[0].shape[0] == saved.outputs[0].shape[0]

        with ThreadPoolExecutor(4) as pool:
            self.assertTrue(all(pool.map(work, range(60))))

    def test_no_signal_is_caught(self):
        code = (
            "caught = lambda: [l for l in open('/proc/self/status') if l.startswith('SigCgt')]\n"
            "before = caught(); import circle_shaper, sys\n"
            "circle_shaper.load(sys.argv[1]).save('out.tflite'); assert caught() == before"
        )
        self.assertEqual(subprocess.run([sys.executable, "-c", code, CLASSIFIER]).returncode, 0)

    def test_everything_public_has_a_docstring(self):
        for name in circle_shaper.__all__:
            item = getattr(circle_shaper, name)
            members = vars(item).items() if inspect.isclass(item) else []
            for key, each in [(name, item), *members]:
                if not key.startswith("_") and (callable(each) or isinstance(each, property)):
                    self.assertTrue(each.__doc__, key)

    def test_the_stub_is_current(self):
        stubgen = ["-m", "nanobind.stubgen", "-q", "-m", "circle_shaper._core", "-o", "_core.pyi"]
        subprocess.run([sys.executable, *stubgen], check=True)
        stub = ROOT / "compiler/python/circle_shaper/_core.pyi"
        self.assertEqual(stub.read_text(), Path("_core.pyi").read_text(), "run ./dev docs")

    def test_the_manual_runs(self):
        warnings.simplefilter("ignore")
        Path("m.tflite").write_bytes(tflite(CHANNELS_FIRST))
        page = (ROOT / "docs/python.md").read_text()
        blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
        self.assertTrue(blocks)
        exec("\n".join(blocks), {})


if __name__ == "__main__":
    unittest.main()
