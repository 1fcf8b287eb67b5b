"""A claim's rows, coded once, with the aggregate in each stratum of each attribute."""

from dataclasses import replace
from functools import cache

import numpy as np

from sqlaudit.audits.critique.candidates import coded_units, find_candidates, month_of
from sqlaudit.audits.critique.clusters import Candidate, UnitCells, UnitTotals
from sqlaudit.audits.critique.measuring import Estimator
from sqlaudit.audits.critique.settings import Settings
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.counting.attributes import Attribute, Value
from sqlaudit.counting.columns import Columns, choose_columns
from sqlaudit.counting.items import Items
from sqlaudit.engines import sql
from sqlaudit.errors import AuditError
from sqlaudit.profiles.profile import Profile
from sqlaudit.profiles.profiling import profile
from sqlaudit.queries.row_columns import joined_twins
from sqlaudit.sources.source import Source

STRATA = 10


class Case:
    def __init__(self, subject: Subject, settings: Settings) -> None:
        self.subject, self.settings = subject, settings
        source = subject.source
        adjust = source.find_all(settings.adjust)
        named = [*source.find_all(settings.filter_by), *source.find_all(settings.split_by), *adjust]
        every = profile(source, [n for n in subject.grouping.columns if source.kind(n) != "other"])
        self.columns = _columns(subject, settings, list(dict.fromkeys(named)))
        # What the user named stays, whatever it is.
        free = set() if self.columns.named else {p.name for p in self.columns.profiles} - {*named}
        units, clock = find_candidates(subject, every, settings.unit)
        ids = {p.name for p in every if p.role == "unit"} | {u.name for u in units if u.required}
        for name in sorted(free & ids):
            self.columns.leave_out(name, "a unit")
        self._code(every, units, clock)

        fine = self.attributes
        self.own_set = " + ".join(adjust)
        sets: dict[str, tuple[int, ...]] = {a.name: (i,) for i, a in enumerate(fine)}
        if adjust:
            sets[self.own_set] = tuple(i for i, a in enumerate(fine) if a.name in adjust)
        self._sets = [(), *sets.values()]
        self.estimator = Estimator(subject, self.rows)
        self.cells = self.estimator.estimate(self.rows, fine, self._sets)
        self._check_against_query()
        outcomes = self._of_outcome_row()
        for which, name in enumerate(sets, start=1):
            if name in free and name in outcomes:
                self.columns.leave_out(name, "part of the outcome")
            elif name in free and (self.cells.which == which).sum() == len(subject.claim.sides):
                self.columns.leave_out(name, "one value for each group")
        self.sets = {
            name: (which, [fine[i] for i in members])
            for which, (name, members) in enumerate(sets.items(), start=1)
            if name not in self.columns.left_out
        }
        """What is held fixed: each one's position among the cells' sets, and its attributes."""
        self.unit_totals = cache(
            lambda u: UnitTotals.count(self.estimator, self.rows, u, self.cells)
        )
        self.unit_cells = cache(lambda u: UnitCells(self.estimator, self.rows, u, fine, self._sets))

    def _code(self, every: list[Profile], units: list[Candidate], clock: Candidate | None) -> None:
        subject, alias = self.subject, self.subject.grouping.alias
        self.month = month_of(subject, every, clock)
        fine = [*self.columns.attributes(STRATA), *filter(None, [self.month])]
        outcome = subject.grouping.behind(subject.outcome)
        self._holes = {
            alias(f"missing{i}"): sql.indicator(sql.fill("$x IS NULL", x=column.expression))
            for i, column in enumerate(every)
            if column.name in outcome and column.null[0] and subject.aggregate.shape == "rate"
        }
        self.rows, attributes, (*self.units, self.clock) = coded_units(
            subject, [*fine, *self.columns.attributes()], [*units, clock], self._holes
        )
        self.attributes = attributes[: len(fine)]
        self.coarse = {attribute.name: attribute for attribute in attributes[len(fine) :]}
        """The same in fewer ranges, for groups of several conditions."""

    def rows_of(self, *sides: int) -> Source:
        has_others = len(self.subject.claim.sides) > len(sides)
        return self.rows.filter(self.subject.on_sides(*sides)) if has_others else self.rows

    def written(self, attributes: list[Attribute]) -> Items:
        """Items whose conditions fit into the user's query."""
        subject = self.subject
        written = [replace(a, expression=subject.as_written(a.expression)) for a in attributes]
        return Items(written, subject.source.engine)

    def is_share(self) -> bool:
        """Whether the aggregate is a share of some cases, as a conversion rate is."""
        sides = self.cells.which == 0
        values, cases = self.cells.value[sides], (self.cells.unrounded * self.cells.base)[sides]
        if not ((values >= 0) & (values <= 1) & (np.abs(cases - cases.round()) < 1e-6)).all():
            return False
        part, whole = self.estimator.as_ratio() or (None, None)
        if whole is None:
            return False
        beyond = sql.fill("$part < 0 OR $part > $whole", part=part, whole=whole)
        return not self.estimator.with_shares(self.rows).has(beyond)

    def _of_outcome_row(self) -> set[str]:
        """The attributes that are NULL wherever the outcome's row is missing, as after a LEFT JOIN.

        That matters only if such rows count, as the visitors who ordered nothing do.
        """
        items, found = self.written(self.attributes), set()
        for hole in self._holes:
            missing = self.rows.filter(sql.fill("$x = 1", x=sql.column(hole)))
            cells = self.estimator.estimate(
                missing, self.attributes, self._sets[: len(items.attributes) + 1]
            )
            if np.nansum(cells.base[cells.which == 0]) > 0:
                seen = np.unique(cells.patterns[cells.which > 0, :1])
                valued = {items.name(item) for item in seen if items.value(item) != Value()}
                found |= {attribute.name for attribute in self.attributes} - valued
        return found

    def _check_against_query(self) -> None:
        """Nothing is reported unless the sides, as counted here, are the query's own."""
        cells = self.cells
        found = {cells.side[i]: i for i in np.flatnonzero(cells.which == 0)}
        for position, side in enumerate(self.subject.claim.sides):
            i = found.get(position)
            if i is not None and np.isclose(cells.size[i], side.size, 1e-6):
                # Engines round halves differently, and MySQL keeps four decimals of a quotient.
                rounding = np.nan_to_num(2.001 * abs(cells.value[i] - cells.unrounded[i]))
                value = side.value or 0.0
                slack = max(rounding, side.precision, 1e-4 * max(abs(value), 1))
                if abs(cells.value[i] - value) <= slack:
                    continue
            raise AuditError(
                f"Cannot reproduce the query's {self.subject.aggregate.name} for {side.label} from "
                "its rows. If it samples, or changes from run to run, save its rows first."
            )


def _columns(subject: Subject, settings: Settings, named: list[str]) -> Columns:
    """The candidate attributes. Those `named` are taken whatever they are."""
    grouping = subject.grouping
    used = dict.fromkeys(joined_twins(grouping.rows(), grouping.columns), "a copy of a join key")
    used |= dict.fromkeys(grouping.behind(subject.outcome, derived=True), "aggregated")
    used |= dict.fromkeys(grouping.behind(*(key.expression for key in grouping.keys)), "grouped by")
    types = {name: subject.source.types[name] for name in grouping.columns}
    chosen = choose_columns(
        replace(subject.source, types=types), settings.options, used, required=named
    )
    for column in list(chosen.profiles):
        if column.unlisted and (column.name in named or chosen.named):
            raise AuditError(f"{column.name!r} has too many values to make sub-groups of.")
        if column.unlisted:
            chosen.leave_out(column.name, "too many values")
    return chosen
