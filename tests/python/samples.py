"""Small models for the tests of the package."""

from pathlib import Path

from circle_shaper import load

ROOT = Path(__file__).resolve().parents[2]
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
POOLED = b"""graph main(%x: f32[1,4,4,2]) {
  %y = AVERAGE_POOL_2D(%x) {padding=VALID, stride_h=4, stride_w=4, filter_height=4, filter_width=4}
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
