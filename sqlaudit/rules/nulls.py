"""Columns that are NULL together, as the time and the carrier of a shipment are."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.rules.rule import Rule, Suspect
from sqlaudit.rules.scatter import look_like_errors
from sqlaudit.rules.values import Columns
from sqlaudit.sources.source import Source

EVIDENCE = 20  # rows in which both are NULL, and rows in which neither is
PER_BREAK = 10


@dataclass(frozen=True)
class NullTogether(Rule):
    kind = "null together"
    saved_as = ("columns",)
    firm = True

    names: list[str]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.names)

    @classmethod
    def learn(cls, sample: Columns) -> Iterator[Self]:
        names = [
            n for n, x in sample.items() if EVIDENCE <= x.nulls.sum() <= sample.rows - EVIDENCE
        ]
        nulls = np.array([sample[name].nulls for name in names], np.float32).reshape(
            -1, sample.rows or 1
        )
        both = nulls @ nulls.T
        apart = both.diagonal()[:, None] + both.diagonal() - 2 * both
        agreeing = np.minimum(both, sample.rows - both - apart)
        together = agreeing >= PER_BREAK * apart
        free, loose = np.ones(len(names), bool), np.zeros(len(names), bool)
        for first in np.argsort(np.where(together, apart, sample.rows).sum(1), kind="stable"):
            members = together[first] & free & free[first]
            blank = nulls[members].sum(0)
            odd = np.minimum(blank, members.sum() - blank)
            # An error touches one cell of a row. Among columns that part on purpose, only those
            # that never do are a rule.
            is_loose = loose[members].any() or np.sum(odd > 1) > np.sum(odd == 1) / 10
            if is_loose or not look_like_errors(sample, odd > 0, list(compress(names, members))):
                loose |= members
                members &= apart[first] == 0
            free[members] = False
            if members.sum() > 1:
                yield cls(list(compress(names, members)))

    def broken(self, batch: Columns) -> np.ndarray:
        nulls = np.array([batch[name].nulls for name in self.names])
        return nulls.sum(0) % len(nulls) > 0

    def accuse(self, batch: Columns, rows: np.ndarray) -> Iterator[list[Suspect]]:
        nulls = np.array([batch[name].nulls for name in self.names])
        blank = nulls.sum(0)
        for row in rows.tolist():
            lost = bool(2 * blank[row] <= len(nulls))  # between two, a value was more likely lost
            odd = [
                name for name, null in zip(self.names, nulls[:, row], strict=True) if null == lost
            ]
            rest = tuple(name for name in self.names if name not in odd)
            for name in odd:
                yield [Suspect(row, name, self.kind, None, rest[:3], {"lost": lost})]

    def holds(self, source: Source) -> Expr:
        nulls = [sql.fill("$x IS NULL", x=sql.column(name)) for name in self.names]
        known = [sql.fill("$x IS NOT NULL", x=sql.column(name)) for name in self.names]
        return exp.or_(sql.all_of(nulls), sql.all_of(known))
