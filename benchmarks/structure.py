"""How well each structure learner recovers known graphs.

SQLAUDIT_TEST_DATA=... python -m benchmarks.structure
"""

import os
import re
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from benchmarks.flags.synthetic import Equations
from sqlaudit.graphs import learn_graph

LEARNERS = ("auto", "pc", "notears", "dagma")
SEEDS = 5


def sample_network(path, rows, random):
    """Rows of category codes drawn from a Bayesian network in BIF format, and its graph."""
    text = path.read_text()
    declared = re.findall(r"variable (\S+) \{\s*type discrete \[.*?\] \{(.*?)\}", text)
    states = {name: [state.strip() for state in given.split(",")] for name, given in declared}
    graph, tables = nx.DiGraph(), {}
    graph.add_nodes_from(states)
    for family, body in re.findall(r"probability \((.*?)\) \{(.*?)\}", text, re.DOTALL):
        name, *parents = re.findall(r"[^\s,|]+", family)
        graph.add_edges_from((parent, name) for parent in parents)
        tables[name] = np.zeros([len(states[node]) for node in (*parents, name)])
        for given, chances in re.findall(r"(?:\((.*?)\)|table)([^;]*);", body):
            chosen = zip(parents, re.findall(r"[^\s,]+", given), strict=True)
            cell = tuple(states[parent].index(state) for parent, state in chosen)
            tables[name][cell] = [float(chance) for chance in chances.split(",")]
    columns = {}
    for name in nx.topological_sort(graph):
        chances = tables[name][tuple(columns[parent] for parent in graph.pred[name])]
        columns[name] = (random.random((rows, 1)) > chances.cumsum(axis=-1)[..., :-1]).sum(axis=1)
    return shuffled(columns, random), list(columns), graph


def sample_equations(kind, width, edges, random):
    equations = Equations.draw(kind, width, edges, random)
    table = equations.sample(1000, random)
    return {name: table[name].to_numpy() for name in table.column_names}, [], equations.graph


def shuffled(columns, random):
    """The order of the columns must not give the answer away."""
    return {name: columns[name] for name in random.permutation(list(columns)).tolist()}


def read_case(rows, edges, is_categorical):
    table = pd.read_csv(rows)
    graph = nx.DiGraph(pd.read_csv(edges).to_numpy().tolist())
    columns = {name: table[name].to_numpy() for name in table}
    return columns, list(table) if is_categorical else [], graph


def cases(folder):
    def draws(draw, *arguments):
        return [draw(*arguments, np.random.default_rng(seed)) for seed in range(SEEDS)]

    yield "LUCAS", [read_case(folder / "lucas0_train.csv", folder / "lucas_edges.csv", True)]
    yield "Sachs", [read_case(folder / "sachs.csv", folder / "sachs_edges.csv", False)]
    for name in ("asia", "child", "insurance", "alarm"):
        yield name.title(), draws(sample_network, folder / f"{name}.bif", 5000)
    for kind in ("linear", "mlp"):
        for width, edges in ((20, 20), (20, 40), (100, 50)):
            yield f"{kind}, {width} columns", draws(sample_equations, kind, width, edges)


def f1(learned, truth):
    """Over the pairs of columns that are linked, in either direction."""
    found, true = ({frozenset(edge) for edge in graph.edges} for graph in (learned, truth))
    return 2 * len(found & true) / (len(found) + len(true))


def measure(learner, columns, categorical, truth):
    started = time.process_time()
    graph = learn_graph(columns, categorical, learner)
    seconds = time.process_time() - started
    # A column's neighbours in the moral graph are its Markov boundary.
    return f1(graph, truth), f1(nx.moral_graph(graph), nx.moral_graph(truth)), seconds


def main():
    for learner in LEARNERS:  # imports are not timed
        learn_graph({"x": np.arange(9.0)}, [], learner)
    print("Each cell: F1 of the links / F1 of the Markov boundaries / CPU seconds\n")
    print("| Graph | Edges |", " | ".join(LEARNERS), "|\n" + "|---" * (len(LEARNERS) + 2) + "|")
    for name, draws in cases(Path(os.environ["SQLAUDIT_TEST_DATA"], "causal")):
        means = [np.mean([measure(learner, *d) for d in draws], axis=0) for learner in LEARNERS]
        cells = ["{:.2f} / {:.2f} / {:.1f}".format(*mean) for mean in means]
        print(f"| {name} | {len(draws[0][2].edges)} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
