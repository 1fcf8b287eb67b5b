"""Each verb's findings in plain words, from their summary and tables alone."""

from importlib import import_module

from sqlaudit.report import words
from sqlaudit.report.blocks import Paragraph, Section
from sqlaudit.results.findings import Findings

_MODULES = {"flag": "flags", "fit": "flags"}


def sections(findings: Findings) -> list[Section]:
    """The module named after the verb has `describe`; what all summaries share is added here."""
    module = import_module(f"{__name__}.{_MODULES.get(findings.kind, findings.kind)}")
    described = module.describe(findings)
    if not isinstance(described, Section):
        return described
    summary = findings.summary
    if left_out := words.left_out(summary.get("left_out", {})):
        described.blocks.append(Paragraph(left_out, quiet=True))
    # A note may quote a cell.
    described.blocks += [
        Paragraph(note, quiet=True, row_level=True) for note in summary.get("notes", [])
    ]
    return [described]
