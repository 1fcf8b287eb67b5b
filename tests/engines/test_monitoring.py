"""`monitor` and the gate find on each engine what they find on DuckDB, by SELECT alone."""

import pandas as pd
import pyarrow as pa

from tests.audits.batches.shop import shop, spoilt


def spoil(rows):
    italian = rows.country == "IT"
    return rows.assign(amount=rows.amount.mask(italian), customer=rows.customer.str.lower())


def test_monitor_agrees_with_duckdb(db, other_warehouse):
    orders = spoilt(shop(20, rows=120), spoil)
    orders = orders.assign(day=orders.day.dt.as_unit("us"), paid=orders.id % 4 > 0)
    orders = pa.Table.from_pandas(orders).replace_schema_metadata()
    there = other_warehouse(orders=orders)
    db.register("orders", orders)
    options = {"period": "latest", "rules": ["weight > 1000"], "key": "id"}
    ours, theirs = (database.monitor("orders", **options) for database in (db, there))
    assert {*theirs["alerts"].column_name} == {"amount", "customer"}
    for name in ("periods", "metrics"):
        pd.testing.assert_frame_equal(theirs[name], ours[name])
    alerts = [result["alerts"].drop(columns="query") for result in (theirs, ours)]
    pd.testing.assert_frame_equal(*alerts)
    for mine, other in zip(ours["alerts"]["query"], theirs["alerts"]["query"], strict=True):
        assert sorted(there.sql(other).id) == sorted(db.sql(mine).id)


def test_the_scans_do_not_grow_with_the_columns(postgres):
    orders = spoilt(shop(20), spoil)
    wide = orders.assign(**{f"{c}{i}": orders[c] for c in ("amount", "country") for i in range(15)})
    db = postgres(narrow=orders, wide=wide)
    scans = [db.monitor(name, period="latest").summary["scans"] for name in ("narrow", "wide")]
    assert scans[0] == scans[1] <= 8
