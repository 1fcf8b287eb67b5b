"""The `groups` audit: defects, groups that got worse, and hard rows, in that order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.audits.groups import measures, tables
from sqlaudit.audits.groups.earlier import Baseline, Reference, was_as_bad
from sqlaudit.audits.groups.model_kinds import read_outcome
from sqlaudit.audits.groups.named import named_groups
from sqlaudit.audits.groups.outcome import Outcome
from sqlaudit.audits.groups.promises import reread
from sqlaudit.audits.groups.scan import Scan
from sqlaudit.audits.groups.settings import Settings as Settings
from sqlaudit.counting.items import NO_ITEM, as_keys, stack
from sqlaudit.counting.matching import MOST_PATTERNS
from sqlaudit.errors import AuditError, find_name, listed
from sqlaudit.results.findings import Findings
from sqlaudit.search.criteria import Check, Rate
from sqlaudit.search.design_effects import Effects
from sqlaudit.search.expectations import Bias, Calibration, Excess, Spread, Worse
from sqlaudit.search.finder import Found
from sqlaudit.search.leads import Lead, leads, patterns_of
from sqlaudit.sources.names import one_or_several
from sqlaudit.sources.source import Source
from sqlaudit.stats.ties import ranked

_KINDS = ("defect", "worse", "hard", None)
_SMALLEST_UNPREDICTED = 10

_EVERY_ROW = np.full((1, 1), NO_ITEM)


def groups(source: Source, settings: Settings, reference: Source | None = None) -> Findings:
    if settings.baseline is not None and reference is not None:
        raise AuditError("Give either baseline, a column, or reference, a table, not both.")
    given = one_or_several(settings.measure or [])
    asked = [find_name(name, measures.MEASURES, "measure") for name in given]
    outcome = read_outcome(source, settings.roles, settings.positive, asked)
    earlier: Baseline | Reference | None = None
    if settings.baseline is not None:
        earlier = Baseline(outcome, settings, settings.baseline)
    elif reference is not None:
        earlier = Reference(outcome, settings, reference)
    measured, tests, scan = _plan(outcome, settings, asked, earlier)
    if reread(outcome, scan.counter.singles, scan.total, scan.restating.outputs):
        measured, tests, scan = _plan(outcome, settings, asked, earlier)
    scan.run()

    # Where classes are mixed up, the groups that look worst are those that the model knows best.
    swapped = outcome.facts.get("swapped")
    found = [some.take([]) if swapped else some for some in scan.found]
    own, left = _own_leads(scan, found, tests, earlier, bool(asked))
    parts, is_off = [own], outcome.is_off(left)
    if earlier and not swapped:
        of = earlier.scan(list(scan.restating.found)) if isinstance(earlier, Reference) else scan
        parts.append(_worse_leads(of))
    if outcome.unpredicted:
        parts.insert(0, _unpredicted(outcome.unpredicted, settings))
    short = _once_each(pa.concat_tables(parts))
    results = {"leads": short, "groups": _most_general(scan, scan.found[: len(measured)])}
    auc = tables.aucs(outcome, scan.parts(_EVERY_ROW))[0, 0] if outcome.detail else np.nan
    if settings.by:
        results["by"] = named_groups(scan, auc)

    faults = scan.restating.decides, swapped, is_off and not earlier
    total = scan.total
    summary = scan.columns.summary() | settings.roles
    summary |= {"classes": [], "positive": None, "never_predicted": []} | outcome.facts
    summary |= {
        "model": outcome.kind,
        "overall": {check.name: check.value(total) for check in measured},
        "baseline": {name: rate[0] for name, rate in tables.context(outcome, total[None]).items()},
        "auc": auc,
        "measures": asked or outcome.defaults,
        "asked": bool(asked),
        "tells_kinds": bool(tests),
        "earlier": earlier and _earlier(scan, earlier, settings.baseline or reference.name),  # type: ignore[union-attr]
        "units": scan.effects.used,
        "min_size": scan.min_size,
        "delta": settings.delta,
        "alpha": settings.alpha,
        "max_depth": settings.max_depth,
        "guided_past": scan.found[0].guided_past,
        "unjudged_rows": source.size - outcome.source.size,
        "restating": scan.restating.found,
        "groups": results["groups"].num_rows,
        "leads": short.num_rows,
        "detectable": _detectable(scan, measured),
        "off_everywhere": is_off,
        "slope": outcome.residuals and outcome.residuals.slope,
        "passed": not (any(short["fails"].to_pylist()) or any(faults)),
    }
    return Findings("groups", summary, results)


def _plan(
    outcome: Outcome, settings: Settings, asked: list[str], earlier: Baseline | Reference | None
) -> tuple[list[Check], list[Excess], Scan]:
    """The measures' checks, the tests for defects, and the scan that is to run them."""
    measured = _checks(outcome, asked or outcome.defaults, settings.delta)
    tests = outcome.defects(settings.delta) if settings.alpha else []
    checks = measured + [c for c in tests if not asked and type(c) is not Calibration]
    checks += [earlier.check] if isinstance(earlier, Baseline) else []
    return measured, tests, Scan(outcome, checks, settings)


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


