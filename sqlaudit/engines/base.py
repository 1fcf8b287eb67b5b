"""What every engine offers, and the record of how one differs from another."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql, storage
from sqlaudit.engines.sql import Expr

if TYPE_CHECKING:
    from sqlaudit.engines.duck import DuckDB

BatchFunction: TypeAlias = Callable[[pa.RecordBatch], pa.RecordBatch]
Rows: TypeAlias = pa.RecordBatchReader | exp.Select
"""What a table is filled from: Arrow batches, or a query in the same engine."""

BATCH_ROWS = 65_536
CLOSED = "The connection is closed. Fetch or save a result before closing it."


@dataclass(frozen=True)
class Traits:
    """How an engine spells what sqlglot cannot translate. Templates are for `sql.fill`."""

    dialect: str
    name_length: int = 63
    exact_text: str = "$x"
    """Text that compares by its characters, whatever the collation."""
    nan_to_null: str = "NULLIF($x, CAST('NaN' AS DOUBLE))"
    day: str = "CAST($x AS DATE)"
    """The UTC day of a date or timestamp."""
    transactional_ddl: bool = False
    """Whether a rollback undoes CREATE and DROP. If not, tables are built aside and renamed."""
    keeps_order: bool = False
    """Whether a table gives its rows back in the order that they were written."""
    distributed: bool = False
    """Whether rows are scored in the engine, and may be too many to bring here."""
    types: Mapping[str, str] = field(default_factory=lambda: storage.TYPES, hash=False)
    """Its names for the types that we save. A type that it lacks is saved as text."""
    rewrite: Callable[[Expr], Expr] | None = None
    """Applied to each node of a tree before it is rendered."""
    standardise: Callable[[Expr], Expr] = lambda node: node
    """Applied to each node of a user's query, to give aggregates their standard names."""


@dataclass
class Query:
    """One statement that ran, and the number of rows that came back."""

    sql: str
    engine: "Engine"
    rows: int = 0


@dataclass(frozen=True)
class Relation:
    """Rows that stay in an engine until someone asks for them."""

    engine: "Engine"
    query: exp.Select

    def fetch(self) -> pa.Table:
        return self.engine.fetch(self.query)

    def stream(self) -> pa.RecordBatchReader:
        return self.engine.stream(self.query)


