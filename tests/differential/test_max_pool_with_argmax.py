"""Compares the lowering of MaxPoolWithArgmax on LiteRT with TensorFlow's definition in NumPy."""

import random

import numpy as np
import pytest

from . import reference, runtimes
from .values import EXACT, assert_same

# Few values make ties, and the infinity ties with any padding.
VALUES = np.array([-np.inf, -2, -1, 3], np.float32)
REWRITE = "resolve_customop_max_pool_with_argmax"


@pytest.mark.parametrize("number", range(100))
def test_maxima_and_indices_stay(tool, seed, number):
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
    x = np.random.default_rng(draw.getrandbits(32)).choice(VALUES, (n, h, w, c))
    maxima, indices = reference.run(tool.compile(text).file, [x])
    lowered = tool.compile(text, f"--{REWRITE}")
    assert REWRITE in lowered.rewrites
    # MAX_POOL_2D clamps to the finite numbers.
    wanted = [np.nan_to_num(maxima), indices]
    assert_same(runtimes.run("litert", lowered.file, [x]).outputs, wanted, EXACT)
