"""A sheet of an Excel workbook, as text."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.engines.duck import DuckDB
from sqlaudit.errors import AuditError, find_name, listed
from sqlaudit.sources.files.layout import HEAD_ROWS, Cells, find_layout
from sqlaudit.sources.files.options import ReadOptions


def read_sheet(local: DuckDB, path: Path, options: ReadOptions) -> Cells:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        sheet = _choose(book, path.name, options.sheet)
        text = _load(book, sheet, skip_rows=0, dtypes="string")
        head = [[cell or "" for cell in row.values()] for row in text[:HEAD_ROWS].to_pylist()]
        layout = find_layout(head, path.name, options)
        if options.sheet is None and len(book.sheet_names) > 1:
            layout.notes.append(f"Read the sheet {sheet!r} of {path.name}; --sheet picks another.")
        text = text[layout.start :]
        # Read as text, numbers are rounded. So they come from a second, typed reading.
        typed = _load(book, sheet, skip_rows=layout.start) if len(text) else text
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise AuditError(f"Cannot read {path.name} as a workbook: {reason}") from None
    columns = {
        f"c{at}": _exact(*pair)
        for at, pair in enumerate(zip(text.columns, typed.columns, strict=True))
    }
    return Cells(local.attach(pa.table(columns)), layout, ".")


def _load(book: Any, sheet: str, **how: Any) -> pa.RecordBatch:
    return book.load_sheet(sheet, header_row=None, schema_sample_rows=None, **how).to_arrow()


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


def _exact(text: pa.Array, typed: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(typed.type):
        days = typed.cast(pa.date32())
        typed = days if days.cast(typed.type).equals(typed) else typed
    elif not pa.types.is_floating(typed.type) or typed.equals(pc.floor(typed)):
        return text
    return pc.coalesce(typed.cast(pa.string()), text)
