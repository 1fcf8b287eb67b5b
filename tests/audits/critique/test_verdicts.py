"""Verdicts on famous tables, and on tables whose truth is known."""

import json
import shlex
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
import pytest

from benchmarks import verdicts
from sqlaudit.audits.critique.checks import CLAIM_CHECKS
from sqlaudit.audits.critique.finding import Finding
from sqlaudit.report.sections.checks import WORDING
from sqlaudit.report.sections.verdicts import Said
from tests.audits.critique.checks import check_printed, text

DELAY = "SELECT carrier, {} FROM '{}/flights/flights.parquet' GROUP BY carrier"


def sides(rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    first = rng.random(rows) < 0.5
    frame = pd.DataFrame({"side": np.where(first, "A", "B"), "kind": rng.choice(list("pqr"), rows)})
    return frame, first, rng.normal(size=rows)


def test_berkeley_gives_one_verdict_as_counts_and_as_rows(critique, fixtures):
    totals = pd.read_csv(fixtures / "berkeley.csv")
    counts = pd.concat(
        [
            totals.assign(won=1, n=totals.admitted),
            totals.assign(won=0, n=totals.applied - totals.admitted),
        ]
    )[["department", "gender", "won", "n"]].reset_index(drop=True)
    rows = counts.loc[counts.index.repeat(counts.n)].drop(columns="n").reset_index(drop=True)
    query = "SELECT gender, {} FROM t GROUP BY gender"

    first, *others = (
        critique(rows, query.format("avg(won)")),
        critique(counts, query.format("sum(won * n) / sum(n)"), weight="n"),
        critique(totals, query.format("sum(admitted) / sum(applied)"), weight="applied"),
    )

    assert (first.summary["verdict"], first.summary["attribute"]) == ("reversed", "department")
    assert first.summary["gap"] == pytest.approx(1198 / 2691 - 557 / 1835)
    [adjusted] = first["adjustments"].itertuples()
    assert adjusted.reverses
    assert adjusted.gap == pytest.approx(-0.0426, abs=1e-4)
    assert adjusted.from_mix + adjusted.gap == pytest.approx(first.summary["gap"])
    for other in others:
        for key in ("verdict", "claim", "score", "low", "high"):
            assert other.summary[key] == pytest.approx(first.summary[key])
        assert other["adjustments"].low[0] == pytest.approx(adjusted.low)
    unweighted = critique(totals, query.format("sum(admitted) / sum(applied)"))
    assert "give applied as the weight" in text(unweighted)


@pytest.mark.parametrize(
    ("file", "key", "value", "options", "verdict", "attribute"),
    [
        (
            "simpson/berkeley_counts.csv",
            "gender",
            "sum(CASE WHEN admit = 'Admitted' THEN n ELSE 0 END) / sum(n)",
            {"weight": "n"},
            "reversed",
            "dept",
        ),
        (
            "simpson/kidney_counts.csv",
            "treatment",
            "sum(success * n) / sum(n)",
            {"weight": "n"},
            "reversed",
            "stone_size",
        ),
        ("simpson/whickham.csv", "smoker", "avg((outcome = 'Alive')::INT)", {}, "reversed", "age"),
        (
            "simpson/titanic_counts.csv",
            "sex",
            "sum(n) FILTER (survived = 'Yes') / sum(n)",
            {"weight": "n", "claim": "Female > Male"},
            "holds",
            None,
        ),
        (
            "simpson/penguins.csv",
            "species",
            "avg(body_mass_g)",
            {"claim": "Gentoo > Adelie"},
            "holds",
            None,
        ),
        ("student/student-por.csv", "address", "avg(G3)", {}, "explained", "school"),
        (
            "flights/flights.parquet",
            "carrier",
            "avg(arr_delay)",
            {"claim": "EV > DL"},
            "holds",
            None,
        ),
        (
            "flights/flights.parquet",
            "carrier",
            "avg(arr_delay)",
            {"claim": "UA > DL"},
            "reversed",
            "origin",
        ),
    ],
)
@pytest.mark.slow
def test_public_tables(db, data, file, key, value, options, verdict, attribute):
    result = db.critique(
        f"SELECT {key}, {value} FROM '{data / file}' GROUP BY 1", max_depth=1, **options
    )
    assert (result.summary["verdict"], result.summary["attribute"]) == (verdict, attribute)
    check_printed(db, result, slices=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "value", ["avg(arr_delay)", "avg((arr_delay > 15)::INT)", "median(arr_delay)"]
)
@pytest.mark.parametrize("claim", ["UA > AA", "UA > DL", "EV > B6"])
def test_departure_delay_never_reverses_a_claim_on_arrival_delay(db, data, value, claim):
    result = db.critique(DELAY.format(value, data), claim=claim, columns=["dep_delay"])
    assert not {"reversed", "explained"} & set(result.summary["applies"])
    assert result["adjustments"].restates[0]


@pytest.mark.parametrize("scenario", verdicts.TARGETS)
@pytest.mark.parametrize(
    "seeds", [range(2), pytest.param(range(1000, 1004), marks=pytest.mark.slow)]
)
def test_simulated_tables(scenario, seeds):
    """A sample of benchmarks/verdicts.py, with room for one miss in four."""
    verdict, least, _ = verdicts.TARGETS[scenario]
    found = sum(
        verdicts.verdicts(scenario, kind, seeds)[verdict] for kind in ("normal", "log-normal")
    )
    share = found / (2 * len(seeds))
    assert share >= 0.75 if least else share <= 0.25


def test_a_false_claim_is_still_scored(critique):
    frame, first, noise = sides()
    result = critique(frame.assign(y=noise + first), claim="B > A")
    assert (result.summary["verdict"], result.summary["score"]) == ("false", 0)
    assert not result.summary["passed"]


def test_the_interval_is_welchs(critique):
    from scipy import stats

    frame, first, noise = sides(400)
    y = noise * (1 + first) + first
    summary = critique(frame.assign(y=y), claim="A > B").summary
    expected = stats.ttest_ind(y[first], y[~first], equal_var=False).confidence_interval()
    assert (summary["low"], summary["high"]) == pytest.approx(tuple(expected), abs=2e-3)


def test_the_extremes_of_many_groups_get_tukeys_interval(critique):
    frame = pd.DataFrame({"side": np.arange(5000) % 10, "y": sides(5000)[2]})
    picked = critique(frame).summary
    named = critique(frame, claim=picked["claim"]).summary
    alone = critique(frame[frame.side.astype(str).isin(picked["claim"].split())]).summary
    assert (named["low"], named["high"]) == (picked["low"], picked["high"])
    wider = (picked["high"] - picked["low"]) / (alone["high"] - alone["low"])
    assert wider == pytest.approx(4.474 / 2.772, rel=0.01)  # studentised ranges of 10 and of 2


def test_outliers_are_shown(critique):
    frame, first, noise = sides()
    noise[np.flatnonzero(first)[:2]] = [400, 500]
    result = critique(frame.assign(y=noise + 0.1 * first))
    assert result.summary["verdict"] == "outliers"
    assert list(result["extremes"].value) == [500.1, 400.1]
    assert json.loads(result["extremes"].record[0])["side"] == "A"
    assert critique(frame.assign(y=noise + 3 * first)).summary["verdict"] == "holds"
    median = critique(frame.assign(y=noise), "SELECT side, median(y) FROM t GROUP BY 1").summary
    assert (median["verdict"], median["not_run"]) == ("noise", ["outliers"])


def test_mixed_names_the_exception(critique):
    frame, first, noise = sides()
    result = critique(frame.assign(y=noise + first * np.where(frame.kind == "q", -0.6, 1)))
    assert result.summary["verdict"] == "mixed"
    assert "lower where kind = q" in text(result)


def test_a_copy_of_the_outcome_raises_a_question_that_the_user_settles(critique, cli, tmp_path):
    frame, first, noise = sides()
    frame = frame.assign(y=noise + 0.3 * first, echo=noise + 0.5 * first + 0.3 * sides(seed=1)[2])
    assert critique(frame, adjust="echo").summary["verdict"] == "reversed"
    frame.to_csv(tmp_path / "t.csv", index=False)

    asked = cli("critique", "SELECT side, avg(y) FROM 't.csv' GROUP BY 1", "--fail-on-findings")
    assert (asked.status, asked.out.split(":")[0]) == (1, "Depends")
    lines = asked.out.replace("\\\n", "").splitlines()
    [command] = [line for line in lines if "sqlaudit critique" in line]
    answered = cli(*shlex.split(command)[1:], "--fail-on-findings")
    assert (answered.status, answered.out.split(":")[0]) == (0, "Holds")


def test_only_the_user_combines_attributes(critique):
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 2, (2, 3000))
    first = rng.random(3000) < np.where(a == b, 0.8, 0.2)
    y = (a == b) - 0.3 * first + rng.normal(size=3000)
    frame = pd.DataFrame({"side": np.where(first, "A", "B"), "a": a, "b": b, "y": y})
    assert critique(frame).summary["verdict"] == "holds"
    summary = critique(frame, adjust=["a", "b"]).summary
    assert (summary["verdict"], summary["attribute"]) == ("reversed", "a + b")


