"""The score, counterexamples and alternatives: the published example, and a brute-force oracle."""

import json
import random
import statistics
from fractions import Fraction
from itertools import combinations, pairwise, product

import pyarrow as pa
import pytest

from sqlaudit import AuditError
from tests.audits.critique.checks import check_printed


def test_the_published_example(db, fixtures):
    db.register("grades", fixtures / "students16.csv")
    result = db.critique(
        "SELECT address, avg(grade) FROM grades GROUP BY address",
        claim="R > U",
        filter_by=["gender", "school"],
        split_by=["failures"],
    )
    refinements = result["refinements"].set_index(["pattern", "split_by"])
    assert len(refinements) == 18
    assert refinements.weight.sum() == 8
    assert result.summary["score"] == pytest.approx(83 / 144)
    assert refinements.support['{"gender": "F"}', '["failures"]'] == pytest.approx(3 / 9)
    assert {'{"gender": "F"}', '{"school": "GP"}'} <= set(result["counterexamples"].pattern)
    check_printed(db, result)


def of_values(function):
    def aggregate(rows):
        values = [Fraction(row["y"]) for row in rows if row["y"] is not None]
        return function(values) if values else None

    return aggregate


def ratio(rows):
    total = of_values(sum)(rows)
    return None if total is None else total / sum(row["n"] for row in rows)


# Each with its oracle, and the value of a side that has no rows.
AGGREGATES = {
    "avg(y)": (of_values(statistics.mean), None),
    "sum(y)": (of_values(sum), 0),
    "count(*)": (len, 0),
    "count(DISTINCT y)": (lambda rows: len({row["y"] for row in rows} - {None}), 0),
    "min(y)": (of_values(min), None),
    "max(y)": (of_values(max), None),
    "sum(y) * 1.0 / sum(n)": (ratio, None),
    "percentile_cont(0.5) WITHIN GROUP (ORDER BY y)": (of_values(statistics.median), None),
}


def subsets(items, most):
    return [part for size in range(most + 1) for part in combinations(items, size)]


def brute_force(rows, aggregate, sides, filter_by, split_by, depth, weighted):
    function, absent = AGGREGATES[aggregate]
    rows = [row for row in rows if row["g"] in sides]

    def size(some):
        return sum(row["n"] if weighted else 1 for row in some)

    def values(some, split):
        keys = {tuple(row[a] for a in split) for row in some}
        parts = ([row for row in some if tuple(row[a] for a in split) == key] for key in keys)
        found = [value for part in parts if (value := function(part)) is not None]
        return found or ([] if absent is None else [absent])

    refinements = {}
    for names in subsets(filter_by, depth):
        for pattern in {frozenset((a, row[a]) for a in names) for row in rows}:
            inside = [row for row in rows if all(row[a] == value for a, value in pattern)]
            for split in subsets(split_by, depth - len(names)):
                each = [values([row for row in inside if row["g"] == g], split) for g in sides]
                if tuples := list(product(*each)):
                    ordered = sum(all(a > b for a, b in pairwise(t)) for t in tuples)
                    weight = Fraction(size(inside), size(rows))
                    refinements[pattern, split] = weight, Fraction(ordered, len(tuples))

    def score(within):
        chosen = [pair for (pattern, _), pair in refinements.items() if within <= pattern]
        return sum(w * s for w, s in chosen) / sum(w for w, _ in chosen)

    def most_general(patterns):
        return {p for p in patterns if p and not any(q and q < p for q in patterns)}

    failing = {p for (p, split), (_, support) in refinements.items() if not split and not support}
    good = {p for p, _ in refinements if score(p) >= Fraction(85, 100)}
    return refinements, score(frozenset()), most_general(failing), most_general(good)


def random_rows(rng):
    return [
        {
            "g": "ABC"[i] if i < 3 else rng.choice("AABBC"),
            "y": rng.choice([0, 1, 1, 2, 3, -1] + [None] * (i >= 3)),
            "n": rng.randint(1, 3),
            "a": rng.choice(["x", "y", None]),
            "b": rng.choice([1, 2, 2, None]),
            "c": rng.choice(["NULL", "", "o'k"]),
            "d": rng.choice([True, False]),
        }
        for i in range(rng.randint(8, 40))
    ]


def as_set(pattern):
    return frozenset(json.loads(pattern).items())


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(s, marks=pytest.mark.slow) for s in range(8, 32))]
)
def test_agrees_with_brute_force(warehouse, seed):
    rng = random.Random(seed)
    rows, aggregate = random_rows(rng), list(AGGREGATES)[seed % len(AGGREGATES)]
    sides = rng.sample("ABC", rng.choice([2, 2, 3]))
    names, cut = rng.sample("abcd", 4), rng.randint(1, 4)
    depth, weighted = rng.choice([1, 2, 3, None]), rng.random() < 0.3
    db = warehouse(t=pa.Table.from_pylist(rows))

    result = db.critique(
        f"SELECT g, {aggregate} FROM t GROUP BY g",
        claim=sides,
        filter_by=names[:cut],
        split_by=names[cut:],
        max_depth=depth,
        weight="n" if weighted else None,
    )

    refinements, score, counterexamples, alternatives = brute_force(
        rows, aggregate, sides, names[:cut], names[cut:], depth or 4, weighted
    )
    found = {
        (as_set(row.pattern), tuple(json.loads(row.split_by))): (row.weight, row.support)
        for row in result["refinements"].itertuples()
    }
    assert found == {key: pytest.approx(pair) for key, pair in refinements.items()}
    assert result.summary["score"] == pytest.approx(score)
    assert set(map(as_set, result["counterexamples"].pattern)) == counterexamples
    assert set(map(as_set, result["alternatives"].pattern)) == alternatives
    assert result["counterexamples"]["size"].is_monotonic_decreasing
    for row in result["counterexamples"].head(1).itertuples():
        size = "sum(n)" if weighted else "count(*)"
        assert db.sql(f"SELECT {size} FROM t WHERE {row.condition}").iloc[0, 0] == row.size
    check_printed(db, result, slices=1)


def test_sums_that_differ_only_by_rounding_error_tie(db):
    db.register("t", pa.table({"g": list("AABAB"), "k": list("xxxyy"), "y": [0.1, 0.2, 0.3, 5, 1]}))
    result = db.critique("SELECT g, sum(y) FROM t GROUP BY g", claim="A > B")
    assert list(result["counterexamples"].description) == ["k = x"]


def test_attributes_that_the_sides_share_filter_and_the_others_split(db):
    rows = {"g": list("AABB") * 9, "shared": list("xy") * 18, "own": list("pqrs") * 9}
    db.register("t", pa.table({**rows, "again": list("aabb") * 9, "y": range(36)}))
    summary = db.critique("SELECT g, avg(y) FROM t GROUP BY g").summary
    assert (summary["filter_by"], summary["split_by"]) == (["shared"], ["own"])
    assert set(summary["left_out"]) == {"g", "y", "again"}


def test_a_wide_table_gets_a_shallower_score_unless_depth_is_asked_for(db):
    rng = random.Random(0)
    columns = {f"c{i}": rng.choices("xy", k=40) for i in range(60)}
    db.register("t", pa.table({"g": list("AB") * 20, "y": range(40), **columns}))
    query = "SELECT g, avg(y) FROM t GROUP BY g"
    result = db.critique(query)
    assert result.summary["depth"] == 2
    assert "at most 2 at a time" in " ".join(str(result).split())
    with pytest.raises(AuditError, match="Lower max_depth to 2"):
        db.critique(query, max_depth=None)