def _own_leads(
    scan: Scan,
    found: list[Found],
    tests: list[Excess],
    earlier: Baseline | Reference | None,
    is_asked: bool,
) -> tuple[pa.Table, np.ndarray]:
    """Where the model is wrong by its own account; then what each measure finds in other rows.

    Also gives the tallies of the rows that are in no defect.
    """
    search = scan.search
    own = [some for some in found if not isinstance(some.check, Worse)]
    first = leads(search, [some for some in own if isinstance(some.check, Excess)])
    plain = [some for some in own if not isinstance(some.check, Excess)]
    if tests and not is_asked and scan.outcome.facts["threshold"] is not None:
        # At a threshold that is ours, the error rates only say where the scores are low or high.
        plain = [some for some in plain if some.check.name == "accuracy"]
    others = [lead for some in plain for lead in leads(search, [some], first)]
    excess = [lead.check.excess(lead.found.sums[0], search.total) for lead in others]
    chosen = [*first, *(others[i] for i in ranked(np.array(excess)))]
    chosen = chosen[: MOST_PATTERNS - 1]

    parts = scan.parts(patterns := stack([_EVERY_ROW, patterns_of(chosen)]))
    sums = parts.matches @ parts.sums
    faults = [
        _faults(scan, lead, sums[[i + 1]], tests) if is_asked or i < len(first) else []
        for i, lead in enumerate(chosen)
    ]
    is_defect = np.array([bool(some) for some in faults], dtype=bool)
    kinds = ["defect" if x else "hard" if tests else None for x in is_defect]
    fails = is_defect | (not tests and not earlier)
    for i in np.flatnonzero(is_defect & (not earlier)):
        given = sums[[i + 1]], scan.total, scan.settings.delta
        fails[i] = not all(isinstance(x, Bias) and x.is_negligible(*given)[0] for x in faults[i])
    if earlier and is_defect.any():
        both = earlier.sums(scan, patterns, sums)
        fails &= ~was_as_bad(earlier.check, both[1:], both[0])
    table = _with_kinds(tables.of_leads(scan, chosen), kinds, fails | is_asked)
    # Errors can be wide for their predictions and yet below the table's. Such rows are not hard.
    is_easy = table["excess"].to_numpy() <= 0
    left = ~parts.matches[1:][is_defect].any(axis=0) @ parts.sums
    return table.filter(is_defect | is_asked | ~is_easy), left


def _faults(scan: Scan, lead: Lead, sums: np.ndarray, tests: Sequence[Check]) -> list[Check]:
    given = lead.found.patterns, sums, scan.total, lead.effects
    failed = [test for test in tests if scan.search.qualifies(test, *given)[0]]
    if isinstance(lead.check, Excess):
        failed.append(lead.check)
    return [x for x in failed if not isinstance(x, Spread) or x.is_defect(sums, scan.total)[0]]


def _worse_leads(scan: Scan) -> pa.Table:
    """The groups that got worse; and the whole table, if it did so without them too."""
    search, found = scan.search, scan.found[-1]
    chosen, check = leads(search, [found]), found.check
    matches, sums = search.counter.overlaps(patterns_of(chosen))
    left, effects = ~matches.any(axis=1) @ sums, search.effects(check, _EVERY_ROW)
    assert isinstance(check, Worse)
    p_value = effects.p_value(check, left[None], left)[0]
    if check.matters(left, search.total) and p_value <= (search.chance.alpha or 1) / 2:
        whole = Found(check, _EVERY_ROW, search.total[None], np.ones(1, bool))
        chosen.append(Lead(whole, effects))
    return _with_kinds(tables.of_leads(scan, chosen), ["worse"] * len(chosen), True)


