"""A fitted model with all that it remembers of its reference."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from sqlaudit.audits.flags.checker import Checker, Wording
from sqlaudit.audits.flags.scorer import Scorer
from sqlaudit.rules import Rules


@dataclass
class Fitted:
    scorer: Scorer
    rules: list[dict[str, Any]]  # as `Rules.saved` gives them
    gate: dict[str, Any]  # what batches are compared with, as JSON values
    summary: dict[str, Any]

    def checker(self, wording: Wording, offered: Iterable[str], all_cells: bool = False) -> Checker:
        """With those of its rules whose columns are `offered`."""
        folded = {name.casefold() for name in offered}
        rules = Rules(
            rule
            for rule in Rules.load(self.rules)
            if all(name.casefold() in folded for name in rule.columns)
        )
        inputs = dict.fromkeys([*self.scorer.inputs, *(n for rule in rules for n in rule.columns)])
        return Checker(list(inputs), [self.scorer], rules, wording, all_cells)

    def tables(self) -> dict[str, Any]:
        boundaries = self.scorer.boundaries
        listed = pa.array(boundaries.values(), pa.list_(pa.string()))
        return {
            "edges": edge_table(self.scorer.edges),
            "boundaries": pa.table({"column_name": list(boundaries), "boundary": listed}),
        }


def edge_table(edges: Sequence[tuple[str, str]]) -> pa.Table:
    ends = [pa.array([edge[end] for edge in edges], pa.string()) for end in (0, 1)]
    return pa.table(ends, names=["cause", "effect"])
