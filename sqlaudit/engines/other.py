"""Any other DB-API connection, of which nothing is assumed but its SQL dialect."""

import os
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import sqlglot
from sqlglot import exp

from sqlaudit.engines import sql, storage
from sqlaudit.engines.base import Traits
from sqlaudit.engines.dbapi import DbApi, row_text
from sqlaudit.engines.mysql import MySQL
from sqlaudit.engines.remote import name_parts
from sqlaudit.engines.sql import Expr
from sqlaudit.engines.trino import Trino
from sqlaudit.errors import AuditError, find_name

_PEEK = 1000


class Other(DbApi):
    def __init__(self, connection: Any, dialect: str | None) -> None:
        super().__init__(connection)
        if not dialect:
            raise AuditError(
                f"Say which SQL this {type(connection).__name__} speaks, "
                "as in connect(connection, dialect='snowflake')."
            )
        dialect = find_name(dialect, [x.value for x in sqlglot.Dialects if x.value], "dialect")
        known = {engine.traits.dialect: engine.traits for engine in (MySQL, Trino)}
        self.traits = known.get(dialect) or Traits(
            dialect,
            nan_to_null="CASE WHEN LOWER(CAST($x AS TEXT)) <> 'nan' THEN $x END",
            types={
                family: name if family == "decimal" else exp.DataType.build(name).sql(dialect)
                for family, name in (storage.TYPES | {"text": "TEXT"}).items()
            },
        )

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

    def find_table(self, name: str) -> exp.Table | None:
        """Unchecked, since a failed look-up could abort the caller's transaction."""
        if not name_parts(name) or os.path.exists(name) or " " in name.split('"')[0]:
            return None
        try:
            return exp.to_table(name, dialect=self.traits.dialect)
        except sqlglot.errors.SqlglotError:
            return None

    def row_hash(self, columns: Sequence[Expr], seed: int) -> Expr:
        digest = sql.fill("LOWER(MD5($text))", text=row_text(columns, seed))
        digit = "CAST(STRPOS('123456789abcdef', SUBSTRING($digest, {}, 1)) AS BIGINT) * {}"
        return sql.fill(" + ".join(digit.format(i + 1, 16**i) for i in range(12)), digest=digest)
