"""Each plan against pandas on a table wide enough to need it, and the guided walk."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from sqlaudit.counting import walk as walking
from sqlaudit.counting.columns import ColumnOptions, choose_columns
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.plans import pivot
from sqlaudit.counting.plans.planner import PLANS, preferring
from sqlaudit.engines import sql
from sqlaudit.profiles.tallies import Tally
from sqlaudit.sources.source import Source


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("depth", [2, 3, 4])
def test_a_plan_counts_exactly(db, plan, depth):
    random = np.random.default_rng(depth)
    sizes = [2, 12, 3, 7, 2, 5, 11, 2, 4]
    codes = np.column_stack([random.permutation(np.arange(900) % size) for size in sizes])
    codes[:400, :] = 0  # so that one counter of each attribute is nearly full
    frame = pd.DataFrame(codes).add_prefix("a").assign(u=random.random(900), v=random.random(900))
    local = db._workspace.local
    with db._workspace.run(), preferring(plan):
        source = Source.of(local, local, local.attach(frame), "t")
        attributes = choose_columns(source, ColumnOptions(exclude=["u", "v"])).attributes()
        tallies = {name: Tally(sql.fill(f"{name} < 0.3")) for name in "uv"}
        counter = Counter(source, attributes, tallies, depth)
        members = np.sort([random.choice(len(sizes), depth, replace=False) for _ in range(60)])
        values = np.take_along_axis(codes[random.integers(900, size=60)], members, axis=1)
        patterns = np.unique(counter.items.first[members] + values, axis=0)
        found = counter.count(patterns)
    has = codes[:, counter.items.attribute[patterns]] == counter.items.code[patterns]
    adds = np.column_stack([np.ones(900), frame.u < 0.3, frame.v < 0.3])
    assert (found == has.all(axis=2).T @ adds).all()


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_a_pivot_counts_exactly_in_many_statements(db, monkeypatch, depth):
    for name, most in {"_BLOCK_CELLS": 700, "_BLOCKS_PER_QUERY": 3, "_LANES_PER_QUERY": 2}.items():
        monkeypatch.setattr(pivot, name, most)
    test_a_plan_counts_exactly(db, pivot.Pivot, depth)


def test_patterns_are_spelled_alike_in_any_number_of_parts(db, monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).integers(4, size=(200, 4))).add_prefix("é")
    whole = db.gaps(frame, min_size=12)
    monkeypatch.setattr("sqlaudit.counting.items._SPELLED_AT_ONCE", 7)
    parts = db.gaps(frame, min_size=12)
    assert parts["gaps"].equals(whole["gaps"])
    assert str(parts) == str(whole)
    assert set(whole["gaps"].description.str.count(" = ")) == {2, 3}


def levels(families, promise):
    seen = []

    def visit(level):
        seen.append(level)
        return (level.patterns[:, 0] != 0) | (level.patterns[:, -1] != 9)

    return seen, walking.walk(np.arange(len(families)), families, 3, visit, promise=promise)


def test_a_walk_within_the_budget_is_exhaustive():
    seen, exhaustive = levels(np.arange(60) // 2, lambda level: pytest.fail("guided"))
    assert exhaustive is None
    assert len(seen[2].patterns) == 4060 * 8 - 56


def test_a_walk_past_the_budget_extends_the_best_pairs():
    families = np.arange(2 * walking.BUDGET_COLUMNS + 2) // 2
    (_, pairs, triples), exhaustive = levels(families, lambda level: -level.patterns.sum(axis=1))
    assert exhaustive == 2
    found = set(map(tuple, triples.patterns.tolist()))
    assert {(0, 2, item) for item in range(4, len(families))} - found == {(0, 2, 9)}
    assert (100, 102, 104) not in found
    for i in range(3):
        assert (pairs.patterns[triples.parents[:, i]] == np.delete(triples.patterns, i, 1)).all()


def test_counting_the_wrong_rows_first_loses_no_pattern_with_enough_of_them(db):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(10, size=(4000, 22))).add_prefix("a")
    frame["u"] = random.random(4000) - 0.5 * ((frame.a1 == 1) & (frame.a7 == 2))
    local = db._workspace.local
    with db._workspace.run():
        source = Source.of(local, local, local.attach(frame), "t")
        attributes = choose_columns(source, ColumnOptions(exclude="u")).attributes()
        counter = Counter(source, attributes, {"wrong": Tally(sql.fill("u < 0.1"))}, 2)
        pairs = np.argwhere(np.less.outer(counter.items.attribute, counter.items.attribute))
        screened, full = counter.count(pairs, fewest=10), counter.count(pairs)
        cells = counter.cells(list(combinations(range(22), 2)) * 5)
    enough = full[:, 1] >= 10
    assert 0 < enough.mean() < 0.1
    assert (screened == full * enough[:, None]).all()
    assert cells.sums[cells.which == 0, 0].tolist() == frame.groupby(["a0", "a1"]).size().tolist()


def test_a_sample_proves_groups_large_and_the_small_ones_are_still_counted(db):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(2, size=(10_000, 28))).add_prefix("a")
    frame = frame[(frame.a3 + frame.a9 + frame.a20 < 3) | (frame.index < 100)]
    sampled = []
    db._workspace.watcher = lambda query: sampled.append("HASH(rowid)" in query.sql)
    gaps = db.gaps(frame)["gaps"]
    assert any(sampled)
    assert gaps["description"].tolist() == ["a3 = 1, a9 = 1, a20 = 1"]
    assert gaps["size"][0] == (frame.a3 + frame.a9 + frame.a20 == 3).sum()
