"""A table's rows as small integer codes in the local DuckDB, made once for a run."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from sqlaudit.counting.attributes import Attribute
from sqlaudit.counting.packing import Packing
from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.profiles.dictionaries import with_dictionaries
from sqlaudit.profiles.profile import SMALL_TABLE
from sqlaudit.sources.source import Source

_FETCHED_AT_ONCE = 2_000_000


@dataclass
class _Coded:
    """What a run has coded of one source, and what it is known to want later."""

    tables: list[tuple[exp.Table, dict[Hashable, Expr]]] = field(default_factory=list)
    expected: list[Callable[[], Sequence[Attribute]]] = field(default_factory=list)


def may_fetch(source: Source, columns: int) -> bool:
    """Whether so many columns of the source may be held here, a row for each of its rows."""
    engine = source.engine
    is_quicker = engine.traits.fetches_rows or source.rows <= SMALL_TABLE
    return engine is source.local or (is_quicker and source.rows * columns <= engine.max_fetch)


def expect(source: Source, attributes: Callable[[], Sequence[Attribute]]) -> None:
    """Has the first coding of these rows include attributes that a later one will ask for."""
    source.once("coded", _Coded).expected.append(attributes)


def coded(
    source: Source, attributes: Sequence[Attribute], carried: Mapping[str, Expr]
) -> tuple[Source, list[Attribute]]:
    """A source of just the codes, the carried columns and the weight, and attributes that read it.

    It is local if the rows may be fetched, and otherwise a query in their warehouse.
    """
    carried = {**carried, **({source.weight.name: source.weight} if source.weight else {})}
    prefix = "c" + "_" * max(map(len, carried), default=0)
    names = [f"{prefix}{position}" for position in range(len(attributes))]
    labels = [*names, *carried]
    if here := may_fetch(source, len(labels)):
        table, codes, others = local_codes(source, attributes, list(carried.values()))
        rows = sql.select(map(sql.named, [*codes, *others], labels), table.copy())
    else:
        codes = [a.key if a.stays_text else a.portable_code for a in attributes]
        rows = source.select(*map(sql.named, [*codes, *carried.values()], labels))
    result = Source.of(source.local if here else source.engine, source.local, rows, source.name)
    return replace(result, weight=source.weight).sized_as(source), [
        replace(a, key=sql.column(name), key_is_text=a.stays_text and not here)
        for name, a in zip(names, attributes, strict=True)
    ]


def local_codes(
    source: Source, attributes: Sequence[Attribute], carried: Sequence[Expr]
) -> tuple[exp.Table, list[Expr], list[Expr]]:
    """A local table, and what to select from it for the codes and for the carried values."""
    known = source.once("coded", _Coded)
    others = [x for x in dict.fromkeys(carried) if not isinstance(x, exp.Literal)]
    wanted = {*(a.identity for a in attributes), *others}
    if not any(columns.keys() >= wanted for _, columns in known.tables):
        later = [a for attributes_of in known.expected for a in attributes_of()]
        later *= may_fetch(source, len(wanted.union(a.identity for a in later)))
        distinct = {a.identity: a for a in [*attributes, *later]}
        table = _make(with_dictionaries(source, []), list(distinct.values()), others)
        columns = {part: sql.column(f"k{i}") for i, part in enumerate([*distinct, *others])}
        known.tables.append((table, columns))
        known.expected.clear()
    table, columns = next(made for made in known.tables if made[1].keys() >= wanted)
    return table, [columns[a.identity] for a in attributes], [columns.get(x, x) for x in carried]


def bring(source: Source, query: Expr, rows: int) -> exp.Table:
    """A warehouse's answer of at most so many rows, as a local table. A large one is streamed."""
    if rows <= _FETCHED_AT_ONCE:
        return source.local.attach(source.engine.fetch(query))
    return source.local.keep(source.engine.stream(query))


def _make(source: Source, attributes: list[Attribute], others: list[Expr]) -> exp.Table:
    """A table of the codes and then the others, as k0, k1, ..."""
    local, names = source.local, [f"k{i}" for i in range(len(attributes) + len(others))]
    if source.engine is local:
        codes = [attribute.code(attribute.key) for attribute in attributes]
        return local.keep(source.select(*map(sql.named, [*codes, *others], names)))
    packing, other_names = Packing(attributes), names[len(attributes) :]
    sent = source.select(*packing.words, *map(sql.named, others, other_names))
    packed = bring(source, sent, source.rows)
    columns = [*map(packing.code, range(len(attributes))), *map(sql.column, other_names)]
    table = local.keep(sql.select(map(sql.named, columns, names), packed))
    local.drop(packed.name)
    return table
