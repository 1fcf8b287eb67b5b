"""The files that a path, a folder or a glob stands for, and their formats."""

import glob
import os
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from sqlaudit.errors import AuditError

COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2", ".zip": "zip"}
_FORMATS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".tab", ".psv", ".dat", ".data"], "text"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".feather", ".arrow", ".ipc"], "feather"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], "workbook"),
}
_SIGNATURES = {
    b"PAR1": "parquet",
    **dict.fromkeys([b"ARROW1", b"FEA1"], "feather"),
    **dict.fromkeys([b"PK\x03\x04", b"\xd0\xcf\x11\xe0"], "workbook"),
}
_LOGS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie"}


def looks_like_path(name: str) -> bool:
    return name.lower().endswith((*_FORMATS, *COMPRESSIONS)) or "/" in name


def matching_files(path: str) -> dict[Path, dict[str, str | None]]:
    """Each file, with the values of the `name=value` folders between the path and it."""
    given = Path(os.path.expanduser(path)).absolute()
    if os.path.isfile(given):
        return {given: {}}
    if path and os.path.isdir(given):
        root, named = given, [file for file in given.rglob("*") if looks_like_path(file.name)]
        found = [file for file in named if _FORMATS.get(file.suffix) == "parquet"] or named
    else:
        root = Path(*takewhile(lambda part: not glob.has_magic(part), given.parts))
        found = [
            Path(file).absolute() for file in glob.glob(os.path.expanduser(path), recursive=True)
        ]
    files = [file for file in sorted(found) if file.is_file() and not _hidden(file, root)]
    for folder in {folder for file in files for folder in file.parents}:
        for kind in (kind for kind, log in _LOGS.items() if any(folder.glob(log))):
            raise AuditError(
                f"{folder.name} is a table in the {kind} format, whose files also hold deleted "
                "rows. Export its current rows to Parquet."
            )
    return {file: _partitions(file.relative_to(root).parent) for file in files}


def _hidden(file: Path, root: Path) -> bool:
    """Writers keep unfinished work and marks under such names as `_temporary` and `_SUCCESS`."""
    parts = file.relative_to(root).parts[: -1 if looks_like_path(file.name) else None]
    marked = any(part[0] in "_." and "=" not in part for part in parts)
    return marked or file.name.startswith((".", "~$"))


def _partitions(folder: Path) -> dict[str, str | None]:
    pairs = (map(unquote, part.split("=", 1)) for part in folder.parts if "=" in part[1:])
    nulls = ("__HIVE_DEFAULT_PARTITION__", "NULL")
    return {name: None if value in nulls else value for name, value in pairs}


def format_of(file: Path) -> str:
    with file.open("rb") as raw:
        start = raw.read(6)
    signed = (kind for signature, kind in _SIGNATURES.items() if start.startswith(signature))
    return next(signed, _FORMATS.get(file.suffix.lower(), "text"))
