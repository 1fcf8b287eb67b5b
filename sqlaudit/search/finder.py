"""Walks the patterns once for all checks, and keeps those that qualify."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sqlaudit.counting.items import NO_ITEM, Items, stack
from sqlaudit.counting.walk import Level, walk
from sqlaudit.search.chance import Chance
from sqlaudit.search.checks import Check
from sqlaudit.search.quantities import Quantity, amount


class Counts(Protocol):
    """The part of a Counter that a search uses."""

    items: Items

    def count(self, patterns: np.ndarray) -> np.ndarray: ...

    def overlaps(self, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


@dataclass(frozen=True)
class Found:
    """Patterns that qualify under one check."""

    check: Check
    patterns: np.ndarray
    sums: np.ndarray
    general: np.ndarray
    """Whether no part of the pattern qualifies under the check's measure."""

    def take(self, rows: np.ndarray | list[int]) -> "Found":
        return Found(self.check, self.patterns[rows], self.sums[rows], self.general[rows])


@dataclass(frozen=True)
class Search:
    counter: Counts
    total: np.ndarray
    size: Quantity
    min_size: float
    chance: Chance
    one_sided: np.ndarray
    """For each item, whether it is a threshold, which only a lead may use."""

    def uses_threshold(self, patterns: np.ndarray) -> np.ndarray:
        return np.append(self.one_sided, False)[patterns].any(axis=1)

    def adjusted_p(
        self, check: Check, patterns: np.ndarray, sums: np.ndarray, total: np.ndarray
    ) -> np.ndarray:
        tests = self.chance.tests((patterns != NO_ITEM).sum(axis=1), self.uses_threshold(patterns))
        return np.minimum(check.p_value(sums, total) * tests, 1)

    def qualifies(
        self, check: Check, patterns: np.ndarray, sums: np.ndarray, total: np.ndarray
    ) -> np.ndarray:
        passes = (amount(self.size, sums) >= self.min_size) & check.is_worse(sums, total)
        if self.chance.alpha is not None:
            rows = np.flatnonzero(passes)
            passes[rows] = (
                self.adjusted_p(check, patterns[rows], sums[rows], total) <= self.chance.alpha
            )
        return passes

    def run(self, checks: Sequence[Check], items: np.ndarray, depth: int) -> list[Found]:
        """With alpha, it goes on below a qualifying pattern: its culprit may lie there."""
        goes_on = self.chance.alpha is not None
        found: list[list[tuple]] = [[] for _ in checks]
        measures = list(dict.fromkeys(check.measure for check in checks))
        sizes_above = self.total[:1]
        clean_above = np.ones((len(measures), 1), dtype=bool)

        def visit(level: Level) -> np.ndarray:
            nonlocal sizes_above, clean_above
            sums = self.counter.count(level.patterns)
            usable = amount(self.size, sums) >= self.min_size
            if level.depth > 1:  # a pattern with all the rows of a parent adds nothing to it
                usable &= (sums[:, :1] != sizes_above[level.parents]).all(axis=1)
            rows = np.flatnonzero(usable)
            patterns, sums_of_rows = level.patterns[rows], sums[rows]
            general = np.asarray(clean_above[:, level.parents[rows]].all(axis=2))
            clean, expand = general.copy(), np.zeros(len(sums), dtype=bool)
            for check, kept in zip(checks, found, strict=True):
                measure = measures.index(check.measure)
                hits = self.qualifies(check, patterns, sums_of_rows, self.total)
                clean[measure] &= ~hits
                hits &= general[measure] | goes_on
                kept.append((patterns[hits], sums_of_rows[hits], general[measure, hits]))
            critical = self.chance.critical(min(level.depth + 1, depth))
            for check in checks:
                hopeful = check.may_qualify(sums_of_rows, self.total, self.min_size, critical)
                expand[rows] |= hopeful & (clean[measures.index(check.measure)] | goes_on)
            sizes_above = sums[:, 0]
            clean_above = np.zeros((len(measures), len(sums)), dtype=bool)
            clean_above[:, rows] = clean
            return expand

        names = [attribute.name for attribute in self.counter.items.attributes]
        families = np.array([names.index(name) for name in names])[self.counter.items.attribute]
        walk(items, families, depth, visit)
        nothing = (stack([]), np.zeros((0, len(self.total))), np.zeros(0, dtype=bool))
        levels = (zip(nothing, *kept, strict=True) for kept in found)
        return [
            Found(check, stack(patterns), np.vstack(sums), np.concatenate(general))
            for check, (patterns, sums, general) in zip(checks, levels, strict=True)
        ]
