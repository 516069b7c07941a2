"""Checks that each folder includes only itself and the folders that it builds on."""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# A folder may include those of earlier rows, and never its neighbours in the same row.
Layers = Sequence[Sequence[str]]
LAYERS: dict[str, Layers] = {
    ".": [["ir"], ["importers", "exporters", "passes"], ["compiler"]],
    "passes": [
        ["infer"],
        ["metadata"],
        ["evaluate"],
        ["analysis"],
        ["target"],
        ["edit"],
        ["lower"],
        ["rewrite", "resize", "quantize", "interface", "memory"],
    ],
}


def includes(source: Path) -> Iterator[tuple[int, Path]]:
    """Those of the project's own files, with their line numbers."""
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if found := re.match(r'#\s*include ["<](.*)[">]', line):
            folders = source.parent, ROOT, ROOT / "compiler/include"
            paths = [folder / found[1] for folder in folders if (folder / found[1]).is_file()]
            yield from ((number, path.resolve()) for path in paths[:1])


def faults(parent: Path, layers: Layers) -> Iterator[str]:
    rows = {name: row for row, names in enumerate(layers) for name in names}
    folders = [parent / name for name in rows] if parent == ROOT else [parent]
    sources = (p for f in folders for p in f.rglob("*") if p.suffix in (".h", ".cpp", ".def"))
    for source in sorted(sources):
        own = source.relative_to(parent).parts[0]
        if own not in rows:
            yield f"{source.relative_to(ROOT)}: its folder has no place in {Path(__file__).name}"
            continue
        for number, header in includes(source):
            other = header.relative_to(parent).parts[0] if header.is_relative_to(parent) else own
            if other != own and rows.get(other, len(layers)) >= rows[own]:
                place = f"{source.relative_to(ROOT)}:{number}"
                yield f"{place}: {own}/ must not include {header.relative_to(ROOT)}"


def main() -> int:
    found = [fault for name, layers in LAYERS.items() for fault in faults(ROOT / name, layers)]
    print(*found, f"include order: {len(found)} faults", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
