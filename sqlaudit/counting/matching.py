"""Which of some patterns a row matches, as one integer with a bit for each."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
from sqlglot import exp

from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.items import NO_ITEM, Items
from sqlaudit.counting.packing import WORD_BITS
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr

MOST_PATTERNS = WORD_BITS


def match_key(items: Items, patterns: np.ndarray, attributes: Sequence[Attribute]) -> Expr:
    """Each of the `attributes`, as the rows have it, tells which patterns are still possible."""
    wanting: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))
    for place, position in np.argwhere(patterns != NO_ITEM).tolist():
        item = patterns[place, position]
        wanting[int(items.attribute[item])][int(items.code[item])] |= 1 << place
    every = 2 ** len(patterns) - 1

    def possible(attribute: int, codes: dict[int, int]) -> Expr:
        free = every - sum(codes.values())
        return attributes[attribute].choice({c: free | x for c, x in codes.items()}, free)

    masks = [possible(*pair) for pair in wanting.items()] or [sql.literal(every)]
    typed: list[Expr] = [sql.cast(mask, "bigint") for mask in masks]
    return reduce(lambda a, b: exp.BitwiseAnd(this=a, expression=b), typed)


def read_matches(keys: pa.ChunkedArray, patterns: int) -> np.ndarray:
    """For each pattern, whether each key has it."""
    return keys.cast("int64").to_numpy() & 1 << np.arange(patterns)[:, None] > 0
