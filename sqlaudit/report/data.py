"""Findings for programs and spreadsheets: JSON and CSV."""

import csv
import json
import re
from typing import Any, TextIO

import pyarrow as pa

from sqlaudit.report.text import escaped
from sqlaudit.results.findings import Findings, plain

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?")


def write_json(findings: Findings, out: TextIO) -> None:
    tables = {name: plain(findings.flagged(name).to_pylist()) for name in findings.tables}
    dump({"summary": findings.summary, "tables": tables}, out)


def dump(value: Any, out: TextIO) -> None:
    out.write(json.dumps(plain(value), allow_nan=False, indent=2) + "\n")


def write_csv(table: pa.Table, out: TextIO) -> None:
    shown = (lambda cell: escaped(str(_cell(cell)))) if out.isatty() else _cell
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(shown, table.column_names))
    for batch in table.to_batches(65_536):
        columns = [map(shown, values.to_pylist()) for values in batch.columns]
        writer.writerows(zip(*columns, strict=True))


def _cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, list | dict):
        return json.dumps(plain(value), ensure_ascii=False)
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return "" if value is None else value
