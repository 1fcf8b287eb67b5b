"""The tables of a critique."""

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.audits.critique.adjustment import Adjustment
from sqlaudit.audits.critique.evidence import Evidence
from sqlaudit.audits.critique.refinements import Refinements, Slices
from sqlaudit.audits.critique.subject import Subject
from sqlaudit.audits.critique.verdict import Judgement
from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.cover import AttributeSet
from sqlaudit.counting.items import Items
from sqlaudit.results.findings import plain
from sqlaudit.stats.ties import TIE

_TEXT, _NUMBER, _FLAG = pa.string(), pa.float64(), pa.bool_()
_PAIR = {"higher": _TEXT, "lower": _TEXT}
_VALUES = {"higher_value": _NUMBER, "lower_value": _NUMBER}

_ADJUSTMENTS = pa.schema(
    {"attribute": _TEXT, "gap": _NUMBER, "reverses": _FLAG, "effect": _TEXT}
    | dict.fromkeys(["low", "high", "from_mix"], _NUMBER)
    | _PAIR
    | _VALUES
    | {"coverage": _NUMBER, "variance_share": _NUMBER, "restates": _FLAG, "query": _TEXT}
)
_EXTREMES = pa.schema(_PAIR | {"side": _TEXT, "value": _NUMBER, "record": _TEXT})
_STRATA = pa.schema(
    {"attribute": _TEXT, "pattern": _TEXT, "condition": _TEXT, "description": _TEXT}
    | {"size": _NUMBER, **_PAIR, **_VALUES}
    | {"higher_size": _NUMBER, "lower_size": _NUMBER, "exception": _FLAG}
)


def written_items(subject: Subject, attributes: Sequence[Attribute]) -> Items:
    """Items whose conditions fit into the user's query."""
    written = [replace(a, expression=subject.as_written(a.expression)) for a in attributes]
    return Items(written, subject.source.engine)


def score_tables(
    subject: Subject,
    attributes: Sequence[Attribute],
    splits: Sequence[AttributeSet],
    refinements: Refinements,
    slices: Slices,
) -> dict[str, pa.Table]:
    """`splits` has, for each attribute set, those of its attributes that split."""
    evidence = Evidence(subject, subject.claim.sides)
    texts = written_items(subject, attributes).spell(slices.patterns, evidence.among)
    before, after = evidence.around_condition()
    labels = pa.array([side.label for side in subject.claim.sides])
    sizes = _sizes(slices.size)

    def listing(chosen: np.ndarray, **more: np.ndarray) -> pa.Table:
        values = slices.values[chosen]
        closest = np.argmin(np.nan_to_num(values[:, :-1] - values[:, 1:]), axis=1)
        rows = np.arange(len(chosen))
        found = {name: text.take(chosen) for name, text in texts.items()}
        columns = {
            "size": sizes.take(chosen),
            "weight": slices.size[chosen] / slices.size[0],
            **more,
            "higher": labels.take(closest),
            "lower": labels.take(closest + 1),
            "higher_value": pa.array(values[rows, closest], from_pandas=True),
            "lower_value": pa.array(values[rows, closest + 1], from_pandas=True),
            "query": pc.binary_join_element_wise(before, found["condition"], after, ""),
        }
        return pa.table(found | columns)

    split_names = [json.dumps([attributes[a].name for a in s], ensure_ascii=False) for s in splits]
    refined = {
        "pattern": texts["pattern"].take(refinements.slice),
        "condition": texts["condition"].take(refinements.slice),
        "size": sizes.take(refinements.slice),
        "split_by": pa.array(split_names).take(refinements.which),
        "weight": refinements.weight,
        "support": refinements.support,
    }
    return {
        "counterexamples": listing(slices.counterexamples),
        "alternatives": listing(slices.alternatives, score=slices.score[slices.alternatives]),
        "refinements": pa.table(refined),
    }


def _sizes(sizes: np.ndarray) -> pa.Array:
    return pa.array(sizes.astype(np.int64) if (sizes % 1 == 0).all() else sizes)


def verdict_tables(
    subject: Subject,
    attributes: Sequence[Attribute],
    held: dict[str, list[Attribute]],
    judgements: Sequence[Judgement],
) -> dict[str, pa.Table]:
    """`held` has the attributes of each adjustment."""
    items = written_items(subject, attributes)
    adjustments, strata, extremes = [], [_STRATA.empty_table()], []
    for judgement in judgements:
        sides = subject.claim.sides[judgement.higher : judgement.higher + 2]
        pair = {"higher": sides[0].label, "lower": sides[1].label}
        evidence = Evidence(subject, sides)
        adjusted = [] if subject.aggregate.shape == "total" else judgement.adjustments
        rows = [pair | _adjustment(judgement, adjustment) for adjustment in adjusted]
        adjustments += sorted(rows, key=lambda row: _least_left(row, judgement))
        for adjustment in judgement.adjustments:
            name = adjustment.name
            if name in judgement.effects or name in judgement.exceptions or adjustment.by_user:
                strata.append(_strata(judgement, adjustment, items, evidence, pair))
                for row in (row for row in rows if row["attribute"] == name):
                    row["query"] = evidence.strata(held[name])
        for side, value, record in judgement.outliers.rows if judgement.outliers else ():
            text = json.dumps(plain(record), ensure_ascii=False)
            label = subject.claim.sides[side].label
            extremes.append(pair | {"side": label, "value": value, "record": text})
    return {
        "adjustments": pa.Table.from_pylist(adjustments, _ADJUSTMENTS),
        "strata": pa.concat_tables(strata),
        "extremes": pa.Table.from_pylist(extremes, _EXTREMES),
    }


def _adjustment(judgement: Judgement, adjustment: Adjustment) -> dict:
    row = {"attribute": adjustment.name, "reverses": False, "coverage": adjustment.coverage}
    if not adjustment.comparable:
        return row | {"effect": "not comparable"}
    gap = adjustment.gap
    return row | {
        "gap": gap.value,
        "reverses": adjustment.name in judgement.effects and adjustment.share_left < -TIE,
        "effect": judgement.effects.get(adjustment.name, "none"),
        "low": gap.low,
        "high": gap.high,
        "from_mix": judgement.gap.value - gap.value,
        "higher_value": adjustment.values[0],
        "lower_value": adjustment.values[1],
        "variance_share": judgement.shares.get(adjustment.name),
        "restates": judgement.restates(adjustment),
    }


def _least_left(row: dict, judgement: Judgement) -> tuple:
    left = row.get("gap", np.inf) * (-1 if judgement.gap.value < 0 and "gap" in row else 1)
    return row["attribute"] not in judgement.effects, np.float32(left), row["attribute"]


def _strata(
    judgement: Judgement, adjustment: Adjustment, items: Items, evidence: Evidence, pair: dict
) -> pa.Table:
    every = adjustment.every
    count = len(every.size)
    texts = items.spell(every.patterns, evidence.among)
    values = np.where(every.base > 0, every.value, np.nan)
    columns = {
        "attribute": [adjustment.name] * count,
        **texts,
        "size": every.size.sum(axis=1),
        **{name: [label] * count for name, label in pair.items()},
        "higher_value": pa.array(values[:, 0], from_pandas=True),
        "lower_value": pa.array(values[:, 1], from_pandas=True),
        "higher_size": every.size[:, 0],
        "lower_size": every.size[:, 1],
        "exception": judgement.exceptions.get(adjustment.name, np.zeros(count, bool)),
    }
    return pa.table(columns, schema=_STRATA)
