"""Reaching a database: URLs, secrets, lost connections, Ctrl-C, and connections on loan."""

import os
import signal
import sqlite3
import sys
import threading
import time
import traceback
import uuid
from decimal import Decimal
from urllib.parse import quote

import pyarrow as pa
import pytest

import sqlaudit
from sqlaudit import AuditError
from sqlaudit.engines import sql
from sqlaudit.engines.address import Address
from sqlaudit.engines.base import BATCH_ROWS
from tests.servers import PASSWORD

PEOPLE = pa.table({"sex": ["f"] * 40 + ["m"] * 5, "city": ["a", "b", "c"] * 15})


def everything_in(error):
    """What a log could show of an exception, its hidden causes too."""
    text = "".join(traceback.format_exception(error)) + repr(error)
    linked = error.__cause__ or error.__context__
    return text + (everything_in(linked) if linked else "")


def refusal(target):
    with pytest.raises(AuditError) as caught:
        sqlaudit.connect(target)
    assert "w0rd" not in everything_in(caught.value)
    assert len(str(caught.value).splitlines()) == 1
    return str(caught.value)


@pytest.mark.parametrize(
    ("url", "parts"),
    [
        ("postgresql://u:p@ss'w/0#r?d@h:5/db", ("u", "p@ss'w/0#r?d", "h", 5, "db", {})),
        ("postgresql+psycopg://u:a%40b@[::1]/db", ("u", "a@b", "::1", None, "db", {})),
        ("postgresql://h:5/db?user=me@x", (None, None, "h", 5, "db", {"user": "me@x"})),
        ("postgresql://me@h/db?password=p@w", ("me", None, "h", None, "db", {"password": "p@w"})),
        ("postgresql://u:p@w@h/db?x=a@b", ("u", "p@w", "h", None, "db", {"x": "a@b"})),
        ("postgresql:///db", (None, None, None, None, "db", {})),
        ("sc://h:1/;token=t", (None, None, "h", 1, "", {"token": "t"})),
    ],
)
def test_urls_are_read_as_people_write_them(url, parts):
    found = Address.parse(url)
    assert (found.user, found.password, found.host, found.port, found.path, found.options) == parts


@pytest.mark.parametrize("written", [PASSWORD, quote(PASSWORD, safe="")])
@pytest.mark.parametrize("scheme", ["postgresql", "mysql", "trino", "oracle"])
def test_a_refused_connection_shows_no_password(scheme, written, closed_port):
    message = refusal(f"{scheme}://me:{written}@127.0.0.1:{closed_port}/db")
    assert any(words in message for words in ("refused", "no driver", "pip install"))


def test_a_mistyped_url_is_neither_shown_nor_made_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for text in (
        "Server=x;Password={}",
        "md:db?motherduck_token={}",
        "postgresql:/me:{}@h/db",
        "postgresql://me:{}",
    ):
        assert "URL" in refusal(text.format("w0rd"))
    assert os.listdir() == []


def test_a_url_given_as_the_table_is_not_shown(cli):
    run = cli("gaps", f"postgresql://me:{PASSWORD}@127.0.0.1/db")
    assert run.status == 2 and "--db" in run.err and "w0rd" not in run.err


def test_a_wrong_password_is_not_shown(postgres):
    assert "authentication failed" in refusal(postgres.reader.replace("w0rd", "w0rd2"))


def test_the_right_password_is_in_no_output(postgres, cli):
    postgres(people=PEOPLE)
    run = cli(
        "gaps", "people", "--db", postgres.owner, "--save", "q", "--html", "r.html", "--show-sql"
    )
    db = postgres.connect(postgres.owner)
    with open("r.html") as page:
        shown = [run.out, run.err, page.read(), db.sql("SELECT * FROM sqlaudit.runs").to_csv()]
    shown += [repr(db), repr(vars(db._workspace.home)), repr(db.load("q").findings)]
    assert run.status == 0 and not any("w0rd" in text for text in shown)


