"""Text models for test_targets.py, in forms that LiteRT runs and no generator makes."""

BRANCHES = """
graph longer(%a: f32[2]) { %b = CONCATENATION(%a, %a) return %b }
graph shorter(%a: f32[2]) { %b = COS(%a) return %b }
"""

MODELS = {
    "out_of_line_weights": """
graph main(%x: f32[2]) { %y = ADD(%x, f32[2]{@1}) return %y }
buffer @1 out_of_line = x"0000803f00000040"
""",
    "data_dependent_shape": """
graph main(%x: f32[2,6]) {
  %t = TANH(%x)
  %large = GREATER(%t, f32(0))
  %places = WHERE(%large)
  %picked = GATHER_ND(%t, %places)
  %y = SUM(%picked, i32[0]) {keep_dims=true}
  return %y
}
""",
    "no_options": """
graph main(%x: f32[2,4]) {
  %s = MUL(%x, %x) with {options=none}
  %y = MEAN(%s, i32[1]) with {options=none}
  return %y
}
""",
    "wrong_depth_multiplier": """
graph main(%x: f32[1,4,4,2]) {
  %y = DEPTHWISE_CONV_2D(%x, f32[1,2,2,4]{noise}, f32[4]{noise}) {
    stride_h=1, stride_w=1, depth_multiplier=1}
  return %y
}
""",
    "returned_weights": """
graph main(%x: f32[2]) {
  %w: f32[2] = DEQUANTIZE(f16[2]{x"003c0040"})
  %y = ADD(%x, %w)
  return %y, %w
}
""",
    "hybrid_with_clamp": """
graph main(%x: f32[3,2]) {
  %w {quantization={scale=[0.125], zero_point=[0]}} = i8[2,2]{1,2,3,4}
  %y = FULLY_CONNECTED(%x, %w, _) {fused_activation_function=RELU_N1_TO_1}
  return %y
}
""",
    "int16_without_scale": "graph main(%x: i16[4]) { %y = ADD(%x, %x) return %y }",
    "unread_int16": "graph main(%x: f32[2], %unread: i16[3]) { %y = TANH(%x) return %y }",
    "known_else": """
graph main(%x: f32[2]) {
  %y = IF(bool(false), %x) {then_subgraph_index=1, else_subgraph_index=2}
  return %y
}
"""
    + BRANCHES,
    "known_then": """
graph main(%x: f32[2]) {
  %y = IF(bool(true), %x) {then_subgraph_index=1, else_subgraph_index=2}
  return %y
}
"""
    + BRANCHES,
    "two_signatures": """
graph first(%x: f32[2]) { %y = TANH(%x) return %y }
graph second(%x: f32[2,2]) { %y = MEAN(%x, i32[1]) return %y }
signature first = 0(x=%x) -> (y=%y)
signature second = 1(x=%x) -> (y=%y)
""",
    "uncalled_subgraph": """
graph main(%x: f32[2]) { %y = TANH(%x) return %y }
graph uncalled(%x: f32[2,2]) { %y = MEAN(%x, i32[1]) return %y }
""",
}
