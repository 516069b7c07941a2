"""Reads and writes .litertlm and .task bundles, and checks them with their makers' own readers."""

import argparse
import io
import json
import struct
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter
from litert_lm_builder import litertlm_builder, litertlm_peek
from litert_lm_builder.runtime.proto import executor_metadata_pb2, llm_metadata_pb2

DECODER = """
graph main(%kv_cache_0: f32[1,40,8], %kv_cache_local: f32[1,16,8]) {
  %flat = RESHAPE(%kv_cache_0, i32[40,8])
  %y = FULLY_CONNECTED(%flat, f32[2048,8]{noise}, _)
  %z = RELU(%kv_cache_local)
  return %y, %z
}
signature decode = main(kv_cache_0=%kv_cache_0, kv_cache_local=%kv_cache_local) -> (y=%y, z=%z)
"""
VISION = "graph main(%image: f32[1,8,8,3]) { %v = RESHAPE(%image, i32[1,64,3]) return %v }"
CACHE = ("--resize", "kv_cache_0:[1,200,8]")
TOKENIZER = bytes(range(256)) * 3 + b"odd"
# MediaPipe's LlmParameters: a max_seq_length of 40 or 200, and a start token.
PARAMETERS, NEW_PARAMETERS = b"\x0a\x02\x10\x28\x32\x01s", b"\x0a\x03\x10\xc8\x01\x32\x01s"


def task(files: dict[str, bytes], alignment: int = 4) -> bytes:
    """As MediaPipe aligns them, with zeros before each header."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.comment = b"kept"
        for name, data in files.items():
            stream.write(bytes(-(stream.tell() + 30 + len(name)) % alignment))
            archive.start_dir = stream.tell()
            archive.writestr(name, data)
    return stream.getvalue()


def files_of(data: bytes) -> dict[str, bytes]:
    """Reading checks the checksums."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def input_shapes(model: bytes) -> list[list[int]]:
    interpreter = Interpreter(model_content=model)
    interpreter.allocate_tensors()
    return [list(each["shape"]) for each in interpreter.get_input_details()]


