"""Attributes' codes packed into a few 62-bit words, the form in which they leave a warehouse."""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from sqlaudit.counting.attributes import Attribute
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr

WORD_BITS = 62

_SELECTS_PER_UNION = 400  # SQLite allows 500


class Packing:
    """A text with too many values for a CASE is a word of its own, and is coded once it is here."""

    def __init__(self, attributes: Sequence[Attribute]) -> None:
        self._attributes = attributes
        self._places: list[tuple[int, int]] = []  # each attribute's word, and its first bit
        words: list[list[Expr]] = []
        filling, used = 0, WORD_BITS + 1
        for attribute in attributes:
            if attribute.stays_text:
                self._places.append((len(words), 0))
                words.append([attribute.key.copy()])
                continue
            if used + attribute.bits > WORD_BITS:
                filling, used = len(words), 0
                words.append([])
            self._places.append((filling, used))
            code = sql.cast(attribute.portable_code, "bigint")
            words[filling].append(exp.Mul(this=code, expression=sql.literal(2**used)))
            used += attribute.bits
        self.columns = [sql.column(f"word{i}") for i in range(len(words))]
        self.words = [
            exp.Alias(this=sql.total(terms), alias=column.this.copy())
            for terms, column in zip(words, self.columns, strict=True)
        ]
        """What to select in the warehouse."""

    def code(self, position: int) -> Expr:
        """An attribute's code, from the words in DuckDB."""
        attribute, (word, shift) = self._attributes[position], self._places[position]
        if attribute.stays_text:
            return attribute.code(self.columns[word])
        parts = {"word": self.columns[word], "shift": shift, "mask": 2**attribute.bits - 1}
        return sql.cast(sql.fill("($word >> $shift) & $mask", **parts), attribute.code_type)

    def masked(self, rows: Expr, sets: Sequence[Iterable[int]], others: Sequence[str]) -> Expr:
        """Each row once for each set, numbered as `block`, with only that set's codes in its words.

        Grouping this is one scan that does the work of a GROUP BY for each set, on any engine.
        """
        texts = {
            w for a, (w, _) in zip(self._attributes, self._places, strict=True) if a.stays_text
        }
        kept = []
        for word, column in enumerate(self.columns):
            template = "CASE WHEN $mask > 0 THEN $word END" if word in texts else "$word & $mask"
            masked = sql.fill(template, word=column, mask=sql.column(f"mask{word}"))
            kept.append(sql.named(masked, column.name))
        masks = [self._masks(number, members) for number, members in enumerate(sets)]
        unions = [
            sql.select([exp.Star()], sql.union_all(masks[start : start + _SELECTS_PER_UNION]))
            for start in range(0, len(masks), _SELECTS_PER_UNION)
        ]
        return sql.fill(
            "SELECT $columns FROM $rows AS t CROSS JOIN $masks AS m",
            columns=[sql.column("block"), *kept, *map(sql.column, others)],
            rows=rows,
            masks=sql.union_all(unions),
        )

    def _masks(self, number: int, members: Iterable[int]) -> Expr:
        masks = [0] * len(self.columns)
        for position in members:
            word, shift = self._places[position]
            masks[word] |= 2 ** self._attributes[position].bits - 1 << shift
        typed = (sql.cast(sql.literal(mask), "bigint") for mask in masks)
        columns = (sql.named(mask, f"mask{word}") for word, mask in enumerate(typed))
        return exp.Select(expressions=[sql.named(sql.literal(number), "block"), *columns])
