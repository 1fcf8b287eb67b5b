"""The verbs that count groups."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from sqlaudit.api.result import Result
from sqlaudit.api.session import Session
from sqlaudit.audits.count import count
from sqlaudit.audits.gaps.audit import gaps
from sqlaudit.audits.groups.audit import Settings, groups
from sqlaudit.audits.label.audit import label
from sqlaudit.audits.label.document import Label
from sqlaudit.counting.columns import Bins, Names
from sqlaudit.results.findings import Findings


class LabelResult(Result, kind="label"):
    """A label, which also answers questions about the table that it describes."""

    @cached_property
    def _label(self) -> Label:
        return Label(self.summary["label"])

    def estimate(self, pattern: Mapping[str, Any]) -> float:
        """About how many rows match. A number or date means its range, and a list sums."""
        return self._label.estimate(pattern)

    def bounds(self, pattern: Mapping[str, Any]) -> tuple[float, float]:
        """The least and the most rows that the stored counts allow."""
        return self._label.bounds(pattern)

    def write(self, path: str | os.PathLike) -> None:
        """Write the label as a JSON file, for `load_label`."""
        self._label.write(path)


class Counting(Session):
    def count(
        self, table: Any, pattern: Mapping[str, Any] | None = None, *, weight: str | None = None
    ) -> float:
        """The number of rows with these values. None stands for NULL, and a list for any of it."""
        with self._workspace.run():
            return count(self._resolver.resolve(table).weighted(weight), pattern or {})

    def label(
        self,
        table: Any,
        *,
        max_size: int = 30,
        columns: Names = None,
        attributes: Names = None,
        objective: str = "rows",
        exclude: Names = None,
        bins: Bins = None,
        weight: str | None = None,
    ) -> LabelResult:
        """Each value's count, and the at most `max_size` combinations that best estimate the rest.

        `attributes` fixes the columns whose combinations are counted.
        """
        result = self._run(
            lambda: label(
                self._source(table, weight), max_size, objective, attributes, columns, exclude, bins
            )
        )
        return LabelResult(result.findings, self._workspace)

    def gaps(
        self,
        table: Any,
        *,
        min_size: float | None = 30,
        columns: Names = None,
        max_depth: int | None = 3,
        reference: Any = None,
        exclude: Names = None,
        bins: Bins = None,
        weight: str | None = None,
    ) -> Result:
        """The most general groups with fewer than `min_size` rows.

        With a `reference` table, the groups that are under-represented against it come first.
        """

        def audit() -> Findings:
            source = self._source(table, weight)
            other = None if reference is None else self._source(reference)
            if other and source.weight and source.weight.name in other.types:
                other = other.weighted(weight)
            return gaps(source, other, min_size, max_depth, columns, exclude, bins)

        return self._run(audit)

    def groups(
        self,
        table: Any,
        *,
        actual: str | None = None,
        predicted: str | None = None,
        measure: str | Sequence[str] | None = None,
        min_size: float | None = None,
        delta: float = 0.05,
        columns: Names = None,
        max_depth: int | None = 3,
        alpha: float | None = 0.05,
        positive: Any = None,
        score: str | None = None,
        loss: str | None = None,
        by: Names = None,
        exclude: Names = None,
        bins: Bins = None,
        weight: str | None = None,
    ) -> Result:
        """The groups for which a model does worse than for the whole table, by `delta` or more.

        `actual`, `predicted`, `score` and `loss` each name a column or are a SQL expression.
        `alpha` is the chance that pure noise yields any group; None turns that test off.
        """
        settings = Settings(
            actual=actual, predicted=predicted, score=score, loss=loss, positive=positive,
            measure=measure, min_size=min_size, delta=delta, alpha=alpha, max_depth=max_depth,
            columns=columns, exclude=exclude, bins=bins, by=by,
        )  # fmt: skip
        return self._run(lambda: groups(self._source(table, weight), settings))
