"""A table's periods, judged by their history, in plain words."""

from typing import Any

import pyarrow.compute as pc

from sqlaudit.report import incidents, words
from sqlaudit.report.blocks import Block, Heading, Level, Paragraph, Section, Series, Table
from sqlaudit.results.findings import Findings

_TITLE = "The latest load"
_INCIDENTS = 8
_PAST = 5
_PER_YEAR = {"hour": 8766, "day": 365, "week": 52, "month": 12}
_CHARTED = 120  # periods


def describe(findings: Findings) -> Section:
    summary = findings.summary
    found = summary["incidents"]
    stale = any(alert["metric"] == "freshness" for alert in found)
    blocks: list[Block] = [Heading("What changed")] if found and not stale else []
    for alert in [] if stale else found[:_INCIDENTS]:
        blocks += [incidents.item(alert, summary["rows"]), *_chart(findings, alert)]
    if len(found) > _INCIDENTS:
        blocks.append(Paragraph(f"And {len(found) - _INCIDENTS} more, in the table alerts."))
    for alert in summary["lasting"][:_INCIDENTS]:
        text = f"Taken as the new normal, after an earlier alert. {incidents.title(alert)}."
        blocks.append(Paragraph(text, row_level=True))
    blocks += _past(findings)
    if not any(alert["metric"] == "rows" for alert in found):
        blocks += _chart(findings, {"column": None, "metric": "rows", "detail": None})
    blocks.append(Paragraph(_method(summary), quiet=True))
    warned = summary["lasting"] or not summary["passed"]
    level = Level.PROBLEM if found else Level.WARNING if warned else Level.FINE
    if stale:
        return Section(_TITLE, _stale(summary), level, blocks)
    return Section(_TITLE, _answer(summary), level, blocks, shared_answer=_answer(summary, False))


def _period(summary: dict[str, Any], start: object) -> str:
    text = str(start).replace("T", " ")
    names = {"hour": text[:16], "day": text, "week": f"the week of {text}", "month": text[:7]}
    return names.get(summary["every"], f"{summary['time']} {text}")


def _unit(summary: dict[str, Any]) -> str:
    return summary["every"] or "period"


def _age(summary: dict[str, Any]) -> str:
    ago, unit = summary["periods_ago"], _unit(summary)
    if ago is None or ago < 1:
        return "" if ago is None else "not over yet, "
    years = ago // _PER_YEAR[unit]
    return f"{words.counted(years, 'year') if years > 1 else words.counted(ago, unit)} ago, "


def _answer(summary: dict[str, Any], quoting: bool = True) -> str:
    table, unit, rows = words.table_name(summary["table"]), _unit(summary), summary["rows"]
    period = f"{_period(summary, summary['period'])} ({_age(summary)}{words.counted(rows, 'row')})"
    if found := summary["incidents"]:
        first = found[0]
        if not quoting and incidents.quotes_rows(first, rows):
            return f"{table} fails for {period}. Look at {first['column']}."
        more = f" That is the first of {len(found)} alerts." * (len(found) > 1)
        return f"{table} fails for {period}. {incidents.headline(first)}.{more}"
    if summary["passed"]:
        paused = not (rows or summary["unfinished"])
        return f"{table} passes for {period}." + " Such a pause is usual for it." * paused
    return (
        f"{table} is not checked for {period}: that takes {summary['history_needed']} {unit}s "
        f"before it, and there are {summary['history']}."
    )


def _stale(summary: dict[str, Any]) -> str:
    answer = (
        f"{words.table_name(summary['table'])} fails: it is stale. It has no rows for "
        f"{_period(summary, summary['period'])}, and the last before that are from "
        f"{_period(summary, summary['latest'])}"
    )
    if summary["every"]:
        answer += f", {words.counted(summary['incidents'][0]['value'], _unit(summary))} earlier"
    return f'{answer}. To check an archive, give period="latest" (--period latest).'


def _past(findings: Findings) -> list[Block]:
    summary = findings.summary
    if not (judged := summary["past_judged"]):
        return []
    failed, unit = summary["past_failed"], _unit(summary)
    text = f"Of the {words.counted(judged, unit)} before it, each judged by its own past, "
    text += f"{failed or 'none'} would have failed."
    rows = [
        [
            _period(summary, alert["period"]).removeprefix("the week of "),
            alert["column_name"] or "",
            incidents.axis(alert) if alert["metric"] != "share" else "share of a value",
            *(incidents.figure(alert, alert[name]) for name in ("value", "expected")),
        ]
        for alert in findings.records("alerts", len(summary["incidents"]) + _PAST)[
            len(summary["incidents"]) :
        ]
    ]
    table = Table([unit, "column", "what", "was", "expected"], rows)
    return [Heading(f"Earlier {unit}s"), Paragraph(text), *([table] if rows else [])]


def _chart(findings: Findings, alert: dict[str, Any]) -> list[Block]:
    metrics = findings.fetch("metrics")
    for name, wanted in (("column_name", "column"), ("metric", "metric"), ("detail", "detail")):
        same = (
            pc.field(name).is_null() if alert[wanted] is None else pc.field(name) == alert[wanted]
        )
        metrics = metrics.filter(same)
    points = metrics.sort_by("period").to_pylist()[-_CHARTED:]
    if len(points) < 2:
        return []

    def band(point: dict[str, Any]) -> tuple[float, float] | None:
        if point["high"] is None or point["low"] is None:
            return None
        return point["low"], point["high"]

    chart = Series(
        [(point["period"], point["value"]) for point in points],
        ": ".join(filter(None, [alert["column"], incidents.axis(alert)])),
        [band(point) for point in points],
        [point["period"] for point in points if point["alerted"]],
        incidents.is_share(alert),
        page_only=True,
    )
    return [chart]


def _method(summary: dict[str, Any]) -> str:
    watched = words.counted(len(summary["columns"]), "column")
    if summary["rules"]:
        watched += f" and {words.counted(len(summary['rules']), 'rule')}"
    text = f"Watched {watched}. The column {summary['time']} gives each row's {_unit(summary)}."
    if calendar := summary["calendar"]:
        text += f" Only NULLs count in what follows from the time: {words.joined(calendar)}."
    if undated := summary["undated_rows"]:
        text += f" Not checked: {words.counted(undated, 'row')} with no {summary['time']}."
    return text
