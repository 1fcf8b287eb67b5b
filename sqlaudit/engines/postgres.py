"""PostgreSQL, through psycopg. Rows travel by COPY, in both directions."""

import io
from collections.abc import Generator, Iterator
from typing import Any

import psycopg
import pyarrow as pa
from psycopg.pq import ExecStatus, TransactionStatus
from pyarrow import csv
from sqlglot import exp

from sqlaudit.engines import postgres_text, storage
from sqlaudit.engines.address import Address
from sqlaudit.engines.postgres_session import PostgresSession

_BYTES_AT_ONCE = 4_000_000


def connect_psycopg(address: Address, **defaults: Any) -> Any:
    given = {"host": address.host, "port": address.port, "dbname": address.path}
    given |= {"user": address.user, "password": address.password}
    defaults |= {"fallback_application_name": "sqlaudit", "connect_timeout": 15}
    settings: dict[str, Any] = (
        defaults | {name: value for name, value in given.items() if value} | address.options
    )
    return psycopg.connect(autocommit=True, prepare_threshold=None, **settings)


class Postgres(PostgresSession):
    def _connect(self, address: Address) -> Any:
        return connect_psycopg(address)

    def _is_idle(self) -> bool:
        return self.connection.info.transaction_status == TransactionStatus.IDLE

    def _autocommits(self) -> bool:
        return self.connection.autocommit

    def _explain(self, error: Exception) -> str:
        message = super()._explain(error)
        if self.connection is None:
            return message.rpartition("failed: ")[2].removeprefix("FATAL:").strip()
        if self.connection.closed:
            return f"The connection to PostgreSQL was lost ({message}). Connect again and retry."
        if isinstance(error, psycopg.errors.DependentObjectsStillExist):
            return f"{message}. Change or drop that view, or save under another name."
        return message

    def _execute(self, text: str) -> None:
        self._end_copy()
        with self.errors(), psycopg.Cursor(self.connection) as cursor:
            cursor.execute(text.encode(), prepare=False)

    def _cancel(self) -> None:
        """psycopg leaves an interrupted COPY half read, and the connection busy with it."""
        self._end_copy()
        server = self.connection.pgconn
        if server.transaction_status == TransactionStatus.ACTIVE:
            self.connection.cancel_safe()
            while result := server.get_result():
                if result.status == ExecStatus.COPY_IN:
                    server.put_copy_end(b"interrupted")
                while result.status == ExecStatus.COPY_OUT and server.get_copy_data(0)[0] > 0:
                    pass

    def _describe(self, text: str) -> pa.Schema:
        server = self.connection.pgconn
        result = server.prepare(b"", text.encode())
        if result.status == ExecStatus.COMMAND_OK:
            result = server.describe_prepared(b"")
        if result.status != ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result)
        return pa.schema(
            postgres_text.field(result.fname(i).decode(), result.ftype(i), result.fmod(i))
            for i in range(result.nfields)
        )

    def _copy_out(self, text: str, schema: pa.Schema) -> Generator[pa.Table, None, None]:
        statement = f"COPY ({self._sent_exactly(text, schema)}\n) TO STDOUT (FORMAT csv)".encode()
        with psycopg.Cursor(self.connection) as cursor, cursor.copy(statement) as copy:
            lines = bytearray()
            for more in self._arrivals(copy):
                lines += more
                if len(lines) >= _BYTES_AT_ONCE:
                    yield postgres_text.parse(bytes(lines), schema)
                    lines.clear()
        if lines:
            yield postgres_text.parse(bytes(lines), schema)

    def _arrivals(self, copy: psycopg.Copy) -> Iterator[bytearray]:
        """psycopg waits for a line; those that came with it are read three times as fast."""
        server, size = self.connection.pgconn, 0
        while size == 0 and (lines := bytearray(copy.read())):
            size, line = server.get_copy_data(1)
            while size > 0:
                lines += line
                size, line = server.get_copy_data(1)
            yield lines
        for result in list(iter(server.get_result, None)):  # if the end came with them
            if result.status != ExecStatus.COMMAND_OK:
                raise psycopg.errors.error_from_result(result)

    def _load(self, table: exp.Table, batch: pa.RecordBatch) -> None:
        text = io.BytesIO()
        flat = storage.flatten(batch, self.traits.types)
        csv.write_csv(flat, text, csv.WriteOptions(include_header=False))
        target = f"{self.render(table)} ({self._listed(batch.schema.names)})"
        statement = self.announce(f"COPY {target} FROM STDIN (FORMAT csv)").sql.encode()
        with self.errors(), psycopg.Cursor(self.connection) as cursor, cursor.copy(statement) as to:
            to.write(text.getbuffer())
