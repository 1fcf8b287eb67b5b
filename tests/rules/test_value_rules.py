import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

from sqlaudit.report.suspects import column_fault
from sqlaudit.rules import learn_rules

RANDOM = np.random.default_rng(0)
AGES = RANDOM.integers(18, 90, 600).tolist()
DAYS = [dt.date(2020, 1, 1) + dt.timedelta(i) for i in range(600)]
NAMES = [f"{a}{b}son" for a in "BDFGHJKLMNPRSTVW" for b in ("a", "er", "ill", "omp", "ü", "é")]
PHONES = [f"(555) {n // 10_000:03d}-{n % 10_000:04d}" for n in RANDOM.integers(10**7, size=600)]
EMAILS = [
    f"{name[:3]}.{i}@{'ab' * (i % 3 + 1)}.org" if i % 2 else f"x{'y' * i}@c.co.uk"
    for i, name in enumerate(NAMES)
]


def checked(values):
    table = pa.table({"x": values})
    rules = learn_rules(table)
    return [(s.row, s.kind, s.expected) for s in rules.suspects(table)], rules.column_faults


@pytest.mark.parametrize(
    ("odd", "others", "kind", "expected"),
    [
        (-99, AGES, "placeholder", None),
        (999, AGES, "placeholder", None),
        (dt.date(1900, 1, 1), DAYS, "placeholder", None),
        ("N/A", NAMES, "placeholder", None),
        ("?", [str(age) for age in AGES], "placeholder", None),
        ("1,200", [str(age * 20) for age in AGES], "number", "1200"),
        ("41 years", [str(age) for age in AGES], "number", "41"),
        ("2021-02-30", [str(day) for day in DAYS], "number", None),
        ("MÃ¼ller", NAMES, "encoding", "Müller"),
        ("MÃƒÂ¼ller", NAMES, "encoding", "Müller"),
        ("Ã\x89mile", NAMES, "encoding", "Émile"),
        ("M\ufffdller", NAMES, "encoding", None),
        ("555.123.4567", PHONES, "shape", "(555) 123-4567"),
        ("(555) 123-456", PHONES, "shape", None),
        ("2020-01-02", [f"{day:%m/%d/%Y}" for day in DAYS], "shape", None),
        (
            "ab-12.3",
            [f"A{'B' * (i % 2)}-{i}{'.5' * (i % 3 > 0)}" for i in range(99)],
            "shape",
            "AB-12.3",
        ),
        ("ann.example.org", EMAILS, "shape", None),
    ],
)
def test_an_odd_value_is_a_suspect(odd, others, kind, expected):
    assert checked([odd, *others]) == ([(0, kind, expected)], [])


@pytest.mark.parametrize(
    "values",
    [
        [999, *range(500, 1500)],
        [-1, *range(50)],
        ["NA", *["DE", "FR", "US"] * 100],
        ["-", *["+", "o"] * 100],
        ["SÃO PAULO", "väčší", "Ålesund", *NAMES],
        [f"S{i}" for i in range(1, 5000)],
        [dt.date(9999, 12, 31)] * 300 + DAYS,
        [""] * 200 + NAMES,
        ["3 months", "2 years", "6 months", "1 year"] * 50,
        ["12 mg", "12 ml", "15 mg", "14 ml"] * 50,
        ["0.05", "5%", "0.07", "6%"] * 50,
        [f"C{i}" for i in range(100, 1010)],
        ["N1602", *(f"N{i}UA" if i % 3 else f"N{i}42" for i in range(100, 900))],
        ["1 day", "2 days", "3 days"] * 50,
    ],
)
def test_values_that_only_look_odd_are_left_alone(values):
    assert checked(values) == ([], [])


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ([-999] * 150 + AGES, "x has '-999' in place of NULL in 20% of rows."),
        ([name.encode().decode("cp1252") for name in NAMES], "x is in the wrong encoding in 33%"),
        (["12 oz", "16 oz.", "12.0 ounce", "16 OZ"] * 50, "with the unit in 4 spellings"),
    ],
)
def test_a_fault_of_the_whole_column_is_one_finding(values, said):
    suspects, [fault] = checked(values)
    assert suspects == []
    assert said in column_fault(fault)


def test_many_values_in_another_unit_are_all_extreme():
    metres = RANDOM.normal(1.7, 0.1, 5000)
    metres[:60] *= 100
    assert checked(metres)[0] == [(row, "range", None) for row in range(60)]
