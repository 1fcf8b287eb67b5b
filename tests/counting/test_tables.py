"""Tables as users bring them give the findings that clean ones do."""

import datetime
import json
import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sqlaudit
from sqlaudit import AuditError, LimitError
from tests.counting import simulated

NAMES = [
    *("count", "n", "size", "value", "score", "flagged", "rowid", "row_number", "c0", "s0", "s1"),
    *("x", "b", "k", "t", "low", "order", "a b", "a.b", 'a"b', "50%", "größe", "$x", ":x", "?"),
]
VALUES = [
    "O'Brien",
    "a\\b",
    "x'; DROP TABLE t; --",
    "NULL",
    "",
    " a",
    "%s",
    "$1",
    "a\nb",
    "é",
    "*/",
]


def sizes(db, table, **settings):
    """Each value's size, checked against its condition."""
    values = db.label(table, attributes=[], **settings)["values"]
    for condition, size in zip(values.condition, values["size"], strict=True):
        assert db.sql(f"SELECT count(*) AS n FROM {table} WHERE {condition}").n[0] == size
    return dict(zip(values.description, values["size"], strict=True))


def faulty(seed):
    random = np.random.default_rng(seed)
    frame = simulated.attributes(random, 1500, [2, 3, 4]).astype(str)
    frame = frame.assign(a3=random.integers(40, size=1500))
    frame = frame[(frame.a1 != "v0") | (frame.a2 != "v1")]
    return simulated.with_errors(
        frame, random, 0.1 + 0.5 * ((frame.a0 == "v0") & (frame.a1 == "v1"))
    )


def findings(db, table, names=None, values=None, **settings):
    """What the counting verbs find, under the plain names."""
    names, values = names or {}, values or {}
    plain = {new: old for renamed in (names, values) for old, new in renamed.items()}
    y, p, a0 = (names.get(name, name) for name in ("y", "p", "a0"))
    groups = db.groups(table, actual=y, predicted=p, **settings)
    label = db.label(table, objective="groups", **settings).summary
    quoted = (
        f'"{name.replace(chr(34), chr(34) * 2)}"' for name in (a0, y, p, settings.get("weight", y))
    )
    a0, y, p, weight = quoted
    mean = (
        f"sum(abs({y} - {p}) * {weight}) * 1.0 / sum({weight})"
        if settings
        else f"avg(abs({y} - {p}))"
    )
    critique = db.critique(f"SELECT {a0}, {mean} FROM {table} GROUP BY 1", **settings).summary
    listed = [groups["groups"], groups["leads"], db.gaps(table, **settings)["gaps"]]
    return [
        {
            (
                frozenset((plain.get(k, k), plain.get(v, v)) for k, v in json.loads(text).items()),
                size,
            )
            for text, size in zip(rows.pattern, rows["size"], strict=True)
        }
        for rows in listed
    ] + [round(label["mean_error"], 6), critique["verdict"], round(critique["score"], 9)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_names_order_and_weights_change_no_finding(warehouse, seed):
    frame, random = faulty(seed), np.random.default_rng(seed)
    names = dict(zip(frame, random.permutation(NAMES).tolist(), strict=False))
    values = dict(zip(["v0", "v1", "v2", "v3"], random.permutation(VALUES).tolist(), strict=False))
    tables = {
        "plain": frame,
        "renamed": frame.replace(values).rename(columns=names).sample(frac=1, random_state=seed),
        "counted": frame.value_counts().reset_index(name="w"),
    }
    db = warehouse(**{name: rows.reset_index(drop=True) for name, rows in tables.items()})
    expected = findings(db, "plain")
    assert all(expected[:3])
    assert findings(db, "renamed", names, values) == expected
    assert findings(db, "counted", weight="w") == expected


def test_every_awkward_name_and_value_at_once(warehouse):
    db = warehouse(t=pa.table(dict.fromkeys(NAMES, VALUES * 2)))
    gaps = db.gaps("t", min_size=3)["gaps"]
    assert [json.loads(text) for text in gaps.pattern] == [
        {n: v} for n in NAMES for v in sorted(VALUES)
    ]
    assert set(sizes(db, "t", columns=["order", 'a"b', "50%"]).values()) == {2}


def test_threads_and_row_order_keep_the_order_of_findings():
    results = []
    for threads in (1, 8):
        frame = faulty(0).sample(frac=1, random_state=threads).reset_index(drop=True)
        with sqlaudit.connect(duckdb.connect(config={"threads": threads})) as db:
            groups = db.groups(frame, actual="y", predicted="p", alpha=None)
            results.append([groups["groups"], groups["leads"], db.gaps(frame)["gaps"]])
    for first, second in zip(*results, strict=True):
        pd.testing.assert_frame_equal(first, second)


def test_null_and_its_lookalikes_are_three_groups(warehouse):
    db = warehouse(t=pa.table({"x": [None, "NULL", "NULL", "", "", ""]}))
    assert sizes(db, "t") == {"x = ''": 3, "x = 'NULL'": 2, "x is NULL": 1}


def test_nan_is_null_and_infinities_move_no_edge(warehouse):
    clean = np.arange(100) + 0.5
    db = warehouse(
        t=pa.table(
            {"x": pa.array([*clean, np.nan, np.nan, None, np.inf, -np.inf], from_pandas=False)}
        )
    )
    assert sizes(db, "t") == {
        "x < 20": 21,
        "x 20 to < 40": 20,
        "x 40 to < 60": 20,
        "x 60 to < 80": 20,
        "x >= 80": 21,
        "x is NULL": 3,
    }
    assert db.gaps("t").summary["not_finite"] == {"x": 4}
    assert db.count("t", {"x": None}) == 3


def test_a_loss_that_is_not_finite_is_left_out_and_counted(cli, tmp_path):
    frame = faulty(0).assign(cost=lambda rows: rows.a3 / 7)
    frame.iloc[:3, -1] = [np.inf, -np.inf, np.nan]
    frame.to_parquet(tmp_path / "t.parquet")
    printed = cli("groups", "t.parquet", "--loss", "cost", "--format", "json").out
    summary = json.loads(printed, parse_constant=pytest.fail)["summary"]
    assert summary["unjudged_rows"] == 3
    assert summary["overall"]["loss"] == pytest.approx(frame.cost.iloc[3:].mean())


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).lognormal(0, 4, 5000),
        40.7 + np.random.default_rng(0).normal(0, 1e-4, 5000),
        np.random.default_rng(0).normal(size=5000).astype(np.float32),
        np.append(np.arange(5000) // 2, 2**62),
        [Decimal(n) / 100 for n in range(5000)],
        pd.date_range("2024-03-01", periods=5000, freq="min"),
        pd.date_range("2024-03-01", periods=5000, freq="h", tz="Pacific/Auckland"),
    ],
    ids=["skewed", "narrow", "real", "outlier", "decimal", "minutes", "zoned"],
)
def test_ranges_are_about_equal(warehouse, values):
    counts = sizes(warehouse(t=pa.table({"x": values})), "t")
    assert len(counts) == 5
    assert all(550 <= count <= 1450 for count in counts.values())
    assert max(map(len, counts)) < 52


