"""Leaks and wrong results that `flag` must not have."""

import gc

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sqlaudit
from tests.audits.flags.orders import spoil

SECRET = "078-05-"


def with_ssn(frame):
    return frame.assign(ssn=[f"{SECRET}{number:04}" for number in range(len(frame))])


def test_an_excluded_column_is_in_no_output(cli, batch, tmp_path):
    with_ssn(spoil(batch, 7, "volume", 9e4)).to_csv("t.csv", index=False)
    flag = ["flag", "t.csv", "--exclude", "ssn"]
    json = cli(*flag, "--format", "json", "--html", "t.html", "--save", "t").out
    assert "90000" in json
    assert (
        SECRET not in json + cli(*flag, "--format", "csv").out + (tmp_path / "t.html").read_text()
    )
    with duckdb.connect("audit.duckdb") as saved:
        assert {"volume", "ssn"} & set(saved.table("sqlaudit.t_rows").columns) == {"volume"}


def test_a_model_keeps_its_excluded_columns_out_unless_they_are_the_key(db, reference, batch):
    model, batch = db.fit(with_ssn(reference), exclude="ssn"), with_ssn(batch)
    assert "SSN" not in db.flag(batch.rename(columns={"ssn": "SSN"}), model)["rows"]
    assert "ssn" in db.flag(batch, model, key="ssn")["rows"]
    explained = db.explain(batch, 1, model=model)
    assert SECRET not in str(explained.summary) + explained["neighbours"].to_csv()


def test_a_column_that_only_the_batch_has_can_be_excluded(db, model, reference, batch):
    for judge in ({"model": model}, {"reference": reference[:400]}):
        assert "ssn" not in db.flag(with_ssn(batch), exclude="ssn", **judge)["rows"]
    with pytest.raises(sqlaudit.AuditError, match="cannot be excluded"):
        db.flag(batch, model, exclude="volume")


def test_dropped_results_free_their_tables(model, batch):
    connection = duckdb.connect()
    with sqlaudit.connect(connection) as db:
        kept = db.flag(batch, model)
        tables = connection.sql("SELECT table_name FROM duckdb_tables()").fetchall()
        for _ in range(5):
            db.flag(batch, model)
        gc.collect()
        db.sql("SELECT 1")
        assert set(connection.sql("SELECT table_name FROM duckdb_tables()").fetchall()) <= set(
            tables
        )
        assert len(kept["rows"]) == len(batch)


def test_with_no_key_the_order_of_rows_changes_nothing(db):
    rng = np.random.default_rng(0)
    reference = pd.DataFrame({"x": rng.normal(size=2_000), "y": rng.normal(size=2_000)})
    batch = pd.DataFrame({"x": rng.normal(size=100_000), "y": rng.normal(size=100_000)})
    batch.loc[:4_999, "x"] = None
    model = db.fit(reference)
    results = [db.flag(batch.sample(frac=1, random_state=seed), model) for seed in range(4)]
    assert len({(r.summary["passed"], r.summary["flagged_rows"]) for r in results}) == 1
    assert len({r["columns"].to_csv() for r in results}) == 1


def test_a_word_among_numbers_is_a_suspect_and_the_rest_are_numbers(db, reference, tmp_path):
    spoil(reference[:1_200], 7, "weight", "unknown").to_csv(path := tmp_path / "t.csv", index=False)
    first = db.flag(path)["cells"].iloc[0]
    assert (first.column_name, first.value, first.suspect) == ("weight", "unknown", True)
    doubled = db.flag(reference[1_200:].assign(weight=reference.weight * 2), reference=path)
    assert "weight" in doubled.summary["faults"]


def test_a_weight_of_about_2000_is_no_year(db):
    grams = pd.DataFrame({"weight": np.random.default_rng(0).integers(1996, 2005, 900), "bag": 1})
    grams["bag"] = grams.index % 3
    assert db.flag(grams[600:], reference=grams[:600]).summary["passed"]
    in_kilograms = grams[600:].assign(weight=grams.weight / 1_000)
    assert not db.flag(in_kilograms, reference=grams[:600]).summary["passed"]


def test_durations_are_judged_in_seconds(db):
    miles = np.random.default_rng(0).uniform(1, 50, 900)
    trips = pd.DataFrame({"miles": miles, "took": pd.to_timedelta((miles * 120).round(), "s")})
    trips.loc[899, "took"] += pd.Timedelta(hours=1)
    model = db.fit(trips[:600])
    rows = db.flag(trips[600:], model)["rows"]
    assert rows.flagged.iloc[-1] and rows.flagged.mean() < 0.05
    assert [model.explain(trips.loc[i]).summary["flagged"] for i in (0, 899)] == [False, True]


@pytest.mark.parametrize("year", [-44, 20_200])
def test_a_date_off_the_calendar_is_a_suspect(db, year):
    moments = np.datetime64("2020-01-01", "us") + np.arange(600) % 97 * np.timedelta64(1, "D")
    moments[7] = np.datetime64(year - 1970, "Y")
    table = pa.table({"at": moments, "x": np.random.default_rng(0).normal(size=600)})
    result = db.flag(table)
    assert list(result["rows"].query("suspect").row_number) == [8]
    assert "Row 8" in str(result)
    assert db.flag(table, reference=table).summary["rows"] == 600


def test_a_name_with_a_comma_is_printed_whole(db, reference):
    frame = reference[["weight", "volume"]].rename(columns={"weight": "Revenue, EUR"})
    assert repr(db.fit(frame)).count("Revenue, EUR") >= 2
    assert "Revenue and EUR" not in repr(db.fit(frame))
