"""Which columns bear on which: a directed acyclic graph, learned from rows or given."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TypeAlias

import networkx as nx
import numpy as np
import pandas as pd

from sqlaudit.errors import LimitError, find_name
from sqlaudit.graphs.constraints import (
    Constraints,
    Edge,
    Pair,
    read_edges,
    refuse_cycle,
)
from sqlaudit.graphs.features import Features
from sqlaudit.graphs.order_search import order_search

__all__ = ["Structure", "learn_graph", "markov_boundary"]

Structure: TypeAlias = str | Iterable[Edge] | nx.DiGraph | Callable[[pd.DataFrame], object]

LEARNERS = ("auto", "pc", "notears", "dagma", "autoregressive")
MAX_COLUMNS = 200  # for the learners that weigh every pair of columns again and again


def learn_graph(
    columns: Mapping[str, np.ndarray],
    categorical: Collection[str],
    structure: Structure = "auto",
    *,
    tiers: Iterable[Iterable[str]] | None = None,
    forbidden: Iterable[Edge] = (),
    required: Iterable[Edge] = (),
    seed: int = 0,
) -> nx.DiGraph:
    """A DAG with one node for each column, in the columns' order.

    Numbers are floats with NaN for NULL. The `categorical` columns hold integer codes.
    """
    rules = Constraints(list(columns), tiers, forbidden, required)
    if isinstance(structure, str):
        learner = find_name(structure, LEARNERS, "structure")
        pairs = _learn(learner, columns, categorical, rules, seed)
        edges = [(rules.names[cause], rules.names[effect]) for cause, effect in pairs]
    elif callable(structure):
        # The function knows nothing of the constraints, so they overrule it.
        edges = read_edges(structure(pd.DataFrame(columns)), rules.names, "structure's result")
        refuse_cycle(edges, "The graph that the structure function returned has")
    else:
        edges = read_edges(structure, rules.names, "structure")
        rules.check(edges, "The given")
    return rules.graph(edges)


def markov_boundary(graph: nx.DiGraph, column: str) -> list[str]:
    """A column's parents, children and children's other parents, in the graph's order."""
    column = find_name(column, graph)
    children = graph.succ[column]
    members = set(children).union(graph.pred[column], *(graph.pred[child] for child in children))
    return [name for name in graph if name in members and name != column]


def _learn(
    learner: str,
    columns: Mapping[str, np.ndarray],
    categorical: Collection[str],
    rules: Constraints,
    seed: int,
) -> list[Pair]:
    if learner == "auto":
        return order_search(Features(columns, categorical, seed), rules, seed)
    if learner == "autoregressive":
        order = rules.order(range(len(columns)))
        return [(cause, effect) for i, effect in enumerate(order) for cause in order[:i]]
    if len(columns) > MAX_COLUMNS:
        raise LimitError(
            f"The structure {learner!r} takes at most {MAX_COLUMNS} columns, not {len(columns)}. "
            "Use 'auto', or choose fewer columns."
        )
    if learner == "pc":
        from sqlaudit.graphs.pc import pc_search

        return pc_search(columns, categorical, rules)
    from sqlaudit.graphs import continuous

    penalty = continuous.trace_exponential if learner == "notears" else continuous.log_determinant
    return continuous.continuous_search(Features(columns, categorical, seed), rules, penalty)
