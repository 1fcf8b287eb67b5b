"""The scores of cells and rows by the judges alone. A `Checker` adds the rules."""

from dataclasses import dataclass, field

import numpy as np

from sqlaudit.audits.flags.encoded import Rows
from sqlaudit.audits.flags.encoding import NULL, OTHER, Column
from sqlaudit.audits.flags.judges import Judge
from sqlaudit.audits.flags.novelty import Clusters, Shift
from sqlaudit.audits.flags.recurring import Recurring
from sqlaudit.stats.ranks import count_below

CERTAIN = 1000.0  # the score of a value that the reference rules out: new, NULL or far off
_DIGITS = 6  # scores are rounded, so that the order of a sum never breaks a tie


@dataclass
class Scorer:
    """A cell is flagged when its score is above the threshold, and a row when any cell is."""

    columns: dict[str, Column]
    edges: list[tuple[str, str]]
    boundaries: dict[str, list[str]]
    judges: list[Judge]
    threshold: float = 0.0
    held_out: np.ndarray = field(default_factory=lambda: np.empty(0))
    """The sorted scores of clean rows that no judge was trained on."""
    growing: list[str] = field(default_factory=list)
    """Columns that now and then get a new value. It is flagged, but as the least surprise."""
    clusters: Clusters | None = None
    recurring: list[Recurring] = field(default_factory=list)

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(name for c in self.columns.values() for name in c.sources))

    def figures(self, rows: Rows, shift: Shift | None = None) -> list[np.ndarray]:
        """Each row's score, p-value and novelty. One that contradicts itself is more novel."""
        scores = self.row_scores(rows)
        p_values = self.p_values(scores)
        novelty = -np.log(p_values) / 2
        if self.clusters:
            novelty += self.clusters.novelty(rows, shift)
        return [scores, p_values, novelty.round(3) + 0.0]

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        """The share of clean rows that score as high."""
        rows = len(self.held_out) + 1
        return (rows - count_below(self.held_out, scores)) / rows

    def cell_scores(self, rows: Rows) -> np.ndarray:
        """Columns by rows."""
        return self._raw_scores(rows, certain=True).round(_DIGITS) + 0.0

    def row_scores(self, rows: Rows, certain: bool = True) -> np.ndarray:
        """Each row's highest score. Without `certain`, only the judges are heard."""
        return self._raw_scores(rows, certain).max(0).round(_DIGITS) + 0.0

    def _raw_scores(self, rows: Rows, certain: bool) -> np.ndarray:
        scores = np.zeros((len(self.columns), len(rows)))
        lines = dict(zip(self.columns, scores, strict=True))
        for judge in self.judges:
            np.fmax(lines[judge.column], judge.scores(rows), out=lines[judge.column])
        np.minimum(scores, CERTAIN - 1, out=scores)
        for name in self.growing if certain else ():
            new = rows.codes(name) == OTHER
            np.maximum(lines[name], self.threshold + 0.001, out=lines[name], where=new)
        for usual in self.recurring:
            lines[usual.column][usual.seen(rows)] = 0
        for name, confirmed in rows.confirmed.items():
            lines[name][confirmed] = 0
        for name, column in self.columns.items() if certain else ():
            if len(strays := rows.strays(name)):
                excused = np.isnan(rows.values[name][strays]) & (column.counts[NULL] > 0)
                lines[name][strays[~excused]] = CERTAIN
            if column.closed and not column.continuous:
                lines[name][rows.codes(name) == OTHER] = CERTAIN
        return scores
