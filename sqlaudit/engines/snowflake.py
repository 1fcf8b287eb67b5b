"""Snowflake, through its own connector."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import cloud_dialects, sql, storage
from sqlaudit.engines.address import Address, boolean
from sqlaudit.engines.dbapi import DbApi
from sqlaudit.engines.writable import Writable
from sqlaudit.errors import AuditError, EngineError

_FIXED, _ZONED = 0, (6, 7)
_BY_CODE = {
    **dict.fromkeys((5, 9, 10), pa.json_()),
    **dict.fromkeys((4, 8), pa.timestamp("us")),
    1: pa.float64(),
    3: pa.date32(),
    11: pa.binary(),
    13: pa.bool_(),
}
_LONG = pa.decimal128(38, 0)
_OPTIONS: dict[str, Any] = {
    **dict.fromkeys(("port", "login_timeout", "network_timeout", "socket_timeout"), int),
    **dict.fromkeys(("client_session_keep_alive", "client_store_temporary_credential"), boolean),
    **dict.fromkeys(("insecure_mode", "disable_ocsp_checks", "ocsp_fail_open"), boolean),
}


class Snowflake(DbApi, Writable):
    traits = cloud_dialects.SNOWFLAKE

    def _connect(self, address: Address) -> Any:
        import snowflake.connector

        database, _, schema = address.path.partition("/")
        settings: dict[str, Any] = {
            "account": (address.host or "").removesuffix(".snowflakecomputing.com"),
            "user": address.user,
            "password": address.password or os.environ.get("SNOWFLAKE_PASSWORD"),
            "database": database,
            "schema": schema,
            "timezone": "UTC",
            "application": "sqlaudit",
        }
        given = {name: value for name, value in settings.items() if value}
        return snowflake.connector.connect(**given | address.typed_options(_OPTIONS))

    def _explain(self, error: Exception) -> str:
        return " ".join(str(getattr(error, "raw_msg", None) or error).split())

    def _fields(self, cursor: Any) -> list[pa.Field]:
        return [*map(_field, cursor.description)]

    def _array(self, values: Sequence, type_: pa.DataType) -> pa.Array:
        if type_ != pa.int64():
            return super()._array(values, type_)
        try:
            return pa.array(values, type_)
        except (OverflowError, pa.ArrowInvalid):
            return pa.array(values, _LONG)

    def schema(self, query: exp.Select) -> pa.Schema:
        """Every INTEGER may have 38 digits there. Few do, and a table's metadata tells which."""
        schema = super().schema(query)
        wide = [column.name for column in schema if storage.mark_of(column) == "wide"]
        if not wide or query.find(exp.AggFunc) or len(set(schema.names)) < len(schema):
            return schema
        ends = [end(this=sql.column(name)) for name in wide for end in (exp.Min, exp.Max)]
        found = self.fetch(sql.select(ends, query.copy())).schema.types
        long = {wide[i // 2] for i, type_ in enumerate(found) if type_ == _LONG}
        return pa.schema(x.with_type(_LONG) if x.name in long else x for x in schema)

    def find_table(self, name: str) -> exp.Table | None:
        """As Snowflake reads the name, or else in the case that it is written in."""
        parts = sql.name_parts(name)
        folded = [
            part if f'"{part}"' in name else Snowflake.traits.spelling(part) for part in parts
        ]
        for spelled in dict.fromkeys((tuple(folded), tuple(parts)) if parts else ()):
            table = sql.table(*reversed(spelled))
            try:
                self._fetch(self.render(sql.select([sql.literal(1)], table.copy()).limit(0)))
                return table
            except EngineError as error:
                if not any(words in str(error) for words in ("not exist", "not have a current")):
                    raise
        return None

    def list_tables(self, schema: str) -> set[str] | None:
        """A schema that was saved with its names as written, in quotes, goes on so."""
        self.traits = replace(Snowflake.traits, spelling=str)
        if schema != schema.upper() and (found := super().list_tables(schema)):
            return found
        self.traits = Snowflake.traits
        found = super().list_tables(schema)
        return found and {name.lower() for name in found}

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self.fetch_row("SELECT CURRENT_TRANSACTION()")[0]:
            raise AuditError(
                "Creating a table in Snowflake would commit your open transaction. "
                "Commit it or roll it back, and save again."
            )
        yield

    def create_schema(self, schema: str) -> None:
        """CREATE SCHEMA also makes the new one the session's current schema."""
        database, current = self.fetch_row("SELECT CURRENT_DATABASE(), CURRENT_SCHEMA()")
        try:
            super().create_schema(schema)
        finally:
            back = sql.table(current, database) if current else sql.table(database or "")
            with suppress(EngineError):
                self.execute(f"USE {'SCHEMA' if current else 'DATABASE'} {self.render(back)}")


def _field(column: Any) -> pa.Field:
    if column.type_code in _ZONED:
        return storage.marked(column.name, pa.timestamp("us", "UTC"), "zoned")
    if column.type_code != _FIXED:
        return pa.field(column.name, _BY_CODE.get(column.type_code, pa.string()))
    if column.scale:
        return pa.field(column.name, pa.decimal128(column.precision, column.scale))
    return storage.marked(column.name, pa.int64(), "wide" if column.precision > 18 else "")
