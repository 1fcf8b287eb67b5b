"""Defects, baselines, units and dates come out on every engine as they do in DuckDB."""

import datetime
from functools import cache

import numpy as np
import pyarrow as pa
import pytest

import sqlaudit
from tests.engines.test_conformance import assert_same, findings
from tests.engines.test_past_max_fetch import in_place

ROWS = 1500
FEATURES = {"columns": ["region", "customer_id", "seen"], "max_depth": 2}
MODELS = {
    "scores": {"actual": "y", "score": "s", "baseline": "old", "by": "region"},
    "margins": {"actual": "y", "score": "8 * s - 4", "reference": "t"},
    "regression": {"actual": "amount", "predicted": "guess"},
    "classes": {"actual": "kind", "predicted": "named"},
}


@cache
def table():
    random = np.random.default_rng(0)
    region, days = random.choice(list("abcd"), ROWS), random.integers(35, size=ROWS)
    broken, old = (region == "c") | (days % 7 == 6), random.beta(0.4, 0.4, ROWS)
    guess, kind = random.uniform(10, 50, ROWS), random.choice(list("xyz"), ROWS)
    columns = {
        "region": region,
        "customer_id": random.integers(120, size=ROWS),
        "seen": [datetime.date(2024, 1, 1) + datetime.timedelta(int(day)) for day in days],
        "y": (random.random(ROWS) < old).astype(int),
        "s": np.where(broken, 0.1, old),
        "old": old,
        "amount": guess + random.normal(4 * broken),
        "guess": guess,
        "kind": kind,
        "named": np.where(broken & (kind == "x"), "z", kind),
    }
    return pa.table(columns)


@cache
def on_duckdb(model):
    with sqlaudit.connect() as db:
        db.register("t", table())
        return findings(db.groups("t", **MODELS[model], **FEATURES))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.slow
def test_the_leads_are_duckdbs(other_warehouse, model):
    db = other_warehouse(t=table())
    result = db.groups("t", **MODELS[model], **FEATURES)
    assert_same(findings(result), on_duckdb(model))
    leads = result["leads"][:2]
    assert list(leads.description) == ["region = c", "weekday of seen = Sunday"]
    counted = db.sql(f"SELECT COUNT(*) AS n FROM t WHERE {leads.condition[1]}")
    assert counted.iloc[0, 0] == leads["size"][1]


@pytest.mark.parametrize("model", ["scores", "classes"])
@pytest.mark.slow
def test_past_max_fetch(postgres, model):
    postgres(t=table())
    result = in_place(postgres).groups("t", **MODELS[model], **FEATURES)
    assert_same(findings(result), on_duckdb(model))


@pytest.mark.parametrize(("model", "most"), [("classes", 4), ("regression", 5)])
def test_the_table_is_scanned_a_few_times(postgres, model, most):
    result = postgres(t=table()).groups("t", **MODELS[model], **FEATURES, by="region")
    assert result.summary["scans"] <= most
