"""One number or date that never exceeds another, as a start does not its end."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import networkx as nx
import numpy as np

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.rules import likelihood, terms
from sqlaudit.rules.rule import MOST_BROKEN, Rule, Suspect
from sqlaudit.rules.scatter import look_like_errors
from sqlaudit.rules.values import Columns
from sqlaudit.sources.source import Source

SCREENED_ROWS = 400
EVIDENCE = 20  # rows that chance would have put on the wrong side
EDGE_ROWS = 40
INTERLEAVED = 0.2  # the share of unrelated pairs that are out of order
_ENDS = {"min": "max", "low": "high", "lower": "upper", "start": "end", "first": "last"}


@dataclass(frozen=True)
class Order(Rule):
    kind = "order"
    saved_as = ("low", "high", "dates", "model")

    low: str
    high: str
    dates: bool
    model: likelihood.Model

    @property
    def columns(self) -> tuple[str, ...]:
        return self.low, self.high

    @classmethod
    def learn(cls, sample: Columns) -> Iterator[Self]:
        names, few = sample.measured, sample.some_numbers[:, :SCREENED_ROWS]
        found = nx.DiGraph()
        for low, a in zip(names, few, strict=True):
            wrong, right = (a > few).sum(1), (a < few).sum(1)
            by_chance = (np.roll(a, 1) > few).sum(1)
            for i in np.flatnonzero((wrong < 0.1 * right) & (wrong < 0.5 * by_chance)):
                if sample[low].measures == sample[names[i]].measures and _is_ordered(
                    sample, low, names[i]
                ):
                    found.add_edge(low, names[i])
        if nx.is_directed_acyclic_graph(found):  # an order that two others imply adds nothing
            found = nx.transitive_reduction(found)
        for low, high in sorted(found.edges):
            yield cls(
                low, high, sample[low].measures == "date", likelihood.fit(sample, [low, high])
            )

    def broken(self, batch: Columns) -> np.ndarray:
        return batch[self.low].numbers > batch[self.high].numbers

    def accuse(self, batch: Columns, rows: np.ndarray) -> Iterator[list[Suspect]]:
        values = likelihood.read(self.model, batch, rows)
        # Which leaves the likelier row when it is set aside? Between dates, in doubt the later.
        low, high = (likelihood.log_chance(self.model, values, unseen) for unseen in (0, 1))
        odds = low - high + np.log(self.model["steps"][0] / self.model["steps"][1])
        for row, low_is_wrong in zip(rows.tolist(), odds > self.dates, strict=True):
            cells = [
                Suspect(row, name, self.kind, None, (other,), self._facts(batch, row, other))
                for name, other in (self.columns, self.columns[::-1])
            ]
            yield cells if low_is_wrong else cells[::-1]

    def _facts(self, batch: Columns, row: int, other: str) -> dict:
        return {"limit": batch[other].text(row), "upper": other == self.high, "dates": self.dates}

    def holds(self, source: Source) -> Expr:
        numbers = (terms.number(source, name) for name in self.columns)
        low, high = terms.dates(source, *self.columns) if self.dates else numbers
        return sql.fill("$low <= $high", low=low, high=high)


def _is_ordered(sample: Columns, low: str, high: str) -> bool:
    a, b = sample[low].numbers, sample[high].numbers
    broken, known = a > b, np.isfinite(a) & np.isfinite(b)
    a, b = a[known], b[known]
    wrong, right = np.sum(a > b), np.sum(a < b)
    by_chance = np.searchsorted(np.sort(b), np.sort(a)).sum() / max(len(a), 1)
    if wrong > MOST_BROKEN * right or by_chance < max(EVIDENCE, 5 * wrong):
        return False
    if sample[low].measures == "date" or _are_ends(low, high):
        return True
    if min(sample[low].variety, sample[high].variety) <= 2:  # a yes or no is no limit
        return False
    is_limit = 2 * wrong <= MOST_BROKEN * right and _is_limit(a, b, by_chance / len(a))
    return is_limit and look_like_errors(sample, broken, (low, high))


def _is_limit(a: np.ndarray, b: np.ndarray, interleaved: float) -> bool:
    """Whether b - a stops at zero, and does not merely thin out around there."""
    # Rows that could hardly be out of order, as where the lower is zero, say nothing.
    gaps = np.sort((b - a)[(a > a.min()) & (b < b.max()) & (a < b)])
    depths = (a - b)[a > b]
    if len(gaps) <= 2 * EDGE_ROWS:
        return False
    # A tail reaches just past zero. An error lands about as far from it as the other rows do.
    if np.sum(depths <= gaps[len(gaps) // 10]) > len(depths) / 2:
        return False
    width = gaps[EDGE_ROWS] * (1 + 1e-9)
    edge, behind = np.diff(gaps.searchsorted([0, width, 2 * width]))
    return bool(interleaved >= (INTERLEAVED if behind > 2 * edge else INTERLEAVED / 5))


def _are_ends(low: str, high: str) -> bool:
    words = (re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name) for name in (low, high))
    ours, theirs = ([word.lower() for word in some] for some in words)
    return ours != theirs and [_ENDS.get(word, word) for word in ours] == theirs
