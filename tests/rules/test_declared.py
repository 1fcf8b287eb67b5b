import pyarrow as pa
import pytest

from sqlaudit import AuditError
from sqlaudit.engines import sql
from sqlaudit.rules import declare_rules

ORDERS = pa.table(
    {
        "Zip Code": [1, 1, 1, 1, 2, 2, None, 3],
        "city": ["Avon", "Avon", "Bath", None, "York", "Hull", "Ely", None],
        "paid": [1.0, 2, float("nan"), -1, None, 3, 4, 5],
        "customer": [7, 8, 9, 7, None, 7, 7, 7],
    }
)


def suspects(database, *rules):
    resolve = database._resolver.resolve
    database.register("people", pa.table({"id": ["7", "8", None]}))
    source = resolve("orders")
    declared = declare_rules(rules, source, resolve)
    more = [sql.named(x, name) for name, x in declared.computed(source).items()]
    rows = source.engine.fetch(source.select(sql.fill("*"), *more))
    found = [(cell.row, cell.column, cell.expected) for cell in declared.suspects(rows)]
    assert sum(declared.table(source)["violations"].to_pylist()) == len(found)
    return found


@pytest.fixture
def orders(db):
    db.register("orders", ORDERS)
    return db


@pytest.mark.parametrize("rule", ["zip code -> CITY", '"Zip Code"->city'])
def test_a_look_up_goes_by_majority_and_a_tie_has_no_repair(orders, rule):
    assert suspects(orders, rule) == [(2, "city", "Avon"), (3, "city", "Avon"), (4, "city", None)]


@pytest.mark.parametrize("rule", ["paid >= 0", "paid BETWEEN 0 AND 9", "paid in (1, 2, 3, 4, 5.0)"])
def test_null_and_nan_break_no_predicate(orders, rule):
    assert suspects(orders, rule) == [(3, "paid", None)]


def test_a_reference_may_be_to_another_engine_and_type(warehouse):
    database = warehouse(orders=ORDERS)
    assert suspects(database, "customer in people.id") == [(2, "customer", None)]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("zip code -> cty", "Did you mean 'city'"),
        ("customer in people.key", "no column 'key'"),
        ("customer in nobody.id", "no table or file 'nobody'"),
        ("paid >", "Cannot read the rule"),
        ("paid > 0; DROP TABLE orders", "Cannot read the rule"),
        ("paid + 1", "not true or false"),
        ("sum(paid) > 0", "not a value of one row"),
        (3, "A rule is text"),
    ],
)
def test_a_bad_rule_gets_a_clear_error(orders, rule, message):
    with pytest.raises(AuditError, match=message):
        suspects(orders, rule)
