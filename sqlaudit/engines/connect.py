"""From what the user gave `connect` to an engine."""

import os
import re
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from sqlaudit.engines import adbc
from sqlaudit.engines.address import Address, masked
from sqlaudit.engines.base import Engine
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.duck_errors import first_bytes
from sqlaudit.engines.other import Other, Unknown
from sqlaudit.errors import AuditError, EngineError, listed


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
    _Driver("ClickHouse", "clickhouse_connect.driver", ("clickhouse", "clickhousedb")),
    _Driver("Snowflake", "snowflake.connector", ("snowflake",)),
    _Driver("BigQuery", "google.cloud.bigquery.client", ("bigquery",)),
    _Driver("Redshift", "psycopg", ("redshift",)),
    _Driver("SQLite", "sqlite3", ("sqlite",)),
)

_NOT_A_FILE = re.compile(r"(^|[\s;?&])(\w*(password|pwd|token)|dbname|host)\s*=|^\w\w+:", re.I)
_REDSHIFT = re.compile(r"\.redshift(-serverless)?\.amazonaws\.com")
_SQLALCHEMY_NAMES = {
    "postgresql": "postgres",
    "mariadb": "mysql",
    "mssql": "tsql",
    "awsathena": "athena",
}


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
    scheme = "redshift" if _REDSHIFT.search(address.host or "") else address.scheme
    for driver in _DRIVERS:
        if scheme in driver.schemes:
            engine = _load(driver)()
            engine.connect(address)
            return engine
    known = listed((f"{driver.schemes[0]}://" for driver in _DRIVERS), "or", len(_DRIVERS))
    raise AuditError(
        f"There is no driver for {address.scheme}:// URLs. Use {known}, "
        "or pass an open connection and its dialect to sqlaudit.connect."
    )


def _adopt(connection: Any, dialect: str | None) -> Engine:
    if isinstance(connection, duckdb.DuckDBPyConnection):
        return DuckDB(connection)
    modules = [f"{kind.__module__}." for kind in type(connection).__mro__]

    def is_from(package: str) -> bool:
        return any(module.startswith(f"{package}.") for module in modules)

    if is_from("sqlalchemy") and hasattr(connection, "dialect"):
        return _adopt_sqlalchemy(connection, dialect)
    if is_from("adbc_driver_manager"):
        return adbc.adopt(connection, dialect)
    drivers = [driver for driver in _DRIVERS if is_from(driver.package)]
    if drivers:
        named = [driver for driver in drivers if dialect in driver.schemes]
        return _load((named or drivers)[0])(connection)
    if not hasattr(connection, "cursor"):
        raise AuditError(
            f"Cannot connect to a {type(connection).__name__}. "
            "Give a path, a URL, an open DB-API connection or a SparkSession."
        )
    return Other(connection, dialect)


def _adopt_sqlalchemy(given: Any, dialect: str | None) -> Engine:
    """The driver's own connection: under one of SQLAlchemy's, or from an engine's pool."""
    from_pool = hasattr(given, "raw_connection")
    try:
        pooled = given.raw_connection() if from_pool else given.connection
    except Exception as error:
        pooled, reason = None, masked(str(error), given.engine.url.render_as_string(False))
    if pooled is None:
        raise EngineError(f"Cannot connect: {reason.strip().splitlines()[0]}")
    name = given.dialect.name
    engine = _adopt(pooled.driver_connection, dialect or _SQLALCHEMY_NAMES.get(name, name))
    if isinstance(engine, Unknown):
        engine.is_idle = lambda: from_pool or not given.in_transaction()
    if from_pool:
        engine.on_close = pooled.close
    return engine


def _load(driver: _Driver) -> Any:
    extra = driver.engine.lower()
    try:
        import_module(driver.package)
    except ImportError:
        raise AuditError(
            f"{driver.engine} needs its driver. In sqlaudit's folder, run: pip install '.[{extra}]'"
        ) from None
    return getattr(import_module(f"sqlaudit.engines.{extra}"), driver.engine)
