import datetime
import json

import numpy as np
import pandas as pd
import pytest

import sqlaudit
from sqlaudit import AuditError
from tests.counting import simulated


@pytest.fixture(scope="module")
def people():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": random.integers(18, 80, 3000),
            "joined": [datetime.date(2015, 1, 1) + datetime.timedelta(day) for day in range(3000)],
            "town": [f"town {n}" for n in np.minimum(random.geometric(0.04, 3000), 90)],
            "plan": random.choice(["free", "paid, yearly", None], 3000),
        }
    )


@pytest.fixture
def label(db, people, tmp_path):
    people.to_parquet(tmp_path / "secret.parquet")
    bins = {"age": [30, 65], "joined": ["2020-01-01"]}
    db.label(tmp_path / "secret.parquet", attributes=["age", "plan"], bins=bins).write(
        tmp_path / "label.json"
    )
    return sqlaudit.load_label(tmp_path / "label.json")


def test_raw_values_find_their_range_and_lists_sum(label, people):
    assert label.estimate({"AGE": 30}) == people.age.between(30, 64).sum()
    assert label.estimate({"age": [20, 21, 70]}) == (~people.age.between(30, 64)).sum()
    assert label.estimate({"joined": datetime.date(2019, 12, 31)}) == pytest.approx(1826)
    both = ((people.age >= 65) & people.plan.isna()).sum()
    assert label.bounds({"age": ">= 65", "plan": None}) == (both, both)
    assert label.estimate({"plan": "gold"}) == 0


def test_a_pooled_value_is_not_zero(label, people):
    counts = people.town.value_counts()
    for town in counts.index[55:]:
        low, high = label.bounds({"town": town})
        assert low == 0 < label.estimate({"town": town}) <= high <= counts.iloc[48]
        assert counts[town] <= high


def test_a_label_file_holds_only_counts(label, tmp_path):
    text = (tmp_path / "label.json").read_text()
    assert "secret" not in text
    assert tmp_path.name not in text
    assert len(text) < 5000


def test_label_mistakes(label, tmp_path):
    with pytest.raises(AuditError, match=r"no attribute 'ages'. Did you mean 'age'"):
        label.estimate({"ages": 3})
    with pytest.raises(AuditError, match="'old' is not a value"):
        label.estimate({"age": "old"})
    for document, message in ((label.document | {"version": 2}, "Upgrade"), ([], "not a label")):
        (tmp_path / "other.json").write_text(json.dumps(document))
        with pytest.raises(AuditError, match=message):
            sqlaudit.load_label(tmp_path / "other.json")


def test_estimate_command(label, people, cli):
    assert cli("estimate", "label.json", "plan=paid, yearly", "plan=free").out == (
        f"Exactly {people.plan.count():,} rows (plan: free or paid, yearly).\n"
    )
    answer = json.loads(
        cli("estimate", "label.json", "age=20,70", "town=town 1", "--format", "json").out
    )
    assert answer["estimate"] == label.estimate({"age": [20, 70], "town": "town 1"})
    assert cli("estimate", "label.json", "height=3").status == 2


def test_a_label_of_format_1_still_opens(fixtures):
    label = sqlaudit.load_label(fixtures / "label-v1.json")
    assert label.estimate({"gender": "M", "school": "MS", "address": "R"}) == 3


def test_a_saved_label_still_estimates(tmp_path, fixtures):
    with sqlaudit.connect(tmp_path / "a.duckdb") as db:
        db.label(fixtures / "students16.csv", attributes=["school", "address"]).save("l")
        assert db.load("l").estimate({"school": "GP", "address": "U"}) == 6


def test_reasons_for_gaps(db):
    random = np.random.default_rng(0)
    city = random.integers(8, size=8000)
    frame = pd.DataFrame(
        {
            "city": city.astype(str),
            "state": np.where(city < 3, "A", "B"),
            "sex": random.choice(["F", "M"], 8000),
            "job": random.choice(
                ["clerk", "nurse", "pilot", "poet", "spy"], 8000, p=[0.5, 0.3, 0.193, 0.006, 0.001]
            ),
        }
    ).query("not (job == 'pilot' and sex == 'F')")
    result = db.gaps(frame)
    gaps = result["gaps"].set_index("description")
    assert gaps.reason["sex = F, job = pilot"] == "rarer than its parts"
    assert gaps.reason["city = 0, state = B"] == "ruled out"
    assert gaps.reason["city = 0, job = poet"] == "rare parts"
    assert gaps.reason["job = spy"] == "rare value"
    assert gaps.needed["job = spy"] == 30 - (frame.job == "spy").sum()
    assert str(result).startswith(
        "Missing, unless it cannot occur: sex = F, job = pilot, with 0 rows"
    )
    assert "state =" not in str(result).split("Thin combinations")[0]


def test_a_female_husband_stays_out_of_the_text(db, fixtures):
    result = db.gaps(fixtures / "adult.parquet", max_depth=2)
    assert result["gaps"].set_index("description").ruled_out["relationship = Husband, sex = Female"]
    assert "Husband, sex" not in str(result)


@pytest.mark.parametrize(
    "group",
    [
        {"race": "Black", "sex": "Female"},
        {"education": "Bachelors", "occupation": "Sales"},
        {"workclass": "Local-gov", "marital_status": "Divorced"},
    ],
)
def test_a_halved_group_comes_first_against_the_reference(db, fixtures, group):
    adult = pd.read_parquet(fixtures / "adult.parquet").drop(columns=["score", "predicted"])
    members = adult.index[np.all([adult[name] == value for name, value in group.items()], axis=0)]
    result = db.gaps(adult.drop(members[::2]), reference=adult)
    first = result["gaps"].iloc[0]
    assert (json.loads(first.pattern), first.reason) == (group, "under-represented")
    assert first["size"] == len(members) // 2
    assert result.summary["reasons"]["under-represented"] == 1


def test_only_a_real_shortage_is_under_represented(warehouse):
    table, reference = (
        simulated.noise(seed, rows=5000).astype({f"a{i}": str for i in range(6)}) for seed in (1, 2)
    )
    table, reference = (frame.drop(columns=["y", "p"]) for frame in (table, reference))
    db = warehouse(t=table, r=reference, without=table.query("a0 == 'v0'"))
    assert "under-represented" not in db.gaps("t", reference="r").summary["reasons"]
    assert db.gaps("without", reference=reference)["gaps"].description[0] == "a0 = v1"


def test_a_reference_may_hold_whole_numbers_as_floats(db):
    reference = pd.DataFrame({"age": np.arange(4000) % 80})
    batch = reference.astype(float).query("age < 60")
    first = db.gaps(batch, reference=reference.rename(columns=str.upper))["gaps"].iloc[0]
    assert (first.description, first["size"]) == ("age >= 55", 250)


def test_columns_that_are_blank_together_are_no_gap(db):
    cancelled = np.arange(3000) < 300
    frame = pd.DataFrame(
        {
            "plane": np.where(cancelled & (np.arange(3000) % 2 == 0), None, list("ab") * 1500),
            "gate": np.where(cancelled, None, list("xyz") * 1000),
        }
    )
    assert db.gaps(frame)["gaps"].set_index("description").ruled_out["plane is NULL, gate = x"]


def test_the_rare_values_of_an_id_are_no_headline(db):
    ids = [f"case {i % 150}" for i in range(3000)]
    result = db.gaps(pd.DataFrame({"case_id": ids, "kind": ["odd"] * 5 + ["usual"] * 2995}))
    assert str(result).startswith("Thinly covered: kind = odd")
    assert "case_id" not in str(result)
