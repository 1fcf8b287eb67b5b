"""Which refinements a claim is scored on."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa

from sqlaudit.audits.critique.case import Case
from sqlaudit.audits.critique.score.refinements import refine
from sqlaudit.audits.critique.score.slices import score_tables
from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.cover import AttributeSet
from sqlaudit.counting.items import Items
from sqlaudit.counting.walk import check_depth
from sqlaudit.errors import AuditError, LimitError
from sqlaudit.stats.ties import TIE

SHARED_ROWS = 0.9
MOST_VALUES = 200
USUAL_DEPTH = 3

MAX_SETS = 20_000
MAX_HOLISTIC_SETS = 1_000
MAX_SUBGROUPS = 5_000_000


def score_claim(case: Case) -> tuple[dict[str, Any], dict[str, pa.Table]]:
    subject, settings = case.subject, case.settings
    filters, splits = _filters_and_splits(case)
    attributes, sides = [*filters, *splits], len(subject.claim.chain)
    rolls_up = not any(p.is_quantile or p.how == "distinct" for p in subject.aggregate.parts)
    most = MAX_SETS if rolls_up else MAX_HOLISTIC_SETS
    sizes = [len(attribute.values) for attribute in attributes]
    sets = _attribute_sets(sizes, settings.max_depth, case.rows.rows, sides, most)
    absent = 0.0 if subject.aggregate.shape == "total" else np.nan
    attribute_of = Items(attributes, subject.source.engine).attribute
    cells = case.estimator.measure(case.rows_of(*range(sides)), attributes, sets)
    refinements, slices = refine(cells, sides, attribute_of, len(filters), absent)
    summary = {
        "score": refinements.score,
        "refinements": len(refinements.weight),
        "total_weight": refinements.weight.sum(),
        "filter_by": [attribute.name for attribute in filters],
        "split_by": [attribute.name for attribute in splits],
        "max_depth": settings.max_depth,
        "depth": len(sets[-1]),
    }
    splitting = [tuple(a for a in members if a >= len(filters)) for members in sets]
    return summary, score_tables(case, attributes, splitting, refinements, slices)


def _filters_and_splits(case: Case) -> tuple[list[Attribute], list[Attribute]]:
    subject, settings, columns = case.subject, case.settings, case.columns
    attributes = {name: coarse for name, coarse in case.coarse.items() if name in case.sets}
    filter_by, split_by = map(subject.source.find_all, (settings.filter_by, settings.split_by))
    if both := set(filter_by) & set(split_by):
        raise AuditError(f"{min(both)!r} is in both filter_by and split_by. Keep it in one.")
    free = [
        name
        for name, attribute in attributes.items()
        if name not in filter_by + split_by
        and (columns.named or len(attribute.values) <= MOST_VALUES)
    ]
    if settings.filter_by is None:
        filter_by = [name for name in free if _is_shared(case, name)]
    if settings.split_by is None:
        split_by = [name for name in free if not _is_shared(case, name)]
    return [attributes[name] for name in filter_by], [attributes[name] for name in split_by]


def _is_shared(case: Case, name: str) -> bool:
    """Whether most of each side's rows have a value that all sides have."""
    cells, sides = case.cells, len(case.subject.claim.chain)
    mine = (cells.which == case.sets[name][0]) & (cells.side < sides)
    side, size, item = cells.side[mine], cells.size[mine], cells.patterns[mine, 0]
    everywhere = np.bincount(item)[item] == sides
    shares = np.bincount(side, size * everywhere) / np.bincount(side, size)
    return bool(shares.min() >= SHARED_ROWS - TIE)


def _attribute_sets(
    sizes: Sequence[int], max_depth: int | None, rows: int, sides: int, most: int
) -> list[AttributeSet]:
    """The sets to refine by, from the empty one up. Of the first three levels, those that fit."""
    check_depth(1, max_depth)  # the limits on width are the ones below
    sets: list[AttributeSet] = [()]
    subgroups = 0
    for depth in range(1, min(len(sizes), max_depth or len(sizes)) + 1):
        fits = depth == 1 or len(sets) + math.comb(len(sizes), depth) <= most
        level = list(combinations(range(len(sizes)), depth)) if fits else []
        subgroups += sum(min(rows, sides * math.prod(sizes[a] for a in s)) for s in level)
        if fits and (depth == 1 or subgroups <= MAX_SUBGROUPS):
            sets += level
        elif max_depth is not None and max_depth <= USUAL_DEPTH:
            break
        else:
            raise LimitError(
                f"{depth} of {len(sizes)} attributes at a time is past the limit of {most:,} "
                f"attribute sets or {MAX_SUBGROUPS:,} sub-groups. Lower max_depth to {depth - 1}."
            )
    return sets
