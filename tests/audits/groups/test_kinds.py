"""Defects, groups that got worse, and hard rows."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from sqlaudit import AuditError
from tests.counting import simulated

ROWS = 8000
SCORED = {"actual": "y", "score": "s"}
MODEL = {"actual": "y", "predicted": "p"}


def text(result):
    return " ".join(str(result).split())


def first(result):
    lead = result["leads"].iloc[0]
    return lead.description, lead.kind


def expit(x):
    return 1 / (1 + np.exp(-x))


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def frame(random):
    """A sound model, for which the rows with a0 = v0 are near a coin toss."""
    frame = simulated.attributes(random, ROWS, [2, 3, 6])
    margin = random.normal(size=ROWS) * np.where(frame.a0 == "v0", 1, 4)
    return frame.assign(s=expit(margin), y=(random.random(ROWS) < expit(margin)).astype(int))


@pytest.fixture
def inside(frame):
    return (frame.a2 == "v3").to_numpy()


@pytest.mark.parametrize(
    "score", ["s", "ln(s / (1 - s))", "round(100 * s * s)", "s / (s + 9 * (1 - s))"]
)
def test_hard_rows_pass_whatever_the_scale_of_the_scores(db, frame, score):
    result = db.groups(frame, actual="y", score=score, predicted="s >= 0.5")
    assert first(result) == ("a0 = v0", "hard")
    assert result.summary["passed"] and text(result).startswith("The model has no defect")
    assert result.summary["calibrated"] or not score.startswith(("ln", "round"))


def test_hard_rows_fail_a_measure_asked_for_or_a_model_without_scores(db, frame):
    asked = db.groups(frame, **SCORED, measure="accuracy")
    assert (first(asked), asked.summary["passed"]) == (("a0 = v0", "hard"), False)
    plain = db.groups(frame, actual="y", predicted="s >= 0.5")
    assert plain["leads"].kind.isna().all() and not plain.summary["passed"]
    assert plain["leads"].pattern.is_unique and text(plain).count("With score") == 1


def test_shuffled_scores_are_a_defect_with_its_auc(db, frame, random, inside):
    frame.loc[inside, "s"] = random.permutation(frame.s[inside])
    result = db.groups(frame, **SCORED, by="a2")
    assert (first(result), result.summary["passed"]) == (("a2 = v3", "defect"), False)
    expected = {f"a2 = {name}": metrics.roc_auc_score(x.y, x.s) for name, x in frame.groupby("a2")}
    aucs = result["by"].query("measure == 'auc'").set_index("description").value
    assert aucs.to_dict() == pytest.approx(expected, abs=1e-3)
    assert result["leads"].auc[0] == pytest.approx(expected["a2 = v3"], abs=1e-3)


def test_flipped_labels_of_a_rare_outcome_are_a_defect_and_a_leak_is_not(db, frame, random, inside):
    s = expit(random.normal(-5, 1.5, ROWS))
    y = (random.random(ROWS) < s).astype(int)
    flipped = db.groups(frame.assign(y=y ^ inside, s=s), **SCORED)
    assert flipped["leads"].query("fails").description.tolist() == ["a2 = v3"]
    leaking = db.groups(frame.assign(y=y, s=s, leak=y), **SCORED).summary
    assert leaking["passed"] and list(leaking["restating"]) == ["leak"]


@pytest.mark.parametrize("dead", [0, 0.5])
def test_a_dead_segment_of_a_rare_outcome(db, frame, random, inside, dead):
    s = expit(random.normal(-4.5, 1, ROWS))
    rare = frame.assign(y=(random.random(ROWS) < s).astype(int), s=np.where(inside, dead, s))
    assert first(db.groups(rare, **SCORED)) == ("a2 = v3", "defect")


@pytest.mark.parametrize(
    ("bug", "measure"),
    [(lambda p, r: p, None), (lambda p, r: p * 0.7, "bias"), (lambda p, r: p * 100, "bias"),
     (lambda p, r: p * r.lognormal(-0.2, 0.6, ROWS), "spread")],
)  # fmt: skip
def test_a_regression_is_judged_by_the_size_of_its_predictions(
    db, frame, random, inside, bug, measure
):
    p = random.lognormal(3 + 2 * (frame.a0 == "v0"), 0.5)
    table = frame.assign(
        y=p * random.gamma(25, 1 / 25, ROWS), p=np.where(inside, bug(p, random), p)
    )
    result = db.groups(table, **MODEL)
    assert first(result) == (("a2 = v3", "defect") if measure else ("a0 = v0", "hard"))
    assert result.summary["passed"] == (measure is None)
    assert (measure or "absolute_error") in result["leads"].measures[0].split(",")


@pytest.mark.parametrize("measure", ["precision", "recall", "f1"])
def test_measures_agree_with_scikit_learn(db, frame, measure):
    lead = db.groups(frame, **SCORED, measure=measure)["leads"].iloc[0]
    rows = frame[frame.a0 == "v0"]
    assert lead.description == "a0 = v0" and lead.low < lead.value < lead.high < lead.overall
    assert lead.value == pytest.approx(getattr(metrics, f"{measure}_score")(rows.y, rows.s >= 0.5))


class TestEarlier:
    @pytest.mark.parametrize("model", [SCORED, {"actual": "y", "predicted": "s >= 0.5"}])
    def test_a_baseline(self, db, frame, random, inside, model):
        noisy = np.where(random.random(ROWS) < 0.2, random.permutation(frame.s), frame.s)
        frame["old"] = noisy
        assert db.groups(frame, **model, baseline="old").summary["passed"]
        frame["s"] = np.where(inside & (random.random(ROWS) < 0.6), 1 - frame.s, frame.s)
        result = db.groups(frame, **model, baseline="old")
        assert result["leads"].query("fails").description.tolist() == ["a2 = v3"]
        assert "worse" in result["leads"].measures[0]

    def test_a_model_that_is_worse_everywhere(self, db, frame, random):
        y = random.normal(size=ROWS)
        table = frame.assign(y=y, p=random.normal(y, 0.4), old=random.normal(y, 0.3))
        assert first(db.groups(table, **MODEL, baseline="old")) == ("all rows", "worse")

    @pytest.mark.parametrize("how", ["baseline", "reference"])
    def test_only_a_new_defect_fails(self, db, frame, inside, how):
        broken = frame.assign(s=frame.s.mask(inside, 0.01))
        for earlier, passes in ((broken, True), (frame, False)):
            given = {"baseline": "old"} if how == "baseline" else {"reference": earlier[::2]}
            result = db.groups(broken.assign(old=earlier.s), **SCORED, **given, exclude="old")
            assert (first(result), result.summary["passed"]) == (("a2 = v3", "defect"), passes)

    def test_a_reference(self, db, frame, random, inside):
        then, same, now = (
            simulated.with_errors(frame.drop(columns="s"), random, rate)
            for rate in (np.where(frame.a0 == "v0", 0.3, 0.1) + np.outer([0, 0, 0.2], inside))
        )
        assert db.groups(same, **MODEL, reference=then).summary["passed"]
        result = db.groups(now, **MODEL, reference=then)
        lead = result["leads"].iloc[0]
        assert (first(result), lead["size"]) == (("a2 = v3", "worse"), inside.sum())
        assert lead.before == pytest.approx((then.y == then.p)[inside].mean())
        assert not result.summary["passed"] and "where it was" in text(result)

    def test_mistakes_are_named(self, db, frame):
        with pytest.raises(AuditError, match=r"In the reference: .*'s'"):
            db.groups(frame, **SCORED, reference=frame.drop(columns="s"))
        with pytest.raises(AuditError, match="needs actual"):
            db.groups(frame, predicted="s > 0.5", baseline="y")


def test_customers_are_units_and_a_real_gap_still_shows(db, random):
    plans = simulated.attributes(random, 300, [3, 4, 5]).assign(customer_id=np.arange(300))
    frame = plans.loc[plans.index.repeat(30)].reset_index(drop=True)
    own = random.beta(1, 5, 300)[frame.customer_id]

    def attributes(rate, **options):
        leads = db.groups(simulated.with_errors(frame, random, rate), **MODEL, **options)["leads"]
        return [p for p in map(json.loads, leads.pattern) if "customer_id" not in p]

    assert attributes(own, unit=False) and not attributes(own)
    assert attributes(own + 0.2 * (frame.a0 == "v1"))[0] == {"a0": "v1"}


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("merchant == 1077", "merchant = 1077"),
        ("shop == 's77'", "shop = s77"),
        ("at.dt.day_of_week == 6", "weekday of at = Sunday"),
        ("at.dt.hour == 3", "hour of at = 3"),
        ("at.dt.day_of_year == 45", "day of at = 2024-02-14"),
        ("64 <= at.dt.day_of_year <= 70", "week of at = 2024-03-04"),
    ],
)
def test_an_id_or_a_part_of_the_time_is_a_lead(db, frame, random, rows, words):
    frame = frame.drop(columns="s").assign(
        merchant=random.integers(1000, 1150, ROWS),
        shop=[f"s{i}" for i in random.integers(150, size=ROWS)],
        at=pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(3000, size=ROWS), "h"),
    )
    inside = frame.eval(rows, engine="python")
    db.register("t", simulated.with_errors(frame, random, np.where(inside, 0.9, 0.1)))
    leads = db.groups("t", **MODEL)["leads"]
    assert leads.description.tolist() == [words]
    assert len(db.sql(f"FROM t WHERE {leads.condition[0]}")) == leads["size"][0] == inside.sum()


def test_a_multiclass_lead_names_its_confusion(db, frame, random, inside):
    chances = random.dirichlet([0.2] * 3, ROWS)
    classes = np.array(["cat", "dog", "fox"])
    y = classes[(random.random((ROWS, 1)) > chances.cumsum(axis=1)).sum(axis=1)]
    p = np.where(inside & (y == "fox"), "dog", classes[chances.argmax(axis=1)])
    table = frame.assign(
        y=y, p=p, **{f"p_{name}": x for name, x in zip(classes, chances.T, strict=True)}
    )
    result = db.groups(table, **MODEL)
    [lead] = result["leads"].itertuples()
    assert (lead.description, lead.confused_actual, lead.confused_predicted) == (
        "a2 = v3",
        "fox",
        "dog",
    )
    assert result.summary["confusion"]["counts"] == metrics.confusion_matrix(y, p).tolist()
    recalls = [entry["recall"] for entry in result.summary["recall"]]
    assert recalls == pytest.approx(metrics.recall_score(y, p, average=None))
    assert result.summary["left_out"]["p_dog"] == "the model's output"
