"""The gap between two sides, overall and with one attribute held fixed."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy import special

from sqlaudit.audits.critique.measuring import Estimates

LEVEL = 0.025  # one-sided

COMPARABLE_SHARE = 0.5
MIXED_SHARE = 0.1
MIXED_GAP = 0.25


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
    def low(self) -> float:
        return self.value - self.critical * self.error

    @property
    def high(self) -> float:
        return self.value + self.critical * self.error

    @property
    def may_be_zero(self) -> bool:
        return self.low <= 0 <= self.high


def raw_gap(overall: Strata, shape: str, picked_from: int) -> Gap:
    """The gap between the sides, with a 95% interval that allows for how they were picked."""
    gap, units = float(overall.gaps[0]), overall.units[0]
    if shape == "total":
        return Gap(gap, float(np.sqrt(_total_variance(overall)[0])), _critical(picked_from))
    if shape not in ("rate", "quantile") or not overall.shared[0]:
        return Gap(gap, np.nan, np.nan)
    variances = row_variance(overall) / units
    with np.errstate(all="ignore"):  # Welch's degrees of freedom
        freedom = variances.sum() ** 2 / (variances**2 / np.maximum(units - 1, 1)).sum()
    freedom = freedom if np.isfinite(freedom) else max(units.sum() - 2, 1)
    error = np.sqrt(variances.sum()) if units.max() > 1 + 1e-6 else np.inf
    return Gap(gap, float(error), _critical(picked_from, freedom))


def row_variance(overall: Strata) -> np.ndarray:
    """The variance of one row on each side. A side of few rows borrows some from the other."""
    squares, units = overall.squares[0], overall.units[0]
    mean = overall.value[0] @ units / units.sum()
    pooled = (squares.sum() + units @ (overall.value[0] - mean) ** 2) / max(units.sum() - 1, 1)
    return (squares + pooled) / np.maximum(units, 1)


def _total_variance(strata: Strata) -> np.ndarray:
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


def _critical(groups: int, freedom: float = np.inf) -> float:
    """Standard errors in half a 95% interval for the widest gap among some groups (Tukey)."""
    tail = LEVEL
    if groups > 2:
        z, ranges = np.linspace(-9, 9, 361), np.linspace(2.5, 10, 301)
        between = special.ndtr(z) - special.ndtr(z - ranges[:, None])
        density = groups * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) * between ** (groups - 1)
        widest = np.interp(1 - 2 * LEVEL, np.trapezoid(density, z), ranges)
        tail = special.ndtr(-widest / np.sqrt(2))
    return float(-special.stdtrit(freedom, tail))


@dataclass(frozen=True)
class Adjustment:
    """Both sides given the same mix of one attribute's values."""

    name: str
    every: Strata
    overall: Strata
    raw: Gap
    by_user: bool

    @cached_property
    def strata(self) -> Strata:
        return self.every.take(self.every.shared)

    @property
    def coverage(self) -> float:
        """The share of the less well covered side that lies in strata with both sides."""
        return float((self.strata.units.sum(axis=0) / self.every.units.sum(axis=0)).min())

    @property
    def comparable(self) -> bool:
        return bool(self.strata.size.size) and self.coverage >= COMPARABLE_SHARE - 1e-6

    @cached_property
    def _mix(self) -> np.ndarray:
        pooled = self.every.base.sum(axis=1) * self.every.shared
        return pooled / pooled.sum()

    @cached_property
    def _variance(self) -> np.ndarray:
        """Of each cell's value. One row's worth of its side's variance keeps tiny cells honest."""
        units = np.maximum(self.every.units, 1)
        return (self.every.squares + row_variance(self.overall)) / units**2

    @property
    def values(self) -> np.ndarray:
        return self._mix @ self.every.value

    @cached_property
    def gap(self) -> Gap:
        error = np.sqrt(self._mix**2 @ self._variance.sum(axis=1))
        return Gap(float(self._mix @ self.every.gaps), float(error), self.raw.critical)

    @cached_property
    def shift(self) -> float:
        """How far the common mix moves the gap towards the other sign, in standard errors."""
        every = self.every
        own_mix = every.base / every.base.sum(axis=0)
        means = (own_mix * every.value).sum(axis=0)
        within = ((own_mix - self._mix[:, None]) ** 2 * self._variance).sum()
        between = _between(every.value - means, every.base)
        variance = within + between * (1 / self.overall.units).sum()
        moved = (means[0] - means[1] - self.gap.value) * np.sign(self.raw.value)
        return float(moved / np.sqrt(variance)) if variance > 0 else 0.0

    def counts(self, tried: int) -> bool:
        return self.shift > -special.ndtri(LEVEL / tried)

    @property
    def share_left(self) -> float:
        """The adjusted gap as a share of the raw one."""
        return self.gap.value / self.raw.value if self.raw.value else np.nan

    @cached_property
    def variance_share(self) -> float:
        """The share of the outcome's variance that the strata account for, less chance's part."""
        every = self.every
        units, strata = every.units.sum(), np.count_nonzero(every.units.sum(axis=1))
        within = every.squares.sum() / units
        total = within + _between(every.value.reshape(-1, 1), every.units.reshape(-1, 1))
        unexplained = (
            (total - _between(every.value, every.units)) * (units - 1) / max(units - strata, 1)
        )
        return float(max(1 - unexplained / total, 0)) if total > 0 else 0.0

    def exceptions(self, tried: int, is_total: bool) -> np.ndarray:
        """The strata in which the gap clearly goes the other way, if they hold enough rows."""
        every = self.every
        against = -every.gaps * np.sign(self.raw.value)
        variance = _total_variance(every) if is_total else self._variance.sum(axis=1)
        freedom = np.maximum(every.units.sum(axis=1) - 2, 1)
        clear = against > -special.stdtrit(freedom, LEVEL / tried) * np.sqrt(variance)
        found = every.shared & clear & (against >= MIXED_GAP * abs(self.raw.value))
        enough = every.units[found].sum(axis=0) >= (MIXED_SHARE - 1e-6) * every.units.sum(axis=0)
        return found & enough.all()


def _between(values: np.ndarray, weights: np.ndarray) -> float:
    """The variance between the rows' weighted means."""
    pooled = weights.sum(axis=1)
    means = (values * weights).sum(axis=1)[pooled > 0] / pooled[pooled > 0]
    centre = np.average(means, weights=pooled[pooled > 0])
    return float(np.average((means - centre) ** 2, weights=pooled[pooled > 0]))
