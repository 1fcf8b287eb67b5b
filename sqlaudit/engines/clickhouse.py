"""ClickHouse, through clickhouse-connect: a server over HTTP, or chDB in this process."""

import os
import re
from collections.abc import Generator, Sequence
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import cloud_dialects, sql, storage
from sqlaudit.engines.address import Address, boolean
from sqlaudit.engines.dbapi import with_booleans
from sqlaudit.engines.streaming import Streaming
from sqlaudit.engines.writable import Writable

# The first pattern that a type's name matches gives its mark. Arrow holds the unmarked as they are.
_MARKS = {
    r"U?Int(128|256)|Decimal\((39|[4-7]\d)": "wide",
    r"U?Int|Float|Decimal|Bool|String|Date32|Array|Map|Tuple|Nothing": "",
    r"DateTime.*'UTC'": "time",
    r"DateTime": "local time",
    r"Date": "date",
    r"": "other",
}
_OPTIONS: dict[str, Any] = {"secure": boolean, "verify": boolean}
_OPTIONS |= dict.fromkeys(("connect_timeout", "send_receive_timeout"), int)


class ClickHouse(Streaming, Writable):
    traits = cloud_dialects.CLICKHOUSE

    def _connect(self, address: Address) -> Any:
        import clickhouse_connect

        options: dict[str, Any] = {"send_receive_timeout": 86_400} | address.typed_options(_OPTIONS)
        return clickhouse_connect.get_client(
            host=address.host,
            port=address.port,
            username=address.user,
            password=address.password or os.environ.get("CLICKHOUSE_PASSWORD", ""),
            database=address.path or None,
            **options,
        )

    def _explain(self, error: Exception) -> str:
        if reason := re.search(r"\[Errno -?\d+\] ([\w ]+)", str(error)):
            return f"ClickHouse cannot be reached ({reason[1]})."
        message = re.sub(r"^.*?DB::Exception: ", "", " ".join(str(error).split()))
        return re.split(r" In scope | \(version ", message)[0]

    def _execute(self, text: str) -> None:
        with self.errors():
            self.connection.command(text)

    def _read(self, text: str) -> Generator[pa.Table, None, None]:
        described = self.connection.query(f"DESCRIBE ({text}\n)").result_rows
        marks = {name: _mark(type_) for name, type_, *_ in described}
        sent = [
            sql.named(sql.fill(self.traits.sent_as[mark], x=sql.column(name)), name)
            for name, mark in marks.items()
            if mark
        ]
        if sent:
            text = f"SELECT * REPLACE ({', '.join(map(self.render, sent))}) FROM ({text}\n)"
        with self.connection.query_arrow_stream(text + "\n") as batches:
            schema = pa.schema(
                storage.marked(column.name, column.type, marks.get(column.name, ""))
                for column in batches.gen.schema
            )
            yield schema.empty_table()
            for batch in batches:
                yield pa.table(batch.columns, schema=schema)

    def schema(self, query: exp.Select) -> pa.Schema:
        return with_booleans(super().schema(query), query)

    def rename(self, moves: Sequence[tuple[exp.Table, exp.Table]]) -> None:
        pairs = ", ".join(f"{self.render(old)} TO {self.render(new)}" for old, new in moves)
        self.execute(f"RENAME TABLE {pairs}")

    def _load(self, table: exp.Table, batch: pa.RecordBatch) -> None:
        self.announce(self._insert(table, batch.schema.names) + "FORMAT Arrow")
        with self.errors():
            rows = pa.table(storage.flatten(batch, self.traits.types))
            self.connection.insert_arrow(self.render(table), rows)


def _mark(type_: str) -> str:
    bare = re.sub(r"^(LowCardinality\(|Nullable\(|SimpleAggregateFunction\(\w+, )+", "", type_)
    return next(mark for pattern, mark in _MARKS.items() if re.match(pattern, bare))
