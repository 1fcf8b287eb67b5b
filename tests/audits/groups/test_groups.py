import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sqlaudit import AuditError
from sqlaudit.stats.distributions import fisher_tail
from tests.counting import simulated

MODEL = {"actual": "y", "predicted": "p"}


def patterns(table):
    return [json.loads(text) for text in table["pattern"]]


@pytest.fixture(scope="module")
def adult(fixtures):
    return pd.read_parquet(fixtures / "adult.parquet")


def false_alarms(db, tables):
    results = (db.groups(simulated.noise(seed), **MODEL).summary for seed in range(tables))
    return sum(bool(summary["groups"] or summary["leads"]) for summary in results)


def recovered(db, seeds):
    hits = 0
    for seed in seeds:
        frame, groups = simulated.planted(seed)
        leads = db.groups(frame, **MODEL)["leads"].query("measure == 'accuracy'")
        hits += sorted(patterns(leads), key=len) == groups
    return hits


def test_noise_gives_groups_only_without_the_test_of_chance(db):
    assert false_alarms(db, 10) <= 1
    assert db.groups(simulated.noise(0), **MODEL, alpha=None).summary["groups"] > 20


@pytest.mark.slow
def test_noise_gives_a_group_in_at_most_one_table_in_twenty(db):
    assert false_alarms(db, 200) <= 10


def test_planted_groups_are_the_leads(db):
    assert recovered(db, [0, 1]) == 2


@pytest.mark.slow
def test_planted_groups_are_the_leads_nearly_always(db):
    assert recovered(db, range(100)) >= 95


@pytest.mark.parametrize("edge", [37, 60, 97])
def test_a_planted_threshold_is_one_lead(db, edge):
    random = np.random.default_rng(edge)
    frame = simulated.attributes(random, 100_000, [2, 3, 4]).assign(
        x=random.uniform(0, 100, 100_000)
    )
    frame = simulated.with_errors(frame, random, np.where(frame.x >= edge, 0.35, 0.1))
    [lead] = patterns(db.groups(frame, **MODEL)["leads"].query("measure == 'accuracy'"))
    assert list(lead) == ["x"]
    assert float(lead["x"].removeprefix(">= ")) == pytest.approx(edge, abs=1)


def test_an_empty_result_says_what_it_could_have_shown(db):
    result = db.groups(simulated.noise(1), **MODEL, measure="accuracy")
    assert "could have shown a gap of" in " ".join(str(result).split())
    gap = result.summary["detectable"][-1]
    assert gap["size"] == 200

    def found(extra, seed):
        random = np.random.default_rng(seed)
        frame = simulated.noise(seed).assign(a5=np.tile(list("abcdefghij"), 200))
        usual = 1 - result.summary["overall"]["accuracy"]
        frame = simulated.with_errors(frame, random, usual + extra * (frame.a5 == "a"))
        return not db.groups(frame, **MODEL, measure="accuracy").summary["passed"]

    assert sum(found(gap["gap"], seed) for seed in range(5)) >= 4
    assert sum(found(gap["gap"] / 4, seed) for seed in range(5)) <= 1


def test_fisher_tail_agrees_with_scipy():
    from scipy.stats import hypergeom

    for everything, bad, size in [(40, 9, 12), (5000, 400, 300), (10**7, 10**6, 3 * 10**6)]:
        spread = hypergeom(everything, bad, size)
        events = np.floor(spread.mean() + 1 + spread.std() * np.arange(5))
        ours = fisher_tail(events, np.full(5, float(size)), bad, everything)
        assert ours == pytest.approx(spread.sf(events - 1), rel=1e-5)


@pytest.mark.slow
def test_a_model_that_never_says_yes_to_a_woman(db, adult):
    women = adult.sex == "Female"
    broken = adult.assign(
        predicted=adult.predicted.mask(women, "<=50K"), score=adult.score.mask(women, 0.001)
    )
    model = {"actual": "income", "predicted": "predicted"}
    leads = patterns(db.groups(broken.drop(columns="score"), **model)["leads"])
    assert any(lead.get("sex") == "Female" for lead in leads)
    scored = db.groups(broken, **model, score="score", positive=">50K")["leads"]
    assert (patterns(scored)[0].get("sex"), scored["measure"][0]) == ("Female", "calibration")
    healthy = db.groups(adult, **model, score="score", positive=">50K", measure="calibration")
    assert healthy["leads"].empty


def test_compas_leads_name_race_and_no_tautology(db, data):
    table = data / "compas/compas-scores-two-years.csv"
    result = db.groups(table, actual="two_year_recid", predicted="score_text <> 'Low'")
    leads = result["leads"].set_index(["measure", "description"])["value"]
    assert round(leads["false_positive_rate", "race = African-American"], 4) == 0.4485
    assert set(result.summary["restating"]) == {"is_recid", "decile_score"}
    used = {name for table in ("leads", "groups") for p in patterns(result[table]) for name in p}
    assert not used & {"is_recid", "decile_score", "score_text", "two_year_recid"}
    assert len(str(result).splitlines()) <= 80


