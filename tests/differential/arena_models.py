"""Models in which one kind of allocation decides the size of TFLite Micro's arena."""

from flatbuffers import flexbuffers

from .target_forms import Form

# An error of 16 bytes in what an operator keeps then outgrows the figure's allowance.
COPIES = 24
WINDOW = "padding=SAME, stride_h=1, stride_w=1"
POOL = f"{WINDOW}, filter_height=2, filter_width=2"
LAYERS = "f32 i8 i16 i8/i8/channels"

UNARY = "ABS ELU HARD_SWISH LEAKY_RELU LOGISTIC NEG RELU RELU6 RSQRT SOFTMAX SQRT TANH"
BINARY = "ADD ADD_N DIV FLOOR_MOD GREATER MAXIMUM MUL PRELU SQUARED_DIFFERENCE SUB"
LINES = {
    **{f"{name}(x+[2,3])": "f32" for name in UNARY.split()},
    **{f"{name}(x[2,3], k+[2,3])": "f32" for name in BINARY.split()},
    f"CONV_2D(x[1,4,4,3], w[40,3,3,3], b[40]) {{{WINDOW}}}": f"{LAYERS} i8/i4/channels",
    f"DEPTHWISE_CONV_2D(x[1,4,4,6], w[1,2,2,6], b[6]) {{{WINDOW}, depth_multiplier=1}}": LAYERS,
    f"TRANSPOSE_CONV(i32[1,4,4,5], w[5,2,2,3], x[1,4,4,3], b[5]) {{{WINDOW}}}": LAYERS,
    "FULLY_CONNECTED(x[1,4], w[90,4], b[90])": f"{LAYERS} i8/i4/tensor",
    "BATCH_MATMUL(x[2,9,3], x[2,9,7]) {adjoint_lhs=true}": "f32 i8 i16",
    f"AVERAGE_POOL_2D(x[1,4,4,3]) {{{POOL}}}": "i8",
    f"L2_POOL_2D(x[1,4,4,3]) {{{POOL}}}": "f32",
    "SOFTMAX(x[2,5]) {beta=1}": "i8 i16",
    "ADD_N(x[4], x[4], x[4])": "i8",
    "CUMSUM(x[2,3], i32(1))": "i8",
    "MEAN(x[2,3,9], i32[1])": "f32 i8",
    "REDUCE_MAX(x[2,3], i32[1])": "i8",
    "CONCATENATION(x[2,3], x[2,3], x[2,3])": "i8",
    "PACK(x[2,3], k+[2,3]) {values_count=2}": "f32",
    "RESHAPE(x[2,3], i32[6])": "f32",
    "TRANSPOSE(x[2,3], i32[1,0])": "f32",
    "SLICE(x[2,3], i32[0,1], i32[2,1])": "f32",
    "STRIDED_SLICE(x[4], i32[0], i32[4], i32[2])": "f32",
    "GATHER(x[4,3], i32[1,2])": "f32",
    "PAD(x[2,3], i32[2,2]{1})": "f32",
    "MIRROR_PAD(x[2,3], i32[2,2]{1})": "f32",
    "SPACE_TO_DEPTH(x[1,2,2,1]) {block_size=2}": "f32",
}


def repeated(line: str, encoding: str) -> str:
    return Form("; ".join(f"%out{n} = {line}" for n in range(COPIES)), encoding).build()[0]


def custom(name: str, operand: str, results: str, **options: int) -> str:
    data = bytes(flexbuffers.Dumps(options)).hex()
    names = ", ".join(each.partition(":")[0] for each in results.split(", "))
    return f"""model tflite graph main(%x: {operand}) {{
      {results} = CUSTOM "{name}"(%x) with {{custom_options=x"{data}"}} return {names} }}"""


def variables(count: int) -> str:
    steps = [
        f"""%v{n}: resource = VAR_HANDLE() {{shared_name="v{n}"}} ASSIGN_VARIABLE(%v{n}, %t{n})
        %t{n + 1}: f32[50] = READ_VARIABLE(%v{n})"""
        for n in range(count)
    ]
    return f"model tflite graph main(%t0: f32[50]) {{ {' '.join(steps)} return %t{count} }}"


def chain(length: int) -> str:
    """Its tensors are so small that the planner's records of them take more."""
    steps = " ".join(f"%t{n + 1} = NEG(%t{n})" for n in range(length))
    return f"model tflite graph main(%t0: f32[1]) {{ {steps} return %t{length} }}"


def mixed_options(pairs: int) -> str:
    """Each FULLY_CONNECTED's options need padding after those of a MUL."""
    steps = " ".join(
        f"%m{n} = MUL(%t{n}, %t{n}) %t{n + 1} = FULLY_CONNECTED(%m{n}, %w, %b)"
        for n in range(pairs)
    )
    return f"""model tflite graph main(%t0: f32[1,2]) {{
      %w = f32[2,2]{{0.5}} %b = f32[2]{{0}} {steps} return %t{pairs} }}"""


# The scratch buffers of `spread` are alive from its first call to its second.
CALLED_TWICE = """model tflite
graph main(%x: f32[4], %flag: bool[1]) {
  %a = IF(%flag, %x) {then_subgraph_index=spread, else_subgraph_index=spread}
  %wide = BROADCAST_TO(%a, i32[200,4]) %b = MEAN(%wide, i32[0])
  %y = IF(%flag, %b) {then_subgraph_index=spread, else_subgraph_index=spread}
  return %y
}
graph spread(%v: f32[4]) { %w = ADD_N(%v, %v, %v) return %w }
"""

DETECTION = """model tflite
graph main(%offsets: f32[1,60,4], %scores: f32[1,60,8]) {
  %b, %c, %s, %n = CUSTOM "TFLite_Detection_PostProcess"(%offsets, %scores, f32[60,4]{0.5}) {
    max_detections=5, max_classes_per_detection=1, num_classes=7, nms_iou_threshold=0.5,
    nms_score_threshold=0.5, x_scale=10.0, y_scale=10.0, w_scale=5.0, h_scale=5.0}
  return %b, %c, %s, %n
}"""

SVDF = """model tflite graph main(%x: f32[2,3]) {
  %state: f32[2,400] {is_variable=true}
  %y = SVDF(%x, f32[40,3]{noise}, f32[40,10]{noise}, f32[20]{noise}, %state) {rank=2} return %y }"""

# The signal library's numbers for its types.
T_FLOAT, T_INT16 = 0, 7
MODELS = {
    "variables": variables(COPIES),
    "chain": chain(200),
    "mixed_options": mixed_options(100),
    "called_twice": CALLED_TWICE,
    "detection": DETECTION,
    "svdf": SVDF,
    "delay": custom("SignalDelay", "i16[30,8]", "%y: i16[30,8]", delay_length=21),
    "framer": custom(
        "SignalFramer",
        "i16[30,8]",
        "%y: i16[30,2,18], %valid: bool[]",
        frame_size=18,
        frame_step=4,
        prefill=True,
    ),
    "stacker": custom(
        "SignalStacker",
        "i16[90]",
        "%y: i16[540], %valid: bool[]",
        num_channels=90,
        stacker_left_context=5,
        stacker_right_context=0,
        stacker_step=1,
    ),
    "overlap_add": custom(
        "SignalOverlapAdd", "i16[30,2,9]", "%y: i16[30,8]", T=T_INT16, frame_step=4
    ),
    "rfft": custom("SignalRfft", "f32[500]", "%y: f32[514]", T=T_FLOAT, fft_length=512),
    "irfft": custom("SignalIrfft", "i16[514]", "%y: i16[512]", T=T_INT16, fft_length=512),
}
