"""What each check of a claim says. A function gets the comparison and its check's outcome."""

import json
import shlex
from collections.abc import Callable
from itertools import pairwise

from sqlaudit.report import words
from sqlaudit.report.blocks import Block, Code, Intervals, Pairs, Paragraph, Table
from sqlaudit.report.sections import drivers, miscounts, series
from sqlaudit.report.sections.verdicts import Said, Wording, against

_MOST_STRATA = 12
_MOST_ADJUSTMENTS = 5


def _order(wording: Wording, outcome: str) -> Said:
    found, shown = wording.found, wording.shown
    claim = wording.summary["claim"]
    claim = f"{found['higher']} > {found['lower']}" if " > " in claim else f"that {claim}"
    text = f"the claim is {claim}, but in the query's result {shown}."
    if wording.summary["picked_from"]:
        text = f"no group is higher than another; {shown}."
    if found["gap"] < 0 and (names := found["attributes"].get("reversed")):
        text += f" It is the other way round once {names[0]} is held fixed, though."
    if wording.values[0] == wording.values[1] and abs(found["gap"]) >= 1e-9:
        gap = wording.gaps(found["gap"])
        text += f" The query's rounding, or its division of whole numbers, hides a gap of {gap}."
    return Said(text, f"In this data, {shown}.")


def _chance(wording: Wording, outcome: str) -> Said:
    if outcome == "not run":  # in format 1, which let such a claim hold
        return Said(reservation="Only that order was checked: for this aggregate, chance was not.")
    if outcome == "unchecked":
        return Said(
            f"{wording.shown}, but there is no test of whether that is chance for this kind of "
            "aggregate. A mean or a percentile would have one.",
            f"In this data, {wording.shown}.",
        )
    return Said(
        f"{wording.shown}, but a gap of that size could well be chance.",
        f"The data shows no clear difference in {wording.aggregate} between {wording.higher} "
        f"and {wording.lower} ({wording.against(*wording.values)}).",
    )


def _mix(wording: Wording, outcome: str) -> Said:
    attributes, shown = wording.found["attributes"], wording.shown
    rows = {row["attribute"]: row for row in wording.rows("adjustments")}
    table = [] if outcome == "not run" else _adjustments(wording)
    if outcome not in attributes:
        if not (names := attributes.get("halves")):
            return Said(reasons=table)
        causes = [name for name in names if not rows[name]["restates"]]
        text = f"Holding {words.joined(causes or names, 3, 'or')} fixed at least halves the gap"
        text += "." if causes else ", but that may be part of the outcome."
        return Said(reasons=table, reservation=text)

    name, *others = attributes[outcome]
    row = rows[name]
    why = (
        f"The two groups have a different mix of {name}. That alone makes a gap of "
        f"{wording.gaps(row['from_mix'])}; like for like, the gap is {wording.gaps(row['gap'])} "
        f"(95% interval {wording.interval(row)})."
    )
    answer = f"{shown}, but no clear gap is left once {name} is held fixed."
    better = f"With the same mix of {name}, "
    better += wording.compared(row["higher_value"], row["lower_value"])
    better += ", which is within chance." if row["low"] <= 0 <= row["high"] else "."
    if outcome == "reversed":
        answer = f"{shown}, but it is the other way round once {name} is held fixed."
        why += " This is Simpson's paradox."
    if outcome == "depends":
        answer = f"{shown}, unless {name} is held fixed. The data cannot tell whether it should be."
        why += (
            f" But {name} accounts for {words.percent(row['variance_share'], 0)} of the "
            "variation in the outcome, so it may be part of the outcome and not a cause of it."
        )
    why += f" The same goes for {words.joined(others, 4)}." if others else ""
    reasons: list[Block] = [Paragraph(why)]
    if wording.found["check"] == "mix":
        reasons += _strata(wording, name) + (_question(wording) if outcome == "depends" else [])
    return Said(answer, better, reasons + table)


