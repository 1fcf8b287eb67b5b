"""Gaps between two sides, with variances from the totals of units and not from their rows.

Arrays have a row for each unit and a column for each side. A unit may be on both, and is then
compared with itself.
"""

from dataclasses import dataclass

import numpy as np

from sqlaudit.stats.intervals import Interval, total_interval, welch_freedom

_FEWEST_SPARE = 5  # degrees of freedom that must be left once seasons are allowed for


def ratio_gap(numerators: np.ndarray, denominators: np.ndarray) -> Interval:
    """The first side's ratio of sums, less the second's."""
    bases = denominators.sum(axis=0)
    ratios = numerators.sum(axis=0) / bases
    pulls = (numerators - ratios * denominators) / bases
    return mean_gap(float(ratios[0] - ratios[1]), pulls, denominators / bases)


def mean_gap(
    gap: float, pulls: np.ndarray, shares: np.ndarray, seasons: np.ndarray | None = None
) -> Interval:
    """`pulls` is how far each unit moves each side's mean, and `shares` its part of the side.

    Units of one season, such as the Mondays of two weeks, are compared with each other.
    """
    counts = np.count_nonzero(shares, axis=0)
    if counts.min() < 2:
        return Interval(gap, np.inf)
    if seasons is not None and (paired := _by_season(pulls, shares, seasons)):
        return Interval(gap, *paired)
    moved = jackknifed(pulls, shares, counts)
    freedom = min(welch_freedom((moved**2).sum(axis=0), counts), shares.any(axis=1).sum() - 1)
    return Interval(gap, float(np.linalg.norm(moved[:, 0] - moved[:, 1])), freedom)


def jackknifed(pulls: np.ndarray, shares: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How far a mean moves without each of so many units. A huge one draws the mean to itself."""
    without = np.divide(pulls, 1 - shares, out=np.zeros_like(pulls), where=shares < 1 - 1e-9)
    return without * np.sqrt(1 - 1 / np.maximum(counts, 1))


def total_gap(
    totals: np.ndarray,
    deviations: np.ndarray,
    present: np.ndarray,
    fixed_counts: bool = False,
    seasons: np.ndarray | None = None,
) -> Interval:
    """`deviations` is each unit's total less its side's mean one, and 0 where it is not `present`.

    With `fixed_counts`, as for the days of a calendar, the number of units is no matter of chance.
    """
    counts, both = present.sum(axis=0), present.all(axis=1)
    if counts.min() < 2:
        return Interval(float(totals[0] - totals[1]), np.inf)
    alone = [present[:, side] & ~both for side in (0, 1)]

    def spread(scale: np.ndarray) -> tuple[float, float, float]:
        pulls = deviations * scale
        means = totals / counts * scale
        singles = np.array([rows.sum() for rows in alone])
        levels = [
            means[i] + pulls[rows, i].sum() / max(rows.sum(), 1) for i, rows in enumerate(alone)
        ]
        if seasons is not None and (paired := _by_season(pulls, present / counts, seasons)):
            variance, freedom = paired[0] ** 2, paired[1]
        else:
            strata = [
                (pulls[:, 0] - pulls[:, 1])[rows] for rows in (*alone, both) if rows.sum() > 1
            ]
            variances = np.array([len(z) * z.var(ddof=1) for z in strata])
            variance = variances.sum()
            freedom = welch_freedom(variances, np.array([*map(len, strata)]))
        from_counts = 0.0 if fixed_counts else count_variance(singles, np.array(levels), variance)
        return variance, float(from_counts), freedom

    return total_interval(totals, counts, spread)


def count_variance(
    counts: np.ndarray, means: np.ndarray, from_values: np.ndarray | float
) -> np.ndarray:
    """What the number of units adds to the variance of a gap in totals.

    Counts are often fixed by design, so unless the units are all that is counted, they are taken
    to vary by no more than the two sides' counts differ.
    """
    poisson = (means**2 * counts).sum(axis=-1)
    seen = np.minimum(np.diff(counts)[..., 0] ** 2 / np.maximum(counts.sum(axis=-1), 1), 1)
    return poisson * np.where(from_values <= 1e-24 * poisson, 1, seen)


@dataclass(frozen=True)
class Clusters:
    """An entry for each unit in each cell of a table of strata by sides."""

    unit: np.ndarray
    cell: tuple[np.ndarray, np.ndarray]
    pull: np.ndarray
    """How far it moves the cell's value."""
    base: np.ndarray
    """What it adds to the cell's denominator."""
    counts: np.ndarray
    """The units in each cell."""

    def variance(self, per_value: np.ndarray, per_base: np.ndarray | None = None) -> float:
        """Of a figure that moves so fast with each cell's value, and with its denominator."""
        moves = per_value[self.cell] * self.pull
        moves += 0 if per_base is None else per_base[self.cell] * self.base
        return float((np.bincount(self.unit, moves) ** 2).sum())

    def gap_variances(self) -> np.ndarray:
        """Of each stratum's gap."""
        (row, side), strata = self.cell, len(self.counts)
        pairs, which = np.unique(self.unit.astype(np.int64) * strata + row, return_inverse=True)
        moves = np.bincount(which, self.pull * (1 - 2 * side))
        return np.bincount(pairs % strata, moves**2, strata)


def _by_season(
    pulls: np.ndarray, shares: np.ndarray, seasons: np.ndarray
) -> tuple[float, float] | None:
    """The error and its degrees of freedom, from what each unit's side and season leave over."""
    units, sides = np.nonzero(shares)
    weights = shares[units, sides]
    design = np.column_stack([sides, seasons[units, None] == np.unique(seasons[units])])
    root = np.sqrt(weights)
    fit, _, rank, _ = np.linalg.lstsq(design * root[:, None], pulls[units, sides] / root)
    if (spare := len(units) - int(rank)) < _FEWEST_SPARE:
        return None
    left = pulls[units, sides] - weights * (design @ fit)
    # Five Saturdays against four is no change in the business, so it counts as chance.
    from_mix = (weights * (1 - 2 * sides)) @ design[:, 1:] @ fit[1:]
    return float(np.sqrt(left @ left * len(units) / spare + from_mix**2)), spare
