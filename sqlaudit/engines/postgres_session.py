"""Audits and saves in a PostgreSQL session, whichever driver carries the rows."""

from abc import abstractmethod
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import dialects, postgres_text, sql, storage
from sqlaudit.engines.base import BATCH_ROWS, Query
from sqlaudit.engines.sql import Expr
from sqlaudit.engines.writable import Writable
from sqlaudit.errors import EngineError

# COPY's text depends on these. JIT compiles our wide aggregates for longer than they run.
_SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "extra_float_digits": "3",
    "standard_conforming_strings": "on",
    "client_encoding": "UTF8",
    "jit": "off",
}

# With the default of 4 MB, a GROUP BY of some thousand cells sorts the whole table on disk.
_MEMORY = """
SELECT set_config('work_mem', '64MB', true) FROM pg_catalog.pg_settings
WHERE name = 'work_mem' AND source = 'default'
"""

_COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod) FROM pg_catalog.pg_attribute
WHERE attrelid = to_regclass($table) AND attnum > 0 AND NOT attisdropped
"""

_LONG_WHOLE = "BOOL_AND($x = FLOOR($x)) AND MAX(ABS($x)) BETWEEN 9e15 AND 9e37"


class PostgresSession(Writable):
    traits = dialects.POSTGRES
    _reading = _writing = False
    _copying: Generator | None = None

    @abstractmethod
    def _is_idle(self) -> bool: ...

    @abstractmethod
    def _autocommits(self) -> bool: ...

    @abstractmethod
    def _describe(self, text: str) -> pa.Schema: ...

    @abstractmethod
    def _copy_out(self, text: str, schema: pa.Schema) -> Generator[pa.Table, None, None]: ...

    def _end_copy(self) -> None:
        """A stream that its reader gave up on still holds the connection."""
        if self._copying:
            copying, self._copying = self._copying, None
            with suppress(Exception):
                copying.close()

    def _begin(self, isolation: str, keep: bool) -> AbstractContextManager:
        with self.errors():
            joined = not self._is_idle()
        begin = "BEGIN" if self._autocommits() else "SET TRANSACTION"
        return self._block(f"{begin} ISOLATION LEVEL {isolation}", joined, keep)

    def _configure(self, settings: dict[str, str]) -> None:
        calls = (f"set_config('{name}', '{value}', true)" for name, value in settings.items())
        self._execute(f"SELECT {', '.join(calls)}")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        if self._reading or self._writing:
            yield
            return
        with self._begin("REPEATABLE READ", keep=False):
            self._configure(_SETTINGS)
            for statement in ("SET TRANSACTION READ ONLY", _MEMORY, "SAVEPOINT sqlaudit_start"):
                self._execute(statement)
            self._reading = True
            try:
                yield
            finally:
                self._reading = False

    @contextmanager
    def _query(self) -> Iterator[None]:
        """A failed query must not spoil the snapshot for the parts of an audit that follow."""
        self._end_copy()
        with self.snapshot():
            try:
                with self.errors():
                    yield
            except EngineError:
                if self._reading:
                    with suppress(EngineError):
                        self._execute("ROLLBACK TO sqlaudit_start")
                raise

    def _fetch(self, text: str) -> pa.Table:
        with self._query():
            schema = self._describe(text)
            with closing(self._copy_out(text, schema)) as parts:
                return postgres_text.join(list(parts), schema)

    def schema(self, query: exp.Select) -> pa.Schema:
        with self._query():
            schema = self._describe(self.render(query))
        unsized = [column.name for column in schema if storage.mark_of(column) == "numeric"]
        if len(set(schema.names)) < len(schema) or not unsized:
            return schema
        found = dict.fromkeys(unsized, False)
        if not query.find(exp.Sum, exp.Avg):  # whose results are no ids, and cost a scan to see
            tests = [sql.fill(_LONG_WHOLE, x=sql.column(name)) for name in unsized]
            found = dict(zip(unsized, self.fetch_row(sql.select(tests, query.copy())), strict=True))
        return pa.schema(
            postgres_text.sized(column, found[column.name]) if column.name in found else column
            for column in schema
        )

    def stream(self, query: Expr) -> pa.RecordBatchReader:
        schema = self.schema(query)

        def batches(entry: Query) -> Generator[pa.RecordBatch, None, None]:
            with self._query(), closing(self._copy_out(entry.sql, schema)) as parts:
                self._copying = parts
                for part in parts:
                    entry.rows += part.num_rows
                    yield from part.combine_chunks().to_batches(BATCH_ROWS)

        return pa.RecordBatchReader.from_batches(schema, batches(self.announce(query)))

    def find_table(self, name: str) -> exp.Table | None:
        table = super().find_table(name)
        return table and sql.table(table.name, table.db)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._begin("READ COMMITTED", keep=True):
            self._execute("SELECT pg_advisory_xact_lock(hashtext('sqlaudit'))")
            # Releasing a savepoint would leave our settings in the caller's transaction.
            [before] = self._rows(
                "SELECT " + ", ".join(f"current_setting('{n}')" for n in _SETTINGS)
            )
            self._configure(_SETTINGS)
            self._writing = True
            try:
                yield
            finally:
                self._writing = False
            self._configure(dict(zip(_SETTINGS, before, strict=True)))

    def clear(self, table: exp.Table, schema: pa.Schema) -> None:
        """In place, because views and grants belong to the table and not to its name."""
        target = self.render(table)
        old, new = dict(self._rows(_COLUMNS, table=target)), self.column_types(schema)
        if not old:
            self.create_table(table, schema)
            return
        self.execute(f"DELETE FROM {target}")
        if changes := self._alterations(old, new):
            self.execute(f"ALTER TABLE {target} {', '.join(changes)}")
