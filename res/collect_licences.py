"""Copies the licences of all that the wheels link in: collect_licences.py CONDA_PREFIX FOLDER."""

import json
import shutil
import sys
from importlib.metadata import distribution
from pathlib import Path

CONDA_PACKAGES = {
    "Abseil": "libabseil",
    "CLI11": "cli11",
    "Eigen": "eigen",
    "FlatBuffers": "flatbuffers",
    "fmt": "fmt",
    "nlohmann-json": "nlohmann_json",
    "spdlog": "spdlog",
    "tomlplusplus": "tomlplusplus",
    "zlib": "zlib",
}
COMMON = Path("/usr/share/common-licenses")


def conda_licences(prefix: Path, package: str) -> list[Path]:
    (record,) = prefix.glob(f"conda-meta/{package}-[0-9]*.json")
    unpacked = Path(json.loads(record.read_text())["extracted_package_dir"])
    return list((unpacked / "info" / "licenses").iterdir())


def main(prefix: Path, folder: Path) -> None:
    nanobind = distribution("nanobind")
    files = {name: conda_licences(prefix, package) for name, package in CONDA_PACKAGES.items()}
    files |= {
        "GCC-runtime": [prefix / "share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION", COMMON / "GPL-3"],
        "nanobind": [
            Path(file.locate()) for file in nanobind.files or () if file.name == "LICENSE"
        ],
        "protozero": [Path("/usr/share/doc/libprotozero-dev/copyright")],
    }
    for name, paths in files.items():
        (folder / name).mkdir(parents=True)
        for path in paths:
            shutil.copy(path, folder / name)
    # nanobind's hash map has its licence only in its first comment.
    header = Path(str(nanobind.locate_file("nanobind/ext/robin_map/include/tsl/robin_map.h")))
    (folder / "nanobind" / "LICENSE.robin_map").write_text(header.read_text().partition("*/")[0])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
