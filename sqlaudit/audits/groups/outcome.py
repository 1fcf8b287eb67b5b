"""Each kind of model as tallies per row, and the quantities that measures are made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlglot import exp

from sqlaudit.audits.groups.classes import Classes, Side
from sqlaudit.audits.groups.measures import MEASURES
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, listed
from sqlaudit.profiles.tallies import Tally
from sqlaudit.search.checks import Form
from sqlaudit.sources.source import Source

_MOST_TALLIES = 32
_MOST_SCREENED_CLASSES = 8
_MOST_NUMBERED_CLASSES = 20
_CLEAR_LEAN = 0.25
_MEANS = "SELECT AVG(CASE WHEN $first THEN $p END) AS a, AVG(CASE WHEN NOT $first THEN $p END) AS b"
_FLAG_COLUMNS = {"flagged", "flagged_cells", "cause", "p_value"}


@dataclass
class Outcome:
    source: Source
    """The rows that can be judged."""
    known: Expr | None
    """What selects them, if there are others."""
    used: dict[str, str]
    kind: str = ""
    defaults: list[str] = field(default_factory=list)
    tallies: list[Tally] = field(default_factory=list)
    forms: dict[str, Form] = field(default_factory=lambda: {"rows": np.eye(_MOST_TALLIES)[0]})
    targets: dict[str, list[tuple[Form, Form]]] = field(default_factory=dict)
    """For actual and predicted, the sum and the sum of squares of each of its dimensions."""
    wrong: Expr | None = None
    """Selects the wrong rows, or for a loss, is that loss."""
    positive: Any = None
    classes: list[Any] = field(default_factory=list)
    never_predicted: list[Any] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def count(self, *conditions: Expr) -> Form:
        self.tallies.append(Tally(sql.all_of(conditions)))
        return np.eye(_MOST_TALLIES)[len(self.tallies)]

    def add(self, value: Expr, power: int = 1) -> Form:
        factors = [value] * power + ([] if self.source.weight is None else [self.source.weight])
        product: Expr = sql.cast(factors.pop(), "double")
        for factor in factors:
            product = exp.Mul(this=product, expression=sql.cast(factor, "double"))
        self.tallies.append(Tally(product, "sum"))
        return np.eye(_MOST_TALLIES)[len(self.tallies)]

    def average(self, name: str, value: Expr) -> None:
        self.forms |= {name: self.add(value), f"{name} squared": self.add(value, 2)}


def read_outcome(
    source: Source,
    given: dict[str, str | None],
    positive: Any,
    measures: Sequence[str],
) -> Outcome:
    """`given` has the user's `actual`, `predicted`, `score` and `loss`."""
    for role, text in given.items():
        if not isinstance(text, str | None):
            raise AuditError(f"{role} names a column or is SQL. Add the values to the table first.")
    sides = {role: Side.of(source, text) for role, text in given.items() if text is not None}
    if "loss" in sides and len(sides) > 1:
        raise AuditError("Give either loss, or actual and predicted, not both.")
    if "score" in sides and "predicted" not in sides:
        at_least_even = sql.fill("$p >= 0.5", p=sides["score"].written)
        sides["predicted"] = Side.of(source, source.engine.render(at_least_even))
    if "loss" not in sides and "predicted" not in sides:
        raise AuditError(
            "Say what to judge: predicted or score (with actual, if you have it), or a loss."
        )
    for role in sides.keys() & {"score", "loss"}:
        if not sides[role].is_numeric:
            raise AuditError(f"The {role} {sides[role].text!r} must be a number.")

    known = sql.all_of(side.is_known for side in sides.values())
    judged = source.filter(known)
    if not judged.rows:
        raise AuditError(f"No row has a value for {' and '.join(sides)}, so none can be judged.")
    used = {
        column.name: "the outcome"
        for side in sides.values()
        for column in side.written.find_all(exp.Column)
    }
    if "flagged" in used and source.types.keys() >= _FLAG_COLUMNS:
        used |= dict.fromkeys(sorted(_FLAG_COLUMNS), "the outcome")
    whole = judged.rows == source.rows
    outcome = Outcome(source if whole else judged, None if whole else known, used)
    if "loss" in sides:
        _loss(outcome, sides["loss"])
    else:
        _model(outcome, sides, positive, measures)
    return outcome


