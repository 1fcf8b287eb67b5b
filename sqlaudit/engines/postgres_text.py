"""The CSV that PostgreSQL's COPY writes, as typed Arrow columns."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sqlaudit.engines import storage

NUMERIC = 1700
_BY_OID = {
    16: pa.bool_(),
    17: pa.binary(),
    20: pa.int64(),
    21: pa.int16(),
    23: pa.int32(),
    114: pa.json_(),
    700: pa.float32(),
    701: pa.float64(),
    1082: pa.date32(),
    1114: pa.timestamp("us"),
    1184: pa.timestamp("us", "UTC"),
    3802: pa.json_(),
}
_ENDS = {"infinity": "9999-12-31", "-infinity": "0001-01-01", "": "NaT"}
_MARKED = {
    790: (pa.decimal128(38, 4), "money"),
    1186: (pa.duration("us"), "interval"),
    2950: (pa.string(), "uuid"),
}


def field(name: str, oid: int, modifier: int) -> pa.Field:
    """A result's column. Types that Arrow lacks, such as enums and arrays, are text."""
    if oid in _MARKED:
        return storage.marked(name, *_MARKED[oid])
    if oid != NUMERIC:
        return pa.field(name, _BY_OID.get(oid, pa.string()))
    precision, scale = divmod(modifier - 4, 65_536)
    if 0 <= scale <= precision <= 38:
        return pa.field(name, pa.decimal128(precision, scale))
    return storage.marked(name, pa.string(), "numeric")  # whose type depends on its values


def sized(column: pa.Field, long_whole: bool) -> pa.Field:
    """A double, unless it holds whole numbers that a double would round, such as ids."""
    return pa.field(column.name, pa.decimal128(38, 0) if long_whole else pa.float64())


def parse(text: bytes, schema: pa.Schema) -> pa.Table:
    names = [str(i) for i in range(len(schema))]
    direct = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    read_as = [t if any(test(t) for test in direct) else pa.string() for t in schema.types]
    table = csv.read_csv(
        pa.py_buffer(b"\n" + text),  # else a first value that starts with a BOM would lose it
        csv.ReadOptions(
            column_names=names, skip_rows=1, block_size=len(text) + 2, use_threads=False
        ),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict(zip(names, read_as, strict=True)),
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    return typed(table, schema)


def typed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    columns = [_typed(*pair) for pair in zip(table.columns, schema.types, strict=True)]
    return pa.table(columns, schema=schema)


def _typed(values: pa.ChunkedArray, type_: pa.DataType) -> pa.ChunkedArray:
    if values.type == type_:
        return values
    if isinstance(values.type, pa.OpaqueType):
        values = values.cast(values.type.storage_type)
    if pa.types.is_binary(type_):
        return pa.array([x and bytes.fromhex(x[2:]) for x in values.to_pylist()], type_)
    if pa.types.is_duration(type_):
        values = values.cast(pa.int64())
    elif pa.types.is_decimal(type_):
        values = pc.if_else(pc.equal(pc.utf8_lower(values), "nan"), None, values)
    elif pa.types.is_temporal(type_):
        with suppress(pa.ArrowInvalid):
            return values.cast(type_)
        moments = np.array([*map(_for_numpy, values.to_pylist())], "datetime64[us]")
        return pa.array(moments, from_pandas=True).cast(type_)
    return values.cast(type_)


def _for_numpy(moment: str | None) -> str:
    """Unlike Arrow, NumPy reads any year. It has a year 0, which PostgreSQL calls 1 BC."""
    text = _ENDS.get(moment or "") or (moment or "").replace("+00", "")
    return f"{1 - int(text[:4]):05}{text[4:-3]}" if text.endswith(" BC") else text


def join(parts: list[pa.Table], schema: pa.Schema) -> pa.Table:
    """A whole result, with each unsized NUMERIC settled by its values."""
    table = pa.concat_tables(parts) if parts else schema.empty_table()
    for i, column in enumerate(schema):
        if storage.mark_of(column) == "numeric":
            whole = pc.all(pc.match_substring_regex(table[i], r"^-?\d{1,38}(\.0*)?$")).as_py()
            long = whole and pc.max(pc.abs(table[i].cast(pa.float64()))).as_py() >= 9e15
            column = sized(column, long)
            table = table.set_column(i, column, table[i].cast(column.type))
    return table