def _exceptions(wording: Wording, outcome: str) -> Said:
    if outcome != "mixed":
        return Said()
    found = wording.found
    name, *others = found["attributes"]["mixed"]
    rows = [row for row in wording.rows("strata") if row["attribute"] == name and row["exception"]]
    where = words.joined([row["description"] for row in rows], 3, "or")
    way = "the other way round" if wording.is_change else "lower"
    shares = [
        words.percent(sum(row[key] for row in rows) / size, 0)
        for key, size in zip(("higher_size", "lower_size"), wording.sizes, strict=True)
    ]
    why = (
        f"The gap clearly goes the other way where {where}. That is "
        f"{shares[0]} of the rows of {found['higher']} and {shares[1]} of {found['lower']}."
        + (f" There are exceptions by {words.joined(others, 4)} too." if others else "")
    )
    return Said(
        f"{wording.shown} overall, but {way} where {where}.",
        f"Overall, {wording.shown}, but it is {way} where {where}.",
        [Paragraph(why), *(_strata(wording, name) if found["check"] == "exceptions" else [])],
    )


def _partial(wording: Wording, outcome: str) -> Said:
    partial = wording.found["partial"]
    name, days, shared = partial["attribute"], partial["days"], partial["shared"]
    part = "Over the same length of time" if days else f"On the values of {name} that both have"
    lack = f"covers {against(days[1], days[0])} days" if days else f"lacks some values of {name}"
    text, is_noise = f"{wording.lower} {lack}. {part}", outcome == "explained"
    left = "no clear gap is left" if is_noise else "it is the other way round"
    return Said(
        f"{wording.shown}, but {text}, {left}.",
        f"{part}, {wording.compared(*shared)}{', which is within chance' * is_noise}.",
        reservation=f"But {text}, it is {against(*shared)}.",
    )


def _outliers(wording: Wording, outcome: str) -> Said:
    if not (outliers := wording.found["outliers"]):
        return Said()
    count, without = words.counted(outliers["rows"], "extreme row"), outliers["without"]
    answer = f"{wording.shown}, but half or more of the gap comes from {count}."
    if outliers["hide"]:
        answer = f"{wording.shown}, which could be chance. But without {count}, the gap is clear."
    why = (
        f"Without {words.counted(outliers['rows'], 'row')} far from the median of "
        f"{words.number(outliers['median'])}, the gap is {wording.gaps(without[0] - without[1])}."
    )
    rows = []
    for row in wording.rows("extremes"):
        record = [f"{name} = {value}" for name, value in json.loads(row["record"]).items()]
        rows.append([row["side"], words.number(row["value"]), ", ".join(record[:6])])
    table = Table(["group", "value", "row"], rows, row_level=True)
    return Said(
        answer, f"Apart from {count}, {wording.compared(*without)}.", [Paragraph(why), table]
    )


def _ranks(wording: Wording, outcome: str) -> Said:
    ranks = wording.found["ranks"]
    names, shown = ranks["groups"], ranks["shown"]
    ends = [i + 1 for i, clear in enumerate([*ranks["clear"], True]) if clear]
    tiers = [range(start, end) for start, end in pairwise([0, *ends]) if start < shown]
    settled = [str(tier.stop) for tier in tiers if len(tier) == 1]
    text = (
        f"Rank {settled[0]} is" if len(settled) == 1 else f"Ranks {words.joined(settled, 12)} are"
    )
    text = f"{text} settled." if settled else "No rank is settled."
    open_ = [
        f"{words.joined([names[i] for i in tier], 5)} (ranks {tier.start + 1} to {tier.stop}"
        + (", the last of which the query cuts off)" if tier.stop > shown else ")")
        for tier in tiers
        if len(tier) > 1
    ]
    if not open_:
        return Said(reservation="Every rank is settled.")
    why = f"{text} Neighbours could swap places by chance among {'; and among '.join(open_)}."
    return Said(reasons=[Paragraph(why)], reservation=text)


WORDING: dict[str, Callable[[Wording, str], Said]] = {
    **miscounts.WORDING,
    "trend": series.say_trend,
    "order": _order,
    "mix": _mix,
    "partial": _partial,
    "outliers": _outliers,
    "chance": _chance,
    "drivers": drivers.say_drivers,
    "exceptions": _exceptions,
    "ranks": _ranks,
}


