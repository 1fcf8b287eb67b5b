"""Arrow columns as the few types that warehouses share, and back again."""

import datetime
import json
import sys
from collections.abc import Callable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

TYPES = {
    "boolean": "BOOLEAN",
    "integer": "BIGINT",
    "double": "DOUBLE PRECISION",
    "decimal": "DECIMAL({precision},{scale})",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
    "text": "VARCHAR",
}

_FIRST, _LAST = datetime.datetime.min, datetime.datetime.max


def marked(name: str, type_: pa.DataType, sql_type: str) -> pa.Field:
    """A column that remembers its SQL type, as a UUID must so that a saved key still joins."""
    return pa.field(name, type_, metadata={"sql_type": sql_type})


def mark_of(column: pa.Field) -> str:
    return (column.metadata or {}).get(b"sql_type", b"").decode()


def _shared(type_: pa.DataType) -> tuple[str, pa.DataType]:
    """The family of a type, and the Arrow type in which that family is sent."""
    is_a = pa.types
    if is_a.is_dictionary(type_):
        return _shared(type_.value_type)
    if is_a.is_boolean(type_):
        return "boolean", type_
    if is_a.is_uint64(type_):
        return "decimal", pa.decimal128(20, 0)
    if is_a.is_integer(type_) or is_a.is_duration(type_):
        return "integer", pa.int64()
    if is_a.is_floating(type_):
        return "double", pa.float64()
    if is_a.is_decimal(type_) and type_.precision <= 38:
        return "decimal", pa.decimal128(type_.precision, type_.scale)
    if is_a.is_date(type_):
        return "date", pa.date32()
    if is_a.is_timestamp(type_):
        zone = "UTC" if type_.tz else None
        return "timestamptz" if zone else "timestamp", pa.timestamp("us", zone)
    return "text", pa.string()


def sql_type(column: pa.Field, types: Mapping[str, str]) -> str:
    family, sent = _shared(column.type)
    name = types.get(mark_of(column)) or types.get(family, types["text"])
    return name.format(precision=sent.precision, scale=sent.scale) if family == "decimal" else name


def flatten(batch: pa.RecordBatch, types: Mapping[str, str]) -> pa.RecordBatch:
    """The batch in the types that `sql_type` declares."""
    return pa.record_batch([_flat(values, types) for values in batch.columns], batch.schema.names)


def tuples(batch: pa.RecordBatch, types: Mapping[str, str]) -> list[tuple]:
    columns = flatten(batch, types).columns
    return list(zip(*(values.to_pylist() for values in columns), strict=True))


def _flat(values: pa.Array, types: Mapping[str, str]) -> pa.Array:
    family, sent = _shared(values.type)
    if _is_json(values.type):
        texts = [x if x is None else json.dumps(x, default=str) for x in values.to_pylist()]
        return pa.array(texts, sent)
    if _is_binary(values.type):
        return pa.array([x if x is None else x.hex() for x in values.to_pylist()], sent)
    values = pc.cast(values, options=pc.CastOptions(sent, allow_time_truncate=True))
    if pa.types.is_temporal(sent):  # no engine but DuckDB takes every date that Arrow holds
        first, last = (pa.scalar(end).cast(sent) for end in (_FIRST, _LAST))
        values = pc.if_else(pc.less(values, first), first, values)
        values = pc.if_else(pc.greater(values, last), last, values)
    return values if family in types else values.cast(pa.string())


def legible(table: pa.Table) -> pa.Table:
    """The table with each column as text that has a date outside Python's years 1 to 9999."""
    for i, values in enumerate(table.columns):
        if pa.types.is_date(values.type) or pa.types.is_timestamp(values.type):
            try:
                pc.min_max(values).as_py()
            except (OverflowError, ValueError):
                table = table.set_column(i, table.column_names[i], values.cast(pa.string()))
    return table


def restore(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """A batch read from a saved table, with the names and types that it had before."""
    columns = [_restored(*pair) for pair in zip(batch.columns, schema.types, strict=True)]
    return pa.record_batch(columns, schema=schema)


def _restored(values: pa.Array, type_: pa.DataType) -> pa.Array:
    if values.null_count == len(values):
        return pa.nulls(len(values), type_)
    if pa.types.is_dictionary(type_):
        return _restored(values, type_.value_type).dictionary_encode().cast(type_)
    read: Callable[[str], object] | None = None
    if values.type in (pa.string(), pa.large_string()):
        if _is_json(type_):
            read = json.loads
        elif _is_binary(type_):
            read = bytes.fromhex
        elif pa.types.is_time(type_):
            read = datetime.time.fromisoformat
    if pa.types.is_float64(values.type):  # MySQL has only the largest double for infinity
        endless = pc.equal(pc.abs(values), sys.float_info.max)
        values = pc.if_else(endless, pc.multiply(values, 2.0), values)
    if read is None:
        return values.cast(type_)
    parsed = [x if x is None else read(x) for x in values.to_pylist()]
    try:
        return pa.array(parsed, type_)
    except pa.ArrowException:  # JSON held its dates or decimals as text
        return pa.array(parsed).cast(type_)


def _is_json(type_: pa.DataType) -> bool:
    return pa.types.is_nested(type_) or pa.types.is_interval(type_)


def _is_binary(type_: pa.DataType) -> bool:
    return type_ in (pa.binary(), pa.large_binary(), pa.binary_view())