class Engine(ABC):
    """Runs SQL trees. Anything that the driver raises leaves as an `EngineError`."""

    traits: Traits
    read_only = False
    """Whether the user asked that nothing be written."""

    def __init__(self) -> None:
        self.on_query: Callable[[Query], None] = lambda query: None

    def render(self, statement: Expr, pretty: bool = False) -> str:
        """A tree in this engine's dialect; text is taken to be in it already."""
        if isinstance(statement, str):
            return statement
        # Generating rewrites the tree, except in the dialect that our trees are written in.
        copy = self.traits.dialect != "duckdb"
        if self.traits.rewrite:
            statement, copy = statement.transform(self.traits.rewrite), False
        return statement.sql(self.traits.dialect, pretty=pretty, copy=copy, comments=False)

    def announce(self, statement: Expr) -> Query:
        """The text to send for a statement, marked as ours and entered in the log."""
        query = Query(f"/* sqlaudit */ {self.render(statement)}", self)
        self.on_query(query)
        return query

    def fetch(self, query: Expr) -> pa.Table:
        """The whole result of a query."""
        entry = self.announce(query)
        result = self._fetch(entry.sql)
        entry.rows = result.num_rows
        return result

    def fetch_row(self, query: Expr) -> list:
        """The values of a query's one row."""
        return [values[0].as_py() for values in self.fetch(query).columns]

    def execute(self, statement: Expr) -> None:
        self._execute(self.announce(statement).sql)

    def schema(self, query: exp.Select) -> pa.Schema:
        """The names and types of a query's columns, without running it through."""
        return self.fetch(query.limit(0)).schema

    def map_batches(
        self,
        query: exp.Select,
        inputs: Sequence[str],
        function: BatchFunction,
        added: pa.Schema,
        local: "DuckDB",
    ) -> Relation:
        """The query's rows, with the `added` columns that `function` makes from its `inputs`.

        The function runs once per row, and the result lasts until the connection closes.
        """
        reader = self.stream(query)
        schema = pa.schema([*reader.schema, *added])
        batches = (
            pa.record_batch([*batch.columns, *function(batch.select(inputs)).columns], schema)
            for batch in reader
        )
        kept = local.keep(pa.RecordBatchReader.from_batches(schema, batches), lasting=True)
        return Relation(local, sql.select([exp.Star()], kept))

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Queries inside see one state of the data, in UTC, where the engine offers that."""
        yield

    @abstractmethod
    def _fetch(self, text: str) -> pa.Table: ...

    @abstractmethod
    def _execute(self, text: str) -> None: ...

    @abstractmethod
    def stream(self, query: Expr) -> pa.RecordBatchReader:
        """A query's result in batches of bounded size."""

    @abstractmethod
    def find_table(self, name: str) -> exp.Table | None:
        """The table or view that a user means by a name, which may have a schema before it."""

    @abstractmethod
    def row_hash(self, columns: Sequence[Expr], seed: int) -> Expr:
        """A non-negative hash of the values, of about 60 bits, that depends on the seed."""

    @abstractmethod
    def close(self) -> None:
        """Remove what we left in the session, and close the connection if we opened it."""

    # What follows is for saving.

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """One writer at a time, and all or nothing, as far as the engine offers that.

        Joins, and never commits, a caller's own transaction.
        """
        yield

    def is_file(self, path: Path) -> bool:
        """Whether this is the database that a file holds."""
        return False

    def place(self, schema: str, name: str) -> exp.Table:
        """The table of that name in one of our schemas."""
        return sql.table(name, schema)

    @abstractmethod
    def list_tables(self, schema: str) -> set[str] | None:
        """The names of a schema's tables and views, or None if there is no such schema."""

    def create_schema(self, schema: str) -> None:
        self.execute(f"CREATE SCHEMA {self.render(sql.identifier(schema))}")

    def drop_schema(self, schema: str) -> None:
        self.execute(f"DROP SCHEMA {self.render(sql.identifier(schema))}")

    def column_types(self, schema: pa.Schema) -> dict[str, str]:
        return {column.name: storage.sql_type(column, self.traits.types) for column in schema}

    def create_table(self, table: exp.Table, schema: pa.Schema) -> None:
        columns = ", ".join(
            f"{self.render(sql.identifier(name))} {type_}"
            for name, type_ in self.column_types(schema).items()
        )
        self.execute(f"CREATE TABLE {self.render(table)} ({columns})")

    def drop_table(self, table: exp.Table) -> None:
        self.execute(f"DROP TABLE IF EXISTS {self.render(table)}")

    def write(self, table: exp.Table, rows: Rows) -> None:
        """Make a table hold just these rows, whether or not it exists."""
        self.clear(table, self.schema(rows) if isinstance(rows, exp.Select) else rows.schema)
        self.append(table, rows)

    def clear(self, table: exp.Table, schema: pa.Schema) -> None:
        """Leave an empty table with these columns."""
        self.drop_table(table)
        self.create_table(table, schema)

    def append(self, table: exp.Table, rows: Rows) -> None:
        if isinstance(rows, exp.Select):
            self.execute(self._insert(table, rows.named_selects) + self.render(rows))
            return
        for batch in rows:
            if batch.num_rows:
                self._load(table, batch)

    def _insert(self, table: exp.Table, columns: Sequence[str]) -> str:
        return f"INSERT INTO {self.render(table)} ({self._listed(columns)}) "

    def _listed(self, columns: Sequence[str]) -> str:
        return ", ".join(self.render(sql.identifier(name)) for name in columns)

    @abstractmethod
    def _load(self, table: exp.Table, batch: pa.RecordBatch) -> None:
        """Add rows to a table, by the quickest way that the engine has."""

    def rename(self, moves: Sequence[tuple[exp.Table, exp.Table]]) -> None:
        """Rename tables in turn. If one fails, those before it are put back."""
        done = []
        try:
            for old, new in moves:
                self._rename(old, new)
                done.append((old, new))
        except BaseException:
            for old, new in reversed(done):
                self._rename(new, old)
            raise

    def _rename(self, old: exp.Table, new: exp.Table) -> None:
        self.execute(exp.rename_table(old.copy(), new.copy()))

    def may_have_views(self, table: exp.Table) -> bool:
        """False only if it is known that no view reads the table."""
        return True
