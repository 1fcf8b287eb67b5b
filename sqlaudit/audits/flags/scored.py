"""Runs a scorer where the table lives, and shapes what it wrote into `rows` and `cells`.

Every row is scored once, into a temporary table. Only the flagged ones are then explained.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlaudit.audits.flags.cells import CELL
from sqlaudit.audits.flags.checker import DETAILS, VERDICTS, Checker
from sqlaudit.audits.flags.choosing import with_strays
from sqlaudit.engines import sql
from sqlaudit.engines.base import Relation
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError
from sqlaudit.rules import Rules
from sqlaudit.sources.names import distinct_names
from sqlaudit.sources.source import Source

ROW_NUMBER = "row_number"
_REPAIRED_ROWS = 200_000
_ROW = ("flagged", "flagged_cells", "cause", "p_value", "suspect", "novelty")


def check_key(source: Source, key: Sequence[str]) -> None:
    if repeats := count_repeats(source, key):
        raise AuditError(
            f"The key {', '.join(key)} repeats or is NULL in {repeats:,} of the rows. "
            "Name columns that identify a row, or give no key and rows are numbered."
        )


def count_repeats(source: Source, key: Sequence[str]) -> int:
    """The rows whose key is NULL or an earlier row's."""
    if not key:
        return 0
    exact = source.engine.traits.exact_text
    parts = [
        sql.fill(exact if pa.types.is_string(source.types[name]) else "$x", x=sql.column(name))
        for name in key
    ]
    aliases = [sql.column(f"k{i}") for i in range(len(key))]
    keyed = source.select(*map(sql.named, parts, (alias.name for alias in aliases)))
    known = sql.all_of(sql.fill("$x IS NOT NULL", x=alias) for alias in aliases)
    distinct = sql.fill(_COUNT_KEYS, key=aliases, rows=keyed, known=known)
    return source.rows - source.engine.fetch_row(distinct)[0]


_COUNT_KEYS = "SELECT COUNT(*) AS n FROM (SELECT DISTINCT $key FROM $rows AS t WHERE $known) AS t"


