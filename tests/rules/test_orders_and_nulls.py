import numpy as np
import pyarrow as pa
import pytest

from sqlaudit.report.suspects import reason
from sqlaudit.rules import learn_rules

ROWS = 2000


def found(kind, **columns):
    table = pa.table(columns)
    rules = learn_rules(table, [kind])
    return [rule.columns for rule in rules], rules.suspects(table)


def cells(suspects):
    return [(cell.row, cell.column) for cell in suspects]


@pytest.mark.parametrize("stored", [lambda days: days, lambda days: days.astype(str)])
def test_a_date_out_of_order_is_the_one_that_two_orders_share(stored):
    random = np.random.default_rng(0)
    placed = np.datetime64("2024-01-01") + random.integers(300, size=ROWS)
    sent = placed + random.integers(1, 9, ROWS)
    arrived = sent + random.integers(1, 9, ROWS)
    arrived[0], placed[1] = sent[0] - 1, placed[1] + 200
    rules, suspects = found(
        "order", placed=stored(placed), sent=stored(sent), arrived=stored(arrived)
    )
    assert rules == [("placed", "sent"), ("sent", "arrived")]
    assert cells(suspects) == [(0, "arrived"), (1, "placed")]
    assert f"that is before sent ({sent[0]})" in reason(suspects[0], str(arrived[0]))


def test_a_number_above_its_limit_is_a_suspect():
    random = np.random.default_rng(1)
    limit = random.integers(1, 20, ROWS) * 500.0
    balance = (limit * random.random(ROWS)).round(2)
    balance[:3] = 2 * limit.max()
    assert cells(found("order", limit=limit, balance=balance)[1]) == [
        (i, "balance") for i in range(3)
    ]


def test_the_thin_tail_of_a_difference_is_seldom_taken_for_a_limit():
    accused = 0
    for seed in range(40):
        random = np.random.default_rng(seed)
        before = random.normal(50, 10, ROWS)
        accused += bool(found("order", a=before, b=before + random.normal(9, 3, ROWS))[1])
    assert accused <= 1


def shipments(lost):
    random = np.random.default_rng(2)
    waiting = (random.random(ROWS) < 0.3) & (np.arange(ROWS) > 100)
    columns = {n: pa.array(random.random(ROWS), mask=waiting) for n in ("time", "cost")}
    carrier = pa.array(["post"] * ROWS, mask=waiting | np.isin(np.arange(ROWS), lost))
    return columns | {"carrier": carrier}


def test_the_odd_cell_among_columns_that_are_null_together_is_a_suspect():
    rules, suspects = found("null together", **shipments(range(8)))
    assert rules == [("time", "cost", "carrier")]
    assert cells(suspects) == [(row, "carrier") for row in range(8)]


def test_exceptions_that_another_column_accounts_for_are_no_errors():
    mode = np.where(np.arange(ROWS) < 12, "collected", "sent")
    assert found("null together", **shipments(range(8)), mode=mode) == ([("time", "cost")], [])


def test_a_combination_that_an_order_forbids_is_no_gap(db):
    random = np.random.default_rng(3)
    cap = random.choice([1, 2], ROWS)
    used = np.where(random.random(ROWS) < 0.5, cap, 1)
    gaps = db.gaps(pa.table({"seats_min": used, "seats_max": cap}))["gaps"].set_index("description")
    assert gaps.ruled_out.to_dict() == {"seats_min = 2, seats_max = 1": True}
