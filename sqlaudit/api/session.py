"""What every verb of a Database shares: its engines, its tables, and a logged run."""

from collections.abc import Callable
from typing import Any

from sqlaudit.api.result import Result
from sqlaudit.engines.workspace import Workspace
from sqlaudit.results.findings import Findings
from sqlaudit.sources.files import ReadOptions
from sqlaudit.sources.resolver import Resolver
from sqlaudit.sources.source import Source


class Session:
    def __init__(self, workspace: Workspace, options: ReadOptions) -> None:
        self._workspace = workspace
        self._resolver = Resolver(workspace, options)

    def _source(self, table: Any, weight: str | None = None) -> Source:
        """Call it inside a run, so that it sees the run's snapshot."""
        return self._resolver.resolve(table).weighted(weight).require_rows()

    def _run(self, audit: Callable[[], Findings]) -> Result:
        """Runs an audit in one snapshot, and records what it cost the database."""
        with self._workspace.run() as log:
            findings = audit()
        findings.queries = [query.sql for query in log]
        asked = [query for query in log if query.engine is self._workspace.home]
        findings.summary["queries_run"] = len(asked)
        findings.summary["rows_returned"] = sum(query.rows for query in asked)
        return Result(findings, self._workspace)
