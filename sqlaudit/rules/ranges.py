"""Numbers and dates that stand clear of the rest of their column."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.rules import terms
from sqlaudit.rules.rule import Rule, Suspect
from sqlaudit.rules.values import CALENDAR, Columns, as_text
from sqlaudit.sources.source import Source
from sqlaudit.stats.extremes import NEEDED, count_extremes, extreme_from

LEVEL = 0.01  # shared by both tails of all columns
OTHER_SCALE = 10


@dataclass(frozen=True)
class Range(Rule):
    """Values lie strictly between `low` and `high`. `seen` has the ends of the ordinary ones."""

    kind = "range"
    saved_as = ("column", "low", "high", "seen", "dates")
    routine = True

    column: str
    low: float
    high: float
    seen: list[str]
    dates: bool

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @classmethod
    def learn(cls, sample: Columns) -> Iterator[Self]:
        level = LEVEL / (2 * max(len(sample), 1))
        for name, column in sample.items():
            if not column.measures or column.is_id(name):
                continue
            x = column.numbers
            ordered = np.sort(x[np.isfinite(x)])
            low, high = _fences(ordered, level) if len(ordered) else (-np.inf, np.inf)
            ordinary = ordered[(ordered > low) & (ordered < high)]
            ends = np.array([np.argmax(x == end) for end in (*ordinary[:1], *ordinary[-1:])], int)
            seen = as_text(column.array.take(ends)).to_pylist()
            yield cls(name, low, high, seen, column.measures == "date")

    def broken(self, batch: Columns) -> np.ndarray:
        x = batch[self.column].numbers
        return (x <= self.low) | (x >= self.high)

    def accuse(self, batch: Columns, rows: np.ndarray) -> Iterator[list[Suspect]]:
        x = batch[self.column].numbers
        for row in rows.tolist():
            facts = {"seen": self.seen, "finite": np.isfinite(x[row]), "dates": self.dates}
            yield [Suspect(row, self.column, self.kind, None, (), facts)]

    def holds(self, source: Source) -> Expr | None:
        x = terms.measure(source, self.column, self.dates)
        first, last = CALENDAR if self.dates else (-np.inf, np.inf)
        sides = [
            sql.fill(template, x=x, end=self._literal(source, end, rounded))
            for template, end, rounded in (
                ("$x > $end", self.low, np.floor),
                ("$x < $end", self.high, np.ceil),
            )
            if first < end < last
        ]
        return sql.all_of(sides) if sides else None

    def _literal(self, source: Source, end: float, rounded: np.ufunc) -> Expr:
        if not self.dates:
            return terms.figure(end)
        unit, ms = ("D", 86_400_000) if all(len(text) == 10 for text in self.seen) else ("s", 1000)
        text = str(rounded(end / ms).astype(int).astype(f"datetime64[{unit}]")).replace("T", " ")
        return terms.value(source, self.column, text)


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
    return -_round_down(below - median, below), _round_down(median + above, above)


def _round_down(fence: float, distance: float) -> float:
    """To a few digits, and always a little, since an extreme value may be its own fence."""
    if not np.isfinite(fence):
        return float(fence)
    digits = 2 - int(np.floor(np.log10(distance)))
    return round(float(fence) - 0.6 * 0.1**digits, digits)


def _fence(distances: np.ndarray, rows: int, level: float) -> float:
    """The least distance that is extreme, also for a row that the sample did not hold."""
    count = count_extremes(distances, rows, level)
    # A placeholder or another unit may fill many rows. Those past the widest gap count as one.
    top = distances[: rows // 50 + 1]
    if len(top) > 1:
        many = int(np.argmax(top[:-1] / top[1:])) + 1
        is_one_value = top[0] == top[many - 1] and many <= rows // 100
        is_clear = is_one_value or top[many - 1] >= OTHER_SCALE * top[many]
        if many > count and is_clear and top[many - 1] >= extreme_from(distances[many:], level):
            count = many
    fence = extreme_from(distances[count:], level)
    return min(fence, float(distances[count - 1])) if count else fence
