"""What a user's query may do, and what its names stand for."""

import re

import duckdb
import pandas as pd
import pytest

import sqlaudit
from sqlaudit import AuditError
from sqlaudit.sources.queries import parse_expression, parse_query


@pytest.mark.parametrize(
    "query",
    [
        "FROM enable_logging()",
        "SELECT * FROM system.main.Enable_Logging()",
        'WITH a AS (FROM "enable_profiling"()) SELECT * FROM a',
        "FROM query('FROM enable_' || 'logging()')",
        "SELECT setseed(0.5)",
        "SELECT ('x').write_log()",
    ],
)
def test_a_function_with_side_effects_is_refused(db, query):
    with pytest.raises(AuditError, match="side effects"):
        db.sql(query)
    assert not db.sql("SELECT current_setting('enable_logging')::BOOLEAN AS on")["on"][0]


@pytest.mark.parametrize(
    ("dialect", "call"),
    [
        ("postgres", "pg_advisory_lock(1)"),
        ("postgres", "pg_catalog.pg_stat_reset()"),
        ("mysql", "GET_LOCK('a', 1)"),
        ("sqlite", "load_extension('a')"),
        ("spark", "reflect('a', 'b')"),
    ],
)
def test_so_is_one_in_an_expression_or_another_dialect(dialect, call):
    with pytest.raises(AuditError, match="side effects"):
        parse_expression(f"{call} > 0", dialect)


def test_each_table_function_of_duckdb_reads_or_is_refused():
    """A new release of DuckDB that adds another kind fails here, until it is looked at."""
    reads = re.compile(
        r"(duckdb|read|parquet|pragma|test|python|arrow|pandas|icu|pg|sniff|which|seq)_.*|glob|range"
        r"|generate_series|json_(each|tree)|query_table|repeat(_row)?|summary|unnest"
    )
    known = "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type = 'table'"
    for (name,) in duckdb.connect().sql(known).fetchall():
        if not reads.fullmatch(name):
            with pytest.raises(AuditError):
                parse_query(f"FROM {name}('a')", "duckdb")


@pytest.fixture
def borrowed():
    with duckdb.connect() as connection, sqlaudit.connect(connection) as db:
        connection.execute("CREATE TABLE t AS SELECT 'theirs' AS k; CREATE VIEW v AS FROM t")
        db.register("t", pd.DataFrame({"k": ["a", "b", "b"], "x": [1, 2, 3]}))
        db.register("u", pd.DataFrame({"k": ["b"]}))
        yield connection, db


def test_registering_leaves_the_names_of_a_borrowed_connection(borrowed):
    connection, db = borrowed
    assert connection.sql("FROM t").fetchall() == [("theirs",)]
    assert db.sql("FROM v").k.tolist() == ["theirs"]
    with pytest.raises(duckdb.CatalogException):
        connection.sql("FROM u")
    assert db.count("t") == 3


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT SUM(T.x) FROM T", 6),
        ("SELECT SUM(x) FROM (t JOIN u USING (k))", 5),
        ("WITH t AS (FROM t WHERE x > 2) SELECT SUM(x) FROM t", 3),
        ("WITH a AS (FROM t), t AS (SELECT 9 AS x) SELECT SUM(a.x * t.x) FROM a, t", 54),
        ("WITH RECURSIVE t(x) AS (SELECT 4 UNION FROM t) SELECT SUM(x) FROM t", 4),
        ("SELECT b FROM t PIVOT (SUM(x) FOR k IN ('a', 'b'))", 5),
        ("SELECT b FROM (PIVOT t ON k USING SUM(x))", 5),
        ("DESCRIBE t", "k"),
        ("SUMMARIZE t", "k"),
    ],
)
def test_a_registered_name_works_there_as_a_table_does(borrowed, query, expected):
    assert borrowed[1].sql(query).iloc[0, 0] == expected


def test_a_secret_given_as_a_table_is_not_repeated(db):
    with pytest.raises(AuditError) as refusal:
        db.count("md:db?motherduck_token=hunter2")
    assert "hunter2" not in str(refusal.value)
