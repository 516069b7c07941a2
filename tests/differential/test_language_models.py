"""An edited bundle chats on LiteRT-LM as a fresh export at its new lengths does."""

import copy
from dataclasses import replace

import pytest

import circle_shaper
from bundles import files_of, task
from language_models import Network, export

from . import runtimes

PLAIN = Network()
NETWORKS = {
    "plain": PLAIN,
    # The window is the context less the prefill length, or else the whole context.
    "window": Network(window=32, prefill=(32,)),
    "window_of_context": Network(window=64),
    "ring": Network(window=16, ring=48),
    "ring_of_context": Network(window=16, ring=64),
    "placeholder": Network(context=67, window=16),
    "learned_positions": Network(learned_positions=200),
    "convolution": Network(has_convolution=True),
    "embedder": Network(has_embedder=True),
    "prefill_logits": Network(has_prefill_logits=True),
    "prefill_of_context": Network(prefill=(8, 64)),
}
WITHOUT_RING = {name: network for name, network in NETWORKS.items() if not network.ring}


def each_of(networks):
    return pytest.mark.parametrize("network", networks.values(), ids=networks)


def edit(tool, source, *flags):
    output = tool.folder / f"out{len(tool.calls)}.litertlm"
    tool.run(source, output, *flags)
    return output


def assert_same_chat(bundle, reference, *lengths):
    ours, theirs = runtimes.chat(bundle, *lengths), runtimes.chat(reference, *lengths)
    assert (ours.texts, ours.longest_prompt) == (theirs.texts, theirs.longest_prompt)
    assert ours.score == pytest.approx(theirs.score, rel=1e-4)
    assert circle_shaper.load(bundle).language_model.longest_prompt == ours.longest_prompt


@each_of(NETWORKS)
def test_a_longer_context(tool, network):
    longer = edit(tool, export(tool, "old", network), "--context", "192")
    assert_same_chat(longer, export(tool, "new", replace(network, context=192)), 60, 70)


@each_of(NETWORKS)
def test_a_shorter_context_with_other_prefill_lengths(tool, network):
    flags = ("--context", "40", "--prefill", "20,4,6,10,12,30")
    fresh = replace(network, context=40, prefill=(4, 6, 10, 12, 20, 30))
    shorter = edit(tool, export(tool, "old", network), *flags)
    assert_same_chat(shorter, export(tool, "new", fresh), 7, 23)
    keys = list(circle_shaper.load(shorter).signatures)
    assert keys == [*(f"prefill_{length}" for length in fresh.prefill), "decode"]


@each_of(WITHOUT_RING)
def test_a_dynamic_context(tool, network):
    dynamic = edit(tool, export(tool, "old", network), "--context", "192", "--dynamic_context")
    assert_same_chat(dynamic, export(tool, "new", replace(network, context=192)), 30, 50, 40)
    assert circle_shaper.load(dynamic).language_model.cache_length is None


def test_learned_positions_as_long_as_the_cache(tool):
    old = export(tool, "old", Network(learned_positions=64))
    assert_same_chat(edit(tool, old, "--dynamic_context"), old, 41, 8)
    shorter = edit(tool, old, "--context", "32")
    assert runtimes.chat(shorter, 20).score == pytest.approx(runtimes.chat(old, 20).score)


@pytest.mark.parametrize("lists_states", [True, False])
@pytest.mark.parametrize("network", [PLAIN, NETWORKS["placeholder"]])
def test_a_prime_context_is_held_whole(tool, network, lists_states):
    old = export(tool, "old", network, lists_states=lists_states)
    prime = edit(tool, old, "--context", "151", "--prefill", "1,8")
    fresh = export(tool, "new", replace(network, context=160, prefill=(1, 8)), max_num_tokens=151)
    assert_same_chat(prime, fresh, 140)
    assert circle_shaper.load(prime).language_model.can_be_lowered == (network.context == 67)


@pytest.mark.parametrize(
    ("network", "limit", "context"),
    [(PLAIN, 0, 64), (PLAIN, 40, 40), (PLAIN, 99, 64), (Network(67), 0, 64), (Network(67), 66, 66)],
)
def test_the_context_is_the_one_that_the_runtime_gives(tool, network, limit, context):
    bundle = export(tool, "m", replace(network, prefill=(1, 8)), max_num_tokens=limit)
    assert circle_shaper.load(bundle).language_model.context == context
    assert runtimes.chat(bundle, 5).longest_prompt == context - 1
    assert runtimes.chat(edit(tool, bundle, "--context", "100"), 5).longest_prompt == 99


