"""Two ways to change several tables at once: in a transaction, or aside and then by renames."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.base import Rows
from sqlaudit.engines.writable import Writable
from sqlaudit.errors import EngineError
from sqlaudit.results.catalog import Catalog, layout, set_aside


class Writer:
    """Changes tables in place, for engines whose transactions can undo that."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.engine = catalog, catalog.engine

    def put(self, name: str, rows: Rows) -> exp.Table:
        """Replace a table. Returns where its new rows can be read for now."""
        table = self.catalog.place(name)
        self.engine.write(table, rows)
        return table

    def empty(self, name: str) -> None:
        self.engine.execute(sql.fill("DELETE FROM $table", table=self.catalog.place(name)))

    def drop(self, name: str) -> None:
        self.engine.drop_table(self.catalog.place(name))

    def enter(self, listing: str, name: str, entries: pa.Table) -> None:
        """Replace the rows that `runs` or `models` has for a name."""
        spelled = [*map(self.engine.traits.spelling, entries.column_names)]
        self._enter(listing, name, entries.rename_columns(spelled))

    def _enter(self, listing: str, name: str, entries: pa.Table) -> None:
        if table := self.catalog.locate(listing):
            delete = "DELETE FROM $table WHERE $column = $name"
            self.engine.execute(
                sql.fill(delete, table=table, column=self.catalog.column("name"), name=name)
            )
            self.engine.append(table, entries.to_reader())
        else:
            self.put(listing, entries.to_reader())

    def finish(self) -> None:
        pass

    def abandon(self) -> None:
        pass


class Swapper(Writer):
    """Builds every table under another name, and renames them once all are whole."""

    def __init__(self, catalog: Catalog) -> None:
        super().__init__(catalog)
        self._built: list[str] = []
        self._dropped: list[str] = []

    def _aside(self, age: str, name: str) -> exp.Table:
        # The same name each time, so that the next save clears what a killed one left.
        if age == "old" and name in layout():
            return self.catalog.place(set_aside(name))
        return self.catalog.place(
            f"sqlaudit_{age}_{hashlib.sha256(name.encode()).hexdigest()[:16]}"
        )

    def put(self, name: str, rows: Rows) -> exp.Table:
        self._built.append(name)
        self.engine.write(self._aside("new", name), rows)
        return self._aside("new", name)

    def empty(self, name: str) -> None:
        columns = self.engine.schema(sql.select([exp.Star()], self.catalog.place(name)))
        self.put(name, columns.empty_table().to_reader())

    def drop(self, name: str) -> None:
        self._dropped.append(name)

    def _enter(self, listing: str, name: str, entries: pa.Table) -> None:
        table = self.put(listing, entries.to_reader())
        if old := self.catalog.locate(listing):
            others = sql.fill("$column <> $name", column=self.catalog.column("name"), name=name)
            self.engine.append(
                table, sql.select(map(sql.column, entries.column_names), old, others)
            )

    def finish(self) -> None:
        # The catalog goes first, so that no table is ever in place without being listed.
        moves = []
        names = [*reversed(self._built), *self._dropped]
        for name in names:
            if name in self.catalog.present:
                self.engine.drop_table(self._aside("old", name))
                moves.append((self.catalog.place(name), self._aside("old", name)))
            if name in self._built:
                moves.append((self._aside("new", name), self.catalog.place(name)))
        self.engine.rename(moves)
        with suppress(EngineError):  # the save has succeeded, and the next one tries again
            for name in names:
                self.engine.drop_table(self._aside("old", name))

    def abandon(self) -> None:
        with suppress(EngineError):
            for name in self._built:
                self.engine.drop_table(self._aside("new", name))
            if not self.catalog.exists and not self.engine.list_tables(self.catalog.schema):
                self.engine.drop_schema(self.catalog.schema)


@contextmanager
def writing(engine: Writable, schema: str) -> Iterator[Writer]:
    """Changes to a schema that last only if the block ends without an exception."""
    with engine.transaction():
        catalog = Catalog(engine, schema)
        writer = Writer(catalog) if engine.traits.transactional_ddl else Swapper(catalog)
        if not catalog.exists:
            engine.create_schema(schema)
        try:
            yield writer
            writer.finish()
        except BaseException:
            writer.abandon()
            raise
