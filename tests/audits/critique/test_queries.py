"""Queries as analysts write them. The aggregate that a claim is about is called `v` in each."""

import random

import pandas as pd
import pytest

import sqlaudit
from sqlaudit import AuditError
from tests.audits.critique.checks import check_printed, check_sides

JOIN = "sales s JOIN stores t ON s.store_id = t.id"

PORTABLE = [
    "SELECT channel, avg(amount) AS v FROM sales GROUP BY channel",
    "select channel, count(*) n, sum(amount) v from sales where quantity > 1 group by 1;",
    f"SELECT t.region, avg(s.amount) AS v FROM {JOIN} GROUP BY t.region",
    f"SELECT t.name, avg(amount) AS v FROM {JOIN} JOIN products p ON p.id = product_id GROUP BY 1",
    """SELECT category, max(amount) AS v
       FROM sales, products WHERE products.id = product_id GROUP BY 1""",
    f"SELECT region, channel, avg(amount) AS v FROM {JOIN} GROUP BY region, channel",
    """SELECT store_id, avg(amount) a, sum(quantity) AS v
       FROM sales GROUP BY 1 ORDER BY v DESC LIMIT 3""",
    "SELECT store_id, min(amount) AS v FROM sales GROUP BY store_id HAVING count(*) > 95",
    "SELECT channel, count(DISTINCT customer) AS v FROM sales GROUP BY channel",
    "SELECT channel, sum(amount) / count(DISTINCT customer) AS v FROM sales GROUP BY channel",
    """SELECT channel, 100.0 * count(*) FILTER (WHERE returned) / count(*) AS v
       FROM sales GROUP BY 1""",
    "SELECT store_id, sum(quantity) / count(*) AS v FROM sales GROUP BY 1",
    "SELECT channel, sum(amount) / nullif(sum(quantity), 0) AS v FROM sales GROUP BY 1",
    "SELECT channel, 1 - avg(CASE WHEN returned THEN 1 ELSE 0 END) AS v FROM sales GROUP BY 1",
    "SELECT channel, round(avg(amount)::numeric, 1) AS v FROM sales GROUP BY 1",
    "SELECT extract(year FROM day) AS y, sum(amount * quantity) AS v FROM sales GROUP BY y",
    "SELECT quantity > 2 AS bulk, avg(amount) AS v FROM sales GROUP BY quantity > 2",
    "SELECT channel, percentile_disc(0.9) WITHIN GROUP (ORDER BY amount) v FROM sales GROUP BY 1",
    f"""WITH wide AS (SELECT s.*, region, amount * quantity AS revenue FROM {JOIN})
        SELECT region, avg(revenue) AS v FROM wide GROUP BY region""",
    """WITH g AS (SELECT store_id, sum(amount) total, count(*) n FROM sales GROUP BY 1)
       SELECT store_id, total / n AS v FROM g WHERE n > 90 ORDER BY v LIMIT 4""",
    "SELECT channel, 100.0 * count(*) / sum(count(*)) OVER () AS v FROM sales GROUP BY 1",
    """SELECT channel, avg(amount) AS v FROM sales
       WHERE store_id IN (SELECT id FROM stores WHERE region = 'north') OR returned GROUP BY 1""",
]

DUCKDB = [
    "SELECT channel, returned, mean(amount) AS v FROM sales GROUP BY ALL ORDER BY ALL",
    "FROM sales SELECT channel, count_if(returned) / count() AS v GROUP BY ALL",
    "SELECT channel, sum(amount) s, count(*) n, s / n AS v FROM sales GROUP BY 1 ORDER BY 4",
    """SELECT date_trunc('year', day) y, median(amount) v
       FROM sales WHERE y > '2000-01-01' GROUP BY y""",
    "SELECT channel, quantile(amount, 0.25) AS v FROM sales GROUP BY (channel)",
    "SELECT channel, sum(quantity) // 10 AS v FROM sales GROUP BY 1",
    "SELECT 'all' AS scope, channel, CAST(avg(amount) AS INT) AS v FROM sales GROUP BY 1, 2",
    "SELECT channel, max(amount) - min(amount) AS v FROM sales GROUP BY 1",
    "SELECT channel, avg(amount) FILTER (returned) - avg(amount) AS v FROM sales GROUP BY 1",
    "SELECT channel, sum(amount) / (SELECT sum(amount) FROM sales) AS v FROM sales GROUP BY 1",
    "SELECT channel, CASE WHEN count(*) > 20 THEN avg(amount) END AS v FROM sales GROUP BY 1",
    "SELECT * FROM (SELECT channel, avg(amount) AS v FROM sales GROUP BY 1) ORDER BY 2 DESC",
    "SELECT avg(amount) AS v FROM sales GROUP BY channel",
    "(SELECT store_id, avg(amount) AS v FROM sales GROUP BY 1) ORDER BY v LIMIT 3",
    f"FROM {JOIN} SELECT region, avg(amount) AS v GROUP BY ALL",
    "SELECT channel, round(100 * avg(returned::INT), 1) || '' AS v FROM sales GROUP BY 1",
    "SELECT region, avg(amount) v FROM sales JOIN (FROM stores) ON store_id = len(name) GROUP BY 1",
    "SELECT channel, count(*) AS v FROM sales GROUP BY 1",
    "SELECT quantity, count(*) v FROM sales GROUP BY 1 ORDER BY make_date(-1, quantity::INT, 1)",
    """SELECT region, avg(amount) AS v
       FROM sales LEFT JOIN (SELECT id AS store_id, region FROM stores) r USING (store_id)
       GROUP BY region""",
    """SELECT channel, avg(spent) AS v FROM (
         SELECT customer, channel, returned, sum(amount) AS spent FROM sales GROUP BY ALL
       ) GROUP BY channel""",
    """SELECT CASE WHEN quantity < 3 THEN 'few' ELSE 'many' END AS size, -- a comment
         coalesce(sum(CASE WHEN returned THEN amount END), 0) / sum(amount) AS v
       FROM sales SEMI JOIN stores ON stores.id = store_id GROUP BY size""",
    f"""SELECT region, avg(amount) AS v
       FROM ({JOIN}) GROUP BY 1 QUALIFY rank() OVER (ORDER BY v) < 4""",
]

