"""Any ADBC connection, read and written as Arrow."""

import uuid
from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import postgres_text, storage
from sqlaudit.engines.other import Unknown
from sqlaudit.engines.postgres_session import PostgresSession
from sqlaudit.engines.streaming import Streaming
from sqlaudit.engines.writable import Writable

_STATUS = "adbc.postgresql.transaction_status"
_OIDS = {"money": 790, "interval": 1186, "numeric": 1700, "uuid": 2950}


class _Adbc(Streaming, Writable):
    def _execute(self, text: str) -> None:
        with self.errors(), self.connection.cursor() as cursor:
            cursor.execute(text)

    def _read(self, text: str) -> Generator[pa.Table, None, None]:
        with self.connection.cursor() as cursor:
            cursor.execute(text)
            with cursor.fetch_record_batch() as batches:
                yield batches.schema.empty_table()
                yield from map(pa.table, batches)

    def _sendable(self, batch: pa.RecordBatch) -> pa.Table:
        return pa.table(storage.flatten(batch, self.traits.types))

    def _load(self, table: exp.Table, batch: pa.RecordBatch) -> None:
        self.announce(self._insert(table, batch.schema.names))
        rows = self._sendable(batch)
        with self.errors(), self.connection.cursor() as cursor:
            cursor.adbc_ingest(table.name, rows, "append", db_schema_name=table.db or None)


class Adbc(_Adbc, Unknown):
    """To an engine of which only the dialect is known."""


class AdbcPostgres(PostgresSession, _Adbc):
    def _is_idle(self) -> bool:
        return self.connection.adbc_connection.get_option(_STATUS) == "idle"

    def _autocommits(self) -> bool:
        return self.connection.adbc_connection.get_option("adbc.connection.autocommit") == "true"

    def _execute(self, text: str) -> None:
        self._end_copy()
        super()._execute(text)

    def _describe(self, text: str) -> pa.Schema:
        with self.connection.cursor() as cursor:
            return pa.schema(map(_field, cursor.adbc_execute_schema(text)))

    def _copy_out(self, text: str, schema: pa.Schema) -> Generator[pa.Table, None, None]:
        with closing(self._read(self._sent_exactly(text, schema))) as parts:
            for part in parts:
                yield postgres_text.typed(part, schema)

    def _sendable(self, batch: pa.RecordBatch) -> pa.Table:
        rows = super()._sendable(batch)
        for i, column in enumerate(batch.schema):
            if storage.mark_of(column) == "uuid":
                sixteen = [text and uuid.UUID(text).bytes for text in batch[i].to_pylist()]
                rows = rows.set_column(i, column.name, pa.array(sixteen, pa.binary()))
        return rows


def _field(column: pa.Field) -> pa.Field:
    """The types that psycopg's rows get, so that findings do not depend on the driver."""
    said = column.metadata or {}
    name = said.get(b"POSTGRESQL:type", b"").decode()
    if name in _OIDS:
        return postgres_text.field(
            column.name, _OIDS[name], int(said.get(b"POSTGRESQL:typmod", -1))
        )
    if isinstance(column.type, pa.OpaqueType) or pa.types.is_nested(column.type) or name == "time":
        return storage.marked(column.name, pa.string(), "other")
    return column.remove_metadata()


def adopt(connection: Any, dialect: str | None) -> Writable:
    with suppress(Exception):  # asked first, since asking for the vendor begins a transaction
        connection.adbc_connection.get_option(_STATUS)
        return AdbcPostgres(connection)
    with suppress(Exception):  # a driver need not say whose it is
        dialect = dialect or connection.adbc_get_info()["vendor_name"].lower()
    return Adbc(connection, dialect)
