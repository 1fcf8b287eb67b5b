"""Corrections for the pockets of a table that a smooth fit gets wrong."""

from itertools import combinations

import numpy as np

from sqlaudit.audits.flags.judges.regression import Fit, held_out_loss
from sqlaudit.audits.flags.judges.terms import Term, by_strength, predict
from sqlaudit.audits.flags.rows import Rows

_PAIRED = 4  # the strongest columns are tried in pairs
_MOST_PATCHES = 3
_MOST_KEYS = 20_000
_LEAST_LEAN = 2.5  # deviations, by which a pocket's signs must lean one way
_LEAST_GAIN = 0.01  # nats a row
_EXACT = 0.02  # of the column's spread


def add_patches(rows: Rows, fit: Fit, target: np.ndarray, floor: float) -> Fit:
    """Adds the median residual of each pocket that two columns mark out, while that pays.

    A route's distance and a clock's summer time are exact, yet no sum of effects gives them.
    Where the fit stays loose, pockets are habits that drift, and are better not learned.
    """
    strongest = by_strength(rows, fit.terms)[:_PAIRED]
    pairs = [list(p) for p in combinations(strongest, 2) if rows.key_count(p) <= _MOST_KEYS]
    plain = fit
    for _ in range(min(_MOST_PATCHES, len(pairs))):
        terms = [_patch(rows, pair, fit.residuals) for pair in pairs]
        losses = [
            held_out_loss(fit.residuals - term(rows), floor)
            + 4 * np.count_nonzero(term.weights) / len(rows)  # what chance alone would gain
            for term in terms
        ]
        if min(losses) > held_out_loss(fit.residuals, floor) - _LEAST_GAIN:
            break
        best = terms[int(np.argmin(losses))]
        # The residuals are held-out ones, so they are larger than what the patch has to make up.
        left = target - predict(fit.intercept, fit.terms, rows)
        patch = _patch(rows, best.columns, left)
        fit = fit._replace(terms=[*fit.terms, patch], residuals=fit.residuals - best(rows))
    return fit if np.quantile(np.abs(fit.residuals), 0.8) <= max(_EXACT, 2 * floor) else plain


def _patch(rows: Rows, pair: list[str], residuals: np.ndarray) -> Term:
    keys, count = rows.keys(pair), rows.key_count(pair)
    sizes = np.bincount(keys, minlength=count)
    leaning = np.abs(np.bincount(keys, np.sign(residuals), count)) > _LEAST_LEAN * np.sqrt(sizes)
    middles = (np.cumsum(sizes) - (sizes + 1) // 2)[leaning]
    weights = np.zeros(count)
    weights[leaning] = residuals[np.lexsort([residuals, keys])[middles]]
    return Term("patch", pair, weights)
