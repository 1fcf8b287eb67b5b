"""Findings written as plain tables and a row of the catalog, and read back as they were."""

import base64
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from itertools import accumulate
from typing import Any

import pyarrow as pa
from sqlglot import exp

from sqlaudit.engines import sql, storage
from sqlaudit.engines.base import BATCH_ROWS, Engine, Relation, Rows
from sqlaudit.errors import AuditError, find_name
from sqlaudit.results.catalog import Catalog, entries, layout
from sqlaudit.results.findings import Findings
from sqlaudit.results.store import Store
from sqlaudit.results.writers import Writer

POSITION = "sqlaudit_position"


@dataclass(frozen=True)
class SavedTable:
    """One item of the JSON list in `runs.tables`. Its fields are part of the format."""

    name: str | None
    """Its name in the result. None for a table kept, empty, for the views that read it."""
    table: str
    rows: int = 0
    columns: list[str] = field(default_factory=list)
    order: list[tuple[str, bool]] = field(default_factory=list)
    """The columns to sort by, each with whether it descends. With none, the table's own order."""
    arrow_schema: str = ""
    """The names and types to restore: an Arrow IPC schema, in base64."""
    large: bool = False
    """Whether it is left in an engine, and not held in memory."""


def save(store: Store, name: str, findings: Findings) -> None:
    with store.writing(name) as writer:
        places = {part: f"{name}_{part}".lower() for part in findings.tables}
        earlier = _claim(writer.catalog, name, list(places.values()))
        tables = [_write(writer, part, places[part], findings.tables[part]) for part in places]
        for stale in sorted(earlier - set(places.values())):
            tables += _retire(writer, stale)
        entry = {
            "name": name,
            "kind": findings.kind,
            "source": findings.summary.get("table"),
            "passed": findings.summary.get("passed"),
            "summary": json.dumps(findings.summary),
            "tables": json.dumps([asdict(table) for table in tables]),
            "queries": json.dumps(_fitting(findings.queries, writer.engine.traits.longest_text)),
        }
        writer.enter("runs", name, entries("runs", [entry]))


def _fitting(queries: list[str], length: int) -> list[str]:
    """The first queries, as many as one of the engine's texts can hold."""
    ends = accumulate(len(json.dumps(query)) + 2 for query in queries)
    return [query for query, end in zip(queries, ends, strict=True) if end <= length]


def withdraw_pass(store: Store, name: str) -> None:
    """A result that passed stops saying so once a run starts that is to replace it."""
    with store.reading() as catalog:
        runs = [run for run in catalog.read("runs", ["passed"], name=name) if run["passed"]]
    if runs:
        with store.writing(name) as writer:
            [run] = writer.catalog.read("runs", layout()["runs"].names, name=name)
            summary = json.dumps(_withdrawn(json.loads(run["summary"])) | {"superseded": True})
            entry = run | {"passed": False, "summary": summary}
            writer.enter("runs", name, pa.Table.from_pylist([entry], layout()["runs"]))


def _withdrawn(summary: Any) -> Any:
    if isinstance(summary, dict):
        return {k: False if k == "passed" else _withdrawn(v) for k, v in summary.items()}
    return [*map(_withdrawn, summary)] if isinstance(summary, list) else summary


def _claim(catalog: Catalog, name: str, wanted: list[str]) -> set[str]:
    """The tables that the name has now. Refuses to take any that belongs to someone else."""
    owners = {
        saved["table"]: run["name"]
        for run in catalog.read("runs", ["name", "tables"])
        for saved in json.loads(run["tables"])
    }
    for table in wanted:
        if len(table.encode()) > catalog.engine.traits.name_length:
            raise AuditError(f"The name {table!r} is too long for this database. Shorten it.")
        owner = owners.get(table)
        if owner != name and (owner or table in catalog.present):
            whose = f"belongs to the result {owner!r}" if owner else "was not made by sqlaudit"
            raise AuditError(f"{catalog.schema}.{table} {whose}. Save under another name.")
    return {table for table, owner in owners.items() if owner == name} & catalog.present


def _write(writer: Writer, part: str, table: str, data: pa.Table | Relation) -> SavedTable:
    engine = writer.engine
    rows: Rows
    if isinstance(data, Relation) and data.engine is engine:
        schema = engine.schema(data.query)
        columns, order, rows = schema.names, [], data.query.copy()
        if not engine.traits.keeps_order:
            order = _order_of(data.query, columns)
            rows.set("order", rows.args.get("limit") and rows.args.get("order"))
            rows = sql.select(map(sql.column, columns), rows)
    else:
        rows = data.to_reader(BATCH_ROWS) if isinstance(data, pa.Table) else data.stream()
        schema = rows.schema.remove_metadata()
        *columns, position = _column_names([*schema.names, POSITION], engine)
        order = [] if engine.traits.keeps_order else [(position, False)]
        rows = _renamed(rows, columns, position if order else None)
    [count] = engine.fetch_row(sql.select([sql.fill("COUNT(*)")], writer.put(table, rows)))
    encoded = base64.b64encode(schema.serialize()).decode()
    return SavedTable(part, table, count, columns, order, encoded, isinstance(data, Relation))


