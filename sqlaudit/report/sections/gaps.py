"""Who is missing, in plain words."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.report import words
from sqlaudit.report.blocks import Block, Heading, Level, Paragraph, Section, Table
from sqlaudit.results.findings import Findings
from sqlaudit.threads import threaded_map

_SEARCHED = 20_000
_SHOWN = 4


def describe(findings: Findings) -> Section:
    summary, table = findings.summary, findings.fetch("gaps")
    roles = summary.get("roles", {})  # each value of an id is meant to be rare
    categories = {c: n for c, n in summary["categories"].items() if roles.get(c) != "unit"}

    def coarseness(gap: dict) -> tuple:
        """A gap in a small cross-table, such as sex by race, says more than one in a large one."""
        return math.prod(categories[name] for name in gap["values"]), gap["size"]

    def named(gaps: Iterable[dict]) -> list[dict]:
        return [gap for gap in gaps if gap["values"].keys() <= categories.keys()]

    short = table.filter(pc.field("reason") == "under-represented").to_pylist()
    holes = sorted(
        _nameable(
            table, "rarer than its parts", table["expected"].to_numpy() >= summary["min_size"]
        ),
        key=lambda gap: (len(gap["values"].keys() - categories.keys()), len(gap["values"])),
    )
    values = sorted(named(_nameable(table, "rare value")), key=coarseness)
    # A combination that occurs is sure to be possible.
    lengths = threaded_map(partial(pc.count_substring, pattern='": '), table["pattern"].chunks)
    is_pair = (pa.chunked_array(lengths, pa.int32()).to_numpy() <= 2) & (
        table["size"].to_numpy() > 0
    )
    pairs, related = (
        sorted(named(_nameable(table, reason, is_pair)), key=coarseness)
        for reason in ("rare parts", "correlated")
    )

    blocks: list[Block] = []
    if short:
        blocks += _listing(f"Under-represented against {summary['reference']}", short, summary)
    unused = summary.get("not_compared", {}).items() - summary["left_out"].items()
    if unused:
        blocks.append(Paragraph(words.left_out(dict(sorted(unused)), "Not compared"), quiet=True))
    blocks += _listing("Far rarer than expected", _varied(named(holes)), summary)
    blocks += _values(values)
    blocks += _listing("Thin combinations", _varied(pairs + related), summary)
    ranges = [gap for gap in holes if not named([gap])]
    blocks += _listing("Ranges far rarer than expected", _varied(ranges), summary)
    blocks += _remarks(summary)
    thin = sorted([*values[:1], *pairs[:1]], key=coarseness)
    answer = _answer(summary, short, named(holes), thin, values)
    level = Level.WARNING if short else Level.NOTE if named(holes) or thin else Level.FINE
    return Section("Who is missing", answer, level, blocks)


def _nameable(table: pa.Table, reason: str, among: np.ndarray | bool = True) -> list[dict]:
    """The gaps of one reason that someone could go and fill: nobody collects NULLs."""
    chosen = pc.equal(table["reason"], reason).to_numpy() & among
    first = table.filter(chosen & (chosen.cumsum() <= _SEARCHED))
    values = json.loads(f"[{','.join(first['pattern'].to_pylist())}]")
    rows = first.select(["description", "condition", "size", "expected", "needed"]).to_pylist()
    gaps = [row | {"values": own} for row, own in zip(rows, values, strict=True)]
    return [gap for gap in gaps if {None, "", "(rare values)"}.isdisjoint(gap["values"].values())]


def _answer(
    summary: dict, short: list[dict], holes: list[dict], thin: list[dict], values: list[dict]
) -> str:
    least = words.counted(summary["min_size"], "row")
    if short:
        return f"Under-represented: {_sizes(short[0])} from {summary['reference']}."
    if summary.get("withheld") and summary["gaps"]:
        return f"{words.counted(summary['gaps'], 'group has', 'groups have')} too few rows."
    if "reference" in summary:
        return f"No group is clearly under-represented against {summary['reference']}."
    if holes:
        return f"Missing, unless it cannot occur: {_sizes(holes[0])} from the other groups."
    if summary["rows"] < summary["min_size"]:
        return f"The whole table has fewer than {least}, so every group is too small."
    if thin:
        first, name = thin[0], next(iter(thin[0]["values"]))
        alike = sum(gap["values"].keys() == first["values"].keys() for gap in values)
        if alike > max(_SHOWN, summary["categories"][name] / 2):
            return f"Most values of {name} have fewer than {least}, too few to say much about each."
        size = words.counted(first["size"], "row")
        return f"Thinly covered: {first['description']}, with only {size}."
    if summary["gaps"]:
        return f"No category stands out as missing, though some finer groups have under {least}."
    depth = summary["max_depth"] and words.counted(summary["max_depth"], "condition")
    return f"Every possible group{f' of up to {depth}' * bool(depth)} has at least {least}."


def _sizes(gap: dict) -> str:
    size, expected = words.counted(gap["size"], "row"), words.number(round(gap["expected"]))
    return f"{gap['description']}, with {size} where about {expected} would be expected"


def _varied(gaps: list[dict]) -> list[dict]:
    """The first few gaps that share no condition, and are not over the same columns."""
    chosen: list[dict] = []
    used: set[object] = set()
    for gap in gaps:
        parts = [frozenset(gap["values"]), *gap["values"].items()]
        if len(chosen) < _SHOWN and used.isdisjoint(parts):
            chosen.append(gap)
            used.update(parts)
    return chosen


def _listing(title: str, gaps: list[dict], summary: dict) -> list[Block]:
    rows = [
        [gap["description"], *(words.number(round(gap[x])) for x in ("size", "expected", "needed"))]
        for gap in gaps
    ]
    queries = [f"SELECT * FROM {summary['from']} WHERE {gap['condition']}" for gap in gaps]
    table = Table(["group", "rows", "expected", "rows to add"], rows, sql=queries)
    return [Heading(title), table] if gaps else []


def _values(gaps: list[dict]) -> list[Block]:
    by_column = defaultdict(list)
    for gap in gaps:
        [(name, value)] = gap["values"].items()
        by_column[name].append(f"{value} ({words.number(gap['size'])})")
    rows = [[name, words.joined(values[::-1], _SHOWN)] for name, values in by_column.items()]
    blocks = [Heading("Values with too few rows"), Table(["column", "value (rows)"], rows[:_SHOWN])]
    if others := list(by_column)[_SHOWN:]:
        blocks.append(Paragraph(f"Also values of {words.joined(others)}.", quiet=True))
    return blocks if gaps else []


def _remarks(summary: dict) -> list[Block]:
    text = f"The table gaps lists all {words.counted(summary['gaps'], 'small group')}."
    if ruled_out := summary["reasons"].get("ruled out"):
        rules = words.joined([" with ".join(columns) for columns in summary["rules"]], _SHOWN)
        text += f" The table's own rules forbid {words.number(ruled_out)} of them ({rules})."
    return [Paragraph(text, quiet=True)] if summary["gaps"] else []
