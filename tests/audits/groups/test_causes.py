"""A fault is laid at the segment that has it, and a model's ordinary flaws are no faults."""

import numpy as np
import pytest

from tests.audits.groups.test_kinds import MODEL, ROWS, SCORED, expit, first, text
from tests.counting import simulated

BROKEN = ("a2 = v3", "defect")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def frame(random):
    return simulated.attributes(random, ROWS, [2, 3, 6])


@pytest.fixture
def inside(frame):
    return (frame.a2 == "v3").to_numpy()


def drawn(random, chances):
    return (random.random(len(chances)) < chances).astype(int)


def failing(result):
    return result["leads"].query("fails").description.tolist()


def test_a_fault_is_not_laid_where_it_merely_shows_most(db, frame, random, inside):
    s = expit(random.normal(np.where(frame.a1 == "v0", 5, -6), 1.5))
    table = frame.assign(y=drawn(random, s), s=s)
    table.loc[inside, "s"] = random.permutation(s[inside])
    result = db.groups(table, **SCORED)
    assert failing(result) == ["a2 = v3"] and not result.summary["calibrated"]


def test_flipped_labels_do_not_discredit_the_scores_but_class_weights_do(db, frame, random):
    s = expit(random.normal(-5, 1.5, ROWS))
    y = drawn(random, s)
    flipped = db.groups(frame.assign(y=y ^ (frame.a1 == "v0"), s=s), **SCORED)
    assert failing(flipped) == ["a1 = v0"] and not flipped.summary["calibrated"]
    weighted = db.groups(frame.assign(y=y, s=s / (s + (1 - s) / 30)), **SCORED).summary
    assert weighted["calibrated"] and weighted["passed"]


def test_a_faint_fault_is_named_whole_unless_it_lies_in_a_part(db, frame, random):
    p, segment = random.normal(50, 10, ROWS), frame.a1 == "v0"
    table, part = frame.assign(y=random.normal(p, 3)), segment & (frame.a2 == "v3")
    faint = db.groups(table.assign(p=p + 2 * segment + part), **MODEL)
    assert failing(faint) == ["a1 = v0"]
    assert failing(db.groups(table.assign(p=p + 3 * part), **MODEL)) == ["a1 = v0, a2 = v3"]


def test_the_lowest_predictions_may_be_shrunk_but_not_dead(db, frame, random):
    x = random.uniform(10, 100, ROWS)
    table = frame.assign(x=x, y=random.normal(x, x / 30))
    assert db.groups(table.assign(p=np.fmax(x, 9 + x / 4)), **MODEL, columns="x").summary["passed"]
    dead = db.groups(table.assign(p=x * (x > 12)), **MODEL, columns="x")
    assert not dead.summary["passed"]


def test_shuffled_predictions_are_a_defect_and_as_wide_noise_is_hard(db, frame, random, inside):
    p = random.normal(size=ROWS)
    shuffled = frame.assign(y=random.normal(p), p=np.where(inside, random.permutation(p), p))
    assert first(db.groups(shuffled, **MODEL)) == BROKEN
    noisy = frame.assign(y=random.normal(p, 1 + 0.7 * inside), p=p)
    assert first(db.groups(noisy, **MODEL)) == ("a2 = v3", "hard")


def test_a_regression_is_off_everywhere_only_if_no_segment_accounts_for_it(db, frame, random):
    p = random.lognormal(3 + (frame.a1 == "v0"), 0.5)
    table = frame.assign(y=random.normal(p, p / 20), p=p)
    result = db.groups(table, actual="y", predicted="1.3 * p")
    assert text(result).startswith("The model is off everywhere")
    assert not result.summary["passed"] and not failing(result)
    half = db.groups(table.assign(p=p * np.where(frame.a0 == "v0", 1.3, 1)), **MODEL)
    assert failing(half) == ["a0 = v0"] and "everywhere" not in text(half)


def test_a_segment_with_no_positives_can_get_worse(db, frame, random):
    calm = (frame.a1 == "v0") & (frame.a0 == "v0")
    frame["segment"], s = calm, np.where(calm, 1e-4, expit(random.normal(-4.5, 1, ROWS)))
    old = np.where(calm, s, expit(np.log(s / (1 - s)) + random.normal(0, 3, ROWS)))
    table = frame[["segment", "a2"]].assign(y=drawn(random, s), old=old)
    assert db.groups(table.assign(s=s), **SCORED, baseline="old").summary["passed"]
    result = db.groups(table.assign(s=s + 0.012 * calm), **SCORED, baseline="old")
    assert "worse" in result["leads"].measures[0] and failing(result) == ["segment = True"]


