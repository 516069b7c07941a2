"""The benchmark's models: most in the text form, and those of gigabytes written directly."""

from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

SCOPE = "functional_1/encoder_stack_1/feed_forward_block_1"  # names as long as a converter's
WIDTH = 2048  # of the layers: 16 MiB of weights each


def write_layers(
    path: Path, count: int, out_of_line: bool, halves: bool = False, scaled: bool = False
) -> None:
    """A chain of FULLY_CONNECTED layers, their weights inside the flatbuffer or behind it.

    Their columns differ in size, as trained ones do. The path's extension gives the format.
    With `halves`, the weights are FLOAT16 behind a DEQUANTIZE. With `scaled`, a MUL follows each.
    """
    random = np.random.default_rng(0)
    floats = random.standard_normal((WIDTH, WIDTH), np.float32)
    floats *= random.lognormal(-4, 0.3, WIDTH)
    weights = (floats.astype(np.float16) if halves else floats).view(np.uint8).ravel()
    tables_size = 1 << 20
    graph = schema.SubGraphT(tensors=[], operators=[])
    buffers = [schema.BufferT(), schema.BufferT(data=(0.5 + floats[0]).view(np.uint8))]
    kinds = schema.BuiltinOperator
    used = [kinds.FULLY_CONNECTED, kinds.DEQUANTIZE, kinds.MUL]

    def tensor(name: str, shape: list[int], **fields: int) -> int:
        graph.tensors.append(schema.TensorT(shape=shape, name=name, **fields))
        return len(graph.tensors) - 1

    def operator(code: int, inputs: list[int], output: int, **fields: object) -> int:
        graph.operators.append(schema.OperatorT(used.index(code), inputs, [output], **fields))
        return output

    x = tensor("in", [1, WIDTH])
    for layer in range(count):
        behind = schema.BufferT(offset=tables_size + layer * weights.size, size=weights.size)
        buffers.append(behind if out_of_line else schema.BufferT(data=weights))
        stored = schema.TensorType.FLOAT16 if halves else schema.TensorType.FLOAT32
        w = tensor(f"w{layer}", [WIDTH, WIDTH], buffer=len(buffers) - 1, type=stored)
        if halves:
            w = operator(kinds.DEQUANTIZE, [w], tensor(f"f{layer}", [WIDTH, WIDTH]))
        x = operator(
            kinds.FULLY_CONNECTED,
            [x, w, -1],
            tensor(f"y{layer}", [1, WIDTH]),
            builtinOptionsType=schema.BuiltinOptions.FullyConnectedOptions,
            builtinOptions=schema.FullyConnectedOptionsT(),
        )
        if scaled:
            scale = tensor(f"s{layer}", [WIDTH], buffer=1)
            x = operator(kinds.MUL, [x, scale], tensor(f"z{layer}", [1, WIDTH]))
    graph.inputs, graph.outputs = [0], [x]
    codes = [schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code) for code in used]
    builder = flatbuffers.Builder(tables_size + (0 if out_of_line else count * weights.size))
    model = schema.ModelT(version=3, operatorCodes=codes, subgraphs=[graph], buffers=buffers)
    builder.Finish(model.Pack(builder), b"TFL3" if path.suffix == ".tflite" else b"CIR0")
    with path.open("wb") as file:
        file.write(builder.Output())
        if out_of_line:
            file.seek(tables_size)
            for _ in range(count):
                file.write(weights)


