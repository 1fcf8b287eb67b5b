"""The findings of one verb, as Python sees them."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from sqlaudit.audits.label.document import Label
from sqlaudit.engines.workspace import Workspace
from sqlaudit.errors import find_name
from sqlaudit.report import text
from sqlaudit.report.sections import sections
from sqlaudit.results import saving
from sqlaudit.results.findings import Findings
from sqlaudit.results.outputs import report_file
from sqlaudit.results.store import Store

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

    def save(self, name: str, *, into: Any = None, schema: str | None = None) -> None:
        """Write the tables as `sqlaudit.<name>_<table>`, in place of any result of that name.

        `into` is another database to write to: a path, a URL or a connection.
        """
        saving.save(Store(self._workspace, into, schema), name, self.findings)

    def __getitem__(self, name: str) -> "pd.DataFrame":
        return to_frame(self.findings.fetch(find_name(name, self.tables, "table")))

    def __repr__(self) -> str:
        return text.render(sections(self.findings))

    def to_html(self, path: str | Path | None = None, *, row_values: bool = True) -> str:
        """The report as one self-contained page, also written to `path` if that is given.

        `row_values=False` leaves out single rows and groups of under 10 rows, for sharing.
        """
        from sqlaudit.report import page

        html = page.of(self.findings, row_values)
        if path is not None:
            report_file(path).write(html)
        return html

    def _repr_html_(self) -> str:
        from sqlaudit.report import page

        return page.of(self.findings, whole_page=False)


class LabelResult(Result):
    """A label, which also answers questions about the table that it describes."""

    @cached_property
    def _label(self) -> Label:
        return Label(self.summary["label"])

    def estimate(self, pattern: Mapping[str, Any]) -> float:
        """About how many rows match. A number or date means its range, and a list sums."""
        return self._label.estimate(pattern)

    def bounds(self, pattern: Mapping[str, Any]) -> tuple[float, float]:
        """The least and the most rows that the stored counts allow."""
        return self._label.bounds(pattern)

    def write(self, path: str | os.PathLike) -> None:
        """Write the label as a JSON file, for `load_label`."""
        self._label.write(path)


def to_frame(table: pa.Table) -> "pd.DataFrame":
    """Whole numbers stay whole beside NULLs, so that a 64-bit key keeps its value."""
    import pandas as pd

    frame = table.to_pandas()
    for position, values in enumerate(table.columns):
        if pa.types.is_integer(values.type) and values.null_count:
            frame.isetitem(position, pd.array(values.to_pylist()))
    return frame
