"""Delta and Iceberg tables, whose own libraries say which rows are current."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

from sqlaudit.errors import AuditError, listed
from sqlaudit.sources.files.object_stores import file_system, inner_path, listing, s3_endpoint

_NUMBERED = re.compile(r"v?(\d+)(-.*)?(\.gz)?\.metadata\.json")


@dataclass(frozen=True)
class Snapshot:
    """One version of a table."""

    version: tuple
    rows: "Scan"
    notes: list[str]


class Scan(ds.InMemoryDataset):
    """Holds no rows: each time that DuckDB scans it, it streams the columns asked for."""

    def __init__(self, schema: pa.Schema, read: Callable[[list[str]], Any]) -> None:
        super().__init__(schema.empty_table())
        self._read = read

    def scanner(self, columns: list[str] | None = None, filter: Any = None) -> ds.Scanner:
        tested = "" if filter is None else str(filter)  # an Expression does not list its fields
        names = [x for x in self.schema.names if columns is None or x in columns or x in tested]
        schema = pa.schema(map(self.schema.field, names or self.schema.names[:1]))
        batches = pa.RecordBatchReader.from_stream(self._read(schema.names)).cast(schema)
        return ds.Scanner.from_batches(batches, columns=columns, filter=filter, use_threads=False)


def open_lake(kind: str, path: str) -> Snapshot:
    try:
        return _delta(path) if kind == "Delta" else _iceberg(path)
    except ImportError:
        extra = f"sqlaudit-engine[{kind.lower()}]"
        raise AuditError(f"To read a table in the {kind} format, pip install '{extra}'.") from None
    except AuditError:
        raise
    except Exception as error:  # neither library's errors have one base
        raise AuditError(f"Cannot read {Path(path).name} in the {kind} format: {error}") from None


def _delta(path: str) -> Snapshot:
    from deltalake import DeltaTable

    endpoint = path.startswith("s3") and s3_endpoint()
    given = {"endpoint_url": endpoint, "allow_http": "true"} if endpoint else None
    table = DeltaTable(path if "://" in path else inner_path(path), storage_options=given)
    in_order = {"datafusion.execution.target_partitions": "1"}
    schema = pa.schema(table.schema().to_arrow())
    rows = Scan(schema, lambda names: table.scan(names, session_config=in_order))
    return Snapshot((table.metadata().id, table.version()), rows, [])


def _iceberg(path: str) -> Snapshot:
    from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO
    from pyiceberg.serializers import FromInputFile
    from pyiceberg.table import DataScan

    store, notes = file_system(path), []

    class Files(PyArrowFileIO):
        def new_input(self, location: str) -> PyArrowFile:
            return PyArrowFile(location, inner_path(location).as_posix(), store)

    if not path.endswith(".metadata.json"):
        newest = _newest(store, inner_path(path) / "metadata")
        notes = [f"{Path(path).name} is read as of its newest metadata file, {newest}."]
        path = f"{path.rstrip('/')}/metadata/{newest}"
    metadata = FromInputFile.table_metadata(Files().new_input(path))

    def read(names: list[str]) -> pa.RecordBatchReader:
        return DataScan(metadata, Files(), selected_fields=tuple(names)).to_arrow_batch_reader()

    return Snapshot((path, metadata.table_uuid), Scan(metadata.schema().as_arrow(), read), notes)


def _newest(store: Any, folder: Path) -> str:
    """Only a catalog knows which file is current, but each commit numbers its own one higher."""
    found = filter(None, (_NUMBERED.fullmatch(file.name) for file in listing(store, folder)))
    numbers = {match[0]: int(match[1]) for match in found}
    newest = sorted(name for name in numbers if numbers[name] == max(numbers.values()))
    if len(newest) != 1:
        raise AuditError(
            f"Cannot tell the current version of the Iceberg table {folder.parent.name} from "
            f"{listed(newest) or 'its files'}. Give the path of the one that its catalog names."
        )
    return newest[0]
