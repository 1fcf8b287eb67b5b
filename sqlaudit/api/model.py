"""A fitted model, as Python sees it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from sqlaudit.api.result import Result
from sqlaudit.errors import AuditError, find_name
from sqlaudit.results import models
from sqlaudit.results.findings import Findings
from sqlaudit.sources import frames

if TYPE_CHECKING:
    import networkx as nx

    from sqlaudit.api.database import Database
    from sqlaudit.audits.flags.fitted import Fitted


class Model:
    """What the rows of a reference table look like. `Database.flag` checks other rows with it."""

    def __init__(self, fitted: "Fitted", database: "Database", reference: Any = None) -> None:
        self._fitted = fitted
        self._database = database
        self._reference = reference

    @classmethod
    def _load(cls, database: "Database", name: str, schema: str | None) -> "Model":
        from sqlaudit.audits.flags.model_format import from_text

        return cls(from_text(models.load(database._workspace, name, schema)), database)

    @property
    def summary(self) -> dict[str, Any]:
        """JSON values: the settings, the columns modelled, and those left out with the reason."""
        return self._fitted.summary

    @property
    def graph(self) -> "nx.DiGraph":
        import networkx as nx

        graph = nx.DiGraph()
        graph.add_nodes_from(self._fitted.scorer.columns)
        graph.add_edges_from(map(tuple, self._fitted.scorer.edges))
        return graph

    def boundary(self, column: str) -> list[str]:
        """The columns that this one is judged by: its parents, children and their other parents."""
        boundaries = self._fitted.scorer.boundaries
        return list(boundaries[find_name(column, boundaries, "modelled column")])

    def save(
        self, name: str, *, into: Any = None, schema: str | None = None, replace: bool = False
    ) -> None:
        """Store the model as text. A saved model of that name is only replaced on request."""
        from sqlaudit.audits.flags.model_format import to_text

        text = to_text(self._fitted)
        models.save(self._database._workspace, name, text, self.summary, into, schema, replace)

    def explain(self, row: Any, *, reference: Any = None) -> Result:
        """The verdict on each cell of one row: a dict, a Series or a frame of one row.

        It also shows the rows of `reference` that are most like it. By default that is the table
        that the model was fitted on, unless the model was saved and loaded since.
        """
        from sqlaudit.audits.flags.explain import explain
        from sqlaudit.report.reasons import WORDING

        values = _one_row(row)
        table = self._reference if reference is None else reference
        source = self._database._source
        return self._database._run(
            lambda: explain(self._fitted, values, None if table is None else source(table), WORDING)
        )

    def _result(self) -> Result:
        findings = Findings("fit", self.summary, self._fitted.tables())
        return Result(findings, self._database._workspace)

    def __repr__(self) -> str:
        return repr(self._result())


def _one_row(row: Any) -> pa.Table:
    if isinstance(row, Mapping) or (hasattr(row, "items") and getattr(row, "ndim", 0) == 1):
        return pa.table({str(k): pa.array([value], from_pandas=True) for k, value in row.items()})
    if frames.is_frame(row) and len(table := frames.to_arrow(row)) == 1:
        return table
    raise AuditError("explain takes one row: a dict, a Series or a frame with one row.")
