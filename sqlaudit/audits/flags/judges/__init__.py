"""Judges: each scores the cells of one column against other columns of their row.

Scores share one scale, so that they can be compared across columns: a clean cell reaches a score
of s about once in exp(s) rows, or less often.
"""

from typing import NamedTuple, Protocol

import numpy as np

from sqlaudit.audits.flags.encoded import Rows


class Expectation(NamedTuple):
    """The likeliest values, as `Rows` holds them, and for numbers the range that would pass.

    The value is infinite where the judge has none to offer.
    """

    value: np.ndarray
    low: np.ndarray | float = np.nan
    high: np.ndarray | float = np.nan


class Judge(Protocol):
    column: str
    context: list[str]
    """The columns that it relies on, the most telling first."""

    def scores(self, rows: Rows) -> np.ndarray: ...

    def expect(self, rows: Rows, threshold: float) -> Expectation: ...
