"""sqlaudit's side of each workload, and the baselines that are sqlaudit used the slow way."""

import os
import warnings

import networkx as nx
import numpy as np
import pandas as pd

import sqlaudit

TABLE = "sqlaudit_benchmark"

db = sqlaudit.connect()


def groups(frame, **settings):
    model = {"actual": "y", "predicted": "p", "measure": "accuracy", "alpha": None}
    return db.groups(frame, **model, **settings)["groups"]["pattern"]


def critique(frame, sides):
    db.register("flights", frame)
    result = db.critique(
        "SELECT carrier, avg(arr_delay) FROM flights GROUP BY carrier", claim=sides
    )
    return [round(side["value"], 6) for side in result.summary["sides"]]


def label(frame, max_size):
    return round(db.label(frame, max_size=max_size).summary["max_error"], 6)


def gaps(frame, min_size):
    return db.gaps(frame, min_size=min_size)["gaps"]["pattern"]


def fit(frame):
    db.fit(frame)


def pc_and_cqr(frame):
    db.fit(frame, structure=_published_pc, method="cqr")


def _published_pc(frame):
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


def flag(frame, reference_rows, method="auto"):
    model = db.fit(frame[:reference_rows], method=method)

    def score():
        with sqlaudit.connect() as fresh:
            fresh.flag(frame, model)

    return score


def cqr(frame, reference_rows):
    return flag(frame, reference_rows, "cqr")


def _audit(database, verb, frame):
    if verb == "groups":
        return database.groups(TABLE, actual="y", predicted="p")["leads"]["pattern"]
    query = f'SELECT "{frame.columns[1]}", avg(CAST(y <> p AS INT)) FROM {TABLE} GROUP BY 1'
    summary = database.critique(query).summary
    return [summary["verdict"], round(summary["score"], 6)]


def in_postgres(frame, verb):
    with sqlaudit.connect(os.environ["SQLAUDIT_TEST_POSTGRES"]) as warehouse:
        return _audit(warehouse, verb, frame)


def read_sql_first(frame, verb):
    import psycopg

    with psycopg.connect(os.environ["SQLAUDIT_TEST_POSTGRES"]) as connection:
        warnings.filterwarnings("ignore", "pandas only supports SQLAlchemy")
        rows = pd.read_sql(f"SELECT * FROM {TABLE}", connection)
    with sqlaudit.connect() as memory:
        memory.register(TABLE, rows)
        return _audit(memory, verb, frame)
