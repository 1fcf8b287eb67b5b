"""A table checked against itself, so that no row is judged by a model that saw it."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.audits.flags.cells import CELLS, Texts, list_cells
from sqlaudit.audits.flags.choosing import Reading
from sqlaudit.audits.flags.columns import read_numbers, read_text
from sqlaudit.audits.flags.fitting import Settings, fit_scorer
from sqlaudit.audits.flags.levels import Batch
from sqlaudit.audits.flags.scorer import VERDICTS, Scorer
from sqlaudit.audits.flags.suspects import Suspect, Suspects

_FOLDS = 5
_PLENTY = 5_000  # with this many rows, half of them train a model nearly as well as most
_COSTLY_CELLS = 100_000  # and with this many cells, each further model takes seconds


@dataclass
class SelfCheck:
    """Each row goes to the scorer that was fitted without its fold. Suspects are always flagged.

    There are no scorers if the table is too small to calibrate one.
    """

    suspects: Suspects
    readings: dict[str, Reading]
    seed: int
    scorers: list[Scorer]

    def verdicts(self, batch: Batch) -> pa.RecordBatch:
        flagged, suspect = np.zeros((2, len(batch)), bool)
        scores, p_values = np.full((2, len(batch)), np.nan)
        for scorer, index in self._folds(batch):
            part = scorer.verdicts(batch.select(scorer.inputs).take(index))
            flagged[index], scores[index] = part["flagged"], part["row_score"]
            p_values[index] = part["p_value"]
        suspect[[s.row for found in self.suspects.check(batch).values() for s in found]] = True
        numbers = (pa.array(values, from_pandas=True) for values in (scores, p_values))
        return pa.record_batch([flagged | suspect, suspect, *numbers], VERDICTS)

    def cells(self, batch: Batch, everything: bool = False) -> pa.Table:
        parts = [CELLS.empty_table()]
        for scorer, index in self._folds(batch):
            part = list_cells(scorer, batch.select(scorer.inputs).take(index), everything)
            parts.append(part.drop_columns("row").append_column("row", [index[part["row"]]]))
        return _overrule(pa.concat_tables(parts), self.suspects.check(batch), Texts(batch))

    def _folds(self, batch: Batch) -> Iterator[tuple[Scorer, np.ndarray]]:
        if self.scorers:
            folds = _hashes(batch, self.readings, self.seed) % len(self.scorers)
            for fold, scorer in enumerate(self.scorers):
                if len(index := np.flatnonzero(folds == fold)):
                    yield scorer, index


def rows_needed(settings: Settings, columns: int) -> int:
    """About the fewest rows that leave enough once a fold is taken out."""
    needed = settings.rows_needed(columns)
    return round(needed * _FOLDS / (_FOLDS - 1) + 2 * needed**0.5)


def cross_fit(
    sample: pa.Table, readings: Mapping[str, Reading], settings: Settings, unused: Sequence[str]
) -> list[Scorer]:
    """One scorer for each fold, or none if there are too few rows."""
    needed = settings.rows_needed(len(readings))
    plenty = min(_PLENTY, _COSTLY_CELLS // len(readings))
    count = 2 if len(sample) >= max(plenty, 3 * needed) else _FOLDS
    hashes = _hashes(sample, readings, settings.seed)
    # Copies of a row share a fold. Only one of them is held out, to stand for the one judged:
    # without the others, a common row would look new.
    first = np.zeros(len(sample), bool)
    first[np.unique(hashes, return_index=True)[1]] = True
    kept = [~first | (hashes % count != fold) for fold in range(count)]
    if min(mask.sum() for mask in kept) < needed:
        return []
    order = np.random.default_rng(settings.seed).permutation(len(sample))
    return [
        fit_scorer(sample.take(order[mask[order]]), readings, settings, unused) for mask in kept
    ]


def _hashes(batch: Batch, readings: Mapping[str, Reading], seed: int) -> np.ndarray:
    """A hash of each row's values, so that its fold does not depend on where it stands."""
    hashes = np.full(len(batch), seed, np.uint64)
    for name, (kind, _) in readings.items():
        if kind == "text":
            coded = read_text(batch[name]).fill_null("\0").dictionary_encode()
            sums = [zlib.crc32(text.encode()) for text in coded.dictionary.to_pylist()]
            bits = np.array(sums, np.uint64)[coded.indices]
        else:
            numbers = read_numbers(batch, name, kind)
            bits = np.where(np.isnan(numbers), np.pi, numbers + 0.0).view(np.uint64)
        hashes = (hashes ^ bits ^ (bits >> 32)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> 29
    return hashes >> 8


def _overrule(cells: pa.Table, suspects: Mapping[str, list[Suspect]], texts: Texts) -> pa.Table:
    """A suspect takes the place of the model's word on its cell, and is its row's cause."""
    if not suspects:
        return cells
    found = {(suspect.row, name): suspect for name in suspects for suspect in suspects[name]}
    touched = pc.is_in(cells["row"], pa.array([row for row, _ in found]))
    merged = {(c["row"], c["column_name"]): c for c in cells.filter(touched).to_pylist()}
    for (row, name), suspect in found.items():
        value = texts.exact(name)[row].as_py()
        shown = value if value is None or suspect.kind == "extreme" else f"'{value}'"
        if suspect.kind == "extreme" and pa.types.is_floating(texts.batch[name].type):
            shown = f"{float(value):.10g}"
        joint = ", but " if suspect.kind == "dependency" else ": "
        merged[row, name] = merged.get((row, name), {"is_cause": False}) | {
            "row": row,
            "column_name": name,
            "value": value,
            "flagged": True,
            "suspect": True,
            "context": texts.context(suspect.context, np.array([row]))[0].as_py(),
            "reason": f"{name} is {'NULL' if shown is None else shown}{joint}{suspect.reason}.",
        }
        if suspect.expected is not None:
            merged[row, name] |= {"expected": suspect.expected, "low": None, "high": None}
    blamed: dict[int, str] = {}
    for row, name in sorted(found, key=lambda cell: (not merged[cell]["is_cause"], cell[1])):
        blamed.setdefault(row, name)
    records = [cell | {"is_cause": blamed[row] == name} for (row, name), cell in merged.items()]
    return pa.concat_tables(
        [cells.filter(pc.invert(touched)), pa.Table.from_pylist(records, CELLS)]
    )
