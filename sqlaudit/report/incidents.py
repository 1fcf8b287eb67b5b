"""A batch's alerts in plain words."""

from collections.abc import Callable
from typing import Any

from sqlaudit.report import words
from sqlaudit.report.blocks import SMALL_GROUP, Item

Alert = dict[str, Any]

_SENTENCES = {
    "empty": "there are no rows",
    "missing_column": "the batch has no such column",
    "retyped": "it holds {now}, where it held {before}",
    "repeated_key": "the key repeats or is NULL in {rows:,} of the rows",
    "flagged": "{value} of the rows are flagged",
    "cause": "it is the cause in {rows:,} of the flagged rows",
    "freshness": "no rows have come",
    "rule": "{value} of the rows break the rule {rule}",
    "learned_rule": "{value} of the rows break {detail}, which has nearly always held",
    "repeated_rows": "{value} of the distinct rows come more than once",
    "repeated_keys": "{value} of its values come more than once",
    "reused_keys": "{value} of its values were already in an earlier period",
    "rows": "there are {value} rows",
    "silence": "the last {value} of the period has no rows",
    "nulls": "{value} of its values are NULL",
    "spike": "{value} of its values are {span}",
    "commonest": "{value} of its rows have one and the same value",
    "new_values": "{value} of its values are new, such as {values}",
    "rare_value": "{value} of its values are {rare}, which is seldom seen",
    "shape": "{value} of its values {trait}",
    "median": "its median{size} is about {value}",
    "magnitude": "the typical size of its values is about {value}",
    "p05": "its 5th percentile{size} is about {value}",
    "p95": "its 95th percentile{size} is about {value}",
    "out_of_range": "{value} of its values are far outside the usual range{size}",
    "decimals": "{value} of its values have more decimals than usual",
    "new_ids": "{value} of its values were never seen before",
    "share": "{value} of its values are {of}",
}
_TRAITS = {
    "upper": "have a capital letter",
    "lower": "have a small letter",
    "digit_first": "start with a digit",
    "padded": "start or end with a space",
    "at": "have an @",
    "underscore": "have an underscore",
    "question": "have a question mark",
    "garbled": "have an Ã, as wrongly decoded text does",
}
_WHOLE = {
    "rows": "the number of rows",
    "flagged": "the share of flagged rows",
    "silence": "the time of the last row",
}
_SIZES = {"length": " of length", "lag": " of days from the row's time"}
_AXES = {
    "median": "median",
    "magnitude": "typical size",
    "p05": "5th percentile",
    "p95": "95th percentile",
    "rows": "rows",
}


def is_share(alert: Alert) -> bool:
    return alert["metric"] not in (*_AXES, "freshness")


def axis(alert: Alert) -> str:
    name = _AXES.get(alert["metric"]) or alert["metric"].replace("_", " ")
    return f"{name} ({alert['detail']})" if alert["detail"] else name


def _form(alert: Alert) -> Callable[[Any], str]:
    if alert["metric"] == "rows":
        return lambda rows: words.number(round(rows))
    return (
        _percent
        if is_share(alert)
        else lambda x: words.number(float(f"{x:.4g}") if abs(x) < 1e4 else round(x))
    )


def figure(alert: Alert, value: float | None) -> str:
    return "" if value is None else _form(alert)(value)


def _percent(share: float) -> str:
    if 0 < share < 0.0005:
        return "under 0.1%"
    return words.percent(share, int(0 < share < 0.0995 or 0.995 <= share < 1 - 1e-9))


def _shown(value: Any) -> str:
    return f"'{value}'" if isinstance(value, str) else f"{value:,.7g}"


def sentence(alert: Alert) -> str:
    """What is wrong, to follow its column's name."""
    facts, extra = (
        alert["facts"],
        {"size": _SIZES.get(alert["facet"], ""), "detail": alert["detail"]},
    )
    extra |= {name: _shown(facts[name]) for name in ("of", "rare") if name in facts}
    if alert["value"] is not None:
        extra["value"] = _form(alert)(alert["value"])
    if facts.get("zeros_aside"):
        extra["size"] = ", zeros aside,"
    if "values" in facts:
        extra["values"] = words.joined([*map(_shown, facts["values"][:3])])
    if "least" in facts:
        least, most = _shown(facts["least"]), _shown(facts["most"])
        extra["span"] = least if least == most else f"between {least} and {most}"
    if alert["metric"] == "shape":
        extra["trait"] = _TRAITS.get(facts["of"], f"have a {facts['of']}")
    return _SENTENCES[alert["metric"]].format_map(facts | extra)


def title(alert: Alert) -> str:
    text = sentence(alert)
    if alert["column"] is None or alert["metric"].endswith("rule"):
        return text[0].upper() + text[1:]
    return f"{alert['column']}: {text}"


def _expected(alert: Alert) -> str:
    none = is_share(alert) and alert["expected"] < 5e-4
    return "none" if none else f"about {figure(alert, alert['expected'])}"


def _usual(alert: Alert) -> str:
    if alert["expected"] is None or alert["facts"].get("rule"):
        return ""
    way, edge = ("Up", "high") if alert["value"] > alert["expected"] else ("Down", "low")
    limit = f"{way} to {figure(alert, alert[edge])} would pass"
    if alert["facts"].get("gathered"):
        limit += ", if they did not gather in one segment"
    return f"Usually {_expected(alert)}. {limit}."


def quotes_rows(alert: Alert, rows: int) -> bool:
    """Whether its sentence may give away a few rows' values."""
    if alert["metric"] in ("spike", "rare_value", "share"):
        return 0 < alert["value"] * rows < SMALL_GROUP
    return alert["metric"] == "new_values"


def headline(alert: Alert) -> str:
    """The title, with what is usual and where it lies."""
    text = title(alert)
    if _usual(alert):
        text += f" (usually {_expected(alert)})"
    return text + (f", in {alert['segment']['description']}" if alert["segment"] else "")


def _subject(alert: Alert, lead: Alert) -> str:
    """What an alert is about, for a list under another."""
    if alert["column"] and alert["column"] == lead["column"]:
        return f"{alert['column']} ({axis(alert)})"
    return alert["column"] or _WHOLE.get(alert["metric"]) or axis(alert)


def item(alert: Alert, rows: int) -> Item:
    lines = [usual] if (usual := _usual(alert)) else []
    if segment := alert["segment"]:
        lines.append(
            f"It lies in {segment['description']}, which has {_percent(segment['size'])} of the "
            f"rows and {_percent(min(segment['share'], 1))} of the change."
        )
    if also := [_subject(other, alert) for other in alert["also"]]:
        lines.append(f"Also changed: {words.joined(also, 6)}.")
    sql = alert["query"] or ""
    return Item(f"{title(alert)}.", lines, sql=sql, row_level=quotes_rows(alert, rows))
