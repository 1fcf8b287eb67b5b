"""Who is in the data, in plain words."""

from sqlaudit.report import words
from sqlaudit.report.blocks import SMALL_GROUP, Block, Facts, Level, Paragraph, Section, Table
from sqlaudit.results.findings import Findings

_MOST_PATTERNS = 12
_MOST_VALUES = 6
_LEAST_SHARE = 0.005

_SCOPE = {"rows": "the table's distinct rows", "groups": "all groups of two or three conditions"}
_ERRORS = {
    "mean error": "mean_error",
    "largest error": "max_error",
    "mean q-error": "mean_q_error",
    "largest q-error": "max_q_error",
}


def describe(findings: Findings) -> Section:
    summary = findings.summary
    label, rows = summary["label"], summary["rows"]
    answer = f"{words.table_name(summary['table'])} has {words.counted(rows, 'row')}. "
    least = SMALL_GROUP if summary.get("withheld") else 0
    facts: dict = {name: _commonest(column, least) for name, column in label["columns"].items()}
    blocks: list[Block] = [Facts("Data facts", rows, facts)]
    if summary["attributes"]:
        combinations = words.counted(summary["size"], "combination")
        answer += f"Its label counts every value, and the {combinations} of "
        answer += f"{words.joined(summary['attributes'])}."
        blocks += _patterns(label, least)
    else:
        answer += "Its label counts every value; no set of combinations that fits would do better."
    errors = [
        [name, *(words.number(of[key]) for key in _ERRORS.values())]
        for name, of in (("this label", summary), ("independence", summary["independence"]))
    ]
    blocks += [
        Paragraph(f"Estimating the size of {_SCOPE[summary['objective']]}, in rows:"),
        Table(["", *_ERRORS], errors),
    ]
    return Section("Who is in the data", answer, Level.FINE, blocks)


def _text(value: object) -> str:
    return "NULL" if value is None else str(value)


def _commonest(column: dict, least: int) -> list[tuple[str, float]]:
    lines = [(_text(entry["value"]), entry["count"]) for entry in column["values"]]
    if column["kind"] == "text":
        lines.sort(key=lambda line: -line[1])
        rest = lines[_MOST_VALUES:]
    else:
        total = sum(count for _, count in lines)
        rest = [line for line in lines if line[1] < _LEAST_SHARE * total]
    rest = [line for line in lines if line[1] < least or (line in rest and len(rest) > 1)]
    if not rest:
        return lines
    return [*(line for line in lines if line not in rest), ("all others", sum(n for _, n in rest))]


def _patterns(label: dict, least: int) -> list[Block]:
    values = [label["columns"][name]["values"] for name in label["attributes"]]
    rows = [
        [
            *(_text(known[code]["value"]) for known, code in zip(values, codes, strict=True)),
            words.number(count),
            words.percent(count / label["rows"]),
        ]
        for *codes, count in sorted(label["patterns"], key=lambda pattern: -pattern[-1])
        if count >= least
    ]
    blocks: list[Block] = [Table([*label["attributes"], "rows", "share"], rows[:_MOST_PATTERNS])]
    if rest := len(rows[_MOST_PATTERNS:]):
        blocks.append(Paragraph(f"The table patterns has {rest:,} more.", quiet=True))
    return blocks
