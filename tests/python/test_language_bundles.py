"""What is refused of a language model, picking and replacing models, and the overview."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

import circle_shaper
from bundles import VISION, task
from language_models import Network, export, write_bundle

pytestmark = pytest.mark.usefixtures("in_folder")

MAIN = "tf_lite_prefill_decode"
PLAIN, RING = Network(), Network(window=16, ring=48)
EMBEDDER = Network(has_embedder=True)
DYNAMIC_BY_HAND = ("--signature", "prefill_8", "--resize", "tokens:[1,n], input_pos:[n]")
DRAFTER = """
model tflite
graph main(%k: f32[1,2,64,8], %q: f32[1,2,1,8], %mask: f32[1,1,1,64]) {
  %s = BATCH_MATMUL(%q, %k) {adjoint_rhs=true}
  %y = ADD(%s, %mask)
  return %y
}
signature draft = main(kv_cache_k_1=%k, q=%q, mask=%mask) -> (y=%y)
"""


def refusal(tool, source, *flags, status=1) -> str:
    said = tool.run(source, "out.litertlm", *flags, status=[status]).stderr
    assert not Path("out.litertlm").exists()
    return said


@pytest.mark.parametrize(
    ("network", "flags", "reason"),
    [
        (PLAIN, ("--rename", "mask=attention"), "needs the input 'mask'"),
        (PLAIN, ("--signature", "decode", "--rename", "tokens=token_ids"), "'decode' has it too"),
        (PLAIN, ("--rename", "decode=step"), "needs the signature 'decode'"),
        (PLAIN, ("--rename", "logits=scores"), "to return 'logits'"),
        (PLAIN, ("--keep_signatures", "decode"), "starts with 'prefill'"),
        (PLAIN, ("--signature", "decode", "--change_outputs", "logits"), "and an output"),
        (PLAIN, ("--signature", "decode", "--resize", "mask:[1,1,1,80]"), "in one buffer"),
        (PLAIN, ("--resize", "kv_cache_k_*:[1,2,127,8]"), "127, which is a prime"),
        (PLAIN, (*DYNAMIC_BY_HAND, "--choose", "likely"), "both dynamic, or neither"),
        (PLAIN, ("--prefill", "13"), "take 12 or 14"),
        (PLAIN, ("--prefill", "80"), "does not fit into the context of 64"),
        (RING, ("--prefill", "40"), "at most 32"),
        (RING, ("--prefill", "5"), "which is 53, for a placeholder"),
        (RING, ("--prefill", "1,8"), "prefill of one token"),
        (Network(prefill=(1,)), ("--prefill", "8"), "only prefill takes one token"),
        (RING, ("--dynamic_context",), "ring buffer"),
        (RING, ("--freeze_input", "param_tensor=0,8,8,0,0,0,0"), "needs 'param_tensor'"),
        (Network(learned_positions=64), ("--context", "65"), "cannot grow past 64"),
        (Network(learned_positions=100), ("--context", "101"), "at most 100"),
        (Network(learned_positions=100), ("--context", "101", "--dynamic_context"), "at most 100"),
        (EMBEDDER, ("--keep_signatures", "embed_8"), "embedder's first signature"),
    ],
)
def test_an_edit_that_breaks_the_bundle_is_refused(tool, network, flags, reason):
    assert reason in refusal(tool, export(tool, "m", network), *flags)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (("--context", "1"), "from 2 to"),
        (("--context", "4k"), "--context"),
        (("--prefill", "8,0"), "at least one token"),
        (("--prefill", "8", "--dynamic_context"), "excludes --prefill"),
        (("--dynamic_context", "--target", "gpu"), "only on the CPU"),
        (("--model", "other"), "the bundle has 'tf_lite_prefill_decode', 'tf_lite_embedder'"),
        (("--model", "tf_lite_embedder", "--context", "96"), "is not the language model"),
        (("--replace_model", "m.tflite"), "NAME=FILE"),
    ],
)
def test_usage_errors(tool, flags, reason):
    assert reason in refusal(tool, export(tool, "m", EMBEDDER), *flags, status=2)


def test_what_is_no_language_model(tool):
    Path("vision.tflite").write_bytes(tool.compile(VISION).file)
    Path("vision.task").write_bytes(task({"a.tflite": Path("vision.tflite").read_bytes()}))
    write_bundle(Path("vision.litertlm"), PLAIN, {"PREFILL_DECODE": Path("vision.tflite")})
    for name in ("vision.tflite", "vision.task", "vision.litertlm"):
        assert "'decode'" in tool.run(name, "out", "--context", "96", status=[1]).stderr
        assert not Path("out").exists()
        assert circle_shaper.load(name).language_model is None
    assert "not a language model" in tool.run("vision.litertlm").stdout
    assert "not a bundle" in tool.run("vision.tflite", "--model", "a", status=[2]).stderr


def test_damaged_metadata(tool):
    data = bytearray(export(tool, "m", PLAIN).read_bytes())
    data[2 * 16384 + 1] = 0xFF  # The length of ExecutorMetadata's first field.
    Path("m.litertlm").write_bytes(data)
    assert "metadata cannot be read" in refusal(tool, "m.litertlm", "--context", "96")


def test_the_named_target_excuses_nothing(tool):
    export(tool, "m", PLAIN)
    tool.run("m.tflite", "odd.tflite", "--rename", "mask=attention")
    write_bundle(Path("odd.litertlm"), PLAIN, {"PREFILL_DECODE": Path("odd.tflite")})
    tool.run("odd.litertlm", "kept.litertlm", "-O2")
    for name in ("odd.litertlm", "odd.tflite"):
        said = tool.run(name, "--target", "litert-lm", status=[1]).stderr
        assert "does not fill the input 'attention'" in said
    tool.run("odd.litertlm", "out.litertlm", "--rename", "attention=mask", "--target", "litert-lm")


def test_composites_stay_only_where_litert_lm_runs_them(tool):
    export(tool, "m", PLAIN)
    for output, count in (("out.litertlm", 9), ("out.tflite", 0)):
        tool.run("m.litertlm", output, "--target", "gpu")
        assert circle_shaper.load(output).to_text().count("= STABLEHLO_COMPOSITE") == count


def test_a_prefill_that_no_longer_fits_goes_or_shrinks(tool):
    export(tool, "m", Network(prefill=(8, 32, 64)))
    for context, lengths in ((40, (8, 32)), (6, (6,))):
        tool.run("m.litertlm", "out.litertlm", "--context", str(context))
        assert circle_shaper.load("out.litertlm").language_model.prefill == lengths


def test_prefill_signatures_share_their_weights(tool):
    old = export(tool, "m", Network(hidden=4096))
    tool.run(old, "out.litertlm", "--prefill", "4,16,32,64")
    assert Path("out.litertlm").stat().st_size < 1.05 * old.stat().st_size


def test_a_placeholder_divides_no_other_size(tool):
    export(tool, "m", Network(context=67, hidden=2 * 97))
    tool.run("m.litertlm", "out.litertlm", "--context", "96")
    info = circle_shaper.load("out.litertlm").language_model
    assert (info.context, info.cache_length) == (96, 101)


def test_other_models_that_read_the_caches_follow(tool):
    export(tool, "m", PLAIN)
    Path("drafter.tflite").write_bytes(tool.compile(DRAFTER).file)
    models = {"PREFILL_DECODE": Path("m.tflite"), "MTP_DRAFTER": Path("drafter.tflite")}
    write_bundle(Path("both.litertlm"), PLAIN, models)
    assert "cannot take dynamic" in refusal(tool, "both.litertlm", "--dynamic_context")
    model = circle_shaper.load("both.litertlm")
    model.set_context(96)
    model.select_model("tf_lite_mtp_drafter")
    assert [each.shape for each in model.inputs] == [(1, 2, 96, 8), (1, 2, 1, 8), (1, 1, 1, 96)]


def test_one_model_is_picked(tool):
    export(tool, "m", EMBEDDER)
    assert "--model" in tool.run("m.litertlm", "x.tflite", status=[2]).stderr
    picked = ("--model", "tf_lite_embedder")
    said = tool.run("m.litertlm", "x.tflite", *picked, "--report", "r.json").stdout
    assert Path("x.tflite").read_bytes() == Path("m_embedder.tflite").read_bytes()
    assert MAIN not in said
    tool.run("m.litertlm", *picked, "--diff", "x.tflite")
    assert list(json.loads(Path("r.json").read_text())["models"]) == ["tf_lite_embedder"]

    tool.run("m.litertlm", "out.litertlm", *picked, "--strip")
    model = circle_shaper.load("m.litertlm")
    model.select_model("tf_lite_embedder", only=True)
    model.strip()
    assert model.to_bytes() == Path("out.litertlm").read_bytes() != Path("m.litertlm").read_bytes()
    model.select_model(MAIN)
    model.save("main.tflite")
    assert Path("main.tflite").read_bytes() == Path("m.tflite").read_bytes()


@pytest.mark.parametrize(
    ("name", "network", "reason"),
    [
        (MAIN, replace(EMBEDDER, vocabulary=80), "vocabulary of 80"),
        (MAIN, replace(EMBEDDER, width=64), "embedder's first signature"),
        (MAIN, replace(EMBEDDER, window=16, ring=48), "sliding_window_size"),
        (MAIN, replace(EMBEDDER, prefill=()), "starts with 'prefill'"),
        ("tf_lite_embedder", EMBEDDER, "takes and returns"),
    ],
)
def test_a_replacement_is_checked(tool, name, network, reason):
    old = export(tool, "m", EMBEDDER)
    export(tool, "new", network)
    assert reason in refusal(tool, old, "--replace_model", f"{name}=new.tflite")
    model = circle_shaper.load(old)
    with pytest.raises(circle_shaper.ModelError, match=reason):
        model.replace_model(name, "new.tflite")
    assert model.to_bytes() == old.read_bytes()
    assert model.inputs == circle_shaper.load(old).inputs


def test_what_a_replacement_cannot_tell_is_refused(tool):
    export(tool, "new", RING)
    flags = ("--replace_model", f"{MAIN}=new.tflite")
    assert "sliding_window_size" in refusal(
        tool, export(tool, "m", PLAIN, lists_states=False), *flags
    )
    assert "other ring buffers" in refusal(tool, export(tool, "m", replace(RING, ring=32)), *flags)
    export(tool, "few", replace(EMBEDDER, vocabulary=20))
    flags = ("--replace_model", "tf_lite_embedder=few_embedder.tflite")
    assert "in 20 rows" in refusal(tool, export(tool, "m", EMBEDDER), *flags)


def test_a_replacement_takes_the_other_options(tool):
    old = export(tool, "m", EMBEDDER)
    export(tool, "new", replace(EMBEDDER, layers=3))
    replaced = ("--replace_model", f"{MAIN}=new.txt")
    assert "would overwrite" in tool.run(old, "new.txt", *replaced, status=[2]).stderr
    tool.run(old, "out.litertlm", *replaced, "--context", "96")
    model = circle_shaper.load(old)
    model.replace_model(MAIN, "new.litertlm")
    assert len(model.inputs) == 9
    model.set_context(96)
    assert model.to_bytes() == Path("out.litertlm").read_bytes()
    assert model.language_model.cache_bytes_per_token == 3 * 2 * 2 * 8 * 4


def test_a_refused_edit_leaves_the_bundle_as_it_was(tool):
    old = export(tool, "m", PLAIN)
    model = circle_shaper.load(old)
    with pytest.raises(circle_shaper.ModelError, match="placeholder"):
        model.set_context(96, prefill=13)
    with pytest.raises(circle_shaper.UsageError, match="whole number"):
        model.set_prefill([8.5])
    assert model.to_bytes() == old.read_bytes()


def test_the_overview(tool):
    export(tool, "m", replace(RING, context=67, prefill=(8, 16)))
    said = tool.run("m.litertlm").stdout
    assert said.startswith(circle_shaper.load("m.litertlm").overview())
    assert re.fullmatch(
        r"""sections: LlmMetadata .*, ExecutorMetadata .*, tokenizer .*, tf_lite_prefill_decode .*
