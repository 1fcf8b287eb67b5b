"""What the checks of the query itself say, and the notes on how it was read."""

from collections.abc import Callable
from typing import Any

from sqlaudit.report import words
from sqlaudit.report.blocks import SMALL_GROUP, Block, Code, Paragraph, Table
from sqlaudit.report.sections.verdicts import Said, Wording, apart

_WHY_REPEATS = {
    "tracks": "The value grows with a row's matches in {other}, so it is a total of them already.",
    "few_children": "A row of {table} has {each} of them on average, too few for a price list.",
    "many_to_many": "The join matches many rows with many, so neither side's rows appear once.",
    "unclear": "That is right for a price that applies to each of them, and wrong for a total "
    "or a share of {table}. The data cannot tell which this is.",
}
_OTHER_VERDICTS = {
    "false": "the claim is false",
    "noise": "the gap could be chance",
    "holds": "the claim holds",
    "mixed": "the claim holds overall",
}


def _fault(fault: dict[str, Any]) -> tuple[str, str, str]:
    """What happens, the other reading, and why it is taken for a fault."""
    if fault["kind"] == "repeats":
        first = fault["calls"][0]
        names = words.joined(list(dict.fromkeys(call["call"] for call in fault["calls"])))
        why = _WHY_REPEATS[first["reason"]].format(
            **first | {"each": words.number(first["each"], 2)}
        )
        return (
            f"the join to {first['other']} repeats rows of {first['table']}",
            "with each row once",
            f"In {names}, a row counts once for each of its matches. {why}",
        )
    rows = words.counted(fault["rows"], "row")
    if fault["kind"] == "duplicates":
        return (
            f"{fault['table']} has {rows} that copy another, of {words.number(fault['of'])}",
            "with each row once",
            f"The copies agree in every column, and without them {fault['column']} is unique.",
        )
    if fault["kind"] == "unmatched":
        share = words.percent(fault["rows"] / fault["of"])
        return (
            f"the join to {fault['other']} drops {rows} of {fault['table']} ({share})",
            "with those kept",
            f"Their key is NULL or is not in {fault['other']}, and nothing else in the query "
            "filters by that table. A LEFT JOIN keeps them.",
        )
    why = "A comparison with NULL is neither true nor false, so such rows fail it."
    why += " One NULL in the list of a NOT IN makes every row fail." * fault["in_list"]
    return f"{fault['condition']} also drops {rows} because of NULLs", "with those kept", why


def _both(wording: Wording, found: dict[str, Any], reading: str) -> str:
    """`with each row once, revenue is 10 for A (not 30) and 8 for B (not 21)`."""
    shown = found["figures"][: 2 if wording.summary["claim"] else 1]
    values = iter(apart(*(row[key] for row in shown for key in ("other", "written"))))
    parts = []
    for row, other, written in zip(shown, values, values, strict=True):
        group = f" for {row['group']}" if row["group"] else ""
        parts.append(f"{other}{group}" + f" (not {written})" * (other != written))
    return f"{reading}, {found.get('aggregate', wording.aggregate)} is {' and '.join(parts)}"


def _said(
    wording: Wording,
    check: str,
    outcome: str,
    what: str,
    reading: str,
    why: list[str],
    verdict: str | None,
) -> Said:
    found, keys = wording.found[check], wording.summary["keys"]
    both = _both(wording, found, reading)
    if all(row["other"] == row["written"] for row in found["figures"]):
        both = f"{reading}, the groups shown keep their figures"
    if verdict and wording.summary["claim"]:
        both += f", and {_OTHER_VERDICTS.get(verdict, f'the verdict is {verdict}')}"
    both = f"{both[0].upper()}{both[1:]}."
    if wording.found["check"] != check:
        [query] = [row["query"] for row in wording.found["checks"] if row["check"] == check]
        moved = any(
            abs((row["other"] or 0) - (row["written"] or 0)) > 0.01 * abs(row["written"] or 0)
            for row in found["figures"]
        )
        text = f"Note that {what}. {both}"
        if moved or outcome != "passed":
            return Said(reasons=[Code(query, page_only=True)], aside=text)
        return Said(reasons=[Paragraph(text, quiet=True)])
    rows = [[row["group"], *apart(row["written"], row["other"])] for row in found["figures"]]
    is_small = any(row["size"] < SMALL_GROUP for row in found["figures"])
    table = Table([", ".join(keys), "as written", reading], rows, row_level=is_small)
    reasons: list[Block] = [*map(Paragraph, why), *[table] * bool(keys)]
    return Said(f"{what}. {both}", f"The query {reading}:", reasons)