@pytest.mark.parametrize("weight", [None, "hours_per_week"])
def test_named_groups_agree_with_fairlearn(db, adult, weight):
    from fairlearn import metrics
    from sklearn.metrics import accuracy_score, precision_score

    adult = adult[:4000].assign(y=adult.income == ">50K", p=adult.predicted == ">50K")
    functions = {
        "accuracy": accuracy_score,
        "predictive_parity": lambda *a, **k: precision_score(*a, **k, zero_division=np.nan),
        "false_positive_rate": metrics.false_positive_rate,
        "false_negative_rate": metrics.false_negative_rate,
        "selection_rate": metrics.selection_rate,
    }
    weights = {name: {"sample_weight": adult[weight]} for name in functions} if weight else None
    theirs = metrics.MetricFrame(
        metrics=functions,
        y_true=adult.y,
        y_pred=adult.p,
        sensitive_features=adult[["sex", "race"]],
        sample_params=weights,
    ).by_group
    ours = db.groups(adult, **MODEL, columns=["age"], by=["sex", "race"], weight=weight)["by"]
    assert ours["pattern"].nunique() == 2 + 5 + 10
    compared = 0
    for pattern, measure, value in zip(patterns(ours), ours["measure"], ours["value"], strict=True):
        if len(pattern) == 2 and measure in functions and not np.isnan(value):
            assert value == pytest.approx(theirs.loc[(pattern["sex"], pattern["race"]), measure])
            compared += 1
    assert compared >= 45


def test_conditions_and_queries_select_what_they_say(warehouse, adult):
    rows = adult[:6000].drop(columns="score")
    rows.loc[::7, "income"] = None
    db = warehouse(t=rows)
    result = db.groups("t", actual="income", predicted="predicted", by="sex")
    assert result.summary["unjudged_rows"] == 858
    listed = pd.concat([result[name] for name in result.tables]).drop_duplicates("condition")
    counts = ", ".join(
        f"count(CASE WHEN {c} THEN 1 END) AS n{i}" for i, c in enumerate(listed.condition)
    )
    assert list(db.sql(f"SELECT {counts} FROM t").iloc[0]) == list(listed["size"])
    for lead in result["leads"].query("measure == 'accuracy'").itertuples():
        assert len(db.sql(lead.query)) == round(lead.size * (1 - lead.value)) > 0
        assert lead.low < lead.value < lead.high < lead.overall


class TestKindsOfModel:
    @pytest.fixture
    def frame(self):
        self.random = np.random.default_rng(0)
        frame = simulated.attributes(self.random, 6000, [2, 3, 4])
        self.bad = ((frame.a0 == "v1") & (frame.a2 == "v2")).to_numpy()
        return frame

    def only_lead(self, result, measure):
        leads = result["leads"]
        assert (patterns(leads), list(leads["measure"])) == ([{"a0": "v1", "a2": "v2"}], [measure])
        return leads["value"][0]

    def test_multiclass(self, db, frame):
        y = self.random.choice(list("rgb"), 6000)
        p = np.where(self.random.random(6000) < 0.1 + 0.5 * self.bad, self.random.permutation(y), y)
        result = db.groups(frame.assign(y=y, p=p, leak=y), **MODEL)
        assert self.only_lead(result, "accuracy") == pytest.approx((y == p)[self.bad].mean())
        assert list(result.summary["restating"]) == ["leak"]

    def test_a_category_that_decides_the_prediction_fails(self, db, frame):
        y, sex = self.random.integers(2, size=(2, 6000))
        table = frame.assign(y=y, p=sex, sex=np.where(sex, "M", "F"))
        result = db.groups(table, **MODEL)
        assert not result.summary["passed"]
        assert str(result).startswith("The prediction all but follows sex alone.")
        assert db.groups(table, **MODEL, exclude="sex").summary["passed"]

    def test_regression(self, db, frame):
        y, miss = self.random.normal(50, 9, 6000), self.random.normal(0, 1 + self.bad)
        result = db.groups(frame.assign(y=y, p=y + miss), **MODEL)
        assert self.only_lead(result, "absolute_error") == pytest.approx(abs(miss[self.bad]).mean())

    def test_loss_as_sql(self, db, frame):
        cost = self.random.lognormal(0.7 * self.bad)
        result = db.groups(frame.assign(cost=cost), loss="2 * cost")
        assert self.only_lead(result, "loss") == pytest.approx(2 * cost[self.bad].mean())

    def test_one_huge_loss_makes_no_group(self, db, frame):
        cost = np.append(self.random.lognormal(size=5999), 1e6)
        assert db.groups(frame.assign(cost=cost), loss="cost")["leads"].empty

    def test_selection_rate(self, db, frame):
        hired = self.random.random(6000) < 0.3 - 0.2 * self.bad
        result = db.groups(frame.assign(hired=hired), predicted="hired")
        assert self.only_lead(result, "selection_rate") == pytest.approx(hired[self.bad].mean())


