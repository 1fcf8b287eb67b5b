"""Claims as people type them, awkward tables, and the other engines."""

import datetime
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sqlaudit
from benchmarks import verdicts
from sqlaudit import AuditError
from tests.audits.critique.checks import check_printed

YEARS = [datetime.date(year, 1, 1) for year in (2022, 2023, 2024)]


def claimed(db, keys, claim, by="k"):
    db.register("t", pa.table({"k": keys, "j": ["x"] * len(keys), "y": range(len(keys))}))
    return db.critique(f"SELECT {by}, avg(y) FROM t GROUP BY {by}", claim=claim).summary["claim"]


@pytest.mark.parametrize(
    ("keys", "claim", "meaning"),
    [
        (["R", "U"], "r>u", "R > U"),
        (["R", "U", "V"], "V < 'R' < U", "U > R > V"),
        (["<=50K", ">50K"], ">50K > <=50K", ">50K > <=50K"),
        (["a, b", "c"], "a, b > c", "a, b > c"),
        ([None, "NULL", ""], "NULL > 'NULL' > ''", "NULL > 'NULL' > ''"),
        ([None, "NULL"], ["NULL", None], "'NULL' > NULL"),
        ([1.5, 2.0], "2 > 1.50", "2 > 1.5"),
        ([True, False], [False, True], "false > true"),
        (YEARS, "2023 > 2022", "2023-01-01 > 2022-01-01"),
        (YEARS, "it rose from last year to this", "2024-01-01 > 2023-01-01"),
        ([2022, 2023, 2024], "Sales fell from 2022 to 2024.", "2022 > 2024"),
    ],
)
def test_claims(db, keys, claim, meaning):
    assert claimed(db, keys, claim) == meaning


@pytest.mark.parametrize("claim", ["1, x > 2, x", "(2,x) < (1,x)", [(1, "x"), (2, "x")]])
def test_claims_on_several_keys(db, claim):
    assert claimed(db, [1, 2], claim, by="k, j") == "1, x > 2, x"


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ("north > suoth", "Did you mean 'south'"),
        ("north", "A > B"),
        ("it rose", "periods"),
        ("it never rose from north to south", "A > B"),
        ("north > north", "twice"),
    ],
)
def test_bad_claims(db, claim, message):
    with pytest.raises(AuditError, match=message):
        claimed(db, ["north", "south"], claim)


def test_the_default_claim_passes_over_tiny_groups(db):
    db.register("t", pa.table({"k": ["a", "b"] * 100 + ["c"], "y": [1, 2] * 100 + [9]}))
    assert db.critique("SELECT k, avg(y) FROM t GROUP BY k").summary["claim"] == "b > a"


def test_nan_and_infinity_are_dropped_and_counted(warehouse):
    db = warehouse(t=pa.table({"k": list("aaabbb"), "y": [1, 3, np.nan, 1, np.inf, None]}))
    result = db.critique("SELECT k, avg(y) FROM t GROUP BY k")
    assert [side["value"] for side in result.summary["sides"]] == [2, 1]
    assert result.summary["dropped_values"] == 2
    json.dumps(result.summary, allow_nan=False)
    check_printed(db, result)


def findings_of(result):
    figures = {
        key: result.summary[key] for key in ("verdict", "score", "gap", "low", "refinements")
    }
    gaps = sorted(result["adjustments"].gap)
    return [*figures.values(), *gaps, *result["counterexamples"]["size"]]


@pytest.fixture(scope="module")
def confounded():
    frame = verdicts.table("flipping confounder", "normal", 1)
    return frame[["side", "y", "c0", "c1", "c2", "x0"]].round(1)


@pytest.mark.parametrize(
    "names",
    [
        ["side", "x0", "size", "value", "g0", "mix"],
        ["a b", "order", 'a"b', "a.b", "50%", "größe"],
        ["base", "sides", "c0", "s0", "x", "k"],
    ],
)
def test_names_values_and_row_order_change_nothing(warehouse, confounded, names):
    plain = warehouse(t=confounded).critique("SELECT side, avg(y) FROM t GROUP BY 1")
    texts = {"A": "x'; DROP TABLE t; --", "a": "a\\b", "b": "O'Brien\n$x"}
    renamed = confounded.replace(texts).set_axis(names, axis=1).sample(frac=1, random_state=0)
    db = warehouse(t=renamed.reset_index(drop=True))
    result = db.critique(f'SELECT "{names[0]}", avg("{names[1]}") FROM t GROUP BY 1')
    assert findings_of(result) == pytest.approx(findings_of(plain))
    check_printed(db, result)


def test_a_weight_stands_for_repeated_rows(db, confounded):
    counts = confounded.head(500).assign(n=np.arange(500) % 4)
    db.register("counts", counts)
    db.register(
        "each", counts.loc[counts.index.repeat(counts.n)].drop(columns="n").reset_index(drop=True)
    )
    weighted = db.critique("SELECT side, sum(y * n) / sum(n) FROM counts GROUP BY 1", weight="n")
    repeated = db.critique("SELECT side, avg(y) FROM each GROUP BY 1")
    assert findings_of(weighted) == pytest.approx(findings_of(repeated))
    ignoring = db.critique("SELECT side, avg(y) FROM counts GROUP BY 1", weight="n")
    assert "does not use n" in ignoring.summary["notes"][0]
    with pytest.raises(AuditError, match="negative"):
        db.critique("SELECT side, count(*) FROM counts GROUP BY 1", weight="y")


@pytest.mark.parametrize(
    "value",
    ["sum(y) / count(DISTINCT c2)", "sum(CASE WHEN y > 0 THEN 1e2 END) / count(*)"],
)
def test_every_engine_agrees_with_duckdb(other_warehouse, db, confounded, value):
    query = f"SELECT side, {value} AS v FROM t WHERE c1 <> 'c' GROUP BY side ORDER BY v LIMIT 5"
    db.register("t", confounded)
    remote = other_warehouse(t=confounded)
    result = remote.critique(query, max_depth=2)
    assert findings_of(result) == pytest.approx(
        findings_of(db.critique(query, max_depth=2)), abs=1e-3
    )
    check_printed(remote, result, slices=1)


def test_outliers_on_every_engine(other_warehouse):
    db = other_warehouse(t=verdicts.table("three extreme rows", "normal", 0)[["side", "y", "c0"]])
    result = db.critique(verdicts.QUERY)
    assert (result.summary["verdict"], len(result["extremes"])) == ("outliers", 3)
    check_printed(db, result)


def test_a_saved_critique_reads_the_same(tmp_path, confounded):
    with sqlaudit.connect(tmp_path / "audit.duckdb") as db:
        db.register("t", confounded)
        result = db.critique(verdicts.QUERY)
        result.save("q")
        assert str(db.load("q")) == str(result)
        pd.testing.assert_frame_equal(db.load("q")["adjustments"], result["adjustments"])


def test_a_query_without_group_by_is_a_one_line_error(cli, fixtures, tmp_path):
    run = cli("critique", f"SELECT * FROM '{fixtures / 'berkeley.csv'}'", "--save", "q")
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert not list(tmp_path.iterdir())
