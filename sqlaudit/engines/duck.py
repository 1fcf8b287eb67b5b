"""DuckDB: the engine for files and frames, and the local tier of every other."""

import itertools
import math
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import dialects, sql, storage
from sqlaudit.engines.base import BATCH_ROWS, BatchFunction, Holder, Relation, Rows
from sqlaudit.engines.duck_errors import first_lines, interruptibly, open_file
from sqlaudit.engines.sql import Expr
from sqlaudit.engines.writable import Writable
from sqlaudit.errors import EngineError
from sqlaudit.threads import threaded_map

_serial = itertools.count(1)

_SETTINGS = {
    "TimeZone": "UTC",
    "python_enable_replacements": "false",  # else `FROM x` reads our variable x
    "perfect_ht_threshold": "18",  # group small integer codes by position, without hashing
    "enable_progress_bar": "false",
    "preserve_insertion_order": "true",  # rows are numbered and paired by their place
}
_ROW_NUMBER = "ROW_NUMBER() OVER ()"
_EXTENT = "SELECT COALESCE(MIN(rowid), 0), COUNT(*) FROM $table"  # not from 0 in a transaction
_BESIDE = "SELECT * FROM $held AS t POSITIONAL JOIN $made AS m"
_MAPPED_ROWS, _MAPPED_CELLS = 12_288, 750_000  # the most in a batch
_FETCHED_BATCHES = 10
_INSERTED_BYTES = 4_000_000


