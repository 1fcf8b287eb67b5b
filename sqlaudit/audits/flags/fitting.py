"""From a sample of reference rows to a calibrated scorer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np
import pyarrow as pa

from sqlaudit.audits.flags import calibration
from sqlaudit.audits.flags.encoded import Rows, confirmed_cells
from sqlaudit.audits.flags.encoding import FIRST_LEVEL, Column, Reading
from sqlaudit.audits.flags.judges import Judge, quantiles
from sqlaudit.audits.flags.judges.categories import CategoryJudge, NoveltyJudge
from sqlaudit.audits.flags.judges.numbers import NumberJudge
from sqlaudit.audits.flags.novelty import Clusters
from sqlaudit.audits.flags.recurring import Recurring
from sqlaudit.audits.flags.scorer import CERTAIN, Scorer
from sqlaudit.errors import AuditError, find_name
from sqlaudit.graphs import Structure, learn_graph, markov_boundary
from sqlaudit.graphs.constraints import Constraints, Edge
from sqlaudit.rules import Rule
from sqlaudit.rules.lookups import Lookup
from sqlaudit.rules.values import Columns
from sqlaudit.sources.names import one_or_several
from sqlaudit.threads import threaded_map

_HELD_OUT_SHARE = 0.2
_MOST_TRAINING_ROWS = 20_000  # more would add time and little else; the rest calibrate
_LEAST_TRAINING_ROWS = 30
_WELL_SEEN = 10
_SETTLED = 0.99  # a column that rules confirm in this share of rows needs no judge


@dataclass
class Settings:
    alpha: float = 0.01
    structure: Structure = "auto"
    method: str = "auto"
    tiers: Iterable[Iterable[str]] | None = None
    forbidden: Iterable[Edge] = ()
    required: Iterable[Edge] = ()
    seed: int = 0
    time: str | None = None
    every: str | None = None
    rules: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not (isinstance(self.alpha, Real) and 1e-5 <= self.alpha < 1):
            raise AuditError(
                f"alpha is the share of clean rows to flag, from 0.00001 to below 1; "
                f"not {self.alpha!r}."
            )
        if not (isinstance(self.seed, int | np.integer) and self.seed >= 0):
            raise AuditError(f"seed is a whole number from 0 up, not {self.seed!r}.")
        self.method = find_name(self.method, ("auto", "cqr"), "method")
        self.rules = one_or_several(self.rules or ())
        for option in ("structure", "tiers", "forbidden", "required"):
            if isinstance(given := getattr(self, option), Iterator):  # each fit reads them anew
                setattr(self, option, list(given))

    def shown(self) -> dict[str, object]:
        structure = self.structure if isinstance(self.structure, str) else "given"
        return {
            "alpha": self.alpha,
            "method": self.method,
            "structure": structure,
            "seed": self.seed,
        }

    def level(self, columns: int) -> Fraction:
        """CQR shares alpha among the columns. The default calibrates whole rows."""
        return Fraction(str(self.alpha)) / (columns if self.method == "cqr" else 1)

    def training_rows(self, rows: int, columns: int) -> int:
        """How many of these rows train. The others are held out to calibrate."""
        share = max(int(rows * _HELD_OUT_SHARE), rows - _MOST_TRAINING_ROWS)
        return rows - max(share, calibration.rows_needed(self.level(columns)))

    def rows_needed(self, columns: int) -> int:
        held_out = calibration.rows_needed(self.level(columns))
        if self.method == "cqr":
            return max(round(held_out / _HELD_OUT_SHARE), held_out + _LEAST_TRAINING_ROWS)
        return held_out + max(min(held_out, _MOST_TRAINING_ROWS), _LEAST_TRAINING_ROWS)


def fit_scorer(
    sample: pa.Table,
    readings: Mapping[str, Reading],
    settings: Settings,
    graph: nx.DiGraph,
    rules: Sequence[Rule] = (),
    suspect_share: float = 0,
    for_later: bool = True,
) -> Scorer:
    """The sample is in random order, and has at least `settings.rows_needed` rows.

    Only a model `for_later` rows takes a value that it never saw, or a changed process, as a fault.
    """
    rows = _encode(sample, readings, rules)
    columns = dict(rows.columns)
    watched = [name for name in columns if not readings[name].open]
    strict, outright = _strict([columns[name] for name in watched], settings.alpha)
    growing = [
        column.name
        for column in strict
        if (column.novelty or not for_later) and not column.continuous
    ]
    for column in strict:
        column.closed = column.name not in growing
    split = settings.training_rows(len(rows), len(columns))
    training, held_out = rows.take(slice(split)), rows.take(slice(split, None))
    boundaries = {name: markov_boundary(graph, name) for name in columns}
    level, published = settings.level(len(columns)), settings.method == "cqr"

    def judges_of(name: str) -> list[Judge | None]:
        boundary = boundaries[name]
        if published:
            return [quantiles.QuantileJudge.fit(training, held_out, name, boundary, level)]
        if np.mean(training.confirmed.get(name, 0)) >= _SETTLED:
            return []
        parents = list(graph.pred[name]) if for_later else boundary
        return list(_judges(training, name, boundary, parents))

    judges = [judge for some in threaded_map(judges_of, watched) for judge in some if judge]
    scorer = Scorer(columns, list(graph.edges), boundaries, judges)
    scorer.growing, scorer.clusters = growing, Clusters.fit(rows, watched)
    numbers = [name for name in watched if columns[name].continuous and not published]
    recurring = (Recurring.fit(training, name, boundaries[name]) for name in numbers)
    scorer.recurring = [found for found in recurring if found]
    scores = np.sort(scorer.row_scores(held_out, certain=False))
    # The held-out rows cannot show new values, as the levels include theirs. So that the chance of
    # one, or of a suspect, counts towards alpha, it takes the place of some of the lowest scores.
    spare = len(scores) - calibration.rank(len(scores), level)
    novel = min(round((outright + suspect_share) * len(scores)), spare // 2)
    scorer.held_out = np.append(scores[novel:], np.full(novel, CERTAIN))
    scorer.threshold = (
        quantiles.THRESHOLD if published else calibration.margin(scorer.held_out, level)
    )
    return scorer


def _strict(columns: Iterable[Column], alpha: float) -> tuple[list[Column], float]:
    """The columns in which any new value is to be flagged, and the chance of one."""
    strict, chance = [], 0.0
    for column in sorted(columns, key=lambda column: column.novelty):
        rarest = column.counts[FIRST_LEVEL:].min(initial=_WELL_SEEN)
        if rarest < _WELL_SEEN and column.kind != "text" and not column.continuous:
            continue  # a count that thins out will go on showing new values
        if chance + column.novelty <= max(alpha / 2, 2.5 / column.counts.sum()):
            strict.append(column)
            chance += column.novelty
    return strict, chance


def _encode(sample: pa.Table, readings: Mapping[str, Reading], rules: Sequence[Rule] = ()) -> Rows:
    columns = {name: Column.describe(sample, name, *how[:2]) for name, how in readings.items()}
    return Rows.read(columns, sample, confirmed_cells(rules, Columns(sample)))


def find_graph(
    sample: pa.Table,
    readings: Mapping[str, Reading],
    settings: Settings,
    rules: Iterable[Rule] = (),
    names: Iterable[str] = (),
) -> nx.DiGraph:
    """The user's edges and tiers may name any of the table's `names`, modelled or not."""
    unused = [name for name in names if name not in readings]
    rows = _encode(sample.slice(0, _MOST_TRAINING_ROWS), readings)
    categorical = [name for name, column in rows.columns.items() if column.kind == "text"]
    data = {
        name: rows.codes(name) if name in categorical else np.where(np.isinf(x), np.nan, x)
        for name, x in rows.values.items()
    }
    known: dict[str, Any] = {o: getattr(settings, o) for o in ("tiers", "forbidden", "required")}
    learned = isinstance(settings.structure, str)
    if any(known.values()) or not (learned or callable(settings.structure)):
        data |= dict.fromkeys(unused, np.zeros(len(rows)))
    graph = learn_graph(data, categorical, settings.structure, seed=settings.seed, **known)
    if learned:
        # Learners can miss an exact dependency, whose two columns explain each other away.
        pairs = [(rule.determinant, rule.dependent) for rule in rules if isinstance(rule, Lookup)]
        pairs = [(a, b) for a, b in pairs if {a, b} <= {*readings}]
        pairs = [(a, b) for a, b in pairs if a not in markov_boundary(graph, b)]
        edges = [*graph.edges, *pairs, *((b, a) for a, b in pairs)]
        graph = Constraints(list(data), **known).graph(edges)
    graph.remove_nodes_from(unused)
    return graph


def _judges(
    rows: Rows, name: str, boundary: list[str], parents: list[str]
) -> Iterator[Judge | None]:
    """A column's judges, in the order in which their expectations are preferred."""
    column = rows.columns[name]
    yield CategoryJudge.fit(rows, name, boundary)
    if column.continuous:
        yield NumberJudge.fit(rows, name, boundary)
        # When a wrong number is passed on, its children vouch for it. Its parents do not.
        if len(parents) < len(boundary):
            yield NumberJudge.fit(rows, name, parents)
    elif not column.closed:
        yield NoveltyJudge(name, [])
