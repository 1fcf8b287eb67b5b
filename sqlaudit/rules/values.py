"""A column of any type as codes into its distinct texts, and as numbers."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Batch: TypeAlias = pa.Table | pa.RecordBatch
MISSING = -1
NUMBER = r"^\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*$"

_CALENDAR = (-62_135_596_800e3, 253_402_300_800e3)  # the years 1 to 9999, in ms
_FOREVER = 9e15  # where engines put the dates 'infinity' and '-infinity'


class Values:
    """One column. Each reading is made once, for all rules."""

    def __init__(self, column: pa.Array | pa.ChunkedArray) -> None:
        self.array = plain(column)
        self.is_text = is_text(column.type)
        self.is_date = pa.types.is_date(column.type) or pa.types.is_timestamp(column.type)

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

    @cached_property
    def numbers(self) -> np.ndarray:
        """NaN where there is no number. A date is in ms, and infinite if it is off the calendar."""
        values, types = self.array, pa.types
        if self.is_date:
            values = values.cast(pa.timestamp("ms", getattr(values.type, "tz", None)), safe=False)
            ms = _floats(values.cast(pa.int64()))
            off = ((ms < _CALENDAR[0]) | (ms >= _CALENDAR[1])) & (abs(ms) < _FOREVER)
            return np.where(off, np.copysign(np.inf, ms), ms)
        if self.is_text:
            texts = pc.if_else(pc.match_substring_regex(self.levels, NUMBER), self.levels, None)
            return self.by_row(_floats(pc.utf8_trim_whitespace(texts)), np.nan)
        if any(
            test(values.type) for test in (types.is_integer, types.is_floating, types.is_decimal)
        ):
            return _floats(values)
        return np.full(len(values), np.nan)


class Columns(dict[str, Values]):
    def __init__(self, batch: Batch) -> None:
        super().__init__(zip(batch.column_names, map(Values, batch.columns), strict=True))
        self.rows = batch.num_rows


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
