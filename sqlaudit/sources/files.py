"""Files become tables of the local DuckDB."""

import glob
from dataclasses import dataclass
from pathlib import Path

from sqlaudit.engines import sql
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr


@dataclass(frozen=True)
class ReadOptions:
    """What settles an ambiguous file."""

    encoding: str | None = None
    sheet: str | int | None = None


def matching_files(path: str) -> list[str]:
    """The files that a path or a glob names."""
    return [path] if Path(path).is_file() else sorted(glob.glob(path, recursive=True))


def looks_like_path(name: str) -> bool:
    return name.lower().endswith((".csv", ".tsv", ".parquet", ".json", ".jsonl", ".xlsx", ".gz"))


def read_files(local: DuckDB, path: str, options: ReadOptions) -> tuple[Expr, list[str]]:
    """A table or query that lasts for the connection, and notes on what was decided."""
    if path.endswith(".parquet"):
        return sql.fill("SELECT * FROM read_parquet($path)", path=path), []
    query = sql.fill("SELECT * FROM read_csv($path, sample_size=-1, nullstr=['', 'NA'])", path=path)
    return local.keep(query, lasting=True), []
