"""Past `max_fetch` only aggregates leave a warehouse, and the findings are the same."""

import numpy as np
import pyarrow as pa
import pytest

import sqlaudit
from sqlaudit.counting.columns import ColumnOptions, choose_columns
from sqlaudit.counting.counter import Counter
from tests.engines.test_conformance import VERBS, assert_same, findings, on_duckdb, people


def in_place(warehouse):
    return warehouse.opened.enter_context(sqlaudit.connect(warehouse.reader, max_fetch=0))


@pytest.mark.parametrize(
    "verb", ["label", "gaps", "weighted groups", "critique of a distinct count"]
)
@pytest.mark.slow
def test_the_findings_are_duckdbs(other_warehouse, verb):
    lower_case = other_warehouse.name == "trino"
    other_warehouse(people=people(lower_case))
    assert_same(findings(VERBS[verb](in_place(other_warehouse))), on_duckdb(verb, lower_case))


@pytest.mark.parametrize("fetched", [True, False])
def test_scans_do_not_grow_with_the_columns(postgres, fetched):
    random, rows, scans = np.random.default_rng(0), 12_000, []
    for width in (2, 5):
        table = {f"t{i}": random.choice(["a", "b"], rows) for i in range(width)}
        table |= {f"x{i}": random.random(rows) for i in range(width)}
        db = postgres(t=pa.table(table))
        summary = (db if fetched else in_place(postgres)).gaps("t", bins=2, min_size=30).summary
        scans.append(summary["scans"])
        assert (summary["rows_returned"] > rows + 1024 * width) == fetched
    assert scans[0] == scans[1] <= 4


def test_no_rows_are_sampled_for_rules_where_none_may_be_fetched(postgres):
    start = np.random.default_rng(0).integers(1000, size=3000)
    db = postgres(t=pa.table({"start": start, "stop": start + start[::-1]}))
    bins = {"start": [500], "stop": [500]}
    results = [x.gaps("t", bins=bins) for x in (db, in_place(postgres))]
    assert [x["gaps"].ruled_out.tolist() for x in results] == [[True], [False]]
    assert [any("HASH(" in query for query in x.queries) for x in results] == [True, False]


def test_leads_are_read_from_the_blocks_that_found_them(postgres):
    random = np.random.default_rng(0)
    table = {f"t{i}": random.choice([*"abcd"], 12_000) for i in range(6)}
    weak = (table["t1"] == "a") & (table["t4"] == "b")
    table["y"] = random.integers(2, size=12_000)
    table["p"] = table["y"] ^ (random.random(12_000) < np.where(weak, 0.5, 0.1))
    postgres(t=pa.table(table))
    result = in_place(postgres).groups("t", actual="y", predicted="p")
    assert result["leads"][["description", "size"]].values.tolist() == [
        ["t1 = a, t4 = b", weak.sum()]
    ]
    assert result.summary["scans"] == 4


@pytest.mark.parametrize("fetched", [True, False])
def test_overlaps_of_many_texts_are_the_rows_that_meet_the_conditions(postgres, fetched):
    random = np.random.default_rng(0)
    texts = [None, *(f"v{i}" for i in range(150))]
    table = pa.table({name: pa.array(random.choice(texts, 3000)) for name in "abc"})
    db = postgres(t=table)
    db = db if fetched else in_place(postgres)
    with db._workspace.run():
        chosen = choose_columns(db._source("t"), ColumnOptions(["a", "b", "c"]))
        counter = Counter(chosen.source, chosen.attributes(most_values=120))
        items = counter.items
        _, second, third = items.first
        null, pool = second - 1, third - 2
        patterns = np.array([[null, -1], [3, -1], [3, pool], [null, pool], [third, -1], [-1, -1]])
        matches, sums = counter.overlaps(patterns)
        sizes = [chosen.source.filter(items.condition(pattern)).rows for pattern in patterns]
    assert (sums[:, 0] @ matches).tolist() == sizes
    assert min(sizes) > 0
