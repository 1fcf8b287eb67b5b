"""Where results and models are kept: the audited database, or another one that the user names."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import pyarrow as pa

from sqlaudit.engines.base import Engine
from sqlaudit.engines.connect import file_of, open_engine
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.duck_errors import LockedError, OpenHereError
from sqlaudit.engines.workspace import Workspace
from sqlaudit.engines.writable import Writable
from sqlaudit.errors import AuditError, EngineError
from sqlaudit.results.catalog import Catalog, entries
from sqlaudit.results.writers import Writer, writing

_LOCK_WAIT = 3.0  # seconds: enough for another process to finish an ordinary save
_ROOM_FOR_TABLE = 23  # bytes of a table's name that are kept for the part after the result's


class _Rehearsed(Exception):
    """Undoes a trial write."""


class Store:
    def __init__(self, workspace: Workspace, into: Any = None, schema: str | None = None) -> None:
        self.workspace = workspace
        self.target = workspace.save_to if into is None else into
        self.schema = workspace.schema if schema is None else schema
        self._path = file_of(self.target)

    def __str__(self) -> str:
        return f"schema {self.schema}" + (f" of {self._path}" if self._path else "")

    @property
    def _unborn(self) -> bool:
        """Whether the target is a file that no save has made yet."""
        return self._path is not None and not self._path.exists()

    @contextmanager
    def _open(self, read_only: bool) -> Iterator[Writable]:
        home = self.workspace.home
        is_home = self._path and isinstance(home, Writable) and home.is_file(self._path)
        with self.workspace.turn, ExitStack() as stack:
            engine = home
            if self.target is not None and not is_home:
                engine = stack.enter_context(closing(self._connect(read_only)))
            if not isinstance(engine, Writable):
                raise AuditError(
                    "This kind of database is only read. Keep results in another, with --save-to "
                    "(save_to= in Python)."
                )
            yield engine

    def _connect(self, read_only: bool) -> Engine:
        deadline = time.monotonic() + _LOCK_WAIT
        while True:
            try:
                return open_engine(self.target, read_only=read_only)
            except OpenHereError:
                if not read_only:
                    raise
                read_only = False
            except LockedError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    @contextmanager
    def reading(self) -> Iterator[Catalog]:
        if self._unborn:
            raise AuditError(
                f"Nothing has been saved: there is no database at {str(self._path)!r}."
            )
        with self._open(read_only=True) as engine:
            at_home = engine is self.workspace.home
            with self.workspace.run() if at_home else engine.snapshot():
                yield Catalog(engine, self.schema)

    @contextmanager
    def writing(self, name: str) -> Iterator[Writer]:
        """All or nothing, down to the file that a first save creates."""
        created = self._path if self._unborn else None
        with self._open(read_only=False) as engine:
            try:
                self._check(engine, name)
                with writing(engine, self.schema) as writer:
                    yield writer
            except BaseException as error:
                if created:
                    with suppress(AuditError, OSError):
                        if not engine.list_tables(self.schema):  # else another process was first
                            created.unlink()
                if isinstance(error, EngineError):
                    raise EngineError(_refusal(name, self.schema, error)) from None
                raise

    def _check(self, engine: Writable, name: str) -> None:
        if isinstance(engine, DuckDB) and engine.in_memory:
            raise AuditError(
                "This database is in memory, so what is saved in it would be lost. "
                "Name a file: connect('audit.duckdb'), or save(name, into='audit.duckdb')."
            )
        if engine.read_only:
            raise AuditError(
                "The database was opened read-only. Drop read_only, or save into another."
            )
        longest = engine.traits.name_length
        _check_name("schema", self.schema, longest)
        _check_name("name", name, longest - _ROOM_FOR_TABLE)

    def rehearse(self, name: str) -> None:
        """Fail now, and not after the audit, if a save under this name could not be written."""
        if self._path and self._unborn:
            folder = self._path.absolute().parent
            if not folder.is_dir() or not os.access(folder, os.W_OK):
                raise AuditError(f"Cannot create {str(self._path)!r}: no writable folder is there.")
            _check_name("name", name, DuckDB.traits.name_length - _ROOM_FOR_TABLE)
            return
        with suppress(_Rehearsed), self.writing(name) as writer:
            writer.put("sqlaudit_trial", pa.table({"x": [1]}).to_reader())
            writer.enter("runs", name, entries("runs", [{"name": name}]))
            raise _Rehearsed


def _check_name(what: str, name: str, longest: int) -> None:
    if not isinstance(name, str) or not name.isprintable() or not name or name != name.strip():
        raise AuditError(f"Cannot save under the {what} {name!r}. Use a word such as 'q3'.")
    if len(name.lower().encode()) > longest:
        raise AuditError(
            f"The {what} {name!r} is too long for this database. Keep it to {longest} bytes."
        )


def _refusal(name: str, schema: str, error: EngineError) -> str:
    reason = str(error).rstrip(".")
    if "denied" not in reason.lower() and "must be owner" not in reason:
        return f"Cannot save {name!r}: {reason}."
    return (
        f"Cannot save {name!r}: {reason}. Saving needs the rights to CREATE, INSERT and DELETE in "
        f"the schema {schema!r}. Ask for them, or save elsewhere with --save-to (into= in Python)."
    )
