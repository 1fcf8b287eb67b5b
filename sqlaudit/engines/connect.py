"""From what the user gave `connect` to an engine."""

from pathlib import Path
from typing import Any

import duckdb

from sqlaudit.engines.base import Engine
from sqlaudit.engines.duck import DuckDB
from sqlaudit.errors import AuditError


def open_engine(target: Any = None, dialect: str | None = None, read_only: bool = False) -> Engine:
    if target is None or target == ":memory:":
        return DuckDB.open()
    if isinstance(target, duckdb.DuckDBPyConnection):
        return DuckDB(target)
    if isinstance(target, str | Path):
        return DuckDB.open(target, read_only)
    raise AuditError(f"Cannot connect to a {type(target).__name__}.")
