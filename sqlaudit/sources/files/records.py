"""JSON and JSON Lines: a row for each object."""

from pathlib import Path

from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, EngineError
from sqlaudit.sources.files.column_types import ColumnTypes
from sqlaudit.sources.files.layout import FILE
from sqlaudit.sources.files.read_options import ReadOptions

# Every row decides the types, and DuckDB guesses no date's format.
_SCAN = f"""
SELECT *, file_index AS {FILE} FROM read_json([$paths], sample_size = -1, maximum_sample_files = -1,
  records = true, union_by_name = true, hive_partitioning = false, map_inference_threshold = -1,
  field_appearance_threshold = 0, dateformat = 'iso', timestampformat = 'iso')
"""


def read_records(
    local: DuckDB, copies: list[Path], file: str, options: ReadOptions
) -> tuple[Expr, list[str]]:
    try:
        rows = local.keep(sql.fill(_SCAN, paths=[sql.literal(str(copy)) for copy in copies]))
    except EngineError as error:
        reason = str(error).replace(f"{copies[0].parent}/", "")
        raise AuditError(
            f"{file} must be a JSON list of objects, or one a line. {reason}"
        ) from None
    described = local.fetch(sql.fill("DESCRIBE SELECT * FROM $rows", rows=rows)).to_pydict()
    types = dict(zip(described["column_name"], described["column_type"], strict=True))
    nested = any(type_.endswith((")", "]")) for type_ in types.values())
    if nested and local.fetch_row(sql.fill("SELECT COUNT(*) FROM $rows", rows=rows)) == [1]:
        raise AuditError(
            f"{file} holds one nested object, not a table. Save it as a list with an object for "
            "each row (in pandas, orient='records')."
        )
    columns = {name: sql.column(name) for name in types}
    for name in (name for name in types if types[name] == "JSON"):
        # A field that mixes numbers and text comes with its text still in quotes.
        columns[name] = sql.fill("$x ->> '$'", x=columns[name])
    notes = []
    if texts := [name for name in types if types[name] == "VARCHAR"]:  # JSON has no dates
        dates = ColumnTypes(local, sql.select(map(sql.column, texts), rows.copy()), options, None)
        columns |= {name: dates.typed(name, name) for name in texts if dates.is_dated(name)}
        notes = dates.notes
    return sql.select(map(sql.named, columns.values(), columns), rows), notes
