"""Tables as users bring them."""

import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import sqlaudit
from sqlaudit import AuditError
from tests.audits.flags.orders import orders, spoil

NUMBERS = ["weight", "postage", "volume"]


@pytest.mark.parametrize("against_itself", [False, True])
def test_row_order_and_threads_change_nothing(reference, batch, against_itself):
    results = []
    for threads in (1, 4):
        with sqlaudit.connect(duckdb.connect(config={"threads": threads})) as db:
            table, known = (f.sample(frac=1, random_state=threads) for f in (batch, reference))
            result = db.flag(
                table, reference=None if against_itself else known, key="id", alpha=0.05
            )
            results.append([result[name] for name in result.tables])
    assert len(results[0][1]) > 10
    for first, second in zip(*results, strict=True):
        assert_frame_equal(first, second)


def test_awkward_names_give_the_same_flags(db, reference, batch):
    names = {"weight": "Score", "postage": 'a"b', "volume": "flagged", "city": "ROW_NUMBER"}
    names |= {"store": "c0", "tip": "source_flagged", "express": "cells", "courier": "50% größe"}
    plain = db.flag(batch, reference=reference, alpha=0.05)["rows"]
    result = db.flag(
        batch.rename(columns=names), reference=reference.rename(columns=names), alpha=0.05
    )
    rows = result["rows"]
    assert list(rows.p_value) == list(plain.p_value)
    assert list(rows.cause.dropna()) == [names.get(name, name) for name in plain.cause.dropna()]
    assert list(rows.row_number) == list(range(1, len(batch) + 1))
    assert list(rows.source_ROW_NUMBER) == list(batch.city)
    assert list(rows.source_flagged_2) == list(batch.volume)


def test_keys_keep_their_values_and_types(db, model, batch):
    table = pa.Table.from_pandas(spoil(batch, 0, "city", "Atlantis"))
    big = pa.array(2**63 - 1 - np.arange(len(batch))[::-1])
    table = table.append_column("value", big)
    table = table.append_column("price", pa.array([Decimal("1.10")] * len(batch)))
    result = db.flag(table, model, key=["value", "PRICE"])
    assert result["rows"].source_value.tolist() == big.to_pylist()
    assert result["cells"].source_value[0] == big[0].as_py()
    assert str(result["cells"].price[0]) == "1.10"
    assert "weight" not in result["rows"]


@pytest.mark.parametrize("second", [0, None])
def test_a_key_that_repeats_or_is_null_is_refused(db, model, batch, second):
    batch = batch.assign(k=pd.array([0, second, *range(2, len(batch))]))
    with pytest.raises(AuditError, match="repeats or is NULL in 1 of"):
        db.flag(batch, key="k")
    summary = db.flag(batch, model, key="k").summary
    assert (summary["passed"], list(summary["faults"]), summary["key"]) == (
        False,
        ["k"],
        ["row_number"],
    )


def test_a_missing_column_is_named(db, model, batch):
    result = db.flag(batch.drop(columns="volume"), model)
    assert not result.summary["passed"] and list(result.summary["faults"]) == ["volume"]
    assert result["rows"].empty and "No row was checked" in str(result)
    assert "no rows" in str(db.flag(batch[:0], model))
    assert db.flag(batch.rename(columns=str.upper), model).summary["passed"]


def test_a_column_of_another_type_is_read_by_its_values(db, model, batch):
    text = batch.astype({"weight": str, "shipped": str, "city": "category"})
    text.loc[3, "weight"], text.loc[4, "shipped"] = "heavy", "soon"
    rows, plain = (db.flag(table, model)["rows"] for table in (text, batch))
    assert list(rows.cause[3:5]) == ["weight", "shipped"]
    assert list(rows.p_value[5:]) == list(plain.p_value[5:])


def test_categories_that_arrive_as_numbers_are_matched_by_value(db):
    rng = np.random.default_rng(0)
    known = {"version": rng.choice(["1.10", "2.20", "beta"], 300), "on": rng.random(300) < 0.5}
    new = pd.DataFrame({"version": [1.1, 2.2, 3.3], "on": [0, 1, 1]})
    assert list(db.flag(new, reference=pd.DataFrame(known))["rows"].flagged) == [False, False, True]


