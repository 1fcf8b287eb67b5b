"""Files become tables of the local DuckDB."""

import glob
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, EngineError
from sqlaudit.sources.files.column_types import ColumnTypes
from sqlaudit.sources.files.decoding import copy_as_utf8, unpacked
from sqlaudit.sources.files.delimited import read_delimited
from sqlaudit.sources.files.layout import FILE, Cells
from sqlaudit.sources.files.object_stores import downloaded, file_system, is_remote, parquet_dataset
from sqlaudit.sources.files.paths import format_of, is_parquet, lake_format, matching_files
from sqlaudit.sources.files.read_options import ReadOptions
from sqlaudit.sources.files.records import read_records
from sqlaudit.sources.frames import PANDAS_INDEX, to_arrow
from sqlaudit.sources.names import distinct_names

__all__ = ["ReadOptions", "find_rows"]

_PARQUET = f"""
SELECT *, file_index AS {FILE}
FROM read_parquet([$paths], union_by_name = true, hive_partitioning = false)
"""


Reader = Callable[[DuckDB, ReadOptions], tuple[Expr, list[str]]]
"""Gives a table or query that lasts for the connection, and notes on what was decided."""


def find_rows(path: str) -> tuple[tuple, Reader] | None:
    """What is at a path: a mark that changes when it does, and the way to read it."""
    try:
        if kind := lake_format(path):
            from sqlaudit.sources.files.lakes import open_lake

            lake = open_lake(kind, path)
            return lake.version, lambda local, _: (local.attach(lake.rows, True), lake.notes)
        if not (found := matching_files(path)):
            return None
        files = file_system(path).get_file_info([file.as_posix() for file in found])
    except (OSError, pa.ArrowException) as error:
        raise AuditError(f"Cannot read {path}: {error}") from None
    return tuple((x.path, x.mtime_ns, x.size) for x in files), partial(_read_files, path, found)


def _read_files(
    path: str, found: dict[Path, dict], local: DuckDB, options: ReadOptions
) -> tuple[Expr, list[str]]:
    name, files, folders = Path(path).name, list(found), list(found.values())
    with tempfile.TemporaryDirectory(prefix="sqlaudit-") as scratch:
        try:
            if is_remote(path) and all(map(is_parquet, files)):
                objects = local.attach(
                    parquet_dataset(file_system(path), files, FILE), lasting=True
                )
                return _with_partitions(local, objects, folders, options), []
            if is_remote(path):
                files = downloaded(file_system(path), files, scratch)
            files = [unpacked(file, scratch) for file in files]
            kind, *others = {format_of(file) for file in files}
            if others:
                raise AuditError(f"{name} matches files of different formats. Narrow the pattern.")
            rows, notes = _read(local, kind, files, name, options, scratch)
        # An encrypted archive raises RuntimeError.
        except (OSError, BadZipFile, RuntimeError, pa.ArrowException) as error:
            reason = getattr(error, "strerror", None) or error
            raise AuditError(f"Cannot read {name}: {reason}.") from None
        rows = _with_partitions(local, rows, folders, options)
        in_place = kind == "parquet" and files == list(found)
        return rows if in_place else local.keep(rows, lasting=True), notes


def _read(
    local: DuckDB, kind: str, files: list[Path], name: str, options: ReadOptions, scratch: str
) -> tuple[Expr, list[str]]:
    """The files' rows, with the position of each one's file in the column FILE."""
    if kind == "parquet":
        paths = [sql.literal(glob.escape(str(file))) for file in files]
        scan = sql.fill(_PARQUET, paths=paths)
        try:
            local.schema(scan)
        except EngineError as error:
            raise AuditError(f"Cannot read {name} as Parquet. {error}") from None
        return scan, []
    if kind == "feather":
        from pyarrow.feather import read_table

        tables = enumerate(to_arrow(read_table(file)) for file in files)
        numbered = [rows.append_column(FILE, pa.repeat(at, len(rows))) for at, rows in tables]
        return local.attach(pa.concat_tables(numbered, promote_options="permissive")), []
    if kind == "workbook":
        from sqlaudit.sources.files.workbook import read_sheet

        return _typed(local, [read_sheet(local, file, options) for file in files], options)
    copies = {Path(scratch, str(at)): file for at, file in enumerate(files)}
    notes = [n for copy, file in copies.items() for n in copy_as_utf8(file, copy, options.encoding)]
    if kind == "json":
        rows, decided = read_records(local, list(copies), name, options)
    else:
        parts = [read_delimited(local, copy, file.name, options) for copy, file in copies.items()]
        rows, decided = _typed(local, parts, options)
    return rows, notes + decided


def _with_partitions(local: DuckDB, rows: Expr, folders: list[dict], options: ReadOptions) -> Expr:
    """FILE gives way to the values in its folders' names. The files' own columns win."""
    own = local.schema(sql.select([exp.Star()], rows.copy())).names
    columns: list[Expr] = [sql.column(x) for x in own if x != FILE and not PANDAS_INDEX.match(x)]
    taken = {name.casefold() for name in own}
    for name in dict.fromkeys(n for folder in folders for n in folder if n.casefold() not in taken):
        texts = [sql.literal(folder.get(name)) for folder in folders]
        cells = sql.fill("SELECT CAST(UNNEST([$texts]) AS TEXT) AS c0", texts=texts)
        typed = ColumnTypes(local, cells, options, ".").typed("c0", name)
        values = [*map(sql.literal, local.fetch(sql.select([typed], cells))[0].to_pylist())]
        value = sql.fill(f"list_extract([$values], CAST({FILE} AS BIGINT) + 1)", values=values)
        columns.append(sql.named(value, name))
    return sql.select(columns, rows)


def _typed(local: DuckDB, parts: list[Cells], options: ReadOptions) -> tuple[Expr, list[str]]:
    """The files' rows stacked by column name, without the empty ones, and typed together."""
    headers = [distinct_names(part.layout.names) for part in parts]
    names = list(dict.fromkeys(name for header in headers for name in header))
    notes = [note for part in parts for note in part.layout.notes]
    if lacking := [name for name in names if any(name not in header for header in headers)]:
        notes.append(f"Some of the files lack {', '.join(lacking)}; it is NULL in their rows.")
    aliases = {name: f"c{at}" for at, name in enumerate(names)}
    rows = sql.union_all(
        [_aligned(part, at, headers[at], aliases) for at, part in enumerate(parts)]
    )
    cells = sql.select(map(sql.column, aliases.values()), rows.copy())
    types = ColumnTypes(local, cells, options, parts[0].decimal)
    titled = {name for part in parts for name in part.layout.names}
    columns = [
        sql.named(types.typed(alias, unique), unique)
        for (name, alias), unique in zip(aliases.items(), distinct_names(names), strict=True)
        if name in titled or any(types.surveys[alias].examples.values())
    ]
    return sql.select([*columns, sql.column(FILE)], rows), notes + types.notes


def _aligned(part: Cells, position: int, header: list[str], aliases: dict[str, str]) -> Expr:
    own = {name: sql.column(f"c{at}") for at, name in enumerate(header)}
    absent = sql.cast(sql.literal(None), "text")
    columns = [sql.named(own.get(name, absent), alias) for name, alias in aliases.items()]
    first, *rest = own.values()
    filled = "CASE WHEN ASCII($first) > 32 THEN TRUE ELSE TRIM(CONCAT($all)) <> '' END"
    # With one column, "" is how a missing value is written.
    keep = sql.fill(filled if rest else f"$first = '' OR {filled}", first=first, all=[first, *rest])
    return sql.select([*columns, sql.named(sql.literal(position), FILE)], part.rows.copy(), keep)
