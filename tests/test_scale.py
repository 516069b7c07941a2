"""Checks the command on large models, without timing it."""

import mmap
import os
import pty
import re
import select
import struct
import subprocess
import time
from contextlib import contextmanager

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from bench import extremes, models
from bench.extremes import each

MIB = 1 << 20
GIB = 1 << 30


class InFolder:
    @pytest.fixture(autouse=True)
    def _enter(self, executable, tmp_path):
        self.executable, self.folder = executable, tmp_path
        self.random = np.random.default_rng(0)

    def shell(self, script):
        """Runs `script` with the command as $0."""
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", script, self.executable],
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr[-1000:]
        return done

    def compile(self, text):
        (self.folder / "in.txt").write_text(text)
        self.shell('"$0" in.txt in.circle')

    def peak_mib(self, arguments):
        self.shell(f'/usr/bin/time -f%M -o peak "$0" {arguments} >/dev/null')
        return int((self.folder / "peak").read_text()) / 1024


class TestGrowth(InFolder):
    def visits(self, text, flags):
        self.compile(text)
        return self.shell(f'"$0" --verbose {flags} in.circle').stderr.count(" takes ")

    @pytest.mark.parametrize("flags", ["", "-O1"])
    @pytest.mark.parametrize(
        "make",
        [
            extremes.reversed_chain,
            extremes.chained_sizes,
            extremes.many_branches,
            extremes.nested_loops,
            extremes.nested_branches,
        ],
    )
    def test_visits_grow_with_the_model_and_no_faster(self, make, flags):
        small, large = (self.visits(make(n), flags) for n in (20, 80))
        assert small >= 20
        assert large < 5 * small

    @pytest.mark.parametrize(
        ("make", "name"),
        [(extremes.many_operands, "CONCATENATION"), (extremes.many_results, "SPLIT")],
    )
    def test_a_wide_operator_is_not_visited_for_each_edit_beside_it(self, make, name):
        self.compile(make(200))
        trace = self.shell('"$0" --verbose -O1 in.circle').stderr.splitlines()
        assert sum(name in x and " takes " in x for x in trace) in range(1, 6)

    def test_a_memory_plan_takes_time_in_proportion_to_the_signatures(self):
        def seconds(count):
            self.compile(extremes.many_signatures(count).replace("batch", "4"))
            self.shell('/usr/bin/time -f%U -o time "$0" --plan_memory in.circle out.tflite')
            return float((self.folder / "time").read_text())

        # A square would give 100 times as long. The clock ticks in hundredths.
        assert seconds(10_000) < 30 * (seconds(1_000) + 0.01)

    def test_nothing_recurses_along_a_chain_of_sizes(self):
        self.compile(extremes.chained_sizes(5000))
        report = self.shell('ulimit -s 256; "$0" --explain x5000 in.circle').stdout
        assert "f32[x0_0+5000]" in report.splitlines()[0]

    def test_nothing_recurses_along_operators_in_reverse(self):
        self.compile(extremes.reversed_chain(20_000))
        script = 'ulimit -s 256; "$0" -O1 --rebatch 3 --explain t20000 in.circle'
        assert "f32[3,2]" in self.shell(script).stdout


class TestMemory(InFolder):
    def test_weights_between_small_constants_do_not_stay_resident(self):
        layer = """%a$ = FULLY_CONNECTED(%t$, f32[128,128]{^}, f32[128]{^})
            %b$ = TANH(%a$) %c$ = MUL(%b$, %a$) %t^ = RESHAPE(%c$, i32[-1,128])"""
        self.compile(f"graph(%t0: f32[1,128]) {{ {each(3000, layer)} return %t3000 }}")
        assert (self.folder / "in.circle").stat().st_size > 180 * MIB
        for arguments in (
            "in.circle out.circle",
            "- out.circle <in.circle",
            "-O1 in.circle out.circle",
            "--remove_duplicate_const in.circle out.circle",
            "--print in.circle",
        ):
            assert self.peak_mib(arguments) < 70, arguments

    def test_one_large_weight_is_printed_and_compared_in_pieces(self):
        self.compile("""graph(%x: u8[100000000]) {
            %a = ADD(%x, u8[100000000]{1}) %b = ADD(%a, u8[100000000]{1}) return %b }""")
        assert self.peak_mib("--print in.circle") < 70
        assert self.peak_mib("--remove_duplicate_const in.circle out.circle") < 70
        assert (self.folder / "out.circle").stat().st_size < 101_000_000

    def test_100_000_operators_fit_50_mib(self):
        self.compile("\n".join(models.chain(100_000)))
        assert self.peak_mib("in.circle out.circle") < 50


