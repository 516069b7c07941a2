"""Runs the compiler under test."""

import json
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .judge import Mismatch

TIME_LIMIT_SECONDS = 30
EXPORTED, REPORT = "out.tflite", "report.json"


@dataclass
class Tool:
    executable: Path
    folder: Path  # holds the latest call's files, which are what reproduces a failure

    def compile(self, model: bytes, *flags: str) -> tuple[bytes, dict[str, Any]]:
        """The exported file and the report."""
        self._run(model, flags, statuses={0})
        try:
            report = json.loads((self.folder / REPORT).read_text())
            return (self.folder / EXPORTED).read_bytes(), report
        except (OSError, ValueError) as error:
            raise Mismatch(f"the tool's output is unreadable: {error}") from None

    def refuses(self, model: bytes, *flags: str) -> bool:
        return self._run(model, flags, statuses={0, 1}) == 1

    def _run(self, model: bytes, flags: Sequence[str], statuses: set[int]) -> int:
        (self.folder / EXPORTED).unlink(missing_ok=True)
        (self.folder / REPORT).unlink(missing_ok=True)
        command = [str(self.executable), *flags, "--report", REPORT, "in.tflite", EXPORTED]
        (self.folder / "in.tflite").write_bytes(model)
        (self.folder / "command").write_text(shlex.join(command) + "\n")
        try:
            done = subprocess.run(
                command,
                cwd=self.folder,
                capture_output=True,
                errors="replace",
                timeout=TIME_LIMIT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Mismatch("the tool timed out") from None
        if done.returncode not in statuses:
            raise Mismatch(f"the tool exited with {done.returncode}: {done.stderr.strip()}")
        return done.returncode
