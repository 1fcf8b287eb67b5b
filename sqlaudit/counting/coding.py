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


@dataclass(eq=False)
class Codes:
    """A local table, and what to select from it for the codes and for the carried values."""

    table: exp.Table
    codes: list[Expr]
    carried: list[Expr]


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

    It is local if the rows may be fetched, and otherwise stays in their warehouse.
    """
    carried = {**carried, **({source.weight.name: source.weight} if source.weight else {})}
    prefix = "c" + "_" * max(map(len, carried), default=1)
    distinct = [*{a.identity: a for a in attributes}.values()]
    names = {a.identity: f"{prefix}{position}" for position, a in enumerate(distinct)}
    labels = [*names.values(), *carried]
    if here := may_fetch(source, len(labels)) and not _is_coded_here(source):
        made = local_codes(source, distinct, list(carried.values()))
        rows = sql.select(map(sql.named, [*made.codes, *made.carried], labels), made.table.copy())
    else:
        codes = [a.key if a.stays_text else a.portable_code for a in distinct]
        rows = source.select(*map(sql.named, [*codes, *carried.values()], labels))
        rows = rows if source.is_coded else source.engine.cached(rows)
    result = Source.of(source.local if here else source.engine, source.local, rows, source.name)
    result = replace(result, weight=source.weight, is_coded=True).sized_as(source)

    def keyed(a: Attribute) -> Attribute:
        return replace(a, key=sql.column(names[a.identity]), key_is_text=a.stays_text and not here)

    if here:  # so that a counter that wants nothing else makes no copy
        parts = [*(keyed(a).identity for a in distinct), *map(sql.column, carried)]
        columns = dict(zip(parts, [*made.codes, *made.carried], strict=True))
        result.once("coded", _Coded).tables.append((made.table, columns))
    return result, [*map(keyed, attributes)]


def local_codes(source: Source, attributes: Sequence[Attribute], carried: Sequence[Expr]) -> Codes:
    """Kept for the run, except a copy of rows that are coded here already: it goes with its use."""
    known = source.once("coded", _Coded)
    others = [x for x in dict.fromkeys(carried) if not isinstance(x, exp.Literal)]
    wanted = {*(a.identity for a in attributes), *others}

    def read(table: exp.Table, columns: dict[Hashable, Expr]) -> Codes:
        codes = [columns[a.identity] for a in attributes]
        return Codes(table, codes, [columns.get(x, x) for x in carried])

    for table, columns in known.tables:
        if columns.keys() >= wanted:
            return read(table, columns)
    later = [a for attributes_of in known.expected for a in attributes_of()]
    later *= may_fetch(source, len(wanted.union(a.identity for a in later)))
    known.expected.clear()
    distinct = {a.identity: a for a in [*attributes, *later]}
    table = _make(with_dictionaries(source, []), list(distinct.values()), others)
    columns = {part: sql.column(f"k{i}") for i, part in enumerate([*distinct, *others])}
    made = read(table, columns)
    if _is_coded_here(source):
        source.local.drop_after(made, table)
    else:
        known.tables.append((table, columns))
    return made


def _is_coded_here(source: Source) -> bool:
    return source.is_coded and source.engine is source.local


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
