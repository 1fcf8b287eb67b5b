"""`audit`, and what every command shares."""

import csv
import io
import json
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest

import sqlaudit
from tests.counting import simulated

QUERY = "SELECT address, avg(grade) FROM '{}' GROUP BY 1"


@pytest.fixture
def students(fixtures):
    return fixtures / "students16.csv"


@pytest.fixture
def loans(tmp_path):
    random = np.random.default_rng(0)
    frame = simulated.attributes(random, 1500, [2, 3]).assign(x=random.normal(size=1500))
    frame = simulated.with_errors(frame, random, 0.05 + 0.4 * (frame.a1 == "v2"))
    frame = frame.assign(z=3 * frame.x + random.normal(0, 0.1, 1500), id=np.arange(1500))
    frame.loc[7, "z"] = -frame.z[7] + 5
    frame.to_csv(tmp_path / "loans.csv", index=False)
    return tmp_path / "loans.csv"


def test_audit_saves_what_another_client_can_read(cli, loans):
    ran = cli(
        "audit",
        loans.name,
        "--actual",
        "y",
        "--predicted",
        "p",
        "--key",
        "id",
        "--save",
        "q3",
        "--fail-on-findings",
    )
    assert ran.status == 1
    assert "weak spot is: a1 = v2" in ran.out.splitlines()[0]
    assert max(map(len, ran.out.splitlines())) <= 80
    with duckdb.connect("audit.duckdb", read_only=True) as client:
        flagged = client.execute("SELECT id FROM sqlaudit.q3_rows WHERE flagged").fetchall()
    assert (7,) in flagged
    assert len(flagged) < 45
    assert cli("report", "q3").out == ran.out


def test_a_tiny_table_says_that_it_is_too_small(db, students):
    result = db.audit(students, actual="result", predicted="prediction")
    text = " ".join(str(result).split())
    assert "Too few rows to compare groups" in text
    assert f"{result.summary['flag']['rows_needed']:,} rows" in text


def test_critiques_share_tables(tmp_path, students):
    queries = [QUERY.format(students), QUERY.format(students).replace("address", "gender")]
    with sqlaudit.connect(tmp_path / "a.duckdb") as db:
        result = db.audit(students, queries=queries)
        alone = [db.critique(query) for query in queries]
        result.save("both")
        printed = str(result)
        assert str(db.load("both")) == printed
    assert [part["score"] for part in result.summary["critique"]] == [
        a.summary["score"] for a in alone
    ]
    assert list(result["refinements"].groupby("query_number").size()) == [
        len(a["refinements"]) for a in alone
    ]
    for critique in alone:
        answer = str(critique).partition("\n\n")[0]
        assert " ".join(answer.split()) in " ".join(printed.split())


def test_a_part_that_cannot_run_says_why(db):
    counts = pd.DataFrame({"a": list("xxyy"), "b": list("uvuv"), "n": [50, 2, 60, 70]})
    result = db.audit(counts, weight="n")
    assert list(result.summary["skipped"]) == ["flag"]
    assert "The flag audit did not run" in str(result)
    assert list(result["gaps"].description) == ["a = x, b = v"]


def test_a_reference_goes_to_flag_and_gaps(db, loans):
    whole = pd.read_csv(loans)
    batch = whole.query("a1 != 'v0'").drop(columns="y")
    lost = db.audit(whole.drop(columns="y"), reference=whole, key="id").summary
    assert "y" in lost["flag"]["faults"]
    assert not lost["passed"]
    result = db.audit(batch, reference=whole, key="id", exclude="y")
    assert result["gaps"].description[0] == "a1 = v0"
    assert not result.summary["flag"]["passed"]


