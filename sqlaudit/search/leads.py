"""From all that qualifies to the few groups that explain it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from operator import and_

import numpy as np

from sqlaudit.counting.items import NO_ITEM, stack
from sqlaudit.search.criteria import Check
from sqlaudit.search.design_effects import Effects
from sqlaudit.search.expectations import Excess, Spread
from sqlaudit.search.finder import Found, Search
from sqlaudit.search.quantities import amount, divided
from sqlaudit.stats.ties import ranked

MOST_LEADS = 10

_PER_SCAN = 30
_TRIED = 180
_CONTAINS = 0.9
_HANDFUL = 0.05


@dataclass(frozen=True)
class Lead:
    found: Found
    """Of one pattern."""
    effects: Effects

    @property
    def check(self) -> Check:
        return self.found.check


def leads(search: Search, founds: Sequence[Found], taken: Sequence[Lead] = ()) -> list[Lead]:
    """At most MOST_LEADS groups that between them explain what some checks found.

    The strongest comes first; with no test of chance, that with the largest excess.
    """
    alpha, candidates = search.chance.alpha, list[tuple[float, Found]]()
    for found in founds:
        some = found.take(found.general if alpha is None else _sharpened(search, found, alpha))
        strength = some.check.excess if alpha is None else some.check.log_ratio
        strengths = strength(some.sums, search.total)
        candidates += [(strengths[row], some.take([row])) for row in ranked(strengths)[:_TRIED]]
        candidates += _widened(search, some, strengths)
    order = ranked(np.array([strength for strength, _ in candidates]))
    queue = [candidates[i][1] for i in order[:_TRIED]]
    if alpha is None:
        return [Lead(found, Effects.none(1)) for found in queue[:MOST_LEADS]]
    return _distinct(search, _noise_last(search, queue), list(taken))[len(taken) :]


def patterns_of(some: Sequence[Lead]) -> np.ndarray:
    return stack([lead.found.patterns for lead in some])


def _noise_last(search: Search, queue: list[Found]) -> list[Found]:
    """Errors often widen along a number. Such a broad group must not hide the faults within it."""
    early, late = list[Found](), list[Found]()
    for found in queue:
        is_late = False
        if isinstance(check := found.check, Spread) and not check.is_astray(found.sums)[0]:
            is_hard = not check.is_defect(found.sums, search.total)[0]
            is_late = bool(late) or is_hard or _is_ranges(search, found.patterns[0])
        (late if is_late else early).append(found)
    return early + late


def _sharpened(search: Search, found: Found, alpha: float) -> np.ndarray:
    """Each most general group, or the part of it that accounts for all its excess."""
    check, lengths = found.check, (found.patterns != NO_ITEM).sum(axis=1)
    extra = search.uses_extra(found.patterns)

    @cache
    def holders(item: int) -> np.ndarray:
        return (found.patterns == item).any(axis=1)

    @cache
    def culprit(row: int) -> int:
        if lengths[row] == found.patterns.shape[1]:
            return row
        inside = reduce(and_, map(holders, found.patterns[row, : lengths[row]].tolist()))
        parts, whole = np.flatnonzero(inside & (lengths > lengths[row])), found.sums[row]
        if not len(parts):
            return row
        best = parts[ranked(check.log_ratio(found.sums[parts], whole))[0]]
        part = found.sums[[best]]
        tests = search.chance.tests(lengths[best] - lengths[row], extra[best])
        is_clear = check.p_value(part, whole)[0] * tests <= alpha
        rest_stands_out = check.stands_out(whole - part, search.total - whole, alpha)[0]
        return culprit(best) if is_clear and not rest_stands_out else row

    def plainest(row: int) -> int:
        """Without the ranges that rule out only a handful of rows."""
        items = found.patterns[row, : lengths[row]].tolist()
        values = (holders(item) for item in items if not search.counter.items.value(item).is_range)
        is_wider = (sum(map(holders, items)) == lengths) & (lengths < lengths[row])
        wider = np.flatnonzero(reduce(and_, values, is_wider))
        sizes, own = (amount(search.size, found.sums[rows]) for rows in (wider, row))
        alike = wider[sizes - own < min(search.min_size, _HANDFUL * own)]
        return int(alike[lengths[alike].argmin()]) if len(alike) else row

    culprits = {culprit(row) for row in np.flatnonzero(found.general)}
    return np.unique([plainest(row) for row in culprits]).astype(int)


def _widened(search: Search, found: Found, strengths: np.ndarray) -> Iterator[tuple[float, Found]]:
    """The single conditions that beat a group with them, once it has paid for being picked.

    Of a segment that is nearly far enough off, only the parts that luck has helped qualify.
    """
    check, singles = found.check, search.counter.singles
    if search.chance.alpha is None or not isinstance(check, Excess) or isinstance(check, Spread):
        return
    faint = replace(check, delta=check.delta / 2)
    rows, places = np.nonzero(found.patterns != NO_ITEM)
    items = found.patterns[rows, places]
    price = np.log(search.tests(found.patterns[rows]) / search.tests(items[:, None]))
    ahead = check.log_ratio(singles[items], search.total) + price
    is_more = (ahead > strengths[rows]) & (price > 0)
    for item in np.unique(items[is_more]):
        wider = Found(faint, np.array([[item]]), singles[[item]], np.ones(1, bool))
        yield ahead[is_more & (items == item)].max(), wider


def _distinct(search: Search, queue: list[Found], chosen: list[Lead]) -> list[Lead]:
    """Adds the groups that still qualify without the rows of those before, and by their units."""
    most = len(chosen) + MOST_LEADS
    for start in range(0, len(queue), _PER_SCAN):
        batch = [*chosen, *_with_effects(search, queue[start : start + _PER_SCAN])]
        matches, sums = search.counter.overlaps(patterns_of(batch))
        kept, waiting = list(range(len(chosen))), list(range(len(chosen), len(batch)))
        while waiting and len(kept) < most:
            adds = partial(_adds, search, batch, matches, sums, kept)
            place = waiting[0]
            if adds(place):
                left = ~matches[:, kept].any(axis=1)
                causes = _causes(search, batch, place, matches[left], sums[left])
                place = next((i for i in waiting if causes[i] and adds(i)), place)
                kept.append(place)
            waiting.remove(place)
        if len(chosen := [batch[place] for place in kept]) >= most:
            break
    return chosen


def _adds(
    search: Search,
    batch: list[Lead],
    matches: np.ndarray,
    sums: np.ndarray,
    kept: list[int],
    place: int,
) -> bool:
    lead, left, inside = batch[place], ~matches[:, kept].any(axis=1), matches[:, place]
    own, patterns = sums[left & inside].sum(axis=0, keepdims=True), lead.found.patterns
    if not search.qualifies(lead.check, patterns, own, left @ sums, lead.effects)[0]:
        return False
    # Along a smooth slope every wider range still qualifies, and says nothing new.
    held = (np.average(inside, weights=sums[:, 0] * matches[:, i]) for i in kept)
    return not (_is_ranges(search, patterns[0]) and any(s >= _CONTAINS for s in held))


def _causes(
    search: Search, batch: list[Lead], place: int, matches: np.ndarray, sums: np.ndarray
) -> np.ndarray:
    """Which groups are the likelier cause of what one group shows.

    A fault shows most where the outcome is easiest to tell, so the strongest group may only
    overlap it. The rows that two groups do not share tell which of them it follows.
    """
    checks = {lead.check for lead in batch if isinstance(lead.check, Excess)}
    if batch[place].check not in checks:
        return np.zeros(len(batch), bool)
    inside, others = matches[:, place], matches.T
    neither = (~inside & ~others) @ sums
    apart = np.array([(inside & ~others) @ sums, (others & ~inside) @ sums])
    ratios = np.nan_to_num([check.log_ratio(apart, apart + neither) for check in checks]).max(0)
    its, theirs = divided(ratios, amount(search.size, apart))
    is_clear = ratios[1] - ratios[0] > -np.log(search.chance.alpha or 1)
    follows = is_clear & (theirs > its)
    if _is_ranges(search, batch[place].found.patterns[0]):
        # A range that is mostly sound is only where a segment's fault can be seen.
        is_most = amount(search.size, apart[0]) > amount(search.size, inside @ sums) / 2
        is_value = [not _is_ranges(search, lead.found.patterns[0]) for lead in batch]
        whole = batch[place].check.log_ratio((inside @ sums)[None], sums.sum(axis=0))
        follows |= is_most & is_value & (ratios[0] < whole / 4)
    return np.asarray(follows & (others & inside).any(axis=1))


def _with_effects(search: Search, batch: list[Found]) -> list[Lead]:
    effects: dict[int, Effects] = {}
    for check in dict.fromkeys(found.check for found in batch):
        places = [i for i, found in enumerate(batch) if found.check is check]
        of_check = search.effects(check, stack([batch[i].patterns for i in places]))
        effects |= {place: of_check.take([i]) for i, place in enumerate(places)}
    return [Lead(found, effects[place]) for place, found in enumerate(batch)]


def _is_ranges(search: Search, pattern: np.ndarray) -> bool:
    return all(search.counter.items.value(item).is_range for item in pattern if item != NO_ITEM)
