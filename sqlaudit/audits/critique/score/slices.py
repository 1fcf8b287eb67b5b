"""The score's tables: refinements, counterexamples and alternatives."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sqlaudit.audits.critique.case import Case
from sqlaudit.audits.critique.evidence import Evidence
from sqlaudit.audits.critique.score.refinements import Refinements, Slices
from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.cover import AttributeSet


def score_tables(
    case: Case,
    attributes: list[Attribute],
    splits: Sequence[AttributeSet],
    refinements: Refinements,
    slices: Slices,
) -> dict[str, pa.Table]:
    """`splits` has, for each attribute set, those of its attributes that split."""
    subject = case.subject
    evidence = Evidence(subject, subject.claim.chain)
    texts = case.written(attributes).spell(slices.patterns, evidence.among)
    before, after = evidence.around_condition()
    labels = pa.array([side.label for side in subject.claim.chain])
    sizes = case.rows.as_sizes(slices.size)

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
