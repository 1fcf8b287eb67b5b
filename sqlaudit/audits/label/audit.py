"""The `label` audit."""

from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.audits.label import document
from sqlaudit.audits.label.candidates import Candidates
from sqlaudit.audits.label.objectives import OBJECTIVES
from sqlaudit.counting.columns import MOST_LISTED_VALUES, ColumnOptions, Names, choose_columns
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.cover import AttributeSet
from sqlaudit.counting.walk import Level, check_depth, walk
from sqlaudit.errors import AuditError, LimitError, find_name
from sqlaudit.profiles.profiling import profile
from sqlaudit.results.findings import Findings
from sqlaudit.sources.source import Source

MAX_COUNTED_SETS = 500_000

_WAY_OUT = "Lower max_size, or name fewer columns."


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
    counter = Counter(chosen.source, chosen.attributes(most_values=MOST_LISTED_VALUES), depth=depth)
    items = counter.items
    sizes = counter.singles[:, 0]

    scorer = OBJECTIVES[objective](counter, sizes / source.size)
    if attributes is None:
        members = scorer.best(_within(counter, max_size))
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


def _within(counter: Counter, max_size: int) -> Candidates:
    """Every attribute set whose label may fit. A label only grows with its set."""
    values, levels = counter.items.sizes.astype(float), []

    def fit(sets: list[AttributeSet]) -> np.ndarray:
        return counter.distinct(sets) <= max_size

    def visit(level: Level) -> np.ndarray:
        fits = values[level.patterns].prod(axis=1) <= max_size
        unsure = np.flatnonzero(~fits)
        if len(unsure) > MAX_COUNTED_SETS:
            raise LimitError(
                f"There are {len(unsure):,} sets of {level.depth} attributes to count, past the "
                f"limit of {MAX_COUNTED_SETS:,}. {_WAY_OUT}"
            )
        sets = [*map(tuple, level.patterns[unsure].tolist())]
        fits[unsure] = ~counter.surely_over(sets, max_size)
        # Sets that only seem to fit must not push the next level past the limit.
        if len(unsure := unsure[fits[unsure]]) > MAX_COUNTED_SETS / 20:
            fits[unsure] = fit([*map(tuple, level.patterns[unsure].tolist())])
        levels.append(level.patterns[fits])
        return fits

    everything = np.arange(len(values))
    walk(everything, everything, len(values), visit, _WAY_OUT)
    return Candidates(levels, fit)
