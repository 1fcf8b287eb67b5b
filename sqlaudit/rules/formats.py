"""The shape of text that is a code: 'AB-1234', a phone number, an email address."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.engines.sql import Expr
from sqlaudit.rules import terms
from sqlaudit.rules.rule import MOST_BROKEN, ValueRule
from sqlaudit.rules.values import Columns, Values
from sqlaudit.sources.source import Source

VARIED = 20  # distinct values: fewer are a list of names, which spelling looks after
USUAL = 0.1  # the share of values that makes a shape one of the column's own
LONGEST = 40
_CLASSES = {"A": "[A-Z]", "a": "[a-z]", "9": "[0-9]"}
_RUN = re.compile(r"A+|a+|9+|.", re.S)
_KNOWN = [
    "[^@ ]+@[^@ ]+[.][^@ .]+",
    "[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}",
    *(f"[0-9a-f]{{{length}}}" for length in (24, 32, 40, 64)),
]


@dataclass(frozen=True)
class Shape(ValueRule):
    """Values match the `pattern`, or are among the few that are used `also`."""

    kind = "shape"
    saved_as = ("column", "pattern", "also", "example", "fixed")
    widespread = None

    column: str
    pattern: str
    also: list[str]
    example: str  # with A, a and 9 for its letters and digits
    fixed: bool  # whether all values are laid out as the example is

    @classmethod
    def learn(cls, sample: Columns) -> Iterator[Self]:
        for name, column in sample.items():
            if not column.is_text or len(column.levels) < VARIED or column.measures:
                continue
            for pattern in _patterns(column):
                fits = pc.match_substring_regex(column.levels, pattern).to_numpy(False)
                # A value with about as many rows as the others have is no accident.
                usual = np.median(column.counts[fits]) if fits.any() else 0
                also = ~fits & (column.counts >= max(3, usual / 4)) & (usual > 1)
                odd = column.counts[~fits & ~also].sum()
                if (
                    fits.sum() >= max(VARIED, 10 * also.sum())
                    and odd <= MOST_BROKEN * column.counts.sum()
                ):
                    texts = column.levels.filter(fits)
                    example = pc.min(texts.filter(column.counts[fits] == column.counts[fits].max()))
                    fixed = len(_shapes(texts).unique()) == 1
                    yield cls(
                        name,
                        pattern,
                        sorted(column.levels.filter(also).to_pylist()),
                        _shapes(example).as_py(),
                        fixed,
                    )
                    break

    def faults(self, column: Values) -> dict[int, tuple[str | None, dict[str, Any]]]:
        odd = np.flatnonzero(~pc.match_substring_regex(column.levels, self.pattern).to_numpy(False))
        texts = zip(odd.tolist(), column.levels.take(odd).to_pylist(), strict=True)
        facts = {"example": self.example}
        return {i: (self._meant(text), facts) for i, text in texts if text not in self.also}

    def _meant(self, text: str) -> str | None:
        """The same letters and digits, with the usual case, spaces and punctuation."""
        tries = [text.strip()]
        signs = re.findall(r"[^\W_]", text)
        if self.fixed and len(signs) == len(re.findall(r"[^\W_]", self.example)):
            tries.append(re.sub(r"[^\W_]", lambda _: signs.pop(0), self.example))
        cased = (form for text in tries for form in (text, text.upper(), text.lower()))
        return next((form for form in cased if re.fullmatch(self.pattern, form)), None)

    def holds(self, source: Source) -> Expr:
        fits = terms.matches(source, self.column, self.pattern)
        return fits.or_(terms.among(source, self.column, self.also)) if self.also else fits


def _shapes(texts: pa.Array) -> pa.Array:
    for sign, letters in _CLASSES.items():
        texts = pc.replace_substring_regex(texts, letters, sign)
    return texts


def _patterns(column: Values) -> Iterator[str]:
    """What the commonest layouts have in common, and then the layouts that everyone knows."""
    some = pc.sort_indices(column.levels).to_numpy()[:: len(column.levels) // 2000 + 1]
    texts, weights = column.levels.take(some), column.counts[some] / column.counts[some].sum()
    layouts: dict[str, list] = {}
    shapes = _shapes(pc.utf8_slice_codeunits(texts, 0, LONGEST)).to_pylist()
    outlines = {shape: re.sub(r"([Aa9])\1+", r"\1", shape) for shape in set(shapes)}
    for text, shape, weight in zip(texts.to_pylist(), shapes, weights, strict=True):
        if len(text) < LONGEST:
            layouts.setdefault(outlines[shape], []).append((text, shape, weight))
    usual = {o: group for o, group in layouts.items() if sum(w for *_, w in group) >= USUAL}
    parts = [_pattern(outline, usual[outline]) for outline in sorted(usual)]
    if parts and all(
        "9" in o or re.fullmatch(r"\[A-Z\]\{\d+\}", p)
        for o, p in zip(sorted(usual), parts, strict=True)
    ):
        yield f"^{parts[0]}$" if len(parts) == 1 else f"^({'|'.join(parts)})$"
    yield from (
        f"^{known}$"
        for known in _KNOWN
        if re.fullmatch(known, texts[len(texts) // 2].as_py())
        or re.fullmatch(known, texts[len(texts) // 3].as_py())
    )


def _pattern(outline: str, group: list[tuple[str, str, float]]) -> str:
    runs = {shape: [len(run) for run in _RUN.findall(shape)] for shape in {s for _, s, _ in group}}
    lengths = np.array([runs[shape] for _, shape, _ in group])
    starts, weights = lengths.cumsum(1) - lengths, [weight for *_, weight in group]
    parts = []
    for i, sign in enumerate(outline):
        if sign not in _CLASSES:
            parts.append(
                f"[{sign}]"
                if sign in ".()+*?|${}"
                else re.escape(sign)
                if sign in "[]\\^"
                else sign
            )
            continue
        shares = np.bincount(lengths[:, i], weights) / sum(weights)
        length = int(shares.argmax())
        # A short number that is not padded with zeros may well be a digit shorter or longer.
        grows = (
            sign == "9"
            and length < 3
            and not any(
                t[at] == "0" and length > 1 for (t, *_), at in zip(group, starts[:, i], strict=True)
            )
        )
        is_fixed = shares[length] >= 1 - MOST_BROKEN and not grows
        parts.append(_CLASSES[sign] + (f"{{{length}}}" if is_fixed else "+"))
    return "".join(parts)
