"""Two sides within each value of an attribute, and the interval of their gap."""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy import special

from sqlaudit.audits.critique.measuring import Estimates
from sqlaudit.stats.clusters import count_variance
from sqlaudit.stats.intervals import Interval, total_interval, welch_freedom

_BY_DESIGN = 1e-3
_FEWEST_PAIRS = 5


@dataclass(frozen=True)
class Strata:
    """Arrays with a row for each stratum, and a column for the higher side and the lower."""

    patterns: np.ndarray
    size: np.ndarray
    value: np.ndarray
    variance: np.ndarray
    base: np.ndarray
    count: np.ndarray
    slopes: np.ndarray
    base_slopes: np.ndarray

    @classmethod
    def of(cls, cells: Estimates, which: int, sides: tuple[int, int]) -> "Strata":
        """The cells of one attribute set, for two sides."""
        column = (cells.side == sides[1]).astype(int)
        mine = np.flatnonzero((cells.which == which) & np.isin(cells.side, sides))
        patterns, row = np.unique(cells.patterns[mine], axis=0, return_inverse=True)
        counts = ~np.isnan(cells.unrounded[mine]) & (cells.base[mine] > 0)

        def spread(values: np.ndarray, where: np.ndarray = counts) -> np.ndarray:
            table = np.zeros((len(patterns), 2, *values.shape[1:]))
            table[row[where], column[mine][where]] = values[mine][where]
            return table

        size = spread(cells.size, np.ones(len(mine), bool))
        figures = cells.unrounded, cells.variance, cells.base, cells.count
        return cls(patterns, size, *map(spread, (*figures, cells.slopes, cells.base_slopes)))

    def take(self, rows: np.ndarray) -> "Strata":
        return Strata(*(getattr(self, field.name)[rows] for field in fields(self)))

    def emptied(self) -> "Strata":
        return Strata(*(np.zeros_like(getattr(self, field.name)) for field in fields(self)))

    @property
    def gaps(self) -> np.ndarray:
        return self.value[:, 0] - self.value[:, 1]

    @property
    def shared(self) -> np.ndarray:
        """Which strata have a value for both sides."""
        return self.base.min(axis=1) > 0

    @property
    def squares(self) -> np.ndarray:
        """The sum of squared deviations within each cell."""
        return self.variance * self.count**2


def raw_gap(overall: Strata, shape: str, groups: int) -> Interval:
    """The gap between the sides, which are the extremes of so many groups."""
    gap, count = float(overall.gaps[0]), overall.count[0]
    if shape == "total":
        size = overall.size[0]

        def spread(scale: np.ndarray) -> tuple[float, float, float]:
            from_values = float(overall.variance[0] @ scale**2)
            means = overall.value[0] * scale / np.where(size > 0, size, 1)
            return from_values, float(count_variance(size, means, from_values)), np.inf

        return replace(total_interval(overall.value[0], size, spread), groups=groups)
    if shape not in ("rate", "quantile") or not overall.shared[0]:
        return Interval(gap, np.nan)
    variances = row_variance(overall) / count
    error = np.sqrt(variances.sum()) if count.max() > 1 + 1e-6 else np.inf
    return Interval(gap, float(error), welch_freedom(variances, count), groups)


def paired_gap(strata: Strata, raw: Interval, is_total: bool) -> Interval | None:
    """The gap judged stratum against stratum, if both sides have the same strata by design.

    With a row for each shop each year, the spread among shops says nothing of a yearly change.
    """
    size, count = strata.size, len(strata.size)
    if count < _FEWEST_PAIRS or not (is_total or strata.shared.all()):
        return None
    share, pooled = size[:, 0].sum() / size.sum(), size.sum(axis=1)
    # A twelfth is the variance of rounding, without which a few equal counts would look planned.
    imbalance = ((size[:, 0] - share * pooled) ** 2 + 1 / 12) / (pooled * share * (1 - share))
    if special.chdtr(count - 1, imbalance.sum()) > _BY_DESIGN:
        return None
    weights = np.ones(count) if is_total else strata.base.sum(axis=1) / strata.base.sum()
    deviations = weights * (strata.gaps - np.average(strata.gaps, weights=weights))
    from_mix = raw.value - weights @ strata.gaps
    if is_total:  # the part that comes from having more rows is not in the pairs' spread
        from_mix = (size[:, 0].sum() - size[:, 1].sum()) * strata.value.sum() / size.sum()
    variance = deviations @ deviations * count / (count - 1) + from_mix**2
    return Interval(raw.value, float(np.sqrt(variance)), count - 1, raw.groups)


def row_variance(overall: Strata) -> np.ndarray:
    """The variance of one row on each side. A side of few rows borrows some from the other."""
    squares, count = overall.squares[0], overall.count[0]
    mean = overall.value[0] @ count / count.sum()
    pooled = (squares.sum() + count @ (overall.value[0] - mean) ** 2) / max(count.sum() - 1, 1)
    return (squares + pooled) / np.maximum(count, 1)