signatures: prefill_8, prefill_16, decode
weights: .* KiB FLOAT32.*
context: 64 tokens, or fewer if asked on loading \(67 is a placeholder\)
prefill: 8, 16 tokens at once
cache: 128 bytes for each token, 8.0 KiB for the whole context; 6.0 KiB in ring buffers .*
tf_lite_prefill_decode: .*
""",
        said,
    )


def test_without_a_limit_the_runtime_gives_4096_tokens(tool):
    bundle = export(tool, "m", Network(context=6144), max_num_tokens=0)
    assert circle_shaper.load(bundle).language_model.context == 4096
    said = tool.run(bundle, "out.litertlm", "--context", "6144").stdout
    assert "context: 6144 tokens; on a GPU, more than 4096 need" in said


def test_signatures_share_the_scales_of_their_weights(tool):
    scales = ",".join(str(1 + row) for row in range(4096))
    weights = f"%w {{quantization={{scale=[{scales}], zero_point=[0]}}}} = i8[4096,1]{{@1}}"

    def size_with(count: int) -> int:
        graph = f"(%x: f32[1,1]) {{ {weights} %y = FULLY_CONNECTED(%x, %w, _) return %y }}"
        lines = [f"graph g{i}{graph}" for i in range(count)]
        lines += [f"signature s{i} = g{i}(x=%x) -> (y=%y)" for i in range(count)]
        file = tool.compile(
            "\n".join(["model tflite", *lines, f'buffer @1 = x"{"01" * 4096}"'])
        ).file
        assert circle_shaper.load(file).tensor(f"#{count - 1}:1").scales == tuple(range(1, 4097))
        return len(file)

    assert size_with(4) < 1.1 * size_with(1)
    # So many that the importer would refuse them if they all shared one table.
    assert size_with(80) < 15 * size_with(1)