def _unpredicted(outcome: Outcome, settings: Settings) -> pa.Table:
    """The groups that have at most half their share of predictions, however small they are."""
    lacking, rows = outcome.quantities["unpredicted"], outcome.quantities["rows"]
    check = Rate("unpredicted", "unpredicted", lacking, rows, 1, outcome.facts["share"] / 2, False)
    min_size, alpha = settings.min_size or _SMALLEST_UNPREDICTED, settings.alpha or 0.05
    settings = replace(settings, min_size=min_size, alpha=alpha, by=None, unit=False)
    scan = Scan(outcome, [check], settings).run()
    chosen = leads(scan.search, scan.found)
    return _with_kinds(tables.of_leads(scan, chosen), ["defect"] * len(chosen), True)


def _with_kinds(table: pa.Table, kinds: list[str | None], fails: np.ndarray | bool) -> pa.Table:
    table = table.append_column("kind", pa.array(kinds, pa.string()))
    return table.append_column("fails", pa.array(np.full(len(table), fails, dtype=bool)))


def _once_each(table: pa.Table) -> pa.Table:
    """In order of kind. A group that was found twice keeps its first row, with all its measures."""
    merged: dict[str, dict] = {}
    for row in sorted(table.to_pylist(), key=lambda row: _KINDS.index(row["kind"])):
        first = merged.setdefault(row["pattern"], row)
        reasons = dict.fromkeys(f"{first['measures']},{row['measures']}".split(","))
        first |= {"measures": ",".join(reasons), "fails": first["fails"] or row["fails"]}
    rows = sorted(merged.values(), key=lambda row: (_KINDS.index(row["kind"]), not row["fails"]))
    return pa.Table.from_pylist(rows, table.schema)


def _most_general(scan: Scan, founds: list[Found]) -> pa.Table:
    """Calibration first, then by excess. A group that fails two ratios of a measure comes once."""
    search, kept, listings = scan.search, list[Found](), []
    for found in founds:
        rows = found.general & ~search.uses_extra(found.patterns)
        for other in (other for other in kept if other.check.measure == found.check.measure):
            rows &= ~np.isin(as_keys(found.patterns), as_keys(other.patterns))
        check, found = found.check, found.take(rows)
        effects = Effects.none(len(found.sums))
        if search.chance.alpha:
            found = found.take(ranked(check.log_ratio(found.sums, search.total)))
            effects = search.effects(check, found.patterns)
            holds = search.qualifies(check, found.patterns, found.sums, search.total, effects)
            found, effects = found.take(holds), effects.take(holds)
        kept.append(found)
        listings.append(tables.listing(scan, found, effects))
    table = pa.concat_tables(listings)
    order = ranked(table["excess"].to_numpy())
    later = table["measure"].to_numpy() != "calibration"
    return table.take(order[np.argsort(later[order], kind="stable")])


def _earlier(scan: Scan, earlier: Baseline | Reference, name: str) -> dict[str, Any]:
    check, [total] = earlier.check, earlier.sums(scan, _EVERY_ROW, scan.total[None])
    kind = "baseline" if isinstance(earlier, Baseline) else "reference"
    figures = {"rate": check.name, "value": check.value(total), "before": check.before(total)}
    return {"kind": kind, "name": name, **figures}


def _detectable(scan: Scan, checks: list[Check]) -> list[dict[str, Any]]:
    """How large a gap had to be, in the smallest group allowed and in a tenth of the rows."""
    search = scan.search
    if search.chance.alpha is None:
        return []
    rows, critical = search.total[0], search.chance.critical(scan.depth)
    sizes = sorted({search.min_size, max(search.min_size, round(rows / 10))})
    return [
        {"rate": name, "size": size, "gap": check.detectable(size / rows, search.total, critical)}
        for name, check in {check.name: check for check in checks}.items()
        for size in sizes
        if size < rows
    ]
