"""Where a gap lies: the segments that account for it."""

import json
import re
from typing import Any

from sqlaudit.report import words
from sqlaudit.report.blocks import Block, Paragraph, Table, Waterfall
from sqlaudit.report.sections.verdicts import Said, Wording, moved, page_only

_NAME = re.compile(r"(?!(yes|no|true|false|null|none|other|unknown)$)[^\W\d]{2}[\w /-]*", re.I)


def say_drivers(wording: Wording, outcome: str) -> Said:
    if not (rows := wording.rows("drivers")):
        return Said()
    facts, found = wording.found["drivers"], wording.found
    leading = [row for i, row in enumerate(rows) if i in facts["leading"]]
    reasons = _accounts(wording, rows)
    where = "; and in ".join(_segment(wording, row) for row in leading)
    if outcome == "local":
        others = f"Outside {words.joined([*map(_name, leading)])}, {wording.aggregate} "
        higher, lower = facts["without"]
        others += _change(wording, higher, lower, named=True)
        clear = "" if higher < lower else ", which is within chance"
        whole = f"{wording.aggregate} {_change(wording, *wording.values, named=True)}"
        return Said(f"{whole}, and only in {where}.", f"{others}{clear}.", reasons)
    # Groups that are simply unlike differ everywhere, which holding fixed says better.
    if not wording.is_change and (found["attribute"] or any(map(_is_by_size, rows))):
        return Said()
    if found["verdict"] in ("noise", "false"):
        if facts["hidden"] is None or facts["hidden"] >= len(rows):
            return Said(reasons=page_only(reasons))
        first = rows[facts["hidden"]]
        return Said(reasons=reasons, aside=f"There is a clear gap in {_segment(wording, first)}.")
    share = sum(row["share"] or 0 for row in leading)
    held = sum(row["size"] for row in leading) / sum(wording.sizes)
    if held > max(share, 0.5):  # most of any gap lies in most of the rows
        return Said(reasons=page_only(reasons))
    return Said(reasons=reasons, reservation=f"Most of that lies in {where}." * (share > 0.5))


def _is_by_size(row: dict[str, Any]) -> bool:
    return abs(row["by_size"]) > abs(row["by_rate"])


def _change(
    wording: Wording, higher: float | None, lower: float | None, named: bool = False
) -> str:
    if wording.is_change:
        start, end = wording.in_time(higher, lower)
        return "{} from {} to {}".format(moved(start or 0, end or 0), *wording.figures(start, end))
    first, second = wording.figures(higher, lower)
    if named:
        way = "higher" if (higher or 0) > (lower or 0) else "lower"
        return f"is {way} for {wording.higher} than for {wording.lower} ({first} against {second})"
    return f"is {first} against {second}"


def _name(row: dict[str, Any]) -> str:
    """Values such as `android` and `DE` need no column's name."""
    values = list(json.loads(row["pattern"]).values())
    speak = all(isinstance(value, str) and _NAME.fullmatch(value) for value in values)
    return ", ".join(values) if speak else row["description"]


def _segment(wording: Wording, row: dict[str, Any]) -> str:
    share = row["size"] / sum(wording.sizes)
    text = f"{_name(row)} ({words.percent(share, 0 if share >= 0.01 else 2)} of {wording.row_noun})"
    if _is_by_size(row) and not wording.found["drivers"]["is_total"]:
        shares = [
            row[f"{s}_size"] / n for s, n in zip(("higher", "lower"), wording.sizes, strict=True)
        ]
        start, end = map(words.percent, wording.in_time(*shares))
        return f"{_name(row)}, whose share of the {wording.row_noun} goes from {start} to {end}"
    return f"{text}, where it {_change(wording, row['higher_value'], row['lower_value'])}"


def _accounts(wording: Wording, rows: list[dict[str, Any]]) -> list[Block]:
    """From the earlier side to the later, or from the lower to the higher."""
    names, values = wording.in_time(wording.higher, wording.lower), wording.in_time(*wording.values)
    sign = wording.in_time(1, -1)[1]
    cells = [
        [
            row["description"],
            *wording.figures(*wording.in_time(row["higher_value"], row["lower_value"])),
            " and ".join(map(words.number, wording.in_time(row["higher_size"], row["lower_size"]))),
            wording.gaps(sign * row["contribution"]),
        ]
        for row in rows
    ]
    steps = [(_name(row), sign * row["contribution"]) for row in rows]
    steps.append(("the rest", values[1] - values[0] - sum(change for _, change in steps)))
    start, end = zip(names, values, strict=True)
    return [
        Paragraph("These segments stand out from the other rows:"),
        Table(
            ["segment", *names, "rows", "effect on the whole"],
            cells,
            sql=[r["query"] for r in rows],
        ),
        Waterfall(
            start,
            steps,
            end,
            f"What moved {wording.aggregate}",
            percent=wording.summary["is_share"],
        ),
    ]