class Bundles(unittest.TestCase):
    tool: Path

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.decoder, self.vision = self.model("decoder", DECODER), self.model("vision", VISION)

    def run_tool(self, *arguments: str, status: int = 0) -> subprocess.CompletedProcess:
        done = subprocess.run(
            [self.tool, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def write(self, name: str, data: bytes) -> str:
        (self.folder / name).write_bytes(data)
        return str(self.folder / name)

    def read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def model(self, name: str, text: str) -> bytes:
        self.run_tool(self.write(f"{name}.txt", text.encode()), f"{name}.tflite")
        return self.read(f"{name}.tflite")

    def write_litertlm(self, max_num_tokens: int = 40) -> None:
        llm = llm_metadata_pb2.LlmMetadata(max_num_tokens=max_num_tokens, jinja_prompt_template="t")
        executor = executor_metadata_pb2.ExecutorMetadata()
        executor.llm_executor_metadata.max_history_size = 40
        for name, kind, length in (("kv_cache_0", "GLOBAL", 40), ("kv_cache_local", "LOCAL", 16)):
            executor.llm_executor_metadata.state_buffers.add(
                decode_input_name=name,
                type=f"TYPE_{kind}_KEY_CACHE",
                sequence_axis=1,
                maximum_sequence_length=length,
            )
        builder, kinds = litertlm_builder.LitertLmFileBuilder(), litertlm_builder.TfLiteModelType
        builder.add_llm_metadata(self.write("llm.pb", llm.SerializeToString()))
        builder.add_executor_metadata(self.write("executor.pb", executor.SerializeToString()))
        builder.add_tflite_model(str(self.folder / "decoder.tflite"), kinds.PREFILL_DECODE)
        builder.add_sentencepiece_tokenizer(self.write("tokenizer.model", TOKENIZER))
        builder.add_tflite_model(str(self.folder / "vision.tflite"), kinds.VISION_ENCODER)
        with (self.folder / "in.litertlm").open("wb") as file:
            builder.build(file)

    def sections(self, name: str) -> list[bytes]:
        header = litertlm_peek.read_litertlm_header(str(self.folder / name), io.StringIO())
        listed = header.SectionMetadata()
        objects = [listed.Objects(i) for i in range(listed.ObjectsLength())]
        self.assertEqual({each.BeginOffset() % 16384 for each in objects}, {0})
        return [self.read(name)[each.BeginOffset() : each.EndOffset()] for each in objects]

    def lengths(self, name: str) -> list[int]:
        llm, executor, *_ = self.sections(name)
        held = executor_metadata_pb2.ExecutorMetadata.FromString(executor).llm_executor_metadata
        return [
            llm_metadata_pb2.LlmMetadata.FromString(llm).max_num_tokens,
            held.max_history_size,
            *(state.maximum_sequence_length for state in held.state_buffers),
        ]

    def test_bundles_without_options_stay_as_they_are(self) -> None:
        self.write_litertlm()
        self.write("in.task", task({"a.tflite": self.decoder, "b": TOKENIZER}))
        for extension in ("litertlm", "task"):
            self.run_tool(f"in.{extension}", "out")
            self.assertEqual(self.read("out"), self.read(f"in.{extension}"))

    def test_each_model_gets_the_shapes_that_name_its_inputs(self) -> None:
        self.write_litertlm()
        done = self.run_tool(
            "in.litertlm", "out.litertlm", "--resize", "kv_*_0:[1,200,8], image:[1,4,6,3]"
        )
        self.assertRegex(done.stdout, "tf_lite_prefill_decode: .*\ntf_lite_vision_encoder: ")
        llm, _, decoder, tokenizer, vision = self.sections("out.litertlm")
        self.assertEqual(input_shapes(decoder), [[1, 200, 8], [1, 16, 8]])
        self.assertEqual(input_shapes(vision), [[1, 4, 6, 3]])
        self.assertEqual(tokenizer, TOKENIZER)
        self.assertEqual(llm_metadata_pb2.LlmMetadata.FromString(llm).jinja_prompt_template, "t")
        self.assertEqual(self.lengths("out.litertlm"), [200, 200, 200, 16])

    def test_a_sliding_window_sets_no_limit(self) -> None:
        self.write_litertlm()
        self.run_tool("in.litertlm", "out", "--resize", "kv_cache_local:[1,24,8]")
        self.assertEqual(self.lengths("out"), [40, 40, 40, 24])

    def test_a_lower_limit_stays_within_the_cache(self) -> None:
        self.write_litertlm(max_num_tokens=32)
        self.assertIn("max_num_tokens stays 32", self.run_tool("in.litertlm", "out", *CACHE).stderr)
        self.assertEqual(self.lengths("out"), [32, 200, 200, 16])
        self.run_tool("in.litertlm", "out", "--resize", "kv_cache_0:[1,20,8]")
        self.assertEqual(self.lengths("out"), [20, 20, 20, 16])

    def test_a_signature_picks_its_model(self) -> None:
        self.write_litertlm()
        self.run_tool("in.litertlm", "out", "--signature", "decode", "--rebatch", "2")
        _, _, decoder, _, vision = self.sections("out")
        self.assertEqual(input_shapes(decoder), [[2, 40, 8], [2, 16, 8]])
        self.assertEqual(vision, self.vision)

    def test_other_options_find_their_model(self) -> None:
        self.write_litertlm()
        flags = ("--resize", "[1,h,8,3]", "--assume", "h<=9", "--change_outputs", "flat,z")
        out = self.run_tool("in.litertlm", *flags, "--explain", "v", "--report", "r.json").stdout
        self.assertRegex(out, r"^Model tf_lite_vision_encoder\n.*8\*h")
        models = json.loads(self.read("r.json"))["models"]
        self.assertEqual(list(models), ["tf_lite_prefill_decode", "tf_lite_vision_encoder"])
        self.assertNotIn(
            '"y"', json.dumps(models["tf_lite_prefill_decode"]["subgraphs"][0]["tensors"])
        )

    def test_what_no_model_has_is_a_usage_error(self) -> None:
        self.write_litertlm()
        for flags in (
            ("--resize", "image:[1,4,4,3], other:[1]"),
            ("--input_shapes", "[1,2]"),
            ("--signature", "prefill"),
            ("--freeze_input", "other=1"),
            ("--change_outputs", "other"),
            ("--assume", "n<4"),
        ):
            said = self.run_tool("in.litertlm", *flags, status=2).stderr
            self.assertIn("no model of the bundle has", said)
        self.write("two.task", task({"a.tflite": self.vision, "b.tflite": self.vision}))
        said = self.run_tool("two.task", "--resize", "[1,4,4,3]", status=2).stderr
        self.assertIn("fits both 'a.tflite' and 'b.tflite'", said)

    def test_only_a_single_model_is_extracted(self) -> None:
        self.write("one.task", task({"model": self.decoder, "b": TOKENIZER}))
        self.run_tool("one.task", "out.tflite")
        self.assertEqual(self.read("out.tflite"), self.decoder)
        self.assertIn("written as", self.run_tool("one.task", "x.litertlm", status=2).stderr)
        self.write_litertlm()
        self.assertIn("bundle has 2", self.run_tool("in.litertlm", "x.circle", status=2).stderr)

    def test_a_nested_task_keeps_its_files_and_alignment(self) -> None:
        inner = task({"vision.tflite": self.vision, "labels": b"cat"}, 64)
        files = {"TF_LITE_PREFILL_DECODE": self.decoder, "METADATA": PARAMETERS, "in.task": inner}
        old = task(files | {"TOKENIZER_MODEL": TOKENIZER}, 64)
        flags = (*CACHE, "--resize", "image:[1,4,6,3]", "--annotate")
        done = self.run_tool(self.write("in.task", old), "out.task", *flags)
        self.assertIn("in.task/vision.tflite: ", done.stdout)
        data = self.read("out.task")
        new = files_of(data)
        self.assertEqual(data.index(b"PK"), old.index(b"PK"))
        self.assertEqual({data.index(each) % 64 for each in new.values()}, {0})
        self.assertEqual((new["METADATA"], new["TOKENIZER_MODEL"]), (NEW_PARAMETERS, TOKENIZER))
        self.assertEqual(input_shapes(new["TF_LITE_PREFILL_DECODE"])[0], [1, 200, 8])
        self.assertEqual(input_shapes(files_of(new["in.task"])["vision.tflite"]), [[1, 4, 6, 3]])

    def test_archives_of_other_writers(self) -> None:
        """Misaligned, with Zip64 where none is needed, compressed, and with a prefix."""
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as archive:
            with archive.open("m.tflite", "w", force_zip64=True) as file:
                file.write(self.decoder)
            archive.writestr("notes", TOKENIZER, zipfile.ZIP_DEFLATED)
        for prefix in range(4):
            self.run_tool(self.write("in", bytes(prefix) + stream.getvalue()), "out", *CACHE)
            new = files_of(self.read("out"))
            self.assertEqual(input_shapes(new["m.tflite"])[0], [1, 200, 8])
            self.assertEqual(new["notes"], TOKENIZER)

    def test_a_task_beyond_4_gib(self) -> None:
        size = 2**32 + 2**20

        class Sparse(io.FileIO):
            def write(self, data: bytes) -> int:
                if len(data) < 2**20:
                    return super().write(data)
                self.seek(len(data), io.SEEK_CUR)
                return len(data)

        with Sparse(self.folder / "in", "w") as file, zipfile.ZipFile(file, "w") as archive:
            with archive.open("weights", "w", force_zip64=True) as weights:
                for _ in range(size >> 20):
                    weights.write(bytes(2**20))
            archive.writestr("m.tflite", self.decoder)
        self.run_tool("in", "out", *CACHE)
        self.run_tool("out", "out.tflite")
        with zipfile.ZipFile(self.folder / "out") as archive:
            self.assertEqual(archive.getinfo("weights").file_size, size)
            self.assertEqual(archive.read("m.tflite"), self.read("out.tflite"))
        self.assertEqual(input_shapes(self.read("out.tflite"))[0], [1, 200, 8])

    def test_damage_is_named(self) -> None:
        self.write_litertlm()
        litertlm, good = self.read("in.litertlm"), task({"m.tflite": self.decoder})
        weight = len(good) // 2
        begin = litertlm.index(struct.pack("<Q", 3 * 16384))
        deflated = io.BytesIO()
        with zipfile.ZipFile(deflated, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("m.tflite", self.decoder)
        for data, message in (
            (litertlm[:-1], "section 4 lies outside"),
            (litertlm[:8] + b"\2" + litertlm[9:], "version 2"),
            (litertlm[:begin] + struct.pack("<Q", 16384) + litertlm[begin + 8 :], "overlaps"),
            (good[:-30], "directory is missing"),
            (good[:weight] + bytes([good[weight] ^ 1]) + good[weight + 1 :], "checksum"),
            (task({"m.tflite": TOKENIZER}), "m.tflite: the bundle is damaged"),
            (task({"notes": TOKENIZER}), "holds no TFLite model"),
            (deflated.getvalue(), "compressed"),
        ):
            self.assertIn(message, self.run_tool(self.write("x", data), "out", status=1).stderr)
            self.assertFalse((self.folder / "out").exists())

    def test_truncations_are_refused_and_no_byte_crashes(self) -> None:
        self.write_litertlm()
        litertlm = self.read("in.litertlm")
        nested = task({"in.task": task({"v.tflite": self.vision}), "METADATA": PARAMETERS})
        header_end = struct.unpack_from("<Q", litertlm, 24)[0]
        for good, places in (
            (litertlm, [*range(8, header_end), *range(header_end, len(litertlm), 4999)]),
            (nested, [*range(8, 100), *range(len(nested) - 270, len(nested))]),
        ):
            for kind in ("cut", "changed"):
                names = [f"{kind}{at}" for at in places]
                for name, at in zip(names, places, strict=True):
                    rest = b"" if kind == "cut" else bytes([good[at] ^ 0xF1]) + good[at + 1 :]
                    self.write(name, good[:at] + rest)
                done = self.run_tool(*names, "--output_dir", kind, status=1)
                self.assertNotIn("internal error", done.stderr)
                if kind == "cut":
                    self.assertEqual(done.stderr.count("damaged"), len(names), done.stdout)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    args, others = parser.parse_known_args()
    Bundles.tool = args.tool.resolve()
    unittest.main(argv=[sys.argv[0], *others])
