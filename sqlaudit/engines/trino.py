"""Trino. It has no snapshot across queries, and most of its connectors have no transactions."""

import json
import os
import re
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import dialects, sql, storage
from sqlaudit.engines.address import Address, boolean
from sqlaudit.engines.dbapi import DbApi
from sqlaudit.engines.writable import Writable

_BY_NAME = {
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint"), pa.int64()),
    **dict.fromkeys(("array", "map", "row", "json"), pa.json_()),
    "boolean": pa.bool_(),
    "real": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "varbinary": pa.binary(),
}
_OPTIONS: dict[str, Any] = {
    **dict.fromkeys(("session_properties", "http_headers", "extra_credential"), json.loads),
    **dict.fromkeys(("client_tags", "roles"), json.loads),
    **dict.fromkeys(("legacy_prepared_statements", "allow_insecure_auth"), boolean),
    **dict.fromkeys(("request_timeout", "heartbeat_interval"), float),
    "legacy_primitive_types": boolean,
    "max_attempts": int,
    "verify": lambda text: text if os.path.exists(text) else boolean(text),
}


class Trino(DbApi, Writable):
    traits = dialects.TRINO

    def _connect(self, address: Address) -> Any:
        import trino

        catalog, _, schema = address.path.partition("/")
        user = address.user or "sqlaudit"
        settings: dict[str, Any] = {"host": address.host, "user": user, "source": "sqlaudit"}
        settings |= {"catalog": catalog or None, "schema": schema or None, "timezone": "UTC"}
        if password := address.password or os.environ.get("TRINO_PASSWORD"):
            login = trino.auth.BasicAuthentication(user, password)
            settings |= {"auth": login, "http_scheme": "https"}
        port = address.port or (443 if password else 8080)
        connection = trino.dbapi.connect(port=port, **settings | address.typed_options(_OPTIONS))
        connection.cursor().execute("/* sqlaudit */ SELECT 1").fetchall()  # it connects lazily
        return connection

    def _explain(self, error: Exception) -> str:
        if reason := re.search(r"\[Errno -?\d+\] ([\w ]+)", str(error)):
            return f"Trino cannot be reached ({reason[1]})."
        return getattr(error, "message", None) or super()._explain(error)

    def _cancel(self) -> None:
        self._running.cancel()

    def _execute(self, text: str) -> None:
        with self._cursor(text) as cursor:
            cursor.fetchall()  # a statement runs only as its results are asked for

    def _fields(self, cursor: Any) -> list[pa.Field]:
        return [_field(column.name, column.type_code) for column in cursor.description]

    def find_table(self, name: str) -> exp.Table | None:
        parts = sql.name_parts(name.lower())
        current = [self.connection.catalog, self.connection.schema, None]
        catalog, schema, table = current[: 3 - len(parts)] + parts
        if not (catalog and schema and table):
            return None
        catalogs = self.fetch("SHOW CATALOGS")[0].to_pylist() if len(parts) > 2 else [catalog]
        listing = sql.table("tables", "information_schema", catalog)
        named = "SELECT 1 FROM $listing WHERE table_schema = $schema AND table_name = $table"
        if catalog in catalogs and self._rows(named, listing=listing, schema=schema, table=table):
            return sql.table(table, schema, catalog)
        return None

    def list_tables(self, schema: str) -> set[str] | None:
        return super().list_tables(schema.lower())

    def _values(self, schema: pa.Schema, rows: list[tuple]) -> str:
        """As one JSON text, since planning a long VALUES list takes Trino minutes."""
        types = self.column_types(schema).values()
        values = ", ".join(f"CAST(r[{i}] AS {type_})" for i, type_ in enumerate(types, 1))
        text = self.render(sql.literal(json.dumps([[*map(_text, row)] for row in rows])))
        listed = f"CAST(JSON_PARSE({text}) AS ARRAY(ARRAY(VARCHAR)))"
        return f"SELECT {values} FROM UNNEST({listed}) AS t (r)"


def _text(value: Any) -> str | None:
    return value if value is None else json.dumps(value) if isinstance(value, float) else str(value)


def _field(name: str, written: str) -> pa.Field:
    family = re.split(r"[ (]", written)[0]
    if family == "uuid":
        return storage.marked(name, pa.string(), "uuid")
    if family == "decimal":
        return pa.field(name, pa.decimal128(*map(int, re.findall(r"\d+", written))))
    if family == "timestamp":
        return pa.field(name, pa.timestamp("us", "UTC" if "with time zone" in written else None))
    return pa.field(name, _BY_NAME.get(family, pa.string()))
