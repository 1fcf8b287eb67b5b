"""Judges of which value a cell holds: a category, a spike such as 0, or NULL."""

from dataclasses import dataclass

import numpy as np

from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.encoding import OTHER
from sqlaudit.audits.flags.judges import Expectation
from sqlaudit.audits.flags.judges.factors import Factor, fit_factors, multiply

_MOST_CLASSES = 40
_LEAST_ROWS = 5  # in a class of its own; rarer values share one
# Clean rows reach a given ratio several times less often than the ratio itself allows.
_BENEFIT = 1.5
_LEAST_SCORE = 1.0  # weaker evidence is not worth a flag, even if no row has stronger


@dataclass
class CategoryJudge:
    """A log-linear classifier. It scores the log of how many times less likely the rest of the row
    makes a value than it is in general, so that being rare is no fault in itself."""

    column: str
    context: list[str]
    classes: np.ndarray  # of each code
    prior: np.ndarray
    factors: list[Factor]

    @classmethod
    def fit(cls, rows: Rows, name: str, context: list[str]) -> "CategoryJudge | None":
        codes = rows.codes(name)
        counts = np.bincount(codes, minlength=len(rows.columns[name].counts))
        common = np.argsort(-counts, kind="stable")[:_MOST_CLASSES]
        common = common[counts[common] >= _LEAST_ROWS]
        if not len(common) or counts.max() > len(rows) - _LEAST_ROWS:
            return None
        classes = np.full(len(counts), len(common))
        classes[common] = np.arange(len(common))
        observed = np.eye(len(common) + 1)[classes[codes]]
        factors = fit_factors(rows, context, observed, shares=True, least_gain=0.001)
        prior = np.maximum(observed.mean(0), 0.01 / len(rows))
        used = list(dict.fromkeys(other for factor in factors for other in factor.columns))
        return cls(name, used, classes, prior, factors) if factors else None

    def scores(self, rows: Rows) -> np.ndarray:
        lifts = multiply(np.ones_like(self.prior), self.factors, rows)
        own = lifts[np.arange(len(rows)), self.classes[rows.codes(self.column)]]
        scores = np.log(lifts @ self.prior / own)
        return (scores + _BENEFIT) * (scores > _LEAST_SCORE)

    def expect(self, rows: Rows, threshold: float) -> Expectation:
        codes = np.append(np.argsort(self.classes, kind="stable")[: len(self.prior) - 1], OTHER)
        likeliest = multiply(self.prior, self.factors, rows).argmax(1)
        return Expectation(rows.columns[self.column].code_values[codes[likeliest]])


@dataclass
class NoveltyJudge:
    """Scores a new value in a column that shows new values now and then, by how seldom."""

    column: str
    context: list[str]

    def scores(self, rows: Rows) -> np.ndarray:
        column = rows.columns[self.column]
        scores = np.full(len(rows), -np.log(max(column.novelty, 1 / column.counts.sum())))
        if column.kind != "text":
            numbers = rows.numbers(self.column)
            scores /= 2  # the next count up is no finding; one far beyond it is
            scores += np.abs(numbers - numbers.clip(*column.seen)) / column.spread
        return scores * (rows.codes(self.column) == OTHER)

    def expect(self, rows: Rows, threshold: float) -> Expectation:
        return Expectation(np.full(len(rows), np.inf))
