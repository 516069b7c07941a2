"""Small language models with the names and layouts of litert-torch's exports, and bundles of them.

One `Network` at other lengths has the same weights, and so stands for a fresh export.
"""

import json
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from flatbuffers import flexbuffers
from litert_lm_builder import litertlm_builder
from litert_lm_builder.runtime.proto import executor_metadata_pb2, llm_metadata_pb2

HEADS, KEY_HEADS = 4, 2


@dataclass(frozen=True)
class Network:
    context: int = 64
    prefill: tuple[int, ...] = (8,)
    layers: int = 2
    width: int = 32
    hidden: int = 48
    vocabulary: int = 64
    window: int = 0  # of the first layer
    ring: int = 0  # the first layer's cache, which then gets a local mask
    learned_positions: int = 0
    has_convolution: bool = False
    has_embedder: bool = False
    has_prefill_logits: bool = False
    shares_layers: bool = False  # all have the same weights, which keeps the text short

    @property
    def depth(self) -> int:
        return self.width // HEADS

    def cache_length(self, layer: int) -> int:
        return self.ring if self.ring and layer == 0 else self.context

    def states(self) -> dict[str, list[int]]:
        shapes = {"kv_cache_c_0": [1, 2, self.width]} if self.has_convolution else {}
        for layer in range(self.layers):
            shapes[f"kv_cache_k_{layer}"] = [1, KEY_HEADS, self.cache_length(layer), self.depth]
            shapes[f"kv_cache_v_{layer}"] = [1, KEY_HEADS, self.depth, self.cache_length(layer)]
        return shapes

    def text(self) -> str:
        weights = Weights()
        keys = {f"prefill_{length}": length for length in self.prefill} | {"decode": 1}
        steps = [Step(self, weights, key, length) for key, length in keys.items()]
        parts = [step.graph() for step in steps] + [part for step in steps for part in step.callees]
        return "\n".join(["model tflite", *parts, *map(Step.signature, steps), *weights.lines()])

    def embedder_text(self) -> str:
        weights = Weights()
        table = weights.get("embedding", self.vocabulary, self.width)
        graphs, signatures = [], []
        for n in (1, 8):
            graphs.append(
                f"graph g{n}(%t: i32[1,{n}]) {{ %i = RESHAPE(%t, i32[{n}])"
                f" %r = EMBEDDING_LOOKUP(%i, {table})"
                f" %e = RESHAPE(%r, i32[1,{n},{self.width}]) return %e }}"
            )
            signatures.append(f"signature embed_{n} = g{n}(token_ids=%t) -> (embeddings=%e)")
        return "\n".join(["model tflite", *graphs, *signatures, *weights.lines()])


class Weights:
    """Each has a buffer, which all signatures share."""

    def __init__(self) -> None:
        self.shapes: dict[str, tuple[int, ...]] = {}

    def get(self, name: str, *shape: int) -> str:
        self.shapes[name] = shape
        return f"f32{list(shape)}{{@{list(self.shapes).index(name) + 1}}}"

    def lines(self) -> Iterator[str]:
        for index, (name, shape) in enumerate(self.shapes.items(), 1):
            random = np.random.default_rng(zlib.crc32(name.encode()))
            values = random.normal(0, 1.5 / shape[-1] ** 0.5, shape).astype(np.float32)
            yield f'buffer @{index} = x"{values.tobytes().hex()}"'


