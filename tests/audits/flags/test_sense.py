"""Flags that a reader would not call silly: rules, expected values, reasons and new values."""

import numpy as np
import pandas as pd
import pytest

import sqlaudit
from sqlaudit import AuditError
from tests.audits.flags.orders import spoil
from tests.audits.flags.test_judging import cause_of


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    principal, interest = rng.uniform(100, 900, rows).round(2), rng.uniform(5, 90, rows).round(2)
    fee = np.where(rng.random(rows) < 0.02, rng.uniform(15, 40, rows).round(2), 0)
    parts = {"principal": principal, "interest": interest, "fee": fee}
    age = rng.integers(20, 60, rows)
    people = {"age": age, "income": (1_000 * age + rng.normal(0, 2_000, rows)).round()}
    return pd.DataFrame(parts | {"total": (principal + interest + fee).round(2)} | people)


@pytest.fixture(scope="module")
def lender():

    with sqlaudit.connect() as db:
        yield db.fit(loans(2_000, 0), rules="age >= 18")


def test_a_cell_that_a_sum_confirms_is_no_cause_and_one_that_breaks_it_is(db, lender):
    batch = loans(2_000, 1)
    batch.loc[7, "total"] += 3
    result = db.flag(batch, lender)
    rows = result["rows"]
    assert list(rows.row_number[rows.suspect]) == [8]
    assert set(rows.cause[~rows.suspect].dropna()) <= {"age", "income"}
    assert 5 < rows.flagged.sum() < 45
    [rule] = result["rules"].query("kind == 'sum'").itertuples()
    db.register("batch", batch)
    assert rule.violations == len(db.sql(f"FROM batch WHERE NOT ({rule.rule})")) == 1


def test_a_saved_model_keeps_its_declared_rules_and_a_batch_adds_its_own(db, lender, tmp_path):

    lender.save("loans", into=tmp_path / "audit.duckdb")
    batch = spoil(loans(300, 1), 7, "age", 17)
    with sqlaudit.connect(tmp_path / "audit.duckdb") as saved:
        result = saved.flag(batch, "loans", rules=["income < 1e6"])
        assert list(result["rules"].query("declared").violations) == [1, 0]
        assert cause_of(result, 7)["suspect"] and "age >= 18" in str(result)


def test_a_rule_cannot_show_an_excluded_column(db):
    with pytest.raises(AuditError, match="excluded"):
        db.flag(loans(50, 0), rules="income > 0", exclude="income")


def test_the_repair_query_gives_the_table_back(db, model, batch):
    db.register("t", spoil(batch, 7, "city", "Atlantis"))
    for judge in (model, None):
        assert list(db.sql(db.flag("t", judge).summary["repair_query"]).city) == list(batch.city)
    assert db.flag(batch, model).summary["repair_query"] is None


def test_an_expected_value_is_within_its_columns_range(db, lender):
    batch = loans(200, 1).assign(income=lambda frame: frame.income * np.linspace(0.1, 2.5, 200))
    cells = db.flag(batch, lender)["cells"]
    ages = cells[cells.column_name == "age"]
    assert ages.expected.dropna().astype(int).between(20, 59).all()
    assert 20 < ages.expected.isna().sum() < len(ages) - 20


def test_a_reason_names_what_drove_it_and_how_few_rows_that_rests_on(db):
    rng = np.random.default_rng(0)
    kind = np.where(np.arange(2_000) < 20, "yacht", rng.choice(["car", "van"], 2_000))
    a, b, c = rng.normal(size=(3, 2_000))
    price = 100 + a + b + c + 50 * (kind == "yacht") + rng.normal(size=2_000)
    table = pd.DataFrame({"kind": kind, "a": a, "b": b, "c": c, "price": price})
    model = db.fit(table, structure=[(name, "price") for name in ("kind", "a", "b", "c")])
    cells = db.flag(table[:1].assign(price=price[0] - 20), model)["cells"].set_index("column_name")
    assert cells.reason["price"].endswith("given kind = 'yacht' (the model saw 20 such rows).")


def test_new_values_of_a_column_that_keeps_getting_them_are_not_first(db, reference, batch):
    known = reference.assign(
        tag=[f"tag {'ab'[i % 2] if i > 2 else 'xyz'[i]}" for i in reference.index]
    )
    batch = spoil(spoil(batch.assign(tag="tag a"), 3, "tag", "quite other"), 7, "volume", 120.0)
    cells = db.flag(batch, reference=known)["cells"].query("is_cause")
    assert cells.value.iloc[0] == "120" and "quite other" in set(cells.value)


def test_a_column_whose_values_come_and_go_with_time_flags_nothing(db, reference, batch):
    def versioned(frame):
        weeks = (frame.placed - reference.placed.min()).dt.days // 7 + frame.id % 2
        return frame.assign(version=[f"{chr(97 + week)}-series" for week in weeks])

    rows = db.flag(versioned(batch), reference=versioned(reference))["rows"]
    assert 0 < rows.flagged.mean() < 0.03


def test_a_rule_on_a_column_that_no_judge_reads_is_explained_too(db, reference, batch):
    def coded(frame):
        return frame.assign(code=[f"AB-{number:07}" for number in frame.id])

    model = db.fit(coded(reference[:600]))
    result = model.explain(spoil(coded(batch), 7, "code", "ab 12").loc[7])
    assert "code" in model.summary["left_out"] and result.summary["cause"] == "code"
    assert "code is 'ab 12'" in str(result)


def test_a_number_that_keeps_coming_with_its_category_is_no_fault(db):
    rng = np.random.default_rng(0)
    town = rng.integers(20, size=4_000)
    detour = 40 * (rng.random(4_000) < 0.1) * (town == 3)
    trips = pd.DataFrame({"town": [chr(97 + n) for n in town], "miles": 100 * town + detour})
    model, batch = db.fit(trips[:3_000]), trips[3_000:].reset_index(drop=True)
    batch.loc[7, "miles"] += 55
    rows = db.flag(batch, model)["rows"]
    assert detour[3_000:].any() and list(rows.row_number[rows.flagged]) == [8]
