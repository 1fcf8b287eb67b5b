"""Reports of real results, from Python and from the command line."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import sqlaudit

HOSTILE = "</script><b>$x^$"
SECRET = "987654"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module")
def database(folder):
    """A table with a group that the model fails, a missing group, and one wild cell."""
    random, rows = np.random.default_rng(0), 1500
    team = random.choice([HOSTILE, "b", "c"], rows)
    site = np.where(team == "c", "north", random.choice(["north", "south"], rows))
    actual = random.integers(0, 2, rows)
    wrong = random.random(rows) < np.where(team == HOSTILE, 0.45, 0.05)
    pay = (random.normal(50, 5, rows) + 10 * (site == "south")).round(1)
    pay[7] = float(SECRET)
    keys = [f"person-{at}" for at in range(rows)]
    columns = {"id": keys, "team": team, "site": site, "pay": pay, "y": actual, "p": actual ^ wrong}
    with sqlaudit.connect(save_to=folder / "audit.duckdb") as db:
        db.register("t", pd.DataFrame(columns))
        yield db


@pytest.fixture(scope="module")
def result(database):
    queries = ["SELECT site, avg(pay) FROM t GROUP BY site"]
    return database.audit("t", actual="y", predicted="p", queries=queries, key="id")


@pytest.fixture(scope="module")
def page(result):
    return result.to_html()


def test_the_page_has_every_part_and_marks_the_wild_cell(page):
    assert page.count("<section") == 5
    assert html.escape(HOSTILE) in page and HOSTILE not in page
    assert f"<mark>pay is {SECRET}" in page


def test_every_query_on_the_page_runs(database, page):
    queries = [html.unescape(text) for text in re.findall("<pre>(.*?)</pre>", page, re.DOTALL)]
    sizes = {query: len(database.sql(query)) for query in queries}
    assert sizes["""SELECT * FROM "t" WHERE "id" = 'person-7'"""] == 1
    assert sizes["""SELECT * FROM "t" WHERE "team" = 'c' AND "site" = 'south'"""] == 0


def test_a_row_without_a_key_is_found_by_its_position(database):
    first = re.search("<pre>(.*?)</pre>", database.flag("t").to_html())[1]
    assert database.sql(html.unescape(first))["id"].tolist() == ["person-7"]


def test_a_report_for_sharing_shows_no_single_row(result, page):
    shared = result.to_html(row_values=False)
    assert "person-7" in page and "987,654" in page
    assert not re.search("person-|987,?654", shared)
    assert shared.count("<section") == 5


def test_a_note_that_quotes_a_cell_is_not_shared(db, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n" + "x,1\ny,2\n" * 40 + "x,3.1\ny,3.10\n")
    label = db.label(tmp_path / "t.csv", columns=["a"])
    assert "3.10" in label.to_html()
    assert "3.10" not in label.to_html(row_values=False)
    assert "3.10" not in str(db.label(tmp_path / "t.csv", exclude="b").summary)


def test_a_saved_result_gives_the_same_report(result, page, folder, cli, tmp_path):
    result.save("q3")
    shown = cli("report", "q3", "--db", folder / "audit.duckdb", "--html", "out/q3.html")
    assert (shown.status, shown.out) == (0, f"{result}\n")
    assert (tmp_path / "out" / "q3.html").read_text("utf-8") == page
    assert max(map(len, shown.out.split("\n"))) <= 80


def test_a_notebook_gets_the_same_sections_and_no_script(result, page):
    cell = result._repr_html_()
    assert cell.strip() in page
    assert "<script" not in cell and "<body" not in cell


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--html", "t.csv"], "must end in .html"),
        (["--html", "t.csv/report.html"], "Cannot write the report"),
        (["--no-row-values"], "Add --html"),
    ],
)
def test_a_report_that_cannot_be_written_is_an_error(cli, tmp_path, options, message):
    (tmp_path / "t.csv").write_text("a\nx\ny\n")
    failed = cli("gaps", "t.csv", *options)
    assert failed.status == 2 and message in failed.err
    assert (tmp_path / "t.csv").read_text() == "a\nx\ny\n"
