"""The columns that are no attributes, since they repeat the outcome or the model's output."""

from collections.abc import Sequence

import numpy as np

from sqlaudit.audits.groups.outcome import Outcome
from sqlaudit.counting.columns import Columns
from sqlaudit.counting.counter import Counter
from sqlaudit.profiles.profile import Profile
from sqlaudit.search.quantities import amount

# The share of an outcome's variance that a column must account for. Good predictors of a number
# reach far higher shares than those of a class.
_RESTATES_CLASS = 0.85
_RESTATES_NUMBER = 0.98


class Restating:
    """Leaves out the columns that all but repeat the outcome, unless the user named them."""

    def __init__(self, columns: Columns, outcome: Outcome) -> None:
        self._columns, self._outcome = columns, outcome
        # With no truth to be wrong about, a category that decides the outcome is the finding.
        self._has_actual = outcome.kind not in ("selection", "loss")
        self.found: dict[str, dict] = {}
        self.outputs: list[Profile] = []
        """The probabilities of each class."""

    @property
    def decides(self) -> bool:
        """Whether one category all but settles what the model predicts."""
        return any(about["decides"] for about in self.found.values())

    def screen_ordered(self) -> None:
        """Before they are cut: a few ranges would blur a score's threshold."""
        classes = [] if self._columns.named else self._outcome.facts.get("classes", [])
        self.outputs = _class_probabilities(self._columns.profiles, classes)
        for column in self.outputs:
            self._columns.leave_out(column.name, "the model's output")
        for column in self._columns.profiles:
            if column.is_ordered and (self._has_actual or len(column.lows) > 2):
                self._screen(column, _fine_cells(column))

    def screen_others(self, columns: Sequence[Profile], counter: Counter) -> None:
        for position, column in enumerate(columns):
            if not column.is_ordered and self._has_actual:
                self._screen(column, counter.singles[counter.items.attribute == position])

    def _screen(self, column: Profile, cells: np.ndarray) -> None:
        if not self._columns.named and (repeats := _restated(cells, self._outcome)):
            role, share = repeats
            # A number that gives the prediction is the model's score. A category may be its bias.
            decides = role == "predicted" and not (column.is_ordered and len(column.lows) > 2)
            if (decides and self._outcome.defects(0)) or self._is_flipped(role, cells):
                return
            self.found[column.name] = {"restates": role, "share": share, "decides": decides}
            self._columns.leave_out(column.name, f"restates the {role} value")

    def _is_flipped(self, role: str, cells: np.ndarray) -> bool:
        """Labels flipped by one source make most of a rare outcome. Unlike a leak, they leave the
        other rows with the positives that their scores promise, or with scores no lower.
        """
        q = self._outcome.quantities
        if role != "actual" or "promised" not in q:
            return False
        others = cells[amount(q["positive"], cells) < cells[:, 0] / 2].sum(axis=0)
        if not others[0]:
            return False
        promised, overall = (amount(q["promised"], x) / x[0] for x in (others, cells.sum(axis=0)))
        return bool(
            amount(q["positive"], others) / others[0] > promised / 2 or promised > 0.99 * overall
        )


def _restated(cells: np.ndarray, outcome: Outcome) -> tuple[str, float] | None:
    """The target that a column all but repeats, and the share of its variance accounted for."""
    cells = cells[cells[:, 0] > 0]
    sizes = cells[:, 0]
    if not 1 < len(cells) < sizes.sum():
        return None
    needed = _RESTATES_NUMBER if outcome.kind in ("regression", "loss") else _RESTATES_CLASS
    for role, dimensions in outcome.targets.items():
        within = spread = 0.0
        for first, second in dimensions:
            sums, sum_of_squares = amount(first, cells), amount(second, cells).sum()
            within += sum_of_squares - (sums**2 / sizes).sum()
            spread += sum_of_squares - sums.sum() ** 2 / sizes.sum()
        if spread > 1e-9 * sum_of_squares:
            share = 1 - within / spread * (sizes.sum() - 1) / (sizes.sum() - len(cells))
            if share >= needed:
                return role, round(min(share, 1), 6)
    return None


def _fine_cells(column: Profile) -> np.ndarray:
    """An ordered column's tallies, in more ranges than its attribute has, but few of one row."""
    parts = min(200, max(2, column.sizes.sum() // 5))
    if len(column.sizes) <= parts:
        return np.vstack([column.sums, column.null])
    part = (np.cumsum(column.sizes) - column.sizes / 2) * parts // column.sizes.sum()
    merged = np.add.reduceat(column.sums, np.unique(part, return_index=True)[1])
    return np.vstack([merged, column.null])


def _class_probabilities(columns: Sequence[Profile], classes: Sequence) -> list[Profile]:
    """A column of fractions for each class, whose means add up to 1."""
    fractions = [c for c in columns if c.role == "number" and c.lows[0] >= 0 and c.highs[-1] <= 1]
    endings = tuple(str(name).casefold() for name in classes)
    for some in ([c for c in fractions if c.name.casefold().endswith(endings)], fractions):
        means = (np.average(np.add(c.lows, c.highs).astype(float), weights=c.sizes) for c in some)
        if len(some) == len(classes) > 1 and abs(sum(means) / 2 - 1) < 0.01:
            return some
    return []
