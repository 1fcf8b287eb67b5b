"""DuckDB's failures in our words, and calls into it that Ctrl-C can stop."""

import re
import subprocess
import sys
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


def first_bytes(path: Path) -> bytes:
    """Another process looks, because closing a file drops every lock that this one has on it."""
    if not path.is_file():
        return b""
    peek = "import os, sys; os.write(1, open(sys.argv[1], 'rb').read(15))"
    return subprocess.run([sys.executable, "-ISc", peek, path], capture_output=True).stdout


def open_file(path: Path, read_only: bool) -> duckdb.DuckDBPyConnection:
    shown = repr(str(path))
    if read_only and not path.exists():
        raise EngineError(f"There is no database at {shown}.")
    # An absolute path has no prefix, such as md:, for which DuckDB would fetch an extension. So
    # would some data files. A database takes no settings here: this process may also have it open.
    is_data = first_bytes(path)[8:12] not in (b"DUCK", b"")
    settings: dict = {"autoinstall_known_extensions": False} if is_data else {}
    try:
        return duckdb.connect(str(path.absolute()), read_only, settings)
    except duckdb.Error as error:
        if re.search("set lock|used by another process|already open in", str(error), re.I):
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
