"""What a newcomer sees first: the summary of a model, and --help."""

import re
import shlex
from pathlib import Path

import pytest

from language_models import Network, export

EXAMPLES = Path(__file__).resolve().parent.parent / "res/examples"


def assert_fits(text, most_lines):
    lines = text.splitlines()
    assert len(lines) <= most_lines and max(map(len, lines)) <= 120, text


def tower(layers, name="layer{}"):
    """Dense layers with an operator between them that no delegate takes."""
    lines = ["model tflite graph main(%v0: f32[1,8,64]) {"]
    for i in range(layers):
        lines += [
            f'%d{i} "{name.format(i)}" = FULLY_CONNECTED(%v{i}, f32[64,64]{{noise}}, _)'
            " {keep_num_dims=true}",
            f"%v{i + 1} = CUMSUM(%d{i}, i32(2))",
        ]
    return "\n".join([*lines, f"return %v{layers} }}"])


def write(tool, text):
    path = tool.folder / "m.txt"
    path.write_text(text)
    return path


@pytest.mark.parametrize("name", ["layer{}", "block/" * 50 + "{}", "\u00e9\u6f22" * 90 + "{}"])
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--target litert -O2 --quantize int8",
        "--target ethos-u --input_shapes [1,8,64]",
        "--input_shapes [batch,seq,64]",
    ],
)
def test_the_summary_fits_a_screen(tool, name, flags):
    done = tool.run(write(tool, tower(100, name)), "--report", "-", *flags.split(), status=(0, 1))
    assert_fits(done.stdout + done.stderr.replace(f"{tool.folder}/", ""), 40)
    for title in "Inputs", "Outputs", "Operators by kind", "Cost":
        assert re.search(f"^{title}", done.stdout, re.MULTILINE)


def test_operators_with_one_obstacle_share_a_row(tool):
    text = tool.run(write(tool, tower(100)), "--report", "-", "--target", "litert").stdout
    assert "Operators by kind: CUMSUM 100, FULLY_CONNECTED 100\n" in text
    assert "  CUMSUM #1 and 99 more  XNNPACK has no kernel for it" in text


@pytest.mark.parametrize("report", ["-", "page.html"])
def test_an_obstacle_may_be_of_the_whole_model(tool, report):
    done = tool.run(EXAMPLES / "stream.txt", "--target", "gpu", "--report", report, status=(1,))
    assert "the model" in (done.stdout if report == "-" else (tool.folder / report).read_text())
    assert "--expose_state" in done.stderr


def test_a_long_cost_is_given_at_example_sizes(tool):
    model = EXAMPLES / "mobilenet.txt"
    text = tool.run(model, "--input_shapes", "[1,h,w,3]", "--report", "-").stdout
    assert re.search(r"^  multiply-accumulates  [\d,]+, at h=256, w=256$", text, re.MULTILINE)


def test_a_shape_in_the_other_layout_gets_a_hint(tool):
    done = tool.run(EXAMPLES / "mobilenet.txt", "--resize", "[1,3,96,128]", status=(1,))
    assert "channels last\n  hint: --resize '[1,96,128,3]' works" in done.stderr


def test_several_kinds_with_one_obstacle_share_a_row(tool):
    text = tool.run(EXAMPLES / "mobilenet.txt", "--report", "-", "--target", "ethos-u").stdout
    assert "  25 operators: CONV_2D, DEPTHWISE_CONV_2D, ADD, MEAN, ...  ethos-u has no" in text


def test_the_full_report_has_every_operator(tool):
    text = tool.run(write(tool, tower(100)), "--full_report", "--target", "litert").stdout
    assert len(re.findall(r"^  \w+ #\d+ v\d+ ", text, re.MULTILINE)) == 200
    assert text.count("XNNPACK has no kernel for it") == 100


def test_a_formula_that_is_too_long_is_cut(tool):
    inputs = ", ".join(f"%x{i}: f32[{'length_' * 9}{i}]" for i in range(60))
    operands = ", ".join(f"%x{i}" for i in range(60))
    path = write(tool, f"graph main({inputs}) {{ %y = CONCATENATION({operands}) return %y }}")
    text = tool.run(path, "--report", "-").stdout
    assert_fits(text, 40)
    assert re.search(r"^Outputs: y .*?\.\.\.$", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("prefill", ["8", "2,4,6,8,10,12,14,16,18,20"])
def test_a_language_model_fits_sixty_lines(tool, prefill):
    text = tool.run(export(tool, "chat", Network()), "--prefill", prefill, "--report", "-").stdout
    assert_fits(text, 60)
    assert "Inputs of 'decode'" in text and "kv_cache_k_* (2)" in text
    assert all(f"prefill_{length}" in text for length in prefill.split(","))


def test_each_example_of_the_help_works(tool):
    tool.run(EXAMPLES / "mobilenet.txt", "model.tflite", "--quantize", "float16")
    export(tool, "chat", Network())
    (tool.folder / "labels.txt").write_text("\n".join("abcdefghij"))
    text = tool.run("--help").stdout
    examples = re.findall(r"^  .*  circle-shaper (.*)", text.split("\n\n")[1], re.MULTILINE)
    assert len(examples) > 8
    for example in examples:
        tool.run(*shlex.split(example))


def test_the_rarer_flags_are_one_step_away(tool):
    short, whole = tool.run("--help").stdout, tool.run("--help_all").stdout
    assert max(map(len, whole.splitlines())) <= 120
    assert "--help_all" in short
    for flag in "--sparsify_tensor", "--input_path", "--fuse_bcq":
        assert flag in whole and flag not in short
