"""Results that come from aggregates. The figure that should be judged is called `v` in each."""

import pytest

from tests.audits.critique.checks import check_printed, check_sides, close
from tests.audits.critique.conftest import star as star

BY_STORE = "WITH g AS (SELECT store_id, sum(amount) AS total, count(*) AS n FROM sales GROUP BY 1)"
MONTHS = """WITH m AS (
              SELECT extract(year FROM day) AS y, extract(month FROM day) AS mo, sum(amount) AS v
              FROM sales GROUP BY 1, 2)"""
RETURNS = """WITH a AS (SELECT store_id, count(*) AS n FROM sales GROUP BY 1),
             r AS (SELECT store_id, count(*) AS n FROM sales WHERE returned GROUP BY 1)"""
PERIODS = """SELECT 'before' AS period, avg(amount) AS v FROM sales WHERE day < '2024-01-01'
             UNION ALL SELECT 'after', avg(amount) FROM sales WHERE day >= '2024-01-01'"""

PORTABLE = {
    "labels": f"{BY_STORE} SELECT name, total AS v FROM stores JOIN g ON id = store_id",
    "top": f"""{BY_STORE} SELECT t.id, t.name, total / n AS v FROM g, stores t
               WHERE t.id = g.store_id AND region = 'north' ORDER BY v DESC LIMIT 2""",
    "null key": """SELECT r.region, r.v FROM (
                     SELECT region, avg(amount) AS v FROM sales JOIN stores t ON t.id = store_id
                     GROUP BY region) AS r CROSS JOIN (SELECT 1 AS one) AS o""",
    "renamed": """WITH g (c, v) AS (SELECT channel, avg(amount) FROM sales GROUP BY 1)
                  SELECT * FROM g""",
    "lag": f"{MONTHS} SELECT y, mo, v, v - lag(v) OVER (ORDER BY y, mo) AS change FROM m",
    "rank": f"""{MONTHS}, ranked AS (
                  SELECT m.*, rank() OVER (PARTITION BY y ORDER BY v DESC) AS place FROM m)
                SELECT * FROM ranked WHERE place <= 2""",
    "grand total": f"{BY_STORE} SELECT store_id, total / (SELECT sum(total) FROM g) AS v FROM g",
    "joined total": f"""{BY_STORE} SELECT store_id, total / everything AS v
                        FROM g, (SELECT sum(amount) AS everything FROM sales) AS t""",
    "two CTEs": f"""{RETURNS} SELECT a.store_id, a.n, 1.0 * r.n / a.n AS v
                    FROM a LEFT JOIN r USING (store_id)""",
    "year on year": f"""{MONTHS} SELECT b.mo, b.v / a.v AS v FROM m a JOIN m b ON a.mo = b.mo
                        WHERE a.y = 2023 AND b.y = 2024""",
    "calendar": f"""{BY_STORE}, every AS (
                      SELECT unnest(ARRAY[min(store_id), max(store_id)]) AS id FROM sales)
                    SELECT e.id, coalesce(total, 0) AS v
                    FROM every e LEFT JOIN g ON e.id = g.store_id ORDER BY e.id""",
    "union": PERIODS,
    "union with a total": """SELECT channel, avg(amount) AS v FROM sales GROUP BY channel
                             UNION ALL SELECT 'all', avg(amount) FROM sales""",
    "rollup": """SELECT channel, store_id, sum(amount) AS v FROM sales
                 GROUP BY ROLLUP (channel, store_id)""",
    "cut cube": """SELECT channel, returned, sum(amount) AS v FROM sales
                   GROUP BY CUBE (channel, returned) ORDER BY v DESC LIMIT 7""",
    "sets": """SELECT channel, grouping(channel) AS level, avg(amount) AS v
               FROM sales GROUP BY GROUPING SETS ((), (channel))""",
    "distinct on": """SELECT DISTINCT ON (channel) channel, store_id, avg(amount) AS v
                      FROM sales GROUP BY 1, 2 ORDER BY channel, v DESC""",
}


@pytest.fixture
def shop(db, star):
    for name, rows in star.items():
        db.register(name, rows)
    return db


def check(db, query):
    result = db.critique(query, max_depth=1)
    assert (result.summary["aggregate"], "miscounts" in result.summary["not_run"]) == ("v", False)
    check_sides(db, query, result, "v")
    check_printed(db, result, slices=1)
    return result.summary


@pytest.mark.parametrize("name", PORTABLE)
def test_the_figures_judged_are_the_querys_own(shop, name):
    check(shop, PORTABLE[name])


@pytest.mark.slow
def test_the_same_in_postgres(postgres, star):
    db = postgres(**star)
    for query in PORTABLE.values():
        check(db, query)


