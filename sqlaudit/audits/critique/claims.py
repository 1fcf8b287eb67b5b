"""What a user claims about the groups of a result, or would if they named nothing."""

import math
import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

from sqlaudit.audits.critique.group_names import as_key, find_group, matches
from sqlaudit.audits.critique.result_groups import Group, QueryResult
from sqlaudit.audits.critique.series import finished
from sqlaudit.errors import AuditError

LEAST_SHARE = 0.01
MOST_SIDES = 60

_NO_DENIAL = r"(?!.*(?:\b(?:no|not|never|hardly)\b|n't))"
_CHANGE = re.compile(
    _NO_DENIAL + r"(?:.* )?(?:(?P<up>rose|grew|increased)|fell|dropped|decreased)"
    r"(?: from (?P<start>.+) to (?P<end>.+?))?\.?",
    re.IGNORECASE,
)
_TREND = re.compile(
    _NO_DENIAL + r"(?:.* )?(?:(?P<up>rising|growing|increasing)|falling|declining|decreasing)\.?",
    re.IGNORECASE,
)
_EXTREME = re.compile(
    r"(?P<name>.+) (?:is|are) (?:the )?(?:(?P<up>highest|largest)|lowest|smallest)\.?",
    re.IGNORECASE,
)
_HOW = (
    "Write it as 'A > B' or 'A is highest', with the groups as the query's result shows them, "
    "or as 'rising' or 'falling'."
)

Kind = Literal["order", "highest", "lowest", "rising", "falling", "extremes", "latest", "top"]


@dataclass(frozen=True)
class Claim:
    kind: Kind
    """The last three are for a user who named none."""
    sides: list[Group]
    """The groups whose rows are read. The first is said to be higher than the second."""
    links: list[tuple[int, int]] = field(default_factory=lambda: [(0, 1)])
    """The sides that it compares, the higher one first."""
    extremes_of: int = 2
    """How many groups the first two sides are the highest and lowest of."""
    ranks: list[int] = field(default_factory=list)
    """For the top few groups: their sides in order."""
    periods: list[Group] = field(default_factory=list)
    """For a trend: the periods that it runs over."""

    @property
    def chain(self) -> list[Group]:
        """The sides that it puts in one order."""
        return self.sides if self.kind == "order" else self.sides[:2]

    @property
    def is_given(self) -> bool:
        return self.kind not in ("extremes", "latest", "top")

    @property
    def text(self) -> str:
        """As a user would give it."""
        if self.kind in ("highest", "lowest"):
            return f"{self.sides[self.kind == 'lowest'].label} is {self.kind}"
        return self.kind if self.periods else " > ".join(side.label for side in self.chain)


def read_claim(claim: Any, result: QueryResult, aggregate: str) -> Claim | None:
    """None if the result has nothing to compare."""
    groups = result.groups
    if claim is None:
        return _unspoken(result)
    if len(groups) < 2:
        raise AuditError("The query's result has only one group, so there is nothing to compare.")
    if not isinstance(claim, str):  # values, among which "NULL" is text
        exact = {group.key: group for group in groups}
        named = [exact.get(as_key(s), s) for s in (claim if isinstance(claim, Iterable) else [])]
    elif found := _EXTREME.fullmatch(claim.strip()):
        return _extreme(_valued(found["name"], groups, aggregate), groups, bool(found["up"]))
    elif not (named := _parse(claim, result)) and (found := _TREND.fullmatch(claim.strip())):
        return _trend(result, bool(found["up"]))
    if len(named) < 2:
        raise AuditError(f"The claim {claim!r} does not compare two groups. {_HOW}")
    sides = [_valued(side, groups, aggregate) for side in named]
    if len({side.key for side in sides}) < len(sides):
        raise AuditError(f"The claim {claim!r} names a group twice. {_HOW}")
    # Whoever names the best and the worst has most likely picked them from the result.
    picks = [ranked for ranked in (_ranked(groups), _sizeable(groups)) if ranked]
    among = [len(r) for r in picks if [s.key for s in sides] == [r[0].key, r[-1].key]]
    links = list(pairwise(range(len(sides))))
    return Claim("order", sides, links, among[-1] if among else 2)


