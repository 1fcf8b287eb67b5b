"""The role that a column plays in its table, told from its profile.

Values decide. A name only settles what values cannot: that 2000 is a year and not a weight, or
that the numbers from 1 to 500 stand for customers.
"""

import math
import re

import numpy as np

from sqlaudit.profiles.profile import FEW_VALUES, Profile, Role

MANY_UNITS = 100
ISO_TIME = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?$"

_NEARLY_ALL = 0.95
_ID_WORDS = re.compile(
    r"[gpsu]?id|\w{3,}id|id(no|num|code)|key|\w*code|nr|sku|zip"
    r"|user|customer|client|account|member|person|subject|patient|student|household"
    r"|merchant|shop|store|firm|school|product|item|device|session"
)
_MEASURE_WORDS = re.compile(
    r"age|amount|price|cost|pay|income|revenue|value|score|count|total|size|weight|length|distance"
    r"|duration|time|days?|hours?|minutes?|seconds?|ms|cents|\w*aid|covid|fluid|lipid"
)
_YEAR_WORDS = re.compile(r"year|(?<![a-z])(yr|fy|season|date|time|period|jahr|ann[eé]e|a[nñ]o)")


def role_of(column: Profile) -> Role:
    if not column.present or (column.distinct == 1 and not column.null[0]):
        return "constant"
    if column.kind == "date" or stamp_days(column):
        return "time"
    if column.distinct <= FEW_VALUES and column.is_exact:
        return "category"
    if column.kind == "text":
        return _text_role(column)
    if column.whole and _is_key(column):
        return "key"
    return "unit" if column.whole and _is_unit(column) else "number"


def _text_role(column: Profile) -> Role:
    examples, distinct = column.examples, column.distinct
    if all(re.match(ISO_TIME, text) for text in examples):
        return "time"
    if distinct > column.present / 2:
        if np.mean([text.count(" ") for text in examples]) >= 3:
            return "text"
        if distinct < MANY_UNITS or distinct >= _NEARLY_ALL * column.present:
            return "key"
    # A hundred airports with thousands of flights each are the population, not a sample of it.
    coded = is_named_id(column.name) or all(re.search(r"\d", text) for text in examples)
    is_unit = distinct >= MANY_UNITS and (coded or distinct**2 > 5 * column.present)
    return "unit" if is_unit else "category"


def stamp_days(column: Profile) -> float | None:
    """For a time written as a number, about how many days one step of it is.

    Such are 2024, 202401, 20240131, and the seconds since 1970 or their thousandths.
    """
    if not column.whole:
        return None
    low, high = float(column.lows[0]), float(column.highs[-1])
    ends = np.array([*column.lows, *column.highs], dtype=float)
    if 1500 <= low <= high <= 2100:
        return 365 if _YEAR_WORDS.search(" ".join(_words(column.name))) else None
    if 190001 <= low <= high <= 210012:
        return 3.65 if _within(ends % 100, 12) else None
    if 19000101 <= low <= high <= 21001231:
        return 0.0365 if _within(ends % 100, 31) and _within(ends // 100 % 100, 12) else None
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e9 < low / per_second < 2.5e9 and high < 1.1 * low:
            counts_off = high - low < 2 * column.distinct or is_named_id(column.name)
            return None if counts_off else 1 / (86_400 * per_second)
    return None


def _within(parts: np.ndarray, most: int) -> bool:
    return bool(((parts >= 1) & (parts <= most)).all())


def may_be_id(column: Profile) -> bool:
    """Whether the role of whole numbers depends on how many of them differ."""
    could_differ = np.minimum(column.room, column.sizes).sum() >= _NEARLY_ALL * column.present
    return could_differ or is_named_id(column.name) or _is_even(column, MANY_UNITS)


def _is_key(column: Profile) -> bool:
    """Whole numbers that never repeat, or that hardly do though they are packed tight."""
    present, span = column.present, float(column.highs[-1] - column.lows[0])
    if span < 2 * present or is_named_id(column.name):
        return column.distinct >= _NEARLY_ALL * present
    # A few hundred incomes may all differ by chance; but they bunch, and ids spread evenly.
    by_chance = present**2 / (2 * span) < 3 and abs(column.highs[-1]) < 1e12
    is_amount = by_chance and not _is_even(column, present)
    return column.distinct >= present and column.kind == "integer" and not is_amount


def _is_unit(column: Profile) -> bool:
    """Ids fill their range, or repeat far more than chance would have them; and never bunch."""
    if column.distinct < MANY_UNITS:
        return False
    if is_named_id(column.name) or is_named_measure(column.name) or column.lows[0] < 0:
        return is_named_id(column.name)
    if column.is_exact and np.ptp(column.sizes) == 0:  # a panel, with so many rows for each
        return column.sizes[0] > 1
    step = math.gcd(*(int(low - column.lows[0]) for low in column.lows)) or 1
    places = float(column.highs[-1] - column.lows[0]) / step + 1
    by_chance = -places * math.expm1(-column.present / places)
    counted_off = step == 1 and column.distinct >= _NEARLY_ALL * places
    return (counted_off or column.distinct < 0.7 * by_chance) and _is_even(column, column.distinct)


def _is_even(column: Profile, draws: float) -> bool:
    """Whether the rows spread evenly over the range, as far as so many draws can tell."""
    first, span = column.lows[0], float(column.highs[-1] - column.lows[0])
    places = np.array([float(high - first) / span for high in column.highs])
    uneven = np.abs(np.cumsum(column.sizes) / column.present - places).max()
    return uneven <= max(0.12, 1.4 / draws**0.5)


def is_named_id(name: str) -> bool:
    return bool(_ID_WORDS.fullmatch(_words(name)[-1])) and not is_named_measure(name)


def is_named_measure(name: str) -> bool:
    return bool(_MEASURE_WORDS.fullmatch(_words(name)[-1]))


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return re.findall(r"[^\W\d_]+", spaced) or [""]
