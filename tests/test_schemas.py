"""Compares res/schemas with the TFLite schema inside the pinned ai-edge-litert.

A field that our schemas lack would be dropped on export without a word. Both sides are read as the
Python that flatc generates, since that is the only form in which LiteRT ships its schema.
"""

import os
import re
import subprocess
from pathlib import Path

from ai_edge_litert import schema_py_generated

ROOT = Path(__file__).parent.parent

# Ours by LiteRT's. The first two are Circle's names, and Circle has a UINT4 of its own.
RENAMED = {
    "BatchMatMulOptionsAddAdjX": "BatchMatMulOptionsAddAdjointLhs",
    "BatchMatMulOptionsAddAdjY": "BatchMatMulOptionsAddAdjointRhs",
    "TensorType.UINT4": "TensorType.UINT4_TFLITE",
}


def our_python(folder: Path) -> str:
    flatc, schema = os.environ.get("SHAPER_FLATC", "flatc"), ROOT / "res/schemas/tflite.fbs"
    subprocess.run([flatc, "--python", "--gen-all", "-o", folder, schema], check=True)
    return "\n".join(file.read_text() for file in folder.rglob("*.py"))


def layout(python: str) -> dict[str, str]:
    """Each table's fields by slot, type and default, each vector's element, each enum's values."""
    found = {}
    for name, call in re.findall(r"def (\w+)\(builder, \w+\):\s+builder\.(Prepend.*)", python):
        kind, slot, default = re.fullmatch(r"Prepend(\w+)Slot\((\d+), .*, (.*)\)", call).groups()
        found[name] = f"{kind} in slot {slot}, by default {default}"
    for name, body in re.findall(r"^class (\w+)\(object\):\n((?:    .*\n|\n)*)", python, re.M):
        for member, value in re.findall(r"^    (\w+) = (-?\d+)$", body, re.M):
            found[f"{name}.{member}"] = value
        vector = r"def (\w+)AsNumpy\(self\):\n.*\n.*\n.*number_types\.(\w+)Flags"
        for field, element in re.findall(vector, body):
            found[f"{name}.{field}"] = f"a vector of {element}"
    return found


def operator_codes() -> dict[str, str]:
    rows = re.findall(
        r"^\w+\((\w+), *(-?\d+),", (ROOT / "ir/operators/operators.def").read_text(), re.M
    )
    return {f"BuiltinOperator.{name}": code for name, code in rows}


def test_our_schema_has_all_that_litert_has(tmp_path):
    ours = layout(our_python(tmp_path)) | operator_codes()
    theirs = layout(Path(schema_py_generated.__file__).read_text())
    assert len(theirs) > 800, "LiteRT's generated code has changed its form"
    differences = [
        f"{name}: {wanted} in LiteRT, {found} here"
        for name, wanted in theirs.items()
        if (found := ours.get(RENAMED.get(name, name), "absent")) != wanted
    ]
    assert differences == []
