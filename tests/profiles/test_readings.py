"""Text that holds numbers or dates, and durations, are audited as what they hold."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest


def with_word(numbers, word="unknown"):
    return [word, *map(str, numbers[1:])]


def selected(db, result, table):
    return [db.sql(f"SELECT count(*) AS n FROM t WHERE {c}").n[0] for c in result[table].condition]


def test_one_word_among_numbers_hides_no_failing_group(warehouse):
    random = np.random.default_rng(0)
    age, y = random.uniform(18, 90, 1200).round(2), random.integers(2, size=1200)
    wrong = random.random(1200) < np.where(age < 30, 0.5, 0.05)
    score = np.where(y ^ wrong, 0.9, 0.1)
    db = warehouse(t=pa.table({"age": with_word(age), "y": with_word(y), "s": with_word(score)}))
    for model in ({"score": "s"}, {"predicted": "s > 0.5"}):
        result = db.groups("t", actual="y", measure="accuracy", **model)
        assert result.summary["roles"] == {"age": "number"}
        assert result.summary["readings"]["age"] == {"as": "numbers", "strays": 1}
        assert result.summary["unjudged_rows"] == 1
        assert result["leads"].description[0].startswith("age < 3")
        assert selected(db, result, "leads") == list(result["leads"]["size"])


@pytest.mark.parametrize(
    "values",
    [
        ["2", "3", "4"] * 100 + ["5+"] * 20,
        with_word([f"0{n}" for n in range(100)] * 3),
        [str(n) for n in range(50)] * 6,
    ],
    ids=["a common word", "leading zeros", "digits alone"],
)
def test_codes_stay_text(db, values):
    label = db.label(pa.table({"x": values}), attributes=[]).summary["label"]
    assert label["columns"]["x"]["kind"] == "text"


@pytest.mark.parametrize(
    ("values", "first"),
    [
        (pd.date_range("2024-01-01", periods=500).strftime("%Y-%m-%d"), "x < 2024-04-01"),
        (pd.date_range("2024-01-01", periods=500).strftime("%FT%TZ"), "x < 2024-04-01"),
        (pd.to_timedelta(np.arange(500) / 2, "s"), "x < 50"),
    ],
    ids=["dates", "moments", "durations"],
)
def test_times_in_a_frame(db, values, first):
    db.register("t", pd.DataFrame({"x": values}))
    result = db.label("t", attributes=[])
    assert result["values"].description[0] == first
    assert selected(db, result, "values") == list(result["values"]["size"])