class TestLongLists(InFolder):
    """The tables of long lists are written in batches."""

    def test_every_table_is_found_again(self):
        step = """%a$ = ADD(%t$, f32[2]{^}) %t^ = RESHAPE(%a$, i32[2]) {new_shape=[2]}"""
        self.compile(f"""model tflite graph(%t0: f32[2]) {{ {each(20_000, step)}
            %y: f32[2] = CUSTOM "Odd"(%t20000) with {{custom_options="options"}} return %y }}""")
        self.shell('"$0" in.txt a.tflite && "$0" a.tflite - | cmp - a.tflite')
        model = schema.Model.GetRootAs((self.folder / "a.tflite").read_bytes())
        graph = model.Subgraphs(0)
        assert graph.OperatorsLength() == 40_001
        assert graph.Operators(40_000).CustomOptionsAsNumpy().tobytes() == b"options"
        for i in range(0, 40_000, 14):
            name = graph.Tensors(graph.Operators(i).Outputs(0)).Name()
            assert name.decode() == f"a{i // 2}"
            buffer = model.Buffers(graph.Tensors(graph.Operators(i).Inputs(1)).Buffer())
            assert buffer.DataAsNumpy().view(np.float32)[0] == i // 2 + 1


def constant(array):
    """In the text form."""
    name = f"{array.dtype.kind}{8 * array.itemsize}"
    return f'{name}[{",".join(map(str, array.shape))}]{{x"{array.tobytes().hex()}"}}'