def test_a_claim_names_groups_by_their_labels_and_gets_the_flat_querys_verdict(shop):
    flat = "SELECT name, sum(amount) v FROM sales JOIN stores t ON t.id = store_id GROUP BY name"
    traced, same = (
        shop.critique(query, claim="Ash > Elm", max_depth=1).summary
        for query in (PORTABLE["labels"], flat)
    )
    assert (traced["verdict"], traced["keys"]) == (same["verdict"], ["name"])
    assert [traced["low"], traced["high"]] == close([same["low"], same["high"]])


def test_a_group_that_one_of_two_ctes_lacks_is_kept(shop):
    query = RETURNS.replace("WHERE returned", "WHERE returned AND store_id > 1")
    query += "SELECT store_id, coalesce(r.n, 0) / a.n AS v FROM a LEFT JOIN r USING (store_id)"
    summary = check(shop, query)
    assert (summary["groups"], summary["sides"][1]["value"]) == (6, 0)


def test_only_the_groups_that_the_result_keeps_are_groups(shop):
    assert shop.critique(PORTABLE["rank"], columns=[]).summary["groups"] == 4
    assert shop.critique(PORTABLE["union with a total"], columns=[]).summary["groups"] == 2


@pytest.mark.parametrize(
    ("select", "judged"),
    [
        ("rank() OVER (ORDER BY sum(amount))", "sum(amount)"),
        (
            "sum(amount) / count(*) - lag(count(*)) OVER (ORDER BY store_id)",
            "sum(amount) / count(*)",
        ),
        ("printf('%.1f', avg(amount))", "avg(amount)"),
        ("sum(amount) / store_id", "sum(amount)"),
    ],
)
def test_what_cannot_be_traced_gives_way_to_the_aggregate_behind_it(shop, select, judged):
    result = shop.critique(f"SELECT store_id, {select} AS v FROM sales GROUP BY 1", columns=[])
    assert result.summary["aggregate"] == judged
    assert f"the aggregate behind it, {judged}." in " ".join(result.summary["notes"])


@pytest.mark.parametrize(
    "query",
    [
        "SELECT store_id FROM sales GROUP BY 1 ORDER BY sum(amount) DESC LIMIT 3",
        """SELECT name FROM stores
           WHERE id IN (SELECT store_id FROM sales GROUP BY 1 HAVING sum(amount) > 0)""",
    ],
)
def test_a_result_that_shows_no_aggregate(shop, query):
    summary = shop.critique(query, columns=[]).summary
    assert summary["aggregate"] == "sum(amount)"
    assert "this is about sum(amount)" in " ".join(summary["notes"])


PIVOTED = """avg(amount) FILTER (WHERE channel = 'web') AS web,
             avg(CASE WHEN channel = 'shop' THEN amount END) AS shop"""


@pytest.mark.parametrize(
    ("query", "claim"),
    [
        (f"SELECT {PIVOTED} FROM sales", None),
        (f"SELECT product_id, {PIVOTED} FROM sales GROUP BY 1", "web > shop"),
    ],
)
def test_sides_in_columns_are_groups(shop, query, claim):
    plain = shop.critique("SELECT channel, avg(amount) FROM sales GROUP BY 1", max_depth=1).summary
    summary = shop.critique(query, claim=claim, max_depth=1).summary
    assert (summary["claim"], summary["verdict"]) == ("web > shop", plain["verdict"])
    assert [summary["gap"], summary["low"]] == close([plain["gap"], plain["low"]])


@pytest.mark.parametrize("cut", ["LIMIT 1", "HAVING count(*) > 1"])
def test_a_cut_result_has_no_sides_however_many_figures_it_shows(shop, cut):
    totals = PIVOTED.replace("avg", "sum").replace("AS ", "AS total_")
    summary = shop.critique(f"SELECT {PIVOTED}, {totals} FROM sales {cut}").summary
    assert (summary["aggregate"], summary["keys"]) == ("web", [])


def test_the_steps_of_a_funnel_are_no_sides(shop):
    query = "SELECT count(*) FILTER (quantity > 1) a, count(*) FILTER (quantity > 2) b FROM sales"
    assert shop.critique(query).summary["verdict"] == "sound"


def test_duckdbs_pivot(shop):
    query = "PIVOT sales ON channel USING avg(amount) GROUP BY returned"
    summary = shop.critique(query, columns=[]).summary
    assert (summary["keys"], summary["groups"]) == (["returned", "channel"], 4)


@pytest.mark.parametrize(
    ("value", "number", "unit"),
    [
        ("avg(day)", "avg(day - DATE '1970-01-01')", "days since 1970"),
        ("avg(to_hours(quantity))", "avg(quantity)", "hours"),
        ("max(day) - min(day)", "max(day) - min(day)", "days"),
    ],
)
def test_dates_and_durations(shop, value, number, unit):
    query = "SELECT product_id, {} AS v FROM sales GROUP BY 1"
    result = shop.critique(query.format(value), columns=[])
    check_sides(shop, query.format(number), result, "v")
    assert f"v (in {unit})" in " ".join(str(result).split())
