"""The gap between two sides with one attribute held fixed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from sqlaudit.audits.critique.comparison import LEVEL, Gap, Strata, row_variance, total_variance

COMPARABLE_SHARE = 0.5
MIXED_SHARE = 0.1
MIXED_GAP = 0.25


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

    @property
    def is_partial(self) -> bool:
        """Whether the lower side just lacks a good part of the strata, as half a year does."""
        only_higher = self.every.size[~self.every.shared].sum(axis=0)
        higher, lower = self.every.size.sum(axis=0)
        missing = only_higher[0] / higher
        return bool(missing >= 0.05 and missing * lower >= 20 and only_higher[1] <= 0.01 * lower)

    def exceptions(self, tried: int, is_total: bool) -> np.ndarray:
        """The strata in which the gap clearly goes the other way, if they hold enough rows."""
        every = self.every
        against = -every.gaps * np.sign(self.raw.value)
        variance = total_variance(every) if is_total else self._variance.sum(axis=1)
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
