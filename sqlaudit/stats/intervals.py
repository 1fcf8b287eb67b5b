"""95% intervals, widened where a gap is the largest of several."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

LEVEL = 0.025  # one-sided

_FEWEST_FOR_A_RATIO = 5


@dataclass(frozen=True)
class Interval:
    value: float
    error: float
    """The standard error, or NaN where there is no way to tell."""
    freedom: float = np.inf
    groups: int = 2
    """How many groups the two that are compared are the extremes of."""
    span: float | None = None
    """The sum of two positive totals. Their gap's interval is then that of their log ratio."""

    @cached_property
    def margin(self) -> float:
        return critical(self.groups, self.freedom) * self.error

    @property
    def low(self) -> float:
        return self._moved(-self.margin)

    @property
    def high(self) -> float:
        return self._moved(self.margin)

    def _moved(self, by: float) -> float:
        if self.span is None:
            return self.value + by
        share = self.value / self.span
        return float(self.span * np.tanh(np.arctanh(share) + by / (self.span * (1 - share**2))))

    @property
    def may_be_zero(self) -> bool:
        return self.low <= 0 <= self.high


def total_interval(
    totals: np.ndarray,
    counts: np.ndarray,
    spread: Callable[[np.ndarray], tuple[float, float, float]],
) -> Interval:
    """The gap between two totals of so many values: on the log of their ratio, if they have one.

    Given a factor for each total, `spread` answers with the gap's variance from the values, that
    from their number, and the degrees of freedom of the first.
    """
    gap, span, stretch = float(totals[0] - totals[1]), None, 1.0
    on_logs = totals.min() > 1e-12 * totals.max() > 0 and counts.min() >= _FEWEST_FOR_A_RATIO
    if on_logs and (relative := spread(1 / totals))[0] < 1:
        from_values, from_counts, freedom = relative
        # If one value made all the spread, this is how far the log would fall without it.
        from_values = np.log1p(-np.sqrt(from_values)) ** 2
        span, stretch = float(totals.sum()), 2 * totals.prod() / totals.sum()
    else:
        from_values, from_counts, freedom = spread(np.ones(2))
    variance = from_values + from_counts
    freedom = freedom * (variance / from_values) ** 2 if from_values > 1e-9 * variance else np.inf
    return Interval(gap, float(stretch * np.sqrt(variance)), freedom, span=span)


def critical(groups: int, freedom: float = np.inf) -> float:
    """Standard errors in half an interval for the widest gap among some groups (Tukey).

    scipy.stats has the studentised range too, but takes most of a second to give it.
    """
    plain = float(-special.stdtrit(freedom, LEVEL))
    if groups <= 2:
        return plain
    freedom = min(freedom, 1e9)
    deviations = np.sqrt(special.chdtri(freedom, (np.arange(2000) + 0.5) / 2000) / freedom)
    tried = plain * np.geomspace(1, 5, 161)
    covered = np.interp(np.sqrt(2) * np.outer(tried, deviations), *_normal_range(groups))
    return float(np.interp(1 - 2 * LEVEL, covered.mean(axis=1), tried))


@cache
def _normal_range(groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Widths, and the chance that so many standard normal values lie within each."""
    z, widths = np.linspace(-9, 9, 361), np.linspace(0, 12, 601)
    between = special.ndtr(z) - special.ndtr(z - widths[:, None])
    density = groups * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) * between ** (groups - 1)
    return widths, np.trapezoid(density, z)


def welch_freedom(variances: np.ndarray, counts: np.ndarray) -> float:
    """The degrees of freedom of a sum of variances, each estimated from so many values."""
    spread = (variances**2 / np.maximum(counts - 1, 1)).sum()
    return float(variances.sum() ** 2 / spread if spread > 0 else max(counts.sum() - 2, 1))


def is_clear(value: ArrayLike, variance: ArrayLike, freedom: ArrayLike, tried: int) -> np.ndarray:
    """Whether each value is above zero by more than chance, as one of so many that were tried."""
    return value > -special.stdtrit(freedom, LEVEL / tried) * np.sqrt(variance)
