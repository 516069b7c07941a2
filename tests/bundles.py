"""Small models, and .task bundles of them, for the tests."""

import io
import zipfile

DECODER = """
graph main(%kv_cache_0: f32[1,40,8], %kv_cache_local: f32[1,16,8]) {
  %flat = RESHAPE(%kv_cache_0, i32[40,8])
  %y = FULLY_CONNECTED(%flat, f32[2048,8]{noise}, _)
  %z = RELU(%kv_cache_local)
  return %y, %z
}
signature decode = main(kv_cache_0=%kv_cache_0, kv_cache_local=%kv_cache_local) -> (y=%y, z=%z)
"""
VISION = "graph main(%image: f32[1,8,8,3]) { %v = RESHAPE(%image, i32[1,64,3]) return %v }"
CACHE = ("--resize", "kv_cache_0:[1,200,8]")


def task(files: dict[str, bytes], alignment: int = 4) -> bytes:
    """As MediaPipe aligns them, with zeros before each header."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.comment = b"kept"
        for name, data in files.items():
            stream.write(bytes(-(stream.tell() + 30 + len(name)) % alignment))
            archive.start_dir = stream.tell()
            archive.writestr(name, data)
    return stream.getvalue()


def files_of(data: bytes) -> dict[str, bytes]:
    """Reading checks the checksums."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
