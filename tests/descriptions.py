"""Models with TFLITE_METADATA and attached files, which flatc and zipfile make."""

import io
import json
import math
import os
import random
import subprocess
import zipfile
from pathlib import Path

SCHEMA = Path(__file__).parent.parent / "res/schemas/metadata.fbs"
LABELS = ["cat", "dog", "Möwe"]
LABEL_FILE = {"labels.txt": "cat\ndog\nMöwe\n"}


def weights(*shape):
    draw = random.Random(str(shape))
    numbers = ",".join(f"{draw.uniform(-1, 1):.2f}" for _ in range(math.prod(shape)))
    return f"f32{list(shape)}{{{numbers}}}"


CLASSIFIER = f"""model tflite
graph main(%image: f32[1,8,8,3]) {{
  %conv = CONV_2D(%image, {weights(4, 3, 3, 3)}, {weights(4)}) {{stride_h=2, stride_w=2}}
  %mean = MEAN(%conv, i32[1,2])
  %logits = FULLY_CONNECTED(%mean, {weights(3, 4)}, _)
  %scores = SOFTMAX(%logits) {{beta=1}}
  return %scores
}}"""


def flatbuffer(folder: Path, root: str, identifier: bytes, table) -> bytes:
    schema = folder / "root.fbs"
    schema.write_text(
        f'{SCHEMA.read_text()} root_type {root}; file_identifier "{identifier.decode()}";'
    )
    (folder / "table.json").write_text(json.dumps(table))
    flatc = os.environ.get("SHAPER_FLATC", "flatc")
    subprocess.run([flatc, "--binary", schema.name, "table.json"], cwd=folder, check=True)
    return (folder / "table.bin").read_bytes()


def described(tool, text, inputs, outputs, files=None, compression=zipfile.ZIP_STORED, **graph):
    graph |= {"input_tensor_metadata": inputs, "output_tensor_metadata": outputs}
    root = {"name": "sample", "subgraph_metadata": [graph]}
    data = flatbuffer(tool.folder, "ModelMetadata", b"M001", root)
    model = io.BytesIO(tool.compile(f'{text} metadata TFLITE_METADATA = x"{data.hex()}"').file)
    if files:
        with zipfile.ZipFile(model, "a", compression) as archive:
            for name, contents in files.items():
                archive.writestr(name, contents)
    return model.getvalue()


def content(kind, **properties):
    return {"content_properties_type": kind, "content_properties": properties}


def unit(kind, **options):
    return {"options_type": kind, "options": options}


def image(mean=(127.5,), std=(127.5,), **properties):
    return {
        "name": "image",
        "content": content("ImageProperties", color_space="RGB", **properties),
        "process_units": [unit("NormalizationOptions", mean=list(mean), std=list(std))],
    }


def named_file(name="labels.txt", type="TENSOR_AXIS_LABELS"):
    return {"name": name, "type": type}


SCORES = {"name": "scores", "associated_files": [named_file()]}
BOXES = {
    "name": "location",
    "content": content("BoundingBoxProperties", index=[1, 0, 3, 2], type="BOUNDARIES"),
}


def custom(tool, name, options):
    root = "ObjectDetectorOptions" if name == "DETECTOR_METADATA" else "ImageSegmenterOptions"
    return {"name": name, "data": list(flatbuffer(tool.folder, root, b"V001", options))}


def detector(tool, height, width, strides=(8, 16), spread=True, shuffled=False):
    """Two anchors for each cell. A cell whose first pixel is white gives exactly its anchors."""
    lines, anchors = [], []
    for level, stride in enumerate(strides):
        rows, columns = -(-height // stride), -(-width // stride)
        window = f"{{padding=VALID, stride_h={stride}, stride_w={stride}}}"
        lines += [
            f"%b{level} = CONV_2D(%image, f32[8,1,1,3]{{0}}, f32[8]{{0}}) {window}",
            f"%s{level} = CONV_2D(%image, f32[2,1,1,3]{{0.3}}, f32[2]{{0,0.01}}) {window}",
            f"%boxes{level} = RESHAPE(%b{level}, i32[1,{rows * columns * 2},4])",
            f"%scores{level} = RESHAPE(%s{level}, i32[1,{rows * columns * 2},1])",
        ]
        down, across = (1 / rows, 1 / columns) if spread else (stride / height, stride / width)
        anchors += [
            {
                "y_center": (y + 0.5) * down,
                "x_center": (x + 0.5) * across,
                "height": stride * tall / height,
                "width": stride / tall / width,
            }
            for y in range(rows)
            for x in range(columns)
            for tall in (0.5, 2)
        ]
    levels = range(len(strides))
    text = f"""model tflite graph main(%image: f32[1,{height},{width},3]) {{ {" ".join(lines)}
      %location = CONCATENATION({", ".join(f"%boxes{i}" for i in levels)}) {{axis=1}}
      %score = CONCATENATION({", ".join(f"%scores{i}" for i in levels)}) {{axis=1}}
      return %location, %score }}"""
    decoding = {"num_classes": 1, "num_boxes": len(anchors), "num_coords": 4}
    decoding |= {f"{name}_scale": 1 for name in "xywh"}
    decoding |= {"apply_exponential_on_box_size": True, "num_values_per_keypoint": 2}
    listed = anchors[1:] + anchors[:1] if shuffled else anchors
    options = {
        "ssd_anchors_options": {"fixed_anchors_schema": {"anchors": listed}},
        "tensors_decoding_options": decoding,
    }
    entries = [custom(tool, "DETECTOR_METADATA", options)]
    outputs = [BOXES, {"name": "score"}]
    return described(tool, text, [image([0], [255])], outputs, custom_metadata=entries)


def ports(compiled, side):
    return compiled.report["metadata"]["subgraph_metadata"][0][f"{side}_tensor_metadata"]


def normalization(compiled):
    options = ports(compiled, "input")[0]["process_units"][-1]["options"]
    return options["mean"], options["std"]


def attached(file: bytes) -> dict[str, str]:
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def task_file(**models: bytes) -> bytes:
    bundle = io.BytesIO()
    with zipfile.ZipFile(bundle, "w") as archive:
        for name, model in models.items():
            archive.writestr(f"{name}.tflite", model)
    return bundle.getvalue()
