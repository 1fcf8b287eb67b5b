"""One explained row, in plain words."""

import math
from typing import Any

from sqlaudit.report import words
from sqlaudit.report.blocks import Block, Heading, Item, Level, Section, Table
from sqlaudit.results.findings import Findings

_BESIDE = 3  # columns of the boundary that are shown for similar rows


def describe(findings: Findings) -> Section:
    summary, cells = findings.summary, findings.records("row_cells")
    share = words.percent(summary["p_value"], 2)
    if summary["flagged"]:
        answer = (
            f"The row is flagged, and the likeliest cause is {summary['cause']}. "
            f"At most {share} of good rows are as unusual."
        )
    else:
        answer = f"The row is not flagged. About {share} of good rows are as unusual."
    blocks: list[Block] = [Item(c["reason"], row_level=True) for c in cells if c["flagged"]]
    titles = ["column", "value", "expected", "passes", "score"]
    marked = [(i, 1) for i, cell in enumerate(cells) if cell["flagged"]]
    blocks += [
        Heading("Every cell", row_level=True),
        Table(titles, [_line(cell) for cell in cells], marked, row_level=True),
    ]
    if "neighbours" in findings.tables:
        neighbours = findings.records("neighbours")
        names = list(neighbours[0])[:-1][: 1 + _BESIDE]
        lines = [
            ["reference" if i else "this row", *(_value(row[name]) for name in names)]
            for i, row in enumerate([summary["values"], *neighbours])
        ]
        blocks += [
            Heading(f"The rows most like it, {summary['column']} aside", row_level=True),
            Table(["", *names], lines, [(0, 1)], row_level=True),
        ]
    return Section(
        "The verdict", answer, Level.WARNING if summary["flagged"] else Level.FINE, blocks
    )


def _line(cell: dict[str, Any]) -> list[str]:
    passes = "" if cell["low"] is None else _range(cell["low"], cell["high"])
    expected, score = cell["expected"] or "", f"{cell['score']:.1f}"
    return [cell["column_name"], _value(cell["value"]), expected, passes, score]


def _range(low: float, high: float) -> str:
    """To three digits of its width, so that a narrow range's ends still differ."""
    decimals = max(0, 2 - math.floor(math.log10(high - low))) if high > low else 2
    return f"{low:,.{decimals}f} to {high:,.{decimals}f}"


def _value(value: Any) -> str:
    return "NULL" if value is None else f"{value:.8g}" if isinstance(value, float) else str(value)
