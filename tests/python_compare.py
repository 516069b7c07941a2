"""circle_shaper.compare, on models that agree and on models with a planted fault."""

import math
import subprocess
import sys
import unittest
from pathlib import Path

import numpy as np

from bundles import DECODER, VISION, task
from circle_shaper import ModelError, UsageError, compare, load
from python_module import CLASSIFIER, EXAMPLES, INSTANCE_NORM, QUANTIZED, UNET, InFolder, tflite

CHAIN = b"""graph main(%x: f32[2,4]) {
  %a = TANH(%x)
  %b = MUL(%a, f32(2))
  %c = ADD(%b, f32(1))
  return %a, %c
}"""
WRONG = CHAIN.replace(b"f32(2)", b"f32(2.5)")


class Compare(InFolder):
    def test_a_rewrite_agrees(self):
        model = load(CLASSIFIER)
        model.optimize()
        result = compare(CLASSIFIER, model)
        self.assertTrue(result, result)
        self.assertEqual(
            ([o.name for o in result.outputs], result.first_difference), (["scores"], None)
        )

    def test_the_largest_error_and_the_first_tensor(self):
        x = np.linspace(-1, 2, 8).reshape(2, 4)
        result = compare(CHAIN, WRONG, inputs={"x": x})
        self.assertFalse(result)
        self.assertEqual(result.outputs[0].error, 0)
        self.assertAlmostEqual(result.outputs[1].error, 0.5 * math.tanh(2), 5)
        first = result.first_difference
        self.assertEqual((first.name, first.operator), ("b", "MUL #1"))
        self.assertTrue(compare(CHAIN, WRONG, atol=0.5))

    def test_without_inner_names_the_output_is_first(self):
        model = load(WRONG)
        model.strip()
        model.rename({"x": "input", "c": "result"})
        self.assertEqual(compare(CHAIN, model).first_difference.name, "c")

    def test_the_seed_decides(self):
        errors = [compare(CHAIN, WRONG, seed=seed).outputs[1].error for seed in (1, 1, 2)]
        self.assertEqual((errors[0] == errors[1], errors[1] == errors[2]), (True, False))

    def test_dynamic_inputs_get_shapes_that_run(self):
        self.assertEqual(compare(UNET, UNET).outputs[0].shapes[0], (2, 8, 8, 6))
        fixed = load(UNET)
        fixed.set_input_shapes([[1, 12, 20, 3]])
        self.assertEqual(compare(UNET, fixed).outputs[0].shapes[0], (1, 12, 20, 6))
        given = compare(UNET, UNET, shapes={"image": [3, 4, 4, 3]})
        self.assertEqual(given.outputs[0].shapes[0], (3, 4, 4, 6))
        self.assertRaises(UsageError, compare, UNET, fixed, shapes={"image": [3, 4, 4, 3]})
        self.assertRaises(UsageError, compare, UNET, UNET, shapes={"picture": [1]})
        self.assertRaises(ModelError, compare, UNET, UNET, shapes={"image": [1, 5, 5, 3]})

    def test_ids_cover_their_table_and_stay_in_it(self):
        text = "graph main(%ids: i32[1,64]) {{ %flat = RESHAPE(%ids, i32[64]) %y = GATHER(f32[5]{{0,1,2,3,{}}}, %flat) return %y }}"  # noqa: E501
        result = compare(text.format(4).encode(), text.format(7).encode())
        self.assertEqual(result.outputs[0].error, 3)
        self.assertTrue(compare(EXAMPLES / "decoder.txt", EXAMPLES / "decoder.txt"))

    def test_quantised_and_float_edges_get_the_same_numbers(self):
        model = load(QUANTIZED)
        model.set_input_type("float32")
        model.set_output_type("uint8")
        [output] = compare(QUANTIZED, model).outputs
        self.assertEqual((output.error, output.magnitude > 1), (0, True))

    def test_large_integers_must_be_equal(self):
        text = "graph main(%x: i64[2]) {{ %y = ADD(%x, i64({})) return %y }}"
        result = compare(text.format(2**60).encode(), text.format(2**60 + 1).encode())
        self.assertEqual((result.ok, result.outputs[0].error), (False, 1))

    def test_nan_proves_nothing(self):
        root = b"graph main(%x: f32[8]) { %n = NEG(%x) %y = SQRT(%n) return %y }"
        self.assertTrue(compare(root, root))
        self.assertEqual(compare(root, root.replace(b"NEG", b"ABS")).outputs[0].error, math.inf)
        self.assertFalse(compare(root, root, inputs={"x": np.ones(8)}))

    def test_a_lost_output_is_no_agreement(self):
        self.assertFalse(compare(CHAIN, CHAIN.replace(b"%a, %c", b"%c")))

    def test_every_signature_runs(self):
        text = b"""graph f(%a: f32[2]) { %x = TANH(%a) return %x }
            graph g(%b: f32[2]) { %t = EXP(%b) %y = NEG(%t) return %y }
            signature one = f(a=%a) -> (x=%x)
            signature two = g(b=%b) -> (y=%y)"""
        wrong = text.replace(b"EXP", b"ABS")
        first = compare(text, wrong).first_difference
        self.assertEqual((first.entry, first.name), ("two", "t"))
        self.assertTrue(compare(text, wrong, signature="one"))
        self.assertRaises(UsageError, compare, text, wrong, signature="three")

    def test_circle_operators_are_lowered(self):
        model = load(INSTANCE_NORM)
        model.optimize(1, format="circle")
        result = compare(INSTANCE_NORM, model.to_bytes("circle"))
        self.assertTrue(result, result)
        self.assertIn("instance_norm", result.notes[0])

    def test_bundles(self):
        def bundle(decoder):
            return task({"text": tflite(decoder.encode()), "vision": tflite(VISION.encode())})

        result = compare(bundle(DECODER), load(bundle(DECODER.replace("RELU", "ABS"))))
        wrong = [(o.entry, o.name) for o in result.outputs if not o.ok]
        self.assertEqual((wrong, len(result.outputs)), ([("text/decode", "z")], 3))

    def test_exit_statuses(self):
        Path("a.tflite").write_bytes(tflite(CHAIN))
        load(WRONG).save("b.circle")
        np.savez("zeros.npz", x=np.zeros((2, 4)))
        for arguments, status, text in [
            (["a.tflite"], 0, "the models agree"),
            (["b.circle"], 3, "from MUL #1, is 'b'"),
            (["b.circle", "--inputs", "zeros.npz"], 0, "largest error 0"),
            (["missing"], 1, "error: missing"),
            (["a.tflite", "--shape", "x=3,4"], 2, "no shape of input 'x'"),
        ]:
            command = [sys.executable, "-m", "circle_shaper", "compare", "a.tflite", *arguments]
            done = subprocess.run(command, capture_output=True, text=True)
            self.assertEqual(done.returncode, status)
            self.assertIn(text, done.stdout + done.stderr)


if __name__ == "__main__":
    unittest.main()
