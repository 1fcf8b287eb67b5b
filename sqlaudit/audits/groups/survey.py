"""The user's actual and predicted values, and what one scan tells of them."""

from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError
from sqlaudit.profiles.tallies import Tallies, Tally
from sqlaudit.sources.source import Kind, Source, kind_of

_MOST_PAIRS = 5000

_How = tuple[Literal["min", "max", "sum"], ...]
_EXTREMES: _How = ("min", "max")
_SUM: _How = ("sum",)


@dataclass(frozen=True)
class Side:
    """A column or an expression of the user's."""

    text: str
    written: Expr
    exact: Expr
    """For comparing with a literal: text that no collation folds."""
    value: Expr
    """For grouping and arithmetic: a number or plain text."""
    kind: Kind
    is_known: Expr

    @classmethod
    def of(cls, source: Source, text: str) -> "Side":
        written = source.expression(text)
        type_ = source.type_of(written)
        kind, value = kind_of(type_), written
        if kind == "other":
            raise AuditError(f"{text!r} must be text, a number or a boolean, not {type_}.")
        if kind == "boolean":
            value = sql.zero_or_one(written)
        elif kind in ("text", "date"):
            value = sql.fill(source.engine.traits.exact_text, x=sql.cast(written, "text"))
        exact = sql.fill(source.engine.traits.exact_text if kind == "text" else "$x", x=written)
        present = sql.fill("$x IS NOT NULL", x=written)
        known = sql.is_finite(written) if pa.types.is_floating(type_) else present
        return cls(str(text), written, exact, value, kind, known)

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("integer", "number", "boolean")


class Survey:
    """The commonest combinations of classes among the rows that can be judged.

    Numbers with fractions count as one class, None, so that a regression has few combinations.
    """

    def __init__(self, source: Source, sides: dict[str, Side]) -> None:
        self.sides = sides
        self.known = sql.all_of(dict.fromkeys(side.is_known for side in sides.values()))
        labelled = sides["actual"].is_known if "actual" in sides else sql.fill("1 = 1")
        lacks = "CASE WHEN $known THEN 0 WHEN $labelled THEN 1 ELSE 2 END"
        keys = {"lacks": sql.fill(lacks, known=self.known, labelled=labelled)}
        for role in (role for role in sides if role != "score"):
            whole = "CASE WHEN $x = FLOOR($x) THEN $x END" if sides[role].kind == "number" else "$x"
            keys[role] = self._if_known(sql.fill(whole, x=sides[role].value))
        figures = {
            f"{how} {role}": Tally(self._if_known(side.value), how)
            for role, side in sides.items()
            for how in (_EXTREMES + _SUM if role == "score" else _EXTREMES)
            if side.is_numeric
        }
        for role, side in sides.items():
            figures[f"null {role}"] = Tally(sql.fill("$x IS NULL", x=side.written))
            figures[f"odd {role}"] = Tally(sql.fill("NOT $x", x=side.is_known))
        tallies = Tallies(list(figures.values()), source.weight)
        rows = source.select(*map(sql.named, keys.values(), keys), *tallies.of_row())
        heads = [*map(sql.column, keys), *tallies.of_group(), sql.fill("COUNT(*) AS n")]
        order: list[Expr] = ['"lacks" DESC', '"s0" DESC', *map(sql.column, keys)]
        query = sql.select(heads, rows, group_by=map(sql.column, keys))
        found = source.engine.fetch(query.order_by(*order, dialect="duckdb").limit(_MOST_PAIRS))
        records = found.rename_columns([*keys, "size", *figures, "rows"]).to_pylist()
        self.cells = [cell for cell in records if not cell["lacks"]]
        self.is_whole = len(self.cells) == len(records)
        self.unpredicted = sum(cell["size"] for cell in records if cell["lacks"] == 1)

        # Users are shown these conditions, so they keep only what some row needs.
        needed = {}
        for role, side in sides.items():
            if any(cell[f"odd {role}"] for cell in records):
                needed[role] = side.is_known
            elif any(cell[f"null {role}"] for cell in records):
                needed[role] = sql.fill("$x IS NOT NULL", x=side.written)
        if "score" in needed and sides["predicted"].is_known is sides["score"].is_known:
            del needed["predicted"]  # which is a threshold on the score
        self.known, self.labelled = sql.all_of(needed.values()), needed.get("actual")

    def _if_known(self, value: Expr) -> Expr:
        return sql.fill("CASE WHEN $known THEN $x END", known=self.known, x=value)

    def values(self, role: str) -> set:
        return {cell[role] for cell in self.cells}

    def span(self, role: str) -> tuple[float, float]:
        return min(self.values(f"min {role}")), max(self.values(f"max {role}"))

    def centre(self, role: str) -> float:
        """Zero, or the value nearest to it."""
        low, high = self.span(role)
        return min(max(0, low), high)
