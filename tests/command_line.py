"""Runs the command under test, and remembers how, so that a failure can be reproduced."""

import json
import re
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

SECONDS = 300
SHOWN_CALLS = 6
SHOWN_CHARACTERS = 5000


@dataclass
class Compiled:
    file: bytes | None  # None if the command refused
    report: Any  # None if it wrote none
    stdout: str
    stderr: str

    @property
    def refused(self) -> bool:
        return self.file is None

    @property
    def open_questions(self) -> list[Any]:
        asked = self.report.get("questions", []) if self.report else []
        return [question for question in asked if question["answer"] is None]

    @property
    def graph(self) -> Any:
        """The report's first subgraph."""
        return self.report["subgraphs"][0]

    @property
    def input_shapes(self) -> list[list[int | str]]:
        return [self.graph["tensors"][index]["shape"] for index in self.graph["inputs"]]

    @property
    def rewrites(self) -> set[str]:
        """Those that fired."""
        return self._listed("rewrites")

    @property
    def lowerings(self) -> set[str]:
        return self._listed("lowerings")

    def _listed(self, label: str) -> set[str]:
        lists = re.findall(rf"\b{label}: ([^;\n]*)", self.stdout)
        return set(re.findall(r"(\w+) \d+", " ".join(lists)))


@dataclass
class Tool:
    executable: Path
    folder: Path
    calls: list[list[str]] = field(default_factory=list)
    models: list[Path] = field(default_factory=list)

    def run(self, *arguments: str | Path, status=(0,)) -> subprocess.CompletedProcess[str]:
        """Runs in the folder, and fails the test unless the exit status is one of `status`."""
        self.calls.append([str(self.executable), *map(str, arguments)])
        done = subprocess.run(
            self.calls[-1], cwd=self.folder, capture_output=True, errors="replace", timeout=SECONDS
        )
        assert done.returncode in status, done.stderr
        return done

    def compile(self, model: bytes | str, *flags: str, format: str = "tflite") -> Compiled:
        """Takes a file's bytes or the text form. A refusal fails the test."""
        compiled = self.attempt(model, *flags, format=format)
        assert not compiled.refused, compiled.stderr
        return compiled

    def attempt(self, model: bytes | str, *flags: str, format: str = "tflite") -> Compiled:
        """Likewise, but the command may refuse. A crash or an internal error is no refusal."""
        source = self.folder / f"in{len(self.calls)}"
        output = self.folder / f"out{len(self.calls)}.{format}"
        report = output.with_suffix(".json")
        source.write_bytes(model.encode() if isinstance(model, str) else model)
        self.models.append(source)
        done = self.run(source.name, output.name, *flags, "--report", report.name, status=(0, 1))
        assert "internal error" not in done.stderr
        return Compiled(
            file=output.read_bytes() if done.returncode == 0 else None,
            report=json.loads(report.read_text()) if report.exists() else None,
            stdout=done.stdout,
            stderr=done.stderr,
        )

    def transcript(self) -> str:
        """The latest commands, and the latest input in the text form."""
        lines = [f"cd {self.folder}", *map(shlex.join, self.calls[-SHOWN_CALLS:])]
        for path in self.models[-1:]:
            printed = subprocess.run(
                [self.executable, "--print", path], capture_output=True, errors="replace"
            )
            lines += [f"\n{path.name}:", printed.stdout[:SHOWN_CHARACTERS] or printed.stderr]
        return "\n".join(lines)
