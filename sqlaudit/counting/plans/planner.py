"""Takes the cheapest plan for each request."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from sqlaudit.counting.cover import AttributeSet
from sqlaudit.counting.plans.bitsets import Bitsets, WideBitsets
from sqlaudit.counting.plans.covering import Blocks
from sqlaudit.counting.plans.direct import Direct
from sqlaudit.counting.plans.keyed import Grouping
from sqlaudit.counting.plans.pivot import Pivot
from sqlaudit.counting.plans.plan import Plan, Request
from sqlaudit.counting.plans.stems import LaneStems, Stems
from sqlaudit.counting.rows import Rows

PLANS: tuple[type[Plan], ...] = (Direct, Blocks, Bitsets, WideBitsets, Pivot, Stems, LaneStems)

_P = TypeVar("_P", bound=Plan)
_preferred: ContextVar[tuple[type[Plan], ...]] = ContextVar("preferred", default=())


@contextmanager
def preferring(plan: type[Plan]) -> Iterator[None]:
    """Inside, a plan is taken wherever it can be, whatever it costs: to test it or to time it."""
    token = _preferred.set((plan,))
    try:
        yield
    finally:
        _preferred.reset(token)


class Planner:
    def __init__(self, rows: Rows, depth: int) -> None:
        self._preferred = _preferred.get()
        self._plans = [plan(rows, depth) for plan in (*self._preferred, *PLANS) if plan.suits(rows)]
        for plan in self._plans:
            plan.shared = self._plans[0].shared

    def for_patterns(self, request: Request) -> Plan:
        return min(self._allowed(self._plans), key=lambda plan: plan.cost(request))

    def cost(self, request: Request) -> float:
        return min(plan.cost(request) for plan in self._plans)

    def for_sets(self, sets: Sequence[AttributeSet]) -> Grouping:
        able = [plan for plan in self._plans if isinstance(plan, Grouping)]
        return min(self._allowed(able), key=lambda plan: plan.cost_of_sets(len(sets)))

    def _allowed(self, plans: list[_P]) -> list[_P]:
        return plans[:1] if isinstance(plans[0], self._preferred) else plans
