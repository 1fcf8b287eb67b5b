"""A column that is a product or ratio of others, or a fixed multiple of one."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.rules import terms
from sqlaudit.rules.formulas import Formula
from sqlaudit.rules.values import Columns
from sqlaudit.sources.source import Source

MOST_FACTORS = 4


class Product(Formula):
    kind = "product"
    neutral, heaviest, loosest = 1.0, 2, 0.01

    @staticmethod
    def linear(numbers: np.ndarray) -> np.ndarray:
        return np.log(abs(np.where(numbers == 0, np.nan, numbers)))

    @classmethod
    def drafts(cls, sample: Columns, weights: dict[str, int]) -> Iterator[Self]:
        is_copy = sorted(weights.values()) == [-1, 1] and _same(sample, *weights)
        if is_copy or len(weights) > MOST_FACTORS + 1:
            return
        for result in (name for name in reversed(weights) if abs(weights[name]) == 1):
            powers = {n: -w * weights[result] for n, w in weights.items() if n != result}
            found, bare = sample[result].numbers, _product(sample, powers)
            usable = np.isfinite(found) & np.isfinite(bare) & (found != 0) & (bare != 0)
            if not usable.any():
                continue
            factor, slack = _factor(found[usable], bare[usable]), _slack(sample[result].step)
            # With a constant to choose, coarse rounding lets what is merely close pass for exact.
            if np.log10(abs(factor)) % 1 == 0 or np.quantile(abs(found[usable]), 0.9) > 50 * slack:
                yield cls(result, powers, factor, slack)

    def solve(self, batch: Columns, column: str) -> np.ndarray:
        powers = self.weights | {self.result: -1}
        own = powers.pop(column)
        with np.errstate(all="ignore"):
            solved = (self.constant * _product(batch, powers)) ** (-1 / own)
        return np.where(np.isfinite(solved), solved, np.nan)

    def expression(self, source: Source) -> Expr:
        factors = [n for n, power in self.weights.items() for _ in range(power)]
        # A double comes first, so that whole numbers neither overflow nor divide as such.
        first = terms.number(source, factors.pop(0)) if factors else terms.figure(self.constant)
        whole: Expr = sql.cast(first, "double")
        for name in factors:
            whole = exp.Mul(this=whole, expression=terms.number(source, name))
        if self.constant != 1 and max(self.weights.values()) > 0:
            whole = exp.Mul(this=whole, expression=terms.figure(self.constant))
        for name in (n for n, power in self.weights.items() for _ in range(-power)):
            whole = sql.fill("$x / NULLIF($y, 0)", x=whole, y=terms.number(source, name))
        return whole


def _factor(found: np.ndarray, bare: np.ndarray) -> float:
    """The constant between them, with no more digits than improve the fit."""
    large = abs(found) >= np.median(abs(found))  # which rounding moves the least
    found, bare = found[large], bare[large]
    factors = [float(f"{np.median(found / bare):.{digits}g}") for digits in range(1, 9)]
    misses = np.quantile(abs(1 - np.outer(factors, bare / found)), 0.9, axis=1)
    return factors[np.argmax(misses <= 1.1 * misses.min() + 1e-12)]


def _slack(step: float) -> float:
    """A last digit may be cut off, and not rounded."""
    return 0.5 if step == 1 else round(1.1 * step, 9)


def _product(batch: Columns, powers: dict[str, int]) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.prod([batch[name].numbers ** power for name, power in powers.items()], axis=0)


def _same(sample: Columns, first: str, second: str) -> bool:
    """Whether they are mostly equal, which is for a sum to say."""
    a, b = sample[first].numbers, sample[second].numbers
    return 2 * np.sum((a == b) & (a != 0)) > np.sum(np.isfinite(a) & np.isfinite(b) & (a != 0))