def _order_of(query: exp.Select, columns: list[str]) -> list[tuple[str, bool]]:
    order = query.args.get("order")
    keys = [key for key in order.expressions if key.this.name in columns] if order else []
    return [(key.this.name, bool(key.args.get("desc"))) for key in keys]


def _column_names(names: list[str], engine: Engine) -> list[str]:
    """The names, cut to the engine's length and numbered where it could not tell them apart."""
    taken: dict[str, str] = {}
    for name in map(engine.traits.spelling, names):
        number, fitted = 1, name
        while len(fitted.encode()) > engine.traits.name_length or fitted.lower() in taken:
            number += 1
            stem = name.encode()[: engine.traits.name_length - 5].decode(errors="ignore")
            fitted = f"{stem}_{number}"
        taken[fitted.lower()] = fitted
    return list(taken.values())


def _renamed(rows: pa.RecordBatchReader, names: list[str], position: str | None) -> Rows:
    """The rows under these column names, numbered from 1 in `position` if there is one."""
    fields = [column.with_name(name) for column, name in zip(rows.schema, names, strict=True)]
    schema = pa.schema([*fields, (position, pa.int64())] if position else fields)

    def batches() -> Iterator[pa.RecordBatch]:
        start = 1
        for batch in rows:
            numbers = [pa.arange(start, start + batch.num_rows)] if position else []
            start += batch.num_rows
            yield pa.record_batch([*batch.columns, *numbers], schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _retire(writer: Writer, table: str) -> list[SavedTable]:
    """A table of the earlier result that the new one lacks goes, unless a view would break."""
    place = writer.catalog.place(table)
    if not writer.engine.may_have_views(place):
        writer.drop(table)
        return []
    writer.empty(table)
    return [SavedTable(None, table)]


def load(store: Store, name: str) -> Findings:
    with store.reading() as catalog:
        name = find_name(name, catalog.names("runs"), "saved result")
        [run] = catalog.read("runs", ["kind", "summary", "tables", "queries"], name=name)
        listed = [SavedTable(**item) for item in json.loads(run["tables"])]
        tables = {saved.name: _read(store, catalog, saved) for saved in listed if saved.name}
    return Findings(run["kind"], json.loads(run["summary"]), tables, json.loads(run["queries"]))


def _read(store: Store, catalog: Catalog, saved: SavedTable) -> pa.Table | Relation:
    """A copy of the table, which a later save under its name will not change."""
    engine, local = catalog.engine, store.workspace.local
    place = catalog.place(saved.table)
    count = sql.select([sql.fill("COUNT(*)")], place.copy())
    if saved.table not in catalog.present or engine.fetch_row(count) != [saved.rows]:
        raise AuditError(
            f"{catalog.schema}.{saved.table} was changed or dropped after it was saved. "
            "Run the audit and save it again."
        )
    schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(saved.arrow_schema)))
    query = sql.select(map(sql.column, saved.columns), place)
    for column, descending in saved.order:
        query = query.order_by(exp.Ordered(this=sql.column(column), desc=descending))
    if saved.large and engine.traits.distributed and engine is store.workspace.home:
        return Relation(engine, query)
    if saved.large and engine is local:
        return local.hold(query)
    found = engine.stream(query) if saved.large else engine.fetch(query).to_batches()
    batches = (storage.restore(batch, schema) for batch in found)
    if not saved.large:
        return pa.Table.from_batches(batches, schema)
    return local.hold(pa.RecordBatchReader.from_batches(schema, batches))


def list_runs(store: Store) -> pa.Table:
    """The saved results and models, newest first."""
    with store.reading() as catalog:
        runs = catalog.read("runs", ["name", "kind", "source", "passed", "saved_at", "tables"])
        models = catalog.read("models", ["name", "source", "saved_at"], part=0)
    for run in runs:
        run["tables"] = ", ".join(t["table"] for t in json.loads(run["tables"]) if t["name"])
    rows: list[dict[str, Any]] = runs + [model | {"kind": "model"} for model in models]
    listing = pa.Table.from_pylist(rows, layout()["runs"])
    listing = listing.select(["name", "kind", "source", "passed", "saved_at", "tables"])
    return listing.sort_by([("saved_at", "descending"), ("name", "ascending")])
