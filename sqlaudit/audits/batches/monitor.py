"""The verb `monitor`: every period of a table, judged by the periods before it."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from sqlaudit.audits.batches import metrics
from sqlaudit.audits.batches.alerts import Alert, incidents
from sqlaudit.audits.batches.bands import Bands, backtest
from sqlaudit.audits.batches.facets import Facet, choose_facets, learned_facets
from sqlaudit.audits.batches.histograms import count_repeats, count_values, histograms
from sqlaudit.audits.batches.metrics import NAMED, Track
from sqlaudit.audits.batches.sampling import sample_periods
from sqlaudit.audits.batches.schedule import Schedule, find_time
from sqlaudit.audits.batches.segments import against_earlier
from sqlaudit.audits.batches.tables import alerts_table, metrics_table
from sqlaudit.counting.columns import Names
from sqlaudit.errors import AuditError, LimitError
from sqlaudit.profiles.periods import Periods
from sqlaudit.profiles.readings import summarise_readings
from sqlaudit.results.findings import Findings
from sqlaudit.rules import Rule
from sqlaudit.sources.source import Source

MOST_COLUMNS = 400


@dataclass(frozen=True)
class Settings:
    time: str | None = None
    every: str | None = None
    period: Any = None
    key: Names = None
    columns: Names = None
    exclude: Names = None


def last_full_period(source: Source) -> datetime.date | int | None:
    """A `period` for `monitor`, or None if the table has too little history to judge it."""
    schedule = Schedule.if_any(*find_time(source, list(source.types), None))
    if not (schedule and schedule.has_history):
        return None
    last = min(schedule.last_full, schedule.deciding(None, _now()))
    judged = len(schedule.history(last)) > schedule.history_needed
    return schedule.periods.start(last) if judged else None


def monitor(source: Source, settings: Settings, rules: Sequence[Rule] = ()) -> Findings:
    names, left_out = _watched(source, settings)
    source, time = find_time(source, names, settings.time)
    if time is None:
        raise AuditError(
            f"{source.name} has no column of dates to tell its periods by. Name one as `time`, "
            "which may also hold whole numbers, such as a load's number."
        )
    schedule, now = Schedule.of(source, time, settings.every), _now()
    periods, deciding = schedule.periods, schedule.deciding(settings.period, now)
    numbers = _history(source, schedule, deciding)

    names = list(dict.fromkeys([time, *names]))
    facets, calendar = _facets(source, sample_periods(source, names, schedule, numbers), time)
    facets += _declared(source, source.find_all(settings.key), rules)
    tracks = _measure(source, schedule, numbers, facets)
    bands = backtest(tracks, schedule.seasons, schedule.year, schedule.history_needed)
    unfinished = schedule.every is not None and deciding >= periods.number_of(now)
    _settle(tracks, bands, unfinished)

    verdicts = _Verdicts.of(schedule, numbers, deciding, tracks, bands)
    _write_queries(source, periods, verdicts.numbers, verdicts.found)
    against_earlier(source, verdicts.latest, facets, schedule, verdicts.numbers)
    summary = {
        "table": source.name,
        "time": time,
        "every": schedule.every,
        "period": periods.start(deciding),
        "periods_ago": schedule.every and periods.number_of(now) - deciding,
        "unfinished": unfinished,
        **verdicts.summary(),
        "columns": names[1:],
        "calendar": [name for name in calendar if name != time],
        "rules": [facet.declared for facet in facets if facet.kind == "rule"],
        "undated_rows": schedule.timeline.undated,
        "left_out": left_out,
        "readings": summarise_readings(source),
        "notes": list(source.notes),
    }
    return Findings("monitor", summary, dict(verdicts.tables(tracks, bands)))


@dataclass
class _Verdicts:
    """The periods, and the incidents at each position. A stale table's pause is one period."""

    schedule: Schedule
    numbers: np.ndarray
    rows: np.ndarray
    found: dict[int, list[Alert]]
    lasting: list[Alert]
    stale: bool

    @classmethod
    def of(
        cls,
        schedule: Schedule,
        numbers: np.ndarray,
        deciding: int,
        tracks: Sequence[Track],
        bands: Bands,
    ) -> Self:
        def marked(marks: np.ndarray, at: int) -> list[Alert]:
            chosen = np.flatnonzero(marks[:, at]).tolist()
            return incidents(Alert.of(tracks, bands, i, at) for i in chosen)

        failing: list[int] = np.flatnonzero(bands.alerts.any(axis=0)).tolist()
        found, rows = {at: marked(bands.alerts, at) for at in failing}, schedule.rows(numbers)
        last = int(np.flatnonzero(rows)[-1])
        if rows[-1] or (deciding <= numbers[-1] and max(found, default=-1) <= last):
            return cls(schedule, numbers, rows, found, marked(bands.lasting, -1), stale=False)
        pause = Alert(schedule.periods.column, "freshness", deciding - numbers[last], 0, 0, 0)
        found = {at: alerts for at, alerts in found.items() if at <= last} | {last + 1: [pause]}
        numbers = np.append(numbers[: last + 1], deciding)
        return cls(schedule, numbers, rows[: last + 2], found, [], stale=True)

    @property
    def latest(self) -> list[Alert]:
        return self.found.get(len(self.numbers) - 1, [])

    @property
    def passed(self) -> list[bool | None]:
        needed, places = self.schedule.history_needed, range(len(self.numbers))
        return [False if at in self.found else at >= needed or None for at in places]

    def summary(self) -> dict[str, Any]:
        *past, passed = self.passed
        return {
            "latest": self.schedule.periods.start(self.numbers[self.rows > 0][-1]),
            "rows": self.rows[-1],
            "passed": bool(passed),
            "history": len(past),
            "history_needed": self.schedule.history_needed,
            "past_judged": len(past) - past.count(None),
            "past_failed": past.count(False),
            "incidents": [alert.record() for alert in self.latest],
            "lasting": [alert.record() for alert in self.lasting],
        }

    def tables(self, tracks: Sequence[Track], bands: Bands) -> dict[str, pa.Table]:
        starts = pa.array([self.schedule.periods.start(number) for number in self.numbers])
        passed = pa.array(self.passed, pa.bool_())
        return {
            "alerts": alerts_table(starts, self.found),
            "periods": pa.table({"period": starts, "rows": self.rows, "passed": passed}),
            "metrics": metrics_table(starts[: len(starts) - self.stale], tracks, bands),
        }


