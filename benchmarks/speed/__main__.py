"""sqlaudit beside its peers, in one run: python -m benchmarks.speed [WORD ...]

Each WORD picks the workloads whose name holds it. SQLAUDIT_TEST_DATA names the folder of public
tables, and SQLAUDIT_TEST_POSTGRES a server on which a superuser may leave three tables. The peers,
the tables and the first release are set up once, in SQLAUDIT_BENCHMARKS or else in build/speed.
"""

import compileall
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed import machine, tables
from benchmarks.speed.machine import ROOT

FOLDER = Path(os.environ.get("SQLAUDIT_BENCHMARKS", ROOT / "build/speed"))
PEERS = FOLDER / "peers"
PEER_PACKAGES = ["pyfim==6.28", "scikit-learn", "pandas", "numpy<2", "pyarrow==21.*"]
FIRST_RELEASE = "6dc6b00"
VERBS = ["groups", "gaps", "label", "critique"]


class Workload(NamedTuple):
    name: str
    table: str
    ours: str
    settings: dict
    peer: str | None
    """A function of `peers`, one of `ours`, or "first release"."""
    target: float | None
    """How many times as fast it is meant to be."""
    peer_table: str | None = None
    """For a peer that does other work, so that the answers differ."""


def exhaustive(min_size, delta, max_depth=3):
    return {"min_size": min_size, "delta": delta, "max_depth": max_depth}


WORKLOADS = [Workload(*row) for row in [
    *((f"PostgreSQL 1M: {verb}", "usual", "in_postgres", {"verb": verb}, "ours.copy_first", 1 / 1.5)
      for verb in VERBS),
    *((f"PostgreSQL 10M: {verb}", "usual_10m", "in_postgres", {"verb": verb}, "ours.copy_first", 1)
      for verb in VERBS),
    *((f"PostgreSQL past max_fetch: {verb}", "usual", "in_postgres",
       {"verb": verb, "max_fetch": 0}, None, None) for verb in VERBS),
    *((f"PostgreSQL late flights: {verb}", "late_flights", "in_postgres", {"verb": verb},
       "ours.copy_first", None) for verb in VERBS),
    *((f"PostgreSQL late flights past max_fetch: {verb}", "late_flights", "in_postgres",
       {"verb": verb, "max_fetch": 0}, None, None) for verb in VERBS),
    *((f"Spark 1M: {verb}", "usual", "in_spark", {"verb": verb}, "first release", 3)
      for verb in VERBS),
    *((f"Spark 10M: {verb}", "usual_10m", "in_spark", {"verb": verb}, None, None)
      for verb in VERBS),
    ("100,000 x 50: groups, exhaustive", "wide", "groups", exhaustive(1000, 0.05), "pyfim", 2),
    ("100,000 x 60 numbers: groups", "numbers", "by_default", {"verb": "groups"},
     "pyfim_at_one_percent", 1, "numbers_binned"),
    *((f"100,000 x 250: {verb}", table, "by_default", {"verb": verb},
       "pyfim_at_one_percent", 1 / 3, "wide")
      for verb, table in [("groups", "wide_250"), ("gaps", "wide_250_with_a_hole")]),
    ("1M x 15: groups, exhaustive", "skewed", "groups", exhaustive(5000, 0.05), "pyfim", 3),
    *((f"loans: {verb}", "loans", "by_default", {"verb": verb}, "first release", 3)
      for verb in ("groups", "gaps", "label", "flag")),
    ("README: audit, whole process", "adult", "readme_audit", {}, "first release", 2),
    ("1M x 20: flag", "linear", "flag", {"reference_rows": 10_000}, "isolation_forest", 2),
    ("1M x 20: monitor", "orders", "monitor", {}, "ours.pandas_metrics", 2),
    ("Adult: groups, depth 3", "adult", "groups", exhaustive(50, 0.1), "pyfim", None),
    ("Adult: groups, any depth", "adult", "groups", exhaustive(50, 0.1, None), "pyfim", 2),
    ("flights: critique", "flights", "critique", {"sides": ["UA", "DL"]}, "pandas_sums", 2),
    ("credit: label", "credit", "label", {"max_size": 100}, "pandas_label", 2),
    ("credit: gaps", "credit", "gaps", {"min_size": 30}, "pandas_gaps", 2),
]]  # fmt: skip


def prepared(table, in_postgres):
    if not (path := FOLDER / f"{table}.parquet").exists():
        getattr(tables, table)().to_parquet(path, row_group_size=250_000)
    if in_postgres:
        machine.load(path, name := f"sqlaudit_benchmark_{table}")
        return name
    return path


def timed(contender, table, settings, *package):
    contender = contender if "." in contender else f"peers.{contender}"
    python = PEERS / "bin/python" if contender.startswith("peers.") else sys.executable
    arguments = [contender, table, json.dumps(settings), *package]
    _, megabytes, printed = machine.run(python, "-m", "benchmarks.speed.timer", *arguments)
    return json.loads(printed) | {"megabytes": megabytes}


def cost(run):
    return f"{run['seconds']:.2f} s ({run['cpu']:.2f}), {run['megabytes']:,.0f} MB"


def measure(work):
    table = prepared(work.table, work.ours == "in_postgres")
    ours = timed(f"ours.{work.ours}", table, work.settings)
    cells = [work.name, cost(ours), ours["scans"] or ""]
    if work.peer == "first release":
        earlier = machine.checked_out(FIRST_RELEASE, FOLDER)
        theirs = timed(f"ours.{work.ours}", table, work.settings, earlier)
    elif work.peer_table:
        theirs = timed(work.peer, prepared(work.peer_table, False), {})
    elif not work.peer:
        return [*cells, "", "", "", ""]
    elif (theirs := timed(work.peer, table, work.settings))["answer"] != ours["answer"]:
        return [*cells, work.peer, cost(theirs), "", "the answers differ"]
    ratio = theirs["seconds"] / ours["seconds"]
    aim = work.target and f"{work.target:.2g}, {'met' if ratio >= work.target else 'missed'}"
    return [*cells, work.peer.removeprefix("ours."), cost(theirs), f"{ratio:.2f}", aim or ""]


def main(*words):
    if not PEERS.exists():
        subprocess.check_call([sys.executable, "-m", "venv", PEERS])
        subprocess.check_call([PEERS / "bin/python", "-m", "pip", "install", "-q", *PEER_PACKAGES])
    compileall.compile_dir(ROOT / "sqlaudit", quiet=1)
    print(machine.describe(), end="\n\n")
    print("| Work | sqlaudit (CPU) | Scans | Peer | Its cost | Times as fast | Aim |")
    print("|---" * 7 + "|")
    for word in words or [""]:
        for work in (work for work in WORKLOADS if word in work.name):
            if work.ours != "in_postgres" or "SQLAUDIT_TEST_POSTGRES" in os.environ:
                print(f"| {' | '.join(map(str, measure(work)))} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