class Step:
    """The graph of one signature."""

    def __init__(self, network: Network, weights: Weights, key: str, length: int) -> None:
        self.net, self.weights, self.key, self.n = network, weights, key, length
        self.lines: list[str] = []
        self.callees: list[str] = []
        self.outputs: dict[str, str] = {}
        self.inputs = {
            "input_pos": f"i32[{length}]",
            "mask": f"f32[1,1,{length},{network.context}]",
        }
        if network.has_embedder:
            self.inputs["embeddings"] = f"f32[1,{length},{network.width}]"
        else:
            self.inputs["tokens"] = f"i32[1,{length}]"
        if network.ring:
            columns = network.ring + (length if key != "decode" else 0)
            self.inputs["local_mask"] = f"f32[1,1,{length},{columns}]"
            self.inputs["param_tensor"] = "i32[1,1,1,7]"
        self.inputs |= {name: f"f32{shape}" for name, shape in network.states().items()}

    def op(self, kind: str, *operands: str, options: str = "") -> str:
        name = f"%t{len(self.lines)}"
        self.lines.append(f"  {name} = {kind}({', '.join(operands)}) {options}")
        return name

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("RESHAPE", x, f"i32{list(shape)}")

    def part(self, x: str, shape: list[int], begin: int, size: int) -> str:
        """Of the last axis."""
        starts = [0] * (len(shape) - 1) + [begin]
        return self.op("SLICE", x, f"i32{starts}", f"i32{[*shape[:-1], size]}")

    def join(self, axis: int, *pieces: str) -> str:
        return self.op("CONCATENATION", *pieces, options=f"{{axis={axis}}}")

    def dense(self, x: str, name: str, layer: int, *shape: int) -> str:
        values = self.weights.get(name if self.net.shares_layers else f"{name}{layer}", *shape)
        self.lines.append(f"  %{name}{layer} = {values}")
        return self.op("FULLY_CONNECTED", x, f"%{name}{layer}", "_", options="{keep_num_dims=true}")

    def norm(self, x: str) -> str:
        name, width = f"{self.key}_norm{len(self.callees)}", self.net.width
        self.callees.append(
            f"graph {name}(%x: f32[1,{self.n},{width}], %g: f32[{width}]) {{ %s = MUL(%x, %x)"
            " %m = MEAN(%s, i32[2]) {keep_dims=true} %e = ADD(%m, f32(0.001)) %r = RSQRT(%e)"
            " %n = MUL(%x, %r) %y = MUL(%n, %g) return %y }"
        )
        epsilon = flexbuffers.Dumps({"epsilon": 0.001}).hex()
        options = (
            f'{{name="odml.rms_norm", decomposition_subgraph_index={name},'
            f' composite_attributes=x"{epsilon}"}}'
        )
        return self.op("STABLEHLO_COMPOSITE", x, f"f32[{width}]{{1}}", options=options)

    def embed(self) -> str:
        net, n = self.net, self.n
        x = "%embeddings"
        if not net.has_embedder:
            table = self.weights.get("embedding", net.vocabulary, net.width)
            x = self.op("EMBEDDING_LOOKUP", self.reshape("%tokens", n), table)
            x = self.reshape(x, 1, n, net.width)
        # As in Gemma, and equal to the usual prefill length.
        x = self.op("MUL", x, "f32(8)")
        if net.learned_positions:
            table = self.weights.get("positions", net.learned_positions, net.width)
            rows = self.op("EMBEDDING_LOOKUP", "%input_pos", table)
            x = self.op("ADD", x, self.reshape(rows, 1, n, net.width))
        return x

    def convolve(self, x: str) -> str:
        """As in LFM2: the next state is the last two tokens that are no padding."""
        n, width = self.n, self.net.width
        real = self.op("NOT_EQUAL", self.reshape("%tokens", n), "i32(0)")
        count = self.op("SUM", self.op("CAST", real, options="{out_data_type=FLOAT32}"), "i32[0]")
        count = self.op("CAST", count, options="{in_data_type=FLOAT32, out_data_type=INT32}")
        whole = self.join(1, "%kv_cache_c_0", x)
        places = self.op("ADD", self.reshape(count, 1), "i32[0,1]")
        self.outputs["kv_cache_c_0"] = self.op("GATHER", whole, places, options="{axis=1}")
        image, taps = (
            self.reshape(whole, 1, 1, n + 2, width),
            self.weights.get("taps", 1, 1, 3, width),
        )
        options = "{padding=VALID, stride_h=1, stride_w=1, depth_multiplier=1}"
        y = self.op("DEPTHWISE_CONV_2D", image, taps, f"f32[{width}]{{0}}", options=options)
        return self.op("ADD", x, self.reshape(y, 1, n, width))

    def angles(self) -> tuple[str, str]:
        half = self.net.depth // 2
        rates = ",".join(f"{100 ** (-i / half):.6g}" for i in [*range(half)] * 2)
        places = self.reshape("%input_pos", 1, self.n, 1)
        places = self.op("CAST", places, options="{in_data_type=INT32, out_data_type=FLOAT32}")
        angles = self.op("MUL", places, f"f32[{2 * half}]{{{rates}}}")
        return self.op("COS", angles), self.op("SIN", angles)

    def heads(self, x: str, name: str, layer: int, count: int) -> str:
        depth = self.net.depth
        y = self.dense(x, name, layer, count * depth, self.net.width)
        return self.op("TRANSPOSE", self.reshape(y, 1, self.n, count, depth), "i32[0,2,1,3]")

    def rotate(self, x: str, count: int, cos: str, sin: str) -> str:
        shape, half = [1, count, self.n, self.net.depth], self.net.depth // 2
        first, second = self.part(x, shape, 0, half), self.part(x, shape, half, half)
        turned = self.join(3, self.op("MUL", second, "f32(-1)"), first)
        return self.op("ADD", self.op("MUL", x, cos), self.op("MUL", turned, sin))

    def window_mask(self) -> str:
        edge = self.op("SUB", self.reshape("%input_pos", 1, self.n, 1), f"i32({self.net.window})")
        places = ",".join(map(str, range(self.net.context)))
        inside = self.op("GREATER", f"i32[1,1,{self.net.context}]{{{places}}}", edge)
        return self.op("ADD", self.op("SELECT_V2", inside, "f32(0)", "f32(-10000)"), "%mask")

    def write(self, layer: int, k: str, v: str, start: str) -> tuple[str, str]:
        for name, piece, corner in (("k", k, (2, 1)), ("v", v, (3, 0))):
            at = self.join(0, *["i32[0]"] * corner[0], start, *["i32[0]"] * corner[1])
            state = f"kv_cache_{name}_{layer}"
            self.outputs[state] = self.op("DYNAMIC_UPDATE_SLICE", f"%{state}", piece, at)
        return self.outputs[f"kv_cache_k_{layer}"], self.outputs[f"kv_cache_v_{layer}"]

    def write_ring(self, k: str, v: str) -> None:
        """Leaves the padding out, by a count that is limited to the prefill length."""
        n, ring = self.n, self.net.ring
        limits = self.reshape("%param_tensor", 7)
        start, end = self.part(limits, [7], 0, 1), self.part(limits, [7], 1, 1)
        count = self.op("MINIMUM", self.op("SUB", end, start), f"i32({n})")
        steps = f"i32{list(range(n))}"
        real = self.op("CAST", self.op("LESS", steps, count), options="{out_data_type=FLOAT32}")
        places = self.op("FLOOR_MOD", self.op("ADD", start, steps), f"i32({ring})")
        hot = self.op("ONE_HOT", places, f"i32({ring})", "f32(1)", "f32(0)", options="{axis=-1}")
        hot = self.op("MUL", hot, self.reshape(real, n, 1))
        is_new = self.op("GREATER", self.op("SUM", hot, "i32[0]"), "f32(0)")
        keys = self.op("BATCH_MATMUL", hot, k, options="{adjoint_lhs=true}")
        for name, new, where in (
            ("k", keys, (ring, 1)),
            ("v", self.op("BATCH_MATMUL", v, hot), (1, ring)),
        ):
            state = f"kv_cache_{name}_0"
            self.outputs[state] = self.op(
                "SELECT_V2", self.reshape(is_new, 1, 1, *where), new, f"%{state}"
            )

    def attend(self, x: str, layer: int, cos: str, sin: str) -> str:
        net, n, group = self.net, self.n, HEADS // KEY_HEADS
        q = self.rotate(self.heads(x, "q", layer, HEADS), HEADS, cos, sin)
        q = self.reshape(
            self.op("MUL", q, f"f32({net.depth**-0.5})"), 1, KEY_HEADS, group * n, net.depth
        )
        k = self.rotate(self.heads(x, "k", layer, KEY_HEADS), KEY_HEADS, cos, sin)
        v = self.op("TRANSPOSE", self.heads(x, "v", layer, KEY_HEADS), "i32[0,1,3,2]")
        start = self.part("%input_pos", [n], 0, 1)
        if layer > 0 or not net.ring:
            mask = self.window_mask() if layer == 0 and net.window else "%mask"
            keys, values = self.write(layer, k, v, start)
        elif self.key == "decode":
            mask = "%local_mask"
            keys, values = self.write(0, k, v, self.op("FLOOR_MOD", start, f"i32({net.ring})"))
        else:
            shape = [1, 1, n, net.ring + n]
            old, new = (
                self.part("%local_mask", shape, 0, net.ring),
                self.part("%local_mask", shape, net.ring, n),
            )
            mask = self.join(3, old, new)
            keys, values = self.join(2, "%kv_cache_k_0", k), self.join(3, "%kv_cache_v_0", v)
            self.write_ring(k, v)
        scores = self.op("BATCH_MATMUL", q, keys, options="{adjoint_rhs=true}")
        scores = self.op("ADD", scores, self.join(2, *[mask] * group))
        shares = self.op("SOFTMAX", scores, options="{beta=1}")
        y = self.op("BATCH_MATMUL", shares, values, options="{adjoint_rhs=true}")
        y = self.op("TRANSPOSE", self.reshape(y, 1, HEADS, n, net.depth), "i32[0,2,1,3]")
        return self.dense(self.reshape(y, 1, n, net.width), "o", layer, net.width, net.width)

    def feed_forward(self, x: str, layer: int) -> str:
        width, hidden = self.net.width, self.net.hidden
        gate, up = (self.dense(x, name, layer, hidden, width) for name in ("gate", "up"))
        y = self.op("MUL", self.op("MUL", gate, self.op("LOGISTIC", gate)), up)
        return self.dense(y, "down", layer, width, hidden)

    def graph(self) -> str:
        net = self.net
        x = self.convolve(self.embed()) if net.has_convolution else self.embed()
        cos, sin = self.angles()
        for layer in range(net.layers):
            x = self.op("ADD", x, self.attend(self.norm(x), layer, cos, sin))
            x = self.op("ADD", x, self.feed_forward(self.norm(x), layer))
        if self.key == "decode" or net.has_prefill_logits:
            last = self.op("SLICE", self.norm(x), f"i32[0,{self.n - 1},0]", f"i32[1,1,{net.width}]")
            self.outputs["logits"] = self.dense(last, "head", 0, net.vocabulary, net.width)
        inputs = ", ".join(f"%{name}: {kind}" for name, kind in self.inputs.items())
        returned = f"  return {', '.join(self.outputs.values())}"
        return "\n".join([f"graph {self.key}({inputs}) {{", *self.lines, returned, "}"])

    def signature(self) -> str:
        inputs = ", ".join(f"{name}=%{name}" for name in self.inputs)
        outputs = ", ".join(f"{name}={value}" for name, value in self.outputs.items())
        return f"signature {self.key} = {self.key}({inputs}) -> ({outputs})"


