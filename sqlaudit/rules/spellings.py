"""Rare spellings of a far commoner text value.

Values are compared by their form, in which every number is the one digit 0. So values that differ
only in digits are the same, and '12 tabelts' is a rare spelling of '30 tablets'.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA, Levenshtein
from rapidfuzz.process import cdist, cpdist

from sqlaudit.engines.sql import Expr
from sqlaudit.rules import terms
from sqlaudit.rules.rule import ValueRule
from sqlaudit.rules.values import Columns, Values
from sqlaudit.sources.source import Source

COMMON = 10  # rows of a form that others may misspell
ESTABLISHED = 3
FAR_COMMONER = 25  # times, for a spelling that repeats
MAX_COMMON_FORMS = 1_000
MAX_EDITS = 3
LETTERS_PER_EDIT = 4
LETTERS_PER_EDIT_IF_OPEN = 10
CHUNK = 10_000
NUMBER = r"[0-9]+(?:[.,][0-9]+)*"


@dataclass(frozen=True)
class Spelling(ValueRule):
    """`repeated` has the rows of each form that repeats, commonest first.

    For each form that many rows have, `common` has its commonest value, whether that is nearly its
    only one, and the edits to the nearest other real form.
    """

    kind = "spelling"
    saved_as = ("column", "repeated", "common", "letters_per_edit", "most_rows", "slips")
    routine, widespread = True, None

    column: str
    repeated: dict[str, int]
    common: dict[str, list]
    letters_per_edit: int
    most_rows: int  # that one misspelling may have
    slips: list[str]  # those that the sample held

    @classmethod
    def learn(cls, sample: Columns) -> Iterator[Self]:
        """For each text column in which most rows have a common form."""
        for name, column in (
            (name, x) for name, x in sample.items() if x.is_text and not x.measures
        ):
            forms = Values(_forms(column.levels))
            counts = np.bincount(forms.codes, column.counts, len(forms.levels)).astype(int)
            if not counts.sum() or counts[counts >= COMMON].sum() < counts.sum() / 2:
                continue
            rows = dict(zip(forms.levels.to_pylist(), counts.tolist(), strict=True))
            ranked = sorted((form for form in rows if rows[form] > 1), key=lambda f: (-rows[f], f))
            repeated = {form: rows[form] for form in ranked}
            by_rows = pa.table({"rows": -column.counts, "text": column.levels})
            order = pc.sort_indices(by_rows, [("rows", "ascending"), ("text", "ascending")])
            firsts = order.to_numpy()[np.unique(forms.codes[order], return_index=True)[1]]
            examples = dict(zip(rows, column.levels.take(firsts).to_pylist(), strict=True))
            alone = dict(zip(rows, (column.counts[firsts] >= 0.9 * counts).tolist(), strict=True))
            common = {f: [examples[f], alone[f], room] for f, room in _rooms(repeated).items()}
            rule = cls(name, repeated, common, LETTERS_PER_EDIT, sample.rows, [])

            slips = list(rule.meant(column.levels.take(firsts)))
            # Slips of the hand scatter, so one that keeps coming back alone is a word of its own.
            rule = replace(rule, most_rows=len(slips) + 1)
            # Where rare values that resemble nothing keep turning up, some resemble one by chance.
            rare = counts < ESTABLISHED
            is_open = rare[slips].sum() < rare.sum() / 2
            rule = replace(rule, letters_per_edit=LETTERS_PER_EDIT_IF_OPEN) if is_open else rule
            misspelt = list(rule.meant(column.levels)) if slips else []
            yield replace(rule, slips=sorted(column.levels[i].as_py() for i in misspelt))

    def faults(self, column: Values) -> dict[int, tuple[str | None, dict[str, Any]]]:
        found = {}
        for level, form in self.meant(column.levels).items():
            example, alone, _ = self.common[form]
            found[level] = (
                example if alone else None,
                {"example": example, "rows": self.repeated[form]},
            )
        return found

    def holds(self, source: Source) -> Expr | None:
        return terms.negated(terms.among(source, self.column, self.slips)) if self.slips else None

    def meant(self, texts: pa.Array) -> dict[int, str]:
        """By position, the common form that each misspelt text misses."""
        coded, targets = Values(_forms(texts)), list(self.common)
        forms = coded.levels.to_pylist()
        rows = np.array([self.repeated.get(form, 1) for form in forms])
        rare = np.flatnonzero(rows <= np.sqrt(sum(self.repeated.values())) / 2)
        near = {}
        for chunk in np.split(rare, range(CHUNK, len(rare), CHUNK)):
            edits = _edits([forms[i] for i in chunk], targets)
            close = edits.min(axis=1) <= MAX_EDITS
            for i, target in zip(chunk[close].tolist(), edits[close].argmin(axis=1), strict=True):
                if rows[i] == 1 or self.repeated[targets[target]] >= FAR_COMMONER * rows[i]:
                    near[i] = targets[target]
        found = {i: coded.codes[i] for i in np.flatnonzero(np.isin(coded.codes, list(near)))}
        return {
            int(i): near[code]
            for i, code in found.items()
            if self._is_slip(texts[i].as_py(), forms[code], near[code])
        }

    def _is_slip(self, text: str, form: str, common: str) -> bool:
        typed, meant = _tidy(form), _tidy(common)
        if typed == meant:
            return len(meant) > 1
        example, _, room = self.common[common]
        edits = OSA.distance(typed, meant)
        allowed = (min(len(text), len(example)) + 1) // self.letters_per_edit
        scattered = self.repeated.get(form, 1) <= self.most_rows
        return (
            scattered
            and edits <= min(allowed, room - 1)
            and not _is_other_word(typed, meant, edits)
        )


def _rooms(repeated: dict[str, int]) -> dict[str, int]:
    """For each common form, the edits to the nearest form with too many rows to be its slip."""
    real = [form for form, rows in repeated.items() if rows >= ESTABLISHED][: 5 * MAX_COMMON_FORMS]
    common = [form for form in real if repeated[form] >= COMMON][:MAX_COMMON_FORMS]
    rows = np.array([repeated[form] for form in real])
    edits = _edits(common, real)
    rivals = (edits > 0) & (rows * FAR_COMMONER > rows[: len(common), None])
    rooms = edits.min(axis=1, where=rivals, initial=MAX_EDITS + 1)
    # Among codes, which lie close together, being close to one means nothing.
    rooms = np.minimum(rooms, np.quantile(rooms, 0.25, method="higher"))
    return dict(zip(common, rooms.tolist(), strict=True))


def are_near(typed: pa.Array, meant: pa.Array) -> np.ndarray:
    """Whether each pair differs in at most a third of its letters, and not only in digits."""
    edits = cpdist(typed.to_pylist(), meant.to_pylist(), scorer=OSA.normalized_distance)
    return (edits < 0.34) & pc.not_equal(_forms(typed), _forms(meant)).to_numpy(False)


def _is_other_word(typed: str, meant: str, edits: int) -> bool:
    """Whether the difference is one that people intend: 'disagree', 'northeast', 'type ii'."""
    places = [edit.dest_pos for edit in Levenshtein.editops(typed, meant)]
    if edits > 1 and np.ptp(places) <= edits:  # a syllable, where slips would lie apart
        return True
    ours, theirs = (set(re.findall(r"\w+|[-+<>=]", text)) for text in (typed, meant))
    changed = ours ^ theirs
    labels = all(len(word) <= 3 and "0" not in word for word in changed)
    return bool(changed and labels and ours & theirs)


def _forms(levels: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(levels, NUMBER, "0")


def _tidy(form: str) -> str:
    return " ".join(form.casefold().split())


def _edits(forms: list[str], others: list[str]) -> np.ndarray:
    return cdist(
        forms, others, scorer=OSA.distance, processor=_tidy, score_cutoff=MAX_EDITS, dtype=np.int8
    )
