"""Which columns an audit looks at, and why it leaves the others out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from sqlaudit.counting import attributes
from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.coding import expect
from sqlaudit.counting.walk import check_depth
from sqlaudit.errors import AuditError
from sqlaudit.profiles.dictionaries import with_dictionaries
from sqlaudit.profiles.profile import FEW_VALUES, Profile, Role
from sqlaudit.profiles.profiling import profile
from sqlaudit.profiles.readings import summarise_readings
from sqlaudit.profiles.tallies import Tally
from sqlaudit.sources.names import one_or_several
from sqlaudit.sources.source import Source

Names: TypeAlias = str | Iterable[str] | None
Bins: TypeAlias = int | Mapping[str, int | Sequence[Any]] | None

MAX_BINS = 1000
MOST_LISTED_VALUES = 50

_SURELY_TOO_WIDE = 250


@dataclass(frozen=True)
class ColumnOptions:
    """What the user said about which columns to look at, and how to cut them."""

    columns: Names = None
    exclude: Names = None
    bins: Bins = None

    def __post_init__(self) -> None:
        """Names are read more than once, so any iterable of them becomes a list."""
        for option in ("columns", "exclude"):
            if (names := getattr(self, option)) is not None:
                object.__setattr__(self, option, one_or_several(names))


@dataclass
class Columns:
    """The profiled columns of one audit."""

    source: Source
    """What to count the attributes in."""
    profiles: list[Profile]
    left_out: dict[str, str]
    named: bool
    """Whether the user listed the columns, in which case none is left out unasked."""
    bins: dict[str, int | Sequence[Any]] = field(default_factory=dict)
    roles: dict[str, Role] = field(default_factory=dict)
    """Of every column that was profiled, whether it was then left out or not."""

    def attributes(
        self, ranges: int | None = None, most_values: int | None = None, min_size: float = 0
    ) -> list[Attribute]:
        """`ranges` is for many-valued numbers whose bins the user has not set."""
        return [self.attribute(column, ranges, most_values, min_size) for column in self.profiles]

    def attribute(
        self,
        column: Profile,
        ranges: int | None = None,
        most_values: int | None = None,
        min_size: float = 0,
    ) -> Attribute:
        default = None if attributes.is_discrete(column) else ranges
        bins = self.bins.get(column.name, default)
        return attributes.cut(self.source, column, bins, most_values, min_size)

    def leave_out(self, name: str, reason: str) -> None:
        self.profiles = [column for column in self.profiles if column.name != name]
        self.left_out[name] = reason

    def without_numeric_ids(self) -> "Columns":
        """Ranges of ids are no groups, unless the user asks for them."""
        for column in [] if self.named else self.profiles:
            if column.role == "unit" and column.kind != "text":
                self.leave_out(column.name, "identifier")
        return self

    def require_any(self) -> "Columns":
        if not self.profiles:
            reasons = ", ".join(dict.fromkeys(self.left_out.values())) or "none was named"
            raise AuditError(f"No column is left to group by ({reasons}). Name some in columns.")
        return self

    def summary(self) -> dict[str, Any]:
        """What every counting audit reports of its table."""
        not_finite = {p.name: p.not_finite for p in self.profiles if p.not_finite}
        return {
            "table": self.source.name,
            "rows": self.source.size,
            "columns": [column.name for column in self.profiles],
            "left_out": self.left_out,
            "roles": self.roles,
            "readings": summarise_readings(self.source),
            "not_finite": not_finite,
            "notes": list(self.source.notes),
        }


def choose_columns(
    source: Source,
    options: ColumnOptions,
    used: Mapping[str, str] | None = None,
    tallies: Sequence[Tally] = (),
    required: Sequence[str] = (),
    max_depth: int | None = 1,
    guided: bool = False,
) -> Columns:
    """Profiles the columns that can be attributes.

    `used` gives the reasons for those that the audit has another use for; `required` always stay.
    """
    left_out = dict.fromkeys(source.find_all(options.exclude), "excluded")
    named = options.columns is not None
    names = source.find_all(options.columns) if named else list(source.types)
    if not named:
        left_out |= used or {}
        if source.weight is not None:
            left_out[source.weight.name] = "the weight"
    names += [name for name in required if name not in names]
    left_out = {name: reason for name, reason in left_out.items() if name not in required}
    for name in names:
        if name not in left_out and source.kind(name) == "other":
            if named or name in required:
                raise AuditError(f"Cannot group by {name!r}, whose type is {source.types[name]}.")
            left_out[name] = "nested or binary"

    names = [name for name in names if name not in left_out]
    if len(names) > _SURELY_TOO_WIDE:  # refuse before profiling, which is slow on so many
        check_depth(len(names), max_depth, guided)
    source = with_dictionaries(source, names)
    profiles = profile(source, names, tallies)
    bins, roles = read_bins(source, profiles, options.bins), {p.name: p.role for p in profiles}
    chosen = Columns(source, profiles, left_out, named, bins, roles)
    for column in [] if named else profiles:
        if column.name not in required and (reason := unfit(column)):
            chosen.leave_out(column.name, reason)
    return chosen


def code_ahead(source: Source, options: ColumnOptions) -> None:
    """Has whichever audit first codes these rows also code what `gaps` and `label` will count."""
    expect(
        source,
        lambda: (
            choose_columns(source, options)
            .without_numeric_ids()
            .attributes(most_values=MOST_LISTED_VALUES)
        ),
    )


def unfit(column: Profile) -> str | None:
    """Why a column makes no groups, if it makes none."""
    if column.role == "constant":
        return "constant" if column.present else "all NULL"
    if column.role == "text":
        return "free text"
    hardly_repeats = column.kind == "text" and column.distinct > max(FEW_VALUES, column.present / 2)
    return "identifier" if column.role == "key" or hardly_repeats else None


def read_bins(
    source: Source, profiles: list[Profile], bins: Bins
) -> dict[str, int | Sequence[Any]]:
    if not isinstance(bins, Mapping):
        many = [p.name for p in profiles if p.is_ordered and not attributes.is_discrete(p)]
        return {} if bins is None else dict.fromkeys(many, _range_count(bins))
    chosen: dict[str, int | Sequence[Any]] = {}
    for given, cuts in bins.items():
        name = source.find(given)
        if source.kind(name) not in ("integer", "number", "date"):
            raise AuditError(f"Only numbers and dates have bins, and {name!r} holds neither.")
        if isinstance(cuts, str) or not isinstance(cuts, Iterable):
            chosen[name] = _range_count(cuts)
            continue
        try:
            edges = [attributes.as_type(edge, source.types[name]) for edge in cuts]
        except (ValueError, ArithmeticError):
            edges = [None]
        if None in edges or not 0 < len(edges) < MAX_BINS:
            raise AuditError(f"The edges for {name!r} must be 1 to {MAX_BINS - 1} of its values.")
        chosen[name] = edges
    return chosen


def _range_count(bins: Any) -> int:
    if not isinstance(bins, int | np.integer) or not 2 <= bins <= MAX_BINS:
        raise AuditError(
            f"bins is a number of ranges from 2 to {MAX_BINS}, or per column: {{'age': [18, 65]}}."
        )
    return int(bins)
