"""Runs a model of either format, with NumPy standing in for the kernels that LiteRT lacks.

Those are Circle's own operators and custom ones of TensorFlow and MediaPipe. The stretches of the
main subgraph between them run on LiteRT, as models of their own.
"""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers, number_types

from . import mediapipe, runtimes, tensorflow_ops
from .flatbuffer import TYPE_NAMES, AlignedBuffer
from .model import dtype_of

Array = np.ndarray
Options = dict[str, Any]

SHUFFLED_16X1 = 127
# By ActivationFunctionType.
CLAMPS = ((-np.inf, np.inf), (0, np.inf), (-1, 1), (0, 6))


def instance_norm(options: Options, x: Array, gamma: Array, beta: Array) -> Array:
    """The channels come last at rank 4, and in the middle at rank 3."""
    axes, per_channel = {4: ((1, 2), (-1,)), 3: ((2,), (-1, 1))}[x.ndim]
    deviation = np.sqrt(x.var(axes, keepdims=True) + options["epsilon"])
    normal = (x - x.mean(axes, keepdims=True)) / deviation
    y = normal * gamma.reshape(per_channel) + beta.reshape(per_channel)
    return y.clip(*CLAMPS[options["activation"]])


def rms_norm(options: Options, x: Array, gamma: Array) -> Array:
    return x / np.sqrt(np.square(x).mean(-1, keepdims=True) + options["epsilon"]) * gamma


def rope(options: Options, x: Array, sin: Array, cos: Array) -> Array:
    """GPT-NeoX's. The kernels index the tables by the last axis alone, whatever their shape."""
    assert options["mode"] == 0 and x.ndim == sin.ndim == cos.ndim == 4
    first, second = np.split(x, 2, -1)
    return x * cos[0, 0, 0] + np.concatenate([-second, first], -1) * sin[0, 0, 0]


def decoded(scales: Array, words: Array, clusters: Array, columns: int) -> Array:
    """Each row is a sum of scaled rows of signs. No runtime here has these kernels, so the order of
    the bits in a word is this test's own; a rewrite passes the words on as they are."""
    signs = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")[:, :columns] * 2.0 - 1
    ends = np.repeat(clusters[:, 0], clusters[:, 1]).cumsum()
    return np.array([part.sum(0) for part in np.split(signs * scales[:, None], ends[:-1])])


def bcq_fully_connected(options: Options, x, scales, words, bias, clusters) -> Array:
    y = decoded(scales, words, clusters, options["columns"]) @ x
    return (y if bias is None else y + bias[:, None]).clip(*CLAMPS[options["activation"]])


def bcq_gather(options: Options, scales, words, indices, clusters) -> Array:
    return decoded(scales, words, clusters, options["columns"]).take(indices, options["axis"])


