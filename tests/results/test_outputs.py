"""What a command writes replaces only its like, and never reports a run that did not happen."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import sqlaudit


@pytest.mark.parametrize(
    ("option", "name"),
    [("--write", "data.csv"), ("--write", "notes.json"), ("--html", "index.html")],
)
def test_another_kind_of_file_is_not_replaced(cli, fixtures, option, name):
    shutil.copy(fixtures / "students16.csv", "data.csv")
    Path("notes.json").write_text('{"format": "mine"}')
    Path("index.html").write_text("<!doctype html><p>Mine</p>")
    before = Path(name).read_bytes()
    refused = cli("label", "data.csv", option, name)
    assert refused.status == 2 and "is not replaced" in refused.err
    assert Path(name).read_bytes() == before


def test_a_link_to_an_input_is_not_written_through(db, fixtures, tmp_path):
    data = Path(shutil.copy(fixtures / "students16.csv", tmp_path))
    (tmp_path / "report.html").symlink_to(data)
    label = db.label(data)
    for write, path in ((label.write, data), (label.to_html, tmp_path / "report.html")):
        with pytest.raises(sqlaudit.AuditError, match="is not replaced"):
            write(path)
    assert data.read_bytes() == (fixtures / "students16.csv").read_bytes()


def test_a_label_and_a_report_replace_their_like(cli, fixtures):
    shutil.copy(fixtures / "label-v1.json", "label.json")
    for _ in range(2):
        ran = cli("label", fixtures / "berkeley.csv", "--write", "label.json", "--html", "a.html")
        assert ran.status == 0
    assert sqlaudit.load_label("label.json").rows == len(pd.read_csv(fixtures / "berkeley.csv"))


@pytest.mark.parametrize(
    "mistake", [["absent.csv"], [], ["--bogus", "t.csv"], ["t.csv", "--alpha", "x"]]
)
def test_a_night_that_ends_in_an_error_has_not_passed(cli, mistake):
    right = [at % 7 < 3 for at in range(400)]
    pd.DataFrame({"shop": list("ab") * 200, "y": right, "p": right}).to_csv("t.csv", index=False)
    options = ["--actual", "y", "--predicted", "p", "--save", "nightly", "--html", "nightly.html"]

    def passes():
        [listed] = json.loads(cli("runs", "--format", "json").out)
        report = cli("report", "nightly", "--format", "json", "--fail-on-findings")
        page = Path("nightly.html").read_text()
        said = [json.loads(report.out)["summary"]["passed"], "not checked" not in page]
        return {listed["passed"], report.status == 0, *said}

    assert cli("groups", "t.csv", *options).status == 0 and passes() == {True}
    assert cli("groups", *options, "--help").status == 0 and passes() == {True}
    assert cli("groups", *mistake, *options).status == 2 and passes() == {False}
    assert "not checked" in cli("report", "nightly").out
    assert cli("sql", "SELECT * FROM sqlaudit.nightly_leads").status == 0
    assert cli("groups", "t.csv", *options).status == 0 and passes() == {True}


def test_an_error_leaves_findings_that_claim_no_pass(cli, fixtures):
    options = ["--save", "q", "--html", "q.html"]
    first, page = cli("gaps", fixtures / "students16.csv", *options), Path("q.html").read_text()
    assert cli("gaps", "absent.csv", *options).status == 2
    assert (cli("report", "q").out, Path("q.html").read_text()) == (first.out, page)
