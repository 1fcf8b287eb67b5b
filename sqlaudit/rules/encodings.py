"""UTF-8 text that was read as Western, so that 'José' became 'JosÃ©'."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.rules import terms
from sqlaudit.rules.majority import MOST_LITERALS
from sqlaudit.rules.rule import ValueRule, spread_of
from sqlaudit.rules.values import Columns, Values
from sqlaudit.sources.source import Source

_WINDOWS = {
    char: byte for byte in range(0x80, 0xA0) if (char := bytes([byte]).decode("cp1252", "ignore"))
}
_TO_LATIN = str.maketrans(_WINDOWS)
_FOLLOWER = rf"[\x80-¿{''.join(_WINDOWS)}]"
_LOST = "\N{REPLACEMENT CHARACTER}"
GARBLED = f"[Â-ÅÐÑ]{_FOLLOWER}|[â-ð]{_FOLLOWER}{{2}}|{_LOST}"


@dataclass(frozen=True)
class Encoding(ValueRule):
    kind = "encoding"
    saved_as = ("column", "widespread")
    firm = routine = True

    column: str
    widespread: dict[str, Any] | None

    @classmethod
    def learn(cls, sample: Columns) -> Iterator[Self]:
        for name, column in sample.items():
            if column.is_text:
                faulty = np.isin(range(len(column.levels)), [*cls(name, None).faults(column)])
                yield cls(name, spread_of(column, faulty))

    def faults(self, column: Values) -> dict[int, tuple[str | None, dict[str, Any]]]:
        texts = column.texts(column.matching(GARBLED)).items()
        return {i: (meant, {}) for i, text in texts if (meant := _decoded(text)) or _LOST in text}

    def holds(self, source: Source) -> Expr:
        return terms.negated(terms.matches(source, self.column, GARBLED))

    def repaired(self, source: Source, cell: Expr) -> Expr:
        """No engine decodes as another does, so the values are listed."""
        text = terms.cell(source, self.column)
        garbled = source.filter(self.violated(source)).select(sql.named(text, "x")).distinct()
        found = source.engine.fetch(garbled.order_by(sql.column("x")).limit(MOST_LITERALS))
        pairs = ((x, meant) for x in found.column(0).to_pylist() if (meant := _decoded(x)))
        return terms.case(((sql.literal(x), sql.literal(meant)) for x, meant in pairs), cell, text)


def _decoded(text: str) -> str | None:
    """The text as it was, however many times it was misread."""
    try:
        meant = text.translate(_TO_LATIN).encode("latin-1").decode("utf-8")
    except UnicodeError:
        return None
    return None if meant == text or _LOST in meant else _decoded(meant) or meant
