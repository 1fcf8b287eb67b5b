"""How a model reads a column: every value becomes a float, and NULL becomes NaN."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.profiles.profile import FEW_VALUES
from sqlaudit.rules.values import NUMBER, Batch, as_text, plain
from sqlaudit.sources.source import kind_of

Kind = Literal["text", "number", "date", "timestamp"]

OTHER, NULL, FIRST_LEVEL = 0, 1, 2  # the codes of a column's values
UNSEEN = -1.0  # text that is not among the levels
KNOTS = 16
FAR = 1e6  # in spreads: no sum with a number from beyond here means anything

_TRUTHS = {"true": "1", "false": "0"}
_DOUBLE = pa.float64()
_DAY = 86_400_000_000


class Reading(NamedTuple):
    kind: Kind
    since: str | None = None  # the date column that this one is measured from
    open: bool = False  # new values keep coming, as customers do, so it is context only


@dataclass
class Column:
    """What the reference rows say about one column on its own.

    Its `levels` are the values that count as categories, commonest first: all text, all of a few
    distinct numbers, or the spikes of a continuous column, such as a capital gain of 0.
    """

    name: str
    kind: Kind
    levels: list
    counts: np.ndarray  # of each code
    continuous: bool
    knots: np.ndarray  # quantiles of the numbers, from the least to the greatest
    centre: float = 0.0
    spread: float = 1.0
    step: float = 0.0  # the precision that numbers are recorded to
    bend: float = 0.0  # where a skewed column turns logarithmic; 0 if it is not skewed
    since: str | None = None  # the date column that this one is measured from
    closed: bool = False  # no new level is to be expected; if continuous, no negative number

    @classmethod
    def describe(
        cls, sample: pa.Table, name: str, kind: Kind, since: str | None = None
    ) -> "Column":
        if kind != "text":
            return _describe_numbers(name, kind, read_numbers(sample, name, kind, since), since)
        text = read_text(sample[name])
        tally = pc.value_counts(text.drop_null()).to_pylist()
        tally.sort(key=lambda entry: (-entry["counts"], entry["values"]))
        counts = np.array([0, text.null_count, *(entry["counts"] for entry in tally)])
        return cls(name, kind, [entry["values"] for entry in tally], counts, False, np.empty(0))

    @property
    def sources(self) -> list[str]:
        return [self.name, self.since] if self.since else [self.name]

    def read(self, batch: Batch) -> np.ndarray:
        """The column's values in a batch. Text is its position among the levels."""
        if self.kind != "text":
            return read_numbers(batch, self.name, self.kind, self.since)
        text = read_text(batch[self.name])
        found = pc.index_in(text, value_set=self._text_levels).to_numpy(zero_copy_only=False)
        values = np.fmax(found, UNSEEN)
        if _holds_numbers(batch[self.name]):
            # One day's file may hold only numbers, so that 1.10 is read as 1.1, or true as 1.
            numbers = read_numbers(batch, self.name, "number")
            alike = pc.index_in(numbers, value_set=self._number_levels)
            values = np.where(values < 0, np.fmax(np.asarray(alike), UNSEEN), values)
        if text.null_count:
            values[np.asarray(text.is_null())] = np.nan
        return values

    def codes(self, values: np.ndarray) -> np.ndarray:
        if self.kind == "text":
            codes = np.where(values >= 0, values + FIRST_LEVEL, OTHER).astype(np.intp)
        else:
            codes = np.zeros(len(values), np.intp)
            for code, level in enumerate(self.levels, FIRST_LEVEL):
                slack = 0 if level.is_integer() else 1e-7 * abs(level)  # 0.1 as FLOAT or DOUBLE
                codes += code * (abs(values - level) <= slack if slack else values == level)
        codes[np.isnan(values)] = NULL
        return codes

    @cached_property
    def code_values(self) -> np.ndarray:
        """The value that each code stands for. `OTHER` stands for no one value."""
        levels = range(len(self.levels)) if self.kind == "text" else self.levels
        return np.array([np.inf, np.nan, *levels])

    @property
    def novelty(self) -> float:
        """The chance that a clean row has a new level (the share seen once, after Good and
        Turing), or in a continuous column that it has the first negative number."""
        if not self.continuous:
            return float(np.sum(self.counts[FIRST_LEVEL:] == 1) / self.counts.sum())
        least = self.seen[0]
        bounded = least == 0 or least > self.spread or self.bend
        return 1.0 if least < 0 else 0.0 if bounded else 1 / float(self.counts.sum())

    @property
    def precision(self) -> float:
        """The least difference that is worth showing, or flagging."""
        return self.step or self.spread / 1e3

    @cached_property
    def seen(self) -> tuple[float, float]:
        """The least and the greatest value."""
        ends = [*self.knots, *self.code_values[FIRST_LEVEL:]] or [0.0]
        return float(min(ends)), float(max(ends))

    @property
    def limits(self) -> tuple[float, float]:
        """However heavy its tails, a column does not stray ten times as far as it was seen to."""
        low, high = self.seen
        reach = 10 * max(high - self.centre, self.centre - low, self.spread)
        if self.continuous:
            reach = min(reach, FAR * self.spread)
        return 0.0 if self.closed and self.continuous else self.centre - reach, self.centre + reach

    def warp(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh(values / self.bend)

    def unwarp(self, warped: np.ndarray) -> np.ndarray:
        return np.sinh(np.clip(warped, -300, 300)) * self.bend

    def typed(self, values: np.ndarray) -> pa.Array:
        """Values as a table holds them, no more precise than the column is. NULL if not finite."""
        blank = ~np.isfinite(values)
        values = np.where(blank, 0, values)
        if self.kind == "text":
            return self._text_levels.take(pa.array(values.astype(int), mask=blank | (values < 0)))
        if self.kind == "number":
            digits = -np.log10(self.precision)
            with np.errstate(over="ignore"):
                rounded = np.round(values, int(np.ceil(digits - 1e-9))) + 0.0
            return pa.array(np.where(np.isfinite(rounded), rounded, values), mask=blank)
        seconds = np.round(values) * 86_400 if self.kind == "date" else np.round(values * 86_400)
        moments = pa.array(seconds.clip(-6e10, 2.5e11).astype("datetime64[s]"), mask=blank)
        return moments.cast(pa.date32()) if self.kind == "date" else moments

    def show(self, values: np.ndarray) -> pa.Array:
        return read_text(self.typed(values))

    @cached_property
    def _text_levels(self) -> pa.Array:
        return pa.array(self.levels, pa.string())

    @cached_property
    def _number_levels(self) -> pa.Array:
        texts = [_TRUTHS.get(level.lower(), level) for level in self.levels]
        numbers = read_numbers(pa.table([pa.array(texts, pa.string())], ["x"]), "x", "number")
        return pa.array(numbers, mask=~(np.abs(numbers) < 2**53))


def _holds_numbers(values: pa.Array | pa.ChunkedArray) -> bool:
    return kind_of(values.type) in ("integer", "number", "boolean")


def read_text(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Any column as text, with NaN as NULL."""
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_string(values.type):
        return values
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy(zero_copy_only=False)
        if np.abs(numbers).max(initial=0, where=~np.isnan(numbers)) < 1e9:  # the quick way
            return pa.array(numbers + 0.0, from_pandas=True).cast(pa.string())
        values = pa.array(numbers, from_pandas=True)
    if values.type == pa.uuid():
        return pa.array([value and str(value) for value in values.to_pylist()], pa.string())
    return as_text(plain(values))


def read_numbers(batch: Batch, name: str, kind: Kind, since: str | None = None) -> np.ndarray:
    """Numbers as floats, and dates as days. Text that is neither reads as infinite."""
    values = batch.column(name)
    if kind != "number":
        days = read_days(values)
        return days - read_days(batch[since]).clip(-1e9, 1e9) if since else days
    if values.type == _DOUBLE:
        return values.to_numpy(zero_copy_only=False)
    if pa.types.is_decimal(values.type):
        values = values.cast(pa.string())  # the direct cast is not correctly rounded
    elif not _holds_numbers(values):
        text = pc.utf8_trim_whitespace(read_text(values))
        values = pc.if_else(pc.match_substring_regex(text, NUMBER), text, "inf")
    return values.cast(_DOUBLE, safe=False).to_numpy(zero_copy_only=False)


def read_days(values: pa.Array | pa.ChunkedArray) -> np.ndarray:
    unreadable = np.zeros(len(values), bool)
    if not (pa.types.is_date(values.type) or pa.types.is_timestamp(values.type)):
        import pandas as pd

        text = read_text(values)
        values = pa.array(pd.to_datetime(text.to_pandas(), "coerce", utc=True, format="ISO8601"))
        unreadable = np.asarray(values.is_null()) & np.asarray(text.is_valid())
    moments = values.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    days = moments.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False) / _DAY
    return np.where(unreadable, np.inf, days)


def _describe_numbers(name: str, kind: Kind, values: np.ndarray, since: str | None) -> Column:
    finite = values[np.isfinite(values)]
    distinct, counts = np.unique(finite, return_counts=True)
    continuous = len(distinct) > FEW_VALUES
    is_level = _spikes(counts) if continuous else np.ones(len(distinct), bool)
    order = np.argsort(-counts[is_level], kind="stable")
    levels = distinct[is_level][order]
    tally = np.array([counts[~is_level].sum(), np.isnan(values).sum(), *counts[is_level][order]])
    body = finite[~np.isin(finite, levels)] if continuous else finite
    column = Column(name, kind, levels.tolist(), tally, continuous, distinct, since=since)
    if not len(body):
        return column
    if len(distinct) > 2 * KNOTS:
        column.knots = np.unique(np.quantile(body, np.linspace(0, 1, KNOTS + 1), method="nearest"))
    low, column.centre, high = np.quantile(body, [0.02, 0.5, 0.98]).tolist()
    column.spread = float((high - low) / 4 or np.ptp(finite) / 4 or 1.0)
    column.step = _step(distinct.clip(-1e15, 1e15))
    if continuous and high - column.centre > 2 * (column.centre - low) and high > 4 * low:
        column.bend = float(np.quantile(np.abs(body[body != 0]), 0.01 if low > 0 else 0.25))
    return column


def _spikes(counts: np.ndarray) -> np.ndarray:
    """The values that hold a twentieth of the rows, and far more than the values beside them."""
    padded = np.pad(counts, 1, mode="reflect")
    beside = (padded[:-2] + padded[2:]) / 2
    return (counts >= max(10, counts.sum() / 20)) & (counts >= 5 * beside)


def _step(distinct: np.ndarray) -> float:
    for digits in range(7):
        scaled = distinct * 10.0**digits
        if np.mean(np.abs(scaled - np.round(scaled)) < 1e-4) > 0.99 and np.abs(scaled).max() > 0.5:
            return 10.0**-digits
    return 0.0
