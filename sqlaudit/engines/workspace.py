"""The two tiers that an audit runs on, and the log of what it asked of them."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sqlaudit.engines.base import CLOSED, Engine, Query
from sqlaudit.engines.duck import DuckDB
from sqlaudit.errors import AuditError


class Workspace:
    """`home` holds the user's tables; `local` reads files and rolls up what comes back."""

    def __init__(
        self,
        home: Engine,
        save_to: Any = None,
        schema: str = "sqlaudit",
        max_fetch: int = Engine.max_fetch,
    ) -> None:
        self.home, home.max_fetch = home, max_fetch
        self.save_to, self.schema = save_to, schema
        """Where results are kept: a target as `connect` takes it, or None for `home`."""
        self.local = home if isinstance(home, DuckDB) else DuckDB.open()
        self.turn = self.local.turn = home.turn
        self.watcher: Callable[[Query], None] | None = None
        """Told of each statement as it starts, to show progress."""
        self._closed = False
        self._logs: list[list[Query]] = []
        self.home.on_query = self.local.on_query = self._record

    def _record(self, query: Query) -> None:
        for log in self._logs:
            log.append(query)
        if self.watcher:
            self.watcher(query)

    @contextmanager
    def run(self) -> Iterator[list[Query]]:
        """One audit, by one thread, in one snapshot. Runs may nest.

        Scratch tables go between runs. A finalizer could end a result that the owner of a borrowed
        connection is still reading.
        """
        with self.turn, ExitStack() as stack:
            if self._closed:
                raise AuditError(CLOSED)
            if not self._logs:
                for engine in dict.fromkeys([self.local, self.home]):
                    engine.sweep()
                    stack.callback(engine.sweep)
                    stack.enter_context(engine.snapshot())
                stack.callback(self.local.memo.clear)
            self._logs.append([])
            stack.callback(self._logs.pop)
            yield self._logs[-1]

    def close(self) -> None:
        """A database in memory locks nothing, so it lasts as long as results that read from it."""
        with self.turn:
            self._closed = True
            if self.home is not self.local:
                self.home.close()
            if self.local.in_memory and self.local.relations:
                self.local.on_query = lambda query: None  # or it would keep this workspace alive
                weakref.finalize(self, self.local.close)
            else:
                self.local.close()
