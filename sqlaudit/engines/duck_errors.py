"""DuckDB's failures in our words, and calls into it that Ctrl-C can stop."""

from collections.abc import Callable
from concurrent.futures import Executor, wait
from pathlib import Path
from typing import Any

import duckdb

from sqlaudit.errors import EngineError


class LockedError(EngineError):
    """Another process holds the database's file."""


class OpenHereError(EngineError):
    """This process has the file open already, with other settings."""


def open_file(path: str | Path, read_only: bool) -> duckdb.DuckDBPyConnection:
    shown = repr(str(path))
    if read_only and not Path(path).exists():
        raise EngineError(f"There is no database at {shown}.")
    try:
        return duckdb.connect(str(path), read_only=read_only)
    except duckdb.Error as error:
        if "set lock" in str(error).lower():
            raise LockedError(
                f"{shown} is locked by another process. Close it there and try again."
            ) from None
        if "different configuration" in str(error):
            raise OpenHereError(
                f"{shown} is open in this process in another mode. "
                "Close that connection, or pass it in place of the path."
            ) from None
        raise EngineError(f"Cannot open {shown}: {first_lines(error)}") from None


def interruptibly(call: Callable[[], Any], worker: Executor, stop: Callable[[], None]) -> Any:
    """DuckDB does not look for Ctrl-C while it works, so this thread waits for it instead."""
    running = worker.submit(call)
    try:
        # In turns, since libraries such as Polars make a signal resume an endless wait.
        while not wait([running], timeout=0.1).done:
            pass
        return running.result()
    finally:
        while not running.done():
            stop()
            wait([running], timeout=0.05)


def first_lines(error: Exception) -> str:
    """DuckDB's message, without the excerpt of SQL under it."""
    return " ".join(str(error).split("\n\n")[0].split("\nLINE ")[0].splitlines()[:2]).strip()
