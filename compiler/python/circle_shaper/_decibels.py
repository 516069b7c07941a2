"""The ratio of signal to error, over any number of runs."""

import math
from dataclasses import dataclass

import numpy as np

from ._runtimes import Array


@dataclass(frozen=True)
class Energies:
    """The sums of squares of reference values, and of their errors."""

    signal: float = 0.0
    noise: float = 0.0

    def __add__(self, other: "Energies") -> "Energies":
        return Energies(self.signal + other.signal, self.noise + other.noise)

    @property
    def decibels(self) -> float:
        if self.noise == 0:
            return math.inf
        if self.signal == 0 or self.noise == math.inf:
            return -math.inf
        return 10 * (math.log10(self.signal) - math.log10(self.noise))


def energies(x: Array, y: Array, largest_error: float) -> Energies | None:
    """Those of `y` against the reference `x`; None unless both hold numbers.

    An infinity or NaN that both have counts for nothing. Any other makes `largest_error` infinite.
    """
    if x.dtype.kind not in "iufc" or y.dtype.kind not in "iufc":
        return None
    if largest_error == math.inf:
        return Energies(0.0, math.inf)
    wide = np.result_type(x, y, np.float64)
    x, y = x.astype(wide).ravel(), y.astype(wide).ravel()
    if not (finite := np.isfinite(x)).all():
        x, y = x[finite], y[finite]
    y -= x
    # A float loses the difference between large integers.
    return Energies(_sum_of_squares(x), max(_sum_of_squares(y), largest_error * largest_error))


def _sum_of_squares(values: Array) -> float:
    """Without BLAS, whose threads would spin on while the next run is timed."""
    parts = values.view(np.float64)
    return float(np.einsum("i,i", parts, parts))
