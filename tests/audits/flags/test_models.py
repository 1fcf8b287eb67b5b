"""A model saved, loaded, called from SQL and asked to explain."""

import gc
import json
import pickle
import subprocess
import sys
from importlib.resources import files

import duckdb
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import sqlaudit
from sqlaudit import AuditError
from sqlaudit.audits.flags.model_format import from_text, to_text
from sqlaudit.report.reasons import WORDING
from tests.audits.flags.orders import spoil


@pytest.fixture
def saved(tmp_path, model, batch):
    """A database with the model `orders`, and a batch whose eighth row is wrong."""
    model.save("orders", into=tmp_path / "audit.duckdb")
    spoil(batch, 7, "volume", 150.0).to_parquet(tmp_path / "batch.parquet")
    return tmp_path


@pytest.mark.parametrize("method", ["auto", "cqr"])
def test_a_model_survives_text_and_pickling(db, reference, batch, method):
    fitted = db.fit(reference, method=method, alpha=0.1)._fitted
    checker = fitted.checker(WORDING, batch)
    table = pa.Table.from_pandas(batch).select(checker.inputs)
    verdicts = checker.verdicts(table)
    assert from_text(to_text(fitted)).checker(WORDING, batch).verdicts(table) == verdicts
    assert pickle.loads(pickle.dumps(checker)).verdicts(table) == verdicts


def test_stored_text_is_checked():
    with pytest.raises(AuditError, match="newer"):
        from_text('{"format": 99}')
    with pytest.raises(AuditError, match="damaged"):
        from_text('{"format": 1, "model": {"Popen": {"args": "ls"}}}')


def test_a_saved_model_flags_alike_in_a_new_process(saved, db, model):
    command = ["flag", "batch.parquet", "--model", "orders", "--key", "id", "--format", "json"]
    run = subprocess.run(
        [sys.executable, "-m", "sqlaudit", *command], cwd=saved, capture_output=True
    )
    cells = db.flag(saved / "batch.parquet", model, key="id")["cells"]
    assert [c["reason"] for c in json.loads(run.stdout)["tables"]["cells"]] == list(cells.reason)


def test_a_saved_model_is_a_sql_function(saved, model):
    with sqlaudit.connect(saved / "audit.duckdb", read_only=True) as db:
        db.register("t", saved / "batch.parquet")
        rows = db.flag("t", "orders", key="id")["rows"]
        called = db.sql(
            "SELECT id, flag('orders', t).cause, FLAG('orders', t).p_value FROM t "
            "WHERE flag('orders', t).flagged ORDER BY id"
        )
        assert_frame_equal(called, rows[rows.flagged][[*called]].reset_index(drop=True))
        assert set(db.load_model("orders").graph.edges) == set(model.graph.edges)
        with pytest.raises(AuditError, match="'volume'"):
            db.sql("SELECT flag('orders', u) FROM (SELECT * EXCLUDE volume FROM t) AS u")
        with pytest.raises(AuditError, match="'orders'"):
            db.sql("SELECT flag('order', t) FROM t")


def test_a_given_graph_sets_the_boundaries(db, reference):
    edges = [("weight", "postage"), ("express", "postage"), ("weight", "volume"), ("id", "city")]
    model = db.fit(reference, structure=edges)
    assert set(model.graph.edges) == set(edges[:3])
    assert model.boundary("WEIGHT") == ["express", "postage", "volume"]
    assert model.boundary("city") == []


def test_explain_shows_the_reference_rows_most_like_it(model, reference, batch):
    row = spoil(batch, 7, "volume", 150.0).loc[7]
    result = model.explain(row)
    assert result.summary["cause"] == result["row_cells"].column_name[0] == "volume"
    neighbours = result["neighbours"]
    assert (abs(neighbours.weight - row.weight) < 0.5).all()
    assert set(neighbours.volume) <= set(reference.volume)
    assert "volume is 150" in str(result)
    assert not model.explain(batch[7:8]).summary["flagged"]


def test_the_commands(cli, saved, reference):
    reference.to_parquet("reference.parquet")
    fit = ["fit", "reference.parquet", "--save", "orders", "--structure", "weight->volume"]
    assert cli(*fit).status == 2
    assert "judged by" in cli(*fit, "--replace").out
    flag = ["flag", "batch.parquet", "--model", "orders", "--fail-on-findings"]
    assert cli(*flag).status == 0
    assert cli(*flag, "--tolerance", "0").status == 1
    explain = ["explain", "batch.parquet", "--model", "orders"]
    assert "volume is 150" in cli(*explain, "--row", 8).out
    assert "volume is 150" in cli(*explain, "--key", "id", "--row", 2_000_007).out
    assert cli(*explain, "--row", 601).status == 2


def test_the_example_queries_run_in_another_client(tmp_path, db, model, batch):
    batch.loc[batch.city == "Exeter", "volume"] += 30
    result = db.flag(batch.assign(workclass=batch.city), model)
    result.save("flags", into=tmp_path / "audit.duckdb")
    with duckdb.connect(tmp_path / "audit.duckdb") as client:
        worst, segments, safe = (
            client.sql((files("sqlaudit.sql") / f"flags_{name}.sql").read_text()).df()
            for name in ("worst_columns", "by_segment", "safe_rows")
        )
    assert worst.column_name[0] == "volume"
    assert (segments.segment[0], segments.flagged_share[0]) == ("Exeter", 1)
    assert "Exeter" not in set(safe.city)
    assert len(safe) > 0.7 * len(batch)


def test_groups_says_where_flagged_rows_gather(db, model, batch):
    batch.loc[batch.city == "Exeter", "volume"] += 30
    db.register("f", db.flag(batch, model))
    leads = db.groups("f_rows", loss="flagged", exclude=["store", "volume"])["leads"]
    assert json.loads(leads.pattern[0]) == {"city": "Exeter"}


def test_flags_in_memory_outlast_their_connection_and_no_longer(reference):
    with sqlaudit.connect() as db:
        result = db.flag(reference[:600])
    assert len(result["rows"]) == 600
    assert "most unusual" in str(result)
    with pytest.raises(sqlaudit.AuditError, match="closed"):
        db.count(reference, {})
    engine = db._workspace.local
    del db, result
    gc.collect()
    with pytest.raises(sqlaudit.AuditError, match="closed"):
        engine.fetch("SELECT 1")
