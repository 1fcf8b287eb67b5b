"""Every verb finds on each engine what it finds on DuckDB, in a table made to be awkward."""

import datetime
from decimal import Decimal
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
import sqlglot

import sqlaudit
from sqlaudit.results.findings import plain

ROWS = 900
# SQL in the engine's own dialect, and what it cost to run.
ENGINES_OWN = ("condition", "from", "dialect", "sql", "query", "queries_run", "rows_returned")
ENGINES_OWN += ("aggregate", "aggregates", "rule", "scans", "bytes_billed")


@cache
def people(lower_case):
    random = np.random.default_rng(5)

    def pick(values, type_=None):
        return pa.array([values[i] for i in random.integers(len(values), size=ROWS)], type_)

    team = pick(["a", "A", "á", "a ", None])
    weak = np.array([value == "A" for value in team.to_pylist()])
    side = np.where(random.random(ROWS) < np.where(weak, 0.85, 0.3), "x", "y")
    actual = random.random(ROWS) < 0.5
    cents = random.integers(100, 90_000, ROWS)
    height = cents / 1000 + random.normal(size=ROWS)
    score = random.random(ROWS).round(3)
    height[:3], score[:3] = height[:3] + 40, -1
    start = datetime.datetime(2024, 3, 1, tzinfo=datetime.UTC)
    columns = {
        "Id": np.arange(ROWS) + 2**62,
        "Team": team,
        "side": side,
        "order": pick(["O'Brien", "a\\b", "", "NULL", None, "x'; --%s ${x}"]),
        'a"b.c 50%': pick([True, False, None]),
        "größe": pa.array(height, mask=random.random(ROWS) < 0.05),
        "Price": pa.array([Decimal(int(c)).scaleb(-2) for c in cents], pa.decimal128(9, 2)),
        "count": pick([1, 2, 3]),
        "Day": pick([datetime.date(2023, 1, 1) + datetime.timedelta(n) for n in range(400)]),
        "seen": pick([start + datetime.timedelta(minutes=37 * n) for n in range(90)]),
        "pay": 50 * weak - 5 * (side == "x") + random.integers(10, size=ROWS),
        "actual": actual.astype(int),
        "guess": actual ^ (random.random(ROWS) < np.where(weak, 0.5, 0.05)),
        "score": score,
    }
    return pa.table({n.lower() if lower_case else n: values for n, values in columns.items()})


ENTRANTS = pa.table(
    {
        "entrant": ["a", "a", "A", "A", "b", "c"],
        "n_features": [2, 6, 2, 6, 3, 5],
        "tscore": [0.6, 0.8, 0.7, 0.75, 0.9, 0.5],
    }
)
OUTCOMES = ["actual", "guess", "score", "pay", "id"]
CLEAN = "SELECT * FROM people WHERE score >= 0"
FITTED = {"key": "id", "exclude": ["actual", "guess", "score"]}


def critique(query, **options):
    def run(db):
        dialect = db._workspace.home.traits.dialect
        written = sqlglot.transpile(query, "duckdb", dialect, identify=dialect == "snowflake")[0]
        return db.critique(written, exclude=["actual", "guess", "score"], max_depth=2, **options)

    return run


VERBS = {
    "label": lambda db: db.label("people", max_size=40, exclude=OUTCOMES),
    "gaps": lambda db: db.gaps("people", min_size=20, max_depth=2, exclude=OUTCOMES),
    "groups": lambda db: db.groups("people", actual="actual", predicted="guess", exclude="pay"),
    "weighted groups": lambda db: db.groups(
        "people",
        actual="actual",
        predicted="score >= 0.5",
        weight="count",
        alpha=None,
        max_depth=2,
    ),
    "critique": critique("SELECT side, AVG(pay) FROM people GROUP BY side"),
    "critique of a ratio": critique(
        "SELECT actual, SUM(pay) / COUNT(*) AS r FROM people WHERE pay > 0 GROUP BY 1"
    ),
    "critique of a distinct count": critique(
        "SELECT side, SUM(pay) / COUNT(DISTINCT pay) AS r FROM people GROUP BY 1"
    ),
    "critique of two periods": critique(
        "SELECT CASE WHEN CAST(seen AS DATE) < CAST('2024-03-02' AS DATE) THEN 'a' ELSE 'b' END "
        "AS period, "
        "SUM(pay) AS total FROM people GROUP BY 1"
    ),
    "flag": lambda db: db.flag("people", reference=CLEAN, **FITTED),
    "self-check": lambda db: db.flag("people", **FITTED),
    "explain": lambda db: db.explain("people", 2**62, reference=CLEAN, key="id"),
    "audit": lambda db: db.audit("people", actual="actual", predicted="guess", key="id"),
    "compare": lambda db: db.compare("entrants"),
}


