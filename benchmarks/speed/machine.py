"""What the speed benchmarks share: the machine, whole processes, and a table in PostgreSQL."""

import compileall
import io
import os
import platform
import subprocess
import sys
import tarfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from sqlaudit.engines import sql
from sqlaudit.engines.connect import open_engine

ROOT = Path(__file__).parents[2]


def describe():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(": ")[1] for line in lines if line.startswith("model name")]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{os.cpu_count()} cores of {names[0] if names else platform.machine()}, {memory:.0f} GB; "
        f"Python {platform.python_version()}, DuckDB {version('duckdb')}"
    )


# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.check_call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def run(*command):
    """A whole process's seconds, its peak memory in MB, and the last line that it printed."""
    measured = subprocess.check_output([sys.executable, "-S", "-c", _MEASURE, *command], cwd=ROOT)
    *printed, cost = measured.splitlines()
    return *map(float, cost.split()), printed[-1] if printed else ""


def load(path, name):
    """A Parquet file as a table of the server that SQLAUDIT_TEST_POSTGRES names, unless it is."""
    with closing(open_engine(os.environ["SQLAUDIT_TEST_POSTGRES"])) as engine:
        if not engine.find_table(name):
            rows = pq.ParquetFile(path)
            reader = pa.RecordBatchReader.from_batches(rows.schema_arrow, rows.iter_batches())
            with engine.transaction():
                engine.write(sql.table(name), reader)
            engine.execute(f"VACUUM ANALYZE {name}")


def checked_out(commit, folder):
    """The package as a commit had it."""
    if not (target := folder / commit).exists():
        archive = subprocess.check_output(["git", "archive", commit, "sqlaudit", "sql"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(target, filter="data")
        compileall.compile_dir(target / "sqlaudit", quiet=1)  # as an installation does
    return target
