"""What is judged of a model: its rows, their tallies, and the tests for its defects."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sqlaudit.audits.groups.measures import MEASURES, checks
from sqlaudit.audits.groups.residuals import Residuals
from sqlaudit.engines.sql import Expr
from sqlaudit.search.criteria import Check, Mean, Odds, Rate, variance_of
from sqlaudit.search.expectations import Bias, Calibration, Confidence, Excess, Ranking, Spread
from sqlaudit.search.quantities import Quantities, Quantity, amount, divided
from sqlaudit.sources.source import Source

_BIASED = 0.5  # deviations
_WIDER = 0.35


@dataclass
class Outcome:
    source: Source
    """The rows that can be judged."""
    known: Expr | None
    """What selects them, if there are others."""
    used: dict[str, str]
    quantities: Quantities
    kind: str = ""
    defaults: list[str] = field(default_factory=list)
    targets: dict[str, list[tuple[Quantity, Quantity]]] = field(default_factory=dict)
    """For actual and predicted, the two moments of each of its dimensions."""
    wrong: Expr | None = None
    """Selects the wrong rows, or for a loss, is that loss."""
    facts: dict[str, Any] = field(default_factory=dict)
    """For the summary."""
    unpredicted: "Outcome | None" = None
    """The lack of a prediction as an outcome of its own, if any row lacks one."""
    losses: dict[str, Expr] = field(default_factory=dict)
    """What a row costs, for comparing two models: the most telling first."""
    centre: float = 0
    """Of that cost."""
    detail: Expr | None = None
    """A key to split a lead's rows by: the score's bucket, or a position in `pairs`."""
    pairs: list[tuple[str, str]] = field(default_factory=list)
    residuals: Residuals | None = None

    def is_off(self, sums: np.ndarray) -> bool:
        """Whether a regression is off everywhere, and in these rows by half their error."""
        if not (self.residuals and (self.residuals.is_off or self.residuals.slope is not None)):
            return False
        q = self.quantities
        bias, error, square = (
            divided(amount(x, sums), sums[0])
            for x in (q["actual"] - q["predicted"], q["error"], q["error squared"])
        )
        y, p = (variance_of(q["rows"], *q.moments(x), sums) for x in ("actual", "predicted"))
        # What a line through the predictions would take out of the mean square error.
        tilt = np.nan_to_num(divided((y - p - square + bias**2) ** 2, 4 * p))
        return bool(bias**2 + tilt > error**2 / 4)

    def defects(self, delta: float) -> list[Excess]:
        """The tests of whether the model is wrong by its own account, if it gives one."""
        q = self.quantities
        if "promised" in q:
            more, fewer = checks("calibration", MEASURES["calibration"][0], q, delta)
            assert isinstance(more, Calibration) and isinstance(fewer, Calibration)
            return [
                more,
                fewer,
                Ranking(**vars(more), log_losses=[q["promised loss"], q["usual loss"]]),
            ]
        if "sure" in q:
            given = q["right"] - q["sure"], q["rows"], -1, delta, False, q["right"], q["usual"]
            return [Confidence("calibration", "calibration", *given)]
        if self.residuals is None or not isinstance(error := self.loss_check(), Mean):
            return []
        shown, largest = (error.measure, error.name, q["error"], q["rows"]), self.residuals.largest
        plain = error, q["actual"] - q["predicted"], (q["actual"], *q.moments("actual"))
        return [
            *(Bias(*shown, s, _BIASED, False, q["signed"], largest[0], *plain) for s in (1, -1)),
            Spread(
                *shown, 1, _WIDER, False, q["size"], largest[1], *plain, self.residuals.usual_size
            ),
        ]

    def loss_check(self) -> Check | None:
        """That of the model's errors, by whatever measure they have."""
        names = [name for name in self.losses if name in MEASURES]
        return checks(names[0], MEASURES[names[0]][0], self.quantities, 0)[0] if names else None

    def is_share(self, check: Check) -> bool:
        return isinstance(check, Rate) and not isinstance(check, Odds)
