"""Finds what a user means by a table, alone or inside a query."""

import os
import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.address import Address, masked
from sqlaudit.engines.base import Engine, Relation
from sqlaudit.engines.sql import Expr
from sqlaudit.engines.workspace import Workspace
from sqlaudit.errors import AuditError, listed
from sqlaudit.sources import frames
from sqlaudit.sources.files import ReadOptions, find_rows
from sqlaudit.sources.files.object_stores import is_remote
from sqlaudit.sources.files.paths import lake_format, looks_like_path
from sqlaudit.sources.files.read_options import TYPES
from sqlaudit.sources.queries import parse_query, tables_of
from sqlaudit.sources.source import Source

_STATEMENT = re.compile(
    r"\s*(\(|--|/\*|(select|with|from|values|pivot|unpivot|insert|update|delete|merge|drop|create"
    r"|alter|truncate|copy)\b)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class UserQuery:
    """A user's SELECT, and the engine that holds its tables."""

    engine: Engine
    written: Expr
    """The tree as the user wrote it: for SQL that they are shown."""
    files: dict[str, Source]
    """What it names that the engine does not know by that name, as written."""

    def runnable(self, tree: Expr) -> Expr:
        """A copy of a tree made from `written`, with each file replaced by the table read."""
        tree = tree.copy()
        for node, name in tables_of(tree):
            if name in self.files:
                relation = self.files[name].relation.copy()
                stem = Path(name).name.split(".")[0] if looks_like_path(name) else name
                relation.set("alias", exp.TableAlias(this=sql.identifier(stem)))
                for clause in ("alias", "joins", "sample", "pivots"):
                    relation.set(clause, node.args.get(clause) or relation.args.get(clause))
                bare = isinstance(node.parent, exp.Describe | exp.Summarize)  # they take no alias
                node.replace(sql.select([exp.Star()], relation) if bare else relation)
        return tree

    @property
    def notes(self) -> list[str]:
        return [note for source in self.files.values() for note in source.notes]


class Resolver:
    """Holds the registered names, and turns any `table` argument into a Source."""

    def __init__(self, workspace: Workspace, options: ReadOptions) -> None:
        self.workspace = workspace
        self.options = options
        self._registered: dict[str, Source] = {}
        self._given: dict[str, Relation] = {}  # their tables last only while they do
        self._lakes: dict[str, tuple] = {}
        self._read: dict[tuple, Source] = {}

    def register(self, name: str, data: Any, options: ReadOptions | None = None) -> None:
        local, options = self.workspace.local, options or self.options
        if isinstance(data, Relation):
            self._given[name.casefold()] = data
            here = data.engine is local
            rows = data.query if here else local.keep(data.engine.stream(data.query), True)
            source = Source.of(local, local, rows, name)
        elif frames.is_frame(data):
            source = self._frame(data, options, lasting=True)
        elif isinstance(data, str | os.PathLike):
            source = self._file(os.fspath(data), options)
        else:
            raise AuditError(
                f"Cannot register a {type(data).__name__}. "
                "Give a path, a glob, or a pandas, Polars or Arrow table."
            )
        source.find_all(options.types.keys() - self.options.types.keys())
        if local.owned:  # on a user's own connection, a view would hide their table of that name
            local.view(name, source.select(exp.Star()))
        self._lakes.pop(name.casefold(), None)
        if isinstance(data, str | os.PathLike) and lake_format(os.fspath(data)):
            self._lakes[name.casefold()] = (name, data, options)
        quoted = local.render(sql.table(name))
        self._registered[name.casefold()] = replace(source, name=name, from_sql=quoted)

    def resolve(self, table: Any) -> Source:
        """A registered name, a table in the database, a path or glob, or one SELECT."""
        home, local = self.workspace.home, self.workspace.local
        if frames.is_frame(table):
            return self._frame(table, self.options, lasting=False)
        if not isinstance(table, str | os.PathLike):
            raise AuditError(
                f"A table is a name, a path or a SELECT, not a {type(table).__name__}."
            )
        text = os.fspath(table)
        if is_remote(text):
            return self._file(text, self.options)
        if address := Address.parse(text):  # never shown whole: it may hold a password
            raise AuditError(f"{address!r} is a URL, not a table. A database's goes in --db.")
        if text.casefold() in self._registered:
            return replace(self._current(text))  # a copy, so that its rows are counted afresh
        if found := home.find_table(text):
            return Source.of(home, local, found, text)
        if source := self._find_file(text, self.options):
            return source
        if _STATEMENT.match(text) and (" " in text or not looks_like_path(text)):
            query = self.query(text)
            shown = f"({query.engine.render(query.written)}) AS t"
            source = Source.of(
                query.engine, local, query.runnable(query.written), "the query", shown
            )
            return replace(source, notes=query.notes)
        near = get_close_matches(text, [source.name for source in self._registered.values()], 1)
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise AuditError(masked(f"There is no table or file {text!r}.{hint}", text))

    def query(self, text: str) -> UserQuery:
        """A user's SELECT, checked. It runs locally if it reads only files and frames."""
        home, local = self.workspace.home, self.workspace.local
        tree = parse_query(text, home.traits.dialect)
        names = {name for _, name in tables_of(tree)}
        registered = {name for name in names if name.casefold() in self._registered}
        paths = {
            name
            for name in names - registered
            if (looks_like_path(name) or os.path.isdir(name)) and not home.find_table(name)
        }
        nearby = registered | paths
        if nearby and home is not local and (remote := names - nearby):
            raise AuditError(
                f"Cannot join {min(nearby)!r}, which is read here, to {min(remote)!r} in the "
                "warehouse. Load it into the warehouse first."
            )
        read = {path: self._file(path, self.options) for path in sorted(paths)}
        known = {name: self._current(name) for name in registered}
        return UserQuery(local if nearby else home, tree, read if local.owned else read | known)

    def _current(self, name: str) -> Source:
        """A registered lake table follows its commits, as a table in a database does."""
        if lake := self._lakes.get(name.casefold()):
            self.register(*lake)
        return self._registered[name.casefold()]

    def _frame(self, frame: Any, options: ReadOptions, lasting: bool) -> Source:
        local = self.workspace.local
        rows = frames.to_arrow(frame)
        source = Source.of(local, local, local.attach(rows, lasting), "the frame", "frame")
        return _as_declared(replace(source, frame=rows), options)

    def _file(self, path: str, options: ReadOptions) -> Source:
        if source := self._find_file(path, options):
            return source
        raise AuditError(masked(f"There is no file {path!r}.", path))

    def _find_file(self, path: str, options: ReadOptions) -> Source | None:
        """Reads a file once, and again only after it has changed."""
        if not (found := find_rows(path)):
            return None
        version, read = found
        if (state := (path, repr(options), version)) not in self._read:
            local, name = self.workspace.local, Path(path).name
            rows, notes = read(local, options)
            source = Source.of(local, local, rows, name, local.render(sql.literal(path)))
            self._read[state] = _as_declared(replace(source, notes=notes), options)
        return self._read[state]


def _as_declared(source: Source, options: ReadOptions) -> Source:
    """The source with the types that the user gave. A value that does not fit is an error."""
    declared = {name: kind for name in source.types if (kind := options.type_of(name))}
    casts = [
        sql.named(sql.cast(sql.column(name), TYPES[kind]), name)
        for name, kind in declared.items()
        if kind != source.kind(name).replace("integer", "number")
    ]
    notes = list(source.notes)
    if absent := [x for x in options.types if x.casefold() not in map(str.casefold, declared)]:
        notes.append(f"--types names {listed(absent)}, which {source.name} does not have.")
    if casts:
        rows = source.select(exp.Star(replace=casts))
        source = Source.of(source.local, source.local, rows, source.name, source.from_sql)
    return replace(source, notes=notes, declared=frozenset(declared))