@pytest.mark.parametrize(
    ("actual", "predicted", "positive"),
    [
        ("y", "p = 1", None),
        ("y = 1", "CAST(p AS DOUBLE)", None),
        ("if(y = 1, 'Yes', 'No')", "p", None),
        ("if(y = 1, 'yes', 'no')", "if(p = 1, 'yes', 'no')", "yes"),
        ("if(y = 1, 'ill', 'well')", "p > 0.5", "ill"),
    ],
)
def test_two_classes_however_they_are_spelled(db, actual, predicted, positive):
    frame = simulated.noise(3, rows=300)
    overall = db.groups(frame, actual=actual, predicted=predicted, positive=positive).summary[
        "overall"
    ]
    assert overall["accuracy"] == (frame.y == frame.p).mean()
    assert overall["false_positive_rate"] == frame.p[frame.y == 0].mean()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"actual": "income", "predicted": "predicted || '.'"}, r"'>50K' but .* '>50K\.'"),
        ({"actual": "income", "predicted": "score"}, "'>50K' but predicted holds fractions.*score"),
        ({"actual": "income = '>50K'", "predicted": "score"}, "as score"),
        ({"actual": "incom", "predicted": "predicted"}, "Did you mean 'income'"),
        ({"actual": "income", "predicted": "predicted", "measure": "equalized_odds"}, "positive"),
        ({"actual": "income", "predicted": "predicted", "measure": "acuracy"}, "'accuracy'"),
        ({"actual": "income", "predicted": "predicted", "positive": "rich"}, "not a class"),
        ({"actual": "income"}, "Say what to judge"),
        ({"loss": "race"}, "must be a number"),
        ({"loss": "age; DROP TABLE t"}, "no column"),
    ],
)
def test_mistakes_are_named(db, adult, settings, message):
    with pytest.raises(AuditError, match=message):
        db.groups(adult[:500], **settings)


def test_a_class_may_have_several_spellings(db):
    frame = simulated.noise(3, rows=300)
    spelled = frame.assign(y=np.where(frame.y, ["yes", "Yes", "YES"] * 100, "no"))
    assert (
        db.groups(spelled, **MODEL).summary["overall"]
        == db.groups(frame, **MODEL).summary["overall"]
    )


@pytest.mark.parametrize("actual", ["2 * y - 1", "y + 1"])
def test_two_codings_of_two_classes_are_not_three_classes(db, actual):
    frame = simulated.noise(3, rows=300)
    with pytest.raises(AuditError, match="but predicted holds 0 and 1"):
        db.groups(frame, actual=actual, predicted="p")
    positive = 1 if "-" in actual else 2
    named = db.groups(frame, actual=actual, predicted="p = 1", positive=positive)
    assert named.summary["overall"]["accuracy"] == (frame.y == frame.p).mean()


def test_nan_passes_no_threshold(warehouse):
    scores = pa.array([0.9, 0.1, np.nan] * 20, from_pandas=False)
    db = warehouse(t=pa.table({"g": list("ab") * 30, "y": [1, 0, 0] * 20, "s": scores}))
    summary = db.groups("t", actual="y", predicted="s >= 0.5").summary
    assert (summary["overall"]["accuracy"], summary["unjudged_rows"]) == (1, 20)


def test_selection_by_one_attribute_is_a_lead(db):
    frame = simulated.noise(0).assign(hired=lambda rows: rows.a0 == "v0")
    result = db.groups(frame, predicted="hired")
    assert {"a0": "v1"} in patterns(result["leads"])
    assert not result.summary["passed"]


def test_the_score_tells_which_class_is_positive(db, adult):
    model = {"actual": "income", "predicted": "predicted"}
    assert db.groups(adult[:900], **model, score="1 - score").summary["positive"] == "<=50K"
    with pytest.raises(AuditError, match="probability of '<=50K', not of '>50K'"):
        db.groups(adult[:900], **model, score="1 - score", positive=">50K")
    alone = db.groups(adult[:900], actual="income", score="score", positive=">50K").summary
    assert (
        alone["overall"]["accuracy"]
        == ((adult.score >= 0.5) == (adult.income == ">50K"))[:900].mean()
    )


def test_a_slope_is_one_lead_however_many_columns_measure_it(db):
    random = np.random.default_rng(0)
    size = random.lognormal(0, 0.6, 20_000)
    frame = pd.DataFrame({name: size * random.lognormal(0, 0.02, 20_000) for name in "abc"})
    assert len(db.groups(frame.assign(cost=random.exponential(size**2)), loss="cost")["leads"]) == 1


def test_a_class_that_is_never_predicted_leads_the_text(db):
    result = db.groups(simulated.noise(0).assign(p=0), **MODEL)
    assert str(result).startswith("The model never predicts 1.")


def test_thresholds_keep_to_the_edges_given(db):
    random = np.random.default_rng(0)
    age, y = random.integers(18, 90, 8000), random.integers(2, size=8000)
    p = y ^ (random.random(8000) < np.where(age >= 50, 0.4, 0.05))
    leads = db.groups(pd.DataFrame({"age": age, "y": y, "p": p}), **MODEL, bins={"age": [30, 65]})
    assert set(leads["leads"].description) <= {"age >= 30", "age >= 65", "age 30 to 64"}
    assert len(leads["leads"])