class TestNewWeights(InFolder):
    """Large new weights are computed in pieces whenever they are read."""

    SCALE = "--fuse_mul_with_fullyconnected"

    def floats(self, *shape):
        return self.random.uniform(0.5, 2, shape).astype(np.float32)

    def result(self, name="out.circle"):
        """The second operand of each operator, as bytes."""
        data = bytearray((self.folder / name).read_bytes())
        model = schema.Model.GetRootAs(data)
        graph = model.Subgraphs(0)
        operands = (graph.Operators(i).Inputs(1) for i in range(graph.OperatorsLength()))
        return [model.Buffers(graph.Tensors(i).Buffer()).DataAsNumpy().tobytes() for i in operands]

    def assert_becomes(self, text, flags, *expected):
        self.compile(text)
        self.shell(f'"$0" {flags} in.circle out.circle')
        # Comparing in the assertion would make pytest list megabytes of differences.
        is_equal = self.result() == [array.tobytes() for array in expected]
        assert is_equal

    def test_they_do_not_stay_resident(self):
        models.write_layers(self.folder / "in.circle", 16, False, halves=True, scaled=True)
        for arguments in (
            "--fold_dequantize in.circle out.circle",
            "--fold_dequantize --remove_duplicate_const in.circle out.circle",
            "-O2 --fold_dequantize in.circle out.circle",
            "--target micro in.circle out.tflite",
            f"--fold_dequantize {self.SCALE} in.circle out.circle",
        ):
            assert self.peak_mib(arguments) < 70, arguments
        assert list(map(len, self.result())) == [16 * MIB] * 16

    @pytest.mark.parametrize("mode", ["int8", "int4", "float16"])
    def test_quantised_ones_stream_and_do_not_depend_on_threads(self, mode):
        models.write_layers(self.folder / "in.tflite", 12, False)
        assert self.peak_mib(f"--quantize {mode} in.tflite out.tflite") < 64
        core = min(os.sched_getaffinity(0))
        self.shell(f'taskset -c {core} "$0" --quantize {mode} in.tflite - | cmp - out.tflite')
        assert (self.folder / "out.tflite").stat().st_size < 100 * MIB

    def test_every_half_keeps_its_bits(self):
        halves = np.arange(65536 + 7).astype(np.uint16).view(np.float16)
        bits = halves.astype(np.float32).view(np.uint32)
        # numpy may make a signalling NaN quiet.
        raw = halves.view(np.uint16).astype(np.uint32)
        nans = (raw & 0x8000) << 16 | 0x7F800000 | (raw & 0x3FF) << 13
        text = f"""graph(%x: f32[1]) {{ %w: f32[{halves.size}] = DEQUANTIZE({constant(halves)})
            %y = ADD(%x, %w) return %y }}"""
        self.assert_becomes(text, "--fold_dequantize", np.where(np.isnan(halves), nans, bits))

    @pytest.mark.parametrize(
        ("name", "axis"), [("i8", 0), ("i8", 1), ("u8", 2), ("i16", 1), ("i4", 1)]
    )
    def test_integers_meet_their_own_scales(self, name, axis):
        shape = (37, 31, 501)
        integers = self.random.integers(0 if name == "u8" else -8, 8, shape)
        stored = integers.astype({"i16": np.int16}.get(name, np.int8)).ravel()
        if name == "i4":
            nibbles = np.append(stored, np.int8(0)).view(np.uint8) & 15
            stored = nibbles[::2] | nibbles[1::2] << 4
        digits = stored.tobytes().hex()
        scales = self.floats(shape[axis])
        zeros = self.random.integers(0, 4, shape[axis])
        along = [-1 if i == axis else 1 for i in range(3)]
        expected = (integers - zeros.reshape(along)) * scales.reshape(along).astype(float)
        text = f"""graph(%x: f32[1]) {{
            %q {{quantization={{scale={scales.tolist()}, zero_point={zeros.tolist()},
              quantized_dimension={axis}}}}} = {name}[37,31,501]{{x"{digits}"}}
            %w: f32[37,31,501] = DEQUANTIZE(%q) %y = ADD(%x, %w) return %y }}"""
        self.assert_becomes(text, "--fold_dequantize", expected.astype(np.float32))

    def test_a_chain_of_scales_rounds_at_each_step(self):
        weights, before = self.floats(611, 1003), self.floats(1003)
        scales = [self.floats(611) for _ in range(9)]
        steps = " ".join(f"%t{i + 1} = MUL(%t{i}, {constant(s)})" for i, s in enumerate(scales))
        text = f"""graph(%x: f32[1,1003]) {{ %a = MUL(%x, {constant(before)})
            %t0 = FULLY_CONNECTED(%a, {constant(weights)}, _) {steps} return %t9 }}"""
        expected = weights * before
        for scale in scales:
            expected = expected * scale[:, None]
        self.assert_becomes(text, f"{self.SCALE} --fuse_mul_to_fullyconnected_weights", expected)

    def test_an_overflow_in_the_last_weight_holds_the_fold_back(self):
        weights, scale = self.floats(611, 1003), np.full(611, 4, np.float32)
        weights[-1, -1] = 3e38
        text = f"""graph(%x: f32[1,1003]) {{ %a = FULLY_CONNECTED(%x, {constant(weights)}, _)
            %y = MUL(%a, {constant(scale)}) return %y }}"""
        self.assert_becomes(text, self.SCALE, weights, scale)

    def test_later_passes_read_them(self):
        halves = self.floats(611, 1003).astype(np.float16)
        floats = halves.astype(np.float32)
        text = f"""graph(%x: f32[1]) {{ %w: f32[611,1003] = DEQUANTIZE({constant(halves)})
            %a = ADD(%x, %w) %b = SUB(%a, {constant(floats)})
            %t = TRANSPOSE(%w, i32[1,0]) %c = ADD(%x, %t) return %b, %c }}"""
        flags = "--fold_dequantize --fold_constants --remove_duplicate_const"
        self.assert_becomes(text, flags, floats, floats, floats.T)
        assert (self.folder / "out.circle").stat().st_size < 2.1 * floats.nbytes
        self.shell(f'"$0" {flags} --print in.circle | "$0" - printed.circle')
        assert self.result("printed.circle") == self.result()