@pytest.mark.parametrize("value", ["median(y)", "round(100 * avg(y), 1)", "1 - sum(-y) / count(*)"])
def test_other_averages_reverse_too(critique, value):
    frame = verdicts.table("flipping confounder", "normal", 1)
    summary = critique(frame, f"SELECT side, {value} FROM t GROUP BY 1").summary
    assert (summary["verdict"], summary["attribute"]) == ("reversed", "c0")


def test_a_total_that_is_only_larger(critique):
    frame = pd.DataFrame({"side": ["A"] * 300 + ["B"] * 100, "y": [2, 3] * 150 + [4, 5] * 50})
    result = critique(frame, "SELECT side, sum(y) FROM t GROUP BY 1")
    assert (result.summary["verdict"], result.summary["per_row"]) == ("holds", [2.5, 4.5])
    assert "only larger" in text(result)
    assert "not run" in text(result)


def test_totals_and_counts_can_be_noise(critique):
    frame, _, noise = sides()
    for value in ("count(*)", "sum(y)"):
        query = f"SELECT side, {value} FROM t GROUP BY 1"
        assert critique(frame.assign(y=100 + noise), query).summary["verdict"] == "noise"
    daily = pd.DataFrame({"side": ["A", "B"] * 1000, "y": noise + [101, 100] * 1000})
    assert critique(daily, query).summary["verdict"] == "holds"


