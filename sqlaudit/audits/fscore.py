"""Fscore: how well a set of features matches the variables that truly bear on a target."""

import json
from collections.abc import Iterable
from typing import Any

import networkx as nx
import numpy as np

from sqlaudit.errors import AuditError, find_name, listed
from sqlaudit.graphs import markov_boundary
from sqlaudit.graphs.constraints import edge_list, refuse_cycle

WEIGHTS = (3, 2, 1)


def fscores(feature_lists: list, graph: Any, target: str) -> tuple[np.ndarray, list[str]]:
    """Each list's mean F-measure against three ever wider sets, and the names not in the graph."""
    truth = _true_graph(graph)
    target = find_name(target, truth, "variable of the graph")
    blanket = set(markov_boundary(truth, target))
    if not blanket:
        raise AuditError(f"{target!r} has no edge in the graph, so no feature is relevant to it.")
    related = blanket | nx.ancestors(truth, target) | nx.descendants(truth, target)
    connected = nx.node_connected_component(truth.to_undirected(), target) - {target}

    spelling = {name.casefold(): name for name in truth}
    chosen = [
        {name if name in truth else spelling.get(name.casefold(), name) for name in _names(cell)}
        for cell in feature_lists
    ]
    used = set().union(*chosen)
    if used.isdisjoint(truth):
        raise AuditError(
            f"None of the features ({listed(sorted(used), most=3)}) is in the graph "
            f"({listed(truth, most=3)}). Use the same names, with commas between them."
        )
    measures = [
        [2 * len(names & good) / (len(names) + len(good)) for good in (blanket, related, connected)]
        for names in chosen
    ]
    return np.average(measures, axis=1, weights=WEIGHTS), sorted(used - set(truth))


def _true_graph(graph: Any) -> nx.DiGraph:
    edges = [(str(cause), str(effect)) for cause, effect in edge_list(graph, "graph")]
    refuse_cycle(edges, "The true graph has")
    truth = nx.DiGraph(edges)
    truth.add_nodes_from(map(str, graph) if isinstance(graph, nx.DiGraph) else ())
    return truth


def _names(cell: Any) -> Iterable[str]:
    """The features in a list, in JSON text, or in text with commas between them."""
    if not isinstance(cell, list):
        try:
            cell = list(json.loads(cell)) if str(cell).startswith("[") else str(cell).split(",")
        except json.JSONDecodeError:  # a list as pandas or DuckDB writes it to CSV
            cell = [name.strip(" '") for name in cell.strip("[]").split(",")]
    return filter(None, (str(name).strip() for name in cell))
