"""The default learner: a search over orders of the columns, each taking parents from before it.

It follows BOSS (Andrews et al., 2023): move one column at a time to its best place in the order.
"""

import numpy as np

from sqlaudit.graphs.constraints import Constraints, Pair
from sqlaudit.graphs.features import Features
from sqlaudit.graphs.parents import ALL, ParentSearch

WIDE = 40  # columns
# The neighbours that a column considers, and the regressions for each column past which there is no
# further round of moves. Thrift costs links of dense graphs, so only wide tables get it.
THOROUGH, THRIFTY = (20, 300), (6, 20)
TOLERANCE = 1e-3  # of BIC; rounding error must not pass for an improvement


def order_search(features: Features, rules: Constraints, seed: int) -> list[Pair]:
    count = len(rules.names)
    neighbours, steps = THOROUGH if count <= WIDE else THRIFTY
    search = _OrderSearch(features, rules, _plausible_links(features, rules, neighbours))
    return search.improve(
        rules.order(np.random.default_rng(seed).permutation(count).tolist()), steps
    )


class _OrderSearch:
    def __init__(self, features: Features, rules: Constraints, linked: np.ndarray) -> None:
        self.required = set(rules.required)
        self.neighbours = [np.flatnonzero(row).tolist() for row in linked]
        self.searches = [
            ParentSearch(
                features,
                column,
                np.flatnonzero(linked[column] & rules.allowed[:, column]).tolist(),
                rules.required_causes(column),
            )
            for column in range(len(linked))
        ]

    @property
    def steps(self) -> int:
        return sum(search.steps for search in self.searches)

    def improve(self, order: list[int], steps: int) -> list[Pair]:
        """The edges of the order that single moves lead to from this one."""
        place = {column: i for i, column in enumerate(order)}
        earlier = [
            sum(1 << other for other in neighbours if place[other] < place[column])
            for column, neighbours in enumerate(self.neighbours)
        ]
        while sum(self._move(column, order, earlier) for column in list(order)):
            if self.steps > steps * len(order):
                break
        found = enumerate(zip(self.searches, earlier, strict=True))
        return [(i, j) for j, (search, offer) in found for i in search.parents(offer)]

    def _move(self, column: int, order: list[int], earlier: list[int]) -> bool:
        """Put a column in its best place among its neighbours; say whether that is a new one."""
        neighbours = set(self.neighbours[column])
        others = [other for other in order if other in neighbours]
        bit, own = 1 << column, self.searches[column]
        offers, passed = [0], 0.0
        costs = [own.cost(0)]
        first, last = 0, len(others)
        for slot, other in enumerate(others):
            search = self.searches[other]
            passed += search.cost(earlier[other] & ~bit) - search.cost(earlier[other] | bit)
            offers.append(offers[-1] | 1 << other)
            costs.append(own.cost(offers[-1]) + passed)
            if (other, column) in self.required:
                first = slot + 1
            if (column, other) in self.required:
                last = min(last, slot)
        best = min(range(first, last + 1), key=lambda slot: round(costs[slot], 3))
        if costs[best] > costs[earlier[column].bit_count()] - TOLERANCE:
            return False
        order.remove(column)
        order.insert(order.index(others[best - 1]) + 1 if best else 0, column)
        earlier[column] = offers[best]
        for slot, other in enumerate(others):
            earlier[other] = earlier[other] & ~bit if slot < best else earlier[other] | bit
        return True


def _plausible_links(features: Features, rules: Constraints, neighbours: int) -> np.ndarray:
    """The pairs of columns that may get an edge. A short list keeps wide tables fast."""
    count = len(rules.names)
    linked = np.zeros((count, count), dtype=bool)
    for column in range(count):
        search = ParentSearch(features, column, [i for i in range(count) if i != column], ())
        linked[column, search.strongest(neighbours) + search.parents(ALL)] = True
    for pair in rules.required:
        linked[pair] = True
    return linked | linked.T