def comparable(value):
    if isinstance(value, dict):
        return {k: comparable(v) for k, v in value.items() if not k.endswith(ENGINES_OWN)}
    if isinstance(value, list):
        return [comparable(item) for item in value]
    return value


def assert_same(found, expected, where="findings"):
    if isinstance(expected, dict):
        assert list(found) == list(expected), where
        for key in expected:
            assert_same(found[key], expected[key], f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for i, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{where}[{i}]")
    else:
        close = pytest.approx(expected, rel=1e-6) if isinstance(expected, float) else expected
        assert found == close, where


def findings(result):
    tables = {name: plain(result.findings.records(name)) for name in result.tables}
    return comparable({"tables": tables, "summary": result.summary})


@cache
def on_duckdb(verb, lower_case, numeric=None):
    """`numeric` is the engine's one type for decimals, which a sample's hash depends on."""
    table = people(lower_case)
    if numeric:
        table = table.set_column(6, "Price", table["Price"].cast(numeric))
    with sqlaudit.connect() as db:
        db.register("people", table)
        db.register("entrants", ENTRANTS)
        return findings(VERBS[verb](db))


@pytest.fixture
def loaded(other_warehouse):
    lower_case = other_warehouse.name in ("trino", "redshift")  # which have no upper case in names
    return other_warehouse(people=people(lower_case), entrants=ENTRANTS), lower_case


@pytest.mark.parametrize("verb", VERBS)
def test_the_findings_are_duckdbs(other_warehouse, loaded, verb):
    db, lower_case = loaded
    result = VERBS[verb](db)
    numeric = [pa.decimal128(38, 9)] if other_warehouse.name == "bigquery" else []
    expected = on_duckdb(verb, lower_case, *numeric)
    assert any(expected["tables"].values())
    assert_same(findings(result), expected)
    assert all(query.startswith("/* sqlaudit */") for query in result.queries)

    if verb in ("gaps", "groups"):
        listed = result[verb].head(12)
        counts = ", ".join(
            f"COUNT(CASE WHEN {where} THEN 1 END) AS n{i}"
            for i, where in listed["condition"].items()
        )
        assert db.sql(f"SELECT {counts} FROM people").iloc[0].tolist() == listed["size"].tolist()


def test_counts_are_exact(loaded):
    db, _ = loaded
    rows = people(lower_case=True).to_pylist()
    for column in ("team", "order", 'a"b.c 50%'):
        for value in {row[column] for row in rows}:
            assert db.count("people", {column: value}) == sum(row[column] == value for row in rows)
    for column in ("id", "price", "day", "seen", "größe"):
        value = rows[5][column]
        assert db.count("people", {column: value}) == sum(row[column] == value for row in rows)


def test_a_sample_is_fair_and_repeats(loaded):
    db, lower_case = loaded
    names = people(lower_case).column_names
    with db._workspace.run():
        source = db._source("people")
        first, again, other = (source.sample(names, 200, seed)[0].to_pylist() for seed in (1, 1, 2))
    assert first == again and len(set(first)) == 200
    assert 20 < len(set(first) & set(other)) < 80
    assert 0.4 < np.mean([key - 2**62 for key in first]) / ROWS < 0.6


def test_saved_flags_join_to_their_table_and_print_as_before(other_warehouse, loaded):
    db = other_warehouse.connect(other_warehouse.owner)
    fresh = VERBS["flag"](db)
    fresh.save("q3")

    home = db._workspace.home
    rows = home.render(home.place(other_warehouse.schema, "q3_rows"))
    key = home.render(sqlglot.exp.to_identifier(fresh["rows"].columns[0], quoted=True))
    joined = f"SELECT COUNT(*) FROM people AS p JOIN {rows} AS f ON p.{key} = f.{key} WHERE flagged"
    assert db.sql(joined).iloc[0, 0] == fresh.summary["flagged_rows"] > 0
    assert_same(findings(db.load("q3")), findings(fresh))
    assert str(db.load("q3")) == str(fresh)


@pytest.mark.slow
def test_past_max_fetch_a_table_sends_back_far_fewer_rows(postgres):
    random = np.random.default_rng(0)
    codes = random.integers(6, size=(100_000, 8))
    wrong = random.random(len(codes)) < np.where(codes[:, 0] + codes[:, 1] == 10, 0.5, 0.1)
    table = pa.table({f"a{i}": x for i, x in enumerate(codes.T)} | {"y": wrong, "p": wrong & False})
    postgres(t=table)
    db = postgres.opened.enter_context(sqlaudit.connect(postgres.reader, max_fetch=0))
    found, expected = (
        db.groups(t, actual="y", predicted="p", measure="accuracy") for t in ("t", table)
    )
    assert_same(findings(found)["tables"], findings(expected)["tables"])
    assert len(found["leads"]) and found.summary["rows_returned"] < 40_000