def unshare_weights(path: Path) -> None:
    """Gives each layer INT8 weights of its own, which makes a model larger than text may be.

    The signatures list their layers in the same order, and go on sharing them. Each has its own
    copy of the scales, as in an export.
    """
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    copies: dict[int, int] = {}
    for graph in model.subgraphs:
        codes = [model.operatorCodes[each.opcodeIndex].builtinCode for each in graph.operators]
        layers = compress(graph.operators, np.equal(codes, schema.BuiltinOperator.FULLY_CONNECTED))
        for index, operator in enumerate(layers):
            weights = graph.tensors[operator.inputs[1]]
            if index not in copies:
                copies[index] = len(model.buffers)
                floats = model.buffers[weights.buffer].data
                model.buffers.append(schema.BufferT(data=floats[: len(floats) // 4]))
            rows = weights.shape[0]
            weights.type, weights.buffer = schema.TensorType.INT8, copies[index]
            weights.quantization = schema.QuantizationParametersT(
                scale=np.full(rows, 0.01, np.float32), zeroPoint=np.zeros(rows, np.int64)
            )
    used = {tensor.buffer for graph in model.subgraphs for tensor in graph.tensors}
    model.buffers = [
        each if i in used else schema.BufferT() for i, each in enumerate(model.buffers)
    ]
    size = sum(len(buffer.data) for buffer in model.buffers if buffer.data is not None)
    builder = flatbuffers.Builder(size + (1 << 25))
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())


def chain(count: int, batch: str = "1") -> Iterator[str]:
    """Small operators, one in five of which -O1 removes."""
    yield f"graph main(%t0: f32[{batch},8]) {{"
    yield "%bias = f32[8]{noise} %weights = f32[8,8]{noise}"
    steps = (
        "ADD({}, %bias)",
        "RELU({})",
        "FULLY_CONNECTED({}, %weights, _)",
        "TANH({})",
        "MUL({0}, {0})",
    )
    for i in range(count):
        yield f'%{i + 3} "{SCOPE}/layer{i // 5}/op{i % 5}" = ' + steps[i % 5].format(
            f"%{i + 2}" if i else "%t0"
        )
    yield f"return %{count + 2} }}"


def convolutional(count: int) -> Iterator[str]:
    """Small residual blocks of five operators, three of which slide a window."""
    yield "graph main(%t0: f32[1,16,16,8]) {"
    yield "%bias = f32[8]{noise} %filter = f32[8,3,3,8]{noise} %depthwise = f32[1,3,3,8]{noise}"
    strides = "stride_h=1, stride_w=1"
    steps = (
        ("CONV_2D({0}, %filter, %bias)", f"{{{strides}}}"),
        ("RELU({0})", ""),
        ("DEPTHWISE_CONV_2D({0}, %depthwise, %bias)", f"{{{strides}, depth_multiplier=1}}"),
        ("ADD({0}, {1})", ""),
        ("MAX_POOL_2D({0})", f"{{{strides}, filter_height=3, filter_width=3}}"),
    )
    for i in range(count):
        call, options = steps[i % 5]
        step = call.format(f"%t{i}", f"%t{i - i % 5}")
        yield f'%t{i + 1} "{SCOPE}/layer{i // 5}/op{i % 5}" = {step} {options}'
    yield f"return %t{count} }}"


def resnet50() -> Iterator[str]:
    def conv(name: str, x: str, channels: int, filters: int, size: int, stride: int = 1) -> str:
        operands = (
            f"%{x}, f32[{filters},{size},{size},{channels}]{{noise}}, f32[{filters}]{{noise}}"
        )
        return f"%{name} = CONV_2D({operands}) {{stride_h={stride}, stride_w={stride}}}"

    yield "graph main(%image: f32[1,224,224,3]) {"
    yield conv("stem", "image", 3, 64, 7, 2)
    yield "%x = MAX_POOL_2D(%stem) {stride_h=2, stride_w=2, filter_height=3, filter_width=3}"
    x, channels = "x", 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            name, stride = f"b{width}_{block}", 2 if block == 0 and width > 64 else 1
            yield conv(f"{name}a", x, channels, width, 1)
            yield conv(f"{name}b", f"{name}a", width, width, 3, stride)
            yield conv(f"{name}c", f"{name}b", width, 4 * width, 1)
            if block == 0:
                yield conv(f"{name}s", x, channels, 4 * width, 1, stride)
                x = f"{name}s"
            yield f"%{name} = ADD(%{name}c, %{x}) {{fused_activation_function=RELU}}"
            x, channels = name, 4 * width
    yield f"%mean = MEAN(%{x}, i32[1,2])"
    yield "%y = FULLY_CONNECTED(%mean, f32[1000,2048]{noise}, _) return %y }"


def transformer(layers: int = 12) -> Iterator[str]:
    """An encoder of width 256, and a second input that reaches only the last operator."""

    def dense(name: str, x: str, units: int, depth: int) -> str:
        weights = f"f32[{units},{depth}]{{noise}}"
        return f"%{name} = FULLY_CONNECTED(%{x}, {weights}, _) {{keep_num_dims=true}}"

    yield "graph main(%x0: f32[1,?,256], %extra: f32[1,?,256]) {"
    for i in range(layers):
        for part in "qkv":
            yield dense(f"{part}{i}", f"x{i}", 256, 256)
            yield f"%{part}h{i} = RESHAPE(%{part}{i}, i32[1,-1,4,64])"
            yield f"%{part}t{i} = TRANSPOSE(%{part}h{i}, i32[0,2,1,3])"
        yield f"%s{i} = BATCH_MATMUL(%qt{i}, %kt{i}) {{adjoint_rhs=true}}"
        yield f"%p{i} = SOFTMAX(%s{i}) {{beta=1}} %a{i} = BATCH_MATMUL(%p{i}, %vt{i})"
        yield f"%b{i} = TRANSPOSE(%a{i}, i32[0,2,1,3]) %c{i} = RESHAPE(%b{i}, i32[1,-1,256])"
        yield f"%r{i} = ADD(%x{i}, %c{i})"
        yield dense(f"u{i}", f"r{i}", 1024, 256) + f" %g{i} = GELU(%u{i})"
        yield dense(f"d{i}", f"g{i}", 256, 1024) + f" %x{i + 1} = ADD(%r{i}, %d{i})"
    yield f"%y = CONCATENATION(%x{layers}, %extra) {{axis=1}} return %y }}"


def baked_chain(count: int) -> Iterator[str]:
    """Small operators, two in five of which have the batch and the length in a constant."""
    yield "graph main(%x: f32[1,6,8]) {"
    yield "%bias = f32[8]{noise} %weights = f32[8,8]{noise}"
    steps = (
        "RESHAPE({}, i32[6,8])",
        "FULLY_CONNECTED({}, %weights, _)",
        "RESHAPE({}, i32[1,6,8])",
        "ADD({}, %bias)",
        "TANH({})",
    )
    for i in range(count):
        step = steps[i % 5].format(f"%t{i - 1}" if i else "%x")
        yield f'%t{i} "{SCOPE}/layer{i // 5}/op{i % 5}" = {step}'
    yield f"return %t{count - 1} }}"
