"""Compares the lowering of MaxPoolWithArgmax on LiteRT with TensorFlow's definition in numpy."""

import argparse
import random
import sys
from pathlib import Path

import numpy as np

from . import interpreter, reference
from .rewrite_cases import compile_text

CASES = 100
# Few values make ties, and the infinity ties with any padding.
VALUES = np.array([-np.inf, -2, -1, 3], np.float32)


def check(tool: Path, seed: int) -> bool:
    draw = random.Random(seed)
    n, c, kh, kw, sh, sw = (draw.randint(1, most) for most in (3, 3, 5, 5, 3, 3))
    padding, with_batch = draw.choice(["SAME", "VALID"]), draw.choice([0, 1])
    h, w = (draw.randint(taps if padding == "VALID" else 1, 9) for taps in (kh, kw))
    index_type = draw.choice(["i32", "i64"])
    text = f"""graph main(%x: f32[{n if with_batch else "n"},{h},{w},{c}]) {{
      %y, %i: {index_type} = CUSTOM "MaxPoolWithArgmax"(%x) {{ksize=[1,{kh},{kw},1],
          strides=[1,{sh},{sw},1], padding="{padding}", include_batch_in_index={with_batch}}}
      return %y, %i
    }}"""
    original = compile_text(tool, text, [], "out.tflite")
    lowered = compile_text(tool, text, ["--resolve_customop_max_pool_with_argmax"], "out.tflite")
    x = np.random.default_rng(seed).choice(VALUES, (n, h, w, c))
    maxima, indices = interpreter.run(lowered.file, [x]).outputs
    wanted_maxima, wanted_indices = reference.run(original.file, [x]).outputs
    # MAX_POOL_2D clamps to the finite numbers.
    agrees = np.array_equal(maxima, np.nan_to_num(wanted_maxima))
    agrees &= np.array_equal(indices, wanted_indices)
    if not agrees:
        print(f"FAIL seed {seed}: {text}")
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, required=True)
    tool = parser.parse_args().tool.resolve()
    passed = sum(check(tool, seed) for seed in range(CASES))
    print(f"max_pool_with_argmax: {passed} passed, {CASES - passed} failed")
    return 0 if passed == CASES else 1


if __name__ == "__main__":
    sys.exit(main())
