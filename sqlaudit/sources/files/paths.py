"""The files that a path, a folder or a glob stands for, and their formats."""

import glob
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from sqlaudit.errors import AuditError
from sqlaudit.sources.files import object_stores as stores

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
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}


def looks_like_path(name: str) -> bool:
    return name.lower().endswith((*_FORMATS, *COMPRESSIONS)) or "/" in name


def lake_format(path: str) -> str | None:
    """The format of the lake table that a path names, if it names one."""
    if path.endswith(".metadata.json"):
        return "Iceberg"
    if not stores.is_remote(path) and not os.path.isdir(os.path.expanduser(path)):
        return None
    kind = _table_in(stores.file_system(path), stores.inner_path(path))
    return None if kind == "Hudi" else kind


def _table_in(store: Any, folder: Path) -> str | None:
    with suppress(OSError):  # a folder above the one given may be closed to this user
        logs = store.get_file_info([(folder / log).as_posix() for log in _LOGS])
        for log in (log for log in logs if log.type.name == "Directory"):
            return _LOGS[log.base_name]
        if any(
            x.name.endswith(".metadata.json") for x in stores.listing(store, folder / "metadata")
        ):
            return "Iceberg"
    return None


def matching_files(path: str) -> dict[Path, dict[str, str | None]]:
    """Each file, with the values of the `name=value` folders between the path and it."""
    given, store = stores.inner_path(path), stores.file_system(path)
    remote = stores.is_remote(path)
    if store.get_file_info(given.as_posix()).is_file if remote else os.path.isfile(given):
        return {given: {}}
    folder_here = not remote and os.path.isdir(path and given)
    root = given if folder_here else stores.fixed_part(path)
    found: Iterable[Path]
    if folder_here or (remote and root == given):
        found = [file for file in stores.listing(store, root, True) if looks_like_path(file.name)]
        found = [*filter(is_parquet, found)] or found
    elif remote:
        inside = stores.listing(store, root, True)
        found = [file for file in inside if stores.matches(file.parts, given.parts)]
    else:
        names = glob.glob(os.path.expanduser(path), recursive=True)
        found = [Path(name).absolute() for name in names if os.path.isfile(name)]
    files = sorted(file for file in found if not _hidden(file, root))
    # No table starts inside a partition, and there may be thousands of those.
    for folder in {x for file in files for x in file.parents if x.name and "=" not in x.name}:
        if kind := _table_in(store, folder):
            way = "Export its rows" if kind == "Hudi" else "Give the table's own folder"
            raise AuditError(
                f"{folder.name} is a table in the {kind} format, whose files also hold deleted "
                f"rows. {way}."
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


def is_parquet(file: Path) -> bool:
    return _FORMATS.get(file.suffix.lower()) == "parquet"


def format_of(file: Path) -> str:
    with file.open("rb") as raw:
        start = raw.read(6)
    signed = (kind for signature, kind in _SIGNATURES.items() if start.startswith(signature))
    return next(signed, _FORMATS.get(file.suffix.lower(), "text"))
