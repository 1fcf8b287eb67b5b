"""Fixtures for engines that have no server here. Nothing that they start leaves this machine."""

import re
import threading
from contextlib import closing
from dataclasses import replace

import pytest

from sqlaudit.engines.connect import open_engine
from tests.servers import Warehouse, require, unique_name


@pytest.fixture(scope="session")
def _chdb(tmp_path_factory):
    require("clickhouse", "chdb")
    import clickhouse_connect

    path = str(tmp_path_factory.mktemp("chdb"))
    with closing(clickhouse_connect.get_client(interface="chdb", path=path)) as client:
        yield client


@pytest.fixture
def clickhouse(_chdb):
    """ClickHouse itself, in this process, under the client that also reaches its servers."""
    name = unique_name()
    _chdb.command(f"CREATE DATABASE {name}")
    _chdb.database = name
    warehouse = Warehouse("clickhouse", _chdb, schema=f"{name}_saved")
    with warehouse.opened:
        yield warehouse


@pytest.fixture(scope="session")
def _fakesnow():
    require("snowflake", "fakesnow")
    from fakesnow.instance import FakeSnow

    fake = FakeSnow()
    with closing(fake.duck_conn):
        fake.duck_conn.execute("SET GLOBAL autoinstall_known_extensions = false")
        yield fake


@pytest.fixture
def snowflake(_fakesnow, monkeypatch):
    """fakesnow, which runs Snowflake's dialect on DuckDB, with what it lacks filled in."""
    import snowflake.connector
    from fakesnow.cursor import FakeSnowflakeCursor

    execute = FakeSnowflakeCursor.execute

    def as_documented(cursor, text):
        sent.append(text)
        text = re.sub(r"(COLLATE\(.*?AS VARCHAR\)), ''\)", r"\1, 'c')", text).replace(
            "CURRENT_TRANSACTION()", "NULL::TEXT"
        )
        execute(cursor, text.removeprefix("/* sqlaudit */ "))
        if " CREATE SCHEMA " in text:  # which makes it the current one
            execute(cursor, text.replace("CREATE", "USE"))
        return cursor

    sent = []
    monkeypatch.setattr(FakeSnowflakeCursor, "execute", as_documented)
    monkeypatch.setattr(FakeSnowflakeCursor, "_inline_variables", lambda _, text: text)
    monkeypatch.setattr(snowflake.connector, "connect", _fakesnow.connect)
    warehouse = Warehouse("snowflake", f"snowflake://me:w0rd@127.0.0.1/{unique_name()}/public")
    warehouse.sent = sent
    with warehouse.opened:
        yield warehouse


@pytest.fixture
def bigquery(monkeypatch):
    require("bigquery", "zetasql")
    import google.auth.credentials

    from tests.engines.bigquery_stand_in import PROJECT, Service

    nobody = google.auth.credentials.AnonymousCredentials()
    monkeypatch.setattr(google.auth, "default", lambda *_, **__: (nobody, PROJECT))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Service() as service:
        threading.Thread(target=service.serve_forever, args=[0.05], daemon=True).start()
        service.duck.execute("CREATE SCHEMA sales")
        endpoint = f"http://127.0.0.1:{service.server_port}"
        warehouse = Warehouse("bigquery", f"bigquery://{PROJECT}/sales?api_endpoint={endpoint}")
        with warehouse.opened:
            yield warehouse
        service.shutdown()


@pytest.fixture
def redshift(postgres, monkeypatch):
    """PostgreSQL, from which Redshift descends, with the few of its functions that we call."""
    with closing(open_engine(postgres.owner)) as engine:
        for name, returns, body in (
            ("fnv_hash(anyelement)", "BIGINT", "hashtextextended($1::TEXT, 0)"),
            ("strtol(TEXT, INT)", "BIGINT", "('x0' || $1)::BIT(64)::BIGINT"),
            ("days(DATE, DATE)", "BIGINT", "$2 - $1"),
            ("len(TEXT)", "INT", "LENGTH($1)"),
        ):
            engine.execute(
                f"CREATE FUNCTION {name} RETURNS {returns} AS $$SELECT {body}$$ LANGUAGE sql"
            )
        engine.execute("CREATE VIEW svv_tables AS SELECT * FROM information_schema.tables")
    from sqlaudit.engines.redshift import Redshift

    def render(*given, render=Redshift.render, **options):
        return render(*given, **options).replace("DATEDIFF(DAY, ", "days(")

    monkeypatch.setattr(Redshift, "render", render)
    monkeypatch.setattr(Redshift, "traits", replace(Redshift.traits, name_length=63))
    escapes = "?options=-cstandard_conforming_strings=off%20-cDateStyle=ISO"
    warehouse = Warehouse("redshift", postgres.owner.replace("postgresql", "redshift", 1) + escapes)
    with warehouse.opened:
        yield warehouse
