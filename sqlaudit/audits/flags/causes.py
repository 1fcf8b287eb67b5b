"""What each cell should have been, and which cell of a flagged row is to blame."""

from typing import NamedTuple

import numpy as np

from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.encoding import NULL
from sqlaudit.audits.flags.scorer import CERTAIN, Scorer

_CANDIDATES = 8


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
    usual = (
        column.code_values[commonest]
        if 2 * column.counts[commonest] > column.counts.sum()
        else np.inf
    )
    value, chosen = np.full(size, usual), np.full(size, -1)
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
    if not len(tried):
        return causes
    columns, trials = ranked[places, tried], rows.take(tried)
    for position, values in enumerate(trials.values.values()):
        mine = columns == position
        repair = repairs[position, tried[mine]]
        values[mine] = np.where(np.isinf(repair), values[mine], repair)
    left = np.full(top.shape, np.inf)
    left[places, tried] = scorer.cell_scores(trials).sum(0).round(4)
    tried = np.unique(tried)
    causes[tried] = ranked[left.argmin(0)[tried], tried]
    return causes
