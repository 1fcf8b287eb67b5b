"""What every engine offers: SQL in, Arrow out."""

import re
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql, storage
from sqlaudit.engines.address import Address, masked
from sqlaudit.engines.sql import Expr
from sqlaudit.engines.traits import Traits
from sqlaudit.errors import AuditError, EngineError

BatchFunction: TypeAlias = Callable[[pa.RecordBatch], pa.RecordBatch]
Rows: TypeAlias = pa.RecordBatchReader | exp.Select
"""What a table is filled from: Arrow batches, or a query in the same engine."""

BATCH_ROWS = 65_536
CLOSED = "The connection is closed. Fetch or save a result before closing it."
_LONGEST_MESSAGE = 300
_NOT_DATA = re.compile("_sqlaudit_|information_schema$|pg_catalog$|pragma_|system$", re.I)


@dataclass
class Query:
    """One statement that ran, and the number of rows that came back."""

    sql: str
    engine: "Engine"
    rows: int = 0
    scans: bool = False
    """Whether it reads a table of the user's."""
    bytes_billed: int | None = None


def _scans(statement: Expr) -> bool:
    if not isinstance(statement, exp.Query):
        return False
    limit = statement.args.get("limit")
    ours = {cte.alias for cte in statement.ctes}
    return not (isinstance(limit, exp.Limit) and limit.text("expression") == "0") and any(
        table.name and table.name not in ours and not _NOT_DATA.match(table.db or table.name)
        for table in statement.walk(prune=_is_column_of_rows)
        if isinstance(table, exp.Table)
    )


def _is_column_of_rows(node: Expr) -> bool:
    """These are most of a statement, and name no table that its FROM does not."""
    return isinstance(node, exp.Alias) and bool(node.parent and node.parent.args.get("from_"))


@dataclass(frozen=True, eq=False)
class Relation:
    """Rows that stay in an engine. The scratch tables that it names last as long as it does."""

    engine: "Engine"
    query: exp.Select

    def __post_init__(self) -> None:
        self.engine.relations[self] = {table.name for table in self.query.find_all(exp.Table)}

    def fetch(self) -> pa.Table:
        return self.engine.fetch(self.query)

    def stream(self) -> pa.RecordBatchReader:
        return self.engine.stream(self.query)


class Holder(Protocol):
    def hold(self, rows: pa.RecordBatchReader) -> Relation: ...


