"""A typed table in an engine: what every audit starts from."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Literal, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.base import Engine
from sqlaudit.engines.duck import DuckDB
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, EngineError, find_name
from sqlaudit.sources.names import one_or_several
from sqlaudit.sources.queries import parse_expression

Kind: TypeAlias = Literal["text", "boolean", "integer", "number", "date", "other"]
_T = TypeVar("_T")

_AGGREGATES_PER_QUERY = 1500  # PostgreSQL selects at most 1,664


def kind_of(type_: pa.DataType) -> Kind:
    types = pa.types
    if types.is_dictionary(type_):
        return kind_of(type_.value_type)
    if types.is_boolean(type_):
        return "boolean"
    if types.is_integer(type_) or (types.is_decimal(type_) and type_.scale == 0):
        return "integer"
    if types.is_floating(type_) or types.is_decimal(type_):
        return "number"
    if types.is_date(type_) or types.is_timestamp(type_):
        return "date"
    textual = (types.is_string, types.is_large_string, types.is_string_view, types.is_time)
    if any(test(type_) for test in textual) or types.is_null(type_) or type_ == pa.uuid():
        return "text"
    return "other"


@dataclass(frozen=True)
class Source:
    """The rows of `relation` that meet `where`, each standing for `weight` units."""

    engine: Engine
    local: DuckDB
    relation: exp.Table | exp.Subquery
    name: str
    """What to call the table in findings: never a directory or a connection string."""
    types: dict[str, pa.DataType]
    from_sql: str = ""
    """What to write after FROM in SQL that the user is shown."""
    notes: list[str] = field(default_factory=list)
    """What the reader of a file decided, for the summary."""
    where: Expr | None = None
    weight: Expr | None = None
    frame: pa.Table | None = None
    """The Arrow data behind `relation`, if it is a frame."""
    dictionaries: dict[str, tuple[str, list[str]]] = field(default_factory=dict)
    """For some text columns: a hidden column of positions, and the texts that they point to."""
    declared: frozenset[str] = frozenset()
    """The columns whose type the user set."""
    readings: dict[str, Expr] = field(default_factory=dict)
    """What queries see in place of some stored columns, such as text read as numbers."""
    stored_types: dict[str, pa.DataType] = field(default_factory=dict)
    strays: dict[str, int] = field(default_factory=dict)
    """How many cells of a column its reading makes NULL."""
    is_coded: bool = False
    """Whether its columns are codes and numbers that a run has worked out from a user's table."""

    @classmethod
    def of(
        cls, engine: Engine, local: DuckDB, rows: Expr, name: str, from_sql: str = ""
    ) -> "Source":
        """The source for a table or a query."""
        everything = sql.select([exp.Star()], rows.copy())
        schema = engine.schema(everything)
        if len(set(schema.names)) < len(schema.names):
            raise AuditError(f"{name} has two columns of one name. Give one of them an alias.")
        relation = everything.args["from_"].this
        types = dict(zip(schema.names, schema.types, strict=True))
        source = cls(engine, local, relation, name, types, from_sql or engine.render(relation))
        return source.converting({n: (cast, types[n]) for n, cast in engine.casts(schema).items()})

    def find(self, name: str) -> str:
        """The column that a user means by a name."""
        return find_name(name, self.types)

    def find_all(self, names: str | Iterable[str] | None) -> list[str]:
        given = [] if names is None else one_or_several(names)
        return list(dict.fromkeys(self.find(name) for name in given))

    def kind(self, name: str) -> Kind:
        return kind_of(self.types[name])

    def expression(self, text: str) -> Expr:
        """A column's name, or else a SQL expression over the columns."""
        if any(str(text).casefold() == name.casefold() for name in self.types):
            return sql.column(self.find(text))
        tree = parse_expression(str(text), self.engine.traits.dialect)
        if tree is None:
            return sql.column(self.find(text))
        return tree.transform(
            lambda node: self._operand(node.name) if isinstance(node, exp.Column) else node
        )

    def _operand(self, given: str) -> Expr:
        """Most engines hold NaN to be larger than any number, so there it is made NULL."""
        column = sql.column(name := self.find(given))
        if not pa.types.is_floating(self.types[name]):
            return column
        number = sql.fill(self.engine.traits.nan_to_null, x=column)
        has_nan = self.has(sql.fill("$x IS NOT NULL AND $number IS NULL", x=column, number=number))
        return number if has_nan else column

    def has(self, condition: Expr) -> bool:
        """Whether any row meets a condition."""
        first = self.filter(condition).select(sql.named(sql.literal(1), "x")).limit(1)
        return self.engine.fetch(first).num_rows > 0

    def type_of(self, expression: Expr) -> pa.DataType:
        if isinstance(expression, exp.Column):
            return self.types[expression.name]
        try:
            return self.engine.schema(self.select(sql.named(expression, "x"))).types[0]
        except EngineError as error:
            raise AuditError(f"Cannot evaluate {self.engine.render(expression)}: {error}") from None

    def select(self, *columns: Expr) -> exp.Select:
        """A query for these expressions, which it takes over, on the source's rows."""
        rows: Expr = self.relation.copy()
        if self.readings:
            names = [*self.stored_types, *(hidden for hidden, _ in self.dictionaries.values())]
            rows = sql.select((sql.named(self.as_written(sql.column(n)), n) for n in names), rows)
        return sql.select(columns, rows, self.where and self.where.copy())

    def aggregate(self, wanted: Mapping[str, Sequence[Expr]]) -> dict[str, list]:
        """The values of each name's aggregates, all from one scan."""
        parts = [part for some in wanted.values() for part in some]
        counts_rows = bool(parts) and self.weight is None
        parts += [exp.Count(this=exp.Star())] * counts_rows  # to save a scan for it
        values = []
        for start in range(0, len(parts), _AGGREGATES_PER_QUERY):
            some = enumerate(parts[start : start + _AGGREGATES_PER_QUERY])
            values += self.engine.fetch_row(self.select(*(sql.named(x, f"x{i}") for i, x in some)))
        if counts_rows:
            self.once("totals", lambda: values[-1:] * 2)
        answers = iter(values)
        return {name: list(islice(answers, len(some))) for name, some in wanted.items()}

    def once(self, what: Hashable, make: Callable[[], _T]) -> _T:
        """What `make` gives for these rows, remembered until the outermost run ends."""
        key = (self._identity, what)
        if key not in self.local.memo:
            self.local.memo[key] = make(), self  # which keeps the frame's id from being reused
        return self.local.memo[key][0]

    @cached_property
    def _identity(self) -> Hashable:
        rows = self.relation.sql() if self.frame is None else id(self.frame)
        trees = (self.where, self.weight, *self.readings.values())
        return self.engine, rows, *(tree and tree.sql() for tree in trees)

    def converting(self, readings: Mapping[str, tuple[Expr, pa.DataType]]) -> "Source":
        """The same rows, in which these columns are these expressions of what is stored."""
        return replace(
            self,
            readings=self.readings | {name: tree for name, (tree, _) in readings.items()},
            types=self.types | {name: type_ for name, (_, type_) in readings.items()},
            stored_types=self.stored_types or self.types,
        )

    def as_written(self, tree: Expr) -> Expr:
        """An expression as it must be written against the stored table."""

        def reading(node: Expr) -> Expr:
            is_read = isinstance(node, exp.Column) and node.name in self.readings
            return sql.operand(self.readings[node.name].copy()) if is_read else node

        return tree.transform(reading) if self.readings else tree

    @property
    def stored(self) -> "Source":
        """The same rows, with no column converted."""
        where, weight = (tree and self.as_written(tree) for tree in (self.where, self.weight))
        types = {name: self.stored_types.get(name, type_) for name, type_ in self.types.items()}
        return replace(self, readings={}, stored_types={}, types=types, where=where, weight=weight)

    def named_like(self, other: "Source") -> "Source":
        """This source, with names that differ from another's only in case spelled as there."""
        theirs = {name.casefold(): name for name in other.types if name not in self.types}
        names = [n if n in other.types else theirs.pop(n.casefold(), n) for n in self.types]
        if names == list(self.types):
            return self
        rows = self.select(*map(sql.named, map(sql.column, self.types), names))
        weight = self.weight and names[list(self.types).index(self.weight.name)]
        return Source.of(self.engine, self.local, rows, self.name).weighted(weight)

    def filter(self, condition: Expr) -> "Source":
        where = condition if self.where is None else sql.all_of([self.where, condition])
        return replace(self, where=where)

    def weighted(self, name: str | None) -> "Source":
        """The source with a column of row counts. Rows of weight 0 are no rows."""
        if name is None:
            return self
        name = self.find(name)
        if self.kind(name) not in ("integer", "number"):
            raise AuditError(f"The weight {name!r} must be a column of numbers.")
        weight = sql.column(name)
        usable = sql.fill("$w >= 0 AND $finite", w=weight, finite=sql.is_finite(weight))
        if bad := self.filter(sql.fill("$usable = 0", usable=sql.indicator(usable))).rows:
            raise AuditError(
                f"The weight {name!r} is negative, infinite or NULL in {bad:,} of the rows. "
                "Correct those rows or filter them out."
            )
        return replace(self.filter(sql.fill("$w > 0", w=weight)), weight=weight)

    @property
    def _totals(self) -> list:
        if self.frame is not None and self.where is None:
            return [len(self.frame)] * 2
        units = "COUNT(*)" if self.weight is None else "SUM(CAST($w AS DOUBLE))"
        totals = (
            sql.named(sql.fill("COUNT(*)"), "n"),
            sql.named(sql.fill(units, w=self.weight), "w"),
        )
        return self.once("totals", lambda: self.engine.fetch_row(self.select(*totals)))

    def sized_as(self, other: "Source") -> "Source":
        """This source, known without a query to have as many rows as another."""
        self.once("totals", lambda: other._totals)
        return self

    @property
    def rows(self) -> int:
        """The number of physical rows."""
        return int(self._totals[0])

    @property
    def size(self) -> float:
        """The number of units that the rows stand for: an int where it is whole."""
        size = float(self._totals[1] or 0)
        return int(size) if size.is_integer() else size

    def as_sizes(self, sizes: np.ndarray) -> pa.Array:
        """Sizes as a result column: whole numbers, unless a weight has fractions."""
        whole = self.weight is None or self.kind(self.weight.name) == "integer"
        return pa.array(np.rint(sizes).astype(np.int64) if whole else sizes)

    def require_rows(self) -> "Source":
        if not self.rows:
            raise AuditError(f"{self.name} has no rows, so there is nothing to audit.")
        return self

    def sample(self, columns: Sequence[str], rows: int, seed: int = 0) -> pa.Table:
        """At most `rows` rows in a shuffled order. Both depend only on the values and the seed."""
        aliases = [f"c{position}" for position in range(len(columns))]
        chosen: Expr = self.select(*map(sql.named, map(sql.column, columns), aliases))
        values = [*map(sql.column, aliases)]
        if self.rows > rows:
            share = min(1.0, (rows + 5 * rows**0.5) / self.rows)
            code = self.engine.row_hash(values, seed)
            chosen = sql.fill(_THIN, rows=chosen, values=values, hash=code, share=share)
        if self.engine is not self.local:
            chosen = self.local.attach(self.engine.fetch(chosen))
        shuffled = sql.fill(
            _SHUFFLE,
            rows=chosen,
            values=values,
            hash=self.local.row_hash(values, seed + 1),
            limit=rows,
        )
        return self.local.fetch(shuffled).rename_columns(list(columns))


# Copies of a row share a hash, so each hash gets a quota instead of being all in or all out.
_THIN = """
SELECT $values FROM (
  SELECT $values, quota, ROW_NUMBER() OVER (PARTITION BY r.h ORDER BY r.h) AS copy_number
  FROM (SELECT $values, $hash AS h FROM $rows AS t) AS r
  JOIN (
    SELECT h, quota FROM (
      SELECT h, FLOOR(COUNT(*) * $share + (h % 1000003) / 1000003e0) AS quota
      FROM (SELECT $hash AS h FROM $rows AS t) AS t GROUP BY h
    ) AS t WHERE quota > 0
  ) AS q ON r.h = q.h
) AS t WHERE copy_number <= quota
"""

_SHUFFLE = """
SELECT $values FROM (SELECT *, $hash AS h FROM $rows AS t) AS t
ORDER BY HASH(h // 2 + ROW_NUMBER() OVER (PARTITION BY h)) LIMIT $limit
"""
