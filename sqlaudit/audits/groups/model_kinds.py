"""Each kind of model as tallies per row, and the quantities that measures are made of."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from sqlglot import exp

from sqlaudit.audits.groups.classes import Classes, label
from sqlaudit.audits.groups.measures import MEASURES
from sqlaudit.audits.groups.outcome import Outcome
from sqlaudit.audits.groups.promises import promise
from sqlaudit.audits.groups.residuals import Residuals
from sqlaudit.audits.groups.scores import Scores
from sqlaudit.audits.groups.survey import Side, Survey
from sqlaudit.engines import sql
from sqlaudit.errors import AuditError, listed
from sqlaudit.search.quantities import Quantities
from sqlaudit.sources.source import Source

_MOST_SCREENED_CLASSES = 8
_MOST_NUMBERED_CLASSES = 20
_MOST_CONFUSED_CLASSES = 30
_FLAG_COLUMNS = {"flagged", "flagged_cells", "cause", "p_value"}


def read_outcome(
    source: Source,
    given: dict[str, str | None],
    positive: Any,
    measures: Sequence[str],
) -> Outcome:
    """`given` has the user's `actual`, `predicted`, `score` and `loss`."""
    sides = {role: Side.of(source, text) for role, text in given.items() if text is not None}
    if "loss" in sides and len(sides) > 1:
        raise AuditError("Give either loss, or actual and predicted, not both.")
    if not sides.keys() - {"actual"}:
        raise AuditError(
            "Say what to judge: predicted or score (with actual, if you have it), or a loss."
        )
    for role in sides.keys() & {"score", "loss"}:
        if not sides[role].is_numeric:
            raise AuditError(f"The {role} {sides[role].text!r} must be a number.")

    threshold = 0.5 if "score" in sides and "predicted" not in sides else None
    survey = _survey(source, sides, threshold)
    if threshold and not 0 <= (span := survey.span("score"))[0] <= span[1] <= 1:
        threshold = 0 if span[0] < 0 else sum(span) / 2  # margins, or ranks
        survey = _survey(source, sides, threshold)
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
    facts = {"threshold": threshold, "unpredicted_rows": survey.unpredicted}
    outcome = Outcome(judged, known, used, Quantities(source.weight), facts=facts)
    if survey.unpredicted:
        lacking = Quantities(source.weight)
        lacking["unpredicted"] = lacking["rows"] - lacking.count(survey.known)
        labelled = source if survey.labelled is None else source.filter(survey.labelled)
        outcome.unpredicted = Outcome(labelled, survey.labelled, used, lacking, "event")
        outcome.unpredicted.facts["share"] = judged.size / (judged.size + survey.unpredicted)
    if "loss" in sides:
        _loss(outcome, survey)
    else:
        _model(outcome, survey, positive, measures)
    return outcome


def _survey(source: Source, sides: dict[str, Side], threshold: float | None) -> Survey:
    if threshold is not None:
        selected = sql.fill("$s >= $x", s=sides["score"].value, x=threshold)
        known = sides["score"].is_known
        predicted = Side("score", selected, selected, sql.zero_or_one(selected), "boolean", known)
        sides = sides | {"predicted": predicted}
    survey = Survey(source, sides)
    if not survey.cells:
        raise AuditError(f"No row has a value for {' and '.join(sides)}, so none can be judged.")
    return survey


def _loss(outcome: Outcome, survey: Survey) -> None:
    loss, quantities, outcome.defaults = survey.sides["loss"].value, outcome.quantities, ["loss"]
    outcome.losses, outcome.centre = {"loss": loss}, survey.centre("loss")
    if survey.values("loss") <= {0, 1}:
        outcome.kind, outcome.wrong = "event", sql.fill("$x = 1", x=loss)
        quantities["loss"] = quantities.count(outcome.wrong)
    else:
        outcome.kind, outcome.wrong = "loss", loss
        quantities.average("loss", loss, outcome.centre)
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
    if "score" in sides and named is None and len(classes.names) > 2:
        raise AuditError(
            f"A score is the probability of one class. Leave it out, or say which: positive is "
            f"{listed(map(classes.shown, classes.names), 'or')}."
        )
    needed = "score" in sides or any(r.numerator != "right" for m in measures for r in MEASURES[m])
    _classifier(outcome, classes, sides, named or _unnamed_positive(classes, needed))


def _scored_class(survey: Survey, classes: Classes, named: str | None) -> str | None:
    """The class whose probability the score is. Giving the other one's is a common slip."""
    score, evident = survey.sides["score"], classes.scored()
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
        outcome.losses["accuracy"] = sql.indicator(outcome.wrong)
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
    if outcome.kind == "multiclass":
        _confusion_matrix(outcome, classes)
    if len(actual) == 1:  # the predictions are then the errors themselves
        outcome.targets.clear()


def _confusion_matrix(outcome: Outcome, classes: Classes) -> None:
    confusion, sizes = classes.confusion, classes.sizes
    common = set(sorted(classes.names, key=lambda name: -sizes[name])[:_MOST_CONFUSED_CLASSES])
    names = [name for name in classes.names if name in common]
    shown = [classes.shown(name) for name in names]
    outcome.facts["recall"] = [
        {"class": classes.shown(name), "size": size, "recall": confusion[name, name] / size}
        for name, size in sorted(sizes.items())[:100]
    ]
    counts = [[confusion[a, p] for p in names] for a in names]
    outcome.facts["confusion"] = {"classes": shown, "counts": counts}
    if outcome.detail is None:
        outcome.detail = classes.pair(names)
        outcome.pairs = list(product(map(label, shown), map(label, shown)))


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
    q["twice tp"], q["positive and selected"] = 2 * q["tp"], q["positive"] + q["selected"]
    if score is None:
        return
    rate = classes.sizes[positive] / classes.sizes.total()
    scores = Scores.fit(outcome.source, score.value, is_positive, rate)
    for name, chance in (("usual", scores.usual), ("stated", scores.stated)):
        if chance is not None:
            q[name], q[f"{name} loss"] = q.add(chance), q.add(scores.log_loss(chance, is_positive))
    promise(outcome, "usual" if scores.is_calibrated else "stated")
    outcome.defaults.insert(0, "calibration")
    outcome.detail = scores.bucket
    outcome.losses = {"log_loss": scores.log_loss(scores.promised, is_positive), **outcome.losses}
    if outcome.facts["threshold"] is not None:  # the threshold is ours, and not the model's
        outcome.facts["never_predicted"] = []
    if scores.is_inverted and len(classes.names) == 2:
        pair = [classes.shown(name) for name in classes.names]
        outcome.facts["swapped"] = [pair, pair[::-1]]


def _regression(outcome: Outcome, survey: Survey) -> None:
    values = {
        role: sql.cast(survey.sides[role].value, "double") for role in ("actual", "predicted")
    }
    outcome.kind, outcome.defaults = "regression", ["absolute_error"]
    outcome.wrong, quantities = sql.fill("ABS($actual - $predicted)", **values), outcome.quantities
    quantities.average("error", outcome.wrong)
    quantities["wrong"], outcome.losses = quantities["error"], {"absolute_error": outcome.wrong}
    outcome.residuals = residuals = Residuals.fit(outcome.source, *values.values())
    quantities.update(signed=quantities.add(residuals.signed), size=quantities.add(residuals.size))
    for role, value in values.items():
        quantities.average(role, value, survey.centre(role))
        outcome.targets[role] = [quantities.moments(role)]
