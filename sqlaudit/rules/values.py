"""A column of any type as codes into its distinct texts, and as numbers."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import ndtri

from sqlaudit.profiles.roles import is_named_id
from sqlaudit.sources.source import kind_of

Batch: TypeAlias = pa.Table | pa.RecordBatch
MISSING = -1
NUMBER = r"^\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*$"

MOST_WORDS = 0.1  # among numbers or dates that are stored as text
CALENDAR = (-62_135_596_800e3, 253_402_300_800e3)  # the years 1 to 9999, in ms
_ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?)?$"
_SCREENED_ROWS = 2_000
_FOREVER = 9e15  # where engines put the dates 'infinity' and '-infinity'


class Values:
    """One column. Each reading is made once, for all rules."""

    def __init__(self, column: pa.Array | pa.ChunkedArray) -> None:
        self._column = column
        self.is_text = is_text(column.type)
        self.is_date = pa.types.is_date(column.type) or pa.types.is_timestamp(column.type)

    @cached_property
    def array(self) -> pa.Array:
        return plain(self._column)

    @cached_property
    def _encoded(self) -> tuple[np.ndarray, pa.Array]:
        values = self.array
        if pa.types.is_floating(values.type):
            values = pa.array(self.numbers + 0.0, from_pandas=True)  # -0.0 + 0.0 is 0.0
        try:
            encoded = values.dictionary_encode()
            return encoded.indices.fill_null(MISSING).to_numpy(), as_text(encoded.dictionary)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs and raw bytes
            return np.full(len(values), MISSING), pa.array([], pa.string())

    @property
    def codes(self) -> np.ndarray:
        """Each row's position in `levels`, and `MISSING` for NULL and NaN."""
        return self._encoded[0]

    @property
    def levels(self) -> pa.Array:
        return self._encoded[1]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes != MISSING], minlength=len(self.levels))

    def by_row(self, of_levels: np.ndarray, missing: object) -> np.ndarray:
        return np.append(of_levels, np.array(missing, of_levels.dtype))[self.codes]

    def positions(self, known: Sequence[str] | pa.Array) -> np.ndarray:
        """Where each row's text is in `known`, or `MISSING`."""
        found = pc.index_in(self.levels, value_set=pa.array(known, pa.string()))
        return self.by_row(found.fill_null(MISSING).to_numpy(), MISSING)

    def matching(self, pattern: str) -> np.ndarray:
        """For each level."""
        return pc.match_substring_regex(self.levels, pattern).to_numpy(False)

    def texts(self, chosen: np.ndarray) -> dict[int, str]:
        """Some of the levels, by position."""
        places = np.flatnonzero(chosen)
        return dict(zip(places.tolist(), self.levels.take(places).to_pylist(), strict=True))

    def text(self, row: int) -> str | None:
        return None if self.codes[row] == MISSING else self.levels[self.codes[row]].as_py()

    @cached_property
    def nulls(self) -> np.ndarray:
        return self.array.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)

    @cached_property
    def numbers(self) -> np.ndarray:
        """NaN where there is no number. A date is in ms, and infinite if it is off the calendar."""
        values = self.array
        if self.is_date:
            values = values.cast(pa.timestamp("ms", getattr(values.type, "tz", None)), safe=False)
            ms = _floats(values.cast(pa.int64()))
            off = ((ms < CALENDAR[0]) | (ms >= CALENDAR[1])) & (abs(ms) < _FOREVER)
            return np.where(off, np.copysign(np.inf, ms), ms)
        if self.is_text:
            return self.by_row(self.level_numbers, np.nan)
        is_number = kind_of(values.type) in ("integer", "number")
        return _floats(values) if is_number else np.full(len(values), np.nan)

    @cached_property
    def level_numbers(self) -> np.ndarray:
        """Each text of a text column as a number, or as a date in ms."""
        numbers = _floats(pc.utf8_trim_whitespace(_matching(self.levels, NUMBER)))
        dates = _matching(self.levels, _ISO_DATE)
        if dates.null_count == len(dates):
            return numbers
        days = pc.utf8_slice_codeunits(dates, 0, 10)
        read = pc.strptime(days, "%Y-%m-%d", "s", error_is_null=True)
        real = pc.equal(pc.day(read), pc.utf8_slice_codeunits(days, 8).cast(pa.int64()))
        moments = pc.if_else(real, dates, None).cast(pa.timestamp("us")).cast(pa.int64())
        return np.fmax(numbers, _floats(moments) // 1000)

    @cached_property
    def measures(self) -> Literal["number", "date"] | None:
        """What nearly all of its values are, however they are stored."""
        if not self.is_text:
            known = not np.isnan(self.numbers).all()
            return None if not known else "date" if self.is_date else "number"

        def share(pattern: str) -> float:
            return self.counts[self.matching(pattern)].sum() / max(self.counts.sum(), 1)

        if share(NUMBER) > 1 - MOST_WORDS:  # but a code has zeros in front, or too many digits
            return "number" if share(r"^(0\d|\d{16,}$)") < 0.01 else None
        return "date" if share(_ISO_DATE) > 1 - MOST_WORDS else None

    @cached_property
    def _distinct(self) -> np.ndarray:
        return np.unique(self.numbers[np.isfinite(self.numbers)])

    @property
    def variety(self) -> int:
        return len(self._distinct)

    @cached_property
    def step(self) -> float:
        """The last decimal place that its numbers are recorded to, or 0 if they are not rounded."""
        x = self._distinct[abs(self._distinct) < 1e15][:: self.variety // 1000 + 1]
        noise = 2e-7 if np.array_equal(x, x.astype(np.float32)) else 1e-12  # a REAL, or once one
        for digits in range(7 if len(x) else 0):
            off = abs(x - x.round(digits))
            if np.mean(off <= np.minimum(noise * abs(x), 0.1 ** (digits + 1))) >= 0.95:
                return round(0.1**digits, digits)
        return 0.0

    def is_id(self, name: str) -> bool:
        """Whether its numbers only name things, so that their size means nothing."""
        return self.measures == "number" and self.step == 1 and is_named_id(name)

    @cached_property
    def is_set(self) -> np.ndarray:
        """Whether each value is other than NULL, zero and false."""
        if pa.types.is_boolean(self.array.type):
            return self.array.fill_null(False).to_numpy(zero_copy_only=False)
        return ~self.nulls & (self.is_text or self.is_date or self.numbers != 0)


class Columns(dict[str, Values]):
    def __init__(self, batch: Batch) -> None:
        pairs = zip(batch.column_names, batch.columns, strict=True)
        super().__init__((n, Values(x)) for n, x in pairs if kind_of(x.type) != "other")
        self.rows = batch.num_rows

    @classmethod
    def of(cls, batch: "Batch | Columns") -> "Columns":
        return batch if isinstance(batch, Columns) else cls(batch)

    def take(self, rows: np.ndarray) -> "Columns":
        return Columns(pa.table({name: x.array.take(rows) for name, x in self.items()}))

    def changed(self, name: str, numbers: np.ndarray) -> "Columns":
        twin = copy(self)
        twin[name] = Values(pa.array(numbers))
        return twin

    @cached_property
    def measured(self) -> list[str]:
        """The columns of numbers and dates that vary."""
        return [
            name for name, x in self.items() if x.measures and x.variety > 1 and not x.is_id(name)
        ]

    @cached_property
    def some_numbers(self) -> np.ndarray:
        """The `measured` columns by some rows in random order, for searches to screen with."""
        rows = np.random.default_rng(0).permutation(self.rows)[:_SCREENED_ROWS]
        found = np.array([self[name].numbers[rows] for name in self.measured])
        return np.where(np.isfinite(found), found, np.nan).reshape(len(self.measured), len(rows))

    @cached_property
    def correlations(self) -> np.ndarray:
        """Between the normal scores of the `measured` columns."""
        scores = np.zeros_like(self.some_numbers)
        for line, x in zip(scores, self.some_numbers, strict=True):
            known = np.sort(x[~np.isnan(x)])
            ranks = (known.searchsorted(x) + known.searchsorted(x, "right")) / 2
            line[:] = np.where(np.isnan(x), 0, ndtri((ranks + 0.5) / (len(known) + 1)))
        scores -= scores.mean(1, keepdims=True)
        scores /= np.linalg.norm(scores, axis=1, keepdims=True).clip(1e-9)
        return scores @ scores.T


def _matching(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(texts, pattern), texts, None)


def _floats(values: pa.Array) -> np.ndarray:
    return values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, without dictionary or view encoding."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if is_text(column.type):
        column = column.cast(pa.large_string())
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def as_text(values: pa.Array) -> pa.Array:
    """Equal values get equal text, whether typed as integer, float or decimal."""
    if pa.types.is_floating(values.type):
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**53))
        integers = pc.if_else(whole, values, None).cast(pa.int64())
        return pc.coalesce(integers.cast(pa.string()), values.cast(pa.string()))
    if pa.types.is_timestamp(values.type) and values.type.tz:
        values = values.cast(pa.timestamp(values.type.unit, "UTC"))
    text = values.cast(pa.string())
    if pa.types.is_decimal(values.type) or pa.types.is_temporal(values.type):
        return pc.replace_substring_regex(text, r"(?:(\.\d*[1-9])|\.)0*(Z?)$", r"\1\2")
    return text
