"""From what the user gave `connect` to an engine."""

import os
import re
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from sqlaudit.engines.address import Address
from sqlaudit.engines.base import Engine
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.duck_errors import first_bytes
from sqlaudit.engines.other import Other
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

_NOT_A_FILE = re.compile(r"(^|[\s;?&])(\w*(password|pwd|token)|dbname|host)\s*=|^\w\w+:", re.I)


def open_engine(target: Any = None, dialect: str | None = None, read_only: bool = False) -> Engine:
    if target is None or target in (":memory:", ""):
        return DuckDB.open()
    if path := file_of(target):
        if not _is_sqlite(target, path):
            return DuckDB.open(path, read_only)
        if read_only and not path.exists():
            raise AuditError(f"There is no database at {str(path)!r}.")
        engine = _open(
            Address("sqlite", path=str(path), options={"mode": "ro"} if read_only else {})
        )
    elif isinstance(target, str) and (address := Address.parse(target)):
        engine = _open(address)
    else:
        engine = _adopt(target, dialect)
    engine.read_only = read_only
    return engine


def file_of(target: Any) -> Path | None:
    """The database file that a target names, if it names one."""
    if not isinstance(target, str | os.PathLike) or target == ":memory:":
        return None
    text = re.sub("^(duckdb|sqlite):///", "", os.fspath(target))
    if Address.parse(text) and not os.path.exists(text):
        return None
    # A mistyped connection string must not become the name of a file, or be shown.
    if _NOT_A_FILE.search(text) and not os.path.exists(text):
        raise AuditError(
            "Give the database as a URL: postgresql://user:password@host/name. "
            "For MotherDuck or another of DuckDB's extensions, pass an open DuckDB connection."
        )
    return Path(text).expanduser()


def _is_sqlite(target: Any, path: Path) -> bool:
    if start := first_bytes(path):
        return start == b"SQLite format 3"
    return str(target).startswith("sqlite:") or path.suffix in (".sqlite", ".sqlite3")


def _open(address: Address) -> Engine:
    for driver in _DRIVERS:
        if address.scheme in driver.schemes:
            engine = _load(driver)()
            engine.connect(address)
            return engine
    known = listed((f"{driver.schemes[0]}://" for driver in _DRIVERS), "or")
    raise AuditError(
        f"There is no driver for {address.scheme}:// URLs. Use {known}, "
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
    return Other(connection, dialect)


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
