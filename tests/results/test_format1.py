"""What format version 1 saved, every later release must open whole."""

import shutil

import pytest

import sqlaudit

VERBS = ["label", "gaps", "groups", "critique", "flag", "explain", "compare", "audit"]


@pytest.fixture
def saved(fixtures, tmp_path):
    with sqlaudit.connect(shutil.copy(fixtures / "format1.duckdb", tmp_path)) as db:
        yield db


@pytest.mark.parametrize("verb", VERBS)
def test_a_result_loads_prints_and_saves_again(saved, verb):
    result = saved.load(verb)
    tables = saved.sql("SELECT table_name FROM information_schema.tables")["table_name"]
    assert {f"{verb}_{name}" for name in result.tables} == set(tables[tables.str.startswith(verb)])
    for name in result.tables:
        assert result[name].equals(saved.sql(f"FROM sqlaudit.{verb}_{name}"))
    assert any(len(result[name]) for name in result.tables) and result.queries

    printed = str(result)
    assert len(printed) > 100
    result.save(verb)
    assert str(saved.load(verb)) == printed


def test_the_catalog_lists_them_all(saved):
    assert sorted(saved.runs()["name"]) == sorted([*VERBS, "model"])


def test_the_label_still_estimates(saved):
    pattern = {"region": "west"}
    assert saved.load("label").estimate(pattern) == saved.count("customers", pattern)


def test_the_model_flags_what_it_flagged(saved):
    before, now = saved.load("flag")["rows"], saved.flag("customers", "model", key="id")["rows"]
    assert now["flagged"].tolist() == before["flagged"].tolist() and now["flagged"][:3].all()
    assert now["p_value"].tolist() == pytest.approx(before["p_value"].tolist())
