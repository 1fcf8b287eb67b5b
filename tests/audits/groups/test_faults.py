"""Models whose fault lies outside the usual measures."""

import json

import numpy as np
import pytest

from tests.counting import simulated

MODEL = {"actual": "y", "predicted": "p"}


def text(result):
    return " ".join(str(result).split())


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def frame(random):
    frame = simulated.attributes(random, 6000, [2, 3, 4, 150])
    return simulated.with_errors(frame, random, 0.18)


@pytest.mark.parametrize("group", [{"a1": "v2"}, {"a0": "v1", "a2": "v0"}, {"a3": "v7"}])
@pytest.mark.parametrize(
    "model",
    [MODEL, {"actual": "y", "score": "p"}, {"predicted": "p"}, {"loss": "abs(y - p) * 2.5"}],
)
def test_a_group_without_predictions_comes_first_and_fails(db, frame, group, model):
    inside = np.all([frame[name] == value for name, value in group.items()], axis=0)
    result = db.groups(frame.assign(p=frame.p.mask(inside)), **model)
    first = result["leads"].iloc[0]
    assert (json.loads(first.pattern), first["size"], first.value) == (group, inside.sum(), 1)
    assert not result.summary["passed"]
    assert "is missing for" in text(result)[:40]


def test_scattered_predictions_and_a_group_of_labels_may_be_missing(db, frame, random):
    scattered = frame.p.mask(random.random(6000) < 0.3)
    result = db.groups(frame.assign(p=scattered, y=frame.y.mask(frame.a1 == "v2")), **MODEL)
    assert result.summary["passed"]


@pytest.mark.parametrize("model", [MODEL, {"actual": "y", "score": "0.1 + 0.8 * p"}])
def test_swapped_classes_are_named_and_no_group_is_blamed(db, frame, model):
    frame["p"] = 1 - frame.p.mask(frame.a1 == "v2", frame.y)
    result = db.groups(frame, **model)
    assert text(result).startswith("The predicted classes look swapped")
    assert result["leads"].empty and not result.summary["passed"]


def test_two_swapped_classes_among_four(db, frame, random):
    y = random.choice(list("abcd"), 6000)
    p = np.where(random.random(6000) < 0.2, random.permutation(y), y)
    assert not db.groups(frame.assign(y=y, p=p), **MODEL).summary["swapped"]
    mixed = frame.assign(y=y, p=[{"b": "d", "d": "b"}.get(name, name) for name in p])
    assert db.groups(mixed, **MODEL).summary["swapped"] == [["b", "d"], ["d", "b"]]


@pytest.mark.parametrize(("in_group", "leads"), [(-0.2, []), (0, []), (0.3, ["a1 = v2"])])
def test_no_lead_is_on_the_good_side_of_zero(db, frame, random, in_group, leads):
    change = random.normal(np.where(frame.a1 == "v2", in_group, -1), 0.5)
    result = db.groups(frame.assign(change=change), loss="change")
    assert list(result["leads"].description) == leads


def test_a_large_constant_changes_no_finding(db, frame, random):
    y = random.normal(50, 9, 6000)
    frame = frame.assign(y=y, p=y + random.normal(0, 1 + (frame.a1 == "v2")), leak=y)
    for settings in (
        lambda shift: {"actual": f"y + {shift}", "predicted": f"p + {shift}"},
        lambda shift: {"loss": f"abs(y - p) + {shift}", "delta": 0},
    ):
        plain, shifted = (db.groups(frame, **settings(shift)) for shift in (0, 1.7e9))
        assert plain.summary["restating"].keys() == shifted.summary["restating"].keys()
        a, b = (r["leads"].eval("width = high - low") for r in (plain, shifted))
        assert list(a.description) == list(b.description) == ["a1 = v2"]
        assert list(a.width) == pytest.approx(list(b.width), rel=1e-4)


def test_names_are_printed_whole(db, frame, random):
    name = "cost against plan, EUR"
    frame[name] = random.exponential(1 + (frame.a1 == "v2"))
    result = db.groups(frame.rename(columns={"a1": "Revenue, EUR"}), loss=name)
    assert "1. Revenue, EUR = v2" in text(result)
    assert f"Mean {name} " in text(result)
