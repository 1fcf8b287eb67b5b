"""What the columns' profiles tell before the walk: which restate the outcome, and where to cut."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sqlaudit.audits.groups.outcome import Outcome
from sqlaudit.counting.columns import Columns
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.edges import percentile_edges
from sqlaudit.profiles.profile import Profile
from sqlaudit.search.chance import Chance
from sqlaudit.search.checks import Check
from sqlaudit.search.quantities import amount
from sqlaudit.stats.ties import ranked

# The share of an outcome's variance that a column must account for. Good predictors of a number
# reach far higher shares than those of a class.
_RESTATES_CLASS = 0.85
_RESTATES_NUMBER = 0.98


class Restating:
    """Leaves out the columns that all but repeat the outcome, unless the user named them."""

    def __init__(self, columns: Columns, outcome: Outcome) -> None:
        self._columns, self._outcome = columns, outcome
        # With no truth to be wrong about, a category that decides the outcome is the finding.
        self._has_actual = outcome.kind not in ("selection", "loss")
        self.found: dict[str, dict] = {}

    @property
    def decides(self) -> bool:
        """Whether one category all but settles what the model predicts."""
        return any(about["decides"] for about in self.found.values())

    def screen_ordered(self) -> None:
        """Before they are cut: a few ranges would blur a score's threshold."""
        for column in self._columns.profiles:
            if column.is_ordered and (self._has_actual or len(column.lows) > 2):
                self._screen(column, _fine_cells(column))

    def screen_others(self, counter: Counter) -> None:
        for position, column in enumerate(self._columns.profiles):
            if not column.is_ordered and self._has_actual:
                self._screen(column, counter.singles[counter.items.attribute == position])

    def _screen(self, column: Profile, cells: np.ndarray) -> None:
        if not self._columns.named and (repeats := _restated(cells, self._outcome)):
            role, share = repeats
            # A number that gives the prediction is the model's score. A category may be its bias.
            decides = role == "predicted" and not (column.is_ordered and len(column.lows) > 2)
            self.found[column.name] = {"restates": role, "share": share, "decides": decides}
            self._columns.leave_out(column.name, f"restates the {role} value")


def _restated(cells: np.ndarray, outcome: Outcome) -> tuple[str, float] | None:
    """The target that a column all but repeats, and the share of its variance accounted for."""
    cells = cells[cells[:, 0] > 0]
    sizes = cells[:, 0]
    if not 1 < len(cells) < sizes.sum():
        return None
    needed = _RESTATES_NUMBER if outcome.kind in ("regression", "loss") else _RESTATES_CLASS
    for role, dimensions in outcome.targets.items():
        within = spread = 0.0
        for first, second in dimensions:
            sums, sum_of_squares = amount(first, cells), amount(second, cells).sum()
            within += sum_of_squares - (sums**2 / sizes).sum()
            spread += sum_of_squares - sums.sum() ** 2 / sizes.sum()
        if spread > 1e-9 * sum_of_squares:
            share = 1 - within / spread * (sizes.sum() - 1) / (sizes.sum() - len(cells))
            if share >= needed:
                return role, round(min(share, 1), 6)
    return None


def _fine_cells(column: Profile) -> np.ndarray:
    """An ordered column's tallies, in more ranges than its attribute has, but few of one row."""
    parts = min(200, max(2, column.sizes.sum() // 5))
    if len(column.sizes) <= parts:
        return np.vstack([column.sums, column.null])
    part = (np.cumsum(column.sizes) - column.sizes / 2) * parts // column.sizes.sum()
    merged = np.add.reduceat(column.sums, np.unique(part, return_index=True)[1])
    return np.vstack([merged, column.null])


@dataclass(frozen=True)
class Thresholds:
    """The places where an ordered column could be cut in two, and the tallies below each."""

    column: Profile
    edges: list
    below: np.ndarray

    @classmethod
    def of(cls, column: Profile, bins: int | Sequence | None) -> "Thresholds":
        """Where the user has given edges, the cuts are among those."""
        edges = percentile_edges(column) if column.is_ordered and len(column.lows) > 2 else []
        if edges and isinstance(bins, Sequence):
            edges = sorted(edge for edge in set(bins) if column.lows[0] < edge <= column.highs[-1])
        ends = np.array([bisect_left(column.lows, edge) for edge in edges], dtype=int)
        return cls(column, edges, np.cumsum(column.sums, axis=0)[ends - 1])

    def best(
        self, checks: Sequence[Check], min_size: float, chance: Chance
    ) -> list[tuple[object, int]]:
        """At most one (edge, side) per direction, if it is telling; side 1 is the upper one."""
        chosen = []
        known = self.column.sums.sum(axis=0)
        below, above, total = self.below, known - self.below, known + self.column.null
        for side, sums in enumerate((below, above)):
            large = np.flatnonzero(sums[:, 0] >= min_size)
            if not len(large):
                continue
            ratios = np.array([check.log_ratio(sums[large], total) for check in checks])
            check, place = np.unravel_index(ranked(ratios.ravel())[0], ratios.shape)
            if checks[check].p_value(sums[large[[place]]], total)[0] <= chance.critical(1):
                chosen.append((self.edges[large[place]], side))
        return chosen
