"""How `audit` runs its parts: which columns each sees, and what to do when one cannot run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeAlias

from sqlglot import exp

from sqlaudit.counting.columns import Bins, ColumnOptions, Names, code_ahead, read_bins
from sqlaudit.errors import AuditError, LimitError, find_name
from sqlaudit.results.findings import Findings
from sqlaudit.results.parts import combine
from sqlaudit.sources.names import one_or_several
from sqlaudit.sources.resolver import UserQuery
from sqlaudit.sources.source import Source

# What to try in turn while a table is too wide for a search.
_DEPTHS = [{"max_depth": depth} for depth in (3, 2, 1)]
_LABELS: list[dict[str, Any]] = [
    {"objective": "groups"},
    {"objective": "groups", "max_size": 10},
    {"attributes": []},
]
_WIDE = 40  # columns, past which sets of three are too many


class _Answer(Protocol):
    findings: Findings


Verb: TypeAlias = Callable[..., _Answer]


class Combined:
    """Each part is given its verb, with the user's own arguments already bound."""

    def __init__(
        self, source: Source, reference: Source | None, key: Names, exclude: Names, bins: Bins
    ) -> None:
        read_bins(source, [], bins)  # a mistake in them must not pass for a part that cannot run
        self._bins = bins
        self._source, self._reference = source, reference
        known = dict.fromkeys([*source.types, *(reference.types if reference else ())])
        self._hidden = [find_name(name, known) for name in one_or_several(exclude or ())]
        self._excluded = list(self._hidden)
        self.keys = source.find_all(key)
        wide = len(source.types.keys() - self._excluded) > _WIDE
        self._depths = _DEPTHS[1:] if wide else _DEPTHS
        self._labels = _LABELS[-1:] if wide else _LABELS
        self._parts: list[Findings] = []
        self._skipped: dict[str, str] = {}
        code_ahead(source, ColumnOptions(exclude=self._uncounted, bins=bins))

    @property
    def _uncounted(self) -> list[str]:
        return [name for name in self._excluded if name in self._source.types] + self.keys

    def groups(self, verb: Verb) -> None:
        """The user described the model, so only a limit excuses this part."""
        self._attempt("groups", verb, self._depths, LimitError, exclude=self._uncounted)

    def critique(self, verb: Verb, query: UserQuery) -> None:
        """A query may have only some of the table's columns, and gets the options for those."""
        from sqlaudit.queries.reading import read_grouping

        present = {name.casefold() for name in read_grouping(query).columns}
        weight, bins = self._source.weight, self._bins
        if isinstance(bins, Mapping):
            bins = {name: cuts for name, cuts in bins.items() if name.casefold() in present}
        answer = verb(
            exclude=[name for name in self._uncounted if name.casefold() in present],
            bins=bins,
            weight=weight.name if weight and weight.name.casefold() in present else None,
        )
        self._parts.append(answer.findings)

    def leave_out_outputs(self, *outputs: str | None) -> None:
        """A model's output describes the model, not the people in the table."""
        trees = [self._source.expression(text) for text in outputs if text is not None]
        self._excluded += [tree.name for tree in trees if isinstance(tree, exp.Column)]
        # A score that was not named shows itself by restating the prediction.
        for part in (part for part in self._parts if not part.summary.get("score")):
            for name, about in part.summary.get("restating", {}).items():
                if about["restates"] == "predicted" and not about["decides"]:
                    self._excluded.append(name)

    def flag(self, verb: Verb) -> None:
        if self._source.weight is not None:
            self._skipped["flag"] = "It judges single rows, and these rows are counts."
            return
        folded = {name.casefold() for name in self._excluded}
        modelled = (self._reference or self._source).types
        unjudged = self._hidden + [name for name in modelled if name.casefold() in folded]
        self._attempt("flag", verb, [{}], AuditError, key=self.keys, exclude=unjudged)

    def monitor(self, verb: Verb) -> None:
        from sqlaudit.audits.batches.monitor import last_full_period

        source = self._source
        excluded = [name for name in self._excluded if name in source.types]
        types = {name: type_ for name, type_ in source.types.items() if name not in excluded}
        period = last_full_period(replace(source, types=types)) if source.weight is None else None
        if period is not None:
            given = {"period": period, "key": self.keys, "exclude": excluded}
            self._attempt("monitor", verb, [given], AuditError)

    def gaps(self, verb: Verb) -> None:
        self._attempt("gaps", verb, self._depths, AuditError, exclude=self._uncounted)

    def label(self, verb: Verb) -> None:
        self._attempt("label", verb, self._labels, AuditError, exclude=self._uncounted)

    def _attempt(
        self, name: str, verb: Verb, ways: Sequence[dict], excuse: type[AuditError], **shared: Any
    ) -> None:
        for way in ways:
            try:
                self._parts.append(verb(**way, **shared).findings)
                return
            except excuse as error:
                if way is ways[-1] or not isinstance(error, LimitError):
                    self._skipped[name] = str(error)
                    return

    def findings(self) -> Findings:
        source, skipped = self._source, self._skipped
        if not self._parts:
            raise AuditError(f"No part of the audit could run. {' '.join(skipped.values())}")
        whole = combine(
            self._parts, {"table": source.name, "rows": source.size, "skipped": skipped}
        )
        # A check that was asked for, and did not run, was not passed.
        gated = self._reference is not None and source.weight is None
        if "groups" in skipped or (gated and "flag" in skipped):
            whole.summary["passed"] = False
        return whole