def _miscounts(wording: Wording, outcome: str) -> Said:
    if outcome in ("not run", "unchecked"):
        text = "the query's joins and filters could not be checked against its rows."
        return Said(text, "As written:", reservation=f"But {text}")
    faults = (wording.found["miscounts"] or {}).get("faults", [])
    if not (wrong := [fault for fault in faults if fault["kind"] != "price_list"]):
        notes = [
            f"In {x['call']}, a row of {x['table']} counts once for each of its rows in "
            f"{x['other']} ({words.number(x['each'], 2)} on average), as suits a price list."
            for x in faults
        ]
        return Said(reasons=[Paragraph(note, quiet=True) for note in notes])
    whats, readings, whys = zip(*map(_fault, wrong), strict=True)
    what = "; and ".join(dict.fromkeys(whats))
    reading = readings[0] if len(set(readings)) == 1 else "with these put right"
    why = list(dict.fromkeys(whys))
    return _said(wording, "miscounts", outcome, what, reading, why, wrong[0]["verdict"])


def _mean_of_ratios(wording: Wording, outcome: str) -> Said:
    if not (found := wording.found["mean_of_ratios"]):
        return Said()
    why = (
        "A mean of ratios gives the typical row's ratio, in which a small denominator counts as "
        "much as a large one. The ratio of sums gives the overall one. Choose the one you mean."
    )
    what, reading = f"{wording.aggregate} is a mean of ratios", "as a ratio of sums"
    return _said(wording, "mean_of_ratios", outcome, what, reading, [why], found["verdict"])


def _scales(wording: Wording, outcome: str) -> Said:
    found = wording.found["scales"]
    name = found["attribute"]
    what = (
        f"amounts may be in different units: they are {words.number(found['ratio'], 2)} times "
        f"as large where {name} is {found['largest']} as where it is {found['smallest']}"
    )
    why = "If so, convert them to one unit before they are added."
    reading = f"for {found['level']} alone"
    return _said(wording, "scales", outcome, what, reading, [why], found["verdict"])


def _skipped(wording: Wording, outcome: str) -> Said:
    if not (found := wording.found["skipped"]):
        return Said()
    (more, most), (less, least) = sorted(found["shares"].items(), key=lambda pair: -pair[1])
    what = (
        f"{found['value']} is NULL in {words.percent(most, 0)} of the rows of {more} and "
        f"{words.percent(least, 0)} of {less}, and the mean skips those"
    )
    why = (
        "If a NULL stands for nothing, count it as 0. If it is unknown, the comparison is fair "
        "only if the rows without a value are like the rest."
    )
    return _said(wording, "skipped", outcome, what, "with NULL as 0", [why], None)


WORDING: dict[str, Callable[[Wording, str], Said]] = {
    "miscounts": _miscounts,
    "mean_of_ratios": _mean_of_ratios,
    "scales": _scales,
    "skipped": _skipped,
}


def named_sizes(summary: dict[str, Any]) -> list[float]:
    """Those of the groups that these checks name in the answer."""
    return [x["size"] for name in WORDING for x in (summary.get(name) or {}).get("figures", [])[:2]]


def reading_notes(summary: dict[str, Any]) -> list[str]:
    """Where what was judged is not simply a column of the query's result."""
    name, reading = summary["aggregate"], summary["reading"]
    notes = {
        "stands_for": f"{reading.get('stands_for')} cannot be computed for a part of a group's "
        f"rows, so this is about the aggregate behind it, {name}.",
        "unshown": f"The result shows no aggregate, so this is about {name}, which it rests on.",
        "inner": f"The result cannot be traced to its groups, so this is about {name} in a "
        "subquery, with all that subquery's groups.",
        "subtotals": "Subtotals are left out: only the finest groups are compared.",
        "branches_left": "Branches of the UNION that are subtotals, or that compute the figure "
        "in another way, are left out.",
        "pooled": f"The columns are compared over every {words.joined(reading.get('pooled', []))}.",
    }
    return [note for key, note in notes.items() if reading.get(key)]
