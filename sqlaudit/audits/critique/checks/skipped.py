"""A mean that skips many more NULLs on one side of the claim than on the other."""

from dataclasses import dataclass, replace

from sqlglot import exp

from sqlaudit.audits.critique.checks.rereading import Reading, Reread, figures
from sqlaudit.audits.critique.finding import Finding
from sqlaudit.audits.critique.review import Review
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.profiling import profile
from sqlaudit.queries.calls import argument_of, calls_in, each_call, split, title
from sqlaudit.queries.filters import unfiltered
from sqlaudit.queries.grouping import Output

_LOPSIDED = 0.2
_STANDARD_ERRORS = 3


@dataclass(frozen=True, kw_only=True)
class Skipped(Reread):
    value: str
    shares: dict[str, float]
    """Of the rows that have no value: for the side with more of them, and for the other."""


def check(review: Review) -> Finding | None:
    subject, grouping = review.subject, review.subject.grouping
    means = [x for x in calls_in(subject.aggregate.written) if _is_mean(x)]
    if not (subject.stated and means) or subject.aggregate.unit:
        return None
    value = unfiltered(argument_of(means[0]))
    names = [name for name in grouping.behind(value) if subject.source.kind(name) != "other"]
    is_meant = value.find(exp.Case, exp.If, exp.Nullif)
    if is_meant or not any(column.null[0] for column in profile(subject.source, names)):
        return None
    shares = _lopsided(review, value)
    if not shares:
        return Finding()

    def as_zero(call: Expr) -> Expr:
        for node in [x for x in call.walk() if x == value][:1] if _is_mean(call) else ():
            node.replace(sql.fill("COALESCE($x, 0)", x=value))
        call.meta.pop("title", None)
        return call

    output = Output(subject.aggregate.name, each_call(subject.aggregate.written, as_zero))
    query = grouping.groups(*(x.selected for x in [*grouping.keys, output]))
    other = Reading.of(subject, replace(grouping, outputs=[output]))
    text = grouping.text(query, pretty=True)
    return Skipped(
        "depends", text, figures=figures(subject, other), value=title(value), shares=shares
    )


def _is_mean(call: Expr) -> bool:
    return isinstance(split(call)[0], exp.Avg)


def _lopsided(review: Review, value: Expr) -> dict[str, float] | None:
    subject, claim = review.subject, review.subject.claim
    source, side = subject.source, subject.side.expression
    parts = [p.argument for p in subject.aggregate.parts if unfiltered(p.argument) == value]
    if not parts:
        return None
    size = source.weight or sql.literal(1)
    missing = sql.indicator(sql.fill("$x IS NULL", x=subject.values[parts[0]]), size)
    sums = [
        sql.named(exp.Sum(this=x.copy()), name) for name, x in (("nulls", missing), ("n", size))
    ]
    found = source.engine.fetch(source.select(side, *sums).group_by(side))
    counts = {i: (float(a), float(n)) for i, a, n in zip(*found.to_pydict().values(), strict=True)}
    for link in (link for link in claim.links if set(link) <= counts.keys()):
        shares = {i: counts[i][0] / counts[i][1] for i in link}
        less, more = sorted(link, key=shares.__getitem__)
        pooled = sum(counts[i][0] for i in link) / sum(counts[i][1] for i in link)
        error = (pooled * (1 - pooled) * sum(1 / counts[i][1] for i in link)) ** 0.5
        if shares[more] - shares[less] > max(_LOPSIDED, _STANDARD_ERRORS * error):
            return {claim.sides[i].label: shares[i] for i in (more, less)}
    return None
