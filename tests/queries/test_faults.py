"""Miscounts are found and corrected, and queries that only look like them are left alone."""

import numpy as np
import pyarrow as pa
import pytest

from benchmarks.trust._wrong_queries import SHOP, SHOP_RIGHT, shop
from benchmarks.trust.queries import is_caught
from tests.audits.critique.checks import close


@pytest.fixture(scope="module")
def tables():
    return shop()


@pytest.fixture
def critique(db, tables):
    for name, rows in tables.items():
        db.register(name, rows)
    return lambda query, **options: db.critique(query, columns=[], **options)


def _some_quick(cases):
    return [pytest.param(x, marks=[pytest.mark.slow] * bool(i % 3)) for i, x in enumerate(cases)]


@pytest.mark.parametrize("case", _some_quick(SHOP))
def test_the_corrected_query_gives_the_true_figure(db, critique, case):
    assert is_caught(db, case)


@pytest.mark.parametrize("query", _some_quick([*SHOP_RIGHT, *dict.fromkeys(x.twin for x in SHOP)]))
def test_right_queries_pass(critique, query):
    summary = critique(query).summary
    assert not {"miscounted", "depends"} & set(summary["applies"])
    assert "miscounts" not in summary["not_run"]


def test_the_answer_gives_both_figures(critique, tables):
    result = critique("SELECT sum(total) AS revenue FROM orders JOIN items USING (order_id)")
    true = round(sum(tables["orders"]["total"].to_pylist()))
    written = round(result.summary["sides"][0]["value"])
    answer = (
        "Miscounted: the join to items repeats rows of orders. "
        f"With each row once, revenue is {true:,} (not {written:,})."
    )
    assert " ".join(str(result).split()).startswith(answer)
    assert not result.summary["passed"]


def test_a_figure_with_no_fault_is_sound(critique):
    summary = critique("SELECT sum(quantity) FROM orders JOIN items USING (order_id)").summary
    assert (summary["verdict"], summary["passed"]) == ("sound", True)


def test_a_column_beside_the_one_judged_counts_too_unless_one_is_named(critique):
    query = "SELECT sum(quantity) a, sum(total) b FROM orders JOIN items USING (order_id)"
    summary = critique(query).summary
    assert (summary["verdict"], summary["miscounts"]["aggregate"]) == ("miscounted", "b")
    assert critique(query, aggregate="a").summary["verdict"] == "sound"


def test_where_the_verdict_stands_the_text_still_gives_the_other_figure(critique):
    query = "SELECT channel, count(*) FROM orders WHERE status <> 'cancelled' AND {} GROUP BY 1"
    result = critique(query.format("(channel = 'web' OR order_id < 100)"))
    assert result.summary["verdict"] == "holds"
    assert "With those kept" in " ".join(str(result).split())


def test_many_rows_used_many_times_each_may_be_either(db):
    rng = np.random.default_rng(0)
    db.register("users", pa.table({"id": range(1000), "worth": rng.exponential(9, 1000)}))
    db.register("visits", pa.table({"user_id": np.repeat(range(1000), 20)}))
    summary = db.critique("SELECT sum(worth) FROM users JOIN visits ON user_id = id").summary
    [row] = summary["miscounts"]["figures"]
    assert (summary["verdict"], row["written"]) == ("depends", close(20 * row["other"]))


def test_rows_that_repeat_by_nature_were_not_loaded_twice(db):
    users = np.random.default_rng(0).integers(0, 500, 1000)
    db.register("views", pa.table({"user_id": users, "country": users % 7}))
    assert db.critique("SELECT count(*) FROM views").summary["verdict"] == "sound"
