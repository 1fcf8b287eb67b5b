"""MySQL 8 and later, through PyMySQL."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlaudit.engines import sql, storage
from sqlaudit.engines.address import Address
from sqlaudit.engines.base import Traits
from sqlaudit.engines.dbapi import DbApi, with_booleans
from sqlaudit.engines.remote import match_table
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, EngineError

_TINY, _DECIMAL, _BIGINT = 1, 246, 8
_BY_CODE = {
    **dict.fromkeys((_TINY, 2, 3, 9, 13), pa.int64()),
    4: pa.float32(),
    5: pa.float64(),
    7: pa.timestamp("us", "UTC"),
    10: pa.date32(),
    12: pa.timestamp("us"),
    245: pa.json_(),
}
_BINARY_CHARSET, _UNSIGNED = 63, 32

_SETTINGS = {
    "time_zone": "'+00:00'",
    "sql_mode": "REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '')",
    "div_precision_increment": "12",  # else AVG rounds to four decimals
    "net_write_timeout": "3600",  # the server waits while we score a batch
}

_NAMED_LIKE = """
SELECT '', table_schema, table_name, table_schema = CURRENT_SCHEMA() FROM information_schema.tables
WHERE INSTR(LOWER($name), LOWER(table_name)) > 0
"""


def _rewrite(node: Expr) -> Expr:
    """MySQL has no NaN and no infinity."""
    if (number := sql.special_float(node)) is None:
        return node
    return (
        exp.Null() if math.isnan(number) else sql.literal(math.copysign(sql.LARGEST_DOUBLE, number))
    )


class MySQL(DbApi):
    traits = Traits(
        "mysql",
        name_length=64,
        exact_text="CAST($x AS TEXT) COLLATE utf8mb4_0900_bin",
        nan_to_null="$x",
        types={
            **storage.TYPES,
            "timestamp": "DATETIME(6)",
            "timestamptz": "DATETIME(6)",
            "text": "LONGTEXT COLLATE utf8mb4_0900_bin",
        },
        rewrite=_rewrite,
    )

    def _connect(self, address: Address) -> Any:
        import pymysql

        defaults = os.path.expanduser("~/.my.cnf")
        return pymysql.connect(
            host=address.host,
            port=address.port or 0,
            user=address.user,
            password=address.password or os.environ.get("MYSQL_PWD", ""),
            database=address.path or None,
            read_default_file=defaults if os.path.exists(defaults) else None,
            charset="utf8mb4",
            autocommit=True,
            **address.options,
        )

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
        return [pa.field(column.name, _type_of(column)) for column in cursor._result.fields]

    def schema(self, query: exp.Select) -> pa.Schema:
        """BOOLEAN is TINYINT(1), which may also hold other small numbers."""
        schema = super().schema(query)
        flags = [column.name for column in schema if column.type == pa.bool_()]
        tests = [
            sql.fill("COUNT(CASE WHEN NOT $x IN (0, 1) THEN 1 END)", x=sql.column(n)) for n in flags
        ]
        for name, others in zip(
            flags, tests and self.fetch_row(sql.select(tests, query.copy())), strict=True
        ):
            if others:
                schema = schema.set(schema.get_field_index(name), pa.field(name, pa.int64()))
        return with_booleans(schema, query)

    def find_table(self, name: str) -> exp.Table | None:
        return match_table(name, self._rows(_NAMED_LIKE, name=name))

    def row_hash(self, columns: Sequence[Expr], seed: int) -> Expr:
        values = exp.Anonymous(
            this="JSON_ARRAY", expressions=[sql.literal(seed), *(x.copy() for x in columns)]
        )
        digest = sql.fill("SUBSTRING(SHA256(CAST($values AS TEXT)), 1, 15)", values=values)
        return sql.fill("CAST(CONV($digest, 16, 10) AS BIGINT)", digest=digest)

    @contextmanager
    def _session(self) -> Iterator[bool]:
        """Our settings for a while. Gives whether the caller has a transaction open."""
        [before] = self._fetch(
            f"SELECT {', '.join(f'@@{n} AS {n}' for n in _SETTINGS)}"
        ).to_pylist()
        self._execute("SET " + ", ".join(f"{name} = {value}" for name, value in _SETTINGS.items()))
        try:
            yield bool(self.connection.server_status & 1)
        finally:
            with suppress(EngineError):
                self._execute("SET " + ", ".join(f"{n} = {v!r}" for n, v in before.items()))

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self._session() as joined:
            if not joined:
                self._execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                self._execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
            try:
                yield
            finally:
                if not joined:
                    with suppress(EngineError):
                        self._execute("ROLLBACK")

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

    def rename(self, moves: Sequence[tuple[exp.Table, exp.Table]]) -> None:
        """In one statement, which is atomic."""
        pairs = ", ".join(f"{self.render(old)} TO {self.render(new)}" for old, new in moves)
        self.execute(f"RENAME TABLE {pairs}")

    def _load(self, table: exp.Table, batch: pa.RecordBatch) -> None:
        columns = [_finite(values) for values in storage.flatten(batch, self.traits.types).columns]
        insert = self._insert(table, batch.schema.names).replace("%", "%%")
        insert += f"VALUES ({', '.join(['%s'] * batch.num_columns)})"
        self.announce(insert)  # PyMySQL joins the rows into few statements only if INSERT leads
        with self.errors(), self.connection.cursor() as cursor:
            cursor.executemany(insert, self._values(pa.record_batch(columns, batch.schema.names)))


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
    is_bytes = column.charsetnr == _BINARY_CHARSET and (code >= 249 or code == 16)
    return _BY_CODE.get(code, pa.binary() if is_bytes else pa.string())


def _finite(values: pa.Array) -> pa.Array:
    if not pa.types.is_floating(values.type):
        return values
    largest = pc.multiply(pc.sign(values), sql.LARGEST_DOUBLE)
    return pc.if_else(pc.is_nan(values), None, pc.if_else(pc.is_inf(values), largest, values))