@pytest.mark.parametrize("value", ["sum(y)", "avg(y)"])
@pytest.mark.parametrize(("rise", "verdict"), [(3, "holds"), (0, "noise")])
def test_the_same_shops_in_two_years_are_compared_in_pairs(critique, value, rise, verdict):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(product([2023, 2024], range(30), "pq"), columns=["year", "shop", "half"])
    frame["y"] = rng.uniform(100, 900, 30)[frame.shop] + rng.normal(size=len(frame))
    frame = frame.assign(y=frame.y + rise * (frame.year == 2024), shop=frame.shop.astype(str))
    summary = critique(frame, f"SELECT year, {value} FROM t GROUP BY year").summary
    assert (summary["verdict"], summary["paired_by"]) == (verdict, "shop")


def test_part_of_a_year_is_compared_with_the_same_months(critique):
    rng = np.random.default_rng(0)
    months = np.r_[rng.integers(1, 13, 1200), rng.integers(1, 8, 900)]
    frame = pd.DataFrame({"year": [2023] * 1200 + [2024] * 900, "month": months, "y": 5})
    query = "SELECT year, sum(y) FROM t GROUP BY year"
    result = critique(frame, query, claim="it fell from last year to this")
    assert result.summary["verdict"] == "reversed"
    assert result.summary["partial"]["shared"] == [5 * (months[:1200] < 8).sum(), 4500]
    assert "lacks some values of month" in text(result)
    assert critique(frame.assign(month=rng.permutation(months)), query).summary["passed"]


def orders_by_day(last, growth=1.0, first="2024-06-01"):
    days = pd.date_range(first, last)
    counts = np.where(days.month == 6, 100, round(100 * growth))
    at = days.repeat(counts) + pd.Timedelta(hours=9)
    return pd.DataFrame({"at": at, "y": np.random.default_rng(0).uniform(5, 15, len(at))})


BY_MONTH = "SELECT date_trunc('month', \"at\") AS m, sum(y) AS revenue FROM t GROUP BY 1"


@pytest.mark.parametrize(
    ("growth", "verdict"), [(1.2, "reversed"), (0.99, "explained"), (0.6, "holds")]
)
def test_an_unfinished_month_is_compared_with_as_many_days(critique, growth, verdict):
    frame = orders_by_day("2024-07-20", growth)
    result = critique(frame, BY_MONTH, claim="fell from 2024-06 to 2024-07")
    assert result.summary["verdict"] == verdict
    early = frame[frame["at"].dt.day <= 20]
    assert result.summary["partial"]["shared"] == pytest.approx(
        [*early.groupby(early["at"].dt.month).y.sum()]
    )
    assert "covers 20 against 30 days" in text(result)


def test_a_month_that_starts_late_is_too_and_whole_months_are_not(critique):
    late = critique(orders_by_day("2024-07-31", 0.8, first="2024-06-16"), BY_MONTH)
    assert (late.summary["claim"], late.summary["verdict"]) == (
        "2024-07-01 > 2024-06-01",
        "reversed",
    )
    whole = critique(orders_by_day("2024-07-31", 0.8), BY_MONTH).summary
    assert (whole["verdict"], whole["partial"]) == ("holds", None)


