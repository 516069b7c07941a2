"""Checks the command on large models, without timing it: scale TOOL [unittest arguments]"""

import mmap
import os
import pty
import select
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from bench import extremes
from bench.extremes import each

TOOL = Path(sys.argv.pop(1)).resolve()
MIB = 1 << 20
GIB = 1 << 30


class InFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def shell(self, script):
        """Runs `script` with the command as $0."""
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", script, TOOL],
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(done.returncode, 0, done.stderr[-1000:])
        return done

    def compile(self, text):
        (self.folder / "in.txt").write_text(text)
        self.shell('"$0" in.txt in.circle')

    def peak_mib(self, arguments):
        self.shell(f'/usr/bin/time -f%M -o peak "$0" {arguments} >/dev/null')
        return int((self.folder / "peak").read_text()) / 1024


class Growth(InFolder):
    def visits(self, text, flags):
        self.compile(text)
        return self.shell(f'"$0" --verbose {flags} in.circle').stderr.count(" takes ")

    def test_visits_grow_with_the_model_and_no_faster(self):
        for make in (
            extremes.reversed_chain,
            extremes.chained_sizes,
            extremes.many_branches,
            extremes.nested_loops,
            extremes.nested_branches,
        ):
            for flags in ("", "-O1"):
                with self.subTest(make.__name__, flags=flags):
                    small, large = (self.visits(make(n), flags) for n in (20, 80))
                    self.assertGreaterEqual(small, 20)
                    self.assertLess(large, 5 * small)

    def test_a_wide_operator_is_not_visited_for_each_edit_beside_it(self):
        for make, name in (
            (extremes.many_operands, "CONCATENATION"),
            (extremes.many_results, "SPLIT"),
        ):
            with self.subTest(name):
                self.compile(make(200))
                trace = self.shell('"$0" --verbose -O1 in.circle').stderr.splitlines()
                self.assertIn(sum(name in x and " takes " in x for x in trace), range(1, 6))

    def test_nothing_recurses_along_a_chain_of_sizes(self):
        self.compile(extremes.chained_sizes(5000))
        report = self.shell('ulimit -s 256; "$0" --explain x5000 in.circle').stdout
        self.assertIn("f32[x0_0+5000]", report.splitlines()[0])

    def test_nothing_recurses_along_operators_in_reverse(self):
        self.compile(extremes.reversed_chain(20_000))
        script = 'ulimit -s 256; "$0" -O1 --rebatch 3 --explain t20000 in.circle'
        self.assertIn("f32[3,2]", self.shell(script).stdout)


class Memory(InFolder):
    def test_weights_between_small_constants_do_not_stay_resident(self):
        layer = """%a$ = FULLY_CONNECTED(%t$, f32[128,128]{^}, f32[128]{^})
            %b$ = TANH(%a$) %c$ = MUL(%b$, %a$) %t^ = RESHAPE(%c$, i32[-1,128])"""
        self.compile(f"graph(%t0: f32[1,128]) {{ {each(3000, layer)} return %t3000 }}")
        self.assertGreater((self.folder / "in.circle").stat().st_size, 180 * MIB)
        for arguments in (
            "in.circle out.circle",
            "- out.circle <in.circle",
            "-O1 in.circle out.circle",
            "--remove_duplicate_const in.circle out.circle",
            "--print in.circle",
        ):
            with self.subTest(arguments):
                self.assertLess(self.peak_mib(arguments), 70)

    def test_one_large_weight_is_printed_and_compared_in_pieces(self):
        self.compile("""graph(%x: u8[100000000]) {
            %a = ADD(%x, u8[100000000]{1}) %b = ADD(%a, u8[100000000]{1}) return %b }""")
        self.assertLess(self.peak_mib("--print in.circle"), 70)
        self.assertLess(self.peak_mib("--remove_duplicate_const in.circle out.circle"), 70)
        self.assertLess((self.folder / "out.circle").stat().st_size, 101_000_000)


class Shared:
    """Packs as a table whose vector in `slot` is one that is there already."""

    def __init__(self, slot, vector):
        self.slot, self.vector = slot, vector

    def Pack(self, builder):
        builder.StartObject(self.slot + 1)
        builder.PrependUOffsetTRelativeSlot(self.slot, self.vector, 0)
        return builder.EndObject()


class Over2GiB(InFolder):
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
        self.assertGreater(len(data), 2 * GIB)
        self.assertEqual(data[4:8], identifier)
        model = schema.Model.GetRootAs(data)
        buffer, operator = model.Buffers(1), model.Subgraphs(0).Operators(0)
        for start, size in (
            (buffer.Offset(), buffer.Size()),
            (operator.LargeCustomOptionsOffset(), operator.LargeCustomOptionsSize()),
        ):
            self.assertEqual(size, self.SIZE)
            self.assertEqual(start % 16, 0)
            self.assertEqual(data[start : start + 4], b"head")
            self.assertEqual(data[start + size - 4 : start + size], b"tail")

    def test_data_moves_behind_the_flatbuffer_and_is_read_from_there(self):
        self.write_sparse_model()
        for source, target, identifier in (
            ("in.tflite", "a.circle", b"CIR0"),
            ("a.circle", "b.tflite", b"TFL3"),
        ):
            self.assertLess(self.peak_mib(f"{source} {target}"), 70)
            (self.folder / source).unlink()
            self.assert_data_is_behind_the_flatbuffer(target, identifier)
        self.shell('"$0" b.tflite - | cmp - b.tflite')


class Progress(InFolder):
    def start(self, stderr):
        """The run lasts until its output, a named pipe, is read."""
        self.compile(extremes.reversed_chain(3))
        os.mkfifo(self.folder / "out")
        command = [TOOL, "in.circle", "out"]
        run = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=stderr)
        self.enterContext(run)
        self.addCleanup(run.kill)
        return run

    def finish(self, run):
        self.assertEqual((self.folder / "out").read_bytes()[4:8], b"CIR0")
        self.assertEqual(run.wait(), 0)

    def test_a_terminal_gets_a_line_that_is_erased_in_the_end(self):
        terminal, line = pty.openpty()
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.close, line)
        run = self.start(line)
        self.assertTrue(select.select([terminal], [], [], 30)[0])
        self.finish(run)
        shown = b""
        while select.select([terminal], [], [], 0.2)[0]:
            shown += os.read(terminal, 4096)
        self.assertRegex(shown, rb"^(\r\x1b\[K[a-z ]+: \d+%, \d+ s)+\r\x1b\[K$")

    def test_a_pipe_gets_nothing(self):
        run = self.start(subprocess.PIPE)
        time.sleep(1.5)
        self.finish(run)
        self.assertEqual(run.stderr.read(), b"")


if __name__ == "__main__":
    unittest.main()
