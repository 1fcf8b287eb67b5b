"""The gap between two sides with one attribute held fixed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sqlaudit.audits.critique.strata import Strata, row_variance
from sqlaudit.stats.clusters import Clusters, count_variance
from sqlaudit.stats.intervals import Interval, is_clear
from sqlaudit.stats.moments import between
from sqlaudit.stats.ties import TIE

RESTATES = 0.5  # the share of the outcome's variance past which an attribute may be part of it
COMPARABLE_SHARE = 0.5
MIXED_SHARE = 0.1
MIXED_GAP = 0.25

_SIGNS = np.array([1, -1])


@dataclass
class Adjustment:
    """Both sides given the same mix of one attribute's values."""

    name: str
    every: Strata
    overall: Strata
    raw: Interval
    is_total: bool
    by_user: bool
    by_calendar: bool
    """Whether the calendar sets each side's mix, so that it is no matter of chance."""
    clusters: Clusters | None = None
    unit_variance: float = 0.0
    """With `clusters`: that of one unit's value."""
    widened: float = 0.0
    """The same for a quantile, whose units multiply its variance by rows by this."""
    tried: tuple[int, int] | None = None
    """How many attributes and strata are tested, if this one is."""

    @cached_property
    def strata(self) -> Strata:
        return self.every.take(self.every.shared)

    @property
    def coverage(self) -> float:
        """The share of the less well covered side that lies in strata with both sides."""
        sides = self.every.count.sum(axis=0)
        return float((self.strata.count.sum(axis=0) / np.where(sides > 0, sides, 1)).min())

    @property
    def comparable(self) -> bool:
        enough = self.by_calendar or self.coverage >= COMPARABLE_SHARE - 1e-6
        return bool(self.strata.size.size) and enough

    @cached_property
    def _mix(self) -> np.ndarray:
        pooled = self.every.base.sum(axis=1) * self.every.shared
        return pooled / pooled.sum()

    @cached_property
    def _variance(self) -> np.ndarray:
        """Of each cell's value, besides the clusters'. One unit's worth keeps tiny cells honest."""
        if self.clusters and not self.widened:
            return self.unit_variance / np.maximum(self.clusters.counts, 1) ** 2
        count = np.maximum(self.every.count, 1)
        return (self.every.squares + row_variance(self.overall)) / count**2 * (self.widened or 1)

    def _spread(self, per_value: np.ndarray, per_base: np.ndarray | None = None) -> float:
        """The variance of a figure that moves so fast with each cell's value and base."""
        variance = (per_value**2 * self._variance).sum()
        if self.clusters:
            return variance + self.clusters.variance(per_value, per_base)
        if per_base is None:
            return variance
        # Where few rows of a side are, the other's say better how many might have been.
        pooled = self.every.base.sum(axis=1, keepdims=True)
        mixed = between(per_base[:, :1] * self.overall.base[0, 0], pooled)
        return variance + mixed * (1 / self.overall.count).sum()

    @property
    def values(self) -> np.ndarray:
        return self._mix @ self.every.value

    @cached_property
    def gap(self) -> Interval:
        error = np.sqrt(self._spread(self._mix[:, None] * _SIGNS))
        return replace(self.raw, value=float(self._mix @ self.every.gaps), error=float(error))

    @cached_property
    def shift(self) -> float:
        """How far the common mix moves the gap towards the other sign, in standard errors."""
        every = self.every
        own_mix = every.base / every.base.sum(axis=0)
        means = (own_mix * every.value).sum(axis=0)
        pooled = every.base.sum(axis=1)
        levels = ((every.value - means) * every.base).sum(axis=1) / np.where(pooled > 0, pooled, 1)
        per_base = (levels[:, None] - levels @ own_mix) / every.base.sum(axis=0) * _SIGNS
        per_value = (own_mix - self._mix[:, None]) * _SIGNS
        variance = self._spread(per_value, None if self.by_calendar else per_base)
        moved = (means[0] - means[1] - self.gap.value) * np.sign(self.raw.value)
        return float(moved / np.sqrt(variance)) if variance > 0 else 0.0

    @property
    def shifts(self) -> bool:
        """Whether the shift is more than chance."""
        if self.is_total or not self.tried:
            return False
        return bool(
            is_clear(self.shift, 1, self.raw.freedom if self.clusters else np.inf, self.tried[0])
        )

    @property
    def effect(self) -> str:
        if not self.shifts:
            return "none" if self.comparable else "not comparable"
        left = self.share_left
        if left < -TIE or (left < 0.5 and self.gap.may_be_zero):
            return "depends" if self.restates else "reversed" if left < -TIE else "explained"
        return "halves" if left <= 0.5 else "narrows"

    @property
    def restates(self) -> bool:
        """Whether the attribute is so close to the outcome that it may be a consequence of it."""
        is_cause = self.by_user or self.by_calendar
        return not (self.is_total or is_cause) and self.variance_share > RESTATES

    @property
    def share_left(self) -> float:
        """The adjusted gap as a share of the raw one."""
        return self.gap.value / self.raw.value if self.raw.value else np.nan

    @cached_property
    def variance_share(self) -> float:
        """The share of the outcome's variance that the strata account for, less chance's part."""
        every = self.every
        count, strata = every.count.sum(), np.count_nonzero(every.count.sum(axis=1))
        within = every.squares.sum() / (count or 1)
        total = within + between(every.value.reshape(-1, 1), every.count.reshape(-1, 1))
        unexplained = (
            (total - between(every.value, every.count)) * (count - 1) / max(count - strata, 1)
        )
        return float(max(1 - unexplained / total, 0)) if total > 0 else 0.0

    @property
    def is_partial(self) -> bool:
        """Whether the lower side just lacks a good part of the strata, as half a year does."""
        only_higher = self.every.size[~self.every.shared].sum(axis=0)
        higher, lower = self.every.size.sum(axis=0)
        missing = only_higher[0] / higher
        return bool(missing >= 0.05 and missing * lower >= 20 and only_higher[1] <= 0.01 * lower)

    @property
    def exceptions(self) -> np.ndarray:
        return self.against & (not self.restates)

    @cached_property
    def against(self) -> np.ndarray:
        """The strata in which the gap clearly goes the other way, if they hold enough rows."""
        every = self.every
        if not self.tried:
            return np.zeros(len(every.size), bool)
        against = -every.gaps * np.sign(self.raw.value)
        if self.clusters:
            counts, variance = self.clusters.counts, self.clusters.gap_variances()
            freedom = np.maximum(counts.min(axis=1) - 1, 1)
        else:
            counts = every.size if self.is_total else every.count
            variance = every.variance.sum(axis=1) * self.is_total
            freedom = np.maximum(every.count.sum(axis=1) - 2, 1)
        if self.is_total:
            variance += count_variance(counts, every.value / np.where(counts, counts, 1), variance)
        else:
            variance += self._variance.sum(axis=1)
        clear = is_clear(against, variance, freedom, self.tried[1])
        found = every.shared & clear & (against >= MIXED_GAP * abs(self.raw.value))
        enough = every.count[found].sum(axis=0) >= (MIXED_SHARE - 1e-6) * every.count.sum(axis=0)
        return found & enough.all()
