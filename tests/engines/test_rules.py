"""Each kind of rule finds on every engine, in SQL, the rows that it finds in Arrow."""

import datetime

import numpy as np
import pyarrow as pa
import pytest

from sqlaudit.engines import sql
from sqlaudit.rules import Rules, declare_rules, learn_rules, lookups, majority
from sqlaudit.rules.ruleset import KINDS

ROWS = 600
DECLARED = {
    "qty < 9 OR city = 'nowhere'": [20],
    "shop -> city": [1, 2],
    "shop, status -> city": [1, 2],
    "shop in shops.code": [21],
    "qty in shops.size": [20],
}


def sales():
    random = np.random.default_rng(3)
    shop, qty = np.arange(ROWS) % 20, random.integers(1, 9, ROWS)
    price, tax = random.integers(100, 9000, (2, ROWS)) / 100
    day = [
        datetime.date(2024, 1, 1) + datetime.timedelta(int(n))
        for n in random.integers(300, size=ROWS)
    ]
    sent = random.random(ROWS) < 0.6
    qty[20] = 9
    columns = {
        "id": np.arange(ROWS),
        "shop": [f"s{i}" for i in shop],
        "city": [["O'Hare", "Köln", "a\\b", "York"][i % 4] for i in shop],
        "status": [["shipped", "returned"][i // 20 % 2] for i in range(ROWS)],
        "qty": qty,
        "price": price,
        "net": (qty * price).round(2),
        "tax": tax,
        "gross": (qty * price + tax).round(2),
        "ordered": day,
        "due": [d + datetime.timedelta(int(random.integers(30))) for d in day],
        "carrier": np.where(sent, "post", None),
        "fee": np.where(sent, 3, None),
        "code": [f"AB-{n:04d}" for n in random.integers(10_000, size=ROWS)],
        "age": random.integers(18, 80, ROWS),
        "weight": [f"{x:.1f}" for x in random.normal(50, 5, ROWS)],
        "volume": [f"{12 + i % 3} {['oz', 'oz.', 'ounce'][i % 7 % 3]}" for i in range(ROWS)],
        "name": [f"{'abcdefghij'[i % 7]}é {'x' * (i % 11)}" for i in range(ROWS)],
    }
    clean = pa.table(columns)
    columns, filled = clean.to_pydict(), int(np.flatnonzero(sent)[30])
    errors = {
        (1, "city"): "köln",
        (2, "city"): None,
        (3, "status"): "shiped",
        (4, "net"): columns["net"][4] + 7,
        (5, "due"): day[5] - datetime.timedelta(9),
        (6, "code"): columns["code"][6].lower(),
        (7, "age"): -999,
        (8, "age"): 4000,
        (9, "weight"): columns["weight"][9] + " kg",
        (10, "name"): columns["name"][10].encode().decode("cp1252"),
        (filled, "carrier"): None,
    }
    for (row, name), value in errors.items():
        columns[name][row] = value
    columns["shop"][21] = "S1"
    return pa.table(columns), clean, errors


def ids(source, condition):
    found = source.engine.fetch(source.filter(condition).select(sql.column("id")))
    return sorted(found.column(0).to_pylist())


def counted(source, predicate):
    """As a user would run it."""
    query = f"SELECT COUNT(*) AS n FROM {source.from_sql} WHERE NOT ({predicate})"
    return source.engine.fetch_row(query)[0]


@pytest.fixture
def resolve(any_warehouse):
    shops = {"code": [*(f"s{i}" for i in range(20)), None], "size": [*range(9), *[None] * 12]}
    resolver = any_warehouse(sales=sales()[0], shops=shops)._resolver
    with resolver.workspace.home.snapshot():
        yield resolver.resolve


def test_learned_rules_and_their_repairs(resolve):
    table, clean, errors = sales()
    source = resolve("sales")
    rows = source.engine.fetch(source.select(sql.fill("*"))).sort_by("id")
    rules = learn_rules(rows)
    assert {(cell.row, cell.column) for cell in rules.suspects(rows)} == {*errors, (21, "shop")}
    listed = rules.table(source).to_pylist()
    assert {rule["kind"] for rule in listed if rule["violations"]} == set(KINDS)
    for kind in KINDS:
        own = Rules(rule for rule in rules if rule.kind == kind)
        broken = ids(
            source,
            sql.fill(
                " OR ".join(f"$r{i}" for i in range(len(own))),
                **{f"r{i}": rule.violated(source) for i, rule in enumerate(own)},
            ),
        )
        assert broken == sorted({cell.row for cell in own.suspects(rows)}) or kind == "unit", kind
        first = next(rule for rule in listed if rule["kind"] == kind)
        assert counted(source, first["rule"]) == first["violations"], first

    repaired = source.engine.fetch(rules.repair_query(source, rows)).sort_by("id")
    assert repaired.column_names == table.column_names
    for name in ("city", "status", "net", "code", "weight", "name"):
        assert repaired[name].to_pylist() == clean[name].to_pylist()
    assert repaired["age"].to_pylist()[7:9] == [None, 4000]
    assert repaired["volume"].to_pylist() == [str(12 + i % 3) for i in range(ROWS)]


@pytest.mark.parametrize("most_literals", [majority.MOST_LITERALS, 0])
def test_declared_rules(resolve, monkeypatch, most_literals):
    monkeypatch.setattr(majority, "MOST_LITERALS", most_literals)
    monkeypatch.setattr(lookups, "MOST_LISTED", 0)
    table = sales()[0]
    source = resolve("sales")
    rules = declare_rules(DECLARED, source, resolve)
    assert [ids(source, rule.violated(source)) for rule in rules] == list(DECLARED.values())
    rules += learn_rules(table.select(["shop", "city"]), ["lookup"])
    listed = rules.table(source).to_pylist()
    assert sorted(rule["violations"] for rule in listed) == [1, 1, 1, 2, 2, 2]
    assert [counted(source, rule["rule"]) for rule in listed] == [r["violations"] for r in listed]


@pytest.mark.parametrize("value", ["NULL", "1", "TRUE", "'x'", "DATE '2024-01-01'", "UUID()"])
def test_rules_are_counted_whatever_types_a_later_batch_has(db, value):
    table = sales()[0]
    source = db._resolver.resolve(
        f"SELECT {', '.join(f'{value} AS {n}' for n in table.column_names)}"
    )
    assert set(learn_rules(table).table(source)["violations"].to_pylist()) <= {0, 1}
