"""The rules of saving, on every engine."""

import pyarrow as pa
import pytest
from sqlglot import exp

from sqlaudit import AuditError
from sqlaudit.engines import sql
from sqlaudit.engines.base import Relation
from sqlaudit.results import models
from tests.results.samples import every_type, marks, result


@pytest.fixture
def place(any_warehouse):
    return any_warehouse


@pytest.fixture
def owner(place):
    return place.connect(place.owner)


def spelled(db, table):
    engine = db._workspace.home
    return engine.render(engine.place(db._workspace.schema, table))


def tables_of(db):
    return db._workspace.home.list_tables(db._workspace.schema)


def test_a_result_comes_back_with_its_values_types_and_order(place, owner):
    shuffled = pa.table({"n": [n * 7919 % 3001 for n in range(3001)]})
    tables = {"odd": every_type(), "none": every_type().slice(0, 0), "long": shuffled}
    saved = result(owner, **tables)
    saved.save("Q3")
    owner.close()

    loaded = place.connect(place.owner).load("Q3")
    assert loaded.tables == list(tables)
    for name, table in tables.items():
        assert loaded.findings.tables[name].schema == table.schema
        assert loaded.findings.tables[name].to_pylist() == table.to_pylist()
    assert (loaded.summary, loaded.queries) == (saved.summary, saved.queries)


def test_saving_again_replaces_the_result_and_no_other(owner):
    result(owner, 1).save("a")
    result(owner, 2).save("b")
    before = owner.load("a")
    result(owner, 3, groups=pa.table({"extra": ["x"], "mark": [3.0]})).save("a")

    assert (marks(before), marks(owner.load("a")), marks(owner.load("b"))) == ({1}, {3}, {2})
    assert sorted(owner.runs()["name"]) == ["a", "b"]
    assert owner.sql(f"SELECT mark FROM {spelled(owner, 'a_groups')}").iloc[:, 0].tolist() == [3]
    assert tables_of(owner) - {"a_leads"} == {"runs", "a_groups", "b_groups", "b_leads"}
    if "a_leads" in tables_of(owner):
        assert owner.sql(f"SELECT * FROM {spelled(owner, 'a_leads')}").empty


def test_a_view_survives_and_a_clean_run_empties_it(place, owner):
    result(owner, 1).save("q")
    place.execute(f"CREATE VIEW watch AS SELECT mark FROM {spelled(owner, 'q_leads')}")

    result(owner, leads=pa.table({"more": [0], "mark": [2]})).save("q")
    assert owner.sql("SELECT * FROM watch").iloc[:, 0].tolist() == [2]
    result(owner, other=pa.table({"mark": [3]})).save("q")
    assert owner.sql("SELECT * FROM watch").empty
    result(owner, 4).save("q")
    assert owner.sql("SELECT * FROM watch").iloc[:, 0].tolist() == [4] * 3


def test_a_failure_midway_leaves_the_earlier_result(owner):
    result(owner, 1).save("q")
    before = tables_of(owner)
    broken = Relation(owner._workspace.local, sql.select([exp.Star()], sql.table("absent")))
    with pytest.raises(AuditError, match="Cannot save 'q'"):
        result(owner, 2, groups=pa.table({"mark": [2]}), leads=broken).save("q")
    assert marks(owner.load("q")) == {1}
    assert tables_of(owner) == before


def test_only_a_results_own_tables_are_replaced(place, owner):
    result(owner, b_groups=pa.table({"mark": [1]})).save("a")
    place.execute(f"CREATE TABLE {spelled(owner, 'mine_leads')} AS SELECT 7 AS x")

    for name, reason in (("mine", "not made by sqlaudit"), ("a_b", "'a'"), ("A_b", "'a'")):
        with pytest.raises(AuditError, match=reason):
            result(owner, 2).save(name)
    assert owner.sql(f"SELECT x FROM {spelled(owner, 'mine_leads')}").iloc[:, 0].tolist() == [7]
    assert owner.runs()["name"].tolist() == ["a"]


def test_a_long_name_is_refused(owner):
    with pytest.raises(AuditError, match="too long"):
        result(owner).save("é" * 130)
    assert not tables_of(owner)


def test_a_relation_is_saved_in_its_order_and_can_replace_itself(place):
    place(t=pa.table({"mark": [2, 3, 1]}))
    owner = place.connect(place.owner)
    home = owner._workspace.home
    query = sql.fill("SELECT mark FROM t ORDER BY mark DESC")
    log = []
    home.on_query = log.append
    result(owner, rows=Relation(home, query)).save("q")
    assert not any(entry.rows == 3 for entry in log if "mark" in entry.sql)

    owner.load("q").save("q")
    assert owner.load("q")["rows"]["mark"].tolist() == [3, 2, 1]


def test_a_model_is_replaced_only_on_request(owner):
    workspace = owner._workspace
    text = "tree\n\\ 'é' " * 50_000
    models.save(workspace, "m", text, {"table": "t"})
    result(owner).save("m")
    with pytest.raises(AuditError, match="--replace"):
        models.save(workspace, "m", "other")
    assert models.load(workspace, "m") == text

    models.save(workspace, "m", "other", replace=True)
    assert models.load(workspace, "m") == "other"
    assert sorted(owner.runs()["kind"]) == ["groups", "model"]
    with pytest.raises(AuditError, match="no saved model 'n'"):
        models.load(workspace, "n")
