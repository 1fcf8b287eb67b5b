"""A column of any type as integer codes into its distinct values, written as text."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Batch = pa.Table | pa.RecordBatch
MISSING = -1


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


def encode(column: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Each row's code, `MISSING` for NULL and NaN, and the text of each code."""
    values = plain(column)
    if pa.types.is_floating(values.type):
        values = values.cast(pa.float64())
        values = pc.if_else(pc.is_nan(values), None, pc.add(values, 0.0))  # -0.0 + 0.0 is 0.0
    try:
        encoded = values.dictionary_encode()
        return encoded.indices.fill_null(MISSING).to_numpy(), as_text(encoded.dictionary)
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs and raw bytes
        return np.full(len(values), MISSING), pa.array([], pa.string())


def positions(column: pa.Array | pa.ChunkedArray, known: Sequence[str] | pa.Array) -> np.ndarray:
    """Where each row's text is in `known`, or `MISSING`."""
    codes, levels = encode(column)
    found = pc.index_in(levels, value_set=pa.array(known, pa.string()))
    return np.append(found.fill_null(MISSING).to_numpy(), np.int64(MISSING))[codes]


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
