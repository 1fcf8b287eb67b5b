import datetime as dt
import json
import pickle
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from sqlaudit.report.suspects import reason
from sqlaudit.rules import Rules, learn_rules


def by_column(found):
    return {one.column: [s for s in found if s.column == one.column] for one in found}


def suspects(**columns):
    table = pa.table(columns)
    return by_column(learn_rules(table).suspects(table))


def rows(values):
    return [suspect.row for suspect in suspects(x=values).get("x", [])]


def offices():
    office = np.arange(600) % 30
    return {
        "office": office.tolist(),
        "city": [["Avon", "Bristol", "Cardiff", "Dover", "Exeter"][i % 5] for i in office],
        "phone": (office // 2 * 111).tolist(),
    }


@pytest.mark.parametrize("wrong", ["Dover", None])
def test_a_broken_look_up_names_its_key(wrong):
    columns = offices()
    columns["city"][1] = wrong
    [[found]] = suspects(**columns).values()
    assert found[:5] == (1, "city", "lookup", "Bristol", ("office",))
    assert reason(found, wrong).endswith(", but 19 other rows with office '1' have 'Bristol'.")


def test_a_wrong_key_is_blamed_and_not_its_dependents():
    columns = offices()
    columns["manager"] = [f"m{i}" for i in columns["office"]]
    columns["desk"] = [f"d{i}" for i in columns["office"]]
    columns["office"][0] = 7
    found = suspects(**columns)
    assert list(found) == ["office"]
    assert found["office"][0].expected == "0"


@pytest.mark.parametrize("draw", ["normal", "lognormal", "exponential", "poisson"])
def test_skewed_tails_are_ordinary_until_a_value_stands_clear(draw):
    values = getattr(np.random.default_rng(0), draw)(size=5000).astype(float)
    assert rows(values) == []
    values[[3, 4, 5, 6]] = 1e5, -999, np.inf, np.nan
    assert rows(values) == [3, 4, 5]


def test_a_dominant_value_is_set_aside():
    random = np.random.default_rng(0)
    values = np.where(random.random(5000) < 0.97, 0, random.lognormal(7, 0.5, 5000))
    assert rows(values) == []
    values[0] = 1e7
    assert rows(values) == [0]


def test_a_repeated_placeholder_is_extreme():
    ages = np.random.default_rng(0).integers(18, 90, 5000)
    ages[:30] = -999
    table = pa.table({"age": ages})
    found = learn_rules(table, ["range"]).suspects(table)
    assert [suspect.row for suspect in found] == list(range(30))
    assert reason(found[0], "-999") == "age is -999: it is far from the other values, 18 to 89."


def test_a_date_can_be_extreme():
    days = [dt.date(2020, 1, 1) + dt.timedelta(i) for i in range(500)]
    assert rows([dt.date(9999, 12, 31), *days]) == [0]


@pytest.mark.parametrize("typed", ["Marired", "Maried", "married", "Married ", "Narried"])
def test_a_rare_spelling_names_the_common_one(typed):
    (found,) = suspects(x=[typed] + ["Married", "Single", "Widowed"] * 100)["x"]
    assert (found.row, found.kind, found.expected) == (0, "spelling", "Married")


def test_a_slip_beside_a_number_is_found_without_guessing_the_number():
    (found,) = suspects(x=["12 tabelts"] + [f"{i} tablets" for i in range(300)])["x"]
    assert (found.row, found.expected) == (0, None)


@pytest.mark.parametrize(
    ("rare", "common"),
    [
        (["Room 102"], ["Room 101"]),
        (["inactive"], ["active"]),
        (["Female"], ["Male"]),
        (["Type II"], ["Type I"]),
        (["Grade B+"], ["Grade B"]),
        (["LGA"], ["LGB", "LAX", "LAS", "SAN", "SAT", "SFO"]),
        (["Austria"] * 40, ["Australia"]),
        (["Mark", "Zoe", "Ingrid", "Olumide"], ["Mary", "John"]),
    ],
)
def test_values_that_differ_on_purpose_are_not_spellings(rare, common):
    assert rows(rare + common * 300) == []


@pytest.mark.parametrize(
    ("rare", "common"),
    [
        ("Strongly disagree", "Strongly agree"),
        ("Very unlikely", "Very likely"),
        ("Somewhat dissatisfied", "Somewhat satisfied"),
        ("Hypotension", "Hypertension"),
        ("Slightly decreased", "Slightly increased"),
        ("Northeast", "Northwest"),
    ],
)
@pytest.mark.parametrize("times", [1, 8])
def test_another_syllable_makes_a_value_of_its_own(rare, common, times):
    assert rows([rare] * times + [common, "Neither", "No answer"] * 500) == []


def test_a_lone_variant_that_keeps_coming_back_is_a_value_of_its_own():
    common = ["Symptomatic", "Recovered", "Not tested"] * 500
    assert rows(["Asymptomatic"] * 8 + common) == []
    assert rows(["SYMPTOMATIC"] * 8 + common) == list(range(8))


@pytest.mark.parametrize("word", ["unknown", "12O", "<5"])
def test_a_word_among_numbers_is_a_suspect_and_the_numbers_are_still_checked(word):
    numbers = [f"{x:.1f}" for x in np.random.default_rng(0).normal(50, 5, 1200)]
    found = suspects(x=[word, "50000", None, *numbers])["x"]
    assert [(suspect.row, suspect.kind) for suspect in found] == [(0, "number"), (1, "range")]
    assert reason(found[0], word) == f"x is '{word}', but the other values are numbers."


@pytest.mark.parametrize("day", ["0000-01-01", "-0043-03-15", "20200-01-01"])
@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("us"), pa.timestamp("ms", "UTC")])
def test_a_date_off_the_calendar_is_a_suspect_however_many_there_are(day, kind):
    days = np.array([day] * 10 + ["2020-01-01", "2021-05-01"] * 5, "datetime64[D]")
    found = suspects(x=pa.array(days).cast(kind))["x"]
    assert [suspect.row for suspect in found] == list(range(10))
    assert reason(found[0], day).endswith("no date in the years 1 to 9999.")


