"""A table checked against itself, so that no row is judged by a model that saw it."""

import zlib
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.encoding import Column, Reading, read_numbers, read_text
from sqlaudit.audits.flags.fitting import Settings, find_graph, fit_scorer
from sqlaudit.audits.flags.recurring import Recurring
from sqlaudit.audits.flags.scorer import Scorer
from sqlaudit.rules import Rules
from sqlaudit.rules.values import Batch

_FOLDS = 5
_PLENTY = 5_000  # with this many rows, half of them train a model nearly as well as most
_COSTLY_CELLS = 100_000  # and with this many cells, each further model takes seconds


def rows_needed(settings: Settings, columns: int) -> int:
    """About the fewest rows that leave enough once a fold is taken out."""
    needed = settings.rows_needed(columns)
    return round(needed * _FOLDS / (_FOLDS - 1) + 2 * needed**0.5)


def cross_fit(
    sample: pa.Table,
    readings: Mapping[str, Reading],
    settings: Settings,
    rules: Rules,
    names: Iterable[str],
) -> list[Scorer]:
    """One scorer for each fold, or none if there are too few rows."""
    if not readings:
        return []
    needed = settings.rows_needed(len(readings))
    plenty = min(_PLENTY, _COSTLY_CELLS // len(readings))
    count = 2 if len(sample) >= max(plenty, 3 * needed) else _FOLDS
    hashes = row_hashes(sample, readings)
    # Copies of a row share a fold. Only one of them is held out, to stand for the one judged:
    # without the others, a common row would look new.
    first = np.zeros(len(sample), bool)
    first[np.unique(hashes, return_index=True)[1]] = True
    kept = [~first | (hashes % count != fold) for fold in range(count)]
    if min(mask.sum() for mask in kept) < needed:
        return []
    order = np.random.default_rng(settings.seed).permutation(len(sample))
    folds = [sample.take(order[mask[order]]) for mask in kept]
    # The graph has seen the rows that calibrate as it has those judged, so they stay comparable.
    graph = find_graph(sample, readings, settings, rules, names)
    scorers = [
        fit_scorer(rows, readings, settings, graph, rules, for_later=False) for rows in folds
    ]
    for scorer in (scorer for scorer in scorers if scorer.recurring):  # in any fold counts
        whole = Rows.read(scorer.columns, sample)
        scorer.recurring = [
            Recurring.fit(whole, usual.column, [usual.category]) or usual
            for usual in scorer.recurring
        ]
    return scorers


def row_hashes(batch: Batch, columns: Mapping[str, Reading | Column]) -> np.ndarray:
    """A hash of each row's values, so that its fold does not depend on where it stands."""
    hashes = np.zeros(len(batch), np.uint64)
    for name, column in columns.items():
        if column.kind == "text":
            coded = read_text(batch[name]).fill_null("\0").dictionary_encode()
            sums = [zlib.crc32(text.encode()) for text in coded.dictionary.to_pylist()]
            bits = np.array(sums, np.uint64)[coded.indices]
        else:
            numbers = read_numbers(batch, name, column.kind)
            bits = np.where(np.isnan(numbers), np.pi, numbers + 0.0).view(np.uint64)
        hashes = (hashes ^ bits ^ (bits >> 32)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> 29
    return hashes >> 8
