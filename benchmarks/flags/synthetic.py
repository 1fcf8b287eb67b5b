"""The structural equation models of the DAGnosis paper (section 4.1 and appendix B.1)."""

from dataclasses import dataclass, replace
from itertools import combinations

import networkx as nx
import numpy as np
import pyarrow as pa
from scipy.special import expit

HIDDEN_UNITS = 100


@dataclass
class Equations:
    """Each column is a function of its parents plus N(0, 1) noise."""

    graph: nx.DiGraph
    outer: dict[str, np.ndarray]
    inner: dict[str, np.ndarray]  # the hidden layers; empty for linear equations

    @classmethod
    def draw(cls, kind: str, columns: int, edges: int, rng: np.random.Generator) -> "Equations":
        def weights(*shape: int) -> np.ndarray:
            return rng.uniform(0.5, 2.5, shape) * rng.choice([-1, 1], shape)

        graph = nx.DiGraph()
        graph.add_nodes_from(f"x{i}" for i in range(columns))
        pairs = list(combinations(rng.permutation(list(graph)).tolist(), 2))
        graph.add_edges_from(pairs[i] for i in rng.choice(len(pairs), edges, replace=False))
        fan_in = {name: count for name, count in graph.in_degree if count}
        if kind == "linear":
            return cls(graph, {name: weights(count) for name, count in fan_in.items()}, {})
        inner = {name: weights(count, HIDDEN_UNITS) for name, count in fan_in.items()}
        return cls(graph, {name: weights(HIDDEN_UNITS) for name in fan_in}, inner)

    def corrupt(self, rng: np.random.Generator) -> "Equations":
        """The same equations, but for those of two columns that have parents."""
        outer = {name: weights.copy() for name, weights in self.outer.items()}
        for name in rng.choice(list(outer), 2, replace=False):
            if self.inner:
                outer[name][rng.choice(HIDDEN_UNITS, 5, replace=False)] += rng.normal(2, 1, 5)
            else:
                outer[name] += rng.normal(5, 1, len(outer[name]))
        return replace(self, outer=outer)

    def mean(self, name: str, values: dict[str, np.ndarray]) -> np.ndarray | float:
        if name not in self.outer:
            return 0.0
        inputs = np.column_stack([values[parent] for parent in self.graph.pred[name]])
        return (expit(inputs @ self.inner[name]) if self.inner else inputs) @ self.outer[name]

    def sample(self, rows: int, rng: np.random.Generator) -> pa.Table:
        values: dict[str, np.ndarray] = {}
        for name in nx.topological_sort(self.graph):
            values[name] = self.mean(name, values) + rng.normal(size=rows)
        return pa.table({name: values[name] for name in self.graph})

    def largest_noise(self, table: pa.Table) -> np.ndarray:
        """Each row's largest residual under these equations: the score of one who knows them."""
        values = {name: table[name].to_numpy() for name in self.graph}
        return np.max([np.abs(values[name] - self.mean(name, values)) for name in values], axis=0)


def miswire(graph: nx.DiGraph, wrong: int, rng: np.random.Generator) -> nx.DiGraph:
    """A DAG that differs on `wrong` pairs of columns, by edges added, removed or reversed."""
    names, changed = list(graph), graph.copy()
    touched: set[frozenset[str]] = set()
    while len(touched) < wrong:
        move = rng.choice(["add", "remove", "reverse"])
        edges = list(changed.edges)
        a, b = (
            rng.choice(names, 2, False).tolist() if move == "add" else edges[rng.choice(len(edges))]
        )
        trial = changed.copy()
        if move != "add":
            trial.remove_edge(a, b)
        if move != "remove":
            trial.add_edge(*((a, b) if move == "add" else (b, a)))
        fresh = frozenset((a, b)) not in touched and trial.edges != changed.edges
        if fresh and nx.is_directed_acyclic_graph(trial):
            changed = trial
            touched.add(frozenset((a, b)))
    return changed
