"""The gate of `flag`: a batch, judged as one more period of its reference."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.audits.batches import metrics
from sqlaudit.audits.batches.alerts import Alert, by_column, incidents
from sqlaudit.audits.batches.bands import Bands, extrapolate
from sqlaudit.audits.batches.facets import Facet
from sqlaudit.audits.batches.histograms import histograms
from sqlaudit.audits.batches.history import History, count, holding
from sqlaudit.audits.batches.metrics import NAMED, Track
from sqlaudit.audits.batches.sampling import local_source
from sqlaudit.audits.batches.segments import within_batch
from sqlaudit.engines import sql
from sqlaudit.profiles.periods import Periods
from sqlaudit.rules import Rule
from sqlaudit.sources.source import Source

SAMPLED_ROWS = 20_000
_BLAMED = 0.2  # of the flagged rows, for their cause to be named
_GATHERED = 0.1  # of a segment's rows, flagged, for it to fail a batch that would pass as a whole
_QUARTER = {"hour": 2160, "day": 90, "week": 13, "month": 3}


@dataclass
class Flags:
    """What a model made of a batch's rows."""

    rows: int
    causes: Mapping[str, int]
    boundaries: Mapping[str, Sequence[str]]
    mark: Callable[[pa.Table], np.ndarray]
    """Which rows of a sample are flagged."""
    tolerance: float | None


class Batch:
    """A source beside its reference. `names` gives its own name for each column that it has."""

    def __init__(self, history: History, source: Source) -> None:
        offered = {name.casefold(): name for name in source.types}
        found = {n: n if n in source.types else offered.get(n.casefold()) for n in history.holds}
        self.names = {name: own for name, own in found.items() if own is not None}
        self.faults = [Alert(name, "missing_column") for name in found if name not in self.names]
        source = _read_numerals(
            source, [o for n, o in self.names.items() if history.holds[n] == "numerals"]
        )
        self.history, self.source, self.local, self.sample = history, source, source, pa.table({})
        self._unreadable: set[str] = set()
        plain = {name: own for name, own in self.names.items() if source.kind(own) != "other"}
        if plain and source.rows:
            sample = source.sample(list(plain.values()), SAMPLED_ROWS)
            self.sample, self.local = (
                sample.rename_columns(list(plain)),
                local_source(source, sample),
            )
            for name in self.names:
                self._check_type(name)

    def _check_type(self, name: str) -> None:
        """A column of NULLs may have any type, and one day's text may look like numbers."""
        values = self.sample[name] if name in self.sample.column_names else None
        before, now = self.history.holds[name], holding(self.source, self.names[name], values)
        before = before.replace("numerals", "numbers")
        if before != now and {before, now} != {"text", "digits"}:
            self._unreadable.add(name)
            if "nothing" not in (before, now) and (before, now) != ("digits", "numbers"):
                facts = {
                    "before": before.replace("digits", "text"),
                    "now": now.replace("digits", "text"),
                }
                self.faults.append(Alert(name, "retyped", facts=facts))

    def named(self, column: str) -> str:
        """The reference's name for a column."""
        return next((name for name, there in self.names.items() if there == column), column)

    def facets(self) -> dict[int, Facet]:
        """Those of the reference's that can be counted here, under this source's names."""
        facets = {}
        for i, facet in enumerate(self.history.facets):
            if {*facet.columns} <= {*self.sample.column_names}:
                columns = tuple(self.names[name] for name in facet.columns)
                if facet.kind == "row" or not self._unreadable & {*facet.columns}:
                    facets[i] = replace(facet, columns=columns)
                elif facet.kind in NAMED["nulls"].facets:
                    facets[i] = Facet("presence", columns)
        return facets

    def period(self) -> int | None:
        """The number of the period that its middle row lies in."""
        time = self.history.time
        if time is None or time not in self.sample.column_names or time in self._unreadable:
            return None
        number = Periods(self.names[time], self.history.every).number(self.local)
        numbers = self.local.engine.fetch(self.local.select(number))[0].drop_null()
        return int(np.median(numbers)) if len(numbers) else None


def _read_numerals(source: Source, names: Sequence[str]) -> Source:
    """Without a stray word among them, this batch's digits have stayed text."""
    number = source.engine.traits.try_number
    texts = [name for name in names if source.kind(name) == "text"]
    return (
        source.converting({n: (sql.fill(number, x=sql.column(n)), pa.float64()) for n in texts})
        if texts
        else source
    )


def judge(
    batch: Batch,
    flags: Flags | None,
    rules: Sequence[Rule] = (),
    key: Sequence[str] = (),
    repeats: int = 0,
) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """Each faulty column's alert, and the gate's part of the summary. `flags` is None if the rows
    could not be scored, and `repeats` counts those whose `key` is not their own."""
    source, alerts, limit = batch.source, list(batch.faults), flags and flags.tolerance
    if repeats:
        facet = Facet("key", tuple(key), declared=", ".join(key))
        alerts.append(Alert(key[0], "repeated_key", facts={"rows": repeats}, facet=facet))
    if not source.rows:
        alerts.append(Alert(None, "empty"))
    elif len(batch.sample):
        facets = batch.facets()
        tracks = _measure(batch, facets, flags)
        bands = _bands(batch, tracks)
        alerts += _broken(source, rules)
        alerts += [
            Alert.of(tracks, bands, i, -1) for i in np.flatnonzero(bands.alerts[:-1, -1]).tolist()
        ]
        if flags:
            limit, too_many = _too_many(batch, flags, tracks, bands, alerts)
            alerts += too_many
    found = incidents(alerts)
    for alert in found:
        alert.write_query(source, None, None)
    if len(batch.sample):
        _locate(batch, found, flags)
    faults: dict[str, dict[str, Any]] = {}
    for alert in by_column(alerts):
        if alert.column:
            faults.setdefault(batch.named(alert.column), alert.record())
    summary = {"tolerance": limit, "incidents": [alert.record() for alert in found]}
    return faults, summary | {"passed": not alerts}


