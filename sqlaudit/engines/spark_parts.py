"""A query that DuckDB runs on Spark's executors, on each part of their rows."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

PART = "part"
"""The table that the query reads."""

_CELLS_AT_ONCE = 8_000_000


def answered_in_parts(rows: Any, text: str) -> Any:
    """A DataFrame of the answers, one after another."""
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

    answers = _answering(text)
    nothing = pa.RecordBatch.from_pylist([], to_arrow_schema(rows.schema))
    return rows.mapInArrow(answers, from_arrow_schema(next(answers(iter([nothing]))).schema))


def _answering(text: str) -> Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]]:
    """The function travels whole, so executors need DuckDB and not sqlaudit."""

    def answers(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        from itertools import islice

        import duckdb

        settings: dict = {"threads": 1, "autoinstall_known_extensions": False}
        for first in batches:
            more = _CELLS_AT_ONCE // max(first.num_rows * first.num_columns, 1)
            with duckdb.connect(config=settings) as connection:
                connection.register(PART, pa.Table.from_batches([first, *islice(batches, more)]))
                found = pa.table(connection.sql(text))
            yield from found.to_batches() or [pa.RecordBatch.from_pylist([], found.schema)]

    return answers
