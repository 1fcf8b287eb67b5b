"""Every engine finds the same miscounts with SELECT alone, and runs the correction."""

import pytest

from benchmarks.trust._wrong_queries import SHOP, shop
from benchmarks.trust.queries import figures

_FAULTS = (
    "sum(t.revenue)",
    "JOIN baskets",
    "count(*) AS v FROM reloaded",
    "FROM customers c,",
    "kept",
)
CASES = [next(case for case in SHOP if text in case.query) for text in _FAULTS]


@pytest.fixture
def db(any_warehouse):
    tables = shop(orders=300)
    used = ("orders", "items", "payments", "customers", "reloaded")
    spelled = str.upper if any_warehouse.name == "snowflake" else str  # as unquoted names are
    return any_warehouse(
        **{
            spelled(name): tables[name].rename_columns([*map(spelled, tables[name].column_names)])
            for name in used
        }
    )


def test_miscounts(db):
    for case in CASES:
        summary = db.critique(case.query).summary
        assert summary["verdict"] == "miscounted", case.query
        assert figures(db, summary["better_query"]) == pytest.approx(figures(db, case.twin))
        assert db.critique(case.twin).summary["verdict"] == "sound"

    query = """WITH g AS (SELECT customer_id, sum(total) AS v
                 FROM orders JOIN items USING (order_id) GROUP BY customer_id)
               SELECT country, g.customer_id, v FROM g
               JOIN customers c ON c.customer_id = g.customer_id"""
    assert db.critique(query, columns=[]).summary["verdict"] == "miscounted"


def test_a_sound_join_costs_few_scans(db, request):
    query = """SELECT count(*) FROM items JOIN orders USING (order_id)
               LEFT JOIN customers USING (customer_id) WHERE channel <> 'post'"""
    summary = db.critique(query).summary
    assert summary["verdict"] == "sound"
    # These two ask the rows for their columns' types.
    assert summary["scans"] <= 3 or any(x in request.node.name for x in ("sqlite", "snowflake"))
