"""Files become tables of the local DuckDB."""

import glob
import os
import tempfile
from pathlib import Path

from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, EngineError
from sqlaudit.sources.files.decoding import copy_as_utf8
from sqlaudit.sources.files.delimited import read_delimited
from sqlaudit.sources.files.layout import Cells
from sqlaudit.sources.files.options import ReadOptions
from sqlaudit.sources.files.records import read_records
from sqlaudit.sources.files.values import Typist
from sqlaudit.sources.names import distinct_names

__all__ = ["ReadOptions", "looks_like_path", "matching_files", "read_files"]

_FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".tab", ".psv", ".dat", ".data"], "text"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "workbook"),
}
_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}


def matching_files(path: str) -> list[str]:
    """The files that a path or a glob names. A folder stands for the Parquet files in it."""
    path = os.path.expanduser(path)
    if os.path.isfile(path):
        return [path]
    if os.path.isdir(path):
        path = os.path.join(glob.escape(path), "**", "*.parquet")
    return sorted(filter(os.path.isfile, glob.glob(path, recursive=True)))


def looks_like_path(name: str) -> bool:
    return name.lower().endswith((*_FORMATS, ".gz"))


def read_files(local: DuckDB, path: str, options: ReadOptions) -> tuple[Expr, list[str]]:
    """A table or query that lasts for the connection, and notes on what was decided."""
    files, name = [Path(file).absolute() for file in matching_files(path)], Path(path).name
    formats = {_format(file) for file in files}
    if len(formats) > 1:
        raise AuditError(f"{name} matches files of different formats. Narrow the pattern.")
    if formats == {"parquet"}:
        return _scan_parquet(local, files, name), []
    if formats == {"workbook"}:
        from sqlaudit.sources.files.workbook import read_sheet

        return _typed(local, [read_sheet(local, file, options) for file in files], options)
    with tempfile.TemporaryDirectory(prefix="sqlaudit-") as scratch:
        copies = [Path(scratch, str(at)) for at in range(len(files))]
        notes = []
        for file, copy in zip(files, copies, strict=True):
            notes += copy_as_utf8(file, copy, options.encoding)
        if formats == {"json"}:
            rows, decided = read_records(local, copies, name, options)
        else:
            pairs = zip(copies, files, strict=True)
            parts = [read_delimited(local, copy, file.name, options) for copy, file in pairs]
            rows, decided = _typed(local, parts, options)
    return rows, notes + decided


def _format(file: Path) -> str:
    try:
        with file.open("rb") as raw:
            signature = raw.read(4)
    except OSError as error:
        raise AuditError(f"Cannot read {file.name}: {error.strerror}.") from None
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    return _SIGNATURES.get(signature) or _FORMATS.get(suffix, "text")


def _scan_parquet(local: DuckDB, files: list[Path], name: str) -> Expr:
    paths = [sql.literal(glob.escape(str(file))) for file in files]
    scan = sql.fill("SELECT * FROM read_parquet([$paths], union_by_name = true)", paths=paths)
    try:
        local.schema(scan)
    except EngineError as error:
        raise AuditError(f"Cannot read {name} as Parquet. {error}") from None
    return scan


def _typed(local: DuckDB, parts: list[Cells], options: ReadOptions) -> tuple[Expr, list[str]]:
    """The files' rows stacked by column name, without the empty ones, and typed together."""
    headers = [distinct_names(part.layout.names) for part in parts]
    names = list(dict.fromkeys(name for header in headers for name in header))
    notes = [note for part in parts for note in part.layout.notes]
    if partial := [name for name in names if any(name not in header for header in headers)]:
        notes.append(f"Some of the files lack {', '.join(partial)}; it is NULL in their rows.")
    aliases = {name: f"c{at}" for at, name in enumerate(names)}
    rows = sql.union_all(
        [_aligned(part, header, aliases) for part, header in zip(parts, headers, strict=True)]
    )
    typist = Typist(local, rows, options, parts[0].decimal)
    titled = {name for part in parts for name in part.layout.names}
    columns = [
        sql.named(typist.typed(alias, name), unique)
        for (name, alias), unique in zip(aliases.items(), distinct_names(names), strict=True)
        if name in titled or not typist.is_empty(alias)
    ]
    return local.keep(sql.select(columns, rows), lasting=True), notes + typist.notes


def _aligned(part: Cells, header: list[str], aliases: dict[str, str]) -> Expr:
    own = {name: sql.column(f"c{at}") for at, name in enumerate(header)}
    absent = sql.cast(sql.literal(None), "text")
    columns = [sql.named(own.get(name, absent), alias) for name, alias in aliases.items()]
    first, *rest = own.values()
    filled = "CASE WHEN ASCII($first) > 32 THEN TRUE ELSE TRIM(CONCAT($all)) <> '' END"
    # With one column, "" is how a missing value is written.
    keep = sql.fill(filled if rest else "$first IS NOT NULL", first=first, all=[first, *rest])
    return sql.select(columns, part.rows.copy(), keep)
