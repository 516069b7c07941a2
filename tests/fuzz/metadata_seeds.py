"""Writes models with metadata to seed the fuzzer: python -m fuzz.metadata_seeds TOOL FOLDER"""

import sys
import tempfile
import zipfile
from pathlib import Path

from command_line import Tool
from descriptions import CLASSIFIER, LABEL_FILE, described, detector, image, named_file


def main(executable: Path, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        tool = Tool(executable.resolve(), Path(scratch))
        scores = {"associated_files": [named_file()]}
        for compression in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            model = described(tool, CLASSIFIER, [image()], [scores], LABEL_FILE, compression)
            (folder / f"labelled{compression}.tflite").write_bytes(model)
        (folder / "anchors.tflite").write_bytes(detector(tool, 8, 8, strides=(2, 4)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
