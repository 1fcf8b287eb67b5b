"""Who is in the data, in plain words."""

from sqlaudit.report import words
from sqlaudit.report.blocks import (
    SMALL_GROUP,
    Block,
    Facts,
    Heading,
    Level,
    Paragraph,
    Section,
    Table,
)
from sqlaudit.report.text import clipped
from sqlaudit.results.findings import Findings

_MOST_PATTERNS = 8
_MOST_VALUES = 6
_MOST_COLUMNS = 3
_LEAST_SHARE = 0.005

_SCOPE = {
    "rows": "the copies of any row",
    "groups": "the rows that meet any two or three conditions",
}


def describe(findings: Findings) -> Section:
    summary = findings.summary
    label, rows = summary["label"], summary["rows"]
    least = SMALL_GROUP if summary.get("withheld") else 0
    values = {name: _commonest(column, least) for name, column in label["columns"].items()}
    missing = summary.get("missing", {}) | {
        name: sum(entry["count"] for entry in column["values"] if entry["value"] is None)
        for name, column in label["columns"].items()
    }
    lines = [
        [
            name,
            _share(count, rows) if count else "-",
            ", ".join(f"{clipped(x, 40)} ({_share(n, rows)})" for x, n in values.get(name, []))
            or summary["left_out"].get(name, ""),
        ]
        for name, count in missing.items()
    ]
    facts: dict = {
        name: values.get(name, []) + [("missing", count)] * bool(count)
        for name, count in missing.items()
        if count or name in values
    }
    blocks: list[Block] = [
        Table(["column", "missing", "values"], lines, terminal_only=True),
        Facts("Data facts", rows, facts),
    ]
    if summary["attributes"]:
        blocks += _combinations(summary, least)
    size = f"{words.table_name(summary['table'])} has {words.counted(rows, 'row')}."
    return Section("Who is in the data", f"{size} {_incomplete(missing, rows)}", Level.FINE, blocks)


def _share(count: float, rows: float) -> str:
    """Never 0% for some, nor 100% for not all."""
    share = words.percent(count / rows, 0)
    return {"0%": "<1%", "100%": "100%" if count == rows else ">99%"}.get(share, share)


def _incomplete(missing: dict[str, float], rows: float) -> str:
    names = sorted(filter(missing.get, missing), key=lambda name: -missing[name])
    shares = [f"{name} ({_share(missing[name], rows)})" for name in names]
    return f"Values are missing in {words.joined(shares, 3)}." if names else "No value is missing."


def _commonest(column: dict, least: float) -> list[tuple[str, float]]:
    known = [x for x in column["values"] if x["value"] is not None and x["count"]]
    lines = [(str(entry["value"]), entry["count"]) for entry in known if "pooled" not in entry]
    total = sum(entry["count"] for entry in known)
    if column["kind"] == "text":
        lines = sorted(lines, key=lambda line: -line[1])[:_MOST_VALUES]
    else:
        least = max(least, _LEAST_SHARE * total)
    kept = [line for line in lines if line[1] >= least]
    return kept + [("all others", total - sum(n for _, n in kept))] * (len(kept) < len(known))


def _combinations(summary: dict, least: int) -> list[Block]:
    label = summary["label"]
    values = [label["columns"][name]["values"] for name in label["attributes"]]
    names = label["attributes"]

    def cells(texts: list[str]) -> list[str]:
        """Many columns would not fit side by side."""
        return texts if len(names) <= _MOST_COLUMNS else [" | ".join(texts)]

    rows = []
    for *codes, count in sorted(label["patterns"], key=lambda pattern: -pattern[-1]):
        found = (known[code]["value"] for known, code in zip(values, codes, strict=True))
        texts = ["NULL" if value is None else str(value) for value in found]
        if count >= least:
            rows.append([*cells(texts), words.number(count), words.percent(count / label["rows"])])
    mean, most = (words.number(summary[key], 2) for key in ("mean_error", "max_error"))
    remark = (
        f"The table patterns has all {words.counted(summary['size'], 'combination')}. From them, "
        f"the label estimates {_SCOPE[summary['objective']]} to within {mean} on "
        f"average, and {most} at worst."
    )
    return [
        Heading(f"Together: {words.joined(names)}"),
        Table([*cells(names), "rows", "share"], rows[:_MOST_PATTERNS]),
        Paragraph(remark, quiet=True),
    ]
