"""Rare spellings of a far commoner text value.

Values are compared by their form, in which every number is the one digit 0. So values that differ
only in digits are the same, and '12 tabelts' is a rare spelling of '30 tablets'.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist, cpdist

from sqlaudit.audits.flags.levels import MISSING, encode, is_text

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
class Common:
    """A form that many rows have. Another real form of the column is `room` edits from it."""

    form: str
    rows: int
    example: str
    has_one_value: bool
    room: int

    @property
    def expected(self) -> str | None:
        return self.example if self.has_one_value else None

    @property
    def reason(self) -> str:
        if self.has_one_value:
            return f"it looks like a misspelling of {self.example!r}, which {self.rows:,} rows have"
        return f"it just misses a form that {self.rows:,} rows have, as in {self.example!r}"


@dataclass(frozen=True)
class Spellings:
    """A text column's common forms, commonest first, and the rows of each form that repeats."""

    common: list[Common]
    repeated: dict[str, int]
    rows: int
    letters_per_edit: int

    def misspelt(self, column: pa.Array | pa.ChunkedArray) -> dict[int, Common]:
        """The rows that hold a rare spelling, each with the form that it misses."""
        codes, levels = encode(column)
        form_codes, forms = encode(_forms(levels))
        near = self.near(forms.to_pylist())
        meant = {}
        for level in np.flatnonzero(np.isin(form_codes, list(near))).tolist():
            form = int(form_codes[level])
            if self.is_slip(levels[level].as_py(), forms[form].as_py(), near[form]):
                meant[level] = near[form]
        rows = np.flatnonzero(np.isin(codes, list(meant)))
        return {row: meant[codes[row]] for row in rows.tolist()}

    def near(self, forms: list[str]) -> dict[int, Common]:
        """By position, the rare forms that have a far commoner one within a few edits."""
        rows = np.array([self.repeated.get(form, 1) for form in forms])
        rare = np.flatnonzero(rows <= np.sqrt(self.rows) / 2)
        targets = [common.form for common in self.common]
        found = {}
        for chunk in np.split(rare, range(CHUNK, len(rare), CHUNK)):
            edits = _edits([forms[i] for i in chunk], targets)
            close = edits.min(axis=1) <= MAX_EDITS
            for i, target in zip(chunk[close].tolist(), edits[close].argmin(axis=1), strict=True):
                if rows[i] == 1 or self.common[target].rows >= FAR_COMMONER * rows[i]:
                    found[i] = self.common[target]
        return found

    def is_slip(self, value: str, form: str, common: Common) -> bool:
        typed, meant = _tidy(form), _tidy(common.form)
        if typed == meant:
            return len(meant) > 1
        edits = OSA.distance(typed, meant)
        length = min(len(value), len(common.example))
        allowed = (length + 1) // self.letters_per_edit
        return edits <= allowed and edits < common.room and not _is_other_word(typed, meant)


def find_spellings(column: pa.ChunkedArray) -> Spellings | None:
    """None unless the column is text, and most of its rows have a common form."""
    if not is_text(column.type):
        return None
    codes, levels = encode(column)
    level_rows = np.bincount(codes[codes != MISSING], minlength=len(levels))
    form_codes, form_levels = encode(_forms(levels))
    form_rows = np.bincount(form_codes, level_rows, len(form_levels)).astype(int)
    total = int(form_rows.sum())
    if not total or form_rows[form_rows >= COMMON].sum() < total / 2:
        return None
    forms = form_levels.to_pylist()
    rows = dict(zip(forms, form_rows.tolist(), strict=True))
    ranked = sorted((form for form in forms if rows[form] > 1), key=lambda f: (-rows[f], f))
    repeated = {form: rows[form] for form in ranked}

    by_rows = pa.table({"rows": level_rows, "text": levels})
    order = pc.sort_indices(by_rows, [("rows", "descending"), ("text", "ascending")]).to_numpy()
    firsts = order[np.unique(form_codes[order], return_index=True)[1]]
    examples = dict(zip(forms, firsts, strict=True))
    common = []
    for form, room in _rooms(repeated).items():
        level = examples[form]
        has_one_value = bool(level_rows[level] >= 0.9 * rows[form])
        common.append(Common(form, rows[form], levels[level].as_py(), has_one_value, room))

    spellings = Spellings(common, repeated, total, LETTERS_PER_EDIT)
    # Where rare values that resemble nothing keep turning up, some resemble one by chance.
    rare = [form for form in forms if rows[form] < ESTABLISHED]
    slips = sum(
        spellings.is_slip(levels[examples[rare[i]]].as_py(), rare[i], meant)
        for i, meant in spellings.near(rare).items()
    )
    if slips < len(rare) / 2:
        return replace(spellings, letters_per_edit=LETTERS_PER_EDIT_IF_OPEN)
    return spellings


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


def _is_other_word(typed: str, meant: str) -> bool:
    """Whether the difference is one that people intend: 'inactive', 'type ii', 'grade b+'."""
    shorter, longer = sorted((typed, meant), key=len)
    if len(longer) - len(shorter) > 1 and (longer.endswith(shorter) or longer.startswith(shorter)):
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
