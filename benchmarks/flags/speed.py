"""How fast `fit` and `flag` are, beside their peers: python -m benchmarks.flags.speed

Flagging is timed from an Arrow table to a result whose flags can be queried. Fitting and imports
are left out for all.
"""

import time
from collections.abc import Callable

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.ensemble import IsolationForest

import sqlaudit
from benchmarks.flags.real import as_codes, read_adult
from benchmarks.flags.synthetic import Equations

ROWS = 1_000_000


def timed(label: str, work: Callable[[], object], repeats: int = 3) -> float:
    runs = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = min(runs)
    print(f"  {label:<28}{wall:7.2f} s  ({cpu:.2f} CPU s)", flush=True)
    return wall


def published_pc(frame: pd.DataFrame) -> nx.DiGraph:
    """causal-learn's PC as it comes: chi-squared at 0.01, with numbers in five bins."""
    from causallearn.search.ConstraintBased.PC import pc

    binned = frame.apply(
        lambda x: pd.qcut(x, 5, labels=False, duplicates="drop") if x.dtype == float else x
    )
    found = pc(binned.fillna(-1).to_numpy(), 0.01, "chisq", show_progress=False).G.graph
    graph = nx.DiGraph()
    graph.add_nodes_from(frame.columns)
    for i, j in zip(*np.nonzero(found == -1), strict=True):
        cause, effect = frame.columns[i], frame.columns[j]
        if not nx.has_path(graph, effect, cause):
            graph.add_edge(cause, effect)
    return graph


def fitting(adult: pd.DataFrame) -> None:
    print("fit: Adult")
    with sqlaudit.connect() as db:
        ours = timed("default", lambda: db.fit(adult))
        theirs = timed("PC and CQR", lambda: db.fit(adult, structure=published_pc, method="cqr"), 1)
    print(f"  {theirs / ours:.1f} times as fast")


def flagging(title: str, reference: pa.Table, batch: pa.Table, with_cqr: bool) -> None:
    print(f"flag: {title}, {len(batch):,} rows")
    numbers = as_codes(batch.to_pandas()).to_numpy()
    forest = IsolationForest(random_state=0).fit(numbers[: len(reference)])

    def isolate() -> None:
        from joblib import parallel_config

        with parallel_config("threading", n_jobs=2):
            forest.predict(numbers)

    with sqlaudit.connect() as db:
        model = db.fit(reference)
        ours = timed("default", lambda: db.flag(batch, model))
        print(f"  {timed('IsolationForest, 2 threads', isolate) / ours:.1f} times as fast")
        if with_cqr:
            cqr = db.fit(reference, method="cqr")
            print(f"  {timed('CQR', lambda: db.flag(batch, cqr), 1) / ours:.1f} times as fast")


def main() -> None:
    adult = read_adult()
    fitting(adult)
    for kind in ("linear", "mlp"):
        rng = np.random.default_rng(0)
        equations = Equations.draw(kind, 20, 20, rng)
        batch = pa.concat_tables(equations.sample(ROWS // 10, rng) for _ in range(10))
        flagging(f"{kind} equations", equations.sample(10_000, rng), batch, kind == "mlp")
    table = pa.Table.from_pandas(adult, preserve_index=False)
    flagging("Adult repeated", table, table.take(np.arange(ROWS) % len(table)), True)


if __name__ == "__main__":
    main()