FLIGHTS = [
    "SELECT origin, avg(arr_delay) AS v FROM {} WHERE month = 1 GROUP BY origin",
    """SELECT carrier, count(*), round(avg(dep_delay), 1) v
       FROM {} WHERE day = 3 GROUP BY 1 ORDER BY v""",
    """SELECT dest, avg(air_time) v
       FROM {} GROUP BY 1 HAVING count(*) > 9000 ORDER BY 2 DESC LIMIT 5""",
    "SELECT origin, 100 * avg((arr_delay > 15)::INT) AS v FROM {} WHERE day = 9 GROUP BY ALL",
    "SELECT origin, sum(distance) / sum(air_time) * 60 AS v FROM {} WHERE day = 1 GROUP BY 1",
    "SELECT month(time_hour) AS m, median(arr_delay) AS v FROM {} WHERE day < 4 GROUP BY m",
    "SELECT origin, count(DISTINCT tailnum) AS v FROM {} WHERE month = 6 GROUP BY origin",
    "SELECT hour < 12 AS early, origin, max(dep_delay) AS v FROM {} WHERE day = 5 GROUP BY 1, 2",
    "SELECT carrier, count(*) FILTER (dep_time IS NULL) AS v FROM {} WHERE day = 8 GROUP BY 1",
    """SELECT origin, sum(flights.distance) AS v
       FROM {} WHERE dest LIKE 'S%' GROUP BY flights.origin""",
]


def check(db, query):
    result = db.critique(query, max_depth=1)
    assert result.summary["aggregate"] == "v"
    check_sides(db, query, result, "v")
    check_printed(db, result)


@pytest.mark.parametrize("query", PORTABLE)
def test_standard_sql(warehouse, star, query):
    check(warehouse(**star), query)


@pytest.mark.parametrize(
    "value", ["percentile_disc(0.9) WITHIN GROUP (ORDER BY amount)", "count(DISTINCT quantity)"]
)
def test_a_large_warehouse_table_gives_what_a_small_one_does(warehouse, star, value):
    db, query = warehouse(**star), f"SELECT channel, {value} FROM sales GROUP BY 1"
    small = db.critique(query, max_depth=2)
    with sqlaudit.connect(warehouse.reader, max_fetch=0) as frugal:
        large = frugal.critique(query, max_depth=2)
    for table in ("refinements", "adjustments"):
        pd.testing.assert_frame_equal(large[table], small[table])


@pytest.fixture
def shop(db, star):
    for name, rows in star.items():
        db.register(name, rows)
    return db


@pytest.mark.parametrize("query", DUCKDB)
def test_duckdb_sql(shop, query):
    check(shop, query)


@pytest.mark.slow
@pytest.mark.parametrize("query", FLIGHTS)
def test_flights_by_path(db, data, query):
    check(db, query.format(f"'{data}/flights/flights.parquet'"))


def test_the_columns_of_every_joined_table_are_attributes(shop):
    query = (
        f"SELECT category, avg(amount) FROM {JOIN} JOIN products p ON p.id = product_id GROUP BY 1"
    )
    summary = shop.critique(query, max_depth=1).summary
    assert {"channel", "region", "t.name", "p.name"} <= set(summary["columns"])
    assert {"s.id", "t.id", "p.id", "amount", "category"} <= set(summary["left_out"])


def test_columns_that_the_outcome_is_computed_from_are_left_out(shop):
    query = """WITH t AS (SELECT *, amount > 30 AS big, amount * 2 AS twice FROM sales)
               SELECT channel, avg(big::INT), avg(quantity) FROM t GROUP BY 1"""
    summary = shop.critique(query, max_depth=1).summary
    assert {"amount", "big", "twice"} <= set(summary["left_out"])
    assert "quantity" in summary["columns"]