def executor_metadata(network: Network) -> bytes:
    message = executor_metadata_pb2.ExecutorMetadata()
    executor = message.llm_executor_metadata
    executor.max_history_size = network.context
    for name, shape in network.states().items():
        ports = ("prefill_input", "prefill_output", "decode_input", "decode_output")
        state = executor.state_buffers.add(**{f"{port}_name": name for port in ports})
        kind, layer = name.split("_")[2:]
        if kind == "c":
            state.type = "TYPE_LINEAR_ATTENTION"
            continue
        reach = "LOCAL" if network.ring and layer == "0" else "GLOBAL"
        state.type = f"TYPE_{reach}_{'KEY' if kind == 'k' else 'VALUE'}_CACHE"
        state.sequence_axis = 2 if kind == "k" else 3
        state.maximum_sequence_length = shape[state.sequence_axis]
    if network.ring:
        masks = executor.attention_mask_settings
        masks.attention_mask_type = masks.local_attention_mask_type = "ATTENTION_MASK_TYPE_CAUSAL"
        masks.sliding_window_size = network.window
    return message.SerializeToString()


def tokenizer(vocabulary: int) -> bytes:
    """Of the words w0, w1 and so on."""
    words = {f"w{index}": index for index in range(vocabulary)}
    model = {"type": "WordLevel", "vocab": words, "unk_token": "w3"}
    parts = {"added_tokens": [], "pre_tokenizer": {"type": "WhitespaceSplit"}, "model": model}
    return json.dumps({"version": "1.0", **parts}).encode()


