"""Where a model is worse than before: than an earlier one's column, or than on an earlier table."""

from dataclasses import replace

import numpy as np
from sqlglot import exp

from sqlaudit.audits.groups.model_kinds import read_outcome
from sqlaudit.audits.groups.outcome import Outcome
from sqlaudit.audits.groups.scan import Scan
from sqlaudit.audits.groups.settings import Settings
from sqlaudit.audits.groups.survey import Side, Survey
from sqlaudit.counting.sides import shared_columns
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.errors import AuditError
from sqlaudit.profiles.tallies import Tallies
from sqlaudit.search.expectations import Worse
from sqlaudit.search.quantities import Quantities
from sqlaudit.sources.source import Source

_CLEAR = 1.645  # standard errors, for a group that was picked for another reason


def _read(source: Source, roles: dict, outcome: Outcome, what: str) -> tuple[Outcome, str]:
    """The earlier outcome, read as the present one was, and the loss that both have."""
    if not outcome.losses:
        raise AuditError(f"Comparing with a {what} needs actual, or a loss.")
    measures = ["absolute_error"] * (outcome.kind == "regression")
    positive = outcome.facts.get("positive") if outcome.kind == "binary" or roles["score"] else None
    try:
        earlier = read_outcome(source, roles, positive, measures)
    except AuditError as error:
        raise AuditError(f"In the {what}: {error}") from None
    if not (shared := [name for name in outcome.losses if name in earlier.losses]):
        raise AuditError(f"The {what} holds amounts, where the table has classes.")
    return earlier, shared[0]


def _worse(name: str, delta: float, now: tuple, before: tuple, noise: list) -> Worse:
    """`now` and `before` are a loss and its rows. Errors in classes are shown as an accuracy."""
    is_loss = name != "accuracy"
    if not is_loss:
        now, before = ((rows - loss, rows) for loss, rows in (now, before))
    return Worse(name, name, now[0], now[1], 1 if is_loss else -1, delta, is_loss, before, noise)


class Baseline:
    """An earlier model's output on the same rows, so that the test is paired."""

    def __init__(self, outcome: Outcome, settings: Settings, text: str) -> None:
        source = outcome.source
        role = "loss" if settings.loss else "predicted"
        if outcome.kind == "binary" or settings.score:
            values = Survey(source, {"predicted": Side.of(source, text)}).values("predicted")
            if None in values or len(values) > len(outcome.facts["classes"]) + 1:
                role = "score"
        roles = dict.fromkeys(settings.roles) | {"actual": settings.actual, role: text}
        earlier, name = _read(source, roles, outcome, "baseline")
        outcome.used |= earlier.used
        outcome.facts["uncompared_rows"] = source.size - earlier.source.size

        def paired(value: Expr) -> Expr:
            return value if earlier.known is None else sql.indicator(earlier.known, value)

        q, now, before = outcome.quantities, outcome.losses[name], earlier.losses[name]
        rows = q["rows"] if earlier.known is None else q.count(earlier.known)
        q.average("change", paired(sql.fill("$now - $before", now=now, before=before)))
        loss = q.add(paired(now))
        noise = [(rows, *q.moments("change"))]
        self.check = _worse(name, settings.delta, (loss, rows), (loss - q["change"], rows), noise)

    def sums(self, scan: Scan, patterns: np.ndarray, own: np.ndarray) -> np.ndarray:
        return own


class Reference:
    """The same model's predictions on an earlier table."""

    def __init__(self, outcome: Outcome, settings: Settings, reference: Source) -> None:
        reference = reference.named_like(outcome.source)
        earlier, name = _read(reference, settings.roles, outcome, "reference")
        self._outcome, self._settings, self._source = outcome, settings, earlier.source
        self._counted = Quantities(earlier.source.weight)
        self._counted.average("compared", earlier.losses[name], outcome.centre)
        outcome.quantities.average("compared", outcome.losses[name], outcome.centre)
        shifts = 1, 2 + len(outcome.quantities.tallies)  # as `Sides` lays its answers out
        now, before = (
            [np.roll(x, shift) for x in (q["compared"], q["rows"], *q.moments("compared"))]
            for q, shift in zip((outcome.quantities, self._counted), shifts, strict=True)
        )
        noise = [tuple(now[1:]), tuple(before[1:])]
        self.check = _worse(name, settings.delta, tuple(now[:2]), tuple(before[:2]), noise)

    def scan(self, left_out: list[str]) -> Scan:
        outcome, settings = self._outcome, replace(self._settings, by=None)
        used = outcome.used | dict.fromkeys(left_out, "the outcome")
        own, other = shared_columns(outcome.source, self._source, settings.options, used)
        return Scan(outcome, [self.check], settings, own).run((other, self._counted.tallies))

    def sums(self, scan: Scan, patterns: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Some patterns' tallies in the table, with those of their conditions in the reference."""
        source, tallies = self._source, Tallies(self._counted.tallies, self._source.weight)
        wanted = {}
        for i, condition in enumerate(map(scan.items.condition, patterns)):
            names = {column.name for column in condition.find_all(exp.Column)}
            if all(
                n in source.types and source.kind(n) == scan.columns.source.kind(n) for n in names
            ):
                adds = (sql.indicator(condition, part.this) for part in tallies.of_row())
                wanted[str(i)] = [sql.fill("SUM($x)", x=x) for x in adds]
        earlier = tallies.empty(len(patterns))
        for place, values in source.aggregate(wanted).items():
            earlier[int(place)] = values
        return np.hstack([own[:, :1] + earlier[:, :1], own, earlier])


def was_as_bad(check: Worse, sums: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Whether each group had rows before, and is not clearly worse now."""
    is_worse = check.matters(sums, total) & (check.z(sums, total) > _CLEAR)
    return ~np.isnan(check.before(sums)) & ~is_worse
