"""Which chances a classifier is held to. Its table's columns can change the answer."""

from collections.abc import Sequence

import numpy as np
from sqlglot import exp

from sqlaudit.audits.groups.outcome import Outcome
from sqlaudit.audits.groups.scores import Scores
from sqlaudit.engines import sql
from sqlaudit.profiles.profile import Profile
from sqlaudit.search.quantities import amount

_CLEARLY_LESS = 0.95


def promise(outcome: Outcome, chance: str) -> None:
    """Holds a model to its scores as "stated", or to what is "usual" for them."""
    q, outcome.facts["calibrated"] = outcome.quantities, chance == "usual"
    q["promised"], q["promised loss"] = q[chance], q[f"{chance} loss"]
    q["residual"] = q["positive"] - q["promised"]


def reread(
    outcome: Outcome, values: np.ndarray, total: np.ndarray, outputs: Sequence[Profile]
) -> bool:
    """Whether the promise changed, given each value's tallies and the classes' probabilities."""
    q = outcome.quantities
    if outcome.facts.get("calibrated") and "stated" in q:
        # Scores that beat their calibration without one value's rows were only spoilt by those.
        rests = total - values[values[:, 0] < total[0] / 2]
        stated, usual = (amount(q[f"{name} loss"], rests) for name in ("stated", "usual"))
        if (stated < _CLEARLY_LESS * usual).any():
            promise(outcome, "stated")
            outcome.facts["swapped"] = []
            return True
    is_complete = outputs and not any(column.null[0] for column in outputs)
    if is_complete and outcome.kind == "multiclass" and outcome.facts["positive"] is None:
        first, *others = (column.expression.copy() for column in outputs)
        highest = exp.Greatest(this=first, expressions=others, ignore_nulls=True)
        accuracy = float(amount(q["right"], total) / total[0])
        is_right = sql.fill("NOT $x", x=outcome.wrong)
        scores = Scores.fit(outcome.source, highest, is_right, accuracy)
        q.update(sure=q.add(scores.promised), usual=q.add(scores.usual), confirmed=q["right"])
        return True
    return False
