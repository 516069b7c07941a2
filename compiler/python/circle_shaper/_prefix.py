"""A model file cut short, to see inner tensors on runtimes that hide them.

The bytes are patched, since an edit by the compiler would mend the very forms that are looked for.
"""

import struct
from collections.abc import Sequence

from ai_edge_litert import schema_py_generated as schema  # type: ignore[import-untyped]

# Places in a table's vtable, which are the same in Circle.
_SUBGRAPHS, _SIGNATURES = 8, 18
_OUTPUTS, _OPERATORS = 8, 10


def prefix(file: bytes, subgraph: int, operators: int, outputs: Sequence[int]) -> bytes:
    """A model whose first subgraph is the first `operators` of this one. It has no signature."""
    model = schema.Model.GetRootAs(file)
    root, graph = model._tab, model.Subgraphs(subgraph)._tab
    data = bytearray(file)

    def point(place: int, target: int) -> None:
        struct.pack_into("<I", data, place, target - place)

    def shorten(first_element: int, length: int) -> None:
        struct.pack_into("<I", data, first_element - 4, length)

    point(root.Vector(root.Offset(_SUBGRAPHS)), graph.Pos)
    if signatures := root.Offset(_SIGNATURES):
        shorten(root.Vector(signatures), 0)
    shorten(graph.Vector(graph.Offset(_OPERATORS)), operators)
    data += bytes(-len(data) % 4)
    point(graph.Pos + graph.Offset(_OUTPUTS), len(data))
    return bytes(data + struct.pack(f"<I{len(outputs)}i", len(outputs), *outputs))