def test_an_open_end_is_no_fault():
    assert rows(pa.array([2**31 - 1, 18000] * 200, pa.date32())) == []


@pytest.mark.parametrize(
    "carried",
    [
        lambda r: pickle.loads(pickle.dumps(r)),
        lambda r: Rules.load(json.loads(json.dumps(r.saved()))),
    ],
)
def test_rules_from_a_sample_judge_rows_that_it_did_not_hold(carried):
    sample = pa.table(offices() | {"pay": np.random.default_rng(0).normal(50, 5, 600)})
    rules = carried(learn_rules(sample))
    batch = pa.record_batch(
        {
            "office": [0, 30, 0, 0],
            "city": ["Dover", "Bristlo", "Avon", "Avon"],
            "phone": [0, None, 0, 0],
            "pay": [50.0, 50, 5000, 70],
        }
    )
    found = {
        name: [(s.row, s.kind) for s in cells]
        for name, cells in by_column(rules.suspects(batch)).items()
    }
    assert found == {"city": [(0, "lookup"), (1, "spelling")], "pay": [(2, "range")]}
    assert rules.suspects(batch.slice(0, 0)) == []


@pytest.mark.parametrize("size", [0, 1, 200])
def test_any_type_is_accepted(size):
    moment = dt.datetime(2020, 1, 1, tzinfo=dt.UTC)
    samples = [None, True, "", b"\xff", [1], {"a": 1}, Decimal("1.50"), float("nan"), 2**62]
    samples += [moment, moment.time(), dt.timedelta(1)]
    columns = {f"c{i}": pa.array([value]).take([0] * 200)[:size] for i, value in enumerate(samples)}
    columns["enum"] = pa.array(["a"] * size, pa.string()).dictionary_encode()
    columns["view"] = pa.array(["a"] * size, pa.string_view())
    columns["uuid"] = pa.array([b"0" * 16] * size, pa.uuid())
    assert suspects(**columns) == {}
