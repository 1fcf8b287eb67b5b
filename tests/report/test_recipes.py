"""The files in examples/, run as their users would."""

import datetime
import os
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from tests.audits.batches.shop import TODAY, shop, spoilt

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def nightly(tmp_path):
    """Runs the nightly script beside a good table, and one whose last day is in other units."""
    good = shop(end=TODAY - datetime.timedelta(1))
    good.to_csv(tmp_path / "good.csv", index=False)
    cents = spoilt(good, lambda rows: rows.assign(amount=rows.amount * 100))
    cents.to_csv(tmp_path / "cents.csv", index=False)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(batch):
        return _run(["sh", EXAMPLES / "nightly.sh", batch], tmp_path, PATH=path)

    return run


def _run(command, folder, **variables):
    return subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )


def test_the_gate_tells_good_from_bad_from_unchecked(nightly, tmp_path):
    good, bad, absent = map(nightly, ["good.csv", "cents.csv", "absent.csv"])
    assert (good.returncode, bad.returncode, absent.returncode) == (0, 1, 2)
    assert "Publishing" in good.stdout and "Holding" in bad.stderr and "unchecked" in absent.stderr
    assert "cents.csv fails" in (tmp_path / "nightly.html").read_text("utf-8")


def test_dbt_passes_and_fails_with_the_gate(nightly, tmp_path):
    if not (dbt := os.environ.get("SQLAUDIT_TEST_DBT") or shutil.which("dbt")):
        pytest.skip("dbt is not on the PATH, and SQLAUDIT_TEST_DBT is not set")
    shutil.copytree(EXAMPLES / "dbt", tmp_path, dirs_exist_ok=True)
    for batch, status, verdict in [("good.csv", 0, "PASS"), ("cents.csv", 1, "FAIL 1")]:
        nightly(batch)
        tested = _run([dbt, "test", "--no-use-colors"], tmp_path)
        assert tested.returncode == status, tested.stdout
        assert f"{verdict} batch_passed" in tested.stdout
    with duckdb.connect(tmp_path / "audit.duckdb") as connection:
        causes = "SELECT mode(column_name) FROM main_dbt_test__audit.recent_alerts"
        assert connection.sql(causes).fetchall() == [("amount",)]


def test_the_notebook_runs_and_shows_its_results_as_html(tmp_path, fixtures):
    nbclient, nbformat = map(pytest.importorskip, ["nbclient", "nbformat"])
    shutil.copytree(fixtures, tmp_path / "fixtures")
    (tmp_path / "examples").mkdir()
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path / "examples"))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    shown = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert shown.count('<div class="sqlaudit') == 5
    assert "<svg" in shown and "<script" not in shown
    assert (tmp_path / "examples" / "adult.html").exists()
