"""Writes models as TFLite files, and reads back the shapes that a file stores."""

import struct
from collections.abc import Callable

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from .model import STRING, Graph, Node, Options, Shape, Tensor, dtype_of, type_code

# What to store for a tensor: None is unranked, and `~size` a dynamic dimension that is now `size`.
Annotator = Callable[[Graph, Tensor], Shape | None]

FIRST_VERSION = {"BROADCAST_TO": 2}
TYPE_NAMES = {code: name for name, code in vars(schema.TensorType).items()}
QUANTISED = {"INT8", "UINT8", "INT16"}


def _filled(table: str, **fields: object) -> object:
    made = getattr(schema, f"{table}T")()
    assert fields.keys() <= vars(made).keys(), f"{table} lacks one of {list(fields)}"
    vars(made).update(fields)
    return made


def _payload(tensor: Tensor) -> bytes:
    if tensor.sparse:
        return tensor.data[tensor.data != 0].tobytes()
    if tensor.type != STRING:
        return tensor.data.tobytes()
    strings = tensor.data.ravel().tolist()
    offsets = np.cumsum([4 * (len(strings) + 2), *map(len, strings)])
    return struct.pack(f"<{len(offsets) + 1}i", len(strings), *offsets) + b"".join(strings)


def _compressed_rows(matrix: np.ndarray) -> object:
    starts = [0, *np.count_nonzero(matrix, axis=1).cumsum().tolist()]
    rows = _filled("DimensionMetadata", denseSize=len(matrix))
    columns = _filled(
        "DimensionMetadata",
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=schema.SparseIndexVector.Int32Vector,
        arraySegments=_filled("Int32Vector", values=starts),
        arrayIndicesType=schema.SparseIndexVector.Int32Vector,
        arrayIndices=_filled("Int32Vector", values=matrix.nonzero()[1].tolist()),
    )
    return _filled("SparsityParameters", traversalOrder=[0, 1], dimMetadata=[rows, columns])


def _tensor(tensor: Tensor, shape: Shape | None, buffers: list[object]) -> object:
    made = _filled(
        "Tensor",
        name=f"t{tensor.index}",
        type=type_code(tensor.type),
        isVariable=tensor.variable,
    )
    if shape is not None:
        made.hasRank, made.shape = True, [max(size, ~size) for size in shape]
        if any(size < 0 for size in shape):
            made.shapeSignature = [max(size, -1) for size in shape]
    if tensor.data is not None:
        made.buffer = len(buffers)
        buffers.append(AlignedBuffer(_payload(tensor)))
    if tensor.sparse:
        made.sparsity = _compressed_rows(tensor.data)
    if tensor.encoding or tensor.type in QUANTISED:
        scale, zero = tensor.encoding or (0.125, 0)
        made.quantization = _filled("QuantizationParameters", scale=[scale], zeroPoint=[zero])
    return made


class AlignedBuffer:
    """Stands in for `BufferT`, whose `Pack` ignores the schema's 16-byte alignment."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def Pack(self, builder: flatbuffers.Builder) -> int:
        builder.Prep(16, len(self.data))
        data = builder.CreateByteVector(self.data)
        schema.BufferStart(builder)
        schema.BufferAddData(builder, data)
        return schema.BufferEnd(builder)


def _operator(node: Node, names: list[str]) -> object:
    made = _filled(
        "Operator", opcodeIndex=names.index(node.name), inputs=node.operands, outputs=node.results
    )
    if isinstance(node.options, Options):
        table = f"{node.options.table}Options"
        union = "" if hasattr(schema.BuiltinOptions, table) else "2"
        tag = getattr(getattr(schema, f"BuiltinOptions{union}"), table)
        setattr(made, f"builtinOptions{union}Type", tag)
        setattr(made, f"builtinOptions{union}", _filled(table, **node.options.fields))
    elif node.options is not None:
        made.customOptions = list(flexbuffers.Dumps(node.options))
    return made


def _operator_code(name: str) -> object:
    code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
    return _filled(
        "OperatorCode",
        builtinCode=code,
        deprecatedBuiltinCode=min(code, 127),
        customCode=name if code == schema.BuiltinOperator.CUSTOM else None,
        version=FIRST_VERSION.get(name, 1),
    )


def encode(main: Graph, annotate: Annotator) -> bytes:
    names = sorted(main.operator_names())
    buffers = [schema.BufferT()]
    subgraphs = [
        _filled(
            "SubGraph",
            name=f"graph{index}" if index else "main",
            tensors=[_tensor(t, annotate(graph, t), buffers) for t in graph.tensors],
            inputs=[t.index for t in graph.inputs],
            outputs=[t.index for t in graph.outputs],
            operators=[_operator(node, names) for node in graph.nodes],
        )
        for index, graph in enumerate(main.module)
    ]
    codes = [_operator_code(name) for name in names]
    model = _filled("Model", version=3, operatorCodes=codes, subgraphs=subgraphs, buffers=buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def signatures(file: bytes) -> list[Shape | None]:
    """The main subgraph's stored shapes, with -1 where dynamic and None where unranked."""

    def signature(tensor: schema.Tensor) -> Shape | None:
        if not tensor.HasRank():
            return None
        if tensor.ShapeSignatureLength():
            return tuple(map(tensor.ShapeSignature, range(tensor.ShapeSignatureLength())))
        return tuple(map(tensor.Shape, range(tensor.ShapeLength())))

    graph = schema.Model.GetRootAs(file).Subgraphs(0)
    return [signature(graph.Tensors(index)) for index in range(graph.TensorsLength())]


def entries(file: bytes) -> dict[bytes, int]:
    """The subgraph of each signature. Without signatures, the first has the empty key."""
    model = schema.Model.GetRootAs(file)
    listed = map(model.SignatureDefs, range(model.SignatureDefsLength()))
    return {each.SignatureKey(): each.SubgraphIndex() for each in listed} or {b"": 0}


def inputs(file: bytes, subgraph: int = 0) -> list[tuple[np.dtype, Shape]]:
    """Their types and shapes, with `~size` for a dynamic dimension that is stored as `size`."""

    def stored(tensor: schema.Tensor) -> Shape:
        known = tensor.ShapeSignature if tensor.ShapeSignatureLength() else tensor.Shape
        sizes = enumerate(map(tensor.Shape, range(tensor.ShapeLength())))
        return tuple(~size if known(axis) < 0 else size for axis, size in sizes)

    graph = schema.Model.GetRootAs(file).Subgraphs(subgraph)
    tensors = [graph.Tensors(graph.Inputs(at)) for at in range(graph.InputsLength())]
    return [(dtype_of(TYPE_NAMES[tensor.Type()]), stored(tensor)) for tensor in tensors]


def has_dynamic_inputs(file: bytes) -> bool:
    return any(size < 0 for _, shape in inputs(file) for size in shape)