def test_the_classes_probabilities_tell_hard_rows_from_defects(db, frame, random, inside):
    margins = random.normal(size=(ROWS, 3)) * np.where(frame.a0 == "v0", 1, 4)[:, None]
    chances = np.exp(margins) / np.exp(margins).sum(axis=1, keepdims=True)
    y = (random.random((ROWS, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    table = frame.assign(p=chances.argmax(axis=1), **{f"p_{i}": chances[:, i] for i in range(3)})
    sound = db.groups(table.assign(y=y), **MODEL)
    assert first(sound) == ("a0 = v0", "hard") and sound.summary["passed"]
    broken = db.groups(table.assign(y=np.where(inside, random.permutation(y), y)), **MODEL)
    assert first(broken) == BROKEN and "of its predictions are right, where it" in text(broken)


def test_error_rates_make_leads_only_at_the_users_threshold(db, frame, random):
    s = expit(random.normal(np.where(frame.a0 == "v0", -2, 2)))
    table = frame.assign(y=drawn(random, s), s=s)
    ours, theirs = (db.groups(table, **SCORED, predicted=p) for p in (None, "s >= 0.5"))
    assert ours["leads"].empty and "false_negative_rate" in set(theirs["leads"].rate)
    assert ours.summary["overall"] == pytest.approx(theirs.summary["overall"])


def test_a_segment_that_fills_the_lowest_predictions_is_still_judged(db, frame, random, inside):
    p = np.where(inside, random.uniform(8, 14, ROWS), random.uniform(40, 120, ROWS))
    table = frame.assign(y=random.normal(p, np.where(inside, 8, 20)), p=p)
    assert db.groups(table, **MODEL).summary["passed"]
    assert failing(db.groups(table.assign(p=p * (1 + inside)), **MODEL)) == ["a2 = v3"]


def test_stretched_predictions_are_off_everywhere_though_their_mean_is_right(db, frame, random):
    p = random.laplace(0, 30, ROWS)
    table = frame.assign(x=p + random.normal(0, 20, ROWS), y=random.normal(p, 10))
    assert db.groups(table.assign(p=p), **MODEL).summary["passed"]
    result = db.groups(table.assign(p=1.3 * p), **MODEL)
    assert "rises by 1, they change by 0.7" in text(result) and not result.summary["passed"]


def test_a_negligible_bias_is_told_and_passes(db, frame, random, inside):
    p = random.normal(500, 100, ROWS)
    table = frame.assign(y=random.normal(p, 3), p=p + 3 * inside)
    result = db.groups(table, **MODEL)
    assert first(result) == BROKEN and result.summary["passed"] and "Too small" in text(result)
    assert failing(db.groups(table, **MODEL, delta=0.01)) == ["a2 = v3"]


def test_noise_along_a_number_does_not_hide_a_fault_within_it(db, frame, random, inside):
    x, p = random.uniform(size=ROWS), random.normal(50, 10, ROWS)
    frame["shop"] = inside & (x < 0.15)
    table = frame[["shop"]].assign(x=x, y=random.normal(p, np.where(x < 0.3, 4, 1)))
    assert failing(db.groups(table.assign(p=p), **MODEL))[0].startswith("x < 0.")
    assert failing(db.groups(table.assign(p=p + 5 * frame.shop), **MODEL))[0] == "shop = True"


def test_a_range_that_settles_the_outcome_is_blamed_only_for_its_own_fault(db, frame, random):
    x, segment = random.uniform(size=ROWS), frame.a1 == "v0"
    s = expit(200 * (x - 0.98))
    table = frame[["a1"]].assign(x=x, y=drawn(random, s))
    for dead, named in ((segment, "a1 = v0"), (x > 0.98, "x >= 0.9")):
        result = db.groups(table.assign(s=s * ~dead), **SCORED, columns=["a1", "x"])
        assert named in failing(result)[0]


def test_the_text_has_three_defects_and_no_error_that_is_barely_worse(db, frame, random):
    shop, p = random.integers(20, size=ROWS), random.normal(50, 10, ROWS)
    errors = np.where(shop < 5, 3.3, random.normal(0, 4, ROWS))
    table = frame[["a0"]].assign(shop=[f"s{i}" for i in shop], y=p + errors, p=p)
    result = db.groups(table, **MODEL)
    assert "And 2 more defects." in text(result) and "Also worse" not in text(result)
    assert "Also worse" in text(db.groups(table.assign(p=p - 9 * (shop == 0)), **MODEL))
