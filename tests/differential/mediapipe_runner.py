"""The program in which one of MediaPipe's Tasks looks at an image."""

from pathlib import Path

from _runner import serve


def look(mp, job):
    from mediapipe.tasks.python import BaseOptions, vision

    Path("model.tflite").write_bytes(job["file"])
    base = BaseOptions("model.tflite")
    image = mp.Image(image_format=mp.ImageFormat.SRGB, data=job["pixels"])
    if job["task"] == "classify":
        task = vision.ImageClassifier.create_from_options(vision.ImageClassifierOptions(base))
        found = sorted(task.classify(image).classifications[0].categories, key=lambda c: c.index)
        return {"labels": [c.category_name for c in found], "numbers": [c.score for c in found]}
    if job["task"] == "segment":
        task = vision.ImageSegmenter.create_from_options(vision.ImageSegmenterOptions(base))
        masks = [mask.numpy_view().copy() for mask in task.segment(image).confidence_masks]
        return {"labels": task.labels, "numbers": masks}
    options = vision.ObjectDetectorOptions(base, score_threshold=0.5)
    found = vision.ObjectDetector.create_from_options(options).detect(image).detections
    return {
        "labels": [each.categories[0].category_name for each in found],
        "numbers": [list(vars(each.bounding_box).values()) for each in found],
    }


serve({"mediapipe": ("mediapipe", look)})
