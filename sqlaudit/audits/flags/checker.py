"""The model's verdicts and the rules' together, as the functions of a batch that an engine runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.audits.flags.cells import CELL, CELLS, Reason, Texts, list_cells
from sqlaudit.audits.flags.crossfit import row_hashes
from sqlaudit.audits.flags.encoded import Rows, confirmed_cells
from sqlaudit.audits.flags.novelty import Shift
from sqlaudit.audits.flags.scorer import CERTAIN, Scorer
from sqlaudit.rules import Rules, Suspect
from sqlaudit.rules.rule import ValueRule
from sqlaudit.rules.values import Batch, Columns

_SMALL = 200
VERDICTS = pa.schema(
    [
        *((name, pa.bool_()) for name in ("flagged", "suspect")),
        *((name, pa.float64()) for name in ("row_score", "p_value", "novelty")),
    ]
)
DETAILS = pa.schema(
    [("flagged_cells", pa.int32()), ("cause", pa.string()), ("cells", pa.list_(pa.struct(CELL)))]
)


class Wording(NamedTuple):
    """The report's sentences, for the tables that hold some."""

    cell: Callable[[Reason], str]
    suspect: Callable[[Suspect, str | None], str]
    fault: Callable[[Any], str]


@dataclass
class Checker:
    """It can be pickled. Suspects are always flagged."""

    inputs: list[str]
    scorers: list[Scorer]
    """One; or for a table against itself one for each fold, and none if it is too small."""
    rules: Rules
    wording: Wording
    all_cells: bool = False
    shift: Shift | None = None

    def verdicts(self, batch: Batch) -> pa.RecordBatch:
        """The cheap part, for every row."""
        batch = batch.rename_columns(self.inputs)
        cells, size = Columns(batch if self.rules else batch.select([])), len(batch)
        suspect = (
            rules.suspect_rows(cells) if (rules := self._at_stake(cells)) else np.zeros(size, bool)
        )
        flagged, figures = suspect.copy(), np.full((3, size), np.nan)
        for scorer, index, rows in self._folds(batch, confirmed_cells(self.rules, cells)):
            figures[:, index] = scorer.figures(rows, self.shift)
            flagged[index] |= figures[0, index] > scorer.threshold
        if self._has_reference:
            figures[:2, suspect] = [[CERTAIN], self.scorers[0].p_values(np.array([CERTAIN]))]
        numbers = (pa.array(values, from_pandas=not self.scorers) for values in figures)
        return pa.record_batch([flagged, suspect, *numbers], VERDICTS)

    def cells(self, batch: Batch) -> pa.Table:
        batch, parts = batch.rename_columns(self.inputs), [CELLS.empty_table()]
        cells, everything = Columns(batch), np.arange(len(batch))
        for scorer, index, rows in self._folds(batch, confirmed_cells(self.rules, cells)):
            own = everything[index]
            part = list_cells(scorer, batch.take(own), rows, self.rules, self._word, self.all_cells)
            parts.append(part.drop_columns("row").append_column("row", [own[part["row"]]]))
        return self._overrule(
            pa.concat_tables(parts), self._at_stake(cells).suspects(cells), Texts(batch)
        )

    def details(self, batch: Batch) -> pa.RecordBatch:
        """The cells gathered into `DETAILS`, one for each row."""
        cells = self.cells(batch).sort_by("row")
        owners = cells["row"].to_numpy()
        is_cause, flagged = (np.asarray(cells[name], bool) for name in ("is_cause", "flagged"))
        causes = np.full(len(batch), -1)
        causes[owners[is_cause]] = np.flatnonzero(is_cause)
        offsets = owners.searchsorted(np.arange(len(batch) + 1)).astype(np.int32)
        parts = [cells[name].combine_chunks() for name in CELL.names]
        details = [
            np.bincount(owners[flagged], minlength=len(batch)).astype(np.int32),
            parts[0].take(pa.array(causes, mask=causes < 0)),
            pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(parts, fields=CELL)),
        ]
        return pa.record_batch(details, DETAILS)

    @property
    def _has_reference(self) -> bool:
        return len(self.scorers) == 1

    def _word(self, reason: Reason) -> str:
        rare = reason.kind == "new" and not self._has_reference
        return self.wording.cell(reason._replace(kind="rare") if rare else reason)

    def _at_stake(self, cells: Columns) -> Rules:
        """The rules but those that judge values one by one, where all are known to pass."""
        known = self._passing.items()
        passed = {
            name for name, values in known if values.issuperset(cells[name].levels.to_pylist())
        }
        return Rules(r for r in self.rules if not (isinstance(r, ValueRule) and r.column in passed))

    @cached_property
    def _passing(self) -> dict[str, set[str]]:
        """The values of each small column of text that break none of its own rules."""
        passing: dict[str, set[str]] = {}
        for rule in self.rules if self.scorers else ():
            column = self.scorers[0].columns.get(rule.columns[0])
            if (
                isinstance(rule, ValueRule)
                and column
                and column.kind == "text"
                and len(column.levels) < _SMALL
            ):
                broken = rule.broken(Columns(pa.table({column.name: column.levels})))
                passing.setdefault(column.name, set(column.levels)).difference_update(
                    compress(column.levels, broken)
                )
        return passing

    def _folds(
        self, batch: Batch, confirmed: dict[str, np.ndarray]
    ) -> Iterator[tuple[Scorer, np.ndarray | slice, Rows]]:
        """Each row goes to the scorer that was fitted without its fold."""
        if self._has_reference:
            yield self.scorers[0], slice(None), Rows.read(self.scorers[0].columns, batch, confirmed)
        elif self.scorers:
            folds = row_hashes(batch, self.scorers[0].columns) % len(self.scorers)
            for fold, scorer in enumerate(self.scorers):
                if len(index := np.flatnonzero(folds == fold)):
                    own = {name: marks[index] for name, marks in confirmed.items()}
                    yield scorer, index, Rows.read(scorer.columns, batch.take(index), own)

    def _overrule(self, cells: pa.Table, suspects: list[Suspect], texts: Texts) -> pa.Table:
        """A suspect takes the place of the model's word on its cell, and is its row's cause."""
        if not suspects:
            return cells
        touched = pc.is_in(cells["row"], pa.array([suspect.row for suspect in suspects]))
        merged = {
            (cell["row"], cell["column_name"]): cell | {"is_cause": False}
            for cell in cells.filter(touched).to_pylist()
        }
        blamed: dict[int, str] = {}
        for suspect in suspects:
            row, name = suspect.row, suspect.column
            value = texts.exact(name)[row].as_py()
            said = merged.get((row, name), {})
            new = self._has_reference and said.get("score") == CERTAIN
            merged[row, name] = said | {
                "row": row,
                "column_name": name,
                "value": value,
                "flagged": True,
                "suspect": True,
                "score": CERTAIN if self._has_reference else said.get("score"),
                "expected": suspect.expected,
                "low": None,
                "high": None,
                "is_cause": blamed.setdefault(row, name) == name,
                "context": texts.context(suspect.context, np.array([row]))[0].as_py(),
                "reason": said["reason"] if new else self.wording.suspect(suspect, value),
            }
        overruled = pa.Table.from_pylist(list(merged.values()), CELLS)
        return pa.concat_tables([cells.filter(pc.invert(touched)), overruled])