class Engine(ABC):
    """Runs SELECTs. A subclass needs only `traits`, `_fetch` and `stream`."""

    traits: Traits
    read_only = False
    """Whether the user asked that nothing be written."""
    max_fetch = 300_000_000
    """The most cells that may be fetched row by row."""
    owned = False
    """Whether we opened the connection. One that we were handed is never closed."""

    def __init__(self, connection: Any = None) -> None:
        self.connection = connection
        self.address: Address | None = None
        self.on_query: Callable[[Query], None] = lambda query: None
        self.turn = threading.RLock()
        """Held by the thread that is using the connection."""
        self.relations: weakref.WeakKeyDictionary[Relation, set[str]] = weakref.WeakKeyDictionary()
        self.on_close: Callable[[], None] = lambda: None
        self._scratch: list[str] = []
        self._closed = False

    def connect(self, address: Address) -> None:
        self.address, self.owned = address, True
        with self.errors(f"Cannot connect to {address!r}: "):
            self.connection = self._connect(address)

    def _connect(self, address: Address) -> Any:
        raise NotImplementedError

    def close(self) -> None:
        """Remove what we left in the session, and close the connection if we opened it."""
        if not self._closed:
            self.relations.clear()
            self.sweep()
            self._closed = True
            if self.owned:
                with suppress(Exception):  # a lost connection is closed already
                    self._disconnect()
            self.on_close()

    def _disconnect(self) -> None:
        self.connection.close()

    @contextmanager
    def errors(self, lead: str = "") -> Iterator[None]:
        """Turns the driver's exceptions into ours, and Ctrl-C into a cancelled query."""
        if self._closed:
            raise AuditError(CLOSED)
        try:
            yield
        except KeyboardInterrupt:
            with suppress(Exception):
                self._cancel()
            raise
        except (AuditError, MemoryError):
            raise
        except Exception as error:
            ours = EngineError(masked(lead + self._explain(error), self.address)[:_LONGEST_MESSAGE])
            try:
                raise ours from None
            finally:
                ours.__context__ = None  # which may hold a secret, and `from None` only hides

    def _explain(self, error: Exception) -> str:
        """The driver's message in one line."""
        return (str(error).strip() or type(error).__name__).splitlines()[0]

    def _cancel(self) -> None:  # noqa: B027
        """Stop the running query, where the driver does not do that itself."""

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
        query = Query(f"/* sqlaudit */ {self.render(statement)}", self, scans=_scans(statement))
        self.on_query(query)
        return query

    def fetch(self, query: Expr) -> pa.Table:
        """The whole result of a query."""
        if isinstance(query, str):
            query = sql.without_semicolons(query, self.traits.dialect)
        with self.turn:
            entry = self.announce(query)
            result = self._fetch(entry.sql)
        entry.rows = result.num_rows
        return result

    @abstractmethod
    def _fetch(self, text: str) -> pa.Table: ...

    @abstractmethod
    def stream(self, query: Expr) -> pa.RecordBatchReader:
        """A query's result in batches of bounded size. Read it before the next query."""

    def fetch_row(self, query: Expr) -> list:
        """The values of a query's one row."""
        return [values[0].as_py() for values in self.fetch(query).columns]

    def _rows(self, template: str, **parts: Any) -> list[tuple]:
        found = self.fetch(sql.fill(template, **parts))
        return list(zip(*(values.to_pylist() for values in found.columns), strict=True))

    def schema(self, query: exp.Select) -> pa.Schema:
        """The names and types of a query's columns, without running it through."""
        return self.fetch(query.limit(0)).schema

    def casts(self, schema: pa.Schema) -> dict[str, Expr]:
        """What stands for each column whose own type SQL cannot compute with."""
        found = {column.name: self.traits.read_as.get(storage.mark_of(column)) for column in schema}
        return {name: sql.fill(how, x=sql.column(name)) for name, how in found.items() if how}

    def _sent_exactly(self, text: str, schema: pa.Schema) -> str:
        """A query whose columns all arrive with their exact values."""
        ways = [self.traits.sent_as.get(storage.mark_of(column), "$x") for column in schema]
        if set(ways) <= {"$x"}:
            return text
        names = [f"c{i}" for i in range(len(ways))]
        sent = (self.render(sql.fill(way, x=exp.column(f"c{i}"))) for i, way in enumerate(ways))
        return f"SELECT {', '.join(sent)} FROM ({text}\n) AS t ({', '.join(names)})"

    def snapshot(self) -> AbstractContextManager:
        """Queries inside see one state of the data, in UTC, where the engine offers that."""
        return nullcontext()

    def cached(self, query: exp.Select) -> Expr:
        """Rows that a run reads many times, worked out once if the engine lets a reader do that."""
        return query

    def in_parts(self, rows: exp.Select, query: Callable[[exp.Table], Expr]) -> Expr | None:
        """DuckDB's answers to a query on each part of some rows, if it can run beside them."""
        return None

    def find_table(self, name: str) -> exp.Table | None:
        """The table or view that a user means by a name, best in its own case."""
        spellings = []
        for *parts, near in self._rows(self.traits.named_like, name=name):
            ways = [parts, parts[1:], parts[2:] * near, parts[::2] * (parts[1] == "main")]
            spellings += [(".".join(way), parts) for way in ways if way]
        bare = re.sub('["`]', "", name)
        matches = [parts for spelling, parts in spellings if spelling in (name, bare)]
        matches += [parts for spelling, parts in spellings if spelling.lower() == bare.lower()]
        return sql.table(*reversed(matches[0])) if matches else None

    def row_hash(self, columns: Sequence[Expr], seed: int) -> Expr:
        """A non-negative hash of the values, of 48 bits or more, that depends on the seed."""
        template = self.traits.row_hash
        parts = (sql.fill(self.traits.hashed, x=column) for column in columns)
        text = sql.as_one_text([sql.literal(seed), *parts]) if "$text" in template else None
        return sql.fill(template, values=[*columns], seed=seed, text=text)

    def map_batches(
        self,
        query: exp.Select,
        inputs: Sequence[str],
        function: BatchFunction,
        added: pa.Schema,
        local: Holder,
    ) -> Relation:
        """The query's rows, with the `added` columns that `function` makes, once, from `inputs`."""
        reader = self.stream(query)
        schema = pa.schema([*reader.schema, *added])
        batches = (
            pa.record_batch([*batch.columns, *function(batch.select(inputs)).columns], schema)
            for batch in reader
        )
        return local.hold(pa.RecordBatchReader.from_batches(schema, batches))

    def sweep(self) -> None:
        """Drop the scratch tables that no Relation names."""
        named = set().union(*self.relations.values())
        unused = [name for name in self._scratch if name not in named]
        self._scratch = [name for name in self._scratch if name in named]
        for name in reversed(unused):
            self.drop(name)

    def drop(self, name: str) -> None:
        raise NotImplementedError
