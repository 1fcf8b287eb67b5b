"""What the user knows about the graph: tiers, and edges that are forbidden or required."""

from collections.abc import Iterable
from typing import Any

import networkx as nx
import numpy as np

from sqlaudit.errors import AuditError, find_name

Edge = tuple[str, str]
Pair = tuple[int, int]  # an edge, by the positions of its columns


class Constraints:
    """`allowed[i, j]` says whether column i may point to column j. Untiered columns are free."""

    def __init__(
        self,
        names: list[str],
        tiers: Iterable[Iterable[str]] | None = None,
        forbidden: Iterable[Edge] = (),
        required: Iterable[Edge] = (),
    ) -> None:
        self.names = names
        self._position = {name: i for i, name in enumerate(names)}
        self._tier = self._read_tiers(tiers or ())
        self.allowed = ~(self._tier[:, None] > self._tier) & ~np.eye(len(names), dtype=bool)
        for pair in self._pairs(read_edges(forbidden, names, "forbidden")):
            self.allowed[pair] = False
        edges = read_edges(required, names, "required")
        self.required: list[Pair] = []
        self.check(edges, "The required")
        self.required = self._pairs(edges)

    def check(self, edges: list[Edge], whose: str) -> None:
        """Refuse a user's edges if they contradict each other or these constraints."""
        required = [(self.names[i], self.names[j]) for i, j in self.required]
        refuse_cycle(edges + required, f"{whose}{' and required' if required else ''} edges form")
        for (cause, effect), (i, j) in zip(edges, self._pairs(edges), strict=True):
            if not self.allowed[i, j]:
                backwards = self._tier[i] > self._tier[j]
                fault = (
                    "points from a later tier to an earlier one" if backwards else "is forbidden"
                )
                raise AuditError(
                    f"{whose} edge {cause!r} -> {effect!r} {fault}. Drop the edge or that rule."
                )

    def required_causes(self, column: int) -> list[int]:
        return [cause for cause, effect in self.required if effect == column]

    def order(self, preferred: Iterable[int]) -> list[int]:
        """The columns by tier, then as preferred, with every required edge pointing forward."""
        rank = {column: i for i, column in enumerate(preferred)}
        tier = np.nan_to_num(self._tier)
        graph = nx.DiGraph(self.required)
        graph.add_nodes_from(rank)
        return list(nx.lexicographical_topological_sort(graph, lambda i: (tier[i], rank[i])))

    def acyclic(self, pairs: list[Pair]) -> nx.DiGraph:
        """The required edges, then each of `pairs` that is allowed and closes no cycle."""
        wanted = self.required + [pair for pair in pairs if self.allowed[pair]]
        kept = nx.DiGraph(wanted)
        if not nx.is_directed_acyclic_graph(kept):
            kept.clear_edges()
            for cause, effect in wanted:
                if not nx.has_path(kept, effect, cause):
                    kept.add_edge(cause, effect)
        return kept

    def graph(self, edges: list[Edge]) -> nx.DiGraph:
        """All columns by name, with what `acyclic` keeps of the edges."""
        kept = sorted(self.acyclic(self._pairs(edges)).edges)
        graph = nx.DiGraph()
        graph.add_nodes_from(self.names)
        graph.add_edges_from((self.names[i], self.names[j]) for i, j in kept)
        return graph

    def _pairs(self, edges: list[Edge]) -> list[Pair]:
        return [(self._position[cause], self._position[effect]) for cause, effect in edges]

    def _read_tiers(self, tiers: Iterable[Iterable[str]]) -> np.ndarray:
        if isinstance(tiers, str):
            raise AuditError("tiers must be lists of columns, such as [['age', 'sex'], ['pay']].")
        numbers = np.full(len(self.names), np.nan)
        for number, tier in enumerate(tiers):
            for name in [tier] if isinstance(tier, str) else tier:
                column = self._position[find_name(name, self.names)]
                if numbers[column] < number:
                    raise AuditError(f"Column {name!r} is in two tiers. Keep it in one.")
                numbers[column] = number
        return numbers


def read_edges(given: Any, names: list[str], option: str) -> list[Edge]:
    """The edges of a DiGraph or of a list of pairs, with their columns' exact names."""
    for node in given if isinstance(given, nx.DiGraph) else ():
        find_name(node, names)
    return [(find_name(a, names), find_name(b, names)) for a, b in edge_list(given, option)]


def edge_list(given: Any, option: str) -> list[Edge]:
    if isinstance(given, nx.DiGraph):
        return list(given.edges())
    edges = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(edge, tuple | list | np.ndarray) and len(edge) == 2 for edge in edges):
        raise AuditError(f"{option} must be a list of (cause, effect) pairs or a networkx.DiGraph.")
    return [(cause, effect) for cause, effect in edges]


def refuse_cycle(edges: list[Edge], subject: str) -> None:
    graph = nx.DiGraph(edges)
    if not nx.is_directed_acyclic_graph(graph):
        cycle = [cause for cause, _ in nx.find_cycle(graph)]
        path = " -> ".join(repr(name) for name in [*cycle, cycle[0]])
        raise AuditError(f"{subject} a cycle: {path}. Remove one of its edges.")
