"""Rows that are alike within a user, a shop or a day."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.trust.critique import CONVERSION, conversions, events, split
from sqlaudit import AuditError
from tests.audits.critique.checks import check_printed, text


def width(result):
    return result.summary["high"] - result.summary["low"]


def panel(units, rows=8, seed=0):
    """Each unit has as many rows, a side, and a level of its own."""
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(units), rows)
    y = rng.normal(size=units)[unit] + 0.3 * rng.normal(size=len(unit))
    return pd.DataFrame({"side": np.where(unit % 2, "A", "B"), "unit": unit, "y": y})


def welch_by_unit(frame):
    means = frame.groupby(["side", "unit"]).y.mean()
    return np.ptp(stats.ttest_ind(means["A"], means["B"], equal_var=False).confidence_interval())


@pytest.mark.parametrize(
    ("units", "name", "spell"),
    [
        (300, "user_id", int),
        (300, "visitor", "v{}".format),
        (24, "shop_id", lambda number: 1000 + 37 * number),
        (40, "store_id", lambda number: (number - 20) * 10**15),
        (24, "site", lambda number: 1000 + number**2),
        (12, "town", lambda number: "abcdefghijkl"[number] + "ville"),
    ],
)
def test_units_are_found_and_give_the_interval_of_their_means(critique, units, name, spell):
    frame = panel(units)
    result = critique(frame.assign(**{name: frame.unit.map(spell)}).drop(columns="unit"))
    assert result.summary["unit"] | {"kind": 0} == {"column": name, "count": units, "kind": 0}
    assert width(result) == pytest.approx(welch_by_unit(frame))
    assert name not in set(result["adjustments"].dropna(subset="gap").attribute)


def test_the_text_says_what_was_counted(db):
    rng = np.random.default_rng(0)
    frame = split(events(rng), "user_id", rng)
    db.register("events", frame)
    printed = text(db.critique("SELECT side, avg(y) FROM events GROUP BY 1", max_depth=1))
    assert f"1,000 users, {len(frame):,} events" in printed


def test_the_user_may_name_the_unit_or_none(critique, cli, tmp_path):
    frame = panel(8).rename(columns={"unit": "site"})
    assert critique(frame).summary["unit"] is None  # a handful is the population
    assert width(critique(frame, unit="SITE")) == pytest.approx(welch_by_unit(panel(8)))
    with pytest.raises(AuditError, match="Did you mean 'site'"):
        critique(frame, unit="sites")
    panel(300).to_csv(tmp_path / "t.csv", index=False)
    query = "SELECT side, avg(y) FROM 't.csv' GROUP BY 1"
    assert "300" in cli("critique", query).out
    assert "alike" not in cli("critique", query, "--unit", "none").out


def test_measurements_and_shared_categories_are_no_units(critique):
    frame = panel(40).assign(side=lambda t: np.where(t.unit < 20, "A", "B"))
    frame["route"] = np.arange(len(frame)) % 15
    assert critique(frame.rename(columns={"unit": "age"})).summary["unit"] is None
    assert critique(frame.assign(unit=frame.unit**2)).summary["unit"] is None


def test_a_row_with_no_unit_is_one_by_itself(critique):
    frame = panel(300).rename(columns={"unit": "user_id"})
    guests = frame.assign(user_id=frame.user_id.where(frame.user_id < 150))
    numbered = guests.assign(user_id=guests.user_id.fillna(1000 + frame.index.to_series()))
    assert width(critique(guests)) == pytest.approx(width(critique(numbered)), rel=1e-3)


def test_a_median_is_as_uncertain_as_that_of_its_units(critique):
    frame = panel(400, rows=1).rename(columns={"unit": "user_id"})
    query = "SELECT side, median(y) FROM t GROUP BY 1"
    repeated = critique(frame.loc[frame.index.repeat(16)].reset_index(drop=True), query)
    assert width(repeated) == pytest.approx(width(critique(frame, query)), rel=0.4)


def test_repeating_each_row_changes_no_test_of_an_attribute(critique):
    frame = panel(400, rows=1, seed=3).rename(columns={"unit": "user_id"})
    frame["plan"] = np.random.default_rng(0).choice(list("pqr"), 400)
    frame["y"] += 5 * (frame.plan == "p")
    once, often = (
        critique(frame.loc[frame.index.repeat(n)].reset_index(drop=True)) for n in (1, 50)
    )
    by_rows = critique(frame.loc[frame.index.repeat(50)].reset_index(drop=True), unit=False)
    assert once.summary["applies"] == often.summary["applies"] == ["noise"]
    assert by_rows["adjustments"].effect[0] != "none" == often["adjustments"].effect[0]
    assert often["adjustments"].high[0] == pytest.approx(once["adjustments"].high[0], rel=0.05)


def test_a_ratio_of_distinct_counts_is_a_mean_over_the_things_counted(db):
    tables = conversions(np.random.default_rng(0), errors=5)
    users = tables["users"].assign(y=lambda t: t.id.isin(tables["orders"].user_id).astype(int))
    for name, rows in (tables | {"t": users}).items():
        db.register(name, rows)
    joined = db.critique(CONVERSION, max_depth=1)
    plain = db.critique("SELECT side, avg(y) FROM t GROUP BY 1", max_depth=1)
    assert joined.summary["verdict"] == "holds"
    assert width(joined) == pytest.approx(width(plain), rel=0.01)
    assert joined.summary["left_out"]["method"] == "part of the outcome"
    assert list(joined["adjustments"].gap) == pytest.approx(list(plain["adjustments"].gap))
    check_printed(db, joined)


@pytest.mark.parametrize(
    "spellings",
    [
        ["avg(y) FROM t WHERE ok", "avg(y) FILTER (ok) FROM t", "avg(if(ok, y, NULL)) FROM t"],
        ["sum(y) FROM t WHERE ok", "sum(CASE WHEN ok THEN y ELSE 0 END) FROM t"],
        ["count(*) FROM t WHERE ok", "count_if(ok) FROM t", "sum(CASE WHEN ok THEN 1 END) FROM t"],
    ],
)
def test_where_case_and_filter_agree(critique, spellings):
    frame = panel(600, rows=1).drop(columns="unit").assign(ok=np.arange(600) % 7 < 2)
    first, *others = (
        critique(frame.assign(y=frame.y + 9), f"SELECT side, {spelling} GROUP BY 1").summary
        for spelling in spellings
    )
    for other in others:
        assert (other["verdict"], other["low"]) == (first["verdict"], pytest.approx(first["low"]))


def test_totals_are_compared_by_their_ratio(critique):
    y = [1300, 1100, *np.linspace(5, 150, 28), *np.linspace(1, 40, 30)]
    frame = pd.DataFrame({"side": ["A"] * 30 + ["B"] * 30, "y": y})
    query = "SELECT side, sum(y) FROM t GROUP BY 1"
    summary = critique(frame, query).summary
    assert summary["verdict"] == "holds" and 0 < summary["low"] < summary["gap"] < summary["high"]
    assert critique(frame.assign(y=[9000, *[20] * 59]), query).summary["verdict"] == "noise"


def test_what_cannot_be_tested_does_not_pass(critique):
    summary = critique(panel(40, rows=1), "SELECT side, max(y) FROM t GROUP BY 1").summary
    assert (summary["verdict"], summary["passed"]) == ("unchecked", False)


def test_an_excluded_column_is_not_shown_with_an_extreme_row(critique):
    frame = panel(1000, rows=1).assign(secret="hidden")
    frame.loc[1, "y"] = 500
    result = critique(frame, exclude="secret")
    assert len(result["extremes"]) == 1 and "hidden" not in result["extremes"].record[0]


def test_a_category_that_both_sides_share_costs_no_scan_as_a_unit(critique):
    frame = panel(2000, rows=1).drop(columns="unit")
    letters = np.random.default_rng(0).choice(list("abcdefghijkl"), (5, 2000))
    frame = frame.assign(**{f"c{i}": some for i, some in enumerate(letters)})
    results = critique(frame), critique(frame.assign(shop=frame.side + frame.c0))
    assert [sum("GROUP BY k, s" in query for query in x.queries) for x in results] == [0, 1]
