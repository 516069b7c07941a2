"""Checks the ports and the messages of joins and of --set_option. Values are in differential/."""

import re

import pytest

from descriptions import task_file

STREAM = """model tflite graph main(%frame: f32[1,3], %state: f32[1,3]) {
  %gain = ADD(%frame, %state) %next = TANH(%gain) %level = SUM(%gain, i32[1]) {keep_dims=true}
  return %gain, %next, %level }
signature step = main(frame=%frame, state=%state) -> (gain=%gain, next=%next, level=%level)"""


def graph(inputs, body="%y = NEG(%a) return %y", more=""):
    return f"model tflite graph part({inputs}) {{ {body} }} {more}"


def run(tool, main, part, *flags, status=0):
    (tool.folder / "m.txt").write_text(main)
    (tool.folder / "p.txt").write_text(part)
    done = tool.run("m.txt", "--print", *flags, status=[status])
    return done.stderr if status else done.stdout


@pytest.mark.parametrize(
    ("part", "flags", "ports"),
    [
        (
            graph("%a: f32[1,3]"),
            "--append p.txt",
            "frame state -> next level y",
        ),
        (
            graph("%a: f32[1,3], %level: f32[1,1]", "%y = MUL(%a, %level) return %y"),
            "--append p.txt --connect next=a",
            "frame state -> gain y",
        ),
        (
            graph("%a: f32[1,3]", more="signature s = part(raw=%a) -> (state=%y)"),
            "--prepend p.txt",
            "frame raw -> gain next level",
        ),
        (
            graph(
                "%frame: f32[1,3]", "%a = NEG(%frame) %b = EXP(%a) %c = ABS(%a) return %a, %b, %c"
            ),
            "--prepend p.txt",
            "frame -> gain next level c",
        ),
        (
            graph("%a: f32[1,3]", "%next = NEG(%a) return %next"),
            "--append p.txt",
            "frame state -> next level next_2",
        ),
        (
            graph("%a: f32[1,3]", "return %a"),
            "--append p.txt",
            "frame state -> next level a",
        ),
        (
            graph(
                "%a: f32[1,3]",
                "%y = NEG(%a) return %y, %y",
                "signature s = part(a=%a) -> (one=%y, two=%y)",
            ),
            "--append p.txt",
            "frame state -> next level one two",
        ),
    ],
    ids=["order", "connect", "signature names", "left over", "name taken", "identity", "twice"],
)
def test_ports_and_their_names(tool, part, flags, ports):
    signature = run(tool, STREAM, part, *flags.split()).split("signature step")[1]
    assert " ".join(re.findall(r"\w+(?==%)|->", signature)) == ports


@pytest.mark.parametrize(
    ("main", "part", "flags", "shapes"),
    [
        ("%a: f32[n,3]", graph("%a: f32[2,?]"), "--append p.txt", "%a: f32[2,3]"),
        ("%a: f32[n,3]", graph("%a: f32[k,?]"), "--append p.txt", "%a: f32[n,3]"),
        ("%a: f32[n,?]", graph("%a: f32[k,5]"), "--prepend p.txt", "%a: f32[k,5]"),
        (
            "%a: f32[10]",
            graph("%b: f32[n]", "%y = CONCATENATION(%b, %b) return %y"),
            "--prepend p.txt",
            "%b: f32[5]",
        ),
        ("%a: f32[1,4,4,3]", "", "--prepend resize --input_shapes [1,6,6,3]", "f32[1,6,6,3]"),
        (
            "%a: f32[1,?,?,3]",
            "",
            "--prepend resize --input_shapes a:[1,6,6,3]",
            "[1,height,width,3] {shape=[1,6,6,3]}",
        ),
    ],
)
def test_dynamic_sizes_take_those_that_they_meet(tool, main, part, flags, shapes):
    assert f"{shapes}) {{" in run(tool, graph(main), part, *flags.split())


HALVING = "%y = STRIDED_SLICE(%b, i32[0], i32[0], i32[2]) {end_mask=1} return %y"
SEVERAL = "signature s = part(a=%a) -> (y=%y) signature t = part(a=%a) -> (y=%y)"


@pytest.mark.parametrize(
    ("part", "flags", "status", "message"),
    [
        (graph("%a: f32[5]"), "--append p.txt", 1,
         "output 'y' of the model, f32[4], does not fit input 'a' of 'p.txt', f32[5]"),
        (graph("%a: i32[4]"), "--append p.txt", 1, "does not fit input 'a' of 'p.txt', i32[4]"),
        (graph("%a: i8[4]"), "--append p.txt", 1, "i8[4] without a scale"),
        (graph("%a: f32[n]", "%y = RESHAPE(%a, i32[3,-1]) return %y"), "--append p.txt", 1,
         "does not fit input 'a'"),
        (graph("%b: f32[n]", HALVING), "--prepend p.txt", 1, "first give 'p.txt' static shapes"),
        (graph("%a: f32[4]", more=SEVERAL), "--append p.txt", 1, "--keep_signatures picks one"),
        (graph("%a: f32[4]"), "--append p.txt --connect y=b", 2, "there is no input 'b'"),
        (graph("%a: f32[4]"), "--append p.txt --connect y=a,y=a", 2, "connected twice"),
        (graph("%a: f32[4]"), "--add_signature serving_default=p.txt", 2, "a key of its own"),
        (graph("%a: f32[4]"), "--append p.txt --output_path p.txt", 2, "would overwrite p.txt"),
        ("", "--connect y=a", 2, "needs --prepend or --append"),
        ("", "--append softmux", 2, "the parts are: argmax, camera"),
        ("", "--append top_k:n=2", 2, "no input is named 'n'"),
        ("", "--append top_k", 1, "does not fit input 'scores'"),
        ("", "--prepend normalize", 2, "it needs a value for mean and std"),
        ("", "--append no.tflite", 1, "no.tflite: cannot read it"),
    ],
    ids=range(16),
)  # fmt: skip
def test_refusals(tool, part, flags, status, message):
    assert message in run(tool, graph("%a: f32[4]"), part, *flags.split(), status=status)


