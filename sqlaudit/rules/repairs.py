"""A SELECT that returns a table with its suspects put right."""

from collections import Counter
from collections.abc import Iterable, Sequence

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.rules import terms
from sqlaudit.rules.majority import MOST_LITERALS
from sqlaudit.rules.rule import Suspect, ValueRule
from sqlaudit.rules.values import Columns
from sqlaudit.sources.source import Source


def repair_query(
    source: Source, rows: Columns, suspects: Iterable[Suspect], widespread: Sequence[ValueRule]
) -> str | None:
    """Each repair goes by the cell's value and those that it was judged by, so it needs no key."""
    repairs = Counter(
        (
            cell.column,
            tuple((n, rows[n].text(cell.row)) for n in (cell.column, *cell.context)),
            cell.expected,
        )
        for cell in suspects
        if cell.expected is not None or cell.kind == "placeholder"
    )
    branches: dict[str, list[tuple[Expr, Expr]]] = {}
    for name, seen, expected in sorted(repairs, key=lambda r: (-repairs[r], str(r)))[
        :MOST_LITERALS
    ]:
        if (right := terms.value(source, name, expected)) is not None:
            where = sql.all_of(_holds(source, *part) for part in seen)
            branches.setdefault(name, []).append((where, right))
    cells = {name: terms.case(branches.get(name, ()), sql.column(name)) for name in source.types}
    for rule in widespread:
        cells[rule.column] = rule.repaired(source, cells[rule.column])
    changed = {name for name, cell in cells.items() if cell != sql.column(name)}
    shown = (
        sql.named(terms.written(cell, source.readings), name) if name in changed else cell
        for name, cell in cells.items()
    )
    query = terms.as_named(source.stored).select(*shown)
    return source.engine.render(query, pretty=True) if changed else None


def _holds(source: Source, name: str, text: str | None) -> Expr:
    if text is None:
        return sql.fill("$x IS NULL", x=sql.column(name))
    value = terms.value(source, name, text)
    return sql.fill(
        "1 = 0" if value is None else "$x = $value", x=terms.cell(source, name), value=value
    )
