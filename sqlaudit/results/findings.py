"""What an audit found: all that a report needs, and all that is saved."""

import datetime
import math
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import pyarrow as pa

from sqlaudit.engines import sql
from sqlaudit.engines.base import Relation
from sqlaudit.engines.storage import legible


@dataclass
class Findings:
    kind: str
    """The verb that made them."""
    summary: dict[str, Any]
    """JSON values. `passed` is False where `--fail-on-findings` should fail."""
    tables: dict[str, pa.Table | Relation]
    """The main table comes first."""
    queries: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.summary = plain(self.summary)

    def fetch(self, name: str) -> pa.Table:
        table = self.tables[name]
        return legible(table.fetch() if isinstance(table, Relation) else table)

    def records(self, name: str, limit: int | None = None) -> list[dict[str, Any]]:
        """A table's first rows. One that stays in an engine sends no more than these."""
        table = self.tables[name]
        if isinstance(table, Relation):
            query = table.query if limit is None else table.query.limit(limit)
            return legible(table.engine.fetch(query)).to_pylist()
        return legible(table.slice(0, limit)).to_pylist()

    def flagged(self, name: str) -> pa.Table:
        """A table; of `flag`'s rows and cells, only the flagged ones."""
        table = self.tables[name]
        if name not in ("rows", "cells"):
            return self.fetch(name)
        if isinstance(table, pa.Table):
            return legible(table.filter(table["flagged"]))
        return legible(table.engine.fetch(table.query.where(sql.column("flagged"))))


def plain(value: Any) -> Any:
    """A value as strict JSON can hold it: NaN is null, and an infinity is text."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Decimal):
        whole = value.is_finite() and value == value.to_integral_value()
        value = int(value) if whole else float(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int | float) else str(value)
