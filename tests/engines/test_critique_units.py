"""Units, periods and drivers come out on every engine as they do in DuckDB."""

import datetime

import numpy as np
import pyarrow as pa
import pytest

from tests.audits.critique.checks import check_printed

QUERIES = {
    "visitor": "SELECT side, avg(y) AS v FROM visits GROUP BY side",
    "shop": "SELECT arm, sum(spent) AS v FROM visits GROUP BY arm",
    "day": "SELECT month, sum(spent) AS v FROM visits GROUP BY month",
    "user_id": """SELECT plan, 1e2 * count(DISTINCT CASE WHEN paid = 1 THEN user_id END)
        / count(DISTINCT user_id) AS v FROM visits GROUP BY plan""",
}


@pytest.fixture(scope="module")
def visits():
    rng, rows = np.random.default_rng(0), 1500
    visitor, user, shop, day = (rng.integers(0, n, rows) for n in (150, 200, 20, 61))
    days = [datetime.date(2024, 3, 1) + datetime.timedelta(int(n)) for n in day]
    shocks = rng.lognormal(0, 0.5, 20)[shop] * rng.lognormal(0, 0.5, 61)[day]
    columns = {
        "visitor": [f"v{n}" if n else None for n in visitor],
        "user_id": user,
        "shop": [f"{chr(97 + n)}town" for n in shop],
        "day": days,
        "month": [f"{date:%Y-%m}" for date in days],
        "side": np.where(visitor % 2, "A", "B"),
        "arm": np.where(shop % 2, "new", "old"),
        "plan": np.where(user % 3, "free", "pro"),
        "kind": rng.choice(list("pq"), rows),
        "paid": (rng.random(rows) < 0.1).astype(int),
        "y": rng.normal(size=150)[visitor] + rng.normal(size=rows),
        "spent": shocks * np.where(day < 31, 2, 1),
    }
    return pa.table(columns)


def figures(result):
    summary = result.summary
    held = result["adjustments"].set_index("attribute").low.dropna()
    return {"low": summary["low"], "high": summary["high"], **held}


@pytest.mark.parametrize("unit", QUERIES)
@pytest.mark.slow
def test_every_engine_finds_the_unit(other_warehouse, db, visits, unit):
    remote, options = other_warehouse(visits=visits), {"max_depth": 1, "columns": ["kind", "arm"]}
    db.register("visits", visits)
    found, expected = (engine.critique(QUERIES[unit], **options) for engine in (remote, db))
    assert found.summary["unit"]["column"] == unit
    for key in ("verdict", "unit", "later"):
        assert found.summary[key] == expected.summary[key]
    assert figures(found) == pytest.approx(figures(expected), rel=0.02)
    check_printed(remote, found, slices=1)
