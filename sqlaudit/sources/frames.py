"""pandas, Polars and Arrow tables become Arrow, without a copy where they already are."""

import re
import sys
from contextlib import suppress
from typing import Any

import pyarrow as pa

from sqlaudit.errors import AuditError
from sqlaudit.sources.names import distinct_names

PANDAS_INDEX = re.compile(r"__index_level_\d+__$")


def is_frame(data: Any) -> bool:
    return hasattr(data, "__arrow_c_stream__") or _is(data, "polars", "LazyFrame")


def to_arrow(frame: Any) -> pa.Table:
    try:
        if _is(frame, "pandas", "DataFrame"):
            table = _from_pandas(frame)
        elif _is(frame, "polars", "DataFrame") or _is(frame, "polars", "LazyFrame"):
            table = frame.lazy().collect().to_arrow()
        else:
            table = pa.table(frame)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise AuditError(f"Cannot read the {type(frame).__name__} as a table: {error}") from None
    table = table.drop_columns([*filter(PANDAS_INDEX.match, table.column_names)])
    if not table.num_columns:
        raise AuditError("The frame has no columns, so there is nothing to audit.")
    columns = [_scannable(values) for values in table.columns]
    return pa.table(columns, names=distinct_names(table.column_names))


def _is(data: Any, library: str, kind: str) -> bool:
    """Asks without importing: nobody holds a frame of a library that is not loaded."""
    return library in sys.modules and isinstance(data, getattr(sys.modules[library], kind))


def _from_pandas(frame: Any) -> pa.Table:
    """A named index is data; an unnamed one only numbers the rows."""
    index = frame.index
    levels = [
        (name, index.get_level_values(at))
        for at, name in enumerate(index.names)
        if name is not None and name not in frame.columns
    ]
    columns = [*levels, *frame.items()]
    names = [
        "_".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)
        for name, _ in columns
    ]
    return pa.table([_from_series(values) for _, values in columns], names=names)


def _from_series(values: Any) -> pa.Array | pa.ChunkedArray:
    if values.dtype == "category":
        codes = values.array.codes
        return _from_series(values.array.categories).take(pa.array(codes, mask=codes < 0))
    with suppress(pa.ArrowException, OverflowError, TypeError):
        try:
            array = pa.array(values, from_pandas=True)
        except OverflowError:
            array = pa.array(values, pa.uint64(), from_pandas=True)
        if not getattr(array.type, "extension_name", "").startswith("pandas."):
            return array
    # Mixed objects, periods and intervals are text, as pandas prints them.
    pairs = zip(values, values.isna(), strict=True)
    return pa.array([None if missing else str(value) for value, missing in pairs], pa.string())


def _scannable(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_float16(values.type):
        return values.cast(pa.float32())
    return values.cast(pa.string()) if pa.types.is_null(values.type) else values
