"""What an engine adds so that results can be saved in it."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql, storage
from sqlaudit.engines.base import Engine, Rows
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError

_INSERTED_ROWS = 8000
_LONGEST_INSERT = 900_000  # characters


class Writable(Engine):
    def execute(self, statement: Expr) -> None:
        self._execute(self.announce(statement).sql)

    @abstractmethod
    def _execute(self, text: str) -> None: ...

    def transaction(self) -> AbstractContextManager:
        """One writer at a time, and all or nothing, as far as the engine offers that.

        Joins, and never commits, a caller's own transaction.
        """
        return nullcontext()

    @contextmanager
    def _block(self, begin: str, joined: bool = False, keep: bool = True) -> Iterator[None]:
        """A transaction of our own, or a savepoint in the one that is `joined`."""
        commit, undo = ["COMMIT"], ["ROLLBACK"]
        if joined:
            begin, commit = "SAVEPOINT sqlaudit", ["RELEASE sqlaudit"]
            undo = ["ROLLBACK TO sqlaudit", *commit]
        try:
            self._execute(begin)
            yield
            for statement in commit if keep else undo:
                self._execute(statement)
        except BaseException:
            with suppress(AuditError):
                for statement in undo:
                    self._execute(statement)
            raise

    def is_file(self, path: Path) -> bool:
        """Whether this is the database that a file holds."""
        return False

    def place(self, schema: str, name: str) -> exp.Table:
        """The table of that name in one of our schemas."""
        return sql.table(self.traits.spelling(name), self.traits.spelling(schema))

    def list_tables(self, schema: str) -> set[str] | None:
        """The names of a schema's tables and views, or None if there is no such schema."""
        found = self._rows(self.traits.tables_in, schema=self.traits.spelling(schema))
        return {name for (name,) in found if name} if found else None

    def may_have_views(self, table: exp.Table) -> bool:
        """False only if it is known that no view reads the table."""
        views, name = self.traits.views_on, table.name.lower().replace('"', '""')
        return not views or bool(self._rows(views, table=self.render(table), name=name))

    def create_schema(self, schema: str) -> None:
        self.execute(f"CREATE {self._schema(schema)}")

    def drop_schema(self, schema: str) -> None:
        self.execute(f"DROP {self._schema(schema)}")

    def _schema(self, name: str) -> str:
        return f"{self.traits.schema_word} {self._listed([self.traits.spelling(name)])}"

    def column_types(self, schema: pa.Schema) -> dict[str, str]:
        return {column.name: storage.sql_type(column, self.traits.types) for column in schema}

    def create_table(self, table: exp.Table, schema: pa.Schema, *more: str) -> None:
        columns = [f"{self._listed([n])} {type_}" for n, type_ in self.column_types(schema).items()]
        listed = ", ".join([*columns, *more])
        self.execute(f"CREATE TABLE {self.render(table)} ({listed}){self.traits.table_options}")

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

    def _alterations(self, old: dict[str, str], new: dict[str, str]) -> list[str]:
        """The clauses of ALTER TABLE that lead from some `column_types` to others."""
        drops = [f"DROP {self._listed([n])}" for n in old if old[n] != new.get(n)]
        return drops + [f"ADD {self._listed([n])} {new[n]}" for n in new if new[n] != old.get(n)]

    def append(self, table: exp.Table, rows: Rows) -> None:
        if isinstance(rows, exp.Select):
            self.execute(self._insert(table, rows.named_selects) + self.render(rows))
            return
        for batch in rows:
            if batch.num_rows:
                self._load(table, batch)

    def _load(self, table: exp.Table, batch: pa.RecordBatch) -> None:
        """Add rows to a table. An engine that has a quicker way than literals takes it."""
        rows = storage.tuples(batch, self.traits.types)
        pending = [rows[i : i + _INSERTED_ROWS] for i in range(0, len(rows), _INSERTED_ROWS)]
        while pending:
            part = pending.pop()
            statement = self._insert(table, batch.schema.names) + self._values(batch.schema, part)
            if len(statement) > _LONGEST_INSERT and len(part) > 1:
                pending += [part[::2], part[1::2]]
            else:
                self.execute(statement)

    def _values(self, schema: pa.Schema, rows: list[tuple]) -> str:
        tuples = (self.render(exp.Tuple(expressions=[*map(sql.literal, row)])) for row in rows)
        return f"VALUES {', '.join(tuples)}"

    def _insert(self, table: exp.Table, columns: Sequence[str]) -> str:
        return f"INSERT INTO {self.render(table)} ({self._listed(columns)}) "

    def _listed(self, names: Sequence[str]) -> str:
        return ", ".join(self.render(sql.identifier(name)) for name in names)

    def rename(self, moves: Sequence[tuple[exp.Table, exp.Table]]) -> None:
        """Rename tables in turn. If one fails, those before it are put back."""
        for done, (old, new) in enumerate(moves):
            try:
                self._rename(old, new)
            except BaseException:
                for before, after in reversed(moves[:done]):
                    self._rename(after, before)
                raise

    def _rename(self, old: exp.Table, new: exp.Table) -> None:
        self.execute(exp.rename_table(old.copy(), new.copy()))
