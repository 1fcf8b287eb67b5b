"""The findings of several verbs as one `audit`, and apart again."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.engines.base import Relation
from sqlaudit.results.findings import Findings

_NUMBER = "query_number"


def combine(parts: list[Findings], summary: dict[str, Any]) -> Findings:
    """Each part's summary goes under its verb. Critiques make a list, and share their tables.

    A table whose name an earlier verb has taken gets its own verb as a prefix.
    """
    tables: dict[str, pa.Table | Relation] = {}
    names: dict[str, list[str]] = {}
    for part in parts:
        known = names.setdefault(part.kind, [])
        if part.kind == "critique":
            summary.setdefault("critique", []).append(part.summary)
        else:
            summary[part.kind] = part.summary
        for own in part.tables:
            name = own if own in known or own not in tables else f"{part.kind}_{own}"
            known += [name] * (name not in known)
            if part.kind != "critique":
                tables[name] = part.tables[own]
                continue
            rows = part.fetch(own)
            rows = rows.add_column(0, _NUMBER, pa.repeat(len(summary["critique"]), len(rows)))
            stacked = [tables[name], rows] if name in tables else [rows]
            tables[name] = pa.concat_tables(stacked, promote_options="permissive")
    passed = all(part.summary.get("passed", True) for part in parts)
    return Findings("audit", summary | {"tables": names, "passed": passed}, tables)


def split(audit: Findings) -> Iterator[Findings]:
    for kind, names in audit.summary["tables"].items():
        tables = {name.removeprefix(f"{kind}_"): name for name in names}
        if kind != "critique":
            own = {name: audit.tables[stored] for name, stored in tables.items()}
            yield Findings(kind, audit.summary[kind], own)
            continue
        for number, summary in enumerate(audit.summary[kind], start=1):
            own = {
                name: audit.fetch(stored).filter(pc.field(_NUMBER) == number).drop_columns(_NUMBER)
                for name, stored in tables.items()
            }
            yield Findings(kind, summary, own)