@pytest.mark.parametrize("part", ["resize", "camera:mean=0,std=1", "normalize:mean=0,std=1"])
def test_an_image_with_its_channels_first_needs_its_own_part(tool, part):
    main = graph("%a: f32[1,3,8,8]")
    assert "--prepend channels_first" in run(tool, main, "", "--prepend", part, status=1)


def test_a_part_of_a_cut_is_chained_to_a_stranger_that_has_its_names(tool):
    head = tool.compile(STREAM, "--select_operators", "0").file
    (tool.folder / "p.txt").write_text(graph("%a: f32[1,3]", "%next = NEG(%a) return %next"))
    assert "NEG(%gain)" in tool.compile(head, "--append", "p.txt", "--print").stdout


OPTIONS = graph(
    "%a: f32[1,4,4,1]",
    """%pool = MAX_POOL_2D(%a) {stride_h=1, stride_w=1, filter_height=1, filter_width=1}
    %mean = AVERAGE_POOL_2D(%pool) {padding=VALID, stride_h=1, stride_w=1,
      filter_height=4, filter_width=4}
    %y: f32[1,1] = CUSTOM "Own"(%mean) {count=1, rate=0.5, mode="fast", on=true, sizes=[1,2]}
    return %y""",
)  # fmt: skip


@pytest.mark.parametrize(
    ("setting", "status", "message"),
    [
        ("pool:stride=2", 2, "its options: padding, stride_w, stride_h, filter_width"),
        ("Own:counts=2", 2, "its options: count, mode, on, rate, sizes"),
        ("Own:count=2.5", 2, "the value of 'count': expected an integer"),
        ("pool:padding=FULL", 2, "one of SAME, VALID"),
        ("pool:stride_h=2, stride_w=2", 2, "takes one WHERE:NAME=VALUE"),
        ("CONV_2D:stride_h=2", 2, "the model has no CONV_2D"),
        ("a:stride_h=2", 2, "no operator makes tensor 'a'"),
        ("stride_h=2", 2, "takes one WHERE:NAME=VALUE"),
        ("pool:stride_h=0", 1, "a stride must be positive"),
        ("pool:filter_height=-1", 2, "'filter_height' must be above 0"),
        ("pool:stride_h=2", 1, "AVERAGE_POOL_2D #1"),
    ],
)
def test_bad_options(tool, setting, status, message):
    assert message in run(tool, OPTIONS, "", "--set_option", setting, status=status)


@pytest.mark.parametrize(
    ("operator", "setting", "message"),
    [
        ("RESIZE_BILINEAR(%a, i32[2,2]) {half_pixel_centers=true}", "align_corners=1", "exclude"),
        ("ARG_MAX(%a, i32(1)) {output_type=INT32}", "output_type=FLOAT32", "INT32 or INT64"),
        ("LOCAL_RESPONSE_NORMALIZATION(%a)", "radius=-1", "not be negative"),
        ("CAST(%a)", "out_data_type=INT32", "only repeats the type"),
    ],
)
def test_values_that_no_kernel_takes(tool, operator, setting, message):
    main = graph("%a: f32[1,4,4,1]", f"%y = {operator} return %y")
    assert message in run(tool, main, "", "--set_option", f"y:{setting}", status=2)


def test_a_flexbuffer_keeps_its_types_and_other_entries(tool):
    flags = ["count=70000", "rate=2", "mode=very slow", "on=false", "sizes=[3,4,5]"]
    wanted = OPTIONS.replace(
        'count=1, rate=0.5, mode="fast", on=true, sizes=[1,2]',
        'count=70000, mode="very slow", on=false, rate=2.0, sizes=[3,4,5]',
    )
    settings = [f"--set_option=Own:{each}" for each in flags]
    (tool.folder / "w.tflite").write_bytes(tool.compile(wanted).file)
    run(tool, OPTIONS, "", *settings, "--trust_declared", "--diff", "w.tflite")


def test_results_without_a_rule_become_dynamic(tool):
    made = tool.compile(OPTIONS, "--set_option", "Own:count=2")
    assert "its results become dynamic" in made.stderr
    assert "1 left dynamic" in made.stdout


def test_in_a_bundle(tool):
    models = {"pools": OPTIONS, "other": graph("%a: f32[4]")}
    (tool.folder / "b.task").write_bytes(
        task_file(**{n: tool.compile(m).file for n, m in models.items()})
    )
    assert (
        "filter_width=2"
        in tool.run("b.task", "--set_option", "pool:filter_width=2", "--print").stdout
    )
    assert "--model picks one" in tool.run("b.task", "--append", "softmax", status=[2]).stderr
    tool.run("b.task", "c.task", "--append", "softmax", "--model", "other.tflite")
    assert "SOFTMAX" in tool.run("c.task", "--print").stdout
