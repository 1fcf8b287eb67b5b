"""The catalog: one schema's lists of saved results and models, and their format version."""

import datetime
from collections.abc import Sequence
from functools import cache
from importlib import metadata, resources
from typing import Any

import pyarrow as pa
import sqlglot
from sqlglot import exp

from sqlaudit.engines import sql, storage
from sqlaudit.engines.writable import Writable
from sqlaudit.errors import AuditError

FORMAT_VERSION = 1

_ARROW = {
    "TEXT": pa.string(),
    "BOOLEAN": pa.bool_(),
    "BIGINT": pa.int64(),
    "TIMESTAMP": pa.timestamp("us"),
}


@cache
def layout() -> dict[str, pa.Schema]:
    """The columns of `runs` and `models`."""
    text = resources.files("sqlaudit.sql").joinpath("catalog.sql").read_text("utf-8")
    return {
        table.this.name: pa.schema(
            (column.name, _ARROW[column.kind.sql("duckdb")]) for column in table.expressions
        )
        for statement in sqlglot.parse(text, dialect="duckdb")
        if statement and (table := statement.find(exp.Schema))
    }


def entries(listing: str, rows: list[dict[str, Any]]) -> pa.Table:
    """New rows for `runs` or `models`, stamped with the time and the versions."""
    stamp = {
        "saved_at": datetime.datetime.now(datetime.UTC).replace(tzinfo=None, microsecond=0),
        "format_version": FORMAT_VERSION,
        "sqlaudit_version": metadata.version("sqlaudit-engine"),
    }
    return pa.Table.from_pylist([row | stamp for row in rows], layout()[listing])


def set_aside(name: str) -> str:
    """Where a catalog table waits while its successor is renamed into place."""
    return f"sqlaudit_old_{name}"


class Catalog:
    """What a schema holds. Make it inside the snapshot or transaction that uses it."""

    def __init__(self, engine: Writable, schema: str) -> None:
        self.engine, self.schema = engine, schema
        found = engine.list_tables(schema)
        self.exists = found is not None
        self.present = {name.lower() for name in found or ()}
        for listing in layout():
            self._check(listing)

    def place(self, name: str) -> exp.Table:
        return self.engine.place(self.schema, name)

    def column(self, name: str) -> sql.Expr:
        """Spelled so that users can read it without quotes."""
        return sql.column(self.engine.traits.spelling(name))

    def locate(self, listing: str) -> exp.Table | None:
        """A save that was killed between two renames leaves the table under its other name."""
        found = [name for name in (listing, set_aside(listing)) if name in self.present]
        return self.place(found[0]) if found else None

    def _check(self, listing: str) -> None:
        table = self.locate(listing)
        if table is None:
            return
        columns = {
            x.lower() for x in self.engine.schema(sql.select([exp.Star()], table.copy())).names
        }
        if "format_version" in columns:
            newest = sql.fill("MAX($version)", version=self.column("format_version"))
            [version] = self.engine.fetch_row(sql.select([newest], table))
            if (version or 0) > FORMAT_VERSION:
                raise AuditError(
                    f"The results in {self.schema!r} have format version {version}, and this "
                    f"sqlaudit reads up to {FORMAT_VERSION}. Upgrade sqlaudit."
                )
        if not columns >= set(layout()[listing].names):
            raise AuditError(
                f"{self.schema}.{listing} is not sqlaudit's table. Choose another schema."
            )

    def read(self, listing: str, columns: Sequence[str], **equal_to: Any) -> list[dict[str, Any]]:
        """Some columns of the rows of `runs` or `models` that have the given values."""
        table = self.locate(listing)
        if table is None:
            return []
        where = sql.all_of(
            sql.fill("$x = $value", x=self.column(name), value=value)
            for name, value in equal_to.items()
        )
        found = self.engine.fetch(sql.select(map(self.column, columns), table, where))
        schema = pa.schema(layout()[listing].field(name) for name in columns)
        return [
            row for part in found.to_batches() for row in storage.restore(part, schema).to_pylist()
        ]

    def names(self, listing: str) -> list[str]:
        return sorted({row["name"] for row in self.read(listing, ["name"])})
