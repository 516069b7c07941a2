"""Resizes models that hold one table, and compares it with NumPy's table of the new size.

Each is resized to numbers, back again, and to dynamic sizes. LiteRT multiplies it by ones.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

from . import runtimes

Sizes = tuple[int, ...]
TYPES = {"float32": "f32", "float16": "f16", "int32": "i32", "int64": "i64", "bool": "bool"}
STEP = 1 / 127


@dataclass
class Table:
    name: str
    make: Callable[..., np.ndarray]  # of the sizes
    shape: str  # in which a and b stand for the sizes
    old: Sizes
    new: Sizes
    dtype: str = "float32"  # int8 is quantised in steps of STEP
    tolerance: float = 1e-5
    heads: bool = False  # the axis is an a*b grid, and then the grid of a stride of 2
    is_cut: bool = False
    asks: bool = False

    def dims(self, sizes: tuple[int | str, ...]) -> list[str]:
        named = dict(zip("ab", map(str, sizes), strict=False))
        return [named.get(dim, dim) for dim in self.shape.split(",")]


def distance(rows: int, columns: int) -> np.ndarray:
    return np.arange(columns) - np.arange(rows)[:, None]


def angles(rows: int, width: int = 8, base: float = 1e4) -> np.ndarray:
    frequencies = (base ** -(np.arange(width) / width)).astype(np.float32)
    return np.arange(rows, dtype=np.float32)[:, None] * frequencies


def interleaved(rows: int) -> np.ndarray:
    return np.stack([np.sin(angles(rows)), np.cos(angles(rows))], -1)


def grid(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(columns, rows), -1)


def anchors(h: int, w: int) -> np.ndarray:
    levels = [(h, w, 8), (-(-h // 2), -(-w // 2), 16)]
    cells = [grid(np.arange(a) + 0.5, np.arange(b) + 0.5) * stride for a, b, stride in levels]
    return np.concatenate([level.reshape(-1, 2) for level in cells])


def planar_waves(h: int, w: int) -> np.ndarray:
    rows, columns = np.broadcast_arrays(interleaved(h)[:, None], interleaved(w)[None])
    return np.concatenate([rows, columns], 2)


def causal(n: int) -> np.ndarray:
    return np.where(distance(n, n) > 0, -np.inf, 0)


SLOPES = 0.5 ** np.arange(1, 5)[:, None, None]
LEARNED = np.random.default_rng(0).normal(size=(2, 12))
TABLES = [
    Table("rows", lambda n: np.tile([3, -1, 7], (n, 1)), "a,3", (4,), (9,)),
    Table("half_fill", lambda n: np.full(n, 0.75), "a", (4,), (9,), "float16"),
    Table("mean", lambda n: np.full(n, 1 / n), "a", (6,), (10,), asks=True),
    Table(
        "mean_of_grid", lambda h, w: np.full((h, w), 1 / h / w), "a,b", (3, 4), (5, 6), asks=True
    ),
    Table(
        "lines", lambda n: np.arange(n)[:, None] * [0, 1, 3] + [0, 0, 5], "a,3", (5,), (8,), "int32"
    ),
    Table("neighbours", lambda n: np.arange(n)[:, None] + [2, 1], "a,2", (5,), (8,), "int32"),
    Table("wide", np.arange, "a", (2,), (7,), "int64"),
    Table("countdown", lambda n: np.arange(n)[::-1], "a", (5,), (8,), "int32"),
    Table("flat", lambda h, w: np.arange(h * w), "a,b", (3, 4), (5, 6), "int32"),
    Table(
        "endpoints",
        lambda h, w: grid(np.linspace(-1, 1, h), np.linspace(0, 1, w)),
        "a,b,2",
        (4, 5),
        (7, 3),
    ),
    Table("centres", lambda n: (np.arange(n) + 0.5) / n, "a", (4,), (10,)),
    Table("quantised_grid", lambda n: np.linspace(-1, 1, n), "a", (6,), (11,), "int8", STEP),
    Table("anchors", anchors, "n,2", (6, 8), (10, 5), heads=True),
    Table(
        "flat_heads", lambda h, w: np.arange(len(anchors(h, w))), "n,1", (6, 8), (10, 5), heads=True
    ),
    Table("causal", causal, "a,1,1,a", (4,), (9,)),
    Table("half_causal", causal, "a,a", (4,), (9,), "float16"),
    Table("window", lambda n: abs(distance(n, n) + 1) <= 1, "a,a", (6,), (11,), "bool"),
    Table("top_left", lambda n: distance(3, n) <= 0, "3,a", (8,), (13,), "bool"),
    Table(
        "bottom_right",
        lambda q, k: np.where(distance(q, k) > k - q, -1e9, 0),
        "a,b",
        (3, 8),
        (5, 12),
    ),
    Table("alibi", lambda n: SLOPES * distance(n, n) + causal(n), "4,a,a", (8,), (13,)),
    Table("alibi_both_ways", lambda n: -SLOPES * abs(distance(n, n)), "4,a,a", (8,), (13,)),
    Table("odd_slopes", lambda n: SLOPES**0.5 * distance(n, n) + causal(n), "4,a,a", (8,), (13,)),
    Table("alibi_row", lambda n: SLOPES * np.arange(n), "4,1,a", (8,), (13,)),
    Table(
        "rotary_cos",
        lambda n: np.cos(np.tile(angles(n, 32, 1e6), 2)),
        "a,64",
        (12,),
        (2048,),
        tolerance=1e-3,
    ),
    Table(
        "rotary_sin",
        lambda n: np.sin(angles(n, 32)).repeat(2, 1) * np.tile([-1, 1], 32),
        "a,64",
        (12,),
        (2048,),
        tolerance=1e-3,
    ),
    Table("scaled_sin", lambda n: 1.2 * np.sin(angles(n)), "a,8", (12,), (40,), tolerance=1e-4),
    Table("half_rotary", lambda n: np.cos(angles(n)), "a,8", (12,), (20,), "float16", 5e-3),
    Table("quantised_rotary", lambda n: np.sin(angles(n)), "a,8", (12,), (20,), "int8", 3 * STEP),
    Table("sinusoidal", interleaved, "a,16", (12,), (2048,), tolerance=1e-3),
    Table("planar", planar_waves, "a,b,32", (6, 5), (9, 12), tolerance=1e-4),
    Table("learned", lambda n: LEARNED[:, :n], "2,a", (12,), (7,), is_cut=True),
]


def model_text(table: Table) -> str:
    values = table.make(*table.old)
    lines = []
    if table.heads:
        h, w = table.old
        given, dims = f"1,{h},{w},1", table.shape.replace("n", str(len(values)))
        pool = "padding=SAME, stride_h=2, stride_w=2, filter_height=2, filter_width=2"
        lines += [
            f"%small = MAX_POOL_2D(%x) {{{pool}}}",
            f"%a = RESHAPE(%x, i32[{h * w},1])",
            f"%b = RESHAPE(%small, i32[{len(values) - h * w},1])",
            "%ones = CONCATENATION(%a, %b) {axis=0}",
        ]
    else:
        given = dims = ",".join(table.dims(table.old))
    is_quantised = table.dtype == "int8"
    data = (np.round(values / STEP) if is_quantised else values).astype(table.dtype).tobytes()
    extras = f" {{quantization={{scale=[{STEP}], zero_point=[0]}}}}" if is_quantised else ""
    lines.append(f'%t{extras} = {TYPES.get(table.dtype, "i8")}[{dims}]{{x"{data.hex()}"}}')
    is_narrow = table.dtype in ("int8", "float16")
    lines += ["%wide = DEQUANTIZE(%t)"] if is_narrow else []
    product = "LOGICAL_AND" if table.dtype == "bool" else "MUL"
    lines.append(
        f"%y = {product}({'%ones' if table.heads else '%x'}, {'%wide' if is_narrow else '%t'})"
    )
    head = f"graph main(%x: {'f32' if is_narrow else TYPES[table.dtype]}[{given}]) {{"
    return "\n".join([head, *lines, "return %y", "}"])


def input_dims(table: Table, sizes: tuple[int | str, ...]) -> list[str]:
    return ["1", *map(str, sizes), "1"] if table.heads else table.dims(sizes)


def resize(tool, table: Table, model: bytes | str, sizes: tuple[int | str, ...]) -> bytes:
    dims = input_dims(table, sizes)
    done = tool.compile(model, "--resize", f"[{','.join(dims)}]", "--choose", "likely")
    assert list(map(str, done.input_shapes[0])) == dims
    if table.dtype not in ("int8", "float16"):
        assert "questions" not in done.report or table.is_cut or table.asks
    return done.file


def assert_holds_table(table: Table, model: bytes, sizes: Sizes) -> None:
    dtype = "float32" if table.dtype in ("int8", "float16") else table.dtype
    ones = np.ones([int(dim) for dim in input_dims(table, sizes)], dtype)
    (found,) = runtimes.run("litert", model, [ones]).outputs
    # MUL clamps infinities.
    wanted = np.nan_to_num(table.make(*sizes).astype(dtype))
    np.testing.assert_allclose(found.ravel(), wanted.ravel(), 1e-6, table.tolerance)


@pytest.mark.parametrize("table", TABLES, ids=lambda table: table.name)
def test_to_numbers_and_back(tool, table):
    static = resize(tool, table, model_text(table), table.new)
    assert_holds_table(table, static, table.new)
    if not table.is_cut:
        assert_holds_table(table, resize(tool, table, static, table.old), table.old)


# Nothing would keep a quantised range within its scale.
@pytest.mark.parametrize(
    "table", [t for t in TABLES if t.name != "quantised_grid"], ids=lambda table: table.name
)
def test_to_names(tool, table):
    dynamic = resize(tool, table, model_text(table), ("a", "b")[: len(table.old)])
    assert_holds_table(table, dynamic, table.old)
    assert_holds_table(table, dynamic, table.new)


@pytest.mark.parametrize("lookup", ["GATHER(%m, %at)", "EMBEDDING_LOOKUP(%at, %m)"])
@pytest.mark.parametrize("size", ["600", "n"])
def test_only_the_rows_of_a_large_mask_that_are_read_are_computed(tool, lookup, size):
    mask = ",".join(map(str, causal(8).ravel()))
    text = f"""model tflite
    graph main(%cache: f32[8], %new: f32[1], %at: i32[1]) {{
      %next = DYNAMIC_UPDATE_SLICE(%cache, %new, %at)
      %m = f32[8,8]{{{mask}}}
      %row = {lookup}
      %y = ADD(%row, %next)
      return %y
    }}"""
    resized = tool.compile(text, "--resize", f"cache:[{size}]")
    shapes = [tensor["shape"] for tensor in resized.graph["tensors"]]
    assert all(len(shape) < 2 or shape[0] == 1 for shape in shapes), shapes
    feed = [np.zeros(600, np.float32), np.zeros(1, np.float32), np.array([417], np.int32)]
    [row] = runtimes.run("xnnpack", resized.file, feed).outputs
    np.testing.assert_array_equal(row, causal(600)[[417]])
