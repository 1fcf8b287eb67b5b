"""Types that an engine or its driver would hand over wrong, or not at all."""

import json

import duckdb
import pytest

ROWS = 300
PRICES = (9999.99, 12345.67, 12345.68, 24999.99)


def values(row):
    return ", ".join(f"({i}, {row(i)})" for i in range(ROWS))


def counts(db, column):
    """The label's count of each value, checked against its SQL condition."""
    found = db.gaps("t", columns=[column], min_size=ROWS)["gaps"]
    for condition, size in zip(found["condition"], found["size"], strict=True):
        assert db.sql(f"SELECT COUNT(*) FROM t WHERE {condition}").iloc[0, 0] == size
    return {
        str(json.loads(p)[column]): n for p, n in zip(found["pattern"], found["size"], strict=True)
    }


def test_mysql_floats_are_exact(mysql):
    mysql.execute(
        "CREATE TABLE t (id INT, x FLOAT)",
        f"INSERT INTO t VALUES {values(lambda i: PRICES[i % 4])}",
    )
    db = mysql.connect()
    assert list(counts(db, "x").values()) == [ROWS / 4] * 4
    top = db.sql("SELECT x, COUNT(*) FROM t GROUP BY x ORDER BY x DESC;")["x"]
    assert top.tolist() == pytest.approx(PRICES[::-1], rel=1e-7)
    assert db.flag("t")["rows"]["x"].nunique() == 4


def test_mysql_bits_are_booleans_and_numbers(mysql):
    rows = values(lambda i: f"{int(i < 100)}, {i % 2 * 200}")
    mysql.execute("CREATE TABLE t (id INT, b BIT(1), n BIT(8))", f"INSERT INTO t VALUES {rows}")
    db = mysql.connect()
    assert counts(db, "b") == {"True": 100, "False": 200}
    assert counts(db, "n") == {"0": 150, "200": 150}
    assert db.flag("t")["rows"]["b"].sum() == 100
    assert (
        db.sql("SELECT n, MAX(n) FROM t GROUP BY n ORDER BY 2").to_numpy().tolist()[1] == [200] * 2
    )


def test_postgres_money_and_intervals_are_numbers(postgres):
    rows = values(lambda i: f"{PRICES[i % 4]}, '{1 + i % 2} days 02:00:00.5'")
    postgres.execute("CREATE TABLE t (id INT, m MONEY, d INTERVAL)", f"INSERT INTO t VALUES {rows}")
    db = postgres.connect()
    assert sorted(map(float, counts(db, "m"))) == list(PRICES)
    assert list(counts(db, "d").values()) == [ROWS / 2] * 2
    assert db.sql("SELECT MIN(d) FROM t").iloc[0, 0].total_seconds() == 93_600.5
    assert db.critique("SELECT id % 2, SUM(m) FROM t GROUP BY 1").summary["verdict"]
    assert len(db.flag("t", key="id")["rows"]) == ROWS


def dated(odd):
    def day(i):
        return odd[i] if i < len(odd) else f"2024-0{1 + i % 9}-{10 + i % 17}"

    return f"INSERT INTO t VALUES {values(lambda i: f'{day(i)!r}, {day(i)!r}, {i % 3}')}"


def assert_first_rows_are_suspects(db, table, number):
    result = db.audit(table, key="id")
    assert not result.summary["skipped"] and str(result) and result.to_html()
    cells = db.flag(table, key="id")["cells"].query("suspect")
    assert sorted(cells["id"]) == sorted([*range(number)] * 2)
    unkeyed = db.flag(table)
    assert str(unkeyed) and len(unkeyed["rows"]) == ROWS
    return unkeyed


def test_mysql_zero_dates_are_suspects(mysql):
    create = "CREATE TABLE t (id INT, d DATE, s DATETIME, g INT)"
    mysql.execute("SET sql_mode = ''", create, dated(["0000-00-00", "2024-00-00"]))
    assert_first_rows_are_suspects(mysql.connect(), "t", 2).save("q")


def test_postgres_dates_of_any_year_are_suspects(postgres):
    create = "CREATE TABLE t (id INT, d DATE, s TIMESTAMPTZ, g INT)"
    postgres.execute(create, dated(["0044-03-15 BC", "20200-01-01"]))
    assert_first_rows_are_suspects(postgres.connect(postgres.owner), "t", 2).save("q")


def test_parquet_timestamps_past_9999_are_suspects(db, tmp_path):
    path = str(tmp_path / "t.parquet")
    create = "CREATE TABLE t (id INT, d DATE, s TIMESTAMP, g INT)"
    duckdb.connect().execute(f"{create}; {dated(['20200-01-01'])}; COPY t TO '{path}'")
    assert_first_rows_are_suspects(db, path, 1)