class Scored:
    """A source's rows with their flags. `found` maps the model's names to its columns.

    With no key, rows are numbered and carry their values as stored, but for the `hidden` ones.
    """

    def __init__(
        self,
        source: Source,
        checker: Checker,
        found: Mapping[str, str],
        declared: Rules,
        key: Sequence[str],
        hidden: Collection[str],
    ) -> None:
        carried = list(key or (name for name in source.types if name not in hidden))
        self._found, self._source = found, with_strays(source)
        self.rules = Rules([*declared, *checker.rules])
        named = {name: name for rule in declared for name in rule.columns}
        found = {name: found[name] for name in checker.inputs} | named
        read = {name: self._source.as_written(sql.column(there)) for name, there in found.items()}
        read |= {name: source.as_written(x) for name, x in declared.computed(source).items()}
        read = read or {"nothing": sql.literal(0)}
        checker = replace(checker, inputs=list(read), rules=self.rules)
        selected = dict.fromkeys([*map(sql.column, carried), *read.values()])
        alias = {tree: f"c{i}" for i, tree in enumerate(selected)}
        self._inputs = {name: alias[tree] for name, tree in read.items()}
        self._floats = [n for n in found if pa.types.is_floating(self._source.types[found[n]])]
        ours = {ROW_NUMBER, *_ROW, *(CELL.names if key else ())}
        self._carried = dict(zip(alias.values(), _step_aside(carried, ours), strict=False))
        self._key = dict(self._carried) if key else {ROW_NUMBER: ROW_NUMBER}

        columns = [sql.named(tree.copy(), short) for tree, short in alias.items()]
        if not key:
            columns.append(sql.named(sql.fill("ROW_NUMBER() OVER ()"), ROW_NUMBER))
        inputs = list(self._inputs.values())
        self._all = source.engine.map_batches(
            source.stored.select(*columns), inputs, checker.verdicts, VERDICTS, source.local
        )
        self.engine = self._all.engine
        self._explains = exp.true() if checker.all_cells else sql.column("flagged")
        wanted = sql.select([exp.Star()], self._all.query.copy(), self._explains.copy())
        if not (checker.all_cells or self.engine.traits.distributed):
            wanted = wanted.order_by(*map(sql.column, self._key))  # packs them into full batches
        self._explained = self.engine.map_batches(
            wanted, inputs, checker.details, DETAILS, source.local
        )

    @property
    def key(self) -> list[str]:
        return list(self._key.values())

    def rows(self) -> Relation:
        def part(rows: Relation, where: Expr | None, **given: Expr) -> Expr:
            ours = [sql.named(given.get(name) or sql.column(name), name) for name in _ROW]
            shown = [*_renamed(self._key | self._carried), *ours]
            return sql.select(shown, rows.query.copy(), where)

        rest = sql.fill("NOT $explained", explained=self._explains)
        zero, nothing = sql.cast(sql.literal(0), "int"), sql.cast(exp.null(), "text")
        parts = [
            part(self._explained, None),
            part(self._all, rest, flagged_cells=zero, cause=nothing),
        ]
        query = sql.select([exp.Star()], sql.union_all(parts))
        return Relation(self.engine, query.order_by(*map(sql.column, self.key)))

    def cells(self) -> Relation:
        """Suspects first, then causes, each from the most surprising down."""
        first = ("suspect", "is_cause", "score")
        order = [exp.Ordered(this=sql.column(name), desc=True, nulls_first=False) for name in first]
        query = self._cells().order_by(*order, *map(sql.column, [*self.key, "column_name"]))
        return Relation(self.engine, query)

    def _cells(self) -> exp.Select:
        spread = sql.fill(
            'SELECT $key, UNNEST("cells") AS "cell" FROM $rows AS t',
            key=[sql.column(name) for name in self._key],
            rows=self._explained.query,
        )
        members = [sql.named(exp.column(n, "cell", quoted=True), n) for n in CELL.names]
        return sql.select([exp.Star()], sql.select([*_renamed(self._key), *members], spread))

    @cached_property
    def totals(self) -> dict[str, Any]:
        """How many rows are flagged and suspect, and each column's NaN and infinite values."""
        odd = [
            sql.fill("NOT $finite", finite=sql.is_finite(sql.column(self._inputs[name])))
            for name in self._floats
        ]
        sums = _counts([sql.fill("1 = 1"), sql.column("flagged"), sql.column("suspect"), *odd])
        rows, flagged, suspect, *counts = self.engine.fetch_row(
            sql.select(sums, self._all.query.copy())
        )
        not_finite = {name: n for name, n in zip(self._floats, counts, strict=True) if n}
        return {
            "scored_rows": rows,
            "flagged_rows": flagged,
            "suspect_rows": suspect,
            "not_finite": not_finite,
        }

    def rule_table(self) -> pa.Table:
        return self.rules.table(self._named())

    def repair_query(self) -> str | None:
        if not (self.totals["suspect_rows"] or self.rules.column_faults):
            return None
        inputs = [sql.column(short) for short in self._inputs.values()]
        query = sql.select(inputs, self._explained.query.copy(), sql.column("suspect"))
        query = query.order_by(*inputs).limit(_REPAIRED_ROWS)
        suspects = self.engine.fetch(query).rename_columns(list(self._inputs))
        return self.rules.repair_query(self._named(), suspects)

    def _named(self) -> Source:
        """The source under the names that the rules know, where those differ in case."""
        source, ours = self._source, {there: name for name, there in self._found.items()}
        if all(name == there for there, name in ours.items()):
            return source
        rows = source.select(*(sql.named(sql.column(n), ours.get(n, n)) for n in source.types))
        return Source.of(source.engine, source.local, rows, source.name)

    def tallies(self) -> dict[str, dict[str, int]]:
        """For each column that has any: its flagged cells, its causes and its suspects."""
        name = sql.column("column_name")
        sums = _counts([sql.column(mark) for mark in ("flagged", "is_cause", "suspect")])
        found = self.engine.fetch(sql.select([name, *sums], self._cells(), None, [name.copy()]))
        found = found.rename_columns(["name", "flagged_cells", "causes", "suspects"])
        return {tally.pop("name"): tally for tally in found.to_pylist()}


def _renamed(names: Mapping[str, str]) -> list[Expr]:
    return [sql.named(sql.column(short), name) for short, name in names.items()]


def _counts(conditions: Sequence[Expr]) -> list[Expr]:
    return [
        sql.named(
            sql.fill("CAST(COALESCE(SUM($x), 0) AS BIGINT)", x=sql.indicator(condition)), f"n{i}"
        )
        for i, condition in enumerate(conditions)
    ]


def _step_aside(names: Sequence[str], ours: set[str]) -> list[str]:
    """A user's column that has one of our names becomes `source_<name>`."""
    kept = [name for name in names if name.casefold() not in ours]
    moved = [name for name in names if name.casefold() in ours]
    distinct = distinct_names([*kept, *(f"source_{name}" for name in moved)])
    renamed = dict(zip([*kept, *moved], distinct, strict=True))
    return [renamed[name] for name in names]
