"""Covers many attribute sets with a few wider ones, so that one GROUP BY serves several."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import TypeAlias

AttributeSet: TypeAlias = tuple[int, ...]

_WIDEST = 12


def cover(sets: Sequence[AttributeSet], sizes: Sequence[int], budget: float) -> list[AttributeSet]:
    """Blocks that hold every set, each of at most `budget` cells unless one set alone has more.

    A block starts as the largest set left, and takes the attribute that completes the most sets
    for the cells it adds, while there is one.
    """
    left = set(sets)
    completing: dict[AttributeSet, set[int]] = defaultdict(set)
    for members in left:
        for i, attribute in enumerate(members):
            completing[members[:i] + members[i + 1 :]].add(attribute)
    lengths = sorted({len(members) for members in left})

    def cells(members: AttributeSet) -> int:
        return math.prod(sizes[attribute] for attribute in members)

    blocks = []
    for seed in sorted(left, key=lambda members: (-len(members), -cells(members), members)):
        if seed not in left:
            continue
        block = seed
        while len(block) < _WIDEST:
            gains: dict[int, int] = defaultdict(int)
            for length in filter(None, lengths):
                for part in combinations(block, length - 1):
                    for attribute in completing.get(part, ()):
                        gains[attribute] += 1
            room = budget / cells(block)
            fitting = [a for a in gains if a not in block and sizes[a] <= room]
            if not fitting:
                break
            best = max(fitting, key=lambda a: (gains[a] / math.log(sizes[a] + 2), -a))
            block = tuple(sorted([*block, best]))
        for length in lengths:
            for members in left.intersection(combinations(block, length)):
                left.remove(members)
                for i, attribute in enumerate(members):
                    completing[members[:i] + members[i + 1 :]].discard(attribute)
        blocks.append(block)
    return blocks
