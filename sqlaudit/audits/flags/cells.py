"""The cells of a batch with their evidence: the dear part, which only flagged rows need."""

import json
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.audits.flags.causes import Expected, expectations, find_causes
from sqlaudit.audits.flags.columns import OTHER, read_numbers, read_text
from sqlaudit.audits.flags.levels import Batch
from sqlaudit.audits.flags.rows import Rows
from sqlaudit.audits.flags.scorer import CERTAIN, Scorer

CELL = pa.schema(
    [
        ("column_name", pa.string()),
        ("value", pa.string()),
        ("expected", pa.string()),
        ("low", pa.float64()),
        ("high", pa.float64()),
        ("score", pa.float64()),
        ("flagged", pa.bool_()),
        ("suspect", pa.bool_()),
        ("is_cause", pa.bool_()),
        ("context", pa.string()),
        ("reason", pa.string()),
    ]
)
CELLS = CELL.append(pa.field("row", pa.int64()))  # its position in the batch
DETAILS = pa.schema(
    [("flagged_cells", pa.int32()), ("cause", pa.string()), ("cells", pa.list_(pa.struct(CELL)))]
)

_NOTHING = pa.scalar("")
_NAMED = 3  # columns in a sentence


class Texts:
    """A batch's values as text, each column converted once."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.exact = cache(lambda name: read_text(batch[name]))
        self._json = cache(self._as_json)

    def context(self, names: Sequence[str], index: np.ndarray) -> pa.Array:
        """JSON objects from each of the columns to its value."""
        members = [self._json(name).take(index) for name in names]
        inside = pc.binary_join_element_wise(*members, ", ") if names else pa.repeat("", len(index))
        return _join("{", inside, "}")

    def _as_json(self, name: str) -> pa.Array:
        text, kind = self.exact(name), self.batch[name].type
        if pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_boolean(kind):
            values = text
        elif pa.types.is_floating(kind):
            values = pc.if_else(pc.ends_with(text, "inf"), _join('"', text, '"'), text)
        else:
            coded = text.dictionary_encode()
            quoted = [json.dumps(v, ensure_ascii=False) for v in coded.dictionary.to_pylist()]
            values = pa.array(quoted, pa.string()).take(coded.indices)
        return _join(json.dumps(name, ensure_ascii=False), ": ", values.fill_null("null"))


def list_cells(scorer: Scorer, batch: Batch, everything: bool = False) -> pa.Table:
    """The flagged cells of a batch, or all of them, as `CELLS`."""
    rows, texts = Rows.read(scorer.columns, batch), Texts(batch)
    scores = scorer.cell_scores(rows)
    flagged = scores > scorer.threshold
    repairs = np.full(scores.shape, np.inf)
    wanted = []
    for position, name in enumerate(scorer.columns):
        if len(index := np.flatnonzero(flagged[position] | everything)):
            expected = expectations(scorer, rows.take(index), name)
            repairs[position, index] = expected.value
            wanted.append((position, name, index, expected))
    causes = find_causes(scorer, rows, scores, repairs)
    parts = [CELLS.empty_table()]
    for position, name, index, expected in wanted:
        shown = _Shown(scorer, rows, texts, name, index, expected)
        numeric = scorer.columns[name].kind == "number"
        ends = (expected.low, expected.high)
        part = [
            pa.repeat(name, len(index)),
            texts.exact(name).take(index),
            shown.value,
            *(pa.array(end, mask=np.isnan(end) | (not numeric)) for end in ends),
            scores[position, index],
            flagged[position, index],
            np.zeros(len(index), bool),
            causes[index] == position,
            texts.context(scorer.boundaries[name], index),
            shown.sentences(scores[position, index]),
            index,
        ]
        parts.append(pa.table(part, schema=CELLS))
    return pa.concat_tables(parts)


def by_row(cells: pa.Table, rows: int) -> pa.RecordBatch:
    """`CELLS` gathered into `DETAILS`, one for each row of the batch."""
    cells = cells.sort_by("row")
    owners = cells["row"].to_numpy()
    is_cause, flagged = (np.asarray(cells[name], bool) for name in ("is_cause", "flagged"))
    causes = np.full(rows, -1)
    causes[owners[is_cause]] = np.flatnonzero(is_cause)
    offsets = owners.searchsorted(np.arange(rows + 1)).astype(np.int32)
    parts = [cells[name].combine_chunks() for name in CELL.names]
    details = [
        np.bincount(owners[flagged], minlength=rows).astype(np.int32),
        parts[0].take(pa.array(causes, mask=causes < 0)),
        pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(parts, fields=CELL)),
    ]
    return pa.record_batch(details, DETAILS)


class _Shown:
    """Some cells of one column, in words."""

    def __init__(
        self,
        scorer: Scorer,
        rows: Rows,
        texts: Texts,
        name: str,
        index: np.ndarray,
        expected: Expected,
    ) -> None:
        self.scorer, self.rows, self.texts = scorer, rows, texts
        self.column, self.index, self.expected = scorer.columns[name], index, expected
        since = self.column.since
        origin = read_numbers(texts.batch, since, "date")[index] if since else 0
        # A heavy tail's range can reach far past anything seen, which would only puzzle a reader.
        least, most = self.column.seen
        low = np.where(expected.value >= least, np.maximum(expected.low, least), expected.low)
        high = np.where(expected.value <= most, np.minimum(expected.high, most), expected.high)
        if step := self.column.step * (self.column.kind == "number"):  # only values that would pass
            low, high = np.ceil(low / step) * step, np.floor(high / step) * step
            low[low >= high] = np.nan
        shown = (self.column.show(x + origin) for x in (expected.value, low, high))
        self.value, self.low, self.high = shown

    def sentences(self, scores: np.ndarray) -> pa.Array:
        """One for each flagged cell, and null for the others."""
        column, expected = self.column, self.expected
        value = pc.if_else(np.isnan(expected.value), "NULL", self._quoted(self.value, column.name))
        if column.continuous:
            ranged = _join("about ", self.value, " (", self.low, " to ", self.high, ")")
            value = pc.coalesce(ranged, value)
        unusual = pc.coalesce(_join("where ", value, " is expected"), "which is unusual")
        given = pa.repeat("", len(self.index))
        for position, clause in self._clauses():
            given = pc.if_else(expected.judge == position, clause, given)
        actual = self.rows.values[column.name][self.index]
        beyond = "out of the range that the model saw"
        if column.kind != "text" and not column.since:
            beyond += " ({} to {})".format(*column.show(np.array(column.seen)).to_pylist())
        unseen = pa.array(["which the model never saw", "which is not a finite number", beyond])
        outside = column.kind != "text" and (actual < column.seen[0]) | (actual > column.seen[1])
        unseen = unseen.take(np.select([np.isinf(actual), outside], [1, 2]))
        new = (self.rows.codes(column.name)[self.index] == OTHER) & (not column.continuous)
        verdict = pc.if_else(new | (scores == CERTAIN), unseen, _join(unusual, given))
        sentence = _join(column.name, " is ", self._actual(column.name), ", ", verdict, ".")
        return pc.if_else(scores > self.scorer.threshold, sentence, None)

    def _clauses(self) -> Iterator[tuple[int, pa.Array]]:
        since = [self.column.since] if self.column.since else []
        for position in np.unique(self.expected.judge[self.expected.judge >= 0]):
            if names := [*since, *self.scorer.judges[position].context][:_NAMED]:
                joints = [" given ", *[", "] * (len(names) - 2), " and "]
                parts = zip(joints, names, strict=False)
                yield position, _join(*(_join(j, n, " = ", self._actual(n)) for j, n in parts))

    def _actual(self, name: str) -> pa.Array:
        text, column = self.texts.exact(name).take(self.index), self.scorer.columns.get(name)
        if column and column.kind == "number" and column.continuous and not column.step:
            text = pc.coalesce(column.show(self.rows.values[name][self.index]), text)
        return self._quoted(text, name).fill_null("NULL")

    def _quoted(self, text: pa.Array, name: str) -> pa.Array:
        column = self.scorer.columns.get(name)
        return _join("'", text, "'") if column and column.kind == "text" else text


def _join(*parts: pa.Array | str) -> pa.Array:
    """The texts end to end; null where any is."""
    texts = (pa.scalar(part, pa.string()) if isinstance(part, str) else part for part in parts)
    return pc.binary_join_element_wise(*texts, _NOTHING)
