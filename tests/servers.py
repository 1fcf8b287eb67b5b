"""Fixtures that put tables in real databases. `.ci/servers` starts them and prints their URLs.

A test whose server is not there skips. Under CI, that fails for the servers in REQUIRED.
"""

import os
import shutil
import socket
import sqlite3
import sys
import uuid
from contextlib import ExitStack, closing
from importlib import import_module
from importlib.util import find_spec
from urllib.parse import quote

import pyarrow as pa
import pytest

import sqlaudit
from sqlaudit.engines import sql
from sqlaudit.engines.address import Address
from sqlaudit.engines.connect import open_engine
from sqlaudit.engines.storage import sql_type

pytest_plugins = ["tests.stand_ins"]

REQUIRED = os.environ.get("SQLAUDIT_TEST_REQUIRED", "postgres spark").split()
PASSWORD = "p@ss'w0rd/#?"
# Types that users declare, and that we do not save in because they hold too little.
USERS_TYPES = {
    "sqlite": {"decimal": "DECIMAL({precision},{scale})"},
    "mysql": {"timestamptz": "TIMESTAMP(6)", "text": "VARCHAR(200)"},
}
SPARK_SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "2",
    # The tables are too small for optimising to pay, in the JVM or between stages.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=768m",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.session.timeZone": "Asia/Kolkata",
}

ONE_JVM = [pytest.mark.slow, pytest.mark.xdist_group("spark")]
SLOW_ENGINES = [pytest.param(name, marks=pytest.mark.slow) for name in ("mysql", "trino")]
SLOW_ENGINES += [pytest.param("spark", marks=ONE_JVM)]
STAND_INS = ("clickhouse", "snowflake", "bigquery", "redshift", "adbc")
SLOW_ENGINES += [pytest.param(name, marks=pytest.mark.slow) for name in STAND_INS]
ENGINES = ["duckdb", "postgres", "sqlite", *SLOW_ENGINES]


def _missing(server, reason):
    if os.environ.get("CI") and server in REQUIRED:
        pytest.fail(reason)
    pytest.skip(reason)


def server_url(server):
    variable = f"SQLAUDIT_TEST_{server.upper()}"
    return os.environ.get(variable) or _missing(server, f"{variable} is not set")


def require_spark():
    if not (find_spec("pyspark") and (shutil.which("java") or "JAVA_HOME" in os.environ)):
        _missing("spark", "pyspark or Java is not installed")


def require(server, package):
    if not find_spec(package):
        _missing(server, f"{package} is not installed")


def unique_name():
    return f"test_{uuid.uuid4().hex[:12]}"


class Warehouse:
    """Call it with tables by name: it loads them, and gives a Database that can read them."""

    def __init__(self, name, owner, reader=None, schema="sqlaudit"):
        self.name = name
        self.owner = owner
        """What to connect to for the right to write."""
        self.reader = reader or owner
        self.schema = schema
        """Where this test may save."""
        self.opened = ExitStack()

    def connect(self, target=None):
        database = sqlaudit.connect(target or self.reader, schema=self.schema)
        return self.opened.enter_context(database)

    def driver_connection(self, target=None):
        """A connection made as its owner would make it, without sqlaudit."""
        target = target or self.owner
        if self.name == "sqlite":
            return sqlite3.connect(target.removeprefix("sqlite:///"))
        return import_module({"postgres": "psycopg"}.get(self.name, self.name)).connect(target)

    def execute(self, *statements):
        with closing(open_engine(self.owner)) as engine, engine.transaction():
            for statement in statements:
                engine.execute(statement)

    def __call__(self, **tables):
        with closing(open_engine(self.owner)) as engine, engine.transaction():
            types = {**engine.traits.types, **USERS_TYPES.get(self.name, {})}
            engine.column_types = lambda schema: {x.name: sql_type(x, types) for x in schema}
            for name, rows in tables.items():
                engine.drop_table(sql.table(name))
                engine.write(sql.table(name), pa.table(rows).to_reader())
        return self.connect()


