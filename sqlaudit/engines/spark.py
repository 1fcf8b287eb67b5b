"""Spark 4, through a SparkSession or Spark Connect. Rows are scored on the executors."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any
from urllib.parse import quote

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import dialects, sql, storage
from sqlaudit.engines.address import Address
from sqlaudit.engines.base import BATCH_ROWS, BatchFunction, Holder, Query, Relation
from sqlaudit.engines.spark_parts import PART, answered_in_parts
from sqlaudit.engines.sql import Expr
from sqlaudit.engines.writable import Writable
from sqlaudit.errors import EngineError

_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.variable.substitute": "false",  # else a value such as ${x} is replaced
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.execution.arrow.maxRecordsPerBatch": str(BATCH_ROWS),
}
_PARTS = 200  # Spark's own default, where the session says "auto"


class Spark(Writable):
    traits = dialects.SPARK

    def __init__(self, connection: Any = None) -> None:
        super().__init__(connection)
        self._tag = f"sqlaudit_{uuid.uuid4().hex}"
        self._views: dict[str, Any] = {}
        self._configured = False

    def _connect(self, address: Address) -> Any:
        from pyspark.sql.connect.client.retries import DefaultPolicy
        from pyspark.sql.connect.session import SparkSession

        options = "".join(f";{key}={quote(value)}" for key, value in address.options.items())
        session = SparkSession(f"sc://{address.host}:{address.port or 15002}/{options}")
        # By default the client retries for ten minutes, also where nothing is listening.
        policies = list(session.client.get_retry_policies())
        session.client.set_retry_policies([DefaultPolicy(max_retries=3)])
        session.conf.get("spark.sql.session.timeZone")
        session.client.set_retry_policies(policies)
        return session

    def _explain(self, error: Exception) -> str:
        earlier: BaseException | None = error
        while earlier := earlier and earlier.__context__:
            if isinstance(earlier, KeyboardInterrupt):  # hidden by the failure of the cancelled job
                raise KeyboardInterrupt
        if "UNAVAILABLE" in str(error) or "RETRIES_EXCEEDED" in str(error):
            return "Spark Connect cannot be reached. Check that its server is running."
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        if type(error).__name__ == "PythonException":  # a traceback from an executor
            return [line for line in lines if "Error" in line or line is lines[0]][-1]
        return super()._explain(error).split(" SQLSTATE")[0]

    def _cancel(self) -> None:
        self.connection.interruptTag(self._tag)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Spark has no snapshot. This gives our settings, and the session back as it was."""
        if self._configured:
            yield
            return
        session = self.connection
        before = {}
        with self.errors():
            for key, value in _SETTINGS.items():
                with suppress(Exception):  # Databricks serverless allows only the time zone
                    if (found := session.conf.get(key)) != value:
                        session.conf.set(key, value)
                        before[key] = found
            session.addTag(self._tag)
        self._configured = True
        try:
            yield
        finally:
            self._configured = False
            with suppress(Exception):
                session.removeTag(self._tag)
                for key, value in before.items():
                    session.conf.set(key, value)

    transaction = snapshot

    def _fetch(self, text: str) -> pa.Table:
        with self.snapshot(), self.errors():
            table = self.connection.sql(text).toArrow()
        return pa.table(table.columns, table.column_names)  # without Spark's NOT NULL marks

    def _execute(self, text: str) -> None:
        with self.snapshot(), self.errors():
            self.connection.sql(text)

    def stream(self, query: Expr) -> pa.RecordBatchReader:
        schema, entry = self.schema(query), self.announce(query)
        return self._reader(lambda: self.connection.sql(entry.sql), schema, entry)

    def _reader(
        self, rows: Callable[[], Any], schema: pa.Schema, entry: Query
    ) -> pa.RecordBatchReader:
        def pack(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                yield pa.record_batch({"batch": [batch.cast(schema).serialize().to_pybytes()]})

        def unpack() -> Iterator[pa.RecordBatch]:
            with self.snapshot(), self.errors():
                packed = rows().mapInArrow(pack, "batch binary")
                for row in packed.toLocalIterator():
                    batch = pa.ipc.read_record_batch(pa.py_buffer(row.batch), schema)
                    entry.rows += batch.num_rows
                    yield batch

        return pa.RecordBatchReader.from_batches(schema, unpack())

    def map_batches(
        self,
        query: exp.Select,
        inputs: Sequence[str],
        function: BatchFunction,
        added: pa.Schema,
        local: Holder,
    ) -> Relation:
        from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
        from pyspark.sql.types import StructType

        extra = from_arrow_schema(added, prefer_timestamp_ntz=True)
        sent = to_arrow_schema(extra)

        def score(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                made = function(batch.select(inputs)).cast(sent)
                yield pa.record_batch(batch.columns + made.columns, batch.schema.names + sent.names)

        with self.snapshot(), self.errors():
            entry = self.announce(query)
            rows = self.connection.sql(entry.sql)
            if query.find(exp.Window):  # numbering brought the rows to one executor
                parts = self.connection.conf.get("spark.sql.shuffle.partitions")
                rows = rows.repartition(int(parts) if parts.isdigit() else _PARTS)
            scored = rows.mapInArrow(score, StructType(rows.schema.fields + extra.fields))
            if not (view := self._persisted(scored)):
                schema = pa.schema([*self.schema(query), *added])
                return local.hold(self._reader(lambda: scored, schema, entry))
            scored.count()
        return Relation(self, sql.select([exp.Star()], view))

    def cached(self, query: exp.Select) -> Expr:
        with self.snapshot(), self.errors():
            if not (view := self._persisted(self.connection.sql(self.render(query)))):
                return query
        self.announce(query)
        return view

    def in_parts(self, rows: exp.Select, query: Callable[[exp.Table], Expr]) -> Expr | None:
        """For a GROUP BY of many cells, at which Spark's own is several times slower."""
        if not self._executors_have_duckdb:
            return None
        text = query(sql.table(PART)).sql(dialects.DUCKDB.dialect)
        with self.snapshot(), self.errors():
            return self._view(answered_in_parts(self.connection.sql(self.announce(rows).sql), text))

    @cached_property
    def _executors_have_duckdb(self) -> bool:
        with suppress(EngineError), self.snapshot(), self.errors():
            return bool(answered_in_parts(self.connection.range(1, 2, 1, 1), "SELECT 1").collect())
        return False

    def _persisted(self, rows: Any) -> exp.Table | None:
        """A view whose rows the cluster keeps once it has read them."""
        try:
            return self._view(rows.persist())
        except Exception:  # serverless keeps nothing
            return None

    def _view(self, rows: Any) -> exp.Table:
        name = f"_sqlaudit_{uuid.uuid4().hex}"
        rows.createOrReplaceTempView(name)
        self._scratch.append(name)
        self._views[name] = rows
        return sql.table(name)

    def find_table(self, name: str) -> exp.Table | None:
        parts = sql.name_parts(name)
        table = sql.table(*reversed(parts)) if parts else None
        with suppress(EngineError), self.errors():  # a name that Spark would not allow
            if table and self.connection.catalog.tableExists(self.render(table)):
                return table
        return None

    def list_tables(self, schema: str) -> set[str] | None:
        name = self.render(sql.identifier(schema))
        with self.errors():
            if not self.connection.catalog.databaseExists(name):
                return None
        found = self.fetch(f"SHOW TABLES IN {name}").to_pylist()
        return {table["tableName"] for table in found if not table["isTemporary"]}

    def _load(self, table: exp.Table, batch: pa.RecordBatch) -> None:
        flat = pa.table(storage.flatten(batch, self.traits.types))
        with self.snapshot(), self.errors():
            rows = self.connection.createDataFrame(
                flat.rename_columns([f"c{i}" for i in range(len(flat.columns))])
            )
            rows.coalesce(1).write.insertInto(self.render(table))

    def drop(self, name: str) -> None:
        with suppress(Exception):  # the session may have been stopped
            self.connection.catalog.dropTempView(name)
            self._views.pop(name).unpersist()

    def _disconnect(self) -> None:
        self.connection.stop()
