"""The steps of a critique: count the strata, judge each link of the claim, and score it."""

import numpy as np

from sqlaudit.audits.critique import tables
from sqlaudit.audits.critique.measuring import Estimates, estimate
from sqlaudit.audits.critique.scoring import score_claim
from sqlaudit.audits.critique.settings import Settings
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.audits.critique.summary import summarise
from sqlaudit.audits.critique.verdict import judge
from sqlaudit.counting.columns import Columns
from sqlaudit.counting.items import Items
from sqlaudit.errors import AuditError
from sqlaudit.results.findings import Findings

STRATA = 10


def critique(subject: Subject, settings: Settings) -> Findings:
    find = subject.source.find_all
    adjust = find(settings.adjust)
    named = list(dict.fromkeys([*find(settings.filter_by), *find(settings.split_by), *adjust]))
    columns = subject.columns(settings.options, named)

    fine = columns.attributes(STRATA)
    held = {attribute.name: [attribute] for attribute in fine}
    chosen = " + ".join(adjust) or None
    if chosen:
        held[chosen] = [attribute for attribute in fine if attribute.name in adjust]
    position = {attribute.name: i for i, attribute in enumerate(fine)}
    sets = [tuple(position[a.name] for a in attributes) for attributes in held.values()]
    cells = estimate(subject, fine, [(), *sets])
    _check_against_query(subject, cells)
    shared = _shared_rows(subject, cells, columns, named)

    links = range(len(subject.claim.sides) - 1)
    names = [None if name in columns.left_out else name for name in held]
    items = Items(fine, subject.source.engine)
    judgements = [judge(subject, cells, items, higher, names, chosen) for higher in links]
    scored, score_tables = score_claim(subject, columns, settings, shared)
    summary = summarise(subject, settings, judgements, held, columns.summary() | scored)
    evidence = tables.verdict_tables(subject, fine, held, judgements)
    return Findings("critique", summary, score_tables | evidence)


def _check_against_query(subject: Subject, cells: Estimates) -> None:
    """Nothing is reported unless the sides, as counted here, are the query's own."""
    found = {cells.side[i]: i for i in np.flatnonzero(cells.which == 0)}
    for position, side in enumerate(subject.claim.sides):
        i = found.get(position)
        if i is not None and side.value is not None and np.isclose(cells.size[i], side.size, 1e-6):
            # Engines round halves differently, and MySQL keeps four decimals of a quotient.
            rounding = 2.001 * abs(cells.value[i] - cells.unrounded[i])
            slack = max(np.nan_to_num(rounding), side.precision, 1e-4 * max(abs(side.value), 1))
            if abs(cells.value[i] - side.value) <= slack:
                continue
        raise AuditError(
            f"Cannot reproduce the query's {subject.aggregate.name} for {side.label} from its "
            "rows. If it samples, or its result changes from run to run, save its rows first."
        )


def _shared_rows(
    subject: Subject, cells: Estimates, columns: Columns, named: list[str]
) -> dict[str, float]:
    """For each column, the least share of a side's rows whose value all sides have.

    Leaves out the columns that only name the sides again.
    """
    sides, shares = len(subject.claim.sides), {}
    for which, column in enumerate(list(columns.profiles), start=1):
        mine = cells.which == which
        side, size, item = cells.side[mine], cells.size[mine], cells.patterns[mine, 0]
        everywhere = np.bincount(item)[item] == sides
        shares[column.name] = (np.bincount(side, size * everywhere) / np.bincount(side, size)).min()
        if len(side) == sides and not (columns.named or column.name in named):
            columns.leave_out(column.name, "one value for each group")
    return shares
