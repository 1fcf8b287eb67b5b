"""`connect`, and the Database that it returns."""

from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from sqlaudit.api.auditing import Auditing
from sqlaudit.api.comparing import Comparing
from sqlaudit.api.result import Result, to_frame
from sqlaudit.engines.connect import open_engine
from sqlaudit.engines.workspace import Workspace
from sqlaudit.results import saving
from sqlaudit.results.store import Store
from sqlaudit.sources.files import ReadOptions

if TYPE_CHECKING:
    import pandas as pd


def connect(
    target: Any = None,
    *,
    dialect: str | None = None,
    read_only: bool = False,
    save_to: Any = None,
    schema: str = "sqlaudit",
    **reading: Any,
) -> "Database":
    """Open a database: in memory, a `.duckdb` path, a URL, a connection or a SparkSession.

    Results and models are saved in its `schema`, or in that of the database `save_to`.
    `reading` options, such as `encoding` and `sheet`, apply to every file that it reads.
    """
    options = ReadOptions().changed(reading)
    return Database(Workspace(open_engine(target, dialect, read_only), save_to, schema), options)


class Database(Auditing, Comparing):
    """Audits tables where they live. A `table` is a name, a path, a frame or one SELECT."""

    def register(self, name: str, source: Any, **reading: Any) -> None:
        """Name a path, a glob or a frame for this connection; or a Result, as `name_<table>`."""
        options = self._resolver.options.changed(reading)
        with self._workspace.run():
            if isinstance(source, Result):
                for part, table in source.findings.tables.items():
                    self._resolver.register(f"{name}_{part}", table)
            else:
                self._resolver.register(name, source, options)

    def sql(self, query: str) -> "pd.DataFrame":
        """Run one SELECT."""
        return to_frame(self._select(query))

    def _select(self, text: str) -> pa.Table:
        with self._workspace.run():
            query = self._resolver.query(text)
            if bound := self._call_models(query):
                return query.engine.fetch(query.runnable(bound))
            untouched = not query.files and query.engine is self._workspace.home
            return query.engine.fetch(text if untouched else query.runnable(query.written))

    def load(self, name: str, *, schema: str | None = None) -> Result:
        """A saved result, as it was when it was saved."""
        findings = saving.load(Store(self._workspace, schema=schema), name)
        return Result._by_kind.get(findings.kind, Result)(findings, self._workspace)

    def runs(self, *, schema: str | None = None) -> "pd.DataFrame":
        """The saved results and models, newest first."""
        return to_frame(saving.list_runs(Store(self._workspace, schema=schema)))

    def close(self) -> None:
        """Close the connection, unless it was handed to `connect` already open."""
        self._workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