def test_the_password_can_come_from_the_environment(postgres, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    db = postgres.connect(postgres.reader.replace(f":{quote(PASSWORD, safe='')}", ""))
    assert db.sql("SELECT 1 AS x; -- one")["x"].tolist() == [1]


def test_a_missing_driver_names_its_extra(monkeypatch, closed_port):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "[postgres]" in refusal(f"postgresql://127.0.0.1:{closed_port}/db")


def test_a_connection_lost_midway(postgres):
    db = postgres(people=PEOPLE)
    session = db.sql("SELECT pg_backend_pid()").iloc[0, 0]

    def drop(query):
        if "GROUP BY" in query.sql:
            with postgres.driver_connection(postgres.reader) as other:
                other.execute(f"SELECT pg_terminate_backend({session}, 5000)")

    db._workspace.watcher = drop
    with pytest.raises(AuditError, match="was lost") as caught:
        db.gaps("people")
    assert "w0rd" not in everything_in(caught.value)


ENDLESS = {
    "duckdb": "SELECT MAX(HASH(range)) FROM range(1000000000000)",
    "postgres": "SELECT pg_sleep(600)",
    "sqlite": "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT MAX(i) FROM n",
    "mysql": "SELECT BENCHMARK(100000000000, SHA2('x', 512))",
    "trino": "SELECT MAX(XXHASH64(TO_UTF8(CAST(a.x * b.x * c.x AS VARCHAR)))) FROM "
    + ", ".join(f"UNNEST(SEQUENCE(1, 10000)) AS {name} (x)" for name in "abc"),
    "spark": "SELECT MAX(HASH(id)) FROM RANGE(1000000000000)",
}
STILL_RUNNING = {
    "postgres": "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND usename = USER",
    "mysql": "SELECT 1 FROM information_schema.processlist WHERE info REGEXP 'BENCH[M]ARK'",
    "trino": "SELECT 1 FROM system.runtime.queries "
    "WHERE state = 'RUNNING' AND REGEXP_LIKE(query, 'XX[H]')",
}


def test_ctrl_c_cancels_the_running_query(any_warehouse):
    db, name = any_warehouse.connect(), any_warehouse.name
    if name not in ENDLESS:
        pytest.skip("no server of this engine is here to be stopped")
    db.sql("SELECT 1")
    wait = 3 if name in ("spark", "trino") else 0.3
    timer = threading.Timer(wait, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    db._workspace.watcher = lambda query: ENDLESS[name] in query.sql and timer.start()
    with pytest.raises(KeyboardInterrupt):
        db.sql(ENDLESS[name])

    assert db.sql("SELECT COUNT(*) FROM (SELECT 1 AS x) AS t").iloc[0, 0] == 1
    if name == "spark":
        jobs = any_warehouse.owner.sparkContext.statusTracker().getActiveJobsIds
        assert any(not jobs() or time.sleep(0.1) for _ in range(50))
    if name in STILL_RUNNING:
        assert any(db.sql(STILL_RUNNING[name]).empty or time.sleep(0.1) for _ in range(50))


@pytest.mark.parametrize("name", ["postgres", "sqlite", "mysql"])
def test_a_stream_that_is_given_up_leaves_the_connection_usable(name, request):
    db = request.getfixturevalue(name)(t=pa.table({"x": range(2 * BATCH_ROWS)}))
    with pytest.raises(ZeroDivisionError), db._workspace.run():
        source = db._source("t")
        for _ in (held := source.engine.stream(source.select(sql.column("x")))):
            raise ZeroDivisionError
    assert held.schema.names == ["x"] and db.count("t", {"x": 7}) == 1


@pytest.mark.parametrize("rows", [3, 300_000])
def test_a_query_that_fails_after_its_first_rows_gives_none(postgres, rows):
    db = postgres(t=PEOPLE)
    query = f"SELECT 1 / ({rows} - i) AS x FROM GENERATE_SERIES(1, {{}}) AS i"
    with pytest.raises(AuditError, match="division by zero"):
        db.sql(query.format(rows))
    assert db.sql(query.format(rows - 1)).x.tolist() == [0] * (rows - 2) + [1]


def test_an_audit_sees_one_snapshot_and_survives_a_failed_query(postgres):
    db = postgres(people=PEOPLE)
    with db._workspace.run():
        assert db.count("people") == 45
        postgres.execute("DELETE FROM people WHERE sex = 'm'")
        with pytest.raises(AuditError, match="division by zero"):
            db.sql("SELECT 1 / 0")
        assert db.count("people") == 45
    assert db.count("people") == 40


def test_a_function_that_writes_cannot_run_in_an_audit(postgres):
    postgres(people=PEOPLE)
    postgres.execute(
        "CREATE FUNCTION wipe() RETURNS INT AS 'DELETE FROM people; SELECT 1' LANGUAGE sql"
    )
    db = postgres.connect(postgres.owner)
    with pytest.raises(AuditError, match="read-only"):
        db.sql("SELECT wipe()")
    assert db.count("people") == 45


def test_views_schemas_and_case_in_postgres_names(postgres):
    db = postgres(People=PEOPLE, people=PEOPLE.slice(0, 7))
    postgres.execute(
        "CREATE SCHEMA other; GRANT USAGE ON SCHEMA other TO PUBLIC",
        'CREATE VIEW other."My view" AS SELECT * FROM people LIMIT 3',
    )
    names = {
        "People": 45,
        "people": 7,
        "public.People": 45,
        'other."My view"': 3,
        "OTHER.my view": 3,
    }
    assert {name: db.count(name) for name in names} == names
    with pytest.raises(AuditError, match="no table"):
        db.count("nobody")


def test_postgres_types_keep_their_values(postgres):
    key = str(uuid.UUID(int=7))
    postgres.execute(
        "CREATE TYPE mood AS ENUM ('ok')",
        f"""CREATE TABLE t AS SELECT '{key}'::uuid AS u, 'ok'::mood AS m, 1.5::numeric AS n,
        12345678901234567891::numeric AS id, 'NaN'::numeric(4, 1) AS nan, '-Infinity'::real AS r,
        'infinity'::date AS d, '\\x00ff'::bytea AS b, U&'\\FEFFx' AS bom, NULL::text AS nothing""",
    )
    db = postgres.connect()
    [row] = db._select("SELECT * FROM t").to_pylist()
    assert str(row.pop("d")) == "9999-12-31"
    values = [key, "ok", 1.5, Decimal(12345678901234567891), None, float("-inf"), b"\0\xff"]
    assert list(row.values()) == [*values, "\ufeffx", None]
    assert db._select("SELECT bom FROM t")[0].to_pylist() == ["\ufeffx"]
    assert db._select("SELECT nothing FROM t")[0].to_pylist() == [None]
    assert db.count("t", {"u": key, "m": "ok", "n": 1.5, "id": 12345678901234567891}) == 1


def test_flags_on_a_uuid_key_join_back(postgres):
    postgres.execute(
        "CREATE TABLE t AS SELECT md5(i::text)::uuid AS id, i % 3 AS x FROM generate_series(1,40) i"
    )
    db = postgres.connect(postgres.owner)
    db.flag("t", key="id").save("q")
    db.load("q").save("again")
    for name in ("q", "again"):
        assert (
            db.sql(f"SELECT COUNT(*) FROM t JOIN sqlaudit.{name}_rows USING (id)").iloc[0, 0] == 40
        )


def test_sqlite_columns_are_typed_by_their_values():
    connection = sqlite3.connect(":memory:")
    connection.row_factory = lambda cursor, row: {"row": row}
    connection.execute(
        "CREATE TABLE t (n INT, mixed INT, d DATE, epoch DATE, b BOOL, c TEXT COLLATE NOCASE)"
    )
    rows = [(1, 1, "2024-01-31", 5, 1, "a"), (1.5, "n/a", None, 6, 2, "A")]
    connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?)", rows)
    with sqlaudit.connect(connection) as db:
        types = db._source("t").types.values()
        assert [*map(str, types)] == ["double", "string", "date32[day]", "int64", "int64", "string"]
        assert db.count("t", {"mixed": "1", "c": "a"}) == db.count("t", {"c": "A"}) == 1
    assert connection.in_transaction


class Plain:
    """A DB-API connection of a driver that sqlaudit does not know."""

    def __init__(self, connection):
        self.cursor = connection.cursor


def test_any_db_api_connection_works_with_its_dialect(postgres):
    expected = postgres(people=PEOPLE).gaps("people", min_size=10)["gaps"][["pattern", "size"]]
    with postgres.driver_connection() as connection:
        with pytest.raises(AuditError, match="dialect="):
            sqlaudit.connect(Plain(connection))
        with sqlaudit.connect(Plain(connection), dialect="postgres") as db:
            for _ in range(2):
                db.gaps("public.people", min_size=10).save("q")
            assert db.load("q")["gaps"][["pattern", "size"]].equals(expected) and len(expected)
            assert len(db.flag("people")["rows"]) == 45
            assert db._source("people").sample(["sex", "city"], 10).num_rows == 10
        connection.rollback()
    assert postgres.connect(postgres.owner).runs().empty


def test_a_catalog_caught_between_two_renames_is_found_again(postgres):
    postgres(people=PEOPLE)
    with postgres.driver_connection() as connection:
        db = sqlaudit.connect(Plain(connection), dialect="postgres")
        db.gaps("people").save("a")
        connection.execute("ALTER TABLE sqlaudit.runs RENAME TO sqlaudit_old_runs")
        db.gaps("people").save("b")
        assert sorted(db.runs()["name"]) == ["a", "b"]
        assert db._workspace.home.list_tables("sqlaudit") == {"runs", "a_gaps", "b_gaps"}


def test_a_sqlite_connection_that_only_queries_is_audited_and_stays_so():
    connection = sqlite3.connect(":memory:")
    connection.executescript("CREATE TABLE t AS SELECT 1 AS a; PRAGMA query_only = 1")
    assert sqlaudit.connect(connection).count("t", {"a": 1}) == 1
    assert connection.execute("PRAGMA query_only").fetchone() == (1,)
