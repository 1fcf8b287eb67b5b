"""What goes wrong when a model is released, and how it is told."""

import numpy as np
import pytest

from sqlaudit import AuditError
from tests.audits.groups.test_kinds import MODEL, ROWS, SCORED, expit, first, text
from tests.counting import simulated


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def scored(random):
    """A sound but weak model, whose scores stay near a half."""
    s = expit(random.normal(0, 0.5, ROWS))
    y = (random.random(ROWS) < s).astype(int)
    return simulated.attributes(random, ROWS, [2, 3, 6]).assign(s=s, y=y)


@pytest.fixture
def amounts(random):
    p = random.normal(50, 10, ROWS)
    return simulated.attributes(random, ROWS, [2, 3, 6]).assign(p=p, y=random.normal(p, 3))


def test_the_other_probability_of_a_weak_model_fails(db, scored):
    assert db.groups(scored, **SCORED).summary["passed"]
    result = db.groups(scored.assign(s=1 - scored.s), **SCORED)
    assert not result.summary["passed"] and "other class's probability" in text(result)


def test_a_dead_segment_that_sinks_the_auc_is_no_swap(db, scored, random):
    inside = scored.a2 == "v3"
    y = (random.random(ROWS) < np.where(inside, 0.3, scored.s / 25)).astype(int)
    result = db.groups(scored.assign(y=y, s=np.where(inside, 0, scored.s / 25)), **SCORED)
    assert result.summary["auc"] < 0.4 and first(result) == ("a2 = v3", "defect")


def test_no_range_is_added_to_rule_out_a_handful(db, amounts, random):
    amounts["x"] = random.random(ROWS)
    broken = amounts.p + 20 * ((amounts.a2 == "v3") & (amounts.x < 0.99))
    result = db.groups(amounts.assign(p=broken, old=amounts.p), **MODEL, baseline="old")
    assert result["leads"].query("fails").description.tolist() == ["a2 = v3"]
    assert text(result).count("ean absolute error is") == 1 and "rows: mean" not in text(result)


def test_scattered_missing_predictions_are_in_the_answer(db, amounts):
    row = np.arange(ROWS)
    table = amounts.assign(p=amounts.p.mask(row % 2 == 0), y=amounts.y.mask(row < 100))
    said = text(db.groups(table, **MODEL))
    assert "50.0% of rows have no prediction" in said
    assert "100 with no outcome and 3,950 with no prediction" in said


def test_a_regression_that_is_off_everywhere_is_said_to_be(db, amounts):
    assert "Over all rows" not in text(db.groups(amounts, **MODEL))
    assert "Over all rows, it predicts 53" in text(
        db.groups(amounts, actual="y", predicted="p + 3")
    )


def test_errors_below_the_tables_are_not_called_worse_or_hard(db, amounts, random):
    low = amounts.a0 == "v0"
    p = amounts.p + 1000 * ~low
    scale = np.where(low, np.where(amounts.a1 == "v0", 2, 1), 30)
    y = random.normal(p + 3 * (low & (amounts.a1 == "v1")), scale)
    result = db.groups(amounts.assign(p=p, y=y), **MODEL)
    assert first(result)[1] == "defect" and "Also worse" not in text(result)
    assert (result["leads"].query("kind == 'hard'").excess > 0).all()


def test_a_loss_of_ground_everywhere_is_in_the_answer(db, amounts, random):
    p = random.normal(amounts.p + 20 * (amounts.a2 == "v3"), 3)
    result = db.groups(amounts.assign(p=p, old=amounts.p), **MODEL, baseline="old")
    assert first(result) == ("a2 = v3", "defect") and "also worse for all rows" in text(result)


def test_a_score_among_many_classes_needs_its_class(db, scored):
    with pytest.raises(AuditError, match="probability of one class"):
        db.groups(scored, actual="a1", predicted="a1", score="s")
