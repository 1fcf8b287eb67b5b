"""Flagged rows and a fitted model, in plain words."""

from typing import Any

from sqlaudit.engines import sql
from sqlaudit.report import incidents, reasons, words
from sqlaudit.report.blocks import Block, Graph, Heading, Item, Level, Paragraph, Section, Table
from sqlaudit.report.suspects import column_fault
from sqlaudit.results.findings import Findings

_TITLE = "Wrong and unusual cells"
_GRAPH = "Which columns bear on which"
_READ = 2_000  # cells, from which the examples are picked
_EXAMPLES = 6
_PER_COLUMN = 2
_COLUMNS = 8
_BOUNDARIES = 20
_RULE_LENGTH = 100  # longer SQL is for the table, not for reading


def describe(findings: Findings) -> Section:
    if findings.kind == "fit":
        return _model(findings)
    section = _batch(findings) if findings.summary["reference"] else _itself(findings)
    section.blocks += _rules(findings) + _not_finite(findings.summary)
    if edges := [(edge["cause"], edge["effect"]) for edge in findings.records("edges")]:
        blamed = [c["column_name"] for c in findings.records("columns", 3) if c["causes"]]
        section.blocks += [Heading(_GRAPH, page_only=True), Graph(edges, blamed, page_only=True)]
    return section


def _batch(findings: Findings) -> Section:
    summary = findings.summary
    flagged, faults, changes = summary["flagged_rows"], summary["faults"], summary.get("incidents")
    table = "The batch" if summary["table"].startswith("the ") else summary["table"]
    reference = "its reference" if summary["reference"].startswith("the ") else summary["reference"]
    answer = f"{table} {'passes' if summary['passed'] else 'fails'} against {reference}"
    said = [incidents.title(change).rstrip(".") for change in changes or () if not change["column"]]
    said += [f"Look at {words.joined(list(faults), 4)}"] if faults else []
    blocks: list[Block] = [Heading("What changed")] if changes or faults else []
    if changes is None:  # saved by the first release
        blocks += [Item(f"{name}: {fault}.") for name, fault in faults.items()]
    blocks += [incidents.item(change, summary["rows"]) for change in changes or ()]
    if summary.get("scored_rows") == 0:
        answer = ". ".join([answer, *said, "No row was checked."])
        return Section(_TITLE, answer, Level.PROBLEM, blocks)
    if not any(change["metric"] == "flagged" for change in changes or ()):
        said.append(
            f"{_share_of_rows(flagged, summary)} flagged, where a batch like the reference would "
            f"have about {words.number(round(summary['expected_rows']))}"
        )
    if suspects := summary["suspect_rows"]:
        said.append(f"{words.counted(suspects, 'row breaks', 'rows break')} a rule")
    raised = flagged > summary["expected_rows"] * 2 + 5
    if raised and summary["passed"]:
        [worst] = findings.records("columns", 1)
        said.append(f"That is within the tolerance, but look at {worst['column_name']}")
    blocks += _examples(findings, "Suspect cells", _causes(findings, suspect=True))
    blocks += _by_column(findings)
    blocks += _examples(findings, "The most surprising cells", _causes(findings, suspect=False))
    terms = (
        f"A batch fails when over {words.percent(summary['tolerance'])} of its rows are flagged, "
        f"or a column changes. About {_percent(summary['alpha'])} of good rows are flagged too."
    )
    blocks.append(Paragraph(terms, quiet=True))
    level = Level.PROBLEM if not summary["passed"] else Level.WARNING if raised else Level.FINE
    return Section(_TITLE, ". ".join([answer, *said]) + ".", level, blocks)


def _itself(findings: Findings) -> Section:
    summary = findings.summary
    suspects, faults = summary["suspect_rows"], summary.get("column_faults", [])
    unusual = summary["flagged_rows"] - suspects
    if suspects:
        columns = [c["column_name"] for c in findings.records("columns") if c["suspects"]]
        answer = (
            f"{_share_of_rows(suspects, summary)} suspect: a value that is probably wrong, "
            f"in {words.joined(columns, 4)}."
        )
    else:
        answer = f"No {'other ' * bool(faults)}cell breaks a rule of the table."
    if faults:
        whole = words.joined([fault["column"] for fault in faults], 4)
        answer = f"A fault runs through much of {whole}. {answer}"
    if "rows_needed" in summary:
        answer += (
            f" The table is too small to flag unusual rows: at alpha {summary['alpha']:g} that "
            f"takes about {summary['rows_needed']:,} rows."
        )
    elif not summary["folds"]:
        answer += " No column can be modelled, so no row was checked for unusual combinations."
    elif unusual:
        answer += f" Also flagged: the {words.counted(unusual, 'most unusual row')}."
    blocks: list[Block] = [Item(column_fault(fault), row_level=True) for fault in faults]
    blocks += _examples(findings, "Suspect cells", _causes(findings, suspect=True))
    if unusual:
        caveat = Paragraph(
            "Each row was judged by a model fitted on other rows. With no clean table to compare "
            f"with, about {_percent(summary['alpha'])} are flagged however good the table is, so "
            "these may well be right. Give a reference table to test a batch.",
            quiet=True,
        )
        blocks += _examples(findings, "The most unusual rows", _causes(findings, suspect=False))
        blocks.append(caveat)
    level = Level.FINE if summary["folds"] else Level.NOTE
    return Section(
        _TITLE,
        answer,
        Level.WARNING if suspects or faults else level,
        blocks + _by_column(findings),
    )


