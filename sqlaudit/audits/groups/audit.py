"""The `groups` audit, from settings to findings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.audits.groups import measures, tables
from sqlaudit.audits.groups.outcome import Outcome, read_outcome
from sqlaudit.audits.groups.screening import Thresholds, restated
from sqlaudit.audits.search.chance import Chance
from sqlaudit.audits.search.checks import Check
from sqlaudit.audits.search.finder import Found, Search
from sqlaudit.audits.search.leads import leads
from sqlaudit.counting.attributes import cut
from sqlaudit.counting.columns import MOST_LISTED_VALUES, Bins, Columns, Names, choose_columns
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.items import as_keys
from sqlaudit.counting.walk import check_depth, default_min_size
from sqlaudit.errors import AuditError, find_name, listed
from sqlaudit.results.findings import Findings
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
    columns: Names
    exclude: Names
    bins: Bins
    by: Names

    def __post_init__(self) -> None:
        if self.alpha is not None and not 0 < self.alpha < 1:
            raise AuditError("alpha must be between 0 and 1, or None for no test of chance.")
        if not self.delta >= 0:
            raise AuditError("delta must not be negative.")


def groups(source: Source, settings: Settings) -> Findings:
    given = [settings.measure] if isinstance(settings.measure, str) else settings.measure or []
    asked = [find_name(name, measures.MEASURES, "measure") for name in given]
    roles = {role: getattr(settings, role) for role in ("actual", "predicted", "score", "loss")}
    outcome = read_outcome(source, roles, settings.positive, asked)
    checks = _checks(outcome, asked or outcome.defaults, settings.delta)
    min_size = default_min_size(settings.min_size, outcome.source.size)

    columns = choose_columns(
        outcome.source,
        settings.columns,
        settings.exclude,
        settings.bins,
        outcome.used,
        outcome.tallies,
    )
    restating = {} if columns.named else _leave_out_restating(columns, outcome)
    depth = check_depth(len(columns.require_any().profiles), settings.max_depth)
    search, items = _prepare(columns, outcome, checks, min_size, depth, settings.alpha)
    found = search.run(checks, items, depth)

    def listing(some: Found) -> pa.Table:
        p_values = search.adjusted_p(some.check, some.patterns, some.sums, search.total)
        return tables.listing(outcome, search.counter.items, some, search.total, p_values)

    short_lists = [leads(search, some) for some in found]
    results = {
        "leads": tables.by_importance(
            [
                tables.with_evidence(listing(some), outcome, some, search.total)
                for some in short_lists
            ]
        ),
        "groups": tables.by_importance([listing(some) for some in _most_general(search, found)]),
    }
    if settings.by:
        results["by"] = _named_groups(outcome, settings, search.total)

    total = search.total
    summary = columns.summary() | roles
    summary |= {
        "model": outcome.kind,
        "classes": outcome.classes,
        "positive": outcome.positive,
        "overall": {check.name: check.value(total) for check in checks},
        "baseline": {name: rate[0] for name, rate in tables.context(outcome, total[None]).items()},
        "measures": asked or outcome.defaults,
        "min_size": min_size,
        "delta": settings.delta,
        "alpha": settings.alpha,
        "max_depth": settings.max_depth,
        "unjudged_rows": source.size - outcome.source.size,
        "restating": restating,
        "groups": results["groups"].num_rows,
        "leads": results["leads"].num_rows,
        "detectable": _detectable(search, checks, depth),
        "passed": not results["leads"].num_rows,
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


def _leave_out_restating(columns: Columns, outcome: Outcome) -> dict[str, dict]:
    restating = {}
    for column in list(columns.profiles):
        if repeats := restated(column, outcome):
            restating[column.name] = dict(zip(("restates", "share"), repeats, strict=True))
            columns.leave_out(column.name, f"restates the {repeats[0]} value")
    return restating


def _prepare(
    columns: Columns,
    outcome: Outcome,
    checks: list[Check],
    min_size: float,
    depth: int,
    alpha: float | None,
) -> tuple[Search, np.ndarray]:
    """The search, and the items to walk: each column's values, then its telling thresholds."""
    total = columns.profiles[0].total[: outcome.walked + 1]
    attributes = columns.attributes(min_size=min_size)
    values = [sum(not value.pooled for value in attribute.values) for attribute in attributes]
    cuts = [] if alpha is None else [Thresholds.of(column) for column in columns.profiles]
    chance = Chance(alpha, len(checks), depth, values, [2 * len(some.edges) for some in cuts])

    plain, sides = len(attributes), []
    for some in cuts:
        for edge, side in some.best(checks, total, min_size, chance):
            attributes.append(cut(outcome.source, some.column, [edge]))
            sides.append(side)
    counter = Counter(outcome.source, attributes, outcome.tallies[: outcome.walked], depth)
    one_sided = counter.items.attribute >= plain
    walked = counter.items.unpooled()
    walked = np.append(walked[~one_sided[walked]], counter.items.first[plain:] + sides)
    search = Search(counter, total, outcome.forms["rows"], min_size, chance, one_sided)
    return search, walked.astype(int)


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


def _named_groups(outcome: Outcome, settings: Settings, total: np.ndarray) -> pa.Table:
    """Every measure for the values of the `by` columns and of their crossing."""
    attributes = choose_columns(outcome.source, settings.by, bins=settings.bins).attributes(
        most_values=MOST_LISTED_VALUES
    )
    counter = Counter(outcome.source, attributes, outcome.tallies[: outcome.walked])
    everything = tuple(range(len(attributes)))
    cells = counter.cells(list(dict.fromkeys([*zip(everything), everything])))
    checks: dict[str, list[Check]] = {}
    for name in measures.MEASURES:
        if measures.applies(name, outcome.forms):
            own = measures.checks(name, outcome.forms, settings.delta)
            for ratio in {check.name for check in own} - checks.keys():
                checks[ratio] = [replace(c, measure=ratio) for c in own if c.name == ratio]
    listings = []
    for ways in checks.values():
        tests = len(cells.sums) * len(ways)
        p_values = np.min([check.p_value(cells.sums, total) for check in ways], axis=0) * tests
        found = Found(ways[0], cells.patterns, cells.sums, np.ones(len(cells.sums), dtype=bool))
        listings.append(tables.listing(outcome, counter.items, found, total, np.fmin(p_values, 1)))
    return pa.concat_tables(listings).drop_columns(["rate", "excess"])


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
