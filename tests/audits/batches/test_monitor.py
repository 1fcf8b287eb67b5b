"""Each period is judged by those before it."""

import datetime

import numpy as np
import pandas as pd
import pytest

import sqlaudit
from sqlaudit.audits.batches.monitor import last_full_period
from tests.audits.batches.shop import TODAY, shop, spoilt

ORDERS = shop()
LAST = datetime.date(2024, 3, 13)


def third(rows):
    return rows.id % 3 == 0


def in_cents(rows):
    return rows.assign(amount=rows.amount * 100)


# The column and metric of the one alert, and which of the day's rows its query must give.
INCIDENTS = {
    "sent twice": (lambda x: pd.concat([x, x]), None, "repeated_rows", None),
    "half gone": (lambda x: x[x.id % 2 == 0], None, "rows", lambda x: x),
    "cents": (in_cents, "amount", "median", lambda x: x),
    "kilograms": (lambda x: x.assign(weight=x.weight / 1000), "weight", "median", lambda x: x),
    "null": (
        lambda x: x.assign(amount=x.amount.mask(third(x))),
        "amount",
        "nulls",
        lambda x: x[third(x)],
    ),
    "zero": (
        lambda x: x.assign(amount=x.amount.mask(third(x), 0)),
        "amount",
        "spike",
        lambda x: x[third(x)],
    ),
    "case": (
        lambda x: x.assign(country=x.country.str.lower()),
        "country",
        "new_values",
        lambda x: x,
    ),
    "format": (
        lambda x: x.assign(customer=x.customer.str.lower()),
        "customer",
        "shape",
        lambda x: x,
    ),
    "one id": (
        lambda x: x.assign(customer=x.customer.mask(third(x), "C9999")),
        "customer",
        "commonest",
        lambda x: x[third(x)],
    ),
    "other ids": (
        lambda x: x.assign(customer="D" + x.customer.str[1:]),
        "customer",
        "new_ids",
        lambda x: x,
    ),
}


def failed(result):
    periods = result["periods"]
    return list(pd.to_datetime(periods.period[periods.passed.eq(False).fillna(False)]).dt.date)


def test_an_untouched_history_passes_with_its_weekends(db):
    result = db.monitor(ORDERS, period="latest")
    periods, summary = result["periods"], result.summary
    assert summary["passed"] and (summary["time"], summary["every"]) == ("day", "day")
    assert list(periods.rows) == list(ORDERS.groupby("day").size())
    assert periods.passed[:15].isna().all() and periods.passed[15:].all()
    assert summary["calendar"] == ["weekday"]
    assert str(result).startswith("The frame passes for 2024-03-13")

    medians = result["metrics"].query("column_name == 'amount' and metric == 'median'")
    assert list(medians.value) == pytest.approx(
        list(ORDERS.groupby("day").amount.median()), rel=0.4 / 12
    )
    nulls = result["metrics"].query("column_name == 'channel' and metric == 'nulls'")
    assert list(nulls.value) == pytest.approx(
        list(ORDERS.channel.isna().groupby(ORDERS.day).mean())
    )


@pytest.mark.parametrize("incident", INCIDENTS)
def test_an_incident_is_one_alert_with_a_query_for_its_rows(db, incident):
    spoil, column, metric, at_fault = INCIDENTS[incident]
    db.register("orders", spoilt(ORDERS, spoil))
    result = db.monitor("orders", period=LAST)
    [alert] = result.summary["incidents"]
    assert not result.summary["passed"] and failed(result) == [LAST]
    assert (alert["column"], alert["metric"]) == (column, metric)
    assert not alert["low"] <= alert["value"] <= alert["high"]
    today, rows = spoil(ORDERS[ORDERS.day == ORDERS.day.max()]), db.sql(alert["query"])
    if at_fault:
        assert set(rows.id) == set(at_fault(today).id)
    else:
        assert rows.copies.sum() == len(today)
    assert "fails for 2024-03-13" in str(result)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x.assign(amount=x.amount.mask(x.country == "IT", x.amount * 100)),
        lambda x: x.assign(
            amount=x.amount.mask(x.country == "IT"), weight=x.weight.mask(x.country == "IT")
        ),
    ],
)
def test_the_segment_is_named(db, spoil):
    result = db.monitor(spoilt(ORDERS, spoil), period="latest")
    [alert] = result["alerts"].itertuples()
    assert (alert.column_name, alert.segment) == ("amount", "country = IT")
    assert "<svg" in result._repr_html_() and "country = IT" in str(result)


def test_a_lasting_change_alerts_once(db):
    def grown(rows):
        return in_cents(
            pd.concat([rows, rows.assign(id=rows.id + 10**6, weight=rows.weight + 0.01)])
        )

    result = db.monitor(spoilt(shop(60), grown, days=25), period="latest")
    assert failed(result) == [LAST - datetime.timedelta(24)]


def test_a_past_incident_does_not_hide_the_next(db):
    twice = spoilt(spoilt(ORDERS, in_cents, days=2, before=9), in_cents)
    assert failed(db.monitor(twice, period="latest")) == [LAST - datetime.timedelta(10), LAST]


def test_the_clock_decides_and_a_table_that_has_stopped_is_stale(db):
    fresh = shop(end=TODAY)
    fresh = fresh[(fresh.day.dt.date < TODAY) | (fresh.id % 9 == 0)]
    summary = db.monitor(fresh).summary
    assert summary["passed"] and summary["period"] == str(TODAY - datetime.timedelta(1))
    assert db.monitor(fresh, period=0).summary["passed"]  # today is still filling
    for stopped in (shop(end=TODAY - datetime.timedelta(2)), ORDERS):
        result = db.monitor(stopped)
        assert not result.summary["passed"] and list(result["alerts"].metric) == ["freshness"]
        assert "stale" in str(result) and 'period="latest"' in str(result)


