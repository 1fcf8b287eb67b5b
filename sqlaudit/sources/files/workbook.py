"""A sheet of an Excel workbook, as text."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.engines.duck import DuckDB
from sqlaudit.errors import AuditError, find_name, listed
from sqlaudit.sources.files.layout import HEAD_ROWS, Cells, find_layout
from sqlaudit.sources.files.options import ReadOptions

_HALF_DATE = r"^1899-12-31 (\d\d:.*)$|^(\d{4}-\d\d-\d\d) 00:00:00$"


def read_sheet(local: DuckDB, path: Path, options: ReadOptions) -> Cells:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        sheet = _choose(book, path.name, options.sheet)
        text, numbers = (_load(book, sheet, kind) for kind in ("string", "float"))
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise AuditError(f"Cannot read {path.name} as a workbook: {reason}") from None
    pairs = zip(text.columns, numbers.columns, strict=True)
    cells = pa.table({f"c{at}": _exact(*pair) for at, pair in enumerate(pairs)})
    head = [[cell or "" for cell in row.values()] for row in cells[:HEAD_ROWS].to_pylist()]
    layout = find_layout(head, path.name, options)
    if options.sheet is None and len(book.sheet_names) > 1:
        layout.notes.append(f"Read the sheet {sheet!r} of {path.name}; --sheet picks another.")
    return Cells(local.attach(cells[layout.start :]), layout, ".")


def _load(book: Any, sheet: str, kind: str) -> pa.RecordBatch:
    """Every cell as one type, so that none is lost to a type guessed from the first rows."""
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_arrow()


def _choose(book: Any, file: str, sheet: str | int | None) -> str:
    names = book.sheet_names
    if sheet is not None:
        positions = {str(at): name for at, name in enumerate(names, 1) if str(at) not in names}
        return positions.get(str(sheet)) or find_name(str(sheet), names, "sheet")
    if len(names) > 1:
        sheets = [book.load_sheet(name, header_row=None) for name in names]
        shown = [one for one in sheets if one.height and one.visible == "visible"]
        tables = [one for one in shown if one.width > 1]  # a single column is a page of remarks
        names = [one.name for one in tables or shown] or names[:1]
    if len(names) > 1:
        raise AuditError(f"{file} has the sheets {listed(names)}. Choose one with --sheet.")
    return names[0]


def _exact(text: pa.Array, numbers: pa.Array) -> pa.Array:
    """As text, a cell's number is rounded to nine decimals, and a day or a time has both parts."""
    figures = pc.match_substring_regex(text, r"^-?\d+(\.\d+)?$")
    shown = pc.if_else(figures, text, None).cast(pa.float64())
    rounded = pc.not_equal(shown, numbers).fill_null(False)
    text = pc.if_else(rounded, numbers.cast(pa.string()), text)
    return pc.replace_substring_regex(text, _HALF_DATE, r"\1\2")
