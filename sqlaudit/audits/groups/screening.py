"""What the columns' profiles tell before the walk: which restate the outcome, and where to cut."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sqlaudit.audits.groups.outcome import Outcome
from sqlaudit.audits.search.chance import Chance
from sqlaudit.audits.search.checks import Check, amount
from sqlaudit.audits.search.leads import ranked
from sqlaudit.counting.edges import percentile_edges
from sqlaudit.counting.profiles import Profile

# The share of an outcome's variance that a column must account for. Good predictors of a number
# reach far higher shares than those of a class.
_RESTATES_CLASS = 0.85
_RESTATES_NUMBER = 0.98


def restated(column: Profile, outcome: Outcome) -> tuple[str, float] | None:
    """The target that a column all but repeats, and the share of its variance accounted for."""
    cells = np.vstack([_coarser(column), column.null])
    cells = cells[cells[:, 0] > 0]
    sizes = cells[:, 0]
    if not 1 < len(cells) < sizes.sum():
        return None
    needed = _RESTATES_NUMBER if outcome.kind in ("regression", "loss") else _RESTATES_CLASS
    for role, dimensions in outcome.targets.items():
        within = spread = 0.0
        for form, squares in dimensions:
            sums, sum_of_squares = amount(form, cells), amount(squares, cells).sum()
            within += sum_of_squares - (sums**2 / sizes).sum()
            spread += sum_of_squares - sums.sum() ** 2 / sizes.sum()
        if spread > 1e-9 * sum_of_squares:
            share = 1 - within / spread * (sizes.sum() - 1) / (sizes.sum() - len(cells))
            if share >= needed:
                return role, round(min(share, 1), 6)
    return None


def _coarser(column: Profile) -> np.ndarray:
    """Neighbouring buckets merged, so that few hold a single row."""
    parts = min(200, max(2, column.sizes.sum() // 5))
    if not column.is_ordered or len(column.sizes) <= parts:
        return column.sums
    part = (np.cumsum(column.sizes) - column.sizes / 2) * parts // column.sizes.sum()
    return np.add.reduceat(column.sums, np.unique(part, return_index=True)[1])


@dataclass(frozen=True)
class Thresholds:
    """The places where an ordered column could be cut in two, and the tallies below each."""

    column: Profile
    edges: list
    below: np.ndarray

    @classmethod
    def of(cls, column: Profile) -> "Thresholds":
        edges = percentile_edges(column) if column.is_ordered and len(column.lows) > 2 else []
        ends = np.searchsorted(np.array(column.lows, dtype=object), edges) if edges else []
        return cls(column, edges, np.cumsum(column.sums, axis=0)[np.array(ends, dtype=int) - 1])

    def best(
        self, checks: Sequence[Check], total: np.ndarray, min_size: float, chance: Chance
    ) -> list[tuple[object, int]]:
        """At most one (edge, side) per direction, if it is telling; side 1 is the upper one."""
        chosen = []
        below = self.below[:, : len(total)]
        above = self.column.sums[:, : len(total)].sum(axis=0) - below
        for side, sums in enumerate((below, above)):
            large = np.flatnonzero(sums[:, 0] >= min_size)
            if not len(large):
                continue
            ratios = np.array([check.log_ratio(sums[large], total) for check in checks])
            check, place = np.unravel_index(ranked(ratios.ravel())[0], ratios.shape)
            if checks[check].p_value(sums[large[[place]]], total)[0] <= chance.critical(1):
                chosen.append((self.edges[large[place]], side))
        return chosen