def _locate(batch: Batch, alerts: Sequence[Alert], flags: Flags | None) -> None:
    flagged, rows = np.sum(batch.history.flagged, axis=0)
    marks = cache(lambda: flags.mark(batch.sample)) if flags else None
    within_batch(batch.local, alerts, list(batch.facets().values()), marks, flagged / max(rows, 1))


def _measure(batch: Batch, facets: Mapping[int, Facet], flags: Flags | None) -> list[Track]:
    """The last track is that of the flagged rows."""
    history, number = batch.history, batch.history.periods[-1] + 1
    cells = count(batch.source, batch.local, facets, lambda _: sql.literal(number))
    numbers = np.array([*history.periods, number])
    found = histograms(pa.concat_tables([history.cells, cells]), history.facets, numbers)
    tracks = metrics.measure(
        replace(histogram, facet=facets[i]) for i, histogram in enumerate(found) if i in facets
    )
    tracks = [track for track in tracks if track.metric.name not in history.unknown]
    whole = Facet("row", ())
    if history.volumes:
        rows = np.array([*history.volumes, batch.source.rows])
        tracks.append(Track(NAMED["rows"], whole, metrics.volume(rows)))
    # On a share's scale, a period that chanced to have no flag would look like a large error.
    past = np.maximum(history.flagged, [0.5, 0])
    counts = np.array([*past, [flags.rows if flags else 0, batch.source.rows]])
    return [*tracks, Track(NAMED["flagged"], whole, metrics.share(*counts.T))]


def _bands(batch: Batch, tracks: Sequence[Track]) -> Bands:
    numbers, now = np.array(batch.history.periods), batch.period()
    season = {"hour": 24, "day": 7}.get(str(batch.history.every))
    if now is None:
        return extrapolate(tracks, np.zeros(len(numbers), bool), len(numbers) > 1)
    in_season = (numbers - now) % season == 0 if season else np.zeros(len(numbers), bool)
    distance = max(now - numbers[-1], numbers[0] - now, 0)
    # A table drifts no faster for having a short reference.
    span = max(np.ptp(numbers) + 1, _QUARTER.get(str(batch.history.every), 1))
    return extrapolate(tracks, in_season, distance / span)


def _broken(source: Source, rules: Sequence[Rule]) -> Iterator[Alert]:
    facets = [Facet.of_rule(rule, source) for rule in rules]
    counts = source.aggregate(
        {str(i): [exp.Sum(this=f.expression(source))] for i, f in enumerate(facets)}
    )
    for facet, [broken] in zip(facets, counts.values(), strict=True):
        if broken:
            yield Alert(facet.column, "rule", float(broken) / source.rows, 0, 0, 0, facet=facet)


def _too_many(
    batch: Batch, flags: Flags, tracks: Sequence[Track], bands: Bands, alerts: Sequence[Alert]
) -> tuple[float, list[Alert]]:
    """The share of flagged rows that passes, and the alerts if it is more, or if they gather.

    A model has not seen where a column has drifted to, so the flags around that column say nothing.
    """
    alert, rows = Alert.of(tracks, bands, len(tracks) - 1, -1), batch.source.rows

    def around(columns: Sequence[str | None]) -> set[str]:
        own = {batch.named(column) for column in columns if column}
        return own.union(*(flags.boundaries.get(name, ()) for name in own))

    excused, gathered, usual = set(), False, float(alert.expected or 0)
    if flags.tolerance is None:
        failed = {other.column for other in alerts}  # their change is a fault, and no drift
        moved = (tracks[i].facet.column for i in np.flatnonzero(bands.drifting).tolist())
        excused = around([column for column in moved if column not in failed])
        drift = sum(flags.causes.get(name, 0) for name in excused) / rows
        alert.high = min(float(alert.high or 0) + drift, 1)
        # A segment may have its bad days, so flags that gather count only beyond every period's.
        by_chance = np.fmax.reduce(bands.values[-1, :-1]) + tracks[-1].series.noise[0][-1]
        if not alerts and bands.values[-1, -1] > by_chance and flags.rows / rows <= alert.high:
            gathered = _gather(batch, flags, alert, flags.rows / rows - usual - drift)
    else:
        alert.high = flags.tolerance
    if flags.rows / rows <= alert.high and not gathered:
        return alert.high, []
    alert.facts["gathered"] = gathered
    excused |= around([other.column for other in alerts])
    chance = min(usual * rows, flags.rows / 2) / max(len(flags.causes), 1)
    return alert.high, [alert] + [
        Alert(batch.names.get(name, name), "cause", facts={"rows": causes})
        for name, causes in flags.causes.items()
        if name not in excused and causes - chance >= _BLAMED * flags.rows
    ]


def _gather(batch: Batch, flags: Flags, alert: Alert, excess: float) -> bool:
    """Whether an `excess` share of flagged rows is much of one segment."""
    _locate(batch, [alert], flags)
    segment = alert.segment
    return segment is not None and bool(excess * segment["share"] >= _GATHERED * segment["size"])
