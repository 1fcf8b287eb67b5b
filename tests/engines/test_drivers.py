"""Connections of SQLAlchemy and ADBC, and what is particular to each cloud warehouse."""

import uuid
from decimal import Decimal

import pyarrow as pa
import pytest
import sqlglot
from sqlglot.optimizer.qualify import qualify

import sqlaudit
from sqlaudit import AuditError
from sqlaudit.engines import sql
from sqlaudit.results import models
from tests.engines.test_conformance import VERBS, findings, people
from tests.engines.test_connections import PEOPLE, Plain, refusal


def smallest(db, table="people"):
    return db.gaps(table, min_size=10)["gaps"]["size"].tolist()


@pytest.mark.parametrize("name", ["postgres", "sqlite"])
def test_a_sqlalchemy_engine_lends_a_connection_and_gets_it_back(name, request):
    sqlalchemy = pytest.importorskip("sqlalchemy")
    place = request.getfixturevalue(name)
    place(people=PEOPLE)
    pool = sqlalchemy.create_engine(place.owner.replace("postgresql:", "postgresql+psycopg:"))
    with sqlaudit.connect(pool) as db:
        assert smallest(db) == [5]
        db.gaps("people").save("q")
        assert pool.pool.checkedout() == 1
    assert pool.pool.checkedout() == 0
    assert place.connect(place.owner).runs()["name"].tolist() == ["q"]

    with pool.connect() as connection, sqlaudit.connect(connection) as db:
        connection.exec_driver_sql("DELETE FROM people WHERE sex = 'm'")
        assert db.count("people") == 40
        connection.rollback()
        assert db.count("people") == 45
    pool.dispose()


def test_a_sqlalchemy_engine_of_an_unknown_driver_commits_its_saves(postgres):
    sqlalchemy = pytest.importorskip("sqlalchemy")
    pytest.importorskip("pg8000")
    postgres(people=PEOPLE)
    pool = sqlalchemy.create_engine(postgres.owner.replace("postgresql:", "postgresql+pg8000:"))
    with sqlaudit.connect(pool) as db:
        with pytest.raises(AuditError):
            db.sql("SELECT absent FROM people")
        db.gaps("people").save("q")
    pool.dispose()
    assert postgres.connect(postgres.owner).runs()["name"].tolist() == ["q"]


def test_a_sqlalchemy_engine_that_cannot_connect_shows_no_password(closed_port):
    sqlalchemy = pytest.importorskip("sqlalchemy")
    url = f"postgresql+psycopg://me:w0rd@127.0.0.1:{closed_port}/db"
    assert "refused" in refusal(sqlalchemy.create_engine(url))


def test_adbc_reads_and_writes_an_engine_that_it_only_names(tmp_path):
    pytest.importorskip("adbc_driver_manager")
    from adbc_driver_duckdb import dbapi

    with dbapi.connect(str(tmp_path / "a.duckdb")) as connection:
        with connection.cursor() as cursor:
            cursor.adbc_ingest("people", PEOPLE)
        db = sqlaudit.connect(connection)
        assert smallest(db) == [5]
        flagged = db.flag("people")
        flagged.save("q")
        assert db.load("q")["rows"].equals(flagged["rows"])


def test_adbc_keeps_postgres_types_and_the_callers_transaction(adbc):
    adbc.execute(
        "CREATE TABLE t AS SELECT md5(i::text)::uuid AS id, (i % 3)::money AS m, "
        "i % 2 * INTERVAL '1 day' AS d, 1.25::numeric(4, 2) AS n FROM generate_series(1, 40) i"
    )
    db = adbc.connect(adbc.owner)
    row = db._select("SELECT * FROM t WHERE m = 2::money AND d > '0' LIMIT 1").to_pylist()[0]
    assert uuid.UUID(row["id"]) and (row["m"], row["d"].days, row["n"]) == (2, 1, Decimal("1.25"))
    db.flag("t", key="id").save("q")
    with adbc.owner.cursor() as cursor:
        cursor.execute("DELETE FROM t WHERE m = 0::money")
    joined = "SELECT COUNT(*) FROM t JOIN sqlaudit.q_rows USING (id)"
    assert db.sql(joined).iloc[0, 0] == 27
    adbc.owner.rollback()
    assert db.sql(joined).iloc[0, 0] == 40


