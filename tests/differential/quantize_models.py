"""Text models for test_quantize.py, wide enough for blocks, in the ways that layers are joined."""

# ruff: noqa: E501 - an operator is one line.

import numpy as np


def loud(count: int) -> str:
    """A norm's gain or shift, with a few channels far above the rest."""
    sizes = np.random.default_rng(count).lognormal(0, 0.8, count)
    return f"f32[{count}]{{{','.join(f'{size:.3g}' for size in sizes)}}}"


SAME = "padding=SAME, stride_h=1, stride_w=1"

MODELS = {
    "tied_table": f"""
graph main(%ids: i32[6]) {{
  %table = f32[96,64]{{noise}}
  %rows = EMBEDDING_LOOKUP(%ids, %table)
  %squares = MUL(%rows, %rows)
  %energy = MEAN(%squares, i32[1]) {{keep_dims=true}}
  %size = SQRT(%energy)
  %normal = DIV(%rows, %size)
  %scaled = MUL(%normal, {loud(64)})
  %shifted = ADD(%scaled, f32[64]{{noise}})
  %y = FULLY_CONNECTED(%shifted, %table, _)
  return %y
}}""",
    "gathered_table": """
graph main(%ids: i32[2,3]) {
  %rows = GATHER(f32[40,64]{noise}, %ids)
  %y = FULLY_CONNECTED(%rows, f32[64,64]{noise}, f32[64]{noise}) {keep_num_dims=true}
  return %y
}""",
    "attention": f"""
graph main(%x: f32[1,5,64]) {{
  %scaled = MUL(%x, {loud(64)})
  %q = FULLY_CONNECTED(%scaled, f32[32,64]{{noise}}, _) {{keep_num_dims=true}}
  %k = FULLY_CONNECTED(%scaled, f32[32,64]{{noise}}, f32[32]{{noise}}) {{keep_num_dims=true}}
  %products = BATCH_MATMUL(%q, %k) {{adjoint_rhs=true}}
  %scores = MUL(%products, f32(0.003))
  %masked = ADD(%scores, f32[0,0,0,-1e9,-inf])
  %shares = SOFTMAX(%masked) {{beta=1}}
  %mixed = BATCH_MATMUL(%shares, %x)
  %y = BATCH_MATMUL(%mixed, f32[64,32]{{noise}})
  return %y
}}""",
    "flattened_input": f"""
graph main(%x: f32[2,3,32]) {{
  %squares = MUL(%x, %x)
  %energy = MEAN(%squares, i32[2]) {{keep_dims=true}}
  %size = SQRT(%energy)
  %normal = DIV(%x, %size)
  %scaled = MUL(%normal, {loud(32)})
  %shifted = ADD(%scaled, {loud(32)})
  %rows = RESHAPE(%shifted, i32[1,6,32])
  %y = FULLY_CONNECTED(%rows, f32[8,32]{{noise}}, f32[8]{{noise}}) {{fused_activation_function=RELU}}
  return %y, %shifted
}}""",
    "few_rows": """
graph main(%x: f32[32]) {
  %wide = FULLY_CONNECTED(%x, f32[4,32]{noise}, _)
  %narrow = FULLY_CONNECTED(%x, f32[3,32]{noise}, _)
  %one = FULLY_CONNECTED(%x, f32[1,32]{noise}, _)
  %y = CONCATENATION(%wide, %narrow, %one) {axis=1}
  return %y
}""",
    "unrolled_steps": """
graph main(%x: f32[2,32]) {
  %weights = f32[32,32]{noise}
  %first = FULLY_CONNECTED(%x, %weights, f32[32]{noise})
  %state = LOGISTIC(%first)
  %y = FULLY_CONNECTED(%state, %weights, _)
  return %y
}""",
    "convolutions": f"""
graph main(%x: f32[1,8,8,8]) {{
  %wide = CONV_2D(%x, f32[16,3,3,8]{{noise}}, f32[16]{{noise}}) {{{SAME}, fused_activation_function=RELU}}
  %spread = DEPTHWISE_CONV_2D(%wide, f32[1,7,7,16]{{noise}}, f32[16]{{noise}}) {{{SAME}, depth_multiplier=1}}
  %scaled = MUL(%spread, {loud(16)})
  %shifted = ADD(%scaled, {loud(16)})
  %small = CONV_2D(%shifted, f32[8,1,1,16]{{noise}}, f32[8]{{noise}}) {{padding=VALID, stride_h=2, stride_w=2}}
  %padded = PADV2(%small, i32[4,2]{{0,0,1,1,1,1,0,0}}, f32(-inf))
  %pooled = MAX_POOL_2D(%padded) {{padding=VALID, stride_h=1, stride_w=1, filter_height=3, filter_width=3}}
  %y = TRANSPOSE_CONV(i32[1,8,8,8], f32[8,2,2,8]{{noise}}, %pooled, f32[8]{{noise}}) {{padding=SAME, stride_h=2, stride_w=2}}
  return %y
}}""",
}
MODELS = {name: f"model tflite{text}" for name, text in MODELS.items()}
