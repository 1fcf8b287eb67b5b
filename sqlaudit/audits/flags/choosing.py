"""Which columns a model judges, and why it leaves the others out."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.audits.flags.columns import NULL, Column, Kind, read_numbers
from sqlaudit.sources.source import kind_of

Reading = tuple[Kind, str | None]  # a column's kind, and the date that it is measured from

_ADVANCES = "advances with time"
_SETTLED_SPREAD = 1_000  # days: dates that span over a decade, as births do, hardly move
_ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?$"


def choose_readings(
    sample: pa.Table, table_rows: int, named: Collection[str], for_later: bool
) -> tuple[dict[str, Reading], dict[str, str]]:
    """How to read each usable column, and the reason for each of the others.

    Columns that the user `named` are kept if they can be. A model `for_later` rows must not
    depend on the calendar, or it would flag them all.
    """
    columns, left_out = {}, {}
    for name in sample.column_names:
        column = Column.describe(sample, name, model_kind(sample[name]))
        if reason := _fault(column, sample, table_rows, name in named):
            left_out[name] = reason
        else:
            columns[name] = column
    readings: dict[str, Reading] = {name: (column.kind, None) for name, column in columns.items()}
    if for_later:
        stamps = (n for n, column in columns.items() if _is_stamp(column) and n not in named)
        left_out |= dict.fromkeys(stamps, _ADVANCES)
    dates = [c for c in columns.values() if c.kind in ("date", "timestamp") and c.name not in named]
    if for_later and dates and (clock := _clock(dates)).spread < _SETTLED_SPREAD:
        left_out[clock.name] = _ADVANCES
        for date in dates:
            readings[date.name] = (date.kind, clock.name)
        numbers = {n: c for n, c in columns.items() if c.kind == "number" and n not in named}
        left_out |= dict.fromkeys(_following(sample, clock, numbers), _ADVANCES)
    return {name: how for name, how in readings.items() if name not in left_out}, left_out


def model_kind(values: pa.ChunkedArray) -> Kind:
    kind = kind_of(values.type)
    if kind == "date":
        return "date" if pa.types.is_date(values.type) else "timestamp"
    if values.type in (pa.string(), pa.large_string()) and _holds_dates(values):
        return "date" if pc.max(pc.utf8_length(values)).as_py() == 10 else "timestamp"
    if kind == "integer" and any(
        abs(end or 0) > 2**53 for end in pc.min_max(values).as_py().values()
    ):
        return "text"  # codes, which floats could not tell apart
    return "number" if kind in ("integer", "number") else "text"


def _holds_dates(text: pa.ChunkedArray) -> bool:
    try:
        dated = pc.all(pc.match_substring_regex(text, _ISO_DATE)).as_py()
        return bool(dated and text.cast(pa.timestamp("us")))
    except pa.ArrowInvalid:
        return False


def _fault(column: Column, sample: pa.Table, table_rows: int, named: bool) -> str | None:
    known = int(column.counts.sum() - column.counts[NULL])
    if not known:
        return "always NULL" if column.counts[NULL] == len(sample) else "no finite value"
    if named:
        return None
    if not column.continuous and np.count_nonzero(column.counts) == 1:
        return "constant"
    if column.kind == "text" and len(column.levels) > max(0.8 * known, 12):
        return "identifier or free text"
    if column.kind == "number" and column.continuous and column.step == 1:
        numbers = read_numbers(sample, column.name, "number")
        if _is_serial(numbers[np.isfinite(numbers)], len(sample) / table_rows):
            return "identifier"
    return None


def _is_serial(numbers: np.ndarray, sampled_share: float) -> bool:
    """Whole numbers that never repeat where chance would repeat them, or that count things off."""
    distinct = np.unique(numbers)
    gap = float(np.median(np.diff(distinct)))
    if len(distinct) == len(numbers):
        return len(numbers) / gap > 30
    # An order number on its lines: many values, few rows each, and none skipped.
    unbroken = np.mean(np.diff(distinct) == 1) > 0.999
    return bool(unbroken and 200 < len(distinct) > len(numbers) / sampled_share / 5)


def _is_stamp(column: Column) -> bool:
    """Times written as numbers: 202401, 20240131, a few years, or seconds since 1970."""
    if column.kind != "number":
        return False
    (low, high), values = column.seen, column.knots
    if 1990 <= low <= high <= 2050:
        return high - low < 10
    if column.step not in (0, 1):
        return False
    if 199001 <= low <= high <= 210012:
        return bool(np.all((values % 100 >= 1) & (values % 100 <= 12)))
    if 19900101 <= low <= high <= 21001231:
        return bool(np.all((values % 100 <= 31) & (values // 100 % 100 <= 12)))
    return high < 1.1 * low and any(1e9 < low / unit < 2.5e9 for unit in (1, 1e3, 1e6, 1e9))


def _clock(dates: list[Column]) -> Column:
    """The date that the rows are filed by: complete, narrow, and the earliest of those that are."""
    complete = [d for d in dates if d.counts[NULL] == min(date.counts[NULL] for date in dates)]
    narrow = [d for d in complete if d.spread <= 2 * min(date.spread for date in complete)]
    return min(narrow, key=lambda date: (date.centre, date.name))


def _following(sample: pa.Table, clock: Column, numbers: Mapping[str, Column]) -> list[str]:
    """The numbers that hardly ever fall as the clock goes on."""
    days = clock.read(sample)
    first, second = np.triu_indices(min(len(sample), 300), 1)
    following = []
    for name, column in numbers.items():
        values = np.nan_to_num(column.read(sample), nan=np.nan, posinf=np.nan, neginf=np.nan)
        steps = np.sign(days[first] - days[second]) * np.sign(values[first] - values[second])
        rises, falls = np.sum(steps > 0), np.sum(steps < 0)
        if rises > 0.3 * len(steps) and falls < 0.02 * rises:
            following.append(name)
    return following
