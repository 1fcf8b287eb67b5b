"""The judge of a continuous column: how far a number is from the one expected."""

from dataclasses import dataclass

import numpy as np

from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.encoding import FIRST_LEVEL, OTHER
from sqlaudit.audits.flags.judges import Expectation, regression
from sqlaudit.audits.flags.judges.factors import Factor, fit_factors, multiply
from sqlaudit.audits.flags.judges.residuals import Tail, fit_tails
from sqlaudit.audits.flags.judges.summands import Term, by_strength, predict

_LEAST_ROWS = 10
_ENOUGH_ROWS = 6_000
_ENOUGH_CELLS = 90_000  # a wide table has many judges to fit, so each gets fewer rows


@dataclass
class NumberJudge:
    """A regression for the centre, factors for the scatter, and the tails of what is left."""

    column: str
    context: list[str]
    warped: bool
    intercept: float
    terms: list[Term]
    scatter: list[Factor]
    tails: list[Tail]

    @classmethod
    def fit(cls, rows: Rows, name: str, context: list[str]) -> "NumberJudge | None":
        column = rows.columns[name]
        usable = np.flatnonzero((rows.codes(name) == OTHER) & np.isfinite(rows.values[name]))
        if len(usable) < _LEAST_ROWS:
            return None
        levels = max((len(rows.columns[other].levels) for other in context), default=0)
        enough = np.clip(_ENOUGH_CELLS // len(rows.columns), _ENOUGH_ROWS // 4, _ENOUGH_ROWS)
        rows = rows.take(usable[: enough + 30 * levels * (levels > regression.MOST_LEVELS)])
        # Residuals within the column's rounding are no evidence.
        floor = max(0.15 * column.precision / column.spread, 1e-6)
        target, warped = rows.line(name)[0], False
        fit = regression.fit_lines(rows, context, target, floor, logs=False)
        if column.bend:
            slopes = column.spread / np.hypot(rows.numbers(name), column.bend)
            log_floor = floor * float(np.median(slopes))
            logs = regression.fit_lines(rows, context, rows.log(name)[0], log_floor, logs=True)
            log_loss = _scatter(rows, context, logs.residuals, log_floor)[2] - np.log(slopes).mean()
            if log_loss < _scatter(rows, context, fit.residuals, floor)[2]:
                fit, target, floor, warped = logs, rows.log(name)[0], log_floor, True
        fit = regression.add_bends(rows, fit, target, floor)
        scatter, widths, _ = _scatter(rows, context, fit.residuals, floor)
        tails = fit_tails(fit.residuals / widths, floor / float(np.quantile(widths, 0.1)))
        used = by_strength(rows, fit.terms)
        return cls(name, used, warped, fit.intercept, fit.terms, fit.doubt + scatter, tails)

    def scores(self, rows: Rows) -> np.ndarray:
        target = rows.log(self.column) if self.warped else rows.line(self.column)
        residuals = target[0] - predict(self.intercept, self.terms, rows)
        for factor in self.scatter:
            residuals /= factor(rows)[:, 0]
        scores = self.tails[0].scores(residuals)
        if len(self.tails) > 1:
            scores = np.where(residuals < 0, scores, self.tails[1].scores(residuals))
        if len(strays := rows.strays(self.column)):
            scores[strays] = 0
        if rows.columns[self.column].levels:
            scores *= rows.codes(self.column) == OTHER
        return scores

    def expect(self, rows: Rows, threshold: float) -> Expectation:
        column = rows.columns[self.column]
        reaches = [[0], [-self.tails[0].reach(threshold)], [self.tails[-1].reach(threshold)]]
        points = predict(self.intercept, self.terms, rows)
        points = points + reaches * multiply(np.ones(1), self.scatter, rows).T
        points[1:, rows.codes(self.column) >= FIRST_LEVEL] = np.nan  # no range applies to a spike
        if self.warped:
            return Expectation(*column.unwarp(points + column.warp(np.array(column.centre))))
        return Expectation(*(points * column.spread + column.centre))


def _scatter(
    rows: Rows, context: list[str], residuals: np.ndarray, floor: float
) -> tuple[list[Factor], np.ndarray, float]:
    """Factors for the size of a residual, their product in each row, and the loss given that."""
    sizes = np.maximum(np.abs(residuals), floor)
    sizes = np.minimum(sizes, 2 * regression.quantile(sizes, 0.97))
    observed = (sizes / sizes.mean())[:, None]
    factors = fit_factors(rows, context, observed, shares=False, least_gain=0.005)
    widths = multiply(np.ones(1), factors, rows)[:, 0]
    loss = regression.held_out_loss(residuals / widths, floor) + np.log(widths).mean()
    return factors, widths, float(loss)
