"""JSON and JSON Lines: a row for each object."""

from pathlib import Path

from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, EngineError

# Every row decides the types, and only ISO dates are dates.
_SCAN = """
SELECT * FROM read_json($paths, sample_size = -1, maximum_sample_files = -1, records = true,
  union_by_name = true, hive_partitioning = false, map_inference_threshold = -1,
  field_appearance_threshold = 0, dateformat = 'iso', timestampformat = 'iso')
"""


def read_records(local: DuckDB, copies: list[Path], file: str) -> Expr:
    paths = sql.fill("[$paths]", paths=[sql.literal(str(copy)) for copy in copies])
    try:
        rows = local.keep(sql.fill(_SCAN, paths=paths))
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
    # A field that mixes numbers and text comes as JSON, with its text still in quotes.
    columns = [
        sql.named(sql.fill("$x ->> '$'" if type_ == "JSON" else "$x", x=sql.column(name)), name)
        for name, type_ in types.items()
    ]
    return local.keep(sql.select(columns, rows), lasting=True)