def test_a_day_that_never_has_rows_is_not_stale(db):
    weekdays = ORDERS[ORDERS.day.dt.day_of_week < 5]
    sunday = db.monitor(weekdays, period="2024-03-10")
    assert sunday.summary["passed"] and "pause is usual" in " ".join(str(sunday).split())
    assert not db.monitor(weekdays[weekdays.day < "2024-03-08"], period="2024-03-10").summary[
        "passed"
    ]


def test_too_little_history_has_not_passed(db):
    result = db.monitor(shop(5), period="latest")
    assert not result.summary["passed"] and result["periods"].passed.isna().all()
    assert "not checked" in str(result)
    with db._workspace.run():
        assert last_full_period(db._source(shop(5))) is None
        assert last_full_period(db._source(ORDERS.drop(columns="day"))) is None
        assert last_full_period(db._source(ORDERS)) == LAST


def test_loads_may_be_numbered(db):
    loads = spoilt(ORDERS, in_cents)
    loads = loads.assign(load=loads.day.dt.day_of_year * 2).drop(columns="day")
    assert not db.monitor(loads, time="load").summary["passed"]
    assert db.monitor(loads, time="load", period=loads.load.max() - 2).summary["passed"]


def test_what_is_declared_fails_on_one_row(db):
    db.register("customers", ORDERS[["customer"]].drop_duplicates())
    declared = {"rules": ["amount > 0", "customer in customers.customer"], "key": "id"}
    assert db.monitor(ORDERS, period="latest", **declared).summary["passed"]
    broken = ORDERS.copy()
    broken.loc[broken.index[-3:], ["amount", "customer", "id"]] = [
        [-1.0, "C1001", 7], [30.0, "C1", 8], [30.0, "C1001", 10**6]
    ]  # fmt: skip
    db.register("orders", broken)
    alerts = db.monitor("orders", period="latest", **declared)["alerts"].set_index("column_name")
    found = {name: list(db.sql(query).id) for name, query in alerts["query"].items()}
    assert found == {"amount": [7], "customer": [8], "id": [10**6]}


def test_the_order_of_rows_changes_nothing_and_a_saved_result_prints_the_same(tmp_path):
    orders = spoilt(ORDERS, in_cents)
    with sqlaudit.connect(tmp_path / "audit.duckdb") as db:
        result, shuffled = (db.monitor(x, period="latest") for x in (orders, orders[::-1]))
        pd.testing.assert_frame_equal(result["metrics"], shuffled["metrics"])
        result.save("nightly")
        assert str(db.load("nightly")) == str(result)


def test_awkward_columns_are_borne(db):
    orders = ORDERS.assign(
        empty=None,
        huge=np.where(ORDERS.id % 50, 1e308, -np.inf),
        shipped=ORDERS.day + pd.to_timedelta(ORDERS.id % 3, "D"),
        day=ORDERS.day.mask(ORDERS.id % 100 == 0),
        secret="x" + ORDERS.customer,
    )
    late = spoilt(orders, lambda x: x.assign(shipped=pd.Timestamp("1970-01-01")))
    result = db.monitor(late, time="day", period="latest", exclude="secret")
    assert list(result["alerts"].column_name) == ["shipped"]
    assert result.summary["undated_rows"] == orders.day.isna().sum()
    assert "secret" not in set(result["metrics"].column_name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude": "day"}, "no column of dates"),
        ({"time": "country"}, "dates, timestamps or whole numbers"),
        ({"every": "daily"}, "Did you mean 'day'"),
        ({"period": "soon"}, "period is a date"),
        ({"period": "2001-01-01"}, "They begin at 2024-02-01"),
    ],
)
def test_mistakes_are_explained(db, options, message):
    with pytest.raises(sqlaudit.AuditError, match=message):
        db.monitor(ORDERS, **options)


def test_the_command_gates(cli):
    spoilt(ORDERS, in_cents).to_csv("orders.csv", index=False)
    command = ("monitor", "orders.csv", "--fail-on-findings", "--period")
    assert [cli(*command, period).status for period in ("2024-03-12", "latest")] == [0, 1]


def test_a_rule_accounts_for_the_range_that_its_rows_leave_and_for_no_more(db):
    def negative(rows):
        rows = rows.assign(amount=rows.amount.mask(third(rows), -rows.amount))
        return rows.assign(weight=rows.weight.mask(third(rows)).mask(rows.id == rows.id.max(), 1e4))

    rules = ["amount > 0", "weight < 9000"]
    result = db.monitor(spoilt(ORDERS, negative), period="latest", rules=rules)
    alerts = sorted(result["alerts"][["column_name", "metric"]].to_numpy().tolist())
    assert alerts == [["amount", "rule"], ["weight", "nulls"], ["weight", "rule"]]
    assert "Also changed: amount (" in str(result)


def test_mild_units_are_caught_where_the_same_shops_report_each_day(db):
    rng = np.random.default_rng(0)
    sales = np.tile(rng.lognormal(6, 1.3, 40), 30) * rng.lognormal(0, 0.05, 1200)
    shops = pd.DataFrame({"day": pd.date_range(end=LAST, periods=30).repeat(40), "sales": sales})
    result = db.monitor(spoilt(shops, lambda x: x.assign(sales=x.sales * 1.6)), period="latest")
    assert failed(result) == [LAST] and "sales: the typical size of its values" in str(result)
