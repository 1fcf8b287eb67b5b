"""BigQuery, through Google's client. Its catalog is read through the API, which bills nothing."""

import io
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from google.api_core.exceptions import BadRequest, NotFound
from google.cloud import bigquery
from sqlglot import exp

from sqlaudit.engines import cloud_dialects, sql, storage
from sqlaudit.engines.address import Address
from sqlaudit.engines.base import Query
from sqlaudit.engines.sql import Expr
from sqlaudit.engines.streaming import Streaming
from sqlaudit.engines.writable import Writable

_BY_NAME = {
    **dict.fromkeys(("RECORD", "JSON", "RANGE"), pa.json_()),
    "INTEGER": pa.int64(),
    "FLOAT": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "NUMERIC": pa.decimal128(38, 9),
    "BIGNUMERIC": pa.float64(),
    "DATE": pa.date32(),
    "DATETIME": pa.timestamp("us"),
    "TIMESTAMP": pa.timestamp("us", "UTC"),
    "BYTES": pa.binary(),
}


class BigQuery(Streaming, Writable):
    traits = cloud_dialects.BIGQUERY
    _job: Any = None
    _entry: Query | None = None

    def _connect(self, address: Address) -> Any:
        options = address.typed_options({"maximum_bytes_billed": int})
        location, endpoint = options.pop("location", None), options.pop("api_endpoint", None)
        client = bigquery.Client(
            address.host, location=location, client_options={"api_endpoint": endpoint}
        )
        if address.path:
            options["default_dataset"] = f"{client.project}.{address.path}"
        client.default_query_job_config = bigquery.QueryJobConfig(**options)
        return client

    def _explain(self, error: Exception) -> str:
        reasons = getattr(error, "errors", None)
        return reasons[0]["message"] if reasons else super()._explain(error)

    def _cancel(self) -> None:
        self._job.cancel()

    def announce(self, statement: Expr) -> Query:
        self._entry = super().announce(statement)
        return self._entry

    def _execute(self, text: str) -> Any:
        with self.errors():
            self._job = self.connection.query(text)
            rows = self._job.result()
        if self._entry:
            self._entry.bytes_billed = self._job.total_bytes_billed or 0
        return rows

    def _read(self, text: str) -> Generator[pa.Table, None, None]:
        rows = self._execute(text)
        batches = (batch for batch in rows.to_arrow_iterable() if batch.num_rows)
        if (first := next(batches, None)) is None:
            yield pa.schema((column.name, _type_of(column)) for column in rows.schema).empty_table()
            return
        yield pa.table(first)
        yield from map(pa.table, batches)

    @property
    def _dataset(self) -> Any:
        return getattr(self.connection.default_query_job_config, "default_dataset", None)

    def _in_full(self, parts: list[str]) -> list[str]:
        """Project, dataset and table. The dataset is empty if there is no default."""
        if self._dataset and len(parts) == 1:
            return [self._dataset.project, self._dataset.dataset_id, *parts]
        return [self.connection.project, ""][: 3 - len(parts)] + parts

    def find_table(self, name: str) -> exp.Table | None:
        given = sql.name_parts(name.replace("`", ""))
        if not given or not all(parts := self._in_full(given)):
            return None
        with self.errors(), suppress(NotFound, BadRequest):
            self.connection.get_table(".".join(parts))
            return sql.table(*reversed(parts))
        return None

    def place(self, schema: str, name: str) -> exp.Table:
        return sql.table(name, schema, self.connection.project)

    def list_tables(self, schema: str) -> set[str] | None:
        with self.errors(), suppress(NotFound):
            return {table.table_id for table in self.connection.list_tables(schema)}
        return None

    def create_schema(self, schema: str) -> None:
        """Beside the default dataset, since a query cannot join tables of two locations."""
        dataset = bigquery.Dataset(f"{self.connection.project}.{schema}")
        with self.errors():
            beside = (
                self.connection.get_dataset(self._dataset) if self._dataset else self.connection
            )
            dataset.location = beside.location
            self.connection.create_dataset(dataset)

    def drop_schema(self, schema: str) -> None:
        with self.errors():
            self.connection.delete_dataset(schema)

    def append(self, table: exp.Table, rows: Any) -> None:
        """In one load job, of which a table may have only so many in a day."""
        if isinstance(rows, exp.Select):
            super().append(table, rows)
            return
        file = io.BytesIO()
        empty = pa.RecordBatch.from_pylist([], rows.schema)
        with pq.ParquetWriter(file, storage.flatten(empty, self.traits.types).schema) as writer:
            for batch in rows:
                writer.write(storage.flatten(batch, self.traits.types))
        place = ".".join(self._in_full([part.name for part in table.parts]))
        with self.errors():
            columns = self.connection.get_table(place).schema
            how = bigquery.LoadJobConfig(source_format="PARQUET", schema=columns)
            self._job = self.connection.load_table_from_file(
                file, place, rewind=True, size=file.tell(), job_config=how
            )
            self._job.result()

    def _rename(self, old: exp.Table, new: exp.Table) -> None:
        self.execute(f"ALTER TABLE {self.render(old)} RENAME TO {self._listed([new.name])}")


def _type_of(column: Any) -> pa.DataType:
    return pa.json_() if column.mode == "REPEATED" else _BY_NAME.get(column.field_type, pa.string())