def write_bundle(
    path: Path,
    network: Network,
    models: dict[str, Path],
    *,
    max_num_tokens: int | None = None,
    lists_states: bool = True,
) -> None:
    """`models` are .tflite files by their types, such as PREFILL_DECODE."""
    llm = llm_metadata_pb2.LlmMetadata(
        max_num_tokens=network.context if max_num_tokens is None else max_num_tokens
    )
    llm.stop_tokens.add().token_ids.ids.append(0)
    llm.llm_model_type.generic_model.SetInParent()
    builder = litertlm_builder.LitertLmFileBuilder()
    with tempfile.TemporaryDirectory() as folder:

        def written(name: str, data: bytes) -> str:
            Path(folder, name).write_bytes(data)
            return str(Path(folder, name))

        builder.add_llm_metadata(written("llm.pb", llm.SerializeToString()))
        if lists_states:
            builder.add_executor_metadata(written("executor.pb", executor_metadata(network)))
        builder.add_hf_tokenizer(written("tokenizer.json", tokenizer(network.vocabulary)))
        for kind, model in models.items():
            builder.add_tflite_model(str(model), litertlm_builder.TfLiteModelType[kind])
        with path.open("wb") as file:
            builder.build(file)


def export(tool, name: str, network: Network, **metadata) -> Path:
    """Writes NAME.litertlm, and its language model as NAME.tflite."""

    def compiled(stem: str, text: str) -> Path:
        (tool.folder / f"{stem}.txt").write_text(text)
        tool.run(f"{stem}.txt", f"{stem}.tflite")
        return tool.folder / f"{stem}.tflite"

    models = {"PREFILL_DECODE": compiled(name, network.text())}
    if network.has_embedder:
        models["EMBEDDER"] = compiled(f"{name}_embedder", network.embedder_text())
    write_bundle(tool.folder / f"{name}.litertlm", network, models, **metadata)
    return tool.folder / f"{name}.litertlm"