@pytest.mark.slow
def test_clickhouse_types_and_zones(clickhouse):
    clickhouse.execute(
        """CREATE TABLE t ENGINE = Memory AS SELECT
        CAST(number % 2 AS Enum('off' = 0, 'on' = 1)) AS e, toLowCardinality('a') AS l,
        toUUID('00000000-0000-0000-0000-000000000007') AS u, toDate('2024-01-31') AS d,
        toDateTime('2024-02-01 02:00:00', 'Asia/Kolkata') AS s, toFixedString('ab', 2) AS f,
        number % 3 AS n FROM numbers(60)"""
    )
    db = clickhouse.connect()
    row = db._select("SELECT * FROM t WHERE n = 1 AND e = 'on' LIMIT 1").to_pylist()[0]
    assert [*map(str, row.values())] == [
        *("on", "a", str(uuid.UUID(int=7)), "2024-01-31", "2024-01-31 20:30:00+00:00", "ab", "1")
    ]
    assert db.count("t", {"e": "on", "s": row["s"]}) == 30 and db.count("t", {"e": "other"}) == 0
    assert len(db.flag("t")["rows"]) == 60
    assert db.critique("SELECT e, median(n) FROM t GROUP BY e").summary["verdict"]


@pytest.mark.slow
def test_clickhouse_gives_our_aliases_and_outer_joins_their_standard_meaning(clickhouse):
    engine = clickhouse(t=pa.table({"x": [1, 2]}))._workspace.home
    assert engine.fetch_row(sql.fill("SELECT x + 1 AS x, x AS y FROM t WHERE x = 1")) == [2, 1]
    unmatched = "SELECT b.n FROM t LEFT JOIN (SELECT 2 AS n) AS b ON x = b.n WHERE x = 1"
    assert engine.fetch_row(sql.fill(unmatched)) == [None]


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["clickhouse", "redshift"])
def test_a_refused_url_shows_no_password(scheme, closed_port):
    pytest.importorskip("clickhouse_connect")
    assert "refused" in refusal(f"{scheme}://me:w0rd@127.0.0.1:{closed_port}/db")


@pytest.mark.slow
def test_a_save_leaves_snowflakes_current_schema(snowflake):
    db = snowflake(people=PEOPLE)
    db.gaps("people").save("q")
    assert db.sql("SELECT CURRENT_SCHEMA()").iloc[0, 0] == "PUBLIC"
    assert any('CREATE SCHEMA "SQLAUDIT"' in text for text in snowflake.sent)
    assert smallest(db) == [5]


@pytest.mark.slow
def test_results_saved_in_snowflake_under_quoted_names_still_load(snowflake):
    engine = snowflake(people=PEOPLE)._workspace.home
    plain = sqlaudit.connect(Plain(engine.connection), dialect="snowflake")
    plain.gaps("people").save("q")
    assert any('CREATE SCHEMA "sqlaudit"' in text for text in snowflake.sent)
    assert snowflake.connect().load("q")["gaps"].equals(plain.load("q")["gaps"])


@pytest.mark.slow
@pytest.mark.parametrize("verb", ["groups", "critique", "flag"])
def test_every_name_resolves_by_snowflakes_rules_of_case(snowflake, verb):
    """fakesnow ignores case, so sqlglot resolves each name as Snowflake would."""
    table = people(False)
    table = table.rename_columns([x.upper() if x.isalpha() else x for x in table.column_names])
    db = snowflake(PEOPLE=table)
    unquoted = "SELECT side, AVG(pay) AS mean FROM people GROUP BY side"
    result = db.critique(unquoted, max_depth=1) if verb == "critique" else VERBS[verb](db)
    assert any(findings(result)["tables"].values())
    schema = {'"PEOPLE"': {sql.identifier(x).sql(): "TEXT" for x in table.column_names}}
    asked = [text for text in snowflake.sent if "SELECT" in text[:30] and "PEOPLE" in text.upper()]
    for text in asked:
        qualify(sqlglot.parse_one(text, "snowflake"), dialect="snowflake", schema=schema)
    assert len(asked) > 3


@pytest.mark.slow
def test_bigquery_says_what_it_billed(bigquery):
    db = bigquery(people=PEOPLE)
    summary = db.gaps("sales.people").summary
    assert summary["bytes_billed"] == summary["scans"] * 10 * 2**20 > 0
    with pytest.raises(AuditError, match="Bitwise operator"):  # the analyser is at work
        db.sql("SELECT 1.5 & 1")


@pytest.mark.slow
def test_a_model_fits_redshifts_text(redshift):
    workspace = redshift.connect()._workspace
    models.save(workspace, "m", "tree é " * 30_000)
    assert models.load(workspace, "m") == "tree é " * 30_000
