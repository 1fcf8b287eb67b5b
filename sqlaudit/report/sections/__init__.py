"""Each verb's findings in plain words, from their summary and tables alone."""

from collections.abc import Iterator
from importlib import import_module
from types import ModuleType

from sqlaudit.report import words
from sqlaudit.report.blocks import Level, Paragraph, Section
from sqlaudit.results.findings import Findings

_MODULES = {"flag": "flags", "fit": "flags"}
_UNFINISHED = "The latest run has not finished, so the data is not checked."


def _module(findings: Findings) -> ModuleType:
    return import_module(f"{__name__}.{_MODULES.get(findings.kind, findings.kind)}")


def add_notes(findings: Findings) -> None:
    """Programs read a summary's notes too, so a verb's `notes` are worded once and kept there."""
    summary = findings.summary
    if "notes" in summary:
        own = getattr(_module(findings), "notes", lambda summary: ())
        notes = [*summary["notes"], *_readings(summary.get("readings", {})), *own(summary)]
        # A note on a column starts with its name, and may quote a cell.
        left_out = summary.get("left_out", {}).items()
        excluded = tuple(f"{name} " for name, reason in left_out if reason == "excluded")
        summary["notes"] = [note for note in notes if not note.startswith(excluded)]


def _readings(readings: dict[str, dict]) -> Iterator[str]:
    for name, read in readings.items():
        if read["strays"]:
            cells = words.counted(read["strays"], "cell")
            yield f"{name} is read as {read['as']}, with NULL for {cells} of other text."
        elif read["as"] == "seconds":
            yield f"{name} is read in seconds."


def sections(findings: Findings) -> list[Section]:
    """The module named after the verb has `describe`; what all summaries share is added here."""
    if findings.summary.get("superseded"):
        tables = words.joined(list(findings.tables))
        earlier = Paragraph(f"The tables of the run before it are still saved: {tables}.")
        return [Section("Not checked", _UNFINISHED, Level.PROBLEM, [earlier] * bool(tables))]
    described = _module(findings).describe(findings)
    if not isinstance(described, Section):
        return described
    summary = findings.summary
    if left_out := words.left_out(summary.get("left_out", {})):
        described.blocks.append(Paragraph(left_out, quiet=True))
    if depth := summary.get("guided_past"):
        text = (
            f"The table is too wide to search in full. All groups of up to {depth} conditions were "
            "tried, and of longer ones those that extend the most promising."
        )
        described.blocks.append(Paragraph(text, quiet=True))
    # A note may quote a cell.
    described.blocks += [
        Paragraph(note, quiet=True, row_level=True) for note in summary.get("notes", [])
    ]
    return [described]
