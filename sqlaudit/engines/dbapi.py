"""Engines that are reached through a DB-API cursor, whose rows come as Python values."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql, storage
from sqlaudit.engines.base import BATCH_ROWS
from sqlaudit.engines.remote import Remote
from sqlaudit.engines.sql import Expr

_INSERTED_ROWS = 8000
_LONGEST_INSERT = 900_000  # characters


class DbApi(Remote):
    _running: Any = None

    def _open_cursor(self) -> Any:
        return self.connection.cursor()

    @contextmanager
    def _cursor(self, text: str) -> Iterator[Any]:
        """A cursor that has run a statement."""
        self._close_cursor()  # a stream that its reader gave up on may still hold the connection
        with self.errors():
            cursor = self._running = self._open_cursor()
            cursor.execute(text)
            yield cursor
        self._close_cursor()

    def _close_cursor(self) -> None:
        cursor, self._running = self._running, None
        with suppress(Exception):
            cursor.close()

    def _fields(self, cursor: Any) -> list[pa.Field]:
        """A result's columns. The null type lets the values decide."""
        return [pa.field(column[0], pa.null()) for column in cursor.description]

    def _fetch(self, text: str) -> pa.Table:
        with self._cursor(text) as cursor:
            rows = cursor.fetchall()
            fields = self._fields(cursor)
        columns = to_columns(rows, [column.type for column in fields])
        typed = [column.with_type(x.type) for column, x in zip(fields, columns, strict=True)]
        return pa.table(columns, schema=pa.schema(typed))

    def _execute(self, text: str) -> None:
        with self._cursor(text) as cursor:
            if cursor.description:
                cursor.fetchall()

    def stream(self, query: Expr) -> pa.RecordBatchReader:
        schema = self.schema(query)

        def batches() -> Iterator[pa.RecordBatch]:
            entry = self.announce(query)
            with self._cursor(entry.sql) as cursor:
                while rows := cursor.fetchmany(BATCH_ROWS):
                    entry.rows += len(rows)
                    yield pa.record_batch(to_columns(rows, schema.types), schema.names).cast(schema)

        return pa.RecordBatchReader.from_batches(schema, batches())

    def list_tables(self, schema: str) -> set[str] | None:
        found = self._rows(_TABLES, schema=schema)
        return {name for (name,) in found if name} if found else None

    def _values(self, batch: pa.RecordBatch) -> list[tuple]:
        columns = storage.flatten(batch, self.traits.types).columns
        return list(zip(*(values.to_pylist() for values in columns), strict=True))

    def _load(self, table: exp.Table, batch: pa.RecordBatch) -> None:
        rows = self._values(batch)
        pending = [
            rows[start : start + _INSERTED_ROWS] for start in range(0, len(rows), _INSERTED_ROWS)
        ]
        while pending:
            part = pending.pop()
            statement = self._insert_rows(table, batch.schema, part)
            if len(statement) > _LONGEST_INSERT and len(part) > 1:
                pending += [part[::2], part[1::2]]
            else:
                self.execute(statement)

    def _insert_rows(self, table: exp.Table, schema: pa.Schema, rows: list[tuple]) -> str:
        """As literals, since drivers do not agree on how parameters are written."""
        tuples = (self.render(exp.Tuple(expressions=[*map(sql.literal, row)])) for row in rows)
        return f"{self._insert(table, schema.names)}VALUES {', '.join(tuples)}"


_TABLES = """
SELECT t.table_name FROM information_schema.schemata AS s
LEFT JOIN information_schema.tables AS t ON t.table_schema = s.schema_name
WHERE s.schema_name = $schema
"""


def to_columns(rows: Sequence[Sequence], types: Sequence[pa.DataType]) -> list[pa.Array]:
    columns = list(zip(*rows, strict=True)) if rows else [()] * len(types)
    return [_array(values, type_) for values, type_ in zip(columns, types, strict=True)]


def _array(values: Sequence, type_: pa.DataType) -> pa.Array:
    """The values in the given type, if it holds them unchanged; else in one that does."""
    if type_ == pa.json_():
        return _texts(values).cast(type_)
    try:
        is_wide = pa.types.is_decimal(type_) or type_ == pa.uint64()
        array = pa.array(values, type_ if is_wide else None)
    except (pa.ArrowException, OverflowError, TypeError):  # of mixed types
        array = _texts(values)
    if array.type == pa.uuid() or (type_ == pa.string() and array.type != type_):
        return _texts(values)
    if type_ == pa.null() or (type_ == pa.bool_() and not set(values) <= {0, 1, None}):
        return array
    try:
        return array.cast(type_)
    except pa.ArrowException:
        return array


def _texts(values: Sequence) -> pa.Array:
    return pa.array([x if x is None else str(x) for x in values], pa.string())


def with_booleans(schema: pa.Schema, query: exp.Select) -> pa.Schema:
    """For engines that give a comparison as 0 or 1."""
    for i, shown in enumerate([] if query.is_star else query.selects):
        if isinstance(shown.unalias().unnest(), exp.Predicate | exp.Connector | exp.Not):
            schema = schema.set(i, schema[i].with_type(pa.bool_()))
    return schema


def row_text(columns: Sequence[Expr], seed: int) -> Expr:
    """A seed and a row's values as one text, for engines that can hash only text."""
    texts = [sql.fill("COALESCE(CAST($x AS TEXT), '')", x=column) for column in columns]
    return sql.joined([sql.literal(str(seed)), *texts])
