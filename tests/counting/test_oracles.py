"""Each counting verb against brute force, on both engines."""

import math

import numpy as np
import pyarrow as pa
import pytest

import sqlaudit
from sqlaudit.audits.label.objectives import RowErrors
from sqlaudit.counting.plans.covering import Blocks
from sqlaudit.counting.plans.direct import Direct
from sqlaudit.counting.plans.planner import PLANS, preferring
from tests.counting import oracles

MEASURES = [
    *("accuracy", "predictive_parity", "false_positive_rate", "false_negative_rate"),
    *("equalized_odds", "conditional_use_accuracy", "treatment_equality"),
]


class SmallBlocks(Blocks):
    fewest_cells = 10


PLANNED = [(SmallBlocks, "postgres"), (Direct, "postgres")]
PLANNED += [(SmallBlocks if plan is Blocks else plan, "duckdb_file") for plan in PLANS]


@pytest.fixture(params=PLANNED, ids=lambda pair: f"{pair[0].__name__}-{pair[1]}")
def planned(request):
    """A first seed, and a loader. Small tables take the plans that large ones would."""
    plan, engine = request.param
    warehouse = request.getfixturevalue(engine)

    def load(rows):
        db = warehouse(t=pa.Table.from_pylist(rows))
        if (plan, engine) != (SmallBlocks, "postgres"):
            return db
        return warehouse.opened.enter_context(sqlaudit.connect(warehouse.reader, max_fetch=0))

    with preferring(plan):
        yield 100 * (request.param_index % 3), load


def test_groups(planned):
    first, load = planned
    found = 0
    for seed in range(first, first + 14):
        rows, random = oracles.random_rows(seed), np.random.default_rng([seed, 1])
        names, measure = list(rows[0]), MEASURES[seed % 7]
        for i, row in enumerate(rows):
            row["y"] = i % 2
            row["p"] = row["y"] ^ int(i < 2 or random.random() < 0.3)
        size, depth = int(random.integers(1, 6)), int(random.integers(2, 6))
        delta = float(random.choice([0.05, 0.1, 0.2, 0.25]))
        db = load(rows)
        groups = db.groups(
            "t", actual="y", predicted="p", measure=measure, columns=names, alpha=None,
            min_size=size, delta=delta, max_depth=depth,
        )["groups"]  # fmt: skip
        listed = oracles.parsed(groups["pattern"])
        assert len(listed) == len(set(listed))
        assert set(listed) == oracles.failing_groups(rows, names, measure, size, delta, depth), seed
        assert list(groups["size"]) == [len(oracles.matching(rows, group)) for group in listed]
        found += len(listed)
    assert found > 30


def test_gaps(planned):
    first, load = planned
    for seed in range(first, first + 6):
        rows = oracles.random_rows(seed)
        names, size, depth = list(rows[0]), 1 + seed % 4, 2 + seed % 3
        db = load(rows)
        gaps = db.gaps("t", min_size=size, max_depth=depth, columns=names)["gaps"]
        every = oracles.patterns(rows, names, range(1, depth + 1))
        small = {pattern for pattern in every if len(oracles.matching(rows, pattern)) < size}
        listed = oracles.parsed(gaps["pattern"])
        assert set(listed) == oracles.most_general(small), seed
        assert list(gaps["size"]) == [len(oracles.matching(rows, gap)) for gap in listed]
        expected = [float(oracles.estimate(rows, (), gap)) for gap in listed]
        assert list(gaps["expected"]) == pytest.approx(expected)
        assert (np.diff(gaps["expected"] - gaps["size"]) < 1e-5).all()


