"""What the speed benchmarks share: the machine, whole processes, and a table in PostgreSQL."""

import os
import platform
import subprocess
import time
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

import pyarrow.parquet as pq

from sqlaudit.engines import sql
from sqlaudit.engines.connect import open_engine


def describe():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(": ")[1] for line in lines if line.startswith("model name")]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{os.cpu_count()} cores of {names[0] if names else platform.machine()}, {memory:.0f} GB; "
        f"Python {platform.python_version()}, DuckDB {version('duckdb')}"
    )


def process(*command, repeats=1):
    """The best time of a whole process, and its peak memory in MB."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit(f"Failed: {command}")
        runs.append((time.perf_counter() - start, usage.ru_maxrss / 1024))
    return min(runs)


@contextmanager
def loaded(path, name):
    """A Parquet file as a table of the server that SQLAUDIT_TEST_POSTGRES names."""
    with closing(open_engine(os.environ["SQLAUDIT_TEST_POSTGRES"])) as engine:
        with engine.transaction():
            engine.drop_table(sql.table(name))
            engine.write(sql.table(name), pq.read_table(path).to_reader())
        try:
            engine.execute(f"VACUUM ANALYZE {name}")
            yield
        finally:
            engine.drop_table(sql.table(name))
