"""Engines that are reached through a DB-API cursor, whose rows come as Python values."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines.base import BATCH_ROWS, Engine
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError


class DbApi(Engine):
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
            rows, schema = cursor.fetchall(), pa.schema(self._fields(cursor))
        if rows and (exact := self._sent_exactly(text, schema)) != text:
            with self._cursor(exact) as cursor:
                rows = cursor.fetchall()
        columns = self._columns(rows, schema.types)
        typed = [column.with_type(x.type) for column, x in zip(schema, columns, strict=True)]
        return pa.table(columns, schema=pa.schema(typed))

    def _execute(self, text: str) -> None:
        with self._cursor(text) as cursor:
            if cursor.description:
                cursor.fetchall()

    def stream(self, query: Expr) -> pa.RecordBatchReader:
        schema = self.schema(query)

        def batches() -> Iterator[pa.RecordBatch]:
            entry = self.announce(query)
            for rows in self._chunks(self._sent_exactly(entry.sql, schema)):
                entry.rows += len(rows)
                yield pa.record_batch(self._columns(rows, schema.types), schema.names).cast(schema)

        return pa.RecordBatchReader.from_batches(schema, batches())

    def _chunks(self, text: str) -> Iterator[Sequence]:
        with self._cursor(text) as cursor:
            while rows := cursor.fetchmany(BATCH_ROWS):
                yield rows

    def _columns(self, rows: Sequence, types: Sequence[pa.DataType]) -> list[pa.Array]:
        if rows and isinstance(rows[0], Mapping):
            if len(rows[0]) < len(types):
                raise AuditError("Two columns have one name, so this cursor loses one. Rename it.")
            rows = [tuple(row.values()) for row in rows]
        columns = zip(*rows, strict=True) if rows else [()] * len(types)
        return [self._array(values, type_) for values, type_ in zip(columns, types, strict=True)]

    def _array(self, values: Sequence, type_: pa.DataType) -> pa.Array:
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
        with suppress(pa.ArrowException):
            return array.cast(type_)
        return array


def _texts(values: Sequence) -> pa.Array:
    return pa.array([x if x is None else str(x) for x in values], pa.string())


def with_booleans(schema: pa.Schema, query: exp.Select) -> pa.Schema:
    """For engines that give a comparison as 0 or 1."""
    for i, shown in enumerate([] if query.is_star else query.selects):
        if isinstance(shown.unalias().unnest(), exp.Predicate | exp.Connector | exp.Not):
            schema = schema.set(i, schema[i].with_type(pa.bool_()))
    return schema