@pytest.mark.parametrize("year", [2023, 2024, 2025])
def test_rows_dated_by_the_month_are_cut_at_the_same_month(critique, year):
    months = pd.date_range(f"{year}-01-01", f"{year + 1}-07-01", freq="MS").repeat(50)
    frame = pd.DataFrame({"month": months.date, "y": 1 + (months.year > year) / 100})
    summary = critique(frame, "SELECT year(month), sum(y) FROM t GROUP BY 1").summary
    assert summary["partial"]["shared"] == pytest.approx([350, 353.5])


PER_CUSTOMER = {
    "sum(y) / count(DISTINCT id)": 0.5,
    "count(DISTINCT CASE WHEN y > 2 THEN id END) / count(DISTINCT id)": 0.4,
}


@pytest.mark.parametrize("value", PER_CUSTOMER)
@pytest.mark.slow
def test_distinct_counts_are_tested_by_the_things_counted(db, value):
    """A customer's rows are alike, so an interval by rows would be far too narrow."""

    def verdict(seed, lift):
        rng = np.random.default_rng(seed)
        ids = np.repeat(np.arange(600), rng.integers(1, 9, 600))
        y = rng.exponential(size=600)[ids] + PER_CUSTOMER[value] * 2 * lift * (ids % 2)
        db.register("t", pd.DataFrame({"id": ids, "side": ids % 2, "y": y}))
        query = f"SELECT side, {value} FROM t GROUP BY side"
        return db.critique(query, max_depth=1).summary["verdict"]

    assert [verdict(seed, 0) for seed in range(20)].count("noise") >= 17
    assert {verdict(seed, 1) for seed in range(3)} == {"holds"}


def test_one_wild_row_that_hides_a_gap_is_named(critique):
    rng = np.random.default_rng(0)
    y = rng.normal(10, 1, 1000) + np.tile([1, 0], 500)
    y[1] = 300
    result = critique(pd.DataFrame({"side": ["A", "B"] * 500, "y": y}))
    assert result.summary["verdict"] == "noise"
    assert "without 1 extreme row, the gap is clear" in text(result)
    assert list(result["extremes"].value) == [300]


def test_a_chain_is_as_strong_as_its_weakest_link(critique):
    frame = pd.DataFrame({"side": list("ABC") * 300, "y": [2, 1.01, 1] * 300})
    frame["y"] += np.repeat(sides(300)[2], 3)
    summary = critique(frame, claim="A > B > C").summary
    assert [link["verdict"] for link in summary["comparisons"]] == ["holds", "noise"]
    assert (summary["verdict"], summary["higher"]) == ("noise", "B")


@pytest.mark.parametrize(
    ("scenario", "value"),
    [
        ("uniform effect", "avg(y)"),
        ("uniform effect", "sum(y * (2 + (c0 = 'a')::INT)) / sum(2 + (c0 = 'a')::INT)"),
        ("no effect", "sum(y) / count(*)"),
        ("flipping confounder", "avg(y)"),
        ("flipping confounder", "median(y)"),
        ("three extreme rows", "avg(y)"),
    ],
)
def test_adding_a_constant_changes_nothing(db, scenario, value):
    def figures(constant):
        frame = verdicts.table(scenario, "normal", 0)[["side", "y", "c0", "c3", "x0"]]
        db.register("t", frame.assign(y=frame.y + constant))
        result = db.critique(f"SELECT side, {value} FROM t GROUP BY 1", max_depth=1)
        summary, held = result.summary, result["adjustments"].set_index("attribute").sort_index()
        widths = [summary["high"] - summary["low"], *(held.high - held.low)]
        return [summary["claim"], *summary["applies"], *held.effect], [
            *widths,
            *held.variance_share,
        ]

    (said, numbers), (shifted_said, shifted) = figures(0), figures(1.7e9)
    assert shifted_said == said
    assert shifted == pytest.approx(numbers, rel=1e-4, abs=1e-6)


def test_a_new_check_is_a_function_and_its_wording(critique, monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Few(Finding):
        rows: float

    def check(pair):
        return Few("depends", rows=pair.overall.size.min())

    monkeypatch.setitem(CLAIM_CHECKS, "few", check)
    monkeypatch.setitem(WORDING, "few", lambda w, _: Said(f"on {w.found['few']['rows']:.0f} rows."))
    result = critique(pd.DataFrame({"side": list("AB") * 4, "y": [9, 1, 8, 2] * 2}))
    assert text(result).startswith("Depends: on 4 rows.")
