"""Claims on periods and on many groups, and where a change comes from."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.trust.critique import BY_PERIOD, business
from sqlaudit import AuditError
from tests.audits.critique.checks import MEAN, text

WEEKLY, MONTHLY = BY_PERIOD.format("week"), BY_PERIOD.format("month")


def daily(first, last, level=100.0, noise=1):
    days = pd.date_range(first, last)
    amounts = level + noise * np.random.default_rng(0).normal(size=len(days))
    return pd.DataFrame({"day": days, "amount": amounts})


def test_weeks_are_compared_day_by_day(critique):
    frame = business(np.random.default_rng(0), "2024-01-01", 14)
    query = "SELECT week(day), avg(amount) FROM t GROUP BY 1"
    frame = frame.groupby("day").head(50).reset_index(drop=True)
    summary = critique(frame, query, claim="1 > 2").summary
    means = frame.groupby("day").amount.mean()
    paired = stats.ttest_rel(means[:7].values, means[7:].values).confidence_interval()
    assert (summary["low"], summary["high"]) == pytest.approx(tuple(paired))
    assert (summary["unit"]["count"], summary["later"]) == (14, "2")


@pytest.mark.parametrize("key", ["date_trunc('month', day)", "month", "strftime(day, '%b')"])
@pytest.mark.parametrize(("rise", "verdict"), [(0, "explained"), (5, "holds")])
def test_31_days_are_not_compared_with_30(critique, key, rise, verdict):
    frame = daily("2024-03-01", "2024-04-30").assign(month=lambda t: t.day.dt.month)
    frame["amount"] += rise * (frame.month == 3)
    result = critique(frame, f"SELECT {key}, sum(amount) FROM t GROUP BY 1")
    assert result.summary["verdict"] == verdict
    assert "covers 30 against 31 days" in text(result)


def test_means_of_years_that_cover_different_months_are_held_fixed_by_month(critique):
    frame = daily("2023-01-01", "2024-03-31")
    frame["amount"] += 20 * frame.day.dt.month.isin([6, 7, 8])
    summary = critique(frame, "SELECT year(day), avg(amount) FROM t GROUP BY 1").summary
    assert summary["verdict"] in ("explained", "reversed")
    assert summary["attribute"] == "month of day"


def test_periods_with_no_claim_are_judged_on_the_last_whole_one(critique):
    frame = daily("2023-01-01", "2024-06-12")
    frame["amount"] -= 30 * (frame.day >= "2024-05-01")
    result = critique(frame, MONTHLY)
    assert (result.summary["claim"], result.summary["verdict"]) == (
        "2024-04-01 > 2024-05-01",
        "holds",
    )
    printed = text(result)
    assert "revenue fell from" in printed and "Of 15 earlier changes, none was as large" in printed
    assert "A year before, it rose" in printed and "only part of it: 2024-06-01" in printed
    assert "2024-06-01" in critique(daily("2024-01-01", "2024-06-30"), MONTHLY).summary["claim"]


@pytest.mark.parametrize(
    ("values", "claim", "verdict", "said"),
    [
        ([1, 2, 4, 4, 5, 7, 7, 8], "revenue is rising", "holds", "rose by 1 a period"),
        ([9, 8, 7, 6, 5, 4, 3, 5], "rising", "false", "fell by"),
        ([9, 8, 7, 6, 5, 4, 3, 5], "falling", "holds", "fell by"),
        ([1, 5, 2, 6, 1, 5, 2, 6], "rising", "noise", "chance"),
        ([1, 1, 1, 1, 9, 9, 9, 9], "rising", "holds", "one step, at 2024-05-01"),
        ([1, 3, 5, 7, 9, 11, 10, 9], "rising", "holds", "each of the last 2 periods"),
        ([3] * 8, "rising", "false", "flat"),
    ],
)
def test_trends(critique, values, claim, verdict, said):
    frame = pd.DataFrame({"day": pd.date_range("2024-01", periods=8, freq="MS"), "amount": values})
    result = critique(frame, MONTHLY, claim=claim)
    assert result.summary["verdict"] == verdict and said in text(result)


def five_groups(levels):
    noise = np.tile(np.random.default_rng(0).normal(size=200), 5)
    return pd.DataFrame(
        {"side": np.repeat(list("ABCDE"), 200), "y": np.repeat(levels, 200) + noise}
    )


@pytest.mark.parametrize(
    ("claim", "verdict", "said"),
    [
        ("A is highest", "noise", "A cannot be told from B or C."),
        ("E is the lowest", "holds", "clear of all 4 others"),
        ("D is lowest", "false", "the claim is that D is lowest"),
    ],
)
def test_a_group_against_every_rival(critique, claim, verdict, said):
    result = critique(five_groups([3.1, 3.05, 3, 1, 0]), claim=claim)
    assert result.summary["verdict"] == verdict and said in text(result)
    assert len(result.summary["comparisons"]) == 4


def test_groups_that_are_in_no_order_have_no_trend(critique):
    with pytest.raises(AuditError, match="periods"):
        critique(five_groups(range(5)), claim="rising")


def test_a_top_few_says_which_ranks_are_settled(critique):
    result = critique(five_groups([9, 7, 5.05, 5, 0]), f"{MEAN} ORDER BY 2 DESC LIMIT 3")
    assert result.summary["claim"] == "A > C"
    assert "Ranks 1 and 2 are settled" in text(result)
    assert "C and D (ranks 3 to 4, the last of which the query cuts off)" in text(result)


def test_one_group_has_nothing_to_compare(db):
    db.register("t", five_groups(range(5)))
    result = db.critique("SELECT side, avg(y) FROM t WHERE side = 'A' GROUP BY 1")
    assert (result.summary["verdict"], result.summary["passed"]) == ("sound", True)
    assert text(result).startswith("Sound")


def visits(drop, lift=0.0):
    rng, rows = np.random.default_rng(0), 20_000
    frame = pd.DataFrame(
        {
            "month": rng.choice(["2024-01", "2024-02"], rows),
            "os": rng.choice(["android", "ios", "web"], rows),
            "country": rng.choice(["DE", "FR", "US", "JP"], rows),
        }
    )
    later, broken = frame.month == "2024-02", (frame.os == "android") & (frame.country == "DE")
    rate = 0.4 + later * np.where(broken, -drop, lift)
    return frame.assign(bought=(rng.random(rows) < rate).astype(int)), broken


@pytest.mark.parametrize("value", ["avg(bought)", "sum(bought)", "100 * sum(bought) / count(*)"])
def test_a_drop_in_one_segment_is_local(critique, value):
    frame, broken = visits(0.38)
    result = critique(frame, f"SELECT month, {value} AS conversion FROM t GROUP BY 1")
    [driver] = result["drivers"].itertuples()
    assert (result.summary["verdict"], driver.size) == ("local", broken.sum())
    assert driver.contribution == pytest.approx(driver.share * result.summary["gap"])
    assert "and only in android, DE (8% of rows), where it fell from" in text(result)
    assert dict(result["checks"][["check", "outcome"]].values)["drivers"] == "local"


def test_a_flat_total_still_shows_a_collapse_and_an_even_drop_shows_none(critique):
    query = "SELECT month, avg(bought) FROM t GROUP BY 1"
    flat = critique(visits(0.38, lift=0.035)[0], query)
    assert flat.summary["verdict"] == "noise" and "android, DE" in text(flat).split("Why")[0]
    even = critique(visits(0.05, lift=-0.05)[0], query)
    assert (even.summary["verdict"], len(even["drivers"])) == ("holds", 0)


@pytest.mark.parametrize(("factor", "verdict"), [(1, "noise"), (0.3, "holds")])
def test_one_day_against_another_is_judged_by_earlier_swings(critique, factor, verdict):
    frame = business(np.random.default_rng(0), "2024-01-01", 58).iloc[::4]  # ends on a Tuesday
    frame.loc[frame.day == frame.day.max(), "amount"] *= factor
    summary = critique(frame.reset_index(drop=True), BY_PERIOD.format("day")).summary
    assert (summary["verdict"], summary["by_history"]) == (verdict, True)


def test_a_page_for_sharing_names_no_small_group(critique, tmp_path):
    frame = five_groups(range(5)).iloc[195:400].replace({"A": "Alice"}).reset_index(drop=True)
    result = critique(frame)
    result.to_html(tmp_path / "page.html", row_values=False)
    assert "Alice" in text(result) and "Alice" not in (tmp_path / "page.html").read_text()


def test_adding_a_constant_moves_no_driver(critique):
    frame, broken = visits(0.38)
    result = critique(frame, "SELECT month, avg(bought + 1.7e9) FROM t GROUP BY 1")
    assert (result.summary["verdict"], list(result["drivers"]["size"])) == ("local", [broken.sum()])


def test_small_groups_whose_dates_happen_not_to_overlap_are_no_periods(critique):
    frame = daily("2024-01-01", "2024-01-04").assign(side=list("AABB"), y=[9, 8, 2, 1])
    assert critique(frame).summary["later"] is None


def orders(left, days=37):
    """Five weeks and two days. From the fifth week, only this share of ios orders is left."""
    rng, rows = np.random.default_rng(0), 150 * days
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(days, size=rows), "D")
    ids = rng.integers(4, size=rows)
    frame = pd.DataFrame({"day": day, "os_id": ids, "amount": rng.gamma(4, 10, rows)})
    frame["os"] = np.array(["android", "ios", "tv", "web"])[ids]
    lost = (frame.os == "ios") & (day >= "2024-01-29") & (rng.random(rows) > left)
    return frame[~lost].reset_index(drop=True)


@pytest.mark.parametrize(("left", "found"), [(0.2, ["os = ios"]), (1, [])])
def test_a_weekly_total_has_drivers_by_its_days_and_names_them_by_label(critique, left, found):
    result = critique(orders(left), WEEKLY)
    assert result.summary["unit"]["kind"] == "day"
    assert list(result["drivers"]["description"]) == found


@pytest.mark.parametrize("key", ["week_start", "starting"])
def test_a_calendar_column_shows_an_unfinished_week(critique, key):
    frame = orders(1).assign(**{key: lambda t: t.day.dt.to_period("W").dt.start_time})
    summary = critique(frame, f"SELECT {key}, count(*) FROM t GROUP BY 1").summary
    assert summary["series"]["unfinished"] == ["2024-02-05"]
    assert {side["group"] for side in summary["sides"]} == {"2024-01-22", "2024-01-29"}


@pytest.mark.parametrize("keys", ["week(day), os", "os, week(day)", "year(day), week(day), os"])
@pytest.mark.parametrize(("left", "verdict"), [(0.2, "holds"), (1, "noise")])
def test_periods_by_segment_are_judged_within_one_segment(critique, keys, left, verdict):
    summary = critique(orders(left), f"SELECT {keys}, sum(amount) FROM t GROUP BY {keys}").summary
    first, second = (set(side["key"]) for side in summary["sides"])
    assert (summary["verdict"], first ^ second) == (verdict, {"4", "5"})
    assert left == 1 or "ios" in first
    assert len(summary["series"]["periods"]) == 6


def test_a_total_that_fell_by_its_rows_alone_says_so(critique):
    frame = orders(0.2).query("os == 'ios'").reset_index(drop=True)
    frame["amount"] = np.where(frame.day >= "2024-01-29", 12, 10)
    said = "But only the number of rows fell: per row it went from 10.0 to 12.0."
    assert said in text(critique(frame, WEEKLY))


def test_what_is_left_outside_a_local_gap_is_said_the_right_way_round(critique):
    shops = pd.DataFrame({"side": np.repeat(["A", "B"], [1000, 1000]), "kind": "plain"})
    shops["y"] = np.random.default_rng(0).normal(10, 1, 2000) + 0.02 * (shops.side == "B")
    shops.loc[shops.index % 10 == 0, "kind"] = "outlet"
    shops.loc[(shops.kind == "outlet") & (shops.side == "A"), "y"] += 8
    shops.loc[(shops.kind == "plain") & (shops.side == "A"), "y"] -= 0.1
    result = critique(shops)
    assert result.summary["verdict"] == "local"
    assert "Outside outlet, y is lower for" in text(result).replace(
        result.summary["aggregate"], "y"
    )