def _unspoken(result: QueryResult) -> Claim | None:
    if not result.ranking and len(result.periods) > 2:
        return Claim("latest", _ranked(finished(result.periods)[-2:]))
    if not result.ranking and (latest := _clearest_change(result.lines)):
        return latest
    ranked = _sizeable(result.groups if len(result.groups) > 1 else result.ranking)
    if len(ranked) < 2:
        return None
    sides = [ranked[0], ranked[-1]]
    if not result.ranking:
        return Claim("extremes", sides, extremes_of=len(ranked))
    ranking = result.ranking[:MOST_SIDES]
    sides += [group for group in ranking if group not in sides]
    return Claim("top", sides, extremes_of=len(ranked), ranks=[*map(sides.index, ranking)])


def _clearest_change(lines: list[list[Group]]) -> Claim | None:
    """Of the segments that have both of the last two whole periods, the one that moved most."""
    periods = {group.place: group for line in lines for group in line}
    last = [group.place for group in finished([periods[i] for i in sorted(periods)])[-2:]]
    changes = [[group for group in line if group.place in last] for line in lines]
    if not (changes := [pair for pair in changes if len(pair) == 2]):
        return None

    def clarity(pair: list[Group]) -> float:
        before, after = (group.value or 0 for group in pair)
        change = abs(after - before) / (abs(after) + abs(before) or 1)
        return change * math.sqrt(sum(group.size for group in pair))

    # As many groups as have that many pairs among them, to allow for the choice.
    among = math.ceil(0.5 + math.sqrt(0.25 + 2 * len(changes)))
    return Claim("latest", _ranked(max(changes, key=clarity)), extremes_of=among)


def _extreme(group: Group, groups: list[Group], is_highest: bool) -> Claim:
    """A group against each of its rivals, the closest first."""
    rivals = [other for other in _ranked(groups) if other != group]
    if not rivals:
        raise AuditError("Fewer than two groups have a value, so there is nothing to compare.")
    closest, *others = (rivals if is_highest else rivals[::-1])[: MOST_SIDES - 1]
    rest = range(2, len(others) + 2)
    if is_highest:
        return Claim("highest", [group, closest, *others], [(0, 1), *((0, i) for i in rest)])
    return Claim("lowest", [closest, group, *others], [(0, 1), *((i, 1) for i in rest)])


def _trend(result: QueryResult, rises: bool) -> Claim:
    periods = finished(result.periods)
    if not periods:  # any one column of numbers or dates puts the groups in order
        periods = [g for g in result.groups if g.value is not None and None not in g.key]
        if any(len(g.key) > 1 or isinstance(g.key[0], str) for g in periods):
            periods = []
    if len(periods) < 2:
        raise AuditError(
            "A trend needs groups that are periods, or numbers. Group by one of these."
        )
    sides = [periods[-1], periods[0]] if rises else [periods[0], periods[-1]]
    if len(periods) == 2:
        return Claim("order", sides)
    return Claim("rising" if rises else "falling", sides, periods=periods)


def _ranked(groups: list[Group]) -> list[Group]:
    """Those with a value, from the highest down. Rounding error breaks no tie."""
    valued = [group for group in groups if group.value is not None]
    return sorted(valued, key=lambda group: -float(f"{group.value:.13e}"))


def _sizeable(groups: list[Group]) -> list[Group]:
    """The same without the tiny ones."""
    ranked, total = _ranked(groups), sum(group.size for group in groups)
    large = [group for group in ranked if group.size >= LEAST_SHARE * total]
    if len(large) > 1 or len(ranked) < 2:
        return large
    least = statistics.median_low(group.size for group in ranked)
    return [group for group in ranked if group.size >= least]


def _valued(given: Any, groups: list[Group], aggregate: str) -> Group:
    group = given if isinstance(given, Group) else find_group(given, groups)
    if group.value is None:
        raise AuditError(f"{aggregate} is NULL for {group.label}, so it has no rank.")
    return group


def _parse(claim: str, result: QueryResult) -> list[Any]:
    """Signs with spaces around them are tried first, since a group may be called `>50K`."""
    groups = result.groups
    readings = [
        [part.strip() for part in claim.split(sign)][:: -1 if "<" in sign else 1]
        for sign in (" > ", " < ", ">", "<")
        if sign in claim
    ]
    if readings:
        known = (names for names in readings if all(matches(name, groups) for name in names))
        return next(known, readings[0])
    if not (change := _CHANGE.fullmatch(claim.strip())):
        return []
    start, end = change["start"], change["end"]
    if start is None or (start.lower().startswith("last") and end.lower().startswith("this")):
        dated = result.periods or [group for group in groups if group.is_period]
        if len(dated) < 2:
            raise AuditError(f"Cannot tell which periods {claim!r} is about. {_HOW}")
        start, end = dated[-2:]
    return [end, start] if change["up"] else [start, end]
