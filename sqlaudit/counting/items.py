"""Conditions numbered in one sequence, so that patterns are rows of integers."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa

from sqlaudit.counting.attributes import Attribute, Value
from sqlaudit.counting.packing import WORD_BITS
from sqlaudit.engines import sql
from sqlaudit.engines.base import Engine
from sqlaudit.engines.sql import Expr
from sqlaudit.threads import threaded_map

NO_ITEM = -1
"""Pads a shorter pattern among longer ones."""

_NO_TEXTS = ("", "1 = 1", "all rows")
_SPELLED_AT_ONCE = 100_000


class Items:
    """An item is one value of one attribute. A pattern lists its items in rising order."""

    def __init__(
        self,
        attributes: Sequence[Attribute],
        engine: Engine,
        as_written: Callable[[Expr], Expr] = lambda tree: tree,
    ) -> None:
        """`as_written` turns a condition into the one that users are shown."""
        self.attributes = list(attributes)
        self.sizes = np.array([len(attribute.values) for attribute in attributes], dtype=np.int64)
        self._bits = [attribute.bits for attribute in attributes]
        self.bits = np.array(self._bits, dtype=np.int64)
        self.first = np.cumsum(self.sizes) - self.sizes
        self.attribute = np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.sizes)
        self.code = np.arange(self.sizes.sum()) - self.first[self.attribute]
        self._engine, self._as_written = engine, as_written
        self._texts = cache(self._write)

    def __len__(self) -> int:
        return len(self.attribute)

    def value(self, item: int) -> Value:
        return self.attributes[self.attribute[item]].values[self.code[item]]

    def name(self, item: int) -> str:
        return self.attributes[self.attribute[item]].name

    def fit_a_key(self, attributes: Iterable[int]) -> bool:
        """Whether these attributes' codes can be packed into one integer."""
        return sum(map(self._bits.__getitem__, attributes)) <= WORD_BITS

    def unpooled(self) -> np.ndarray:
        """The items that a finding can name."""
        return np.flatnonzero([not v.pooled for a in self.attributes for v in a.values])

    def condition(self, pattern: Iterable[int]) -> Expr:
        return sql.all_of(
            self.attributes[self.attribute[item]].condition(self.code[item])
            for item in pattern
            if item != NO_ITEM
        )

    def _render(self, condition: Expr) -> str:
        return self._engine.render(self._as_written(condition))

    def _write(self, item: int) -> tuple[str, str, str]:
        name, value = self.name(item), self.value(item)
        entry = json.dumps({name: value.shown}, ensure_ascii=False)[1:-1]
        condition = self.attributes[self.attribute[item]].condition(self.code[item])
        return entry, self._render(condition), value.describe(name)

    def spell(self, patterns: np.ndarray, also: Expr | None = None) -> dict[str, pa.ChunkedArray]:
        """The `pattern`, `condition` and `description` columns. Each condition requires `also`."""
        padded = stack([patterns, np.zeros((0, 1), int)])
        is_used = np.zeros(len(self) + 1, dtype=bool)  # the last is for NO_ITEM
        is_used[padded] = True
        written = [*map(self._texts, np.flatnonzero(is_used[:-1]).tolist()), _NO_TEXTS]
        entries, conditions, descriptions = zip(*written, strict=True)
        required = "" if also is None else f" AND {self._render(also)}"
        columns = {
            "pattern": _forms(entries, ", ", "{", "}"),
            "condition": _forms(conditions, " AND ", "", required),
            "description": _forms(descriptions, ", ", "", ""),
        }
        places = np.append(np.cumsum(is_used[:-1]) - 1, len(written) - 1)
        parts = np.array_split(padded, len(padded) // _SPELLED_AT_ONCE + 1)
        spelled = threaded_map(lambda part: _joined(part, places, columns.values()), parts)
        return dict(zip(columns, map(pa.chunked_array, zip(*spelled, strict=True)), strict=True))


def _forms(texts: Sequence[str], between: str, opening: str, closing: str) -> pa.Array:
    """Each text four times: within a pattern, at its end, at its start, and alone."""
    around = [*product([between, opening], ["", closing])]
    return pa.array([start + text + end for text in texts for start, end in around], pa.string())


def _joined(
    patterns: np.ndarray, places: np.ndarray, columns: Iterable[pa.Array]
) -> list[pa.Array]:
    """Taking the items' forms lays them end to end, so joining them only drops some offsets."""
    shown = patterns != NO_ITEM
    shown[:, 0] = True  # the empty pattern has a text too
    ends = np.append(0, shown.sum(axis=1).cumsum())
    chosen = 4 * places[patterns[shown]]
    chosen[ends[:-1]] += 2
    chosen[ends[1:] - 1] += 1
    joined = []
    for forms in columns:
        _, offsets, letters = forms.take(chosen).buffers()
        starts = pa.py_buffer(np.frombuffer(offsets, np.int32, len(chosen) + 1)[ends])
        joined.append(pa.StringArray.from_buffers(len(patterns), starts, letters))
    return joined


def stack(patterns: Sequence[np.ndarray]) -> np.ndarray:
    """Arrays of patterns of different lengths as one, padded with NO_ITEM."""
    width = max((part.shape[1] for part in patterns), default=1)
    stacked = np.full((sum(map(len, patterns)), width), NO_ITEM, dtype=np.int32)
    start = 0
    for part in patterns:
        stacked[start : start + len(part), : part.shape[1]] = part
        start += len(part)
    return stacked


def as_keys(rows: np.ndarray) -> np.ndarray:
    """Rows of non-negative integers as single values that sort as the rows do."""
    return np.ascontiguousarray(rows, dtype=">u4").view(f"V{4 * rows.shape[1]}").ravel()


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of small numbers, in order, and which of them each row is."""
    which, count = np.zeros(len(rows), dtype=np.int64), 1
    for position, values in enumerate(rows.T, start=1):
        span = int(values.max(initial=0)) + 1
        which *= span
        which += values
        count *= span
        if count > 2**40 or (position == rows.shape[1] and count > 8 * len(rows)):
            which = np.unique(which, return_inverse=True)[1]
            count = int(which.max()) + 1
    example = np.full(count, -1)  # marking is several times faster than sorting
    example[which] = np.arange(len(rows))
    return rows[example[example >= 0]], (np.cumsum(example >= 0) - 1)[which]