def shuffled_fully_connected(options: Any, x: Array, weights: Array, bias: Array | None) -> Array:
    plain = weights.reshape(len(weights) // 16, -1, 16).transpose(0, 2, 1).reshape(weights.shape)
    y = (x if options.keepNumDims else x.reshape(-1, plain.shape[1])) @ plain.T
    return (y if bias is None else y + bias).clip(*CLAMPS[options.fusedActivationFunction])


FLOAT, INT8, INT32 = number_types.Float32Flags, number_types.Int8Flags, number_types.Int32Flags
# By builtin code: the kernel, and the fields of its option table in order.
CIRCLE_KERNELS = {
    -2: (instance_norm, {"epsilon": FLOAT, "activation": INT8}),
    -3: (bcq_fully_connected, {"columns": INT32, "activation": INT8}),
    -4: (bcq_gather, {"columns": INT32, "axis": INT32}),
    -6: (rms_norm, {"epsilon": FLOAT}),
    -7: (rope, {"mode": INT32}),
}


class _Model:
    """LiteRT's classes read a Circle file too, but for the options of Circle's own operators."""

    def __init__(self, file: bytes) -> None:
        self.file = file
        self.tables = schema.ModelT.InitFromPackedBuf(file)
        self.main = self.tables.subgraphs[0]

    def kernel(self, position: int) -> Callable[..., Array | list[Array]] | None:
        """What computes an operator, unless LiteRT does."""
        operator = self.main.operators[position]
        code = self.tables.operatorCodes[operator.opcodeIndex]
        if code.builtinCode in CIRCLE_KERNELS:
            kernel, fields = CIRCLE_KERNELS[code.builtinCode]
            stored = schema.Model.GetRootAs(self.file).Subgraphs(0).Operators(position)
            options = {
                name: stored.BuiltinOptions().GetSlot(4 + 2 * slot, 0, kind)
                for slot, (name, kind) in enumerate(fields.items())
            }
        elif getattr(operator.builtinOptions, "weightsFormat", 0) == SHUFFLED_16X1:
            kernel, options = shuffled_fully_connected, operator.builtinOptions
        elif kernel := tensorflow_ops.KERNELS.get((code.customCode or b"").decode()):
            stored = b"" if operator.customOptions is None else bytes(operator.customOptions)
            options = flexbuffers.Loads(stored) if stored else {}
        elif kernel := mediapipe.KERNELS.get((code.customCode or b"").decode()):
            options = bytes(operator.customOptions)
        else:
            return None
        return lambda *operands: kernel(options, *operands)

    def dtype(self, index: int) -> np.dtype:
        return dtype_of(TYPE_NAMES[self.main.tensors[index].type])

    def constant(self, index: int) -> Array:
        tensor = self.main.tensors[index]
        data = self.tables.buffers[tensor.buffer].data
        return np.frombuffer(bytes(data), self.dtype(index)).reshape(tensor.shape)

    def stretch(self, positions: list[int], inputs: list[int], outputs: list[int]) -> bytes:
        """A TFLite file of some of the main subgraph's operators."""
        part = schema.ModelT.InitFromPackedBuf(self.file)
        main = part.subgraphs[0]
        main.operators = [main.operators[position] for position in positions]
        main.inputs, main.outputs = inputs, outputs
        part.version, part.signatureDefs = 3, None
        used = {operator.opcodeIndex for g in part.subgraphs for operator in g.operators}
        part.operatorCodes = [
            code if index in used else schema.OperatorCodeT()
            for index, code in enumerate(part.operatorCodes)
        ]
        part.buffers = [b if b.data is None else AlignedBuffer(bytes(b.data)) for b in part.buffers]
        builder = flatbuffers.Builder()
        builder.Finish(part.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def _custom_codes(file: bytes) -> set[str]:
    model = schema.Model.GetRootAs(file)
    codes = map(model.OperatorCodes, range(model.OperatorCodesLength()))
    return {(code.CustomCode() or b"").decode() for code in codes}


def needs_circle(file: bytes) -> bool:
    return any(code.builtinCode < 0 for code in _Model(file).tables.operatorCodes)


def run(file: bytes, feed: Sequence[Array], runtime="litert", subgraph=0) -> list[Array]:
    """The outputs. A TFLite file that LiteRT has all kernels for goes to it as it is."""
    if file[4:8] == b"TFL3" and not _custom_codes(file) & {
        *tensorflow_ops.KERNELS,
        *mediapipe.KERNELS,
    }:
        return runtimes.run(runtime, file, feed, subgraph=subgraph).outputs

    assert subgraph == 0
    model = _Model(file)
    operators = model.main.operators
    kernels = [model.kernel(position) for position in range(len(operators))]
    if not any(kernels):
        whole = model.stretch(list(range(len(operators))), model.main.inputs, model.main.outputs)
        return runtimes.run(runtime, whole, feed).outputs

    values = dict(zip(model.main.inputs, feed, strict=True))

    def value(index: int) -> Array | None:
        if index < 0:
            return None
        return values[index] if index in values else model.constant(index)

    for kernel, group in groupby(range(len(operators)), kernels.__getitem__):
        positions = list(group)
        read = [index for position in positions for index in operators[position].inputs]
        made = [index for position in positions for index in operators[position].outputs]
        if kernel:
            results = kernel(*map(value, read))
            results = results if isinstance(results, list) else [results]
        else:
            given = sorted(values.keys() & read)
            part = model.stretch(positions, given, made)
            results = runtimes.run(runtime, part, [values[i] for i in given]).outputs
        for index, result in zip(made, results, strict=True):
            values[index] = np.array(result, model.dtype(index), order="C")
    return list(map(value, model.main.outputs))
