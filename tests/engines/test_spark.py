"""Spark Connect, and scoring on real executors."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sqlaudit
from sqlaudit.counting import rows as counted_rows
from tests.engines.test_conformance import VERBS, assert_same, findings, on_duckdb, people
from tests.engines.test_past_max_fetch import in_place
from tests.servers import ONE_JVM, SPARK_SETTINGS, require_spark

pytestmark = ONE_JVM

ROWS = 200_000


@pytest.fixture
def cluster(tmp_path):
    require_spark()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = SPARK_SETTINGS | {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
        "spark.driver.maxResultSize": "3m",  # less than the table or its flags
        "spark.sql.warehouse.dir": str(tmp_path / "warehouse"),
    }
    command = [sys.executable, Path(__file__).with_name("spark_cluster.py"), json.dumps(settings)]
    local = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "127.0.0.1"}
    environment = os.environ | local | {"PYSPARK_PYTHON": sys.executable}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, **pipes) as server:
        assert server.stdout.readline() == "ready\n"
        yield f"sc://127.0.0.1:{port}", server


def test_two_executors_score_and_save_without_the_driver(cluster, db, tmp_path):
    url, server = cluster
    random = np.random.default_rng(0)
    x = random.normal(size=ROWS)
    frame = pd.DataFrame({"x": x, "y": np.sin(2 * x) + 0.1 * random.normal(size=ROWS)})
    model = db.fit(frame[-3000:])
    frame.loc[:99, "y"] += 3
    frame["id"] = np.arange(ROWS)
    (tmp_path / "rows").mkdir()
    for part in range(2):
        frame[part::2].to_parquet(tmp_path / "rows" / f"{part}.parquet")
    expected = db.flag(frame, model, key="id")

    with sqlaudit.connect(url) as spark:
        spark._workspace.home.execute(f"CREATE TABLE t USING parquet LOCATION '{tmp_path}/rows'")
        found = spark.flag("t", model, key="id")
        found.save("q")
        print(file=server.stdin, flush=True)
        held = [int(blocks) for blocks in server.stdout.readline().split()]
        flagged = spark.sql("SELECT id FROM sqlaudit.q_rows WHERE flagged ORDER BY id")["id"]
        assert spark.count("sqlaudit.q_rows") == ROWS
        assert str(spark.load("q")) == str(found)

    assert len(held) == 2 and min(held) > 0
    assert found.summary["rows_returned"] < ROWS / 4
    assert flagged.tolist() == expected["rows"].query("flagged")["id"].tolist()
    assert flagged[:100].tolist() == list(range(100))


def test_flags_without_what_databricks_serverless_forbids(spark, monkeypatch):
    session = spark.owner
    rows = pd.DataFrame({"x": np.arange(600) % 7, "y": np.arange(600) % 7 * 2, "t": "${a}"})
    rows.loc[5, "y"] = 900
    db = spark(t=rows)

    def refuse(*_):
        raise RuntimeError("[NOT_SUPPORTED_WITH_SERVERLESS]")

    def few(call):
        def allowed(conf, key, *value):
            if key.endswith("partitions"):
                return "auto"
            return call(conf, key, *value) if key.endswith("timeZone") else refuse()

        return allowed

    monkeypatch.setattr(type(session.range(1)), "persist", refuse)
    for name in ("get", "set"):
        monkeypatch.setattr(type(session.conf), name, few(getattr(type(session.conf), name)))
    assert db.count("t", {"t": "${a}"}) == 600
    assert db.flag("t")["rows"].query("suspect")["y"].tolist() == [900]
    assert in_place(spark).label("t").summary["rows"] == 600


@pytest.mark.slow
@pytest.mark.parametrize(
    ("verb", "scans", "has_duckdb"),
    [("weighted groups", 8, True), ("critique", 6, True), ("label", 3, False)],
)
def test_executors_count_kept_codes_with_duckdb_or_without(
    spark, monkeypatch, verb, scans, has_duckdb
):
    monkeypatch.setattr(counted_rows, "_WORTH_PARTS", 0)
    if not has_duckdb:
        monkeypatch.setitem(sys.modules, "duckdb", None)
    spark(people=people(False))
    result = VERBS[verb](in_place(spark))
    monkeypatch.undo()
    assert_same(findings(result), on_duckdb(verb, False))
    assert any("mask0" in query for query in result.queries) != has_duckdb
    assert result.summary["scans"] <= scans
    assert not [table for table in spark.owner.catalog.listTables() if table.isTemporary]
    assert spark.owner._jsparkSession.sharedState().cacheManager().isEmpty()
