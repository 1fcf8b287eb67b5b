"""A model as a function of rows that come from no table: in a user's query, or one by one."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from sqlaudit.audits.flags.checker import DETAILS, VERDICTS, Wording
from sqlaudit.audits.flags.fitted import Fitted
from sqlaudit.engines.base import BatchFunction
from sqlaudit.errors import AuditError, listed
from sqlaudit.rules.values import Batch

RETURNED = pa.schema([*VERDICTS, *DETAILS])


def row_function(model: Fitted, wording: Wording) -> BatchFunction:
    """The model for a user's query: from one column of whole rows, as structs, to `RETURNED`."""
    checkers = cache(lambda names: model.checker(wording, names))

    def judge(structs: pa.RecordBatch) -> pa.RecordBatch:
        if not pa.types.is_struct(structs[0].type):
            raise AuditError("flag takes a model's name and a table's alias: flag('name', t).")
        checker = checkers(tuple(field.name for field in structs[0].type))
        row = pick_inputs(checker.inputs, pa.RecordBatch.from_struct_array(structs[0]))
        parts = [*checker.verdicts(row).columns, *checker.details(row).columns]
        return pa.record_batch(parts, RETURNED)

    return judge


def pick_inputs(inputs: Sequence[str], row: Batch) -> Batch:
    found = find_inputs(inputs, row.column_names, "the row")
    return pa.table({name: _in_seconds(row[theirs]) for name, theirs in found.items()})


def _in_seconds(values: pa.Array) -> pa.Array | np.ndarray:
    """A duration as a table's is read. In SQL's intervals, a month has 30 days."""
    if pa.types.is_interval(values.type):
        spans = values.to_pylist()
        return np.array([s and (30 * s[0] + s[1]) * 86_400 + s[2] / 1e9 for s in spans], float)
    if pa.types.is_duration(values.type):
        return values.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
    return values


def find_inputs(inputs: Sequence[str], offered: Iterable[str], owner: str) -> dict[str, str]:
    """The offered name for each column that the model reads, which may differ in case."""
    names = list(offered)
    folded = {name.casefold(): name for name in names}
    if missing := [name for name in inputs if name.casefold() not in folded]:
        raise AuditError(
            f"The model needs {listed(missing)}, which {owner} lacks. "
            "Add what is missing, or fit the model with it in `exclude`."
        )
    return {name: name if name in names else folded[name.casefold()] for name in inputs}
