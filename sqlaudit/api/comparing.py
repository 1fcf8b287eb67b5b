"""The verb that compares feature selections."""

from os import PathLike
from typing import Any

from sqlaudit.api.result import Result
from sqlaudit.api.session import Session
from sqlaudit.results.findings import Findings


class Comparing(Session):
    def compare(
        self,
        table: Any,
        *,
        graph: Any = None,
        target: str | None = None,
        features: str = "features",
    ) -> Result:
        """Rank feature selections by their wins against each other at equal feature count.

        `table` has `entrant`, `n_features` and `tscore`, and may have `task` and `fscore`. With a
        true `graph` and its `target`, Fscore is computed from the lists in the column `features`.
        The graph is a `networkx.DiGraph`, a list of edges, or a table of `cause` and `effect`.
        """
        from sqlaudit.audits.compare import compare

        def audit() -> Findings:
            is_table = isinstance(graph, str | PathLike) or hasattr(graph, "columns")
            truth = self._source(graph) if is_table else graph
            return compare(self._source(table), truth, target, features)

        return self._run(audit)
