"""Walks the patterns once for all checks, and keeps those that qualify."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sqlaudit.counting.counter import Counter
from sqlaudit.counting.items import NO_ITEM, stack
from sqlaudit.counting.sides import Sides
from sqlaudit.counting.walk import Level, walk
from sqlaudit.search.criteria import Check
from sqlaudit.search.design_effects import Effects
from sqlaudit.search.multiplicity import Chance
from sqlaudit.search.quantities import Quantity, amount


@dataclass(frozen=True)
class Found:
    """Patterns that qualify under one check."""

    check: Check
    patterns: np.ndarray
    sums: np.ndarray
    general: np.ndarray
    """Whether no part of the pattern qualifies under the check's measure."""
    guided_past: int | None = None
    """The last depth that was searched in full, if deeper ones were not."""

    def take(self, rows: np.ndarray | list[int]) -> "Found":
        return Found(self.check, self.patterns[rows], self.sums[rows], self.general[rows])


def _family(check: Check) -> tuple[str, str]:
    return check.measure, check.reason


@dataclass(frozen=True)
class Search:
    counter: Counter | Sides
    total: np.ndarray
    size: Quantity
    min_size: float
    chance: Chance
    extra: Sequence[int] | np.ndarray = ()
    """The items that only a lead may use, such as thresholds."""
    small: Sequence[int] | np.ndarray = ()
    """The items that make a group by themselves however small they are, such as one id."""
    effects: Callable[[Check, np.ndarray], Effects] = lambda _, some: Effects.none(len(some))

    def uses_extra(self, patterns: np.ndarray) -> np.ndarray:
        return np.asarray(np.isin(patterns, self.extra).any(axis=1))

    def _is_large(self, patterns: np.ndarray, sums: np.ndarray) -> np.ndarray:
        is_small = np.isin(patterns[:, 0], self.small) & (patterns[:, 1:] == NO_ITEM).all(axis=1)
        return (amount(self.size, sums) >= self.min_size) | is_small

    def tests(self, patterns: np.ndarray) -> np.ndarray:
        """By how much each pattern's p-value is multiplied, for having been picked."""
        return self.chance.tests((patterns != NO_ITEM).sum(axis=1), self.uses_extra(patterns))

    def qualifies(
        self,
        check: Check,
        patterns: np.ndarray,
        sums: np.ndarray,
        total: np.ndarray,
        effects: Effects | None = None,
    ) -> np.ndarray:
        passes = self._is_large(patterns, sums) & check.is_worse(sums, total)
        if self.chance.alpha is not None:
            rows = np.flatnonzero(passes)
            of_rows = effects.take(rows) if effects else Effects.none(0)
            p_values = of_rows.p_value(check, sums[rows], total)
            passes[rows] = np.minimum(p_values * self.tests(patterns[rows]), 1) <= self.chance.alpha
        return passes

    def run(self, checks: Sequence[Check], items: np.ndarray, depth: int) -> list[Found]:
        """With alpha, it goes on below a qualifying pattern: its culprit may lie there."""
        goes_on = self.chance.alpha is not None
        found: list[list[tuple]] = [[] for _ in checks]
        measures = list(dict.fromkeys(_family(check) for check in checks))
        counted = [self.total[None]]  # the tallies of the last two levels
        clean_above = np.ones((len(measures), 1), dtype=bool)

        def visit(level: Level) -> np.ndarray:
            nonlocal clean_above
            needs = self.total, self.min_size, self.chance.critical(level.depth)
            sums = self.counter.count(level.patterns, min(c.fewest_first(*needs) for c in checks))
            usable = self._is_large(level.patterns, sums)
            if level.depth > 1:  # a pattern with all the rows of a parent adds nothing to it
                usable &= (sums[:, :1] != counted[-1][:, 0][level.parents]).all(axis=1)
            rows = np.flatnonzero(usable)
            patterns, sums_of_rows = level.patterns[rows], sums[rows]
            general = np.asarray(clean_above[:, level.parents[rows]].all(axis=2))
            clean, expand = general.copy(), np.zeros(len(sums), dtype=bool)
            for check, kept in zip(checks, found, strict=True):
                measure = measures.index(_family(check))
                hits = self.qualifies(check, patterns, sums_of_rows, self.total)
                clean[measure] &= ~hits
                hits &= general[measure] | goes_on
                kept.append((patterns[hits], sums_of_rows[hits], general[measure, hits]))
            critical = self.chance.critical(min(level.depth + 1, depth))
            for check in checks:
                hopeful = check.may_qualify(sums_of_rows, self.total, self.min_size, critical)
                expand[rows] |= hopeful & (clean[measures.index(_family(check))] | goes_on)
            expand &= amount(self.size, sums) >= self.min_size
            counted[:] = counted[-1], sums
            clean_above = np.zeros((len(measures), len(sums)), dtype=bool)
            clean_above[:, rows] = clean
            return expand

        def promise(level: Level) -> np.ndarray:
            """How much more a pattern stands out than its parents do."""
            gains = []
            for check in checks:
                above, own = (check.log_ratio(sums, self.total) for sums in counted)
                gains.append(own - above[level.parents].max(axis=1))
            return np.fmax.reduce(gains)

        names = [attribute.name for attribute in self.counter.items.attributes]
        families = np.array([names.index(name) for name in names])[self.counter.items.attribute]
        guide, budget = promise if goes_on else None, self.counter.budget
        guided_past = walk(items, families, depth, visit, promise=guide, budget=budget)
        nothing = (stack([]), np.zeros((0, len(self.total))), np.zeros(0, dtype=bool))
        levels = (zip(nothing, *kept, strict=True) for kept in found)
        return [
            Found(check, stack(patterns), np.vstack(sums), np.concatenate(general), guided_past)
            for check, (patterns, sums, general) in zip(checks, levels, strict=True)
        ]
