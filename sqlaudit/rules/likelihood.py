"""How likely some numbers are together, to tell which cell of a broken rule is the wrong one.

The model is each column's quantiles, joined by a normal copula. It also holds a few witnesses:
other columns that go with the rule's own.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy.special import ndtri

from sqlaudit.rules.values import Columns

Model: TypeAlias = dict[str, Any]

_SHARES = np.concatenate([[0.002, 0.005, 0.01], np.linspace(0.02, 0.98, 49), [0.99, 0.995, 0.998]])
_TAIL = _SHARES[0]


def fit(sample: Columns, names: Sequence[str], without: Sequence[str] = ()) -> Model:
    """The model of these columns, with no witness among those `without`."""
    everything, correlations = sample.measured, sample.correlations
    chosen = [everything.index(name) for name in names]
    barred = np.isin(everything, [*names, *without])
    for own in list(chosen):
        strengths = np.where(barred, 0, abs(correlations[own]))
        if strengths.max() > 0.5 and strengths.argmax() not in chosen:
            chosen.append(int(strengths.argmax()))
    columns = [sample[everything[i]] for i in chosen]
    finite = [x.numbers[np.isfinite(x.numbers)] for x in columns]
    knots = [np.quantile(x, _SHARES, method="nearest") for x in finite]
    return {
        "columns": [everything[i] for i in chosen],
        "knots": [k.tolist() for k in knots],
        "steps": [
            max(x.step, np.ptp(k) * 1e-6) or 1.0 for x, k in zip(columns, knots, strict=True)
        ],
        "correlations": correlations[np.ix_(chosen, chosen)].round(4).tolist(),
    }


def read(model: Model, batch: Columns, rows: np.ndarray) -> np.ndarray:
    """The model's columns by these rows. A batch need not have the witnesses."""
    blank = np.full(len(rows), np.nan)
    return np.array([batch[n].numbers[rows] if n in batch else blank for n in model["columns"]])


def mass(model: Model, position: int, x: np.ndarray) -> np.ndarray:
    """The chance of each value of one column, on its own."""
    step, knots = model["steps"][position], np.array(model["knots"][position])
    inside = _share_below(knots, x + step / 2) - _share_below(knots, x - step / 2)
    first_negative = (x < 0) & (knots[0] >= 0)
    return np.nan_to_num(inside).clip(1e-14) * np.where(first_negative, _TAIL, 1)


def log_chance(model: Model, values: np.ndarray, unseen: int | None = None) -> np.ndarray:
    """Of each row of `read`, leaving out one column, and up to what the witnesses add alone."""
    kept = [i for i in range(len(values)) if i != unseen]
    scores = np.array([_score(model, i, values[i]) for i in kept])
    # A little noise on each column keeps near-copies from deciding everything.
    matrix = 0.99 * np.array(model["correlations"])[np.ix_(kept, kept)] + 0.01 * np.eye(len(kept))
    spreads, axes = np.linalg.eigh(matrix)
    spreads = spreads.clip(0.01)
    distance = ((axes.T @ scores) ** 2 / spreads[:, None]).sum(0)
    joint = -(10 + len(kept)) / 2 * np.log1p(distance / 10) - np.log(spreads).sum() / 2
    apart = (-11 / 2 * np.log1p(scores**2 / 10)).sum(0)  # Student's tails, as real rows have
    return joint - apart + sum(np.log(mass(model, i, values[i])) for i in kept)


def _score(model: Model, position: int, x: np.ndarray) -> np.ndarray:
    step, knots = model["steps"][position], np.array(model["knots"][position])
    middle = (_share_below(knots, x + step / 2) + _share_below(knots, x - step / 2)) / 2
    return np.nan_to_num(ndtri(middle.clip(1e-6, 1 - 1e-6)))


def _share_below(knots: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Past the last knots it thins out slowly, on the scale of the outer twentieth."""
    with np.errstate(all="ignore"):
        under = _TAIL / (1 + (knots[0] - x) / (knots[5] - knots[0] + np.ptp(knots) * 1e-4)) ** 2
        over = _TAIL / (1 + (x - knots[-1]) / (knots[-1] - knots[-6] + np.ptp(knots) * 1e-4)) ** 2
    return np.select([x < knots[0], x > knots[-1]], [under, 1 - over], np.interp(x, knots, _SHARES))
