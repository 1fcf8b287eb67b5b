"""The slices of a claim's rows that its score singles out: counterexamples and alternatives."""

import json
from typing import Any

from sqlaudit.report import words
from sqlaudit.report.blocks import Block, Heading, Item, Paragraph
from sqlaudit.report.sections.verdicts import TRENDS, Wording
from sqlaudit.results.findings import Findings

_NOTABLE_SHARE = 0.01
_FEW_ROWS = 30
_MOST_SLICES = 3


def _slices(findings: Findings, name: str) -> list[dict[str, Any]]:
    """The largest that say something: not tiny, and not cut by the outcome under another name."""
    outcomes = {row["attribute"] for row in findings.records("adjustments") if row["restates"]}
    return [
        row
        for row in findings.records(name, 1000)
        if row["weight"] >= _NOTABLE_SHARE and not outcomes & set(json.loads(row["pattern"]))
    ]


def _slice(wording: Wording, row: dict[str, Any], lead: str) -> Item:
    high, low = wording.figures(row["higher_value"], row["lower_value"])
    size = f"{words.counted(row['size'], 'row')} ({words.percent(row['weight'])})"
    line = f"{row['higher']} {high}, {row['lower']} {low}; {size}"
    return Item(f"{lead}{row['description']}", [line], row["query"])


def _fails_widely(row: dict[str, Any], summary: dict[str, Any]) -> bool:
    """By a quarter of the gap, and by more than the gap's interval scaled to the slice's size."""
    against = (row["lower_value"] or 0) - (row["higher_value"] or 0)
    margin = 0 if summary["low"] is None else summary["gap"] - summary["low"]
    return against >= max(summary["gap"] / 4, margin / row["weight"] ** 0.5)


def counterexamples(wording: Wording) -> list[Block]:
    findings, summary = wording.findings, wording.summary
    told = summary["partial"] or summary["verdict"] in ("false", "local")
    if told or summary["claim"] in TRENDS or not summary["filter_by"]:
        return []
    rows = _slices(findings, "counterexamples")
    if summary["verdict"] == "holds":
        rows = [row for row in rows if row["size"] >= _FEW_ROWS and _fails_widely(row, summary)]
    if not (rows := rows[:_MOST_SLICES]):
        return [Paragraph("No sizeable slice of the rows goes far the other way.")]
    blocks: list[Block] = [Heading("Largest counterexamples")]
    blocks += [_slice(wording, row, f"{i}. ") for i, row in enumerate(rows, start=1)]
    if summary["verdict"] not in ("reversed", "mixed"):
        blocks.append(
            Paragraph(
                "Slices are not tested for chance, and among many some fail by luck.", quiet=True
            )
        )
    return blocks


def alternative(wording: Wording) -> list[Block]:
    findings = wording.findings
    rows = [
        row
        for row in _slices(findings, "alternatives")
        if (row["higher_value"] or 0) > (row["lower_value"] or 0) and row["weight"] >= 0.05
    ]
    if findings.summary["verdict"] != "mixed" or not rows:
        return []
    return [
        _slice(wording, rows[0], "The largest slice in which sub-groups agree with the claim: ")
    ]
