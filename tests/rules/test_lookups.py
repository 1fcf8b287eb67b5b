import json
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from sqlaudit.rules import Rules, learn_rules
from sqlaudit.rules.values import Columns

CITIES = np.array(["Avon", "Bristol", "Cardiff", "Dover", "Exeter"])


def addresses(rows=1000, wrong=0):
    random = np.random.default_rng(0)
    zips = random.integers(50, size=rows)
    cities = zips % 5
    cities[:wrong] = (cities[:wrong] + random.integers(1, 5, wrong)) % 5
    return pa.table({"zip": zips, "city": CITIES[cities], "floor": random.integers(4, size=rows)})


def find_lookups(table):
    return learn_rules(table, ["lookup"])


def pairs(table):
    return [(found.determinant, found.dependent) for found in find_lookups(table)]


@pytest.mark.parametrize(("wrong", "found"), [(0, True), (30, True), (200, False)])
def test_a_look_up_may_have_a_few_errors(wrong, found):
    assert pairs(addresses(wrong=wrong)) == [("zip", "city")] * found


def test_guessing_the_commonest_value_is_no_look_up():
    rare = np.random.default_rng(1).random(1000) < 0.04
    assert pairs(addresses().drop_columns("city").append_column("rare", [rare])) == []


def test_a_measurement_is_no_key():
    table = addresses()
    assert pairs(table.set_column(0, "zip", [table["zip"].to_numpy() / 8])) == []


@pytest.mark.parametrize("number", [int, float, str, lambda zip: Decimal(f"{zip}.00")])
def test_expected_values_survive_json_and_a_change_of_type(number):
    (loaded,) = Rules.load(json.loads(json.dumps(find_lookups(addresses()).saved())))
    zips = [number(10), number(1), number(2), number(77), None]
    batch = Columns(pa.record_batch({"zip": zips, "city": ["Avon", "Avon", None, "Avon", "Avon"]}))
    expected = [loaded.values[entry] if entry >= 0 else None for entry in loaded.entries(batch)]
    assert expected == ["Avon", "Bristol", "Cardiff", None, None]
    assert loaded.broken(batch).tolist() == [False, True, True, False, False]


def test_a_key_with_two_real_values_is_left_out():
    extra = pa.table({"zip": [7] * 3, "city": ["Avon"] * 3, "floor": [0] * 3})
    (found,) = find_lookups(pa.concat_tables([addresses(), extra]))
    assert set(found.keys) == {str(zip) for zip in range(50)} - {"7"}


def test_a_group_with_a_rule_of_its_own_is_exempt():
    table = addresses(wrong=12)
    abroad = np.arange(1000) < 10
    table = table.append_column("country", [np.where(abroad, "Canada", "UK")])
    (found,) = find_lookups(table)
    assert np.flatnonzero(found.broken(Columns(table))).tolist() == [10, 11]


def test_row_order_does_not_matter():
    table = addresses(wrong=30)
    shuffled = table.take(np.random.default_rng(2).permutation(1000))
    assert find_lookups(shuffled) == find_lookups(table) != []


def test_null_is_no_break_where_the_column_never_applies():
    wind = np.append(np.arange(2000) % 4, [9] * 50 + [0, 1])
    status = ["hurricane"] * 2000 + ["extratropical"] * 51 + ["hurricane"]
    category = [f"grade {speed}" for speed in wind[:2000]] + [None] * 52
    table = pa.table({"wind": wind, "status": status, "category": category})
    (found,) = (found for found in find_lookups(table) if found.dependent == "category")
    assert np.flatnonzero(found.broken(Columns(table))).tolist() == [2051]
