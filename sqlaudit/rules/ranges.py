"""Numbers and dates that stand clear of the rest of their column."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from sqlaudit.rules.numerals import holds_numbers
from sqlaudit.rules.rule import Rule, Suspect
from sqlaudit.rules.values import Columns, as_text
from sqlaudit.stats.extremes import NEEDED, count_extremes, extreme_from

LEVEL = 0.01  # shared by both tails of all columns


@dataclass(frozen=True)
class Range(Rule):
    """Values lie strictly between `low` and `high`. `seen` has the ends of the ordinary ones."""

    kind = "range"
    saved_as = ("column", "low", "high", "seen")

    column: str
    low: float
    high: float
    seen: list[str]

    @classmethod
    def learn(cls, sample: Columns) -> Iterator[Self]:
        level = LEVEL / (2 * max(len(sample), 1))
        for name, column in sample.items():
            numbers = column.numbers
            if np.isnan(numbers).all() or (column.is_text and not holds_numbers(column)):
                continue
            order = np.flatnonzero(np.isfinite(numbers))
            order = order[np.argsort(numbers[order])]
            low, high = _fences(numbers[order], level) if len(order) else (-np.inf, np.inf)
            ordinary = order[(numbers[order] > low) & (numbers[order] < high)]
            ends = column.array.take(np.append(ordinary[:1], ordinary[-1:]))
            yield cls(name, low, high, as_text(ends).to_pylist())

    def accuse(self, batch: Columns) -> Iterator[list[Suspect]]:
        column = batch[self.column]
        x = column.numbers
        for row in np.flatnonzero((x <= self.low) | (x >= self.high)).tolist():
            facts = {"seen": self.seen, "finite": np.isfinite(x[row]), "date": column.is_date}
            yield [Suspect(row, self.column, self.kind, None, (), facts)]


def _fences(ordered: np.ndarray, level: float) -> tuple[float, float]:
    median = ordered[len(ordered) // 2]
    offsets = ordered - median
    # Rows at the median are in neither tail, which sets a dominant value such as zero aside.
    lower, upper = -offsets[offsets < 0], offsets[offsets > 0][::-1]
    both = np.sort(np.concatenate([lower, upper]))[::-1]
    below, above = (
        _fence(tail if len(tail) >= NEEDED else both, len(ordered), level)
        for tail in (lower, upper)
    )
    # An extreme value is its own fence, which rounding must not move past it.
    low = ordered[offsets <= -below].max(initial=median - below)
    return float(low), float(ordered[offsets >= above].min(initial=median + above))


def _fence(distances: np.ndarray, rows: int, level: float) -> float:
    """The least distance that is extreme, also for a row that the sample did not hold."""
    count = count_extremes(distances, rows, level)
    if not count and len(distances):
        # A placeholder such as -999 may fill many rows. It is tested as if it filled one.
        repeats = int(np.sum(distances == distances[0]))
        if repeats <= rows // 100 and distances[0] >= extreme_from(distances[repeats:], level):
            count = repeats
    fence = extreme_from(distances[count:], level)
    return min(fence, float(distances[count - 1])) if count else fence
