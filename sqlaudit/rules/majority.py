"""A look-up that is settled in SQL: each key's value is the one that most of its rows have."""

from collections.abc import Sequence
from functools import reduce
from itertools import groupby
from operator import itemgetter

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.rules import terms
from sqlaudit.sources.source import Source

MOST_LITERALS = 5_000  # past this many, the offending values are found by a subquery
MOST_OFFENDERS = 1_000_000  # values that are fetched, to make suspects of their cells

# A tie goes to the first value in order, so that a key with two values always has violations.
_RANKED = """
SELECT k, pair, v, n, ROW_NUMBER() OVER (PARTITION BY k ORDER BY blank, n DESC, pair) AS place
FROM (SELECT k, pair, blank, v, COUNT(*) AS n FROM $rows AS t WHERE k IS NOT NULL
      GROUP BY k, pair, blank, v) AS t
"""
_CONTESTED = """
SELECT k, pair, v, n FROM (
  SELECT k, pair, v, n, place, COUNT(*) OVER (PARTITION BY k) AS rivals FROM $ranked AS t
) AS t WHERE rivals > 1 ORDER BY k, place
"""


def pair(source: Source, keys: Sequence[str], dependent: str) -> Expr:
    """A row's key and value as one text, which is NULL if the key is."""
    parts = {"key": _key(source, keys), "value": terms.text(source, dependent)}
    return sql.fill("$key || COALESCE(' -> ' || $value, '')", **parts)


def outvoted(source: Source, keys: Sequence[str], dependent: str) -> Expr:
    """The condition that a row has another value than most rows of its key, or none."""
    minority = sql.fill(
        "SELECT pair FROM $rows AS t WHERE place > 1", rows=_ranked(source, keys, dependent)
    )
    return exp.In(
        this=sql.operand(pair(source, keys, dependent)), query=exp.Subquery(this=minority)
    )


def minorities(source: Source, keys: Sequence[str], dependent: str) -> dict[str, dict]:
    """For each outvoted `pair`: its key's `usual` value, its `rows`, and whether it leads alone."""
    query = sql.fill(_CONTESTED, ranked=_ranked(source, keys, dependent)).limit(MOST_OFFENDERS)
    rows = zip(*source.engine.fetch(query).to_pydict().values(), strict=True)
    found = {}
    for key, group in groupby(rows, itemgetter(0)):
        (_, _, usual, most), *others = group
        for _, outvoted_pair, _, _ in others:
            clear = others[0][2] is None or others[0][3] < most
            found[outvoted_pair] = {"key": key, "usual": usual, "rows": most, "clear": clear}
    return found


def listed(offending: Sequence[str], expression: Expr, otherwise: Expr) -> Expr:
    """That an expression is among some texts; or, if they are too many, the same by a subquery."""
    if len(offending) > MOST_LITERALS:
        return otherwise
    texts = [sql.literal(text) for text in sorted(offending)]
    return sql.fill("$x IN ($texts)" if texts else "1 = 0", x=expression, texts=texts)


def _key(source: Source, keys: Sequence[str]) -> Expr:
    texts = (terms.text(source, name) for name in keys)
    return reduce(lambda a, b: sql.fill("$a || ' | ' || $b", a=a, b=b), texts)


def _ranked(source: Source, keys: Sequence[str], dependent: str) -> Expr:
    parts = {
        "k": _key(source, keys),
        "pair": pair(source, keys, dependent),
        "blank": sql.indicator(sql.fill("$x IS NULL", x=sql.column(dependent))),
        "v": terms.text(source, dependent),
    }
    rows = source.select(*(exp.alias_(part, name) for name, part in parts.items()))
    return sql.fill(_RANKED, rows=rows)
