"""What every engine offers, and the record of how one differs from another."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr

if TYPE_CHECKING:
    from sqlaudit.engines.duck import DuckDB

BatchFunction: TypeAlias = Callable[[pa.RecordBatch], pa.RecordBatch]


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


class Engine(ABC):
    """Runs SQL trees. Anything that the driver raises leaves as an `EngineError`."""

    traits: Traits

    def __init__(self) -> None:
        self.on_query: Callable[[Query], None] = lambda query: None

    def render(self, statement: Expr, pretty: bool = False) -> str:
        """A tree in this engine's dialect; text is taken to be in it already."""
        if isinstance(statement, str):
            return statement
        # Generating rewrites the tree, except in the dialect that our trees are written in.
        copy = self.traits.dialect != "duckdb"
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
    def transaction(self) -> AbstractContextManager[None]:
        """Writes inside last only if all succeed. Joins, and never commits, a caller's own."""

    @abstractmethod
    def close(self) -> None:
        """Remove what we left in the session, and close the connection if we opened it."""
