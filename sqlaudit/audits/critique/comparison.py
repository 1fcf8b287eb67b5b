"""The gap between two sides, and its interval."""

from dataclasses import dataclass, fields

import numpy as np
from scipy import special

from sqlaudit.audits.critique.measuring import Estimates

LEVEL = 0.025  # one-sided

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
    units: np.ndarray

    @classmethod
    def of(cls, cells: Estimates, which: int, higher: int) -> "Strata":
        """The cells of one attribute set, for a side and the next one down."""
        column = cells.side - higher
        mine = np.flatnonzero((cells.which == which) & (column >= 0) & (column < 2))
        patterns, row = np.unique(cells.patterns[mine], axis=0, return_inverse=True)
        counts = ~np.isnan(cells.unrounded[mine]) & (cells.base[mine] > 0)

        def spread(values: np.ndarray, where: np.ndarray = counts) -> np.ndarray:
            table = np.zeros((len(patterns), 2))
            table[row[where], column[mine][where]] = values[mine][where]
            return table

        size = spread(cells.size, np.ones(len(mine), bool))
        return cls(
            patterns, size, *map(spread, (cells.unrounded, cells.variance, cells.base, cells.units))
        )

    def take(self, rows: np.ndarray) -> "Strata":
        return Strata(*(getattr(self, field.name)[rows] for field in fields(self)))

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
        return self.variance * self.units**2


@dataclass(frozen=True)
class Gap:
    value: float
    error: float
    """The standard error, or NaN where there is no way to tell."""
    critical: float

    @property
    def margin(self) -> float:
        return self.critical * self.error

    @property
    def low(self) -> float:
        return self.value - self.margin

    @property
    def high(self) -> float:
        return self.value + self.margin

    @property
    def may_be_zero(self) -> bool:
        return self.low <= 0 <= self.high


def raw_gap(overall: Strata, shape: str, picked_from: int) -> Gap:
    """The gap between the sides, with a 95% interval that allows for how they were picked."""
    gap, units = float(overall.gaps[0]), overall.units[0]
    if shape == "total":
        return Gap(gap, float(np.sqrt(total_variance(overall)[0])), critical(picked_from))
    if shape not in ("rate", "quantile") or not overall.shared[0]:
        return Gap(gap, np.nan, np.nan)
    variances = row_variance(overall) / units
    with np.errstate(all="ignore"):  # Welch's degrees of freedom
        freedom = variances.sum() ** 2 / (variances**2 / np.maximum(units - 1, 1)).sum()
    freedom = freedom if np.isfinite(freedom) else max(units.sum() - 2, 1)
    error = np.sqrt(variances.sum()) if units.max() > 1 + 1e-6 else np.inf
    return Gap(gap, float(error), critical(picked_from, freedom))


def paired_gap(strata: Strata, raw: Gap, is_total: bool, picked_from: int) -> Gap | None:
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
    return Gap(raw.value, float(np.sqrt(variance)), critical(picked_from, count - 1))


def row_variance(overall: Strata) -> np.ndarray:
    """The variance of one row on each side. A side of few rows borrows some from the other."""
    squares, units = overall.squares[0], overall.units[0]
    mean = overall.value[0] @ units / units.sum()
    pooled = (squares.sum() + units @ (overall.value[0] - mean) ** 2) / max(units.sum() - 1, 1)
    return (squares + pooled) / np.maximum(units, 1)


def total_variance(strata: Strata) -> np.ndarray:
    """A total varies with its rows' values, and with how many rows there are.

    Row counts are often fixed by design, one a day say, so unless the rows are all that is counted
    they are taken to vary by no more than the two sides' counts differ.
    """
    size = strata.size
    mean = np.divide(strata.value, size, out=np.zeros_like(size), where=size > 0)
    from_size = mean**2 * size
    from_values = np.maximum(strata.variance - from_size, 0).sum(axis=1)
    seen = np.minimum((size[:, 0] - size[:, 1]) ** 2 / size.sum(axis=1), 1)
    only_counts = from_values <= 1e-6 * from_size.sum(axis=1)
    return from_values + from_size.sum(axis=1) * np.where(only_counts, 1, seen)


def critical(groups: int, freedom: float = np.inf) -> float:
    """Standard errors in half a 95% interval for the widest gap among some groups (Tukey)."""
    tail = LEVEL
    if groups > 2:
        z, ranges = np.linspace(-9, 9, 361), np.linspace(2.5, 10, 301)
        between = special.ndtr(z) - special.ndtr(z - ranges[:, None])
        density = groups * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) * between ** (groups - 1)
        widest = np.interp(1 - 2 * LEVEL, np.trapezoid(density, z), ranges)
        tail = special.ndtr(-widest / np.sqrt(2))
    return float(-special.stdtrit(freedom, tail))
