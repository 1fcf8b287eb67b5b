"""The worked results of the papers."""

import pyarrow as pa
import pytest

COLUMNS = ["gender", "school", "address", "failures"]
MODEL = {"actual": "result", "predicted": "prediction", "columns": COLUMNS, "alpha": None}


@pytest.fixture
def students(fixtures):
    return fixtures / "students16.csv"


def test_label_on_students(db, students):
    pattern = {"gender": "M", "school": "MS", "address": "R"}
    assert db.count(students, pattern) == 3
    assert db.label(students, attributes=["school", "address"]).estimate(pattern) == 3
    assert db.label(students, attributes=["gender", "school"]).estimate(pattern) == 2


def test_label_on_the_portuguese_course(db, data):
    table, pattern = (
        data / "student/student-por.csv",
        {"school": "GP", "address": "R", "paid": "no"},
    )
    assert db.count(table, pattern) == 72
    assert db.label(table, attributes=[]).estimate(pattern) == pytest.approx(120.68, abs=0.005)
    label = db.label(table, attributes=["school", "address"])
    assert label.estimate(pattern) == pytest.approx(73.31, abs=0.005)


def test_the_best_label_need_not_be_maximal(db):
    rows = ["000", "000", "001", "010", "101", "110"]
    table = pa.table({name: [row[i] for row in rows] for i, name in enumerate("abc")})
    assert db.label(table, max_size=4).summary["max_error"] == pytest.approx(5 / 9)


def test_accuracy_on_students(db, students):
    result = db.groups(students, measure="accuracy", min_size=5, delta=0.2, **MODEL)
    assert result.summary["overall"] == {"accuracy": 0.875}
    assert result["groups"][["pattern", "size", "value"]].values.tolist() == [
        ['{"school": "GP", "address": "U"}', 6, 4 / 6]
    ]


def test_false_positive_rate_on_students(db, students):
    result = db.groups(
        students, measure="false_positive_rate", positive="pass", min_size=4, delta=0.3, **MODEL
    )
    assert result.summary["overall"] == {"false_positive_rate": 1 / 9}
    assert result["groups"][["pattern", "value"]].values.tolist() == [
        ['{"gender": "M", "failures": 1}', 0.5]
    ]


def test_propublica_figures_on_compas(db, data):
    groups = db.groups(
        data / "compas/compas-scores-two-years.csv",
        actual="two_year_recid",
        predicted="score_text <> 'Low'",
        columns=["race"],
        alpha=None,
    )["groups"].set_index(["description", "measure"])["value"]
    assert round(groups["race = African-American", "false_positive_rate"], 4) == 0.4485
    assert round(groups["race = Caucasian", "false_negative_rate"], 4) == 0.4772
