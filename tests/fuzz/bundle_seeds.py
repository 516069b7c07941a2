"""Writes bundles that are small enough to seed the fuzzer: bundle_seeds.py TOOL FOLDER"""

import io
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import flatbuffers
from litert_lm_builder import litertlm_header_schema_py_generated as schema
from litert_lm_builder.runtime.proto import executor_metadata_pb2, llm_metadata_pb2

MODEL = b"graph main(%kv_cache: f32[1,4,2]) { %y = RESHAPE(%kv_cache, i32[4,2]) return %y }"
# The builder's own blocks of 16 KiB would pass the fuzzer's limit on sizes.
BLOCK = 1024


def litertlm(model: bytes) -> bytes:
    executor = executor_metadata_pb2.ExecutorMetadata()
    executor.llm_executor_metadata.state_buffers.add(
        decode_input_name="kv_cache", type=1, sequence_axis=1, maximum_sequence_length=4
    )
    kinds = schema.AnySectionDataType
    sections = {
        kinds.LlmMetadataProto: llm_metadata_pb2.LlmMetadata(max_num_tokens=4).SerializeToString(),
        kinds.ExecutorMetadataProto: executor.SerializeToString(),
        kinds.TFLiteModel: model,
    }
    name = schema.KeyValuePairT("model_type", schema.VData.StringValue, schema.StringValueT("m"))
    objects = [
        schema.SectionObjectT([name], BLOCK * i, BLOCK * i + len(data), kind)
        for i, (kind, data) in enumerate(sections.items(), 1)
    ]
    builder = flatbuffers.Builder()
    builder.Finish(schema.LiteRTLMMetaDataT(None, schema.SectionMetadataT(objects)).Pack(builder))
    header = b"LITERTLM" + struct.pack("<4IQ", 1, 7, 0, 0, 32 + builder.Offset()) + builder.Output()
    return b"".join(part.ljust(BLOCK, b"\0") for part in (header, *sections.values()))


def task(files: dict[str, bytes]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in files.items():
            with archive.open(name, "w", force_zip64=name == "METADATA") as file:
                file.write(data)
    return stream.getvalue()


def main(tool: str, folder: Path) -> None:
    path = folder / "cache.tflite"
    subprocess.run([tool, "-", path], input=MODEL, check=True, capture_output=True)
    model = path.read_bytes()
    flat = task({"model0": model, "METADATA": b"\x0a\x02\x10\x04"})
    (folder / "cache.litertlm").write_bytes(litertlm(model))
    (folder / "cache.task").write_bytes(flat)
    (folder / "nested.task").write_bytes(bytes(4) + task({"model0": model, "in.task": flat}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