def test_database_types(reference):
    connection = duckdb.connect()
    connection.register("frame", reference[:500].assign(u=[str(uuid.uuid4()) for _ in range(500)]))
    connection.execute(
        "CREATE TABLE t AS SELECT u::UUID AS u, weight::DECIMAL(9, 2) AS weight, "
        "volume::FLOAT AS volume, coalesce(courier, 'van')::ENUM('bike', 'van') AS courier, "
        "placed::DATE AS placed, shipped::TIMESTAMPTZ AS shipped, [1] AS list, "
        "TIME '10:00' + INTERVAL (id % 3) HOUR AS slot, md5(city)::UUID AS site, id::HUGEINT AS id "
        "FROM frame"
    )
    with sqlaudit.connect(connection) as db:
        for options in ({}, {"reference": "t"}):
            result = db.flag("t", key="u", alpha=0.05, all_cells=True, **options)
            assert 0 < result.summary["flagged_rows"] < 50
            assert result.summary["left_out"]["list"] == "unsupported type"
            assert {"weight", "courier", "shipped", "site"} <= set(result["cells"].column_name)


def test_nan_and_infinities_stay_out_of_the_fit_and_are_counted(db, reference, batch):
    def with_odd_weights(frame):
        weights = frame.weight.to_numpy().copy()
        weights[:3] = np.inf, -np.inf, np.nan
        return pa.Table.from_pandas(frame[NUMBERS[1:]]).append_column("weight", pa.array(weights))

    model = db.fit(with_odd_weights(reference))
    result = db.flag(with_odd_weights(batch), model)
    assert model.summary["not_finite"] == result.summary["not_finite"] == {"weight": 3}
    assert list(result["rows"].cause[:2]) == ["weight", "weight"]
    assert result.summary["flagged_rows"] < 20


def test_collinear_and_constant_columns(db, reference, batch):
    def padded(frame):
        return frame[NUMBERS].assign(grams=frame.weight * 1_000, copy=frame.volume, unit=1)

    model = db.fit(padded(reference), tiers=[["unit", "weight"], ["grams"]])
    assert model.summary["left_out"] == {"unit": "constant"}
    rows = db.flag(spoil(padded(batch), 0, "grams", batch.weight[0] * 1_001), model)["rows"]
    assert rows.cause[0] in ("grams", "weight")
    assert rows.flagged.mean() < 0.03


@pytest.mark.parametrize("scale", [1e-12, 1e15])
def test_the_unit_of_a_number_does_not_matter(db, reference, batch, scale):
    batch.loc[:49, "volume"] += 15
    rows = db.flag(batch[NUMBERS] * scale, reference=reference[NUMBERS] * scale)["rows"]
    assert rows.flagged[:50].all()
    assert rows.flagged[50:].mean() < 0.03


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0}, "alpha"),
        ({"alpha": "0.1"}, "alpha"),
        ({"method": "cqq"}, "'cqr'"),
        ({"columns": ["wieght"]}, "'weight'"),
        ({"alhpa": 0.1}, "'alpha'"),
        ({"tolerance": 5}, "tolerance"),
        ({"model": "orders", "alpha": 0.1}, "fitted already"),
        ({"model": pd.DataFrame()}, "reference"),
    ],
)
def test_a_wrong_option_is_explained(db, batch, options, message):
    with pytest.raises(AuditError, match=message):
        db.flag(batch, **options)


def test_a_warehouse_gives_the_same_flags(any_warehouse, db, model):
    batch = spoil(orders(300, seed=2), 7, "city", "Atlantis")
    there, here = any_warehouse(t=batch), db.flag(batch, model, key="id")
    result = there.flag("t", model, key="id")
    for name in ("rows", "cells"):
        shared = [column for column in here[name] if column not in ("context", "reason")]
        assert_frame_equal(result[name][shared], here[name][shared], check_dtype=False)
    itself = there.flag("t")
    assert itself.summary["folds"] == 5
    assert itself["cells"].value[0] == "Atlantis"


def test_a_large_frame_whose_dates_are_text_is_fitted_as_one_with_dates(db):
    days = pd.date_range("2024-01-01", periods=60).repeat(100)
    frame = pd.DataFrame({"day": days.date, "x": np.random.default_rng(0).normal(size=6000)})
    frame["kind"] = np.where(frame.x > 0, "high", "low")
    as_text = frame.assign(day=days.strftime("%Y-%m-%d"))
    flagged = [db.flag(x, db.fit(x))["rows"].flagged.sum() for x in (as_text, frame)]
    assert flagged[0] == flagged[1] > 0
