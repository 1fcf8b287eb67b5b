"""The `gaps` audit: the most general groups with too few rows, and why each is small."""

from itertools import combinations

import numpy as np
import pyarrow as pa

from sqlaudit.audits.gaps.association import associated
from sqlaudit.audits.gaps.reference import under_represented
from sqlaudit.counting.columns import MOST_LISTED_VALUES, ColumnOptions, choose_columns
from sqlaudit.counting.counter import Counter
from sqlaudit.counting.items import NO_ITEM, stack
from sqlaudit.counting.walk import Level, check_depth, default_min_size, walk
from sqlaudit.errors import LimitError
from sqlaudit.results.findings import Findings
from sqlaudit.rules.exclusions import bound_pairs
from sqlaudit.sources.source import Source
from sqlaudit.stats.ties import ranked

MAX_GAPS = 3_000_000

_FAR_RARER = 0.5
_ALL_BUT_EMPTY = 0.1

_REASONS = (
    "rare value",
    "rare parts",
    "rarer than its parts",
    "correlated",
    "ruled out",
    "under-represented",
)
_RARE_VALUE, _RARE_PARTS, _RARER, _CORRELATED, _RULED_OUT, _UNDER_REPRESENTED = range(len(_REASONS))


def gaps(
    source: Source,
    reference: Source | None,
    min_size: float | None,
    max_depth: int | None,
    options: ColumnOptions,
) -> Findings:
    min_size = default_min_size(min_size, source.size)
    chosen = choose_columns(source, options, max_depth=max_depth, guided=True)
    chosen = chosen.without_numeric_ids().require_any()
    depth = check_depth(len(chosen.profiles), max_depth, guided=True)
    counter = Counter(chosen.source, chosen.attributes(most_values=MOST_LISTED_VALUES), depth=depth)
    items = counter.items
    singles = counter.singles[:, 0]
    patterns, sizes, suggested, tried, guided_past = _uncovered(
        counter, np.flatnonzero(singles), min_size, depth
    )
    expected = source.size * np.append(singles / source.size, 1)[patterns].prod(axis=1)

    reasons = np.full(len(sizes), _RARE_PARTS, dtype=np.int8)
    reasons[_is_far_rarer(sizes, np.minimum(suggested, expected), tried)] = _RARER
    reasons[(patterns != NO_ITEM).sum(axis=1) == 1] = _RARE_VALUE
    rules = _mark_rules(counter, patterns, sizes <= _ALL_BUT_EMPTY * expected, reasons)

    order = ranked(np.round(expected - sizes, 6))
    found = {**items.spell(patterns[order]), "size": sizes[order], "expected": expected[order]}
    table = _table(source, found, min_size, reasons[order])
    summary = chosen.summary() | {"min_size": min_size, "max_depth": max_depth, "rules": rules}
    summary["guided_past"] = guided_past
    summary["from"] = source.from_sql
    summary["categories"] = {a.name: len(a.values) for a in items.attributes if a.texts is not None}
    if reference is not None:
        few, unused = under_represented(source, reference, min_size, max_depth, options)
        marks = np.full(len(few["size"]), _UNDER_REPRESENTED)
        table = pa.concat_tables([_table(source, few, few["expected"], marks), table])
        summary |= {"reference": reference.name, "not_compared": unused}
    counts = table["reason"].value_counts().to_pylist()
    summary |= {"gaps": len(table), "reasons": {row["values"]: row["counts"] for row in counts}}
    return Findings("gaps", summary, {"gaps": table})


def _uncovered(
    counter: Counter, items: np.ndarray, min_size: float, depth: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int, int | None]:
    """The gaps, their sizes, the sizes that their parents suggest, and how many were tried."""
    found, levels = [], [(np.array([counter.source.size]), np.zeros((1, 0), dtype=int))]

    def visit(level: Level) -> np.ndarray:
        if level.depth == depth:  # no later level asks how large its groups are
            sizes = counter.sizes_up_to(level.patterns, min_size)
        else:
            sizes = counter.count(level.patterns)[:, 0]
        small = sizes < min_size
        parents, (above, their_parents) = level.parents[small], levels[-1]
        suggested = np.full(len(parents), np.inf)
        for i, j in combinations(range(level.depth), 2):
            shared = levels[-2][0][their_parents[parents[:, j], i]]
            suggested = np.minimum(suggested, above[parents[:, i]] * above[parents[:, j]] / shared)
        found.append((level.patterns[small], sizes[small], suggested))
        levels.append((sizes, level.parents))
        if sum(len(part[1]) for part in found) > MAX_GAPS:
            raise LimitError(
                f"There are over {MAX_GAPS:,} gaps. Lower max_depth or min_size, "
                "or name fewer columns."
            )
        return ~small

    def promise(level: Level) -> np.ndarray:
        """By how many deviations a pattern has fewer rows than its values' shares would give."""
        shares = counter.singles[:, 0] / counter.source.size
        expected = counter.source.size * shares[level.patterns].prod(axis=1)
        return (expected - levels[-1][0]) / np.sqrt(expected)

    way_out = "Lower max_depth, or name fewer columns."
    guided_past = walk(items, counter.items.attribute, depth, visit, way_out, promise, MAX_GAPS)
    patterns, sizes, suggested = zip(*found, strict=True)
    tried = sum(len(counts) for counts, _ in levels)
    return stack(patterns), np.concatenate(sizes), np.concatenate(suggested), tried, guided_past


def _is_far_rarer(sizes: np.ndarray, expected: np.ndarray, tried: int) -> np.ndarray:
    """Under half of what is expected, and beyond chance by Chernoff's bound for a Poisson count."""
    surprise = expected - sizes + sizes * np.log(np.maximum(sizes, 1e-300) / expected)
    return (sizes < _FAR_RARER * expected) & (surprise > np.log(tried / 0.05))


def _mark_rules(
    counter: Counter, patterns: np.ndarray, nearly_empty: np.ndarray, reasons: np.ndarray
) -> list[list[str]]:
    """Marks the gaps that a bond between two of their columns accounts for, and names the bonds."""
    if patterns.shape[1] == 1:
        return []
    surprising = reasons == _RARER
    reasons[np.flatnonzero(surprising)[associated(counter, patterns[surprising])]] = _CORRELATED
    odd = np.flatnonzero(nearly_empty | surprising)
    attributes = np.append(counter.items.attribute, np.int32(-1))[patterns[odd]]
    pairs = list(combinations(attributes.T, 2))
    suspected = np.zeros((len(counter.items.sizes) + 1,) * 2, dtype=bool)
    for pair in pairs:
        suspected[pair] = True
    bound = bound_pairs(counter, suspected)
    reasons[odd[np.any([bound[pair] for pair in pairs], axis=0)]] = _RULED_OUT
    names = [attribute.name for attribute in counter.items.attributes]
    return [[names[a], names[b]] for a, b in np.argwhere(bound)]


def _table(
    source: Source, found: dict, target: float | np.ndarray, reasons: np.ndarray
) -> pa.Table:
    sizes = found["size"]
    more = {
        "size": source.as_sizes(sizes),
        "shortfall": np.round(found["expected"] - sizes, 6),
        "needed": np.ceil(target - sizes).astype(np.int64),
        "reason": pa.array(_REASONS).take(reasons),
        "ruled_out": pa.array(reasons == _RULED_OUT, pa.bool_()),
    }
    return pa.table(found | more)
