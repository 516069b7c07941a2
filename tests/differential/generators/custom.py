"""The custom operators that LiteRT registers by default."""

from ..case import Case
from ..model import F32
from .registry import generates


@generates("AudioSpectrogram", cases=6)
def audio_spectrogram(g: Case, name: str) -> None:
    settings = {
        "window_size": g.between(2, 17),
        "stride": g.between(1, 5),
        "magnitude_squared": g.chance(),
    }
    g.op(name, [g.input([g.size(1, 40), g.size(1, 3)])], settings)


@generates("Mfcc")
def mfcc(g: Case, name: str) -> None:
    settings = {
        "upper_frequency_limit": 4000,
        "lower_frequency_limit": 20,
        "filterbank_channel_count": 13,
        "dct_coefficient_count": g.between(1, 13),
    }
    spectrogram = g.input([*g.sizes(2, 1), g.pick(129, 257)], F32, 0.1)
    g.op(name, [spectrogram, g.constant(g.pick(16000, [16000]))], settings)


@generates("TFLite_Detection_PostProcess")
def detection_postprocess(g: Case, name: str) -> None:
    g.unstable_values = "slots beyond the last detection are left unwritten"
    boxes, classes = g.size(1, 8), g.between(2, 4)
    settings = {
        "max_detections": g.between(1, 4),
        "max_classes_per_detection": g.between(1, 2),
        "detections_per_class": g.between(1, 3),
        "use_regular_nms": g.chance(),
        "nms_score_threshold": 0.25,
        "nms_iou_threshold": 0.5,
        "num_classes": classes,
    } | {f"{axis}_scale": 5.0 for axis in "yxhw"}
    scores = g.input([1, boxes, classes + g.between(0, 1)], F32, 0, 1)
    operands = [g.input([1, boxes, 4]), scores, g.operand([boxes, 4], F32, 0.1, 1)]
    g.multi(name, operands, [F32] * 4, settings)
