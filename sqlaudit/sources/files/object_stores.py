"""Paths on S3, Google Cloud Storage and Azure, through pyarrow's file systems."""

import glob
import os
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa

from sqlaudit.errors import AuditError

_URL = re.compile(r"(s3a?|gc?s|abfss?|az)://([^/]*)(.*)", re.DOTALL)


def is_remote(path: str) -> bool:
    return bool(_URL.match(path))


def inner_path(path: str) -> Path:
    """A path as its file system spells it: from the bucket or container on."""
    if url := _URL.match(path):
        return Path(url[2].partition("@")[0] + url[3])
    return Path(os.path.expanduser(path.removeprefix("file://").removeprefix("file:"))).absolute()


def s3_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def file_system(path: str) -> Any:
    """With the credentials and the endpoint that the provider's own tools would use."""
    from pyarrow import fs

    if not (url := _URL.match(path)):
        return fs.LocalFileSystem()
    scheme, bucket = url[1], url[2]
    if ":" in bucket or re.search(r"\?[\w-]+=", path):  # findings show the path
        raise AuditError("Give the path without keys or options, and set those in the environment.")
    if scheme.startswith("s3"):
        endpoint = s3_endpoint()
        region = None if endpoint else fs.resolve_s3_region(bucket)
        return fs.S3FileSystem(endpoint_override=endpoint, region=region)
    if scheme.startswith("g"):
        if not (emulator := os.environ.get("STORAGE_EMULATOR_HOST")):
            return fs.GcsFileSystem()
        protocol, _, host = emulator.rpartition("://")
        return fs.GcsFileSystem(anonymous=True, scheme=protocol or "http", endpoint_override=host)
    return fs.AzureFileSystem(**_azure(bucket.partition("@")[2].partition(".")[0]))


def _azure(named: str) -> dict[str, Any]:
    parts = os.environ.get("AZURE_STORAGE_CONNECTION_STRING", "").split(";")
    given = dict(part.partition("=")[::2] for part in parts)
    account = named or given.get("AccountName") or os.environ.get("AZURE_STORAGE_ACCOUNT_NAME")
    if not account:
        raise AuditError("Name the account: abfss://container@account.dfs.core.windows.net/path.")
    given = given if given.get("AccountName") == account else {}
    how = {
        "account_name": account,
        "account_key": given.get("AccountKey") or os.environ.get("AZURE_STORAGE_ACCOUNT_KEY"),
        "sas_token": os.environ.get("AZURE_STORAGE_SAS_TOKEN"),
    }
    endpoint = urlsplit(given.get("BlobEndpoint", ""))
    if endpoint.path.strip("/"):  # an emulator has the account in its path, not in its host
        for service in ("blob", "dfs"):
            how[f"{service}_storage_authority"] = endpoint.netloc
            how[f"{service}_storage_scheme"] = endpoint.scheme
    return how


def listing(store: Any, folder: Path, recursive: bool = False) -> dict[Path, Any]:
    """The files in a folder, with their sizes and times."""
    from pyarrow.fs import FileSelector

    found = store.get_file_info(FileSelector(folder.as_posix(), True, recursive))
    return {Path(file.path): file for file in found if file.is_file}


def downloaded(store: Any, files: list[Path], scratch: str) -> list[Path]:
    copies = [Path(tempfile.mkdtemp(dir=scratch), file.name) for file in files]
    for file, copy in zip(files, copies, strict=True):
        with store.open_input_stream(file.as_posix(), None) as remote, copy.open("wb") as out:
            shutil.copyfileobj(remote, out, 1 << 24)
    return copies


def parquet_dataset(store: Any, files: list[Path], position: str) -> Any:
    """The files stacked by column name, with each one's position in a further column."""
    import pyarrow.dataset as ds

    parquet = ds.ParquetFileFormat()
    parts = [
        parquet.make_fragment(file.as_posix(), store, ds.field(position) == at)
        for at, file in enumerate(files)
    ]
    with ThreadPoolExecutor(16) as pool:
        schemas = list(pool.map(lambda part: part.physical_schema, parts))
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    return ds.FileSystemDataset(
        parts, schema.append(pa.field(position, pa.int64())), parquet, store
    )


def fixed_part(pattern: str) -> Path:
    """The folder above a glob's first wildcard."""
    fixed = takewhile(
        lambda part: not glob.has_magic(part), pattern.replace(os.sep, "/").split("/")
    )
    return inner_path("".join(f"{part}/" for part in fixed))


def matches(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """As a glob does on disk, where only `**` crosses folders."""
    if not parts or not pattern:
        return parts == pattern
    if pattern[0] == "**":
        return any(matches(parts[at:], pattern[1:]) for at in range(len(parts) + 1))
    return fnmatchcase(parts[0], pattern[0]) and matches(parts[1:], pattern[1:])
