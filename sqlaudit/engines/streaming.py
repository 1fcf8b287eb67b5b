"""Engines whose drivers give Arrow themselves."""

from abc import abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing

import pyarrow as pa

from sqlaudit.engines.base import BATCH_ROWS, Engine
from sqlaudit.engines.sql import Expr


class Streaming(Engine):
    @abstractmethod
    def _read(self, text: str) -> Generator[pa.Table, None, None]:
        """A query's result in parts, of which there is at least one."""

    def _fetch(self, text: str) -> pa.Table:
        with self.errors():
            return pa.concat_tables(self._read(text))

    def stream(self, query: Expr) -> pa.RecordBatchReader:
        schema = self.schema(query)

        def batches() -> Iterator[pa.RecordBatch]:
            entry = self.announce(query)
            with self.errors(), closing(self._read(entry.sql)) as parts:
                for part in parts:
                    entry.rows += part.num_rows
                    yield from part.cast(schema).to_batches(BATCH_ROWS)

        return pa.RecordBatchReader.from_batches(schema, batches())