def _loss(outcome: Outcome, loss: Side) -> None:
    outcome.defaults = ["loss"]
    if loss.kind == "boolean" or not loss.ever(outcome.source, "$x <> 0 AND $x <> 1"):
        outcome.kind, outcome.wrong = "event", sql.fill("$x = 1", x=loss.value)
        outcome.forms["loss"] = outcome.count(outcome.wrong)
    else:
        outcome.kind, outcome.wrong = "loss", loss.value
        outcome.average("loss", loss.value)
        outcome.targets["loss"] = [(outcome.forms["loss"], outcome.forms["loss squared"])]
    outcome.forms["wrong"] = outcome.forms["loss"]


def _model(
    outcome: Outcome, sides: dict[str, Side], positive: Any, measures: Sequence[str]
) -> None:
    source, actual, predicted = outcome.source, sides.get("actual"), sides["predicted"]
    numeric = actual is not None and actual.is_numeric and predicted.is_numeric
    if actual and numeric and ("absolute_error" in measures or actual.has_fractions(source)):
        _regression(outcome, actual, predicted)
        return
    classes = Classes(source, actual, predicted)
    if predicted.has_fractions(source):
        if actual and numeric and len(classes.spellings[0]) > 2:
            _regression(outcome, actual, predicted)
            return
        held = f"actual holds {classes.held(0)} but " if actual else ""
        raise AuditError(
            f"{held}predicted holds fractions: {classes.held(1)}. "
            f"Give probabilities as score, with predicted='{predicted.text} >= 0.5'."
        )
    many = len(classes.names) > _MOST_NUMBERED_CLASSES and classes.agreement < 0.3
    if actual and numeric and many and not measures and positive is None:
        _regression(outcome, actual, predicted)
        return
    if actual and numeric and len(classes.names) > 4 and not measures and positive is None:
        outcome.notes.append("The numbers are read as classes. As amounts: measure absolute_error.")
    if actual and positive is not None:
        classes.read_truth_as(positive)
    classes.require_overlap()
    named = classes.usual_positive() if positive is None else classes.find(positive)
    if "score" in sides and actual:
        named = _scored_class(source, classes, sides["score"], named)
    needed = "score" in sides or any(r.numerator != "right" for m in measures for r in MEASURES[m])
    _classifier(outcome, classes, sides, named or _unnamed_positive(classes, needed))


def _scored_class(source: Source, classes: Classes, score: Side, named: str | None) -> str | None:
    """The class whose probability the score is. Giving the other one's is a common slip."""
    if score.ever(source, "$x < 0 OR $x > 1"):
        raise AuditError(f"The score {score.text!r} must be a probability, from 0 to 1.")
    if len(classes.names) != 2:
        return named
    first, second = classes.names
    parts = {"p": sql.cast(score.value, "double"), "first": classes.is_class(1, first)}
    with_first, with_second = source.engine.fetch_row(
        source.select(*sql.fill(_MEANS, **parts).expressions)
    )
    # A model that always predicts one class puts that one's probability above a half.
    lean = (0.5 if with_first is None else with_first) - (
        0.5 if with_second is None else with_second
    )
    evident = None if abs(lean) < _CLEAR_LEAN else first if lean > 0 else second
    if named and evident and named != evident:
        raise AuditError(
            f"The score {score.text!r} looks like the probability of {classes.shown(evident)!r}, "
            f"not of {classes.shown(named)!r}. Change positive, or give 1 - {score.text}."
        )
    return named or evident