def test_a_common_value_has_its_own_range(db):
    db.register("t", pa.table({"gain": [0.0] * 900 + [n / 8 for n in range(1, 101)]}))
    assert sizes(db, "t")["gain = 0"] == 900
    assert len(sizes(db, "t", bins=3)) == 3
    assert sizes(db, "t", bins={"GAIN": [10]}) == {"gain < 10": 979, "gain >= 10": 21}


def test_few_values_are_kept_exactly(db):
    table = {
        "big": [2**62 + 1, 2**62 + 2, 5],
        "price": [Decimal("0.10"), Decimal("0.10"), Decimal("19.99")],
        "real": pa.array([0.1, 0.1, 0.7], pa.float32()),
        "day": [datetime.date(2024, 1, 2)] * 2 + [None],
        "uid": pa.array([uuid.UUID(int=1).bytes] * 2 + [uuid.UUID(int=2).bytes], pa.uuid()),
    }
    db.register("t", pa.table(table))
    found = sizes(db, "t")
    assert found[f"big = {2**62 + 1}"] == 1
    assert found["price = 0.1"] == found["real = 0.1"] == found["day = 2024-01-02"] == 2
    assert found[f"uid = {uuid.UUID(int=1)}"] == 2
    assert db.count("t", {"real": 0.1, "price": 0.1, "day": "2024-01-02"}) == 2


def test_a_borrowed_session_in_another_zone():
    table = pa.table({"at": pd.date_range("2024-01-01", periods=2000, freq="h", tz="UTC")})
    found = []
    for zone in ("UTC", "America/Los_Angeles"):
        connection = duckdb.connect()
        connection.execute(f"SET TimeZone = '{zone}'")
        with sqlaudit.connect(connection) as db:
            db.register("t", table)
            found.append(sizes(db, "t"))
        assert connection.sql("SELECT current_setting('TimeZone')").fetchall() == [(zone,)]
    assert found[0] == found[1]


