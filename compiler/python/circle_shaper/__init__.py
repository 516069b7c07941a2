"""Resizes, optimises and edits Circle and TFLite models.

>>> model = circle_shaper.load("m.tflite")
>>> model.resize({model.inputs[0].name: [1, 3, "h", "w"]})
>>> model.optimize(level=2)
>>> model.outputs[0].shape.evaluate(h=224, w=224)
>>> model.save("out.tflite")
"""

from . import _core
from ._compare import Comparison, Difference, Timing, compare
from ._errors import CompilerBug, Error, ModelError, ModelWarning, OpenQuestions, UsageError
from ._info import (
    Arena,
    Block,
    Cost,
    Formula,
    LanguageModel,
    MemoryPlan,
    Operator,
    Optimization,
    Question,
    Requirement,
    Rewrite,
    Shape,
    Signature,
    Summary,
    TargetFit,
    Tensor,
)
from ._model import Model, load
from ._tables import available_rewrites, operator_table, shipped_parts, target_tables

__version__: str = _core.version

__all__ = [
    "Arena",
    "Block",
    "Comparison",
    "CompilerBug",
    "Cost",
    "Difference",
    "Error",
    "Formula",
    "LanguageModel",
    "MemoryPlan",
    "Model",
    "ModelError",
    "ModelWarning",
    "OpenQuestions",
    "Operator",
    "Optimization",
    "Question",
    "Requirement",
    "Rewrite",
    "Shape",
    "Signature",
    "Summary",
    "TargetFit",
    "Tensor",
    "Timing",
    "UsageError",
    "available_rewrites",
    "compare",
    "load",
    "operator_table",
    "shipped_parts",
    "target_tables",
]
