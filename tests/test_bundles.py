"""Reads and writes .litertlm and .task bundles, and checks them with their makers' own readers."""

import io
import json
import re
import struct
import zipfile

import pytest
from ai_edge_litert.interpreter import Interpreter
from litert_lm_builder import litertlm_builder, litertlm_peek
from litert_lm_builder.runtime.proto import executor_metadata_pb2, llm_metadata_pb2

from bundles import CACHE, DECODER, VISION, files_of, task

TOKENIZER = bytes(range(256)) * 3 + b"odd"
# MediaPipe's LlmParameters: a max_seq_length of 40 or 200, and a start token.
PARAMETERS, NEW_PARAMETERS = b"\x0a\x02\x10\x28\x32\x01s", b"\x0a\x03\x10\xc8\x01\x32\x01s"


def input_shapes(model: bytes) -> list[list[int]]:
    interpreter = Interpreter(model_content=model)
    interpreter.allocate_tensors()
    return [list(each["shape"]) for each in interpreter.get_input_details()]


class Folder:
    """Holds decoder.tflite and vision.tflite."""

    def __init__(self, tool) -> None:
        self.tool, self.path = tool, tool.folder
        self.decoder, self.vision = self.model("decoder", DECODER), self.model("vision", VISION)

    def run(self, *arguments: str, status: int = 0):
        return self.tool.run(*arguments, status=[status])

    def write(self, name: str, data: bytes) -> str:
        (self.path / name).write_bytes(data)
        return str(self.path / name)

    def read(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    def model(self, name: str, text: str) -> bytes:
        self.run(self.write(f"{name}.txt", text.encode()), f"{name}.tflite")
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
        builder.add_tflite_model(str(self.path / "decoder.tflite"), kinds.PREFILL_DECODE)
        builder.add_sentencepiece_tokenizer(self.write("tokenizer.model", TOKENIZER))
        builder.add_tflite_model(str(self.path / "vision.tflite"), kinds.VISION_ENCODER)
        with (self.path / "in.litertlm").open("wb") as file:
            builder.build(file)

    def sections(self, name: str) -> list[bytes]:
        header = litertlm_peek.read_litertlm_header(str(self.path / name), io.StringIO())
        listed = header.SectionMetadata()
        objects = [listed.Objects(i) for i in range(listed.ObjectsLength())]
        assert {each.BeginOffset() % 16384 for each in objects} == {0}
        return [self.read(name)[each.BeginOffset() : each.EndOffset()] for each in objects]

    def lengths(self, name: str) -> list[int]:
        llm, executor, *_ = self.sections(name)
        held = executor_metadata_pb2.ExecutorMetadata.FromString(executor).llm_executor_metadata
        return [
            llm_metadata_pb2.LlmMetadata.FromString(llm).max_num_tokens,
            held.max_history_size,
            *(state.maximum_sequence_length for state in held.state_buffers),
        ]


@pytest.fixture
def folder(tool) -> Folder:
    return Folder(tool)


def test_bundles_without_options_stay_as_they_are(folder):
    folder.write_litertlm()
    folder.write("in.task", task({"a.tflite": folder.decoder, "b": TOKENIZER}))
    for extension in ("litertlm", "task"):
        folder.run(f"in.{extension}", "out")
        assert folder.read("out") == folder.read(f"in.{extension}")


def test_each_model_gets_the_shapes_that_name_its_inputs(folder):
    folder.write_litertlm()
    done = folder.run(
        "in.litertlm", "out.litertlm", "--resize", "kv_*_0:[1,200,8], image:[1,4,6,3]"
    )
    assert re.search("tf_lite_prefill_decode: .*\ntf_lite_vision_encoder: ", done.stdout)
    llm, _, decoder, tokenizer, vision = folder.sections("out.litertlm")
    assert input_shapes(decoder) == [[1, 200, 8], [1, 16, 8]]
    assert input_shapes(vision) == [[1, 4, 6, 3]]
    assert tokenizer == TOKENIZER
    assert llm_metadata_pb2.LlmMetadata.FromString(llm).jinja_prompt_template == "t"
    assert folder.lengths("out.litertlm") == [200, 200, 200, 16]


def test_a_sliding_window_sets_no_limit(folder):
    folder.write_litertlm()
    folder.run("in.litertlm", "out", "--resize", "kv_cache_local:[1,24,8]")
    assert folder.lengths("out") == [40, 40, 40, 24]


def test_a_lower_limit_stays_within_the_cache(folder):
    folder.write_litertlm(max_num_tokens=32)
    assert "max_num_tokens stays 32" in folder.run("in.litertlm", "out", *CACHE).stderr
    assert folder.lengths("out") == [32, 200, 200, 16]
    folder.run("in.litertlm", "out", "--resize", "kv_cache_0:[1,20,8]")
    assert folder.lengths("out") == [20, 20, 20, 16]


def test_a_signature_picks_its_model(folder):
    folder.write_litertlm()
    folder.run("in.litertlm", "out", "--signature", "decode", "--rebatch", "2")
    _, _, decoder, _, vision = folder.sections("out")
    assert input_shapes(decoder) == [[2, 40, 8], [2, 16, 8]]
    assert vision == folder.vision


def test_other_options_find_their_model(folder):
    folder.write_litertlm()
    flags = ("--resize", "[1,h,8,3]", "--assume", "h<=9", "--change_outputs", "flat,z")
    out = folder.run("in.litertlm", *flags, "--explain", "v", "--report", "r.json").stdout
    assert re.search(r"^Model tf_lite_vision_encoder\n.*8\*h", out)
    models = json.loads(folder.read("r.json"))["models"]
    assert list(models) == ["tf_lite_prefill_decode", "tf_lite_vision_encoder"]
    assert '"y"' not in json.dumps(models["tf_lite_prefill_decode"]["subgraphs"][0]["tensors"])


@pytest.mark.parametrize(
    "flags",
    [
        ("--resize", "image:[1,4,4,3], other:[1]"),
        ("--input_shapes", "[1,2]"),
        ("--signature", "prefill"),
        ("--freeze_input", "other=1"),
        ("--change_outputs", "other"),
        ("--assume", "n<4"),
    ],
    ids=lambda flags: flags[0],
)
def test_what_no_model_has_is_a_usage_error(folder, flags):
    folder.write_litertlm()
    assert "no model of the bundle has" in folder.run("in.litertlm", *flags, status=2).stderr


def test_a_shape_that_fits_two_models_is_a_usage_error(folder):
    folder.write("two.task", task({"a.tflite": folder.vision, "b.tflite": folder.vision}))
    said = folder.run("two.task", "--resize", "[1,4,4,3]", status=2).stderr
    assert "fits both 'a.tflite' and 'b.tflite'" in said


def test_a_name_keeps_its_letters(folder):
    folder.write("b.task", task({"检测.tflite": folder.vision, 'a"\x1b.tflite': folder.vision}))
    folder.run("b.task", "--report", "r.json")
    assert list(json.loads(folder.read("r.json"))["models"]) == ["检测.tflite", "a__.tflite"]


def test_only_a_single_model_is_extracted(folder):
    folder.write("one.task", task({"model": folder.decoder, "b": TOKENIZER}))
    folder.run("one.task", "out.tflite")
    assert folder.read("out.tflite") == folder.decoder
    assert "written as" in folder.run("one.task", "x.litertlm", status=2).stderr
    folder.write_litertlm()
    assert "bundle has 2" in folder.run("in.litertlm", "x.circle", status=2).stderr


def test_a_nested_task_keeps_its_files_and_alignment(folder):
    inner = task({"vision.tflite": folder.vision, "labels": b"cat"}, 64)
    files = {"TF_LITE_PREFILL_DECODE": folder.decoder, "METADATA": PARAMETERS, "in.task": inner}
    old = task(files | {"TOKENIZER_MODEL": TOKENIZER}, 64)
    flags = (*CACHE, "--resize", "image:[1,4,6,3]", "--annotate")
    done = folder.run(folder.write("in.task", old), "out.task", *flags)
    assert "in.task/vision.tflite: " in done.stdout
    data = folder.read("out.task")
    new = files_of(data)
    assert data.index(b"PK") == old.index(b"PK")
    assert {data.index(each) % 64 for each in new.values()} == {0}
    assert (new["METADATA"], new["TOKENIZER_MODEL"]) == (NEW_PARAMETERS, TOKENIZER)
    assert input_shapes(new["TF_LITE_PREFILL_DECODE"])[0] == [1, 200, 8]
    assert input_shapes(files_of(new["in.task"])["vision.tflite"]) == [[1, 4, 6, 3]]


def test_archives_of_other_writers(folder):
    """Misaligned, with Zip64 where none is needed, compressed, and with a prefix."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        with archive.open("m.tflite", "w", force_zip64=True) as file:
            file.write(folder.decoder)
        archive.writestr("notes", TOKENIZER, zipfile.ZIP_DEFLATED)
    for prefix in range(4):
        folder.run(folder.write("in", bytes(prefix) + stream.getvalue()), "out", *CACHE)
        new = files_of(folder.read("out"))
        assert input_shapes(new["m.tflite"])[0] == [1, 200, 8]
        assert new["notes"] == TOKENIZER


def test_a_task_beyond_4_gib(folder):
    size = 2**32 + 2**20

    class Sparse(io.FileIO):
        def write(self, data: bytes) -> int:
            if len(data) < 2**20:
                return super().write(data)
            self.seek(len(data), io.SEEK_CUR)
            return len(data)

    with Sparse(folder.path / "in", "w") as file, zipfile.ZipFile(file, "w") as archive:
        with archive.open("weights", "w", force_zip64=True) as weights:
            for _ in range(size >> 20):
                weights.write(bytes(2**20))
        archive.writestr("m.tflite", folder.decoder)
    folder.run("in", "out", *CACHE)
    folder.run("out", "out.tflite")
    with zipfile.ZipFile(folder.path / "out") as archive:
        assert archive.getinfo("weights").file_size == size
        assert archive.read("m.tflite") == folder.read("out.tflite")
    assert input_shapes(folder.read("out.tflite"))[0] == [1, 200, 8]


def test_damage_is_named(folder):
    folder.write_litertlm()
    litertlm, good = folder.read("in.litertlm"), task({"m.tflite": folder.decoder})
    weight = len(good) // 2
    begin = litertlm.index(struct.pack("<Q", 3 * 16384))
    deflated = io.BytesIO()
    with zipfile.ZipFile(deflated, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("m.tflite", folder.decoder)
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
        assert message in folder.run(folder.write("x", data), "out", status=1).stderr
        assert not (folder.path / "out").exists()


def test_truncations_are_refused_and_no_byte_crashes(folder):
    folder.write_litertlm()
    litertlm = folder.read("in.litertlm")
    nested = task({"in.task": task({"v.tflite": folder.vision}), "METADATA": PARAMETERS})
    header_end = struct.unpack_from("<Q", litertlm, 24)[0]
    for good, places in (
        (litertlm, [*range(8, header_end), *range(header_end, len(litertlm), 4999)]),
        (nested, [*range(8, 100), *range(len(nested) - 270, len(nested))]),
    ):
        for kind in ("cut", "changed"):
            names = [f"{kind}{at}" for at in places]
            for name, at in zip(names, places, strict=True):
                rest = b"" if kind == "cut" else bytes([good[at] ^ 0xF1]) + good[at + 1 :]
                folder.write(name, good[:at] + rest)
            done = folder.run(*names, "--output_dir", kind, status=1)
            assert "internal error" not in done.stderr
            if kind == "cut":
                assert done.stderr.count("damaged") == len(names), done.stdout
