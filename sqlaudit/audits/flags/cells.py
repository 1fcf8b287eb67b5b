"""The cells of a batch with their evidence: the dear part, which only flagged rows need."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.audits.flags.causes import (
    Expected,
    drivers,
    expectations,
    find_causes,
    fitting_repairs,
)
from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.encoding import OTHER, read_numbers, read_text
from sqlaudit.audits.flags.scorer import CERTAIN, Scorer
from sqlaudit.rules import Rule
from sqlaudit.rules.values import Batch, Columns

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

_FEW_ROWS = 30
_NAMED = 3  # columns of a reason's context


class Reason(NamedTuple):
    """Why a cell is flagged. Values are text, no more precise than their column."""

    kind: str
    """`unexpected`, `unusual` (no better value to offer), `new`, `rare`, `infinite` or `beyond`."""
    column: str
    value: str | None
    expected: str | None
    low: str | None
    high: str | None
    given: list[tuple[str, str | None, int]]
    """The values that drove it, each with its reference rows if those are few, or else -1."""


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
    scorer: Scorer,
    batch: Batch,
    rows: Rows,
    rules: Sequence[Rule],
    word: Callable[[Reason], str],
    everything: bool,
) -> pa.Table:
    """The flagged cells of a batch, or all of them, as `CELLS`."""
    texts, scores = Texts(batch), scorer.cell_scores(rows)
    flagged = scores > scorer.threshold
    repairs = np.full(scores.shape, np.inf)
    wanted = []
    for position, name in enumerate(scorer.columns):
        if len(index := np.flatnonzero(flagged[position] | everything)):
            expected = expectations(scorer, rows.take(index), name)
            repairs[position, index] = expected.value
            wanted.append((position, scorer.columns[name], index, expected))
    causes = find_causes(scorer, rows, scores, repairs)
    repairs = fitting_repairs(scorer, rows, flagged, repairs)
    parts = [CELLS.empty_table()]
    for position, column, index, expected in wanted:
        name, marked, values = column.name, flagged[position, index], repairs[position, index]
        origin = np.zeros(len(index))
        if column.since:
            origin = read_numbers(batch, column.since, "date")[index]
        values[_breaking(rules, batch, index, name, column.typed(values + origin))] = np.inf
        opinion = Expected(*(x[marked] for x in expected._replace(value=values)))
        reasons = np.full(len(index), None)
        found = _reasons(
            scorer, rows, texts, name, index[marked], opinion, scores[position], origin[marked]
        )
        reasons[marked] = [word(reason) for reason in found]
        ends = (expected.low, expected.high)
        part = [
            pa.repeat(name, len(index)),
            texts.exact(name).take(index),
            column.show(values + origin),
            *(pa.array(end, mask=np.isnan(end) | (column.kind != "number")) for end in ends),
            scores[position, index],
            marked,
            np.zeros(len(index), bool),
            causes[index] == position,
            texts.context(scorer.boundaries[name], index),
            pa.array(reasons, pa.string()),
            index,
        ]
        parts.append(pa.table(part, schema=CELLS))
    return pa.concat_tables(parts)


def _breaking(
    rules: Sequence[Rule], batch: Batch, index: np.ndarray, name: str, values: pa.Array
) -> np.ndarray:
    """Which of these rows would break a learned rule, with these values in that column."""
    involved = [
        rule
        for rule in rules
        if name in rule.columns and len(rule.columns) > 1 and not rule.declared
    ]
    if not involved:
        return np.zeros(len(index), bool)
    repaired = Columns(batch.take(index).drop_columns(name).append_column(name, values))
    return np.any([rule.broken(repaired) for rule in involved], axis=0)


def _reasons(
    scorer: Scorer,
    rows: Rows,
    texts: Texts,
    name: str,
    index: np.ndarray,
    expected: Expected,
    scores: np.ndarray,
    origin: np.ndarray,
) -> Iterator[Reason]:
    @cache
    def shown(name: str) -> list[str | None]:
        text, column = texts.exact(name).take(index), scorer.columns.get(name)
        if column and column.kind == "number" and column.continuous and not column.step:
            text = pc.coalesce(column.show(rows.values[name][index]), text)
        return text.to_pylist()

    @cache
    def support(name: str) -> list[int]:
        if not (column := scorer.columns.get(name)) or column.continuous:
            return [-1] * len(index)
        counts = column.counts[rows.codes(name)[index]]
        return np.where(counts < min(_FEW_ROWS, column.counts.sum() / 20), counts, -1).tolist()

    column, actual = scorer.columns[name], rows.values[name][index]
    least, most = column.seen
    ruled_out = (scores[index] == CERTAIN) | (not column.continuous) & (
        column.codes(actual) == OTHER
    )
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
    figures = expected.value, np.where(beyond, least, low), np.where(beyond, most, high)
    value, low, high = (column.show(x + origin).to_pylist() for x in figures)
    driven: dict[int, list[str]] = {}
    for judge in np.unique(expected.judge[expected.judge >= 0]):
        mine = np.flatnonzero(expected.judge == judge)
        driven |= zip(
            mine.tolist(),
            drivers(scorer.judges[judge], rows.take(index[mine]), scorer.threshold),
            strict=True,
        )
    for i, kind in enumerate(np.select(list(kinds.values()), list(kinds), "unexpected").tolist()):
        names = [*column.sources[1:], *driven.get(i, ())][:_NAMED]
        given = [(other, shown(other)[i], support(other)[i]) for other in names]
        yield Reason(kind, name, shown(name)[i], value[i], low[i], high[i], given)


def _join(*parts: pa.Array | str) -> pa.Array:
    """The texts end to end; null where any is."""
    texts = (pa.scalar(part, pa.string()) if isinstance(part, str) else part for part in parts)
    return pc.binary_join_element_wise(*texts, "")
