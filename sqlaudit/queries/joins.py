"""The tables that a SELECT's rows come from, and how they are joined, whatever the spelling."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from sqlglot import exp

from sqlaudit.engines import sql
from sqlaudit.engines.sql import Expr
from sqlaudit.queries.calls import calls_in, own_nodes, windows_in
from sqlaudit.queries.conditions import conjuncts
from sqlaudit.queries.nesting import branches, sources

_NOT_PLAIN = ("group", "distinct", "limit", "offset", "qualify", "with_", "laterals")


@dataclass(eq=False)
class Leaf:
    """A table, or a subquery whose rows are not simply those of its tables."""

    node: Expr
    alias: str
    """What resolved expressions call it."""
    filters: list[Expr] = field(default_factory=list)
    """The conditions on its own columns alone."""
    is_tested: bool = False
    """Whether any condition but the equalities of joins reads it."""
    is_optional: bool = False
    """Whether an outer join may leave it out."""

    @property
    def name(self) -> str:
        is_table = isinstance(self.node, exp.Table) and self.node.name
        return self.node.name.rpartition("/")[2] if is_table else self.node.alias

    @property
    def stands_alone(self) -> bool:
        if isinstance(self.node, exp.Table):
            return not self.node.find(exp.Column)
        return isinstance(self.node, exp.Subquery) and isinstance(self.node.this, exp.Query)

    def column(self, name: str) -> Expr:
        return exp.Column(this=sql.identifier(name), table=sql.identifier(self.alias))

    def select(self, *columns: Expr, filtered: bool = True) -> exp.Select:
        rows = self.node.copy()
        names = rows.args["alias"].columns if rows.args.get("alias") else None
        rows.set("alias", exp.TableAlias(this=sql.identifier(self.alias), columns=names))
        return sql.select([x.copy() for x in columns], rows).where(*self.filters * filtered)


@dataclass(eq=False)
class Link:
    """The equalities between two leaves."""

    keys: dict[Leaf, list[Expr]]
    tests: list[Expr] = field(default_factory=list)
    """As they stand in the query."""
    is_inner: bool = True

    def other(self, leaf: Leaf) -> Leaf:
        return next(end for end in self.keys if end is not leaf)


class Joins:
    """Of a SELECT in a qualified query, seen through its plain subqueries."""

    def __init__(self, select: exp.Select) -> None:
        self.select = select
        self.leaves: list[Leaf] = []
        self.links: list[Link] = []
        self.ranges: list[set[Leaf]] = []
        """The leaves of each condition that ties several together in another way."""
        self.selects: list[exp.Select] = []
        self._scopes: dict[tuple[int, str], Leaf | exp.Select] = {}
        self._open(select)

    def resolve(self, value: Expr, select: exp.Select | None = None) -> Expr:
        """A value in terms of the leaves' columns."""
        holder = exp.Paren(this=value.copy())
        for column in [node for node in own_nodes(holder) if isinstance(node, exp.Column)]:
            source = self._scopes.get((id(select or self.select), column.table))
            if isinstance(source, Leaf):
                column.set("table", sql.identifier(source.alias))
            elif source and column.name in source.named_selects:
                inner = source.selects[source.named_selects.index(column.name)].unalias()
                column.replace(sql.operand(self.resolve(inner, source)))
        return holder.this.pop().unnest() if not isinstance(value, exp.Query) else value.copy()

    def leaves_of(self, resolved: Iterable[Expr]) -> list[Leaf]:
        tables = {column.table for x in resolved for column in x.find_all(exp.Column)}
        return [leaf for leaf in self.leaves if leaf.alias in tables]

    def beyond(self, link: Link, end: Leaf) -> list[Leaf]:
        """An end of a link, and the leaves that other links lead to from it."""
        found = [end]
        for leaf in found:
            others = (x.other(leaf) for x in self.links if x is not link and leaf in x.keys)
            found += [other for other in others if other not in found]
        return found

    def _open(self, select: exp.Select) -> list[Leaf]:
        self.selects.append(select)
        under: dict[int, list[Leaf]] = {}
        for source in [*sources(select), *(select.args.get("laterals") or ())]:
            inner: Expr = source.unnest() if isinstance(source, exp.Subquery) else None
            scope = id(select), source.alias_or_name
            if _is_plain(inner) and not source.args.get("pivots"):
                self._scopes[scope], under[id(source)] = inner, self._open(inner)
            else:
                leaf = self._scopes[scope] = Leaf(source, f"leaf{len(self.leaves)}")
                self.leaves.append(leaf)
                under[id(source)] = [leaf]
        every = [leaf for leaves in under.values() for leaf in leaves]
        for join in select.args.get("joins") or ():
            right = under.get(id(join.this), [])
            left = every[: every.index(right[0])] if right else []
            optional = {"LEFT": right, "RIGHT": left, "FULL": left + right}.get(join.side)
            for leaf in optional or ():
                leaf.is_optional = True
            for test in conjuncts(join.args.get("on")) if right else ():
                self._note(
                    test,
                    select,
                    every if optional is None else optional * (join.side != "FULL"),
                    not optional,
                )
        for test in conjuncts(select.args.get("where")):
            self._note(test, select, every, True)
        return every

    def _note(self, test: Expr, select: exp.Select, filtered: list[Leaf], is_inner: bool) -> None:
        resolved = self.resolve(test, select)
        leaves = self.leaves_of([resolved])
        is_simple = not resolved.find(exp.Query) and all(
            self.leaves_of([column]) for column in resolved.find_all(exp.Column)
        )
        if is_simple and isinstance(resolved, exp.EQ | exp.NullSafeEQ) and len(leaves) == 2:
            ends = {tuple(self.leaves_of([x])): x for x in (resolved.left, resolved.right)}
            if set(ends) == {(leaf,) for leaf in leaves}:
                link = next((x for x in self.links if list(x.keys) == leaves), None)
                if not link:
                    self.links.append(link := Link({leaf: [] for leaf in leaves}))
                for leaf in leaves:
                    link.keys[leaf].append(ends[leaf,])
                link.tests.append(test)
                link.is_inner &= is_inner
                return
        read = [self.resolve(column, select) for column in test.find_all(exp.Column)]
        for leaf in self.leaves_of(read):
            leaf.is_tested = True
        if len(leaves) > 1:
            self.ranges.append(set(leaves))
        elif is_simple and leaves and leaves[0] in filtered:
            leaves[0].filters.append(resolved)


def _is_plain(query: Expr) -> bool:
    return (
        isinstance(query, exp.Select)
        and bool(sources(query))
        and not any(map(query.args.get, _NOT_PLAIN))
        and not (calls_in(query) or windows_in(query) or query.is_star)
    )


def nested(joins: Joins) -> Iterator[Joins]:
    """These joins, and those of the subqueries that are its leaves."""
    yield joins
    for leaf in joins.leaves:
        if isinstance(leaf.node, exp.Subquery):
            for branch in branches(leaf.node):
                if isinstance(branch, exp.Select) and not branch.args.get("with_"):
                    yield from nested(Joins(branch))
