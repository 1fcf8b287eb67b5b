"""What a check returns, and how findings make a verdict."""

from dataclasses import dataclass, field, fields
from typing import Any

VERDICTS = (
    *("miscounted", "false", "reversed", "outliers", "noise", "explained", "depends"),
    *("local", "mixed", "unchecked", "holds", "sound"),
)
"""The first that applies is the verdict."""


@dataclass(frozen=True)
class Finding:
    """A check with more to say adds fields. They go in the summary, under the check's name."""

    outcome: str = "passed"
    """A verdict, `passed` or `not run`."""
    query: str | None = None
    """The evidence, for the user to run. By default the sides' own figures."""
    attributes: dict[str, list[str]] = field(default_factory=dict, kw_only=True)
    """The attributes that give each verdict, the strongest first."""
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict, kw_only=True)
    """Rows for the result's tables."""

    @property
    def facts(self) -> dict[str, Any] | None:
        own = fields(self)[len(fields(Finding)) :]
        return {part.name: getattr(self, part.name) for part in own} or None


PASSED = Finding()
NOT_RUN = Finding("not run")

Checked = dict[str, Finding | None]
"""By check. None where a check has no bearing."""


def verdicts_of(*checked: Checked) -> list[str]:
    outcomes = {found.outcome for findings in checked for found in findings.values() if found}
    return [verdict for verdict in VERDICTS if verdict in outcomes] or ["holds"]
