"""What sqlaudit leaves in a session, and who may use one."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import sqlaudit
from sqlaudit import AuditError
from sqlaudit.engines.address import Address
from tests.engines.test_connections import PEOPLE, Plain

TEMPORARY = "SELECT COUNT(*) FROM duckdb_tables() WHERE temporary"


def test_the_tables_of_a_result_go_with_it(db):
    model = db.fit(PEOPLE, alpha=0.1)
    kept = db.flag(PEOPLE, model)
    db.register("named", db.flag(PEOPLE, model))
    before = db.sql(TEMPORARY).iloc[0, 0]
    for _ in range(3):
        db.flag(PEOPLE, model)
    assert db.sql(TEMPORARY).iloc[0, 0] == before
    assert len(kept["rows"]) == db.count("named_rows") == 45
    del kept
    assert db.sql(TEMPORARY).iloc[0, 0] < before


def test_the_tables_of_a_loaded_result_go_with_it(duckdb_file):
    db = duckdb_file(people=PEOPLE)
    db.flag("people").save("q")
    assert len(db.load("q")["rows"]) == 45
    assert db.sql(TEMPORARY).iloc[0, 0] == 0


def test_register_leaves_the_names_of_a_borrowed_connection():
    connection = duckdb.connect().execute("CREATE TABLE t AS SELECT 1 AS x")
    db = sqlaudit.connect(connection)
    db.register("t", PEOPLE)
    assert db.count("t") == len(db.sql("SELECT * FROM t")) == 45
    assert connection.execute("SELECT * FROM t").fetchall() == [(1,)]


def test_our_own_duckdb_installs_no_extension(db, duckdb_file, fixtures):
    setting = "SELECT current_setting('autoinstall_known_extensions')"
    with sqlaudit.connect(fixtures / "adult.parquet") as over_a_file:
        for opened in (db, duckdb_file.connect(), over_a_file):
            assert not opened.sql(setting).iloc[0, 0]


def test_a_file_that_windows_holds_is_tried_again(db, tmp_path, monkeypatch):
    connect, refusals = duckdb.connect, []

    def held_at_first(*arguments, **options):
        if not refusals:
            refusals.append(arguments)
            raise duckdb.IOException(
                'IO Error: Cannot open file "a.duckdb": The process cannot access the file '
                "because it is being used by another process."
            )
        return connect(*arguments, **options)

    result = db.gaps(PEOPLE)
    monkeypatch.setattr(duckdb, "connect", held_at_first)
    result.save("q", into=tmp_path / "a.duckdb")
    assert refusals and sqlaudit.connect(tmp_path / "a.duckdb").load("q").summary == result.summary


@pytest.mark.timeout(120)
@pytest.mark.parametrize("name", ["duckdb_file", "postgres", "sqlite"])
def test_threads_take_turns(name, request):
    place = request.getfixturevalue(name)
    codes = np.random.default_rng(0).integers(4, size=(4, 300))
    place(t=pa.table(dict(zip("abcd", codes, strict=True))))
    db = place.connect(place.owner)

    def audit(number):
        result = db.gaps("t", min_size=5 + number % 2)
        result.save(f"q{number}")
        return db.load(f"q{number}")["gaps"].to_dict(), len(result.queries)

    alone = [audit(number) for number in range(2)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(audit, range(4))) == alone * 2


def test_a_cursor_that_gives_dicts(postgres):
    postgres(people=PEOPLE)
    with postgres.driver_connection() as connection:
        from psycopg.rows import dict_row

        connection.row_factory = dict_row
        db = sqlaudit.connect(Plain(connection), dialect="postgres")
        assert db.count("people", {"sex": "m"}) == 5
        assert db.flag("people")["rows"]["sex"].tolist() == PEOPLE["sex"].to_pylist()
        with pytest.raises(AuditError, match="one name"):
            db.sql("SELECT 1 AS x, 2 AS x")


@pytest.mark.parametrize("charset", ["utf8", "latin1"])
def test_a_borrowed_mysql_connection_of_any_charset_that_needs_primary_keys(mysql, charset):
    import pymysql

    mysql(t=pa.table({"x": ["é😀"] * 40 + ["E😁"] * 5}))
    at = Address.parse(mysql.owner)
    place = {"host": at.host, "port": at.port, "user": at.user, "database": at.path}
    with pymysql.connect(**place, charset=charset, autocommit=True) as connection:
        cursor = connection.cursor()
        cursor.execute("SET SESSION sql_require_primary_key = ON")
        settings = "SELECT @@collation_connection, @@character_set_results, @@sql_mode, 'é'"
        before = cursor.execute(settings) and cursor.fetchall()
        db = sqlaudit.connect(connection, schema=mysql.schema)
        assert db.count("t", {"x": "E😁"}) == 5
        for _ in range(2):
            db.gaps("t").save("q")
        assert "E😁" in db.load("q")["gaps"]["description"][0]
        assert cursor.execute(settings) and cursor.fetchall() == before


def test_a_read_only_engine_is_a_small_class():
    from sqlaudit.api.database import Database
    from sqlaudit.engines.dbapi import DbApi
    from sqlaudit.engines.dialects import SQLITE
    from sqlaudit.engines.workspace import Workspace
    from sqlaudit.sources.files import ReadOptions

    class Reader(DbApi):
        traits = SQLITE

        def schema(self, query):
            return self.fetch(query.limit(1)).schema

    connection = sqlite3.connect(":memory:")
    PEOPLE.to_pandas().to_sql("people", connection, index=False)
    result = Database(Workspace(Reader(connection)), ReadOptions()).gaps("people", min_size=10)
    assert result["gaps"]["size"].tolist() == [5]
    with pytest.raises(AuditError, match="save_to"):
        result.save("q")
