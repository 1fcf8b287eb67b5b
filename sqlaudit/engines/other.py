"""A connection of a driver that we do not know, of which nothing is assumed but its dialect."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
import sqlglot
from sqlglot import exp

from sqlaudit.engines import cloud_dialects, dialects, sql, storage
from sqlaudit.engines.dbapi import DbApi
from sqlaudit.engines.traits import Traits
from sqlaudit.engines.writable import Writable
from sqlaudit.errors import AuditError, find_name

_PEEK = 1000
_KNOWN = [dialects.DUCKDB, dialects.POSTGRES, dialects.MYSQL, dialects.TRINO, dialects.SPARK]
_KNOWN += [cloud_dialects.CLICKHOUSE, cloud_dialects.SNOWFLAKE, cloud_dialects.REDSHIFT]
_KNOWN += [cloud_dialects.BIGQUERY, replace(dialects.SPARK, dialect="databricks")]


def _traits_of(dialect: str) -> Traits:
    for known in _KNOWN:
        if known.dialect == dialect:
            return replace(known, transactional_ddl=False, distributed=False, spelling=str)
    return Traits(
        dialect,
        nan_to_null="CASE WHEN LOWER(CAST($x AS TEXT)) <> 'nan' THEN $x END",
        types={
            family: name if family == "decimal" else exp.DataType.build(name).sql(dialect)
            for family, name in (storage.TYPES | {"text": "TEXT"}).items()
        },
    )


class Unknown(Writable):
    def __init__(self, connection: Any, dialect: str | None) -> None:
        super().__init__(connection)
        if not dialect:
            raise AuditError(
                f"Say which SQL this {type(connection).__name__} speaks, "
                "as in connect(connection, dialect='oracle')."
            )
        known = [x.value for x in sqlglot.Dialects if x.value]
        self.traits = _traits_of(find_name(dialect, known, "dialect"))
        self.is_idle: Callable[[], bool] = lambda: False
        """Whether it is known that the caller has no transaction open, which we would end."""

    def find_table(self, name: str) -> exp.Table | None:
        """Unchecked, since a failed look-up could abort the caller's transaction."""
        if not sql.name_parts(name) or os.path.exists(name) or " " in name.split('"')[0]:
            return None
        try:
            return exp.to_table(name, dialect=self.traits.dialect)
        except sqlglot.errors.SqlglotError:
            return None

    @contextmanager
    def snapshot(self, keep: bool = False) -> Iterator[None]:
        if not self.is_idle():
            yield
            return
        end = self.connection.rollback
        try:
            yield
            end = self.connection.commit if keep else end
        finally:
            with self.errors():
                end()

    def transaction(self) -> AbstractContextManager:
        return self.snapshot(keep=True)


class Other(DbApi, Unknown):
    def schema(self, query: exp.Select) -> pa.Schema:
        """Drivers' type codes differ, so the types are those of some values."""
        fields = []
        for column in self.fetch(sql.select([exp.Star()], query.copy()).limit(_PEEK)).schema:
            if pa.types.is_null(column.type):
                x = sql.column(column.name)
                known = sql.select([x], query.copy(), sql.fill("$x IS NOT NULL", x=x))
                column = self.fetch(known.limit(_PEEK)).schema[0]
            if pa.types.is_decimal(column.type):  # other values may have more digits
                whole = column.type.scale == 0 and self._is_whole(query, column.name)
                column = column.with_type(pa.decimal128(38, 0) if whole else pa.float64())
            fields.append(column)
        return pa.schema(fields)

    def _is_whole(self, query: exp.Select, name: str) -> bool:
        fractions = "SELECT 1 AS x FROM $rows AS t WHERE $x <> FLOOR($x) LIMIT 1"
        return not self._rows(fractions, rows=query, x=sql.column(name))