@pytest.mark.parametrize(
    ("select", "name", "chosen"),
    [
        ("count(*), avg(amount) a, sum(quantity) b", None, "a"),
        ("count(*), avg(amount) a, sum(quantity) b", "B", "b"),
        ("count(*), avg(amount) a", "count(*)", "count(*)"),
        ("count(*), avg(amount) a", "avg(amount)", "a"),
        (
            "count(*) FILTER (returned), sum(CASE WHEN returned THEN 1 END), avg(amount) a",
            None,
            "a",
        ),
        ("count(*), count_if(returned) a", None, "a"),
        ("sum(amount) a, sum(amount) / sum(sum(amount)) OVER () b", None, "a"),
        ("count(DISTINCT customer), sum(amount) / count(DISTINCT customer) a", None, "a"),
        ("sum(returned::INT), avg(returned::INT) a", None, "a"),
        ("max(day), stddev(amount), avg(amount) a", None, "a"),
    ],
)
def test_which_aggregate(shop, select, name, chosen):
    query = f"SELECT channel, {select} FROM sales GROUP BY 1"
    assert shop.critique(query, aggregate=name, columns=[]).summary["aggregate"] == chosen


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("SELECT * FROM sales", "GROUP BY"),
        ("DESCRIBE sales", "GROUP BY"),
        ("SELECT channel, avg(amount) FROM sales TABLESAMPLE 50 PERCENT GROUP BY 1", "sample"),
        ("SELECT channel FROM sales GROUP BY 1", "no aggregate"),
        ("SELECT channel, stddev(amount) FROM sales GROUP BY 1", "STDDEV"),
        ("SELECT channel, sum(DISTINCT amount) FROM sales GROUP BY 1", "DISTINCT"),
        ("SELECT store_id, max(channel) FROM sales GROUP BY 1", "numbers"),
        ("SELECT channel, avg(amount) FROM sales WHERE false GROUP BY 1", "no rows"),
        ("SELECT channel, avg(amont) FROM sales GROUP BY 1", "amont"),
        ("SELECT channel, avg(amount * random()) FROM sales GROUP BY 1", "Cannot reproduce"),
        ("WITH d AS (DELETE FROM sales RETURNING *) SELECT id, sum(1) FROM d GROUP BY 1", "DELETE"),
    ],
)
def test_refusals_give_the_reason(shop, query, reason):
    with pytest.raises(AuditError, match=reason):
        shop.critique(query)


def generated_query(rng):
    """Some of these are not valid SQL, and some are valid but cannot be critiqued."""
    values = ["amount", "quantity", "amount * quantity", "CASE WHEN returned THEN quantity END"]

    def call():
        value = rng.choice(values)
        function = rng.choice(["avg", "avg", "sum", "sum", "count", "min", "max", "stddev"])
        text = f"{function}({'DISTINCT ' * (rng.random() < 0.1)}{value})"
        return text + " FILTER (WHERE customer < 60)" * (rng.random() < 0.2)

    shapes = [
        "{}",
        "{}",
        "{} / nullif({}, 0)",
        "{} - {}",
        "100 * {} / count(*)",
        "-{}",
        "floor({})",
    ]
    value = rng.choice([*shapes, "round(({})::numeric, 1)"]).format(call(), call())
    keys = ["channel", "region", "t.name", "returned", "customer % 3", "date_trunc('year', day)"]
    keys = rng.sample(keys, rng.choice([1, 1, 2]))
    by = [rng.choice([key, f"k{i}", str(i + 1)]) for i, key in enumerate(keys)]
    query = " ".join(
        [
            f"SELECT {', '.join(f'{key} AS k{i}' for i, key in enumerate(keys))}, {value} AS v",
            f"FROM sales s {rng.choice(['', 'LEFT', 'FULL'])} JOIN stores t ON t.id = store_id",
            rng.choice(["", "", "AND t.id < 5"]),
            rng.choice(["", "WHERE quantity > 1", "WHERE returned OR amount < 30"]),
            f"GROUP BY {', '.join(by)}",
            rng.choice(["", "", "HAVING count(*) > 20"]),
            rng.choice(["", "ORDER BY v", "ORDER BY v DESC LIMIT 4", "ORDER BY 1, 2 OFFSET 1"]),
        ]
    )
    return rng.choice([query, query, f"WITH q AS ({query}) SELECT * FROM q"])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_generated_queries_match_the_engine_or_are_refused(warehouse, star, seed):
    db, rng, matched = warehouse(**star), random.Random(seed), 0
    for _ in range(15):
        query = generated_query(rng)
        try:
            result = db.critique(query, max_depth=1)
        except AuditError as refusal:
            assert "Cannot reproduce" not in str(refusal), query
            continue
        if result.summary["reading"]["stands_for"]:  # judged by an aggregate within v
            behind = query.replace(" AS v", f" AS v, {result.summary['aggregate']} AS behind")
            check_sides(db, behind, result, "behind")
        else:
            check_sides(db, query, result, "v")
        if result.summary["claim"]:
            check_printed(db, result, slices=1)
        matched += 1
    assert matched >= 6