def _unnamed_positive(classes: Classes, needed: bool) -> str | None:
    """The default measures report both kinds of error, so either of two classes will do."""
    if classes.names == ["0"]:
        return "1"
    if needed:
        raise AuditError(
            f"Say which class is the positive one: positive is "
            f"{listed(map(classes.shown, classes.names), 'or')}."
        )
    if len(classes.names) == 2:
        return min(classes.names, key=classes.sizes.__getitem__)
    return None


def _classifier(
    outcome: Outcome, classes: Classes, sides: dict[str, Side], positive: str | None
) -> None:
    forms, rows = outcome.forms, outcome.forms["rows"]
    outcome.classes = [classes.shown(name) for name in classes.names[:100]]
    outcome.kind = "binary" if len(classes.names) <= 2 else "multiclass"
    outcome.positive = None if positive is None else classes.shown(positive)
    if "actual" in sides:
        outcome.defaults, outcome.wrong = ["accuracy"], classes.is_wrong()
        forms["wrong"] = outcome.count(outcome.wrong)
        forms["right"] = rows - forms["wrong"]
    elif positive is None:
        raise AuditError(
            f"Say which class is selected: positive is {listed(outcome.classes, 'or')}."
        )
    else:
        outcome.kind, outcome.defaults = "selection", ["selection_rate"]

    if positive is not None:
        forms["selected"] = outcome.count(classes.is_class(1, positive))
        outcome.targets["predicted"] = [(forms["selected"],) * 2]
        if "actual" not in sides:
            return
        _confusion(outcome, classes, positive)
        if score := sides.get("score"):
            _calibration(outcome, score, classes.is_class(0, positive))
    else:
        common = [name for name, _ in classes.sizes.most_common(_MOST_SCREENED_CLASSES)]
        for side, role in enumerate(("actual", "predicted")):
            outcome.targets[role] = [
                (outcome.count(classes.is_class(side, n)),) * 2 for n in common
            ]
    if len(classes.spellings[0]) == 1:  # the predictions are then the errors themselves
        outcome.targets.clear()
    actual, predicted = (spelled.keys() for spelled in classes.spellings)
    outcome.never_predicted = [classes.shown(name) for name in sorted(actual - predicted)]
    if strays := [classes.shown(name) for name in sorted(predicted - actual)]:
        outcome.notes.append(f"Predicted, but never the actual value: {listed(strays)}.")


def _confusion(outcome: Outcome, classes: Classes, positive: str) -> None:
    forms, is_positive = outcome.forms, classes.is_class(0, positive)
    forms["positive"] = outcome.count(is_positive)
    forms["negative"] = forms["rows"] - forms["positive"]
    if outcome.kind == "binary":
        forms["tp"] = (forms["positive"] + forms["selected"] - forms["wrong"]) / 2
    else:
        forms["tp"] = outcome.count(is_positive, classes.is_class(1, positive))
    forms["fp"], forms["fn"] = forms["selected"] - forms["tp"], forms["positive"] - forms["tp"]
    forms["tn"] = forms["negative"] - forms["fp"]
    outcome.defaults += ["false_positive_rate", "false_negative_rate"]
    outcome.targets = {"actual": [(forms["positive"],) * 2], **outcome.targets}


def _calibration(outcome: Outcome, score: Side, is_positive: Expr) -> None:
    outcome.average("residual", sql.fill("$y - $p", y=sql.indicator(is_positive), p=score.value))
    outcome.defaults.insert(0, "calibration")


def _regression(outcome: Outcome, actual: Side, predicted: Side) -> None:
    y, p = (sql.cast(side.value, "double") for side in (actual, predicted))
    outcome.kind, outcome.defaults = "regression", ["absolute_error"]
    outcome.wrong = sql.fill("ABS($y - $p)", y=y, p=p)
    outcome.average("error", outcome.wrong)
    forms = outcome.forms
    forms |= {
        "wrong": forms["error"],
        "mean actual": outcome.add(y),
        "mean predicted": outcome.add(p),
    }
    outcome.targets = {
        "actual": [(forms["mean actual"], outcome.add(y, 2))],
        "predicted": [(forms["mean predicted"], outcome.add(p, 2))],
    }