def _strata(wording: Wording, name: str) -> list[Block]:
    found = wording.found
    strata = [row for row in wording.rows("strata") if row["attribute"] == name]
    shared = [row for row in strata if None not in (row["higher_value"], row["lower_value"])]
    largest = sorted(shared, key=lambda row: (not row["exception"], -row["size"]))[:_MOST_STRATA]
    shown = [row for row in shared if row in largest]
    sides = found["higher"], found["lower"]
    cells = [
        [
            row["description"].removeprefix(f"{name} ").removeprefix("= "),
            *wording.figures(row["higher_value"], row["lower_value"]),
            " and ".join(words.number(row[key]) for key in ("higher_size", "lower_size")),
        ]
        for row in shown
    ]
    points = [(row["description"], row["higher_value"], row["lower_value"]) for row in shown]
    blocks: list[Block] = [
        Pairs(
            [("overall", *wording.values), *points],
            sides,
            wording.aggregate,
            wording.summary.get("is_share", False),
        ),
        Table([name, *sides, "rows"], cells),
    ]
    if rest := len(strata) - len(shown):
        text = f"Not shown: {words.counted(rest, 'value')} of {name} with few rows or one side."
        blocks.append(Paragraph(text, quiet=True))
    return blocks


def _question(wording: Wording) -> list[Block]:
    summary, name = wording.summary, wording.found["attribute"]
    command = ["sqlaudit critique", _quoted(summary["query"]), "--claim", _quoted(summary["claim"])]
    for option, values in summary["options"].items():
        command += [f"--{option} {_quoted(value)}" for value in values]
    excluded = " ".join(f"--exclude {_quoted(x)}" for x in wording.found["attributes"]["depends"])
    return [
        Paragraph(
            f"One question settles it: is {name} a cause of {wording.aggregate} that a fair "
            "comparison should hold fixed? If so, trust the gap with it held fixed, and name it in "
            "--adjust. If it is a consequence, or the same thing measured again, leave it out "
            "(adding your --db, if any):"
        ),
        Code(f"{' '.join(command)} {excluded}"),
    ]


def _quoted(text: str) -> str:
    """For a shell. Double quotes leave SQL's strings readable."""
    if "'" in text and not set(text) & set("$`\\!"):
        return '"{}"'.format(text.replace('"', '\\"'))
    return shlex.quote(text)


def _adjustments(wording: Wording) -> list[Block]:
    every = wording.rows("adjustments")
    tried = [row for row in every if row["gap"] is not None]
    blocks: list[Block] = []
    shown = [row for row in tried if row["effect"] != "none"][:_MOST_ADJUSTMENTS]
    if shown and (len(tried) > 1 or wording.found["attribute"] is None):
        columns = ["held fixed", "gap left", "95% interval", "gap from mix"]
        cells = [
            [
                row["attribute"],
                wording.gaps(row["gap"]),
                wording.interval(row),
                wording.gaps(row["from_mix"]),
            ]
            for row in shown
        ]
        lead = f"Of {words.counted(len(tried), 'attribute')} held fixed, one at a time,"
        blocks += [Paragraph(f"{lead} these shrink the gap most:"), Table(columns, cells)]
    elif tried and not shown:
        names = words.joined([row["attribute"] for row in tried], 5)
        each = ", one at a time," * (len(tried) > 1)
        blocks.append(Paragraph(f"Holding {names} fixed{each} does not clearly shrink the gap."))
    elif not every:
        blocks.append(Paragraph("The query's rows have no other attribute to hold fixed."))
    bars = [(row["attribute"], row["gap"], row["low"], row["high"]) for row in tried[:15]]
    if bars and wording.found["low"] is not None:
        raw = ("nothing", wording.found["gap"], wording.found["low"], wording.found["high"])
        blocks.append(Intervals([raw, *bars], "The gap, by what is held fixed", 0, "no gap"))
    if apart_ := [row["attribute"] for row in every if row["gap"] is None]:
        text = (
            f"The groups overlap too little on {words.joined(apart_)} to be compared like for like."
        )
        blocks.append(Paragraph(text))
    return blocks