def _now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC)


def _watched(source: Source, settings: Settings) -> tuple[list[str], dict[str, str]]:
    """The columns to watch, and the reason for each of the others."""
    named = source.find_all(settings.columns)
    left_out = {name: "not asked for" for name in source.types if named and name not in named}
    left_out |= dict.fromkeys(source.find_all(settings.exclude), "excluded")
    left_out |= {name: "unsupported type" for name in source.types if source.kind(name) == "other"}
    names = [name for name in source.types if name not in left_out]
    if len(names) > MOST_COLUMNS:
        raise LimitError(
            f"{source.name} has {len(names):,} columns, and monitor takes at most {MOST_COLUMNS}. "
            "Choose some with `columns` or `exclude`."
        )
    return names, left_out


def _history(source: Source, schedule: Schedule, deciding: int) -> np.ndarray:
    numbers = schedule.history(deciding)
    if not schedule.rows(numbers).any():
        start, first = schedule.periods.start, schedule.timeline.sizes(schedule.every)[0][0]
        raise AuditError(
            f"{source.name} has no rows by {start(deciding)}. They begin at {start(first)}."
        )
    return numbers


def _facets(source: Source, sample: pa.Table, time: str) -> tuple[list[Facet], list[str]]:
    facets, calendar = choose_facets(source, sample, time)
    facets += learned_facets(source, sample.drop_columns(calendar))
    return [facet for facet in facets if facet.columns != (time,) or facet.kind == "row"], calendar


def _declared(source: Source, key: Sequence[str], rules: Sequence[Rule]) -> list[Facet]:
    keys = [Facet("key", tuple(key), declared=", ".join(key))] if key else []
    return keys + [Facet.of_rule(rule, source) for rule in rules]


def _measure(
    source: Source, schedule: Schedule, numbers: np.ndarray, facets: Sequence[Facet]
) -> list[Track]:
    window = source.filter(schedule.periods.within(source, numbers[0], numbers[-1]))
    period = schedule.periods.number(source)
    numbered = dict(enumerate(facets))
    cells = pa.concat_tables(
        [
            count_values(window, period, numbered),
            count_repeats(window, period, numbered, across=True),
        ]
    )
    rows = schedule.rows(numbers)
    tracks = [Track(NAMED["rows"], facets[0], metrics.volume(rows))]
    if schedule.every not in (None, "hour"):
        silence = metrics.share(schedule.silence(numbers) * rows, rows)
        tracks.append(Track(NAMED["silence"], facets[0], silence))
    return tracks + metrics.measure(histograms(cells, facets, numbers))


def _settle(tracks: Sequence[Track], bands: Bands, unfinished: bool) -> None:
    """What is declared needs no history, and a period that is still filling may lack anything."""
    for i, track in enumerate(tracks):
        if track.facet.declared:
            bands.expected[i] = bands.low[i] = bands.high[i] = 0
            bands.lasting[i] = False
        elif unfinished:
            bands.low[i, -1] = -np.inf
            if track.metric.mix:
                bands.high[i, -1] = np.inf


def _write_queries(
    source: Source, periods: Periods, numbers: np.ndarray, found: Mapping[int, Sequence[Alert]]
) -> None:
    """A stale table's query gives the last rows that came."""
    for at, alerts in found.items():
        earlier = source.filter(periods.within(source, numbers[0], numbers[at] - 1))
        for alert in alerts:
            number = numbers[at - (alert.metric == "freshness")]
            alert.write_query(source, periods.within(source, number), earlier)