@pytest.mark.parametrize(("lengths", "longest"), [("24", 48), ("12,32", 56), ("6,20", 60)])
def test_lengths_that_leave_part_of_the_context_unusable(tool, lengths, longest):
    said = tool.run(export(tool, "m", PLAIN), "out.litertlm", "--prefill", lengths).stdout
    assert f"can use only {longest} of the context" in said
    assert runtimes.chat(tool.folder / "out.litertlm", 5).longest_prompt == longest


@pytest.mark.parametrize(
    ("network", "file"), [(Network(window=8, ring=32), "new.litertlm"), (PLAIN, "new.tflite")]
)
def test_a_replacement_for_a_ring_has_its_own_window(tool, network, file):
    fresh = export(tool, "new", network)
    old = export(tool, "old", NETWORKS["ring"])
    assert_same_chat(
        edit(tool, old, "--replace_model", f"tf_lite_prefill_decode={file}"), fresh, 50
    )


def test_the_context_of_a_dynamic_model(tool):
    dynamic = edit(tool, export(tool, "old", PLAIN), "--dynamic_context")
    fresh = export(tool, "new", Network(context=120))
    assert_same_chat(edit(tool, dynamic, "--context", "120"), fresh, 100)


@pytest.mark.parametrize(
    "network",
    [
        Network(96, (4, 16)),
        Network(layers=3),
        Network(layers=1),
        Network(131),
        NETWORKS["convolution"],
    ],
    ids=["longer", "more_layers", "fewer_layers", "placeholder", "more_states"],
)
def test_a_replacement_gets_its_metadata(tool, network):
    fresh = export(tool, "new", network)
    flags = ("--replace_model", "tf_lite_prefill_decode=new.tflite")
    assert_same_chat(edit(tool, export(tool, "old", PLAIN), *flags), fresh, 20, 20)


@each_of({name: NETWORKS[name] for name in ("window", "ring", "convolution")})
def test_a_plain_model_and_a_task(tool, network):
    old = export(tool, "old", network)
    fresh = export(tool, "new", replace(network, context=96, prefill=(4, 24)))
    flags = ("--context", "96", "--prefill", "4,24")
    tool.run("old.tflite", "plain.tflite", *flags)
    # MediaPipe's LlmParameters, with a max_seq_length of 64.
    files = {"TF_LITE_PREFILL_DECODE": old.with_suffix(".tflite").read_bytes()}
    (tool.folder / "old.task").write_bytes(task(files | {"METADATA": b"\x0a\x02\x10\x40"}))
    tool.run("old.task", "new.task", *flags)
    new = files_of((tool.folder / "new.task").read_bytes())
    assert new["METADATA"] == b"\x0a\x02\x10\x60"
    assert new["TF_LITE_PREFILL_DECODE"] == (tool.folder / "plain.tflite").read_bytes()
    put_back = edit(tool, old, "--replace_model", "tf_lite_prefill_decode=plain.tflite")
    assert_same_chat(put_back, fresh, 40, 30)


@each_of({name: NETWORKS[name] for name in ("plain", "placeholder", "ring")})
def test_rewrites_keep_the_chat_and_the_composites(tool, network):
    old = export(tool, "old", network)
    new = edit(tool, old, "-O2", "--strip", "--target", "gpu")
    assert_same_chat(new, old, 20, 20)
    # Of nine, one was in the part of the prefill's last layer that no cache needs.
    assert circle_shaper.load(new).to_text().count("= STABLEHLO_COMPOSITE") == 8


def test_python_edits_step_by_step(tool):
    model = circle_shaper.load(export(tool, "old", NETWORKS["embedder"]))
    model.resize({"kv_cache_k_*": [1, 2, 80, 8]})
    assert model.language_model.context == 80
    assert model.set_context(128, prefill=16) == [
        "context: 128 tokens",
        "prefill: 16 tokens at once",
    ]
    twin = copy.copy(model)
    model.set_prefill([4, 32])
    twin.make_context_dynamic()
    fresh = export(tool, "new", Network(128, (4, 32), has_embedder=True))
    for each in (model, twin):
        each.save(tool.folder / "out.litertlm")
        assert_same_chat(tool.folder / "out.litertlm", fresh, 50, 50)
