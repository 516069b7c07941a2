"""The generators' models in other types and at higher ranks, for test_targets.py."""

import numpy as np

from .case import Case
from .flatbuffer import QUANTISED, encode
from .generators import GENERATORS
from .model import F32, I32, I64, STRING, dtype_of
from .runtimes import Refused
from .trial import PLACEHOLDER
from .values import Example

# The scale and zero point that stand in for FLOAT32.
ENCODINGS = {"INT8": (1 / 16, -3), "UINT8": (1 / 16, 125), "INT16": (1 / 1024, 0)}
ENCODINGS |= {I32: (1 / 4, 0), I64: (1 / 4, 0)}
BIAS_SLOTS = {"CONV_2D": 2, "DEPTHWISE_CONV_2D": 2, "FULLY_CONNECTED": 2, "TRANSPOSE_CONV": 3}
# Kernels fix these results' real range.
RESULT_RANGES = {
    "L2_NORMALIZATION": (-1, 1),
    "LOGISTIC": (0, 1),
    "SOFTMAX": (0, 1),
    "TANH": (-1, 1),
}

# LiteRT reads their operands as FLOAT32, whatever the type.
UNTYPED = {"FAKE_QUANT", "LSH_PROJECTION"}
TALL = "TALL"  # in place of a type, for a TallCase
VARIANTS = [F32, TALL, *ENCODINGS]


def retype(case: Case, type: str) -> None:
    """Turns the FLOAT32 tensors of a case with one operator into `type`."""
    (node,) = case.nodes
    scale, zero = ENCODINGS[type]
    forms = {t.index: (type, scale, zero) for t in case.tensors if t.type == F32}
    if type in QUANTISED and (slot := BIAS_SLOTS.get(node.name)):
        forms[node.operands[1]] = (type, scale, zero) if type == "UINT8" else ("INT8", 1 / 64, 0)
        for bias in node.operands[slot:]:
            forms[bias] = (I64 if type == "INT16" else I32, scale * forms[node.operands[1]][1], 0)
    if type == "INT16" and node.name == "PRELU":
        forms[node.operands[1]] = ("INT8", 1 / 64, 0)  # LiteRT reads it as such in any case
    if type == "INT16" and node.name == "RSQRT":
        # LiteRT interpolates between entries 128 steps apart, which is far off for small inputs.
        forms[node.operands[0]] = (type, scale / 8, zero)
    if type in QUANTISED and node.name in RESULT_RANGES:
        low, high = RESULT_RANGES[node.name]
        step = (high - low) / 256
        narrow = step, np.iinfo(dtype_of(type)).min - round(low / step)
        forms[node.results[0]] = (type, *((1 / 32768, 0) if type == "INT16" else narrow))

    for tensor in case.tensors:
        if tensor.index not in forms or tensor.type != F32:
            continue
        tensor.type, scale, zero = forms[tensor.index]
        tensor.encoding = None if type in (I32, I64) else (scale, zero)
        if tensor.data is not None:
            tensor.data = encoded(tensor.data, tensor.type, scale, zero)
        if tensor in case.inputs:
            at = case.inputs.index(tensor)
            case.feed[at] = encoded(case.feed[at], tensor.type, scale, zero)


def encoded(values: np.ndarray, type: str, scale: float, zero: int) -> np.ndarray:
    bounds = np.iinfo(dtype_of(type))
    return np.array(np.clip(np.round(values / scale) + zero, bounds.min, bounds.max), bounds.dtype)


class TallCase(Case):
    """Has rank 5 or 6 wherever the generator leaves the rank open."""

    def shape(self, min_rank: int = 0, max_rank: int = 4, low: int = 0) -> list[int]:
        return self.sizes(self.between(5, 6) - max(4 - max_rank, 0), 2, 3)


def draw(seed: str, name: str, variant: str) -> tuple[Example, Case] | None:
    """Nothing if LiteRT refuses the case, or the runtimes' bindings cannot pass its data."""
    case = TallCase(seed) if variant == TALL else Case(seed)
    GENERATORS[name].recipe(case, name)
    case.finish()
    if variant in ENCODINGS:
        is_simple = len(case.nodes) == len(case.module) == 1
        if name in UNTYPED or not is_simple or all(tensor.type != F32 for tensor in case.inputs):
            return None
        retype(case, variant)
    if any(tensor.type == STRING for tensor in case.tensors):
        return None
    file = encode(case, lambda _, tensor: PLACEHOLDER if tensor.computed else tensor.shape)
    try:
        example = Example.of(file, case.feed)
    except Refused:
        return None
    return (example, case) if all(x.size for x in [*case.feed, *example.wanted]) else None
