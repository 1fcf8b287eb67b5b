import json

import numpy as np
import pyarrow as pa
import pytest

from sqlaudit.report.suspects import reason
from sqlaudit.rules import Rules, learn_rules
from sqlaudit.rules.values import Columns

ROWS = 1000


def loans():
    random = np.random.default_rng(0)
    columns = {f"noise{i}": random.lognormal(3, 1, ROWS).round(2) for i in range(30)}
    columns["principal"] = random.lognormal(7, 0.5, ROWS).round(2)
    columns["interest"] = (columns["principal"] * random.uniform(0.1, 0.3, ROWS)).round(2)
    columns["fees"] = np.where(np.arange(ROWS) % 200 == 199, random.integers(5, 40, ROWS), 0.0)
    columns["total"] = (columns["principal"] + columns["interest"] + columns["fees"]).round(2)
    return columns


def lines():
    random = np.random.default_rng(1)
    price, quantity = random.uniform(5, 50, ROWS).round(2), random.integers(0, 9, ROWS)
    return {"price": price, "quantity": quantity, "amount": (price * quantity).round(2)}


def learned(columns):
    table = pa.table(columns)
    rules = Rules.load(json.loads(json.dumps(learn_rules(table, ["sum", "product"]).saved())))
    return rules, rules.suspects(table)


def test_a_sum_has_its_term_that_is_mostly_zero():
    [rule], suspects = learned(loans())
    assert (rule.result, rule.weights) == ("total", {"principal": 1, "interest": 1, "fees": 1})
    assert suspects == []


@pytest.mark.parametrize("name", ["principal", "interest", "total"])
def test_the_wrong_cell_of_a_sum_is_blamed_and_put_right(name):
    columns = loans()
    right = columns[name][:10].copy()
    columns[name][:10] *= 10
    _, suspects = learned(columns)
    assert [(cell.row, cell.column) for cell in suspects] == [(row, name) for row in range(10)]
    assert [float(cell.expected) for cell in suspects] == right.tolist()


def test_no_repair_is_offered_where_any_cell_may_be_the_wrong_one():
    columns = loans()
    columns["total"][0] += 3.21
    [cell] = learned(columns)[1]
    assert (cell.column, cell.expected) == ("total", None)
    assert f"is {columns['total'][0] - 3.21:.2f}." in reason(cell, "1.5")


def test_a_cent_of_rounding_is_no_fault():
    a, b = np.random.default_rng(2).uniform(1, 99, (2, ROWS))
    rules, suspects = learned({"a": a.round(2), "b": b.round(2), "c": (a + b).round(2)})
    assert (len(rules), suspects) == (1, [])


def test_a_sum_is_found_among_columns_with_nulls():
    random = np.random.default_rng(3)
    columns = {n: pa.array(x, mask=random.random(ROWS) < 0.15) for n, x in loans().items()}
    assert [rule.result for rule in learned(columns)[0]] == ["total"]


def test_a_product_blames_the_cell_that_leaves_a_whole_quantity():
    columns = lines()
    row = int(np.argmax(columns["quantity"] == 3))
    columns["quantity"][row] = 7
    [rule], [cell] = learned(columns)
    assert (rule.result, rule.constant) == ("amount", 1)
    assert (cell.row, cell.column, cell.expected) == (row, "quantity", "3")


def test_a_product_confirms_its_cells_but_not_a_price_times_zero():
    table = pa.table(columns := lines())
    rules = learn_rules(table)
    assert rules.confirmed(table, "amount").all()
    assert np.array_equal(rules.confirmed(table, "price"), columns["quantity"] > 0)
    [product] = (rule for rule in rules if rule.kind == "product")
    expected = product.expects(Columns(table), "amount")
    assert np.array_equal(expected.cast(pa.float64()), columns["amount"])


def test_a_fixed_ratio_has_a_short_constant():
    inches = np.random.default_rng(4).normal(66, 5, ROWS).round(1)
    [rule], suspects = learned({"inches": inches, "cm": (inches * 2.54).round(2)})
    assert (rule.result, rule.constant, suspects) == ("cm", 2.54, [])


def test_columns_that_are_only_close_or_mostly_equal_have_no_formula():
    random = np.random.default_rng(5)
    a, b = random.uniform(50, 99, (2, ROWS)).round(2)
    assert learned({"a": a, "b": b, "c": (a + b + random.normal(size=ROWS)).round(2)}) == ([], [])
    assert learned({"asked": a, "granted": np.where(np.arange(ROWS) < 8, a - 20, a)}) == ([], [])


@pytest.mark.parametrize(
    "marked", [(0.2, 0.0), (0.2, None), ("SALE", None), (True, False), ("sale", "usual")]
)
def test_rows_with_a_discount_are_exempt(db, marked):
    columns = lines()
    reduced = np.arange(ROWS) % 50 == 49
    columns["amount"][reduced] *= 0.8
    columns["amount"][0] = 9876.54
    columns["discount"] = [marked[0] if mark else marked[1] for mark in reduced]
    rules, suspects = learned(columns)
    assert [(cell.row, cell.column) for cell in suspects] == [(0, "amount")]
    source = db._resolver.resolve(pa.table(columns))
    assert rules.table(source)["violations"].to_pylist() == [1]
    assert not rules.confirmed(pa.table(columns), "discount").any()
    assert not any("discount" in rule.blamable for rule in rules)
