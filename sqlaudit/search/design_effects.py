"""How much less a group's rows tell, where the rows of one customer or day are alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from sqlaudit.counting.items import Items
from sqlaudit.counting.matching import MOST_PATTERNS
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.tallies import Tally
from sqlaudit.search.breakdown import Parts
from sqlaudit.search.criteria import Check
from sqlaudit.sources.source import Source

_NEGLIGIBLE = 1.15
_FEWEST_FOR_OWN = 5


@dataclass(frozen=True)
class Effects:
    """For each group, the factor by which its variance widens, and the degrees of freedom."""

    factor: np.ndarray
    freedom: np.ndarray

    @classmethod
    def none(cls, groups: int) -> "Effects":
        return cls(np.ones(groups), np.full(groups, np.inf))

    def take(self, rows: np.ndarray | list[int]) -> "Effects":
        return Effects(self.factor[rows], self.freedom[rows])

    def p_value(self, check: Check, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
        by_rows = check.p_value(sums, total)
        if not (self.factor > 1).any():
            return by_rows
        from scipy import special  # slow to import, and most tables have no units

        z = np.fmin(-special.ndtri(by_rows), np.sqrt(2 * check.log_ratio(sums, total)))
        by_units = special.stdtr(self.freedom, -z / np.sqrt(self.factor))
        return np.where(self.factor > 1, by_units, by_rows)


class DesignEffects:
    def __init__(
        self,
        source: Source,
        items: Items,
        tallies: Sequence[Tally],
        keys: Mapping[str, Expr],
        columns: Sequence[str],
    ) -> None:
        """`keys` has each candidate unit by its column, and `columns` each attribute's column."""
        self._source, self._items, self._tallies, self._keys = source, items, tallies, keys
        self._columns = np.array([*(columns[a] for a in items.attribute.tolist()), None])
        self._whole = cache(lambda name: self._parts(name, np.zeros((0, 1), int)).sums_by_key())
        self.used: dict[str, int] = {}
        """The units that made a difference, and how many there are of each."""

    def _parts(self, name: str, patterns: np.ndarray) -> Parts:
        return Parts.of(self._source, self._items, patterns, self._tallies, self._keys[name])

    def of(self, check: Check, patterns: np.ndarray) -> Effects:
        """By the unit that widens most. Past the first patterns, as for the whole table."""
        effects = Effects.none(len(patterns))
        for name in self._keys if len(patterns) else ():
            whole = self._whole(name)
            total = whole.sum(axis=0)
            most, units, _ = _clustering(check, whole, total)
            if not most > _NEGLIGIBLE:
                continue
            self.used[name] = len(whole) - 1
            found = np.tile([most, units], (len(patterns), 1))
            parts = self._parts(name, patterns[:MOST_PATTERNS])
            for i, inside in enumerate(parts.matches):
                is_named = (self._columns[patterns[i]] == name).any()
                own = parts.sums_by_key(np.flatnonzero(inside))
                found[i] = _effect(check, own, whole - own, total, is_named)
            wider = found[:, 0] > effects.factor
            effects.factor[wider], effects.freedom[wider] = found[wider].T
        return effects


def _effect(
    check: Check, inside: np.ndarray, outside: np.ndarray, total: np.ndarray, is_named: bool
) -> tuple[float, float]:
    """Going by how the other rows' units differ, or the group's own if they differ more.

    A group that names its unit is no sample of units: it only has to stand out among them.
    """
    own, units, rows = _clustering(check, inside, total)
    others, _, their_rows = _clustering(check, outside, total)
    alike = min((others - 1) / (their_rows - 1), 1) if their_rows > 1 and others > 1 else 0
    factor = 1 + alike * (rows - 1)
    if not is_named and units >= _FEWEST_FOR_OWN:
        factor = max(factor, own)
    if is_named or not factor > 1:
        return factor, np.inf
    return factor, max(units - 1, 1) * (factor / (factor - 1)) ** 2  # Satterthwaite's


def _clustering(check: Check, by_unit: np.ndarray, total: np.ndarray) -> tuple[float, float, float]:
    """Of some rows: their design effect, and the effective number and size of their units."""
    sums, known = by_unit.sum(axis=0), by_unit[:-1]
    steps, sizes = 1e-3 * np.fmax(np.abs(sums), 1), known[:, 0]
    with np.errstate(all="ignore"):
        slopes = np.nan_to_num((check.gap(sums + np.diag(steps)) - check.gap(sums)) / steps)
        slopes[0] -= slopes @ sums / sums[0]
        variance = ((known @ slopes) ** 2).sum()
        units, rows = sizes.sum() ** 2 / (sizes @ sizes), sizes @ sizes / sums[0]
        factor = variance / check.variance(sums, total) * units / max(units - 1, 1)
    return float(np.fmin(factor, rows)), float(units), float(rows)