@pytest.mark.parametrize("objective", ["rows", "groups"])
def test_label(planned, objective):
    first, load = planned
    for seed in range(first, first + 4):
        rows = oracles.random_rows(seed)
        names, max_size = list(rows[0]), 4 + 3 * (seed % 4)
        db = load(rows)
        label = db.label("t", max_size=max_size, objective=objective, columns=names)
        summary, chosen = label.summary, label.summary["attributes"]
        best = oracles.best_label_error(rows, max_size, objective)
        assert summary["max_error" if objective == "rows" else "mean_error"] == pytest.approx(best)
        errors = np.array(oracles.label_errors(rows, chosen, objective), dtype=float)
        reported = [summary[f"{name}_error"] for name in ("max", "mean", "std")]
        assert reported == pytest.approx([errors.max(), errors.mean(), errors.std()], abs=1e-6)
        assert summary["size"] <= max_size
        for pattern in oracles.patterns(rows, names, range(4)):
            low, high = label.bounds(dict(pattern))
            assert low <= len(oracles.matching(rows, pattern)) <= high
            estimate = oracles.estimate(rows, chosen, pattern)
            assert math.isclose(label.estimate(dict(pattern)), estimate, abs_tol=1e-9)


@pytest.mark.parametrize("objective", ["rows", "groups"])
def test_a_label_that_only_seems_to_fit_is_passed_over(db, monkeypatch, objective):
    monkeypatch.setattr("sqlaudit.counting.counter._WITNESSES", (1,))  # too few to rule any out
    for seed in range(4):
        rows = oracles.random_rows(seed)
        table = pa.Table.from_pylist(rows)
        summary = db.label(table, max_size=8, objective=objective, columns=list(rows[0])).summary
        best = oracles.best_label_error(rows, 8, objective)
        assert summary["max_error" if objective == "rows" else "mean_error"] == pytest.approx(best)
        assert summary["size"] <= 8


def test_sets_that_only_seem_to_fit_get_no_label_refused(db, monkeypatch):
    monkeypatch.setattr("sqlaudit.counting.counter._WITNESSES", (1,))
    monkeypatch.setattr("sqlaudit.audits.label.candidates.MAX_COUNTED_SETS", 50)
    codes = np.random.default_rng(0).integers(3, size=(10, 500))  # 45 pairs, and 120 triples
    table = pa.table(list(codes), names=list("abcdefghij"))
    assert db.label(table, max_size=8).summary["size"] <= 8
    with pytest.raises(sqlaudit.AuditError, match="120 sets of 3 attributes"):
        db.label(table, max_size=9)


@pytest.mark.parametrize(("others", "held"), [(6, 8), (26, 0)])
def test_a_wide_table_s_label_is_the_best_of_all_sets(db, monkeypatch, others, held):
    """By their shares the rows are all but impossible, unless the label has most of the copies."""
    random = np.random.default_rng(0)
    codes = [*[random.integers(8, size=200)] * 8, *random.integers(8, size=(others, 200))]
    table = pa.table(codes, names=[f"a{i}" for i in range(len(codes))])
    found = db.label(table, max_size=8).summary
    monkeypatch.setattr(RowErrors, "needs", lambda _: (np.zeros(len(codes)), 0))
    assert found["attributes"] == db.label(table, max_size=8).summary["attributes"]
    assert len(found["attributes"]) == held


def test_count(warehouse):
    rows = oracles.random_rows(7, width=4)
    db = warehouse(t=pa.Table.from_pylist(rows))
    for pattern in oracles.patterns(rows, list(rows[0]), range(3)):
        assert db.count("t", dict(pattern)) == len(oracles.matching(rows, pattern))


def test_a_gap_of_exactly_delta_counts(warehouse):
    """Accuracy is 0.8 overall and 0.7 in the group, and in floats 0.8 - 0.1 is more than 0.7."""
    table = {"g": ["a"] * 10 + ["b"] * 10, "y": [1] * 20, "p": [0] * 3 + [1] * 16 + [0]}
    db = warehouse(t=pa.table(table))
    settings = {
        "actual": "y",
        "predicted": "p",
        "measure": "accuracy",
        "alpha": None,
        "min_size": 10,
    }
    assert list(db.groups("t", delta=0.1, **settings)["groups"]["pattern"]) == ['{"g": "a"}']
    assert db.groups("t", delta=0.1000000000001, **settings)["groups"].empty
