"""A sheet of a workbook, as the text that its cells show."""

import re
import zipfile
from datetime import timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from sqlaudit.engines.duck import DuckDB
from sqlaudit.errors import AuditError, find_name, listed
from sqlaudit.sources.files.layout import HEAD_ROWS, Cells, find_layout
from sqlaudit.sources.files.read_options import ReadOptions
from sqlaudit.sources.files.shapes import decimal_mark

# Programs that write formulas store no value, or 0 with a request to calculate on opening.
_FORMULA = rb'(?<!t="str")><f\b[^<]*(</f>)?(<v ?/>|<v>%s</v>)?</c>'


def read_sheet(local: DuckDB, path: Path, options: ReadOptions) -> Cells:
    try:
        with path.open("rb") as raw, CalamineWorkbook.from_filelike(raw) as book:
            merges = path.suffix.lower() != ".ods"
            name, sheet = _choose(book, path.name, options.sheet, merges)
            rows, several = sheet.to_python(skip_empty_area=False), len(book.sheet_names) > 1
            merged = sheet.merged_cell_ranges if merges else []
    except CalamineError as error:
        raise AuditError(f"Cannot read {path.name} as a workbook: {error}") from None
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    # Numbers are written as those typed as text are, so that one reading is right for both.
    mark = options.decimal or decimal_mark({x for row in rows for x in row if type(x) is str})
    rows = [[_shown(cell, mark) for cell in row[sheet.start[1] :]] for row in rows]
    layout = find_layout([[x or "" for x in row] for row in rows[:HEAD_ROWS]], path.name, options)
    if options.sheet is None and several:
        layout.notes.append(f"Read the sheet {name!r} of {path.name}; --sheet picks another.")
    if any(bottom >= layout.start for _, (bottom, _) in merged):
        layout.notes.append(
            f"Merged cells of {path.name} are read in each row, in their first column."
        )
    if _lacks_values(path):
        layout.notes.append(
            f"{path.name} has formulas that were never calculated, and they read as NULL or 0. "
            "Open it in a spreadsheet and save it."
        )
    columns = enumerate(zip(*rows, strict=True))
    cells = pa.table({f"c{at}": pa.array(values, pa.string()) for at, values in columns})
    return Cells(local.attach(cells[layout.start :]), layout, mark)


def _choose(book: Any, file: str, given: str | int | None, merges: bool) -> tuple[str, Any]:
    names = [name.replace("\0", "") for name in book.sheet_names]
    shown = [
        at for at, x in enumerate(book.sheets_metadata) if x.visible == SheetVisibleEnum.Visible
    ]
    if given is not None:
        positions = {str(at): name for at, name in enumerate(names, 1) if str(at) not in names}
        shown = [names.index(positions.get(str(given)) or find_name(str(given), names, "sheet"))]
    sheets = {
        names[at]: book.get_sheet_by_index(at, load_merged_cells=merges) for at in shown or [0]
    }
    filled = [name for name, sheet in sheets.items() if sheet.height]
    # A single column is a page of remarks.
    name, *others = [x for x in filled if sheets[x].width > 1] or filled or list(sheets)[:1]
    if others:
        raise AuditError(
            f"{file} has the sheets {listed([name, *others])}. Choose one with --sheet."
        )
    return name, sheets[name]


def _shown(cell: Any, mark: str) -> str | None:
    if type(cell) is str:
        return cell.replace("\0", "") or None  # old .xls files pad their text
    if type(cell) is float:
        whole = cell.is_integer() and abs(cell) < 2**63
        return str(int(cell)) if whole else repr(cell).replace(".", mark)
    if type(cell) is timedelta:
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours:02}{str(rest)[1:]}"
    return str(cell).lower()


def _lacks_values(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as book:
        parts = [book.read(name) for name in book.namelist() if re.match(r"xl/work.*xml$", name)]
    zero = b"0?" * any(b'fullCalcOnLoad="1"' in part for part in parts)
    return any(b"<f" in part and re.search(_FORMULA % zero, part) for part in parts)
