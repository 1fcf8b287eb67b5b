"""From what the user gave `connect` to an engine."""

import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from sqlaudit.engines.address import Address
from sqlaudit.engines.base import Engine
from sqlaudit.engines.duck import DuckDB
from sqlaudit.errors import AuditError, listed


class _Driver(NamedTuple):
    engine: str
    """The class, in the module of this package that has the same name in lower case."""
    package: str
    schemes: tuple[str, ...]


_DRIVERS = (
    _Driver("Postgres", "psycopg", ("postgresql", "postgres")),
    _Driver("MySQL", "pymysql", ("mysql",)),
    _Driver("Trino", "trino", ("trino",)),
    _Driver("Spark", "pyspark", ("sc",)),
    _Driver("SQLite", "sqlite3", ("sqlite",)),
)

_CONNECTION_STRING = re.compile(r"(^|[\s;?&])(password|pwd|dbname|host)\s*=|\w\w:.+@", re.I)


def open_engine(target: Any = None, dialect: str | None = None, read_only: bool = False) -> Engine:
    if target is None or target in (":memory:", ""):
        return DuckDB.open()
    if path := file_of(target):
        if not _is_sqlite(target, path):
            return DuckDB.open(path, read_only)
        if read_only and not path.exists():
            raise AuditError(f"There is no database at {str(path)!r}.")
        options = {"mode": "ro"} if read_only else {}
        engine = _load(_driver_for("sqlite")).open(
            Address("sqlite", path=str(path), options=options)
        )
    elif isinstance(target, str) and (address := Address.parse(target)):
        engine = _load(_driver_for(address.scheme)).open(address)
    else:
        engine = _adopt(target, dialect)
    engine.read_only = read_only
    return engine


def file_of(target: Any) -> Path | None:
    """The database file that a target names, if it names one."""
    if not isinstance(target, str | os.PathLike) or target == ":memory:":
        return None
    text = re.sub("^(duckdb|sqlite):///", "", os.fspath(target))
    if Address.parse(text):
        return None
    # A mistyped connection string must not become the name of a file, or be shown.
    if _CONNECTION_STRING.search(text) and not os.path.exists(text):
        raise AuditError("Give the database as a URL: postgresql://user:password@host/name.")
    return Path(text).expanduser()


def _is_sqlite(target: Any, path: Path) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return str(target).startswith("sqlite:") or path.suffix in (".sqlite", ".sqlite3")
    if path.suffix in (".duckdb", ".sqlite", ".sqlite3"):
        return path.suffix != ".duckdb"
    # Another process looks, because closing a file drops every lock that this one has on it.
    peek = "import os, sys; os.write(1, open(sys.argv[1], 'rb').read(15))"
    found = subprocess.run([sys.executable, "-ISc", peek, path], capture_output=True)
    return found.stdout == b"SQLite format 3"


def _driver_for(scheme: str) -> _Driver:
    for driver in _DRIVERS:
        if scheme in driver.schemes:
            return driver
    known = listed((f"{driver.schemes[0]}://" for driver in _DRIVERS), "or")
    raise AuditError(
        f"There is no driver for {scheme}:// URLs. Use {known}, "
        "or pass an open connection and its dialect to sqlaudit.connect."
    )


def _adopt(connection: Any, dialect: str | None) -> Engine:
    if isinstance(connection, duckdb.DuckDBPyConnection):
        return DuckDB(connection)
    packages = {kind.__module__.partition(".")[0] for kind in type(connection).__mro__}
    for driver in _DRIVERS:
        if driver.package in packages:
            return _load(driver)(connection)
    if not hasattr(connection, "cursor"):
        raise AuditError(
            f"Cannot connect to a {type(connection).__name__}. "
            "Give a path, a URL, an open DB-API connection or a SparkSession."
        )
    return import_module("sqlaudit.engines.other").Other(connection, dialect)


def _load(driver: _Driver) -> Any:
    extra = driver.engine.lower()
    try:
        import_module(driver.package)
    except ImportError:
        raise AuditError(
            f"{driver.engine} needs the {driver.package} package. "
            f"In sqlaudit's folder, run: pip install '.[{extra}]'"
        ) from None
    return getattr(import_module(f"sqlaudit.engines.{extra}"), driver.engine)
