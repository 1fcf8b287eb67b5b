"""The cells of a batch with their evidence: the dear part, which only flagged rows need."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.audits.flags.causes import Expected, expectations, find_causes
from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.encoding import OTHER, read_numbers, read_text
from sqlaudit.audits.flags.scorer import CERTAIN, Scorer
from sqlaudit.rules.values import Batch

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

_NAMED = 3  # columns of a reason's context


class Reason(NamedTuple):
    """Why a cell is flagged. Values are text, no more precise than their column."""

    kind: str
    """`unexpected`, or `unusual` with no better value to offer; `new`, `infinite` or `beyond`."""
    column: str
    value: str | None
    expected: str | None
    low: str | None
    high: str | None
    given: list[tuple[str, str | None]]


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


def list_cells(
    scorer: Scorer, batch: Batch, word: Callable[[Reason], str], everything: bool
) -> pa.Table:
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
        reasons = list(
            _reasons(scorer, rows, texts, name, index, expected, scores[position, index])
        )
        marked = flagged[position, index]
        numeric = scorer.columns[name].kind == "number"
        ends = (expected.low, expected.high)
        part = [
            pa.repeat(name, len(index)),
            texts.exact(name).take(index),
            [reason.expected for reason in reasons],
            *(pa.array(end, mask=np.isnan(end) | (not numeric)) for end in ends),
            scores[position, index],
            marked,
            np.zeros(len(index), bool),
            causes[index] == position,
            texts.context(scorer.boundaries[name], index),
            [word(reason) if mark else None for reason, mark in zip(reasons, marked, strict=True)],
            index,
        ]
        parts.append(pa.table(part, schema=CELLS))
    return pa.concat_tables(parts)


def _reasons(
    scorer: Scorer,
    rows: Rows,
    texts: Texts,
    name: str,
    index: np.ndarray,
    expected: Expected,
    scores: np.ndarray,
) -> Iterator[Reason]:
    @cache
    def shown(name: str) -> list[str | None]:
        text, column = texts.exact(name).take(index), scorer.columns.get(name)
        if column and column.kind == "number" and column.continuous and not column.step:
            text = pc.coalesce(column.show(rows.values[name][index]), text)
        return text.to_pylist()

    column, actual = scorer.columns[name], rows.values[name][index]
    least, most = column.seen
    ruled_out = (scores == CERTAIN) | (not column.continuous) & (column.codes(actual) == OTHER)
    beyond = ruled_out & (column.kind != "text") & ((actual < least) | (actual > most))
    kinds = {
        "infinite": np.isinf(actual),
        "beyond": beyond,
        "new": ruled_out,
        "unusual": np.isinf(expected.value),
    }
    # A heavy tail's range can reach far past anything seen, which would only puzzle a reader.
    low = np.where(expected.value >= least, np.maximum(expected.low, least), expected.low)
    high = np.where(expected.value <= most, np.minimum(expected.high, most), expected.high)
    if step := column.step * (column.kind == "number"):  # only values that would pass
        low, high = np.ceil(low / step) * step, np.floor(high / step) * step
    low[(low >= high) | (not column.continuous)] = np.nan
    origin = read_numbers(texts.batch, column.since, "date")[index] if column.since else 0
    figures = expected.value, np.where(beyond, least, low), np.where(beyond, most, high)
    value, low, high = (column.show(x + origin).to_pylist() for x in figures)
    for i, kind in enumerate(np.select(list(kinds.values()), list(kinds), "unexpected").tolist()):
        context = scorer.judges[expected.judge[i]].context if expected.judge[i] >= 0 else []
        given = [(other, shown(other)[i]) for other in [*column.sources[1:], *context][:_NAMED]]
        yield Reason(kind, name, shown(name)[i], value[i], low[i], high[i], given)


def _join(*parts: pa.Array | str) -> pa.Array:
    """The texts end to end; null where any is."""
    texts = (pa.scalar(part, pa.string()) if isinstance(part, str) else part for part in parts)
    return pc.binary_join_element_wise(*texts, "")
