"""CSV and its relatives, as text. DuckDB parses them, and is left nothing to guess."""

import csv
import io
import re
from itertools import islice
from pathlib import Path

from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.errors import AuditError, EngineError
from sqlaudit.sources.files.layout import HEAD_ROWS, Cells, commonest, find_layout
from sqlaudit.sources.files.read_options import ReadOptions

_HEAD_CHARACTERS = 1 << 17  # the longest field that the csv module takes
_END = r"\r\n?|\n"

_SCAN = """
SELECT * FROM read_csv($path, columns = $columns, delim = $separator, skip = $start,
  new_line = $end, auto_detect = false, header = false, quote = $quote, escape = $escape,
  comment = '', allow_quoted_nulls = false, hive_partitioning = false, max_line_size = 4000000)
"""


def read_delimited(local: DuckDB, utf8: Path, file: str, options: ReadOptions) -> Cells:
    with utf8.open(encoding="utf-8", newline="") as text:
        head = text.read(_HEAD_CHARACTERS)
        if text.read(1):
            head = head.rpartition("\n")[0].removesuffix("\r") or head
    ends = set(re.findall(_END, head))
    head = re.sub(_END, "\n", head)
    separator = options.separator or _separator(head)
    layout = find_layout(_split(head, separator), file, options)
    pairs = ", ".join(f"c{at}: 'VARCHAR'" for at in range(len(layout.names)))
    columns = sql.fill(f"{{{pairs}}}")
    if separator == " " and not options.separator:
        layout.notes.append(f"{file} is split at spaces; --separator sets another character.")
    parts = {"columns": columns, "separator": separator, "start": layout.start}
    # Spark escapes a quote with a backslash, and many tab-separated files quote nothing.
    dialects = [('"', '"'), ('"', "\\"), ("", "")][: 3 if separator == "\t" else 2]
    as_it_is = [(*dialects[0], ends.pop())] if len(ends) == 1 else []
    for quote, escape, end in as_it_is + [(*dialect, "") for dialect in dialects]:
        path = utf8 if end else _with_plain_lines(utf8, separator, quote, escape)
        how = {"path": str(path), "quote": quote, "escape": escape, "end": repr(end or "\n")[1:-1]}
        try:
            rows = local.keep(sql.fill(_SCAN, **how, **parts))
        except EngineError as error:
            refusal = error
        else:
            return Cells(rows, layout, "." if separator == "," else None)
    raise _locate(utf8, file, separator, layout.start, len(layout.names)) or refusal


def _with_plain_lines(utf8: Path, separator: str, quote: str, escape: str) -> Path:
    """A copy with one kind of line end and no line of spaces, outside its quoted fields."""
    escape = re.escape(escape)
    inside = f'(?:[^"{escape}]++|{escape}' + ('"' if escape == '"' else "(?s:.)") + ")*+"
    quoted = rf'(?<![^{re.escape(separator)}\r\n]) *"{inside}"' if quote else "(?!)"
    untidy = rf"({quoted})|(?:{_END})[ \t]++(?![^\r\n])|\r\n?"
    text = re.sub(untidy.encode(), lambda found: found[1] or b"\n", utf8.read_bytes())
    (copy := utf8.with_suffix(".lines")).write_bytes(text)
    return copy


def _split(head: str, separator: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=separator != " ")
    return list(islice(reader, HEAD_ROWS))


def _separator(head: str) -> str:
    """The one that splits the most rows, and splits them alike. A comma loses ties."""
    if declared := re.match(r"sep=(.)\n", head):
        return declared[1]

    def agreement(separator: str) -> float:
        widths = [len(row) for row in _split(head, separator) if row]
        split = [width for width in widths if width > 1]
        return (len(split) + split.count(commonest(split))) / (2 * len(widths) or 1)

    scores = {separator: agreement(separator) for separator in "\t;|,"}
    best = max(scores, key=scores.__getitem__)
    if scores[best] < 0.5 and agreement(" ") > 0.9:
        # Under a one-word header, the spaces are inside values such as names and times.
        first, *rest = _split(head.lstrip("\n"), " ")
        if len(first) > 1 or not any(rest[:1]):
            return " "
    return best if scores[best] > 0.25 else min(scores, key=lambda x: (scores[x], x != ","))


def _locate(utf8: Path, file: str, separator: str, start: int, width: int) -> AuditError | None:
    """The first broken row, by its line in an editor: DuckDB counts rows, not lines."""
    with utf8.open(encoding="utf-8", newline="") as text:
        reader = csv.reader(text, delimiter=separator, strict=True)
        line = 1
        try:
            for at, row in enumerate(reader):
                if at >= start and "".join(row).strip() and (len(row) < width or any(row[width:])):
                    return AuditError(
                        f"Line {line} of {file} does not have the table's {width} fields, but "
                        f"{len(row)}. "
                        "Correct the line, or set --separator or --skip if the table was misread."
                    )
                line = reader.line_num + 1
        except csv.Error:
            return AuditError(
                f"Line {line} of {file} has a quote that does not close at the end of its field. "
                'Inside a quoted field, write " as "".'
            )
    return None
