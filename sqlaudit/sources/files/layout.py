"""Where the table starts among a file's first rows, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError
from sqlaudit.sources.files.read_options import ReadOptions

HEAD_ROWS = 200
FILE = "_sqlaudit_file"

_FIGURE = re.compile(r"[-+$€£ ]*\.?\d[\d.,:/ T+-]*(e[-+]?\d+)?[%€Z]?", re.IGNORECASE)
_NO_FIGURE = {"", "?", "na", "n/a", "nan", "null"}

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    start: int
    """The number of rows before the first row of data."""
    names: list[str]
    """Empty where the header gives none."""
    notes: list[str]


@dataclass(frozen=True)
class Cells:
    """One file's rows, as text in the columns c0, c1, ..."""

    rows: Expr
    layout: Layout
    decimal: str | None = None
    """The decimal mark that the file's format suggests."""


def find_layout(head: Sequence[Row], file: str, options: ReadOptions) -> Layout:
    rows = [[cell.replace("\0", "").strip() for cell in row] for row in head]
    filled = [at for at, row in enumerate(rows) if any(row) and at >= (options.skip or 0)]
    if not filled:
        raise AuditError(f"{file} is empty, so there is nothing to audit.")
    first = filled[0] if options.skip is not None else _below_titles(rows, filled, options.header)
    top, body = rows[first], [rows[at] for at in filled if at > first]
    notes = []
    if first > filled[0]:
        notes.append(f"The table in {file} starts at row {first + 1}; --skip sets another start.")
    header = options.header
    if header is None and not (header := _is_header(top, body)):
        notes.append(f"{file} seems to have no header, so row {first + 1} is data (see --header).")
    width = min(len(top), max(_reach(top), commonest(map(len, body or [top]))))
    return Layout(first + bool(header), top[:width] if header else [""] * width, notes)


def commonest(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _reach(row: Row) -> int:
    """A row's length without the empty cells at its end."""
    return max((at + 1 for at, cell in enumerate(row) if cell), default=0)


def _below_titles(rows: list[list[str]], filled: list[int], header: bool | None) -> int:
    """Titles are short rows that a header follows, or that an empty row sets apart."""
    width = commonest(_reach(rows[at]) for at in filled)
    full = next(at for at in filled if _reach(rows[at]) >= width)
    first = full
    while first and 2 * _reach(rows[first - 1]) > width:
        first -= 1
    body = [rows[at] for at in filled if at > first]
    if first and any(rows[first - 1]) and not (header or _is_header(rows[first], body)):
        return first - 1 if header is None else filled[0]
    if header is not False and _is_banner(rows[first], body):
        return next(at for at in filled if at > first)
    return first


def _is_banner(top: Row, body: list[list[str]]) -> bool:
    """A row that names groups of columns has gaps, and a full row of names under it."""
    if len(body) < 2 or all(top[1 : _reach(body[0])]):
        return False
    names, data = ([bool(_FIGURE.fullmatch(cell)) for cell in row] for row in body[:2])
    return _NO_FIGURE.isdisjoint(map(str.lower, body[0])) and not any(names) and any(data)


def _is_header(top: Row, body: list[list[str]]) -> bool:
    """True unless the row looks like those below it."""
    if not body:
        return not any(map(_FIGURE.fullmatch, top))
    figures, repeats = [], 0
    body = [row for row in body if row != top] or body
    for at, cell in enumerate(top):
        below = [row[at] for row in body if at < len(row) and row[at].lower() not in _NO_FIGURE]
        if cell.lower() in _NO_FIGURE or not below:
            continue
        if 2 * sum(bool(_FIGURE.fullmatch(value)) for value in below) > len(below):
            if not _FIGURE.fullmatch(cell):
                return True
            figures.append(cell)
        else:
            repeats += cell in below
    if not figures:
        return 2 * repeats <= len(top)
    years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in figures)
    positions = figures == [str(at) for at in range(max(3, len(top) - (not top[0])))]
    return not repeats and (positions or (years and len(set(figures)) == len(figures) > 1))
