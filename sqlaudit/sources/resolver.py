"""Finds what a user means by a table, alone or inside a query."""

import os
import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.address import Address
from sqlaudit.engines.base import Engine, Relation
from sqlaudit.engines.sql import Expr
from sqlaudit.engines.workspace import Workspace
from sqlaudit.errors import AuditError
from sqlaudit.sources import files, frames
from sqlaudit.sources.files import ReadOptions
from sqlaudit.sources.queries import parse_query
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
    """The files that it names, by their path as written."""

    def runnable(self, tree: Expr) -> Expr:
        """A copy of a tree made from `written`, with each file replaced by the table read."""

        def swap(node: Expr) -> Expr:
            if not isinstance(node, exp.Table) or _spelling(node) not in self.files:
                return node
            relation = self.files[_spelling(node)].relation.copy()
            stem = exp.TableAlias(this=sql.identifier(Path(_spelling(node)).name.split(".")[0]))
            relation.set("alias", node.args.get("alias") or stem)
            relation.set("joins", node.args.get("joins"))
            relation.set("sample", node.args.get("sample"))
            return relation

        return tree.transform(swap)

    @property
    def notes(self) -> list[str]:
        return [note for source in self.files.values() for note in source.notes]


class Resolver:
    """Holds the registered names, and turns any `table` argument into a Source."""

    def __init__(self, workspace: Workspace, options: ReadOptions) -> None:
        self.workspace = workspace
        self.options = options
        self._registered: dict[str, Source] = {}
        self._read: dict[tuple, Source] = {}

    def register(self, name: str, data: Any, options: ReadOptions | None = None) -> None:
        local = self.workspace.local
        if isinstance(data, Relation):
            rows = (
                data.query
                if data.engine is local
                else local.keep(data.engine.stream(data.query), True)
            )
            source = Source.of(local, local, rows, name)
        elif frames.is_frame(data):
            source = self._frame(data, lasting=True)
        elif isinstance(data, str | os.PathLike):
            source = self._file(os.fspath(data), options or self.options)
        else:
            raise AuditError(
                f"Cannot register a {type(data).__name__}. "
                "Give a path, a glob, or a pandas, Polars or Arrow table."
            )
        local.view(name, source.select(exp.Star()))
        self._registered[name.casefold()] = replace(source, name=name, from_sql=_quoted(name))

    def resolve(self, table: Any) -> Source:
        """A registered name, a table in the database, a path or glob, or one SELECT."""
        home, local = self.workspace.home, self.workspace.local
        if frames.is_frame(table):
            return self._frame(table, lasting=False)
        if not isinstance(table, str | os.PathLike):
            raise AuditError(
                f"A table is a name, a path or a SELECT, not a {type(table).__name__}."
            )
        text = os.fspath(table)
        if address := Address.parse(text):  # never shown whole: it may hold a password
            raise AuditError(f"{address!r} is a URL, not a table. A database's goes in --db.")
        if source := self._registered.get(text.casefold()):
            return replace(source)  # a copy, so that its rows are counted afresh
        if found := home.find_table(text):
            return Source.of(home, local, found, text)
        if files.matching_files(text):
            return self._file(text, self.options)
        if _STATEMENT.match(text) and (" " in text or not files.looks_like_path(text)):
            query = self.query(text)
            shown = f"({query.engine.render(query.written)}) AS t"
            source = Source.of(
                query.engine, local, query.runnable(query.written), "the query", shown
            )
            return replace(source, notes=query.notes)
        near = get_close_matches(text, [source.name for source in self._registered.values()], 1)
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise AuditError(f"There is no table or file {text!r}.{hint}")

    def query(self, text: str) -> UserQuery:
        """A user's SELECT, checked. It runs locally if it reads only files and frames."""
        home, local = self.workspace.home, self.workspace.local
        tree = parse_query(text, home.traits.dialect)
        ctes = {cte.alias.casefold() for cte in tree.find_all(exp.CTE)}
        names = {_spelling(node) for node in tree.find_all(exp.Table) if node.name}
        names = {name for name in names if name.casefold() not in ctes}
        registered = {name for name in names if name.casefold() in self._registered}
        paths = {
            name
            for name in names - registered
            if files.looks_like_path(name) and not home.find_table(name)
        }
        nearby = registered | paths
        if nearby and home is not local and (remote := names - nearby):
            raise AuditError(
                f"Cannot join {min(nearby)!r}, which is read here, to {min(remote)!r} in the "
                "warehouse. Load it into the warehouse first."
            )
        read = {path: self._file(path, self.options) for path in sorted(paths)}
        return UserQuery(local if nearby else home, tree, read)

    def _frame(self, frame: Any, lasting: bool) -> Source:
        local = self.workspace.local
        rows = frames.to_arrow(frame)
        source = Source.of(local, local, local.attach(rows, lasting), "the frame", "frame")
        return replace(source, frame=rows)

    def _file(self, path: str, options: ReadOptions) -> Source:
        """Reads a file once, and again only after it has changed."""
        found = files.matching_files(path)
        if not found:
            raise AuditError(f"There is no file {path!r}.")
        stats = [(os.path.abspath(name), os.stat(name)) for name in found]
        state = (path, options, *((name, at.st_mtime_ns, at.st_size) for name, at in stats))
        if state not in self._read:
            local = self.workspace.local
            rows, notes = files.read_files(local, path, options)
            source = Source.of(local, local, rows, Path(path).name, local.render(sql.literal(path)))
            self._read[state] = replace(source, notes=notes)
        return self._read[state]


def _spelling(table: exp.Table) -> str:
    return ".".join(part.name for part in table.parts)


def _quoted(name: str) -> str:
    return sql.table(name).sql("duckdb")