def _causes(findings: Findings, suspect: bool) -> list[dict[str, Any]]:
    """The leading causes, those of faulty columns first, but only a few from any one column."""
    suspects = sum(column["suspects"] for column in findings.records("columns"))
    cells = findings.records("cells", _READ if suspect else min(suspects, 50_000) + _READ)
    chosen: dict[tuple, dict[str, Any]] = {}
    faults = findings.summary.get("faults", {})
    for cell in sorted(cells, key=lambda cell: cell["column_name"] not in faults):
        name = cell["column_name"]
        room = len(chosen) < _EXAMPLES and sum(other == name for other, _ in chosen) < _PER_COLUMN
        if room and cell["is_cause"] and cell["suspect"] == suspect:
            chosen.setdefault((name, cell["value"]), cell)
    return list(chosen.values())


def _examples(findings: Findings, title: str, cells: list[dict[str, Any]]) -> list[Block]:
    blocks: list[Block] = [Heading(title, row_level=True)] if cells else []
    for cell in cells:
        parts = (
            f"{name.replace('row_number', 'Row')} {cell[name]}" for name in findings.summary["key"]
        )
        cause = f"{cell['column_name']} is {reasons.shown(cell['value'])}"
        text, query = f"{', '.join(parts)}: {cell['reason']}", _row_query(findings.summary, cell)
        blocks.append(Item(text, sql=query, marked=cause, row_level=True))
    return blocks


def _row_query(summary: dict[str, Any], cell: dict[str, Any]) -> str:
    """SQL for the cell's row, where its key or its position finds it in the source."""
    rows, key, dialect = f"SELECT * FROM {summary['from']}", summary["key"], summary["dialect"]
    if key == ["row_number"]:
        ordered = dialect == "duckdb" and not summary["from"].startswith("(")
        return f"{rows} LIMIT 1 OFFSET {cell['row_number'] - 1}" if ordered else ""
    if any(name.startswith("source_") for name in key):  # perhaps renamed
        return ""
    same = sql.all_of(sql.column(name).eq(sql.literal(cell[name])) for name in key)
    return f"{rows} WHERE {same.sql(dialect)}"


def _by_column(findings: Findings) -> list[Block]:
    columns = [column for column in findings.records("columns") if column["flagged_cells"]]
    counts = {"rows blamed on it": "causes", "flagged cells": "flagged_cells"}
    if findings.summary["suspect_rows"]:
        counts = {"suspects": "suspects"} | counts
    rows = [
        [column["column_name"], *(words.number(column[count]) for count in counts.values())]
        for column in columns[:_COLUMNS]
    ]
    if not rows:
        return []
    blocks: list[Block] = [Heading("Flags by column"), Table(["column", *counts], rows)]
    new = [column for column in columns if column["new_values"] and column["new_share"] >= 0.01]
    blocks += [
        Paragraph(
            f"{words.percent(column['new_share'])} of {column['column_name']} is new, "
            f"such as {column['new_values']}.",
            row_level=True,
        )
        for column in new[:3]
    ]
    return blocks


def _rules(findings: Findings) -> list[Block]:
    """The user's own rules, and the learned ones that tie columns together."""
    rules = findings.records("rules") if "rules" in findings.tables else []
    shown = [r for r in rules if r["declared"] or r["kind"] in ("sum", "product", "order")]
    lines = [
        [rule["rule"], words.number(rule["violations"])]
        for rule in shown
        if len(rule["rule"]) <= _RULE_LENGTH
    ][:_COLUMNS]
    blocks: list[Block] = []
    if lines:
        blocks += [Heading("Rules"), Table(["rule", "rows that break it"], lines)]
    if query := findings.summary.get("repair_query"):
        text = "The summary's repair_query selects the table with the clear faults put right."
        blocks.append(Item(text, sql=query, row_level=True))
    return blocks


def _model(findings: Findings) -> Section:
    summary = findings.summary
    boundaries = findings.records("boundaries")
    sampled = summary["sampled_rows"] < summary["rows"]
    answer = (
        f"A model of {words.counted(len(boundaries), 'column')} of {summary['table']}, from "
        f"{words.counted(summary['sampled_rows'], 'row')}{' drawn at random' if sampled else ''}. "
        f"It flags about {_percent(summary['alpha'])} of rows like those."
    )
    rows = [
        [row["column_name"], words.joined(row["boundary"], 4) or "(nothing else)"]
        for row in boundaries[:_BOUNDARIES]
    ]
    if len(boundaries) > _BOUNDARIES:
        rows.append([f"and {len(boundaries) - _BOUNDARIES} more", ""])
    edges = [(edge["cause"], edge["effect"]) for edge in findings.records("edges")]
    blocks = [Table(["column", "judged by"], rows), Graph(edges), *_not_finite(summary)]
    return Section("Model", answer, Level.FINE, blocks)


def _not_finite(summary: dict[str, Any]) -> list[Block]:
    counts = [f"{count:,} in {name}" for name, count in summary["not_finite"].items()]
    text = f"NaN or infinite: {words.joined(counts)}. NaN counts as NULL, and no fit uses either."
    return [Paragraph(text, quiet=True)] if counts else []


def _share_of_rows(count: int, summary: dict[str, Any]) -> str:
    share = count / summary["rows"]
    shown = f" ({words.percent(share)})" if share >= 0.001 else ""
    verb = "is" if count == 1 else "are"
    return f"{count:,} of {words.counted(summary['rows'], 'row')}{shown} {verb}"


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