def test_an_excluded_column_that_the_reference_lacks_is_in_no_output(db, loans):
    whole = pd.read_csv(loans, usecols=["a1", "x"])
    result = db.audit(whole.assign(ssn=whole.index), reference=whole, exclude="ssn")
    assert "ssn" not in result["rows"]
    assert result.summary["flag"]["left_out"] == {"ssn": "excluded"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["audit", "absent.csv"], "no table or file 'absent.csv'"),
        (
            ["audit", "{}", "--actual", "reslt", "--predicted", "prediction"],
            "Did you mean 'result'",
        ),
        (["gaps", "{}", "--columns", "gender,height"], "no column 'height'"),
        (["critique", "SELECT * FROM '{}'"], "GROUP BY"),
        (["audit", "{}", "--query", "SELECT * FROM '{}'"], "GROUP BY"),
        (["audit", "{}", "--key", "school"], "school"),
        (["label", "{}", "--bins", "grade=ten,"], "edges"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(cli, students, tmp_path, arguments, message):
    ran = cli(*(part.format(students) for part in arguments), "--save", "x", "--html", "x.html")
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err
    assert not list(tmp_path.iterdir())


def test_formats(cli, loans):
    model = ["groups", loans, "--actual", "y", "--predicted", "p", "--measure", "accuracy"]
    printed = json.loads(cli(*model, "--format", "json").out)
    assert [lead["description"] for lead in printed["tables"]["leads"]] == ["a1 = v2"]
    rows = list(
        csv.DictReader(io.StringIO(cli(*model, "--format", "csv", "--table", "groups").out))
    )
    assert [row["condition"] for row in rows] == ["\"a1\" = 'v2'"]
    assert "/* sqlaudit */ SELECT" in cli(*model, "--show-sql").err


def test_only_findings_that_matter_fail(cli, loans):
    assert (
        cli("groups", loans, "--actual", "y", "--predicted", "y", "--fail-on-findings").status == 0
    )
    assert cli("gaps", loans, "--min-size", "500", "--fail-on-findings").status == 0


def test_a_formula_stays_text_in_csv(cli):
    printed = cli("sql", "SELECT '=1+1' AS \"@a\", '-3' AS b, -3 AS c", "--format", "csv").out
    assert printed == "'@a,b,c\n'=1+1,-3,-3\n"


def test_count_and_names_with_commas(cli, tmp_path):
    (tmp_path / "t.csv").write_text('"a,b",c\nx,1\nx,\ny,2\n')
    assert cli("count", "t.csv", "a,b=x", "c=NULL").out == "1\n"
    printed = cli("gaps", "t.csv", "--columns", '"a,b"', "--format", "json").out
    assert json.loads(printed)["summary"]["columns"] == ["a,b"]


def test_a_closed_pipe_is_no_failure():
    command = [sys.executable, "-m", "sqlaudit", "sql", "FROM range(200000)", "--format", "csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_critique_gets_the_options_of_its_audit(db, fixtures):
    db.register("b", fixtures / "berkeley.csv")
    query = "SELECT gender, sum(admitted) / sum(applied) FROM b GROUP BY gender"
    [weighted] = db.audit("b", queries=query, weight="applied").summary["critique"]
    assert weighted["verdict"] == "reversed"
    [blind] = db.audit("b", queries=query, weight="applied", exclude="department").summary[
        "critique"
    ]
    assert blind["left_out"]["department"] == "excluded"


@pytest.mark.parametrize("bins", [{"grde": [10]}, {"grade": "65"}, 1])
def test_a_mistake_in_bins_skips_no_part(db, students, bins):
    with pytest.raises(sqlaudit.AuditError):
        db.audit(students, bins=bins)


def test_a_query_may_start_with_a_comment(cli):
    assert cli("sql", "-- the answer\nSELECT 42 AS n", "--format", "csv").out.split() == ["n", "42"]


@pytest.mark.parametrize("lost", [0, 150])
def test_a_table_with_a_history_has_its_last_load_judged(db, lost):
    random = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=60).repeat(200)
    frame = pd.DataFrame({"day": days, "shop": random.choice(list("abc"), len(days))})
    frame = frame.assign(amount=random.normal(50, 5, len(days)))[: len(days) - lost]
    result = db.audit(frame)
    assert result.summary["monitor"]["passed"] == (not lost)
    assert str(result).startswith("Problem") == bool(lost)
    assert "monitor" not in db.audit(frame, exclude="day").summary
