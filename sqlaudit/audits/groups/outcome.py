"""Each kind of model as tallies per row, and the quantities that measures are made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlglot import exp

from sqlaudit.audits.groups.classes import Classes
from sqlaudit.audits.groups.measures import MEASURES
from sqlaudit.audits.groups.survey import Side, Survey
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError, listed
from sqlaudit.search.quantities import Quantities, Quantity
from sqlaudit.sources.source import Source

_MOST_SCREENED_CLASSES = 8
_MOST_NUMBERED_CLASSES = 20
_FLAG_COLUMNS = {"flagged", "flagged_cells", "cause", "p_value"}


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

    survey = Survey(source, sides)
    if not survey.cells:
        raise AuditError(f"No row has a value for {' and '.join(sides)}, so none can be judged.")
    used = {
        column.name: "the outcome"
        for side in sides.values()
        for column in side.written.find_all(exp.Column)
    }
    if "flagged" in used and source.types.keys() >= _FLAG_COLUMNS:
        used |= dict.fromkeys(sorted(_FLAG_COLUMNS), "the outcome")
    judged, known = (
        (source, None) if survey.is_whole else (source.filter(survey.known), survey.known)
    )
    outcome = Outcome(judged, known, used, Quantities(source.weight))
    if survey.unpredicted:
        lacking = Quantities(source.weight)
        lacking["unpredicted"] = lacking["rows"] - lacking.count(survey.known)
        labelled = survey.labelled if "actual" in sides else None
        outcome.unpredicted = Outcome(
            source.filter(survey.labelled), labelled, used, lacking, "event"
        )
        outcome.unpredicted.facts["share"] = judged.size / (judged.size + survey.unpredicted)
    if "loss" in sides:
        _loss(outcome, survey)
    else:
        _model(outcome, survey, positive, measures)
    return outcome


def _loss(outcome: Outcome, survey: Survey) -> None:
    loss, quantities, outcome.defaults = survey.sides["loss"].value, outcome.quantities, ["loss"]
    if survey.values("loss") <= {0, 1}:
        outcome.kind, outcome.wrong = "event", sql.fill("$x = 1", x=loss)
        quantities["loss"] = quantities.count(outcome.wrong)
    else:
        outcome.kind, outcome.wrong = "loss", loss
        quantities.average("loss", loss, survey.centre("loss"))
        outcome.targets["loss"] = [quantities.moments("loss")]
    if survey.span("loss")[0] >= 0:  # a share of a sum with both signs means nothing
        quantities["wrong"] = quantities["loss"]


def _model(outcome: Outcome, survey: Survey, positive: Any, measures: Sequence[str]) -> None:
    sides, classes = survey.sides, Classes(survey)
    actual, predicted = sides.get("actual"), sides["predicted"]
    has_fractions = None in survey.values("predicted")
    if actual and actual.is_numeric and predicted.is_numeric:
        unsaid = not measures and positive is None
        many = unsaid and len(classes.names) > _MOST_NUMBERED_CLASSES and classes.agreement < 0.3
        amounts = None in survey.values("actual") or (has_fractions and len(classes.sizes) > 2)
        if many or amounts or "absolute_error" in measures:
            _regression(outcome, survey)
            return
        outcome.facts["numbered_classes"] = unsaid and len(classes.names) > 4
    if has_fractions:
        held = f"actual holds {classes.held(0)} but " if actual else ""
        raise AuditError(
            f"{held}predicted holds fractions. "
            f"Give probabilities as score, with predicted='{predicted.text} >= 0.5'."
        )
    if actual and positive is not None:
        classes.read_truth_as(positive)
    classes.require_overlap()
    named = classes.usual_positive() if positive is None else classes.find(positive)
    if "score" in sides and actual:
        named = _scored_class(survey, classes, named)
    needed = "score" in sides or any(r.numerator != "right" for m in measures for r in MEASURES[m])
    _classifier(outcome, classes, sides, named or _unnamed_positive(classes, needed))


def _scored_class(survey: Survey, classes: Classes, named: str | None) -> str | None:
    """The class whose probability the score is. Giving the other one's is a common slip."""
    score, (low, high), evident = survey.sides["score"], survey.span("score"), classes.scored()
    if low < 0 or high > 1:
        raise AuditError(f"The score {score.text!r} must be a probability, from 0 to 1.")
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
    quantities, (actual, predicted) = outcome.quantities, map(set, classes.spellings)
    outcome.kind = "binary" if len(classes.names) <= 2 else "multiclass"
    shown = [classes.shown(name) for name in classes.names[:100]]
    outcome.facts |= {
        "classes": shown,
        "positive": None if positive is None else classes.shown(positive),
        "never_predicted": [classes.shown(name) for name in sorted(actual - predicted)[:100]],
        "never_actual": [classes.shown(name) for name in sorted(predicted - actual)[:100]],
        "swapped": list(classes.swapped().items()),
    }
    if "actual" in sides:
        outcome.defaults, outcome.wrong = ["accuracy"], classes.is_wrong()
        quantities["wrong"] = quantities.count(outcome.wrong)
        quantities["right"] = quantities["rows"] - quantities["wrong"]
    elif positive is None:
        raise AuditError(f"Say which class is selected: positive is {listed(shown, 'or')}.")
    else:
        outcome.kind, outcome.defaults = "selection", ["selection_rate"]

    if positive is None:
        common = [name for name, _ in classes.sizes.most_common(_MOST_SCREENED_CLASSES)]
        for side, role in enumerate(("actual", "predicted")):
            counts = (quantities.count(classes.is_class(side, name)) for name in common)
            outcome.targets[role] = [(count, count) for count in counts]
    else:
        quantities["selected"] = quantities.count(classes.is_class(1, positive))
        if "actual" in sides:
            _confusion(outcome, classes, positive, sides.get("score"))
        outcome.targets["predicted"] = [quantities.moments("selected")]
    if len(actual) == 1:  # the predictions are then the errors themselves
        outcome.targets.clear()


def _confusion(outcome: Outcome, classes: Classes, positive: str, score: Side | None) -> None:
    q, is_positive = outcome.quantities, classes.is_class(0, positive)
    q["positive"] = q.count(is_positive)
    q["negative"], q["rejected"] = q["rows"] - q["positive"], q["rows"] - q["selected"]
    if outcome.kind == "binary":
        q["tp"] = (q["positive"] + q["selected"] - q["wrong"]) / 2
    else:
        q["tp"] = q.count(is_positive, classes.is_class(1, positive))
    q["fp"], q["fn"] = q["selected"] - q["tp"], q["positive"] - q["tp"]
    q["tn"] = q["negative"] - q["fp"]
    outcome.defaults += ["false_positive_rate", "false_negative_rate"]
    outcome.targets["actual"] = [q.moments("positive")]
    if score:
        q.average("residual", sql.fill("$y - $p", y=sql.indicator(is_positive), p=score.value))
        outcome.defaults.insert(0, "calibration")


def _regression(outcome: Outcome, survey: Survey) -> None:
    values = {
        role: sql.cast(survey.sides[role].value, "double") for role in ("actual", "predicted")
    }
    outcome.kind, outcome.defaults = "regression", ["absolute_error"]
    outcome.wrong, quantities = sql.fill("ABS($actual - $predicted)", **values), outcome.quantities
    quantities.average("error", outcome.wrong)
    quantities["wrong"] = quantities["error"]
    for role, value in values.items():
        quantities.average(role, value, survey.centre(role))
        outcome.targets[role] = [quantities.moments(role)]
