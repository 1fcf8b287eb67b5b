"""The findings of several verbs as one `audit`, and apart again."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.engines.base import Relation
from sqlaudit.results.findings import Findings

_NUMBER = "query_number"


def combine(parts: list[Findings], summary: dict[str, Any]) -> Findings:
    """Each part's summary goes under its verb. Critiques make a list, and share their tables."""
    tables: dict[str, pa.Table | Relation] = {}
    names: dict[str, list[str]] = {}
    for part in parts:
        names[part.kind] = list(dict.fromkeys([*names.get(part.kind, []), *part.tables]))
        if part.kind != "critique":
            summary[part.kind] = part.summary
            tables |= part.tables
            continue
        summary.setdefault("critique", []).append(part.summary)
        for name in part.tables:
            rows = part.fetch(name)
            rows = rows.add_column(0, _NUMBER, pa.repeat(len(summary["critique"]), len(rows)))
            stacked = [tables[name], rows] if name in tables else [rows]
            tables[name] = pa.concat_tables(stacked, promote_options="permissive")
    passed = all(part.summary.get("passed", True) for part in parts)
    return Findings("audit", summary | {"tables": names, "passed": passed}, tables)


def split(audit: Findings) -> Iterator[Findings]:
    for kind, names in audit.summary["tables"].items():
        if kind != "critique":
            yield Findings(kind, audit.summary[kind], {name: audit.tables[name] for name in names})
            continue
        for number, summary in enumerate(audit.summary[kind], start=1):
            shared = {name: audit.fetch(name) for name in names}
            own = {
                name: rows.filter(pc.field(_NUMBER) == number).drop_columns(_NUMBER)
                for name, rows in shared.items()
            }
            yield Findings(kind, summary, own)