class Shared:
    """Packs as a table whose vector in `slot` is one that is there already."""

    def __init__(self, slot, vector):
        self.slot, self.vector = slot, vector

    def Pack(self, builder):
        builder.StartObject(self.slot + 1)
        builder.PrependUOffsetTRelativeSlot(self.slot, self.vector, 0)
        return builder.EndObject()


class TestOver2GiB(InFolder):
    SIZE = GIB + 16

    def write_sparse_model(self):
        """A constant and an operator's options share one vector, and so just fit a flatbuffer."""
        builder = flatbuffers.Builder()
        vector = builder.CreateByteVector(b"head")
        graph = schema.SubGraphT(
            tensors=[schema.TensorT(shape=[self.SIZE], type=schema.TensorType.UINT8, buffer=1)],
            outputs=[0],
            operators=[Shared(5, vector)],
        )
        custom = schema.BuiltinOperator.CUSTOM
        model = schema.ModelT(
            operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=custom, customCode="Big")],
            subgraphs=[graph],
            buffers=[schema.BufferT(), Shared(0, vector)],
        )
        builder.Finish(model.Pack(builder), b"TFL3")
        with (self.folder / "in.tflite").open("wb") as file:
            file.write(builder.Output()[:-8] + struct.pack("<I", self.SIZE) + b"head")
            file.seek(self.SIZE - 8, os.SEEK_CUR)
            file.write(b"tail")

    def assert_data_is_behind_the_flatbuffer(self, name, identifier):
        with (self.folder / name).open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        assert len(data) > 2 * GIB
        assert data[4:8] == identifier
        model = schema.Model.GetRootAs(data)
        buffer, operator = model.Buffers(1), model.Subgraphs(0).Operators(0)
        for start, size in (
            (buffer.Offset(), buffer.Size()),
            (operator.LargeCustomOptionsOffset(), operator.LargeCustomOptionsSize()),
        ):
            assert size == self.SIZE
            assert start % 16 == 0
            assert data[start : start + 4] == b"head"
            assert data[start + size - 4 : start + size] == b"tail"

    def test_data_moves_behind_the_flatbuffer_and_is_read_from_there(self):
        self.write_sparse_model()
        for source, target, identifier in (
            ("in.tflite", "a.circle", b"CIR0"),
            ("a.circle", "b.tflite", b"TFL3"),
        ):
            assert self.peak_mib(f"{source} {target}") < 70
            (self.folder / source).unlink()
            self.assert_data_is_behind_the_flatbuffer(target, identifier)
        self.shell('"$0" b.tflite - | cmp - b.tflite')


class TestProgress(InFolder):
    @contextmanager
    def running(self, stderr):
        """The run lasts until its output, a named pipe, is read."""
        self.compile(extremes.reversed_chain(3))
        os.mkfifo(self.folder / "out")
        command = [self.executable, "in.circle", "out"]
        with subprocess.Popen(
            command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=stderr
        ) as run:
            try:
                yield run
            finally:
                run.kill()

    def finish(self, run):
        assert (self.folder / "out").read_bytes()[4:8] == b"CIR0"
        assert run.wait() == 0

    def test_a_terminal_gets_a_line_that_is_erased_in_the_end(self):
        terminal, line = pty.openpty()
        with (
            open(terminal, "rb", buffering=0) as screen,
            open(line, "wb"),
            self.running(line) as run,
        ):
            assert select.select([screen], [], [], 30)[0]
            self.finish(run)
            shown = b""
            while select.select([screen], [], [], 0.2)[0]:
                shown += screen.read(4096)
        assert re.search(rb"^(\r\x1b\[K[a-z ]+: \d+%, \d+ s)+\r\x1b\[K$", shown)

    def test_a_pipe_gets_nothing(self):
        with self.running(subprocess.PIPE) as run:
            time.sleep(1.5)
            self.finish(run)
            assert run.stderr.read() == b""
