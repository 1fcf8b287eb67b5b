"""The shape of text that is a code: 'AB-1234', a phone number, an email address."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from string import ascii_lowercase, ascii_uppercase, digits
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
_SIGNS = str.maketrans(ascii_uppercase + ascii_lowercase + digits, "A" * 26 + "a" * 26 + "9" * 10)
_REPEATS = re.compile(r"([Aa9])\1+")
_WORD = re.compile("[A-Za-z0-9]+")
_RUN = re.compile("[A-Z]+|[a-z]+|[0-9]+|.", re.S)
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
            if column.is_text and len(column.levels) >= VARIED and not column.measures:
                fitted = (cls._fitted(name, column, pattern) for pattern in _patterns(column))
                yield from islice(filter(None, fitted), 1)

    @classmethod
    def _fitted(cls, name: str, column: Values, pattern: str) -> Self | None:
        fits, counts = column.matching(pattern), column.counts
        if fits.sum() < VARIED:
            return None
        # A value with about as many rows as the others have is no accident.
        usual = np.median(counts[fits])
        also = ~fits & (counts >= max(2, usual / 4)) & (usual > 1)
        if 10 * also.sum() > fits.sum() or counts[~fits & ~also].sum() > MOST_BROKEN * counts.sum():
            return None
        shapes = _shapes(column.levels.filter(fits)).value_counts().to_pylist()
        example = min(shapes, key=lambda shape: (-shape["counts"], shape["values"]))["values"]
        others = sorted(column.levels.filter(also).to_pylist())
        return cls(name, pattern, others, example, fixed=len(shapes) == 1)

    def faults(self, column: Values) -> dict[int, tuple[str | None, dict[str, Any]]]:
        texts = column.texts(~column.matching(self.pattern)).items()
        facts = {"example": self.example}
        return {i: (self._meant(text), facts) for i, text in texts if text not in self.also}

    def _meant(self, text: str) -> str | None:
        """The same letters and digits, with the usual case, spaces and punctuation."""
        tries = [text.strip()]
        ours, theirs = (list(accumulate(map(len, _WORD.findall(x)))) for x in (text, self.example))
        # Only where the parts end alike: 2020-01-02 is not 20/20/0102.
        if self.fixed and text.isascii() and ours[-1:] == theirs[-1:] and set(ours) <= set(theirs):
            signs = iter("".join(_WORD.findall(text)))
            tries.append(re.sub("[Aa9]", lambda _: next(signs), self.example))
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
    """The column's own layout, and then the layouts that everyone knows."""
    some = pc.sort_indices(column.levels).to_numpy()[:: len(column.levels) // 2000 + 1]
    texts, shares = (
        column.levels.take(some).to_pylist(),
        column.counts[some] / column.counts[some].sum(),
    )
    layouts: dict[str, dict[str, float]] = {}
    for text, share in zip(texts, shares, strict=True):
        if len(text) < LONGEST:
            outline = _REPEATS.sub(r"\1", text.translate(_SIGNS))
            layouts.setdefault(outline, {})[text] = share
    usual = sorted(outline for outline in layouts if sum(layouts[outline].values()) >= USUAL)
    if len(usual) > 1 and all("9" in outline for outline in usual):
        # Where there are several layouts, a rarer one is no surprise. Another sign still is.
        signs = {
            _CLASSES[x].strip("[]") if x in _CLASSES else _escaped(x, "[]\\^-")
            for x in "".join(usual)
        }
        yield f"^[{''.join(sorted(signs))}]+$"
    elif len(usual) == 1:
        pattern = _pattern(usual[0], layouts[usual[0]])
        if "9" in usual[0] or re.fullmatch(r"\[A-Z\]\{\d+\}", pattern):  # a code, and no word
            yield f"^{pattern}$"
    for known in _KNOWN:
        if any(re.fullmatch(known, text) for text in texts[:: len(texts) // 5]):
            yield f"^{known}$"


def _pattern(outline: str, shares: dict[str, float]) -> str:
    """For texts of one outline, with the length of each run that has only one."""
    parts = []
    for sign, runs in zip(outline, zip(*map(_RUN.findall, shares), strict=True), strict=True):
        if sign not in _CLASSES:
            parts.append(_escaped(sign, "[]\\^.()+*?|${}"))
            continue
        lengths = np.bincount([len(run) for run in runs], list(shares.values()))
        length = int(lengths.argmax())
        is_fixed = lengths[length] >= (1 - MOST_BROKEN) * lengths.sum()
        if not is_fixed or (sign == "9" and _may_grow(runs, length)):
            parts.append(f"{_CLASSES[sign]}+")
        else:
            parts.append(_CLASSES[sign] + f"{{{length}}}" * (length > 1))
    return "".join(parts)


def _escaped(sign: str, special: str) -> str:
    return f"\\{sign}" if sign in special else sign


def _may_grow(numbers: Sequence[str], length: int) -> bool:
    """Whether they are not padded with zeros, and either short or just past 999, say."""
    longer = [int(number) for number in numbers if len(number) > length]
    counts_on = bool(longer) and max(longer) < 1.2 * 10**length
    return not any(n[0] == "0" and len(n) > 1 for n in numbers) and (length < 3 or counts_on)
