"""Runs the compiler under test."""

import json
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .judge import Mismatch

TIME_LIMIT_SECONDS = 30


@dataclass
class Tool:
    executable: Path
    folder: Path  # holds the latest call's files, which are what reproduces a failure

    def compile(self, model: bytes, *flags: str) -> tuple[bytes, dict[str, Any]]:
        """The exported file and the report."""
        exported, report = self.folder / "out.tflite", self.folder / "report.json"
        exported.unlink(missing_ok=True)
        report.unlink(missing_ok=True)
        command = [
            str(self.executable),
            *flags,
            "--report",
            report.name,
            "in.tflite",
            exported.name,
        ]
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
        if done.returncode != 0:
            raise Mismatch(f"the tool exited with {done.returncode}: {done.stderr.strip()}")
        try:
            return exported.read_bytes(), json.loads(report.read_text())
        except (OSError, ValueError) as error:
            raise Mismatch(f"the tool's output is unreadable: {error}") from None
