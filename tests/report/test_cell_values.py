"""How much of what is in the cells a report shows."""

import numpy as np
import pandas as pd
import pytest

STRAY = "ana@example.org"

VERBS = {
    "audit": lambda db: db.audit("t", actual="y", predicted="p", by="plan"),
    "label": lambda db: db.label("t"),
    "gaps": lambda db: db.gaps("t"),
    "groups": lambda db: db.groups("t", actual="y", predicted="p", by="plan"),
    "critique": lambda db: db.critique("SELECT plan, avg(bill) FROM t GROUP BY 1", claim="a > b"),
    "strata": lambda db: db.critique("SELECT shop, avg(bill) FROM t GROUP BY 1", adjust="plan"),
    "flag": lambda db: db.flag("t", reference="clean"),
}


def register(db, value, rows):
    random = np.random.default_rng(0)
    table = pd.DataFrame({n: random.choice(list("abc"), 600) for n in ("plan", "shop")})
    table = table.assign(y=random.random(600) < 0.4, bill=random.normal(50, 5, 600))
    table = table.assign(p=table.y ^ (random.random(600) < 0.1))
    db.register("clean", table.copy())
    table.loc[: rows - 1, "plan"] = value
    db.register("t", table)


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("rows", [1, 9])
def test_a_page_for_sharing_names_no_rare_value(db, verb, rows):
    register(db, STRAY, rows)
    assert STRAY not in VERBS[verb](db).to_html(row_values=False)


@pytest.mark.parametrize("verb", ["label", "gaps", "groups"])
def test_a_page_for_sharing_names_a_value_of_ten_rows(db, verb):
    register(db, STRAY, 10)
    assert STRAY in VERBS[verb](db).to_html(row_values=False)


@pytest.mark.parametrize("verb", ["gaps", "label", "flag"])
def test_a_vast_cell_is_cut_short(db, verb):
    register(db, "x" * 3_000_000, 1)
    result = VERBS[verb](db)
    assert len(str(result)) < 20_000
    assert "left out to keep this page small" not in result.to_html()


def test_a_vast_cell_of_a_query_is_whole_only_for_programs(cli):
    query = "SELECT repeat('x', 3000000) AS x"
    assert len(cli("sql", query).out) < 2_000
    assert len(cli("sql", query, "--format", "csv").out) > 3_000_000