def test_columns_are_left_out_by_their_values_not_their_names(db):
    n = np.arange(300)
    table = {
        "school_id": n % 40,
        "weight": n * 3 + 1,
        "email": [f"{i}@example.org" for i in n],
        "remark": [f"came in at {i} past" for i in n],
        "height": n / 7,
        "pay": np.round(30_000 * 1.01**n).astype(int),
        "token": np.random.default_rng(0).choice(10**8, 300, replace=False),
        "same": ["a"] * 300,
        "nothing": pa.nulls(300, pa.string()),
        "tags": [[1]] * 300,
    }
    summary = db.gaps(pa.table(table)).summary
    assert summary["columns"] == ["school_id", "height", "pay"]
    assert summary["left_out"] == {
        "weight": "identifier",
        "email": "identifier",
        "token": "identifier",
        "remark": "free text",
        "same": "constant",
        "nothing": "all NULL",
        "tags": "nested or binary",
    }
    assert db.gaps(pa.table(table), columns=["weight"]).summary["columns"] == ["weight"]


def test_more_values_than_are_listed(db):
    codes = [f"z{n}" for n in range(12_000)] * 3 + ["common"] * 900 + [None] * 2
    table = pa.table(
        {"zip": codes, "y": [1] * len(codes), "p": [int(c != "common") for c in codes]}
    )
    db.register("t", table)
    assert sizes(db, "t", columns="zip") == {
        "zip = common": 900,
        "zip = (rare values)": 36_000,
        "zip is NULL": 2,
    }
    leads = db.groups("t", actual="y", predicted="p", measure="accuracy")["leads"]
    assert leads[["description", "overall"]].values.tolist() == [["zip = common", 36_002 / 36_902]]


def test_weights(db):
    assert db.count(pa.table({"w": [2, 0, 3]}), weight="w") == 5
    assert len(db.label(pa.table({"x": list("abc"), "w": [2, 0, 3]}), weight="w")["values"]) == 2
    for bad in (-1, None, float("nan")):
        with pytest.raises(AuditError, match="negative, infinite or NULL in 1 "):
            db.gaps(pa.table({"x": ["a", "b"], "w": [1.0, bad]}), weight="w")


@pytest.mark.parametrize("verb", ["label", "gaps", "audit", "flag", "fit"])
def test_no_rows_is_an_error(db, fixtures, verb):
    with pytest.raises(AuditError, match="has no rows"):
        getattr(db, verb)(f"SELECT * FROM '{fixtures}/students16.csv' WHERE grade > 99")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM t",
        "DROP TABLE t",
        "SELECT * INTO u FROM t",
        "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone",
        "SELECT * FROM t; DROP TABLE t",
    ],
)
def test_a_query_that_writes_is_refused(warehouse, query):
    warehouse(t=pa.table({"x": [1, 2]}))
    db = warehouse.connect(warehouse.owner)
    for verb in (db.gaps, db.sql, db.critique):
        with pytest.raises(AuditError, match=r"never changes|one SELECT"):
            verb(query)
    assert db.count("t") == 2


def test_an_exhaustive_search_that_would_explode_is_refused(db):
    random = np.random.default_rng(0)
    frame = simulated.with_errors(simulated.attributes(random, 200, [2] * 300), random, 0.1)
    with pytest.raises(LimitError, match=r"limit of 500,000. Name fewer .* max_depth"):
        db.groups(frame, actual="y", predicted="p", max_depth=None, alpha=None)


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP"])
@pytest.mark.parametrize("days", [3, 300])
def test_dates_that_never_end(warehouse, kind, days):
    db = warehouse(n=pa.table({"i": np.arange(6000, dtype=np.int32)}))
    table = f"""(SELECT CAST(CASE WHEN i < 2000 THEN 'infinity' WHEN i = 2000 THEN '-infinity'
        ELSE DATE '2020-01-01' + CAST(i % {days} AS INT) END AS {kind}) AS until FROM n)"""
    values = db.label(table, attributes=[])["values"]
    counts = [
        db.sql(f"SELECT count(*) AS n FROM {table} t WHERE {c}").n[0] for c in values.condition
    ]
    assert counts == list(values["size"])
    assert 2000 in counts


def test_conditions_on_nanoseconds_select_their_rows(db):
    moments = pd.Timestamp("2024-01-01 00:00:00.123456789") + pd.to_timedelta([0, 0, 1], "ns")
    db.register("ticks", pd.DataFrame({"at": moments}))
    conditions = db.label("ticks")["values"]["condition"]
    assert [len(db.sql(f"SELECT * FROM ticks WHERE {c}")) for c in conditions] == [2, 1]
    assert db.count("ticks", {"at": moments[0]}) == 2


def test_a_date_holds_no_time_of_day(db):
    days = "SELECT DATE '2020-02-01' AS day"
    assert db.count(days, {"day": "2020-02-01"}) == 1
    with pytest.raises(sqlaudit.AuditError, match="not a value"):
        db.count(days, {"day": "2020-02-01 13:00"})