class DuckDB(Writable):
    traits = dialects.DUCKDB
    in_memory = False
    """Whether this is our own database that no file backs."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        super().__init__(connection)
        self.memo: dict[Any, Any] = {}
        """What a run has worked out, until its scratch tables go."""
        self._temporary: dict[str, str] = {}
        self._unread: list[str] = []
        self._worker = ThreadPoolExecutor(1, "sqlaudit")

    @classmethod
    def open(cls, path: Path | None = None, read_only: bool = False) -> "DuckDB":
        engine = cls(open_file(path, read_only) if path else duckdb.connect(":memory:"))
        engine.owned, engine.read_only = True, read_only
        engine._configure({"autoinstall_known_extensions": "false"})
        engine._adopt_settings()
        if not path or not engine._path():  # DuckDB opens a CSV or Parquet file in memory
            engine.in_memory = True
            spill = Path(tempfile.gettempdir(), f"sqlaudit-{uuid.uuid4().hex}")
            engine._configure({"temp_directory": str(spill)})
        return engine

    def _adopt_settings(self) -> dict[str, str]:
        """Changes only what differs, and gives the old values.

        In Jupyter without ipywidgets, DuckDB refuses even to turn off a progress bar that is off.
        """
        values = ", ".join(f"current_setting('{key}')::TEXT AS {key}" for key in _SETTINGS)
        found = self._fetch(f"SELECT {values}").to_pylist()[0]
        old = {key: value for key, value in found.items() if value != _SETTINGS[key]}
        if old:
            self._configure({key: _SETTINGS[key] for key in old})
        return old

    def _configure(self, settings: dict[str, str]) -> None:
        statements = (f"SET {k} = {self.render(sql.literal(v))}" for k, v in settings.items())
        self._execute("; ".join(statements))

    def _explain(self, error: Exception) -> str:
        if isinstance(error, RuntimeError) and "interrupted" in str(error).lower():
            self.connection.interrupt()
            raise KeyboardInterrupt from None
        return first_lines(error)

    def _fetch(self, text: str) -> pa.Table:
        return self._interruptibly(lambda: self.connection.sql(text).to_arrow_table())

    def _execute(self, text: str) -> None:
        self._interruptibly(lambda: self.connection.execute(text))

    def _interruptibly(self, call: Callable[[], Any]) -> Any:
        while self._unread:
            self.drop(self._unread.pop())
        with self.errors():
            return interruptibly(call, self._worker, self.connection.interrupt)

    def stream(self, query: Expr) -> pa.RecordBatchReader:
        with self.errors():
            rows = self.connection.sql(self.announce(query).sql)
            uuids = [i for i, type_ in enumerate(rows.types) if type_.id == "uuid"]
            reader = rows.to_arrow_reader(BATCH_ROWS)
        schema = reader.schema
        for i in uuids:
            schema = schema.set(i, storage.marked(schema.names[i], pa.string(), "uuid"))

        def batches() -> Iterator[pa.RecordBatch]:
            with self.errors():
                for batch in reader:
                    yield batch.cast(schema)

        return pa.RecordBatchReader.from_batches(schema, batches())

    def attach(self, data: Any, lasting: bool = False) -> exp.Table:
        """Arrow data as a view, without copying it. It goes when the audit ends, unless lasting."""
        name = self._reserve("ARROW", lasting)
        with self.errors():
            self.connection.register(name, data)
        return sql.table(name)

    def keep(self, rows: Expr, lasting: bool = False) -> exp.Table:
        """A temporary table that holds the rows of a query, or of Arrow data."""
        table = sql.table(self._reserve("TABLE", lasting))
        self._create("TEMPORARY TABLE", table, rows)
        return table

    def drop_after(self, reader: object, table: exp.Table) -> None:
        """Once nothing refers to the reader, its table goes before the next statement."""
        weakref.finalize(reader, self._unread.append, table.name)

    def hold(self, rows: Expr) -> Relation:
        """A copy of the rows, which goes with the Relation."""
        return Relation(self, sql.select([exp.Star()], self.keep(rows)))

    def _create(self, kind: str, table: exp.Table, rows: Expr) -> None:
        if isinstance(rows, pa.RecordBatchReader):
            # Read here, not by DuckDB's threads, so that errors and Ctrl-C arrive as they are.
            self._create(kind, table, rows.schema.empty_table())
            self.append(table, rows)
        elif isinstance(rows, pa.Table):
            with self._reading(rows) as query:
                self._create(kind, table, query)
        else:
            self.execute(f"CREATE {kind} {self.render(table)} AS {self.render(rows)}")

    @contextmanager
    def _reading(self, data: pa.Table) -> Iterator[exp.Select]:
        view = self.attach(data, lasting=True)
        uuids = [sql.column(x.name) for x in data.schema if storage.mark_of(x) == "uuid"]
        typed = [sql.named(sql.cast(column, "uuid"), column.name) for column in uuids]
        try:
            yield sql.select([exp.Star(replace=typed)], view)
        finally:
            self.drop(view.name)

    def view(self, name: str, query: Expr) -> None:
        """A view by the user's chosen name, until the connection closes."""
        target = self.render(sql.table(name))
        self._execute(f"CREATE OR REPLACE TEMPORARY VIEW {target} AS {self.render(query)}")
        self._temporary[name] = "VIEW"
        read = {table.name for table in query.find_all(exp.Table)}
        self._scratch = [table for table in self._scratch if table not in read]

    def _reserve(self, kind: str, lasting: bool) -> str:
        name = f"_sqlaudit_{next(_serial)}"
        self._temporary[name] = kind
        if not lasting:
            self._scratch.append(name)
        return name

    def drop(self, name: str) -> None:
        """Remove one of our temporary objects, if the session still allows it."""
        kind = self._temporary.pop(name, None)
        with suppress(duckdb.Error):
            if kind == "ARROW":
                self.connection.unregister(name)
            elif kind == "FUNCTION":
                self.connection.remove_function(name)
            elif kind:
                target = self.render(sql.table(name, "main", "temp"))
                self.connection.execute(f"DROP {kind} IF EXISTS {target}")

    def define(self, function: BatchFunction, added: pa.Schema) -> str:
        """A vectorised SQL function of one argument, which gives a struct of `added`."""

        def call(values: pa.ChunkedArray) -> pa.StructArray:
            return function(pa.record_batch({"row": values.combine_chunks()})).to_struct_array()

        name = self._reserve("FUNCTION", lasting=False)
        with self.errors():
            empty = pa.schema([("result", pa.struct(added))]).empty_table()
            returns = self.connection.from_arrow(empty).types[0]
            self.connection.create_function(
                name,
                call,
                None,
                returns,
                type="arrow",
                null_handling="special",
            )
        return name

    def map_batches(
        self,
        query: exp.Select,
        inputs: Sequence[str],
        function: BatchFunction,
        added: pa.Schema,
        local: Holder,
    ) -> Relation:
        """Beside a copy of the rows. A UDF gets 2,048 at a time, and takes twice as long."""
        # Numbering rows on their way in would leave the copying to one thread.
        numbers = [x.copy() for x in query.selects if x.unalias() == sql.fill(_ROW_NUMBER)]
        others = [x.copy() for x in query.selects if x not in numbers]
        held, made = self.keep(query.select(*others, append=False)), self.keep(added.empty_table())
        for batch in _gathered(threaded_map(function, self._batches(held, inputs))):
            self._load(made, batch)
        both = sql.fill(_BESIDE, held=sql.select([exp.Star(), *numbers], held), made=made)
        return Relation(self, sql.select([exp.Star()], both))

    def _batches(self, table: exp.Table, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """A new table's rows. Unlike a stream, this leaves the connection free between batches."""
        size = min(math.ceil(_MAPPED_CELLS / len(names)), _MAPPED_ROWS)
        first, rows = self.fetch_row(sql.fill(_EXTENT, table=table))
        for start in range(first, first + rows, step := size * _FETCHED_BATCHES):
            within = sql.fill("rowid >= $start AND rowid < $end", start=start, end=start + step)
            page = self.render(sql.select(map(sql.column, names), table.copy(), within))
            yield from self._fetch(page).to_batches(size)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Gives a borrowed session back as it was."""
        borrowed = {} if self.owned else self._adopt_settings()
        try:
            yield
        finally:
            if borrowed:
                with suppress(EngineError):
                    self._configure(borrowed)

    def transaction(self) -> AbstractContextManager:
        # A nested BEGIN would abort the caller's transaction, so ask whether one is open.
        first, second = (self._fetch("SELECT txid_current()")[0][0] for _ in range(2))
        return nullcontext() if first == second else self._block("BEGIN")

    def is_file(self, path: Path) -> bool:
        return not self._closed and self._path() == path.resolve()

    def _path(self) -> Path | None:
        own = "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
        [(path,)] = self._interruptibly(lambda: self.connection.sql(own).fetchall())
        return Path(path).resolve() if path else None

    def place(self, schema: str, name: str) -> exp.Table:
        # In a file named like the schema, two parts would be ambiguous.
        return sql.table(name, schema, self._fetch("SELECT current_database()")[0][0].as_py())

    def create_schema(self, schema: str) -> None:
        catalog = self.place(schema, schema).catalog
        self.execute(f"CREATE SCHEMA {self.render(sql.table(schema, catalog))}")

    def write(self, table: exp.Table, rows: Rows) -> None:
        self._create("OR REPLACE TABLE", table, rows)

    def _load(self, table: exp.Table, batch: pa.RecordBatch) -> None:
        with self._reading(pa.table(batch)) as query:
            self._execute(f"INSERT INTO {self.render(table)} {self.render(query)}")

    def close(self) -> None:
        for name, kind in list(self._temporary.items()):
            if kind == "FUNCTION" or not self.owned:  # functions outlive the connection
                self.drop(name)
        self._scratch.clear()
        self._worker.shutdown()
        super().close()


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Small batches joined, since each INSERT has a fixed cost."""
    waiting = []
    for batch in batches:
        waiting.append(batch)
        if sum(part.nbytes for part in waiting) >= _INSERTED_BYTES:
            yield pa.concat_batches(waiting)
            waiting = []
    if waiting:
        yield pa.concat_batches(waiting)
