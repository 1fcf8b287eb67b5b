"""SQLite. Its columns hold values of any type, so their types are read from the values."""

import hashlib
import re
import sqlite3
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import dialects, sql, storage
from sqlaudit.engines.address import Address
from sqlaudit.engines.dbapi import DbApi, with_booleans
from sqlaudit.engines.sql import Expr
from sqlaudit.engines.writable import Writable

_DAY = "[0-9][0-9][0-9][0-9]-[0-1][0-9]-[0-3][0-9]"
_MOMENT = f"DATETIME($x) IS NOT NULL AND $x GLOB '{_DAY}[ T][0-2][0-9]:*'"

# For a word in a declared type: the Arrow types to try, each with a test for every value.
_DECLARED = {
    "BOOL": [(pa.bool_(), "$x IN (0, 1)")],
    "TIME": [
        (pa.timestamp("us"), f"{_MOMENT} AND NOT SUBSTRING($x, 12) GLOB '*[^0-9:.]*'"),
        (pa.timestamp("us", "UTC"), f"{_MOMENT} AND ($x GLOB '*Z' OR $x GLOB '*+00:00')"),
    ],
    "DATE": [(pa.date32(), f"$x GLOB '{_DAY}' AND DATE($x, '+0 days') = $x")],
}
_STORED = [
    (pa.int64(), "TYPEOF($x) = 'integer'"),
    (pa.float64(), "TYPEOF($x) IN ('integer', 'real')"),
    (pa.binary(), "TYPEOF($x) = 'blob'"),
]


def _suggested(declared: str) -> list[tuple[pa.DataType, str]]:
    if sized := re.fullmatch(r"(?:DECIMAL|NUMERIC) ?\((\d+), ?(\d+)\)", declared):
        digits, scale = map(int, sized.groups())
        fits = f"$x = ROUND($x, {scale}) AND ABS($x) < 1e{digits - scale}"
        return [(pa.decimal128(digits, scale), fits)] if 0 < scale <= digits <= 15 else []
    return [option for word in _DECLARED if word in declared for option in _DECLARED[word]]


class SQLite(DbApi, Writable):
    traits = dialects.SQLITE
    _has_functions = False

    def _connect(self, address: Address) -> Any:
        uri = f"{Path(address.path).absolute().as_uri()}?mode={address.options.get('mode', 'rwc')}"
        connection = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        connection.set_progress_handler(lambda: None, 100_000)  # lets Python notice Ctrl-C
        return connection

    def _open_cursor(self) -> Any:
        if not self._has_functions:
            for name, function in (("sqlaudit_hash", _hash), ("regexp", _matches)):
                with suppress(sqlite3.OperationalError):  # it is defined already, and in use
                    self.connection.create_function(name, -1, function, deterministic=True)
            self._has_functions = True
        cursor = self.connection.cursor()
        cursor.row_factory = None
        return cursor

    def _explain(self, error: Exception) -> str:
        if str(error) == "interrupted":
            raise KeyboardInterrupt
        return super()._explain(error)

    def _declared(self, query: Expr) -> list[list[tuple[pa.DataType, str]]]:
        """The types that each column's declaration suggests. Only a view reveals declarations."""
        locked = self._fetch("PRAGMA query_only")[0][0].as_py()  # which forbids even this view
        self._execute("PRAGMA query_only = 0")
        try:
            self._execute(f"CREATE TEMPORARY VIEW _sqlaudit_types AS {self.render(query)}")
            names = self._fetch("PRAGMA temp.table_info(_sqlaudit_types)")["type"].to_pylist()
        finally:
            self._execute("DROP VIEW IF EXISTS temp._sqlaudit_types")
            self._execute(f"PRAGMA query_only = {locked}")
        return [_suggested(name.upper()) for name in names]

    def fetch(self, query: Expr) -> pa.Table:
        table = super().fetch(query)
        for i, options in enumerate([] if isinstance(query, str) else self._declared(query)):
            for type_, _ in options:
                # A number in a column of dates is in no known unit, so it stays a number.
                if not (pa.types.is_temporal(type_) and pa.types.is_integer(table[i].type)):
                    typed = self._array(table[i].to_pylist(), type_)
                    if typed.type == type_:
                        table = table.set_column(i, table.column_names[i], typed)
                        break
        return table

    def schema(self, query: exp.Select) -> pa.Schema:
        names = self._fetch(self.render(query.limit(0))).column_names
        options = [declared + _STORED for declared in self._declared(query)]
        fields = []
        for name, tried in zip(names, options, strict=True):
            # A test that fails ends its scan at the first value that it fails on.
            fitting = (type_ for type_, test in tried if self._holds(test, name, query))
            fields.append((name, next(fitting, pa.string())))
        return with_booleans(pa.schema(fields), query)

    def _holds(self, test: str, name: str, query: exp.Select) -> bool:
        fails = f"SELECT 1 FROM $rows AS t WHERE $x IS NOT NULL AND ({test}) IS NOT TRUE LIMIT 1"
        return not super().fetch(sql.fill(fails, rows=query, x=sql.column(name)))

    def snapshot(self, begin: str = "BEGIN") -> AbstractContextManager:
        with self.errors():
            return self._block(begin, joined=self.connection.in_transaction)

    def transaction(self) -> AbstractContextManager:
        return self.snapshot("BEGIN IMMEDIATE")

    def place(self, schema: str, name: str) -> exp.Table:
        """SQLite has no schemas, so ours is a prefix."""
        return sql.table(f"{schema}_{name}")

    def list_tables(self, schema: str) -> set[str] | None:
        names = [name.lower() for (name,) in self._rows("SELECT name FROM sqlite_master")]
        prefix = f"{schema.lower()}_"
        return {name.removeprefix(prefix) for name in names if name.startswith(prefix)}

    def _load(self, table: exp.Table, batch: pa.RecordBatch) -> None:
        columns = [
            values.cast(pa.string()) if pa.types.is_temporal(values.type) else values
            for values in storage.flatten(batch, self.traits.types).columns
        ]
        slots = ", ".join("?" * batch.num_columns)
        insert = self.announce(f"{self._insert(table, batch.schema.names)}VALUES ({slots})").sql
        with self.errors():
            rows = zip(*(values.to_pylist() for values in columns), strict=True)
            self.connection.executemany(insert, rows)


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 4


def _matches(pattern: str, text: Any) -> bool | None:
    return None if text is None else bool(re.search(pattern, str(text)))
