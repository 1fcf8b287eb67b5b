"""The `label` audit."""

from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.audits.label import document
from sqlaudit.audits.label.candidates import within
from sqlaudit.audits.label.objectives import OBJECTIVES
from sqlaudit.counting.coding import coded
from sqlaudit.counting.columns import MOST_LISTED_VALUES, ColumnOptions, Names, choose_columns
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.items import Items
from sqlaudit.counting.walk import check_depth
from sqlaudit.errors import AuditError, find_name
from sqlaudit.profiles.profiling import profile
from sqlaudit.results.findings import Findings
from sqlaudit.sources.source import Source


def label(
    source: Source,
    max_size: int,
    objective: str,
    attributes: Names,
    options: ColumnOptions,
) -> Findings:
    objective = find_name(objective, OBJECTIVES, "objective")
    if max_size < 1:
        raise AuditError("max_size must be at least 1.")
    fixed = source.find_all(attributes)
    depth = 3 if objective == "groups" else 2 if attributes is None else 1
    chosen = choose_columns(source, options, required=fixed, max_depth=depth)
    chosen = (chosen if fixed else chosen.without_numeric_ids()).require_any()
    chosen.profiles.sort(key=lambda column: column.name)
    names = [column.name for column in chosen.profiles]
    check_depth(len(names), depth)
    cut = chosen.attributes(most_values=MOST_LISTED_VALUES)
    items = Items(cut, source.engine, source.as_written)
    counter = Counter(*coded(chosen.source, cut, {}), depth=depth)
    sizes = counter.singles[:, 0]

    scorer = OBJECTIVES[objective](counter, sizes / source.size)
    if attributes is None:
        members = scorer.best(within(counter, max_size, *scorer.needs()))
    else:
        members = tuple(sorted(map(names.index, fixed)))
    cells = counter.cells([members] if members else [])
    counts = source.as_sizes(cells.sums[:, 0])
    value_counts = source.as_sizes(sizes).to_pylist()

    stored: dict[str, Any] = {
        "format": document.FORMAT,
        "version": document.VERSION,
        "rows": source.size,
        "attributes": [names[a] for a in members],
        "patterns": [
            [*codes, count]
            for codes, count in zip(
                items.code[cells.patterns].tolist(), counts.to_pylist(), strict=True
            )
        ],
        "columns": {
            name: {
                "kind": source.kind(name),
                "values": [
                    document.entry(items.value(item), value_counts[item])
                    for item in np.flatnonzero(items.attribute == names.index(name)).tolist()
                ],
            }
            for name in source.types
            if name in names
        },
        "objective": objective,
        "errors": scorer.errors(members),
    }
    summary = chosen.summary() | {
        "attributes": stored["attributes"],
        "size": len(counts),
        **stored["errors"],
        "independence": scorer.errors(()),
        "objective": objective,
        "max_size": max_size,
        "missing": {
            column.name: column.null[0] for column in profile(chosen.source, list(chosen.roles))
        },
        "label": stored,
    }
    occurring = np.flatnonzero(sizes)
    values = {
        "attribute": pa.array(map(items.name, occurring.tolist()), pa.string()),
        **items.spell(occurring[:, None]),
        "size": source.as_sizes(sizes[occurring]),
    }
    patterns = pa.table({**items.spell(cells.patterns), "size": counts})
    return Findings("label", summary, {"patterns": patterns, "values": pa.table(values)})
