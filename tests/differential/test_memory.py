"""Checks memory plans and strips on TFLite Micro: the values, bit for bit, and the arena's size."""

import random
import re
from dataclasses import dataclass

import numpy as np
import pytest

from . import flatbuffer, runtimes
from .values import EXACT, assert_same

UNARY = ("RELU", "LOGISTIC", "ABS", "NEG")
ATTEMPTS = 30


@dataclass
class Tensor:
    name: str
    shape: tuple


class Graph:
    """Branches of windows, joins and views over one image, in FLOAT32 or INT8."""

    def __init__(self, seed, is_quantized):
        self.draw = random.Random(seed)
        self.is_quantized = is_quantized
        self.lines = []
        size = (1, self.draw.randint(12, 40), self.draw.randint(8, 24), 2)
        self.input = Tensor("x", size)
        self.tensors = [self.input]
        self.read = set()

    def typed(self, shape):
        sizes = ",".join(map(str, shape))
        encoding = "{quantization={scale=[0.05], zero_point=[-3]}}"
        return f"i8[{sizes}] {encoding}" if self.is_quantized else f"f32[{sizes}]"

    def add(self, code, operands, shape, options=""):
        result = Tensor(f"t{len(self.lines)}", tuple(shape))
        self.read |= {each.name for each in operands if isinstance(each, Tensor)}
        words = ", ".join(
            f"%{each.name}" if isinstance(each, Tensor) else each for each in operands
        )
        braces = f"{{{options}}}" if options else ""
        self.lines.append(f"%{result.name}: {self.typed(shape)} = {code}({words}) {braces}")
        self.tensors.append(result)
        return result

    def weights(self, shape, scale, type):
        name, sizes = f"w{len(self.lines)}", ",".join(map(str, shape))
        if not self.is_quantized:
            return f"f32[{sizes}]{{noise}}"
        elements = "noise" if type == "i8" else self.draw.randint(-99, 99)
        encoding = f"{{quantization={{scale=[{scale}], zero_point=[0]}}}}"
        self.lines.append(f"%{name} {encoding} = {type}[{sizes}]{{{elements}}}")
        return f"%{name}"

    def window(self, x, keeps_size=False):
        _, height, width, channels = x.shape
        code = self.draw.choice(
            ("CONV_2D",) * 3 + ("DEPTHWISE_CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D")
        )
        taps = self.draw.randint(1, 4)
        stride = 1 if keeps_size else self.draw.choice((1, 1, 2, 3))
        dilation = 1 if "POOL" in code else self.draw.choice((1, 1, 2))
        extent = (taps - 1) * dilation + 1
        same = keeps_size or extent > min(height, width) or self.draw.random() < 0.6
        sizes = [-(-n // stride) if same else (n - extent) // stride + 1 for n in (height, width)]
        options = f"padding={'SAME' if same else 'VALID'}, stride_h={stride}, stride_w={stride}"
        if "POOL" in code:
            options += f", filter_height={taps}, filter_width={taps}"
            return self.add(code, [x], (1, *sizes, channels), options)
        options += f", dilation_h_factor={dilation}, dilation_w_factor={dilation}"
        filters = self.draw.choice((2, 8, 16)) if code == "CONV_2D" else channels
        shape = (filters if code == "CONV_2D" else 1, taps, taps, channels)
        options += "" if code == "CONV_2D" else ", depth_multiplier=1"
        operands = [x, self.weights(shape, 0.002, "i8"), self.weights([filters], 0.0001, "i32")]
        return self.add(code, operands, (1, *sizes, filters), options)

    def step(self):
        x = self.draw.choice(self.tensors[-3:] if self.draw.random() < 0.8 else self.tensors)
        _, height, width, channels = x.shape
        kind = self.draw.randrange(10)
        twins = [each for each in self.tensors if each.shape[:3] == x.shape[:3]]
        if kind == 0:
            self.add("RELU" if self.is_quantized else self.draw.choice(UNARY), [x], x.shape)
        elif kind == 1:
            branch = self.window(x, keeps_size=True)
            other = self.draw.choice([t for t in (*twins, branch) if t.shape == branch.shape])
            self.add(self.draw.choice(("ADD", "MUL", "SUB")), [other, branch], branch.shape)
        elif kind == 2:
            other = self.draw.choice(twins)
            shape = (1, height, width, channels + other.shape[3])
            self.add("CONCATENATION", [x, other], shape, "axis=3")
        elif kind == 3:
            top, bottom = self.draw.randint(0, 5), self.draw.randint(0, 2)
            paddings = f"i32[4,2]{{0,0,{top},{bottom},1,0,0,0}}"
            self.add("PAD", [x, paddings], (1, height + top + bottom, width + 1, channels))
        elif kind == 4:
            shape = self.draw.choice(((1, height, channels, width), (1, width, height, channels)))
            self.add("RESHAPE", [x, f"i32{list(shape)}"], shape)
        elif kind == 5:
            self.add("TRANSPOSE", [x, "i32[0,2,1,3]"], (1, width, height, channels))
        elif kind == 6:
            mean = self.add("MEAN", [x, "i32[1,2]"], (1, 1, 1, channels), "keep_dims=true")
            self.tensors.pop()
            self.add("MUL", [mean, x], x.shape)
        else:
            self.window(x)

    def text(self):
        for _ in range(self.draw.randint(3, 14)):
            self.step()
        outputs = []
        for x in [each for each in self.tensors if each.name not in self.read]:
            options = "padding=SAME, stride_h=4, stride_w=4, filter_height=4, filter_width=4"
            shape = (1, -(-x.shape[1] // 4), -(-x.shape[2] // 4), x.shape[3])
            outputs.append(self.add("AVERAGE_POOL_2D", [x], shape, options))
        if self.draw.random() < 0.2:
            outputs.append(self.draw.choice(self.tensors[1 : -len(outputs)]))
        body = "\n".join(self.lines)
        returned = ", ".join(f"%{each.name}" for each in outputs)
        header = f"model tflite graph main(%x: {self.typed(self.input.shape)})"
        return f"{header} {{\n{body}\nreturn {returned} }}"


CONTROL_FLOW = """model tflite
graph main(%x: f32[4,8]) {
  %a = TANH(%x)
  %n, %looped = WHILE(i32[1]{0}, %a) {cond_subgraph_index=again, body_subgraph_index=step}
  %flag = GREATER(%n, i32[1]{1})
  %b = IF(%flag, %looped) {then_subgraph_index=wide, else_subgraph_index=plain}
  %y = ADD(%b, %a)
  return %y
}
graph again(%n: i32[1], %v: f32[4,8]) { %go = LESS(%n, i32[1]{3}) return %go }
graph step(%n: i32[1], %v: f32[4,8]) {
  %m = ADD(%n, i32[1]{1}) %s = LOGISTIC(%v) %w = SUB(%s, %v) return %m, %w
}
graph wide(%v: f32[4,8]) {
  %c = CONCATENATION(%v, %v, %v) %m = MEAN(%c, i32[0]) %w = MUL(%v, %m) return %w
}
graph plain(%v: f32[4,8]) { %w = NEG(%v) return %w }
"""


def random_feed(file, seed):
    def data(dtype, shape):
        low = 0 if dtype in (np.int32, np.int64) else -100
        sizes = [max(size, ~size) for size in shape]
        values = np.random.default_rng(seed).uniform(low, 2 - low, sizes)
        return (values * (0.02 if dtype == np.float32 else 1)).astype(dtype)

    return [data(*each) for each in flatbuffer.inputs(file)]


class Trial:
    def __init__(self, tool, model):
        self.tool, self.model = tool, model
        self.plain = self.run(tool.compile(model, "--target", "micro").file)

    @staticmethod
    def run(file):
        # The second run shows whether the first has harmed something that lasts.
        return runtimes.run("micro", file, random_feed(file, 1), earlier=[random_feed(file, 0)])

    def planned(self, *flags, model=None):
        """The file, its arena on TFLite Micro, and the report's plan."""
        compiled = self.tool.compile(model or self.model, "--target", "micro", *flags)
        run, plan = self.run(compiled.file), compiled.report["memory_plan"]
        assert_same(run.outputs, self.plain.outputs, EXACT)
        assert plan["lower_bound"] <= plan["bytes"] == run.arena["head"] <= self.plain.arena["head"]
        assert plan["whole_arena"] >= run.arena["total"]
        return compiled.file, run.arena, plan

    def least(self, option="--memory_budget"):
        said = self.tool.attempt(self.model, "--target", "micro", option, "1").stderr
        return int(re.search(r"the least that can be is (\d+)", said)[1])

    def within(self, budget):
        _, arena, plan = self.planned("--memory_budget", str(budget))
        assert arena["head"] <= budget
        return arena, plan


def check_plan(tool, text):
    trial = Trial(tool, text)
    file, _, plan = trial.planned("--plan_memory")
    assert plan["unplanned_bytes"] == trial.plain.arena["head"]
    # An edit plans again.
    trial.planned("--common_subexpression_elimination", model=file)


def test_a_plan_with_control_flow(tool):
    check_plan(tool, CONTROL_FLOW)


@pytest.mark.parametrize("number", range(30))
@pytest.mark.parametrize("type", ["f32", "i8"])
def test_a_plan(tool, seed, type, number):
    check_plan(tool, Graph(seed, type == "i8").text())


@pytest.mark.parametrize("number", range(15))
@pytest.mark.parametrize("type", ["f32", "i8"])
def test_strips(tool, seed, type, number):
    for attempt in range(ATTEMPTS):
        trial = Trial(tool, Graph(f"{seed}/{attempt}", type == "i8").text())
        least, whole = trial.least(), trial.planned("--plan_memory")[1]["head"]
        if least < whole:
            break
    for budget in (least, (least + whole) // 2):
        assert trial.within(budget)[1]["strips"]["added_operators"] > 0


def test_model_file(tool, model_file):
    """Prints its row of the table in docs/performance.md."""
    trial = Trial(tool, model_file.read_bytes())
    plain, (_, planned, plan) = trial.plain.arena, trial.planned("--plan_memory")
    cells = [f"{n:,}" for n in (plain["head"], planned["head"], plan["lower_bound"])]
    cut, plan = trial.within(trial.least())
    strips = plan["strips"]
    cells += [f"{cut['head']:,}", f"{strips['added_macs'] / max(strips['macs_before'], 1):.0%}"]
    cells += [f"{n:,}" for n in (plain["total"], cut["total"], trial.least("--arena_budget"))]
    print(f"\n| {model_file.stem} | {' | '.join(cells)} |")
