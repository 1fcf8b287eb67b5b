"""A claim's rows, coded once, with the aggregate in each stratum of each attribute."""

from dataclasses import replace

import numpy as np

from sqlaudit.audits.critique.measuring import Estimator
from sqlaudit.audits.critique.settings import Settings
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.columns import ColumnOptions, Columns, choose_columns
from sqlaudit.counting.items import Items
from sqlaudit.engines import sql
from sqlaudit.errors import AuditError
from sqlaudit.queries.row_columns import joined_twins
from sqlaudit.sources.source import Source

STRATA = 10


class Case:
    def __init__(self, subject: Subject, settings: Settings) -> None:
        self.subject, self.settings = subject, settings
        find = subject.source.find_all
        adjust = find(settings.adjust)
        named = [*find(settings.filter_by), *find(settings.split_by), *adjust]
        self.columns = _columns(subject, settings.options, list(dict.fromkeys(named)))
        fine, coarse = self.columns.attributes(STRATA), self.columns.attributes()
        self.rows, coded = _coded(subject, [*fine, *coarse])
        self.attributes = coded[: len(fine)]
        self.coarse = {attribute.name: attribute for attribute in coded[len(fine) :]}
        """The same in fewer ranges, for groups of several conditions."""

        self.own_set = " + ".join(adjust)
        sets: dict[str, tuple[int, ...]] = {
            attribute.name: (i,) for i, attribute in enumerate(fine)
        }
        if adjust:
            sets[self.own_set] = tuple(i for i, a in enumerate(fine) if a.name in adjust)
        self.estimator = Estimator(subject, self.rows)
        self.cells = self.estimator.estimate(self.rows, self.attributes, [(), *sets.values()])
        self._check_against_query()
        for which, name in enumerate(list(sets), start=1):
            names_sides = (self.cells.which == which).sum() == len(subject.claim.sides)
            if names_sides and not (self.columns.named or name in [*named, self.own_set]):
                self.columns.leave_out(name, "one value for each group")
        self.sets = {
            name: (which, [fine[i] for i in members])
            for which, (name, members) in enumerate(sets.items(), start=1)
            if name not in self.columns.left_out
        }
        """What is held fixed: each one's position among the cells' sets, and its attributes."""

    def written(self, attributes: list[Attribute]) -> Items:
        """Items whose conditions fit into the user's query."""
        subject = self.subject
        written = [replace(a, expression=subject.as_written(a.expression)) for a in attributes]
        return Items(written, subject.source.engine)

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


def _columns(subject: Subject, options: ColumnOptions, named: list[str]) -> Columns:
    """The candidate attributes. Those `named` are taken whatever they are."""
    grouping = subject.grouping
    used = dict.fromkeys(joined_twins(grouping.rows(), grouping.columns), "a copy of a join key")
    used |= dict.fromkeys(grouping.behind(subject.aggregate.written, derived=True), "aggregated")
    used |= dict.fromkeys(grouping.behind(*(key.expression for key in grouping.keys)), "grouped by")
    types = {name: subject.source.types[name] for name in grouping.columns}
    chosen = choose_columns(replace(subject.source, types=types), options, used, required=named)
    for column in list(chosen.profiles):
        if column.unlisted and (column.name in named or chosen.named):
            raise AuditError(f"{column.name!r} has too many values to make sub-groups of.")
        if column.unlisted:
            chosen.leave_out(column.name, "too many values")
    return chosen


def _coded(subject: Subject, attributes: list[Attribute]) -> tuple[Source, list[Attribute]]:
    """A local table of the rows' codes, sides and values, and the attributes that read it."""
    source, alias = subject.source, subject.grouping.alias
    if source.engine is not source.local:
        return source, attributes
    codes = [attribute.code(attribute.key) for attribute in attributes]
    columns = {code: sql.column(alias(f"c{i}")) for i, code in enumerate(codes)}
    date = sql.column(subject.date) if subject.date else None
    carried = filter(None, [subject.side.expression, *subject.values.values(), source.weight, date])
    selected = [*(sql.named(x, c.name) for x, c in columns.items()), *(c.copy() for c in carried)]
    rows = Source.of(source.local, source.local, source.local.keep(source.select(*selected)), "")
    pairs = zip(attributes, codes, strict=True)
    keyed = [replace(a, key=columns[code], key_is_text=False) for a, code in pairs]
    return replace(rows, weight=source.weight), keyed
