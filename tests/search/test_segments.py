"""Drivers, through `critique`, on tables of events and tables of totals."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

from tests.counting import simulated

ROWS = 20_000
SEGMENT = {"a0": "v1", "a2": "v2"}


def drivers(db, frame, aggregate):
    db.register(
        "t", frame.assign(month=np.where(frame.later, "2024-02", "2024-01")).drop(columns="later")
    )
    return db.critique(f"SELECT month, {aggregate} FROM t GROUP BY month")["drivers"]


def patterns(found):
    return [json.loads(text) for text in found["pattern"]]


def inside(frame):
    return (frame.a0 == "v1") & (frame.a2 == "v2") & frame.later


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def events(random):
    frame = simulated.attributes(random, ROWS, [2, 3, 4]).assign(later=random.random(ROWS) < 0.5)
    return frame.assign(level=0.1 + 0.25 * frame.a1.cat.codes)


@pytest.fixture
def totals(random):
    """A row for each cell, day and side, of very different sizes."""
    cells = [[f"v{i}" for i in range(size)] for size in (2, 3, 4)]
    frame = pd.DataFrame(
        product(*cells, [False, True], range(7)), columns=["a0", "a1", "a2", "later", "i"]
    )
    sizes = np.repeat(random.lognormal(7, 1, 24), 14) * random.lognormal(0, 0.05, len(frame))
    return frame.drop(columns="i").assign(visits=sizes.round())


@pytest.mark.parametrize("aggregate", ["avg(y)", "sum(y)", "avg(y + 1.7e9)", "avg(y - 0.3)"])
def test_a_drop_is_found_and_its_contribution_is_exact(db, events, random, aggregate):
    events["y"] = (
        random.random(ROWS) < events.pop("level") * np.where(inside(events), 0.3, 1)
    ) * 1.0
    found = drivers(db, events, aggregate)
    assert patterns(found) == [SEGMENT]
    own = events[(events.a0 == "v1") & (events.a2 == "v2")].groupby("later").y
    expected = own.sum().diff().iloc[1] if "sum" in aggregate else own.mean().diff().iloc[1] / 8
    assert abs(found["contribution"][0]) == pytest.approx(
        -expected, rel=1e-9 if "sum" in aggregate else 0.1
    )


@pytest.mark.parametrize("change", [lambda p: p, lambda p: 0.6 * p, lambda p: p + 0.15])
def test_an_even_change_has_no_driver(db, events, random, change):
    level = events.pop("level")
    events["y"] = (random.random(ROWS) < np.where(events.later, change(level), level)).astype(int)
    assert drivers(db, events, "avg(y)").empty


def test_a_segment_may_drive_by_its_size(db, events, random):
    events["y"] = (random.random(ROWS) < np.where(events.a2 == "v0", 0.05, 0.4)).astype(int)
    surge = events[(events.a2 == "v0") & events.later]
    found = drivers(db, pd.concat([events, surge]).drop(columns="level"), "avg(y)")
    assert patterns(found) == [{"a2": "v0"}]
    assert found["share"][0] == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("aggregate", ["sum(orders)", "sum(orders) / sum(visits)"])
@pytest.mark.parametrize("left", [0.7, 1])
def test_a_table_of_totals_is_compared_cell_by_cell(db, totals, random, aggregate, left):
    rate = np.where(inside(totals), left, 1) * np.where(totals.later, 0.09, 0.1)
    totals["orders"] = random.binomial(totals.visits.astype(int), rate)
    assert patterns(drivers(db, totals, aggregate)) == [SEGMENT] * (left < 1)


def test_a_rate_may_rise_from_nothing(db, totals):
    totals["orders"] = (totals.visits * 0.1 * inside(totals)).round()
    assert patterns(drivers(db, totals, "sum(orders) / sum(visits)")) == [SEGMENT]


@pytest.mark.parametrize("usual", [0.01, 0.02])
def test_cells_with_no_events_do_not_hide_a_rise_in_a_rare_rate(db, totals, random, usual):
    rate = np.where(inside(totals), 2, 1) * usual * (totals.a1 != totals.a2)
    totals["orders"] = random.binomial(totals.visits.astype(int), rate)
    assert patterns(drivers(db, totals, "sum(orders) / sum(visits)")) == [SEGMENT]
