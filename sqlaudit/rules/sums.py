"""A total that is the sum or difference of other columns, to the cent."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from sqlglot import exp

from sqlaudit.engines.sql import Expr
from sqlaudit.rules import terms
from sqlaudit.rules.formulas import Formula
from sqlaudit.rules.rule import MOST_BROKEN
from sqlaudit.rules.values import Columns
from sqlaudit.sources.source import Source


class Sum(Formula):
    kind = "sum"
    neutral, heaviest, loosest = 0.0, 1, 1e-4

    @staticmethod
    def linear(numbers: np.ndarray) -> np.ndarray:
        return numbers

    @classmethod
    def drafts(cls, sample: Columns, weights: dict[str, int]) -> Iterator[Self]:
        while more := _missing_term(sample, weights):
            weights = weights | more
        # The total is the column that stands alone on its side, and else the last.
        sides = list(weights.values())
        result = min(reversed(weights), key=lambda name: sides.count(weights[name]))
        others = {n: -w * weights[result] for n, w in weights.items() if n != result}
        constant, off = _residuals(sample, weights)
        steps = [sample[name].step for name in weights]
        slack = float(f"{0.55 * sum(steps):.2g}")
        if min(steps) == 1 and np.mean((abs(off) > 0) & (abs(off) <= slack)) < MOST_BROKEN / 3:
            slack = 0.0  # counts, which nobody rounded
        constant = (
            float(f"{constant * weights[result]:.6g}") if abs(constant) > max(slack, 1e-6) else 0.0
        )
        yield cls(result, dict(sorted(others.items(), key=lambda term: -term[1])), constant, slack)

    def solve(self, batch: Columns, column: str) -> np.ndarray:
        weights = self.weights | {self.result: -1}
        own = weights.pop(column)
        return (_sum(batch, weights) + self.constant) / -own

    def expression(self, source: Source) -> Expr:
        parts = [(terms.wide(source, name), weight) for name, weight in self.weights.items()]
        if self.constant:
            parts.append((terms.figure(abs(self.constant)), 1 if self.constant > 0 else -1))
        (whole, sign), *rest = sorted(parts, key=lambda part: -part[1])
        whole = whole if sign > 0 else exp.Neg(this=whole)
        for part, sign in rest:
            whole = (exp.Add if sign > 0 else exp.Sub)(this=whole, expression=part)
        return whole


def _sum(batch: Columns, weights: dict[str, int]) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.sum([weight * batch[name].numbers for name, weight in weights.items()], axis=0)


def _residuals(sample: Columns, weights: dict[str, int]) -> tuple[float, np.ndarray]:
    """What the weighted columns mostly add up to, and how far each row is from that."""
    sums = _sum(sample, weights)
    known = np.sort(sums[np.isfinite(sums)])
    middle = float(known[len(known) // 2]) if len(known) else 0.0
    return middle, sums - middle


def _missing_term(sample: Columns, weights: dict[str, int]) -> dict[str, int]:
    """A column that is mostly zero, such as a late fee, and makes up the rows that are off."""
    off = _residuals(sample, weights)[1]
    slack = sum(sample[name].step % 1 for name in weights) / 2 + 1e-6
    best, found = 0.0, {}
    for name in sample.measured if np.any(abs(off) > slack) else ():
        x = sample[name].numbers
        if name not in weights and 2 * np.sum(x == 0) > len(x):
            rows = np.flatnonzero((abs(x) > slack) & np.isfinite(off))
            for sign in (1, -1):
                gain = np.sum(abs(off[rows] + sign * x[rows]) <= slack) - len(rows) / 2
                if gain > best:
                    best, found = gain, {name: sign}
    return found
