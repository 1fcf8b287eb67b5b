"""The fixtures give the same findings in every form that they can be saved in."""

import csv

import pandas as pd
import polars as pl
import pytest

import sqlaudit


def as_csv(name="t.csv", above="", **how):
    def save(frame, folder):
        frame.to_csv(folder / name, index=False, **how)
        if above:
            (folder / name).write_bytes(above.encode() + (folder / name).read_bytes())
        return folder / name

    return save


def by(method, name, **how):
    def save(frame, folder):
        getattr(frame, method)(folder / name, index=False, **how)
        return folder / name

    return save


def with_empty_columns(frame, folder):
    path = as_csv(lineterminator="\n")(frame, folder)
    path.write_bytes(path.read_bytes().replace(b"\n", b",,\n"))
    return path


def in_parts(frame, folder):
    as_csv("1.csv")(frame[:10], folder)
    as_csv("2.csv", sep=";")(frame[10:].iloc[:, ::-1], folder)
    return folder / "*.csv"


def as_typed(frame, folder):
    """With thousands commas, and spaces round names and values."""

    def typed(value):
        return "" if pd.isna(value) else f" {value} " if isinstance(value, str) else f" {value:,} "

    return as_csv()(frame.map(typed).rename(columns=typed), folder)


def in_a_query(frame, folder):
    path = as_csv(sep=";", decimal=",", above="Title\n")(frame, folder)
    return f"SELECT * FROM '{path}'"


FORMS = {
    "csv": as_csv(),
    "semicolons and decimal commas": as_csv(sep=";", decimal=","),
    "tabs in utf-16": as_csv("t.txt", sep="\t", encoding="utf-16"),
    "bars": as_csv(sep="|"),
    "spaces": as_csv(sep=" "),
    "crlf and a bom": as_csv(lineterminator="\r\n", encoding="utf-8-sig"),
    "cp1252": as_csv(encoding="cp1252"),
    "gzip": as_csv("t.csv.gz"),
    "quoted": as_csv(quoting=csv.QUOTE_ALL),
    "title and empty rows": as_csv(above="People\n\n", lineterminator="\n\n"),
    "empty columns": with_empty_columns,
    "odd path": as_csv("Ana's größe (1).CSV"),
    "as typed": as_typed,
    "glob": in_parts,
    "in a query": in_a_query,
    "xlsx": by("to_excel", "t.xlsx", startrow=2),
    "parquet": by("to_parquet", "t.parquet"),
    "json": by("to_json", "t.json", orient="records"),
    "json lines": by("to_json", "t.jsonl", orient="records", lines=True),
    "categoricals": lambda frame, _: frame.astype("category"),
    "nullable types": lambda frame, _: frame.convert_dtypes(),
    "polars": lambda frame, _: pl.from_pandas(frame),
}


def findings(table, adult):
    with sqlaudit.connect() as db:
        results = [db.label(table), db.gaps(table, min_size=3, max_depth=2)]
        if adult:
            results.append(db.groups(table, actual="income", predicted="predicted", max_depth=2))
        return {
            name: result[name].drop(columns="query", errors="ignore").to_csv()
            for result in results
            for name in result.tables
        }


@pytest.fixture(scope="module", params=["students", pytest.param("adult", marks=pytest.mark.slow)])
def clean(request, fixtures):
    if adult := request.param == "adult":
        frame = pd.read_parquet(fixtures / "adult.parquet")[:2000]
        kept = [
            "age",
            "workclass",
            "marital_status",
            "capital_gain",
            "income",
            "predicted",
            "score",
        ]
        frame = frame[kept].replace("Private", "Privé")
    else:
        frame = pd.read_csv(fixtures / "students16.csv")
    expected = findings(frame, adult)
    assert all(table.count("\n") > 1 for table in expected.values())
    return frame, adult, expected


@pytest.mark.parametrize("form", FORMS)
def test_the_findings_are_those_of_the_clean_table(clean, form, tmp_path):
    frame, adult, expected = clean
    assert findings(FORMS[form](frame, tmp_path), adult) == expected
