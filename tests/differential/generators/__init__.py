"""Model generators, by family. Importing a family registers its generators."""

from . import (  # noqa: F401
    control_flow,
    creation,
    custom,
    elementwise,
    float_graphs,
    indexing,
    layout,
    neural,
    recurrent,
    reductions,
    shape_arithmetic,
    slicing,
    stablehlo,
    stateful,
)
from .registry import GENERATORS

__all__ = ["GENERATORS"]
