"""Each kind of column: a planted fault is flagged, blamed on its cell, and put into words."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.audits.flags.orders import orders, spoil


def cause_of(result, row):
    cells = result["cells"]
    [cell] = cells[(cells.row_number == row + 1) & cells.is_cause].to_dict("records")
    return cell


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("city", "Atlantis", "city is 'Atlantis', which the model never saw."),
        ("city", None, "city is NULL, which the model never saw."),
        ("weight", None, "weight is NULL, which the model never saw."),
        ("weight", np.inf, "weight is inf, which is not a finite number."),
        ("weight", 1e300, "out of the range that the model saw"),
        ("tip", -1.0, "tip is -1, out of the range that the model saw (0 to "),
        ("tip", 90.0, "tip is 90, where about"),
        ("shipped", pd.Timestamp("2024-06-01"), "given placed = 2024-02-"),
    ],
)
def test_a_planted_value_is_the_cause(db, model, batch, column, value, words):
    cell = cause_of(db.flag(spoil(batch, 7, column, value), model), 7)
    assert cell["column_name"] == column
    assert words in cell["reason"]


def test_a_broken_look_up_gives_the_right_value(db, model, batch):
    right = batch.city[7]
    wrong = "Bristol" if right != "Bristol" else "Exeter"
    cell = cause_of(db.flag(spoil(batch, 7, "city", wrong), model), 7)
    assert (cell["column_name"], cell["value"], cell["expected"]) == ("city", wrong, right)
    assert json.loads(cell["context"])["store"] == batch.store[7]


def test_null_is_judged_by_the_rest_of_its_row(db, model, batch):
    row = batch.index[batch.express][0]
    cell = cause_of(db.flag(spoil(batch, row, "courier", None), model), row)
    assert cell["column_name"] == "courier"
    assert cell["expected"] in ("bike", "van")


def test_the_cause_is_the_wrong_cell_and_not_its_neighbours(db, model, batch):
    rows = db.flag(batch.assign(weight=batch.weight + 5), model)["rows"]
    assert (rows.flagged_cells > 1).mean() > 0.9
    assert (rows.cause == "weight").mean() > 0.95


@pytest.mark.parametrize("method", ["auto", "cqr"])
def test_a_cell_is_flagged_just_when_it_is_outside_its_interval(db, reference, batch, method):
    names = ["weight", "postage", "volume"]
    model = db.fit(reference, columns=names, alpha=0.2, method=method)
    result = db.flag(batch, model, all_cells=True, key="id")
    cells, rows = result["cells"], result["rows"].set_index("id")
    assert len(cells) == len(batch) * len(names)
    value = cells.value.astype(float)
    assert list(cells.flagged) == list((value < cells.low) | (value > cells.high))
    assert list(cells.groupby("id").flagged.sum()) == list(rows.flagged_cells)
    assert list(cells.groupby("id").is_cause.sum()) == list(rows.flagged)
    assert 0.1 < rows.flagged.mean() < 0.3
    for cell in cells.head(20).itertuples():
        assert list(json.loads(cell.context)) == model.boundary(cell.column_name)


def test_columns_that_would_flag_every_later_row_are_left_out(db, reference):
    day = (reference.placed - reference.placed.min()).dt.days
    extra = reference.assign(day=day, note=reference.id.map("note {}".format), unit="kg", gap=None)
    extra["epoch"] = (1.7e9 + 1_000 * reference.volume).round()
    extra["year"] = 2021 + reference.id % 3
    extra["revenue"] = 1.1e9 + 1e7 * reference.volume
    assert db.fit(extra).summary["left_out"] == {
        "id": "identifier",
        "note": "identifier or free text",
        "unit": "constant",
        "gap": "always NULL",
        "placed": "advances with time",
        "epoch": "advances with time",
        "year": "advances with time",
        "day": "advances with time",
    }


def test_a_price_is_judged_by_one_of_thousands_of_products(db):
    rng = np.random.default_rng(0)
    product = rng.integers(2_000, size=21_000)
    price = rng.uniform(10, 100, 2_000)[product] + rng.normal(0, 0.5, len(product))
    frame = pd.DataFrame({"product": [f"p{number}" for number in product], "price": price})
    model, new = db.fit(frame[:20_000]), frame[20_000:]
    assert db.flag(new, model)["rows"].flagged.mean() < 0.03
    assert db.flag(new.assign(price=new.price + 5), model)["rows"].flagged.mean() > 0.9


@pytest.mark.parametrize(
    "rule",
    [
        lambda a, b, c: a + b,
        lambda a, b, c: a * b,
        lambda a, b, c: a * b * c,
        lambda a, b, c: np.where(a > b, c, 2 * c),
    ],
    ids=["sum", "product", "triple product", "switch"],
)
def test_a_formula_is_learned_from_a_dirty_reference(db, rule):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(5, 20, (3_500, 3)).round(2), columns=list("abc"))
    frame["total"] = rule(frame.a, frame.b, frame.c).round(2)
    frame.loc[:9, "total"] *= 100
    frame.loc[10:14, "a"] *= 1_000
    model, new = db.fit(frame[:3_000], alpha=0.05), frame[3_000:]
    assert db.flag(new, model)["rows"].flagged.mean() < 0.09
    assert db.flag(new.assign(total=new.total * 1.25), model)["rows"].flagged.mean() > 0.8


def test_a_category_that_two_others_settle_together(db):
    rng = np.random.default_rng(0)
    a, b = rng.integers(3, size=(2, 1_200))
    frame = pd.DataFrame({"a": a, "b": b, "c": np.array(list("xyz"))[(a + b) % 3]})
    model = db.fit(frame[:1_000], structure=[("a", "c"), ("b", "c")])
    new = frame[1_000:]
    assert db.flag(new, model).summary["flagged_rows"] == 0
    assert db.flag(new.assign(a=(new.a + 1) % 3), model)["rows"].flagged.all()


def test_a_table_against_itself_tells_suspects_from_unusual_rows(db):
    frame = orders(1_000, seed=4)
    clean = db.flag(frame)
    assert clean.summary["passed"]
    assert 0 < clean.summary["flagged_rows"] < 30
    assert "most unusual" in str(clean)
    result = db.flag(spoil(spoil(frame, 3, "city", "Bristl"), 5, "volume", 99_999.0))
    rows = result["rows"]
    assert list(rows.cause[rows.suspect]) == ["city", "volume"]
    assert cause_of(result, 3)["expected"] == frame.city[3]
    assert not result.summary["passed"]


def test_a_small_table_says_that_it_cannot_be_flagged(db, fixtures):
    result = db.flag(fixtures / "students16.csv")
    assert result.summary["rows_needed"] > 198
    assert result["rows"].p_value.isna().all()
    assert "too small" in str(result)


def test_a_date_of_birth_is_judged_by_age(db):
    days = np.random.default_rng(0).integers(18 * 365, 80 * 365, size=1_000)
    born = pd.Timestamp("2024-01-01") - pd.to_timedelta(days, "D")
    people = pd.DataFrame({"born": born.date, "age": days // 365})
    new = pd.DataFrame({"born": ["1990-05-01", "1990-05-01"], "age": [33, 43]})
    result = db.flag(new, reference=people, all_cells=True)
    assert list(result["rows"].flagged) == [False, True]
    assert (
        result["cells"].query("row_number == 2 and column_name == 'born'").expected.item() < "1982"
    )
