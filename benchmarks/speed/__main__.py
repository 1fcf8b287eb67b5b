"""sqlaudit beside its peers, in one run: python -m benchmarks.speed [WORD]

WORD picks the workloads whose name holds it. SQLAUDIT_TEST_DATA names the folder of public tables,
and SQLAUDIT_TEST_POSTGRES a server on which a table may be created. The peers are installed into
.venv-peers on the first run.
"""

import compileall
import json
import os
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from benchmarks.speed import machine, tables
from benchmarks.speed.machine import ROOT

PEERS = ROOT / ".venv-peers"
PEER_PACKAGES = ["pyfim==6.28", "pysubgroup==0.9.0", "scikit-learn", "numpy<2", "pyarrow==21.*"]

# name, table, our function, its settings, the fastest peer and then others, the speed-up aimed for
WORKLOADS = [
    ("groups: Adult, min_size 489, any depth", "adult", "groups",
     {"min_size": 489, "delta": 0.1, "max_depth": None}, ["pyfim", "pysubgroup"], 1),
    ("groups: Adult, min_size 50, depth 3", "adult", "groups",
     {"min_size": 50, "delta": 0.1, "max_depth": 3}, ["pyfim", "pysubgroup"], 1),
    ("groups: Adult, min_size 50, any depth", "adult", "groups",
     {"min_size": 50, "delta": 0.1, "max_depth": None}, ["pyfim"], 2),
    ("groups: 1M rows, 15 attributes", "skewed", "groups",
     {"min_size": 5000, "delta": 0.05, "max_depth": 3}, ["pyfim"], 3),
    ("critique: flights, 10 attributes", "flights", "critique",
     {"sides": ["UA", "DL"]}, ["pandas_sums"], 2),
    ("label: Adult, size 100", "adult", "label", {"max_size": 100}, ["pandas_label"], 10),
    ("label: credit, size 100", "credit", "label", {"max_size": 100}, ["pandas_label"], 10),
    ("gaps: Adult", "adult", "gaps", {"min_size": 30}, ["pandas_gaps"], 10),
    ("gaps: credit", "credit", "gaps", {"min_size": 30}, ["pandas_gaps"], 10),
    ("fit: Adult", "adult_as_is", "fit", {}, ["ours.pc_and_cqr"], 10),
    ("flag: 1M rows, linear", "linear", "flag", {"reference_rows": 10_000},
     ["isolation_forest"], 2),
    *((f"flag: 1M rows, {name}", table, "flag", {"reference_rows": rows}, [peer], target)
      for name, table, rows in [("MLP", "mlp", 10_000), ("Adult", "adult_repeated", 48_842)]
      for peer, target in [("isolation_forest", 0.5), ("ours.cqr", 5)]),
    *((f"PostgreSQL {verb}: 1M rows, {table}", table, "in_postgres", {"verb": verb},
       ["ours.read_sql_first"], 2)
      for table in ("census", "independent") for verb in ("groups", "critique")),
]  # fmt: skip


def timed(contender, path, settings):
    contender = contender if "." in contender else f"peers.{contender}"
    python = PEERS / "bin/python" if contender.startswith("peers.") else sys.executable
    command = [python, "-m", "benchmarks.speed.timer", contender, path, json.dumps(settings)]
    _, megabytes, printed = machine.run(*command)
    return json.loads(printed) | {"megabytes": megabytes}


def row(name, ours, peer, theirs, target):
    ratio = theirs[0] / ours[0]
    verdict = "" if target is None else f"{target:.2g}, {'met' if ratio >= target else 'missed'}"
    figures = (f"{seconds:.2f} s, {megabytes:,.0f} MB" for seconds, megabytes in (ours, theirs))
    cells = (
        name,
        next(figures),
        peer,
        next(figures),
        f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}",
        verdict,
    )
    print(f"| {' | '.join(cells)} |", flush=True)


def against_peers(folder, word):
    for name, table, function, settings, peers, target in WORKLOADS:
        remote = function == "in_postgres"
        if word not in name or (remote and "SQLAUDIT_TEST_POSTGRES" not in os.environ):
            continue
        path = folder / f"{table}.parquet"
        if not path.exists():
            getattr(tables, table)().to_parquet(path)
        with machine.loaded(path, "sqlaudit_benchmark") if remote else nullcontext():
            ours = timed(f"ours.{function}", path, settings)
            for position, peer in enumerate(peers):
                theirs = timed(peer, path, settings)
                if theirs["answer"] != ours["answer"]:
                    raise SystemExit(f"{name}: {peer} found another answer.")
                figures = [(side["seconds"], side["megabytes"]) for side in (ours, theirs)]
                aim = None if position else target
                row(name, figures[0], peer.removeprefix("ours."), figures[1], aim)


def start_up():
    compileall.compile_dir(ROOT / "sqlaudit", quiet=1)  # as an installation does
    model = ["--actual", "result", "--predicted", "prediction", "--min-size", "4"]
    students = ROOT / "fixtures/students16.csv"
    ours = machine.process(sys.executable, "-m", "sqlaudit", "groups", students, *model, repeats=9)
    imports = "import duckdb, sqlglot, pandas, pyarrow"
    theirs = machine.process(sys.executable, "-c", imports, repeats=9)
    row("start-up: groups on 16 rows", ours, "imports alone", theirs, 1 / 1.5)


def main(word=""):
    if not PEERS.exists():
        subprocess.check_call([sys.executable, "-m", "venv", PEERS])
        subprocess.check_call([PEERS / "bin/pip", "install", "--quiet", *PEER_PACKAGES])
    print(machine.describe(), end="\n\n")
    print("| Work | sqlaudit | Peer | Its cost | Times as fast | Target |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        against_peers(Path(folder), word)
    if word in "start-up":
        start_up()


if __name__ == "__main__":
    main(*sys.argv[1:])
