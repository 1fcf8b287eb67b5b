"""Every part of an audit, and why the others did not run."""

from sqlaudit.report.blocks import Level, Section
from sqlaudit.report.sections import sections
from sqlaudit.results.findings import Findings
from sqlaudit.results.parts import split


def describe(findings: Findings) -> list[Section]:
    described, told = [], set()
    for part in split(findings):
        part.summary["notes"] = [note for note in part.summary.get("notes", []) if note not in told]
        told.update(part.summary["notes"])
        part.summary["withheld"] = findings.summary.get("withheld", False)
        described += sections(part)
    skipped = [
        Section(f"Not run: {part}", f"The {part} audit did not run. {reason}", Level.NOTE)
        for part, reason in findings.summary["skipped"].items()
    ]
    return described + skipped
