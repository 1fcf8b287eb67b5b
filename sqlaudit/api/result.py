"""The findings of one verb, as Python sees them."""

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from sqlaudit.engines.workspace import Workspace
from sqlaudit.errors import find_name
from sqlaudit.report import text
from sqlaudit.report.sections import sections
from sqlaudit.results.findings import Findings

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """A summary and some tables. Print it for the findings in plain words."""

    def __init__(self, findings: Findings, workspace: Workspace) -> None:
        self.findings = findings
        self._workspace = workspace

    @property
    def summary(self) -> dict[str, Any]:
        """JSON values: the headline figures, the settings used and the columns left out."""
        return self.findings.summary

    @property
    def tables(self) -> list[str]:
        return list(self.findings.tables)

    @property
    def queries(self) -> list[str]:
        """The SQL that ran."""
        return self.findings.queries

    def __getitem__(self, name: str) -> "pd.DataFrame":
        return to_frame(self.findings.fetch(find_name(name, self.tables, "table")))

    def __repr__(self) -> str:
        return text.render(sections(self.findings))


def to_frame(table: pa.Table) -> "pd.DataFrame":
    """Whole numbers stay whole beside NULLs, so that a 64-bit key keeps its value."""
    import pandas as pd

    frame = table.to_pandas()
    for position, values in enumerate(table.columns):
        if pa.types.is_integer(values.type) and values.null_count:
            frame.isetitem(position, pd.array(values.to_pylist()))
    return frame
