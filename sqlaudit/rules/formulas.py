"""What sums and products share: one column is a formula of others, within a tolerance."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.rules import likelihood, relations, terms
from sqlaudit.rules.rule import MOST_BROKEN, Rule, Suspect
from sqlaudit.rules.values import MISSING, Columns, as_text
from sqlaudit.sources.source import Source

LEAST_ROWS = 40
VARIED = 8  # distinct values of a result
CLEAR = 0.95  # the chance that the blame is right, for a repair to be offered


@dataclass(frozen=True)
class Formula(Rule):
    """`result` is off its formula by at most `slack`, and a share `relative` of its size.

    A row is exempt if it has one of the values in `unless`, by column: a status, say. Where none
    is listed it is any value but NULL, zero and false: a discount, say.
    """

    saved_as = ("result", "terms", "constant", "slack", "relative", "model", "unless")
    neutral: ClassVar[float]
    """The constant that changes nothing."""
    heaviest: ClassVar[int]
    loosest: ClassVar[float]
    """The most that `relative` may be."""

    result: str
    weights: dict[str, int]
    constant: float
    slack: float
    relative: float = 0.0
    model: likelihood.Model = field(default_factory=dict)
    unless: dict[str, list[str]] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[str, ...]:
        return *self.blamable, *self.unless

    @property
    def blamable(self) -> tuple[str, ...]:
        return *self.weights, self.result

    @staticmethod
    @abstractmethod
    def linear(numbers: np.ndarray) -> np.ndarray:
        """The scale on which the formula is a sum."""

    @classmethod
    @abstractmethod
    def drafts(cls, sample: Columns, weights: dict[str, int]) -> Iterator[Self]:
        """The ways to write that these weighted columns add up to a constant, the best first."""

    @abstractmethod
    def solve(self, batch: Columns, column: str) -> np.ndarray:
        """The value that the others give for a column. It is not finite if they give none."""

    @abstractmethod
    def expression(self, source: Source) -> Expr: ...

    @classmethod
    def learn(cls, sample: Columns) -> Iterator[Self]:
        usable = [sample[n].measures == "number" and sample[n].variety > 2 for n in sample.measured]
        names = [name for name, wanted in zip(sample.measured, usable, strict=True) if wanted]
        kept = np.zeros((0, len(sample.measured)))
        for found in relations.candidates(cls.linear(sample.some_numbers[usable]), cls.heaviest):
            weights = {names[i]: weight for i, weight in found.items()}
            if len(weights) < 2 or _follows(kept, sample, weights):
                continue
            fitted = (
                rule
                for draft in cls.drafts(sample, weights)
                if (rule := draft._excusing(sample)._fitted(sample))
            )
            if rule := min(fitted, key=lambda rule: rule.relative, default=None):
                weights = rule.weights | {rule.result: -1}
                if not _follows(kept, sample, weights):
                    kept = np.vstack([kept, _line(sample, weights)])
                    model = likelihood.fit(sample, list(rule.weights), [rule.result])
                    own = likelihood.fit(sample, [rule.result], sample.measured)
                    yield replace(rule, model={"terms": model, "result": own})

    def _excusing(self, sample: Columns) -> Self:
        """Exempt a group of rows that are nearly all off, since it follows a rule of its own."""
        off = replace(self, relative=self.loosest)._off(sample)
        is_nearly_true = 0 < np.sum(off > 0) < np.sum(off <= 0) / 4
        unless: dict[str, list[str]] = {}
        for name in (name for name in sample if is_nearly_true and name not in self.blamable):
            column, known = sample[name], ~np.isnan(off)
            if np.sum(off[column.is_set] > 0) >= max(2, 0.8 * np.sum(known & column.is_set)):
                unless[name] = []
            elif column.is_text:
                sizes, broken = (
                    np.bincount(column.codes + 1, rows)[1:] for rows in (known, off > 0)
                )
                if len(apart := np.flatnonzero(broken >= np.maximum(5, 0.8 * sizes))):
                    unless[name] = sorted(column.levels.take(apart).to_pylist())
            if name in unless:
                off[~replace(self, unless=unless)._applies(sample)] = np.nan
        return replace(self, unless=unless)

    def _applies(self, batch: Columns) -> np.ndarray:
        exempt = (
            batch[name].positions(values) != MISSING if values else batch[name].is_set
            for name, values in self.unless.items()
        )
        return ~sum(exempt, np.zeros(batch.rows, bool))

    def _fitted(self, sample: Columns) -> Self | None:
        """With the tolerance that its rounding needs, if few rows stand clear of that."""
        result = sample[self.result].numbers
        off = abs(result - self.solve(sample, self.result))
        known = np.isfinite(off) & self._applies(sample)
        result, off = result[known], off[known]
        telling = np.count_nonzero(result)
        if telling < LEAST_ROWS or sample[self.result].variety < VARIED:
            return None
        excess = (off - self.slack).clip(0) / np.maximum(abs(result), off + 1e-300)
        excess = np.sort(excess)[-1 - int(MOST_BROKEN * telling) :]
        ends = np.flatnonzero(np.append(excess[1:], np.inf) > np.maximum(3 * excess, 1e-6))
        relative = _rounded_up(2 * excess[ends[0]])
        slack, beyond = self.slack, np.sort(off - relative * abs(result))
        for near in beyond[beyond > slack]:  # rounding on the way may have added up
            slack = _rounded_up(near) if slack < near <= 3 * slack else slack
        tolerance = slack + relative * abs(result)
        distances = abs(result - np.median(result))
        if relative > self.loosest or np.sum(distances > 3 * tolerance) < min(
            telling / 2, LEAST_ROWS * 5
        ):
            return None
        is_copy = list(self.weights.values()) == [1] and self.constant == self.neutral
        # Columns that are merely equal in most rows, as asked and granted are, differ on purpose.
        return (
            None
            if is_copy and np.any(off > tolerance)
            else replace(self, slack=slack, relative=relative)
        )

    def _off(self, batch: Columns) -> np.ndarray:
        """How far each row is past the tolerance."""
        result = batch[self.result].numbers
        with np.errstate(invalid="ignore"):
            off = abs(result - self.solve(batch, self.result))
            off -= self.slack + self.relative * abs(result)
        return np.where(self._applies(batch), off, np.nan)

    def confirms(self, batch: Columns, column: str) -> np.ndarray:
        return (self._off(batch) <= 0) & np.isfinite(self.solve(batch, column))

    def expects(self, batch: Columns, column: str) -> pa.Array:
        """As text, the value that the rest of each row gives for that column."""
        solved = np.where(self._applies(batch), self.solve(batch, column), np.nan)
        return as_text(pa.array(self._on_grid(column, solved), mask=~np.isfinite(solved)))

    def _step(self, column: str) -> float:
        model = self.model["result" if column == self.result else "terms"]
        return model["steps"][model["columns"].index(column)]

    def _on_grid(self, column: str, numbers: np.ndarray) -> np.ndarray:
        return np.round(numbers, int(np.ceil(-np.log10(self._step(column)) - 1e-9))) + 0.0

    def broken(self, batch: Columns) -> np.ndarray:
        return self._off(batch) > 0

    def accuse(self, batch: Columns, rows: np.ndarray) -> Iterator[list[Suspect]]:
        broken = batch.take(rows)
        with np.errstate(all="ignore"):
            scores = np.array([self._blame(broken, name) for name in self.blamable])
        chances = softmax(np.nan_to_num(scores, nan=-1e9, neginf=-1e9), axis=0)
        solved = {name: self.expects(broken, name).to_pylist() for name in self.blamable}
        formula = {"result": self.result, "terms": self.weights, "constant": self.constant}
        for i, row in enumerate(rows.tolist()):
            facts = formula | {"is": broken[self.result].text(i), "gives": solved[self.result][i]}
            cells = []
            for j in np.argsort(-chances[:, i], kind="stable"):
                name = self.blamable[j]
                others, guess = tuple(n for n in self.blamable if n != name), solved[name][i]
                expected = guess if chances[j, i] >= CLEAR else None
                cells.append(Suspect(row, name, self.kind, expected, others, facts, guess))
            yield cells

    def _blame(self, rows: Columns, column: str) -> np.ndarray:
        """The log of the chance of the row as repaired there, and of that error."""
        model, step = self.model["terms"], self._step(column)
        values = likelihood.read(model, rows, np.arange(rows.rows))
        found, meant = rows[column].numbers, self._on_grid(column, self.solve(rows, column))
        if column == self.result:
            usual = likelihood.mass(self.model["result"], 0, found)
            return likelihood.log_chance(model, values) + np.log(
                2 * _slip(found, meant, step, usual)
            )
        position = model["columns"].index(column)
        values[position] = meant
        here, beside = (rows.changed(column, meant + shift) for shift in (0, step))
        slope = abs(self.solve(beside, self.result) - self.solve(here, self.result))
        fitting = np.where(self._off(here) <= 0, (self._step(self.result) / slope).clip(1), 1e-4)
        slip = _slip(found, meant, step, likelihood.mass(model, position, found))
        return likelihood.log_chance(model, values) + np.log(fitting * slip)

    def holds(self, source: Source) -> Expr:
        tolerance = [terms.figure(self.slack)] * bool(self.slack)
        result, formula = terms.number(source, self.result), self.expression(source)
        if self.relative:
            tolerance.append(sql.fill("$share * ABS($x)", share=self.relative, x=result))
        template = "ABS($result - $formula) <= $tolerance" if tolerance else "$result = $formula"
        fits = sql.fill(template, result=result, formula=formula, tolerance=sql.total(tolerance))
        exempt = [
            terms.among(source, name, values) if values else terms.is_set(source, name)
            for name, values in self.unless.items()
        ]
        return terms.unless(exempt, fits)


def _slip(found: np.ndarray, meant: np.ndarray, step: float, usual: np.ndarray) -> np.ndarray:
    """The chance of an error: a lost sign or point, a zero, another row's value, or a miss."""
    tens = np.log10(abs(found / meant))
    typed = (abs(tens - tens.round()) < 1e-4 + step / abs(found) / 4) & (tens.round() != 0)
    miss, scale = abs(found - meant) + step, np.maximum(abs(meant) / 3, step)
    in_proportion, of_any_size = (
        step / (np.pi * scale * (1 + (miss / scale) ** 2)),
        step / miss / 20,
    )
    mistyped = 0.03 * (typed | (found == -meant) | (found == 0))
    return mistyped + (usual + in_proportion + of_any_size) / 4


def _rounded_up(x: float) -> float:
    """To one digit, and by at least a little."""
    unit = 10.0 ** np.floor(np.log10(x)) if 0 < x < np.inf else 0
    return float(f"{x + 0.55 * unit:.1g}")


def _line(sample: Columns, weights: dict[str, int]) -> list[int]:
    return [weights.get(name, 0) for name in sample.measured]


def _follows(kept: np.ndarray, sample: Columns, weights: dict[str, int]) -> bool:
    lines = np.vstack([kept, _line(sample, weights)])
    return np.linalg.matrix_rank(lines[:, lines.any(0)]) == len(kept)
