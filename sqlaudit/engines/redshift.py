"""Redshift, through psycopg. It has no COPY to a client and no savepoints."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from itertools import islice
from typing import Any

import psycopg
import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import cloud_dialects, postgres_text, sql
from sqlaudit.engines.address import Address
from sqlaudit.engines.base import BATCH_ROWS
from sqlaudit.engines.dbapi import DbApi
from sqlaudit.engines.postgres import connect_psycopg
from sqlaudit.engines.writable import Writable


class Redshift(DbApi, Writable):
    traits = cloud_dialects.REDSHIFT

    def _connect(self, address: Address) -> Any:
        # It calls its encoding UNICODE, a name that psycopg does not know.
        connection = connect_psycopg(address, port=5439, client_encoding="utf8")
        connection.execute("SET timezone TO 'UTC'")
        return connection

    def _open_cursor(self) -> Any:
        return psycopg.Cursor(self.connection, row_factory=psycopg.rows.tuple_row)

    def _fields(self, cursor: Any) -> list[pa.Field]:
        return [
            pa.field(x.name, pa.float64())
            if x.type_code == postgres_text.NUMERIC and x.precision is None
            else postgres_text.field(x.name, x.type_code, cursor.pgresult.fmod(i))
            for i, x in enumerate(cursor.description)
        ]

    def _chunks(self, text: str) -> Iterator[Sequence]:
        """A plain cursor would hold the whole result in memory."""
        with self.errors(), closing(self._open_cursor().stream(text)) as rows:
            self._running = rows
            while chunk := list(islice(rows, BATCH_ROWS)):
                yield chunk

    def transaction(self) -> AbstractContextManager:
        if self.connection.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            return nullcontext()
        return self._block("BEGIN" if self.connection.autocommit else "SELECT 1")

    def clear(self, table: exp.Table, schema: pa.Schema) -> None:
        """In place, because views and grants belong to the table and not to its name."""
        if not table.db or table.name not in (self.list_tables(table.db) or ()):
            self.create_table(table, schema)
            return
        target = self.render(table)
        old = self.column_types(self.schema(sql.select([exp.Star()], table.copy())))
        changes = self._alterations(old, self.column_types(schema))
        self.execute(f"DELETE FROM {target}")
        # It takes one change at a time, and a table never loses its last column.
        for change in changes and ["ADD sqlaudit_spare BOOLEAN", *changes, "DROP sqlaudit_spare"]:
            self.execute(f"ALTER TABLE {target} {change}")
