"""The search of one table for some checks: its conditions, its counter, and its leads' rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sqlaudit.audits.groups.extras import Labels, Thresholds, date_parts, telling
from sqlaudit.audits.groups.outcome import Outcome
from sqlaudit.audits.groups.screening import Restating
from sqlaudit.audits.groups.settings import Settings
from sqlaudit.counting.attributes import Attribute, cut
from sqlaudit.counting.coding import coded
from sqlaudit.counting.columns import MOST_LISTED_VALUES, ColumnOptions, Columns, choose_columns
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.items import NO_ITEM, Items
from sqlaudit.counting.sides import Sides
from sqlaudit.counting.walk import check_depth, default_min_size
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.clock import find_clock
from sqlaudit.profiles.periods import Periods
from sqlaudit.profiles.profile import FEW_VALUES
from sqlaudit.profiles.tallies import Tallies, Tally
from sqlaudit.profiles.units import find_units, nested_units, unit_of
from sqlaudit.search.breakdown import Parts
from sqlaudit.search.criteria import Check
from sqlaudit.search.design_effects import DesignEffects, Effects
from sqlaudit.search.finder import Search
from sqlaudit.search.multiplicity import Chance

_SMALLEST_ID = 30


class Scan:
    """The table is coded once, with its tallies and keys, and all else is counted from that."""

    def __init__(
        self,
        outcome: Outcome,
        checks: Sequence[Check],
        settings: Settings,
        columns: Columns | None = None,
    ) -> None:
        """Given `columns` are searched as they are: unscreened, and with no further conditions."""
        self.outcome, self.checks, self.settings = outcome, checks, settings
        self.min_size = default_min_size(settings.min_size, outcome.source.size)
        self.columns = columns or self._choose()
        is_tested = settings.alpha is not None
        self.depth = check_depth(len(self.columns.profiles), settings.max_depth, is_tested)
        self.restating = Restating(self.columns, outcome)
        if columns is None:
            self.restating.screen_ordered()
        self._keys: dict[str, Expr] = {}
        self._split: tuple[list[tuple], Parts] | None = None
        self._prepare(has_extras=is_tested and columns is None)
        self.total = self.counter.singles[self.items.attribute == 0].sum(axis=0)
        if columns is None:
            self.restating.screen_others(self._own, self.counter)

    def _prepare(self, has_extras: bool) -> None:
        """The attributes are the columns, their thresholds, those of `by`, and then labels."""
        settings, checks = self.settings, self.checks
        profiles, source = self.columns.require_any().profiles, self.columns.source
        units = find_units(source, profiles, settings.unit) if settings.alpha else []
        unit_keys = {unit.name: self._carry(unit.key) for unit in units}
        self._detail = self.outcome.detail and self._carry(self.outcome.detail)
        labels = self._labels() if has_extras else []
        numbered = {x.name for x in labels if x.column.role == "unit" and x.column.is_ordered}
        self._own = [column for column in profiles if column.name not in numbered] or profiles

        attributes = [self._attribute(self.columns, column.name) for column in self._own]
        values = [sum(not value.pooled for value in attribute.values) for attribute in attributes]
        critical = Chance(settings.alpha, len(checks), self.depth, values).critical(1)
        cuts = [Thresholds.of(c, self.columns.bins.get(c.name)) for c in self._own if has_extras]
        best = [(c.column, *x) for c in cuts for x in c.best(checks, self.min_size, critical)]
        attributes += [cut(source, column, [edge]) for column, edge, _ in best]
        named = self._by()
        self.named = range(len(attributes), len(attributes) + len(named))
        """The positions of the attributes that the user named in `by`."""
        attributes = self._code(attributes + named)
        chosen, possible, sources = self._telling(labels, critical, attributes[: len(values)])

        self.items = items = Items([*attributes, *chosen], source.engine, source.as_written)
        self.counter = Counter(self.rows, items.attributes, self.tallies, self.depth)
        columns = [attribute.name for attribute in attributes] + sources
        self.effects = DesignEffects(self.rows, items, self.tallies, unit_keys, columns)
        nameable = items.unpooled()
        self._plain = nameable[items.attribute[nameable] < len(values)]
        self._small = nameable[items.attribute[nameable] >= len(attributes)]
        sides = items.first[len(values) :][: len(best)] + [side for *_, side in best]
        self._extra = np.append(sides, self._small).astype(int)
        extras = [2 * len(c.edges) for c in cuts] or [0] * len(values)
        counts = values + [0] * len(possible), extras + possible
        self._chance = Chance(settings.alpha, len(checks), self.depth, *counts)

    def _code(self, attributes: list[Attribute]) -> list[Attribute]:
        """Makes `rows`, and the tallies and the attributes that read it."""
        source, tallies = self.columns.source, self.outcome.quantities.tallies
        adds = [self._carry(add.this) for add in Tallies(tallies, source.weight).of_row()[1:]]
        self.rows, attributes = coded(source, attributes, self._keys)
        pairs = zip(adds, tallies, strict=True)
        self.tallies = [Tally(x, tally.how, is_term=True) for x, tally in pairs]
        return attributes

    def run(self, reference: tuple[Columns, Sequence[Tally]] | None = None) -> "Scan":
        """With a reference, the checks read both tables' tallies, as `Sides` gives them."""
        counter: Counter | Sides
        if reference:
            columns, tallies = reference
            attributes = [self._attribute(columns, column.name) for column in self._own]
            counter = Sides(self.counter, Counter(columns.source, attributes, tallies, self.depth))
        else:
            counter = self.counter.narrowed(max(check.tallies_needed for check in self.checks))
        total = counter.singles[self.items.attribute == 0].sum(axis=0)
        size = np.roll(self.outcome.quantities["rows"], bool(reference))
        stand_in = self.outcome.loss_check() if reference else None  # units are this table's

        def effects(check: Check, patterns: np.ndarray) -> Effects:
            return self.effects.of(stand_in or check, patterns)

        self.search = Search(
            counter, total, size, self.min_size, self._chance, self._extra, self._small, effects
        )
        walked = [*self._plain, *self._extra]
        walked = sorted(i for i in walked if self.items.name(i) not in self.restating.found)
        self.found = self.search.run(self.checks, np.array(walked, dtype=int), self.depth)
        return self

    def parts(self, patterns: np.ndarray) -> Parts:
        """Every tally of some patterns, by the outcome's detail if it has one.

        The last answer also serves any of its patterns.
        """
        wanted = [tuple(pattern[pattern != NO_ITEM]) for pattern in patterns]
        if self._split is None or not set(wanted) <= set(self._split[0]):
            self._split = wanted, self._parts(patterns)
        known, parts = self._split
        return replace(parts, matches=parts.matches[[*map(known.index, wanted)]])

    def _parts(self, patterns: np.ndarray) -> Parts:
        if self._detail:
            return Parts.of(self.rows, self.items, patterns, self.tallies, self._detail)
        matches, sums = self.counter.overlaps(patterns)
        return Parts(matches.T, sums, np.zeros(len(sums), int), pa.array([0]))

    def _choose(self) -> Columns:
        outcome, settings = self.outcome, self.settings
        given = outcome.source, settings.options, outcome.used, outcome.quantities.tallies
        guided = settings.alpha is not None
        return choose_columns(*given, max_depth=settings.max_depth, guided=guided).require_any()

    def _attribute(self, columns: Columns, name: str) -> Attribute:
        column = next(column for column in columns.profiles if column.name == name)
        return columns.attribute(column, min_size=self.min_size)

    def _by(self) -> list[Attribute]:
        if not self.settings.by:
            return []
        options = ColumnOptions(self.settings.by, bins=self.settings.options.bins)
        tallies = self.outcome.quantities.tallies  # so that the profiles are those already made
        chosen = choose_columns(self.outcome.source, options, tallies=tallies)
        return chosen.attributes(most_values=MOST_LISTED_VALUES)

    def _carry(self, key: Expr) -> Expr:
        """Has the coded rows keep a value, and gives its column there."""
        known = {tree: name for name, tree in self._keys.items()}
        weight = self.outcome.source.weight
        prefix = "j" if weight and weight.name.lower().startswith("k") else "k"
        name = known.get(key, f"{prefix}{len(known)}")
        self._keys[name] = key
        return sql.column(name)

    def _labels(self) -> list[Labels]:
        """Ids, whether text or numbers, and the parts of the time that rows are filed by."""
        source = self.columns.source
        uncut = [column for column in self.columns.profiles if column.name not in self.columns.bins]
        numbered = {unit.name for unit in nested_units(source, uncut) if unit.kind == "nested"}
        labels = [
            Labels(column.name, column, self._carry(unit_of(source, column.name).key))
            for column in uncut
            if column.role == "unit"
            or (column.name in numbered and column.is_ordered and column.distinct > FEW_VALUES)
        ]
        if clock := find_clock(uncut):
            hours = self._carry(Periods(clock.name, "hour").number(source))
            labels += date_parts(source, clock, hours)
        return labels

    def _telling(
        self, labels: list[Labels], critical: float, attributes: list[Attribute]
    ) -> tuple[list[Attribute], list[int], list[str]]:
        """Attributes of the labels worth searching, how many there were, and each one's column."""
        chosen, possible, sources = list[Attribute](), [], []
        nothing = Items([], self.rows.engine), np.zeros((0, 1), int)
        for some in labels:
            parts = Parts.of(self.rows, *nothing, self.tallies, some.key)
            sums = parts.sums_by_key()[:-1]
            least = self.settings.min_size or (self.min_size if some.is_cycle else _SMALLEST_ID)
            large = np.flatnonzero(sums[:, 0] >= least)
            total = parts.sums.sum(axis=0)
            kept = large if some.is_cycle else telling(self.checks, sums, total, least, critical)
            listed = {v.exact for a in attributes if a.name == some.name for v in a.values}
            values = [
                x for x in parts.labels.take(np.array(kept, int)).to_pylist() if x not in listed
            ]
            possible.append(len(large))
            if values and len(sums) > 1:
                chosen.append(some.attribute(values))
                sources.append(some.column.name)
        return chosen, possible, sources
