"""The `groups` audit, from settings to findings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.audits.groups import measures, tables
from sqlaudit.audits.groups.named import named_groups
from sqlaudit.audits.groups.outcome import Outcome, read_outcome
from sqlaudit.audits.groups.screening import Restating, Thresholds
from sqlaudit.counting.attributes import cut
from sqlaudit.counting.columns import ColumnOptions, Names, choose_columns
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.items import as_keys
from sqlaudit.counting.walk import check_depth, default_min_size
from sqlaudit.errors import AuditError, find_name, listed
from sqlaudit.results.findings import Findings
from sqlaudit.search.chance import Chance
from sqlaudit.search.checks import Check, Rate
from sqlaudit.search.finder import Found, Search
from sqlaudit.search.leads import leads
from sqlaudit.sources.names import one_or_several
from sqlaudit.sources.source import Source

_SMALLEST_UNPREDICTED = 10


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
    scan = _Scan(outcome, checks, settings)
    search, total = scan.search, scan.total

    # Where classes are mixed up, the groups that look worst are those that the model knows best.
    swapped = outcome.facts.get("swapped")
    short = scan.leads([some.take([]) for some in scan.found] if swapped else scan.found)
    if outcome.unpredicted:
        short = pa.concat_tables([_unpredicted(outcome.unpredicted, settings), short])
    general = [scan.listing(some) for some in _most_general(search, scan.found)]
    results = {"leads": short, "groups": tables.by_importance(general)}
    if settings.by:
        results["by"] = named_groups(outcome, settings.by, settings.options.bins, total)

    summary = scan.columns.summary() | roles
    summary |= {"classes": [], "positive": None, "never_predicted": []} | outcome.facts
    summary |= {
        "model": outcome.kind,
        "overall": {check.name: check.value(total) for check in checks},
        "baseline": {name: rate[0] for name, rate in tables.context(outcome, total[None]).items()},
        "measures": asked or outcome.defaults,
        "min_size": search.min_size,
        "delta": settings.delta,
        "alpha": settings.alpha,
        "max_depth": settings.max_depth,
        "unjudged_rows": source.size - outcome.source.size,
        "restating": scan.restating.found,
        "groups": results["groups"].num_rows,
        "leads": short.num_rows,
        "detectable": _detectable(search, checks, scan.depth),
        "passed": not (short.num_rows or scan.restating.decides or swapped),
    }
    return Findings("groups", summary, results)


def _checks(outcome: Outcome, names: Sequence[str], delta: float) -> list[Check]:
    checks, possible = [], measures.applicable(outcome.quantities)
    for name in dict.fromkeys(names):
        if name not in possible:
            needs = " It needs score, the model's probabilities." * (name == "calibration")
            raise AuditError(
                f"The measure {name!r} does not apply here.{needs} Use {listed(possible, 'or')}."
            )
        for ratio in measures.MEASURES[name]:
            checks += measures.checks(name, ratio, outcome.quantities, delta)
    return checks


def _unpredicted(outcome: Outcome, settings: Settings) -> pa.Table:
    """The groups that have at most half their share of predictions, however small they are."""
    lacking, rows = outcome.quantities["unpredicted"], outcome.quantities["rows"]
    check = Rate("unpredicted", "unpredicted", lacking, rows, 1, outcome.facts["share"] / 2, False)
    min_size = settings.min_size or _SMALLEST_UNPREDICTED
    scan = _Scan(
        outcome, [check], replace(settings, min_size=min_size, alpha=settings.alpha or 0.05)
    )
    return scan.leads(scan.found)


class _Scan:
    """The search of one outcome's table, over its columns' values and telling thresholds."""

    def __init__(self, outcome: Outcome, checks: list[Check], settings: Settings) -> None:
        self.outcome, tallies, alpha = outcome, outcome.quantities.tallies, settings.alpha
        min_size = default_min_size(settings.min_size, outcome.source.size)
        self.columns = columns = choose_columns(
            outcome.source, settings.options, outcome.used, tallies, max_depth=settings.max_depth
        )
        self.depth = check_depth(len(columns.require_any().profiles), settings.max_depth)
        self.restating = Restating(columns, outcome)
        self.restating.screen_ordered()

        attributes = columns.require_any().attributes(min_size=min_size)
        values = [sum(not value.pooled for value in attribute.values) for attribute in attributes]
        cuts = [Thresholds.of(c, columns.bins.get(c.name)) for c in columns.profiles if alpha]
        chance = Chance(alpha, len(checks), self.depth, values, [2 * len(c.edges) for c in cuts])
        best = [(c.column, *found) for c in cuts for found in c.best(checks, min_size, chance)]
        attributes += [cut(columns.source, column, [edge]) for column, edge, _ in best]
        self.counter = counter = Counter(columns.source, attributes, tallies, self.depth)
        self.restating.screen_others(counter)

        items = counter.items
        self.total = counter.singles[items.attribute == 0].sum(axis=0)
        one_sided = np.zeros(len(items), dtype=bool)
        one_sided[items.first[len(values) :] + np.array([side for *_, side in best], int)] = True
        walked = [i for i in items.unpooled() if items.attribute[i] < len(values) or one_sided[i]]
        walked = [i for i in walked if items.name(i) not in self.restating.found]
        lean = counter.narrowed(max(check.tallies_needed for check in checks))
        total, rows = self.total[: lean.singles.shape[1]], outcome.quantities["rows"]
        self.search = Search(lean, total, rows, min_size, chance, one_sided)
        self.found = self.search.run(checks, np.array(walked, dtype=int), self.depth)

    def listing(self, found: Found) -> pa.Table:
        total = self.search.total
        p_values = self.search.adjusted_p(found.check, found.patterns, found.sums, total)
        return tables.listing(self.outcome, self.counter.items, found, total, p_values)

    def leads(self, founds: list[Found]) -> pa.Table:
        listings = []
        for found in (leads(self.search, some) for some in founds):
            sums = found.sums
            if self.search.counter is not self.counter:
                matches, parts = self.counter.overlaps(found.patterns)
                sums = matches.T @ parts
            listing = self.listing(found)
            listings.append(tables.with_evidence(listing, self.outcome, sums, self.total))
        return tables.by_importance(listings)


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
