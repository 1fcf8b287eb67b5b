"""Who is missing, in plain words."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable

import pyarrow.compute as pc

from sqlaudit.report import words
from sqlaudit.report.blocks import Block, Heading, Level, Paragraph, Section, Table
from sqlaudit.results.findings import Findings

_SEARCHED = 20_000


def describe(findings: Findings) -> Section:
    summary, table = findings.summary, findings.fetch("gaps")

    def of(reason: str) -> list[dict]:
        rows = table.filter(pc.equal(table["reason"], reason))
        short = pc.less(pc.count_substring(rows["pattern"], '": '), 3)
        return (rows.filter(short) if reason == "rare parts" else rows)[:_SEARCHED].to_pylist()

    few, values = of("under-represented"), of("rare value")
    categories = summary["categories"]

    def interest(gap: dict, pattern: dict) -> float:
        """Each range or extra condition makes a group a less plain answer to who is missing."""
        vague = len(pattern) + len(pattern.keys() - categories.keys())
        return gap["shortfall"] * gap["needed"] / 8**vague

    def coarseness(gap: dict, pattern: dict) -> float:
        """A hole in a small cross-table, such as sex by race, says more than one in a large one."""
        return -math.prod(categories.get(name, 1000) for name in pattern)

    surprising = _varied(of("rarer than its parts"), 6, interest)
    rare = _varied(of("rare parts"), 4, coarseness)
    blocks: list[Block] = []
    if few:
        blocks += _listing(f"Under-represented against {summary['reference']}", few, summary)
    if unused := {
        k: v for k, v in summary.get("not_compared", {}).items() if k not in summary["left_out"]
    }:
        text = words.left_out(unused).replace("Left out", "Not compared", 1)
        blocks.append(Paragraph(text, quiet=True))
    if surprising:
        blocks += _listing("Far rarer than their parts suggest", surprising, summary)
    if values:
        blocks += [Heading("Values with too few rows"), *_values(values)]
    if rare:
        blocks += _listing("Rare because their parts are rare", rare, summary)
    blocks += _remarks(summary)
    level = Level.WARNING if few else Level.NOTE if surprising or values or rare else Level.FINE
    return Section(
        "Who is missing", _answer(summary, few, surprising, values + rare), level, blocks
    )


def _answer(summary: dict, few: list[dict], surprising: list[dict], rare: list[dict]) -> str:
    if few:
        return (
            f"Under-represented: {few[0]['description']}, with {_sizes(few[0])} from "
            f"{summary['reference']}."
        )
    if summary.get("withheld") and summary["gaps"] and not surprising:
        return f"{words.counted(summary['gaps'], 'group has', 'groups have')} too few rows."
    if "reference" in summary:
        return f"No group is clearly under-represented against {summary['reference']}."
    if surprising:
        return (
            f"Missing, unless it cannot occur: {surprising[0]['description']}, with "
            f"{_sizes(surprising[0])} from its parts."
        )
    least = words.counted(summary["min_size"], "row")
    if summary["rows"] < summary["min_size"]:
        return f"The whole table has fewer than {least}, so every group is too small."
    if rare:
        return f"Some groups have fewer than {least}, but none is far rarer than its parts suggest."
    depth = summary["max_depth"] and words.counted(summary["max_depth"], "condition")
    return f"Every possible group{f' of up to {depth}' * bool(depth)} has at least {least}."


def _sizes(gap: dict) -> str:
    expected = words.number(round(gap["expected"]))
    return f"{words.counted(gap['size'], 'row')} where {expected} would follow"


def _varied(gaps: list[dict], most: int, merit: Callable[[dict, dict], float]) -> list[dict]:
    """The best few gaps that tell of different things."""
    chosen, uses = [], Counter[object]()
    parsed = [(gap, json.loads(gap["pattern"])) for gap in gaps]
    for gap, pattern in sorted(parsed, key=lambda pair: -merit(*pair)):
        limits = dict.fromkeys([frozenset(pattern), *pattern.items()], 1) | dict.fromkeys(
            pattern, 3
        )
        if "(rare values)" not in pattern.values() and all(uses[k] < n for k, n in limits.items()):
            chosen.append(gap)
            uses.update(limits.keys())
        if len(chosen) == most:
            break
    return chosen


def _listing(title: str, gaps: list[dict], summary: dict) -> list[Block]:
    rows = [
        [
            gap["description"],
            *(words.number(round(gap[key])) for key in ("size", "expected", "needed")),
        ]
        for gap in gaps
    ]
    queries = [f"SELECT * FROM {summary['from']} WHERE {gap['condition']}" for gap in gaps]
    return [Heading(title), Table(["group", "rows", "expected", "needed"], rows, sql=queries)]


def _values(gaps: list[dict]) -> list[Block]:
    by_column = defaultdict(list)
    for gap in sorted(gaps, key=lambda gap: -gap["size"]):
        [(name, value)] = json.loads(gap["pattern"]).items()
        by_column[name].append((value, gap["size"]))
    columns = sorted(by_column, key=lambda name: not isinstance(by_column[name][0][0], str))
    rows = [
        [
            name,
            words.joined(
                [f"{'NULL' if v is None else v} ({words.number(n)})" for v, n in by_column[name]], 4
            ),
        ]
        for name in columns[:5]
    ]
    more = [Paragraph(f"Also values of {words.joined(columns[5:])}.", quiet=True)]
    return [Table(["column", "value (rows)"], rows), *(more if columns[5:] else [])]


def _remarks(summary: dict) -> list[Block]:
    text = (
        f"The table gaps has all {words.number(summary['gaps'])}, each with its SQL condition. "
        f"Needed is how many more rows would reach {words.number(summary['min_size'])}"
        + ", or the reference's share" * ("reference" in summary)
        + "."
    )
    if ruled_out := summary["reasons"].get("ruled out"):
        pairs = words.joined([f"{a} with {b}" for a, b in summary["rules"]], 4)
        text += f" Not shown: {words.number(ruled_out)} that a dependency rules out ({pairs})."
    return [Paragraph(text, quiet=True)] if summary["gaps"] else []
