"""MySQL 8 and later, through PyMySQL."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import compress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlaudit.engines import dialects, sql, storage
from sqlaudit.engines.address import Address, boolean
from sqlaudit.engines.dbapi import DbApi, with_booleans
from sqlaudit.engines.writable import Writable
from sqlaudit.errors import AuditError, EngineError

_TINY, _FLOAT, _BIGINT, _BIT, _DECIMAL = 1, 4, 8, 16, 246
_BY_CODE = {
    **dict.fromkeys((_TINY, 2, 3, 9, 13), pa.int64()),
    5: pa.float64(),
    7: pa.timestamp("us", "UTC"),
    10: pa.date32(),
    12: pa.timestamp("us"),
    245: pa.json_(),
}
_BINARY_CHARSET, _UNSIGNED, _BINARY = 63, 32, 128
_YEAR_ZERO = pa.scalar(-719_528, pa.date32())

_SETTINGS = {
    "time_zone": "'+00:00'",
    "sql_mode": "REGEXP_REPLACE(@@sql_mode, 'NO_(BACKSLASH|ZERO)[A-Z_]+|TRADITIONAL', '')",
    "character_set_client": "utf8mb4",
    "character_set_results": "utf8mb4",
    "collation_connection": "IF(@@character_set_connection = 'utf8mb4', @@collation_connection, "
    "@@default_collation_for_utf8mb4)",
    "div_precision_increment": "12",  # else AVG rounds to four decimals
    "net_write_timeout": "3600",  # the server waits while we score a batch
}

_SSL_MODES = {
    "disabled": {"ssl_disabled": True},
    "preferred": {},
    "required": {"ssl": {"verify_mode": False}},
    "verify_ca": {"ssl_verify_cert": True},
    "verify_identity": {"ssl_verify_cert": True, "ssl_verify_identity": True},
}
_OPTIONS: dict[str, Any] = {
    **dict.fromkeys(("ssl_disabled", "ssl_verify_cert", "ssl_verify_identity"), boolean),
    **dict.fromkeys(("local_infile", "autocommit", "use_unicode", "binary_prefix"), boolean),
    **dict.fromkeys(("connect_timeout", "read_timeout", "write_timeout"), float),
    **dict.fromkeys(("port", "client_flag", "max_allowed_packet"), int),
    "ssl": lambda text: _SSL_MODES["required" if boolean(text) else "disabled"],
    "ssl_mode": lambda text: _SSL_MODES[text.lower()],
}


class MySQL(DbApi, Writable):
    traits = dialects.MYSQL

    def _connect(self, address: Address) -> Any:
        import pymysql

        defaults = os.path.expanduser("~/.my.cnf")
        settings = {"host": address.host, "port": address.port or 0, "user": address.user}
        settings["password"] = address.password or os.environ.get("MYSQL_PWD", "")
        settings["database"] = address.path or None
        settings["read_default_file"] = defaults if os.path.exists(defaults) else None
        options = address.typed_options(_OPTIONS)
        options |= options.pop("ssl", {}) | options.pop("ssl_mode", {})
        return pymysql.connect(**settings | options | {"autocommit": True, "use_unicode": True})

    def _open_cursor(self) -> Any:
        from pymysql.cursors import SSCursor

        return self.connection.cursor(SSCursor)

    def _explain(self, error: Exception) -> str:
        if self.connection is not None and not self.connection.open:
            return "The connection to MySQL was lost. Connect again and retry."
        return str(error.args[1]) if len(error.args) == 2 else super()._explain(error)

    def _cancel(self) -> None:
        """An interrupted read closes the socket, and the server would run on regardless."""
        if not self.connection.open:
            session = self.connection.thread_id()
            self.connection.connect()
            self.connection.kill(session)

    def _fields(self, cursor: Any) -> list[pa.Field]:
        # The description leaves out whether a column is binary or unsigned.
        return [*map(_field, cursor._result.fields)]

    def _array(self, values: Sequence, type_: pa.DataType) -> pa.Array:
        """PyMySQL leaves as text what is no date, such as 0000-00-00. That becomes the year 0."""
        if type_ in (pa.bool_(), pa.uint64()):
            values = [int.from_bytes(x) if isinstance(x, bytes) else x for x in values]
        if not pa.types.is_temporal(type_):
            return super()._array(values, type_)
        invalid = [isinstance(value, str) for value in values]
        dates = pa.array([None if isinstance(value, str) else value for value in values], type_)
        return pc.if_else(invalid, _YEAR_ZERO.cast(type_), dates) if any(invalid) else dates

    def schema(self, query: exp.Select) -> pa.Schema:
        """BOOLEAN is TINYINT(1), which may also hold other small numbers."""
        schema = super().schema(query)
        flags = [x.name for x in schema if x.type == pa.bool_() and not storage.mark_of(x)]
        tests = [sql.fill("MAX(NOT $x IN (0, 1))", x=sql.column(name)) for name in flags]
        others = tests and self.fetch_row(sql.select(tests, query.copy()))
        for name in compress(flags, others):
            schema = schema.set(schema.get_field_index(name), pa.field(name, pa.int64()))
        return with_booleans(schema, query)

    @contextmanager
    def _session(self) -> Iterator[bool]:
        """Our settings for a while. Gives whether the caller has a transaction open."""
        [before] = self._fetch(
            f"SELECT {', '.join(f'@@{n} AS {n}' for n in _SETTINGS)}"
        ).to_pylist()
        self._execute("SET " + ", ".join(f"{name} = {value}" for name, value in _SETTINGS.items()))
        encoding, self.connection.encoding = self.connection.encoding, "utf8"
        try:
            yield bool(self.connection.server_status & 1)
        finally:
            self.connection.encoding = encoding
            with suppress(EngineError):
                escape = self.connection.escape
                self._execute("SET " + ", ".join(f"{n} = {escape(v)}" for n, v in before.items()))

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self._session() as joined:
            if joined:
                yield
                return
            self._execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            with self._block("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY", keep=False):
                yield

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._session() as joined:
            if joined:
                raise AuditError(
                    "Creating a table in MySQL would commit your open transaction. "
                    "Commit it or roll it back, and save again."
                )
            self._fetch("SELECT GET_LOCK('sqlaudit', -1)")
            try:
                yield
                self._execute("COMMIT")
            finally:
                with suppress(EngineError):
                    self._execute("ROLLBACK")
                    self._execute("DO RELEASE_LOCK('sqlaudit')")

    def create_table(self, table: exp.Table, schema: pa.Schema, *more: str) -> None:
        key = "sqlaudit_key BIGINT AUTO_INCREMENT PRIMARY KEY INVISIBLE"
        required = self._fetch("SELECT @@sql_require_primary_key")[0][0].as_py()
        super().create_table(table, schema, *more, *[key] * required)

    def rename(self, moves: Sequence[tuple[exp.Table, exp.Table]]) -> None:
        """In one statement, which is atomic."""
        pairs = ", ".join(f"{self.render(old)} TO {self.render(new)}" for old, new in moves)
        self.execute(f"RENAME TABLE {pairs}")

    def _load(self, table: exp.Table, batch: pa.RecordBatch) -> None:
        columns = pa.record_batch([*map(_finite, batch.columns)], batch.schema.names)
        insert = self._insert(table, batch.schema.names).replace("%", "%%")
        insert += f"VALUES ({', '.join(['%s'] * batch.num_columns)})"
        self.announce(insert)  # PyMySQL joins the rows into few statements only if INSERT leads
        with self.errors(), self.connection.cursor() as cursor:
            cursor.executemany(insert, storage.tuples(columns, self.traits.types))


def _field(column: Any) -> pa.Field:
    if column.type_code == _FLOAT:
        return storage.marked(column.name, pa.float32(), "float")
    if column.type_code == _BIT and column.flags & _BINARY:  # MIN and MAX come as digits
        return pa.field(column.name, pa.int64())
    if column.type_code == _BIT:
        type_, mark = (pa.bool_(), "bit") if column.length == 1 else (pa.uint64(), "bits")
        return storage.marked(column.name, type_, mark)
    return pa.field(column.name, _type_of(column))


def _type_of(column: Any) -> pa.DataType:
    code = column.type_code
    if code == _TINY and column.length == 1:
        return pa.bool_()
    if code == _BIGINT:
        return pa.uint64() if column.flags & _UNSIGNED else pa.int64()
    if code == _DECIMAL:
        digits = column.length - bool(column.scale) - (not column.flags & _UNSIGNED)
        return (
            pa.decimal128(max(digits, column.scale), column.scale) if digits <= 38 else pa.float64()
        )
    is_bytes = column.charsetnr == _BINARY_CHARSET and code >= 249
    return _BY_CODE.get(code, pa.binary() if is_bytes else pa.string())


def _finite(values: pa.Array) -> pa.Array:
    if not pa.types.is_floating(values.type):
        return values
    values = values.cast(pa.float64())
    largest = pc.multiply(pc.sign(values), sql.LARGEST_DOUBLE)
    return pc.if_else(pc.is_nan(values), None, pc.if_else(pc.is_inf(values), largest, values))
