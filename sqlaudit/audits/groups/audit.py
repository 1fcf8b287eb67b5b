"""The `groups` audit, from settings to findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.audits.groups import measures, tables
from sqlaudit.audits.groups.named import named_groups
from sqlaudit.audits.groups.outcome import Outcome, read_outcome
from sqlaudit.audits.groups.screening import Restating, Thresholds
from sqlaudit.counting.attributes import cut
from sqlaudit.counting.columns import ColumnOptions, Columns, Names, choose_columns
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.items import as_keys
from sqlaudit.counting.walk import check_depth, default_min_size
from sqlaudit.errors import AuditError, find_name, listed
from sqlaudit.results.findings import Findings
from sqlaudit.search.chance import Chance
from sqlaudit.search.checks import Check
from sqlaudit.search.finder import Found, Search
from sqlaudit.search.leads import leads
from sqlaudit.sources.names import one_or_several
from sqlaudit.sources.source import Source


@dataclass(frozen=True)
class Settings:
    actual: str | None
    predicted: str | None
    score: str | None
    loss: str | None
    positive: Any
    measure: str | Sequence[str] | None
    min_size: float | None
    delta: float
    alpha: float | None
    max_depth: int | None
    options: ColumnOptions
    by: Names

    def __post_init__(self) -> None:
        if self.alpha is not None and not 0 < self.alpha < 1:
            raise AuditError("alpha must be between 0 and 1, or None for no test of chance.")
        if not self.delta >= 0:
            raise AuditError("delta must not be negative.")


def groups(source: Source, settings: Settings) -> Findings:
    given = one_or_several(settings.measure or [])
    asked = [find_name(name, measures.MEASURES, "measure") for name in given]
    roles = {role: getattr(settings, role) for role in ("actual", "predicted", "score", "loss")}
    outcome = read_outcome(source, roles, settings.positive, asked)
    checks = _checks(outcome, asked or outcome.defaults, settings.delta)
    min_size = default_min_size(settings.min_size, outcome.source.size)

    columns = choose_columns(
        outcome.source,
        settings.options,
        outcome.used,
        outcome.tallies,
        max_depth=settings.max_depth,
    )
    depth = check_depth(len(columns.require_any().profiles), settings.max_depth)
    restating = Restating(columns, outcome)
    restating.screen_ordered()
    counter, chance, thresholds = _prepare(
        columns, outcome, checks, min_size, depth, settings.alpha
    )
    restating.screen_others(counter)
    items, total = counter.items, counter.singles[counter.items.attribute == 0].sum(axis=0)
    walked = [
        i for i in items.unpooled() if items.attribute[i] < len(items.sizes) - len(thresholds)
    ]
    walked = [i for i in [*walked, *thresholds] if items.name(i) not in restating.found]

    lean = counter.narrowed(max(check.tallies_needed for check in checks))
    one_sided = np.isin(np.arange(len(items)), thresholds)
    lean_total = total[: lean.singles.shape[1]]
    search = Search(lean, lean_total, outcome.forms["rows"], min_size, chance, one_sided)
    found = search.run(checks, np.array(walked, dtype=int), depth)

    def listing(some: Found) -> pa.Table:
        p_values = search.adjusted_p(some.check, some.patterns, some.sums, search.total)
        return tables.listing(outcome, items, some, search.total, p_values)

    def short_list(some: Found) -> pa.Table:
        sums = some.sums
        if lean is not counter:
            matches, parts = counter.overlaps(some.patterns)
            sums = matches.T @ parts
        return tables.with_evidence(listing(some), outcome, sums, total)

    results = {
        "leads": tables.by_importance([short_list(leads(search, some)) for some in found]),
        "groups": tables.by_importance([listing(some) for some in _most_general(search, found)]),
    }
    if settings.by:
        results["by"] = named_groups(outcome, settings.by, settings.options.bins, total)

    summary = columns.summary() | roles
    summary |= {
        "model": outcome.kind,
        "classes": outcome.classes,
        "positive": outcome.positive,
        "never_predicted": outcome.never_predicted[:100],
        "overall": {check.name: check.value(total) for check in checks},
        "baseline": {name: rate[0] for name, rate in tables.context(outcome, total[None]).items()},
        "measures": asked or outcome.defaults,
        "min_size": min_size,
        "delta": settings.delta,
        "alpha": settings.alpha,
        "max_depth": settings.max_depth,
        "unjudged_rows": source.size - outcome.source.size,
        "restating": restating.found,
        "groups": results["groups"].num_rows,
        "leads": results["leads"].num_rows,
        "detectable": _detectable(search, checks, depth),
        "passed": not (results["leads"].num_rows or restating.decides),
        "notes": [*source.notes, *outcome.notes],
    }
    return Findings("groups", summary, results)


def _checks(outcome: Outcome, names: Sequence[str], delta: float) -> list[Check]:
    for name in names:
        if not measures.applies(name, outcome.forms):
            possible = (m for m in measures.MEASURES if measures.applies(m, outcome.forms))
            needs = " It needs score, the model's probabilities." * (name == "calibration")
            raise AuditError(
                f"The measure {name!r} does not apply here.{needs} Use {listed(possible, 'or')}."
            )
    return [c for name in dict.fromkeys(names) for c in measures.checks(name, outcome.forms, delta)]


def _prepare(
    columns: Columns,
    outcome: Outcome,
    checks: list[Check],
    min_size: float,
    depth: int,
    alpha: float | None,
) -> tuple[Counter, Chance, np.ndarray]:
    """A counter of the columns' values and telling thresholds, and the thresholds' items."""
    attributes = columns.require_any().attributes(min_size=min_size)
    values = [sum(not value.pooled for value in attribute.values) for attribute in attributes]
    cuts = (
        []
        if alpha is None
        else [Thresholds.of(c, columns.bins.get(c.name)) for c in columns.profiles]
    )
    chance = Chance(alpha, len(checks), depth, values, [2 * len(some.edges) for some in cuts])
    sides = []
    for some in cuts:
        for edge, side in some.best(checks, min_size, chance):
            attributes.append(cut(columns.source, some.column, [edge]))
            sides.append(side)
    counter = Counter(columns.source, attributes, outcome.tallies, depth)
    return counter, chance, counter.items.first[len(values) :] + np.array(sides, dtype=int)


def _most_general(search: Search, found: list[Found]) -> list[Found]:
    """A group that fails two ratios of one measure is listed once, under the first."""
    kept: list[Found] = []
    for some in found:
        rows = some.general & ~search.uses_threshold(some.patterns)
        for earlier in kept:
            if earlier.check.measure == some.check.measure:
                rows &= ~np.isin(as_keys(some.patterns), as_keys(earlier.patterns))
        kept.append(some.take(rows))
    return kept


def _detectable(search: Search, checks: list[Check], depth: int) -> list[dict[str, Any]]:
    """How large a gap had to be, in the smallest group allowed and in a tenth of the rows."""
    if search.chance.alpha is None:
        return []
    rows, critical = search.total[0], search.chance.critical(depth)
    sizes = sorted({search.min_size, max(search.min_size, round(rows / 10))})
    return [
        {"rate": name, "size": size, "gap": check.detectable(size / rows, search.total, critical)}
        for name, check in {check.name: check for check in checks}.items()
        for size in sizes
        if size < rows
    ]
