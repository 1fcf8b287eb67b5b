"""What each cell should have been, why, and which cell of a flagged row is to blame."""

from typing import NamedTuple

import numpy as np

from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.encoding import NULL, UNSEEN
from sqlaudit.audits.flags.judges import Judge
from sqlaudit.audits.flags.judges.numbers import NumberJudge
from sqlaudit.audits.flags.judges.quantiles import QuantileJudge
from sqlaudit.audits.flags.scorer import CERTAIN, Scorer

_CANDIDATES = 8
_MINOR = 0.15  # of the strongest driver's effect


class Expected(NamedTuple):
    """For each row of one column: a value, a range, and the judge whose word that is, or -1."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    judge: np.ndarray


def expectations(scorer: Scorer, rows: Rows, name: str) -> Expected:
    """From the first judge that objects to the cell, or else from the first with an opinion."""
    column, size = scorer.columns[name], len(rows)
    commonest = NULL + column.counts[NULL:].argmax()
    is_usual = 2 * column.counts[commonest] > column.counts.sum()
    value = np.full(size, column.code_values[commonest] if is_usual else np.inf)
    chosen = np.full(size, -1)
    low, high = np.full((2, size), np.nan)
    settled, offered = np.zeros((2, size), bool)
    for position, judge in enumerate(scorer.judges):
        if judge.column != name:
            continue
        opinion = judge.expect(rows, scorer.threshold)
        objects = ~settled & (judge.scores(rows) > scorer.threshold)
        speaks = ~np.isinf(opinion.value) & (objects | ~offered)
        value = np.where(speaks, opinion.value, value)
        chosen[objects | (speaks & ~settled)] = position
        # A cell that passes is inside the ranges of all its judges.
        low = np.where(objects, opinion.low, np.where(settled, low, np.fmax(low, opinion.low)))
        high = np.where(objects, opinion.high, np.where(settled, high, np.fmin(high, opinion.high)))
        offered = speaks | (offered & ~objects)
        settled |= objects
    value = np.where(rows.confirmed.get(name, False), rows.values[name], value)
    if column.continuous:
        value = np.where(np.isinf(value), value, value.clip(*column.limits))
        low, high = low.clip(*column.limits), high.clip(*column.limits)
    return Expected(value, low, high, chosen)


def find_causes(scorer: Scorer, rows: Rows, scores: np.ndarray, repairs: np.ndarray) -> np.ndarray:
    """For each row, the column whose repair best restores it; -1 if the row is not flagged.

    One wrong cell makes its neighbours look wrong too, and often more wrong than itself.
    `scores` and `repairs` are columns by rows.
    """
    ranked = np.argsort(-scores, axis=0, kind="stable")[:_CANDIDATES]
    top = np.take_along_axis(scores, ranked, axis=0)
    causes = np.where(top[0] > scorer.threshold, ranked[0], -1)
    open_ = (top > scorer.threshold) & (top[0] < CERTAIN)
    places, tried = np.nonzero(open_ & (open_.sum(0) > 1))
    left = np.full(top.shape, np.inf)
    after = _repaired(scorer, rows, ranked[places, tried], tried, repairs)
    left[places, tried] = after.sum(0).round(4)
    causes[tried] = ranked[left.argmin(0)[tried], tried]
    return causes


def fitting_repairs(
    scorer: Scorer, rows: Rows, flagged: np.ndarray, repairs: np.ndarray
) -> np.ndarray:
    """The repairs, within the values seen. One that its row would not accept becomes infinite."""
    fitting = repairs.copy()
    for values, column in zip(fitting, scorer.columns.values(), strict=True):
        np.clip(values, *column.seen, out=values, where=np.isfinite(values))
    columns, tried = np.nonzero(flagged & ~np.isinf(fitting))
    objecting = _repaired(scorer, rows, columns, tried, fitting) > scorer.threshold
    refused = objecting[columns, np.arange(len(tried))] | (objecting & ~flagged[:, tried]).any(0)
    fitting[columns[refused], tried[refused]] = np.inf
    return fitting


def drivers(judge: Judge, rows: Rows, threshold: float) -> list[list[str]]:
    """For each row, the columns whose values decide what the judge accepts, strongest first.

    Each in turn gets a neutral value. A number that has one already is moved by its spread.
    """
    names, size = judge.context, len(rows)
    trials = rows.take(np.tile(np.arange(size), len(names) + 1))
    for place, name in enumerate(names, 1):
        column, values = rows.columns[name], rows.values[name]
        typical = np.abs(values - column.centre) < column.spread / 2
        neutral = np.where(typical, values + column.spread, column.centre)
        trials.values[name][place * size : (place + 1) * size] = (
            UNSEEN if column.kind == "text" else neutral
        )
    if isinstance(judge, NumberJudge | QuantileJudge):
        _, low, high = (np.reshape(x, (-1, size)) for x in judge.expect(trials, threshold))
        with np.errstate(over="ignore"):  # a range of no width makes any move a great one
            effects = (abs(low - low[0]) + abs(high - high[0])) / np.fmax(high[0] - low[0], 1e-300)
    else:
        scores = judge.scores(trials).reshape(-1, size)
        effects = (scores[0] - scores) / max(threshold, 1)
    effects = np.nan_to_num(effects[1:].T)
    telling = (effects > _MINOR * effects.max(1, initial=1)[:, None]).tolist()
    orders = np.argsort(-effects, axis=1, kind="stable").tolist()
    return [
        [names[i] for i in order if tells[i]] for order, tells in zip(orders, telling, strict=True)
    ]


def _repaired(
    scorer: Scorer, rows: Rows, columns: np.ndarray, tried: np.ndarray, repairs: np.ndarray
) -> np.ndarray:
    """The cell scores of the `tried` rows, each with its repair in one of the `columns`."""
    if not len(tried):
        return np.empty((len(repairs), 0))
    trials = rows.take(tried)
    for position, values in enumerate(trials.values.values()):
        mine = columns == position
        repair = repairs[position, tried[mine]]
        values[mine] = np.where(np.isinf(repair), values[mine], repair)
    return scorer.cell_scores(trials)
