"""Delta and Iceberg tables give their current rows."""

import shutil
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from sqlaudit import AuditError

deltalake = pytest.importorskip("deltalake")
SqlCatalog = pytest.importorskip("pyiceberg.catalog.sql").SqlCatalog

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=900)
ROWS = pa.table(
    {
        "id": range(900),
        "city": RANDOM.choice(["Oslo", "São Paulo", "Rome"], 900),
        "plan": RANDOM.choice(["free", "paid"], 900),
        "x": X,
        "Größe m": X + RANDOM.normal(size=900) / 3,
        "actual": (X > 0) * 1,
        "predicted": (X > 0.5) * 1,
        "day": np.datetime64("2024-01-01") + np.arange(900) // 30,
    }
)
KEPT = ROWS[100:].set_column(2, "plan", pc.if_else(np.arange(800) < 100, "new", ROWS["plan"][100:]))


def delta(folder, **configuration):
    deltalake.write_deltalake(
        folder, ROWS[:800], partition_by=["city"], configuration=configuration
    )
    table = deltalake.DeltaTable(folder)
    table.delete("id < 100")
    table.update({"plan": "'new'"}, predicate="id < 200")
    table.create_checkpoint()
    deltalake.write_deltalake(folder, ROWS[800:], mode="append")
    return str(folder)


def iceberg(folder):
    catalog = SqlCatalog("c", uri="sqlite://", warehouse=f"file://{folder}")
    catalog.create_namespace("n")
    table = catalog.create_table("n.t", ROWS.rename_columns({"x": "old"}).schema)
    table.append(ROWS[:800].rename_columns({"x": "old"}))
    with table.update_schema() as schema:
        schema.rename_column("old", "x")
    table.delete("id < 100")
    table.overwrite(KEPT[:100], overwrite_filter="id < 200")
    table.append(ROWS[800:])
    return table.location().removeprefix("file://")


MAKERS = {
    "delta": delta,
    "delta with reader features": lambda folder: delta(
        folder, **{"delta.enableDeletionVectors": "true"}
    ),
    "iceberg": iceberg,
}


@pytest.fixture(scope="module", params=MAKERS)
def lake(request, tmp_path_factory):
    return MAKERS[request.param](tmp_path_factory.mktemp("lake"))


def test_the_rows_are_the_current_ones_and_are_not_loaded(db, lake):
    assert db._select(f"FROM '{lake}' ORDER BY id").to_pydict() == KEPT.to_pydict()
    assert db.count(lake) == 800 and db.count(lake, {"plan": "new"}) == 100
    joined = (
        f"""SELECT COUNT(b.x) FROM '{lake}' a JOIN '{lake}' b USING (id) WHERE a."Größe m" > 0"""
    )
    assert db.sql(joined).iloc[0, 0] == (KEPT["Größe m"].to_numpy() > 0).sum()
    assert db.sql("FROM duckdb_tables()").empty


@pytest.mark.slow
def test_every_verb_finds_what_it_does_in_the_same_rows(db, lake):
    def findings(table):
        db.register("t", table)
        results = [
            db.label("t"),
            db.gaps("t"),
            db.groups("t", actual="actual", predicted="predicted"),
            db.flag("t", key="id"),
            db.critique("SELECT plan, AVG(x) FROM t GROUP BY 1"),
            db.monitor("t", period="latest"),
            db.audit("t", key="id"),
            db.compare(
                "SELECT city AS entrant, id // 100 AS n_features, MAX(x) AS tscore "
                "FROM t GROUP BY 1, 2"
            ),
        ]
        return [result[name].round(6).to_csv() for result in results for name in result.tables]

    assert findings(lake) == findings(KEPT)


def test_a_registered_table_follows_its_commits(db, tmp_path):
    db.register("t", delta(tmp_path / "t"))
    assert db.count("t") == 800
    deltalake.DeltaTable(tmp_path / "t").delete("id >= 800")
    assert len(db.sql("FROM t")) == db.count("t") == 700


def test_two_newest_versions_are_refused_until_one_is_named(db, tmp_path):
    folder = iceberg(tmp_path)
    *_, before, newest = sorted(tmp_path.rglob("*.metadata.json"))
    shutil.copy(before, newest.with_name(newest.name[:6] + "lost.metadata.json"))
    with pytest.raises(AuditError, match="catalog"):
        db.count(folder)
    assert (db.count(before), db.count(newest)) == (700, 800)


def test_a_missing_library_is_named(db, tmp_path, monkeypatch):
    (tmp_path / "t" / "_delta_log").mkdir(parents=True)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(AuditError, match=r"engine\[delta\]"):
        db.count(tmp_path / "t")


@pytest.mark.slow
def test_a_scan_that_stops_early_lets_the_program_end(lake):
    command = [sys.executable, "-m", "sqlaudit", "sql", f"FROM '{lake}' LIMIT 1"]
    assert subprocess.run(command, capture_output=True, timeout=120).returncode == 0
