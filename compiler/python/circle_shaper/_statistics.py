"""What one tensor has held on all samples, in memory that does not grow with them."""

import math
from dataclasses import dataclass, field

import numpy as np

from ._runner import DROPPED_BITS
from ._runtimes import Array, Summary

_BINS = 1 << (32 - DROPPED_BITS)
_STEPS = 255
# The shares of each end of a range that are tried.
_SHARES = np.linspace(1, 0.25, 16)


@dataclass
class Statistics:
    low: float = math.inf
    high: float = -math.inf
    sums: Array | None = None
    counts: Array = field(default_factory=lambda: np.zeros(_BINS, np.float32))

    def add(self, summary: Summary, is_input: bool) -> None:
        # An infinite input, such as an attention mask, must be known not to fit any range.
        low, high = summary.extremes if is_input else summary.finite_extremes
        self.low, self.high = min(self.low, low), max(self.high, high)
        self.counts[summary.histogram[0]] += summary.histogram[1]
        if summary.sums is not None:
            self.sums = summary.sums if self.sums is None else self.sums + summary.sums

    def moments(self) -> tuple[list[float], list[float]]:
        if self.sums is None:
            return [], []
        means, mean_squares = self.sums[1:] / np.maximum(self.sums[0], 1)
        return means.tolist(), mean_squares.tolist()

    def least_error_range(self) -> tuple[float, float]:
        """For 8 bits: clipping the rarest values leaves finer steps for all the others."""
        if not math.isfinite(self.high - self.low):
            return self.low, self.high
        bins = self.counts.nonzero()[0].astype(np.uint32)
        bins = bins[bins % (_BINS // 2) != 0]  # Zeros are exact in any range.
        middles = (bins << DROPPED_BITS | 1 << (DROPPED_BITS - 1)).view(np.float32)
        values, counts = middles.astype(np.float64).clip(self.low, self.high), self.counts[bins]
        lows, highs = min(self.low, 0) * _SHARES[:, None], max(self.high, 0) * _SHARES[:, None]
        below, above = (np.square(x.clip(0)) @ counts for x in (lows - values, values - highs))
        rounding = np.square((highs.T - lows) / _STEPS) / 12 * counts.sum()
        errors = rounding + below[:, None] + above
        low, high = np.unravel_index(errors.argmin(), errors.shape)
        return max(float(lows[low, 0]), self.low), min(float(highs[high, 0]), self.high)
