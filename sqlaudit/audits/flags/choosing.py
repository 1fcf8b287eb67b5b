"""Which columns and rules a model keeps, and why it leaves the other columns out."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.audits.flags.encoding import Kind, Reading, read_text
from sqlaudit.counting.columns import Names
from sqlaudit.errors import AuditError, LimitError
from sqlaudit.profiles.clock import find_clock, follow_time, moves_on
from sqlaudit.profiles.profile import Profile
from sqlaudit.profiles.profiling import profile
from sqlaudit.rules import Rule, Rules, learn_rules
from sqlaudit.rules.lookups import Lookup
from sqlaudit.rules.values import is_text, plain
from sqlaudit.sources.source import Source

MOST_COLUMNS = 1_000
_LATEST = 0.2
_NEW_SHARE = 0.01
_FOLLOWING = {"advances": "advances with time", "calendar": "follows the calendar"}


def with_strays(source: Source) -> Source:
    """The source with the words left among its numbers and dates, so that they can be flagged."""
    whole = {n: (x, source.types[n]) for n, x in source.readings.items() if n not in source.strays}
    return replace(source.stored, strays={}).converting(whole)


def choose_readings(
    source: Source,
    sample: pa.Table,
    named: Collection[str],
    for_later: bool,
    time: str | None = None,
) -> tuple[dict[str, Reading], dict[str, str]]:
    """How to read each usable column of the sample, and the reason for each of the others.

    Columns that the user `named` are kept if they can be. A model `for_later` rows must not
    depend on the calendar, or it would flag them all.
    """
    columns = profile(source, sample.column_names)
    left_out = {c.name: reason for c in columns if (reason := _unusable(c, c.name in named))}
    readings = {c.name: Reading(_kind(c), open=c.role == "unit") for c in columns}
    free = [c for c in columns if for_later and c.name not in named and c.name not in left_out]
    time = time and source.find(time)
    clock = find_clock(c for c in free if time in (None, c.name))
    if clock and (time or moves_on(clock)):
        dates = [c.name for c in free if c.kind == "date" and c is not clock]
        readings |= {name: readings[name]._replace(since=clock.name) for name in dates}
        free = [c for c in free if c.name not in dates]
        following = follow_time(pa.table({c.name: plain(sample[c.name]) for c in free}), clock.name)
        left_out |= {name: _FOLLOWING[how] for name, how in following.items()}
        by_time = sample.take(pc.sort_indices(sample[clock.name]))
        growing = [c.name for c in free if c.kind == "text" and _keeps_growing(by_time[c.name])]
        readings |= {name: readings[name]._replace(open=True) for name in growing}
    left_out |= {c.name: _FOLLOWING["advances"] for c in free if moves_on(c) or c.name == time}
    return {name: how for name, how in readings.items() if name not in left_out}, left_out


def lasting_rules(sample: pa.Table, left_out: Collection[str]) -> Rules:
    """The rules that later rows must obey too."""

    def lasts(rule: Rule) -> bool:
        if isinstance(rule, Lookup):  # a campaign that ran in one month may run on
            return rule.dependent not in left_out
        # Judges see to a column's range, which later rows may well lie past.
        is_worded = is_text(sample[rule.columns[0]].type) and rule.kind != "range"
        return len(rule.columns) > 1 or is_worded

    return Rules(filter(lasts, learn_rules(sample)))


def _keeps_growing(by_time: pa.ChunkedArray) -> bool:
    """Whether the latest rows hold values that no earlier one had, as versions and campaigns do."""
    text, split = read_text(by_time), int((1 - _LATEST) * len(by_time))
    known = pc.is_in(text[split:], text[:split].unique())
    return bool(known.false_count > max(_NEW_SHARE * len(known), 5))


def _unusable(column: Profile, named: bool) -> str | None:
    if column.present <= column.not_finite and not column.lows:
        return "no finite value" if column.not_finite else "always NULL"
    identifier = "identifier or free text" if column.kind == "text" else "identifier"
    reasons = {"constant": "constant", "key": identifier, "text": identifier}
    return None if named else reasons.get(column.role)


def _kind(column: Profile) -> Kind:
    if column.kind == "date":
        return "date" if pa.types.is_date(column.type) else "timestamp"
    if column.kind == "text" and column.role == "time":
        return "date" if max(map(len, column.examples)) == 10 else "timestamp"
    if column.kind == "integer" and max(-column.lows[0], column.highs[-1]) > 2**53:
        return "text"  # codes, which floats could not tell apart
    return "number" if column.is_ordered and column.role != "unit" else "text"


def candidates(
    source: Source, columns: Names, exclude: Names, key: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    """The columns to look at, and the reasons for those that the user ruled out."""
    named, keys = source.find_all(columns), {name.casefold() for name in key}
    left_out = dict.fromkeys(source.find_all(exclude), "excluded")
    left_out |= {n: "the key" for n in source.types if n.casefold() in keys and n not in named}
    left_out |= {n: "not asked for" for n in source.types if named and n not in [*named, *left_out]}
    left_out |= {n: "unsupported type" for n in source.types if source.kind(n) == "other"}
    names = [name for name in source.types if name not in left_out]
    if not names:
        raise AuditError(f"No column of {source.name} is left to check. Exclude fewer.")
    if len(names) > MOST_COLUMNS:
        raise LimitError(
            f"{source.name} has {len(names):,} columns, and a model takes at most "
            f"{MOST_COLUMNS:,}. Choose some with `columns` or `exclude`."
        )
    return names, left_out