@pytest.fixture
def closed_port():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(scope="session")
def _postgres_server():
    """A database of this run's own, its owner, and a role that may only SELECT."""
    url, name = server_url("postgres"), unique_name()
    server = Address.parse(url)
    owner, reader = (
        f"postgresql://{name}_{role}:{quote(PASSWORD, safe='')}@{server.host}:{server.port}/{name}"
        for role in ("owner", "reader")
    )
    with closing(open_engine(url)) as admin:
        password = admin.render(sql.literal(PASSWORD))
        for statement in (
            f"CREATE ROLE {name}_owner LOGIN PASSWORD {password}",
            f"CREATE ROLE {name}_reader LOGIN PASSWORD {password}",
            f"CREATE DATABASE {name} OWNER {name}_owner TEMPLATE template0",
            f"REVOKE TEMPORARY ON DATABASE {name} FROM PUBLIC",
            f"ALTER DATABASE {name} SET TimeZone = 'Asia/Kolkata'",
            f"ALTER DATABASE {name} SET DateStyle = 'German'",
        ):
            admin.execute(statement)
        with closing(open_engine(owner)) as engine:
            engine.execute(f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {name}_reader")
            yield engine, owner, reader
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
        admin.execute(f"DROP ROLE {name}_owner, {name}_reader")


@pytest.fixture
def postgres(_postgres_server):
    engine, owner, reader = _postgres_server
    warehouse = Warehouse("postgres", owner, reader)
    with warehouse.opened:
        yield warehouse
    engine.execute(
        "DROP SCHEMA IF EXISTS public, sqlaudit, other CASCADE; "
        "CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO PUBLIC"
    )


@pytest.fixture
def adbc(postgres):
    """PostgreSQL, through its ADBC driver."""
    require("adbc", "adbc_driver_postgresql")
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(postgres.owner) as owner, dbapi.connect(postgres.reader) as reader:
        warehouse = Warehouse("adbc", owner, reader)
        with warehouse.opened:
            yield warehouse


@pytest.fixture
def duckdb_file(tmp_path):
    warehouse = Warehouse("duckdb", str(tmp_path / "warehouse.duckdb"))
    with warehouse.opened:
        yield warehouse


@pytest.fixture
def sqlite(tmp_path):
    warehouse = Warehouse("sqlite", f"sqlite:///{tmp_path / 'warehouse.db'}")
    with warehouse.opened:
        yield warehouse


def _in_new_schema(server, cascade=""):
    url, name = server_url(server), unique_name()
    warehouse = Warehouse(server, f"{url.rpartition('/')[0]}/{name}", schema=f"{name}_saved")
    with closing(open_engine(url)) as admin:
        admin.create_schema(name)
        with warehouse.opened:
            yield warehouse
        for schema in (name, warehouse.schema):
            admin.execute(f"DROP SCHEMA IF EXISTS {schema} {cascade}")


@pytest.fixture
def mysql():
    yield from _in_new_schema("mysql")


@pytest.fixture
def trino():
    yield from _in_new_schema("trino", "CASCADE")


@pytest.fixture(scope="session")
def _spark_session(tmp_path_factory):
    require_spark()
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    session = (
        SparkSession.builder.master("local[2]")
        .config(map=SPARK_SETTINGS)
        .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("spark")))
        .getOrCreate()
    )
    yield session
    session.stop()


@pytest.fixture
def spark(_spark_session):
    name = unique_name()
    _spark_session.sql(f"CREATE SCHEMA {name}")
    _spark_session.sql(f"USE {name}")
    warehouse = Warehouse("spark", _spark_session, schema=f"{name}_saved")
    with warehouse.opened:
        yield warehouse


def _warehouse_named(request):
    return request.getfixturevalue("duckdb_file" if request.param == "duckdb" else request.param)


@pytest.fixture(params=["duckdb", "postgres"])
def warehouse(request):
    """DuckDB, and PostgreSQL through a role that may only SELECT."""
    return _warehouse_named(request)


@pytest.fixture(params=ENGINES)
def any_warehouse(request):
    return _warehouse_named(request)


@pytest.fixture(params=ENGINES[1:])
def other_warehouse(request):
    """Each engine but DuckDB."""
    return _warehouse_named(request)
