"""How far two arrays are apart: the largest error, and decibels over any number of runs."""

import math
from dataclasses import dataclass

import numpy as np

from ._runtimes import Array


def largest_error(x: Array, y: Array) -> float:
    if x.shape != y.shape:
        return math.inf
    unequal = (x != y) & ~((x != x) & (y != y))
    if not unequal.any():
        return 0.0
    if x.dtype.kind in "SO" or y.dtype.kind in "SO":
        return math.inf
    # Python's own numbers do not wrap around, and keep all 64 bits of an integer.
    wide = np.result_type(x, y, np.float64) if x.dtype.kind in "fc" else np.dtype(object)
    error = float(np.abs(x[unequal].astype(wide) - y[unequal].astype(wide)).max())
    return math.inf if math.isnan(error) else error


def magnitude(x: Array) -> float:
    if x.dtype.kind in "SO":
        return 0.0
    return float(np.abs(x[np.isfinite(x)] * 1.0).max(initial=0))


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


def energies(x: Array, y: Array, error: float) -> Energies | None:
    """Those of `y` against the reference `x`; None unless both hold numbers.

    An infinity or NaN that both have counts for nothing. Any other makes `error`, the largest,
    infinite.
    """
    if x.dtype.kind not in "iufc" or y.dtype.kind not in "iufc":
        return None
    if error == math.inf:
        return Energies(0.0, math.inf)
    wide = np.result_type(x, y, np.float64)
    x, y = x.astype(wide).ravel(), y.astype(wide).ravel()
    if not (finite := np.isfinite(x)).all():
        x, y = x[finite], y[finite]
    y -= x
    # A float loses the difference between large integers.
    return Energies(_sum_of_squares(x), max(_sum_of_squares(y), error * error))


def _sum_of_squares(values: Array) -> float:
    """Without BLAS, whose threads would spin on while the next run is timed."""
    parts = values.view(np.float64)
    return float(np.einsum("i,i", parts, parts))
