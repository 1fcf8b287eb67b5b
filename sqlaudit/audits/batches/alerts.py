"""From tracks outside their bands to one alert for each incident, with the SQL of its rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlglot import exp

from sqlaudit.audits.batches.bands import Bands
from sqlaudit.audits.batches.facets import REPEATS, TRAITS, Facet
from sqlaudit.audits.batches.metrics import LEVELS, NAMED, Track
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.sources.source import Source

_ORDER = {name: place for place, name in enumerate([*NAMED, "cause"])}
_LIMITS = ("expected", "below", "above")
_SLIGHT = 2  # times the band's reach
_TAIL = 0.05  # of the rows, the fewest that can move a quantile far
_SHOWN_VALUES = 5
_REPEATED = "SELECT $columns, COUNT(*) AS copies FROM t GROUP BY $columns HAVING COUNT(*) > 1"


@dataclass
class Alert:
    column: str | None
    metric: str
    value: float | None = None
    expected: float | None = None
    low: float | None = None
    high: float | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    facet: Facet | None = None
    excess: float = np.inf
    """Its error, as a multiple of what the band allows."""
    detail: str | None = None
    also: list["Alert"] = field(default_factory=list)
    """What else the same incident moved."""
    query: str | None = None
    segment: dict[str, Any] | None = None

    @classmethod
    def of(cls, tracks: Sequence[Track], bands: Bands, i: int, at: int) -> "Alert":
        track = tracks[i]
        value, expected, low, high = (
            matrix[i, at] for matrix in (bands.values, bands.expected, bands.low, bands.high)
        )
        reach = (high if value > expected else low) - expected
        excess = float((value - expected) / reach) if reach else np.inf
        expected, low, high = track.series.scale.unwarp(np.array([expected, low, high])).tolist()
        value, facts, facet = float(track.series.values[at]), track.series.facts_at(at), track.facet
        name = track.metric.name
        return cls(
            facet.column, name, value, expected, low, high, facts, facet, excess, track.detail
        )

    @property
    def rose(self) -> bool:
        return (self.value or 0) > (self.expected or 0)

    def condition(self, source: Source, rows: Source, earlier: Source | None = None) -> Expr | None:
        """What marks the rows at fault among `rows`; None if it is no rows in particular."""
        if self.facet is None or self.metric not in NAMED:
            return None
        template, facet = NAMED[self.metric].rows, self.facet
        if self.metric in LEVELS:
            size = "ABS($x)" if self.metric == "magnitude" else "$x"
            template = f"{size} {'>' if self.rose else '<'} $expected"
        elif self.metric == "shape":
            test = TRAITS[self.facts["of"]]
            text = Facet("category", facet.columns).expression(source)
            return sql.fill(test if self.rose else f"NOT ({test})", x=text)
        elif not (self.rose and template) or (facet.kind in REPEATS and len(facet.columns) > 1):
            return None
        column = sql.column(facet.columns[0])
        facts: dict[str, Any] = {"copies": 2, "expected": self.expected} | self.facts
        facts |= {name: float(f"{facts[name]:.7g}") for name in _LIMITS if name in facts}
        facts["values"] = [sql.literal(value) for value in facts.get("values", ())]
        x = column if facet.kind in REPEATS else facet.expression(source)
        return sql.fill(
            template,
            x=x,
            rows=rows.select(column),
            earlier=earlier and earlier.select(column),
            **facts,
        )

    def write_query(self, source: Source, within: Expr | None, earlier: Source | None) -> None:
        """`within` is the condition of its period, and `earlier` the rows before that."""
        rows = source if within is None else source.filter(within)
        condition = self.condition(source, rows, earlier)
        query = sql.fill("SELECT * FROM t")
        if self.facet and self.metric.startswith("repeated") and condition is None:
            query = sql.fill(_REPEATED, columns=[*map(sql.column, self.facet.columns)])
        self.query = shown_query(source, query, [within, condition])

    def record(self) -> dict[str, Any]:
        """As JSON values."""
        facts = dict(self.facts)
        if "values" in facts:
            facts["values"] = facts["values"][:_SHOWN_VALUES]
        figures = (
            "column",
            "metric",
            "detail",
            "value",
            "expected",
            "low",
            "high",
            "query",
            "segment",
        )
        return {
            **{name: getattr(self, name) for name in figures},
            "facet": self.facet and self.facet.kind,
            "facts": facts | ({"rule": self.facet.declared} if self.facet else {}),
            "also": [alert.record() for alert in self.also],
        }


def shown_query(source: Source, query: Expr, conditions: Iterable[Expr | None]) -> str:
    """A query on `t` as the user can run it on the source."""
    if parts := [source.as_written(part) for part in conditions if part is not None]:
        query = query.where(sql.all_of(parts))
    written = exp.Var(this=source.from_sql)  # rendered as it is
    query.args["from_"].set("this", written)
    for node in list(query.args["where"].find_all(type(source.relation)) if parts else ()):
        if node == source.relation:
            node.replace(written.copy())
    return source.engine.render(query)


def by_column(alerts: Iterable[Alert]) -> list[Alert]:
    """The most telling alert of each column, and of each declared rule."""
    chosen: dict[object, Alert] = {}
    for alert in sorted(alerts, key=_rank):
        subject = (alert.facet and alert.facet.declared) or alert.column or alert.metric
        chosen.setdefault(subject, alert)
    return list(chosen.values())


def _rank(alert: Alert) -> tuple[int, float]:
    size = (alert.value or 0) - (alert.expected or 0) if alert.metric == "nulls" else alert.excess
    return _ORDER.get(alert.metric, -1), -size


def incidents(alerts: Iterable[Alert]) -> list[Alert]:
    """One period's alerts, each with those that it accounts for."""
    leading: list[Alert] = []
    for alert in sorted(
        by_column(alerts), key=lambda a: (_is_slight(a), _is_slight(a) * -a.excess)
    ):
        lead = next((lead for lead in leading if _accounts_for(lead, alert)), None)
        (lead.also if lead else leading).append(alert)
    return leading


def _is_slight(alert: Alert) -> bool:
    return (
        alert.metric in NAMED
        and alert.metric != "flagged"
        and NAMED[alert.metric].mix
        and alert.excess < _SLIGHT
    )


def _accounts_for(lead: Alert, alert: Alert) -> bool:
    if alert.facet and alert.facet.declared:
        return False
    if alert.facet and alert.facet.learned and lead.facet:
        return bool({*lead.facet.columns} & {*alert.facet.columns}) and lead.column is not None
    if lead.facet and lead.facet.broken is not None and alert.column in lead.facet.columns:
        # A few rows that break a rule do not explain a change in many.
        moved = _TAIL if alert.metric in LEVELS else abs((alert.value or 0) - (alert.expected or 0))
        return 2 * (lead.value or 0) >= moved or _is_slight(alert)
    if lead.metric.startswith("repeated"):
        return alert.metric in ("repeated_keys", "reused_keys", "rows") or _is_slight(alert)
    if alert.metric in ("flagged", "cause"):
        return lead.metric == "flagged" or (alert.metric == "flagged" and lead.column is not None)
    if lead.metric == "rows" and alert.metric in ("silence", "share"):
        return True
    return _is_slight(alert) or lead.metric == alert.metric == "nulls"
