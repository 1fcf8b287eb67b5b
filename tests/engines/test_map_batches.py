"""A function of batches, run beside DuckDB."""

import threading

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB

ADDED = pa.schema({"twice": pa.int64()})


def doubled(batch):
    return pa.record_batch([pc.multiply(batch["x"], 2)], ADDED)


def mapped(connection, values, function=doubled):
    engine = DuckDB(connection)
    table = engine.attach(pa.table({"x": values}))
    query = sql.fill("SELECT x, ROW_NUMBER() OVER () AS n FROM $table", table=table)
    with engine.snapshot():
        return engine.map_batches(query, ["x"], function, ADDED, engine)


@pytest.mark.parametrize("rows", [0, 1, 600_001])
@pytest.mark.parametrize(
    "before", ["SET threads = 1", "BEGIN", "SET preserve_insertion_order = false"]
)
def test_each_row_gets_its_own_result_and_its_number(rows, before):
    values = np.random.default_rng(0).permutation(rows)
    relation = mapped(duckdb.connect(config={"threads": 4}).execute(before), values)
    found = relation.fetch().sort_by("n")
    assert found.equals(pa.table({"x": values, "n": np.arange(rows) + 1, "twice": 2 * values}))
    some = relation.engine.fetch(relation.query.where("twice % 1000 = 0"))
    assert np.array_equal(values[some["n"].to_numpy() - 1] * 2, some["twice"])


def test_an_error_stops_the_work_and_its_threads():
    calls = []

    def failing(batch):
        calls.append(threading.current_thread())
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        mapped(duckdb.connect(), np.arange(1_000_000), failing)
    assert len(calls) < 20
    assert not any(thread.is_alive() for thread in calls)
